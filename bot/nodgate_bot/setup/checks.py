"""What one check finds, and the checks of the files, the running service and Redis."""

import contextlib
import errno
import os
import shlex
import socket
import stat
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from nodgate import locations
from nodgate.client.steps import Address
from nodgate.settings import DAY_MS
from nodgate.store import Store, StoreUnavailable, StoreUnfit
from nodgate.store.audit import AuditQuery
from nodgate.store.controls import INSTANCE, Switch
from nodgate.store.errors import NotSafeYet
from nodgate.times import now_ms
from nodgate_bot.config import Config
from nodgate_bot.config.loading import dotenv_beside
from nodgate_bot.config.yaml_text import read_text
from nodgate_bot.service.channel import START_REDIS
from nodgate_bot.service.redis.server import disk_trouble, socket_url
from nodgate_bot.service.remote_api import Json, RemoteApi, RemoteError
from nodgate_bot.service.state_folder import is_held

TEST_TOOL = "nodgate_test_card"
_MOST_CHATS = 10
_MAKE_ROOM = "Make room on that disk. A running service then goes on by itself."
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class CheckResult(NamedTuple):
    check: str
    # Only `fail` makes the exit status 1. A `note` is advice, or a check that could not be made.
    status: Literal["ok", "note", "warn", "fail"]
    message: str
    fix: str | None = None

    @property
    def text(self) -> str:
        return f"{self.message} {self.fix}" if self.fix else self.message


def failure(check: str, error: Exception | str, otherwise: str | None = None) -> CheckResult:
    """Our errors give the cause in their first sentence, and most give the remedy after it."""
    cause, _, remedy = " ".join(str(error).split()).partition(". ")
    return CheckResult(check, "fail", f"{cause.rstrip('.')}.", remedy or otherwise)


ISOLATION = CheckResult(
    "isolation",
    "note",
    "An agent that has a shell as the service's user can read the bot tokens and write to Redis, and so approve "
    "its own calls.",
    "Against such an agent, the promises hold only when the service runs as another user or in its own container.",
)


def check_modes(config: Config) -> list[CheckResult]:
    """Who can read the secrets, and who can change the rules."""
    paths = dict.fromkeys([config.file] if config.file else [], False) | dict.fromkeys(_holding_secrets(config), True)
    faults = [fault for path, is_secret in paths.items() if (fault := _fault(path, is_secret))]
    return faults or [CheckResult("file modes", "ok", "Other users cannot read the secrets.")]


def _holding_secrets(config: Config) -> Iterator[Path]:
    for file in filter(None, [config.file, dotenv_beside(config.file)]):
        is_there = os.path.isfile(file)  # noqa: PTH113 - pathlib's raises in a folder that is closed to us
        if is_there and any(secret in read_text(file) for secret in config.secrets()):
            yield file
    yield from filter(os.path.exists, [Path(locations.local_token_file()), config.state_dir / "format"])


def _fault(path: Path, is_secret: bool) -> CheckResult | None:
    # The stamp shows that the folder is ours, and not one that the service has yet to take over.
    path = path.parent if path.name == "format" else path
    mode, quoted = stat.S_IMODE(path.stat().st_mode), shlex.quote(str(path))
    closing = f"chmod {700 if path.is_dir() else 600} {quoted}"
    if is_secret and mode & 0o006:
        return CheckResult(
            "file modes", "fail", f"{path} holds secrets and is open to every user (mode {mode:o}).", closing
        )
    if mode & 0o002:
        return CheckResult("file modes", "fail", f"Every user can change {path}.", f"chmod o-w {quoted}")
    if is_secret and mode & 0o060:
        return CheckResult(
            "file modes", "warn", f"{path} holds secrets and is open to its group (mode {mode:o}).", closing
        )
    return None


class Sighting(NamedTuple):
    url: str
    # A service holds this configuration's state folder.
    is_running: bool
    # What /readyz says, if a nodgate service answers at the port.
    readiness: Json | None


def service_url(config: Config) -> str:
    host, port = config.api.address
    host = _EVERY_ADDRESS.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def sight_service(config: Config) -> Sighting:
    url = service_url(config)
    try:
        # Whatever has the port gets no real token.
        _, reply = RemoteApi(Address(url, "none"), seconds=3).exchange("GET", "/readyz")
    except RemoteError:
        reply = {}
    return Sighting(url, is_held(config.state_dir), reply if {"ready", "redis"} <= reply.keys() else None)


