"""A framework's whole run, with one tool call and a model that answers at once."""

from tests.gate.integrations import drivers

# isort: split
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import agents
import pydantic_ai
from langchain.agents import create_agent

from benchmarks.inputs import Inputs
from benchmarks.rig.answering import AnsweredClient
from benchmarks.rig.api import ARGUMENTS, Api, dangerous, read_only
from benchmarks.rig.services import running
from benchmarks.timing import Bench, Case, Sample
from nodgate import Client
from nodgate.integrations.langchain import create_gated_agent
from nodgate.integrations.openai_agents import gated
from nodgate.integrations.pydantic_ai import Gated

Run = Callable[[], Awaitable[list[str]]]
FLOOR = "The run with no gate, whose tool makes the same requests to nodgate"


def tools(asking: Api | None) -> list[Any]:
    async def count_photos(album_id: int, caption: str) -> str:
        """Counts an album's photos."""
        arguments = {"album_id": album_id, "caption": caption}
        return f"{album_id} {await asking.check(read_only(arguments)) if asking else 'allow'}"

    async def wipe_album(album_id: int, caption: str) -> str:
        """Removes an album."""
        arguments = {"album_id": album_id, "caption": caption}
        return f"{album_id} {await asking.answer_and_run(dangerous(arguments)) if asking else 'allow'}"

    return [count_photos, wipe_album]


def on_pydantic_ai(script: list[Any], tools: list[Any], gate: Client | None) -> Callable[[], Run]:
    capabilities = [Gated(gate, risks=drivers.RISKS)] if gate else []
    agent = pydantic_ai.Agent(drivers.pydantic_model(script), tools=tools, capabilities=capabilities)
    return lambda: partial(drivers.run_pydantic, agent)


def on_openai_agents(script: list[Any], tools: list[Any], gate: Client | None) -> Callable[[], Run]:
    agent = agents.Agent("Tidier", tools=[*map(agents.function_tool, tools)])
    if gate:
        gated(agent, gate, risks=drivers.RISKS)

    def next_run() -> Run:
        # This model reads its script only as it is made.
        agent.model = drivers.openai_model(script, runs=1)
        return partial(drivers.run_openai, agent)

    return next_run


def on_langchain(script: list[Any], tools: list[Any], gate: Client | None) -> Callable[[], Run]:
    create = partial(create_gated_agent, gate=gate, risks=drivers.RISKS) if gate else create_agent
    graph = create(drivers.langchain_model(script), tools)
    return lambda: partial(drivers.run_graph, graph)


FRAMEWORKS = {"pydantic-ai": on_pydantic_ai, "OpenAI Agents": on_openai_agents, "LangChain": on_langchain}


def case(name: str, build: Callable[..., Callable[[], Run]], tool: str, api: Api) -> Case:
    script: list[Any] = []
    ours, bare = build(script, tools(None), AnsweredClient(api)), build(script, tools(api), None)

    def fresh(inputs: Inputs, size: int) -> Sample:
        arguments = inputs.arguments(size)
        script[:] = [[(tool, arguments)]]
        return Sample((ours(), bare()), [f"{arguments['album_id']} allow"])

    return Case(name, ARGUMENTS, fresh, lambda runs: runs[0](), lambda runs: runs[1](), FLOOR)


async def measure(bench: Bench) -> None:
    async with running() as api:
        for name, build in FRAMEWORKS.items():
            await bench.compare(case(f"{name}: read-only call", build, "count_photos", api))
            await bench.compare(case(f"{name}: approved call", build, "wipe_album", api))
