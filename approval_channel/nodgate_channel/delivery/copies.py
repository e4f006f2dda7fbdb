"""Keeps a card's copies up to date: adds those that are missing, sends and edits them, and reminds their readers."""

import asyncio
import contextlib
import dataclasses
import functools
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

import structlog

from nodgate.model.card import ID_LENGTH, Card, Copy, Status, Via, derived_id, new_id
from nodgate.model.scene import Scene, SceneKind
from nodgate.store import Store, persistently
from nodgate.store.cards import FailedCopy, Row
from nodgate.tasks import Tasks
from nodgate_channel.cards.lists import only_denials
from nodgate_channel.cards.text import DrawnCall, DrawnCalls, draw, reminder
from nodgate_channel.cards.words import Phrasebook
from nodgate_channel.delivery.backlog import BacklogNotices
from nodgate_channel.delivery.gathering import Gatherings
from nodgate_channel.delivery.health import Outage
from nodgate_channel.delivery.lists import ListMessages, Waited
from nodgate_channel.delivery.naming import Naming
from nodgate_channel.delivery.pacing import Pacer, Urgency
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.routing import TERMINAL, Routes
from nodgate_channel.people.teams import OnCall
from nodgate_channel.platform.adapter import Adapter, Moved, Refused
from nodgate_channel.platform.view import View

log = structlog.get_logger()

_MOST_CARDS = 100_000
# The reminders of a burst fall due over as long as it took.
_QUIET_SECONDS, _LONGEST_GATHERING_SECONDS = 1.0, 20.0
# The store's own timer goes first.
_AFTER_TIMER_SECONDS = 3.0


def mount_memo(platform: str) -> str:
    return f"mount:{platform}"


@dataclass(slots=True)
class Sending:
    """The work on one entry of the outbox, across its attempts."""

    # The outbox announced the entry again while it was being worked on.
    is_stale: bool = True
    # Of the messages that come before the card: its file, or the first of its rows.
    parts_sent: int = 0
    # A send may have arrived without its message being recorded: its reply was lost, or its replica died.
    is_in_doubt: bool = False
    # Its card may be in the chat by itself, and so must not become a row.
    has_tried_alone: bool = False
    must_reread: bool = False
    outage: Outage | None = None


