"""Moderation when things change under it: a full Redis, a second replica, a restored backup, a promotion, a day."""

import asyncio
import json
import re

import pytest
from redis import Redis

from nodgate.model.card import Answer, derived_id
from nodgate.store.controls import Switch
from nodgate.store.scripts import PREFIX
from nodgate_bot.config import Config
from nodgate_bot.moderation import gathering, timers
from nodgate_bot.moderation.store import turn_at
from nodgate_bot.service.redis.backups import restore_in_place
from nodgate_bot.service.state_folder import StateFolder
from tests.contract.moderation.test_reports import Raid
from tests.contract.moderation.test_undo import (
    NO_COOLDOWN,
    OPERATOR,
    asked,
    group_of,
    let_time_run_out,
    settled,
    timers_ended,
)
from tests.contract.test_teams import appoint
from tests.loopback.platform import Done, eventually
from tests.loopback.stage import id_of, settings_for

on_both = pytest.mark.parametrize("chat", ["python-telegram-bot", "discord.py"], indirect=True)
on_telegram = pytest.mark.parametrize("chat", ["python-telegram-bot"], indirect=True)
on_discord = pytest.mark.parametrize("chat", ["discord.py"], indirect=True)


def moderators(chat):
    """A team whose members only the platform knows."""
    who = {"admins_of": {"telegram": chat.group}} if chat.name == "telegram" else {"roles": {"discord": chat.role}}
    where = {"chat": {chat.name: chat.approver_group}, "moderates": {chat.name: chat.served_id}}
    return {"teams": {"mods": who | where}}


@pytest.fixture
def raid(stage, chat, redis_server, monkeypatch):
    monkeypatch.setattr(gathering, "RESCAN_SECONDS", 0.2)
    monkeypatch.setattr(timers, "LOOK_SECONDS", 0.02)
    yield Raid(stage, chat, redis_server.client)
    redis_server.client.config_set("maxmemory", 0)


@on_both
@pytest.mark.parametrize("label", ["Ban and delete", "Delete only"])
async def test_whoever_became_an_admin_between_the_card_and_the_press_is_spared(stage, chat, raid, label):
    await stage.start()
    await raid.begin_cooldown()
    (admin, _), (user, message) = await raid.reported_by(chat.member, 2)
    await raid.kept(2)
    raid.end_cooldowns()
    card = await raid.card_with("Dismiss all")
    chat.make_admin(admin, chat.group)
    await raid.answer(card, label)
    assert (raid.done("ban"), raid.done("purge")) == ([user] * (label != "Delete only"), [message])
    assert re.search(f"It ran. Left alone, as an admin .*{admin}", card.text)
    await raid.kept(0)


@on_discord
async def test_so_is_whoever_was_given_the_moderators_role(stage, chat, raid):
    await stage.start(**moderators(chat))
    appoint(chat, chat.second_approver)
    promoted, *others = [await raid.newcomer() for _ in range(5)]
    await asked(chat, "ban", users="joined 15m")
    card = await chat.card(chat.approver_group, "Ban 5 people")
    appoint(chat, promoted)
    await raid.answer(card, "Approve", chat.second_approver)
    assert raid.done("ban") == others


@on_telegram
async def test_a_list_harms_nobody_while_the_admins_are_unknown_and_comes_again(stage, chat, raid):
    await stage.start(**NO_COOLDOWN)
    [(user, _)] = await raid.reported_by(chat.member, 1)
    card = await raid.card_with("Dismiss")
    chat.fail("getChatAdministrators", 502, times=3)
    await raid.answer(card, "Ban and delete")
    assert chat.done == []
    await raid.answer(await raid.card_with("Dismiss", but_not=card), "Ban and delete")
    assert raid.done("ban") == [user]


