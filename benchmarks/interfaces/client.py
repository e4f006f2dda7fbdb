"""Guarded functions, plain and async."""

import contextlib
import http.client
import json
from typing import Any

import nodgate
from benchmarks.inputs import Inputs
from benchmarks.rig.answering import AnsweredClient
from benchmarks.rig.api import ARGUMENTS, Api, Json, dangerous, headers, read_only
from benchmarks.rig.services import running
from benchmarks.timing import Bench, Case, Sample
from tests.loopback.service import AGENT_TOKEN, APPROVER_TOKEN


def fresh(inputs: Inputs, size: int) -> Sample:
    return Sample(inputs.arguments(size), "allow")


def plain(album_id: int, caption: str) -> str:
    return "allow"


async def awaited(album_id: int, caption: str) -> str:
    return "allow"


class Blocking(http.client.HTTPConnection):
    def post(self, path: str, body: Json, token: str = AGENT_TOKEN) -> Any:
        self.request("POST", path, json.dumps(body).encode(), headers(token))
        return json.load(self.getresponse())

    def check(self, arguments: Json) -> str:
        return self.post("/v1/calls", read_only(arguments))["decision"]

    def approve(self, card_id: str) -> None:
        self.post(f"/v1/cards/{card_id}/settle", {"decision": "approve"}, APPROVER_TOKEN)

    def approve_and_run(self, arguments: Json) -> str:
        call = dangerous(arguments)
        self.approve(self.post("/v1/calls", call | {"wait_ms": 0})["card_id"])
        decision = self.post("/v1/calls", call)["decision"]
        self.post(f"/v1/calls/{call['call_id']}/result", {"ok": True})
        return decision


async def compare(bench: Bench, name: str, guarded: Any, floor: Any, library: str) -> None:
    floor_is = f"The same requests to nodgate, on {library}"
    await bench.compare(Case(name, ARGUMENTS, fresh, lambda given: guarded(**given), floor, floor_is))


async def measure_async(bench: Bench, api: Api) -> None:
    gate, approve = nodgate.Client(api.service.url, AGENT_TOKEN), AnsweredClient(api).approve
    count = gate.guard(tool="count_photos", risk="read_only")(awaited)
    wipe = gate.guard(tool="wipe_album", risk="dangerous", on_pending=approve)(awaited)
    await compare(bench, "Async client: read-only call", count, lambda it: api.check(read_only(it)), "aiohttp")
    await compare(bench, "Async client: approved call", wipe, lambda it: api.answer_and_run(dangerous(it)), "aiohttp")


async def measure_blocking(bench: Bench, api: Api) -> None:
    gate = nodgate.Client(api.service.url, AGENT_TOKEN)
    with contextlib.closing(Blocking("127.0.0.1", api.service.port)) as bare:
        count = gate.guard(tool="count_photos", risk="read_only")(plain)
        wipe = gate.guard(tool="wipe_album", risk="dangerous", on_pending=lambda it: bare.approve(it.card_id))(plain)
        await compare(bench, "Blocking client: read-only call", count, bare.check, "http.client")
        await compare(bench, "Blocking client: approved call", wipe, bare.approve_and_run, "http.client")


async def measure(bench: Bench) -> None:
    async with running() as api:
        await measure_async(bench, api)
        await measure_blocking(bench, api)
