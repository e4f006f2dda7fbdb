"""Reports and gathered requests: none is lost, and what runs is the list that was shown, trimmed."""

import asyncio
import itertools
import re

import pytest

from nodgate.store.scripts import PREFIX
from nodgate_bot.moderation import assembling, gathering, reports
from nodgate_bot.moderation.store import ReportStore
from nodgate_channel.cards import bulk
from tests.loopback.platform import eventually
from tests.loopback.stage import id_of, tell

ACTIONS = ["Ban and delete", "Ban for 7 days", "Mute for a day", "Delete only", "Dismiss"]
# What is tested here is the same under both of Telegram's libraries.
pytestmark = pytest.mark.parametrize("chat", ["python-telegram-bot", "discord.py"], indirect=True)


class Raid:
    def __init__(self, stage, chat, redis):
        self.stage, self.chat, self.redis = stage, chat, redis
        self._ids = itertools.count(800_000_000_000_001)

    async def newcomer(self):
        await self.chat.join(user := str(next(self._ids)), self.chat.group)
        return user

    async def spam(self, text="buy coins"):
        user = await self.newcomer()
        return user, await self.chat.say(user, self.chat.group, text)

    async def report(self, reporter, message):
        await self.chat.report(reporter, self.chat.group, message)

    async def reported_by(self, reporter, count, text="buy coins"):
        spam = [await self.spam(text) for _ in range(count)]
        for _, message in spam:
            await self.report(reporter, message)
        return spam

    async def kept(self, count):
        """Returns once every command has been handled, and the store has this many reports."""
        store, name = self.stage.store, self.chat.name
        held, inbox = ReportStore(store, name), store.journal(f"inbox:{name}")
        async with asyncio.timeout(15):
            while await inbox.unfinished() or sum([len(await held.of(g)) for g in await held.groups()]) != count:
                await asyncio.sleep(0.02)

    async def idle(self):
        """Returns once every job has ended."""
        async with asyncio.timeout(15):
            while await self.stage.store.journal(f"operations:{self.chat.name}").unfinished():
                await asyncio.sleep(0.02)

    async def begin_cooldown(self, answer=True):
        """With a card about one person, whom it returns."""
        [(user, _)] = await self.reported_by(self.chat.member, 1)
        card = await self.chat.message(self.chat.owner, user)
        if answer:
            await self.answer(card, "Dismiss")
            await self.idle()
        return user

    def end_cooldowns(self):
        for key in self.redis.keys(f"{PREFIX}cooldown:*"):
            self.redis.delete(key)

    async def card_with(self, label, chat=None, but_not=None):
        def cards():
            return [
                each
                for each in self.chat.messages(chat or self.chat.owner)
                if label in each.buttons and each is not but_not
            ]

        return (await eventually(cards, f"a card with {label}"))[-1]

    def pages(self, card):
        return [*self.chat.messages(card.chat, f"card {id_of(card)} goes on"), card]

    def number_of(self, card, user):
        [found] = [(page, m[1]) for page in self.pages(card) if (m := re.search(rf"(?m)^(\d+)\. {user} ", page.text))]
        return found

    async def answer(self, card, label, user=None):
        await self.chat.press(user or self.chat.owner, card, label)
        await eventually(lambda: re.search("It ran|Dismissed|Denied|failed", card.text), f"the end of {card.text}")

    def done(self, verb):
        return sorted(each.target for each in self.chat.done if each.verb == verb)

    async def cards_raised(self):
        return [each for each in await self.stage.audit(kind="tool_approval") if "requested" in str(each)]


@pytest.fixture
def raid(stage, chat, redis_server, monkeypatch):
    # So that it notices a cooldown that a test has ended.
    monkeypatch.setattr(gathering, "RESCAN_SECONDS", 0.2)
    return Raid(stage, chat, redis_server.client)


