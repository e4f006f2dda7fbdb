"""What a report is made of, and how the members of a group are answered."""

import asyncio
import re
import time
from types import SimpleNamespace

import pytest

from nodgate.model.scene import Scene, SceneKind, Sender
from nodgate_channel.delivery import courier, outcomes, pacing
from nodgate_channel.delivery.courier import Notice
from nodgate_channel.delivery.quiet import AS_RECEIPT, ReplyWay
from nodgate_channel.inbox import receiving, requests
from nodgate_channel.inbox.requests import Command, Feature
from nodgate_channel.platform.adapter import Pace, Rate, Refused
from nodgate_channel.platform.groups import Group
from nodgate_channel.platform.view import Span, Style, View
from tests.loopback.platform import Done, eventually
from tests.loopback.stage import id_of, on_call

pytestmark = pytest.mark.parametrize("chat", ["python-telegram-bot", "aiogram", "discord.py"], indirect=True)


def public_lines(chat):
    return [shown.text for shown in chat.messages(chat.group) if not shown.only_for]


def answering_reports(heard):
    """In place of the real `/report`: refuses a report of the word "fine", and links to what else is reported."""

    async def report(request, typed):
        heard.append(message := typed.message.reply_to)
        if message.text == "fine":
            return await request.whisper(View((Span("Not taken."),)))
        return await request.acknowledge(View((Span("Taken", Style.LINK, url=message.link),)))

    def extend(channel, _):
        command = Command("report", report, description="Report", for_members=True, is_about_a_message=True)
        channel.replace_feature(None, Feature((command,)))

    return extend


async def test_a_report_brings_the_message_and_is_answered_with_no_public_line(stage, chat):
    heard = []
    await stage.start(extend=answering_reports(heard))
    spam = await chat.say(chat.spammer, chat.group, "buy coins", picture=b"png")
    report = await chat.report(chat.member, chat.group, spam)
    [message] = await eventually(lambda: heard)
    assert (message.message_id, message.author.id, message.is_ours) == (spam, chat.spammer, False)
    assert (message.text, message.media) == ("buy coins", "photo")
    if chat.name == "telegram":
        assert message.link == f"https://t.me/c/1000000001/{spam}"
        assert await eventually(lambda: chat.reactions) == [(report, "👀")]
        chat.chats[chat.group].reactions = {"👍"}
        await chat.report(chat.member, chat.group, spam)
    else:
        assert message.link == f"https://discord.com/channels/{chat.served_id}/{chat.group}/{spam}"
    taken = await chat.message(chat.group, "Taken")
    assert (taken.text, taken.only_for, taken.links) == ("Taken", chat.member, [message.link])
    fine = await chat.say(chat.trusted, chat.group, "fine")
    await chat.report(chat.member, chat.group, fine)
    assert (await chat.message(chat.group, "Not taken.")).only_for == chat.member

    if chat.name == "telegram":
        # A server from before ephemeral messages shows the first to everyone. It is taken back, and no other is tried.
        chat.messaging.has_ephemeral, chat.chats[chat.group].reactions = False, None
        await chat.report(chat.member, chat.group, fine)
        await chat.message(chat.member, "Not taken.")
        slipped = chat.messages(chat.group)[-1]
        assert slipped.id not in chat.chats[chat.group].messages
        chat.shown.remove(slipped)
        report = await chat.report(chat.stranger, chat.group, fine)
        await eventually(lambda: (report, "🤷") in chat.reactions)
    assert public_lines(chat) == []

    chat.make_admin(chat.trusted, chat.group)
    people = [chat.owner, chat.trusted, chat.member, chat.stranger]
    controls = stage.channel.bots[chat.name].adapter.groups
    assert await controls.admins_among(Group(chat.served_id, chat.group), people) == {chat.owner, chat.trusted}


