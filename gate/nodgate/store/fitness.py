"""Whether a Redis is fit to hold the queue."""

from typing import Any

from redis.exceptions import ReadOnlyError

from nodgate.redis_url import Topology
from nodgate.store.errors import StoreUnfit

FORMAT = 1
# Outside the versioned prefix, so that every later version finds it.
FORMAT_KEY = "{nodgate}:format"
SYNCS_EACH_WRITE = {b"appendfsync": b"always", b"no-appendfsync-on-rewrite": b"no"}


def read_info(reply: Any) -> dict[str, str]:
    if isinstance(reply, Exception):
        raise StoreUnfit(f"Redis refused INFO ({reply}). Allow it for nodgate's user.")
    return dict(line.split(":", 1) for line in reply.decode().splitlines() if ":" in line)


def check_server(info: dict[str, str], topology: Topology) -> None:
    version, eviction = info["redis_version"], info.get("maxmemory_policy", "noeviction")
    if int(version.split(".")[0]) < 7:
        raise StoreUnfit(f"Redis is version {version}. nodgate needs Redis 7 or later, or Valkey.")
    if eviction != "noeviction":
        raise StoreUnfit(
            f"Redis may evict keys (maxmemory-policy is {eviction}), and so lose cards. Set it to noeviction."
        )
    if info.get("cluster_enabled") == "1" and topology is not Topology.CLUSTER:
        raise StoreUnfit("Redis is a node of a cluster. Begin redis.url with redis+cluster:// or rediss+cluster://.")
    if "role" not in info:
        raise StoreUnfit("This is a sentinel. Begin redis.url with redis+sentinel:// and end it with /PRIMARY_NAME.")
    if info["role"] != "master":
        raise ReadOnlyError("this server is a replica, not the primary")


def check_format(stamp: Any) -> None:
    if isinstance(stamp, Exception):
        raise stamp
    if stamp is not None and stamp != str(FORMAT).encode():
        raise StoreUnfit(
            f"The data in Redis has format {stamp.decode(errors='replace')}, and this nodgate reads format {FORMAT}. "
            "It was written by a newer nodgate: upgrade."
        )


def lineage(info: dict[str, str], sync_settings: Any, topology: Topology) -> str:
    """Changes whenever this server may have forgotten a write, which begins a new epoch: see greet.lua."""
    pairs = zip(sync_settings[::2], sync_settings[1::2], strict=True) if isinstance(sync_settings, list) else ()
    syncs_each_write = info.get("aof_enabled") == "1" and dict(pairs) == SYNCS_EACH_WRITE
    promoted_from = info.get("master_replid2", "").strip("0")
    # However well it syncs, a server with replicas can be replaced by one that lacks its last writes.
    stands_alone = topology is Topology.SINGLE and not promoted_from and info.get("repl_backlog_active", "0") == "0"
    return "durable" if syncs_each_write and stands_alone else f"{info['run_id']}:{promoted_from}"


def standing(info: dict[str, str]) -> tuple[str | None, ...]:
    """Changes when the server is demoted or promoted, or gets its first replica. None of these drops a connection."""
    return info.get("role"), info.get("master_replid")
