"""Writes the settings reference and the JSON Schema: `python -m nodgate_bot.config.reference docs`."""

import json
import sys
from collections.abc import Iterator
from decimal import Decimal
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema, to_jsonable_python

from nodgate.settings import HARMLESS
from nodgate_bot.config import layout
from nodgate_bot.config.layout import KeyPath
from nodgate_bot.config.model import Config
from nodgate_channel.people.settings import PlaceIds, PlatformIds

_HEAD = """\
# Settings

Every setting, generated from the models by `python -m nodgate_bot.config.reference docs`.
[Configuration](configuration.md) says where they are read from, and [nodgate.schema.json](nodgate.schema.json) has them
as JSON Schema. Most people need only those marked common; debug settings are for tests and unusual networks.

`NAME` is a key of your choice. Ids are given by platform, as in `{telegram: [1001], discord: ["200000000000000001"]}`,
or as one list for all. A setting that ends in `_ms` is in milliseconds. A [self-change](self-change.md) can set only
those marked harmless.
"""
_TABLE_HEAD = "| Setting | Type | Default | Use | Meaning |\n|---|---|---|---|---|"
_TYPE_WORDS = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    Decimal: "number",
    Path: "path",
    PlatformIds: "ids",
    PlaceIds: "ids",
}


class _AsWritten(GenerateJsonSchema):
    """The models' own JSON Schema, widened to the shorthands that the file may use."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """A section's default would only repeat those of its settings."""
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if key != "default" or not isinstance(value, dict)}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        listed = super().tuple_schema(schema)
        return {"anyOf": [listed, listed["items"]]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = super().model_schema(schema)
        if not issubclass(schema["cls"], PlatformIds):
            section["properties"] |= {to_camel(name): each for name, each in section["properties"].items()}
            return section
        lists = layout.ID_KEYS.model_json_schema(schema_generator=_AsWritten)["properties"]
        section |= {"properties": lists | section["properties"], "additionalProperties": False}
        return {"anyOf": [section, *next(iter(lists.values()))["anyOf"]]}

    def generate(self, schema: CoreSchema, mode: Any = "validation") -> JsonSchemaValue:
        return {"$schema": self.schema_dialect, **super().generate(schema, mode)}


def schema_text() -> str:
    return json.dumps(Config.model_json_schema(schema_generator=_AsWritten), indent=2) + "\n"


class Setting(NamedTuple):
    path: KeyPath
    field: FieldInfo
    # It only holds other settings.
    is_section: bool

    @property
    def disposition(self) -> object:
        extra = self.field.json_schema_extra
        return extra.get("disposition") if isinstance(extra, dict) else None

    @property
    def is_harmless(self) -> bool:
        return HARMLESS in self.field.metadata


def settings_of(section: Any = Config, path: KeyPath = ()) -> Iterator[Setting]:
    """A list of ids counts as one setting, whatever the number of platforms."""
    for name, field in layout.fields_of(section).items():
        entry = layout.entry_of(field.annotation)
        inner = entry or layout.item_of(field.annotation) or field.annotation
        is_section = bool(layout.keys_of(inner)) and not layout.is_ids(inner)
        yield Setting((*path, name), field, is_section)
        if is_section:
            yield from settings_of(inner, (*path, name, *(["NAME"] if entry else [])))


def reference_text() -> str:
    settings = list(settings_of())
    lone = [each for each in settings if len(each.path) == 1 and not each.is_section]
    parts = [_HEAD, "## Top level\n", _table(lone)]
    for name, group in groupby((each for each in settings if each not in lone), lambda each: each.path[0]):
        section, *inside = group
        parts += [f"## {name}\n", f"{section.field.description}\n", _table(inside)]
    return "\n".join(parts)


def generated_files() -> dict[str, str]:
    return {"settings.md": reference_text(), "nodgate.schema.json": schema_text()}


def _table(settings: list[Setting]) -> str:
    return "\n".join([_TABLE_HEAD, *(_row(each) for each in settings if not each.is_section), ""])


def _row(setting: Setting) -> str:
    field = setting.field
    use = f"{setting.disposition}, {HARMLESS}" if setting.is_harmless else setting.disposition
    cells = f"`{'.'.join(setting.path)}`", _type(field.annotation), _default(field), use
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in (*cells, field.description)) + " |"


def _type(annotation: Any) -> str:
    kind = layout.bare(annotation)
    if layout.is_list(kind):
        return f"list of {_type(get_args(kind)[0])}"
    if entry := layout.entry_of(kind):
        return f"map to {_type(entry)}"
    if get_origin(kind) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(kind))
    if isinstance(kind, type) and issubclass(kind, Enum):
        return ", ".join(f"`{choice.value}`" for choice in kind)
    return _TYPE_WORDS.get(kind, "text")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    if value in (None, "", [], {}) or isinstance(field.default, PlatformIds):
        return "none"
    return f"`{value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}`"


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit("Name the folder to write in: python -m nodgate_bot.config.reference docs")
    for file_name, text in generated_files().items():
        Path(sys.argv[1], file_name).write_text(text, encoding="utf-8")
