"""How long a turn may go on, and what people other than owners may use in a day or a minute from first use."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass

import structlog
from pydantic_ai.messages import ToolCallPart

from nodgate.model.identity import Account
from nodgate.model.scene import SceneKind, Trust
from nodgate.settings import DAY_MS
from nodgate.store import StoreUnavailable
from nodgate.store.records import Memos
from nodgate_bot.assistant.thinking.checkpoint import ToolOutcome, TurnSoFar, patiently
from nodgate_bot.assistant.thinking.transcript import identity
from nodgate_bot.assistant.turn import Ended, Ending, Turn
from nodgate_bot.config.assistant import ThinkingSettings, UsageQuota
from nodgate_channel.people.roster import Roster

log = structlog.get_logger()

_MINUTE_MS = 60_000
_STRANGERS = "tokens:strangers"
# A request with a whole private history. The quota says how many such can be under way at once.
_LARGE_REQUEST_TOKENS = 12_500


class TurnBudget:
    """One for a turn and its sub-agents. Each method may raise Ended."""

    def __init__(self, settings: ThinkingSettings, turn: Turn, standing: TurnSoFar) -> None:
        self._settings, self._rules, self._turn, self._standing = settings, settings.tool_budget, turn, standing
        self._now = asyncio.get_running_loop().time
        self._deadline, self._counted_until = asyncio.timeout(None), self._now()
        # Iterations in a row.
        self._failures = self._repeats = self._advances = 0
        self._last_calls: set[str] = set()
        self._exchanges: set[int] = set()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            async with self._deadline:
                self._keep_time()
                yield
        except TimeoutError:
            if not self._deadline.expired():
                raise
            raise Ended(Ending.OUT_OF_BUDGET) from None

    @contextlib.contextmanager
    def waiting_for_a_person(self) -> Iterator[None]:
        self._keep_time()
        self._deadline.reschedule(None)
        self._turn.cards_waiting += 1
        try:
            yield
        finally:
            self._turn.cards_waiting -= 1
        self._counted_until = self._now()
        self._keep_time()

    def begin_iteration(self) -> None:
        if self._turn.unattended:
            self._check_tokens()
        elif not self._turn.interactive and self._standing.iterations >= self._iteration_limit():
            self._extend()
        self._standing.iterations += 1
        self._keep_time()

    def begin_call(self) -> None:
        self._keep_time()
        if self._turn.unattended:
            self._check_tokens()
            if self._standing.tool_calls >= self._settings.unattended_budget.max_tool_calls:
                raise Ended(Ending.OUT_OF_BUDGET)

    def end_iteration(self, parts: Sequence[ToolCallPart], outcomes: Sequence[ToolOutcome]) -> None:
        calls = [identity(part) for part in parts]
        exchanges = set(map(hash, zip(calls, outcomes, strict=True)))
        # Going back to an earlier call is a repeat only if it also tells nothing new.
        is_repeat = set(calls) == self._last_calls or exchanges <= self._exchanges
        is_failure = all(outcome.kind != "success" for outcome in outcomes)
        self._last_calls = set(calls)
        self._exchanges |= exchanges
        self._failures = self._failures + 1 if is_failure else 0
        self._repeats = self._repeats + 1 if is_repeat else 0
        # Before this iteration counts: a turn that has outlived its first limit keeps the longer one.
        self._keep_time()
        self._advances = 0 if is_failure or is_repeat else self._advances + 1
        if self._failures >= self._rules.max_failures or self._repeats >= self._rules.max_repeats:
            raise Ended(Ending.STALLED)

    def _check_tokens(self) -> None:
        if self._standing.input_tokens + self._standing.output_tokens >= self._settings.unattended_budget.max_tokens:
            raise Ended(Ending.OUT_OF_BUDGET)

    def _iteration_limit(self) -> int:
        first = self._settings.max_iterations
        return max(first, min(first + self._standing.extensions * self._rules.extend_by, self._rules.max_iterations))

    def _extend(self) -> None:
        if not self._earns_more or self._standing.iterations >= self._rules.max_iterations:
            raise Ended(Ending.OUT_OF_BUDGET)
        self._standing.extensions += 1
        self._standing.has_more_time = True

    @property
    def _earns_more(self) -> bool:
        return self._rules.extend_by > 0 and self._advances >= self._rules.progress_window

    def _time_limit_ms(self) -> int | None:
        if self._turn.unattended:
            return self._settings.unattended_budget.timeout_ms
        if self._turn.interactive:
            return None
        has_more = self._standing.has_more_time or self._earns_more
        return max(self._settings.timeout_ms, self._rules.max_timeout_ms if has_more else 0)

    def _keep_time(self) -> None:
        now, standing = self._now(), self._standing
        standing.seconds += now - self._counted_until
        self._counted_until = now
        standing.has_more_time |= self._earns_more and standing.seconds * 1000 >= self._settings.timeout_ms
        limit_ms = self._time_limit_ms()
        # A tool may have swallowed the cancellation.
        if self._deadline.expired() or (limit_ms and standing.seconds * 1000 >= limit_ms):
            raise Ended(Ending.OUT_OF_BUDGET)
        self._deadline.reschedule(limit_ms and now + limit_ms / 1000 - standing.seconds)


@dataclass(slots=True)
class Cost:
    """Of one request. Its maker corrects `tokens` once that is known."""

    tokens: int = 0


class Strangers:
    """The one quota of all who are neither owner, trusted nor approver, so that more accounts gain nothing."""

    def __init__(self, memos: Memos, roster: Roster, limit: int) -> None:
        self._memos, self._roster, self._limit = memos, roster, limit
        # A reply's length cannot be paid for in advance, so few are awaited at once.
        self._under_way = asyncio.Semaphore(max(1, limit // _LARGE_REQUEST_TOKENS))

    def share_of(self, turn: Turn) -> float:
        """How much of the turn's cost is theirs."""
        if not self._limit or turn.trust is not Trust.GROUP_MEMBER:
            return 0
        roster, platform, senders = self._roster, turn.scene.platform, {line.sender.id for line in turn.lines}
        unknown = senders - {*roster.approvers(platform), *roster.escalated_to(platform)}
        return sum(roster.trust(Account(platform, each)) is Trust.GROUP_MEMBER for each in unknown) / len(senders)

    @contextlib.asynccontextmanager
    async def paying_ahead(self, cost: Cost) -> AsyncIterator[None]:
        """So a request counts while it is under way on any replica, and when it is cut off. Raises Ended."""
        async with self._under_way:
            paid = cost.tokens
            if await patiently(lambda: self._memos.count(_STRANGERS, DAY_MS, paid)) - paid >= self._limit:
                await self.charge(-paid)
                log.warning("a stranger was turned away: see assistant.usage_quota.stranger_tokens_per_day")
                raise Ended(Ending.OVER_QUOTA)
            try:
                yield
            finally:
                await self.charge(cost.tokens - paid)

    async def charge(self, tokens: int) -> None:
        if tokens:
            with contextlib.suppress(StoreUnavailable):
                await self._memos.count(_STRANGERS, DAY_MS, tokens)


