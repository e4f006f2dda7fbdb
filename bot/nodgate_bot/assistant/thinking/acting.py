"""A model's tool call: prepared, run once through the gate, and told to the model."""

import asyncio
import functools
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import structlog
from pydantic_core import to_json

from nodgate.gate.case import canonical
from nodgate.gate.deciding import Gate
from nodgate.gate.running import GateClosed, Run, RunStatus, report
from nodgate.model.call import Call, Risk
from nodgate.model.card import Result
from nodgate.model.scene import SceneKind, Sender, Trust
from nodgate.policy import Ruling
from nodgate.store import StoreUnavailable, calls
from nodgate.verdict import Reason, Verdict, edit_note
from nodgate_bot.assistant.thinking.budget import TurnBudget
from nodgate_bot.assistant.thinking.checkpoint import Checkpoint, Slot, ToolOutcome, patiently
from nodgate_bot.assistant.thinking.transcript import RESULT_START, encodable, identity, masked_part
from nodgate_bot.assistant.turn import (
    CHANGE_DRAFT,
    DRAFT_FORBIDDEN,
    Ended,
    Ending,
    Intent,
    OutcomeUnknown,
    Tool,
    ToolRefused,
    Turn,
    audit_refusal,
)

log = structlog.get_logger()

UNKNOWN = ToolOutcome(
    "failed",
    "This call was interrupted, and its outcome is unknown: it may have taken effect. Do not repeat it. Say so.",
)
NOT_RUN = ToolOutcome("failed", "This call did not run: the task was interrupted before it.")
_CHANGED = ToolOutcome(
    "failed", "This call did not run: the task was interrupted, and its script or its terms changed meanwhile."
)
_NO_SUCH_TOOL = ToolOutcome("failed", "This call did not run. There is no such tool here.")
_MAY_NOT_DRAFT = ToolOutcome("denied", f"{DRAFT_FORBIDDEN}: only an owner or an approver may ask for that, in chat.")
_MALFORMED = ToolOutcome("failed", "This call did not run. Its arguments must be one JSON object.")
_BROKEN = ToolOutcome("failed", "The tool failed with an error of its own.")
_STOPS = (Reason.TURN_STOPPED, Reason.EMERGENCY_STOP)
# A model that keeps rewording must not keep people answering.
_MOST_HELD_BACK = 3


