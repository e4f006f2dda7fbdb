"""Runs the Lua scripts, logs their audit events, and passes on what they changed.

Each script gets the prelude, and can say four things of itself, each on a line of its own:

- `#!lua flags=allow-oom`, first. It runs even on a full Redis. Those that answer, stop, end or tidy up do, so that a
  full Redis refuses only new work.
- `--include NAME` stands for the file of that name in `lua/parts/`.
- `--unconfirmed WHY`. It acknowledges nothing, so its reply does not wait for Redis's replicas, as any other's does.
  Whoever confirms an event to its platform after such a script calls `confirm` first.
- `--periodic`. Even an idle replica runs it, so it is no sign of activity unless it changes something.
"""

import asyncio
import contextlib
import functools
import hashlib
import re
import secrets
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

import structlog

from nodgate import quick_json
from nodgate.quick_json import present
from nodgate.redis_url import Topology, read_redis_url
from nodgate.settings import AuditSettings
from nodgate.store import primary
from nodgate.store.connection import Command, Connection, Exchange, Subscription
from nodgate.store.errors import StoreUnavailable
from nodgate.store.primary import Primary, cluster_roll
from nodgate.store.replication import Replication

log = structlog.get_logger()

_LUA = Path(__file__).with_name("lua")
_INCLUDE = re.compile(r"^--include (\w+)\n", re.MULTILINE)
_UNCONFIRMED = re.compile(r"^--unconfirmed \S", re.MULTILINE)
_PERIODIC = re.compile(r"^--periodic$", re.MULTILINE)
# A fifth of each script, which Redis and this process would both keep. Its line stays, for errors to count by.
_COMMENT = re.compile(r"^ *--.*", re.MULTILINE)
_AFTER_FLAGS = re.compile(r"\A(#!.*\n)?")

PREFIX = f"{{nodgate}}:{primary.FORMAT}:"
# The topic on which listeners hear that they may have missed news, and should reread what they depend on.
MISSED = "missed"
# The topic that carries the events and the news of each of this replica's own scripts that wrote to the audit trail.
AUDITED = "audited"
_LOG_DELAY_SECONDS, _ROLL_SECONDS = 0.002, 1.5
# How long what was last seen of Redis's clock and replicas is good enough to act on.
_FRESH_SECONDS = 0.5


class LuaScript(NamedTuple):
    source: bytes
    digest: str
    waits_for_replicas: bool
    is_periodic: bool


def script_names() -> list[str]:
    """The gate's, such as `calls/ask`."""
    return [f"{file.parent.name}/{file.stem}" for file in _LUA.glob("*/*.lua") if file.parent.name != "parts"]


def read_script(script: str | Path, /, **constants: int | str) -> LuaScript:
    """One of the gate's by its name, or a feature's own by its path."""
    text = _expanded(_LUA / f"{script}.lua" if isinstance(script, str) else script)
    head = "".join(f"local {name} = {value!r}\n" for name, value in constants.items()) + _part("prelude")
    source = _COMMENT.sub("", _AFTER_FLAGS.sub(lambda flags: flags[0] + head, text)).encode()
    return LuaScript(
        source, hashlib.sha1(source).hexdigest(), not _UNCONFIRMED.search(text), bool(_PERIODIC.search(text))
    )


def _expanded(file: Path) -> str:
    return _INCLUDE.sub(lambda line: _part(line[1]), file.read_text("utf-8"))


@functools.cache
def _part(name: str) -> str:
    return _expanded(_LUA / "parts" / f"{name}.lua")


def _present_fields(record: Any) -> dict[str, Any]:
    return {name: value for name in record.__dataclass_fields__ if (value := getattr(record, name)) is not None}


def text_fields(flat: list[bytes]) -> dict[str, str]:
    """Reads the reply to HGETALL."""
    return {name.decode(): value.decode() for name, value in zip(flat[::2], flat[1::2], strict=True)}


