"""Splits one simple command into the words that its program would get."""

import re

from nodgate.policy.reading import UNKNOWN, Reading, TooComplex
from nodgate.policy.shell.variables import reference

PLAIN = re.compile(r"[\w ./=:,@%+*?~^-]*")
_PIECE = re.compile(
    r"""(?P<gap>[ \t]+)|\\\n|\\(?P<escaped>.)|'(?P<single>[^']*)'|\$'(?P<ansi>[^'\\]*+(?:\\.[^'\\]*+)*)'"""
    r"""|\$?"(?P<double>[^"\\]*+(?:\\.[^"\\]*+)*)"|\$(?P<name>\w+|[@*#?$!-]|\{\w+\})"""
    r"""|(?P<stray>\$[{\[']|[\n`'"<>|;&()])|(?P<bare>[^\s\\'"$`<>|;&()]+|.)""",
    re.DOTALL,
)
_IN_QUOTES = re.compile(r'\\\n|\\(?P<escaped>[$`"\\])|\$(?P<name>\w+|[@*#?$!-]|\{\w+\})|(?P<stray>`|\$[({\[])')
_ANSI_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{1,2}|[0-7]{1,3}|u00[0-9a-fA-F]{2}|.)", re.DOTALL)
# Unquoted braces and commas, until they are expanded.
_MARK_BRACES = str.maketrans("{,}", "\x02\x03\x04")
_UNMARK_BRACES = str.maketrans("\x02\x03\x04", "{,}")
_BRACES = re.compile("\x02([^\x02\x03\x04]*+\x03[^\x02\x04]*+)\x04")
_LETTER_RANGE = re.compile("\x02[A-Za-z]\\.\\.[A-Za-z][.\\d]*\x04")
_MAX_BRACE_STEPS = 4000
_ESCAPES_A_STEP = 4


class Misread(Exception):
    """The grammar took for one command or word what a shell would not."""


def split(text: str, reading: Reading) -> list[str]:
    if PLAIN.fullmatch(text):
        return text.split()
    reading.spend(sum(map(text.count, "\\$")) // _ESCAPES_A_STEP)
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(text):
        if piece.lastgroup == "gap":
            words.append([])
        elif piece.lastgroup:
            words[-1].append(_decoded(piece))
    return [word for pieces in words if pieces for word in _expand_braces("".join(pieces), reading)]


def expand_variables(text: str) -> str:
    """Text as it reads between double quotes, or in a here-document."""
    return _IN_QUOTES.sub(_decoded, text)


def _decoded(piece: re.Match[str]) -> str:
    kind = piece.lastgroup
    text = piece[kind] if kind else ""
    if kind == "stray":
        raise Misread
    if kind == "name":
        return reference(text.strip("{}"), quoted=piece.re is _IN_QUOTES)
    if kind == "double":
        return expand_variables(text)
    if kind == "ansi":
        return _ANSI_ESCAPE.sub(_ansi_character, text)
    return text.translate(_MARK_BRACES) if kind == "bare" else text


def _ansi_character(escape: re.Match[str]) -> str:
    body = escape[0][1:]
    if body[0] in "01234567" or len(body) > 1:
        character = chr(int(body, 8) & 0xFF if body[0].isdigit() else int(body[1:], 16))
        # The characters below a tab are the policy's own marks.
        return character if character >= "\t" else UNKNOWN
    return {"n": "\n", "t": "\t", "'": "'", '"': '"', "\\": "\\"}.get(body, UNKNOWN)


def _expand_braces(word: str, reading: Reading) -> list[str]:
    if "\x02" not in word:
        return [word.translate(_UNMARK_BRACES)]
    done, waiting = [], [_LETTER_RANGE.sub(UNKNOWN, word)]
    limit = reading.steps + _MAX_BRACE_STEPS
    while waiting:
        text = waiting.pop()
        if match := _BRACES.search(text):
            choices = match[1].split("\x03")
            if reading.steps + (steps := len(choices) * (1 + len(text) // 64)) > limit:
                raise TooComplex
            reading.spend(steps)
            waiting += [text[: match.start()] + choice + text[match.end() :] for choice in reversed(choices)]
        elif text.count("\x02") > 1 and "\x03" in text:
            raise Misread
        else:
            done.append(text.translate(_UNMARK_BRACES))
    return done
