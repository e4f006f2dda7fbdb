import asyncio
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
import redis

from nodgate_bot.errors import OperatorError
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder

SERVICE = """
import asyncio, pathlib, signal, sys
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder

async def serve():
    with StateFolder(pathlib.Path(sys.argv[1])) as state:
        server = PrivateRedis(state)
        real_platform, sys.platform = sys.platform, sys.argv[2]
        server.start()
        sys.platform = real_platform
        async with server:
            print(server.url, flush=True)
            sys.stdin.read()

signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
asyncio.run(serve())
"""


def ask(url, *command):
    with redis.Redis.from_url(url, decode_responses=True) as client:
        return client.execute_command(*command)


@pytest.mark.parametrize("name", ['my "state" é?#%41', "long" * 40])
async def test_it_is_private_and_durable_in_any_folder(tmp_path, name):
    threads = set(threading.enumerate())
    with StateFolder(tmp_path / name) as state:
        async with PrivateRedis(state) as server:
            settings = ask(server.url, "CONFIG GET", "*")
            process = psutil.Process(ask(server.url, "INFO")["process_id"])
            assert process.net_connections("inet") == []
            assert set(threading.enumerate()) <= threads
            assert server.socket.parent.stat().st_mode & 0o777 == 0o700
            ask(server.url, "SET", "card", "waiting")
        assert not process.is_running()
        assert not server.socket.exists()
        async with PrivateRedis(state) as server:
            assert ask(server.url, "GET", "card") == "waiting"
    expected = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    assert expected.items() <= settings.items()


@pytest.mark.parametrize("platform", ["linux", "darwin"] if sys.platform == "linux" else [sys.platform])
async def test_it_survives_ctrl_c_and_dies_with_its_parent(tmp_path, platform):
    command = [sys.executable, "-c", SERVICE, str(tmp_path), platform]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as service:
        url = service.stdout.readline().strip()
        children = psutil.Process(service.pid).children(recursive=True)
        assert len(children) == (1 if platform == "linux" else 2)
        assert service.pid not in {os.getpgid(child.pid) for child in children}
        os.killpg(service.pid, signal.SIGINT)
        assert service.stdout.readline() == "interrupted\n"
        ask(url, "SET", "card", "waiting")
        service.kill()
    # An orphan would still hold the data lock.
    with StateFolder(tmp_path) as state:
        async with PrivateRedis(state) as server:
            assert ask(server.url, "GET", "card") == "waiting"


async def test_a_server_that_dies_comes_back_with_its_data(tmp_path):
    with StateFolder(tmp_path) as state:
        async with PrivateRedis(state) as server:
            ask(server.url, "SET", "card", "waiting")
            first = current = ask(server.url, "INFO")["process_id"]
            os.kill(first, signal.SIGKILL)
            while current == first:
                await asyncio.sleep(0.05)
                with suppress(redis.ConnectionError):
                    ask(server.url, "PING")
                    current = ask(server.url, "INFO")["process_id"]
            assert ask(server.url, "GET", "card") == "waiting"


async def test_it_is_ready_only_with_its_data_loaded(tmp_path):
    with StateFolder(tmp_path) as state:
        async with PrivateRedis(state) as server:
            ask(server.url, "EVAL", "for n = 1, 100000 do redis.call('SET', n, n) end", 0)
        async with PrivateRedis(state) as server:
            assert ask(server.url, "DBSIZE") == 100_000


async def test_damaged_data_gives_the_servers_own_words(tmp_path):
    with StateFolder(tmp_path) as state:
        async with PrivateRedis(state):
            pass
        next(tmp_path.rglob("*.incr.aof")).write_text("damaged\n")
        with pytest.raises(OperatorError, match=r"(?s)could not start.*Bad file format"):
            await PrivateRedis(state).__aenter__()


@pytest.mark.parametrize(
    ("installer", "user", "command"),
    [
        ("apt-get", 1000, "    sudo apt-get update && sudo apt-get install -y redis-server\n"),
        ("apk", 0, "    apk add redis\n"),
        ("brew", 501, "    brew install redis\n"),
        ("unknown", 0, "from your system's packages"),
    ],
)
def test_a_missing_server_gives_the_install_command(tmp_path, monkeypatch, installer, user, command):
    (tmp_path / installer).touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with StateFolder(tmp_path / "state") as state, pytest.raises(OperatorError) as caught:
        PrivateRedis(state).start()
    assert command in str(caught.value)


OLD_SERVER = """
import socket, sys
with socket.socket(socket.AF_UNIX) as listener:
    listener.bind(sys.argv[sys.argv.index("--unixsocket") + 1])
    listener.listen()
    while True:
        with listener.accept()[0] as client:
            client.recv(100)
            client.sendall(b"redis_version:6.0.16\\r\\nloading:0\\r\\n")
"""


async def test_an_old_server_is_refused(tmp_path, monkeypatch):
    (tmp_path / "redis-server").write_text(f"#!{sys.executable}{OLD_SERVER}")
    (tmp_path / "redis-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with StateFolder(tmp_path / "state") as state, pytest.raises(OperatorError, match=r"version 6\.0\.16"):
        await PrivateRedis(state).__aenter__()
