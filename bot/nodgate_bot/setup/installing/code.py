"""The service's own copy of nodgate. Whoever can write to the code that it runs has its tokens at the next start."""

import importlib.util
import os
import shlex
import shutil
import stat
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from nodgate_bot.config.policy import PACKAGES
from nodgate_bot.errors import OperatorError
from nodgate_bot.setup.installing.homes import Home, folder_settings
from nodgate_bot.setup.installing.units import run

FOLDER = Path("/opt/nodgate")
PROGRAM = FOLDER / "bin/nodgate"
# What systemd gives a system unit.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_DRAFT = FOLDER.with_name("nodgate.new")
_SOURCE = FOLDER.with_name("nodgate-source")
# The extras that the service itself may need, each with a module that it brings.
_EXTRAS = {"aiogram": "aiogram", "assistant": "cronsim", "slack": "slack_sdk"}
_MARK = "copied-by-service-install"
_LAUNCHER = f"#!{FOLDER}/bin/python -I\nfrom nodgate_bot.cli import main\n\nmain()\n"
_DESCRIBE = "import sysconfig as s; print(s.get_config_var('SOABI')); print(s.get_path('stdlib'))"


def weakness(path: Path) -> str | None:
    """Why someone other than root could change it or something in it, or why the service could not read it."""
    ways = [each for spelling in (path, path.resolve()) for each in (spelling, *spelling.parents)]
    for each in ways:
        if each.exists() and not each.stat().st_mode & stat.S_IXOTH:
            return f"{each} is closed to other users"
    return _writable(ways) or _writable(path.rglob("*") if path.is_dir() else ())


def _writable(paths: Iterable[Path]) -> str | None:
    for path in filter(Path.exists, paths):
        status = path.stat()
        if status.st_uid or status.st_mode & (stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0)):
            return f"a user other than root can write to {path}"
    return None


def exposure() -> str | None:
    """Why the nodgate that is running may have been changed by someone other than root."""
    specs = map(importlib.util.find_spec, PACKAGES)
    folders = [*_library_folders(), *(Path(spec.origin).parent for spec in specs if spec and spec.origin)]
    tops = [Path(sys.executable), Path(sysconfig.get_path("stdlib")), *folders]
    ways = {way for top in tops for spelling in (top, top.resolve()) for way in spelling.parents}
    # In a folder like /tmp, nobody can replace what is root's.
    closed = (way for way in sorted(ways) if way.stat().st_uid or not way.stat().st_mode & stat.S_ISVTX)
    return _writable(chain(closed, tops, *(folder.rglob("*") for folder in folders)))


def advice_on_exposure(problem: str) -> str:
    python = f"python{sys.version_info.major}.{sys.version_info.minor}"
    in_use = [extra for extra, module in _EXTRAS.items() if importlib.util.find_spec(module)]
    extras = f"[{','.join(in_use)}]" if in_use else ""
    as_given = f"env {shlex.join(kept)} " if (kept := folder_settings()) else ""
    return (
        f"A coding agent has run as this user, and {problem}. So this nodgate is not to be run as root. Install one "
        f"that only root can change:\n\n"
        # Without -I, Python would first look for `venv` in the working folder, which may be the agent's project.
        f"  sudo {python} -I -m venv {_SOURCE}\n  sudo {_SOURCE}/bin/pip install 'nodgate{extras} @ URL'\n"
        f"  sudo {as_given}{_SOURCE}/bin/nodgate service install\n\n"
        "For URL, put the `git+https://` or `https://` address of nodgate's repository or wheel. A clone or a file on "
        "this machine will do, as `file:///PATH`, only if the agent could not write to it.\n"
    )


