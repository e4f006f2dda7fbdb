"""Answering a list. Each row is answered as its own card would be."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Sequence
from weakref import WeakValueDictionary

from nodgate.gate.deciding import Gate, ReadOnly
from nodgate.model.card import Answer, Card, Given, Status, read_id
from nodgate.model.identity import Account
from nodgate.store import StoreUnavailable
from nodgate.store.cards import Row
from nodgate.store.errors import NotSafeYet
from nodgate_channel.cards.lists import LIST_ANSWERS, LIST_BUTTON, PICK, named_by, numbers, round_of
from nodgate_channel.cards.words import joined
from nodgate_channel.inbox.requests import Request
from nodgate_channel.people.authority import Authority, NotAllowed, Refusal
from nodgate_channel.platform.events import Press
from nodgate_channel.platform.view import Span, View

# No card was ever in it.
_EARLIER_ROUND = -1


class ListAnswers:
    def __init__(self, gate: Gate, authority: Authority) -> None:
        self._gate, self._store, self._authority = gate, gate.store, authority
        self.buttons = {LIST_BUTTON: self._pressed}
        self._turns = WeakValueDictionary[tuple[str, Account], asyncio.Lock]()

    async def _pressed(self, request: Request, press: Press, fields: tuple[str, ...]) -> None:
        name, list_id, drawn_in, shown = fields if len(fields) == 4 else ("",) * 4
        if not (name == PICK or name in LIST_ANSWERS) or not read_id(list_id):
            raise NotAllowed(Refusal.WRONG_BUTTON)
        # Presses can arrive together, as after a restart, and `Approve all` must not overtake `Deny picked`.
        async with self._turns.setdefault((list_id, request.account), asyncio.Lock()):
            chosen = rows = named_by(shown, await self._store.lists.rows(list_id))
            await self._require_any(request, rows)
            press_id = press.event_id or secrets.token_hex(8)
            if name == PICK:
                number, card, _ = rows[0]
                picked = await self._store.lists.pick(list_id, request.account, press_id, number)
                key = "rows.picked" if number in picked else "rows.put_back" if picked else "rows.none_picked"
                return await request.say(key, rows=numbers(picked), row=number, id=card.id)
            answer, is_for_all = LIST_ANSWERS[name]
            if not is_for_all:
                picked = await self._store.lists.pick(list_id, request.account, press_id, None)
                if not (chosen := [row for row in rows if row.number in picked]):
                    return await request.say("rows.none_picked")
            is_current = drawn_in == round_of(rows)
            answering = (self._answer(request, press, row, answer, is_current) for row in chosen)
            return await self._tell(request, chosen, await asyncio.gather(*answering))

    async def replied(self, request: Request, message_id: str) -> None:
        """A reply to a list names no one call, so its sender is told how to."""
        if list_id := await self._store.lists.by_message(request.scene, message_id):
            await self._require_any(request, await self._store.lists.rows(list_id))
            await request.say("rows.replied")

    async def _require_any(self, request: Request, rows: Sequence[Row]) -> None:
        """Whoever can answer a row at all may deny it. An outsider learns nothing, not even that the list exists."""

        async def refusal(card: Card | None, copy_id: str) -> NotAllowed | None:
            try:
                await self._authority.presser(card, copy_id, Answer.DENY, request.scene, request.sender)
            except NotAllowed as refused:
                return refused
            return None

        refusals = await asyncio.gather(*[refusal(row.card, row.copy_id) for row in rows] or [refusal(None, "")])
        if refusals[0] and all(refusals):
            raise refusals[0]

    async def _answer(
        self, request: Request, press: Press, row: Row, answer: Answer, is_current: bool
    ) -> str | NotAllowed:
        """What came of it, as the catalogue has it."""
        card = row.card
        given = Given(round=card.reopened_ms if is_current else _EARLIER_ROUND)
        # In a group that has moved, this message's id means nothing in the chat that the copy went to.
        message_id = press.message_id if row.copy.scene.id == request.scene.id else None
        try:
            actor = await self._authority.presser(card, row.copy_id, answer, request.scene, request.sender)
            ballot = await self._authority.ballot(card, answer, actor)
            was_taken = await self._gate.settle(
                card, answer, actor, copy_id=row.copy_id, message_id=message_id, ballot=ballot, given=given
            )
            if was_taken and not ballot:
                return "approved" if answer.approves else "denied"
            latest = await self._store.cards.get(card.id)
        except NotAllowed as refused:
            return NotAllowed(refused.refusal, card.id) if card.status is Status.PENDING else "late"
        except ReadOnly:
            return NotAllowed(Refusal.READ_ONLY, card.id)
        except NotSafeYet as unsafe:
            return "unsafe" if unsafe.result else "late"
        except StoreUnavailable:
            return "unknown"
        if latest and latest.status is Status.PENDING:
            return "voted" if was_taken else "edited" if latest.edited else "reopened"
        return "late" if not was_taken else "approved" if answer.approves else "denied"

    async def _tell(self, request: Request, rows: Sequence[Row], outcomes: Sequence[str | NotAllowed]) -> None:
        words, refusals = request.words, [each for each in outcomes if isinstance(each, NotAllowed)]
        counts = Counter(each for each in outcomes if isinstance(each, str))
        lines = [
            words.spans(f"rows.{outcome}", count=count, id=rows[outcomes.index(outcome)].card.id)
            for outcome, count in counts.items()
        ]
        for refused in refusals:
            self._store.audit.add(request.refusal_event(refused))
        if refusals:
            left = [row.number for row, each in zip(rows, outcomes, strict=True) if isinstance(each, NotAllowed)]
            lines.append(
                words.spans("rows.refused", rows=numbers(left), why=words.spans(f"refusal.{refusals[0].refusal}"))
            )
        await request.show(View(tuple(joined(lines, Span(" ")))))
