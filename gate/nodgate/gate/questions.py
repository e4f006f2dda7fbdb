"""From a caller's question to an owner's words. It shares nothing with a verdict, so it can allow no call."""

import asyncio
import contextlib
import hashlib
import hmac
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from nodgate.gate.case import call_key, canonical
from nodgate.gate.waiting import Waiter, Waiters
from nodgate.masking import Masker
from nodgate.model.card import CardKind, Copy, Question, new_id
from nodgate.model.identity import API, Account, Audience
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.store import Store, StoreUnavailable, persistently
from nodgate.store.calls import Share, Ticket
from nodgate.store.questions import OwnerReply, Putting, QuestionCards, QuestionState

_REREAD_SECONDS, _HELD_REREAD_SECONDS = 30.0, 0.1


@dataclass(frozen=True, slots=True)
class CallerMessage:
    """A question or a notice, as its caller put it."""

    token_name: str
    # Chooses its heading.
    topic: str
    text: str
    choices: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # It is only for owners who are away, and for as long as its asker keeps asking.
    if_away: bool = False

    def shown(self, masker: Masker) -> Question:
        text, choices = masker.card([self.text, list(self.choices)])
        return Question(
            kind=CardKind.QUESTION,
            tool=self.topic,
            category=None,
            why=(),
            arguments={"text": text, "choices": choices},
            caller=Account(API, self.token_name).key,
            scene=Scene(API, SceneKind.SERVICE, self.token_name),
            requester=Sender(self.token_name),
            trust=Trust.TRUSTED_MEMBER,
            claimed=False,
            cwd=None,
            note=None,
            turn_id=None,
            unattended=False,
            audience=Audience.OWNERS,
            labels=masker.value(dict(self.labels)),
        )


class Owners(Protocol):
    def for_question(self, if_away: bool) -> Sequence[Copy]:
        """The private chats that would get it now."""


class Questions:
    def __init__(
        self, store: Store, masker: Masker, owners: Owners, waiters: Waiters, share: Callable[[], Share]
    ) -> None:
        self._store, self._masker, self._owners, self._waiters, self._share = store, masker, owners, waiters, share
        self.cards = QuestionCards(store.scripts)
        self._while_away: set[Waiter] = set()
        store.directory.watch(self._wake_for_owners)

    async def ask(
        self, message: CallerMessage, call_id: str, life_ms: int, wait_ms: int, hangup: Callable[[], Awaitable[object]]
    ) -> QuestionState:
        """The same call id goes on waiting. Raises NotPut or StoreUnavailable."""
        question = await asyncio.to_thread(message.shown, self._masker)
        key = call_key(question.caller, call_id)
        whole = canonical([key, message.topic, message.text, message.choices, message.labels, message.if_away])
        fingerprint = "question-" + hmac.digest(self._store.instance_key, whole.encode(), hashlib.sha256).hex()
        putting, until = (
            Putting(key, fingerprint, question, life_ms, message.if_away),
            time.monotonic() + wait_ms / 1000,
        )

        def put(is_new_request: bool) -> Awaitable[QuestionState]:
            copies = {new_id(): copy for copy in self._owners.for_question(message.if_away)}
            return self.cards.put(putting, copies, self._share(), message.if_away and not copies, is_new_request)

        waiter = self._waiters.add(fingerprint, Ticket(key, fingerprint, "tool_call", "", ()))
        watching = asyncio.ensure_future(hangup())
        watching.add_done_callback(waiter.dismiss)
        if message.if_away:
            self._while_away.add(waiter)
        try:
            heard = await self._wait(put, waiter, until)
        finally:
            self._while_away.discard(waiter)
            self._waiters.remove(fingerprint, waiter)
            watching.cancel()
        # The card has the choice as it was masked, and the caller gets its own words back.
        return heard if heard.choice is None else heard._replace(answer=message.choices[heard.choice])

    async def answer(self, card_id: str, reply: OwnerReply) -> bool:
        """Whether its asker got it. The sender must have been authorised, and the text masked."""
        fate = await self.cards.answer(card_id, reply)
        while fate == "held":
            await asyncio.sleep(_HELD_REREAD_SECONDS)
            # It may have been taken, so an outage must not have it called unrecorded.
            fate = await persistently(lambda: self.cards.answer(card_id, reply))
        return fate == "taken"

    async def _wait(
        self, put: Callable[[bool], Awaitable[QuestionState]], waiter: Waiter, until: float
    ) -> QuestionState:
        def seconds_left() -> float:
            return 0.0 if waiter.is_dismissed else max(0.0, min(until - time.monotonic(), _REREAD_SECONDS))

        heard = await put(True)
        while heard.status == "pending" and not heard.is_held and (seconds := seconds_left()):
            await waiter.sleep(min(seconds, (heard.expires_in_ms or 0) / 1000 + 0.005))
            # An outage ends no wait. The store's return wakes it.
            with contextlib.suppress(StoreUnavailable):
                heard = await put(False)
        return heard

    def _wake_for_owners(self) -> None:
        for waiter in self._while_away:
            waiter.wake()
