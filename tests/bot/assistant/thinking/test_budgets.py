import asyncio
import itertools

import pytest
from pydantic_ai.messages import ToolCallPart

from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.settings import DAY_MS
from nodgate.store.scripts import PREFIX
from nodgate_bot.assistant.thinking.budget import TurnBudget
from nodgate_bot.assistant.thinking.checkpoint import ToolOutcome, TurnSoFar
from nodgate_bot.assistant.turn import Ended, Ending, Line
from nodgate_bot.config.assistant import ThinkingSettings
from tests.bot.assistant.thinking.rig import KIM, SAM, at_home, cut_short, member, turn, unasked
from tests.gate.rig import OTHER_GROUP
from tests.loopback.model import calls, fails, hangs, says, together
from tests.loopback.platform import eventually


@pytest.fixture
async def pass_time(monkeypatch):
    """Stops the loop's clock, which then moves only by this."""
    now = 0.0
    monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: now)

    async def advance(seconds):
        nonlocal now
        now += seconds
        for _ in range(2):
            await asyncio.sleep(0)

    return advance


async def spend(pass_time, asked, pattern, seconds=0, **settings):
    """The ending and the iterations begun, for a cycle of new calls (n), failures (f) and the same call (s or t)."""
    standing = TurnSoFar()
    budget = TurnBudget(ThinkingSettings(**settings), asked, standing)
    try:
        async with budget.running():
            for number, kind in zip(range(100), itertools.cycle(pattern)):
                budget.begin_iteration()
                await pass_time(seconds)
                part = ToolCallPart("look", {"n": kind if kind in "st" else number})
                budget.end_iteration([part], [ToolOutcome("failed" if kind == "f" else "success", "")])
    except Ended as ended:
        return ended.ending, standing.iterations
    return None, standing.iterations


@pytest.mark.parametrize(
    ("pattern", "seconds", "expected"),
    [
        ("nnf", 0, (Ending.OUT_OF_BUDGET, 15)),
        ("n" * 10 + "f" + "nnnn", 0, (Ending.OUT_OF_BUDGET, 15)),
        ("n" * 9 + "f" + "nnnnn", 0, (Ending.OUT_OF_BUDGET, 25)),
        ("n", 0, (Ending.OUT_OF_BUDGET, 40)),
        ("n", 39.99, (Ending.OUT_OF_BUDGET, 4)),
        ("n", 40, (Ending.OUT_OF_BUDGET, 3)),
        ("n", 20, (Ending.OUT_OF_BUDGET, 30)),
        ("n" * 7 + "f" + "n" * 40, 20, (Ending.OUT_OF_BUDGET, 30)),
        ("ffn", 0, (Ending.OUT_OF_BUDGET, 15)),
        ("f", 0, (Ending.STALLED, 3)),
        ("s", 0, (Ending.STALLED, 3)),
        ("st", 0, (Ending.STALLED, 4)),
    ],
)
async def test_the_default_limits(pass_time, pattern, seconds, expected):
    assert await spend(pass_time, turn(), pattern, seconds) == expected


async def test_extending_can_be_turned_off(pass_time):
    assert await spend(pass_time, turn(), "n", tool_budget={"extend_by": 0}) == (Ending.OUT_OF_BUDGET, 15)


async def test_an_interactive_turn_has_no_fixed_limit_but_can_stall(pass_time):
    assert await spend(pass_time, at_home(), "nnf", 1000) == (None, 100)
    assert await spend(pass_time, at_home(), "f") == (Ending.STALLED, 3)


async def test_an_unattended_turn_has_two_minutes_whatever_its_progress(pass_time):
    assert await spend(pass_time, turn(unattended=True), "n", 10) == (Ending.OUT_OF_BUDGET, 12)


async def test_waiting_for_a_person_does_not_count(pass_time):
    budget, reached = TurnBudget(ThinkingSettings(), turn(), TurnSoFar()), []

    async def think():
        async with budget.running():
            await pass_time(100)
            with budget.waiting_for_a_person():
                await pass_time(1000)
            for second in range(1, 30):
                await pass_time(1)
                reached.append(second)

    with pytest.raises(Ended):
        await think()
    assert reached[-1] == 19


async def test_the_time_limit_interrupts_a_tool_whose_outcome_is_then_unknown(minds, model, tools):
    brief, later = await minds(timeout_ms=1500), await minds()
    tools.does["tidy"] = hangs
    model.will(calls("tidy"))
    assert (await brief.reply(unasked())).ending is Ending.OUT_OF_BUDGET
    await later.reply(turn())
    assert "outcome is unknown" in model.requests[1].results[0]


