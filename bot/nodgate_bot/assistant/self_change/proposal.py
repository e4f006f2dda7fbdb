"""What the model proposes, checked and turned into each file's old and new contents."""

import difflib
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, Literal, NamedTuple

from pydantic import Field

from nodgate.masking import Masker
from nodgate_bot.assistant.self_change import staging
from nodgate_bot.assistant.self_change.change import ChangeRefused, Code, File, digest
from nodgate_bot.assistant.self_change.writing import config_text, require_harmless, require_harmless_edit
from nodgate_bot.assistant.tools.offers import Arguments
from nodgate_bot.config import Config, ConfigError
from nodgate_bot.config.editing import edited
from nodgate_bot.config.policy import root_of
from nodgate_channel.cards.visible import visible

_MOST_FILES, _MOST_BYTES = 50, 5_000_000
# No name starts with a dot, so none is `..` or `.env`.
_PATH = re.compile(r"AGENTS\.md|(?:commands|tools|skills/\w[\w.-]{0,63})(?:/\w[\w.-]{0,99}){1,6}", re.ASCII)


def patched(text: str, values: Mapping[str, Any]) -> str:
    """`values` goes by dotted path. Raises Refused."""
    try:
        return edited(text, values)
    except ConfigError as error:
        raise ChangeRefused(Code.INVALID, str(error)) from None


class WholeFile(Arguments):
    path: str = Field(max_length=1000)
    content: str | None = Field(description="The whole file. Null deletes it.")


class Value(Arguments):
    path: str = Field(max_length=200, description="Dotted, such as assistant.persona.")
    value_json: str = Field(max_length=100_000)


class Proposal(Arguments):
    summary: str = Field(min_length=1, max_length=200, description="One line, for the approver.")
    files: list[WholeFile] = Field(default_factory=list)
    config_patch: list[Value] = Field(default_factory=list, max_length=50)
    change_id: str | None = Field(None, max_length=20, description="An earlier draft, which this one replaces whole.")


class FileEdit(NamedTuple):
    file: File
    old: bytes | None
    new: bytes | None


def edits_of(proposal: Proposal, config: Config, masker: Masker) -> list[FileEdit]:
    """Blocks, and writes nothing. Raises Refused."""
    size = sum(len((each.content or "").encode(errors="replace")) for each in proposal.files)
    if len(proposal.files) > _MOST_FILES or size > _MOST_BYTES:
        raise ChangeRefused(
            Code.OVER_QUOTA, f"a change holds {_MOST_FILES} files and {_MOST_BYTES // 10**6} MB at most"
        )
    edits = [_file_edit(each, config) for each in proposal.files]
    _require_apart([PurePosixPath(each.path.lower()) for each in proposal.files])
    if proposal.config_patch:
        edits.append(_config_edit(proposal.config_patch, config, masker))
    if not (edits := [edit for edit in edits if edit.old != edit.new]):
        raise ChangeRefused(Code.INVALID, "this would change nothing")
    return edits


def _require_apart(paths: list[PurePosixPath]) -> None:
    for path in paths:
        if sum(other.is_relative_to(path) for other in paths) > 1:
            raise ChangeRefused(Code.PATH_REFUSED, f"{path} is named twice")


def _file_edit(given: WholeFile, config: Config) -> FileEdit:
    root, config_file = root_of(config), config.file and config.file.resolve()
    if not _PATH.fullmatch(given.path):
        where = "AGENTS.md, or a plain path under commands/, tools/ or skills/NAME/"
        raise ChangeRefused(Code.PATH_REFUSED, f"{given.path!a} is not {where}")
    if (root / given.path).is_relative_to(config.state_dir) or root / given.path == config_file:
        raise ChangeRefused(Code.PATH_REFUSED, f"{given.path} is one of the service's own files")
    return _edit(root, given.path, None if given.content is None else given.content.encode(errors="replace"))


