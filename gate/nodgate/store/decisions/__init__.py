"""The index that finds a card's events by the beginnings of its terms. It holds nothing that the trail does not.

Decisions are numbered as they were asked, in segments of at most a day. A segment has a record for each, which is the
ids of its events, and runs of terms (see runs.py). tend_trail.lua drops a segment when the trail has dropped its cards.
Nothing here is on the way of a call: the trail is read in batches, and a search first reads what is left.
"""

import asyncio
import bisect
import contextlib
from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nodgate import quick_json
from nodgate.quick_json import present
from nodgate.settings import DAY_MS
from nodgate.store.audit import Audit, Event, Timeline
from nodgate.store.decisions.matching import LOOK_UPS_A_STEP, Condition, Matcher
from nodgate.store.decisions.runs import MOST_PLACES, Turns, read_pages, write_pages
from nodgate.store.errors import StoreUnavailable
from nodgate.store.scripts import Scripts

REQUESTED = "tool_approval_requested"
_EVENTS_A_READ, _READS_A_BATCH, _BYTES_A_BATCH = 128, 8, 1_000_000
# In characters. A segment's runs are merged in one step.
_LARGEST_SEGMENT = 2_000_000
_MOST_RUNS_IN_NEWEST, _MOST_RUNS_IN_OLDER = 8, 2
# They hold callers up for about half a millisecond.
_DECISIONS_A_READ = 26
# The trail is indexed when this replica has taken so many steps, in a quiet tick or else after several.
_TICK_SECONDS, _STEPS_TO_INDEX, _MOST_BUSY_TICKS = 3.0, 1000, 10
_PATIENCE_SECONDS = 15

# Gives the terms of one card's events.
Describe = Callable[[list[Event]], Awaitable[Iterable[str]]]


class StillIndexing(StoreUnavailable):
    """A long trail is being read for the first time."""


class Wanted(NamedTuple):
    conditions: Sequence[Condition] = ()
    since_ms: int | None = None
    until_ms: int | None = None


@dataclass(slots=True)
class _Segment:
    # The number of its first decision.
    id: int
    # Of the ids of its first and last decisions' first events.
    first_ms: int
    last_id: str = ""
    count: int = 0
    size: int = 0
    runs: list[int] = field(default_factory=list)

    def has_room_at(self, ms: int) -> bool:
        return self.count < MOST_PLACES and self.size < _LARGEST_SEGMENT and self.first_ms // DAY_MS == ms // DAY_MS


@dataclass(slots=True)
class _Change:
    segment: _Segment
    terms: dict[str, int] = field(default_factory=dict)
    # Each has a place, a card's id, and the ids of its events.
    records: list[tuple[int, str, str]] = field(default_factory=list)
    dropped_runs: list[int] = field(default_factory=list)


class _State(NamedTuple):
    version: int
    # The id of the last event that has been read.
    seen: str
    # Oldest first.
    segments: list[_Segment]
    timeline: Timeline


def is_step(kind: str, reason: str) -> bool:
    """Whether an event that names a card is a part of its decision."""
    return kind == "tool_approval" or reason == "tool_result"