async def test_a_report_shows_its_message_and_each_choice_does_just_what_it_says(stage, chat, raid):
    await stage.start()
    text = f"*Free* @everyone https://scam.example /stop_all <@{chat.owner}>\n```second line"
    for label, verb in zip(ACTIONS, ("ban", "ban", "mute", None, None), strict=True):
        chat.done.clear()
        [(user, message)] = await raid.reported_by(chat.member, 1, text)
        card = await raid.card_with(label)
        assert card.choices == ACTIONS
        assert all(each in card.text for each in (user, "*Free* @everyone", "second line", "joined 0m", chat.member))
        assert [link.rsplit("/")[-1] for link in card.links] == [message]
        assert (card.notified, card.commands, "scam" in card.live_text) == ([], [], False)
        await raid.answer(card, label)
        assert "Too late" in await chat.press(chat.approver, chat.messages(chat.approver, id_of(card))[-1], ACTIONS[0])
        expected = [(verb, user)] * bool(verb) + [("purge", message)] * (label != "Dismiss")
        assert [(each.verb, each.target) for each in chat.done] == expected
        assert {"Ban for 7 days": "for 7d", "Mute for a day": "for 1d"}.get(label, "") in card.text
        await raid.kept(0)
        # They share one cooldown, which no choice has ended.
        raid.end_cooldowns()
    assert len(await raid.cards_raised()) == len(ACTIONS)


async def test_a_raid_waits_across_a_restart_and_is_one_list_that_is_trimmed(stage, chat, raid):
    await stage.start()
    chat.make_admin(admin := await raid.newcomer(), chat.group)
    [(first, _)] = await raid.reported_by(chat.member, 1)
    await raid.answer(await raid.card_with("Dismiss"), "Ban and delete")
    members = [await raid.newcomer() for _ in range(3)]
    spam = [each for member in members for each in await raid.reported_by(member, 9, "long " * 50)]
    for member in members[1:]:
        await raid.report(member, spam[0][1])
    for staff in (chat.owner, chat.approver, admin):
        await raid.report(members[0], await chat.say(staff, chat.group, "please stop"))
    flood = await raid.reported_by(chat.member, 12)
    await raid.kept(27 + 2 + 10)
    await eventually(lambda: [each for each in chat.shown if "one person may have 10" in each.text])
    assert len(await raid.cards_raised()) == 1
    await stage.start()
    raid.end_cooldowns()
    card = await raid.card_with("Lock down")
    text = "\n".join(page.text for page in raid.pages(card))
    assert len(raid.pages(card)) > 1
    assert re.search(rf"(?m)^1\. {spam[0][0]} .*3 reports", text)
    assert text.count("long " * 15 + "long…") == 27
    assert not any(f". {each} " in text for each in (chat.owner, chat.approver, admin, flood[-1][0]))
    # Another approver's picks are their own, and an outsider has none.
    theirs = await raid.card_with("Lock down", chat.approver)
    await chat.press(chat.approver, *raid.number_of(theirs, spam[1][0]))
    assert (
        "for approvers" in (await chat.press(chat.member, *raid.number_of(card, spam[2][0]), chat=chat.member)).lower()
    )
    for user, _ in flood[:10]:
        told = await chat.press(chat.owner, *raid.number_of(card, user))
    assert "Left out: 28–37. Your approval would be for 27 of 37." in told
    # A typed approval must not put them back.
    await chat.command(chat.owner, chat.owner, "approve", id=id_of(card))
    await chat.message(chat.owner, "you would choose: Ban and delete, without rows 28–37")
    await raid.answer(card, "Ban and delete")
    assert raid.done("ban") == sorted([first, *(user for user, _ in spam)])
    assert set(raid.done("purge")) & {message for _, message in spam + flood} == {message for _, message in spam}
    await raid.kept(0)
    assert len(await raid.cards_raised()) == 2


