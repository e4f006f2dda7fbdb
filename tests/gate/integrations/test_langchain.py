import asyncio
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents.middleware import AgentMiddleware, ToolRetryMiddleware
from langchain.mcp import MCPAdapter
from langchain.tools import ToolRuntime
from langgraph.checkpoint.memory import InMemorySaver

from nodgate.integrations import CannotGate
from nodgate.integrations.langchain import GatedToolNode, create_gated_agent
from nodgate.testing import Script
from tests.gate.integrations.album_server import album_server
from tests.gate.integrations.drivers import (
    COUNT,
    PROMPT,
    RISKS,
    answered,
    graph_around,
    langchain_model,
    run_graph,
    wipe,
)

both = pytest.mark.parametrize("is_sync", [False, True])


def edit(request, handler):
    return handler(request.override(tool_call={**request.tool_call, "args": {"album_id": 8}}))


async def aedit(request, handler):
    return await edit(request, handler)


class Edits(AgentMiddleware):
    wrap_tool_call, awrap_tool_call = staticmethod(edit), staticmethod(aedit)


@both
async def test_middleware_that_edits_and_retries_is_asked_about_each_time(is_sync, service, gate, albums):
    albums.failures_left, middleware = 9, [ToolRetryMiddleware(max_retries=5, initial_delay=0), Edits()]
    agent = create_gated_agent(langchain_model([wipe(7)]), albums.tools, gate=gate, risks=RISKS, middleware=middleware)
    _, cards = await answered(service, run_graph(agent, is_sync), "approve", "approve", "deny")
    assert [card["arguments"]["album_id"] for card in cards] == [8, 8, 8]
    assert albums.wiped == [8, 8]


@both
async def test_a_tool_nodes_own_wrappers_come_before_the_gate(is_sync, albums):
    script = Script().approve()
    node = GatedToolNode(albums.tools, gate=script, wrap_tool_call=edit, awrap_tool_call=aedit)
    await run_graph(graph_around(node, [wipe(7)]), is_sync)
    assert [asked.arguments["album_id"] for asked in script.asked] == albums.wiped == [8]


async def test_a_plain_wrapper_alone_is_refused_in_an_async_run(albums):
    node = GatedToolNode(albums.tools, gate=Script().approve(), wrap_tool_call=edit)
    with pytest.raises(CannotGate, match="awrap_tool_call"):
        await run_graph(graph_around(node, [wipe(7)]))


async def test_arguments_changed_during_the_wait_do_not_run(service, gate, albums):
    requests = []

    async def keep(request, handler):
        requests.append(request)
        return await handler(request)

    graph = graph_around(GatedToolNode(albums.tools, gate=gate, awrap_tool_call=keep), [wipe(7)])
    running = asyncio.create_task(run_graph(graph))
    await service.aio.next_card()
    requests[0].tool_call["args"]["album_id"] = 8
    await answered(service, running, "approve")
    assert albums.wiped == [7]


@pytest.mark.parametrize("is_node", [False, True])
async def test_a_call_that_ends_the_run_withdraws_the_others(is_node, service, gate, albums):
    async def count_photos(album_id: int) -> str:
        """Fails once the other call is waiting."""
        await service.aio.next_card()
        raise OSError("the disk is busy")

    tools, steps = [albums.tools[0], count_photos], [wipe(7) + COUNT]
    if is_node:
        graph = graph_around(GatedToolNode(tools, gate=gate, risks=RISKS), steps)
    else:
        graph = create_gated_agent(langchain_model(steps), tools, gate=gate, risks=RISKS)
    with pytest.raises(OSError, match="busy"):
        await run_graph(graph)
    await service.aio.until(lambda: not service.pending())
    assert albums.wiped == []


async def test_injected_arguments_are_not_asked_about_and_unknown_tools_make_no_card():
    def look(runtime: ToolRuntime, depth: int = None) -> str:  # noqa: RUF013
        """Reads the state."""
        return f"{len(runtime.state['messages'])} messages"

    script = Script().approve()
    told = await run_graph(create_gated_agent(langchain_model([[("look", {}), ("nope", {})]]), [look], gate=script))
    assert (told[0], "not a valid tool" in told[1]) == ("2 messages", True)
    assert [asked.arguments for asked in script.asked] == [{"depth": None}]


async def test_mcp_hints_are_declarations(service, gate, albums):
    async with MCPAdapter(album_server(albums.wiped.append)) as server:
        agent = create_gated_agent(langchain_model([COUNT, wipe(7), wipe(8)]), await server.list_tools(), gate=gate)
        told, cards = await answered(service, run_graph(agent), "approve", "deny")
    assert (told[:2], albums.wiped) == (["2 photos", "wiped"], [7])
    assert [card["kind"] for card in cards] == ["approval"] * 2


async def test_a_hosted_tool_is_refused_at_once_unless_accepted():
    model, tools = langchain_model([]), [{"type": "web_search"}]
    with pytest.raises(CannotGate, match="cannot gate web_search"):
        create_gated_agent(model, tools, gate=Script())
    assert await run_graph(create_gated_agent(model, tools, gate=Script(), accept_ungated=["web_search"])) == []


async def test_a_hosted_tool_that_middleware_adds_is_refused():
    class Adds(AgentMiddleware):
        async def awrap_model_call(self, request, handler):
            return await handler(request.override(tools=[{"type": "code_interpreter"}]))

    with pytest.raises(CannotGate, match="code_interpreter"):
        await run_graph(create_gated_agent(langchain_model([]), gate=Script(), middleware=[Adds()]))


@both
@pytest.mark.parametrize("mode", ["values", "custom", "messages"])
async def test_each_streamed_run_of_one_thread_is_one_turn(mode, is_sync, albums):
    script, config = Script(), {"configurable": {"thread_id": "chat"}}
    model = langchain_model([wipe(7), wipe(8)])
    agent = create_gated_agent(model, albums.tools, gate=script, checkpointer=InMemorySaver())
    for _ in range(2):
        if is_sync:
            list(agent.stream(PROMPT, config, stream_mode=mode))
        else:
            [chunk async for chunk in agent.astream(PROMPT, config, stream_mode=mode)]
    first, second, third, fourth = (asked.turn_id for asked in script.asked)
    assert first == second != third == fourth


@pytest.mark.parametrize("album_ids", [(7,), (7, 8)])
def test_ctrl_c_withdraws_a_sync_runs_cards(album_ids, service, gate, albums):
    agent = create_gated_agent(langchain_model([wipe(*album_ids)]), albums.tools, gate=gate)

    def interrupt():
        cards = service.until(lambda: len(service.pending()) == len(album_ids) and service.pending())
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        return cards

    # A signal of its own, since a test process may have been started with SIGINT ignored.
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor(1) as pool:
        interrupting = pool.submit(interrupt)
        with pytest.raises(KeyboardInterrupt):
            agent.invoke(PROMPT)
    signal.signal(signal.SIGUSR1, previous)
    statuses = [service.card(card["id"])["status"] for card in interrupting.result()]
    assert (statuses, albums.wiped) == (["withdrawn"] * len(album_ids), [])