def prepare(service: Home) -> bool:
    """Makes a copy beside its place and tries it. False if what is in that place is to stay."""
    is_running_from_it = Path(sys.prefix).resolve() == FOLDER.resolve()
    if is_running_from_it or (FOLDER.exists() and not (FOLDER / _MARK).exists()):
        _require_sound(FOLDER)
        _require_sound(FOLDER / "bin/python")
        # An editable install leads out of its folder.
        listing = (
            "import sys, nodgate_bot.service.serving\n"
            f"print(*sys.path, *(sys.modules[name].__path__[0] for name in {PACKAGES}), sep='\\n')"
        )
        for line in _try(FOLDER, service, listing).splitlines():
            _require_sound(Path(line))
        return False
    if problem := _writable([FOLDER.parent, *FOLDER.parent.parents]):
        raise OperatorError(f"The service's code cannot go in {FOLDER}: {problem}.")
    python = _system_python()
    shutil.rmtree(_DRAFT, ignore_errors=True)
    try:
        # Closed, while the files in it still have their owner's modes.
        _DRAFT.mkdir(mode=0o700, parents=True)
        run(str(python), "-I", "-m", "venv", "--without-pip", str(_DRAFT))
        _fill(next(_DRAFT.glob("lib/python*/site-packages")))
        (_DRAFT / _MARK).touch()
        (_DRAFT / "bin/nodgate").write_text(_LAUNCHER)
        (_DRAFT / "bin/nodgate").chmod(0o700)
        for path in (*_DRAFT.rglob("*"), _DRAFT):
            if not stat.S_ISLNK(mode := path.lstat().st_mode):
                path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
        _try(_DRAFT, service, "import nodgate_bot.service.serving")
    except BaseException:
        shutil.rmtree(_DRAFT, ignore_errors=True)
        raise
    return True


def put_in_place() -> None:
    remove()
    _DRAFT.rename(FOLDER)


def remove() -> bool:
    """Only a copy that was made here."""
    if is_ours := (FOLDER / _MARK).exists():
        # Half of it, without its mark, would pass for someone else's.
        shutil.rmtree(old := FOLDER.with_name("nodgate.old"), ignore_errors=True)
        shutil.rmtree(FOLDER.rename(old))
    return is_ours


def _require_sound(path: Path) -> None:
    if problem := weakness(path):
        raise OperatorError(f"The nodgate in {FOLDER} would protect nothing: {problem}. Mend that, or remove it.")


def _try(folder: Path, service: Home, program: str) -> str:
    return run(str(folder / "bin/python"), "-I", "-c", program, user=service.uid, group=service.gid, extra_groups=[])


def _system_python() -> Path:
    """One that only root can change, and that can load the compiled libraries of this one."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    for found in filter(None, (shutil.which(name, path=each) for each in SYSTEM_PATH.split(":"))):
        if not weakness(python := Path(found).resolve()):
            interface, library = run(str(python), "-I", "-S", "-c", _DESCRIBE).splitlines()
            if interface == sysconfig.get_config_var("SOABI") and not weakness(Path(library)):
                return python
    raise OperatorError(
        f"The service needs a {name} that only root can change, and the system has none. Install it from your "
        f"system's packages, or, as root, install nodgate in a virtual environment at {FOLDER}. Nothing was moved."
    )


def _fill(target: Path) -> None:
    # A .pth file would lead back to the folders that this copy is to get away from.
    left_out = shutil.ignore_patterns("*.pth", "*.egg-link", *PACKAGES)
    for folder in reversed(list(_library_folders())):
        shutil.copytree(
            folder,
            target,
            ignore=lambda at, names: left_out(at, names) if Path(at) == folder else (),  # noqa: B023 - used at once
            dirs_exist_ok=True,
            ignore_dangling_symlinks=True,
        )
    for spec in map(importlib.util.find_spec, PACKAGES):
        if spec and spec.origin:
            shutil.copytree(Path(spec.origin).parent, target / spec.name)


def _library_folders() -> Iterator[Path]:
    for folder in map(Path, sys.path):
        if folder.name in ("site-packages", "dist-packages") and os.access(folder, os.R_OK):
            yield folder