def _config_edit(patch: list[Value], config: Config, masker: Masker) -> FileEdit:
    for each in patch:
        require_harmless(each.path)
    values = {each.path: _parsed(each) for each in patch}
    if masker.finds_secret(list(values.values())):
        raise ChangeRefused(Code.HOLDS_SECRET, "a value looks like a secret, which the approver would not be shown")
    if not (config.file and (old := config_text(config)) is not None):
        raise ChangeRefused(Code.INVALID, "this service has no configuration file")
    new = patched(old.decode("utf-8-sig", "replace"), values).encode(errors="replace")
    require_harmless_edit(config.file, old, new)
    edit = _edit(config.file.parent.resolve(), config.file.name, new)
    if edit.old != old:
        raise ChangeRefused(Code.HASH_MISMATCH, "the configuration is being edited")
    edit.file.is_config = True
    return edit


def _parsed(value: Value) -> Any:
    try:
        return json.loads(value.value_json)
    except (ValueError, RecursionError):
        raise ChangeRefused(
            Code.INVALID, f"the value of {value.path} is not JSON: text needs its double quotes"
        ) from None


def _edit(top: Path, path: str, new: bytes | None) -> FileEdit:
    try:
        old = staging.read_under(top, path)
    except OSError as error:
        raise ChangeRefused(
            Code.PATH_REFUSED, f"{path} must be a plain file, behind no link ({error.strerror})"
        ) from None
    folders = (top / path).parents
    new_folders = next(count for count, folder in enumerate(folders) if folder.exists())
    if not os.access(folders[new_folders], os.W_OK):
        raise ChangeRefused(Code.PATH_REFUSED, f"the service has no right to write {path}")
    return FileEdit(File(top=top, path=path, before=digest(old), after=digest(new), new_folders=new_folders), old, new)


def impact_of(edits: Sequence[FileEdit]) -> Literal["none", "reload", "restart"]:
    if any(edit.file.is_config for edit in edits):
        return "restart"
    return "reload" if any(_is_read_at_load(PurePosixPath(edit.file.path)) for edit in edits) else "none"


def _is_read_at_load(path: PurePosixPath) -> bool:
    """A script's top level may read any file beside it."""
    return path.match("skills/*/SKILL.md") if path.parts[0] == "skills" else path.parts[1:2] != ("tests",)


def preview_of(edits: Sequence[FileEdit], summary: str, masker: Masker) -> tuple[str, str]:
    """The diff and the summary, masked as one card. Notes each file's counts in it. Blocks, and raises Refused."""
    *parts, summary = masker.card([*(_hunks(edit, masker) for edit in edits), summary])
    lines = []
    for file, part in zip((edit.file for edit in edits), parts, strict=True):
        lines.append(f"--- a/{file.path}" if file.before else "--- /dev/null")
        lines.append(f"+++ b/{file.path}" if file.after else "+++ /dev/null")
        lines += part["hunks"].split("\n")
    return "\n".join(map(visible, lines)), summary


def _hunks(edit: FileEdit, masker: Masker) -> dict[str, str]:
    """With the path, by which masking tells code from data."""
    file = edit.file
    # The lines around a setting are none of the change's business, and may hold anything.
    context = 0 if file.is_config else 3
    hunks = list(difflib.unified_diff(_lines(edit.old), _lines(edit.new), n=context, lineterm=""))[2:]
    part = {"path": file.path, "hunks": "\n".join(hunks)}
    # A mask could hide code that runs.
    if not file.is_config and _added(masker.value(part)["hunks"].split("\n")) != _added(hunks):
        advice = "which the approver would not be shown. Read secrets from the environment"
        raise ChangeRefused(Code.HOLDS_SECRET, f"a new line of {file.path} looks like a secret, {advice}")
    file.added, file.removed = len(_added(hunks)), sum(line.startswith("-") for line in hunks)
    return part


def _lines(content: bytes | None) -> list[str]:
    """Only at line feeds: any other kind of break shows as an escape."""
    return content.decode(errors="replace").removesuffix("\n").split("\n") if content else []


def _added(lines: list[str]) -> list[str]:
    return [line for line in lines if line.startswith("+")]
