"""`/v1/send` and `/v1/chat/completions`, the second through OpenAI's own client."""

import asyncio
import json
import signal
import subprocess

import aiohttp
import openai
import pytest
import pytest_asyncio

from nodgate.locations import DEFAULT_URL
from nodgate_bot.service.control import ask_service
from tests.docs.pages import blocks
from tests.loopback.model import API_KEY, Model, calls, fails, hangs, says
from tests.loopback.platform import eventually
from tests.loopback.service import AGENT_TOKEN, Service
from tests.loopback.stage import settings_for
from tests.loopback.telegram import Telegram

pytestmark = pytest.mark.asyncio(loop_scope="module")

MANUAL = ["docs/assistant.md"]
CHAT_TOKEN = "chat-token-0123456789"
TOKENS_WITH_A_MODE = {
    mode: {"token": mode, "scopes": ["chat"], "permission_mode": mode} for mode in ("single-confirm", "always-allow")
}
HELLO = [{"role": "user", "content": "hello"}]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(tmp_path_factory):
    async with Model() as model, Telegram() as telegram:
        service = Service(tmp_path_factory.mktemp("home"), **settings_for(telegram))
        service.configure(
            assistant=model.settings(vision_model="openai:eyes"),
            api={"tokens": {"app": {"token": CHAT_TOKEN, "scopes": ["chat"]}} | TOKENS_WITH_A_MODE},
            tool_hard_gate={"approval_timeout_ms": 2500},
        )
        try:
            await service.aio.start()
            async with openai.AsyncOpenAI(base_url=f"{service.url}/v1", api_key=CHAT_TOKEN) as client:
                yield service, model, client, telegram
        finally:
            service.kill()


def write(name):
    return calls("write_file", path=name, content="hello")


def send(service, **body):
    return asyncio.create_task(service.aio.ok("POST", "/v1/send", body, CHAT_TOKEN))


async def test_a_completion_takes_the_callers_history_and_runs_ordinary_calls_unasked(running):
    service, model, client, _ = running
    model.will(write("unasked.txt"), "Written.")
    earlier = [{"role": "user", "content": "I am Ann"}, {"role": "assistant", "content": "Hi Ann"}]
    done = await client.chat.completions.create(model="any", messages=earlier + HELLO, temperature=0)
    assert (done.choices[0].message.content, done.usage.total_tokens) == ("Written.", 30)
    assert model.requests[-1].texts("assistant")[0] == "Hi Ann"
    assert list(service.home.rglob("unasked.txt"))
    assert [each.id async for each in client.models.list()] == ["nodgate"]


async def test_a_tokens_conversations_count_towards_its_share_of_redis(tmp_path):
    async with Model() as model:
        tokens = {name: {"token": f"{name}-{CHAT_TOKEN}", "scopes": ["chat"]} for name in ("app", "second")}
        limit = {"max_stored_mb_per_caller": 1}
        service = Service(tmp_path, assistant=model.settings(), api={"tokens": tokens}, tool_hard_gate=limit)

        async def ending(name, number):
            model.will("Noted.")
            body = {"text": "lorem ipsum " * 10_000, "conversation": f"c{number}"}
            return (await service.aio.ok("POST", "/v1/send", body, f"{name}-{CHAT_TOKEN}"))["ending"]

        try:
            await service.aio.start()
            endings = [await ending("app", number) for number in range(11)]
            assert (endings[0], endings[-1], await ending("second", 0)) == ("answered", "over_quota", "answered")
        finally:
            service.kill()


async def expect_a_confirmation(service, model, token, stream=False):
    model.will(write(name := f"confirmed-{stream}.txt"), "Written.")
    async with openai.AsyncOpenAI(base_url=f"{service.url}/v1", api_key=token) as client:

        async def complete():
            done = await client.chat.completions.create(model="any", messages=HELLO, stream=stream)
            return [chunk async for chunk in done] if stream else done

        asking, card = asyncio.create_task(complete()), await service.aio.next_card()
        assert not list(service.home.rglob(name))
        await service.aio.settle(card["id"])
        await asking
    assert list(service.home.rglob(name))


@pytest.mark.parametrize("stream", [False, True])
async def test_a_token_set_to_single_confirm_is_confirmed_in_a_completion(running, stream):
    await expect_a_confirmation(*running[:2], "single-confirm", stream)


async def test_a_token_set_to_always_allow_is_not_confirmed_in_a_send(running):
    service, model, *_ = running
    model.will(write("sent.txt"), "Written.")
    assert (await service.aio.ok("POST", "/v1/send", {"text": "write"}, "always-allow"))["text"] == "Written."
    assert list(service.home.rglob("sent.txt"))