class Copies:
    """Each public method is one attempt, which RetryLater, Unanswered or StoreUnavailable may end."""

    def __init__(
        self,
        adapter: Adapter,
        store: Store,
        roster: Roster,
        routes: Routes,
        phrasebook: Phrasebook,
        pacer: Pacer,
        backlog: BacklogNotices,
        redeliver: Callable[[], None],
    ) -> None:
        self._redeliver = redeliver
        self._adapter, self._store, self._roster, self._routes = adapter, store, roster, routes
        self._phrasebook, self._pacer, self._backlog = phrasebook, pacer, backlog
        self._outbox, self._drawn_calls = store.outbox(adapter.platform), DrawnCalls()
        self.lists = ListMessages(adapter, store, routes, phrasebook, pacer)
        self._reminders = Gatherings[tuple[str, str], Card]()
        self._naming = Naming(adapter, roster)

    async def update(self, card_id: str, copy_id: str, job: Sending) -> None:
        card = await self._store.cards.recent(card_id)
        if card and (job.must_reread or copy_id not in card.copies):
            card = await self._store.cards.get(card_id)
        # A chat never shows what a failover could take back.
        await self._store.until_confirmed()
        if job.is_stale:
            return None
        revision, message_id = card.revision if card else 0, None
        # A failover may have taken the card or the copy with it.
        copy = card.copies.get(copy_id) if card else None
        is_new = card and copy and not copy.messages and card.status is Status.PENDING
        if card and is_new and not self._routes.may_send(card, copy_id):
            failed = FailedCopy(copy_id, "settings_changed", "the settings no longer give this chat the card")
            await self._store.cards.reroute(card.id, {}, failed)
            return self._redeliver()
        if card and copy and copy.list_id:
            try:
                job.is_stale = await self.lists.update(copy.list_id, card_id, copy_id, job.is_in_doubt) or job.is_stale
            except (Refused, Moved) as error:
                await self._reroute(card, copy_id, copy, error)
            return None
        if card and copy and copy.messages:
            revision = await self._edit(card, copy_id)
        elif card and copy:
            has_turn = False
            if is_new and copy.via is Via.APPROVER_GROUP:
                await self._naming.learn(copy.scene, self._routes.mentions(card, copy))
            if is_new and not job.has_tried_alone and self.lists.would_gather(card, copy_id):
                with self._backlog.waiting(copy, as_row=True):
                    has_turn = await self.lists.wait(card, copy_id, job.is_in_doubt) is Waited.ALONE
                if not has_turn:
                    # It is read anew, since what is remembered of it may be behind.
                    job.is_stale = job.must_reread = True
                    return None
            may_exist = job.is_in_doubt and time.time() - card.created_ms / 1000 < self._adapter.nonce_seconds
            may_exist = may_exist and self._routes.may_send(card, copy_id)
            try:
                message_id = await self._send(card, copy_id, job, has_turn) if is_new else None
                if may_exist and not message_id:
                    message_id = await self._recover(card, copy_id)
            except (Refused, Moved) as error:
                return await self._reroute(card, copy_id, copy, error)
            # The message that came back may show the card as it was when it was made.
            revision = 1 if may_exist and message_id else revision
        # The id of a message that was sent must not be lost to an outage, or the card would be sent again.
        if await persistently(lambda: self._outbox.mark_drawn(card_id, copy_id, revision, message_id)):
            job.is_stale = True
        return None

    async def _send(self, card: Card, copy_id: str, job: Sending, has_turn: bool) -> str | None:
        scene, call = card.copies[copy_id].scene, await self._call(card, copy_id)

        def turn() -> Awaitable[bool]:
            return self._turn_for(card, copy_id, is_begun=bool(job.parts_sent) and not call.whole)

        for part in ([call.whole] if call.whole else call.pages)[job.parts_sent :]:
            if not (has_turn or await turn()):
                return None
            await self._post(scene, part, f"{copy_id}-file{job.parts_sent or ''}")
            job.parts_sent, has_turn = job.parts_sent + 1, False
        if not (has_turn or await turn()):
            return None
        job.has_tried_alone = True
        return await self._post(scene, await self._draw(card, call, copy_id), copy_id)

    def _post(self, scene: Scene, view: View, nonce: str) -> Awaitable[str]:
        return self._pacer.heeding_limits(scene, self._adapter.send(scene, view, nonce))

    async def _recover(self, card: Card, copy_id: str) -> str:
        """Gets the id of an ended card's message, which would otherwise keep its buttons, by repeating its nonce."""
        scene, call = card.copies[copy_id].scene, await self._call(card, copy_id)
        await self._pacer.turn(scene, Urgency.EDIT)
        view = await self._draw(await self._latest(card, copy_id), call, copy_id)
        return await self._post(scene, view, copy_id)

    async def _edit(self, card: Card, copy_id: str) -> int:
        """Returns the revision that all of the copy's messages show."""
        copy, revisions = card.copies[copy_id], []
        # The caller, whom the same news has woken, goes first.
        await asyncio.sleep(0)
        for message_id in copy.messages if copy.drawn < card.revision else ():
            call = await self._call(card, copy_id)
            await self._pacer.turn(copy.scene, Urgency.EDIT)
            latest = await self._latest(card, copy_id)
            # A message that was learnt of during the wait is not among those being edited, and is still behind.
            revisions.append(latest.revision if latest.copies[copy_id].messages == copy.messages else card.revision)
            try:
                view = await self._draw(latest, call, copy_id)
                await self._pacer.heeding_limits(copy.scene, self._adapter.edit(copy.scene, message_id, view))
            except (Refused, Moved) as error:
                log.info("a card's message can no longer be edited", card_id=card.id, error=str(error))
            except asyncio.CancelledError:
                # The lease has passed on, and this edit may land after its next holder's.
                self._outbox.doubt(card.id, copy_id)
                raise
        return min(revisions, default=card.revision)

    async def _latest(self, card: Card, copy_id: str) -> Card:
        latest = await self._store.cards.recent(card.id)
        await self._store.until_confirmed()
        return latest if latest and copy_id in latest.copies else card

    async def _reroute(self, card: Card, copy_id: str, copy: Copy, error: Refused | Moved) -> None:
        if isinstance(error, Moved):
            await self._roster.follow_move(copy.scene.platform, copy.scene.id, error.new_id)
            moved = dataclasses.replace(copy.scene, id=error.new_id)
            reason, copies = "group_moved", [Copy(moved, copy.via, escalated=copy.escalated)]
        else:
            reason = "dm_refused" if copy.scene.kind is SceneKind.PRIVATE else "group_lost"
            copies = self._routes.instead_of(await self._latest(card, copy_id), copy)
        failed = FailedCopy(copy_id, reason, str(error))
        await self._store.cards.reroute(card.id, {new_id(): each for each in copies}, failed)

    async def remind(self, card_id: str, copy_id: str) -> None:
        """One message covers all the cards of a chat whose reminders fall due together."""
        card = await self._store.cards.get(card_id)
        if not (card and self._is_due(card, copy_id)):
            return
        copy, rows = card.copies[copy_id], list[Row]()
        async with self._reminders.join((copy.scene, copy.language), (card.id, copy_id), card) as gathering:
            if not gathering:
                return
            if self._pacer.is_paced:
                await gathering.until_quiet(_QUIET_SECONDS, _LONGEST_GATHERING_SECONDS)

            async def choose() -> bool:
                named = list(gathering.waiting)
                cards = await asyncio.gather(*(self._store.cards.get(each) for each, _ in named))
                for latest, key in zip(cards, named, strict=True):
                    if latest and self._is_due(latest, key[1]):
                        rows.append(Row(len(rows) + 1, latest, key[1]))
                    else:
                        gathering.waiting.pop(key, None)
                return bool(rows)

            if await self._pacer.turn(copy.scene, Urgency.NOTICE, choose) and (rows or await choose()):
                await self._send_reminder(rows)
            for row in rows:
                gathering.waiting.pop((row.card.id, row.copy_id), None)

    def _is_due(self, card: Card, copy_id: str) -> bool:
        return card.status is Status.PENDING and copy_id in card.copies and self._routes.may_send(card, copy_id)

    async def _send_reminder(self, rows: list[Row]) -> None:
        _, card, copy_id = rows[0]
        copy = card.copies[copy_id]
        view = reminder(card, self._phrasebook.words(copy.language), self._routes.mentions(card, copy))
        view = view if len(rows) == 1 else self.lists.reminder(rows)
        # A chat that two teams share is called again at the escalation.
        nonce = f"{copy_id}-{'escalation' if card.escalated else 'reminder'}"
        with contextlib.suppress(Refused, Moved):
            await self._post(copy.scene, dataclasses.replace(view, reply_to=min(copy.messages, default=None)), nonce)

    async def _turn_for(self, card: Card, copy_id: str, *, is_begun: bool) -> bool:
        """False if the card ends while it waits."""

        async def is_pending() -> bool:
            latest = await self._store.cards.recent(card.id)
            return bool(latest and latest.status is Status.PENDING)

        copy, caller = card.copies[copy_id], card.question.caller
        if is_begun:
            return await self._pacer.turn(copy.scene, Urgency.REST_OF_CARD, is_pending)
        if copy.via is not Via.APPROVER_GROUP:
            return await self._pacer.turn(copy.scene, Urgency.NEW_CARD, is_pending, caller)
        with self._backlog.waiting(copy):
            return await self._pacer.turn(copy.scene, Urgency.NEW_CARD, is_pending, caller)

    async def _call(self, card: Card, copy_id: str) -> DrawnCall:
        return await self._drawn_calls.of(card, self._phrasebook.words(card.copies[copy_id].language))

    async def _draw(self, card: Card, call: DrawnCall, copy_id: str) -> View:
        copy = card.copies[copy_id]
        words, mentions = self._phrasebook.words(copy.language), self._routes.mentions(card, copy)
        view = draw(card, call, copy_id, words, mentions)
        return only_denials(view) if await self._routes.is_only_to_deny(card, copy) else view


