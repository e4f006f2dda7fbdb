"""Which keys the models have, and what kind of value each takes."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, create_model
from pydantic.fields import FieldInfo

from nodgate.settings import Id, OneOrMany, about
from nodgate_adapters.registry import PLATFORMS
from nodgate_channel.people.settings import PlaceIds, PlatformIds

KeyPath = tuple[str, ...]

_ID_LISTS: dict[str, Any] = {
    name: (Annotated[tuple[Id, ...], OneOrMany, about(f"{name.title()} ids.", "common")], ()) for name in PLATFORMS
}
# The keys of PlatformIds, which cannot declare them.
ID_KEYS: type[BaseModel] = create_model("IdKeys", **_ID_LISTS)


def bare(annotation: Any) -> Any:
    """The type without its `Annotated` and its `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return bare(get_args(annotation)[0])
    return annotation


def is_optional(annotation: Any) -> bool:
    return NoneType in get_args(annotation)


def is_ids(annotation: Any) -> bool:
    """Ids by platform, which may also be written as one list for all."""
    return bare(annotation) in (PlatformIds, PlaceIds)


def is_list(annotation: Any) -> bool:
    return get_origin(bare(annotation)) is tuple


def item_of(annotation: Any) -> Any:
    """The type of a list's items, if they are sections. None for anything else."""
    item = get_args(bare(annotation))[0] if is_list(annotation) else None
    return item if fields_of(item) else None


def fields_of(annotation: Any) -> dict[str, FieldInfo]:
    """A section's. Anything else has none."""
    kind = bare(annotation)
    if not (get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)):
        return {}
    return ID_KEYS.model_fields | kind.model_fields if issubclass(kind, PlatformIds) else kind.model_fields


def keys_of(annotation: Any) -> dict[str, Any]:
    return {name: field.annotation for name, field in fields_of(annotation).items()}


def entry_of(annotation: Any) -> Any:
    """The type of the entries of a mapping whose keys the operator chooses. None for anything else."""
    kind = bare(annotation)
    return get_args(kind)[1] if get_origin(kind) is dict else None


def is_mapping(annotation: Any) -> bool:
    return bool(keys_of(annotation) or entry_of(annotation))


def all_paths(annotation: Any) -> Iterator[KeyPath]:
    for name, child in keys_of(annotation).items():
        yield (name,)
        yield from ((name, *path) for path in all_paths(child))
