"""Finds the configuration's sources and reads them, weakest first."""

import os
from pathlib import Path

from nodgate import locations
from nodgate_bot.config.draft import Draft
from nodgate_bot.config.environment import Variables, dotenv_variables, environment_variables, settings_in
from nodgate_bot.config.model import Config
from nodgate_bot.config.problems import ConfigError, read_text
from nodgate_bot.config.yaml_text import parse_yaml

FILE_NAME = "nodgate.yaml"


def load_config(path: Path | None) -> Config:
    """Reads `path`, or else the file that is found, if any. Raises ConfigError."""
    try:
        file = find_file(path)
    except FileNotFoundError:
        raise ConfigError("The current folder no longer exists. Change to another one.") from None
    return config_from(file, read_text(file) if file else None, {})


def dotenv_beside(file: Path | None) -> Path:
    return (file.parent if file else Path.cwd()) / ".env"


def config_from(file: Path | None, text: str | None, overrides: Variables) -> Config:
    """The configuration that `file` would give if it held this text."""
    draft = Draft()
    if text is not None:
        draft.overlay(parse_yaml(text, lambda line: f"{file}:{line}"))
    for variables in (dotenv_variables(dotenv_beside(file)), environment_variables(os.environ), overrides):
        for setting in settings_in(variables):
            draft.overlay(setting)
    config = draft.finish()
    try:
        return config.anchored_at(file)
    except (RuntimeError, ValueError) as error:
        raise ConfigError(f"state_dir or project_root is not a usable path: {error}") from None


def named_file(path: Path | None) -> Path | None:
    named = path or os.environ.get("NODGATE_CONFIG")
    return Path(os.path.expanduser(named)).absolute() if named else None  # noqa: PTH111 - pathlib's can raise


def find_file(path: Path | None) -> Path | None:
    if named := named_file(path):
        return named
    for folder in (Path.cwd(), Path(locations.config_folder())):
        # A link that leads nowhere is a file that was meant to be there.
        if os.path.lexists(file := folder / FILE_NAME):
            return file
        if os.path.lexists(near_miss := file.with_suffix(".yml")):
            raise ConfigError(f"{near_miss}: would not be read. Rename it to {FILE_NAME}, or name it with --config.")
    return None
