"""Files that lose their end, a disk that fills, and a private Redis that runs out of memory."""

import asyncio
import contextlib
import os
import re
import resource
import shutil
import subprocess
from types import SimpleNamespace

import psutil
import pytest
import redis

from nodgate import locations
from nodgate.settings import AuditSettings
from nodgate.store import open_store
from nodgate_bot.service.redis import files
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder
from tests.gate.rig import call, open_rig
from tests.loopback.platform import eventually
from tests.loopback.service import APPROVER_TOKEN, NODGATE
from tests.loopback.stage import tell
from tests.loopback.telegram import Telegram

MULTI, EXEC, SET = b"*1\r\n$5\r\nMULTI\r\n", b"*1\r\n$4\r\nEXEC\r\n", b"*3\r\n$3\r\nSET\r\n$1\r\na\r\n$4\r\nEXEC\r\n"


def run(service, *words, **env):
    env = service.client_env | {"NODGATE_CONFIG": str(service.config_file)} | env
    return subprocess.run([*NODGATE, *words], env=env, capture_output=True, text=True)


def redis_of(service):
    return psutil.Process(service.process.pid).children()[0]


def approved(service, tool):
    service.settle(card_id := service.ask(tool, call_id=tool)["card_id"])
    return card_id


def spend(service, tool):
    return service.ask(tool, call_id=tool)["decision"]


@contextlib.asynccontextmanager
async def private_rig(folder):
    with StateFolder(folder) as state:
        async with PrivateRedis(state) as server, open_rig(server.url, state_folder=folder) as rig:
            yield rig


def test_a_crash_begins_an_epoch_only_if_it_loses_writes(launch, tmp_path):
    service = launch(state_dir=str(state := tmp_path / "state")).start()
    card_id, file = approved(service, "torn"), files.newest_file(state)
    kept = file.stat().st_size
    assert spend(service, "torn") == "allow"
    (server := redis_of(service)).suspend()
    os.truncate(file, kept + 40)
    server.kill()
    service.until(service.is_ready)
    assert (spend(service, "torn"), service.card(card_id)["status"]) == ("deny", "lapsed")
    assert len(list(state.glob("cut-*.aof"))) == 1

    approved(service, "intact")
    redis_of(service).kill()
    service.kill()
    assert spend(service.start(), "intact") == "allow"


@pytest.mark.parametrize(
    "damage",
    [lambda spent: b"", lambda spent: bytes(len(spent)), lambda spent: spent[: spent.index(EXEC)]],
    ids=["at_a_boundary", "zeros", "inside_a_transaction"],
)
async def test_no_damage_to_the_private_redis_file_lets_an_approval_run_again(tmp_path, damage):
    async with private_rig(state := tmp_path / "state") as rig:
        await rig.settle((await rig.ask(asked := call())).card_id)
        kept = (file := files.newest_file(state)).read_bytes()
        assert await rig.ask(asked)
    file.write_bytes(kept + damage(file.read_bytes()[len(kept) :]))
    async with private_rig(state) as rig:
        assert not await rig.ask(asked)


@pytest.mark.parametrize(
    ("command", "host", "starts_in", "stands"),
    [
        ("chmod -R g+rw state", "same", "state", True),
        ("chmod -R go-rwx state", "same", "state", True),
        ("mv state new", "same", "new", True),
        ("cp -a state new", "same", "new", True),
        ("cp -r state new && rm -r state", "same", "new", True),
        ("cp -a state new && rm -r state && mv new state", "other", "state", True),
        ("cp -a stopped/. state", "same", "state", False),
        ("cp -a running/. state", "same", "state", False),
        ("rm -r state && cp -a stopped state", "same", "state", False),
        ("rm -r state && cp -a running state", "other", "state", False),
        ("mv stopped new", "same", "new", False),
    ],
)
async def test_an_approval_outlives_a_move_but_not_an_old_copy(tmp_path, monkeypatch, command, host, starts_in, stands):
    async with private_rig(state := tmp_path / "state") as rig:
        await rig.settle((await rig.ask(asked := call())).card_id)
    shutil.copytree(state, tmp_path / "stopped")
    async with private_rig(state):
        shutil.copytree(state, tmp_path / "running", ignore=shutil.ignore_patterns("*.sock"))
    await asyncio.to_thread(subprocess.check_call, command, shell=True, cwd=tmp_path)
    if host == "other":
        monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(nodename="other"))
        monkeypatch.setattr(locations, "boot_id", lambda: "other")
    async with private_rig(tmp_path / starts_in) as rig:
        assert bool(await rig.ask(asked)) is stands


