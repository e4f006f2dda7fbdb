import asyncio
from datetime import timedelta

import pytest
from discord import Permissions

from nodgate_adapters.discord import rest
from nodgate_channel.platform.adapter import Refused, RetryLater, Unanswered
from nodgate_channel.platform.groups import Group, Step, Verb
from tests.adapters.discord.recording import in_group, plain
from tests.loopback.discord.moderation import THREAD_STARTER
from tests.loopback.discord.world import BOT
from tests.loopback.platform import Done, eventually

DAY = 86_400
SEND, ATTACH, VIEW = (Permissions(**{name: True}).value for name in ("send_messages", "attach_files", "view_channel"))


@pytest.fixture
def group(platform):
    return Group(platform.served_id, platform.group)


@pytest.fixture
def channel(platform):
    return platform.world.channels[platform.group]


@pytest.fixture
def perform(adapter, group):
    return lambda verb, **details: adapter.groups.perform(Step(verb, details.pop("group", group), **details))


async def test_a_server_a_channel_and_a_thread_are_described(platform, adapter, channel):
    assert await adapter.groups.describe(platform.thread) == Group(
        platform.served_id, platform.thread, "Makers #help", member_count=7
    )
    channel.server.system_channel_id = platform.approver_group
    assert (await adapter.groups.describe(platform.served_id)).chat_id == platform.approver_group
    channel.server.system_channel_id = None
    assert (await adapter.groups.describe(platform.served_id)).chat_id == platform.group
    with pytest.raises(Refused):
        await adapter.groups.describe("123")


async def test_each_verb_on_a_member(platform, perform):
    verbs = [Verb.MUTE, Verb.UNMUTE, Verb.PROMOTE, Verb.DEMOTE, Verb.KICK, Verb.BAN, Verb.UNBAN]
    for verb in verbs:
        await perform(verb, user_id=platform.spammer, seconds=60, role_id=platform.role, reason="垃圾 ab12")
    assert platform.done == [Done(verb, platform.spammer) for verb in verbs]
    assert platform.requests("PUT", "/bans/")[0].reason == f"垃圾 ab12 (1m) [bot {BOT}]"


async def test_a_mute_lasts_28_days_at_most(platform, perform, channel):
    await perform(Verb.MUTE, user_id=platform.spammer, seconds=28 * DAY)
    assert channel.server.timeouts[platform.spammer] > timedelta(days=27, hours=23)
    with pytest.raises(Refused, match="28 days"):
        await perform(Verb.MUTE, user_id=platform.spammer, seconds=28 * DAY + 1)


@pytest.mark.parametrize("user_id", [None, "", "..", "1/roles/2"])
async def test_a_target_must_be_an_id(platform, perform, user_id):
    with pytest.raises(Refused, match="user id"):
        await perform(Verb.KICK, user_id=user_id)
    assert platform.requests("DELETE", "") == []


@pytest.mark.parametrize("verb", [Verb.BAN, Verb.KICK, Verb.INVITE])
async def test_an_unanswered_operation_is_not_repeated(platform, perform, verb):
    platform.fail(verb, "lose")
    with pytest.raises(Unanswered):
        await perform(verb, user_id=platform.spammer)
    assert [done.verb for done in platform.done] == [verb]


async def test_an_invite_admits_one_person_even_from_a_thread(platform, perform):
    link = await perform(Verb.INVITE, group=Group(platform.served_id, platform.thread), seconds=600)
    assert link.startswith("https://discord.gg/")
    assert platform.requests("POST", "/invites")[0].body == {"max_age": 600, "max_uses": 1, "unique": True}


async def test_an_announcement_notifies_nobody_and_can_be_pinned(platform, perform):
    text = f"@everyone **look** <@{platform.owner}>"
    await perform(Verb.ANNOUNCE, text=text)
    (shown,) = platform.shown
    await perform(Verb.PIN, message_ids=(shown.id,))
    await perform(Verb.UNPIN, message_ids=(shown.id,))
    assert (shown.text, shown.notified, platform.done) == (text, [], [Done("pin", shown.id), Done("unpin", shown.id)])


@pytest.mark.parametrize(("old", "recent"), [(0, 1), (0, 100), (2, 1), (2, 3)])
async def test_a_purge_minds_the_bulk_limits(platform, adapter, perform, group, channel, old, recent):
    ages = [30 * DAY] + [15 * DAY] * old + [5] * recent + [0]
    oldest, *_, newest = (platform.world.write(channel, platform.spammer, "spam", age)["id"] for age in ages)
    found = await adapter.groups.latest_messages(group, newest, old + recent)
    del channel.messages[found[-1]]
    await perform(Verb.PURGE, message_ids=tuple(found))
    assert list(channel.messages) == [oldest, newest]