@dataclass(frozen=True, slots=True)
class Acting:
    gate: Gate
    has_console: bool
    turn: Turn
    checkpoint: Checkpoint
    budget: TurnBudget
    # From a tool's name and the model's arguments to those that may leave the host.
    outgoing: Callable[[str, Mapping[str, Any]], Mapping[str, Any]]

    async def outcome(self, slot: Slot, tool: Tool | None) -> ToolOutcome:
        """Raises Ended."""
        outcome = await self._attempt(slot, tool)
        standing = self.checkpoint.standing
        standing.tool_calls += 1
        if outcome is UNKNOWN:
            standing.held_back.append(self._digest(slot))
        await self.checkpoint.note_outcome(slot, ToolOutcome(outcome.kind, self.gate.masker.text(outcome.text)))
        # What only looks like a secret stays, or a file that the model reads and writes back would be corrupted.
        return ToolOutcome(outcome.kind, self.gate.masker.without_known(outcome.text))

    async def _attempt(self, slot: Slot, tool: Tool | None) -> ToolOutcome:
        if self.checkpoint.has_begun(slot):
            call_id, _ = await _withdraw(self.gate, self.turn.caller, slot.call_id)
            await report(self.gate, self.turn.caller, call_id, self.checkpoint.cut_short(slot), patiently)
            return UNKNOWN
        self.budget.begin_call()
        try:
            outcome, has_passed = await self._as_edited(slot, tool)
            if has_passed:
                return outcome
        except calls.CallConflict:
            # Prepared again after a restart, it is no longer the call that people were asked about.
            outcome = _CHANGED
        # Before a restart it may have got further, and raised a card.
        call_id, told = await _withdraw(self.gate, self.turn.caller, slot.call_id)
        if outcome is _CHANGED and told is not None and told.allowed:
            await report(self.gate, self.turn.caller, call_id, Result(False, _CHANGED.text), patiently)
        return outcome

    async def _as_edited(self, slot: Slot, tool: Tool | None) -> tuple[ToolOutcome, bool]:
        """Asks again each time that a person edits the call. Also gives whether the gate let it by."""
        edits: dict[str, Any] = {}
        while isinstance(intent := await self._prepare(slot, tool, edits), Intent):
            outcome = await self._pass_the_gate(slot, intent)
            if isinstance(outcome, dict):
                slot, edits = replace(slot, call_id=_edited_id(slot.call_id)), edits | outcome
            elif edits and outcome.kind != "denied" and outcome is not UNKNOWN:
                # The tool prepares its call anew, and may not have kept each value as it was given.
                ran = {name: intent.arguments.get(name) for name in edits}
                return ToolOutcome(outcome.kind, f"{edit_note(ran)}\n\n{outcome.text}"), True
            else:
                return outcome, outcome.kind != "denied"
        return intent, False

    async def _prepare(self, slot: Slot, tool: Tool | None, edits: Mapping[str, Any]) -> Intent | ToolOutcome:
        if slot.is_altered:
            return NOT_RUN
        if tool is None and slot.part.tool_name == CHANGE_DRAFT:
            audit_refusal(self.gate.store.audit, self.turn, DRAFT_FORBIDDEN)
            return _MAY_NOT_DRAFT
        if tool is None:
            return _NO_SUCH_TOOL
        try:
            arguments = slot.part.args_as_dict(raise_if_invalid=True)
            canonical(arguments)
        except (ValueError, AssertionError):
            return _MALFORMED
        try:
            return await tool.prepare(self.turn, {**self.outgoing(tool.name, arguments), **edits})
        except ToolRefused as refusal:
            return ToolOutcome("failed", encodable(str(refusal)))
        except Exception:
            log.exception("a tool failed before it was asked about", tool=tool.name)
            return _BROKEN

    async def _pass_the_gate(self, slot: Slot, intent: Intent) -> ToolOutcome | dict[str, Any]:
        """Gives a person's edits instead, if they approved another version."""
        run = Run(self.gate, self._call(slot, intent), retry=patiently, is_wanted=self._can_be_answered)
        ruling = await self.gate.explain(run.call)
        acts = ruling.risk is not Risk.READ_ONLY
        self.turn.has_acted |= acts
        verdict = await self._verdict(run)
        if verdict.edits:
            return verdict.edits
        self._heed(slot, run, ruling)
        outcome = UNKNOWN

        async def act() -> Result:
            nonlocal outcome
            outcome, ok = await _run(run.call.tool, intent)
            if acts and ok is None:
                self.checkpoint.standing.held_back.append(self._digest(slot))
            summary = self.gate.masker.text(outcome.text)[:RESULT_START] if acts and not ok else ""
            return Result(ok, summary, intent.undo_id())

        # The turn keeps its own note, by which it is abandoned or told in the history.
        noted = functools.partial(self.checkpoint.begin, slot, intent.undo_id())
        status = await run.once(act, only_reads=not acts, agrees=noted, gather=intent.gather, alone=intent.alone)
        if status is RunStatus.REFUSED:
            return ToolOutcome("failed" if verdict.allowed else "denied", encodable(run.verdict.message))
        return outcome

    async def _verdict(self, run: Run) -> Verdict:
        if (await run.ask()).decision == "pending":
            with self.budget.waiting_for_a_person():
                try:
                    await run.wait()
                except GateClosed:
                    # Until the process cancels the whole turn: its reader would take an end for a failure.
                    await asyncio.Future()
        return run.verdict

    def _can_be_answered(self, pending: Verdict | None) -> bool:
        return pending is None or not pending.unreached or self.has_console

    def _heed(self, slot: Slot, run: Run, ruling: Ruling) -> None:
        verdict = run.verdict
        if verdict.reason in _STOPS:
            raise Ended(Ending.STOPPED)
        if verdict.reason == Reason.TIMEOUT and ruling.risk is Risk.ORDINARY:
            raise Ended(Ending.PAUSED)
        if verdict.reason == Reason.REVISE:
            # They have asked for another try.
            return
        standing = self.checkpoint.standing
        standing.has_had_card |= verdict.card_id is not None
        if not run.was_allowed and ruling.risk is not Risk.FORBIDDEN:
            standing.held_back.append(self._digest(slot))

    def _call(self, slot: Slot, intent: Intent) -> Call:
        turn = self.turn
        requester, *others = dict.fromkeys(line.sender for line in turn.lines) or [Sender(turn.caller)]
        return Call(
            tool=slot.part.tool_name,
            arguments=intent.arguments,
            caller=turn.caller,
            scene=turn.scene,
            requester=requester,
            co_requesters=tuple(others),
            trust=turn.trust,
            call_id=slot.call_id,
            mode=intent.mode or turn.mode,
            approval_mode=intent.approval_mode,
            risk=intent.risk,
            category=intent.category,
            turn_id=turn.id,
            cwd=intent.cwd,
            unattended=turn.unattended,
            tainted=turn.sees_outside_content,
            skill=turn.skill,
            barred=self._barred(slot),
            follows_denial=bool(self.checkpoint.standing.held_back),
            files=intent.files,
        )

    def _barred(self, slot: Slot) -> frozenset[Risk]:
        turn, standing = self.turn, self.checkpoint.standing
        if _is_merged(turn) and standing.has_had_card:
            return frozenset({Risk.ORDINARY, Risk.DANGEROUS})
        # The gate latches only what is dangerous.
        is_in_vain = len(standing.held_back) >= _MOST_HELD_BACK or (
            standing.held_back and self._digest(slot) in standing.held_back
        )
        only_reads = is_in_vain or turn.unattended or turn.scene.kind is SceneKind.LIVE
        return frozenset({Risk.ORDINARY} if only_reads else ())

    def _digest(self, slot: Slot) -> str:
        """Of the masked call, since it is stored."""
        return hashlib.sha256(identity(masked_part(slot.part, self.gate.masker)).encode()).hexdigest()[:32]


