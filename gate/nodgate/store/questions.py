"""A question's steps in the store. Its card has a card's life, but nothing can approve or spend it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from nodgate.model.card import Actor, Copy, Question, new_id
from nodgate.quick_json import encode, present
from nodgate.store.audit import about
from nodgate.store.calls import Share
from nodgate.store.controls import INSTANCE
from nodgate.store.records import Memos
from nodgate.store.scripts import Scripts

# For each caller. The second counts its questions and its notices together.
MOST_OPEN, MOST_A_MINUTE = 20, 20
# How long an answer is held for an asker that must come for it.
_HELD_MS = 3000


class NotPut(Exception):
    """Nothing was sent to anyone. Its text is the code of the cause."""


class QuestionState(NamedTuple):
    status: Literal["answered", "pending", "expired"]
    card_id: str | None = None
    answer: str | None = None
    # The place of the choice that was pressed.
    choice: int | None = None
    # Why it expired.
    reason: str | None = None
    expires_in_ms: int | None = None
    # An answer is held for the asker's next request.
    is_held: bool | None = None


class OwnerReply(NamedTuple):
    # Of the message or the press, so that a repeat is known.
    id: str
    actor: Actor
    text: str
    choice: int | None
    copy_id: str | None
    message_id: str | None


@dataclass(frozen=True, slots=True)
class Putting:
    key: str
    fingerprint: str
    question: Question
    life_ms: int
    # An answer counts only once its asker has come for it.
    needs_asker: bool


class QuestionCards:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts

    async def put(
        self, putting: Putting, copies: Mapping[str, Copy], share: Share, is_unwanted: bool, is_new_request: bool
    ) -> QuestionState:
        """Safe to repeat."""
        question = putting.question
        arguments = present(
            key=putting.key,
            fingerprint=putting.fingerprint,
            life_ms=putting.life_ms,
            caller=question.caller,
            about=about(question.scene, question.requester.id, tool=question.tool),
            scopes=(INSTANCE, *question.scene.keys, question.caller),
            copies=copies,
            share=share,
            is_unwanted=is_unwanted,
            needs_asker=putting.needs_asker,
            is_new_request=is_new_request,
            most_open=MOST_OPEN,
            pace=_pace(question.caller),
        )
        payload = {name: getattr(question, name) for name in ("tool", "arguments", "caller", "labels")}
        blobs = encode(question.stored()), encode(payload)
        while True:
            told = await self._scripts.run("questions/put", arguments | {"card_id": new_id()}, *blobs)
            if "refusal" not in told:
                return QuestionState(**told)
            if told["refusal"] != "id_taken":
                raise NotPut(told["refusal"])

    async def answer(self, card_id: str, given: OwnerReply) -> Literal["taken", "held", "late"]:
        """Repeat it while it is held. The sender must have been authorised, and the text masked."""
        arguments = present(card_id=card_id, held_ms=_HELD_MS, **given._asdict())
        fate: Literal["taken", "held", "late"] = await self._scripts.run("questions/answer", arguments)
        return fate

    async def withdraw(self, key: str) -> bool:
        return bool(await self._scripts.run("questions/withdraw", {"key": key}))

    async def keeps_pace(self, caller: str) -> bool:
        """Counts a notice."""
        pace = _pace(caller)
        return bool(await Memos(self._scripts).count(pace["name"], pace["window_ms"]) <= pace["most"])


def _pace(caller: str) -> dict[str, Any]:
    return {"name": f"said:{caller}", "window_ms": 60_000, "most": MOST_A_MINUTE}