class Quota:
    def __init__(self, memos: Memos, limits: UsageQuota, strangers: Strangers, turn: Turn) -> None:
        self._memos, scene = memos, turn.scene
        self._strangers, self._strangers_share = strangers, strangers.share_of(turn)
        applies = turn.trust is not Trust.OWNER
        in_group = applies and scene.kind not in (SceneKind.PRIVATE, SceneKind.SERVICE)
        self._turns, self._max_turns = f"turns:{scene.key}", limits.group_turns_per_minute if in_group else 0
        people = sorted({f"tokens:user:{scene.platform}:{line.sender.id}" for line in turn.lines}) if applies else []
        group = [f"tokens:group:{scene.key}"] if in_group else []
        # Each is the counters that share the turn's cost, and their limit.
        purses = [(people, limits.user_tokens_per_day), (group, limits.group_tokens_per_day)]
        self._purses = [(counters, limit) for counters, limit in purses if counters and limit]

    async def count_turn(self) -> None:
        if self._max_turns and await patiently(lambda: self._memos.count(self._turns, _MINUTE_MS)) > self._max_turns:
            raise Ended(Ending.OVER_QUOTA)

    @contextlib.asynccontextmanager
    async def request(self, estimate: Callable[[], int]) -> AsyncIterator[Cost]:
        """Around one request to the model. `estimate` is what it costs if it is cut off. Raises Ended."""
        await self._check_tokens()
        cost, is_strangers = (
            Cost(estimate() if self._purses or self._strangers_share else 0),
            self._strangers_share == 1,
        )
        async with self._strangers.paying_ahead(cost) if is_strangers else contextlib.nullcontext():
            try:
                yield cost
            finally:
                # The response is paid for, and still worth having.
                with contextlib.suppress(StoreUnavailable):
                    await self._charge(cost.tokens)
                # Strangers cannot silence someone known by being in their merged turn.
                if not is_strangers:
                    await self._strangers.charge(math.ceil(cost.tokens * self._strangers_share))

    async def _check_tokens(self) -> None:
        """One sender of a merged turn cannot silence the others by being out of tokens."""
        for counters, limit in self._purses:
            if min(await asyncio.gather(*map(self._used, counters))) >= limit:
                raise Ended(Ending.OVER_QUOTA)

    async def _charge(self, tokens: int) -> None:
        for counters, _ in self._purses:
            share = math.ceil(tokens / len(counters))
            await asyncio.gather(*(self._memos.count(counter, DAY_MS, share) for counter in counters))

    async def _used(self, counter: str) -> int:
        return int(await patiently(lambda: self._memos.get(counter)) or 0)
