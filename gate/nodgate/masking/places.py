"""Secrets that are known by their own shape, or by their place: after a name, an option or a scheme, or in a URL."""

import re
from collections.abc import Iterable, Iterator

from nodgate.masking.code import Source, TextKind, kind_of
from nodgate.masking.commands import OPERANDS, Uses, is_command
from nodgate.masking.handing import Certainty, Handed
from nodgate.masking.names import ENDINGS, is_gibberish, is_name_of_secret, looks_generated, may_be_switch, names_secret
from nodgate.masking.quoting import Quoting
from nodgate.masking.values import (
    GROUPS,
    INERT,
    Span,
    Stretches,
    base64_at,
    joined,
    moved,
    read_cookies,
    read_phrase,
    read_value,
    read_whole,
)

# These are searched for in lower-case text, which is several times faster than ignoring case.
_LEAD_IN_HINTS = ("bearer ", "identified ", "-u", "set password ", "auth", "login(")
_NAME_HINTS = ("pass", "pw", "secret", "token", "key", "auth", "credential", "cookie", "sig", "mnemonic")
_NAMED = re.compile(
    rf"""(?:{ENDINGS})s?(?P<closed>\\{{0,3}}["']\]?)?
         (?P<sign> (?P<typed>(?:\[\d*\] | :[ ]?&?[\w.\[\]]{{1,40}}(?:[ ]\|[ ]\w+)? | [ ]string)[ ]=[ ] | :[ ]?str=)
                   (?=b?["'])
                 | (?P<beside>[ ](?:\|\||\?\?|or)[ ] | [ ]?[=!]==?[ ]? | \( | ,[ ]?)(?=["'])
                 | (?P<entry>\r?\n[+-]?[ ]{{1,40}}value:[ ])
                 | =(?![\s=]) | [ \t]{{1,40}}(?:=>?|[:?]=)(?!=)[ \t]{{0,8}} | :(?!:)[ \t]{{0,40}} | [ ]{{1,8}} | >)
         (?P<quote>\"{{3}} | '{{3}} | [bfnru@]?["'] | \\{{1,3}}["'])?""",
    re.VERBOSE,
)
_NAME_BACKWARDS = re.compile(r"[\w.-]*")
_STARTS_ENTRY = re.compile(r"""(?:\A|\n|\\n)[ \t>+-]*["']?\Z|[{,]\s*\\*["']?\Z|["']\Z""")
_QUERY_NAMES = frozenset({"key", "sig", "signature", "pwd", "x-amz-signature", "x-goog-signature"})
# A function that takes a name and then its value, or its default.
_TAKES_PAIR = re.compile(r"""(?:env|get|fetch|default|set|put|add|define|header|property)\(["']\Z""", re.IGNORECASE)
# Where a bare space parts a name from its value: in a Dockerfile, C, fish, redis.conf or .netrc.
_SPACE_ASSIGNS = re.compile(r"(?:\bENV|#define|\bset -[gxUl]+|\blogin \S+)\s+\Z")
_STARTS_ASSIGNMENT = re.compile(r"(?:\A|(?<!\\)\n)[ \t+-]*(?:export )?\Z")
# The quote before it closed a string, as in "token="+token.
_JOINED = re.compile(r"[+.,%]\$?[A-Za-z_][\w.]*+(?:[\s;,()\[+]|\Z|(?<=\.)[\"'])")
_STARTS_WITH_SIGN = re.compile(r"[;&|<>()}\[\],/$]|\{(?![\w.]*\})")
_BACKQUOTED = re.compile(r"`[^\s`]{1,200}`")
# Between a name and its literal: a line break, a bracket, or a type that wraps it.
_BEFORE_LITERAL = re.compile(
    r"""(?:[(\[] | (?:SecretStr|Secret(?:::new)?|String::from|Some|\[\]byte|Buffer\.from|aws\.String)\()?
        (?:\r?\n[+-]?[ \t]{0,40})?b?["']""",
    re.VERBOSE,
)
_BEFORE_BLOCK = re.compile(r"[|>][+-]?\r?\n[+-]?[ ]{1,40}")
_SUBSTITUTES = re.compile(r"""[ ]["']?s/(?:[^/\n]*/)?[^/\n]*\Z""")
_COMMAND_END = re.compile(r"[;&|]|(?<!\\)\n")
_PROSE = re.compile(r"[A-Za-z][a-z]*+ [a-z]")
_VERSION = re.compile(r"v?\d{1,4}(?:\.\d{1,4})+(?:-[a-z]+\d*)?")
_PORTS = re.compile(r"\d{2,5}:\d{2,5}\b")
# Each of these ends where a secret starts.
_LEAD_IN = re.compile(
    r"""(?:(?<![\w-])|(?<=-)(?=-user)|(?<=--proxy)(?=-user))
        (?: (?P<doubtful>bearer[ ]++ | identified[ ]by[ ](?![\\"']))
          | -u[ ]["']?(?=[\w-]{12,200}:(?![^\s"']))       # a key as the user, with no password
          | -u(?:ser[ =]|[ ]?)["']?[\w.@+-]{0,80}+:(?!(?:\d{1,5}|root|wheel)\b)
          | identified[ ](?:with[ ]\w{1,40}[ ])?by[ ]\\?["']
          | set[ ]password[ ]for[ ]\S{1,80}[ ]?=[ ]?'
        ) | (?:auth|login)(?:[ ]?=[ ]?)?\(["'][^"'\n]{1,80}["'],[ ]?["']""",
    re.VERBOSE,
)
_HINTS = (*((hint, _NAMED) for hint in _NAME_HINTS), *((hint, _LEAD_IN) for hint in _LEAD_IN_HINTS))
_AUTHORITY = re.compile(r"""://((?>(?:[^\s/?#\\"'`<>|]|(?<=\w)'(?=\w[\w!;&*+%^~.-]*+@))*))""")
# So much of a value is enough to tell what it is.
_PEEK = 80
_GO_DSN = re.compile(r""":([^\s:@"'`;|&<>()${}%]{1,80}+)@tcp\(""")
_HOST = re.compile(r"[\w.:-]*+")
_PASSWORD_PIECE = re.compile(r"(?:[^;&'(){}\[\]$]|\$(?![({A-Z_]))+")

