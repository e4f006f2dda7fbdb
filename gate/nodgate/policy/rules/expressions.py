"""A rule's `when` and a budget's `sum`, in CEL. The library is loaded by the first of them."""

import functools
import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from nodgate.model.call import Call, Category, Risk

if TYPE_CHECKING:
    from cel_expr_python import cel

# Declared with its dot, a misspelt field fails to compile. Display names are left out, since anyone can take one.
_TEXTS = (
    *("tool", "risk", "category", "caller"),
    *("scene.platform", "scene.kind", "scene.id", "scene.thread_id", "requester.id", "requester.trust"),
)
_NAMES = ", ".join(("args", *_TEXTS, "labels", "now"))

_STEP = r"""\.([A-Za-z_]\w*)\b(?!\s*\()|\["([^"\\]*)"\]|\['([^'\\]*)'\]"""
_PATH = re.compile(rf"\b(args|labels)\b((?:{_STEP})*)")
_QUOTED = r"""(?:r"[^"]*"|r'[^']*'|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LITERAL = r"""(?:"[^"\\]*"|'[^'\\]*'|-?\d[\d.]*|true\b|false\b)"""
_COMPARED_AFTER = re.compile(rf"\s*(==|!=|in\s*\[|[<>]=?)\s*({_LITERAL}(?:\s*,\s*{_LITERAL})*)(?!\s*[.\[])")
_COMPARED_BEFORE = re.compile(rf"({_LITERAL})\s*(==|!=|[<>]=?)\s*\Z")
_MARK = re.compile(r"\[(?:literal )?masked")
# The library ends a text at a NUL, so a condition would see less than the tool does.
_NOT_FOR_CEL = re.compile(r"[\x00\ud800-\udfff]")
_KINDS = {bool: "true or false", int: "a number", float: "a number", str: "text", list: "a list", dict: "an object"}
_ABSENT = object()

_Path = tuple[str, ...]


class CannotTell(Exception):
    """A rule could not be checked against this call. The text is for the model, and quotes nothing of the call."""


class Masked(Exception):
    """A rule asks about a part of the call that its record does not have."""


class Circumstances(NamedTuple):
    """All that a rule may ask about."""

    call: Call
    risk: Risk
    category: Category | None
    # Seconds since 1970.
    now: float
    # The call comes from a card or the trail, so its secrets are masked. The trail keeps only part of a large one.
    is_recorded: bool = False
    is_whole: bool = True

    def hides(self, text: str) -> bool:
        return self.is_recorded and bool(_MARK.search(text))


@functools.cache
def _environment() -> "cel.Env":
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_strings
    except ImportError:
        raise ValueError("needs cel-expr-python, which is not installed. It runs on 64-bit glibc and macOS") from None

    text = cel.Type.STRING
    others = {"args": cel.Type.Map(text, cel.Type.DYN), "labels": cel.Type.Map(text, text), "now": cel.Type.TIMESTAMP}
    return cel.NewEnv(variables=dict.fromkeys(_TEXTS, text) | others, extensions=[ext_strings.ExtStrings()])