async def test_one_press_leaves_out_all_that_one_member_alone_has_reported(stage, chat, raid):
    await stage.start()
    await raid.begin_cooldown()
    spam, flood = await raid.reported_by(chat.trusted, 3), await raid.reported_by(chat.member, 9)
    await raid.report(chat.member, spam[0][1])
    await raid.kept(13)
    raid.end_cooldowns()
    card = await raid.card_with("Dismiss all")
    [label] = [each for each in card.buttons if each.startswith("Leave out")]
    assert label.lower() == "leave out 4–12, by member"
    assert f"buy coins · Message {spam[1][1]}" in "\n".join(page.text for page in raid.pages(card))
    assert "for approvers" in (await chat.press(chat.member, card, label, chat=chat.member)).lower()
    # Whatever was picked before, and however often it is pressed.
    await chat.press(chat.owner, *raid.number_of(card, flood[0][0]))
    for _ in range(2):
        assert "Left out: 4–12. Your approval would be for 3 of 12." in await chat.press(chat.owner, card, label)
    theirs = await raid.card_with("Dismiss all", chat.approver)
    await chat.press(chat.approver, theirs, "Only the picked")
    for user in (spam[0][0], flood[0][0]):
        await chat.press(chat.approver, *raid.number_of(theirs, user))
    assert "Only: 1. " in await chat.press(chat.approver, theirs, label)
    await raid.answer(card, "Ban and delete")
    assert (raid.done("ban"), raid.done("purge")) == tuple(map(sorted, zip(*spam, strict=True)))
    await raid.kept(0)


@pytest.mark.parametrize("presses", [("Leave out 2–5, by", "Ban and delete"), ("Dismiss all",)])
async def test_dismissing_one_members_flood_buries_no_report_that_came_after_its_card(stage, chat, raid, presses):
    await stage.start()
    await raid.begin_cooldown()
    [(_, seen)], flood = await raid.reported_by(chat.trusted, 1), await raid.reported_by(chat.member, 4)
    await raid.kept(5)
    raid.end_cooldowns()
    card = await raid.card_with("Dismiss all")
    for message in (seen, flood[0][1]):
        await raid.report(await raid.newcomer(), message)
    await raid.kept(7)
    for start in presses:
        await chat.press(chat.owner, card, next(each for each in card.buttons if each.startswith(start)))
    await raid.idle()
    await raid.kept(1)
    raid.end_cooldowns()
    assert flood[0][0] in (await raid.card_with("Dismiss")).text


async def test_two_floods_fit_beside_every_other_button_and_their_reporters_names_stay_text(stage, chat, raid):
    await stage.start()
    await raid.begin_cooldown()
    names = (chat.directory if chat.name == "telegram" else chat.world).names
    for name, count in [("\u202e*a*\n{rows}", 6), ("<@1> `b`", 5), ("c", 4)]:
        names[reporter := await raid.newcomer()] = name
        await raid.reported_by(reporter, count)
    await raid.kept(15)
    raid.end_cooldowns()
    card = await raid.card_with("Lock down")
    second, first = (each for each in card.buttons if each.startswith("Leave out"))
    assert second.startswith("Leave out 5–9, by <@1> ")
    assert (first.startswith("Leave out 10–15, by "), "*a*" in first, first.isprintable()) == (True,) * 3
    await chat.press(chat.owner, card, first)
    assert "Left out: 5–15. " in await chat.press(chat.owner, card, second)
    # Picks are each approver's own.
    theirs = await raid.card_with("Lock down", chat.approver)
    assert "Left out: 5–9. " in await chat.press(chat.approver, theirs, second)


