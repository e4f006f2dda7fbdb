"""The card queue and everything else that nodgate keeps, in Redis."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

import structlog
from redis.exceptions import ResponseError

from nodgate.settings import AuditSettings
from nodgate.store.audit import Audit
from nodgate.store.calls import Calls
from nodgate.store.cards import Cards, Lists
from nodgate.store.controls import Grants, RuleUse, Switches
from nodgate.store.errors import StoreUnavailable, StoreUnfit
from nodgate.store.heartbeat import Heartbeat, Lease, Presence, Replicas
from nodgate.store.records import Directory, Joins, Memos
from nodgate.store.scripts import MISSED, Scripts
from nodgate.store.witness import Witness
from nodgate.store.work import Journal, Outbox
from nodgate.tasks import Tasks

__all__ = ["Store", "StoreUnavailable", "StoreUnfit", "open_store", "persistently"]

log = structlog.get_logger()
T = TypeVar("T")

SWEEP_SECONDS = 0.5
# The longest rests while nothing happens. An open card's is short, since Redis's clock may leap past its deadline.
REST_SECONDS, _OPEN_CARD_REST_SECONDS = 90.0, 5.0
# Without sentinels the question goes to Redis itself, which also shows a failover by refusing the next heartbeat.
_FOLLOWING_REST_SECONDS = 10.0
_UNREACHABLE = "Redis cannot be reached."


class QueueDepth(NamedTuple):
    length: int
    # Of the oldest entry.
    age_ms: float


class Backlog(NamedTuple):
    cards: QueueDepth
    # By platform.
    outboxes: dict[str, QueueDepth]


class Store:
    """It connects at its first use. Only `open_store` also sweeps, and hears other replicas."""

    def __init__(self, url: str, settings: AuditSettings, *, shared: bool) -> None:
        # Only for a feature's own store, which wraps its Lua and its keys as these do.
        self.scripts = scripts = Scripts(url, settings, shared=shared)
        self.cards = Cards(scripts)
        self.lists = Lists(scripts, self.cards)
        self.calls = Calls(scripts, self.cards)
        self.audit = Audit(scripts)
        self.switches = Switches(scripts)
        self.grants = Grants(scripts)
        self.rule_use = RuleUse(scripts)
        self.directory = Directory(scripts)
        self.memos = Memos(scripts)
        self.joins = Joins(scripts)
        self.witness = Witness(scripts)
        self._heartbeat = Heartbeat(scripts, self.witness)
        self.replicas = Replicas(scripts, self._heartbeat)
        # Whoever runs this Redis can see its disk, and may put a check here.
        self.disk_trouble: Callable[[], str | None] = lambda: None

    @property
    def instance_key(self) -> bytes:
        """A secret that all replicas share."""
        return self.scripts.instance_key

    @property
    def maxmemory(self) -> int:
        """In bytes. 0 is no limit."""
        return self.scripts.maxmemory

    @property
    def failures(self) -> int:
        """How many commands Redis has refused or left unanswered."""
        return self.scripts.failures

    def outbox(self, platform: str) -> Outbox:
        return Outbox(self.scripts, platform)

    def journal(self, name: str) -> Journal:
        return Journal(self.scripts, name)

    def lease(self, name: str) -> Lease:
        return Lease(self.scripts, self._heartbeat, name)

    def presence(self, name: str) -> Presence:
        return Presence(self.scripts, self._heartbeat, name)

    def on_missed_news(self, listener: Callable[[], object]) -> None:
        """Calls the listener after a gap in the connection, in which changes may have gone unheard."""
        self.scripts.listen(MISSED, lambda _: listener())  # type: ignore[arg-type]

    async def confirm(self) -> None:
        """Returns once all that Redis has told so far would outlive a failover. Raises NotSafeYet."""
        await self.scripts.confirm()

    async def until_confirmed(self) -> None:
        """The same, however long it takes. Raises NotSafeYet only if the primary is replaced first."""
        await self.scripts.until_confirmed()

    async def is_durable(self) -> bool:
        """Whether Redis is a lone server that syncs every write."""
        return bool(await self.scripts.command("GET", "epoch:lineage") == b"durable")

    async def has_redis_replicas(self) -> bool:
        return bool(await self.scripts.command("EXISTS", "redis_replicas"))

    async def backlog(self, platforms: Iterable[str]) -> Backlog:
        found = await self.scripts.run("work/queues", {"platforms": list(platforms)})
        outboxes = {platform: QueueDepth(**depth) for platform, depth in found["outboxes"].items()}
        return Backlog(QueueDepth(**found["cards"]), outboxes)

    async def sweep(self) -> None:
        """Does what time has made due, and what an outage or a dead replica has left undone."""
        await asyncio.gather(self.scripts.notice_flush(), self.scripts.notice_failover(), self.witness.watch_clock())
        await self.calls.withdraw_abandoned()
        await self.switches.finish_stops()
        await self.cards.sweep()

    async def is_reachable(self) -> bool:
        try:
            async with asyncio.timeout(1):
                await self.scripts.ping()
        except (StoreUnavailable, TimeoutError):
            return False
        return True

    async def trouble(self) -> str | None:
        """Why new calls cannot be stored safely just now, in a sentence. None when all is well."""
        if cause := self.disk_trouble():
            return cause
        try:
            async with asyncio.timeout(1):
                refusal = await self.scripts.run("replicas/probe", {})
        except (StoreUnavailable, TimeoutError) as error:
            if isinstance(error.__cause__, StoreUnfit):
                return str(error.__cause__)
            # Any other error may name an address, and anyone can read this.
            refusal = str(error) if isinstance(error.__cause__, ResponseError) else None
            return _explained(refusal) if refusal else _UNREACHABLE
        return _explained(refusal) if refusal else self.scripts.unsafe

    async def aclose(self) -> None:
        try:
            await self.scripts.aclose()
        finally:
            self.witness.close()


def _explained(refusal: str) -> str:
    if refusal.startswith("OOM"):
        return "Redis is out of memory, so new calls are denied. Answers and the emergency stop still work."
    if refusal.startswith("MISCONF"):
        return f"Redis cannot write to its disk, which may be full: {refusal}"
    return f"Redis refuses writes: {refusal}"


@contextlib.asynccontextmanager
async def open_store(
    url: str, settings: AuditSettings, *, shared: bool = True, state_folder: Path | None = None
) -> AsyncIterator[Store]:
    """Raises StoreUnavailable or StoreUnfit. `shared` is false only when no other process can reach this Redis."""
    store = Store(url, settings, shared=shared)
    if state_folder:
        store.witness.remember_in(state_folder)
    async with contextlib.aclosing(store), Tasks() as tasks:
        try:
            await store.directory.reload()
        except StoreUnavailable as error:
            raise error.__cause__ if isinstance(error.__cause__, StoreUnfit) else error from None
        store.on_missed_news(lambda: tasks.spawn(persistently(store.directory.reload)))
        tasks.spawn(_keep_sweeping(store))
        tasks.spawn(_keep_telling_of_trouble(store))
        tasks.spawn(_keep_tending(store, settings))
        # Even with no other replica: it is what notices at once that Redis has gone.
        tasks.spawn(store.scripts.hear_other_replicas())
        if shared:
            tasks.spawn(_keep_following(store.scripts))
        yield store


async def persistently(step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step until the store is there for it."""
    while True:
        try:
            return await step()
        except StoreUnavailable:
            await asyncio.sleep(SWEEP_SECONDS)


