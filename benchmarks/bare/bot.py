"""A bot that makes the sends and edits that each job needs, checks nobody, and syncs each durable step."""

import abc
import asyncio
import collections
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

from benchmarks.bare.steps import Steps

Say = Callable[[str], Awaitable[Any]]
# As many as nodgate lists, sends again, bans at once, and keeps of a full history at the least.
LISTED, SENT_AGAIN, BANS_AT_ONCE, TURNS_KEPT = 20, 5, 5, 75


class Bot(abc.ABC):
    platform: str
    longest_text: int

    def __init__(self, settings: dict) -> None:
        self.settings, owner = settings[self.platform], settings["owners"][self.platform][0]
        self.owner = int(owner) if owner.isdigit() else owner
        self._numbers, self._pressed, self._editing = itertools.count(), {}, set()
        self._keep = Steps(settings).keep
        self._histories = collections.defaultdict(lambda: collections.deque(maxlen=TURNS_KEPT))
        self._take_turn = "assistant" in settings and _turn_taker(settings["assistant"])

    @abc.abstractmethod
    async def listen(self) -> None: ...

    @abc.abstractmethod
    async def send_card(self, text: str, payload: str, file: bytes | None = None) -> Any: ...

    @abc.abstractmethod
    async def edit_card(self, message: Any, text: str) -> None: ...

    @abc.abstractmethod
    async def send_text(self, text: str) -> None: ...

    async def ask(self, text: str) -> None:
        """Returns at the press, and edits the card meanwhile."""
        await self._keep(text)
        file = text.encode() if len(text) > self.longest_text else None
        text, payload = text[:500] if file else text, str(next(self._numbers))
        self._pressed[payload] = asyncio.Event()
        message = await self.send_card(text, payload, file)
        await self._pressed[payload].wait()
        del self._pressed[payload]
        self._editing.add(task := asyncio.create_task(self.edit_card(message, f"Approved: {text}")))
        task.add_done_callback(self._editing.discard)

    async def press(self, payload: str) -> None:
        await self._keep(payload)
        self._pressed[payload].set()

    async def pending(self, count: int, say: Say) -> None:
        """It is told how many cards wait, since it keeps none."""
        await say("Waiting, oldest first:\n" + "\n".join(f"{n:08} wipe_album" for n in range(min(count, LISTED))))
        await asyncio.gather(*(self.send_card(f"Card {n:08}", str(n)) for n in range(min(count, SENT_AGAIN))))

    async def ban(self, users: list[str], ban: Callable[[int], Awaitable[Any]], say: Say, done: str = "Banned") -> None:
        """Or unbans them."""
        await asyncio.gather(say("Waiting for approval."), self.ask(f"To be {done.lower()}: {' '.join(users)}"))
        waiting = iter(users)

        async def ban_each() -> None:
            for user in waiting:
                await ban(int(user))

        await asyncio.gather(*(ban_each() for _ in range(BANS_AT_ONCE)))
        await self._keep(done)
        await say(f"{done} them.")

    async def purge(self, ids: list[int], delete: Callable[[list[int]], Awaitable[Any]], say: Say) -> None:
        await asyncio.gather(say("Waiting for approval."), self.ask(f"Delete {len(ids)} messages"))
        await delete(ids)
        await self._keep("Deleted")
        await say("Deleted the messages.")

    async def report(self, text: str, acknowledge: Awaitable[Any], *actions: Callable[[], Awaitable[Any]]) -> None:
        await asyncio.gather(acknowledge, self.ask(text))
        for action in actions:
            await action()
        await self._keep("Banned")

    async def converse(self, chat: int, text: str, say: Say) -> None:
        if self._take_turn:
            history = self._histories[chat]
            history.append(await self._take_turn([message for turn in history for message in turn], text))
            await self._keep(text)
            await say(history[-1][-1].text)


def _turn_taker(settings: dict) -> Callable[[list[Any], str], Awaitable[tuple[Any, Any]]]:
    """Asks the model directly, as nodgate does: an `Agent` would cost more than the job needs."""
    from tests.gate.integrations import offline  # noqa: F401

    # isort: split
    from pydantic_ai import ModelRequest
    from pydantic_ai.direct import model_request
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("scripted", provider=OpenAIProvider(settings["base_url"], settings["api_key"]))

    async def take_turn(earlier: list[Any], text: str) -> tuple[Any, Any]:
        request = ModelRequest.user_text_prompt(text)
        return request, await model_request(model, [*earlier, request])

    return take_turn