async def test_commands_that_are_held_back_are_gathered_and_approvers_have_room_of_their_own(stage, chat, raid):
    await stage.start()
    people = [await raid.newcomer() for _ in range(5)]
    for name in ("ban", "kick", "mute"):
        await chat.command(chat.spammer, chat.group, name, user=people[0])
    await chat.card(chat.owner, "Mute")
    for member, user in zip((chat.member, chat.trusted, chat.member), (people[1], people[1], people[2]), strict=True):
        await chat.command(member, chat.group, "ban", user=user, duration="2d")
    await raid.kept(3)
    await chat.command(chat.approver, chat.group, "ban", user=people[3])
    await raid.answer(await chat.card(chat.owner, people[3]), "Approve")
    raid.end_cooldowns()
    await raid.answer(await chat.card(chat.owner, "Remove"), "Deny")
    card = await chat.card(chat.owner, "Ban 2 people")
    assert all(each in card.text for each in ("duration: 2d", "2 reports"))
    await chat.press(chat.owner, card, "1")
    await chat.press(chat.owner, card, "2")
    assert "every row is left out" in await chat.press(chat.owner, card, "Approve")
    await chat.press(chat.owner, card, "2")
    await raid.answer(card, "Approve")
    assert raid.done("ban") == [people[2], people[3]]
    await raid.kept(0)


async def test_newcomers_are_listed_without_admins_and_a_quorum_agrees_on_one_trim(stage, chat, raid):
    await stage.start(im_approval={"quorum": {"member": 2}})
    *people, admin = [await raid.newcomer() for _ in range(5)]
    chat.make_admin(admin, chat.group)
    await chat.command(chat.trusted, chat.group, "ban", users=f"{people[0]} {admin}")
    await eventually(lambda: [each for each in chat.shown if f"never on a list, so leave out {admin}" in each.text])
    await chat.command(chat.member, chat.group, "ban", users="joined 15m")
    own, other = await chat.card(chat.owner, "Ban 4 people"), await chat.card(chat.approver, "Ban 4 people")
    await chat.press(chat.owner, own, "Only the picked")
    for user in people[:3]:
        await chat.press(chat.owner, *raid.number_of(own, user))
    assert "1 of the 2" in await chat.press(chat.owner, own, "Approve")
    await eventually(lambda: "Approve, without rows 4" in other.text)
    # Trimming further is another version, on which the votes start again.
    await chat.command(chat.approver, chat.approver, "edit", id=id_of(other), name="without", value="1, 4")
    assert "1 of the 2" in await chat.press(
        chat.approver, await raid.card_with("Approve as edited", chat.approver), "Approve as edited"
    )
    assert chat.done == []
    await raid.answer(own, "Approve")
    assert raid.done("ban") == people[1:3]


async def test_a_run_that_is_cut_short_loses_no_report_and_bans_nobody_twice(stage, chat, raid):
    await stage.start()
    await raid.begin_cooldown()
    spam = await raid.reported_by(chat.member, 8)
    await raid.kept(8)
    raid.end_cooldowns()
    card = await raid.card_with("Dismiss all")
    chat.fail("ban", "hang", times=5)
    await chat.press(chat.owner, card, "Ban for 7 days")
    await eventually(lambda: len(raid.done("ban")) >= 5)
    await stage.start()
    await eventually(lambda: "unknown" in card.text and card.buttons == ["Undo"])
    await chat.message(chat.group, "of 8. Banned")
    raid.end_cooldowns()
    again = await raid.card_with("Dismiss all", but_not=card)
    assert "banned already" in raid.pages(again)[0].text
    await raid.answer(again, next(each for each in ACTIONS if each in again.buttons))
    assert (raid.done("ban"), raid.done("purge")) == tuple(map(sorted, zip(*spam, strict=True)))
    await raid.kept(0)


async def test_rules_hold_for_the_action_that_is_chosen(stage, chat, raid):
    rules = [{"name": "no-bans", "tool": "ban_member", "then": "deny"}]
    rules += [{"name": "two", "tool": "purge_messages", "then": "approve", "quorum": 2}]
    await stage.start(rules=rules)
    [(_, message)] = await raid.reported_by(chat.member, 1)
    card = await raid.card_with("Dismiss")
    assert card.choices == ACTIONS[2:]
    await chat.press(chat.owner, card, "Delete only")
    for approver in (chat.owner, chat.approver):
        assert chat.done == []
        await chat.press(approver, await chat.card(approver, "Delete messages in"), "Approve")
    await eventually(lambda: raid.done("purge") == [message])
    await raid.kept(0)


