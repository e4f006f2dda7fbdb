"""How much of a value can be hidden, and the mark that stands in its place."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

from nodgate.masking.commands import Uses, is_command
from nodgate.masking.names import is_gibberish, may_be_switch, names_phrase

Span = tuple[int, int]
_END = itemgetter(1)


MASK = "[masked]"

# Any letter may be a look-alike from another script, but a word that is all in another script is only a word.
# A range up to the last code point would take 25 ms to compile.
_LETTERS = "".join(rf"(?>{letter}|(?-i:[^\x00-\x7f]))" for letter in "masked")
_LOOK_ALIKE = re.compile(
    rf"[\[\uff3b](?=(?>(?:literal )*) ?(?=.{{0,5}}[a-z]){_LETTERS}[\s\d]*+[\]\uff3d])", re.IGNORECASE
)

# A run of characters that neither a shell, SQL nor a URL gives a meaning of its own.
INERT = re.compile(
    r"""(?: [^\s\x00-\x1f\x7f-\x9f\u200b-\u200f\u202a-\u202e\u2060-\u2069'"`\\;|&<>(){}\[\]$,/@#-]
          | \#(?!\{)                        # but not Ruby's interpolation
          | \$(?![({\['"@*]|[A-Z_]{2})      # nor a substitution or an environment variable
          | ,(?=\w)(?![\w.-]{1,40}=)        # nor the next option of a list
          | /(?![*/]|\.\.)                  # nor an SQL comment, a URL or a way up
          | @(?![\w-]{1,63}\.(?:[^\W\d]|[\w-]{1,63}\.)|localhost)  # nor a host
          | -(?!-(?:\s|$))
        )+""",
    re.VERBOSE,
)
# Paths, URLs, files to read, options and variables say where a secret is, or what the call acts on.
_REFERENCE = re.compile(
    r"""/(?![A-Za-z0-9+]{13}) | ~[\w-]{0,32}/ | ~(?!\S) | \.\.?(?:/|(?!\S)) | @[/~.] | --?[a-z-]{1,30}(?![^\s=])
      | \$[A-Za-z_] | [A-Za-z][\w+]{0,20}:(?://|\\) | arn: | [\w.-]{1,80}/[\w./-]{0,200}\.[a-z]{2,4}(?![^\s"'])
      | [\w.-]{1,80}\.(?:json|pem|key|txt|p12|ya?ml|env)(?![^\s"';,)]) | (?:projects|alias)/ | (?:env|file|fd):
      | !(?:Ref|Sub|GetAtt|ImportValue|secret|vault|env_var|ENV)\b | %[A-Za-z_]\w+% | (?:%[sdvqr]|\$\d)(?![\w$])
      | (?:required|nullable|sometimes)\| | -----BEGIN[ ]""",
    re.VERBOSE,
)
_LITERAL = re.compile(r"true|false|null|none|nil|yes|no|on|off|undefined|default|stdin|-\d|[\W_]*", re.IGNORECASE)
_MODE = re.compile(
    r"include|omit|same-origin|inherit|read|write|required|optional|basic|bearer|oauth2?|string|[A-Za-z]*Credentials"
)
# In a payment, `token` is the currency.
_CURRENCY = re.compile(r"[A-Z]{2,5}|0x[0-9a-fA-F]{40}")
_FUNCTION = re.compile(r"[A-Za-z_.]++[(\[]")
_SCHEME = re.compile(r"(?:bearer|basic|token|bot|api-?key|key|oauth|jwt|ssws|dpop|negotiate) ++|pass:", re.IGNORECASE)
_COOKIE = re.compile(r"(?:; ?)?[\w.-]{1,80}=")
_RANDOM_PIECE = re.compile(r"(?=.*[!@#%^]|.*\d.*[A-Z]|.*[A-Z].*\d|\d)[\w!@#%^+]{1,40}")
_NUMBERED_NAME = re.compile(r"(?:[A-Z]?[a-z]{2,}+\d{0,4}+_?)+")
_PIECE_BREAK = re.compile(r"[;|&(){}\[\],]{1,3}")
_WORD_BREAK = re.compile(r",? ++")
# As an app password or a licence key is printed.
GROUPS = re.compile(r"(?:(?:[^\W_]{4} ){3,15}[^\W_]{4}|(?:[^\W_]{5} ){3,15}[^\W_]{5})(?=\\?[\"']|\r?\n|\Z)")
# Some of these start as a path does, or hold a `//`.
_BASE64 = re.compile(r"(?!/*[a-z]{3,}/)[A-Za-z0-9+/]{22,400}+={0,2}(?=[\s\"'\\;&,)}]|\Z)")
_MESSAGE = re.compile(r"(?=(?:[A-Z][a-z]+|API|SSH) )(?i:.*\b(?:password|token|secret|key|required|invalid|enter)\b)")
_WORDS_TO_END = re.compile(r"""[\w!?.#%^*+@-]{1,80}+(?: \w[\w!?.#%^*+@-]{0,80}+){1,30}(?=(\\?["'])|\r?\n|\Z)""")
# What a shell would act on if it were not quoted after all, and what draws nothing.
_SIGNS = r"""'"`\\;|&<>()\x00-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069"""
_OPERATOR = re.compile(r"[;&|<>(]")
_QUOTE = re.compile(r"""['"\\]""")
_OPERATORS = re.compile(r"[;&|<>()]*")
_SIGN = re.compile(f"[{_SIGNS}]")
_LITERAL_PIECE = re.compile(f"[^{_SIGNS}]+")
_EXPANDS = re.compile(r"`|\$[({]|\$[A-Z_]{2}|\A\$[A-Za-z_]\w*\Z")
# As in a form, a connection string or a list of settings.
NEXT_FIELD = re.compile(r"[,;&][\w.\[\]-]++=[^='\"]")
_AT_HOST = re.compile(r"@(?:[\w-]{1,63}\.[a-z]{2}|localhost|\d++\.\d)")
_INTERPOLATES = re.compile(r"\$(?:[({\[@*]|[A-Z_]{2})|[#@]\{")
# Something may fill these in before a shell sees the quotes.
_PLACEHOLDER = re.compile(r"`|\$[({][^$)}]*+[)}]|\{\{|\A<[\w -]++>\Z|\[\w* ?masked")
_PATH_OR_OPTION = re.compile(
    r"@|/[A-Za-z]+:|~?\.{0,2}/[a-z._-]+(?:/|\Z)|--?[a-z-]*\Z|\w+://|(?:env|file|fd):|%\w+%\Z|\[\w* ?masked"
)
_VARIABLE_OR_LIST = re.compile(r"\$[\w@*]|\{[^{]*,")
_NO_PASSWORD = re.compile(r"\s|\{[^{}]*+\}|/[*;&|)]|\*/")
_WORD_WITH_QUOTES = re.compile(r"""[\w!#%^*+.=-]++(?>(?:['"][\w!#%^*+.=-]++)+)(?=[;&|]|\Z)""")
_ACTS = re.compile(r"(?i:or|and)\Z|[~.]{0,2}/|--|\$")
_JSON_STRING = re.compile(r""":\s*+\\?"([^"\\]++)""")
_URL_PATH = re.compile(r"https?://[\w.:-]++/")
_COMMAND_LINE = re.compile(r"[a-z][\w.-]*+\s++[-/~.]")


class Piece(NamedTuple):
    """A span that goes on with the secret before it."""

    start: int
    end: int


class Stretches:
    """Spans in order that do not overlap, to look positions up in."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._unread = spans

    @cached_property
    def _spans(self) -> list[Span]:
        return list(self._unread)

    def touch(self, start: int, end: int) -> bool:
        if not (spans := self._spans):
            return False
        index = bisect_right(spans, start, key=_END)
        return index < len(spans) and spans[index][0] < end

    def starts_at(self, position: int) -> bool:
        index = bisect_right(self._spans, position, key=_END)
        return index < len(self._spans) and self._spans[index][0] == position


def moved(span: Span, by: int) -> Span:
    start, end = span[0] + by, span[1] + by
    return Piece(start, end) if isinstance(span, Piece) else (start, end)


def looks_random(value: str) -> bool:
    """Unlike a word, a command or a host."""
    return len(value) >= 20 or (len(value) >= 6 and any(map(str.isdigit, value)) and any(map(str.isalpha, value)))


def spans_of_field(name: str, value: str, uses: Uses) -> list[Span]:
    """For a whole JSON string under a secret's name."""
    start = len(value) - len(value.lstrip())
    if _COMMAND_LINE.match(value, start):
        return []
    # A tool may put the field into a command. A quote starts none there, but an operator does.
    word = _WORD_WITH_QUOTES.match(value, start) if names_phrase(name) else None
    is_data = word and not (uses.evaluates or name in uses.expanded)
    if word and is_data and (pieces := read_password(value, *word.span(), is_verbatim=False)):
        return [*pieces, *_further_pieces(value, word.end())]
    may_be_words = names_phrase(name) or GROUPS.match(value, start)
    if may_be_words and not _SCHEME.match(value, start) and (ends := _word_ends(value, start))[1:]:
        # A password or a seed phrase may well start with `make` or `find`.
        may_run = name.lower().endswith(("secret", "key")) and is_command(value[start : ends[0]])
        if not (may_run or may_be_switch(name) or uses.evaluates or name in uses.expanded):
            return [(start, ends[-1]), *_further_pieces(value, ends[-1])]
    spans = read_value(name, value, start, uses, enclosed=True, doubtful=may_be_switch(name))[0]
    if not spans or spans[-1][1] == len(value) or not names_phrase(name) or uses.evaluates or may_be_switch(name):
        return spans
    if not has_operator(value):
        return read_literal(value, start, len(value)) or spans
    may_go_on = _QUOTE.search(value) or NEXT_FIELD.search(value) or _AT_HOST.search(value)
    rest = () if may_go_on else without_programs(value, read_password(value, start, len(value), is_verbatim=False))
    return [*spans, *rest]


def _word_ends(text: str, position: int) -> list[int]:
    """Up to the first operator, option or path."""
    ends = []
    while not _REFERENCE.match(text, position) and (word := INERT.match(text, position)):
        ends.append(word.end())
        if not (gap := _WORD_BREAK.match(text, word.end())):
            break
        position = gap.end()
    return ends


def read_value(
    name: str, text: str, start: int, uses: Uses, *, enclosed: bool, doubtful: bool = False
) -> tuple[list[Span], int]:
    """What to hide of the value at `start`, and how far it was read.

    An `enclosed` value is in quotes or is a field of its own. A `doubtful` one may be no value at all.
    """
    if name.lower().endswith("cookie") and _COOKIE.match(text, start):
        return read_cookies(text, start, uses)
    if scheme := _SCHEME.match(text, start):
        start = scheme.end()
    run = base64_at(text, start) or (None if _REFERENCE.match(text, start) else INERT.match(text, start))
    if run is None:
        return [], start
    if not _is_secret(name, run[0], uses, doubtful) or (not enclosed and _FUNCTION.match(text, start)):
        return [], run.end()
    spans = [run.span(), *(_further_pieces(text, run.end()) if enclosed else ())]
    return spans, spans[-1][1]


def base64_at(text: str, start: int) -> re.Match[str] | None:
    """Only if no name or path could be written so."""
    found = _BASE64.match(text, start)
    return found if found and found[0].count("/") * 8 < len(found[0]) and is_gibberish(found[0]) else None


def read_phrase(name: str, text: str, start: int, uses: Uses, *, quoted: bool) -> list[Span] | None:
    """For a value that no shell will split. None unless it is several plain words."""
    phrase = _WORDS_TO_END.match(text, start)
    if phrase is None or quoted != bool(phrase[1]) or _SCHEME.match(text, start) or _REFERENCE.match(text, start):
        return None
    if uses.evaluates or name in uses.expanded:
        return None
    if _MESSAGE.match(phrase[0]):
        return []
    # A token has no spaces. These words are rather a label, or a task's command.
    if not (names_phrase(name) or GROUPS.match(text, start)):
        return None if looks_random(phrase[0].partition(" ")[0]) else []
    return None if any(map(is_command, phrase[0].split())) else [phrase.span()]


def read_whole(text: str, start: int, end: int, *, is_verbatim: bool) -> list[Span] | None:
    """For a word that is surely a secret from end to end. None if some of it may yet run, or says where one is."""
    if text[start:end].isalnum():
        return None if _LITERAL.fullmatch(text, start, end) else [(start, end)]
    if text.startswith("pass:", start):
        start += len("pass:")
    if text.startswith(('{"', '{\\"', '{ "', "{\n"), start):
        fields = (
            read_whole(text, *field.span(1), is_verbatim=is_verbatim)
            for field in _JSON_STRING.finditer(text, start, end)
        )
        return [span for spans in fields for span in spans or ()]
    if url := _URL_PATH.match(text, start, end):
        start = url.end()
    value = text[start:end]
    if _EXPANDS.search(value) or _PATH_OR_OPTION.match(value) or _LITERAL.fullmatch(value):
        return None
    if not is_verbatim and _VARIABLE_OR_LIST.search(value):
        return None
    if " " in value and (_SIGN.search(value) or _COMMAND_LINE.match(value) or is_command(value.partition(" ")[0])):
        return None
    first, *rest = _LITERAL_PIECE.finditer(text, start, end)
    return [first.span(), *(Piece(*each.span()) for each in rest if not is_command(each[0].rpartition("/")[2]))]


def read_password(text: str, start: int, end: int, *, is_verbatim: bool) -> list[Span] | None:
    """For one word with signs in it. The signs stay, and so does a piece that reads as a command, a call or a path."""
    if not _SIGN.search(text, start, end) or _NO_PASSWORD.search(text, start, end) or _REFERENCE.match(text, start):
        return None
    spans = read_whole(text, start, end, is_verbatim=is_verbatim) or []
    return [span for span in spans if not _acts(text, span, start, end)] or None


def _acts(text: str, piece: Span, start: int, end: int) -> bool:
    if _ACTS.match(text, *piece) or is_command(text[piece[0] : piece[1]].rpartition("/")[2]):
        return True
    # What a password starts with follows no operator, so it is no call.
    return piece[0] > start and _is_call(text, piece, end)


def joined(text: str, pieces: list[Span], start: int, end: int) -> list[Span]:
    """For a value that is surely data: its operators are hidden too, but not those beside a piece that shows.

    Quotes always show, so that the reader pairs them as the shell does.
    """
    edges = [start, *(edge for piece in pieces for edge in piece), end]
    gaps = (gap for gap in zip(edges[::2], edges[1::2], strict=True) if gap[0] < gap[1])
    return sorted([*pieces, *(gap for gap in gaps if _OPERATORS.fullmatch(text, *gap))]) if pieces else []


def may_act(text: str, start: int, end: int) -> bool:
    """Whether some of a password reads as a command, a call or a path, should a script ever run it."""
    return bool(_NO_PASSWORD.search(text, start, end)) or any(
        _acts(text, piece.span(), start, end) for piece in _LITERAL_PIECE.finditer(text, start, end)
    )


def read_quoted(text: str, start: int, end: int, *, is_verbatim: bool) -> list[Span]:
    """For a password that its quotes surely keep from running. All of it, unless the shell expands some."""
    value = text[start:end]
    is_filled_in = _PLACEHOLDER.search(value) or (not is_verbatim and "$" in value)
    if is_filled_in or _REFERENCE.match(text, start) or _LITERAL.fullmatch(value):
        return []
    pieces = [each.span() for each in _LITERAL_PIECE.finditer(text, start, end)]
    return joined(text, [*pieces[:1], *(Piece(*each) for each in pieces[1:])], start, end)


def read_literal(text: str, start: int, end: int) -> list[Span]:
    """For a string of code or JSON. All of it, unless some is filled in, or reads as a command, a field or a host."""
    is_live = any(sign.search(text, start, end) for sign in (_INTERPOLATES, NEXT_FIELD, _AT_HOST))
    return [] if is_live or may_act(text, start, end) else read_quoted(text, start, end, is_verbatim=True)


def without_programs(text: str, spans: list[Span] | None) -> list[Span]:
    """A tool or a program that is not known may hand it to a shell, so what may name a command or a file shows."""
    hidden, operators, position = [], set[str](), spans[0][0] if spans else 0
    for span in spans or ():
        operators.update(_OPERATOR.findall(text, max(position - 1, 0), span[0]))
        # A file of any name can be written.
        if not operators or (">" not in operators and is_random_piece(text[span[0] : span[1]])):
            hidden.append(span)
        position = span[1]
    return hidden


def has_operator(value: str) -> bool:
    """Or a quote. Without one, no shell finds a command in a word, however often it reads it."""
    return bool(_SIGN.search(value))


def _is_call(text: str, span: Span, end: int) -> bool:
    return text.startswith("(", span[1]) and text.find(")", span[1], min(end, span[1] + 200)) > 0


def _is_secret(name: str, value: str, uses: Uses, doubtful: bool) -> bool:
    if name in uses.expanded or is_command(value) or _LITERAL.fullmatch(value):
        return False
    if name.lower() in ("token", "tokens") and _CURRENCY.fullmatch(value):
        return False
    if _MODE.fullmatch(value) and name and "pass" not in name.lower():
        return False
    # `WHERE password=password` is true of every row.
    return looks_random(value) if doubtful or uses.evaluates else value != name


def is_random_piece(piece: str) -> bool:
    """No command is named so."""
    is_random = len(piece) <= 40 and _RANDOM_PIECE.fullmatch(piece)
    return bool(is_random) and not (_NUMBERED_NAME.fullmatch(piece) or is_command(piece))


def _further_pieces(text: str, position: int) -> Iterator[Span]:
    """The rest of a password such as `Tr0ub&4dor!X`: the operators stay, and so does whatever could be a command."""
    while (operator := _PIECE_BREAK.match(text, position)) and (piece := INERT.match(text, operator.end())):
        position = piece.end()
        if not is_random_piece(piece[0]) or text.startswith((" ", "\t"), position):
            return
        yield Piece(*piece.span())


def read_cookies(text: str, position: int, uses: Uses) -> tuple[list[Span], int]:
    spans = []
    while name := _COOKIE.match(text, position):
        found, position = read_value("", text, name.end(), uses, enclosed=False, doubtful=True)
        spans += found
    return spans, position


class Marks:
    """The same mark for every secret."""

    def of(self, secret: str) -> str:
        return MASK

    def around(self, text: str) -> str:
        """Text that holds no secret, as it is shown."""
        return text

    def put(self, text: str, spans: list[Span]) -> str:
        if not spans:
            return self.around(text)
        shown: list[str] = []
        position = 0
        for pieces in _secrets(spans):
            mark = self.of(text[pieces[0][0] : pieces[-1][1]])
            for start, end in pieces:
                shown += (self.around(text[position:start]), mark)
                position = end
        return "".join([*shown, self.around(text[position:])])


class CardMarks(Marks):
    """A number for each secret of one card. It only counts them, so it gives no way to test a guess."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.shows_numbers = False

    def of(self, secret: str) -> str:
        number = self.numbers.setdefault(secret, len(self.numbers) + 1)
        return f"[masked {number}]" if self.shows_numbers else MASK

    def around(self, text: str) -> str:
        return _LOOK_ALIKE.sub(r"\g<0>literal ", text) if may_pose(text) else text


def may_pose(text: str) -> bool:
    if text.isascii():
        return "[" in text and "masked" in text.lower()
    return "[" in text or "\uff3b" in text


def _secrets(spans: list[Span]) -> list[list[Span]]:
    """Each secret's pieces, in order. Spans that meet are one."""
    secrets: list[list[Span]] = []
    for span in sorted(spans):
        if secrets and span[0] <= (last := secrets[-1][-1])[1]:
            secrets[-1][-1] = (last[0], max(last[1], span[1]))
        elif secrets and isinstance(span, Piece):
            secrets[-1].append(span)
        else:
            secrets.append([span])
    return secrets
