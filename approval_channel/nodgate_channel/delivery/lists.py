"""Gathers the cards that a chat cannot take one by one into lists, and keeps each list's message up to date."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, auto

import structlog
from cachetools import LRUCache

from nodgate.model.card import Card, Status, new_id
from nodgate.store import Store, persistently
from nodgate.store.cards import Row
from nodgate_channel.cards.lists import (
    MOST_ROWS,
    draw_list,
    fits_in_a_row,
    only_denials,
    reminder_of_several,
    rows_that_fit,
)
from nodgate_channel.cards.text import mention
from nodgate_channel.cards.words import Phrasebook, Words
from nodgate_channel.delivery.gathering import Gathering, Gatherings
from nodgate_channel.delivery.pacing import Pacer, Urgency
from nodgate_channel.people.routing import Routes
from nodgate_channel.platform.adapter import Adapter, Moved, Refused
from nodgate_channel.platform.view import Span, View

log = structlog.get_logger()

# Two cards are as quickly answered as a list, and offer more.
_FEWEST_ROWS = 3
_REMEMBERED, _MOST_MENTIONS = 2000, 10
# For the rest of one press's rows to be settled, and for their callers to report.
_SETTLE_SECONDS = 0.3


class Waited(Enum):
    """How a new card's wait for its chat ended."""

    # It may be sent now, by itself.
    ALONE = auto()
    # It has become a row, or has changed. Look at it again.
    PASSED = auto()