def check_service(config: Config, seen: Sighting) -> CheckResult:
    if seen.readiness is None and seen.is_running:
        fix = "Wait if it is starting. Restart it if api.listen has changed."
        return CheckResult("service", "fail", f"It is running, but does not answer at {seen.url}.", fix)
    if seen.readiness is None:
        return _check_port(*config.api.address)
    if not seen.is_running:
        fix = "If it is yours, run doctor as its user or in its container. If not, set api.listen to another port."
        return CheckResult("service", "warn", f"A nodgate service with another state folder has {seen.url}.", fix)
    if unready := [part for part, is_ready in seen.readiness.items() if part != "ready" and not is_ready]:
        fix = "Its log says why. Restart it once that is mended."
        return CheckResult("service", "fail", f"It is running, but is not connected to {' or '.join(unready)}.", fix)
    return CheckResult("service", "ok", f"Running at {seen.url}.")


def _check_port(host: str, port: int) -> CheckResult:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = "another program has the port" if error.errno == errno.EADDRINUSE else error.strerror
        fix = "Set api.listen to another address, and NODGATE_URL to match."
        return CheckResult("service", "fail", f"It cannot listen on {host}:{port}: {cause}.", fix)
    return CheckResult("service", "note", f"Not running. Its port, {port}, is free.", "Start it with `nodgate run`.")


def redis_url(config: Config) -> str:
    return config.redis.url or socket_url(config.state_dir)


async def check_redis(config: Config, store: Store) -> CheckResult:
    if cause := not config.redis.url and disk_trouble(config.state_dir):
        return CheckResult("redis", "fail", cause, _MAKE_ROOM)
    try:
        await store.directory.reload()
        is_durable = await store.is_durable()
        has_replicas = await store.has_redis_replicas()
        # If it fails, `trouble` says why.
        with contextlib.suppress(NotSafeYet):
            await store.confirm()
    except StoreUnavailable as error:
        if isinstance(error.__cause__, StoreUnfit):
            return failure("redis", error.__cause__)
        if "MISCONF" in str(error):
            return CheckResult("redis", "fail", await store.trouble() or str(error), _MAKE_ROOM)
        return CheckResult("redis", "fail", f"{redis_url(config)} cannot be used: {error}", START_REDIS)
    if cause := await store.trouble():
        return CheckResult("redis", "fail", cause, "Mend that. A running service then goes on by itself.")
    where = config.redis.url or f"The private one in {config.state_dir}"
    if has_replicas:
        return CheckResult("redis", "ok", f"{where} is version 7 or later, evicts nothing, and its replicas keep up.")
    if not is_durable:
        message = "It may not sync every write, so a crash could lose its last writes."
        return CheckResult(
            "redis", "warn", message, "Set `appendonly yes` and `appendfsync always`, and allow CONFIG GET."
        )
    return CheckResult("redis", "ok", f"{where} is version 7 or later, evicts nothing and syncs every write.")


async def has_listener(store: Store, platform: str) -> bool:
    """Whether a replica or a mount on this Redis has the bot."""
    return await store.lease(f"bot:{platform}").is_held() or await store.presence(f"mount:{platform}").is_shown()


async def check_switches(store: Store) -> list[CheckResult]:
    fixes = {Switch.EMERGENCY_STOP: "nodgate stop --off", Switch.READ_ONLY: "Turn it off with PUT /v1/switches."}
    on = (await store.switches.all())[INSTANCE]
    return [
        CheckResult("switches", "warn", f"{switch} is on, so only read-only calls pass.", fix)
        for switch, fix in fixes.items()
        if switch in on
    ]


async def check_deliveries(store: Store) -> list[CheckResult]:
    query = AuditQuery(kind="delivery", since_ms=now_ms() - DAY_MS)
    payloads = [event["payload"] for event in (await store.audit.page(query, limit=1000)).events]
    # Replies have no `to`, and a test card's failure was reported when it was sent.
    failed = Counter(
        (each["to"], each["error"])
        for each in payloads
        if each.keys() >= {"to", "error"} and each.get("tool") != TEST_TOOL
    )
    fix = "Mend that chat, unless it passes below. `nodgate audit --kind delivery` lists the cards."
    return [
        CheckResult("deliveries", "warn", f"Cards that did not reach {chat} in the last day: {count}. {error}", fix)
        for (chat, error), count in failed.most_common(_MOST_CHATS)
    ] or [CheckResult("deliveries", "ok", "No card failed to arrive in the last day.")]