# A shape starts a word, which in JSON may follow an escaped line break. That also keeps the search linear.
_SHAPE = re.compile(
    r"""(?:(?<![\w-])|(?<=\\[nrt])|(?<=/bot)|(?<=%20))
        (?: \d{5,16}(?::|%3[Aa])[\w-]{30,}+                                 # Telegram
          | [MNO][\w-]{22,30}+\.[\w-]{6}\.[\w-]{27,}+                       # Discord
          | aW50ZXJhY3Rpb246[\w-]{16,}+                                     # a Discord interaction
          | eyJ[\w-]{8,}+\.[\w-]{2,}+\.[\w-]{8,}+                           # JWT
          | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}+ | ya29\.[\w-]{20,}+ | GOCSPX-[\w-]{20,}+
          | (?=[\w-]{0,60}[A-Z0-9])                                         # not a name like sk-learn-on-a-laptop
            (?:sk-|xai-|pplx-|glpat-|pypi-|xox[a-z]-|xapp-|ng_|hf_|gsk_|npm_|r8_|dop_v1_|whsec_)[\w-]{20,}+
          | (?:gh[pousr]_|github_pat_|[sr]k_(?:live|test)_)\w{16,}+
          | hv[sbr]\.[\w-]{20,}+                                           # Vault
          | SG\.[\w-]{16,}+\.[\w-]{16,}+
        )""",
    re.VERBOSE | re.ASCII,
)
# The id before the token stays: it says where the message goes.
_WEBHOOK = re.compile(
    r"(?:/(?:webhooks|interactions)/\d{5,20}|hooks\.slack\.com/(?:services|workflows|triggers)(?:/\w{1,20}){1,3})"
    r"/([\w-]{16,}+)",
    re.ASCII,
)
_PEM = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END |\Z)", re.DOTALL)
_PEM_WORD = re.compile(r"(?:\\[nr]|\s)*((?:[^\s\\]|\\(?![nr]))*)")
_KEY_MATERIAL = re.compile(r"(?!/?(?:[a-z]*|Users|Volumes|Library|System)/[a-z/]{3})[A-Za-z0-9+/]++={0,2}")
_WORD_CHARACTERS, _SHAPE_CHARACTERS = (
    bytes(ord("w") if chr(code).isalnum() or chr(code) in signs else ord(" ") for code in range(256))
    for signs in ("_-", "_-.:%")
)
# No shape is shorter, and the slow pattern is tried only on these.
_LONG_RUN = re.compile(b"w" * 20 + b"+")


