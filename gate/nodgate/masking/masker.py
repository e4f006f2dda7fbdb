"""Applies the rules to a text, or to every string of a JSON value."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple
from urllib.parse import quote

from nodgate.masking.code import TextKind, kind_of
from nodgate.masking.commands import OPERANDS, Uses, is_command
from nodgate.masking.handing import Word, handed_in_text, handed_in_words
from nodgate.masking.names import is_name_of_secret, names_secret, stores_secret
from nodgate.masking.places import (
    handed_spans,
    holds_shape,
    hosts,
    may_hold_place,
    operands_in,
    placed_spans,
    shaped_spans,
)
from nodgate.masking.quoting import Quoting
from nodgate.masking.values import CardMarks, Marks, Span, Stretches, may_pose, moved, spans_of_field
from nodgate.masking.ways import clues_in

# Under a secret's name, these keys hold the secret itself. Any other key is judged by its own name.
_CONTENT_KEYS = frozenset({"value", "key", "data", "old", "new", "current"})
# A shorter configured secret is hidden only as a whole word, or `redis` would take a bite out of `redis-cli`.
_DISTINCTIVE_LENGTH = 8
_OPTION = re.compile(r"--?[\w-]+")
_NOT_TEXT = frozenset({int, float, bool, type(None)})
_MOST_KEPT, _LONGEST_KEPT = 4096, 64
# Nearly every longer text has some sign of a secret, so looking for signs first would read it twice.
_LONGEST_SKIMMED = 2000
_PLAIN_MARKS = Marks()
# Arguments that name the file which their neighbours are written to.
_PATH_KEYS = ("file_path", "path", "filePath", "filepath", "file", "filename", "target_file", "notebook_path")
_PROGRAM_KEYS, _WORDS_KEYS = ("command", "cmd", "program", "executable"), ("args", "argv", "arguments")


class _Reading(NamedTuple):
    """What is known of a value from the call around it."""

    uses: Uses
    # Those found so far. A card with several secrets is copied twice, and read once.
    spans: dict[object, list[Span]]
    marks: Marks = _PLAIN_MARKS
    kind: TextKind | None = None
    tool: str = ""


class _InWord(NamedTuple):
    """What the other words of a command say about one of them."""

    hidden: tuple[Span, ...] = ()
    is_name: bool = False


_NOTHING = _InWord()


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: dict[str, re.Pattern[str]] = {}
        # Keys that neither hold nor name a secret. The same few come again and again.
        self._plain_keys: set[str] = set()
        self._plain_texts: set[str] = set()
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Hides this exact text from now on, also as a URL or JSON would spell it."""
        if not secret.strip():
            return
        edge = r"[\w-]" if len(secret) < _DISTINCTIVE_LENGTH else "(?!)"
        spellings = (secret, quote(secret, safe="", errors="replace"), json.dumps(secret)[1:-1])
        patterns = {each: re.compile(f"(?<!{edge}){re.escape(each)}(?!{edge})") for each in spellings}
        # Replaced, not changed, since another thread may be logging.
        self._known = self._known | patterns
        self._plain_keys, self._plain_texts = set(), set()

    @property
    def revision(self) -> int:
        """Changes when a secret is added, after which what was masked before may show too much."""
        return len(self._known)

    def text(self, text: str) -> str:
        if not (text and self._may_hold_secret(text)):
            return text
        return _PLAIN_MARKS.put(text, self._spans(text, None, _Reading(Uses([text]), {})))

    def without_known(self, text: str) -> str:
        """Hides only the secrets that were added, and nothing that merely looks like one."""
        return _PLAIN_MARKS.put(text, self._known_spans(text))

    def value(self, value: Any) -> Any:
        """A masked copy of a JSON value."""
        if type(value) is dict and self._is_plain(value):
            return value.copy()
        # One argument can run another, as a command does with its environment, so the call is read as a whole.
        return self._copy(value, None, _Reading(Uses(_strings(value)), {}))

    def card(self, parts: Sequence[Any], tool: str = "", never_runs: int | None = None) -> list[Any]:
        """Masked copies of the JSON values that make up one card, for a call of that tool.

        Where its secrets differ, equal ones share a number. Text that looks like a mark reads `[literal masked]`.
        In the part with the index `never_runs`, nothing is left unmasked on the ground that it might run.
        """
        parts = [dict(part) if type(part) is dict else part for part in parts]
        unread = [index for index, part in enumerate(parts) if part and not self._is_plain_part(part)]
        if not unread:
            return parts
        marks = CardMarks()
        readings = {
            at: _Reading(Uses(() if at == never_runs else _strings(parts[at])), {}, marks, tool=tool) for at in unread
        }

        def copy() -> list[Any]:
            return [self._copy(part, None, readings[at]) if at in readings else part for at, part in enumerate(parts)]

        shown = copy()
        marks.shows_numbers = len(marks.numbers) > 1
        return copy() if marks.shows_numbers else shown

    def finds_secret(self, value: Any) -> bool:
        return list(_leaves(self.value(value))) != list(_leaves(value))

    def _is_plain(self, mapping: dict[Any, Any]) -> bool:
        """Flat, with no sign of a secret, as most arguments are."""
        for key in mapping.keys() - self._plain_keys:
            if type(key) is not str or not self._is_plain_key(key):
                return False
        seen = self._plain_texts
        for item in mapping.values():
            kind = type(item)
            if kind not in _NOT_TEXT and (kind is not str or not (item in seen or self._is_plain_text(item))):
                return False
        return True

    def _is_plain_part(self, part: Any) -> bool:
        return self._is_plain_text(part) if type(part) is str else type(part) is dict and self._is_plain(part)

    def _is_plain_text(self, text: str) -> bool:
        """Short ones come again and again: names, folders and everyday commands."""
        plain_texts = self._plain_texts
        if text in plain_texts:
            return True
        is_plain = not (self._may_hold_secret(text) or may_pose(text))
        if is_plain and len(text) <= _LONGEST_KEPT:
            if len(plain_texts) >= _MOST_KEPT:
                plain_texts.clear()
            plain_texts.add(text)
        return is_plain

    def _is_plain_key(self, key: str) -> bool:
        plain_keys = self._plain_keys
        if key in plain_keys:
            return True
        is_plain = key not in _CONTENT_KEYS and self._is_plain_text(key) and not names_secret(key)
        if is_plain and len(key) <= _LONGEST_KEPT and len(plain_keys) < _MOST_KEPT:
            plain_keys.add(key)
        return is_plain

    def _may_hold_secret(self, text: str) -> bool:
        if len(text) > _LONGEST_SKIMMED:
            return True
        for secret in self._known:
            if secret in text:
                return True
        return holds_shape(text) or may_hold_place(text) or bool(clues_in(text))

    def _spans(self, text: str, name: str | None, reading: _Reading, among_words: _InWord = _NOTHING) -> list[Span]:
        if (spans := reading.spans.get(key := (text, name, reading.kind, among_words))) is None:
            spans = reading.spans[key] = _likely_spans(text, name, reading, among_words) + self._known_spans(text)
        return spans

    def _known_spans(self, text: str) -> list[Span]:
        patterns = [pattern for secret, pattern in self._known.items() if secret in text]
        return [found.span() for pattern in patterns for found in pattern.finditer(text)]

    def _copy(self, value: Any, name: str | None, reading: _Reading, among_words: _InWord = _NOTHING) -> Any:
        """`name` is the secret's name that the value stands under, if any."""
        if isinstance(value, str):
            if name or among_words.hidden or self._may_hold_secret(value):
                return reading.marks.put(value, self._spans(value, name, reading, among_words))
            return reading.marks.around(value)
        if isinstance(value, list | tuple):
            return self._copy_list(value, name, reading)
        if type(value) not in _NOT_TEXT and isinstance(value, Mapping):
            return self._copy_mapping(value, name, reading)
        # A PIN. Smaller numbers are counts, and so is any number of `tokens`.
        is_pin = name and type(value) is int and value >= 1000 and not name.lower().endswith("tokens")
        return reading.marks.of(str(value)) if is_pin else value

    def _copy_list(self, items: Sequence[Any], name: str | None, reading: _Reading, program: str = "") -> list[Any]:
        words = [item if isinstance(item, str) else "" for item in items]
        in_words = _in_words(program.split(), words, reading.uses)
        return [
            self._copy(item, each, reading, in_words.get(index, _NOTHING))
            for index, (item, each) in enumerate(zip(items, _item_names(program, words, name), strict=True))
        ]

    def _copy_mapping(self, mapping: Mapping[Any, Any], name: str | None, reading: _Reading) -> dict[Any, Any]:
        copy: dict[Any, Any] = {}
        if path := _first_text(mapping, _PATH_KEYS):
            reading = reading._replace(kind=kind_of(path))
        for number, (key, item) in enumerate(mapping.items(), 1):
            if key in _WORDS_KEYS and isinstance(item, list | tuple):
                copy[key] = self._copy_list(item, None, reading, _first_text(mapping, _PROGRAM_KEYS))
                continue
            if type(key) is str and self._is_plain_key(key):
                copy[key] = self._copy(item, None, reading)
                continue
            shown = self._copy(key, None, reading) if isinstance(key, str) else key
            # Two keys that mask alike must not become one, or an argument would vanish.
            while shown != key and (shown in copy or shown in mapping):
                shown = f"{shown} #{number}"
            copy[shown] = self._copy(item, _entry_name(mapping, str(key), name, reading.tool), reading)
        return copy