async def test_an_approval_mode_that_is_set_holds_in_a_completion(tmp_path):
    async with Model() as model:
        service = Service(tmp_path, assistant=model.settings(), exec_approval_mode="ask")
        service.configure(api={"tokens": {"app": {"token": CHAT_TOKEN, "scopes": ["chat"]}}})
        try:
            await service.aio.start()
            await expect_a_confirmation(service, model, CHAT_TOKEN)
        finally:
            service.kill()


async def test_a_stream_has_the_text_its_end_and_the_usage(running):
    _, model, client, _ = running
    model.will(says("One, ", "two, ", "three."))
    stream = await client.chat.completions.create(
        model="any", messages=HELLO, stream=True, stream_options={"include_usage": True}
    )
    *chunks, last = [chunk async for chunk in stream]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "One, two, three."
    assert (chunks[-1].choices[0].finish_reason, last.usage.total_tokens) == ("stop", 15)


async def test_an_image_must_come_in_the_request(running):
    _, model, client, _ = running

    def showing(url):
        content = [{"type": "image_url", "image_url": {"url": url}}]
        return client.chat.completions.create(model="any", messages=[{"role": "user", "content": content}])

    await showing("data:image/png;base64,cGl4ZWxz")
    assert model.requests[-1].model == "eyes"
    with pytest.raises(openai.UnprocessableEntityError, match="data: URL"):
        await showing(f"{model.url}/cat.png")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_failure_is_an_error_that_the_client_does_not_retry(running, stream):
    _, model, client, _ = running
    model.will(fails(401))

    async def complete():
        answer = await client.chat.completions.create(model="any", messages=HELLO, stream=stream)
        return [chunk async for chunk in answer]

    with pytest.raises(openai.APIError, match="refused the request") as raised:
        await complete()
    assert API_KEY not in str(raised.value)


@pytest.mark.parametrize("stream", [False, True])
async def test_hanging_up_withdraws_the_card(running, stream):
    service, model, _, _ = running
    (service.home / "workspace").mkdir(exist_ok=True)
    (service.home / "workspace/precious.txt").write_text("Overwriting this unread is dangerous.")
    model.will(write("precious.txt"))
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {CHAT_TOKEN}"}) as session:

        async def ask():
            async with session.post(
                f"{service.url}/v1/chat/completions", json={"messages": HELLO, "stream": stream}
            ) as got:
                await got.read()

        asking = asyncio.create_task(ask())
        card = await service.aio.next_card()
        asking.cancel()
    await service.aio.until(lambda: service.card(card["id"])["status"] == "withdrawn")


async def test_send_is_confirmed_in_the_console_alone_and_keeps_a_task_that_nobody_confirmed(running):
    service, model, _, telegram = running
    model.will(write("asked.txt"))
    sending = send(service, text="write it down", conversation="notes")
    card = await service.aio.next_card()
    await telegram.command(telegram.owner, telegram.owner, "approve", id=card["id"])
    paused = await sending
    assert (card["deliveries"], paused["ending"], list(service.home.rglob("asked.txt"))) == ([], "paused", [])

    again = {"task": paused["task"], "conversation": "notes"}
    await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": True})
    assert (await service.aio.request("POST", "/v1/send", again, CHAT_TOKEN))[0] == 503
    await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": False})

    model.will(write("asked.txt"), "Written.")
    sending = send(service, task=paused["task"], conversation="notes")
    await service.aio.settle((await service.aio.next_card())["id"])
    assert (await sending)["text"] == "Written."
    assert (await service.aio.request("POST", "/v1/send", again, CHAT_TOKEN))[0] == 404


async def test_a_completion_with_a_key_keeps_its_card_when_the_caller_hangs_up(running):
    service, model, client, _ = running
    (service.home / "workspace").mkdir(exist_ok=True)
    (file := service.home / "workspace/dear.txt").write_text("Overwriting this unread is dangerous.")
    model.will(write("dear.txt"), "Written.")

    def complete():
        return client.chat.completions.create(model="any", messages=HELLO, extra_headers={"Idempotency-Key": "one"})

    asking, card = asyncio.create_task(complete()), await service.aio.next_card()
    asking.cancel()
    await asyncio.wait([asking])
    await service.aio.settle(card["id"])
    assert ((await complete()).choices[0].message.content, file.read_text()) == ("Written.", "hello")