async def test_a_card_says_that_its_actions_delete_even_where_deleting_alone_is_not_offered(stage, chat, raid):
    await stage.start(rules=[{"name": "no-purges", "tool": "purge_messages", "then": "deny"}])
    await raid.reported_by(chat.member, 1)
    card = await raid.card_with("Mute for a day")
    assert ("Delete only" in card.choices, "Each action deletes the messages" in card.text) == (False, True)


async def test_reports_outlast_a_stop_and_a_card_that_nobody_answered(stage, chat, raid):
    await stage.start(tool_hard_gate={"approval_timeout_ms": 1000})
    [(first, _)] = await raid.reported_by(chat.member, 1)
    await chat.message(chat.owner, "Expired")
    await stage.start()
    await tell(chat, chat.owner, chat.owner, "stop_all")
    [(second, _)] = await raid.reported_by(chat.trusted, 1)
    await raid.kept(2)
    raid.end_cooldowns()
    assert len(await raid.cards_raised()) == 1
    await tell(chat, chat.owner, chat.owner, "resume_all")
    await raid.answer(await chat.card(chat.owner, "2 reported"), "Ban and delete")
    assert raid.done("ban") == [first, second]


async def test_a_pile_of_reports_offers_a_lockdown_that_runs_once_and_leaves_the_list_open(stage, chat, raid):
    await stage.start()
    await raid.begin_cooldown()
    spam = await raid.reported_by(chat.member, 5) + await raid.reported_by(chat.trusted, 5)
    await raid.kept(10)
    raid.end_cooldowns()
    own, theirs = await raid.card_with("Lock down"), await raid.card_with("Lock down", chat.approver)
    assert "for approvers" in (await chat.press(chat.member, own, "Lock down", chat=chat.member)).lower()
    await asyncio.gather(chat.press(chat.owner, own, "Lock down"), chat.press(chat.approver, theirs, "Lock down"))
    await chat.message(chat.owner, "It ran")
    assert "locked down already" in await chat.press(chat.owner, own, "Lock down")
    assert [each.verb for each in chat.done] == ["lockdown"]
    await raid.answer(own, "Ban and delete")
    assert raid.done("ban") == [user for user, _ in spam]
    assert "Too late" in await chat.press(chat.owner, own, "Lock down")


@pytest.mark.parametrize("rule", [{"then": "deny"}, {"then": "approve", "quorum": 2}])
async def test_gathered_bans_offer_a_lockdown_as_far_as_the_rules_allow(stage, chat, raid, rule):
    await stage.start(rules=[{"name": "locking", "tool": "lockdown_group"} | rule])
    await chat.command(chat.member, chat.group, "ban", user=chat.spammer)
    await raid.answer(await raid.card_with("Deny"), "Deny")
    for member in (chat.member, chat.trusted) * 5:
        await chat.command(member, chat.group, "ban", user=await raid.newcomer())
    await raid.kept(10)
    raid.end_cooldowns()
    card = await raid.card_with("Approve")
    assert ("Lock down" in card.buttons) == ("quorum" in rule)
    if "quorum" in rule:
        assert "1 of the 2" in await chat.press(chat.owner, card, "Lock down")
        assert chat.done == []
        await chat.press(chat.approver, await raid.card_with("Lock down", chat.approver), "Lock down")
        await eventually(lambda: [each.verb for each in chat.done] == ["lockdown"])


