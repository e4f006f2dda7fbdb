"""server-everything's `echo`, called by the MCP SDK's client through `nodgate mcp`."""

from functools import partial

from mcp import Client

from benchmarks.inputs import Inputs
from benchmarks.rig.api import ARGUMENTS, Api, read_only
from benchmarks.rig.services import running
from benchmarks.timing import Bench, Case, Sample
from tests.gate.mcp.rig import PROXY, connect, everything_over_http, npm_server

FLOOR = "The client checks with nodgate itself, and calls the server directly"


def fresh(inputs: Inputs, size: int) -> Sample:
    return Sample(message := inputs.source(size), f"Echo: {message}")


async def echo(client: Client, message: str) -> str:
    return (await client.call_tool("echo", {"message": message})).content[0].text


async def compare(bench: Bench, api: Api, transport: str, direct: Client, proxied: Client) -> None:
    async def floor(message: str) -> str:
        decision = await api.check(read_only({"message": message}))
        return await echo(direct, message) if decision == "allow" else decision

    async with direct, proxied:
        name = f"MCP proxy: read-only call, {transport} server"
        await bench.compare(Case(name, ARGUMENTS, fresh, partial(echo, proxied), floor, FLOOR))


async def measure(bench: Bench) -> None:
    server = npm_server("everything")
    async with running() as api:
        env = api.service.client_env
        await compare(bench, api, "stdio", connect(server, env), connect([*PROXY, "--", *server], env))
        with everything_over_http() as (url, _):
            await compare(bench, api, "HTTP", Client(url), connect([*PROXY, "--url", url], env))