async def test_hidden_history_is_not_taken_for_an_empty_channel(platform, adapter, group, channel):
    assert await adapter.groups.latest_messages(group, None, 5) == []
    channel.overwrites[platform.served_id] = (0, Permissions(read_message_history=True).value)
    with pytest.raises(Refused, match="Read Message History"):
        await adapter.groups.latest_messages(group, None, 5)


@pytest.mark.parametrize("everyone", [None, (SEND, ATTACH)])
async def test_a_lockdown_spares_the_bot_and_an_unlock_restores(platform, adapter, perform, group, channel, everyone):
    channel.overwrites |= {platform.served_id: everyone} if everyone else {}
    original, before = dict(channel.overwrites), await adapter.groups.permissions(group)
    await perform(Verb.LOCKDOWN)
    allow, deny = channel.overwrites[platform.served_id]
    assert (allow & SEND, deny & SEND) == (0, SEND)
    await adapter.send(in_group(platform.group), plain("Locked."), "n1")
    assert await adapter.groups.missing_rights(group, tuple(Verb)) == []
    await perform(Verb.UNLOCK, permissions=before)
    assert (channel.overwrites, platform.done) == (original, [Done("lockdown"), Done("unlock")])


@pytest.mark.parametrize("remembered", [True, False])
async def test_an_unlock_keeps_what_an_admin_set_meanwhile(platform, adapter, perform, group, channel, remembered):
    before = await adapter.groups.permissions(group)
    await perform(Verb.LOCKDOWN)
    channel.overwrites[platform.served_id] = (0, channel.overwrites[platform.served_id][1] | ATTACH)
    await perform(Verb.UNLOCK, permissions=before if remembered else None)
    assert channel.overwrites[platform.served_id] == (0, ATTACH)


async def test_missing_rights_have_the_names_in_discords_settings(platform, adapter, perform, group):
    platform.take_rights(platform.group)
    assert await adapter.groups.missing_rights(group, tuple(Verb)) == [
        *("Ban Members", "Kick Members", "Timeout Members", "Manage Roles"),
        *("Create Invite", "Pin Messages", "Manage Messages", "Manage Permissions"),
    ]
    with pytest.raises(Refused, match="lacks a permission"):
        await perform(Verb.BAN, user_id=platform.spammer)


@pytest.mark.parametrize(("denied", "lacking"), [(SEND, "Send Messages"), (VIEW, "View Channel")])
async def test_a_channels_overwrites_count(platform, adapter, group, channel, denied, lacking):
    channel.overwrites[platform.served_id] = (0, denied)
    assert await adapter.groups.missing_rights(group, (Verb.ANNOUNCE, Verb.BAN)) == [lacking]


async def test_people_and_roles_are_looked_up(platform, adapter, group):
    assert (await adapter.groups.member(group, platform.stranger)).name == "stranger"
    assert [await adapter.groups.member(group, unknown) for unknown in ("123", "@me")] == [None, None]
    assert [await adapter.groups.role_name(group, role) for role in (platform.role, "123")] == ["Helpers", None]


async def test_members_are_all_listed_with_the_intent_and_else_the_owner(platform, adapter, group, channel):
    assert [(each.sender.id, each.is_admin) for each in await adapter.groups.members(group)] == [(platform.owner, True)]
    platform.members_intent = True
    channel.server.members |= {str(number): set() for number in range(1, 1200)}
    members = await adapter.groups.members(group)
    assert (len(members), [each.sender.id for each in members if each.is_admin]) == (1206, [platform.owner])
    channel.server.members |= {str(number): set() for number in range(1, 6000)}
    assert len(await adapter.groups.members(group)) == 5000


async def test_waiting_for_a_routes_allowance_is_not_taken_for_an_unknown_outcome(platform, perform, monkeypatch):
    monkeypatch.setattr(rest, "REQUEST_SECONDS", 0.5)
    monkeypatch.setattr(rest, "QUEUE_SECONDS", 0.01)
    platform.fail("ban", "last")
    first, second = (asyncio.create_task(perform(Verb.BAN, user_id=user)) for user in (platform.spammer, "77"))
    with pytest.raises(RetryLater):
        await second
    await first
    assert platform.done == [Done("ban", platform.spammer)]


