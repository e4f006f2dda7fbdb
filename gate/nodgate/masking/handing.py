"""Finds the places where a command hands a secret to a program.

It splits lines itself. The policy's parser takes a whole, valid script, and a secret may as well stand in prose, a diff
or half a line of code.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import dropwhile, islice
from typing import NamedTuple

from nodgate.masking.names import looks_generated, names_setting
from nodgate.masking.ways import WAYS, Way, clues_in

_TOKEN = re.compile(
    r"""(?P<item>'[^'\n]*+'|"[^"\n]*+")(?:,\s*+|(?=\]))     # of a list in code, as in ["mysql", "-pX"]
      | 2>&1 | 2>/dev/null
      | (?P<word>(?: [^\s'"\\;&|()<>`\[$]++ | \$\([^()\n]{0,200}+\) | \$ | \[(?!["']) | \\[^\r\n]
                   | '[^']*+' | "(?:[^"\\]++|\\.)*" )+)
      | \\\r?\n[+-]?(?=\s) | \\\r?\n
      | (?P<sign>\|\| | \|\s*+ | <<< | <<-? | [<>]+&? | [;&\n()`])""",
    re.VERBOSE | re.DOTALL,
)
# Most lines have no quotes or operators, and are read faster without the tokens.
_PLAIN_LINE, _PLAIN_WORD = re.compile(r"""[^'"\\;&|()<>`\n]*+(?:\n|\Z)"""), re.compile(r"\S+")
_QUOTING = str.maketrans("", "", "'\"\\")
# After one of these, `<<` may open no here-document, or one that ends elsewhere.
_OTHER_MEANING = re.compile(r"""[#{\[]|<<.{0,40}(?:\\.|\w["']\S|["']{2})""")
_MOST_LINES = 20
_LINE = re.compile(r"[ \t]*+(.{0,4096}+)(?:\n|\Z)")


# These pass their words on as they are.
_PREFIX = re.compile(
    r"sudo|doas|env|time|nohup|command|exec|npx|bunx|then|do|else|if|!|-[EHSin]+|-[ug]|\w+=.*", re.DOTALL
)
# These run a command too, but may split its words again. A line of a diff, a prompt and a key of YAML count as such.
_WRAPPER = re.compile(
    r"""(?: sudo|doas|env|ssh|sshpass|timeout|nice|watch|su|chroot|RUN|CMD|ENTRYPOINT|[-+$>{] | \S+: | python[\d.]*\ -m
          | (?:docker|podman|docker-compose|kubectl|oc|uv|poetry|pipenv|pnpm|yarn|npm|bundle)
            (?:\ compose|\ -\S+(?:\ \S+)?){0,4}\ (?:exec|run|dlx)
        )\ """,
    re.VERBOSE,
)
# Up to where each quote surely closes on its own line, and no here-document has begun.
_PLAINLY_QUOTED = re.compile(
    r"""(?:[^'"\\<]++|<<<|<(?!<)|\\.|(?<!\$)'[^'\n]*+'|"(?:[^"\\\n`$]++|\$(?!\()|\\.)*")*""", re.DOTALL
)
_LEADS_LINE = re.compile(r"sudo|then|do|else|RUN|[-+${]|\w+:")
_REDEFINES = re.compile(r"\(\) ?\{|alias |function ")
_PAIR = re.compile(r"[a-z_]+=[^=]")
_AS_OPTION = re.compile(r"--?\w[\w-]*+(.*)")
# These have their value joined to them, as in `-ujoe`, which does not end in `-e`.
_JOINS_VALUE = ("-u", "-U", "-h", "-D", "-S", "-X")
_CLUSTER = re.compile(r"-[A-Za-z]{2,4}")
QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*)"?|\$\(([^()]*+)\)|\\.""", re.DOTALL)
# Any other option is taken to have a value, which is then no operand.
_SWITCH = re.compile(
    r"--(?:global|local|secret|path|plaintext|silent|no-[\w-]+|tls|raw|insecure|stage|auth|)|-[gq]|-\d"
)
_OPENING, _CLOSING = re.compile(r"""(?:\\*["']|\$')*"""), re.compile(r"""(?:\\n)?\\*["']\Z""")
# With one of these, jq may print a value as a command or as its operand.
_PRINTS_RAW = ["-r", "-j", "--raw-output", "--raw-output0", "--join-output"]
_MOST_WORDS, _MOST_PROGRAMS, _DEEPEST = 200, 4, 3