class DecisionIndex:
    def __init__(self, scripts: Scripts, audit: Audit, describe: Describe) -> None:
        self._scripts, self._audit, self._describe = scripts, audit, describe
        self._writing = asyncio.Lock()

    async def search(
        self, want: Callable[[], Wanted], before: int | None, first: int
    ) -> AsyncGenerator[tuple[int, list[Event]]]:
        """Each match's number and events, newest first, of which `first` are likely to be used.

        `want` is called once the trail has been read, since that may teach names.
        """
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                state = await self._catch_up()
        except TimeoutError:
            raise StillIndexing("the trail is still being indexed") from None
        low, high = await self._bounds(state, wanted := want())
        high = high if before is None else min(high, before)
        segments = [each for each in reversed(state.segments) if low < each.id + each.count and each.id < high]
        matcher = Matcher(self._scripts, wanted.conditions)
        # The newest often has a whole page.
        step = 1
        while segments:
            some, segments = segments[:step], segments[step:]
            step = min(4 * step, LOOK_UPS_A_STEP)
            numbers = []
            for segment, bits in zip(some, await matcher.places([each.id for each in some]), strict=True):
                bits &= (1 << min(segment.count, high - segment.id)) - (1 << max(0, low - segment.id))
                while bits:
                    numbers.append(segment.id + (place := bits.bit_length() - 1))
                    bits ^= 1 << place
                    if len(numbers) in (first, _DECISIONS_A_READ):
                        first -= len(numbers)
                        for found in await self._read(numbers, state.timeline):
                            yield found
                        numbers = []
            for found in await self._read(numbers, state.timeline):
                yield found

    async def keep_up(self) -> None:
        """Runs until cancelled. It asks Redis nothing while little happens."""
        indexed_at, last_tick, busy_ticks = -_STEPS_TO_INDEX, self._scripts.activity, 0
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            activity = self._scripts.activity
            is_busy, last_tick = activity - last_tick > _STEPS_TO_INDEX, activity
            busy_ticks += is_busy
            if activity - indexed_at >= _STEPS_TO_INDEX and (not is_busy or busy_ticks > _MOST_BUSY_TICKS):
                with contextlib.suppress(StoreUnavailable):
                    await self.tend()
                    indexed_at, busy_ticks = activity, 0

    async def tend(self) -> None:
        """Indexes the whole trail, and merges runs where there are many."""
        is_behind: bool | None = True
        while is_behind:
            async with self._writing:
                is_behind = await self._take_batch(await self._look())
                while await self._merge(await self._look()):
                    pass

    async def _catch_up(self) -> _State:
        while True:
            async with self._writing:
                state = await self._look()
                if (is_behind := await self._take_batch(state)) is None:
                    return state
                if not is_behind:
                    state = await self._look()
                    # Searches alone can make many small runs.
                    return await self._look() if await self._merge(state) else state

    async def _look(self) -> _State:
        found, timeline = await asyncio.gather(self._scripts.run("decisions/look", {}), self._audit.timeline())
        segments = sorted((_Segment(**each) for each in quick_json.loads(found["segments"])), key=lambda each: each.id)
        return _State(found["version"], found["seen"], segments, timeline)

    async def _bounds(self, state: _State, wanted: Wanted) -> tuple[int, int]:
        """The first number that may be within the times, and the one after the last."""

        async def first_from(ms: int) -> int:
            if not (at := bisect.bisect_left(state.segments, ms, key=lambda each: each.first_ms)):
                return 0
            segment = state.segments[at - 1]
            arguments = {"segment": segment.id, "count": segment.count, "ms": ms}
            return segment.id + int(await self._scripts.run("decisions/place", arguments))

        if not (state.segments and (spans := state.timeline.spans(wanted.since_ms, wanted.until_ms))):
            return 0, 0
        low = 0 if wanted.since_ms is None else await first_from(spans[-1][0])
        newest = state.segments[-1]
        return low, newest.id + newest.count if wanted.until_ms is None else await first_from(spans[0][1] + 1)

    async def _read(self, numbers: Sequence[int], timeline: Timeline) -> list[tuple[int, list[Event]]]:
        """Leaves out those that the trail has dropped."""
        found: list[tuple[int, list[Event]]] = []
        while numbers:
            places = [(each - each % MOST_PLACES, each % MOST_PLACES) for each in numbers[:_DECISIONS_A_READ]]
            read = await self._scripts.run("decisions/read", {"places": places})
            for number, rows in zip(numbers, read, strict=False):
                found += [(number, [timeline.event("d", *row) for row in rows])] if rows else []
            numbers = numbers[len(read) :]
        return found

    async def _take_batch(self, state: _State) -> bool | None:
        """Whether more may be left. None if there was nothing to take."""
        by_card, seen, is_full = await self._unread(state)
        if seen == state.seen:
            return None
        changes: dict[int, _Change] = {}
        numbered = await self._continued(by_card, state.timeline)
        numbered += [
            (self._number(state, each[0]), each) for each in by_card.values() if each[0]["reason"] == REQUESTED
        ]
        segments, turns = {each.id: each for each in state.segments}, Turns()
        for number, events in numbered:
            # Another replica may have written since the look, and then this batch is refused.
            if segment := segments.get(number - (place := number % MOST_PLACES)):
                change = changes.get(segment.id) or changes.setdefault(segment.id, _Change(segment))
                change.records.append((place, events[0]["card_id"], " ".join(each["id"][:-2] for each in events)))
                terms, bit = change.terms, 1 << place
                for count, term in enumerate(await self._describe(events)):
                    terms[term] = terms[term] | bit if term in terms else bit
                    if not count % 1024:
                        await turns.give_way()
        return not await self._write(state, changes.values(), seen) or is_full

    async def _unread(self, state: _State) -> tuple[dict[str, list[Event]], str, bool]:
        """A batch of steps by their cards, the last id that was read, and whether the batch is full."""
        by_card: dict[str, list[Event]] = defaultdict(list)
        seen, size, turns = state.seen, 0, Turns()
        for _ in range(_READS_A_BATCH):
            rows = await self._scripts.command("XRANGE", "audit:decisions", f"({seen}", "+", "COUNT", _EVENTS_A_READ)
            for entry_id, fields in rows:
                seen, size = entry_id.decode(), size + len(fields[13])
                if fields[7] and is_step(fields[1].decode(), fields[5].decode()):
                    event = state.timeline.event(
                        "d", seen, *(each.decode(errors="surrogatepass") for each in fields[1::2])
                    )
                    # An id can be used anew once its card is gone.
                    if event["reason"] == REQUESTED and event["card_id"] in by_card:
                        by_card[event["id"]] = by_card.pop(event["card_id"])
                    by_card[event["card_id"]].append(event)
                    await turns.give_way()
                if size > _BYTES_A_BATCH:
                    return by_card, seen, True
            if len(rows) < _EVENTS_A_READ:
                return by_card, seen, False
        return by_card, seen, True

    async def _continued(self, by_card: Mapping[str, list[Event]], timeline: Timeline) -> list[tuple[int, list[Event]]]:
        """The decisions that began in an earlier batch, each with all its events."""
        if not (later := [events for events in by_card.values() if events[0]["reason"] != REQUESTED]):
            return []
        asked = (self._scripts.command("ZSCORE", "decisions:numbers", each[0]["card_id"]) for each in later)
        scores = await asyncio.gather(*asked)
        news = {int(float(score)): events for score, events in zip(scores, later, strict=True) if score is not None}
        return [(number, events + news[number]) for number, events in await self._read(list(news), timeline)]

    def _number(self, state: _State, request: Event) -> int:
        ms, last = int(request["id"].partition("-")[0]), state.segments[-1] if state.segments else None
        if not (last and last.has_room_at(ms)):
            state.segments.append(last := _Segment(last.id + MOST_PLACES if last else 0, ms))
        last.count, last.last_id = last.count + 1, request["id"][:-2]
        return last.id + last.count - 1

    async def _merge(self, state: _State) -> bool:
        """Makes one run of a segment's many. False if none has many."""
        for segment in state.segments:
            if len(segment.runs) > (_MOST_RUNS_IN_NEWEST if segment is state.segments[-1] else _MOST_RUNS_IN_OLDER):
                # A first run that is far larger than the rest stays as it is.
                keys = [f"decisions:{segment.id}:run:{name}" for name in segment.runs]
                sizes = await asyncio.gather(*(self._scripts.command("ZCARD", key) for key in keys))
                kept = int(sizes[0] > 4 * sum(sizes[1:]))
                change = _Change(segment, dropped_runs=segment.runs[kept:])
                for key in keys[kept:]:
                    pages = [each.decode() for each in await self._scripts.command("ZRANGE", key, 0, -1)]
                    segment.size -= sum(map(len, pages))
                    await read_pages(pages, change.terms)
                del segment.runs[kept:]
                await self._write(state, [change], None)
                return True
        return False

    async def _write(self, state: _State, changes: Iterable[_Change], seen: str | None) -> bool:
        described: list[dict[str, Any]] = []
        blobs: list[str] = []
        for change in changes:
            blobs += (pages := await write_pages(change.terms))
            change.segment.runs.append(state.version)
            change.segment.size += sum(map(len, pages))
            kept = {"segment": change.segment, "records": change.records, "dropped_runs": change.dropped_runs}
            described.append(kept | {"pages": len(pages)})
        arguments = present(version=state.version, seen=seen, changes=described)
        return bool(await self._scripts.run("decisions/write", arguments, *blobs))