async def test_requests_that_follow_each_other_on_one_route_draw_no_429(platform, adapter, group):
    platform.latency, platform.buckets.scale = 0.01, 0.15

    async def look(user):
        for _ in range(6):
            assert await adapter.groups.in_force_until(Step(Verb.BAN, group, user)) is None

    await asyncio.gather(*map(look, "12345"), return_exceptions=True)
    assert (platform.buckets.refused, len(platform.requests("GET", "/bans/"))) == ([], 30)


async def test_a_request_that_fails_or_is_cancelled_leaves_its_route_open(platform, perform):
    """Until Discord has told its limit, a route takes one request at a time."""
    for how in (502, 429, "drop"):
        platform.fail("ban", how)
        with pytest.raises((Unanswered, RetryLater)):
            await perform(Verb.BAN, user_id=platform.spammer)
    platform.fail("ban", "hang")
    sent, queued = (asyncio.ensure_future(perform(Verb.BAN, user_id=platform.spammer)) for _ in range(2))
    await eventually(lambda: len(platform.requests("PUT", "/bans/")) == 4)
    for each in (queued, sent):
        each.cancel()
    await perform(Verb.BAN, user_id=platform.member)
    assert platform.done[-1] == Done("ban", platform.member)


async def test_a_purge_of_old_messages_goes_on_where_a_limit_stopped_it(platform, perform, channel):
    ids = [platform.world.write(channel, platform.spammer, "spam", 15 * DAY)["id"] for _ in range(2)]
    platform.fail("delete", 429)
    await perform(Verb.PURGE, message_ids=tuple(ids))
    assert platform.done == [Done("purge", each) for each in ids]


async def test_a_purge_passes_over_what_cannot_be_deleted(platform, adapter, group, channel):
    ids = [platform.world.write(channel, platform.spammer, "", type=kind)["id"] for kind in (0, THREAD_STARTER, 0)]
    assert await adapter.groups.latest_messages(group, None, 2) == [ids[2], ids[0]]


async def test_what_no_permission_allows_is_known_beforehand(platform, adapter, perform, group, channel):
    server, add_role = channel.server, platform.world.add_role
    above = add_role(server, "Staff", position=3)
    server.members[platform.member].add(above)
    server.members[platform.trusted].add(add_role(server, "Admins", Permissions(administrator=True).value))
    [bots_own] = server.members[BOT]
    for verb, details, why in [
        (Verb.BAN, {"user_id": platform.member}, "highest role"),
        (Verb.BAN, {"user_id": platform.owner}, "owns the server"),
        (Verb.KICK, {"user_id": BOT}, "bot itself"),
        (Verb.KICK, {"user_id": platform.stranger}, "not in the server"),
        (Verb.MUTE, {"user_id": platform.trusted}, "administrator"),
        (Verb.PROMOTE, {"user_id": platform.spammer, "role_id": above}, "not below"),
        (Verb.PROMOTE, {"user_id": platform.spammer, "role_id": bots_own}, "cannot be given"),
        (Verb.DEMOTE, {"user_id": platform.spammer, "role_id": server.id}, "cannot be given"),
        (Verb.ANNOUNCE, {"text": "_" * 1001}, "longer than"),
        (Verb.LOCKDOWN, {"group": Group(server.id, platform.thread)}, "in its channel"),
    ]:
        with pytest.raises(Refused, match=why):
            await adapter.groups.check(Step(verb, details.pop("group", group), **details))
    for verb, user in [(Verb.PROMOTE, platform.member), (Verb.BAN, platform.stranger), (Verb.KICK, platform.trusted)]:
        await adapter.groups.check(Step(verb, group, user, role_id=platform.role))
        await perform(verb, user_id=user, role_id=platform.role)


@pytest.mark.parametrize("mended_in", ["category", "channel"])
async def test_a_lockdown_needs_in_the_category_what_it_takes_away(platform, adapter, perform, group, mended_in):
    category = platform.add_category(platform.group)
    platform.overwrite(category, platform.served_id, add_reactions=False, view_channel=False)
    assert await adapter.groups.missing_rights(group, (Verb.LOCKDOWN,)) == ["Add Reactions (category)"]
    with pytest.raises(Refused, match="50013"):
        await perform(Verb.LOCKDOWN)
    if mended_in == "category":
        platform.overwrite(category, BOT, add_reactions=True)
    else:
        platform.overwrite(platform.group, BOT, manage_roles=True)
    assert await adapter.groups.missing_rights(group, (Verb.LOCKDOWN,)) == []
    await perform(Verb.LOCKDOWN)
    assert platform.done == [Done("lockdown")]
