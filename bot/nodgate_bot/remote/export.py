"""Remembered grants as an allow-list file."""

import re
from collections.abc import Iterator

from nodgate_bot.remote.api import Json
from nodgate_channel.visible import visible

# What the service keeps in place of a subject that holds a secret.
_WITHHELD = "(this call's subject)"
_HEADER = (
    "# Remembered answers, for .nodgate/allow_list or ~/.config/nodgate/allow_tool.\n"
    "# Each was given to one caller, in one scene and folder. In an allow-list it applies to them all."
)


def exported(grants: list[Json]) -> tuple[Json, Iterator[str]]:
    left_out = [{"id": each["id"], "tool": each["tool"], "why": why} for each in grants if (why := _obstacle(each))]
    entries = list(dict.fromkeys(_in_plain_sight(each["entry"]) for each in grants if not _obstacle(each)))
    return {"entries": entries, "left_out": left_out}, _lines(entries, left_out)


def _obstacle(grant: Json) -> str | None:
    if grant["span"] != "always":
        return f"it lasts one {grant['span']}, and an allow-list does not expire"
    if grant["entry"].endswith(_WITHHELD):
        return "its call holds a secret, which the service does not keep"
    entry = _in_plain_sight(grant["entry"])
    return None if visible(entry) == entry else "it has an invisible character that an allow-list cannot spell out"


def _in_plain_sight(entry: str) -> str:
    """The same glob, with escapes where a reader of the file could be deceived."""
    if visible(entry) == entry:
        return entry
    return re.sub("[\x80-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", entry)


def _lines(entries: list[str], left_out: list[Json]) -> Iterator[str]:
    yield _HEADER
    yield from entries
    yield from (visible(f"# Left out: {each['id']} ({each['tool']}), since {each['why']}.") for each in left_out)