async def test_a_group_sees_one_post_of_what_was_done_and_nothing_that_is_out_of_date(stage, chat):
    await stage.start(ops={"cooldown_ms": 0})

    async def decide(name, answer, **options):
        await chat.command(chat.member, chat.group, name, **options)
        card = await chat.card(chat.owner)
        await chat.press(chat.owner, card, answer)
        await eventually(lambda: answer not in card.choices and (answer == "Deny" or "It ran" in card.text))
        await stage.settled_down()
        return card

    await decide("mute", "Approve", user=chat.spammer)
    denied = await decide("kick", "Deny", user=chat.trusted)
    await chat.told_alone(chat.member, "was denied")
    await chat.command(chat.member, chat.group, "mute", user=chat.spammer, duration="5s")
    await chat.told_alone(chat.member, "is not a time")
    await chat.command(chat.member, chat.group, "stop_all")
    await decide("kick", "Approve", user=chat.spammer)
    await decide("lockdown", "Approve")
    gathered, alone = public_lines(chat)
    assert ([line.split()[0] for line in gathered.splitlines()], alone[:11]) == (["Muted", "Removed"], "Locked down")

    # A moderator deletes the post, so the next outcome needs a new one.
    messages = chat.chats[chat.group].messages if chat.name == "telegram" else chat.world.channels[chat.group].messages
    del messages[chat.messages(chat.group, "Muted")[0].id]
    await decide("mute", "Approve", user=chat.trusted)
    assert [line.split()[0] for line in public_lines(chat)] == ["Muted", "Locked", "Muted"]

    await chat.command(chat.member, chat.group, "unlock")
    pending, private = await chat.card(chat.owner), Scene(chat.name, SceneKind.PRIVATE, chat.trusted)
    conditions = {
        "settled": {"while_pending": id_of(denied)},
        "late": {"stale_at": time.time()},
        "current": {"while_pending": id_of(pending), "stale_at": time.time() + 600},
    }
    for text, condition in conditions.items():
        await stage.channel.bots[chat.name].courier.post(Notice(private, View((Span(text),)), **condition))
    await stage.settled_down()
    assert [shown.text for shown in chat.messages(chat.trusted)] == ["current"]


async def tell_outcome(stage, chat, line):
    notice = Notice(Scene(chat.name, SceneKind.GROUP, chat.group), View((Span(line),)), is_outcome=True)
    await stage.channel.bots[chat.name].courier.post(notice)


async def test_a_crash_while_the_post_grows_repeats_no_line_and_omits_none(stage, chat):
    await stage.start()
    await tell_outcome(stage, chat, "one")
    await stage.settled_down()
    chat.fail("edit", "hang")
    await tell_outcome(stage, chat, "two")
    await chat.message(chat.group, "two")
    await tell_outcome(stage, chat, "three")
    await stage.start()
    await stage.settled_down()
    assert public_lines(chat) == ["one\ntwo\nthree"]

    # These have been shown, and the crash comes before they leave the outbox.
    outbox = stage.channel.bots[chat.name].courier._outbox
    outbox.drop_notice = lambda _: asyncio.Future()
    long = "x" * (stage.channel.bots[chat.name].words.dialect.max_length - 10)
    for line in ("four", long):
        await tell_outcome(stage, chat, line)
        await chat.message(chat.group, line)
    await tell_outcome(stage, chat, "five")
    await chat.message(chat.group, "five")
    await stage.start()
    await stage.settled_down()
    assert public_lines(chat) == ["one\ntwo\nthree\nfour", f"{long}\nfive"]


async def test_a_crash_while_the_post_is_first_sent_omits_no_line(stage, chat):
    await stage.start()
    chat.fail("send", "hang")
    await tell_outcome(stage, chat, "one")
    await chat.message(chat.group, "one")
    await tell_outcome(stage, chat, "two")
    await stage.start()
    await stage.settled_down()
    # Telegram can neither be asked whether a message arrived, nor told that this is the same one.
    assert public_lines(chat) == ["one"] * (chat.name == "telegram") + ["one\ntwo"]


def set_back(monkeypatch, module, seconds):
    monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() - seconds, monotonic=time.monotonic))


async def test_a_clock_that_goes_back_keeps_no_post_growing_and_no_send_counting(stage, chat, monkeypatch):
    await stage.start(paced=Pace(group=(Rate(9, 60),)))
    await tell_outcome(stage, chat, "one")
    await stage.settled_down()
    for module in (outcomes, pacing):
        set_back(monkeypatch, module, 86_400)
    await tell_outcome(stage, chat, "two")
    await stage.settled_down()
    assert public_lines(chat) == ["one", "two"]
    assert 0 < await stage.store.scripts.command("TTL", f"memo:pace:{chat.name}") <= 64