def may_hold_place(text: str) -> bool:
    lowered = _lowered(text)
    for hint, pattern in _HINTS:
        if hint in lowered and any(pattern.match(lowered, start) for start in _starts((hint,), lowered)):
            return True
    return "@" in text and ("://" in text or "@tcp(" in text)


def _lowered(text: str) -> str:
    """Unlike str.lower, this keeps every character in its position."""
    return text.lower() if text.isascii() else text.encode("ascii", "replace").lower().decode()


def hosts(text: str) -> Stretches:
    """Where the URLs really lead."""
    starts = (url.start(1) + url[1].rfind("@") + 1 for url in _AUTHORITY.finditer(text))
    return Stretches(host.span() for start in starts if (host := _HOST.match(text, start)))


def placed_spans(text: str, kind: TextKind | None, quoting: Quoting, uses: Uses, operands: Stretches) -> Iterator[Span]:
    lowered = _lowered(text)
    yield from _after_names(text, lowered, Source(text, kind), quoting, uses, operands)
    yield from _after_lead_ins(text, lowered, quoting, uses, operands)
    if "@" in text:
        yield from _in_userinfo(text)
        yield from quoting.url_passwords() if "://" in text else ()
        yield from (found.span(1) for found in (_GO_DSN.finditer(text) if "@tcp(" in text else ()))


def operands_in(text: str) -> Stretches:
    return Stretches(_operand_spans(text))


def _operand_spans(text: str) -> Iterator[Span]:
    yield from (command.span() for command in OPERANDS.finditer(text))


def handed_spans(
    text: str, places: Iterable[Handed], quoting: Quoting, uses: Uses, operands: Stretches
) -> tuple[list[Span], Stretches]:
    """What to hide of what programs are handed, and what must show."""
    hidden: list[Span] = []
    shown: list[Span] = []
    for start, end, sign, certainty, is_verbatim in places:
        if sign in ("?", "!"):
            # Whoever types a password after a switch still meant it as one.
            if sign == "?" or not any(map(str.isdigit, text[start:end])):
                shown.append((start, end))
        elif sign == ";":
            hidden += read_cookies(text, start, uses)[0]
        elif certainty is Certainty.SURE and not uses.evaluates and (login := quoting.login(start, end, end + 1)):
            hidden += login
        elif (
            certainty is Certainty.SURE
            and not uses.evaluates
            and (whole := read_whole(text, start, end, is_verbatim=is_verbatim)) is not None
        ):
            hidden += joined(text, whole, start, end)
        elif not (operands.touch(start, end) or _PORTS.match(text, start)):
            is_quoted, doubtful = text.endswith(("'", '"'), 0, start), certainty is Certainty.DOUBTFUL
            spans, _ = read_value("", text[start:end], 0, uses, enclosed=is_quoted, doubtful=doubtful)
            hidden += (moved(span, start) for span in spans)
    return hidden, Stretches(sorted(shown))


def _starts(hints: Iterable[str], lowered: str) -> list[int]:
    """Where they occur, in order. Many times faster than a pattern's own search."""
    starts = []
    for hint in hints:
        start = lowered.find(hint) if hint in lowered else -1
        while start >= 0:
            starts.append(start)
            start = lowered.find(hint, start + 1)
    return sorted(starts)


def _after_names(
    text: str, lowered: str, source: Source, quoting: Quoting, uses: Uses, operands: Stretches
) -> Iterator[Span]:
    position = 0
    for start in _starts(_NAME_HINTS, lowered):
        if start < position or not (found := _NAMED.match(lowered, start)):
            continue
        position = found.end()
        name_end = found.start("closed" if found["closed"] else "sign")
        name = _name_before(text, name_end)
        name_start = name_end - len(name)
        before = text[max(0, name_start - 40) : name_start]
        doubtful = (
            _doubt(found, name, before) if names_secret(name) else _doubt_of_other_name(found, name, before, text)
        )
        if doubtful is None or (found["sign"][-1].isspace() and operands.touch(found.start(), position)):
            continue
        spans, position = _read_named(text, found, name, before, source, quoting, uses, doubtful)
        # A password may also start with a sign.
        is_value = spans or (found["quote"] and not doubtful and _STARTS_WITH_SIGN.match(text, found.end()))
        if is_value and not operands.touch(name_start, found.end()):
            literal = found["quote"] and not doubtful and quoting.literal(name, name_start, found.end(), source)
            spans = literal or quoting.password(name, name_start, found.end()) or spans
        position = max(position, spans[-1][1]) if spans else position
        yield from spans


