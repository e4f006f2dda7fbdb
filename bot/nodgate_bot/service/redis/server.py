"""A Redis of the service's own, for when none is configured."""

import asyncio
import ctypes
import logging
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from nodgate.locations import LOSS_SIGN
from nodgate_bot.service.redis import files
from nodgate_bot.service.redis.binary import RedisUnavailable, find_server
from nodgate_bot.service.state_folder import StateFolder

log = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
# A second shell waits for the end of a pipe that only we hold open, and then kills its own process group.
_WATCHDOG = 'exec 9<&0; (read -r _ <&9; kill -s KILL 0) & exec "$@" </dev/null 9<&-'
_OPTIONS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    # Redis would cut a torn end off and leave no sign of it.
    "aof-load-truncated": "no",
    "save": "",
    # A backup would wait 5 s for others to ask too.
    "repl-diskless-sync-delay": "0",
    "maxmemory-policy": "noeviction",
    # A histogram for each command, which nobody reads.
    "latency-tracking": "no",
}
# macOS allows 104 bytes and Linux 108, with the final zero.
_LONGEST_SOCKET_PATH = 103
_SOCKET_FOLDER_PREFIX = "nodgate-socket-"
_SILENCE_SECONDS = 30
_STOP_SECONDS = 5
_SOCKET = "redis.sock"
_DAMAGE = re.compile(r"Unexpected end of file reading the append only|Bad file format|AOF file .* doesn't exist")