@on_both
async def test_on_a_full_redis_what_is_approved_is_done_and_an_undo_is_refused_for_good(stage, chat, raid):
    await stage.start()
    await asked(chat, "lockdown")
    await asked(chat, "mute", user=chat.spammer)
    cards = [await chat.card(chat.owner, each) for each in ("Lock", "Mute")]
    raid.redis.config_set("maxmemory", 1)
    for card in cards:
        await raid.answer(card, "Approve")
    assert "Try again" in await chat.press(chat.owner, card, "Undo")
    await raid.reported_by(chat.member, 1)
    raid.redis.config_set("maxmemory", 0)
    await raid.answer(await raid.card_with("Dismiss"), "Dismiss")
    await raid.idle()
    assert [each.verb for each in chat.done] == ["lockdown", "mute"]
    await chat.press(chat.owner, card, "Undo")
    await eventually(lambda: chat.done[-1] == Done("unmute", chat.spammer), "the unmute")


@on_both
async def test_a_report_that_is_dropped_after_a_day_is_told_to_its_reporter_and_the_owners(stage, chat, raid):
    await stage.start()
    await raid.begin_cooldown()
    await raid.reported_by(chat.member, 2)
    await raid.kept(2)
    [key] = set(raid.redis.keys(f"{PREFIX}reports:*")) - set(raid.redis.keys(f"{PREFIX}reports:states:*"))
    aged = {name: json.loads(each) for name, each in raid.redis.hgetall(key).items()}
    for each in aged.values():
        each["job"]["asked_at"] -= 86_400
    raid.redis.hset(key, mapping={name: json.dumps(each) for name, each in aged.items()})
    await chat.told_alone(chat.member, "nobody answered in time (2")
    await chat.message(chat.owner, "are being dropped")
    await raid.kept(0)


@on_telegram
async def test_a_report_that_gives_way_to_a_new_one_is_told_to_its_reporter(stage, chat, raid, monkeypatch):
    monkeypatch.setattr("nodgate_bot.moderation.store.MOST_FOR_GROUP", 1)
    await stage.start(tool_hard_gate={"approval_timeout_ms": 200})
    await raid.begin_cooldown(answer=False)
    await raid.idle()
    await raid.reported_by(chat.trusted, 1)
    await chat.told_alone(chat.member, "nobody answered in time (1")
    await raid.kept(1)


@on_discord
async def test_discord_is_asked_about_a_whole_list_at_once_and_one_by_one_if_it_is_silent(
    stage, chat, raid, monkeypatch
):
    await stage.start()
    controls, group = stage.channel.bots["discord"].adapter.groups, group_of(chat)
    people = [*map(str, range(900_000, 900_150)), chat.member, chat.trusted]
    chat.make_admin(chat.trusted, chat.group)
    chat.world.servers[chat.served_id].members[chat.member].add(chat.role)
    assert await controls.admins_among(group, people) == {chat.trusted}
    assert await controls.holders_among(chat.group, chat.role, people) == {chat.member}
    assert chat.requests("GET", "/members/9") == []
    monkeypatch.setattr("nodgate_adapters.discord.gateway._MEMBERS_SECONDS", 0.05)
    monkeypatch.setattr(chat.gateway, "_send_members", lambda *_: asyncio.sleep(0))
    chat.make_admin(chat.member, chat.group)
    assert await controls.admins_among(group, people[-5:], as_of_now=True) == {chat.trusted, chat.member}


@on_telegram
async def test_an_undo_waits_for_a_press_of_the_same_button_on_another_replica(stage, chat):
    await stage.start()
    card = await settled(chat, asked(chat, "mute", user=chat.spammer))
    async with turn_at(stage.store, derived_id(id_of(card), "", "0")):
        press = chat.tap(chat.approver, card, "Undo")
        await asyncio.sleep(0.3)
        assert len(await stage.audit(kind="tool_approval")) == 2
    assert "Approved" in await chat.toast(press)