class Expression:
    def __init__(self, text: str, gives: tuple[str, ...]) -> None:
        """Raises ValueError. `gives` names the CEL types that its value may have."""
        try:
            self._compiled = _environment().compile(text)
        except RuntimeError as error:
            raise ValueError(_compile_fault(str(error))) from None
        self.text, self._gives = text, gives
        if self._compiled.return_type().name() not in (*gives, "DYN"):
            raise ValueError("must give true or false" if "BOOL" in gives else "must give a number")
        for pattern in re.findall(rf"\bmatches\(({_QUOTED})\)", text):
            if _environment().compile(f"''.matches({pattern})").eval().type().name() != "BOOL":
                raise ValueError("has a regular expression that RE2 cannot read")
        # Found in the text, so a word inside a quoted string counts too. That only ever makes it read more.
        self._paths: dict[_Path, set[str]] = {}
        self._equated: set[_Path] = set()
        for found in _PATH.finditer(text):
            self._note(found, text)
        code = re.sub(_QUOTED, "", text)
        self.names = frozenset(re.findall(r"(?<![\w.])[a-z]+\b", code))
        roots = {path[:2] for path in self._paths}
        # What it is given: expressions that agree in this can share it.
        self._needs = tuple(sorted(roots | {(name,) for name in re.findall(r"\b(?:now|scene|requester)\b", text)}))

    @property
    def kinds_needed(self) -> set[tuple[_Path, frozenset[str]]]:
        return {(path, frozenset(self._paths[path])) for path in self._equated}

    def _note(self, found: re.Match[str], text: str) -> None:
        path = (found[1], *("".join(step) for step in re.findall(_STEP, found[2])))
        kinds = self._paths.setdefault(path, set())
        after, before = _COMPARED_AFTER.match(text, found.end()), _COMPARED_BEFORE.search(text, 0, found.start())
        is_last = not text[found.end() :].lstrip().startswith((".", "["))
        operator, literals = after.groups() if after else (before[2], before[1]) if before and is_last else ("", "")
        for literal in re.findall(_LITERAL, literals):
            kinds.add(_KINDS[str if literal[0] in "\"'" else bool if literal[0] in "tf" else int])
        # An expression that asks for the type has thought of the others.
        if operator[:1] in ("=", "!", "i") and "type(" not in text:
            self._equated.add(path)

    def value(self, given: Circumstances, shared: "Shared") -> Any:
        """Raises CannotTell or Masked."""
        if not (prepared := shared.get(self._needs)):
            data = self._data(given)
            prepared = shared[self._needs] = data, _environment().Activation(data)
        data, activation = prepared
        # To CEL, "49" is merely unequal to 49, and the call would fall to a laxer rule.
        for path in self._equated:
            if (value := _at(path, data)) is not _ABSENT and value is not None and self._is_mistyped(path, value):
                raise CannotTell(self._mistyped(path, value))
        try:
            result = self._compiled.eval(activation)
        except RuntimeError:
            raise CannotTell(f"{self._all_named()} is too large to check.") from None
        if (kind := result.type().name()) in self._gives:
            return result.value()
        raise CannotTell(self._fault(data, str(result.value()) if kind == "ERROR" else ""))

    def _data(self, given: Circumstances) -> dict[str, Any]:
        call, scene = given.call, given.call.scene
        texts = (call.tool, given.risk, given.category, call.caller, scene.platform, scene.kind, scene.id)
        texts += (scene.thread_id, call.requester.id, call.trust)  # type: ignore[assignment]
        data: dict[str, Any] = {"args": {}, "labels": {}}
        for name, text in zip(_TEXTS, texts, strict=True):
            if "." not in name or (name.partition(".")[0],) in self._needs:
                data[name] = _plain(str(text or ""), (name,), given)
        if ("now",) in self._needs:
            data["now"] = datetime.fromtimestamp(given.now, UTC)
        # Only those that it names, so that no other can slow it or make it fail.
        for root, *names in self._needs:
            if root == "args" and not given.is_whole:
                raise Masked
            source = {"args": call.arguments, "labels": call.labels}.get(root, {})
            for name in (name for name in names or source if name in source):
                data[root][_plain(name, (root,), given)] = _plain(source[name], (root, *names), given)
        return data

    def _fault(self, data: dict[str, Any], error: str) -> str:
        values = {path: _at(path, data) for path in self._paths}
        for path, value in values.items():
            if value is _ABSENT and any(f'"{step}"' in error for step in path[1:]):
                return f"{_named(path)} is missing."
        for path, value in values.items():
            if value is not _ABSENT and self._is_mistyped(path, value):
                return self._mistyped(path, value)
        if not error:
            return f"{self._all_named()} must be {'true or false' if 'BOOL' in self._gives else 'a number'}."
        return f"{self._all_named()} is not of the form that is expected."

    def _is_mistyped(self, path: _Path, value: object) -> bool:
        return bool(self._paths[path]) and _KINDS.get(type(value)) not in self._paths[path]

    def _mistyped(self, path: _Path, value: object) -> str:
        return (
            f"{_named(path)} must be {' or '.join(sorted(self._paths[path]))}, not {_KINDS.get(type(value), 'null')}."
        )

    def _all_named(self) -> str:
        first, *others = [_named(path) for path in self._paths] or ["This call"]
        return " or ".join([first, *(each[0].lower() + each[1:] for each in others)])

    def negative(self) -> CannotTell:
        return CannotTell(f"{self._all_named()} must be a number that is not negative.")