async def close_open_calls(gate: Gate, turn: Turn, checkpoint: Checkpoint) -> None:
    """For a turn that ends early: withdraws its card, and reports an action that it was in the middle of."""

    async def close(slot: Slot) -> None:
        call_id, _ = await _withdraw(gate, turn.caller, slot.call_id)
        if checkpoint.has_begun(slot):
            await patiently(lambda: gate.report(turn.caller, call_id, checkpoint.cut_short(slot)))

    await asyncio.gather(*map(close, checkpoint.open_slots()))


async def _withdraw(gate: Gate, caller: str, call_id: str) -> tuple[str, Verdict | None]:
    """The call's last version, by its id and its verdict. One that has a verdict keeps it."""
    told = await patiently(lambda: gate.withdraw(caller, call_id))
    return await _withdraw(gate, caller, _edited_id(call_id)) if told is not None and told.edits else (call_id, told)


def _edited_id(call_id: str) -> str:
    """The same after a restart, so that the edited call is taken up again."""
    return f"{call_id}e"


def _is_merged(turn: Turn) -> bool:
    """An owner's messages, and those in a private chat, only ever join their own turn."""
    return len(turn.lines) > 1 and turn.trust is not Trust.OWNER and turn.scene.kind is not SceneKind.PRIVATE


async def _run(name: str, intent: Intent) -> tuple[ToolOutcome, bool | None]:
    try:
        value = await intent.run()
        text = value if isinstance(value, str) else to_json(value, fallback=str, bytes_mode="base64").decode()
    except ToolRefused as refusal:
        return ToolOutcome("failed", encodable(str(refusal))), None if isinstance(refusal, OutcomeUnknown) else False
    except (Ended, StoreUnavailable):
        raise
    except Exception:
        log.exception("a tool failed", tool=name)
        return _BROKEN, None
    return ToolOutcome("success", encodable(text) or "Done."), True
