"""The files: who can read the secrets, and who can change the rules."""

import os
import shlex
import stat
from collections.abc import Iterator
from pathlib import Path

from nodgate import locations
from nodgate_bot.checkup.finding import Finding
from nodgate_bot.config import Config
from nodgate_bot.config.loading import dotenv_beside
from nodgate_bot.config.problems import read_text

ISOLATION = Finding(
    "isolation",
    "note",
    "An agent that has a shell as the service's user can read the bot tokens and write to Redis, and so approve "
    "its own calls.",
    "Against such an agent, the promises hold only when the service runs as another user or in its own container.",
)


def check_modes(config: Config) -> list[Finding]:
    paths = dict.fromkeys([config.file] if config.file else [], False) | dict.fromkeys(_holding_secrets(config), True)
    faults = [fault for path, is_secret in paths.items() if (fault := _fault(path, is_secret))]
    return faults or [Finding("file modes", "ok", "Other users cannot read the secrets.")]


def _holding_secrets(config: Config) -> Iterator[Path]:
    for file in filter(None, [config.file, dotenv_beside(config.file)]):
        is_there = os.path.isfile(file)  # noqa: PTH113 - pathlib's raises in a folder that is closed to us
        if is_there and any(secret in read_text(file) for secret in config.secrets()):
            yield file
    yield from filter(os.path.exists, [Path(locations.local_token_file()), config.state_dir / "format"])


def _fault(path: Path, is_secret: bool) -> Finding | None:
    # The stamp shows that the folder is ours, and not one that the service has yet to take over.
    path = path.parent if path.name == "format" else path
    mode, quoted = stat.S_IMODE(path.stat().st_mode), shlex.quote(str(path))
    closing = f"chmod {700 if path.is_dir() else 600} {quoted}"
    if is_secret and mode & 0o006:
        return Finding(
            "file modes", "fail", f"{path} holds secrets and is open to every user (mode {mode:o}).", closing
        )
    if mode & 0o002:
        return Finding("file modes", "fail", f"Every user can change {path}.", f"chmod o-w {quoted}")
    if is_secret and mode & 0o060:
        return Finding("file modes", "warn", f"{path} holds secrets and is open to its group (mode {mode:o}).", closing)
    return None