async def test_reports_that_nobody_answered_come_back_at_a_press_and_still_count_against_their_bound(stage, chat, raid):
    await stage.start(tool_hard_gate={"approval_timeout_ms": 500})
    await raid.begin_cooldown(answer=False)
    await raid.idle()
    spam = await raid.reported_by(chat.trusted, 10)
    await raid.kept(11)
    raid.end_cooldowns()
    expired = await eventually(
        lambda: [each for each in chat.messages(chat.owner, "11 reported") if "Show again" in each.buttons]
    )
    await raid.idle()
    await stage.start()
    await raid.reported_by(chat.trusted, 1)
    await chat.told_alone(chat.trusted, "one person may have 10")
    raid.end_cooldowns()
    assert "for approvers" in (await chat.press(chat.member, expired[0], "Show again", chat=chat.member)).lower()
    assert "next card" in await chat.press(chat.owner, expired[0], "Show again")
    await raid.answer(await raid.card_with("Ban and delete"), "Ban and delete")
    assert raid.done("ban")[1:] == [user for user, _ in spam]
    await raid.kept(0)
    assert "No report" in await chat.press(chat.owner, expired[0], "Show again")


async def test_an_answer_brings_back_the_reports_that_its_card_had_no_room_for(stage, chat, raid, monkeypatch):
    monkeypatch.setattr(reports, "MOST_ROWS", 1)
    await stage.start(tool_hard_gate={"approval_timeout_ms": 300})
    first = await raid.begin_cooldown(answer=False)
    await chat.message(chat.owner, "Expired")
    await raid.idle()
    await stage.start(ops={"cooldown_ms": 0})
    [(second, _)] = await raid.reported_by(chat.trusted, 1)
    await raid.answer(await chat.card(chat.owner, second), "Dismiss")
    assert first in (await raid.card_with("Dismiss")).text


async def test_a_card_that_expires_sets_aside_only_the_reports_that_it_had(stage, chat, raid):
    await stage.start(tool_hard_gate={"approval_timeout_ms": 1500})
    [(_, message)] = await raid.reported_by(chat.approver, 1)
    # Its reporter cannot approve this one, and must not be kept from answering a member's.
    own = await raid.card_with("Dismiss", chat.approver)
    await raid.report(chat.member, message)
    await raid.answer(await raid.card_with("Dismiss", chat.approver, but_not=own), "Delete only", chat.approver)
    assert raid.done("purge") == [message]


async def test_denying_one_members_sweep_buries_nobody_elses_request(stage, chat, raid):
    await stage.start()
    spammer, *_ = [await raid.newcomer() for _ in range(3)]
    await chat.command(chat.spammer, chat.group, "ban", users="joined 1d")
    sweep = await chat.card(chat.owner, "Ban 3 people")
    assert sweep.text.count("joined 0m ago") == 3
    await chat.command(chat.member, chat.group, "ban", user=spammer)
    await raid.kept(1)
    await raid.answer(sweep, "Deny")
    await raid.idle()
    raid.end_cooldowns()
    await raid.answer(await chat.card(chat.owner, "Ban 1 person"), "Approve")
    assert raid.done("ban") == [spammer]


async def test_a_ban_that_the_platform_left_unanswered_is_on_the_next_card(stage, chat, raid):
    await stage.start(ops={"cooldown_ms": 0})
    [(user, _)] = await raid.reported_by(chat.member, 1)
    card = await raid.card_with("Dismiss")
    chat.fail("ban", "drop")
    await chat.press(chat.owner, card, "Ban and delete")
    again = await raid.card_with("Dismiss", but_not=card)
    assert (raid.done("ban"), "cut short before" in again.text) == ([], True)
    await raid.answer(again, "Ban and delete")
    assert raid.done("ban") == [user]
    await raid.kept(0)


async def test_a_list_takes_no_request_past_the_rule_for_its_own_requester(stage, chat, raid):
    barred, watched, *people = [str(800_000_000_000_001 + each) for each in range(6)]
    rules = [{"name": "barred", "tool": "ban_member", "when": f"requester.id == '{barred}'", "then": "deny"}]
    rules += [{"name": "two", "tool": "ban_member", "when": f"requester.id == '{watched}'", "then": "approve"}]
    await stage.start(rules=[rules[0], rules[1] | {"quorum": 2}])
    for _ in range(6):
        await raid.newcomer()
    await chat.command(chat.member, chat.group, "ban", user=chat.spammer)
    await raid.answer(await raid.card_with("Deny"), "Deny")
    for count, (member, user) in enumerate(zip((chat.member, watched), people, strict=False), 1):
        await chat.command(member, chat.group, "ban", user=user)
        await raid.kept(count)
    await asyncio.sleep(0.3)
    await chat.command(barred, chat.group, "ban", user=people[2])
    await chat.told_alone(barred, "not available here")
    raid.end_cooldowns()
    await raid.answer(await raid.card_with("Approve"), "Approve")
    assert raid.done("ban") == people[:1]
    raid.end_cooldowns()
    assert "1 of the 2" in await chat.press(chat.owner, await chat.card(chat.owner, people[1]), "Approve")


