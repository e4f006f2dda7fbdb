"""A message as the channel wants it shown, in no platform's markup."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple, get_args

_MOST_BYTES = 64

# Those that have a catalogue.
Language = Literal["en", "zh-Hans", "zh-Hant"]
LANGUAGES: tuple[Language, ...] = get_args(Language)


def language_of(tag: str | None) -> Language | None:
    """From a tag such as `en-GB`, `zh_TW` or `zh-hans`. None for a language that has no catalogue."""
    primary, *rest = (tag or "").lower().replace("_", "-").split("-")
    if primary != "zh":
        return "en" if primary == "en" else None
    return "zh-Hant" if "hans" not in rest and {"hant", "tw", "hk", "mo"} & set(rest) else "zh-Hans"


class Style(StrEnum):
    """Text from outside is only ever CODE or a block, in which a platform must act on no markup, link or mention."""

    PLAIN = "plain"
    BOLD = "bold"
    ITALIC = "italic"
    # Within one line.
    CODE = "code"
    # Whole lines. The spans around it hold the line breaks before and after.
    BLOCK = "block"
    # A block whose lines begin with + and -, in colour where the platform has it.
    DIFF = "diff"
    # `at`, in the reader's own zone where the platform can do it, without and with its date. The text is in UTC.
    TIME = "time"
    DATE = "date"
    # Notifies `user_id`. The only thing that may notify anyone.
    MENTION = "mention"
    # Our own words, which lead to `url`.
    LINK = "link"


BLOCKS = (Style.BLOCK, Style.DIFF)


class Span(NamedTuple):
    text: str
    style: Style = Style.PLAIN
    user_id: str | None = None
    # Seconds since the epoch.
    at: int | None = None
    url: str | None = None


def text_of(spans: Iterable[Span]) -> str:
    return "".join([span.text for span in spans])


class Choice(NamedTuple):
    label: str
    # Comes back in `Press.payload`. Starts with PAYLOAD_PREFIX; ASCII, and 64 bytes at most.
    payload: str
    tone: Literal["yes", "no"] | None = None
    # Where the platform has forms, picking this opens one with this title, and what is typed is `Press.text`.
    form_title: str | None = None


PAYLOAD_PREFIX = "ng:"
# What a menu holds.
MOST_IN_A_MENU = 25


def in_rows(choices: Sequence[Choice], width: int) -> tuple[tuple[Choice, ...], ...]:
    return tuple(tuple(choices[start : start + width]) for start in range(0, len(choices), width))


def in_few_rows(choices: Sequence[Choice], most_rows: int) -> tuple[tuple[Choice, ...], ...]:
    """Each row is as narrow as it can be."""
    return in_rows(choices, -(-len(choices) // most_rows) or 1)


class Attachment(NamedTuple):
    name: str
    content: bytes


@dataclass(frozen=True, slots=True)
class View:
    spans: tuple[Span, ...]
    # Rows of buttons.
    buttons: tuple[tuple[Choice, ...], ...] = ()
    # Only for a dialect with menus.
    menu: tuple[Choice, ...] = ()
    menu_title: str = ""
    # Sent as a message of its own, with `spans` as its short caption and no buttons.
    attachment: Attachment | None = None
    # Where the platform can, opens the reader's reply box.
    wants_reply: bool = False
    # The message that this one answers. It is sent even if that one is gone.
    reply_to: str | None = None
    # The spans from this one on are whole lines, which are folded away where the platform can, for a tap to open.
    fold: int | None = None

    @property
    def text(self) -> str:
        return text_of(self.spans)


@dataclass(frozen=True, slots=True)
class Dialect:
    """What a platform's messages can hold."""

    # In UTF-16 units. A span costs its text and `span_cost`, and a mention its id besides.
    max_length: int
    span_cost: int = 0
    has_menus: bool = False
    # Code is fenced with backticks, so the channel shows as escapes those backticks that could close a fence.
    fenced: bool = False
    # Without them, a card gives the commands that answer it.
    has_buttons: bool = True
    # It draws a mention with the person's name, whatever the span's text.
    names_people: bool = False
    # What goes before a command's name, where the platform decides that, and not the settings.
    command_prefix: str | None = None
    # A command that is not in someone's menu cannot be typed by them either.
    locks_hidden_commands: bool = False
    # In private a command needs no prefix, and a reply is a message in a thread.
    has_bare_commands: bool = False


class Payload(NamedTuple):
    """What a button carries. It is all that is needed to act on a press, so buttons outlive the process."""

    # Says whose button this is.
    kind: str
    fields: tuple[str, ...]

    def pack(self) -> str:
        packed = PAYLOAD_PREFIX + ":".join((self.kind, *self.fields))
        if len(packed.encode()) > _MOST_BYTES:
            raise ValueError(f"a button's payload may have {_MOST_BYTES} bytes, and {packed!r} has more")
        return packed

    @classmethod
    def unpack(cls, packed: str) -> "Payload":
        kind, *fields = packed.removeprefix(PAYLOAD_PREFIX).split(":")
        return cls(kind, tuple(fields))
