"""Tells code from data. After a secret's name, a bare word is a variable in the one and the secret in the other."""

import re
from bisect import bisect_right
from enum import Enum, auto
from functools import cached_property

from nodgate.masking.names import is_gibberish, names_secret
from nodgate.masking.values import Stretches

_CODE_FILE = re.compile(
    r"""\.(?:py[iwx]?|ipynb|[cm]?[jt]sx?|vue|svelte|astro|go|rs|java|kts?|scala|groovy|gradle|swift|dart|cs|fs|vb|rb|erb
          |rake|php|p[lm]|lua|r|jl|exs?|erl|hs|ml|clj|zig|nim|sol|[ch](?:pp|xx)?|cc|mm?|sql|tf|hcl|bicep|nix|prisma
          |proto|graphql|gql)\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_DATA_FILE = re.compile(
    r"(?:\.(?:ya?ml|ini|cfg|conf|cnf|toml|properties|npmrc|pypirc|netrc)|\.env(?:\.[\w.-]+)?|credentials)\Z",
    re.IGNORECASE,
)
_TASK_FILE = re.compile(r"\b(?:package|composer|deno)\.jsonc?\Z")
_TASKS = re.compile(r"""\"(?:scripts|tasks)":\s*+\{(?:[\s+:,\[\]-]|"(?:[^"\\\n]|\\.)*")*""")
# Neither a nested setting nor a line of a stack trace is a recipe.
_PREREQUISITES = re.compile(r"[\w ./-]{1,200}+\r?\n[+-]?\t(?!at |[\w-]++: )")
# Where a file starts within a text: in a diff, in a patch, or as a here-document.
_FILE_HEADER = re.compile(r"^(?:\+\+\+|---|\*\*\* (?:Add|Update) File:) (\S{1,300})(?:\t.*)?\r?$", re.MULTILINE)
_DOCUMENT = re.compile(r"""<<-?[ ]?["']?(\w{1,40})["']?(.{0,300})\n""")
_WRITTEN_TO = re.compile(r"""(?:>|\btee(?: -a)?) ?["']?([^\s"'<>;|&]+)""")
_INTERPRETER = re.compile(r"\b(?:python[\d.]*|node|ruby|php|perl|psql|mysql|sqlite3) [^|;&]*\Z")
_STRING_OR_COMMENT = re.compile(
    r"""(?s:("{3}|'{3}|`).*?(?:\1|\Z)) | "(?:[^"\\\n]++|\\.)*"? | '(?:[^'\\\n]++|\\.)*'? | (?<!\S)(?:\#|//).*""",
    re.VERBOSE,
)
_SIGN_OF_CODE = re.compile(
    r"""^[-+]?[ \t]*+(?:def|class|func|fn|function|const|let|var|val|import|return|public|private)\ |[{;]\r?$|\w\(\w*\)
      | \ =>\ """,
    re.VERBOSE | re.MULTILINE,
)
_SIGN_OF_DATA = re.compile(r"^[-+]?[ \t]*+(?:(?!else|try|finally|except)[\w.-]++:|\[[\w .-]++\])\r?$", re.MULTILINE)