def _likely_spans(text: str, name: str | None, reading: _Reading, among_words: _InWord) -> list[Span]:
    """What looks like a secret, and neither runs nor says what the call acts on."""
    uses, operands, quoting = reading.uses, operands_in(text), Quoting(text, reading.uses)
    spans, names = handed_spans(text, handed_in_text(text), quoting, uses, operands)
    spans += (*among_words.hidden, *shaped_spans(text), *placed_spans(text, reading.kind, quoting, uses, operands))
    if name and not is_name_of_secret(name, text, reading.tool):
        spans += spans_of_field(name, text, uses)
    if not spans or among_words.is_name or uses.runs_encoded:
        return []
    targets = hosts(text) if "://" in text else Stretches(())
    return [span for span in spans if not (targets.touch(*span) or names.touch(*span))]


def _first_text(mapping: Mapping[Any, Any], keys: Sequence[str]) -> str:
    for key in keys:
        if key in mapping and isinstance(text := mapping[key], str):
            return text
    return ""


def _in_words(program: list[str], items: list[str], uses: Uses) -> dict[int, _InWord]:
    """Reads a list as a command, each item in quotes."""
    texts = [*program, *items]
    line = " ".join(f"'{text}'" for text in texts)
    if not clues_in(line):
        return {}
    starts = list(accumulate((len(text) + 3 for text in texts), initial=0))
    words = [Word(text, start, start + len(text) + 2) for text, start in zip(texts, starts, strict=False)]
    spans, names = handed_spans(line, handed_in_words(line, words), Quoting(line, uses), uses, Stretches(()))
    hidden: dict[int, list[Span]] = {}
    for span in spans:
        index = bisect_right(starts, span[0]) - 1
        hidden.setdefault(index, []).append(moved(span, -starts[index] - 1))
    return {
        index - len(program): _InWord(tuple(hidden.get(index, ())), names.touch(word.start, word.end))
        for index, word in enumerate(words)
    }


def _entry_name(mapping: Mapping[Any, Any], key: str, outer: str | None, tool: str) -> str | None:
    if names_secret(key):
        return key
    if key == "value" and isinstance(label := mapping.get("name", mapping.get("key")), str) and names_secret(label):
        return label
    if key == "value" and stores_secret(tool):
        return "secret_value"
    return outer if key in _CONTENT_KEYS else None


def _item_names(program: str, words: list[str], outer: str | None) -> list[str | None]:
    """A list may be several secrets, a header and its value, or the words of a command."""
    if not words or OPERANDS.match(f"{words[0].rpartition('/')[2]} "):
        return [None] * len(words)
    if outer and not any(is_command(word) or word.startswith("-") for word in words):
        return [outer] * len(words)
    if len(words) == 2 and words[0].lower() in ("authorization", "cookie", "x-api-key"):
        return [None, words[0]]
    action = " ".join([program, *words[:4]])
    options = (
        word if _OPTION.fullmatch(word) and names_secret(word) and not is_name_of_secret(word, value, action) else None
        for word, value in pairwise(words)
    )
    return [None, *options]


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield key
            yield from _leaves(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _strings(value: Any) -> Iterator[str]:
    return (leaf for leaf in _leaves(value) if isinstance(leaf, str))
