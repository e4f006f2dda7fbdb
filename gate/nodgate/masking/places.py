"""Secrets that are known by their place in a text: after a name, an option or a scheme, or in a URL."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property

from nodgate.masking.commands import OPERANDS, Uses
from nodgate.masking.names import ENDINGS, names_secret
from nodgate.masking.values import Span, read_value

# These three are searched for in lower-case text, which is several times faster than ignoring case.
_LEAD_IN_HINT = re.compile("bearer|identified|-(?:u|p|a )")
_HINT = re.compile(f"{ENDINGS}|{_LEAD_IN_HINT.pattern}")
_NAMED = re.compile(
    rf"""(?:{ENDINGS})s?(?P<closed>\\{{0,3}}["']\]?)?
         (?P<sign>=(?![\s=]) | [ \t]{{1,40}}(?:=>?|:=)[ \t]{{0,8}} | :[ \t]{{0,40}} | [ ]{{1,8}})
         (?P<quote>\\{{0,3}}["'])?""",
    re.VERBOSE,
)
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_STARTS_ENTRY = re.compile(r"""(?:\A|\n|\\n)[ \t>-]*["']?\Z|[{,]\s*\\*["']?\Z|["']\Z""")
_QUERY_NAMES = frozenset({"key", "sig", "signature", "pwd", "x-amz-signature", "x-goog-signature"})
# Each of these ends where a secret starts.
_LEAD_IN = re.compile(
    r"""(?<![\w-])(?: (?P<doubtful>(?i:bearer)[ ]++)
          | (?:-u[ ]?|--(?:proxy-)?user[ =])["']?[\w.@+-]{0,80}+:(?!(?:\d{1,5}|root|wheel)\b)
          | (?:mysql\w{0,8}|mariadb)(?:[ ][^\s;&|]{1,80}+){0,12}?[ ]-p["']?
          | (?:sshpass|docker[ ]login)(?:[ ][^\s;&|]{1,80}+){0,6}?[ ]-p[ ]?["']?
          | redis-cli(?:[ ][^\s;&|]{1,80}+){0,8}?[ ]-a[ ]["']?
          | (?i:identified[ ]by)[ ]'
        )""",
    re.VERBOSE,
)
_AUTHORITY = re.compile(r"""://([^\s/?#\\"'`<>|]*+)""")
_HOST = re.compile(r"[\w.:-]*+")
_PASSWORD_PIECE = re.compile(r"(?:[^;&(){}\[\]$]|\$(?![({A-Z_]))+")


class Stretches:
    """Spans in order that do not overlap, to look positions up in."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._unread = spans

    @cached_property
    def _spans(self) -> list[Span]:
        return list(self._unread)

    def touch(self, start: int, end: int) -> bool:
        index = bisect_right(self._spans, start, key=lambda span: span[1])
        return index < len(self._spans) and self._spans[index][0] < end


def may_hold_place(text: str) -> bool:
    return bool(_HINT.search(text.lower())) or ("@" in text and "://" in text)


def hosts(text: str) -> Stretches:
    """Where the URLs really lead."""
    starts = (url.start(1) + url[1].rfind("@") + 1 for url in _AUTHORITY.finditer(text))
    return Stretches(host.span() for start in starts if (host := _HOST.match(text, start)))


def placed_spans(text: str, uses: Uses) -> Iterator[Span]:
    # Unlike str.lower, this keeps every character in its position.
    lowered = text.encode("ascii", "replace").lower().decode()
    operands = Stretches(_operand_spans(text))
    yield from _after_names(text, lowered, uses, operands)
    if _LEAD_IN_HINT.search(lowered):
        yield from _after_lead_ins(text, uses, operands)
    yield from _in_userinfo(text)


def _operand_spans(text: str) -> Iterator[Span]:
    yield from (command.span() for command in OPERANDS.finditer(text))


def _after_names(text: str, lowered: str, uses: Uses, operands: Stretches) -> Iterator[Span]:
    position = 0
    while found := _NAMED.search(lowered, position):
        position = found.end()
        name_end = found.start("closed" if found["closed"] else "sign")
        name = _name_before(text, name_end)
        before = text[max(0, name_end - len(name) - 40) : name_end - len(name)]
        in_query = before.endswith(("?", "&")) and found["sign"] == "=" and name.lower() in _QUERY_NAMES
        if not (in_query or names_secret(name)):
            continue
        if found["sign"][-1].isspace() and operands.touch(found.start(), position):
            continue
        doubtful = in_query or _doubt(found, name, before)
        if doubtful is not None:
            spans, position = read_value(name, text, position, uses, enclosed=bool(found["quote"]), doubtful=doubtful)
            yield from spans


def _name_before(text: str, end: int) -> str:
    backwards = _NAME_BACKWARDS.match(text[max(0, end - 80) : end][::-1])
    name = backwards[0][::-1] if backwards else ""
    return name[1:] if text.endswith("\\n", 0, end - len(name) + 1) else name


def _doubt(found: re.Match[str], name: str, before: str) -> bool | None:
    """Whether what follows the name might be something other than its value. None when it surely is."""
    sign = found["sign"]
    if sign.isspace():
        if name.startswith("-") and not found["closed"]:
            return False
        # SQL's PASSWORD '...'. After any other bare word comes the next word of a sentence or a command.
        return False if name.lower() == "password" and found["quote"] == "'" and not found["closed"] else None
    if sign == ":" and not found["closed"]:
        # Also an image and its tag, a host and its port, part of an ARN, or a caller named `token:<name>`.
        return None if before.endswith((":", "/", "@")) or name == "token" else True
    return sign != "=" and not found["quote"] and not _STARTS_ENTRY.search(before)


def _after_lead_ins(text: str, uses: Uses, operands: Stretches) -> Iterator[Span]:
    position = 0
    while found := _LEAD_IN.search(text, position):
        position = found.end()
        if not operands.touch(*found.span()):
            quoted, doubtful = found[0].endswith(("'", '"')), bool(found["doubtful"])
            spans, position = read_value("", text, position, uses, enclosed=quoted, doubtful=doubtful)
            yield from spans


def _in_userinfo(text: str) -> Iterator[Span]:
    for url in _AUTHORITY.finditer(text):
        userinfo = url[1].rpartition("@")[0]
        user, colon, password = userinfo.partition(":")
        # Parsers disagree on which @ ends the password, so whatever could be a host stays.
        first, _, rest = password.partition("@")
        start = url.start(1) + len(user) + len(colon)
        if piece := _PASSWORD_PIECE.match(text, start, start + len(first if "." in rest else password)):
            yield piece.span()
        elif not password and len(user) >= 20 and user.isalnum():
            yield url.start(1), url.start(1) + len(user)
