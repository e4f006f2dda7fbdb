"""An idle replica leaves Redis alone, and still wakes for what matters. A slow machine only sends less."""

import asyncio
import time
from collections import Counter

import pytest
from redis.asyncio import Redis

from nodgate.store import heartbeat, persistently
from nodgate.store.scripts import PREFIX
from nodgate.tasks import Tasks
from tests.gate.rig import call, open_rig, until
from tests.loopback.discord import Discord
from tests.loopback.redis_server import RedisServer
from tests.loopback.stage import Stage
from tests.loopback.telegram import Telegram
from tests.topologies.servers import Cluster, Node, subfolder

DAY_SECONDS, MOST_A_DAY, BEATS = 86_400, 100_000, 30
SETTLING_SECONDS, SECONDS, STEP_SECONDS = 15, 180, 0.05


@pytest.fixture
async def stage(redis_server):
    async with Telegram() as telegram, Discord() as discord:
        stage = Stage(redis_server.url, [telegram, discord])
        await stage.start()
        yield stage
        await stage.stop()


async def sent_during_beats(url, count):
    """The heartbeats, the other commands, and the seconds that they took."""
    beats, others, begun = [], [], time.monotonic()
    async with Redis.from_url(url) as redis, redis.monitor() as monitor:
        while len(beats) < count:
            if (seen := await monitor.next_command())["client_type"] != "lua":
                (beats if '"claims"' in seen["command"] else others).append(seen["command"])
    return beats, others, time.monotonic() - begun


async def test_a_replica_with_both_bots_keeps_within_its_commands_for_a_day(stage, redis_server, monkeypatch):
    spare_a_second = MOST_A_DAY / DAY_SECONDS - 1 / heartbeat.RENEW_SECONDS
    monkeypatch.setattr(heartbeat, "RENEW_SECONDS", 0.1)
    async with stage.store.replicas.counted():
        # The start stirs the chores for a while. With a chore that never rests, no window is ever quiet.
        for _ in range(6):
            beats, others, seconds = await sent_during_beats(redis_server.url, BEATS)
            if len(others) <= spare_a_second * seconds:
                break
    assert len(others) <= spare_a_second * seconds, others
    assert any(beat.count('"lease"') == 2 and '"replica"' in beat for beat in beats)
    assert len(beats) <= 1.5 * seconds / heartbeat.RENEW_SECONDS


async def test_over_every_chores_period_an_idle_replica_keeps_within_its_commands_for_a_day(
    monkeypatch, stage, redis_server
):
    """The process's clock is pushed on, so that the rarest chore is counted too."""
    real, pushed = time.monotonic, 0.0
    monkeypatch.setattr(time, "monotonic", lambda: real() + pushed)
    async with Redis.from_url(redis_server.url) as redis, stage.store.replicas.counted():

        async def let_pass(seconds):
            nonlocal pushed
            ends_at = time.monotonic() + seconds
            while time.monotonic() < ends_at:
                pushed += STEP_SECONDS
                # What was sent meanwhile is answered, so that nothing times out.
                await redis.echo("step")

        await let_pass(SETTLING_SECONDS)
        async with redis.monitor() as monitor:
            await let_pass(SECONDS)
            await redis.echo("end")
            sent = Counter()
            while (seen := await monitor.next_command())["command"] != "ECHO end":
                if seen["client_type"] != "lua" and seen["command"] != "ECHO step":
                    sent[seen["command"][:60]] += 1
    assert all(bot.is_leading for bot in stage.channel.bots.values())
    assert SECONDS / heartbeat.RENEW_SECONDS <= sent.total() <= MOST_A_DAY * SECONDS / DAY_SECONDS, sent


async def test_a_standby_sleeps_until_the_lease_is_given_up_or_runs_out(tmp_path, monkeypatch):
    # Only the news, or the lease's own end, can wake it.
    monkeypatch.setattr(heartbeat, "TRY_SECONDS", 3600)
    monkeypatch.setattr(heartbeat, "LIFE_SECONDS", 3600)
    working, standing_by = [], []

    async def hold(rig):
        async def work():
            working.append(rig)
            await asyncio.Event().wait()

        await rig.store.lease("bot").hold(work, lambda: standing_by.append(rig))

    with RedisServer(tmp_path) as server:
        async with open_rig(server.url) as first, open_rig(server.url) as second, Tasks() as tasks:
            server.client.set(f"{PREFIX}lease:bot", "dead", px=300)
            holding = tasks.spawn(hold(first))
            await until(lambda: working == [first])
            tasks.spawn(hold(second))
            await until(lambda: second in standing_by)
            holding.cancel()
            await until(lambda: working == [first, second])


async def until_left_alone(node):
    """The start stirs the chores for a while. If one never rests, no window is ever quiet."""
    for _ in range(8):
        node.client.config_resetstat()
        await asyncio.sleep(1.2)
        if not (asked := {"cmdstat_info", "cmdstat_cluster|nodes"} & node.client.info("commandstats").keys()):
            break
    assert not asked


async def test_a_redis_with_a_replica_is_left_alone_too(tmp_path):
    with Node(subfolder(tmp_path, "a")) as primary, Node(subfolder(tmp_path, "b")) as replica:
        primary.client.config_set("repl-diskless-sync-delay", 0)
        replica.follow(primary)
        replica.catch_up(primary)
        async with open_rig(primary.url):
            await until_left_alone(primary)


async def test_a_cluster_is_left_alone_and_a_failover_meanwhile_loses_nothing_and_repeats_nothing(tmp_path):
    with Cluster(tmp_path) as cluster:
        async with open_rig(cluster.url) as rig:
            await persistently(rig.store.confirm)
            assert await rig.answered(call(n=1))
            await until_left_alone(cluster.home)
            cluster.tell(cluster.spare, "FAILOVER")
            await until(lambda: cluster.spare.client.role()[0] == "master")
            await persistently(rig.store.cards.sweep)
            assert not await rig.ask(call(n=1))
            assert [event["outcome"] for event in await rig.events(kind="store")] == ["nothing_lost"]


async def test_the_first_write_after_a_rest_waits_for_a_redis_replica_that_came_meanwhile(tmp_path):
    with Node(subfolder(tmp_path, "a")) as primary, Node(subfolder(tmp_path, "b")) as replica:
        primary.client.config_set("repl-diskless-sync-delay", 0)
        async with open_rig(primary.url) as rig:
            await asyncio.sleep(1.2)
            replica.follow(primary)
            replica.catch_up(primary)
            await rig.ask(call())
            assert "cmdstat_wait" in primary.client.info("commandstats")
