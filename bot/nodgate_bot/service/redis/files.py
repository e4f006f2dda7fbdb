"""The private Redis's files and memory: what is mended before it starts, and how much room it has."""

import contextlib
import mmap
import os
import re
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from nodgate.times import now_ms
from nodgate_bot.service.state_folder import DATA

_HEADER = re.compile(rb"([*$])([0-9]{1,10})\r\n")
_TORN_HEADER = re.compile(rb"([*$][0-9]*\r?)?")
_BLOCK = 2**16

_MIB = 2**20
_FOR_THE_SERVICE, _LEAST_MEMORY = 256 * _MIB, 32 * _MIB
# Under half, since a rewrite of its file can double it, and answers are taken past the limit.
_SHARE = 0.4
_LEAST_DISK = 64 * 1024


def newest_file(folder: Path) -> Path | None:
    """The one that Redis appends to."""
    files = (folder / DATA).glob("appendonly.aof.*.incr.aof")
    return max(files, key=lambda file: (len(file.name), file.name), default=None)


def ends_a_line(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 2))
        return stream.read() in (b"", b"\r\n")


def cut_torn_end(file: Path) -> Path | None:
    """Leaves damage that is further in. Returns the copy of what it cut, unless that was only zeros."""
    with file.open("r+b") as stream:
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            end = _before_zeros(data)
            whole = _whole_part(data, end)
            if whole is None:
                return None
            torn = data[whole:end]
        copy = file.parent.with_name(f"cut-{now_ms()}.aof") if torn else None
        if copy:
            copy.write_bytes(torn)
        stream.truncate(whole)
        os.fsync(stream.fileno())
    return copy


def _before_zeros(data: mmap.mmap) -> int:
    end = len(data)
    while end and not data[end - 1]:
        start = max(0, end - _BLOCK)
        end = start + len(data[start:end].rstrip(b"\0"))
    return end


def _whole_part(data: mmap.mmap, end: int) -> int | None:
    """Where the last whole command or transaction ends. None if what follows is not the beginning of another."""
    whole = at = words_left = 0
    is_in_transaction, name = False, b""
    while header := _HEADER.match(data, at, end):
        at, size = header.end(), int(header[2])
        if (header[1] == b"*") != (words_left == 0):
            return None
        if not words_left:
            words_left, name = size, b""
            continue
        name, at, words_left = name or data[at : at + size].upper(), at + size + 2, words_left - 1
        if at > end:
            return whole
        if not words_left:
            is_in_transaction = name == b"MULTI" or (is_in_transaction and name != b"EXEC")
            whole = whole if is_in_transaction else at
    return whole if _TORN_HEADER.fullmatch(data, at, end) else None


def max_memory(root: Path = Path("/")) -> int:
    """In bytes. Past it Redis refuses new calls, where the system would kill it."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)]
    limits += [soft for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA) if (soft := resource.getrlimit(kind)[0]) > 0]
    return max(_LEAST_MEMORY, int((min(limits) - _FOR_THE_SERVICE) * _SHARE))


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Of this process's group and each one above it, in either version of cgroups."""
    try:
        memberships = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
    except OSError:
        return
    for _, controllers, path in memberships:
        if not controllers or "memory" in controllers.split(","):
            name, group = "memory.limit_in_bytes" if controllers else "memory.max", Path(path.lstrip("/"))
            for each in (group, *group.parents):
                # With no limit it holds "max", or is not there.
                with contextlib.suppress(OSError, ValueError):
                    yield int((root / "sys/fs/cgroup" / controllers / each / name).read_text())


def full_disk(folder: Path) -> str | None:
    """The cause, if there is no room. Quick, and it writes nothing."""
    with contextlib.suppress(OSError):
        disk = os.statvfs(folder)
        free = disk.f_bavail if os.geteuid() else disk.f_bfree
        if disk.f_blocks and free * disk.f_frsize < _LEAST_DISK:
            return _cause("No space left on device")
    return None


def refused_write(folder: Path, at: int) -> str | None:
    """The cause, if a file of that size cannot grow. This also finds a quota, or a limit on the size of files."""
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.seek(at)
            trial.write(bytes(_LEAST_DISK))
    except OSError as error:
        return _cause(error.strerror)
    return None


def _cause(reason: str | None) -> str:
    return f"Redis cannot write: the state folder's disk is full or takes no writes ({reason})."