@pytest.mark.parametrize(("command", "is_stale"), [("chmod -R g+rw state", False), ("cp -a running/. state", True)])
def test_after_a_crash_a_change_of_mode_is_told_from_an_old_copy(tmp_path, command, is_stale):
    with StateFolder(tmp_path / "state") as state:
        state.note_run(has_ended=False)
        subprocess.check_call(f"cp -a state running && sleep 0.05 && {command}", shell=True, cwd=tmp_path)
        assert state.may_be_stale() is is_stale


async def test_a_loss_is_seen_even_after_another_replica_has_written_past_it(own_redis, tmp_path):
    async with open_rig(own_redis.url) as rig:
        await rig.settle(card_id := (await rig.ask(call())).card_id)
        kept = (file := files.newest_file(own_redis.folder)).read_bytes()
        assert await rig.ask(call())
        async with open_store(own_redis.url, AuditSettings(), state_folder=tmp_path):
            pass
    own_redis.kill()
    file.write_bytes(kept)
    own_redis.start()
    async with open_rig(own_redis.url) as unaware:
        await unaware.reasons([call(f"other_{number}") for number in range(3)])
    async with open_store(own_redis.url, AuditSettings(), state_folder=tmp_path) as store:
        await store.sweep()
        assert (await store.cards.get(card_id)).status == "lapsed"


@pytest.mark.parametrize("zeros", [b"", bytes(70_000)], ids=["cut", "zeros"])
def test_a_torn_end_is_cut_back_to_the_last_whole_step(tmp_path, zeros):
    (file := tmp_path / "data" / "file").parent.mkdir()
    step = MULTI + SET + EXEC
    for length in range(len(step)):
        file.write_bytes(SET + step + step[:length] + zeros)
        copy = files.cut_torn_end(file)
        assert (file.read_bytes(), copy.read_bytes() if copy else b"") == (SET + step, step[:length])
    file.write_bytes(damaged := SET + b"damage" + step + zeros)
    assert (files.cut_torn_end(file), file.read_bytes()) == (None, damaged)


def test_a_disk_that_takes_no_writes_is_named_and_nothing_is_lost(launch, tmp_path):
    service = launch(state_dir=str(state := tmp_path / "state")).start()
    service.ask("large", {"text": "x " * 30_000})
    approved(service, "deploy")
    processes, unlimited = [psutil.Process(service.process.pid), redis_of(service)], resource.RLIM_INFINITY
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (files.newest_file(state).stat().st_size + 10, unlimited))
    assert service.ask("wipe")["reason"] == "store_unavailable"
    service.until(lambda: "disk is full" in str(service.request("GET", "/readyz")) and "disk is full" in service.output)
    assert not service.is_ready()
    processes[0].rlimit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    service.until(service.is_ready)
    assert "tool_approval_approved" in [event["reason"] for event in service.audit("tool=deploy")]