async def test_a_new_process_keeps_to_what_the_last_has_left_of_a_chats_allowance(stage, chat):
    async def tell(user, text):
        notice = Notice(Scene(chat.name, SceneKind.PRIVATE, user), View((Span(text),)), is_urgent=True)
        await stage.channel.bots[chat.name].courier.post(notice)

    pace = Pace(private=(Rate(3, 3600),))
    for count in (1, 2):
        await stage.start(paced=pace)
        await tell(chat.owner, f"before {count}")
        await stage.settled_down()
    await stage.start(paced=pace)
    for user in (chat.owner, chat.owner, chat.trusted):
        await tell(user, "after")
    await chat.message(chat.trusted, "after")
    await chat.message(chat.owner, "after")
    await asyncio.sleep(0.1)
    assert [shown.text for shown in chat.messages(chat.owner)] == ["before 1", "before 2", "after"]


async def test_replies_that_queue_up_for_a_member_are_gathered_and_no_receipt_is_lost(stage, chat, monkeypatch):
    # Any other reply would be out of date by its turn.
    monkeypatch.setattr(requests, "_REPLY_KEEPS_SECONDS", 0)
    await stage.start(paced=Pace(group=(Rate(1, 0.2),)), extend=answering_reports([]))
    spam = await chat.say(chat.spammer, chat.group, "buy coins")
    reporters = [chat.member] * 20 + [chat.trusted]
    await asyncio.gather(*(chat.report(each, chat.group, spam) for each in reporters))

    def receipts():
        told = [re.fullmatch(r"Taken(?: \(×(\d+)\))?", shown.text) for shown in chat.shown if shown.only_for]
        return [int(each[1] or 1) for each in told] + [1] * len(getattr(chat, "reactions", ()))

    await eventually(lambda: sum(receipts()) == len(reporters), "a receipt for each")
    await stage.settled_down()
    assert (sum(receipts()), public_lines(chat)) == (len(reporters), [])
    # Discord waits for an answer to each, and counts none against the chat.
    assert (max(receipts()) > 1) == (chat.name == "telegram")


async def test_a_member_whom_no_words_reach_gets_a_reaction_for_each_and_is_tried_once(stage, chat, monkeypatch):
    await stage.start(paced=Pace(group=(Rate(1, 0.05),)))
    bot, tried = stage.channel.bots[chat.name], []

    async def reach(way, *_):
        tried.append(way)
        if way is not ReplyWay.SEEN:
            raise Refused("not that way")

    monkeypatch.setattr(courier, "reach", reach)
    scene, view = Scene(chat.name, SceneKind.GROUP, chat.group), View((Span("Taken"),), reply_to="1")
    notice = Notice(scene, view, only_for=Sender(chat.stranger, "Sam"), ways=AS_RECEIPT)
    await asyncio.gather(*(bot.courier.post(notice) for _ in range(8)))
    await stage.settled_down()
    assert (tried.count(ReplyWay.SEEN), tried.count(ReplyWay.PRIVATE)) == (8, 1)


async def test_members_are_offered_only_their_own_commands_and_approvers_still_reach_theirs(stage, chat, monkeypatch):
    monkeypatch.setattr(receiving, "_MENU_SECONDS", 0.02)
    await stage.start(groups=None, **on_call(chat))
    await eventually(lambda: "approve" in chat.offered(chat.approver, chat.group), "a full menu, with no group served")
    await chat.command(chat.owner, chat.group, "enable")
    theirs = {"ban", "mute", "kick", "help", "whoami"} | ({"nodgate", "stop_all"} if chat.name == "discord" else set())
    await eventually(lambda: chat.offered(chat.member, chat.group) - {"report"} == theirs, "the members' menu")
    chat.make_admin(chat.trusted, chat.group)
    await eventually(lambda: {"ban", "lockdown", "approve"} <= chat.offered(chat.trusted, chat.group))
    if chat.name == "telegram":
        await eventually(lambda: "approve" in chat.offered(chat.approver, chat.approver_group))
        return
    await chat.command(chat.member, chat.group, "nodgate", command=f"/mute <@{chat.spammer}> 2h flooding")
    card = await chat.card(chat.approver_group, "flooding")
    await chat.command(chat.member, chat.approver_group, "nodgate", command=f"approve {id_of(card)}")
    await chat.command(chat.member, chat.group, "nodgate", command="? no")
    await chat.told_alone(chat.member, "/help")
    assert await stage.is_pending(card)
    await chat.command(chat.approver, chat.approver_group, "nodgate", command=f"approve {id_of(card)}")
    await chat.message(chat.group, "for 2h")
    assert chat.done == [Done("mute", chat.spammer)]
