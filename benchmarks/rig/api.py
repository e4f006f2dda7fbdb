"""The HTTP API, called with no library of nodgate's."""

import secrets
from typing import Any, Self

import aiohttp
import orjson

from benchmarks.timing import Sizes
from tests.loopback.service import AGENT_TOKEN, APPROVER_TOKEN, Service

Json = dict[str, Any]
ARGUMENTS = Sizes("{} characters", small=40, usual=2000)
SCRIPT = Sizes("{} command{s}", small=1, usual=5)


def headers(token: str = AGENT_TOKEN) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}


def read_only(arguments: Json) -> Json:
    return {"tool": "count_photos", "arguments": arguments, "risk": "read_only"}


def dangerous(arguments: Json) -> Json:
    return {"tool": "wipe_album", "arguments": arguments, "risk": "dangerous", "call_id": secrets.token_hex(8)}


class Api:
    def __init__(self, service: Service) -> None:
        self.service = service
        self._session = aiohttp.ClientSession(service.url, connector=aiohttp.TCPConnector(limit=0))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def request(self, method: str, path: str, body: Json | None = None, token: str = APPROVER_TOKEN) -> bytes:
        data = None if body is None else orjson.dumps(body)
        async with self._session.request(method, path, data=data, headers=headers(token)) as response:
            response.raise_for_status()
            return await response.read()

    async def post(self, path: str, body: Json, token: str = AGENT_TOKEN) -> Any:
        return orjson.loads(await self.request("POST", path, body, token))

    async def check(self, call: Json) -> str:
        return (await self.post("/v1/calls", call))["decision"]

    async def raise_card(self, call: Json) -> str:
        return (await self.post("/v1/calls", call | {"wait_ms": 0}))["card_id"]

    async def settle(self, card_id: str, decision: str = "approve") -> None:
        await self.post(f"/v1/cards/{card_id}/settle", {"decision": decision}, APPROVER_TOKEN)

    async def run(self, call: Json) -> str:
        """Waits for the verdict, and reports a result if the call may run."""
        if (decision := await self.check(call)) == "allow":
            await self.post(f"/v1/calls/{call['call_id']}/result", {"ok": True})
        return decision

    async def answer_and_run(self, call: Json, decision: str = "approve") -> str:
        await self.settle(await self.raise_card(call), decision)
        return await self.run(call)

    async def end_every_card(self) -> None:
        for stop in (True, False):
            await self.request("PUT", "/v1/switches", {"emergency_stop": stop})