def test_a_configured_redis_that_cannot_save_is_named(launch, own_redis):
    service = launch(redis={"url": own_redis.url}).start()
    own_redis.client.config_set("save", "3600 1")
    (own_redis.folder / "dump.rdb").mkdir()
    own_redis.client.bgsave()
    service.until(lambda: "may be full" in str(service.request("GET", "/readyz")) and "may be full" in service.output)
    assert "may be full" in run(service, "doctor").stdout
    own_redis.client.config_set("save", "")
    service.until(service.is_ready)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 2**30, "memory.max": 2**31}),
        ("4:cpu:/\n3:memory:/seen/from/the/host", {"memory/memory.limit_in_bytes": 2**30}),
    ],
)
def test_the_private_redis_takes_a_share_of_the_least_limit(tmp_path, membership, limits):
    for name, text in (
        {f"sys/fs/cgroup/{name}": text for name, text in limits.items()} | {"proc/self/cgroup": membership}
    ).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert files.max_memory(tmp_path) // 2**20 == 307


async def test_answers_and_the_stop_work_on_a_full_private_redis(launch, tmp_path):
    async with Telegram() as chat:
        service = launch(chat, state_dir=str(tmp_path / "state"))
        # Whatever the service asks for, its Redis gets 8 MB.
        (wrapper := tmp_path / "redis-server").write_text(
            f'#!/bin/sh\nexec {shutil.which("redis-server")} "$@" --maxmemory 8mb\n'
        )
        wrapper.chmod(0o755)
        service.env["PATH"] = f"{tmp_path}:{service.env['PATH']}"
        await service.aio.start()
        tools = ("by_button", "by_command", "by_http", "by_cli", "by_console", "with_reason", "stopped")
        cards = {tool: (await service.aio.ask(tool, call_id=tool))["card_id"] for tool in tools}
        shown, other = [await chat.card(chat.owner, tool) for tool in ("by_button", "with_reason")]
        with redis.Redis(unix_socket_path=str(tmp_path / "state/redis.sock")) as client:
            client.setrange("ballast", 9_000_000, "x")
        assert (await service.aio.ask("new"))["reason"] == "store_unavailable"
        await service.aio.kill()
        service.launch()
        await eventually(lambda: "out of memory" in service.output, seconds=30)
        await chat.connected()

        async def becomes(tool, status):
            await service.aio.until(lambda: service.card(cards[tool])["status"] == status, f"{tool} to be {status}")

        await chat.press(chat.owner, shown, "Approve")
        await becomes("by_button", "approved")
        await chat.command(chat.owner, chat.owner, "deny", id=cards["by_command"])
        await becomes("by_command", "denied")
        await service.aio.settle(cards["by_http"])
        assert run(service, "deny", cards["by_cli"], NODGATE_TOKEN=APPROVER_TOKEN).returncode == 0
        verdicts = [(await service.aio.ask(tool, call_id=tool))["reason"] for tool in tools[:4]]
        assert verdicts == ["tool_approval_approved", "tool_approval_denied"] * 2
        await chat.press(chat.owner, other, "Deny with reason")
        prompt = await chat.message(chat.owner, "Reply to this message")
        with redis.Redis(unix_socket_path=str(tmp_path / "state/redis.sock")) as client:
            await eventually(lambda: client.keys("*:memo:prompt:*"), "the prompt to be noted")
        code = re.search("[0-9a-f]{40}", await tell(chat, chat.owner, chat.owner, "console"))[0]
        await chat.say(chat.owner, chat.owner, "wrong album", reply_to=prompt.id)
        await becomes("with_reason", "denied")
        session = (await service.aio.ok("POST", "/console/api/session", {"code": code}, None))["session"]
        await service.aio.ok("POST", f"/console/api/cards/{cards['by_console']}/settle", {"decision": "deny"}, session)
        await becomes("by_console", "denied")
        await chat.command(chat.owner, chat.owner, "stop_all")
        await becomes("stopped", "withdrawn")
        assert run(service, "stop", "--off", NODGATE_TOKEN=APPROVER_TOKEN).returncode == 0
        assert (await service.aio.ok("PUT", "/console/api/switches", {"emergency_stop": True}, session))[
            "emergency_stop"
        ]
        await service.aio.ok("DELETE", "/console/api/session", token=session)
