"""The whole assistant in a service of its own, with the real bot libraries and a scripted model."""

import asyncio
import subprocess
import sys

import pytest

from tests.loopback.model import Model, calls, hangs
from tests.loopback.platform import Done, eventually
from tests.loopback.service import NODGATE, Service
from tests.loopback.stage import tell
from tests.loopback.telegram import Telegram


@pytest.fixture
async def model():
    async with Model() as model:
        yield model


@pytest.mark.parametrize("chat", ["python-telegram-bot", "discord.py"], indirect=True)
async def test_banning_a_spammer_through_a_denial_and_a_crash(launch, chat, model):
    service = launch(chat, assistant=model.settings(), ops={"cooldown_ms": 0})
    await service.aio.start()
    await chat.connected()
    ban = calls("ban_member", user_ids=[chat.spammer])
    spam = await chat.say(chat.spammer, chat.group, "cheap pills")

    model.will(ban, ban, calls("kick_member", user_ids=[chat.spammer]), "They said no.")
    await chat.say(chat.member, chat.group, f"{chat.mention} ban that spammer", spam)
    await chat.press(chat.approver, await chat.card(chat.approver, "ban_member"), "Deny")
    await eventually(lambda: chat.messages(chat.group), "the reply")
    cards = [each for each in chat.messages(chat.approver) if "_member" in each.unfolded]
    assert (chat.done, len(cards)) == ([], 1)
    assert chat.spammer in model.requests[0].prompt
    assert "bash" not in model.requests[0].tools

    model.steps.clear()
    model.will(ban, "Banned.")
    await chat.say(chat.member, chat.group, f"{chat.mention} please ban them", spam)
    card = await chat.card(chat.approver, "ban_member")
    await chat.say(chat.owner, chat.group, f"{chat.mention} is that done?")
    await eventually(lambda: chat.name == "discord" or not chat.queue.waiting)
    await chat.say(chat.trusted, chat.trusted, "/whoami")
    await chat.message(chat.trusted, chat.trusted)
    await service.aio.kill()
    await service.aio.start()
    await chat.connected()
    await chat.press(chat.approver, card, "Approve")
    await chat.message(chat.group, "OK.")
    assert (chat.done, len(chat.messages(chat.group, "Banned."))) == ([Done("ban", chat.spammer)], 1)


async def test_behind_a_webhook_two_replicas_take_each_turn_once_and_the_stop_ends_one(launch, model, own_redis):
    async with Telegram() as chat:
        replicas = [launch(chat, home=name, redis={"url": own_redis.url}, assistant=model.settings()) for name in "ab"]
        for replica in replicas:
            replica.configure(telegram={"webhook_url": "http://127.0.0.1:1/telegram", "webhook_secret": "s" * 24})
        await asyncio.gather(*(replica.aio.start() for replica in replicas))
        [standby] = [each for each in replicas if not (await each.aio.metrics())["nodgate_lease_held", "telegram"]]
        await eventually(lambda: chat.queue.webhook)
        chat.webhook.ports = [standby.port]

        model.will(calls("ban_member", user_ids=[chat.spammer]), "I banned them.")
        await chat.say(chat.owner, chat.owner, "ban that spammer")
        await chat.all_confirmed()
        update = chat.queue.confirmed[-1]
        assert await asyncio.gather(*(chat.webhook.post(update, each.port) for each in replicas)) == [200, 200]
        await chat.press(chat.owner, await chat.card(chat.owner, "ban_member"), "Approve")
        await chat.message(chat.owner, "I banned them.")
        assert (chat.done, len(model.requests)) == ([Done("ban", chat.spammer)], 2)

        model.otherwise = hangs
        await chat.say(chat.owner, chat.owner, "think hard")
        await eventually(lambda: len(model.requests) == 3)
        assert await tell(chat, chat.owner, chat.owner, "cancel") == "Cancelled."
        await chat.say(chat.member, chat.member, "think harder")
        await eventually(lambda: len(model.requests) == 4)
        await standby.aio.ok("PUT", "/v1/switches", {"emergency_stop": True})
        await eventually(lambda: not own_redis.client.keys("*journal:turns:*"), "the turn to end")
        assert chat.messages(chat.member) == []


def test_with_no_model_none_of_it_is_loaded(tmp_path):
    service = Service(tmp_path)
    service.env["PYTHONPROFILEIMPORTTIME"] = "1"
    with service:
        assert service.request("POST", "/v1/send", {"text": "hi"})[0] == 404
    loaded = {line.rpartition("|")[2].strip() for line in service.output.splitlines()}
    assert "nodgate_bot.config.assistant" in loaded
    assert not loaded & {"pydantic_ai", "openai", "cronsim", "markdown_it", "nodgate_bot.assistant.turn"}


@pytest.mark.parametrize("command", ["run", "chat"])
def test_without_the_extra_it_says_what_to_install(tmp_path, command):
    service = Service(tmp_path, assistant={"chat_model": "openai:scripted", "base_url": "http://127.0.0.1:1/v1"})
    without = (
        f"import runpy, sys; sys.modules['pydantic_ai'] = None; runpy.run_module({NODGATE[-1]!r}, None, '__main__')"
    )
    ended = subprocess.run([sys.executable, "-c", without, command], cwd=tmp_path, env=service.env, capture_output=True)
    assert (ended.returncode, b"pip install 'nodgate[assistant]'" in ended.stderr) == (1, True)