def spawn_tethered(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Call it from a thread that lives as long as the child should, and `release` the child when it has ended.

    The child has its own session, so the terminal's Ctrl-C reaches only us.
    """
    if sys.platform == "linux":
        options.update(stdin=subprocess.DEVNULL, preexec_fn=_death_signal())
    else:
        command = ["/bin/sh", "-c", _WATCHDOG, "sh", *command]
        options.update(stdin=subprocess.PIPE)
    return subprocess.Popen(command, start_new_session=True, **options)


def release(child: "subprocess.Popen[bytes]") -> None:
    """Kills the child if it still runs, and lets its watchdog go."""
    child.kill()
    child.wait()
    if child.stdin:
        child.stdin.close()


def _death_signal() -> Callable[[], None]:
    # Looked up now: between fork and exec, the loader's lock may belong to a thread that no longer exists.
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def ask_kernel() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        # The parent died before the request was in place.
        if os.getppid() != parent:
            os._exit(1)

    return ask_kernel


def socket_url(state_dir: Path) -> str:
    """For another process than the one that runs it."""
    return _url(Path(os.path.realpath(state_dir / _SOCKET)))


async def is_answering(state_dir: Path) -> bool:
    return bool(await _info(Path(os.path.realpath(state_dir / _SOCKET))))  # noqa: ASYNC240 - one look at a link


def disk_trouble(state_dir: Path) -> str | None:
    """Why Redis could not write there, found by trying."""
    if not os.access(state_dir, os.R_OK | os.X_OK):
        return None
    size = 0
    with suppress(OSError):
        size = file.stat().st_size if (file := files.newest_file(state_dir)) else 0
    return files.full_disk(state_dir) or files.refused_write(state_dir, size)


class PrivateRedis:
    """Entering it starts the server, unless `start()` already has, and waits until it is ready."""

    def __init__(self, state: StateFolder) -> None:
        self._state, self.folder = state, state.path
        self._log_file = state.path / "redis.log"
        self._link = state.path / _SOCKET
        self._process: subprocess.Popen[bytes] | None = None
        self._keeper: asyncio.Task[None] | None = None
        self._awaited_room: str | None = None
        # Final once started.
        self.socket = self._link

    @property
    def url(self) -> str:
        return _url(self.socket)

    def trouble(self) -> str | None:
        return self._awaited_room or files.full_disk(self.folder)

    def start(self) -> None:
        """Returns at once and needs no event loop, so that the caller can do other work while Redis boots."""
        if self._process is None:
            server = find_server()
            if cause := disk_trouble(self.folder):
                raise RedisUnavailable(f"{cause} Make room in {self.folder}.")
            if self._state.may_be_stale():
                self._leave_sign()
            self._state.note_run(has_ended=False)
            self._remove_socket()
            self._place_socket()
            self._spawn(server)

    async def ready(self) -> None:
        """Waits until the data is loaded. From then on, a server that dies is started again."""
        self.start()
        await self._loaded_or_mended()
        self._keeper = self._keeper or asyncio.create_task(self._keep_alive())

    async def stop(self) -> None:
        if keeper := self._keeper:
            self._keeper = None
            keeper.cancel()
            await asyncio.wait([keeper])
        if process := self._process:
            self._process = None
            process.terminate()
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_STOP_SECONDS):
                        await _ended(process, interval=0.005)
            finally:
                release(process)
            self._state.note_run(has_ended=True)
        self._remove_socket()

    async def __aenter__(self) -> Self:
        try:
            await self.ready()
        except BaseException:
            await self.stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    def _place_socket(self) -> None:
        """A socket whose path would be too long goes in a private temporary folder, with a link to it."""
        if len(os.fsencode(self._link)) > _LONGEST_SOCKET_PATH:
            # Not $TMPDIR, which may be just as long.
            self.socket = Path(tempfile.mkdtemp(prefix=_SOCKET_FOLDER_PREFIX, dir="/tmp"), self._link.name)
            self._link.symlink_to(self.socket)

    def _remove_socket(self) -> None:
        """Also the one that a killed run left behind."""
        if self._link.is_symlink() and (target := self._link.readlink()).parent.name.startswith(_SOCKET_FOLDER_PREFIX):
            with suppress(OSError):
                target.unlink(missing_ok=True)
                target.parent.rmdir()
        self._link.unlink(missing_ok=True)

    def _spawn(self, server: str) -> None:
        options = _OPTIONS | {"unixsocket": str(self.socket), "maxmemory": str(files.max_memory())}
        command = [server, *(word for name, value in options.items() for word in (f"--{name}", value))]
        try:
            # Redis would take zeros for the rest of a last value.
            if (file := files.newest_file(self.folder)) and not files.ends_a_line(file):
                self._mend()
            with self._log_file.open("wb") as output:
                self._process = spawn_tethered(
                    command,
                    cwd=self._state.path,
                    stdout=output,
                    stderr=output,
                    pass_fds=[self._state.data_lock],
                    # Redis refuses to start under a locale that is not installed.
                    env=os.environ | {"LC_ALL": "C"},
                )
        except OSError as error:
            raise RedisUnavailable(f"{server} cannot be started in {self._state.path}: {error.strerror}") from None

    def _leave_sign(self) -> None:
        (self.folder / LOSS_SIGN).touch()
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _mend(self) -> bool:
        """Returns whether that changed the file. The sign comes first, and outlives a crash or a repair by hand."""
        self._leave_sign()
        if not (file := files.newest_file(self.folder)) or not (size := file.stat().st_size):
            return False
        copy = files.cut_torn_end(file)
        if cut := size - file.stat().st_size:
            kept = f"All but zeros is kept in {copy}." if copy else "They were all zeros."
            log.warning("The end of %s was torn, and %d bytes were cut off. %s", file, cut, kept)
        return cut > 0

    async def _loaded_or_mended(self) -> None:
        try:
            await self._loaded()
        except RedisUnavailable as error:
            try:
                is_mended = _DAMAGE.search(str(error)) and self._mend()
            except OSError as failure:
                raise RedisUnavailable(f"{error}\nIts file cannot be repaired: {failure.strerror}.") from None
            if not (is_mended and self._process):
                raise
            release(self._process)
            self._spawn(find_server())
            await self._loaded()

    async def _loaded(self) -> None:
        last_heard = time.monotonic()
        while self._process and self._process.poll() is None:
            if info := await _info(self.socket):
                _check_version(info)
                if info.get("loading") == "0":
                    return
                last_heard = time.monotonic()
            elif time.monotonic() - last_heard > _SILENCE_SECONDS:
                raise RedisUnavailable(f"The private Redis does not answer. {self._last_words()}")
            await asyncio.sleep(0.002)
        raise RedisUnavailable(f"The private Redis could not start. {self._last_words()}")

    async def _keep_alive(self) -> None:
        while process := self._process:
            # Polled, because asyncio would start a thread to wait for a child.
            await _ended(process, interval=0.2)
            release(process)
            log.error("The private Redis ended (%s): starting it again. %s", process.returncode, self._last_words())
            await self._wait_for_room()
            try:
                self._spawn(find_server())
                await self._loaded_or_mended()
            except RedisUnavailable as error:
                log.error("%s", error)
                release(self._process)
                await asyncio.sleep(2)

    async def _wait_for_room(self) -> None:
        """Redis exits when it cannot write. Started again, it would look well until its next write."""
        while cause := disk_trouble(self.folder):
            if not self._awaited_room:
                log.error("%s It starts again once there is room in %s.", cause, self.folder)
            self._awaited_room = cause
            await asyncio.sleep(0.5)
        self._awaited_room = None

    def _last_words(self) -> str:
        try:
            lines = self._log_file.read_text(errors="replace").splitlines()
        except OSError as error:
            lines = [f"(unreadable: {error.strerror})"]
        return "\n    ".join([f"The end of {self._log_file}:", *lines[-6:]])


def _url(socket: Path) -> str:
    return f"unix://{quote(os.fsencode(socket))}"


async def _ended(process: "subprocess.Popen[bytes]", interval: float) -> None:
    while process.poll() is None:  # noqa: ASYNC110 - nothing sets an event when a child ends
        await asyncio.sleep(interval)


async def _info(socket: Path) -> dict[str, str]:
    """Empty while the server does not answer. Asked by hand, so that starting need not wait to import a client."""
    try:
        async with asyncio.timeout(1):
            reader, writer = await asyncio.open_unix_connection(str(socket))
            with closing(writer):
                writer.write(b"INFO\r\nQUIT\r\n")
                reply = await reader.read()
    except OSError:
        return {}
    return dict(line.split(":", 1) for line in reply.decode(errors="replace").splitlines() if ":" in line)


def _check_version(info: dict[str, str]) -> None:
    version = info.get("redis_version", "0")
    if int(version.partition(".")[0]) < 7:
        raise RedisUnavailable(
            f"The Redis on PATH is version {version}, and nodgate needs 7 or later, or Valkey. "
            "Install a newer one (https://redis.io/downloads), or set REDIS_URL to one."
        )
