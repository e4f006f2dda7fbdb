import json
import stat
from datetime import datetime, timedelta

from playwright.async_api import expect

from nodgate_bot.cli.remote import cards
from tests.bot.self_change.rig import command, when_live
from tests.loopback.browser import button, open_browser, sign_in
from tests.loopback.discord import Discord
from tests.loopback.model import API_KEY
from tests.loopback.platform import eventually
from tests.loopback.service import AGENT_TOKEN, READER_TOKEN
from tests.loopback.stage import settings_for, tell

expect.set_options(timeout=20_000)


async def test_a_new_command_answers_on_both_platforms_with_no_restart(rig, tmp_path):
    telegram, service, marker = rig.chat, rig.service, tmp_path / "marker"
    marking = (
        f"import pathlib\nmarker = pathlib.Path({str(marker)!r})\nmarker.parent.mkdir(parents=True, exist_ok=True)\n"
    )
    ping = command("pong", f"{marking}marker.touch()\n" + "# A long \u202eline of the draft.\n" * 100)
    test = "from commands.ping import run\n\ndef test_it():\n    assert run() == 'pong'\n"
    async with Discord() as discord:
        rig.chats = telegram, discord
        service.configure(**settings_for(*rig.chats))
        service.configure(im_approval={"enabled": False, "quorum": {"funds": 2}})
        await rig.start()
        change_id = await rig.waiting({"commands/ping.py": ping, "commands/tests/test_ping.py": test})

        for chat, user in [(each, user) for each in rig.chats for user in (each.owner, each.approver)]:
            card = await chat.card(user, change_id)
            parts = (
                "changes the bot itself",
                "created commands/ping.py +110 -0",
                "impact: reload",
                "full rights",
                "0 of 2",
            )
            assert [part for part in parts if part not in card.text] == []
            assert "static passed, load passed, tests passed" in card.text
            assert '+RISK = "read_only"' in card.text
            assert card.text.count("\n+") < 40
            whole = next(shown.file for shown in chat.messages(user) if shown.file).decode()
            assert (whole.count("long ⟨U+202E⟩line"), "assert run() == 'pong'" in whole) == (100, True)
        [waiting] = await service.aio.pending()
        created, expires = (datetime.fromisoformat(waiting[name]) for name in ("created_at", "expires_at"))
        assert expires - created == timedelta(hours=24)
        path = f"/v1/cards/{waiting['id']}?shown=true"
        assert "long ⟨U+202E⟩line" in "\n".join(cards.whole(await service.aio.ok("GET", path)))
        as_reader = await service.aio.ok("GET", path, None, READER_TOKEN)
        assert ("diff" in as_reader, "⟨U+202E⟩line" in str(as_reader)) == (False, False)
        await rig.approve(change_id)
        assert ((await rig.record(change_id))["status"], marker.exists()) == ("pending", False)
        await discord.press(discord.approver, await discord.card(discord.approver, change_id), "Approve")

        assert "is applied" in await rig.outcome(change_id)
        await eventually(lambda: "ping" in discord.interactions.commands, "Discord's menu")
        await eventually(lambda: "ping" in telegram.messaging.commands["all_private_chats"], "Telegram's menu")
        for chat in rig.chats:
            assert await tell(chat, chat.trusted, chat.trusted, "ping") == "pong"
        assert (marker.exists(), (rig.home / "restarts").exists(), discord.violations) == (True, False, [])

    steps = [event["outcome"] for event in await service.aio.audit("kind=self_change")]
    assert steps[::-1] == ["draft", "trialing", "ready", "pending", "approved", "applying", "verifying", "applied"]
    assert "pong" not in json.dumps([waiting, await service.aio.audit()])
    await eventually(lambda: [path.name for path in rig.staged().rglob("*")] == [change_id, "record.json"])


