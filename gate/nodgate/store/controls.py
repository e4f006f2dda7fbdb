"""What people have set to hold calls back or let them by: switches, grants, and the use of rules."""

import asyncio
import contextlib
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from nodgate.model.card import Actor, Answer, Question
from nodgate.model.scene import Scene
from nodgate.policy.grounds import Debit
from nodgate.quick_json import encode, present
from nodgate.settings import DAY_MS
from nodgate.store.audit import about, event
from nodgate.store.errors import StoreUnavailable
from nodgate.store.scripts import Scripts, text_fields

INSTANCE = ""

# A turn's end is not reported, so its allowance also ends after a day.
LIFE_MS = {Answer.ALLOW_TURN: DAY_MS, Answer.ALLOW_HOUR: 3_600_000, Answer.ALLOW_ALWAYS: None}


class Switch(StrEnum):
    EMERGENCY_STOP = "emergency_stop"
    READ_ONLY = "read_only"
    MUTED = "muted"
    MENTION_ONLY = "mention_only"


class Switches:
    """For the instance and for single scenes. One that is on for the instance is on everywhere."""

    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def turn(self, switch: Switch, on: bool, actor: Actor, scene: Scene | None = None) -> bool:
        """Returns whether that changed anything. Raises NotSafeYet if it holds but a failover could undo it."""
        scope = scene.key if scene else INSTANCE
        arguments = present(switch=switch, on=on, scope=scope, actor=actor, about=scene and about(scene))
        changed = bool(await self._scripts.run("controls/switch", arguments))
        if switch is Switch.EMERGENCY_STOP:
            # The stop holds already, and the sweep ends whatever cards this leaves.
            with contextlib.suppress(StoreUnavailable):
                await self.finish_stops()
        return changed

    def watch_stops(self, listener: Callable[[str], None]) -> None:
        """The listener is given the scene key, or INSTANCE, for which the emergency stop has been turned on."""
        self._scripts.listen("stop", listener)

    async def finish_stops(self) -> None:
        """Ends the cards that a stop has caught, in batches between which other callers get their turn."""
        while await self._scripts.run("controls/stop", {"batch": 100}):
            pass

    async def all(self) -> dict[str, set[Switch]]:
        """The switches that are on, by scene key or INSTANCE."""
        on: dict[str, set[Switch]] = {INSTANCE: set()}
        for field in await self._scripts.command("HKEYS", "switches"):
            switch, _, scope = field.decode().partition("@")
            on.setdefault(scope, set()).add(Switch(switch))
        return on

    async def on_in(self, scene: Scene) -> set[Switch]:
        on = await self.all()
        return on[INSTANCE].union(*(on.get(key, ()) for key in scene.keys))


@dataclass(frozen=True, slots=True)
class Grant:
    """An allowance that a person gave with a confirmation: for a turn, for an hour, or until revoked."""

    id: str
    # `turn`, `hour` or `always`.
    span: str
    tool: str
    # What it covers, masked: an allow-list entry for `always`, or a shell's program. None is every call of the tool.
    entry: str | None
    caller: str
    scene: str
    cwd: str | None
    granted_by: str
    expires_ms: int | None


def describe_grant(question: Question, answer: Answer, actor: Actor, covers: str | None, stamp: str) -> str:
    return encode(
        {
            "span": answer.removeprefix("allow_"),
            "tool": question.tool,
            "entry": covers,
            "caller": question.caller,
            "scene": question.scene.key,
            "cwd": question.cwd,
            "granted_by": actor.id,
            "stamp": stamp,
        }
    )


def _grant(grant_id: str, record: bytes, end: float) -> Grant:
    fields = json.loads(record)
    fields.pop("stamp", None)
    return Grant(id=grant_id, expires_ms=None if math.isinf(end) else int(end), **fields)


class Grants:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def all(self) -> list[Grant]:
        """Those that end soonest come first."""
        rows = await self._scripts.command("ZRANGE", "grants", 0, -1, "WITHSCORES")
        ids, ends = [grant_id.decode() for grant_id in rows[::2]], map(float, rows[1::2])
        records = await asyncio.gather(*(self._scripts.command("GET", f"grant:{grant_id}") for grant_id in ids))
        return [_grant(*row) for row in zip(ids, records, ends, strict=True) if row[1]]

    async def get(self, grant_id: str) -> Grant | None:
        record, end = await asyncio.gather(
            self._scripts.command("GET", f"grant:{grant_id}"), self._scripts.command("ZSCORE", "grants", grant_id)
        )
        return _grant(grant_id, record, float(end or 0)) if record else None

    async def restamp(self, grant: Grant, stamp: str) -> None:
        await self._scripts.run("controls/restamp", {"id": grant.id, "granted_by": grant.granted_by, "stamp": stamp})

    async def revoke(self, grant_id: str, actor: Actor) -> bool:
        revoked = event("control_change", "revoked", "grant", actor=actor, grant_id=grant_id)
        return bool(await self._scripts.run("controls/revoke", {"id": grant_id, "event": revoked}))


class RuleUse:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def hits(self, rules: Iterable[str]) -> list[dict[str, int]]:
        """The `count` of the calls that each decided, with `first_ms` and `last_ms`. Empty after 90 days of none."""
        replies = await asyncio.gather(*(self._scripts.command("HGETALL", f"hits:{rule}") for rule in rules))
        return [{name: int(value) for name, value in text_fields(reply).items()} if reply else {} for reply in replies]

    async def spent(self, debit: Debit) -> int:
        """Of the budget that this would draw on, in its units."""
        return int(await self._scripts.run("controls/spent", {"budget": debit.budget, "per_ms": debit.per_ms}))
