"""What is left of each route's rate limit, counting the requests that are on their way.

discord.py takes a window's first answer for all that was spent, and so lets more go while others are still unanswered.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Mapping


class Allowance:
    """Of one route in one channel or server. Until Discord has said more, it is one request at a time."""

    def __init__(self) -> None:
        self._limit = self._left = 1
        self._resets_at, self._under_way = 0.0, 0
        self._queue, self._changed = asyncio.Lock(), asyncio.Event()

    @property
    def closed_for(self) -> float:
        """In seconds, if it is known to be used up."""
        return 0 if self._left else max(0, self._resets_at - time.monotonic())

    @contextlib.asynccontextmanager
    async def spending(self) -> AsyncIterator[Callable[[Mapping[str, str]], None]]:
        """Waits for room for one request. What it gives is to be called with the headers of the answer."""
        is_under_way = True

        def answered(headers: Mapping[str, str]) -> None:
            nonlocal is_under_way
            if is_under_way:
                is_under_way = False
                self._give_back(headers)

        await self._take()
        try:
            yield answered
        finally:
            answered({})

    async def _take(self) -> None:
        async with self._queue:
            while (self._left if (wait := self._resets_at - time.monotonic()) > 0 else self._limit) <= self._under_way:
                self._changed.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(wait if wait > 0 else None):
                        await self._changed.wait()
            self._under_way += 1

    def _give_back(self, headers: Mapping[str, str]) -> None:
        self._under_way -= 1
        self._changed.set()
        with contextlib.suppress(KeyError, ValueError):
            limit, left = int(headers["X-RateLimit-Limit"]), int(headers["X-RateLimit-Remaining"])
            now, seconds = time.monotonic(), float(headers["X-RateLimit-Reset-After"])
            # Answers can overtake each other.
            self._left = min(self._left, left) if now < self._resets_at else left
            self._limit, self._resets_at = max(1, limit), max(self._resets_at, now + seconds)
