"""Every copy and every edit of a card shows the same call, so it is drawn once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nodgate import quick_json
from nodgate.card import Card
from nodgate_channel.card_text import DrawnCall, draw_call
from nodgate_channel.words import Words

T = TypeVar("T")

# Escaping a megabyte takes seconds, in which no press would be acknowledged. So a large call is drawn on a thread.
_LARGE_CALL = 8192
_SMALL_KEPT, _LARGE_KEPT = 100, 4


class DrawnCalls:
    def __init__(self) -> None:
        self._small: dict[tuple[str, Words], DrawnCall] = {}
        self._large: dict[tuple[str, Words], asyncio.Future[DrawnCall]] = {}
        self._worker = ThreadPoolExecutor(1, "large-cards")

    async def of(self, card: Card, words: Words) -> DrawnCall:
        key, question = (card.id, words), card.question
        if call := self._small.get(key):
            return call
        if key not in self._large:
            size = len(quick_json.dumps(question.arguments)) + len(question.note or "") + len(question.diff or "")
            if size < _LARGE_CALL:
                return _keep(self._small, key, draw_call(card, words), _SMALL_KEPT)
            drawing = asyncio.get_running_loop().run_in_executor(self._worker, draw_call, card, words)
            _keep(self._large, key, drawing, _LARGE_KEPT)
        # Other copies may be waiting for the same drawing.
        return await asyncio.shield(self._large[key])


def _keep(kept: dict[tuple[str, Words], T], key: tuple[str, Words], value: T, most: int) -> T:
    kept[key] = value
    if len(kept) > most:
        del kept[next(iter(kept))]
    return value