async def test_an_unattended_turn_makes_15_calls_and_uses_32000_tokens(mind, model, tools):
    model.will(together(*(calls("look", n=n) for n in range(16))))
    assert ((await mind.reply(turn(unattended=True))).ending, len(tools.ran)) == (Ending.OUT_OF_BUDGET, 15)
    model.will(together(calls("look"), usage=(31_998, 1)), together(calls("look", n=1), usage=(1, 0)))
    assert ((await mind.reply(turn(unattended=True))).ending, len(tools.ran)) == (Ending.OUT_OF_BUDGET, 16)


async def test_a_sub_agent_spends_its_parents_iterations(minds, model):
    model.will(calls("delegate", task="look"), *(calls("look", n=n) for n in range(5)))
    mind = await minds(sub_agents=True, max_iterations=3)
    assert ((await mind.reply(turn())).ending, len(model.requests)) == (Ending.OUT_OF_BUDGET, 3)


async def endings(mind, *turns):
    return [(await mind.reply(each)).ending is Ending.OVER_QUOTA for each in turns]


def stranger(number):
    return member(sender=Sender(str(number)), scene=Scene("telegram", SceneKind.PRIVATE, str(number)))


async def test_by_default_strangers_share_a_quota_that_binds_nobody_else(minds, model):
    model.otherwise = says("OK.", usage=(30_000, 1))
    mind = await minds(gate={"trusted": [7], "im_approval": {"approver_ids": [KIM.id]}})
    merged = member(lines=(Line(SAM, "a"), Line(Sender("7"), "b")))
    known = [turn(), turn(trust=Trust.TRUSTED_MEMBER), member(sender=KIM)]
    assert await endings(mind, *known, stranger(1), member(), stranger(2), member()) == [False] * 5 + [True] * 2
    assert not any(await endings(mind, *known, merged))
    assert await endings(await minds(usage_quota={"stranger_tokens_per_day": 0}), stranger(2)) == [False]


async def test_strangers_gain_little_by_asking_at_once(mind, model):
    model.otherwise = says("OK.", usage=(50_000, 1))
    replies = await asyncio.gather(*(mind.reply(stranger(number)) for number in range(30)))
    assert 1 <= len(model.requests) <= 4
    assert sum(reply.ending is Ending.OVER_QUOTA for reply in replies) == 30 - len(model.requests)


async def test_a_strangers_request_counts_while_under_way_and_when_cut_off_but_not_when_refused(minds, model):
    one, other = [await minds(usage_quota={"stranger_tokens_per_day": 100}) for _ in range(2)]
    model.will(fails(400), hangs)
    assert (await one.reply(stranger(1))).ending is Ending.PROVIDER_REFUSED
    waiting = one.start(stranger(2))
    await eventually(lambda: len(model.requests) == 2)
    assert await endings(other, stranger(3)) == [True]
    await cut_short(waiting)
    assert await endings(one, stranger(4)) == [True]


async def test_a_persons_tokens_are_counted_across_groups_for_a_day(minds, redis_server):
    mind = await minds(usage_quota={"user_tokens_per_day": 30})
    turns = [member(), member(scene=OTHER_GROUP), member(), member(sender=KIM), turn(), turn(), turn()]
    assert await endings(mind, *turns) == [False, False, True, False, False, False, False]
    assert await endings(mind, member(lines=(Line(SAM, "a"), Line(KIM, "b")))) == [False]
    assert redis_server.client.get(key := f"{PREFIX}memo:tokens:user:telegram:{KIM.id}") == "23"
    assert DAY_MS - 60_000 < redis_server.client.pttl(key) <= DAY_MS


@pytest.mark.parametrize(
    ("quota", "counter", "window_ms"),
    [({"group_tokens_per_day": 30}, "tokens:group", DAY_MS), ({"group_turns_per_minute": 2}, "turns", 60_000)],
)
async def test_a_group_shares_its_quota_and_owners_are_exempt(minds, redis_server, quota, counter, window_ms):
    mind = await minds(usage_quota=quota)
    turns = [turn(), member(), member(sender=KIM), member(sender=Sender("9")), turn(), member(scene=OTHER_GROUP)]
    assert await endings(mind, *turns) == [False, False, False, True, False, False]
    assert window_ms / 2 < redis_server.client.pttl(f"{PREFIX}memo:{counter}:telegram:-1002") <= window_ms


async def test_a_quota_ends_a_turn_midway_even_when_the_server_reports_no_usage(minds, model):
    model.will(together(calls("look"), usage=None))
    mind = await minds(usage_quota={"user_tokens_per_day": 50})
    assert (await endings(mind, member("word " * 100, interactive=True)), len(model.requests)) == ([True], 1)
