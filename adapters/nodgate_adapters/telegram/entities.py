"""Spans as text and entities. With no parse mode, nothing in the text can be taken for markup."""

import re
from collections.abc import Iterator, Sequence

from nodgate_adapters.telegram.binding import Json
from nodgate_channel.view import Span, Style

MAX_ENTITIES = 100
ENTITY_TYPES = {
    Style.BOLD: "bold",
    Style.ITALIC: "italic",
    Style.CODE: "code",
    Style.BLOCK: "pre",
    Style.MENTION: "text_link",
}
LONE_SURROGATE = re.compile("[\ud800-\udfff]")
USERNAME = re.compile(r"(?<!\w)@[A-Za-z0-9_]{2,}")


def units(text: str) -> int:
    """The length in UTF-16 units, which is how Telegram places entities."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def encodable(text: str) -> str:
    """Telegram refuses a whole message over one lone surrogate."""
    return text if text.isascii() else LONE_SURROGATE.sub("\ufffd", text)


def formatted(spans: Sequence[Span]) -> tuple[str, list[Json]]:
    text = encodable("".join([span.text for span in spans]))
    entities = []
    offset, measure = 0, len if text.isascii() else units
    for span in _usernames_as_code(spans, text) if "@" in text else spans:
        length = measure(span.text)
        if span.style in ENTITY_TYPES and length:
            entity: Json = {"type": ENTITY_TYPES[span.style], "offset": offset, "length": length}
            if span.user_id and span.style is Style.MENTION:
                entity["url"] = f"tg://user?id={span.user_id}"
            entities.append(entity)
        offset += length
    return text, entities if len(entities) <= MAX_ENTITIES else _fewer(entities)


def _usernames_as_code(spans: Sequence[Span], text: str) -> Iterator[Span]:
    """Telegram notifies any @username outside code, and only a mention may notify."""
    end = 0
    for span in spans:
        start, end = end, end + len(span.text)
        if span.style in (Style.PLAIN, Style.BOLD, Style.ITALIC):
            for name in USERNAME.finditer(text, start, end):
                yield Span(text[start : name.start()], span.style)
                yield Span(name[0], Style.CODE)
                start = name.end()
        yield Span(text[start:end], span.style, span.user_id)


def _fewer(entities: list[Json]) -> list[Json]:
    """Telegram ignores entities past its limit, which would bring links in outside text to life.

    So bold goes first, and then one block covers all that is still over.
    """
    needed = [entity for entity in entities if entity["type"] != "bold"]
    if len(needed) <= MAX_ENTITIES:
        return needed
    start, end = needed[MAX_ENTITIES - 1]["offset"], needed[-1]["offset"] + needed[-1]["length"]
    return [*needed[: MAX_ENTITIES - 1], {"type": "pre", "offset": start, "length": end - start}]