def _read_named(
    text: str,
    found: re.Match[str],
    name: str,
    before: str,
    source: Source,
    quoting: Quoting,
    uses: Uses,
    doubtful: bool,
) -> tuple[list[Span], int]:
    start, sign, is_quoted = found.end(), found["sign"], bool(found["quote"])
    name_start = found.start("closed" if found["closed"] else "sign") - len(name)
    kind, run = source.kind_at(name_start), INERT.match(text, start, start + _PEEK)
    if kind is TextKind.CODE and not is_quoted and _BACKQUOTED.match(text, start):
        return read_value(name, text, start + 1, uses, enclosed=True, doubtful=True)
    if kind and not is_quoted and not sign.isspace():
        opening = (_BEFORE_LITERAL if kind is TextKind.CODE else _BEFORE_BLOCK).match(text, start)
        if opening:
            return read_value(name, text, opening.end(), uses, enclosed=True, doubtful=True)
    if run is None and not (run := base64_at(text, start)):
        return [], start
    if sign.startswith(":") and source.is_task(name_start, start) and not is_gibberish(run[0]):
        return [], start
    is_argument = name.startswith("--") or before.endswith("(")
    if is_argument and is_name_of_secret(name, run[0], _COMMAND_END.split(before)[-1]):
        return [], run.end()
    if sign == ":" and not is_quoted and _VERSION.fullmatch(run[0]):
        return [], run.end()
    if not is_quoted and "/" in run[0] and _SUBSTITUTES.search(before):
        return _read_substituted(name, text, start, uses)
    if sign == ": " and not is_quoted and name.lower() != "authorization" and _PROSE.match(text, start):
        # A docstring, or the subject of a commit.
        doubtful = doubtful or name == "auth" or source.file_at(start) is TextKind.CODE
    if is_quoted and _JOINED.match(text, start) and not base64_at(text, start):
        return [], start
    if not is_quoted and sign != ">" and not sign.isspace() and source.is_code(name, name_start, sign, start):
        return [], start
    if run[0].isdigit() and name.lower().endswith("tokens"):
        return [], run.end()
    # Each use of PHP's `$password` would pass for a shell's expansion.
    name = f"${name}" if before.endswith("$") else name
    is_data = kind is TextKind.DATA and bool(_STARTS_ENTRY.search(before))
    if sign == "=":
        starts_line = _STARTS_ASSIGNMENT.search(text, name_start - len(before), name_start)
        is_one_value = is_quoted and (kind is TextKind.CODE or bool(starts_line))
    else:
        is_one_value = not (doubtful or sign.isspace()) and (is_quoted or is_data)
        is_one_value |= sign == ": " and bool(_STARTS_ENTRY.search(before) and GROUPS.match(text, start))
    if is_quoted and not (is_one_value or doubtful) and text.find(" ", start, run.end() + 1) > 0:
        is_sql = sign.isspace() and name.lower() == "password"
        is_word = sign == "=" or name.startswith("--")
        is_one_value = quoting.opens_string(start - 1) if is_sql else is_word and quoting.opens_word(start - 1)
    if is_one_value and (phrase := read_phrase(name, text, start, uses, quoted=is_quoted)) is not None:
        return phrase, phrase[0][1] if phrase else start
    is_template = is_quoted and text.startswith(("{", "${"), run.end())
    return read_value(name, text, start, uses, enclosed=is_quoted or is_data, doubtful=doubtful or is_template)


def _read_substituted(name: str, text: str, start: int, uses: Uses) -> tuple[list[Span], int]:
    """In sed's `s/OLD/NEW/ FILE`, a slash ends the value, and the file says whether it is code."""
    end = text.index("/", start)
    if kind_of(_COMMAND_END.split(text[end : end + 200])[0].rstrip(" \"'")) is TextKind.CODE:
        return [], end
    return [moved(span, start) for span in read_value(name, text[start:end], 0, uses, enclosed=False)[0]], end


def _name_before(text: str, end: int) -> str:
    backwards = _NAME_BACKWARDS.match(text[max(0, end - 80) : end][::-1])
    name = backwards[0][::-1] if backwards else ""
    return name[1:] if text.endswith("\\n", 0, end - len(name) + 1) else name


