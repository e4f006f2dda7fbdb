"""What one run of the hook leaves for a later one: the turn, its taint, and the calls that await their results."""
# ruff: noqa: PTH103, PTH105, PTH108, PTH118, PTH123

import contextlib
import os
import re
import time

from nodgate import locations

_KEPT_SECONDS = 7 * 86_400


class Memos:
    """Kept in the state folder, which the policy lets no tool write to."""

    def __init__(self, session: str) -> None:
        self._folder = os.path.join(locations.state_folder(), "hooks")
        self._session = session

    def read(self, name: str) -> str | None:
        try:
            with open(self._path(name), "rb") as file:
                return file.read().decode(errors="replace")
        except OSError:
            return None

    def take(self, name: str) -> str | None:
        text = self.read(name)
        with contextlib.suppress(OSError):
            os.unlink(self._path(name))
        return text

    def write(self, name: str, text: str) -> None:
        os.makedirs(locations.state_folder(), 0o700, exist_ok=True)
        os.makedirs(self._folder, 0o700, exist_ok=True)
        # Renamed into place, since hooks run side by side.
        draft = self._path(f"draft-{os.getpid()}")
        with open(draft, "wb") as file:
            file.write(text.encode())
        os.replace(draft, self._path(name))

    def forget_old(self) -> None:
        """Nothing says when a conversation has ended for good, or that an allowed call never ran."""
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with contextlib.suppress(OSError):
                    if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                        os.unlink(entry.path)

    def _path(self, name: str) -> str:
        parts = (re.sub(r"(?a)[^\w-]", "_", part)[-110:] for part in (self._session, name))
        return os.path.join(self._folder, ".".join(parts))
