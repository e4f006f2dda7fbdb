"""The raid of `benchmarks/raid.py` at sixty times its speed, and with no rates."""

import pytest

from benchmarks.raid import CAP, SPAMMERS, Raid
from nodgate_bot.moderation.store import MOST_FOR_MEMBER

pytestmark = pytest.mark.parametrize("chat", ["python-telegram-bot", "discord.py"], indirect=True)


@pytest.fixture
async def raid(chat, launch):
    service = launch(chat, ops={"cooldown_ms": 1000})
    await service.aio.start()
    await chat.connected()
    return Raid(chat, service, scale=1 / 60)


async def test_a_kill_among_the_bans_loses_no_report_and_bans_nobody_twice(raid, chat):
    got = await raid.run(Raid.killed_among_the_bans)
    assert (got.banned, got.deleted, got.banned_twice, got.harmed) == (SPAMMERS, SPAMMERS, 0, 0)
    assert got.without_undo == 0
    # A dead process acknowledges nothing.
    chat.violations[:] = [each for each in chat.violations if "never acknowledged" not in each]


async def test_twenty_who_report_a_moderator_and_one_who_reports_500_harm_nobody_and_bury_nothing(raid):
    got = await raid.run(Raid.all_report_a_moderator, Raid.one_reports_500)
    assert (got.banned, got.deleted, got.banned_twice, got.harmed) == (SPAMMERS, SPAMMERS, 0, 0)
    assert 0 < got.most_innocent <= MOST_FOR_MEMBER
    assert (got.posts, got.most_open <= CAP) == (1, True)
