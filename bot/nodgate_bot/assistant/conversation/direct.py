"""Turns whose asker stays connected for the reply: the terminal's and the API's."""

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable

from nodgate.store import Store, StoreUnavailable
from nodgate.store.switches import Switch
from nodgate_bot.assistant.conversation.following import reply_to
from nodgate_bot.assistant.conversation.lineup import MOST_WAITING
from nodgate_bot.assistant.turn import Delta, Progress, Reply, Thinker, Turn, place_of

Meanwhile = Callable[[Progress | Delta], object]


class Silenced(Exception):
    """The emergency stop is on."""


class TooManyWaiting(Exception):
    """The scene has its fill of turns."""


class DirectTurns:
    """Being cancelled withdraws the turn's cards, unless its asker can come back for it."""

    def __init__(self, store: Store, thinker: Thinker) -> None:
        self._store, self._thinker = store, thinker
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._present = Counter[str]()

    async def take(self, turn: Turn, meanwhile: Meanwhile = lambda _: None, *, stream: bool = False) -> Reply:
        """Raises Silenced or StoreUnavailable."""
        if Switch.EMERGENCY_STOP in await self._store.switches.on_in(turn.scene):
            raise Silenced
        try:
            return await reply_to(self._thinker, turn, meanwhile, stream=stream)
        except asyncio.CancelledError:
            if not turn.may_be_asked_again:
                with contextlib.suppress(StoreUnavailable):
                    await self._thinker.abandon(turn)
            raise

    async def take_in_order(self, turn: Turn) -> Reply:
        """One at a time in its scene, across replicas. Also raises TooManyWaiting."""
        place, replies = place_of(turn.scene), []
        if self._present[place] > MOST_WAITING:
            raise TooManyWaiting

        async def work() -> None:
            replies.append(await self.take(turn))

        self._present[place] += 1
        try:
            # A lease tells replicas apart, and not one replica's requests.
            async with self._locks[place]:
                await self._store.lease(f"turn:{place}").hold(work, standing_by=lambda: None)
        finally:
            self._present[place] -= 1
            if not self._present[place]:
                del self._present[place], self._locks[place]
        return replies[0]