class Word(NamedTuple):
    # Without its quotes.
    text: str
    start: int
    end: int


@dataclass
class LineCommand:
    words: list[Word] = field(default_factory=list)
    here_strings: list[Word] = field(default_factory=list)
    # The lines of a short here-document.
    document: list[Word] = field(default_factory=list)
    piped_from: "LineCommand | None" = None
    is_list: bool = False
    writes_file: bool = False


def line_start(text: str, position: int, earliest: int) -> int:
    """Of the line that holds the position, with the lines that it continues."""
    while (position := text.rfind("\n", earliest, position)) >= 0:
        if not text.endswith(("\\", "\\\r", "|", '",', "',"), earliest, position):
            return position + 1
    return earliest


def read_line(text: str, start: int, end: int) -> tuple[list[LineCommand], int]:
    """Its commands, and where it ends."""
    if plain := _PLAIN_LINE.match(text, start, end):
        words = [Word(word[0], *word.span()) for word in _PLAIN_WORD.finditer(text, start, plain.end())]
        return [LineCommand(words)], plain.end()
    commands, sign, position = [LineCommand()], "", end
    document: tuple[LineCommand, Word] | None = None
    for token in _TOKEN.finditer(text, start, end):
        command, kind = commands[-1], token.lastgroup
        if kind == "sign":
            sign = token[0]
            if sign == "\n":
                position = token.end()
                break
            command.writes_file |= ">" in sign
            if sign[0] not in "<>" and command.words:
                commands.append(LineCommand(piped_from=command if sign.rstrip() == "|" else None))
        elif kind:
            word = Word(token[kind].translate(_QUOTING), *token.span(kind))
            if sign == "<<<":
                command.here_strings.append(word)
            elif sign.startswith("<<"):
                document = document or (command, word)
            elif not sign.startswith(("<", ">")):
                command.is_list |= kind == "item"
                # An item with no quotes is a variable.
                is_variable = command.is_list and text[word.start] not in "'\""
                command.words.append(Word("", word.start, word.start) if is_variable else word)
            sign = ""
    if document and not _OTHER_MEANING.search(text, start, document[1].end):
        document[0].document = _lines_until(document[1].text, text, position, end)
    return commands, position


def _lines_until(last: str, text: str, position: int, end: int) -> list[Word]:
    lines: list[Word] = []
    while len(lines) < _MOST_LINES and (line := _LINE.match(text, position, end)):
        if line[1] == last:
            return lines
        lines.append(Word(line[1], *line.span(1)))
        position = line.end()
    return []


class Certainty(Enum):
    # A shell would read the word just as we did, so it is data from end to end.
    SURE = auto()
    # It may be split again on its way, as by ssh.
    LIKELY = auto()
    # The program's name may be just another command's operand.
    DOUBTFUL = auto()


class Handed(NamedTuple):
    start: int
    end: int
    # As in the table of ways.
    sign: str
    certainty: Certainty
    # In single quotes, where a `$` is only a `$`.
    is_verbatim: bool


def handed_in_text(text: str) -> Iterator[Handed]:
    if clues := clues_in(text):
        clue = re.compile(rf"(?<![a-z0-9])(?:{b'|'.join(sorted(clues)).decode()})(?![a-z0-9])", re.IGNORECASE)
        yield from _in_lines(text, 0, len(text), clue, plainly_quoted_until(text), _DEEPEST)


def plainly_quoted_until(text: str) -> int:
    plain = None if _REDEFINES.search(text) else _PLAINLY_QUOTED.match(text)
    return plain.end() if plain else 0


def handed_in_words(text: str, words: list[Word]) -> Iterator[Handed]:
    """For a command that is split already."""
    return _in_command(text, LineCommand(words), Certainty.SURE)


