"""Makes a backup, and brings one back.

A backup does not know which of its approvals were spent later, so none of them may stand.
"""

import asyncio
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

import hiredis
from redis.asyncio import Redis
from redis.asyncio.connection import Connection, SSLConnection
from redis.exceptions import RedisError

from nodgate.masking import Masker
from nodgate.model.card import Actor, Via
from nodgate.redis_url import RedisUrl, read_redis_url
from nodgate.store import StoreUnavailable, StoreUnfit
from nodgate.store.controls import Switch
from nodgate.store.primary import FORMAT_KEY, Primary, hang_up
from nodgate.times import now_ms
from nodgate_bot.config import Config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.channel import configured_channel
from nodgate_bot.service.logs import configure_logs
from nodgate_bot.service.redis.server import PrivateRedis, disk_trouble, is_answering, socket_url
from nodgate_bot.service.state_folder import DATA, StateFolder, is_another_users

_RESTORER = Actor("terminal", "nodgate restore", Via.TERMINAL)

# While it prepares the snapshot, Redis sends an empty line each second.
_SILENCE_SECONDS = 60
_BLOCK = 2**16


async def restore_in_place(config: Config, state: StateFolder) -> None:
    # With another user's folder or configuration, it would report as safe data that it never saw.
    if not (config.redis.url or (state.path / DATA).is_dir()):
        raise OperatorError(
            f"{state.path} holds no data. Run this as the service's user and with its configuration, or name a backup."
        )
    await _make_safe(config, state)


async def _make_safe(config: Config, state: StateFolder) -> None:
    """The emergency stop ends every open card, and holds back grants that may have been revoked since."""
    masker = Masker(config.secrets())
    configure_logs(masker, "warning")
    redis = None if config.redis.url else PrivateRedis(state)
    async with configured_channel(config, judge_for(config, masker), [], redis) as channel:
        try:
            await channel.store.switches.turn(Switch.EMERGENCY_STOP, True, _RESTORER)
            await channel.store.directory.note_restore()
        except StoreUnavailable as error:
            raise OperatorError(masker.text(f"Redis failed ({error}). Run this again before any replica.")) from None


async def restore_backup(backup: Path, config: Config, state: StateFolder) -> Path | None:
    """Returns where the replaced data went. The backup is made safe aside, so that no crash leaves it live as is."""
    if config.redis.url:
        raise OperatorError("redis.url is set. Restore that Redis with its own tools, then run this with no file.")
    aside = state.path / "restoring"
    try:
        if not is_snapshot(backup):
            raise OperatorError(f"{backup} is not an RDB file. `nodgate backup FILE` makes one.")
        shutil.rmtree(aside, ignore_errors=True)
        with StateFolder(aside) as staging:
            # With its append-only file on, Redis ignores dump.rdb, but takes a snapshot under this name.
            shutil.copyfile(backup, aside / "appendonly.aof")
            await _bring_gate_forward(backup, staging)
            await _make_safe(config, staging)
        return _swap_in(aside / DATA, state.path / DATA)
    except OSError as error:
        raise OperatorError(f"{backup} cannot be restored into {state.path}: {error.strerror}.") from None
    finally:
        shutil.rmtree(aside, ignore_errors=True)


async def _bring_gate_forward(backup: Path, staging: StateFolder) -> None:
    """A backup of a configured Redis may have the gate in another database than the first, or have none."""
    async with PrivateRedis(staging) as server, Redis.from_url(server.url, single_connection_client=True) as client:
        holders = []
        for name in await client.info("keyspace"):
            await client.select(number := int(name.removeprefix("db")))
            holders += [number] if await client.exists(FORMAT_KEY) else []
        if len(holders) != 1:
            raise OperatorError(f"{backup} holds the data of {len(holders)} gates, and the private Redis takes one.")
        await client.swapdb(0, holders[0])


def is_snapshot(file: Path) -> bool:
    with file.open("rb") as stream:
        return re.match(rb"REDIS[0-9]{4}|VALKEY[0-9]{3}", stream.read(9)) is not None


def _swap_in(restored: Path, live: Path) -> Path | None:
    replaced = live.rename(live.with_name(f"replaced-{now_ms()}")) if live.exists() else None
    restored.rename(live)
    return replaced