class Scripts:
    """What a store's typed wrappers stand on. Nothing else names a script, a key or a topic."""

    def __init__(self, url: str, audit: AuditSettings, *, shared: bool) -> None:
        address = read_redis_url(url)
        # Channels belong to the whole server, and another database may hold another nodgate.
        channel = f"{PREFIX}news:{address.db}"
        self._read = functools.partial(read_script, MAX_ROUTINE_EVENTS=audit.max_routine_events, NEWS=channel)
        # Each greeting loads them all. A feature's own join the gate's at their first use.
        self._known: dict[str | Path, LuaScript] = {name: self._read(name) for name in script_names()}
        self._primary = Primary(address)
        self._connection = Connection(self._primary, self._greet)
        self._news = Subscription(self._primary, channel, self._hear, self._tell_of_gap, self._stir)
        self._replication = Replication(
            self._connection,
            address.topology,
            PREFIX + "redis_replicas",
            lambda mark: self._connection.request(self._look(mark), self._read_reply),
        )
        self._has_started = self._may_ask_cluster = False
        self._listeners: dict[str, list[Callable[[Any], None]]] = defaultdict(list)
        self._unlogged: list[dict[str, Any]] = []
        # Empty on a private Redis, where no other replica listens.
        self.replica = secrets.token_hex(8) if shared else ""
        self.instance_key = secrets.token_bytes(32)
        # Each is asked before a connection is used, and says whether it sees a sign that writes were lost.
        self.loss_checks: list[Callable[[Exchange], Awaitable[bool]]] = []
        # Each sends a check ahead of the first script after a rest, in the same write.
        self.waking_checks: list[Callable[[], asyncio.Future[Any]]] = [self._look_for_replicas] if shared else []
        self._checked_at = time.monotonic()
        self._stirs = 0
        self.maxmemory = 0

    @property
    def activity(self) -> int:
        """Grows whenever a replica does something, or something happens to Redis. It stands still while all is idle."""
        return self._stirs + self._connection.failures

    @property
    def unsafe(self) -> str | None:
        """Why writes cannot be made to outlive a failover just now, and what to do about it."""
        return self._replication.unsafe

    @property
    def is_settled(self) -> bool:
        """False while Redis's replicas need watching."""
        return self._replication.is_settled

    @property
    def has_sentinels(self) -> bool:
        return self._primary.topology is Topology.SENTINEL

    @property
    def failures(self) -> int:
        """How many commands Redis has refused or left unanswered."""
        return self._connection.failures

    def run(
        self, script: str | Path, arguments: dict[str, Any], *blobs: str, linger: bool = False
    ) -> asyncio.Future[Any]:
        """Runs one of the gate's by its name, or a feature's own by its path.

        Await a feature's before running another that must follow it: after a flush, Redis may lack only the first.
        Raises StoreUnavailable: NotSafeYet if the script ran, but a failover could undo what it did or read.
        """
        known = self._known.get(script) or self._load(script)
        if not known.is_periodic:
            self._wake()
        evaluation = self._evaluation(known, arguments, *blobs)
        deliver = self._replication.deliver if known.waits_for_replicas else asyncio.Future.set_result
        return self._connection.request(evaluation, self._read_reply, linger=linger, deliver=deliver)

    def confirm(self) -> asyncio.Future[None]:
        """Done once all that Redis has told so far would outlive a failover. Raises NotSafeYet."""
        return self._replication.confirm()

    async def until_confirmed(self) -> None:
        """The same, however long it takes. Raises NotSafeYet only if the primary is replaced first."""
        await self._replication.until_confirmed()

    def command(self, name: str, key: str, *arguments: str | int) -> asyncio.Future[Any]:
        """A plain command on one of our keys."""
        return self._connection.request((name, PREFIX + key, *arguments))

    def ping(self) -> asyncio.Future[Any]:
        return self._connection.request(("PING",))

    async def notice_flush(self) -> None:
        """A flush drops no connection. Greeting again restores the key that replicas share, and wakes every waiter."""
        if await self.command("GET", "key") != self.instance_key:
            self._connection.greet_again()

    async def notice_failover(self) -> None:
        """Nor need a failover. Raises StoreUnavailable."""
        self._checked_at = time.monotonic()
        await self._replication.watch()

    async def follow_primary(self) -> None:
        """Leaves a primary that the sentinels have replaced, and learns which replicas may be promoted."""
        if await self._primary.has_moved():
            self._stir()
            return self._connection.abandon()
        replication = self._replication
        server, before = replication.server, replication.roll
        with contextlib.suppress(StoreUnavailable, TimeoutError):
            # An old primary that hangs must not hold this up.
            async with asyncio.timeout(_ROLL_SECONDS):
                if self._may_ask_cluster:
                    roll = await self._connection.request(("CLUSTER", "NODES"), cluster_roll)
                else:
                    roll = await self._primary.ask_sentinels()
                await replication.heed(server, roll)
                # With nobody to ask, only the server can tell that it has been demoted.
                if not roll and replication.is_needed and await replication.has_changed():
                    self._stir()
        if replication.roll != before:
            self._stir()
        return None

    def listen(self, topic: str, listener: Callable[[Any], None]) -> None:
        self._listeners[topic].append(listener)

    async def hear_other_replicas(self) -> None:
        """Runs until cancelled."""
        await self._news.run()

    async def aclose(self) -> None:
        await self._replication.aclose()
        await self._connection.close()
        self._log_events()
        await self._primary.aclose()

    def _stir(self) -> None:
        self._stirs += 1

    def _wake(self) -> None:
        self._stirs += 1
        if (now := time.monotonic()) - self._checked_at > _FRESH_SECONDS:
            self._checked_at = now
            for check in self.waking_checks:
                check().add_done_callback(lambda checked: checked.exception())

    def _look_for_replicas(self) -> asyncio.Future[Any]:
        """Seen as the reply is read, so the script behind it already waits for a Redis replica that is new."""
        if self._may_ask_cluster:
            asked = self._connection.request(
                ("CLUSTER", "NODES"), lambda raw: self._replication.note(cluster_roll(raw))
            )
            asked.add_done_callback(lambda answered: answered.exception())
        return self._connection.request(self._look(False), lambda raw: self._replication.see(self._read_reply(raw)))

    def _load(self, script: str | Path) -> LuaScript:
        known = self._known[script] = self._read(script)
        # Nobody waits for this. If it fails, the script meets NOSCRIPT, and the greeting after that loads it.
        loading = self._connection.request(("SCRIPT", "LOAD", known.source))
        loading.add_done_callback(lambda loaded: loaded.exception())
        return known

    def _evaluation(self, script: LuaScript, arguments: dict[str, Any], *blobs: str | bytes) -> Command:
        encoded = quick_json.dumps(arguments, _present_fields)
        # No key is ever named PREFIX. So a cluster runs no script while our slot is moving, and its keys are split.
        return ("EVALSHA", script.digest, 1, PREFIX, encoded, self.replica, *blobs)

    def _hear(self, message: bytes) -> None:
        origin, news = quick_json.loads(message)
        if origin != self.replica:
            self._spread(news)

    def _tell_of_gap(self) -> None:
        self._spread([(MISSED, None)])

    def _read_reply(self, raw: bytes) -> Any:
        news, reply = quick_json.loads(raw)
        if events := reply["events"]:
            if not self._unlogged:
                # Later, so that callers are woken first.
                asyncio.get_running_loop().call_later(_LOG_DELAY_SECONDS, self._log_events)
            self._unlogged += events
            news = [*news, (AUDITED, (events, news))]
        self._spread(news)
        return reply["result"]

    def _log_events(self) -> None:
        events, self._unlogged = self._unlogged, []
        write = log.info
        for event in events:
            event.pop("routine", None)
            details = event.pop("extra", {}) | quick_json.loads(event.pop("about", "{}"))
            write(event.pop("kind"), **(details | event))

    def _spread(self, news: Any) -> None:
        for topic, body in news:
            self._stirs += 1
            for listener in self._listeners.get(topic, ()):
                try:
                    listener(body)
                except Exception:
                    # The script has run, so its caller and the other listeners must still hear of it.
                    log.exception("a listener failed", topic=topic)

    def _look(self, mark: bool) -> Command:
        server = self._replication.server
        may_be_durable = bool(server and server.syncs_each_write) and self._primary.topology is Topology.SINGLE
        return self._evaluation(self._known["replicas/replication"], {"mark": mark, "may_be_durable": may_be_durable})

    async def _greet(self, exchange: Exchange) -> None:
        raw_info, fsync, stamp = await exchange(
            [("INFO",), ("CONFIG", "GET", *primary.SYNCS_EACH_WRITE), ("GET", primary.FORMAT_KEY)]
        )
        info = primary.read_info(raw_info)
        topology = self._primary.topology
        replication = self._replication
        primary.check_server(info, topology)
        primary.check_format(stamp)
        self.maxmemory = int(info.get("maxmemory", 0))
        server = primary.identify(info, fsync, self._primary.address)
        if topology is Topology.CLUSTER:
            roll = cluster_roll(*await exchange([("CLUSTER", "NODES")]))
            self._may_ask_cluster = roll is not None
        else:
            roll = await self._primary.ask_sentinels()
        greeting = present(
            format_key=primary.FORMAT_KEY,
            format=primary.FORMAT,
            next_epoch=secrets.token_hex(4),
            server=server,
            is_private=not self.replica and server.address.startswith("/"),
            has_roll=topology is not Topology.SINGLE,
            has_greeted=replication.server is not None,
            has_all_of=replication.predecessor_of(server, roll),
            has_lost=any([await has_lost(exchange) for has_lost in self.loss_checks]) or replication.lost_by(server),
        )
        loads: list[Command] = [("SCRIPT", "LOAD", script.source) for script in self._known.values()]
        greet = self._evaluation(self._known["replicas/greet"], greeting, self.instance_key)
        *_, greeted, self.instance_key = _unless_refused(await exchange([*loads, greet, ("GET", PREFIX + "key")]))
        self._read_reply(greeted)
        if replication.meet(server, roll):
            # At once, or what the last primary told could be confirmed by this one.
            self._news.renew()
            self._tell_of_gap()
        replication.see(self._read_reply(*_unless_refused(await exchange([self._look(False)]))))
        # Later on, a refusal must not take the emergency stop away. `unsafe` names it.
        if replication.is_needed and not self._has_started:
            primary.check_wait(*await exchange([("WAIT", 0, 1)]))
        self._has_started = True
        # The last connection may have died between a script and its reply.
        self._tell_of_gap()


def _unless_refused(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies
