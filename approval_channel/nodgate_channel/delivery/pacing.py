"""Spaces out one bot's sends, so that it stays within the platform's limits and one chat holds up no other."""

import asyncio
import contextlib
import json
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from enum import IntEnum
from typing import NamedTuple, TypeVar

from nodgate.model.scene import Scene, SceneKind
from nodgate.quick_json import encode
from nodgate.store import StoreUnavailable, persistently
from nodgate.store.records import Memos
from nodgate.tasks import Tasks
from nodgate_channel.platform.adapter import Pace, Rate, RetryLater

T = TypeVar("T")

# Two requests can arrive closer together than they left.
_MARGIN = 1.05
_IDLE_LANES = 1000
# Each note holds all the sends that still count, so it is followed by a pause for each so many.
_SENDS_A_PAUSE, _PAUSE_SECONDS = 200, 0.1
# The most of a chat's allowance that each may use. The rest is kept for other callers, for edits, and for answers.
_ONE_CALLER, _NEW_MESSAGES, _ALL_BUT_ANSWERS = 0.75, 0.85, 0.9
# A window this short keeps nothing back from the rest of a card, since an answer would not wait long.
_BRIEF_SECONDS = 5


class Urgency(IntEnum):
    ANSWER = 0
    # A card of several messages has its buttons on the last, so once begun it is finished.
    REST_OF_CARD = 1
    NEW_CARD = 2
    NOTICE = 3
    EDIT = 4
    # A reply that anyone can cause.
    CHATTER = 5


_NEWS = (Urgency.REST_OF_CARD, Urgency.NEW_CARD, Urgency.NOTICE)


class _Claim(NamedTuple):
    urgency: Urgency
    # Whose card it is, for a new one, or who caused a reply.
    caller: str | None = None


class _Sent(NamedTuple):
    """A request, as another process can read it. Its times are in seconds since the epoch."""

    at: float
    counts_until: float
    chat: str
    is_private: bool
    urgency: int


class _Lane:
    """Lets one sender at a time through when the rates allow: the most urgent first, and callers in turn."""

    def __init__(self, rates: tuple[Rate, ...], *, is_shared_out: bool = False) -> None:
        self.rates, self.closed_until = rates, 0.0
        self.sent: deque[tuple[float, _Claim]] = deque(maxlen=max((rate.sends for rate in rates), default=0))
        self.memory = max((rate.seconds for rate in rates), default=0) * _MARGIN
        self._shared_out = rates if is_shared_out else ()
        # Whoever was last let through is last here.
        self._queues: dict[_Claim, deque[asyncio.Future[None]]] = {}
        self._taken = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_idle(self) -> bool:
        quiet_at = max(self.closed_until, self.sent[-1][0] + self.memory if self.sent else 0)
        return not (self._taken or self._queues) and time.monotonic() > quiet_at

    def is_open_to(self, claim: _Claim) -> bool:
        return not (self._taken or self._queues) and self._opens_at(claim) <= time.monotonic()

    async def enter(self, claim: _Claim) -> None:
        if self.is_open_to(claim):
            self._taken = True
            return
        turn = asyncio.get_running_loop().create_future()
        is_first = claim not in self._queues
        self._queues.setdefault(claim, deque()).append(turn)
        if is_first and not self._taken:
            self.leave()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        """The next sender is picked only when the lane opens, so that a late urgent one can still go first."""
        self._taken = False
        if self._timer:
            self._timer.cancel()
        now, soonest = time.monotonic(), math.inf
        for claim in sorted(self._queues, key=self._rank):
            queue = self._queues[claim]
            while queue and queue[0].cancelled():
                queue.popleft()
            if not queue:
                del self._queues[claim]
            elif (opens_at := self._opens_at(claim)) > now:
                soonest = min(soonest, opens_at)
            else:
                self._taken = True
                self._queues.pop(claim).popleft().set_result(None)
                if queue:
                    self._queues[claim] = queue
                return
        if self._queues:
            self._timer = asyncio.get_running_loop().call_later(max(soonest - now, 0.001), self.leave)

    def give_up_shares(self) -> None:
        self._shared_out = ()
        if not self._taken:
            self.leave()

    def _rank(self, claim: _Claim) -> float:
        """Where an allowance is too small to keep a send for edits, one goes first after a whole window of none."""
        is_overdue = claim.urgency is Urgency.EDIT and self._shared_out and 1 < len(self.sent) == self.sent.maxlen
        if is_overdue and all(each.urgency is not Urgency.EDIT for _, each in self.sent):
            return Urgency.NEW_CARD - 0.5
        return claim.urgency

    def _opens_at(self, claim: _Claim) -> float:
        full = [self.sent[-sends][0] + seconds * _MARGIN for sends, seconds in self.rates if len(self.sent) >= sends]
        for rate in self._shared_out if claim.urgency is not Urgency.ANSWER else ():
            if claim.urgency is not Urgency.REST_OF_CARD or rate.seconds > _BRIEF_SECONDS:
                full += self._shares_used(claim, rate)
        return max([self.closed_until, *full])

    def _shares_used(self, claim: _Claim, rate: Rate) -> Iterator[float]:
        """Until when each share of this rate that the claim draws on is used up."""
        window = rate.seconds * _MARGIN
        shares = [(_ALL_BUT_ANSWERS, [at for at, each in self.sent if each.urgency is not Urgency.ANSWER])]
        if claim.urgency in _NEWS:
            shares.append((_NEW_MESSAGES, [at for at, each in self.sent if each.urgency in _NEWS]))
        if claim.urgency is Urgency.CHATTER:
            # Spread over the window, or a flood of replies would close the chat to everything else until it has passed.
            if len(replies := [at for at, each in self.sent if each.urgency is Urgency.CHATTER]) > 1:
                yield min(replies[-1] + window / (rate.sends * _ALL_BUT_ANSWERS), replies[-2] + window)
        elif claim.caller:
            own = [at for at, each in self.sent if each == claim]
            shares.append((_ONE_CALLER, own))
            # From its third card on, a caller goes at the even pace, so that its lists fill up before they are sent.
            if len(own) > 1:
                yield min(own[-1] + window / rate.sends, own[-2] + window)
        for share, times in shares:
            # However few the sends, one is kept for answers.
            if len(times) >= (most := min(math.ceil(rate.sends * share), rate.sends - 1) or 1):
                yield times[-most] + window


