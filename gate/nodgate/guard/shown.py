"""Arguments as the JSON that the policy judges and the approver reads."""

import math
from collections.abc import Mapping
from typing import Any

# The service takes 64 levels, counting the body's own.
_DEEPEST = 60
_PLAIN, _TEXT = frozenset({str, int, bool, type(None)}), frozenset({str})


class Unshowable(Exception):
    """To approve this value would be to approve something unseen."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(
            f"The argument {place[:200]} cannot be shown to an approver: {problem}. Pass plain data, "
            "or leave out a parameter that is no part of the decision with guard(omit=[...])."
        )


class NotPlain(Exception):
    """Some part of the value is not JSON as it stands."""


def plain_copy(value: Any, depth: int = 0) -> Any:
    """The quick way for what is JSON already, as a model's arguments are. Raises NotPlain."""
    kind = type(value)
    if kind is list and depth <= _DEEPEST:
        return [item if type(item) in _PLAIN else plain_copy(item, depth + 1) for item in value]
    if kind is dict and depth <= _DEEPEST and _TEXT.issuperset(map(type, value)):
        return {key: item if type(item) in _PLAIN else plain_copy(item, depth + 1) for key, item in value.items()}
    if kind in _PLAIN or (kind is float and math.isfinite(value)):
        return value
    raise NotPlain


def shown_arguments(arguments: Mapping[str, object]) -> dict[str, Any]:
    if not isinstance(arguments, Mapping):
        raise TypeError(f"The arguments must be a mapping of names to values, not a {type(arguments).__name__}.")
    try:
        return plain_copy(arguments, -1)  # type: ignore[no-any-return]
    except NotPlain:
        return _members(arguments, "", 0)


def shown(value: Any, place: str, depth: int = 0) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is float:
        return value if math.isfinite(value) else repr(value)
    if depth > _DEEPEST:
        raise Unshowable(place, f"it holds itself, or is nested deeper than {_DEEPEST} levels")
    if kind is dict:
        return _members(value, f"{place}.", depth + 1)
    if kind is list:
        return [shown(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
    # Imported late: JSON, which is all that a hook has, never gets this far.
    from nodgate.guard.plain_forms import plainer

    form = plainer(value)
    if form is NotImplemented:
        raise Unshowable(place, f"it is of the type {kind.__qualname__}")
    if isinstance(value, set | frozenset):
        return sorted(shown(form, place, depth), key=repr)
    return shown(form, place, depth if type(form) in (dict, list) else depth + 1)


def _members(mapping: Mapping[Any, object], prefix: str, depth: int) -> dict[str, Any]:
    members = {}
    for key, value in mapping.items():
        name = key if type(key) is str else str(shown(key, f"{prefix}(a key)", depth))
        if name in members:
            raise Unshowable(prefix + name, "two of its keys read the same")
        members[name] = shown(value, prefix + name, depth)
    return members
