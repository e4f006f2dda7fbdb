"""Values that never change once made."""

import dataclasses
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass that the type checker holds frozen. One frozen at run time takes five times as long to make."""
    return dataclasses.dataclass(slots=True, unsafe_hash=True)(cls)
