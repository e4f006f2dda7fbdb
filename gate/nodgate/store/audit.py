"""The audit trail: one stream of decisions, and a bounded one for routine events."""

import asyncio
import bisect
import itertools
import json
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import structlog

from nodgate import quick_json
from nodgate.model.card import Actor
from nodgate.model.scene import Scene
from nodgate.quick_json import encode, present
from nodgate.settings import DAY_MS
from nodgate.store.scripts import AUDITED, Scripts
from nodgate.times import iso

log = structlog.get_logger()

_STREAMS = {"d": "audit:decisions", "r": "audit:routine"}
EVENT_ID = re.compile(r"([0-9]{1,15})-([0-9]{1,9})-([dr])")
HOUR_MS = 3_600_000
# The largest that the index can hold.
_LAST_SEQUENCE = 2**32 - 1
# Callers get their turn between two blocks of the index, and between two reads of a long page.
_PAUSE_SECONDS, _EVENTS_A_READ = 0.002, 128
_MOST_FURTHER_READS = 80
# After a downtime, or a leap of the clock, the trail ages by a day for each hour that a replica runs.
_CATCH_UP, _AGEING_SECONDS = 24, 60

# Milliseconds, sequence number and stream: the order of the whole trail.
_Position = tuple[int, int, str]
_Entry = tuple[_Position, tuple[str, ...]]
# Rows of an id and its values, and the id to go on from, if any.
_Step = tuple[list[list[str]], str]
# The events that one script wrote, and its news by topic.
_Audited = tuple[list[dict[str, Any]], list[tuple[str, Any]]]
# The latest that the index can hold.
LAST_MS = 2**47

Event = dict[str, Any]


class _Stretch(NamedTuple):
    """The ids between two steps back of the clock, in milliseconds."""

    first: int
    last: int
    # By how much they are ahead of their events' times.
    offset: int


class Timeline:
    def __init__(self, listed: list[bytes]) -> None:
        self._stretches, first, offset = [], 0, 0
        for row in listed:
            next_id, offset_within, offset = map(int, row.split()[:3])
            self._stretches.append(_Stretch(first, next_id - 1, offset_within))
            first = next_id
        self._stretches.append(_Stretch(first, LAST_MS, offset))
        self._ends = [each.last for each in self._stretches]

    def spans(self, since_ms: int | None, until_ms: int | None) -> list[tuple[int, int]]:
        """The first and last millisecond of each run of ids whose events are within these times, newest first."""
        spans: list[tuple[int, int]] = []
        for first, last, offset in reversed(self._stretches):
            start = first if since_ms is None else max(first, since_ms + offset)
            end = last if until_ms is None else min(last, until_ms + offset)
            if start <= end:
                spans.append((start, spans.pop()[1] if spans and spans[-1][0] == end + 1 else end))
        return spans

    def event(self, stream: str, entry_id: str, *fields: str) -> Event:
        """Reads an entry of a stream, and dates it."""
        kind, outcome, reason, card_id, actor_id, about, payload, extra = fields
        subject, ms = quick_json.loads(about), int(entry_id.partition("-")[0])
        return {
            "id": f"{entry_id}-{stream}",
            "ts": iso(ms - self._stretches[bisect.bisect_left(self._ends, ms)].offset),
            "kind": kind,
            "outcome": outcome,
            "reason": reason,
            "platform": subject.get("platform"),
            "scene_id": subject.get("scene_id"),
            "user_id": subject.get("user_id"),
            "turn_id": subject.get("turn_id"),
            "card_id": card_id or None,
            "actor_id": actor_id or None,
            "payload": present(tool=subject.get("tool")) | json.loads(payload) | quick_json.loads(extra),
        }


@dataclass(frozen=True, slots=True)
class AuditQuery:
    card_id: str | None = None
    scene_id: str | None = None
    tool: str | None = None
    actor_id: str | None = None
    kind: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None


class AuditPage(NamedTuple):
    events: list[dict[str, Any]]
    next: str | None


def about(scene: Scene, user_id: str | None = None, turn_id: str | None = None, tool: str | None = None) -> str:
    return encode(present(platform=scene.platform, scene_id=scene.id, user_id=user_id, turn_id=turn_id, tool=tool))


def event(
    kind: str,
    outcome: str,
    reason: str,
    *,
    actor: Actor | None = None,
    scene: Scene | None = None,
    card_id: str | None = None,
    routine: bool = False,
    **payload: str | None,
) -> dict[str, Any]:
    """An event that is not a step in a card's or a call's life. The payload must be masked already."""
    return present(
        kind=kind,
        outcome=outcome,
        reason=reason,
        actor_id=actor and actor.id,
        about=scene and about(scene),
        card_id=card_id,
        routine=routine,
        extra=present(channel=actor and actor.via, **payload),
    )


