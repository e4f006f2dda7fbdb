"""The toolbox on a real gate, in a scratch project."""

import asyncio
import contextlib
import secrets

import pytest

from nodgate.masking import Masker
from nodgate.model.call import Call, PermissionMode
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.tasks import Tasks
from nodgate_bot.assistant.assembly import add_to_chats, open_toolbox
from nodgate_bot.assistant.conversation.chat_turn import Clock
from nodgate_bot.assistant.thinking.run import open_thinker
from nodgate_bot.assistant.turn import Line, Turn
from nodgate_bot.config import Config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.moderation.commands import add_operations
from nodgate_bot.service.channel import adapters_for
from nodgate_channel.channel import open_channel
from nodgate_channel.platform.adapter import Pace
from tests.loopback.platform import eventually
from tests.loopback.service import merged
from tests.loopback.stage import BINDINGS, settings_for


class Bench:
    def __init__(self, redis_url, root):
        self.redis_url, self.root, self.running = redis_url, root, contextlib.AsyncExitStack()

    def put(self, path, text=""):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    async def open(self, chat=None, wire=None, reviewer=None, top=None, talks=False, consoles=(), **assistant):
        """Starts afresh on the same Redis. `top` is the rest of the configuration."""
        await self.running.aclose()
        settings = merged(settings_for(chat) if chat else {}, (top or {}) | {"assistant": assistant})
        self.config = config = Config.model_validate(settings).anchored_at(self.root / "nodgate.yaml")
        adapters, enter = adapters_for(config), self.running.enter_async_context
        judge = judge_for(config, Masker(config.secrets()))
        opening = open_channel(self.redis_url, judge, config, adapters, consoles=consoles, reviewer=reviewer)
        self.channel = await enter(opening)
        self.toolbox = await enter(open_toolbox(self.channel, config, wire))
        if config.assistant.chat_model:
            self.thinker = await enter(open_thinker(self.channel, config, self.toolbox))
        self.tasks = await enter(Tasks())
        if chat:
            add_operations(self.channel)
            if talks:
                add_to_chats(self.channel, self.thinker, config.assistant, Clock())
            adapters[0].pace = Pace()
            self.tasks.spawn(self.channel.serve_until(asyncio.Event()))
            await eventually(lambda: self.channel.bots[chat.name].is_ready, "the bot", 30)
            await chat.connected()
        self.turn = self.turn_of(Trust.OWNER)

    def turn_of(self, trust, kind=SceneKind.PRIVATE, user="1", platform="telegram", group=None, **fields):
        scene = Scene(platform, kind, group.id if group else user)
        who = (f"im:{platform}:{user}", scene, (Line(Sender(user), "Please."),), trust)
        return Turn(secrets.token_hex(6), *who, PermissionMode.SINGLE_CONFIRM, group, **fields)

    def offered(self, turn=None):
        return {tool.name: tool for tool in self.toolbox.tools(turn or self.turn)}

    async def prepare(self, tool, /, **arguments):
        return await self.offered()[tool].prepare(self.turn, arguments)

    async def run(self, tool, /, **arguments):
        """As if the gate had allowed it."""
        return await (await self.prepare(tool, **arguments)).run()

    async def ruling(self, tool, /, **arguments):
        intent, turn = await self.prepare(tool, **arguments), self.turn
        declared = {name: getattr(intent, name) for name in ("risk", "category", "cwd", "files")}
        who = (turn.caller, turn.scene, turn.lines[0].sender, turn.trust)
        call = Call(tool, intent.arguments, *who, tainted=turn.tainted, skill=turn.skill, **declared)
        return await self.channel.gate.explain(call)

    def think(self):
        """A task that takes the turn with the scripted model, and gives the reply."""

        async def last():
            return [event async for event in self.thinker.take(self.turn)][-1]

        return self.tasks.spawn(last())


@pytest.fixture
async def bench(redis_server, tmp_path, monkeypatch):
    for name in ("CONFIG", "STATE", "DATA"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path / name.lower()))
    (root := tmp_path / "project").mkdir()
    bench = Bench(redis_server.url, root)
    yield bench
    await bench.running.aclose()


@pytest.fixture(params=["python-telegram-bot", "discord.py"])
async def chat(request, bench):
    async with BINDINGS[request.param]() as platform:
        yield platform
        await bench.running.aclose()
    assert platform.violations == []
