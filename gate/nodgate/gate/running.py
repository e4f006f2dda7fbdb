"""The one way from a call to its single run: ask, wait, spend, begin once, run, report."""

import asyncio
import contextlib
import dataclasses
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from enum import Enum, auto
from typing import Protocol, TypeVar

from nodgate.gate.case import call_key
from nodgate.gate.deciding import Gate, Hangup
from nodgate.gate.phrasing import phrase
from nodgate.model.arguments import Files, changed_script
from nodgate.model.call import Call
from nodgate.model.card import Result
from nodgate.store import StoreUnavailable, persistently
from nodgate.store.calls import Beginning, Outcome
from nodgate.store.errors import NotSafeYet
from nodgate.verdict import Reason, Verdict

T = TypeVar("T")

_ASK_AGAIN_SECONDS = 1


class Retry(Protocol):
    def __call__(self, step: Callable[[], Awaitable[T]], /) -> Awaitable[T]: ...


class GateClosed(asyncio.CancelledError):
    """The process is stopping, and the card stays for the next one. A cancellation, so that nobody marks work done."""


class RunStatus(Enum):
    RAN = auto()
    # It surely did not run, and `Run.verdict` says why.
    REFUSED = auto()
    # It was cut short, and may have taken effect. It never runs again.
    UNKNOWN = auto()
    # Another replica waited too, and began it first. That one reports.
    TAKEN = auto()