def _in_lines(
    text: str, position: int, end: int, clue: re.Pattern[str], sure_until: int, depth: int
) -> Iterator[Handed]:
    while found := clue.search(text, position, end):
        start = line_start(text, found.start(), position)
        commands, position = read_line(text, start, end)
        for command in commands:
            if len(command.words) < 2 and not (command.piped_from or command.here_strings or command.document):
                continue
            is_sure = all(word.end <= sure_until for word in (*command.words[-1:], *command.here_strings))
            yield from _in_command(text, command, Certainty.SURE if is_sure else Certainty.LIKELY)
        # As in `bash -c '...'`, or a string in code.
        for nested in QUOTED.finditer(text, start, position) if depth else ():
            if nested.lastindex:
                yield from _in_lines(text, *nested.span(nested.lastindex), clue, 0, depth - 1)


def _in_command(text: str, command: LineCommand, at_best: Certainty) -> Iterator[Handed]:
    words = command.words[:_MOST_WORDS]
    names = [word.text.rpartition("/")[2].removesuffix(".exe") for word in words]
    if names:
        # A line of a diff.
        names[0] = names[0].lstrip("+-")
    for name in islice(dict.fromkeys(filter(WAYS.__contains__, names)), _MOST_PROGRAMS):
        index = names.index(name)
        certainty = _certainty(words[:index], words[index].text, at_best)
        for way in WAYS[name]:
            for word, offset, sign in _places(way, words[index + 1 :], command):
                # Lines that were not surely read as a here-document may be commands.
                is_doubtful = certainty is not Certainty.SURE and word in (command.piped_from or command).document
                is_doubtful |= sign == "~" and _has(command.words, _PRINTS_RAW)
                if handed := _value_in(text, word, offset, sign, Certainty.DOUBTFUL if is_doubtful else certainty):
                    yield handed


def _certainty(before: list[Word], program: str, at_best: Certainty) -> Certainty:
    # With a password that it remembers, sudo leaves its input to the command.
    if program == "sudo" or program.startswith("--"):
        return Certainty.LIKELY
    first = 0
    while first < len(before) and _PREFIX.fullmatch(before[first].text):
        first += 2 if before[first].text in ("-u", "-g") else 1
    if first == len(before):
        # A script of the project's own may do anything with its words.
        return Certainty.LIKELY if program.startswith(".") else at_best
    starts = (" ".join(word.text for word in before[index : index + 12]) + " " for index in (0, first))
    return Certainty.LIKELY if any(map(_WRAPPER.match, starts)) else Certainty.DOUBTFUL


def _places(way: Way, words: Sequence[Word], command: LineCommand) -> Iterator[tuple[Word, str, str]]:
    """Each word that holds a secret, what comes before the secret's place in it, and that place's sign."""
    for subcommand in way.subcommands:
        first = next(_operands(words), None)
        if first is None or words[first].text.lower() not in subcommand:
            return
        words = [*words[:first], *words[first + 1 :]]
    places = way.places
    if "leading" in places:
        words = words[: next(_operands(words), len(words))]
    if (way.needs and not _has(command.words, way.needs)) or (way.unless and _has(command.words, way.unless)):
        return
    yield from _option_values(way, words)
    operands = [words[index] for index in _operands(words)] if way.others else []
    for place, sign in way.others.items():
        if place == "stdin":
            yield from ((word, "", sign) for word in _input(command))
        elif place == "operands":
            yield from ((word, "", sign) for word in words if not word.text.startswith("-"))
        elif place == "last" and words and not words[-1].text.startswith("-"):
            yield words[-1], "", sign
        elif place.isdigit() and len(operands) >= int(place) and (place == "1" or "=" not in operands[0].text):
            operand = operands[int(place) - 1]
            yield operand, "=" if place == "1" and _PAIR.match(operand.text) else "", sign
        elif place == "setting":
            yield from _settings(words)


def _operands(words: Sequence[Word]) -> Iterator[int]:
    is_value = False
    for index, word in enumerate(words):
        is_option = word.text.startswith("-")
        if not (is_option or is_value):
            yield index
        is_value = is_option and "=" not in word.text and not _SWITCH.fullmatch(word.text)