class Redelivery:
    """Sends open cards to those who should have them now: after a start, a bot's failure or a change of duty."""

    def __init__(self, store: Store, roster: Roster, routes: Routes, platforms: Collection[str]) -> None:
        """`platforms` are those of this process's bots."""
        self._store, self._roster, self._routes, self._platforms = store, roster, routes, platforms
        self._is_due = asyncio.Event()
        self._on_call = self._who_is_on_call()
        store.directory.watch(self._follow_duty)

    def ask(self) -> None:
        self._is_due.set()

    def _who_is_on_call(self) -> list[OnCall | None]:
        return [self._roster.on_call(team) for team in self._roster.teams.values()]

    def _follow_duty(self) -> None:
        """Whoever takes over gets the cards that were waiting for the one before."""
        before, self._on_call = self._on_call, self._who_is_on_call()
        if before != self._on_call:
            self.ask()

    async def run(self, mounted: bool) -> None:
        """Until cancelled. Each courier asks when it takes over, since it is its settings that count from then."""
        await self._is_due.wait()
        while True:
            self._is_due.clear()
            async with Tasks() as later:
                for card_id in await persistently(lambda: self._store.cards.pending_ids(_MOST_CARDS)):
                    if seconds := await persistently(functools.partial(self._deliver, card_id, mounted)):
                        later.spawn(self._deliver_after(seconds, card_id, mounted))
                await self._is_due.wait()

    async def _deliver_after(self, seconds: float | None, card_id: str, mounted: bool) -> None:
        while seconds:
            await asyncio.sleep(seconds)
            seconds = await persistently(lambda: self._deliver(card_id, mounted))

    async def _deliver(self, card_id: str, mounted: bool) -> float | None:
        """Returns the seconds until more copies are due, since those that are stored with it may name other people."""
        card = await self._store.cards.get(card_id)
        if not card or card.status is not Status.PENDING or await self._is_anothers(card, mounted):
            return None
        route = self._routes.present_route(card)
        age = time.time() - card.created_ms / 1000 - _AFTER_TIMER_SECONDS
        later = [
            ((route.escalate_ms if copy.escalated else route.remind_ms) / 1000 - age, copy) for copy in route.escalation
        ]
        had = {
            self._roster.place_of(copy.scene)
            for copy_id, copy in card.copies.items()
            # A copy that failed is tried again: its chat may have been closed, or not entitled, only then.
            if not copy.failed and self._routes.may_send(card, copy_id)
        }
        wanted = [*route.copies, *(copy for left, copy in later if left <= 0)]
        if missing := {_copy_id(card, copy): copy for copy in wanted if self._roster.place_of(copy.scene) not in had}:
            await self._store.cards.reroute(card.id, missing)
        return min((left for left, _ in later if left > 0), default=None)

    async def _is_anothers(self, card: Card, mounted: bool) -> bool:
        """A mount and a service on one Redis each run their own bots, and each takes the other's for removed."""
        others = {copy.scene.platform for copy in card.copies.values()} - {*self._platforms, TERMINAL.platform}
        return any([mounted or await self._store.memos.get(mount_memo(each)) for each in others])


def _copy_id(card: Card, copy: Copy) -> str:
    """The same on replicas that do this at the same moment."""
    earlier = sorted(copy_id for copy_id, each in card.copies.items() if each.scene.key == copy.scene.key)
    return derived_id(card.id, copy.scene.key, *filter(None, [copy.scene.thread_id]), *earlier)[:ID_LENGTH]