class _Rest:
    """The pause between two rounds of a chore. It asks Redis nothing, and ends as soon as anything has happened."""

    def __init__(self, scripts: Scripts, shortest: float) -> None:
        self._scripts, self._shortest = scripts, shortest
        self._seen = scripts.activity

    async def take(self, longest: float, is_wanted: Callable[[], object] = lambda: False) -> None:
        ends_at = time.monotonic() + longest
        while True:
            await asyncio.sleep(self._shortest)
            if self._seen != self._scripts.activity or time.monotonic() >= ends_at or is_wanted():
                break
        self._seen = self._scripts.activity


async def _keep_following(scripts: Scripts) -> None:
    """Apart from the sweep, which an old primary that hangs would hold up."""
    rest = _Rest(scripts, SWEEP_SECONDS)
    while True:
        await rest.take(_FOLLOWING_REST_SECONDS, lambda: scripts.has_sentinels or not scripts.is_settled)
        await scripts.follow_primary()


async def _keep_tending(store: Store, settings: AuditSettings) -> None:
    """Apart from the sweep, so that a long or a damaged trail never keeps cards from ending."""
    rest = _Rest(store.scripts, SWEEP_SECONDS)
    while True:
        try:
            await store.audit.tend(settings.retention_days)
        except StoreUnavailable:
            await asyncio.sleep(10 * SWEEP_SECONDS)
        await rest.take(REST_SECONDS)


async def _keep_telling_of_trouble(store: Store) -> None:
    told: str | None = None
    rest, longest = _Rest(store.scripts, 2 * SWEEP_SECONDS), 0.0
    while True:
        await rest.take(0 if told else longest, lambda: store.scripts.unsafe or store.disk_trouble())
        longest = REST_SECONDS
        # The sweep tells of an outage.
        if (cause := await store.trouble()) not in (told, _UNREACHABLE):
            told = cause
            if cause:
                log.error("The store is in trouble", cause=cause)
            else:
                log.info("The store is well again")


async def _keep_sweeping(store: Store) -> None:
    was_up, rest = True, _Rest(store.scripts, SWEEP_SECONDS)
    while True:
        longest = 0.0
        try:
            await store.sweep()
            due_ms = await store.scripts.run("work/next_due", {})
            longest = REST_SECONDS if due_ms is None else min(due_ms / 1000, _OPEN_CARD_REST_SECONDS)
        except StoreUnavailable as error:
            if was_up:
                log.error("Redis is unavailable: gated calls are denied until it is back", error=str(error))
            was_up = False
        else:
            if not was_up:
                log.info("Redis is back")
            was_up = True
        await rest.take(longest, lambda: store.calls.has_abandoned or not store.scripts.is_settled)