class Run:
    """One call that this service itself carries out. Made again after a restart, it takes the same call up.

    `once` is the whole way. `ask` and `wait` are its first steps, for those who have something to say in between.
    Each may raise CallConflict or GateClosed.
    """

    # The latest, from the first step on.
    verdict: Verdict

    def __init__(
        self,
        gate: Gate,
        call: Call,
        *,
        waits_for_store: bool = False,
        retry: Retry = persistently,
        is_wanted: Callable[[Verdict | None], bool] | None = None,
    ) -> None:
        """An outage denies a call that has no card yet, unless `waits_for_store`. Every other step goes by `retry`.

        The call is withdrawn as soon as `is_wanted` says no. It is given the pending verdict, once there is one.
        """
        if not call.call_id:
            raise ValueError("a call needs an id of its own to run once")
        self.call = call
        self._call_id = call.call_id
        self._key = call_key(call.caller, call.call_id)
        self._gate = gate
        self._calls = gate.store.calls
        self._waits_for_store = waits_for_store
        self._retry = retry
        self._is_wanted = is_wanted
        self._has_asked = False
        # Its verdict had been given before this run asked, so whoever heard it then may be dead.
        self._came_late = False

    @property
    def was_allowed(self) -> bool:
        """Now or earlier: an allow is repeated only briefly, and never after a failover."""
        return self.verdict.allowed or (self.verdict.reason == Reason.ALREADY_USED and self.verdict.replayed)

    async def has_begun(self) -> bool:
        """Here or anywhere. Known for longer than the call itself is."""
        return await self._retry(lambda: self._calls.has_begun(self._key))

    async def ask(self) -> Verdict:
        """Raises the card, if it takes one, and waits for nobody."""
        if not self._has_asked:
            is_wanted = not self._is_wanted or self._is_wanted(None)
            self.verdict = await (self._check(wait_ms=0) if is_wanted else self._give_up(None))
            self._has_asked = True
            self._came_late = self.verdict.replayed
        return self.verdict

    async def wait(self, on_pending: Callable[[Verdict], Awaitable[object]] | None = None) -> Verdict:
        """The final verdict, after any number of pending ones. Being cancelled leaves the card."""
        await self.ask()
        while self.verdict.decision == "pending":
            if self._gate.is_closed:
                raise GateClosed
            if self._is_wanted and not self._is_wanted(self.verdict):
                self.verdict = await self._give_up(self.verdict)
                continue
            if on_pending:
                await on_pending(self.verdict)
            self.verdict = await self._check(hangup=self._until_unwanted if self._is_wanted else None)
        return self.verdict

    async def once(
        self,
        action: Callable[[], Awaitable[Result]],
        *,
        only_reads: bool = False,
        agrees: Callable[[], Awaitable[bool]] | None = None,
        gather: Callable[[], Files] | None = None,
        alone: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
        if_unknown: Callable[[], Awaitable[Result]] | None = None,
    ) -> RunStatus:
        """Does the action if the call is allowed and nobody has begun it, and reports the result.

        What `only_reads` is not marked, and may be done again. `agrees` asks the feature's own record whether it is
        still to begin. `gather` looks at the call's files anew, and `alone` keeps other calls off them meanwhile.
        `if_unknown` says what can be learnt of a run that was cut short.
        """
        verdict = await self.wait()
        if not self.was_allowed:
            return RunStatus.REFUSED
        beginning = Beginning.FIRST if only_reads else await self._begin(agrees)
        if beginning is Beginning.TAKEN and not self._came_late:
            return RunStatus.TAKEN
        if beginning is not Beginning.FIRST or not verdict.allowed:
            await self.report(await if_unknown() if if_unknown else Result())
            return RunStatus.UNKNOWN
        # A call that is ahead of it in the queue could still rewrite a script.
        async with alone() if verdict.scripts else nullcontext():
            if (refusal := await self._changed_script(gather)) is not None:
                self.verdict = refusal
            result = await action() if refusal is None else Result(False, refusal.message)
        await self.report(result)
        return RunStatus.RAN if refusal is None else RunStatus.REFUSED

    async def report(self, result: Result) -> None:
        await report(self._gate, self.call.caller, self._call_id, result, self._retry)

    async def _check(self, wait_ms: int | None = None, hangup: Hangup | None = None) -> Verdict:
        while True:
            verdict = await self._gate.check(self.call, wait_ms, hangup)
            # With a card's id it is final, as when a spend could not be confirmed and was forfeited.
            if verdict.reason != Reason.STORE_UNAVAILABLE or verdict.card_id or not self._waits_for_store:
                return verdict
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _until_unwanted(self) -> None:
        while self._is_wanted and self._is_wanted(self.verdict):  # noqa: ASYNC110 - there is no event for it
            await asyncio.sleep(_ASK_AGAIN_SECONDS)

    async def _give_up(self, pending: Verdict | None) -> Verdict:
        told = await self._retry(lambda: self._gate.withdraw(self.call.caller, self._call_id))
        if told is not None and told.reason != Reason.WITHDRAWN:
            # The answer came first. Only `check` says which scripts an allow depends on.
            return await self._check(wait_ms=0) if told.allowed else told
        card_id, unreached = (None, False) if pending is None else (pending.card_id, pending.unreached)
        return phrase(Outcome("deny", Reason.WITHDRAWN, card_id, unreached=unreached), self._call_id)

    async def _begin(self, agrees: Callable[[], Awaitable[bool]] | None) -> Beginning:
        by = secrets.token_hex(8)
        has_card = self.verdict.card_id is not None
        is_read = self.verdict.reason == Reason.SAFE_ALLOWED

        async def mark() -> Beginning:
            try:
                return await self._calls.begin(self._key, by, has_card=has_card, is_read=is_read)
            except NotSafeYet as error:
                # What is read-only goes on while a Redis replica is stalled.
                if not is_read:
                    raise
                return Beginning(error.result)

        beginning = await self._retry(mark)
        if beginning is Beginning.TAKEN or not agrees:
            return beginning
        # After the marker: an older version writes only that record, and then asks for the allow that the marker ends.
        if not await agrees():
            return Beginning.TAKEN
        # That may have waited out an outage, in which a stop came or the allow grew old.
        return await self._retry(mark) if beginning is Beginning.FIRST else beginning

    async def _changed_script(self, gather: Callable[[], Files] | None) -> Verdict | None:
        if not self.verdict.scripts:
            return None
        before = {path: dataclasses.asdict(fact) for path, fact in self.call.files.items()}
        return await asyncio.to_thread(changed_script, self.verdict, before, gather)


async def report(gate: Gate, caller: str, call_id: str, result: Result, retry: Retry = persistently) -> None:
    """A report that `retry` gives up on leaves the card without a result, and changes nothing else."""
    with contextlib.suppress(StoreUnavailable):
        await retry(lambda: gate.report(caller, call_id, result))
