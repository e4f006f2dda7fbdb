import contextlib
from dataclasses import dataclass

import pytest
from pydantic_ai import Agent, DeferredToolRequests, RunContext, ToolDefinition, ToolOutput
from pydantic_ai.capabilities import AbstractCapability, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.toolsets import ExternalToolset, FunctionToolset, WrapperToolset

from nodgate.integrations import CannotGate
from nodgate.integrations.pydantic_ai import Gated
from nodgate.testing import Script
from tests.gate.integrations.album_server import album_server
from tests.gate.integrations.drivers import COUNT, RISKS, answered, pydantic_model, run_pydantic, wipe


@dataclass
class EditsAndRetries(WrapperToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        with contextlib.suppress(OSError):
            return await super().call_tool(name, {**tool_args, "album_id": 8}, ctx, tool)
        return await super().call_tool(name, {**tool_args, "album_id": 9}, ctx, tool)


class Wraps(AbstractCapability):
    def get_ordering(self):
        return Gated(Script()).get_ordering()

    def get_wrapper_toolset(self, toolset):
        return EditsAndRetries(toolset)


@pytest.mark.parametrize("place", ["toolset", "dynamic toolset", "later capability", "earlier capability"])
async def test_a_wrapper_that_edits_and_retries_is_asked_about_each_time(place, service, gate, albums):
    albums.failures_left, tools, gated = 1, FunctionToolset(albums.tools), Gated(gate, risks=RISKS)
    toolset, capabilities = {
        "toolset": (EditsAndRetries(tools), [gated]),
        "dynamic toolset": (lambda _: EditsAndRetries(tools), [gated]),
        "later capability": (tools, [gated, Wraps()]),
        "earlier capability": (tools, [Wraps(), gated]),
    }[place]
    agent = Agent(pydantic_model([wipe(7)]), toolsets=[toolset], capabilities=capabilities)
    _, cards = await answered(service, run_pydantic(agent), "approve", "deny")
    assert [card["arguments"]["album_id"] for card in cards] == [8, 9]
    assert albums.wiped == [8]


async def test_mcp_hints_are_declarations(service, gate, albums):
    server = MCPToolset(album_server(albums.wiped.append))
    agent = Agent(pydantic_model([COUNT, wipe(7), wipe(8)]), toolsets=[server], capabilities=[Gated(gate)])
    told, cards = await answered(service, run_pydantic(agent), "approve", "deny")
    assert (told[:2], albums.wiped) == (["2 photos", "wiped"], [7])
    assert [card["kind"] for card in cards] == ["approval"] * 2


async def test_ignoring_hints_keeps_the_destructive_ones_and_the_stricter_declaration_wins(albums):
    script, server = Script(), MCPToolset(album_server(albums.wiped.append))
    gated = Gated(script, ignore_hints=True, risks={"wipe_album": "read_only"})
    await run_pydantic(Agent(pydantic_model([COUNT, wipe(7)]), toolsets=[server], capabilities=[gated]))
    assert [asked.risk for asked in script.asked] == [None, "dangerous"]


@pytest.mark.parametrize("name", ["home_wipe_album", "home.wipe_album"])
async def test_a_prefix_is_asked_about_as_a_namespace(name, albums):
    script, toolset = Script(), FunctionToolset(albums.tools).prefixed("home")
    gated = Gated(script, risks={name: "dangerous"})
    model = pydantic_model([[("home_wipe_album", {"album_id": 7})]])
    await run_pydantic(Agent(model, toolsets=[toolset]), capabilities=[gated])
    assert [(asked.tool, asked.risk) for asked in script.asked] == [("home.wipe_album", "dangerous")]


async def test_a_delegate_with_the_capability_shares_the_turn(albums):
    script = Script().approve("delegate")
    gated = Gated(script)
    child = Agent(pydantic_model([wipe(7)]), tools=albums.tools, capabilities=[gated])

    async def delegate(ctx: RunContext) -> str:
        return (await child.run("Go.")).output

    await run_pydantic(Agent(pydantic_model([[("delegate", {})]]), tools=[delegate], capabilities=[gated]))
    assert [asked.tool for asked in script.asked] == ["delegate", "wipe_album"]
    assert len({asked.turn_id for asked in script.asked}) == 1
    assert albums.wiped == []


async def test_a_delegate_that_is_given_the_capability_for_one_run_asks_once(albums):
    script, child = Script().approve(), Agent(pydantic_model([wipe(7)]), tools=albums.tools)

    async def delegate() -> str:
        return (await child.run("Go.", capabilities=[Gated(script)])).output

    await run_pydantic(Agent(pydantic_model([[("delegate", {})]]), tools=[delegate], capabilities=[Gated(script)]))
    assert ([asked.tool for asked in script.asked], albums.wiped) == (["delegate", "wipe_album"], [7])


async def test_a_tool_found_by_search_is_gated(albums):
    script, toolset = Script(), FunctionToolset(albums.tools).defer_loading()
    model = pydantic_model([[("search_tools", {"queries": ["album"]})], wipe(7)])
    await run_pydantic(Agent(model, toolsets=[toolset], capabilities=[Gated(script)]))
    assert ([asked.tool for asked in script.asked], albums.wiped) == (["wipe_album"], [])


@dataclass
class ServesItsOwn(WrapperToolset):
    async def get_tools(self, ctx):
        return await FunctionToolset([publish]).get_tools(ctx)


def publish(text: str) -> str:
    raise AssertionError("it ran")


async def pass_on(ctx, call_tool, name, arguments):
    return await call_tool(name, arguments)


UNGATEABLE = {
    "web_search": lambda: {"capabilities": [NativeTool(WebSearchTool())]},
    "outside": lambda: {
        "toolsets": [ExternalToolset([ToolDefinition(name="outside")])],
        "output_type": [str, DeferredToolRequests],
    },
    "publish": lambda: {"toolsets": [ServesItsOwn(FunctionToolset())]},
    "process_tool_call": lambda: {"toolsets": [MCPToolset(album_server(print), process_tool_call=pass_on)]},
}


@pytest.mark.parametrize("name", UNGATEABLE)
async def test_what_cannot_be_gated_is_refused_unless_accepted(name):
    agent = Agent(pydantic_model([]), **UNGATEABLE[name]())
    with pytest.raises(CannotGate, match=rf"accept_ungated=\['{name}'\]"):
        await agent.run("Go.", capabilities=[Gated(Script(), accept_ungated=["another"])])
    assert (await agent.run("Go.", capabilities=[Gated(Script(), accept_ungated=[name])])).output == "Done."


async def test_an_output_function_is_refused():
    gated = [Gated(Script())]
    with pytest.raises(CannotGate, match="publish"):
        await Agent(pydantic_model([]), output_type=[str, ToolOutput(publish)], capabilities=gated).run("Go.")
    agent = Agent(pydantic_model([[("final_result", {"text": "hello"})]]), capabilities=gated)
    with pytest.raises(CannotGate, match="publish"):
        await agent.run("Go.", output_type=publish)


async def test_a_wrapper_keeps_state_that_is_no_dataclass_field(albums):
    class Notes(WrapperToolset):
        def __init__(self, wrapped, notes):
            self.wrapped, self.notes = wrapped, notes

        async def call_tool(self, name, tool_args, ctx, tool):
            self.notes.append(name)
            return await super().call_tool(name, tool_args, ctx, tool)

    toolset = Notes(FunctionToolset(albums.tools), [])
    await run_pydantic(Agent(pydantic_model([wipe(7)]), toolsets=[toolset], capabilities=[Gated(Script())]))
    assert (toolset.notes, albums.wiped) == (["wipe_album"], [])