@dataclass(slots=True)
class _Drawing:
    """What this replica knows of a list's messages, so that its rows' changes make one edit."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    # By message id.
    shown: dict[str, View] = field(default_factory=dict)
    refusal: Refused | Moved | None = None


class ListMessages:
    """A list has no entry of its own in the outbox. The first of its rows' entries does the work of all."""

    def __init__(self, adapter: Adapter, store: Store, routes: Routes, phrasebook: Phrasebook, pacer: Pacer) -> None:
        self._adapter, self._store, self._routes = adapter, store, routes
        self._phrasebook, self._pacer = phrasebook, pacer
        self._outbox, self._gatherings = store.outbox(adapter.platform), Gatherings[tuple[str, str], Card]()
        self._drawings = LRUCache[str, _Drawing](_REMEMBERED)

    def forget(self) -> None:
        """Another replica may have drawn them meanwhile."""
        self._drawings.clear()

    def would_gather(self, card: Card, copy_id: str) -> bool:
        copy = card.copies[copy_id]
        return self._pacer.would_wait(copy.scene, card.question.caller) and fits_in_a_row(
            card.question, self._phrasebook.words(copy.language)
        )

    async def wait(self, card: Card, copy_id: str, is_in_doubt: bool) -> Waited:
        """Waits for the chat, beside the caller's other cards of this tool. Sends the list, if it is the first."""
        list_id, rows = new_id(), list[Row]()
        async with self._gatherings.join(_burst_of(card, copy_id), (card.id, copy_id), card) as gathering:
            if not gathering:
                return Waited.PASSED
            # A replica that died may have been sending the oldest, which only its own nonce can find again.
            is_alone = is_in_doubt and gathering.leaders == 1

            async def choose() -> bool:
                rows[:] = await self._unsent(gathering, 1 if is_alone else MOST_ROWS)
                if not rows or (rows[0].card.id, rows[0].copy_id) != (card.id, copy_id):
                    return False
                del rows[rows_that_fit(rows, self._words(rows)) or 1 :]
                if len(rows) < _FEWEST_ROWS:
                    return True
                try:
                    return await self._store.lists.gather(list_id, rows)
                finally:
                    # Also if the reply was lost: they may be rows by now.
                    for row in rows:
                        gathering.waiting.pop((row.card.id, row.copy_id), None)

            if not await self._pacer.turn(card.copies[copy_id].scene, Urgency.NEW_CARD, choose, card.question.caller):
                return Waited.PASSED
            if len(rows) < _FEWEST_ROWS:
                return Waited.ALONE
            drawing = self._drawings[list_id] = _Drawing()
            # Each row finds the refusal, and is rerouted by itself.
            with contextlib.suppress(Refused, Moved):
                async with drawing.lock:
                    await self._send(list_id, drawing)
            return Waited.PASSED

    async def update(self, list_id: str, card_id: str, copy_id: str, is_in_doubt: bool) -> bool:
        """Gives whether this row's entry needs another look. Raises Refused or Moved if the list cannot be sent."""
        drawing = self._drawings.setdefault(list_id, _Drawing())
        async with drawing.lock:
            card = await self._store.cards.get(card_id)
            if not card or copy_id not in card.copies:
                return await self._outbox.mark_drawn(card_id, copy_id, 0, None)
            copy = card.copies[copy_id]
            if copy.messages and copy.drawn >= card.revision:
                return await self._outbox.mark_drawn(card_id, copy_id, card.revision, None)
            if drawing.refusal and not copy.messages:
                raise drawing.refusal
            if copy.messages:
                await asyncio.sleep(_SETTLE_SECONDS)
            rows = await self._rows(list_id)
            may_exist = is_in_doubt and time.time() - card.created_ms / 1000 < self._adapter.nonce_seconds
            if any(row.copy.messages for row in rows):
                await self._edit(list_id, rows, drawing)
            elif rows and (may_exist or any(row.card.status is Status.PENDING for row in rows)):
                await self._pacer.turn(copy.scene, Urgency.NEW_CARD, caller=card.question.caller)
                await self._send(list_id, drawing, may_exist)
            elif card.status is Status.PENDING:
                raise Refused("its list is no longer in the store")
            else:
                return await self._outbox.mark_drawn(card_id, copy_id, card.revision, None)
            return True

    async def _unsent(self, gathering: Gathering[tuple[str, str], Card], most: int) -> list[Row]:
        """Those of the oldest that are still to be sent to this chat."""
        named = list(itertools.islice(gathering.waiting, most))
        cards = await asyncio.gather(*(self._store.cards.get(card_id) for card_id, _ in named))
        unsent = [
            (card, copy_id)
            for card, (_, copy_id) in zip(cards, named, strict=True)
            if card and card.status is Status.PENDING and (copy := card.copies.get(copy_id))
            if not (copy.list_id or copy.messages) and self._routes.may_send(card, copy_id)
        ]
        return [Row(number, *each) for number, each in enumerate(unsent, 1)]

    async def _send(self, list_id: str, drawing: _Drawing, may_exist: bool = False) -> None:
        if not (rows := await self._rows(list_id)):
            return
        scene, view = rows[0].copy.scene, await self._draw(list_id, rows)
        try:
            message_id = await self._pacer.heeding_limits(scene, self._adapter.send(scene, view, list_id))
        except (Refused, Moved) as error:
            drawing.refusal = error
            raise
        # The message that came back may show the list as it was when it was made.
        if not may_exist:
            drawing.shown[message_id] = view
        await self._mark(rows, message_id, is_known=not may_exist)

    async def _edit(self, list_id: str, rows: list[Row], drawing: _Drawing) -> None:
        scene, drawn = rows[0].copy.scene, rows
        message_ids = sorted({each for row in rows for each in row.copy.messages})
        # Someone has doubted what the messages show.
        if any(row.copy.messages and not row.copy.drawn for row in rows):
            drawing.shown.clear()
        for place, message_id in enumerate(message_ids):
            if drawing.shown.get(message_id) == await self._draw(list_id, rows):
                continue
            await self._pacer.turn(scene, Urgency.EDIT)
            rows = await self._rows(list_id) or rows
            # The first message shows the oldest state, and one that was learnt of during the wait is still behind.
            is_behind = place or any(each not in message_ids for row in rows for each in row.copy.messages)
            drawn, view = drawn if is_behind else rows, await self._draw(list_id, rows)
            drawing.shown.pop(message_id, None)
            try:
                await self._pacer.heeding_limits(scene, self._adapter.edit(scene, message_id, view))
            except (Refused, Moved) as error:
                log.info("a list's message can no longer be edited", list_id=list_id, error=str(error))
            except asyncio.CancelledError:
                # The lease has passed on, and this edit may land after its next holder's.
                self._outbox.doubt(rows[0].card.id, rows[0].copy_id)
                raise
            drawing.shown[message_id] = view
        await self._mark(drawn, message_ids[0])

    async def _mark(self, rows: list[Row], message_id: str, is_known: bool = True) -> None:
        async def mark(row: Row) -> None:
            revision = row.card.revision if is_known else 0
            await persistently(lambda: self._outbox.mark_drawn(row.card.id, row.copy_id, revision, message_id))

        await asyncio.gather(*map(mark, rows))

    async def _rows(self, list_id: str) -> list[Row]:
        rows = await self._store.lists.rows(list_id)
        # A chat never shows what a failover could take back.
        await self._store.until_confirmed()
        return [row for row in rows if row.copy.messages or not row.copy.failed]

    def reminder(self, rows: list[Row]) -> View:
        return reminder_of_several([row.card for row in rows], self._words(rows), self._mentions(rows))

    async def _draw(self, list_id: str, rows: list[Row]) -> View:
        view = draw_list(list_id, rows, self._words(rows), self._mentions(rows))
        return only_denials(view) if await self._routes.is_only_to_deny(rows[0].card, rows[0].copy) else view

    def _words(self, rows: list[Row]) -> Words:
        return self._phrasebook.words(rows[0].copy.language)

    def _mentions(self, rows: list[Row]) -> list[Span]:
        people = dict(each for row in rows for each in self._routes.mentions(row.card, row.copy).items())
        words = self._words(rows)
        return [mention(user_id, name, words) for user_id, name in people.items()][:_MOST_MENTIONS]


def _burst_of(card: Card, copy_id: str) -> Hashable:
    """One caller and tool, for one audience in one chat."""
    question, copy = card.question, card.copies[copy_id]
    audience = (question.kind, question.audience, question.team, card.quorum, copy.escalated)
    return copy.scene, copy.language, question.caller, question.tool, audience