async def test_a_send_with_a_key_takes_its_turn_up_after_a_kill(tmp_path):
    headers = {"Authorization": f"Bearer {CHAT_TOKEN}", "Idempotency-Key": "one"}
    async with Model() as model, aiohttp.ClientSession(headers=headers) as session:
        service = Service(tmp_path, assistant=model.settings(), tool_hard_gate={"dangerous_tools": ["write_file"]})
        service.configure(api={"tokens": {"app": {"token": CHAT_TOKEN, "scopes": ["chat"]}}})

        async def post():
            async with session.post(f"{service.url}/v1/send", json={"text": "write"}) as got:
                return await got.text()

        model.will(write("once.txt"), "Written.")
        try:
            await service.aio.start()
            asking, card = asyncio.create_task(post()), await service.aio.next_card()
            await service.aio.kill()
            await asyncio.gather(asking, return_exceptions=True)
            await service.aio.start()
            await service.aio.settle(card["id"])
            assert "Written." in await post()
            (tmp_path / "workspace/once.txt").unlink()
            assert "Written." in await post()
        finally:
            service.kill()
    assert (len(model.requests), list(tmp_path.rglob("once.txt"))) == (2, [])


async def test_the_manuals_examples(running):
    service, model, *_ = running
    *_, request = blocks("sh", pages=MANUAL)
    (reply,), (program,) = blocks("json", pages=MANUAL), blocks("python", pages=MANUAL)
    shown = json.loads(reply.text)
    model.will(says(shown["text"], usage=tuple(shown["usage"].values())))
    command = ["sh", "-c", request.text.replace(DEFAULT_URL, service.url)]
    output = await asyncio.to_thread(subprocess.check_output, command, env=service.env | {"TOKEN": CHAT_TOKEN})
    assert json.loads(output) | {"turn_id": shown["turn_id"]} == shown
    names = {"openai": openai, "token": CHAT_TOKEN}
    await asyncio.to_thread(exec, program.text.replace(DEFAULT_URL, service.url), names)
    names["client"].close()
    assert model.requests[-1].prompt == "Hello"


async def test_sends_to_one_conversation_take_turns_and_the_sixth_to_wait_is_refused(running):
    service, model, _, _ = running
    release = asyncio.Event()

    async def held(_request):
        await release.wait()
        return "First."

    model.will(held)
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {CHAT_TOKEN}"}) as session:

        async def post():
            async with session.post(f"{service.url}/v1/send", json={"text": "hi"}) as got:
                return got.status

        posts = [asyncio.create_task(post()) for _ in range(7)]
        assert await next(asyncio.as_completed(posts)) == 429
        release.set()
        assert sorted(await asyncio.gather(*posts)) == [200] * 6 + [429]
    assert len(model.requests[-1].texts("assistant")) == 5


async def test_the_emergency_stop_ends_a_turn_that_waits_for_its_model(running):
    service, model, _, _ = running
    model.will(hangs)
    sending = send(service, text="think hard", conversation="stopped")
    await eventually(lambda: not model.steps)
    await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": True})
    try:
        assert (await sending)["ending"] == "stopped"
    finally:
        await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": False})


async def test_what_is_refused(running):
    service, *_ = running

    async def status(path, body, token=CHAT_TOKEN):
        return (await service.aio.request("POST", path, body, token))[0]

    assert await status("/v1/send", {"text": "hi"}, AGENT_TOKEN) == 403
    assert await status("/v1/chat/completions", {"messages": HELLO}, None) == 401
    assert await status("/v1/send", {"text": "hi", "mode": "always-allow"}) == 422
    assert await status("/v1/chat/completions", {"messages": [{"role": "tool", "content": "x"}]}) == 422
    await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": True})
    assert await status("/v1/send", {"text": "hi"}) == 503
    await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": False})
    assert "/v1/send" in (await service.aio.ok("GET", "/openapi.json"))["paths"]


async def test_a_reload_that_removes_a_token_ends_its_open_turn(running):
    service, model, _, _ = running
    service.configure(api={"tokens": {"brief": {"token": "brief-token-0123456789", "scopes": ["chat"]}}})
    assert (await asyncio.to_thread(ask_service, service.home / ".nodgate/state", "reload")).changes
    model.will(hangs)
    asked = len(model.requests)
    sending = asyncio.create_task(service.aio.request("POST", "/v1/send", {"text": "hi"}, "brief-token-0123456789"))
    await eventually(lambda: len(model.requests) > asked, "the model's request")
    service.configure(api={"tokens": {"brief": None}})
    service.process.send_signal(signal.SIGHUP)
    assert (await sending)[0] == 401