_EXPRESSION = re.compile(
    r"""(?:[&*!@:]|\.\.\.)? (?P<chain>[A-Za-z_]\w{0,80}+(?:(?:[?!&]?\.|->|::)\#?[A-Za-z_]\w{0,80}+){0,12})
        [!?]?(?=[\s,;(){}\[\]<>"'`\\|&/]|\Z)""",
    re.VERBOSE | re.ASCII,
)
_LINK = re.compile(r"[?!&]?\.#?|->|::")
_DECLARES = re.compile(r"(?<!\w)(?<![ -]-)(?:const|let|var|val) \Z")
_ROOT = re.compile(r"(?:self|this|cls|req|request|process|os|env|ctx|args|opts|options|config|settings|vars?)\.")
# Words have no digits but these, and that of a short name such as `pw2`.
_WORDS = re.compile(
    r"(?:[a-z]|(?<=sha)\d{1,3}+|(?:(?<=b)|(?<=base))64|(?<=md)5|(?<=utf)8|(?<=auth)2)+|[a-z]{1,4}\d", re.I
)
_COMPOUND = re.compile(r"[^_]*+_.*|[a-z]{2,}+[A-Z](?:[a-z]{2}|[A-Z]|[a-z]\Z)\w*|hash|hashed|pwd|jwt")
_KEYWORD = re.compile(
    r"""str|string|bytes|int|bool|boolean|number|any|unknown|object|dict|text|await|new|yield|lambda|function|async|not
      | typeof|self|this|(?-i:\w+(?:Str|String|Type|Token|Credentials?|Config|Options|Provider))""",
    re.VERBOSE | re.IGNORECASE,
)
_GOES_ON = re.compile(r"[,;)}<]|[ ](?:[-+*=|?&}{%]|(?:as|or|and|if)[ ])")
# It ends outside any string that begins in it.
_CLOSED = r"""(?:[^'"\\]|\\.|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')*"""
_IN_CALL = re.compile(rf"[\w\]]\((?:{_CLOSED},)?\s*\Z")
_ENDS_LINE_OF_CALL = re.compile(r",[ \t]*(?:\r?\n|\Z)|\)")
_IN_SQL = re.compile(
    rf"(?:update \S+\s+set(?![^;]*+;)|where(?![^;\n]*+[;\n]))"
    rf"(?:\s|{_CLOSED}(?:[,(]|&&|\|\||\b(?:and|x?or|not|when|then|else|on|having|select|binary|like|between)\s))\s*\Z"
)
_COMMENT = re.compile(r"/\*.*?\*/")
_OPENS_COLUMN = re.compile(r"""\\?["`]\Z""")
# Anywhere but as the value of a name.
_OTHER_USE = re.compile(r"""(?<![\w=:"'])(?<![=:] )[A-Za-z_]\w{11,}+|\b\w{12,}+(?= ?=)""")
_AFTER_SCHEME = re.compile(r" [\w+/]")
_STARTS_LINE = re.compile(r"""(?:\A|\n)[ \t+-]*["']?\Z""")
_PIN = re.compile(r"\d{4,}+(?![\w.])")


class TextKind(Enum):
    CODE = auto()
    DATA = auto()
    JSON = auto()
    TASKS = auto()


def kind_of(path: str) -> TextKind | None:
    path = path[-60:]
    if _TASK_FILE.search(path):
        return TextKind.TASKS
    if path.endswith((".json", ".jsonc")):
        return TextKind.JSON
    return TextKind.CODE if _CODE_FILE.search(path) else TextKind.DATA if _DATA_FILE.search(path) else None


