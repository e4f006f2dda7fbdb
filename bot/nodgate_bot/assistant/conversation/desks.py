"""Gives each scene that has something to do a desk, on the replica that holds the bot's lease."""

import asyncio
import contextlib

from nodgate.scene import Scene
from nodgate.store import persistently
from nodgate.tasks import Tasks
from nodgate_bot.assistant.conversation.asks import Ask
from nodgate_bot.assistant.conversation.desk import Desk
from nodgate_bot.assistant.conversation.ledger import Ledger
from nodgate_bot.assistant.conversation.lineup import Lineup
from nodgate_bot.assistant.conversation.sitting import Venue
from nodgate_bot.assistant.turn import place_of

_REREAD_SECONDS, _REMEMBERED_ASKS = 30.0, 20_000


class Desks:
    def __init__(self, venue: Venue, ledger: Ledger) -> None:
        self._venue, self._ledger = venue, ledger
        self._desks: dict[str, Desk] = {}
        # A message is both announced and found by rereading, and must be placed once.
        self._taken: dict[str, None] = {}
        self._tasks = Tasks()
        self._is_open, self._reread = asyncio.Event(), asyncio.Event()
        ledger.watch(self._take)
        venue.channel.store.on_missed_news(self._reread.set)

    async def run(self) -> None:
        """Until cancelled. It begins by taking up what the last holder of the lease left."""
        async with self._tasks:
            try:
                self._desks, self._taken = {}, {}
                for place, lineup in (await persistently(self._ledger.lineups)).items():
                    self._open(place, lineup)
                await self._keep_rereading()
            finally:
                self._is_open.clear()

    async def cancel(self, scene: Scene, sender_id: str, said_by: float, *, is_owner: bool) -> bool:
        await self._is_open.wait()
        desk = self._desks.get(place_of(scene))
        return bool(desk and not desk.is_closed and await desk.cancel(sender_id, said_by, is_owner=is_owner))

    async def _keep_rereading(self) -> None:
        while True:
            self._reread.clear()
            unplaced = await persistently(self._ledger.unplaced)
            if not self._is_open.is_set():
                # What was announced during the first reading went unheard.
                self._is_open.set()
                self._reread.set()
            for ask in unplaced:
                self._take(ask)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_REREAD_SECONDS):
                    await self._reread.wait()

    def _take(self, ask: Ask) -> None:
        if not self._is_open.is_set() or ask.id in self._taken:
            return
        self._taken[ask.id] = None
        if len(self._taken) > _REMEMBERED_ASKS:
            del self._taken[next(iter(self._taken))]
        desk = self._desks.get(place := place_of(ask.scene))
        (desk if desk and not desk.is_closed else self._open(place, Lineup())).take(ask)

    def _open(self, place: str, lineup: Lineup) -> Desk:
        desk = self._desks[place] = Desk(self._venue, self._ledger, place, lineup)
        running = self._tasks.spawn(desk.run())
        running.add_done_callback(lambda _: self._desks.get(place) is desk and self._desks.pop(place))
        return desk