def unwatched(written: asyncio.Future[Any], kind: str, reason: str, about: str | None) -> None:
    """Nobody waits for this event to be written, so the log keeps it if Redis cannot."""

    def log_if_lost(written: asyncio.Future[Any]) -> None:
        if error := written.exception():
            log.warning(kind, reason=reason, not_audited=str(error), **json.loads(about or "{}"))

    written.add_done_callback(log_if_lost)


class Audit:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self._aged_at = time.monotonic()

    def add(self, event: dict[str, Any]) -> None:
        written = self._scripts.run("trail/audit", {"event": event}, linger=True)
        unwatched(written, event["kind"], event["reason"], event.get("about"))

    async def write(self, event: dict[str, Any]) -> None:
        """Unlike `add`, it waits for Redis. Raises StoreUnavailable."""
        await self._scripts.run("trail/audit", {"event": event})

    def on_card_outcome(self, listener: Callable[[str, int | None], None]) -> None:
        """For this replica's own steps only: the outcome and, for an answer, how many milliseconds it took."""

        def hear(audited: _Audited) -> None:
            events, news = audited
            for each in events:
                if each["kind"] == "tool_approval":
                    is_answer = each["outcome"] in ("approved", "denied")
                    listener(each["outcome"], _answered_after(each["card_id"], news) if is_answer else None)

        self._scripts.listen(AUDITED, hear)

    def on_failed_delivery(self, listener: Callable[[str], None]) -> None:
        """For this replica's own steps only: the platform whose chat refused a card or a notice."""

        def hear(audited: _Audited) -> None:
            for each in audited[0]:
                if each["kind"] == "delivery" and each["outcome"] == "failed":
                    listener(_destination(each))

        self._scripts.listen(AUDITED, hear)

    async def timeline(self) -> Timeline:
        return Timeline(await self._scripts.command("LRANGE", "audit:stretches", 0, -1))

    async def page(self, query: AuditQuery, cursor: str | None = None, limit: int = 100) -> AuditPage:
        """Newest first. The cursor is an event's id."""
        match = EVENT_ID.fullmatch(cursor or "")
        before = (int(match[1]), int(match[2]), match[3]) if match else None
        timeline = await self.timeline()
        spans, terms = timeline.spans(query.since_ms, query.until_ms), _terms(query)
        found = await asyncio.gather(*(self._search(stream, spans, terms, before, limit + 1) for stream in _STREAMS))
        entries = sorted((entry for entries in found for entry in entries), key=lambda entry: entry[0], reverse=True)
        events = await self._whole(entries[:limit], timeline)
        return AuditPage(events, events[-1]["id"] if len(entries) > limit else None)

    async def page_of(
        self, keep: Callable[[dict[str, Any]], bool], query: AuditQuery, cursor: str | None = None, limit: int = 100
    ) -> AuditPage:
        """Only the events that `keep` accepts. After a long stretch of others it is short, and `next` goes on."""
        page = await self.page(query, cursor, limit)
        kept = list(filter(keep, page.events))
        for _ in range(_MOST_FURTHER_READS):
            if len(kept) >= limit or not page.next:
                break
            page = await self.page(query, page.next, _EVENTS_A_READ)
            kept += filter(keep, page.events)
        return AuditPage(kept[:limit], kept[limit - 1]["id"] if len(kept) > limit else page.next)

    async def last_entry(self) -> str:
        """The id from which `after` gives only what is still to come."""
        newest = await self._scripts.command("XREVRANGE", _STREAMS["d"], "+", "-", "COUNT", 1)
        return str(newest[0][0].decode()) if newest else "0-0"

    async def after(
        self, entry_id: str, until: str | None, kind: str, count: int
    ) -> tuple[list[dict[str, Any]], str | None]:
        """Oldest first: those of one kind among the next `count` decisions, and the last id that was read."""
        stored = await self._scripts.command("XRANGE", _STREAMS["d"], f"({entry_id}", until or "+", "COUNT", count)
        entries = [_entry("d", *_row(*each)) for each in stored if each[1][1].decode() == kind]
        events = await self._whole(entries, await self.timeline()) if entries else []
        return events, stored[-1][0].decode() if stored else None

    async def hours(self, since_ms: int, until_ms: int) -> dict[int, dict[str, int]]:
        """By the start of each hour in which cards ended: how many ended each way, and `waited_ms` for all answers."""
        days = range(since_ms // DAY_MS, until_ms // DAY_MS + 1)
        tallies: dict[int, dict[str, int]] = {}
        for flat in await asyncio.gather(*(self._scripts.command("HGETALL", f"audit:tally:{day}") for day in days)):
            for field, count in zip(flat[::2], flat[1::2], strict=True):
                hour, name = field.decode().split(":")
                if since_ms - HOUR_MS < (start := int(hour) * HOUR_MS) <= until_ms:
                    tallies.setdefault(start, {})[name] = int(count)
        return dict(sorted(tallies.items()))

    async def tend(self, retention_days: int) -> None:
        """Drops the events that are past keeping, and brings the index and the tallies up to date."""
        behind, ran = list(_STREAMS.values()), time.monotonic() - self._aged_at
        may_age_ms = math.ceil(1000 * _CATCH_UP * min(ran, 2 * _AGEING_SECONDS))
        terms = {"retention_ms": retention_days * DAY_MS, "may_age_ms": may_age_ms}
        # Only now and then, since it is a write.
        if ran > _AGEING_SECONDS:
            self._aged_at += ran
            await self._scripts.run("trail/tend_trail", terms | {"stream": behind[0], "spends": True})
            terms["may_age_ms"] = 0
        while behind:
            steps = [self._scripts.run("trail/tend_trail", terms | {"stream": each}) for each in behind]
            if behind := list(itertools.compress(behind, await asyncio.gather(*steps))):
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _whole(self, entries: list[_Entry], timeline: Timeline) -> list[Event]:
        """Each with the call that it may only point to: see `later_payload` in parts/life.lua."""
        events = [timeline.event(stream, f"{ms}-{sequence}", *fields) for (ms, sequence, stream), fields in entries]
        calls = {each["id"][:-2]: fields[6] for each, (_, fields) in zip(events, entries, strict=True)}
        if lacking := list({each["payload"].get("as_in") for each in events} - {None, *calls}):
            reads = (self._scripts.command("XRANGE", _STREAMS["d"], each, each) for each in lacking)
            for first, rows in zip(lacking, await asyncio.gather(*reads), strict=True):
                calls[first] = rows[0][1][13] if rows else "{}"
        for each in events:
            if first := each["payload"].pop("as_in", None):
                each["payload"] = json.loads(calls[first]) | each["payload"]
        return events

    async def _search(
        self, stream: str, spans: list[tuple[int, int]], terms: dict[str, str], before: _Position | None, count: int
    ) -> list[_Entry]:
        found: list[_Entry] = []
        for start, end in spans:
            newest = "{}-{}".format(*min((end, _LAST_SEQUENCE), before[:2] if before else (LAST_MS, 0)))
            while newest and len(found) < count:
                span = (_STREAMS[stream], newest, f"{start}-0", count - len(found))
                rows, newest = await (self._matching(terms, *span) if terms else self._every(*span))
                entries = (_entry(stream, *row) for row in rows)
                found += [entry for entry in entries if before is None or entry[0] < before]
        return found

    async def _matching(self, terms: dict[str, str], stream: str, newest: str, oldest: str, count: int) -> _Step:
        span = {"stream": stream, "newest": newest, "oldest": oldest, "count": count}
        step = await self._scripts.run("trail/search", terms | span)
        return step["rows"], step.get("resume", "")

    async def _every(self, stream: str, newest: str, oldest: str, count: int) -> _Step:
        count = min(count, _EVENTS_A_READ)
        stored = await self._scripts.command("XREVRANGE", stream, newest, oldest, "COUNT", count)
        rows = [_row(*each) for each in stored]
        return rows, f"({rows[-1][0]}" if len(rows) == count else ""


def _answered_after(card_id: str, news: list[tuple[str, Any]]) -> int:
    card = next(body for topic, body in news if topic == "card" and body["id"] == card_id)
    return max(0, int(card["settlement"]["at_ms"] - card["created_ms"]))


def _destination(failure: dict[str, Any]) -> str:
    """A card's event is about the scene that asked, which is its caller's claim. A notice's is about its chat."""
    chat: str = failure["extra"].get("to") or json.loads(failure["about"])["platform"]
    return chat.partition(":")[0]


def _terms(query: AuditQuery) -> dict[str, str]:
    """An empty value filters nothing."""
    subject = {name: value for name, value in {"scene_id": query.scene_id, "tool": query.tool}.items() if value}
    terms = {"kind": query.kind, "card_id": query.card_id, "actor_id": query.actor_id}
    return {name: value for name, value in terms.items() if value} | ({"about": encode(subject)} if subject else {})


def _row(entry_id: bytes, fields: list[bytes]) -> list[str]:
    return [part.decode(errors="surrogatepass") for part in (entry_id, *fields[1::2])]


def _entry(stream: str, entry_id: str, *fields: str) -> _Entry:
    ms, sequence = entry_id.split("-")
    return (int(ms), int(sequence), stream), fields
