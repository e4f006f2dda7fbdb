"""Asking over HTTP."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.inputs import Inputs
from benchmarks.rig.api import ARGUMENTS, SCRIPT, Api, Json, dangerous, read_only
from benchmarks.rig.services import BARE, running
from benchmarks.timing import Bench, Case, Sample, Sizes

FLOOR = "The same requests to a bare FastAPI server that stores nothing"
PARSING_FLOOR = "A bare FastAPI server that parses it with tree-sitter"


def shell_call(inputs: Inputs, size: int) -> Json:
    return {"tool": "bash", "arguments": {"command": inputs.reading_script(size)}}


async def explained(api: Api, call: Json) -> str:
    return (await api.post("/v1/explain", call))["class"]


async def measure(bench: Bench) -> None:
    async with running() as ours, running(BARE) as bare:

        async def compare(name: str, sizes: Sizes, fresh: Callable[..., Sample], act: Any, floor_is: str) -> None:
            await bench.compare(Case(f"HTTP: {name}", sizes, fresh, partial(act, ours), partial(act, bare), floor_is))

        await compare(
            "read-only call", ARGUMENTS, lambda i, n: Sample(read_only(i.arguments(n)), "allow"), Api.check, FLOOR
        )
        await compare("shell command", SCRIPT, lambda *at: Sample(shell_call(*at), "allow"), Api.check, PARSING_FLOOR)
        await compare("explain", SCRIPT, lambda *at: Sample(shell_call(*at), "read_only"), explained, PARSING_FLOOR)
        await compare(
            "ask, approve, spend and report",
            ARGUMENTS,
            lambda i, n: Sample(dangerous(i.arguments(n)), "allow"),
            Api.answer_and_run,
            FLOOR,
        )
