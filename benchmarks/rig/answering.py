"""A Client whose cards are approved as soon as they are made."""

import asyncio
import logging
from typing import Any

import nodgate
from benchmarks.rig.api import Api
from tests.loopback.service import AGENT_TOKEN


class AnsweredClient(nodgate.Client):
    def __init__(self, api: Api) -> None:
        super().__init__(api.service.url, AGENT_TOKEN)
        self._api, self._approving = api, set[asyncio.Task[None]]()
        # With no bot, every card warns that it reached nobody.
        logging.getLogger("nodgate").setLevel(logging.ERROR)

    async def check(self, tool: str, arguments: Any = None, **options: Any) -> nodgate.Verdict:
        return await super().check(tool, arguments, **options | {"on_pending": self.approve})

    def approve(self, verdict: nodgate.Verdict) -> None:
        task = asyncio.create_task(self._api.settle(verdict.card_id))
        self._approving.add(task)
        task.add_done_callback(self._approving.discard)