@on_telegram
async def test_a_replica_that_has_lost_the_lease_leaves_its_open_cards_to_the_next(stage, chat, raid, monkeypatch):
    monkeypatch.setattr("nodgate.store.heartbeat._until_next_beat", lambda: 0.05)
    await stage.start()
    await asked(chat, "ban", user=chat.spammer)
    card, bot = await chat.card(chat.owner, chat.spammer), stage.channel.bots[chat.name]
    raid.redis.set(f"{PREFIX}lease:bot:telegram", "another", px=1500)
    await eventually(lambda: not bot.is_leading, "the lease to be lost")
    assert await stage.gate.settle(await stage.store.cards.get(id_of(card)), Answer.APPROVE, OPERATOR, None)
    await asyncio.sleep(0.2)
    assert chat.done == []
    await eventually(lambda: "It ran" in card.text, "the next holder")
    assert chat.done == [Done("ban", chat.spammer)]


@on_discord
async def test_a_restored_backup_lifts_no_later_ban_and_bans_nobody_twice(stage, chat, raid, tmp_path, monkeypatch):
    await stage.start()
    timed, undone, fresh = [await raid.newcomer() for _ in range(3)]

    async def ban(user, **options):
        raid.end_cooldowns()
        return await settled(chat, asked(chat, "ban", user=user, **options))

    await ban(timed, duration="10m")
    card = await ban(undone)
    await raid.begin_cooldown()
    [(reported, _)] = await raid.reported_by(chat.member, 1)
    await raid.kept(1)
    await stage.stop()
    with Redis(port=raid.redis.connection_pool.connection_kwargs["port"], protocol=2) as raw:
        backup = {key: (max(0, raw.pttl(key)), raw.dump(key)) for key in raw.scan_iter()}
        await stage.start()
        await ban(timed)
        await ban(undone, reason="again")
        await raid.answer(await raid.card_with("Dismiss"), "Ban and delete")
        await stage.stop()
        raw.flushall()
        for key, dumped in backup.items():
            raw.restore(key, *dumped)
        raw.zadd(f"{PREFIX}timers:discord", {f"{chat.served_id} {timed}": 1}, xx=True)
    config = Config.model_validate(settings_for(chat) | {"redis": {"url": stage.redis_url}, "state_dir": tmp_path})
    # That would set up the whole process's log.
    monkeypatch.setattr("nodgate_bot.service.redis.backups.configure_logs", lambda *_: None)
    await restore_in_place(config, StateFolder(tmp_path))
    chat.done.clear()
    await stage.start()
    await stage.store.switches.turn(Switch.EMERGENCY_STOP, False, OPERATOR)
    assert "my data was restored" in await chat.press(chat.approver, card, "Undo")
    assert (await chat.message(chat.owner, "I have left them")).text.endswith(f": {timed}")
    await ban(fresh, duration="10m")
    assert "banned already" in (await raid.card_with("Dismiss")).text
    await let_time_run_out(stage)
    await timers_ended(stage)
    assert chat.done == [Done("ban", fresh), Done("unban", fresh)]
    assert reported in chat.world.servers[chat.served_id].bans


@on_both
async def test_past_the_limit_on_commands_a_member_is_told_and_a_moderator_goes_on(stage, chat, raid, monkeypatch):
    monkeypatch.setattr("nodgate_channel.inbox.receiving._MOST_COMMANDS_A_MINUTE", 0)
    await stage.start(**moderators(chat))
    appoint(chat, chat.second_approver)
    await raid.reported_by(chat.member, 1)
    await chat.told_alone(chat.member, "Too many commands")
    await raid.reported_by(chat.member, 3)
    [(user, _)] = await raid.reported_by(chat.second_approver, 1)
    await chat.card(chat.approver_group, user)
    await raid.kept(1)
    await stage.settled_down()
    # Discord waits for an answer to each. On Telegram, a new minute may have begun.
    told = [each for each in chat.shown if "Too many commands" in each.text]
    assert len(told) in ((4,) if chat.name == "discord" else (1, 2))