async def test_whoever_became_an_admin_while_a_report_waited_is_left_off_the_list(stage, chat, raid, monkeypatch):
    await stage.start()
    await raid.begin_cooldown()
    (admin, _), (user, _) = await raid.reported_by(chat.member, 2)
    await raid.kept(2)
    chat.make_admin(admin, chat.group)
    monkeypatch.setattr(assembling, "_CHECK_HOLDS_SECONDS", 0)
    # The adapters remember who is an admin for a minute.
    await stage.start()
    raid.end_cooldowns()
    card = await raid.card_with("Ban and delete")
    assert (user in card.text, admin in card.text) == (True, False)


async def test_rows_that_need_a_file_can_still_be_trimmed(stage, chat, raid, monkeypatch):
    monkeypatch.setattr(bulk, "_MOST_PAGES", 0)
    await stage.start()
    people = [await raid.newcomer() for _ in range(40)]
    await chat.command(chat.member, chat.group, "ban", users="joined 15m")
    card = await raid.card_with("Approve")
    assert f"/edit {id_of(card)} without" in card.text
    assert "Only the picked" not in card.buttons
    await chat.command(chat.owner, chat.owner, "edit", id=id_of(card), name="without", value="2-39")
    await chat.press(chat.owner, await raid.card_with("Approve as edited"), "Approve as edited")
    await eventually(lambda: "It ran" in card.text)
    assert raid.done("ban") == [people[0], people[-1]]


async def test_reports_wait_for_the_cap_on_all_cards_without_asking_again_and_again(stage, chat, raid):
    await stage.start(tool_hard_gate={"max_pending_total": 1})
    stage.ask()
    other = await chat.card(chat.owner, "wipe_album")
    [(user, _)] = await raid.reported_by(chat.member, 1)
    await raid.kept(1)
    await asyncio.sleep(0.5)
    assert await stage.audit(kind="tool_hard_gate") == []
    await chat.press(chat.owner, other, "Deny")
    assert user in (await raid.card_with("Dismiss")).text


async def test_reports_that_no_card_could_show_are_asked_again_by_themselves(stage, chat, raid):
    await stage.start(im_approval={"enabled": False}, tool_hard_gate={"approval_timeout_ms": 200})
    [(user, _)] = await raid.reported_by(chat.member, 1)
    async with asyncio.timeout(10):
        while len(await stage.audit(kind="tool_hard_gate")) < 1:
            await asyncio.sleep(0.02)
    await asyncio.sleep(0.1)
    await stage.start(ops={"cooldown_ms": 0})
    assert user in (await raid.card_with("Dismiss")).text
    assert not any("/ban" in each.text for each in chat.shown if each.only_for)


async def test_past_the_groups_bound_a_member_is_told_and_an_approver_still_has_room(stage, chat, raid, monkeypatch):
    monkeypatch.setattr("nodgate_bot.moderation.store.MOST_FOR_GROUP", 2)
    await stage.start()
    await raid.begin_cooldown()
    await raid.reported_by(chat.member, 2)
    await raid.kept(2)
    await raid.reported_by(chat.trusted, 1)
    await chat.told_alone(chat.trusted, "too many reports are waiting in this group")
    [(user, _)] = await raid.reported_by(chat.approver, 1)
    await chat.card(chat.owner, user)
    await raid.kept(3)
