"""The client's settings of mcp.md, with the servers that they name replaced by ones on this machine."""

import asyncio
import json
import shlex
import sys
from pathlib import Path

from tests.client.pages import blocks
from tests.gate.mcp.rig import HERE, connect, listening, npm_server
from tests.loopback.redis_server import free_port

(SETTINGS,) = blocks("mcp.md")


async def approved_call(service, settings, name, folder, *call):
    server = json.loads(settings)["mcpServers"][name]
    path = f"{folder}:{Path(sys.executable).parent}:{service.env['PATH']}"
    env = service.client_env | {"PATH": path} | server.get("env", {})
    async with connect([server["command"], *server["args"]], env) as client:
        calling = asyncio.create_task(client.call_tool(*call))
        card = await service.aio.next_card()
        await service.aio.settle(card["id"])
        assert not (await calling).is_error
    return card["tool"]


async def test_the_command(service, tmp_path):
    (npx := tmp_path / "npx").write_text(f'#!/bin/sh\nexec {shlex.join(npm_server("filesystem"))} "$3"\n')
    npx.chmod(0o700)
    settings, call = SETTINGS.replace("/srv/notes", str(tmp_path)), ("write_file", {"path": "a.txt", "content": "a"})
    assert await approved_call(service, settings, "files", tmp_path, *call) == "mcp__files__write_file"
    assert (tmp_path / "a.txt").read_text() == "a"


async def test_the_url(service, tmp_path):
    port = free_port()
    with listening([sys.executable, HERE / "stateless_server.py", str(port)], port) as (url, _):
        settings = SETTINGS.replace("https://tracker.example/mcp", url).replace('"..."', '"sesame"')
        assert json.loads(settings)["mcpServers"]["tracker"]["args"].count(url) == 1
        tool = await approved_call(service, settings, "tracker", tmp_path, "wipe", {"region": "north"})
    assert tool == "mcp__tracker__wipe"
