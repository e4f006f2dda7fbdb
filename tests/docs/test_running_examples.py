"""Examples that are run as they stand, against a real service whose owner approves in Telegram."""

import asyncio
import json
import subprocess
import sys

import pytest

from nodgate.locations import DEFAULT_URL
from tests.docs.pages import blocks
from tests.loopback.service import Service
from tests.loopback.stage import id_of, settings_for
from tests.loopback.telegram import Telegram


@pytest.fixture
async def telegram():
    async with Telegram() as platform:
        yield platform


@pytest.fixture
async def service(tmp_path, telegram):
    service = Service(tmp_path, **settings_for(telegram))
    try:
        yield await service.aio.start()
    finally:
        service.kill()


async def approved(service, telegram, *command):
    """What the command prints, and its card."""
    with subprocess.Popen(command, env=service.client_env, cwd=service.home, stdout=subprocess.PIPE) as example:
        try:
            shown = await telegram.card(telegram.owner)
            await telegram.press(telegram.owner, shown, "Approve")
            output, _ = await asyncio.to_thread(example.communicate, timeout=30)
        finally:
            example.kill()
    assert example.returncode == 0
    return output, await service.aio.card(id_of(shown))


async def test_the_readmes_function_waits_for_an_approval(service, telegram):
    (example,) = blocks("python", pages=["README.md"])
    _, card = await approved(service, telegram, sys.executable, "-c", f"{example.text}\nwipe_album(7)")
    assert (card["tool"], card["arguments"], card["result"]["ok"]) == ("wipe_album", {"album_id": 7}, True)


async def test_the_curl_example_gets_the_reply_that_is_shown(service, telegram):
    (request,), (reply,) = (blocks(language, pages=["docs/http-api.md"]) for language in ("sh", "json"))
    assert DEFAULT_URL in request.text
    output, card = await approved(service, telegram, "sh", "-c", request.text.replace(DEFAULT_URL, service.url))
    assert json.loads(output) == json.loads(reply.text) | {"card_id": card["id"]}
