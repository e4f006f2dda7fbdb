"""A user's nodgate folders, which root touches only with that user's rights, so that no link there can misdirect it."""

import contextlib
import encodings.utf_8_sig  # noqa: F401 - too late once the rights are a user's
import io
import os
import pwd
import shutil
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from nodgate import locations
from nodgate_bot.agents.notes import was_any_heard_from
from nodgate_bot.config import Config
from nodgate_bot.config.loading import FILE_NAME, config_from
from nodgate_bot.config.yaml_text import read_text
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.state_folder import is_held

FOLDER_VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")
DRAFT = ".nodgate-draft"


def folder_settings() -> list[str]:
    """The variables that say where the files are, which sudo forgets."""
    return [f"{name}={os.environ[name]}" for name in FOLDER_VARIABLES if name in os.environ]


class Home:
    def __init__(self, name: str, environ: Mapping[str, str]) -> None:
        try:
            account = pwd.getpwnam(name)
        except KeyError:
            raise OperatorError(f"There is no user named {name}.") from None
        self.name, self.uid, self.gid, self.path = name, account.pw_uid, account.pw_gid, Path(account.pw_dir)
        self._groups = os.getgrouplist(name, self.gid)
        self._variables = {"HOME": account.pw_dir} | {each: environ.get(each, "") for each in FOLDER_VARIABLES}
        with self.environment():
            self.config_folder, self.state_folder = Path(locations.config_folder()), Path(locations.state_folder())
            self.folders = self.config_folder, self.state_folder, Path(locations.data_folder())
            self.token_file = Path(locations.local_token_file())
        self.config_file = self.config_folder / FILE_NAME

    @contextlib.contextmanager
    def environment(self) -> Iterator[None]:
        earlier = dict(os.environ)
        os.environ.update(self._variables)
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(earlier)

    @contextlib.contextmanager
    def rights(self) -> Iterator[None]:
        """Import nothing meanwhile: this user may be unable to read root's Python."""
        groups, gid = os.getgroups(), os.getegid()
        os.setgroups(self._groups)
        os.setegid(self.gid)
        os.seteuid(self.uid)
        try:
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)

    @property
    def is_configured(self) -> bool:
        return os.path.lexists(self.config_file)

    @property
    def has_run_an_agent(self) -> bool:
        with self.rights(), self.environment():
            return was_any_heard_from()

    @property
    def is_running(self) -> bool:
        with self.rights():
            _require_plain(self.state_folder / "service.lock")
            return is_held(self.state_folder)

    def config(self, text: str | None = None) -> Config:
        """With `text`, what it would be if its file held that."""
        with self.environment():
            return config_from(self.config_file, self._read(self.config_file) if text is None else text, {}, self._read)

    def _read(self, file: Path) -> str:
        with self.rights():
            _require_plain(file)
            return read_text(file)

    def open(self, file: Path) -> io.BufferedReader:
        with self.rights():
            _require_plain(file)
            return file.open("rb")

    def text(self, file: Path) -> str:
        """Empty if there is no such file."""
        return self._read(file) if os.path.lexists(file) else ""

    def put_text(self, file: Path, text: str) -> None:
        self.put(file, io.BytesIO(text.encode()))

    def put(self, file: Path, content: BinaryIO, like: os.stat_result | None = None) -> None:
        """Whole or not at all, private, and on the disk when this returns."""
        draft = file.with_name(DRAFT)
        with self.rights():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.unlink(missing_ok=True)
            try:
                mode = like.st_mode & 0o700 if like else 0o600
                with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as stream:
                    shutil.copyfileobj(content, stream)
                    stream.flush()
                    os.fsync(stream.fileno())
                if like:
                    os.utime(draft, ns=(like.st_atime_ns, like.st_mtime_ns))
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
            folder = os.open(file.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)


def _require_plain(file: Path) -> None:
    """A pipe would never open, and a device might never end."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_IFMT(file.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
            raise OperatorError(f"{file} is not a plain file. Remove it, and run the same command again.")