def _doubt(found: re.Match[str], name: str, before: str) -> bool | None:
    """Whether what follows the name might be something other than its value. None when it surely is."""
    sign, closed = found["sign"], found["closed"]
    if sign == ">":
        return False if before.endswith("<") and not closed else None
    if sign == "(":
        return False if name.rpartition(".")[2].lower().startswith(("set", "with", "password")) else None
    if sign.startswith(","):
        if closed and name.startswith("--"):
            return may_be_switch(name)
        return not name.isupper() if closed and _TAKES_PAIR.search(before) else None
    if found["entry"]:
        return False
    if found["beside"]:
        return True
    if sign.isspace():
        if closed:
            return None
        if name.startswith("-") or name in ("requirepass", "masterauth") or _SPACE_ASSIGNS.search(before):
            return may_be_switch(name)
        if name == "AUTH" and _STARTS_ENTRY.search(before):
            return True
        # SQL's PASSWORD '...'. After any other bare word comes the next word of a sentence or a command.
        return False if name.lower() == "password" and found["quote"] == "'" else None
    if sign == ":" and not closed and not found["quote"]:
        # Also an image and its tag, a host and its port, part of an ARN, or a caller named `token:<name>`.
        return None if before.endswith((":", "/", "@")) or name == "token" else True
    # A test's verdict.
    if name == "PASS" and sign == ": " and before.endswith(("'", '"')):
        return None
    return sign != "=" and not found["quote"] and not _STARTS_ENTRY.search(before)


def _doubt_of_other_name(found: re.Match[str], name: str, before: str, text: str) -> bool | None:
    """For names that are a secret's only in some places."""
    sign, lowered = found["sign"].strip(), name.lower()
    if sign not in ("=", ":"):
        return None
    if lowered in _QUERY_NAMES and sign == "=" and before.endswith(("?", "&")):
        return True
    # In a connection string, or in MongoDB's createUser.
    if lowered == "pwd" and (before.endswith(";") or found["quote"]):
        return bool(found["closed"])
    run = INERT.match(text, found.end(), found.end() + _PEEK) if name.endswith("_KEY") else None
    return True if run and looks_generated(run[0]) else None


def _after_lead_ins(text: str, lowered: str, quoting: Quoting, uses: Uses, operands: Stretches) -> Iterator[Span]:
    position = 0
    for start in _starts(_LEAD_IN_HINTS, lowered):
        found = _LEAD_IN.match(lowered, start) if start >= position else None
        if found and not operands.touch(*found.span()):
            quoted, doubtful = found[0].endswith(("'", '"')), bool(found["doubtful"])
            spans, position = read_value("", text, found.end(), uses, enclosed=quoted, doubtful=doubtful)
            if spans and found[0].startswith(("identified", "set")) and quoting.opens_string(found.end() - 1):
                spans = read_phrase("password", text, found.end(), uses, quoted=True) or spans
            yield from (quoting.password("", start, found.end()) if spans and quoted else None) or spans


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


def holds_shape(text: str) -> bool:
    return (_has_long_word(text) or "PRIVATE KEY" in text) and any(shaped_spans(text))


def _has_long_word(text: str) -> bool:
    """Every shape has a long word in it, and this finds one many times faster than a pattern does."""
    return len(text) >= 16 and b"w" * 16 in text.encode("ascii", "replace").translate(_WORD_CHARACTERS)


def shaped_spans(text: str) -> Iterator[Span]:
    if _has_long_word(text):
        for run in _LONG_RUN.finditer(text.encode("ascii", "replace").translate(_SHAPE_CHARACTERS)):
            yield from (found.span() for found in _SHAPE.finditer(text, *run.span()))
        if "hooks" in text or "/interactions/" in text:
            yield from (found.span(1) for found in _WEBHOOK.finditer(text))
    for block in _PEM.finditer(text):
        yield from _key_material(text, *block.span(1))


def _key_material(text: str, start: int, end: int) -> list[Span]:
    """The lines of base64 in a PEM block, joined. Anything else between the markers stays."""
    words = [word for word in _PEM_WORD.finditer(text, start, end) if word[1]]
    spans: list[Span] = []
    for word in words:
        follows_key = bool(spans) and spans[-1][1] == word.start()
        may_be_short = word is words[-1] and (follows_key or len(words) == 1)
        if _is_key_line(word[1]) and (len(word[1]) >= 16 or may_be_short):
            spans.append((spans.pop()[0] if follows_key else word.start(1), word.end()))
    return spans


def _is_key_line(word: str) -> bool:
    has_case = word != word.lower() or word.endswith("=")
    return has_case and bool(_KEY_MATERIAL.fullmatch(word)) and not is_command(word)
