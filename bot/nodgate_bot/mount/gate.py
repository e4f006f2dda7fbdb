"""A replica that lives inside someone else's bot, and the gate that its handlers ask."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import structlog

from nodgate.client.asked import Asked, turn
from nodgate.client.execution import TurnOptions
from nodgate.client.guard import Checker
from nodgate.gate.running import GateClosed, Run
from nodgate.masking import Masker
from nodgate.model.call import Call
from nodgate.model.card import Result
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, Sender, Trust
from nodgate.store import StoreUnavailable
from nodgate.verdict import Reason, Verdict, denial
from nodgate_bot.config import Config, load_config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.mount import ConfigFile
from nodgate_bot.service.channel import configured_channel
from nodgate_bot.service.logs import log_through_host
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder
from nodgate_channel.channel import Channel
from nodgate_channel.people.routing import MOUNT
from nodgate_channel.platform.adapter import Adapter, CannotConnect

log = structlog.get_logger()

_START_SECONDS, _RETRY_SECONDS, _DRAIN_SECONDS = 2.5, 2.0, 2.0
# One caller, so that a result can be reported from any handler. Turns and grants still go by scene.
_CALLER = "mount"

# Set by a host that must know when the current handler begins to wait for a person.
on_waiting: contextvars.ContextVar[Callable[[], None]] = contextvars.ContextVar("nodgate_on_waiting")


class Origin(NamedTuple):
    scene: Scene
    sender: Sender


def read_config(file: ConfigFile) -> Config:
    """Raises OperatorError, so that a wrong configuration stops the host at its start."""
    return load_config(None if file is None else Path(file))


class MountedGate(Checker):
    def __init__(self, config: Config, adapter: Adapter, origin_of: Callable[[Any], Origin]) -> None:
        self._config = config
        self._adapter = adapter
        self._origin_of = origin_of
        self._judge = judge_for(config, Masker(config.secrets()))
        self._channel: Channel | None = None
        self._opened, self._stopping = asyncio.Event(), asyncio.Event()
        self._running: asyncio.Task[None] | None = None
        log_through_host(self._judge.masker)

    def hide(self, secret: str) -> None:
        """Masks this text wherever nodgate shows or stores something."""
        self._judge.masker.add(secret)

    def origin(self, event: Any) -> TurnOptions:
        """The scene and the requester of one of the library's events, to pass on as options."""
        scene, sender = self._origin_of(event)
        if self._channel:
            roster = self._channel.roster
            scene = roster.served(scene) or roster.placed(scene)
        return {"scene": scene, "requester": sender}

    def turn(self, event: Any, **options: Unpack[TurnOptions]) -> contextlib.AbstractContextManager[str]:
        """The calls in this block are one turn, asked by the event's sender in its scene."""
        return turn(**(self.origin(event) | options))

    def start(self) -> None:
        """The host's own start does this."""
        if self._running is None or self._running.done():
            self._stopping.clear()
            # In a context of its own, or it would inherit the turn of the handler that happened to be first.
            self._running = asyncio.create_task(self._keep_running(), context=contextvars.Context())

    def start_unless_stopped(self) -> None:
        """For a host that was started without its hooks. A late handler must not undo a stop."""
        if self._running is None:
            self.start()

    async def stop(self) -> None:
        """Calls that are waiting are denied, and their cards withdrawn."""
        if self._running:
            self._stopping.set()
            await asyncio.shield(self._running)

    async def _decide(self, asked: Asked) -> Verdict:
        self.start_unless_stopped()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                await self._opened.wait()
        if not (channel := self._channel):
            return denial(Reason.STORE_UNAVAILABLE, "nodgate is not running: its log says why.", asked.call_id)
        # One of the channel's own tasks, so that stopping waits for its withdrawal.
        return await channel.tasks.spawn(self._wait_for_verdict(channel, asked))

    async def _wait_for_verdict(self, channel: Channel, asked: Asked) -> Verdict:
        """The host does the rest of the run, and `Checker` looks at its scripts again."""
        run = Run(channel.gate, _call(asked, channel))
        try:
            if (verdict := await run.ask()).decision == "pending":
                on_waiting.get(lambda: None)()
                if asked.on_pending:
                    asked.on_pending(verdict)
            return await run.wait()
        except BaseException as error:
            # The handler that waits ends with this process, so no other could take the call up.
            await _withdraw(channel, run.call)
            if not isinstance(error, GateClosed):
                raise
        return denial(Reason.WITHDRAWN, "The bot is stopping.", asked.call_id, run.verdict.card_id)

    async def _record(self, call_id: str, ok: bool | None, summary: str) -> None:
        if not self._channel:
            raise StoreUnavailable("nodgate has stopped")
        await self._channel.gate.report(_CALLER, call_id, Result(ok, summary))

    async def _keep_running(self) -> None:
        while not self._stopping.is_set():
            try:
                await self._run()
            except (OperatorError, CannotConnect) as error:
                log.error("nodgate cannot run, so gated calls are denied", error=str(error))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_RETRY_SECONDS):
                        await self._stopping.wait()

    async def _run(self) -> None:
        config = self._config
        async with contextlib.AsyncExitStack() as held:
            redis = None if config.redis.url else PrivateRedis(held.enter_context(StateFolder(config.state_dir)))
            opening = configured_channel(config, self._judge, [self._adapter], redis)
            channel = await held.enter_async_context(opening)
            await held.enter_async_context(channel.store.replicas.counted())
            self._channel = channel
            self._opened.set()
            try:
                await self._channel.serve_until(self._stopping, mounted=True)
            finally:
                self._channel = None
                self._opened.clear()


async def _withdraw(channel: Channel, call: Call) -> None:
    # If this fails, the card runs out by itself, and nobody is left to spend it.
    with contextlib.suppress(StoreUnavailable, TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            await channel.gate.withdraw(call.caller, str(call.call_id))


def _call(asked: Asked, channel: Channel) -> Call:
    scene, requester, trust = asked.scene, asked.requester, Trust.TRUSTED_MEMBER
    if scene is None and requester is None:
        scene, requester = MOUNT, Sender(MOUNT.id)
    elif isinstance(scene, Scene) and isinstance(requester, Sender):
        scene, trust = channel.roster.placed(scene), channel.roster.trust(Account(scene.platform, requester.id))
    else:
        raise TypeError("scene and requester must come together, from gate.origin(event) or gate.turn(event)")
    return Call.as_stated(asked, caller=_CALLER, scene=scene, requester=requester, trust=trust)
