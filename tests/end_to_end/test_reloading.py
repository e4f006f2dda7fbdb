import asyncio
import contextlib
import hashlib
import json
import os
import pty
import signal
import subprocess
from collections import Counter
from urllib.parse import urlsplit

import aiohttp
import pytest

from nodgate_bot.config import Config, layout, load_config
from nodgate_bot.service.differences import NEED_A_RESTART, RELOADED
from nodgate_bot.setup.doctor import check_applied
from tests.campaign.fleet import running_fleet
from tests.loopback.platform import eventually
from tests.loopback.service import AGENT_TOKEN, APPROVER_TOKEN, NODGATE, OTHER_AGENT_TOKEN, READER_TOKEN, Service
from tests.loopback.stage import settings_for
from tests.loopback.telegram import Telegram

NEW_TOKEN = "fresh-token-0123456789"


async def nodgate(service, *words):
    command = [*NODGATE, *words, "--config", service.config_file]
    done = await asyncio.to_thread(subprocess.run, command, env=service.env, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


async def doctor(service):
    _, printed = await nodgate(service, "doctor", "--no-send")
    return " ".join(printed.split())


async def held_back(service, method, path, body, token):
    """Begins a request. Returns what sends its body, and gives its status."""
    address, text = urlsplit(service.url), json.dumps(body)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    writer.write(
        f"{method} {path} HTTP/1.1\r\nHost: {address.netloc}\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n".encode()
    )

    async def finish():
        with contextlib.closing(writer):
            writer.write(text.encode())
            return int((await reader.readline()).split()[1])

    return finish


def test_each_setting_is_either_reloaded_or_needs_a_restart():
    named = [*RELOADED, *NEED_A_RESTART]
    settings = [".".join(path) for path in layout.all_paths(Config) if path != ("api",)]
    assert [each for each in settings if sum(f"{each}.".startswith(f"{name}.") for name in named) != 1] == []
    assert set(named) <= set(settings)


async def test_a_file_is_applied_whole_or_not_at_all_and_open_cards_follow(tmp_path):
    books = {"name": "books", "tool": "close_books", "then": "approve", "team": "finance"}
    async with Telegram() as chat:
        service = Service(
            tmp_path / ("long" * 25),
            **settings_for(chat),
            people={"ann": {"telegram": chat.approver}},
            teams={"finance": {"members": ["ann"]}},
            rules=[books, books | {"name": "stock", "tool": "count_stock"}],
        )
        api = service.aio
        assert "No service answers" in (await nodgate(service, "reload"))[1]
        async with running_fleet([service]):
            kept, moved = [(await api.ask(tool))["card_id"] for tool in ("close_books", "count_stock")]
            old_copy = (await eventually(lambda: chat.messages(chat.approver, kept), "the card"))[0]
            session = (await api.ok("POST", "/console/api/session", {}))["session"]
            body = {"tool": "wipe_album", "risk": "dangerous", "wait_ms": 50_000}
            waiting = asyncio.create_task(api.request("POST", "/v1/calls", body, OTHER_AGENT_TOKEN))
            await eventually(lambda: chat.messages(chat.owner, "wipe_album"), "the waiter's card")

            held = [
                await held_back(service, "POST", f"/v1/cards/{kept}/settle", {"decision": "deny"}, APPROVER_TOKEN),
                await held_back(service, "PUT", "/v1/switches", {"read_only": False}, APPROVER_TOKEN),
                await held_back(service, "PUT", "/console/api/switches", {"read_only": False}, session),
                await held_back(service, "POST", "/v1/notices", {"text": "Still here"}, OTHER_AGENT_TOKEN),
            ]

            tokens = {
                "other": None,
                "alice": {"token_sha256": hashlib.sha256(NEW_TOKEN.encode()).hexdigest()},
                "late": {"token": "late-secret-0123456789", "scopes": ["calls"]},
            }
            service.configure(
                people={"bob": {"telegram": chat.trusted}},
                teams={"finance": {"members": ["bob"]}, "stores": {"members": ["ann"]}},
                rules=[books, books | {"name": "stock", "tool": "count_stock", "team": "stores"}],
                tool_hard_gate={"max_pending_total": 1},
                api={"tokens": tokens},
                language="zh-Hans",
            )
            status, said = await nodgate(service, "reload")
            assert (status, "Only a restart can change language." in said) == (1, True), said
            await eventually(lambda: chat.messages(chat.owner, "only a restart can change language"), "the refusal")
            service.configure(language=None)
            sound = service.config_file.read_text()
            for text, error in ((f"{sound}rulez: []\n", "rulez"), ("", "Nothing was applied")):
                service.config_file.write_text(text)
                status, said = await nodgate(service, "reload")
                assert (status, error in said) == (1, True), said
            service.process.send_signal(signal.SIGHUP)
            await eventually(lambda: chat.messages(chat.owner, "the file has an error"), "the refusal")
            assert len((await api.ok("GET", "/v1/cards?status=pending", token=READER_TOKEN))["cards"]) == 3
            service.config_file.write_text(sound)

            status, said = await nodgate(service, "reload")
            assert (status, "~ teams.finance.members: +bob -ann" in said) == (0, True), said
            assert [await finish() for finish in held] == [401] * 4
            assert (await waiting)[0] == (await api.request("GET", "/v1/cards", token=APPROVER_TOKEN))[0] == 401
            assert (await api.request("GET", "/console/api/queue", token=session))[0] == 401
            assert (await api.ok("GET", "/v1/cards?status=pending", token=NEW_TOKEN))["cards"] == []
            await eventually(lambda: chat.messages(chat.approver, moved)[0].text.startswith("Withdrawn"), "its end")
            assert (await api.ask("close_books", {"year": 2}))["decision"] == "deny"
            assert not (await chat.press(chat.approver, old_copy, "Approve")).startswith("Approved")
            [new_copy] = await eventually(lambda: chat.messages(chat.trusted, kept), "the new member's copy")
            assert (await chat.press(chat.trusted, new_copy, "Approve")).startswith("Approved")
            assert (await api.ask("close_books"))["decision"] == "allow"
            assert (await api.ask(note="late-secret-0123456789", token="late-secret-0123456789"))["card_id"]

            [notice] = await eventually(lambda: chat.messages(chat.owner, "were reloaded"), "the notice")
            assert all(line in notice.text for line in ("+ api.tokens.late", "- api.tokens.other", "~ rules.stock"))
            events = (await api.ok("GET", "/v1/audit?kind=control_change", token=NEW_TOKEN))["events"]
            reloads = [each for each in events if each["reason"] == "reload"]
            assert (reloads[0]["outcome"], reloads[-1]["outcome"]) == ("applied", "refused")
            assert "+ people.bob" in reloads[0]["payload"]["changes"]
            told = said + json.dumps(events) + service.output + "".join(each.text for each in chat.shown)
            assert "late-secret" not in told
            assert tokens["alice"]["token_sha256"] not in told


async def test_200_callers_never_pass_a_budget_on_three_replicas_that_reload(tmp_path, own_redis):
    rule = {"name": "points", "tool": "add_points", "then": "allow"}
    rules = [rule | {"budget": {"sum": "args.amount", "at_most": 500, "per": "1d"}}]
    replicas = [Service(tmp_path / name, redis={"url": own_redis.url}, rules=rules) for name in "abc"]
    headers = {"Authorization": f"Bearer {AGENT_TOKEN}"}
    async with (
        running_fleet(replicas),
        aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http,
    ):

        async def call(number, replica):
            body = {"tool": "add_points", "arguments": {"amount": 7}, "call_id": f"call-{number}", "wait_ms": 0}
            async with http.post(f"{replicas[replica % 3].url}/v1/calls", json=body) as reply:
                return number, (await reply.json())["reason"]

        replicas[0].configure(trusted={"telegram": [5]})
        assert "not applied: trusted.telegram" in check_applied(load_config(replicas[0].config_file)).message
        replicas[0].process.send_signal(signal.SIGHUP)
        verdicts = await asyncio.gather(*(call(number, number + again) for number in range(200) for again in (0, 1)))
        assert Counter(reason for _, reason in set(verdicts))["tool_rule_allowed"] == 500 // 7
        await eventually(lambda: '"reloaded"' in replicas[0].output, "the reload")
        replicas[0].configure(log={"level": "debug"})
        found = await doctor(replicas[0])
        assert "They differ in trusted." in found
        assert "needs a restart: log.level" in found


@pytest.mark.parametrize("under_nohup", [False, True])
def test_a_closed_terminal_stops_the_service_unless_it_is_under_nohup(tmp_path, under_nohup):
    service, (ours, theirs) = Service(tmp_path), pty.openpty()
    service.program = ["setsid", "--ctty", *["nohup"] * under_nohup, *NODGATE]
    try:
        service.launch(theirs).until(service.is_ready, "the start", 40)
        os.close(theirs)
        service.configure(trusted={"telegram": [5]})
        service.process.send_signal(signal.SIGHUP)
        service.until(lambda: '"reloaded"' in service.output, "the reload")
        os.close(ours)
        if under_nohup:
            service.process.send_signal(signal.SIGHUP)
            service.until(lambda: "nothing to reload" in service.output, "the second reload")
            assert service.stop() == 0
        assert service.process.wait(20) == 0
    finally:
        service.kill()


async def test_replicas_reload_in_an_outage_and_a_waiting_call_moves_to_its_new_team(tmp_path, own_redis):
    rule = {"name": "books", "tool": "close_books", "then": "approve", "team": "finance"}
    async with Telegram() as chat:
        settings = settings_for(chat) | {
            "redis": {"url": own_redis.url},
            "people": {"ann": {"telegram": chat.approver}, "bob": {"telegram": chat.trusted}},
            "teams": {"finance": {"members": ["ann"]}, "stores": {"members": ["bob"]}},
        }
        replicas = [Service(tmp_path / name, **settings, rules=[rule]) for name in "ab"]
        api = replicas[0].aio
        async with running_fleet(replicas):
            waiting = asyncio.create_task(api.ask("close_books", {"year": 1}, wait_ms=50_000, turn_id="turn"))
            [old_copy] = await eventually(lambda: chat.messages(chat.approver, "close_books"), "the card")
            polled = await api.ask("close_books", {"year": 2}, call_id="polled")
            await api.ask("close_books", {"year": 3}, call_id="given-up")

            own_redis.kill()
            for replica in replicas:
                replica.configure(rules=[rule | {"team": "stores"}], owners={"telegram": [chat.trusted]})
                replica.process.send_signal(signal.SIGHUP)
            await eventually(lambda: all('"reloaded"' in each.output for each in replicas), "the reloads")
            assert (await api.ask("close_books", {"year": 4}))["decision"] == "deny"
            await asyncio.to_thread(own_redis.start)

            [copy] = await eventually(lambda: chat.messages(chat.trusted, "close_books"), "the new card", 30)
            assert not (await chat.press(chat.approver, old_copy, "Approve")).startswith("Approved")
            assert not waiting.done()
            assert (await chat.press(chat.trusted, copy, "Approve")).startswith("Approved")
            assert (await waiting)["decision"] == "allow"
            moved = await replicas[1].aio.ask("close_books", {"year": 2}, call_id="polled")
            assert (moved["decision"], moved["card_id"] != polled["card_id"]) == ("pending", True)
            assert (await api.ask("close_books", {"year": 2}, call_id="polled"))["card_id"] == moved["card_id"]
            await api.ok("DELETE", "/v1/calls/given-up", token=AGENT_TOKEN)
            assert (await api.ask("close_books", {"year": 3}, call_id="given-up"))["decision"] == "deny"

            await eventually(lambda: chat.messages(chat.owner, "has removed you"), "the farewell", 20)
            events = await api.audit("kind=control_change")
            assert [each["outcome"] for each in events if each["reason"] == "reload"] == ["applied"] * 2
            assert len(chat.messages(chat.trusted, "were reloaded")) == 1
            assert len(chat.messages(chat.owner, "has removed you")) == 1
            assert chat.messages(chat.owner, "were reloaded") == []
