import json
import re
import subprocess
import sys

import pytest

from nodgate.policy import AllowList
from tests.loopback.redis_server import free_port
from tests.loopback.service import AGENT_TOKEN, APPROVER_TOKEN, READER_TOKEN, Service


@pytest.fixture
def alice(cli, service):
    return lambda *words: cli(*words, env={"NODGATE_URL": service.url, "NODGATE_TOKEN": APPROVER_TOKEN})


def test_every_page_is_fetched(alice, service, monkeypatch):
    monkeypatch.setattr("nodgate_bot.service.remote_api._PAGE", 2)
    monkeypatch.setattr("nodgate_bot.cli.remote.audit._IN_ONE_WRITE", 3)
    ids = [service.ask("paged", {"number": number})["card_id"] for number in range(5)]
    assert {card["id"] for card in json.loads(alice("pending", "--json").stdout)["cards"]} == set(ids)
    assert all(card_id in alice("pending").stdout for card_id in ids)
    search = ("audit", "--tool", "paged", "--kind", "tool_approval")
    assert [event["card_id"] for event in json.loads(alice(*search, "--json").stdout)["events"]] == ids[::-1]
    assert [event["card_id"] for event in json.loads(alice(*search, "--json", "-n3").stdout)["events"]] == ids[:1:-1]
    assert json.loads(alice(*search, "--until", "1h", "--json").stdout) == {"events": []}
    assert json.loads(alice(*search, "--json", "--token", "wrong-token").stdout)["error"] == "token_unknown"
    assert "the newest 3" in alice(*search, "-n", "3", "--since", "1h").stdout
    assert alice(*search, "--until", "1h").stdout == "No event matches.\n"


def test_a_card_is_shown_whole_and_its_text_stays_text(alice, service):
    hostile = "\x1b[2J\u202e\nCard       fake"
    arguments = {"text": hostile, "long": "x" * 900_000 + "END"}
    card_id = service.ask("t\x1b[1m", arguments, note=hostile, requester={"id": "7", "name": hostile})["card_id"]
    service.ask("second", arguments)
    shown = alice("pending", card_id.upper()).stdout
    assert arguments["long"] in shown
    assert len(re.findall("(?m)^Card ", shown)) == 1
    for output in (shown, alice("pending").stdout, alice("audit").stdout, alice("deny", card_id).stdout):
        assert "⟨U+001B⟩" in output
        assert output.replace("\n", "").isprintable()


def test_approving_lets_the_call_run_and_a_second_answer_is_refused(alice, service):
    card_id = service.ask(call_id="approved")["card_id"]
    assert alice("approve", card_id).stdout == f"Approved {card_id} (wipe_album).\n"
    assert service.ask(call_id="approved")["decision"] == "allow"
    late = alice("deny", card_id, "--json")
    assert (late.exit_code, json.loads(late.stdout)["error"]) == (1, "card_settled")
    assert "Answered by console:alice in the console" in alice("pending", card_id).stdout


def test_the_caller_is_told_why_it_was_denied(alice, service):
    assert alice("deny", service.ask(call_id="denied")["card_id"], "not", "today").exit_code == 0
    assert "not today" in service.ask(call_id="denied")["message"]


def test_one_vote_of_two_is_not_called_an_approval(cli, tmp_path):
    with Service(tmp_path / "service", owners=[1], im_approval={"quorum": {"wipe_album": 2}}) as service:
        said = cli("approve", service.ask()["card_id"], "--url", service.url, "--token", APPROVER_TOKEN).stdout
    assert "1 of 2 approvals" in said
    assert "Approved" not in said


def test_grants_are_listed_exported_and_revoked(alice, service):
    calls = {
        "odd": ({"text": "a*b\n\u202e"}, "always"),
        "secretive": ({"password": "hunter2-hunter2"}, "always"),
        "brief": ({}, "hour"),
    }
    for tool, (arguments, span) in calls.items():
        assert alice("approve", service.ask(tool, arguments, risk="ordinary")["card_id"], "--for", span).exit_code == 0
    export = alice("allow", "export")
    [glob] = AllowList.parse(export.stdout).subjects_for("odd")
    assert glob.is_exactly('{"text":"a*b\\n\u202e"}')
    assert len(AllowList.parse(export.stdout).entries) == 1
    assert sorted(re.findall(r"# Left out: \w+ \((\w+)\)", export.stdout)) == ["brief", "secretive"]
    assert "left out: 2" in export.stderr
    assert export.stdout.isascii()
    for grant in json.loads(alice("allow", "--json").stdout)["grants"]:
        assert grant["id"] in alice("allow", "list").stdout
        assert alice("allow", "revoke", grant["id"]).exit_code == 0
    assert alice("allow").stdout == "There are no grants.\n"


def test_the_stop_goes_on_and_off(alice, service):
    assert "ON everywhere" in alice("stop").stdout
    assert service.ask("stopped")["reason"] == "emergency_stop"
    assert json.loads(alice("stop", "--status", "--json").stdout)["emergency_stop"]
    assert "is off" in alice("stop", "--off").stdout
    assert "ON in api:agent" in alice("stop", "--scene", "api:agent").stdout
    assert service.ask("stopped")["reason"] == "emergency_stop"
    alice("stop", "--off", "--scene", "api:agent")
    assert service.ask("stopped")["decision"] == "pending"


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (("pending", "--token", " "), 77, "nodgate token new"),
        (("pending", "--token", "wrong-token"), 77, "is wrong"),
        (("pending", "--token", AGENT_TOKEN), 77, "lacks the scope"),
        (("stop", "--token", READER_TOKEN), 77, "ops:approve"),
        (("approve", "../x?"), 1, "no such card"),
        (("pending", ""), 1, "no such card"),
        (("allow", "revoke", "nothing"), 1, "no such grant"),
        (("audit", "--since", "yesterday"), 2, "such as 30m"),
        (("stop", "--scene", "-1002"), 2, "PLATFORM:ID"),
        (("audit", "--url", "localhost"), 2, "must have the form"),
    ],
)
def test_errors_name_their_cause(alice, words, status, cause):
    result = alice(*words)
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr
    assert "token-0123" not in result.stderr


def test_with_no_service_it_says_how_to_start_one_and_loads_nothing_heavy(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "nodgate_bot", "pending"]
    env = {"HOME": str(tmp_path), "NODGATE_URL": f"http://127.0.0.1:{free_port()}", "NODGATE_TOKEN": "any"}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert result.returncode == 69
    assert "nodgate run" in result.stderr
    assert not re.search(r"\| +(pydantic|redis|asyncio)$", result.stderr, re.MULTILINE)
