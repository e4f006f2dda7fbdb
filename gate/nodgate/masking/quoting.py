"""Where quotes surely make a password data from end to end, so that what follows a `;` or an `&` in it cannot run."""

import json
import re
from functools import cached_property

from nodgate.masking.code import Source, TextKind
from nodgate.masking.commands import Uses
from nodgate.masking.handing import QUOTED, plainly_quoted_until
from nodgate.masking.names import names_phrase
from nodgate.masking.values import (
    NEXT_FIELD,
    Span,
    Stretches,
    has_operator,
    joined,
    may_act,
    read_literal,
    read_password,
    read_quoted,
    without_programs,
)

# The text may be SQL or code. After one of these, its quotes may pair otherwise than a shell's.
_OTHER_QUOTING = re.compile(r"""/\*|\$\w*+\$|\[(?![^][\n'"]*+\])|(?<!')\\'|'{3}|"{3}|`|%\w?[({]""")
# Within an array or an expansion, a line break or a `;` starts no command.
_HOLDS_WORDS = re.compile(r"\w=\(|\$\{[^}'\";&|\n]{0,200}+[;&|\n]")
_STRING = re.compile(r"""(?<=')[^'\\\n]++(?='[^\w'"])|(?<=")[^"\\\n]++(?=\\?"[^\w'"])|[^'"\\\n]++(?=['"]\Z)""")
_PLAIN_OPENING = re.compile(r"""(?<!\w)(?<!['"\\])b?["']\Z|(?<![\w\\])\\"\Z|(?<=:)"\Z""")
# With the ways to put a quote between single quotes.
_IN_QUOTES = {
    "'": re.compile(r"""(?>(?:[^'\\\n]|'\\''|'"'"'|'')+)(?=')"""),
    '"': re.compile(r"""(?>(?:[^"\\\n]|\\(?=[$!]))+)(?=")"""),
}
_ESCAPED = re.compile(r"""(?>(?:[\w!#%^*+.@=-]|\\[;&|'"()<>!])+)(?=\s|\Z)""")
# Nothing that stands there splits a word again.
_STARTS_COMMAND = re.compile(
    r"""(?:\A|(?<![\\<>])[;&|\n])[ \t]*+(?:(?:then|do|else|if|\{)[ ]|\([ ]?)?(?:(?:export|env|sudo(?:[ ]-u[ ]\w+)?)[ ])?
        (?:\w+=(?:[\w./:$-]|'[^'\n]*+'|"[^"\\\n]*+")*[ ])*\Z""",
    re.VERBOSE,
)
# These take one `NAME=VALUE`. Another program's `-e` may take code.
_TAKES_SETTING = re.compile(r"""\s(?:--env|--build-arg|--set|--set-string|-var|--var)[ =]["']\Z""")
_SETS_IN_CONTAINER = re.compile(
    r"""\b(?:docker|podman)(?:[ -]compose)?\ (?:run|exec|create)[\s\\]++
        (?>(?:(?:-[dit]++|--rm|--[\w-]++=\S++|(?:-[epuvw]|--name|--network|--env)\ \S++)[\s\\]++(?=-))*)-e\ ["']\Z""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/?#@\\]*+:([^\s/?#@\\]++)@")
_IN_URL = re.compile(rf"(?:\w+=)?[a-z][a-z\d+]{{1,20}}{_URL_PASSWORD.pattern}")
_ASSIGNED = re.compile(r"\b(\w++)=\Z")
# These send a password to a server, and run none of it.
_CLIENT = r"""(?:psql|pg_dump(?:all)?|pg_restore|createdb|dropdb|mysql(?:dump|admin)?|mariadb(?:-dump)?|redis-cli
    |valkey-cli|mongo(?:sh|dump|restore|export|import)?|sqlcmd|cqlsh|clickhouse-client|curl|wget|restic|twine
    |(?:docker|podman|helm\ registry)\ login)(?=\s|\Z)"""
_BEFORE_CLIENT = re.compile(rf"""["'][ ]++(?:\w+=[\w./:-]*+[ ]++)*{_CLIENT}""", re.VERBOSE)
_GAP = r"(?>(?:[ ]|\\\n)+)"
_AFTER_CLIENT = re.compile(rf"""{_CLIENT}(?:{_GAP}((?>(?:[\w./:=@,-]|'[^'\n]*+'|"[^"\n]*+")+)))*{_GAP}\Z""", re.VERBOSE)
# A client's options whose value is a query, a script or a form, however much it looks like an option.
_TAKES_CODE = re.compile(
    r"-(?![pu])[A-Za-z]{0,3}[ceQqdF]|--(?:eval|exe\w*|command|query|init-command|pager|data[\w-]*)"
)
_WORD_SO_FAR = re.compile(r"""(?<=\s)[\w=:.@-]*+(["'])[^\s"']*+\Z""")
_CLIENT_NAME = re.compile(_CLIENT, re.VERBOSE)
_STARTS_VALUE = re.compile(r""""\s*+:\s*+(?P<escaped>\\)?"\Z""")
_NEAR, _NEAR_PROGRAM = 120, 400


def _is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[")) and json.loads(text, parse_int=str) is not None
    except (ValueError, RecursionError):
        return False


class Quoting:
    """One text of a call. It is read only once something in it looks like a secret."""

    def __init__(self, text: str, uses: Uses) -> None:
        self._text, self._uses = text, uses

    def opens_word(self, position: int) -> bool:
        """Whether a shell surely takes the quote there to open a word, which nothing splits again."""
        return position in self._outer and not self._uses.splits_again

    def opens_string(self, position: int) -> bool:
        """The same, or a string of SQL within such a word."""
        return self.opens_word(position) or (position in self._inner and not self._uses.splits_again)

    def password(self, name: str, name_start: int, start: int) -> list[Span] | None:
        """What to hide of the value at `start`. None unless it has signs in it, and is surely one value."""
        text, uses = self._text, self._uses
        if uses.evaluates or name in uses.expanded or start > self._alike_until:
            return None
        is_data = only_assigns = self._only_assigns(name, name_start, start)
        is_login = name.startswith("--") and names_phrase(name) and self._is_clients_word(name_start)
        if uses.splits_again and not (is_data or is_login):
            return None
        if (opening := start - 1) in self._outer or opening in self._inner:
            value = _IN_QUOTES[text[opening]].match(text, start, self._inner.get(opening, len(text)))
            # A string of JSON or SQL. An option or an assignment in quotes belongs to a command again.
            is_data |= opening in self._inner and not name.startswith("-") and "=" not in text[name_start:start]
        elif (opening := name_start - 1) in self._outer and self._is_setting(name_start):
            value, is_data = _IN_QUOTES[text[opening]].match(text, start), True
        elif (name.startswith("--") or name.isupper()) and self._is_bare(start):
            value = _ESCAPED.match(text, start)
        else:
            return None
        if value is None or (not only_assigns and NEXT_FIELD.search(text, *value.span())):
            return None
        is_verbatim = opening in self._outer and text[opening] == "'"
        if opening in self._outer and (is_login or (only_assigns and _BEFORE_CLIENT.match(text, value.end()))):
            return read_quoted(text, *value.span(), is_verbatim=is_verbatim) or None
        if is_data and (not name or names_phrase(name)) and not may_act(text, *value.span()):
            # Quotes within single quotes leave a `$` alone too.
            is_kept = is_verbatim or (opening in self._inner and text[self._inner[opening]] == "'")
            if whole := read_quoted(text, *value.span(), is_verbatim=is_kept):
                return whole
        spans = read_password(text, *value.span(), is_verbatim=is_verbatim) or []
        return (joined(text, spans, *value.span()) if is_data else without_programs(text, spans)) or None

    def literal(self, name: str, name_start: int, start: int, source: Source) -> list[Span]:
        """What to hide of the quoted value at `start`, if it has signs and is a string of code, settings or JSON."""
        text, uses, quote = self._text, self._uses, start - 1
        value = _STRING.match(text, start) if names_phrase(name) else None
        if not value or value[0].isalnum() or not _PLAIN_OPENING.search(text, max(0, start - 3), start):
            return []
        if uses.evaluates or uses.splits_again or name in uses.expanded or source.is_task(name_start, start):
            return []
        is_string = start <= self._alike_until and (quote in self._outer or quote in self._inner)
        is_literal = (
            (is_string and (source.is_in_call(name_start) or not has_operator(value[0])))
            or (source.starts_setting(name_start) and quote in self._outer)
            # Should the quote close a string after all, code cannot go on with a letter, but can with a sign.
            or (source.opens_literal(name_start, quote) and (text[start].isalnum() or quote in self._outer))
            or self._opens_json_value(name_start, start, source)
        )
        return read_literal(text, *value.span()) if is_literal else []

    def login(self, start: int, end: int, word_end: int) -> list[Span]:
        """What to hide of a value that a client is surely handed, if that is in quotes. Otherwise nothing."""
        text = self._text
        word = _WORD_SO_FAR.search(text, max(0, start - _NEAR), start)
        if not word or self._outer.get(opening := word.start(1)) != word_end:
            return []
        is_login = start < self._alike_until and self._is_clients_word(word.start())
        return read_quoted(text, start, end, is_verbatim=text[opening] == "'") if is_login else []

    def url_passwords(self) -> list[Span]:
        """Of the addresses that are a quoted word by themselves."""
        text, spans = self._text, list[Span]()
        if not _URL_PASSWORD.search(text) or self._uses.evaluates:
            return spans
        for start, end in self._outer.items():
            if start < self._alike_until and (url := _IN_URL.match(text, start + 1, end)):
                pieces = read_password(text, *url.span(1), is_verbatim=text[start] == "'") or []
                variable = _ASSIGNED.search(text, max(0, start - _NEAR), start)
                if variable and self._only_assigns(variable[1], variable.start(), start):
                    spans += joined(text, pieces, *url.span(1))
                elif login := self.login(*url.span(1), word_end=end):
                    spans += login
                elif not self._uses.splits_again:
                    spans += without_programs(text, pieces)
        return spans

    def _opens_json_value(self, name_start: int, start: int, source: Source) -> bool:
        """Not one of JSON within a string of JSON, whose quotes may pair in any way."""
        if not (opening := _STARTS_VALUE.search(self._text, name_start, start)):
            return False
        if opening["escaped"]:
            return self._escaped_json.touch(start, start + 1)
        return source.file_at(start) is TextKind.JSON or self._json.touch(start, start + 1)

    def _only_assigns(self, name: str, name_start: int, start: int) -> bool:
        """The shell that reads this keeps the value, and the call does not pass it on in words."""
        if self._text[name_start:start].rstrip("'\"") != f"{name}=" or self._uses.may_pass_on(name):
            return False
        return self._starts_command(name_start)

    def _starts_command(self, position: int) -> bool:
        before = _STARTS_COMMAND.search(self._text, max(0, position - _NEAR), position)
        return bool(before and position <= self._commands_until and all(map(self._is_bare, (position, before.start()))))

    def _is_clients_word(self, start: int) -> bool:
        """Whether the word that starts there is an argument of a client, and none that the client runs."""
        text = self._text
        # The nearest few are enough, and keep a flood of names quick.
        for client in [*_CLIENT_NAME.finditer(text, max(0, start - _NEAR_PROGRAM), start)][-4:]:
            if self._starts_command(client.start()) and (words := _AFTER_CLIENT.match(text, client.start(), start)):
                return not _TAKES_CODE.fullmatch((words[1] or "").strip("'\""))
        return False

    def _is_setting(self, name_start: int) -> bool:
        return bool(
            _TAKES_SETTING.search(self._text, max(0, name_start - 20), name_start)
            or _SETS_IN_CONTAINER.search(self._text, max(0, name_start - _NEAR_PROGRAM), name_start)
        )

    def _is_bare(self, position: int) -> bool:
        return position < self._plain_until and not self._quoted.touch(position, position + 1)

    @cached_property
    def _plain_until(self) -> int:
        return plainly_quoted_until(self._text)

    @cached_property
    def _alike_until(self) -> int:
        other = _OTHER_QUOTING.search(self._text)
        return other.start() if other else len(self._text)

    @cached_property
    def _commands_until(self) -> int:
        other = _HOLDS_WORDS.search(self._text)
        return other.start() if other else len(self._text)

    @cached_property
    def _json(self) -> Stretches:
        """The whole text, or else words in single quotes, of which the last may take several lines."""
        text, last = self._text, self._plain_until
        if _is_json(text):
            return Stretches([(0, len(text))])
        words = [(start, end) for start, end in self._outer.items() if text[start] == "'"]
        if text.startswith("'", last) and not text.endswith("$", 0, last):
            words.append((last, max(last + 1, text.find("'", last + 1) + 1)))
        return Stretches((start, end) for start, end in words if _is_json(text[start + 1 : end - 1]))

    @cached_property
    def _escaped_json(self) -> Stretches:
        """A shell's words in double quotes."""
        text = self._text
        words = ((start, end) for start, end in self._outer.items() if text[start] == '"')
        return Stretches(
            (start, end) for start, end in words if _is_json(text[start + 1 : end - 1].replace('\\"', '"'))
        )

    @cached_property
    def _outer(self) -> dict[int, int]:
        """Where each quoted stretch ends, by its start."""
        found = QUOTED.finditer(self._text, 0, self._plain_until)
        return dict(quoted.span() for quoted in found if quoted[0][0] in "'\"")

    @cached_property
    def _quoted(self) -> Stretches:
        return Stretches(self._outer.items())

    @cached_property
    def _inner(self) -> dict[int, int]:
        """Quotes within those, as around a string of JSON or SQL. Each has the end of what holds it."""
        inner: dict[int, int] = {}
        for start, end in self._outer.items():
            if "\\" not in (held := self._text[start + 1 : end - 1]):
                found = QUOTED.finditer(held, 0, plainly_quoted_until(held))
                inner |= {start + 1 + quoted.start(): end - 1 for quoted in found if quoted[0][0] in "'\""}
        return inner
