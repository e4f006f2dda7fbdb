"""A bot on a loopback platform, with people who act the moment that there is something to see."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from benchmarks.rig.api import Api
from benchmarks.rig.services import UNPACED, bare_server, running
from benchmarks.timing import Case, Sizes
from tests.loopback.discord.interactions import COMPONENT
from tests.loopback.discord.limits import BUTTON
from tests.loopback.platform import Platform, Shown
from tests.loopback.service import NODGATE, merged
from tests.loopback.stage import CARD_BINDINGS, settings_for

T = TypeVar("T")
_QUIET_SECONDS = 0.005
# The first button of an approval, a question and a report.
_YES = ("Approve", "1. Yes", "Ban and delete")


def _yes(shown: Shown) -> str | None:
    return next((label for label in _YES if label in shown.payloads), None)


class _Requests(asyncio.Event):
    """Stands in for a loopback server's list of requests. Polling would add its interval to every time."""

    def append(self, _request: object) -> None:
        self.set()
        self.clear()


class Chat:
    def __init__(self, platform: Platform, api: Api) -> None:
        self.platform, self.api, self._requests = platform, api, _Requests()
        self.last_outcome: Shown | None = None
        (platform.server if platform.name == "telegram" else platform.api).requests = self._requests

    async def until(self, look: Callable[[], T]) -> T:
        while not (found := look()):
            await self._requests.wait()
        return found

    async def told(self, chat: str, text: str = "") -> Shown:
        return (await self.until(lambda: self.platform.messages(chat, text)))[0]

    def cards(self) -> list[Shown]:
        return [shown for shown in self.platform.shown if _yes(shown)]

    async def approve(self, count: int = 1) -> None:
        """Returns once that many cards have come, and each press is acknowledged and each card has lost its buttons."""
        acknowledged: list[Callable[[], bool]] = []
        while len(acknowledged) < count:
            for card in await self.until(lambda: self.cards()[len(acknowledged) :]):
                acknowledged.append(await self.press(card, _yes(card)))
        await self.until(lambda: all(each() for each in acknowledged))
        await self.until(lambda: not any(_yes(card) in card.choices for card in self.cards()))

    async def while_approving(self, asking: Awaitable[T], count: int = 1) -> T:
        return (await asyncio.gather(asking, self.approve(count)))[0]

    async def forget(self) -> None:
        """Once the bot is quiet, clears what it has shown and done."""
        with contextlib.suppress(TimeoutError):
            while True:
                await asyncio.wait_for(self._requests.wait(), _QUIET_SECONDS)
        assert self.platform.violations == []
        self.platform.shown.clear()
        self.platform.done.clear()

    async def press(self, card: Shown, label: str) -> Callable[[], bool]:
        """Gives a look at whether it has been acknowledged."""
        platform = self.platform
        if platform.name == "telegram":
            query_id = platform.tap(platform.owner, card, label)
            return lambda: platform.messaging.answers[query_id] is not None
        if platform.name == "slack":
            tap = await platform.tap(platform.owner, card, label)
            return lambda: tap.answer is not None
        data = {"component_type": BUTTON, "custom_id": card.payloads[label]}
        channel = platform.world.place(card.chat)
        interaction = await platform.interactions.begin(COMPONENT, platform.owner, channel, data, card.id)
        return lambda: interaction.response is not None


@contextlib.asynccontextmanager
async def open_chat(library: str = "python-telegram-bot", bare: bool = False, **more: Any) -> AsyncIterator[Chat]:
    """Cards go to the owner alone."""
    async with CARD_BINDINGS[library]() as platform:
        if is_paced := platform.name != "telegram":
            platform.lift_limits()
        start = bare_server if bare else partial(running, UNPACED if is_paced else NODGATE)
        async with start(**merged(settings_for(platform), {"im_approval": None} | more)) as api:
            await platform.connected()
            yield Chat(platform, api)


class Rivals:
    """nodgate and the bare bot, each on a loopback platform of its own."""

    def __init__(self, ours: Chat, bare: Chat, floor_is: str) -> None:
        self.both, self._floor_is = (ours, bare), floor_is

    def case(self, name: str, sizes: Sizes, fresh: Callable[..., Any], act: Callable[[Chat, Any], Any]) -> Case:
        ours, bare = self.both
        sides = (lambda given: act(ours, given)), (lambda given: act(bare, given))
        return Case(name, sizes, fresh, *sides, self._floor_is, self.forget)

    async def forget(self) -> None:
        await asyncio.gather(*(chat.forget() for chat in self.both))


@contextlib.asynccontextmanager
async def open_rivals(library: str, **more: Any) -> AsyncIterator[Rivals]:
    async with open_chat(library, **more) as ours, open_chat(library, bare=True, **more) as bare:
        yield Rivals(ours, bare, f"Bare {library}, syncing each card, answer and outcome")
