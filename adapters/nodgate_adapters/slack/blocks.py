"""Views as Block Kit. All text goes in rich text elements, which Slack does not search for markup or mentions.

The value of a button or a menu entry holds all that its press needs, so nothing is kept in memory.
"""

import html
import itertools
import re
from collections.abc import Iterator, Sequence

from nodgate_adapters.slack.api import Json
from nodgate_adapters.slack.manifest import COMMAND
from nodgate_channel.cards.visible import clipped, units
from nodgate_channel.platform.view import (
    BLOCKS,
    PAYLOAD_PREFIX,
    Choice,
    Dialect,
    Span,
    Style,
    View,
    in_rows,
    text_of,
)

# Slack does not publish its limit on a message's blocks, and has refused about 12,000 characters of their JSON. There
# a character can take two, a styled span and the plain one after it 74, and a list's buttons 4,400.
DIALECT = Dialect(
    max_length=3600,
    span_cost=40,
    has_menus=True,
    names_people=True,
    command_prefix=f"{COMMAND} ",
    has_bare_commands=True,
)

_STYLES = {Style.BOLD: "bold", Style.ITALIC: "italic", Style.CODE: "code"}
_FORMATS = {Style.TIME: "{time}", Style.DATE: "{date_short} {time}"}
_TONES = {"yes": {"style": "primary"}, "no": {"style": "danger"}, None: {}}
_ADDRESS = re.compile(r"(https?://[!#-;=?-~]+(?<![.,:;!?')]))")
_SPELT_ESCAPE = re.compile(r"&(?=(?:amp|lt|gt);)")
# Payloads are ASCII, so this cannot be part of one.
_TITLE_MARK = "§"
_LONGEST_LABEL, _LONGEST_VALUE, _LONGEST_TITLE, _LONGEST_NOTIFICATION = 75, 150, 24, 200
# Slack hides a row's further buttons.
_IN_A_MENU = _IN_A_ROW = 5
_FIELD = "text"


def blocks_of(view: View) -> list[Json]:
    rows, menu = [row for row in view.buttons if row], []
    # A select goes on showing its last pick, which an overflow menu does not. But that is small, and easily missed.
    if rows and 1 < len(view.menu) <= _IN_A_MENU:
        menu = [_menu(view)]
    else:
        rows += in_rows(view.menu, _IN_A_ROW)
    actions = [{"type": "actions", "elements": list(itertools.starmap(_button, enumerate(row)))} for row in rows]
    return [{"type": "rich_text", "elements": list(_parts(view.spans))}, *actions, *menu]


def notification(view: View) -> Json:
    """What a locked phone shows. An edit that left out `parse` would have Slack look for links in it again."""
    first_line = clipped(view.text.strip().partition("\n")[0], _LONGEST_NOTIFICATION)
    return {"text": html.escape(first_line, quote=False), "parse": "none"}


def _parts(spans: Sequence[Span]) -> Iterator[Json]:
    """Each part starts on a line of its own, so the line breaks around a block are dropped."""
    runs = [(is_block, list(run)) for is_block, run in itertools.groupby(spans, lambda span: span.style in BLOCKS)]
    for place, (is_block, run) in enumerate(runs):
        if is_block:
            yield from ({"type": "rich_text_preformatted", "elements": [_text(span.text or " ")]} for span in run)
            continue
        if place > 0:
            run[0] = run[0]._replace(text=run[0].text.removeprefix("\n"))
        if place < len(runs) - 1:
            run[-1] = run[-1]._replace(text=run[-1].text.removesuffix("\n"))
        if elements := list(_elements(run)):
            yield {"type": "rich_text_section", "elements": elements}


def _elements(spans: Sequence[Span]) -> Iterator[Json]:
    for style, run in itertools.groupby(spans, lambda span: span.style):
        if style is Style.PLAIN:
            # Plain text is our own, so an address in it, such as the console's, is meant to be opened.
            pieces = enumerate(_ADDRESS.split(text_of(run)))
            yield from ({"type": "link", "url": each} if at % 2 else _text(each) for at, each in pieces if each)
        else:
            yield from (_styled(span) for span in run if span.text)


def _styled(span: Span) -> Json:
    if span.style is Style.MENTION and span.user_id:
        return {"type": "user", "user_id": span.user_id}
    if span.style is Style.LINK and span.url:
        return {"type": "link", "url": span.url, "text": span.text}
    if span.style in _FORMATS:
        return {"type": "date", "timestamp": span.at, "format": _FORMATS[span.style], "fallback": span.text}
    return _text(span.text) | ({"style": {_STYLES[span.style]: True}} if span.style in _STYLES else {})


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _label(text: str, room: int = _LONGEST_LABEL) -> Json:
    """Even here Slack reads its three escapes, so text that spells one is escaped. That may need more of it cut."""
    escaped = (_SPELT_ESCAPE.sub("&amp;", clipped(text, kept)) for kept in range(room, 0, -1))
    return {"type": "plain_text", "text": next(each for each in escaped if units(each) <= room), "emoji": False}


def _option(choice: Choice) -> Json:
    value = f"{choice.payload}{_TITLE_MARK}{choice.form_title}" if choice.form_title else choice.payload
    return {"text": _label(choice.label), "value": clipped(value, _LONGEST_VALUE)}


def _button(place: int, choice: Choice) -> Json:
    return {"type": "button", "action_id": f"{PAYLOAD_PREFIX}{place}", **_option(choice), **_TONES[choice.tone]}


def _menu(view: View) -> Json:
    entries = {"type": "overflow", "action_id": f"{PAYLOAD_PREFIX}menu", "options": list(map(_option, view.menu))}
    return {"type": "section", "text": _label(view.menu_title), "accessory": entries}


def chosen(action: Json) -> tuple[str, str]:
    """The payload of what was pressed or picked, and the title of the form that it opens, if any."""
    payload, _, form_title = str(action.get("selected_option", action).get("value", "")).partition(_TITLE_MARK)
    return payload, form_title


def form(title: str, metadata: str) -> Json:
    """`metadata` comes back with what was typed."""
    box = {"type": "plain_text_input", "action_id": _FIELD, "multiline": True, "focus_on_load": True}
    return {
        "type": "modal",
        "callback_id": f"{PAYLOAD_PREFIX}form",
        "private_metadata": metadata,
        "title": _label(title, _LONGEST_TITLE),
        "submit": _label("OK"),
        "blocks": [{"type": "input", "block_id": _FIELD, "label": _label(title), "element": box}],
    }


def typed_text(submitted: Json) -> str:
    return submitted["state"]["values"][_FIELD][_FIELD].get("value") or ""
