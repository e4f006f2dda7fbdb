"""What a turn has done, in Redis, so that taking it up again repeats none of it."""

import asyncio
import hashlib
import itertools
import secrets
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import TypeAdapter
from pydantic_ai.messages import ModelResponse, ToolCallPart

from nodgate.gate.case import TERMINAL_CONFIRMATION_MS, canonical
from nodgate.model.card import Result
from nodgate.settings import DAY_MS
from nodgate.store import Store, StoreUnavailable, persistently
from nodgate_bot.assistant.store import TurnStore
from nodgate_bot.assistant.turn import Reply, Turn

T = TypeVar("T")

OUTAGE_SECONDS = 3.0
# An open turn outlasts any card. A finished one is known for longer than a platform repeats an event.
_KEEP_OPEN_MS, _KEEP_FINISHED_MS = TERMINAL_CONFIRMATION_MS + DAY_MS, 2 * DAY_MS
_ON_THE_TURN = ("tainted", "has_acted", "skill", "files_read", "files_created")


@dataclass(slots=True)
class TurnSoFar:
    """What a turn has spent and met with, its sub-agents included."""

    iterations: int = 0
    extensions: int = 0
    has_more_time: bool = False
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    has_had_card: bool = False
    # A digest of each call that was denied, or whose outcome is unknown.
    held_back: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class ModelStep:
    """A response that calls tools."""

    response: ModelResponse
    # The calls whose arguments lost a secret on the way into the store, and so cannot be run from there.
    altered: frozenset[int] = frozenset()
    # The gate's call ids are made from this, never from the model's own.
    nonce: str = field(default_factory=lambda: secrets.token_hex(12))


@dataclass(frozen=True, slots=True)
class Slot:
    """One call of a step."""

    path: str
    call_id: str
    part: ToolCallPart
    is_altered: bool


@dataclass(frozen=True, slots=True)
class ToolOutcome:
    """What the model is told of a call."""

    kind: Literal["success", "failed", "denied"]
    text: str


@dataclass(frozen=True, slots=True)
class _State:
    standing: TurnSoFar
    tainted: bool
    has_acted: bool
    skill: str | None
    files_read: set[str]
    files_created: set[str]


_STEP = TypeAdapter(ModelStep)
_OUTCOME = TypeAdapter(ToolOutcome)
_STATE = TypeAdapter(_State)
_REPLY = TypeAdapter(Reply)


def turn_key(turn: Turn) -> str:
    return hashlib.sha256(canonical([turn.caller, turn.scene.key, turn.id]).encode()).hexdigest()[:32]


async def patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Rides out a short outage. Raises StoreUnavailable."""
    try:
        async with asyncio.timeout(OUTAGE_SECONDS):
            return await persistently(step)
    except TimeoutError:
        raise StoreUnavailable("Redis did not answer in time") from None


class Checkpoint:
    """Steps have the paths 0, 1, 2; their calls 0.0, 0.1; and the steps of that last call's sub-agent 0.1/0, 0.1/1.

    It stores what it is given, so all of that must be masked.
    """

    def __init__(self, store: Store, turn: Turn) -> None:
        self._store = TurnStore(store)
        self._turn = turn
        self._key = turn_key(turn)
        self._notes: dict[str, str] = {}
        self.standing = TurnSoFar()

    async def load(self) -> None:
        self._notes = await patiently(lambda: self._store.notes(self._key))
        if state := self._read(_STATE, "state"):
            self.standing = state.standing
            for name in _ON_THE_TURN:
                setattr(self._turn, name, getattr(state, name) or getattr(self._turn, name))

    @property
    def is_new(self) -> bool:
        return not self._notes

    @property
    def has_begun_any(self) -> bool:
        return any(name.startswith("begun:") for name in self._notes)

    @property
    def size(self) -> int:
        return sum(len(note.encode()) for note in self._notes.values())

    def reply(self) -> Reply | None:
        return self._read(_REPLY, "reply")

    def step(self, path: str) -> ModelStep | None:
        return self._read(_STEP, f"step:{path}")

    def outcome(self, slot: Slot) -> ToolOutcome | None:
        return self._read(_OUTCOME, f"outcome:{slot.path}")

    def has_begun(self, slot: Slot) -> bool:
        return f"begun:{slot.path}" in self._notes

    def cut_short(self, slot: Slot) -> Result:
        """Of a call that has begun, and has no outcome."""
        return Result(undo_id=self._notes[f"begun:{slot.path}"].partition(" ")[2] or None)

    def slots(self, path: str, step: ModelStep) -> list[Slot]:
        return [
            Slot(f"{path}.{index}", f"{step.nonce}-{index}", part, index in step.altered)
            for index, part in enumerate(step.response.tool_calls)
        ]

    def own_steps(self) -> Iterator[tuple[str, ModelStep]]:
        """Not its sub-agents'."""
        for path in map(str, itertools.count()):
            if not (step := self.step(path)):
                return
            yield path, step

    def open_slots(self) -> list[Slot]:
        paths = [name.removeprefix("step:") for name in self._notes if name.startswith("step:")]
        slots = (slot for path in paths if (step := self.step(path)) for slot in self.slots(path, step))
        return [slot for slot in slots if f"outcome:{slot.path}" not in self._notes]

    async def note_step(self, path: str, step: ModelStep) -> bool:
        """False when another run of this turn has noted its own there, which then stands."""
        return await self._note(f"step:{path}", _STEP.dump_json(step).decode())

    async def begin(self, slot: Slot, undo_id: str | None = None) -> bool:
        """True only once for a call, whatever races or crashes."""
        return await self._note(f"begun:{slot.path}", f"{secrets.token_hex(8)} {undo_id or ''}")

    async def note_outcome(self, slot: Slot, outcome: ToolOutcome) -> None:
        await self._note(f"outcome:{slot.path}", _OUTCOME.dump_json(outcome).decode())

    async def finish(self, reply: Reply) -> None:
        await self._note("reply", _REPLY.dump_json(reply).decode(), _KEEP_FINISHED_MS)

    async def forget(self) -> None:
        await patiently(lambda: self._store.forget_notes(self._key))

    def _read(self, adapter: TypeAdapter[T], name: str) -> T | None:
        return adapter.validate_json(self._notes[name]) if name in self._notes else None

    async def _note(self, name: str, note: str, keep_ms: int = _KEEP_OPEN_MS) -> bool:
        state = _STATE.dump_json(_State(self.standing, *(getattr(self._turn, each) for each in _ON_THE_TURN))).decode()
        # Known here before Redis answers, in case the turn's time runs out in between.
        self._notes[name] = note
        self._notes[name] = await patiently(
            lambda: self._store.note(self._key, name=name, note=note, state=state, keep_ms=keep_ms)
        )
        # A note that was sent twice, because its reply was lost, finds itself.
        return self._notes[name] == note