def _has(words: Sequence[Word], wanted: list[str]) -> bool:
    for text, _, _ in words[:_MOST_WORDS]:
        # `-b` may be one letter of `-cbB`.
        letters = [f"-{letter}" for letter in text[1:]] if len(text) < 6 and text[:1] == "-" != text[1:2] else []
        if wanted == ["NAMED"] and names_setting(text):
            return True
        if any(each in wanted for each in (*text.split("=", 1), text.partition(".")[0], *letters)):
            return True
    return False


def _option_values(way: Way, words: Sequence[Word]) -> Iterator[tuple[Word, str, str]]:
    places, joins = way.places, way.joins
    taken = -1
    for index, word in enumerate(words):
        name, equals, _ = word.text.partition("=")
        if index == taken:
            yield from _posing_as_option(words[index : index + 2])
            continue
        if name == "--":
            return
        if joins and name[:2] not in places and _CLUSTER.fullmatch(word.text):
            name = f"-{name[-1]}"
        sign = places.get(name)
        if sign == "^":
            taken = -1 if equals or word.text.startswith(_JOINS_VALUE) else index + 1
        elif sign == "~":
            if index + 2 < len(words) and names_setting(words[index + 1].text):
                yield words[index + 2], "", sign
        elif sign is not None and equals:
            if sign != "!":
                yield word, "=", sign
        elif sign is not None and name.startswith("-"):
            if sign != "+" and index + 1 < len(words):
                yield words[index + 1], "", sign
        elif joins and name.startswith("-") and places.get(name[:2], "^") != "^":
            yield word, name[:2], places[name[:2]]


def _posing_as_option(words: Sequence[Word]) -> Iterator[tuple[Word, str, str]]:
    """Of another option's value and the word after it, which is then an operand, those that must show."""
    if posing := _AS_OPTION.fullmatch(words[0].text):
        yield words[0], "", "?"
        yield from ((word, "", "?") for word in words[1:] if not (posing[1] or word.text.startswith("-")))


def _settings(words: Sequence[Word]) -> Iterator[tuple[Word, str, str]]:
    words = [word for word in words if not word.text.startswith("--")]
    for index, word in enumerate(words):
        name, equals, value = word.text.partition("=")
        if equals and (names_setting(name) or looks_generated(value)):
            yield word, "=", ""
        elif not equals and index + 1 < len(words) and names_setting(name):
            yield words[index + 1], "", ""


def _input(command: LineCommand) -> list[Word]:
    source = command.piped_from
    if source is None:
        return command.here_strings + command.document
    if source.writes_file:
        return []
    words = list(dropwhile(lambda word: _LEADS_LINE.fullmatch(word.text), source.words))
    program = words.pop(0).text.lstrip("+-") if words else ""
    if program not in ("echo", "printf"):
        return source.here_strings + source.document if program == "cat" else []
    is_format = program == "printf" and len(words) > 1
    return [word for word in words[is_format:_MOST_WORDS] if word.text not in ("-n", "-e", "-ne", "-en")]


def _value_in(text: str, word: Word, offset: str, sign: str, certainty: Certainty) -> Handed | None:
    start = word.start
    for before in (offset, sign if sign in "=:%/>," else ""):
        if (start := text.find(before, start, word.end)) < 0:
            return None
        start += len(before)
    end, is_verbatim = word.end, False
    if len(word.text) < word.end - word.start:
        opening = _OPENING.match(text, start, end)
        start = opening.end() if opening else start
        closing = _CLOSING.search(text, max(start, end - 6), end)
        end = closing.start() if closing else end
        is_verbatim = text.count("'", word.start, start) == 1 and '"' not in text[word.start : start]
    if sign == "/" and (host := text.rfind("@", start, end)) >= 0:
        end = host
    if sign == "+" and certainty is Certainty.DOUBTFUL:
        certainty = Certainty.LIKELY
    return Handed(start, end, sign, certainty, is_verbatim) if start < end else None
