"""`nodgate chat`."""

import asyncio
import subprocess

import pytest

from nodgate.settings import AuditSettings
from nodgate.store import open_store
from nodgate_bot.service.state_folder import StateFolder
from tests.loopback.model import Model, calls
from tests.loopback.service import NODGATE, Service
from tests.loopback.stage import id_of, settings_for
from tests.loopback.telegram import Telegram
from tests.loopback.terminal import CTRL_C, Terminal

SHIFT_TAB, CTRL_D = "\x1b[Z", "\x04"


@pytest.fixture
async def model():
    async with Model() as model:
        yield model


def chat_in(service):
    return Terminal(["chat"], service.env | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}, service.home)


def piped(service, text=""):
    how = {"cwd": service.home, "env": service.env, "capture_output": True, "text": True}
    return asyncio.to_thread(subprocess.run, [*NODGATE, "chat"], input=text, **how)


def write(name):
    return calls("write_file", path=name, content="hello")


async def test_confirmations_are_answered_there_and_shift_tab_switches_the_mode(tmp_path, model):
    service = Service(tmp_path, assistant=model.settings(), tool_hard_gate={"approval_timeout_ms": 200})
    service.configure(tool_hard_gate={"max_pending_per_scene": 1})
    model.will(write("left.txt"), write("one.txt"), "Wrote one.", write("two.txt"), write("three.txt"), "Wrote three.")
    with chat_in(service) as killed:
        await killed.aio.answer("single-confirm>", "leave a card behind")
        await killed.aio.expect(r"\[1-6\]>")
    with chat_in(service) as terminal:
        await terminal.aio.answer("single-confirm>", "write one")
        await terminal.aio.expect(r"\[1\] Allow .*Skip .*this turn .*an hour .*Always allow this .*Stop the task")
        await asyncio.sleep(0.3)
        await terminal.aio.answer(r"\[1-6\]>", "yes")
        await terminal.aio.answer(r"(?s)number of a choice.*\[1-6\]>", "1")
        await terminal.aio.answer(r"(?s)Wrote one\..*single-confirm>", "write two")
        await terminal.aio.expect(r"\[1-6\]>")
        terminal.type(CTRL_C)
        await terminal.aio.expect(r"(?s)Cancelled\..*single-confirm>")
        terminal.type(SHIFT_TAB)
        await terminal.aio.answer("allow>", "write three")
        await terminal.aio.expect(r"(?s)Wrote three\..*allow>")
        terminal.type(CTRL_D)
        assert await terminal.aio.finish() == 0
    assert sorted(path.name for path in tmp_path.rglob("*.txt")) == ["one.txt", "three.txt"]


async def test_beside_a_bot_it_is_a_replica_and_a_dangerous_call_is_the_approvers(tmp_path, model, redis_server):
    async with Telegram() as telegram, open_store(redis_server.url, AuditSettings()) as store:
        dangerous = {"dangerous_tools": ["write_file"]}
        service = Service(tmp_path, assistant=model.settings(), tool_hard_gate=dangerous, **settings_for(telegram))
        service.configure(redis={"url": redis_server.url})
        model.will(write("one.txt"), "Wrote one.")
        with chat_in(service) as terminal:
            await terminal.aio.answer("single-confirm>", "/pending")
            await terminal.aio.answer("(?s)private chat.*single-confirm>", "/new")
            await terminal.aio.answer("(?s)new conversation.*single-confirm>", "write one")
            card = await telegram.card(telegram.approver, "write_file")
            await telegram.press(telegram.approver, card, "Approve")
            await terminal.aio.expect(r"Wrote one\.")
            # As a service with the same configuration would count.
            assert await store.replicas.count(tmp_path / ".nodgate/state") == 2
        assert id_of(card) not in terminal.transcript


async def test_a_pipe_gets_replies_and_can_confirm_nothing(tmp_path, model):
    model.will(write("one.txt"), "It was skipped.", "You said 1.")
    ended = await piped(Service(tmp_path, assistant=model.settings()), "write one\n1\n")
    assert (ended.returncode, list(tmp_path.rglob("*.txt"))) == (0, [])
    assert ended.stdout.endswith("It was skipped.\nYou said 1.\n")


async def test_it_says_what_to_do_with_no_model_and_when_a_service_has_the_state_folder(tmp_path, model):
    service = Service(tmp_path)
    assert "needs a model" in (await piped(service)).stderr
    service.configure(assistant=model.settings())
    with StateFolder(tmp_path / ".nodgate/state"):
        assert "POST /v1/send" in (await piped(service)).stderr