class AnyCondition(Expression):
    """Several conditions as one. In CEL, `a || b` is false only if each is false and neither fails."""

    def __init__(self, conditions: list[Expression]) -> None:
        # A condition may end in a comment.
        super().__init__(" || ".join(f"({each.text}\n)" for each in conditions), ("BOOL",))
        # Each keeps its own demands on types.
        self._typed = {needed for each in conditions for needed in each.kinds_needed}
        self._equated = set()

    def rules_out(self, given: Circumstances, shared: "Shared") -> bool:
        """If not, each has to be asked in its turn."""
        try:
            if self.value(given, shared):
                return False
        except (CannotTell, Masked):
            return False
        values = ((_at(path, shared[self._needs][0]), kinds) for path, kinds in self._typed)
        return all(value is _ABSENT or _KINDS.get(type(value)) in kinds for value, kinds in values)


@functools.lru_cache(1024)
def screen(*conditions: Expression | None) -> AnyCondition | None:
    """None if it would save little, or a rule has no condition, or together they pass a limit of the library's."""
    if len(conditions) < 4 or None in conditions:
        return None
    try:
        return AnyCondition([each for each in conditions if each])
    except ValueError:
        return None


# For the rules of one call: the values that have been made ready for the library.
Shared = dict[tuple[_Path, ...], tuple[dict[str, Any], "cel.Activation"]]


# The configuration's check and the policy each ask for the same ones.
@functools.lru_cache(4096)
def condition(text: str) -> Expression:
    return Expression(text, ("BOOL",))


@functools.lru_cache(4096)
def amount(text: str) -> Expression:
    return Expression(text, ("INT", "UINT", "DOUBLE"))


def _plain(value: Any, path: _Path, given: Circumstances) -> Any:
    if isinstance(value, str):
        if given.hides(value):
            raise Masked
        if _NOT_FOR_CEL.search(value):
            raise CannotTell(f"{_named(path)} holds a NUL or half of a character.")
        return str(value)
    if isinstance(value, Mapping):
        return {_plain(str(key), path, given): _plain(item, path, given) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, path, given) for item in value]
    if isinstance(value, float) and math.isnan(value):
        # It is neither above a limit nor below it.
        raise CannotTell(f"{_named(path)} holds NaN, which is no number.")
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return float(max(-(10**308), min(value, 10**308)))
    return value


def _at(path: _Path, data: Any) -> Any:
    for step in path:
        data = data.get(step, _ABSENT) if isinstance(data, dict) else _ABSENT
    return data


def _named(path: _Path) -> str:
    root, *steps = path
    noun = {"args": "argument", "labels": "label"}.get(root)
    if not noun:
        return f"The call's {root}"
    return f"The {noun} {'.'.join(steps)}" if steps else f"One of the call's {noun}s"


def _compile_fault(error: str) -> str:
    """Without the library's copy of the expression, since an error never repeats a setting's value."""
    found = re.search(r"<input>:\d+:(\d+): (.*)", error)
    if not found:
        return "is not a CEL expression"
    if unknown := re.match(r"undeclared reference to '([\w.]{1,60})'", found[2]):
        return f"knows no {unknown[1]}. Text goes in quotes, and the names are {_NAMES}"
    if mixed := re.match(r"found no matching overload for '(.*)' applied to '(.*)'", found[2]):
        return f"cannot apply {mixed[1].strip('_@')} to {mixed[2]}. Ids and labels are text, and go in quotes"
    return f"is not valid CEL, at character {found[1]}. Its operators are ==, !=, <, >, in, &&, || and !"
