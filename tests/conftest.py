import gc
import signal

import pytest

from tests.loopback.redis_server import RedisServer
from tests.loopback.service import READER_TOKEN, Service

# What is meant to stay until someone removes it. Any other key must expire, or it is a leak.
LASTING = ("format", "1:key", "1:epoch", "1:audit:", "1:directory", "1:switches", "1:grant", "1:cards")
# These go with the trail.
LASTING += ("1:decisions:",)
# These go when their card ends, or their work is done.
WHILE_OPEN = ("1:pending", "1:due", "1:cap:", "1:open:", "1:waiters:", "1:card:")
WHILE_UNFINISHED = ("1:journal:",)


def pytest_configure():
    """`nohup` and `&` ignore these, and so would every process that a test starts and then signals.

    A handler that does nothing keeps the run itself as it was, and is not inherited.
    """
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(each) is signal.SIG_IGN:
            signal.signal(each, lambda *_: None)


def pytest_itemcollected(item):
    has_browser = hasattr(item.module, "open_browser") or "browser" in item.fixturenames
    if has_browser and not item.get_closest_marker("guides"):
        item.add_marker("browser")


def pytest_collection_finish():
    """Searching every library and test for cycles can stall a worker past a platform's deadline."""
    gc.freeze()


def keys_kept_forever(client):
    kept = LASTING + WHILE_UNFINISHED + (WHILE_OPEN if client.exists("{nodgate}:1:due") else ())
    others = (key for key in client.scan_iter(count=1000) if not key.removeprefix("{nodgate}:").startswith(kept))
    return [key for key in others if client.pttl(key) == -1]


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_server(shared_redis):
    """An empty Redis, which is checked afterwards for keys that would never go away."""
    client = shared_redis.client
    client.flushall()
    yield shared_redis
    assert keys_kept_forever(client) == []


@pytest.fixture
def own_redis(tmp_path):
    """A Redis that syncs every write, for a test to kill or pause."""
    (folder := tmp_path / "redis").mkdir()
    with RedisServer(folder, "--appendonly", "yes", "--appendfsync", "always") as server:
        yield server


@pytest.fixture(scope="module")
def module_service(request, tmp_path_factory):
    settings = getattr(request.module, "SERVICE_SETTINGS", {})
    with Service(tmp_path_factory.mktemp("home"), ops={"cooldown_ms": 0}, **settings) as service:
        yield service


@pytest.fixture
def service(module_service):
    """A running service with no bot and no cooldown, and with no card, switch or grant left from an earlier test."""
    others = dict.fromkeys(("read_only", "muted", "mention_only"), False)
    for stop in (True, False):
        module_service.ok("PUT", "/v1/switches", {"emergency_stop": stop} | others)
    for grant in module_service.ok("GET", "/v1/grants", token=READER_TOKEN)["grants"]:
        module_service.ok("DELETE", f"/v1/grants/{grant['id']}")
    return module_service