class Source:
    """A text, and the kind of file that it belongs in if the call says so."""

    def __init__(self, text: str, kind: TextKind | None) -> None:
        self._text, self._kind = text, kind

    def kind_at(self, position: int) -> TextKind | None:
        """None also within a string or a comment of code, which may hold anything."""
        kind = self.file_at(position)
        return None if kind is TextKind.CODE and self._strings.touch(position, position + 1) else kind

    def file_at(self, position: int) -> TextKind | None:
        if self._kind or len(self._files) == 1:
            return self._kind
        return self._files[bisect_right(self._files, position, key=lambda file: file[0]) - 1][1]

    def is_task(self, name_start: int, start: int) -> bool:
        """Whether the name is that of a package's script or of make's target, so that what follows it runs."""
        text = self._text
        if text[max(0, name_start - 2) : name_start].rstrip("+-")[-1:] in ("", "\n"):
            return bool(_PREREQUISITES.match(text, start))
        # An edit may give only some lines of the file.
        return self._tasks.touch(name_start, start) or (self._is_flat and self.file_at(start) is TextKind.TASKS)

    def is_code(self, name: str, name_start: int, sign: str, start: int) -> bool:
        """Whether what stands at `start`, with no quotes, is a variable, a type or some other expression."""
        text, kind = self._text, self.kind_at(name_start)
        if kind is TextKind.CODE:
            return not _PIN.match(text, start)
        expression = _EXPRESSION.match(text, start)
        if expression is None or name.startswith("--"):
            return False
        chain, end = expression["chain"], expression.end()
        before = self._before(name_start)
        # The commonest case by far: one variable of a shell or a .env file.
        is_assignment = sign == "=" and name.isidentifier() and chain.isalnum() and not chain.isupper()
        if is_assignment and text.startswith((" ", "\n"), end) and not self._holds_sql:
            return bool(_DECLARES.search(before[-8:]))
        links = [chain] if chain.isalnum() else _LINK.split(chain)
        is_words = chain.isalpha() or all(_WORDS.fullmatch(word) for link in links for word in link.split("_") if word)
        if _ROOT.match(chain) or (is_words and text.startswith(("(", "["), end)) or _DECLARES.search(before[-8:]):
            return True
        if kind is TextKind.DATA or "-" in name.lstrip("-") or self._is_literal(name, sign, links, is_words, end):
            return False
        if _ROOT.match(name.lstrip("-")) or (name.islower() and chain.isupper() and names_secret(chain)):
            return True
        if "=" in sign and self._holds_sql and self._is_column(before, name_start + len(name)):
            return True
        if len(links) > 1 and is_words and (sign != "=" or names_secret(links[-1])):
            return self._looks_like is not TextKind.DATA or names_secret(links[-1])
        if sign == "=":
            # As a shell or a .env file has it, unless it is a keyword argument.
            if text.startswith((",", ")", "("), end) and self.is_in_call(name_start):
                return True
            return is_words and before.endswith(("  ", "\t", ", ")) and bool(_ENDS_LINE_OF_CALL.match(text, end))
        return is_words and self._is_variable(name, sign, chain, end)

    def opens_literal(self, name_start: int, quote: int) -> bool:
        """Whether that quote opens a string of code, after a name or a key that is in no longer string."""
        strings = self._strings
        is_named = self.file_at(quote) is TextKind.CODE and (
            self.kind_at(name_start) or strings.starts_at(name_start - 1)
        )
        return bool(is_named) and strings.starts_at(quote)

    def starts_setting(self, name_start: int) -> bool:
        return self.kind_at(name_start) is TextKind.DATA and bool(_STARTS_LINE.search(self._before(name_start)))

    def is_in_call(self, name_start: int) -> bool:
        return bool(_IN_CALL.search(self._before(name_start)))

    def _before(self, position: int) -> str:
        before = self._text[max(0, position - 120) : position]
        return _COMMENT.sub(" ", before) if "*/" in before else before

    def _is_column(self, before: str, name_end: int) -> bool:
        is_quoted = self._text.startswith(('"', '\\"', "`"), name_end)
        return bool(_IN_SQL.search((_OPENS_COLUMN.sub("", before) if is_quoted else before).lower()))

    def _is_literal(self, name: str, sign: str, links: list[str], is_words: bool, end: int) -> bool:
        """A header's value, or one that a log or a printed object gives in the form of code."""
        text = self._text
        if ":" in sign and name.lower().endswith("authorization") and _AFTER_SCHEME.match(text, end):
            return not (_GOES_ON.match(text, end) or links[0] in ("await", "new", "yield", "typeof"))
        if len(links) > 1 or text.startswith(("(", "["), end):
            return False
        if not is_words and sign == "=" and text.endswith("!", 0, end):
            return True
        return is_gibberish(links[0]) and links[0] not in self._used_elsewhere

    def _is_variable(self, name: str, sign: str, word: str, end: int) -> bool:
        if _KEYWORD.fullmatch(word) or _GOES_ON.match(self._text, end) or self._looks_like is TextKind.CODE:
            return True
        if self._looks_like is TextKind.DATA or (name.isupper() and ":" in sign and not word.isupper()):
            return False
        return bool(_COMPOUND.fullmatch(word)) or word.lower() in ("password", "passwd", "pw", "token", "value")

    @cached_property
    def _tasks(self) -> Stretches:
        return Stretches(found.span() for found in _TASKS.finditer(self._text))

    @cached_property
    def _is_flat(self) -> bool:
        return '": {' not in self._text and '":{' not in self._text

    @cached_property
    def _used_elsewhere(self) -> frozenset[str]:
        return frozenset(_OTHER_USE.findall(self._text))

    @cached_property
    def _holds_sql(self) -> bool:
        lowered = self._text.lower()
        return "update " in lowered or "where " in lowered

    @cached_property
    def _looks_like(self) -> TextKind | None:
        return (
            TextKind.CODE
            if _SIGN_OF_CODE.search(self._text)
            else TextKind.DATA
            if _SIGN_OF_DATA.search(self._text)
            else None
        )

    @cached_property
    def _files(self) -> list[tuple[int, TextKind | None]]:
        """Where each starts."""
        text, position = self._text, 0
        files = [(0, None), *((header.end(), kind_of(header[1])) for header in _FILE_HEADER.finditer(text))]
        while opening := _DOCUMENT.search(text, position):
            before = text[max(position, opening.start() - 200) : opening.start()].rpartition("\n")[2]
            position = text.find(f"\n{opening[1]}\n", opening.end() - 1) % (len(text) + 1)
            written_to = _WRITTEN_TO.search(before + opening[2])
            kind = TextKind.CODE if _INTERPRETER.search(before) else kind_of(written_to[1]) if written_to else None
            files += [(opening.end(), kind), (position, None)]
        return sorted(files, key=lambda file: file[0])

    @cached_property
    def _strings(self) -> Stretches:
        starts = [0] if self._kind else [start for start, _ in self._files]
        files = zip(starts, [*starts[1:], len(self._text)], strict=True)
        return Stretches(found.span() for file in files for found in _STRING_OR_COMMENT.finditer(self._text, *file))
