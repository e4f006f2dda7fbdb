"""Each real framework behind one interface, with a model that makes the calls of a script and then stops.

A script is a list of steps, and a step is a list of (tool, arguments). A run returns what the model was told.
"""

from tests.gate.integrations import offline  # noqa: F401

# isort: split
import asyncio
import itertools

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from nodgate.integrations.langchain import GatedToolNode, create_gated_agent
from nodgate.integrations.openai_agents import gated
from nodgate.integrations.pydantic_ai import Gated

RISKS = {"wipe_album": "dangerous", "count_photos": "read_only"}
PROMPT = {"messages": [("user", "Tidy up.")]}
_ids = (f"call{number}" for number in itertools.count())


def wipe(*album_ids):
    return [("wipe_album", {"album_id": album_id}) for album_id in album_ids]


COUNT = [("count_photos", {"album_id": 7})]


class Albums:
    def __init__(self):
        self.wiped, self.failures_left = [], 0

        def wipe_album(album_id: int, backups: bool = True) -> str:
            """Removes an album."""
            self.wiped.append(album_id)
            if self.failures_left:
                self.failures_left -= 1
                raise OSError("the disk is busy")
            return "wiped"

        def count_photos(album_id: int) -> str:
            """Counts an album's photos."""
            return "2 photos"

        self.tools = [wipe_album, count_photos]


def pydantic_model(script):
    def respond(messages, _info):
        step = sum(isinstance(message, ModelResponse) for message in messages)
        calls = script[step] if step < len(script) else []
        return ModelResponse([ToolCallPart(*call, next(_ids)) for call in calls] or [TextPart("Done.")])

    return FunctionModel(respond)


async def run_pydantic(agent, **options):
    parts = [part for message in (await agent.run("Tidy up.", **options)).all_messages() for part in message.parts]
    return [str(part.content) for part in parts if isinstance(part, ToolReturnPart)]


def openai_model(script, runs=2):
    def steps():
        calls = [[function_call(*call, call_id=next(_ids)) for call in step] for step in script]
        return [*calls, [assistant_message("Done.")]]

    return ScriptedModel([step for _ in range(runs) for step in steps()])


def openai_told(result):
    return [str(item.output) for item in result.new_items if isinstance(item, agents.ToolCallOutputItem)]


async def run_openai(agent, **options):
    return openai_told(await agents.Runner.run(agent, "Tidy up.", **options))


async def stream_openai(agent):
    result = agents.Runner.run_streamed(agent, "Tidy up.")
    async for _ in result.stream_events():
        pass
    return openai_told(result)


class _ChatModel(GenericFakeChatModel):
    def bind_tools(self, tools, **_):
        return self


def langchain_model(script):
    def messages():
        while True:
            for step in script:
                yield AIMessage("", tool_calls=[{"name": name, "args": args, "id": next(_ids)} for name, args in step])
            yield AIMessage("Done.")

    return _ChatModel(messages=messages(), disable_streaming=True)


def graph_around(node, script):
    model, graph = langchain_model(script), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", node)
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    return graph.compile()


async def run_graph(graph, is_sync=False):
    state = await (asyncio.to_thread(graph.invoke, PROMPT) if is_sync else graph.ainvoke(PROMPT))
    return [str(message.text) for message in state["messages"] if isinstance(message, ToolMessage)]


def driver(name, gate, tools, script, **settings):
    """Builds one agent, ungated if `gate` is None, and returns a function that starts a run of it."""
    settings = {"risks": RISKS} | settings
    if name == "pydantic-ai":
        capabilities = [Gated(gate, **settings)] if gate else []
        agent = pydantic_ai.Agent(pydantic_model(script), tools=tools, capabilities=capabilities)
        return lambda: run_pydantic(agent)
    if name.startswith("openai"):
        agent = agents.Agent("Tidier", model=openai_model(script), tools=[*map(agents.function_tool, tools)])
        if gate:
            gated(agent, gate, **settings)
        return lambda: (stream_openai if name.endswith("streamed") else run_openai)(agent)
    if name.startswith("langchain"):
        model = langchain_model(script)
        graph = create_gated_agent(model, tools, gate=gate, **settings) if gate else create_agent(model, tools)
    else:
        graph = graph_around(GatedToolNode(tools, gate=gate, **settings) if gate else ToolNode(tools), script)
    return lambda: run_graph(graph, name.endswith("sync"))


CANCELLABLE = ["pydantic-ai", "openai", "openai-streamed", "langchain", "langgraph"]
DRIVERS = [*CANCELLABLE, "langchain-sync", "langgraph-sync"]


async def answered(service, run, *decisions):
    """Gives each card of the run the next decision. Returns the run's outcome, and the cards as they ended."""
    running, ids = asyncio.ensure_future(run), []
    for decision in decisions:
        cards = await service.aio.until(lambda: service.pending() or running.done(), "a card")
        assert cards is not True, f"the run ended with no card: {running.result()}"
        ids.append(cards[0]["id"])
        await service.aio.settle(ids[-1], decision, "keep the beach photos" if decision == "deny" else None)
    (outcome,) = await asyncio.wait_for(asyncio.gather(running, return_exceptions=True), 20)
    return outcome, [service.card(card_id) for card_id in ids]