def back_up(config: Config, file: Path) -> None:
    """The file appears whole or not at all, and only its owner can read it. Raises OperatorError."""
    file = Path(os.path.realpath(file))
    try:
        _check_target(file, config.state_dir)
        with tempfile.TemporaryDirectory(prefix=".nodgate-backup-", dir=file.parent) as aside:
            partial = Path(aside, "partial")
            partial.touch(0o600)
            with partial.open("wb") as stream:
                asyncio.run(_copy(config, stream))
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(file)
    except OSError as error:
        raise OperatorError(f"{file} cannot be written: {error.strerror}.") from None


def _check_target(file: Path, state_dir: Path) -> None:
    if file.is_relative_to((state_dir / DATA).resolve()):
        raise OperatorError(f"{file} is among Redis's own files. Name another place.")
    if file.exists() and not (file.is_file() and (file.stat().st_size == 0 or is_snapshot(file))):
        raise OperatorError(f"{file} is there already, and is not a backup. Name another file.")


async def _copy(config: Config, stream: IO[bytes]) -> None:
    async with _running_redis(config) as url:
        async for block in _snapshot(url, Masker(config.secrets())):
            stream.write(block)


@contextlib.asynccontextmanager
async def _running_redis(config: Config) -> AsyncIterator[str]:
    folder = config.state_dir
    if config.redis.url or await is_answering(folder):
        yield config.redis.url or socket_url(folder)
    elif is_another_users(folder) or not (folder / DATA).is_dir():
        raise OperatorError(
            f"{folder} holds no data of this user's. Run this as the service's user and with its configuration."
        )
    elif cause := disk_trouble(folder):
        raise OperatorError(f"{cause} Make room in {folder}.")
    else:
        with StateFolder(folder) as state:
            async with PrivateRedis(state) as redis:
                yield redis.url


async def _snapshot(url: str, masker: Masker) -> AsyncIterator[bytes]:
    try:
        address = read_redis_url(url)
        reader, writer = await _connect(address)
        with contextlib.closing(writer):
            login = [("AUTH", *filter(None, [address.login.get("username")]), address.login.get("password", ""))]
            syncing = [("REPLCONF", "capa", "eof"), ("REPLCONF", "rdb-only", "1"), ("SYNC",)]
            for command in [*login, *syncing] if address.login else syncing:
                writer.write(hiredis.pack_command(command))  # type: ignore[arg-type]
                header = await _reply(reader)
            async for block in _body(reader, header):
                yield block
    except (RedisError, OSError, StoreUnfit) as error:
        remedy = " A backup needs +sync and +replconf in the user's ACL." if "NOPERM" in str(error) else ""
        cause = str(error).rstrip(".") or "it did not answer in time"
        raise OperatorError(masker.text(f"Redis at {url} gave no backup: {cause}.{remedy}")) from None


async def _connect(address: RedisUrl) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """redis-py finds the primary and checks the login, but cannot read a snapshot."""
    async with contextlib.aclosing(Primary(address)) as primary:
        found = await asyncio.wait_for(primary.connect(), _SILENCE_SECONDS)
        await hang_up(found)
    if not isinstance(found, Connection):
        return await asyncio.open_unix_connection(address.socket_path)
    tls = found.ssl_context.get() if isinstance(found, SSLConnection) else None
    return await asyncio.open_connection(found.host, found.port, ssl=tls)


async def _reply(reader: asyncio.StreamReader) -> bytes:
    while (line := await asyncio.wait_for(reader.readline(), _SILENCE_SECONDS)) == b"\n":
        pass
    if not line.startswith((b"+", b"$")):
        raise RedisError(line[1:].decode(errors="replace").strip() or "it hung up, and its log may say why")
    return line.strip()


async def _body(reader: asyncio.StreamReader, header: bytes) -> AsyncIterator[bytes]:
    """The header gives its length, or a mark that follows it."""
    size, _, mark = header[1:].partition(b":")
    left, held = -1 if mark else int(size), b""
    while left and not (mark and held == mark):
        if not (block := await asyncio.wait_for(reader.read(_BLOCK if mark else min(left, _BLOCK)), _SILENCE_SECONDS)):
            raise RedisError("it hung up part of the way through")
        left, held = left - len(block), held + block
        ready = max(0, len(held) - len(mark))
        yield held[:ready]
        held = held[ready:]