async def test_a_setting_is_applied_by_a_restart_and_one_that_stops_the_start_is_taken_back(rig):
    service, file = rig.service, rig.service.config_file
    text = "# Ours.\n" + file.read_text().replace("assistant:\n", "assistant:\n  persona: Plain   # For now.\n")
    file.write_text(text)
    file.chmod(0o640)
    fussy = "if 'Poison' in open('nodgate.yaml').read():\n    raise BaseException('cannot go on')"
    rig.put("commands/fussy.py", command("fine", fussy))
    endless = "open('began', 'w'), __import__('time').sleep(600)"
    rig.put("commands/weather.py", command("never").replace('"never"', endless))
    await rig.start()

    # A command that never ends must not hold the restart up.
    await rig.chat.command(rig.chat.trusted, rig.chat.trusted, "weather")
    await eventually((rig.home / "began").exists)
    await rig.approve(change_id := await rig.waiting(settings={"assistant.persona": "Pirate"}))
    assert "is applied" in await rig.outcome(change_id)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (text.replace("Plain ", "Pirate"), 0o640)
    assert (service.process.poll(), rig.restarts()) == (None, 1)

    before = rig.files()
    change_id = await rig.waiting(settings={"assistant.persona": "Poison"})
    assert rig.model.requests[-1].system.startswith("Pirate")
    await rig.approve(change_id)
    outcome = await rig.outcome(change_id)
    assert ("rolled back" in outcome, "cannot go on" in outcome) == (True, True)
    assert (rig.files(), service.process.poll(), rig.restarts()) == (before, None, 3)


async def test_what_breaks_when_live_is_rolled_back_and_a_failed_rollback_stops_everything(rig):
    chat, service = rig.chat, rig.service
    rig.put("commands/old.py", command("as ever", f"# {API_KEY}"))
    await rig.start()
    before = rig.files()
    broken = {"commands/old.py": command("new", when_live("1 / 0")), "skills/tea/SKILL.md": "Boil water."}
    await rig.approve(change_id := await rig.waiting(broken))
    assert "rolled back, and the files are as they were: change_unhealthy" in await rig.outcome(change_id)
    assert (rig.files(), await tell(chat, chat.trusted, chat.trusted, "old")) == (before, "as ever")
    assert not [shown for shown in chat.shown if API_KEY in f"{shown.text}{shown.file}"]

    # It is edited while it is live, and a rollback never overwrites that.
    edited = command("new", when_live("print('# Edited.', file=open(__file__, 'a'), flush=True); 1 / 0"))
    change_id = await rig.waiting({"commands/old.py": edited}, user=chat.approver)
    for token, status in [(READER_TOKEN, 403), (AGENT_TOKEN, 403), (None, 401)]:
        assert (await service.aio.request("GET", f"/v1/self-changes/{change_id}", None, token))[0] == status
    for action, body in [("approve", {"hash": "another"}), ("handled", {})]:
        assert (await service.aio.request("POST", f"/v1/self-changes/{change_id}/{action}", body))[0] == 409
    session = (await service.aio.ok("POST", "/console/api/session", {}, READER_TOKEN))["session"]
    assert "Edited" not in json.dumps(await service.aio.ok("GET", "/console/api/changes", None, session))
    assert (await service.aio.request("GET", f"/console/api/changes/{change_id}", None, session))[0] == 403

    async with open_browser() as browser:
        await sign_in(page := await browser.new_page(), service)
        await page.get_by_role("link", name="Changes", exact=True).click()
        await expect(page.locator(".diff .removed").last).to_have_text('-    return "as ever"')
        await button(page, "Approve").click()
        assert "could not be rolled back" in await rig.outcome(change_id, chat.owner)
        assert "state" not in await rig.outcome(change_id, chat.approver)
        assert (await service.aio.ok("GET", "/v1/switches"))["emergency_stop"]
        assert rig.files()["commands/old.py"] == f"{edited}# Edited.\n"
        assert rig.staged(change_id).joinpath("old/commands/old.py").read_text() == before["commands/old.py"]

        await button(page, "Mark handled").click()
        await eventually(lambda: not rig.staged(change_id).joinpath("old").exists(), "the evidence to go")
        await service.aio.ok("PUT", "/v1/switches", {"emergency_stop": False})
        change_id = await rig.waiting({"AGENTS.md": "Be brief."})
        await page.get_by_label("Reason, if you reject").fill("Not now")
        await button(page, "Reject").click()
        assert "tool_approval_denied: Not now" in await rig.outcome(change_id)
        await expect(page.locator("summary .badge")).to_have_text(["failed", "rejected", "rolled back"])