class Pacer:
    def __init__(self, pace: Pace) -> None:
        self._pace, self._overall, self._edits = pace, _Lane(pace.overall), _Lane(pace.edits)
        self.is_paced = pace != Pace()
        self._lanes: dict[str, _Lane] = {}
        # When a request last succeeded.
        self.worked_at = 0.0
        self._recent: list[_Sent] = []
        self._has_sent = asyncio.Event()

    @contextlib.asynccontextmanager
    async def handed_on(self, memos: Memos, platform: str) -> AsyncIterator[None]:
        """A platform counts by bot. This goes on from what the last process spent, and notes its own for the next."""
        memo = f"pace:{platform}"
        async with Tasks() as tasks:
            if self.is_paced:
                if stored := await persistently(lambda: memos.get(memo)):
                    self._recall([_Sent(*each) for each in json.loads(stored)])
                tasks.spawn(self._keep_noting(memos, memo))
            yield

    def _recall(self, recent: list[_Sent]) -> None:
        own = set(self._recent)
        for sent in (each for each in recent if each not in own):
            # Another host's clock may be ahead.
            at, claim = time.monotonic() - max(0, time.time() - sent.at), _Claim(Urgency(sent.urgency))
            edits = [self._edits] if claim.urgency is Urgency.EDIT else []
            for lane in (self._lane_of(sent.chat, sent.is_private), self._overall, *edits):
                lane.sent.append((at, claim))
        self._recent = recent

    async def _keep_noting(self, memos: Memos, memo: str) -> None:
        """Beside the requests, which never wait for it: a note that is missed costs at most a pause."""
        while await self._has_sent.wait():
            self._has_sent.clear()
            now = time.time()
            # One from the future, after the clock has gone back, would hold up each new process until then.
            if recent := [each for each in self._recent if each.at <= now < each.counts_until]:
                self._recent, keep_ms = recent, math.ceil(1000 * (max(each.counts_until for each in recent) - now))
                with contextlib.suppress(StoreUnavailable):
                    await memos.put(memo, encode([tuple(each) for each in recent]), keep_ms)
                await asyncio.sleep(len(recent) // _SENDS_A_PAUSE * _PAUSE_SECONDS)

    async def turn(
        self,
        scene: Scene,
        urgency: Urgency,
        still_wanted: Callable[[], Awaitable[bool]] | None = None,
        caller: str | None = None,
    ) -> bool:
        """Waits until one request may go to this chat. One that is no longer wanted by then uses up nothing."""
        if not self.is_paced and self._is_clear(scene):
            return True
        claim = _Claim(urgency, caller)
        # Outside the chat's lane, where an edit that waits would hold up the new cards.
        if urgency is Urgency.EDIT and self._pace.edits:
            await self._edits.enter(claim)
            self._edits.sent.append((time.monotonic(), claim))
            self._edits.leave()
        lane = self._lane(scene)
        await lane.enter(claim)
        try:
            if still_wanted and not await still_wanted():
                return False
            await self._overall.enter(_Claim(urgency))
            for passed in (lane, self._overall):
                passed.sent.append((time.monotonic(), claim))
            self._overall.leave()
            self._note(scene, lane, urgency)
            return True
        finally:
            lane.leave()

    def give_up_shares(self) -> None:
        """At a stop no more commands come, so the last edits may use what was kept for their answers."""
        for lane in self._lanes.values():
            lane.give_up_shares()

    def would_wait(self, scene: Scene, caller: str) -> bool:
        """Whether this chat cannot take this caller's card now."""
        lane = self._lanes.get(scene.id)
        return lane is not None and not lane.is_open_to(_Claim(Urgency.NEW_CARD, caller))

    def hold(self, scene: Scene, seconds: float) -> None:
        """The platform has asked for a pause in this chat."""
        lane = self._lane(scene)
        lane.closed_until = max(lane.closed_until, time.monotonic() + seconds)

    async def heeding_limits(self, scene: Scene, request: Awaitable[T]) -> T:
        try:
            result = await request
        except RetryLater as limit:
            self.hold(scene, limit.seconds)
            raise
        self.worked_at = time.monotonic()
        return result

    def _note(self, scene: Scene, lane: _Lane, urgency: Urgency) -> None:
        if self.is_paced:
            now, edits = time.time(), self._edits.memory * (urgency is Urgency.EDIT)
            until = now + max(lane.memory, self._overall.memory, edits)
            self._recent.append(_Sent(now, until, scene.id, scene.kind is SceneKind.PRIVATE, int(urgency)))
            self._has_sent.set()

    def _is_clear(self, scene: Scene) -> bool:
        lane = self._lanes.get(scene.id)
        return lane is None or lane.is_idle

    def _lane(self, scene: Scene) -> _Lane:
        return self._lane_of(scene.id, scene.kind is SceneKind.PRIVATE)

    def _lane_of(self, chat: str, is_private: bool) -> _Lane:
        if chat not in self._lanes:
            if len(self._lanes) % _IDLE_LANES == 0:
                self._lanes = {each: lane for each, lane in self._lanes.items() if not lane.is_idle}
            rates = self._pace.private if is_private else self._pace.group
            self._lanes[chat] = _Lane(rates, is_shared_out=True)
        return self._lanes[chat]
