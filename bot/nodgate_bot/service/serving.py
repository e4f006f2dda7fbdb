"""The running service: the bots and the HTTP API, on one gate."""

import asyncio
import contextlib
import gc
import socket
import sys
from collections.abc import Callable, Sequence

import structlog
from fastapi import FastAPI
from pydantic import SecretStr

from nodgate.masking import Masker
from nodgate.store import StoreUnavailable, persistently
from nodgate.tasks import Tasks
from nodgate_adapters.terminal.adapter import TerminalAdapter
from nodgate_adapters.web.access import Access
from nodgate_adapters.web.app import build_app
from nodgate_adapters.web.console.app import Console, ConsoleAddress
from nodgate_adapters.web.console.links import Links
from nodgate_adapters.web.server import serving
from nodgate_adapters.web.settings import LOCAL_TOKEN_NAME, TokenSettings
from nodgate_bot.config import Config
from nodgate_bot.config.loading import TOKEN_VARIABLES
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.channel import adapters_for, configured_channel
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.reloading import Reloader
from nodgate_bot.signals import owns_a_terminal
from nodgate_channel.channel import Channel
from nodgate_channel.people.routing import TERMINAL
from nodgate_channel.platform.adapter import Adapter, CannotConnect

log = structlog.get_logger()

_ADD_A_BOT = (
    f"To get cards in chat, run `nodgate init` or set {' or '.join(TOKEN_VARIABLES.values())}, and start again."
)

AddRoutes = Callable[[FastAPI, Access], None]
# Adds to the channel and the console before they serve, and gives more routes for the API.
Additions = Callable[[Channel, Console], contextlib.AbstractAsyncContextManager[Sequence[AddRoutes]]]


async def serve(
    config: Config,
    masker: Masker,
    local_token: str,
    listener: socket.socket,
    redis: PrivateRedis | None,
    stop: asyncio.Event,
    reload_wanted: asyncio.Event,
    additions: Additions,
) -> None:
    """Until `stop` is set."""
    own_tokens = {LOCAL_TOKEN_NAME: TokenSettings(token=SecretStr(local_token), scopes=("calls",))}
    adapters: Sequence[Adapter] = adapters_for(config) or (
        [TerminalAdapter(sys.stdin, sys.stdout)] if owns_a_terminal() else []
    )
    async with (
        configured_channel(config, judge_for(config, masker), adapters, redis) as channel,
        channel.store.replicas.counted(config.state_dir),
        contextlib.AsyncExitStack() as added,
        Tasks() as tasks,
    ):
        host, port = listener.getsockname()[:2]
        console = Console(channel, config.api.tokens | own_tokens, ConsoleAddress(host, port, config.api.public_url))
        more_routes = await added.enter_async_context(additions(channel, console))
        tasks.spawn(persistently(channel.gate.recheck.everything))
        links = Links(console, channel, sys.stdout if owns_a_terminal() else None)
        for features in channel.features.values():
            features.append(links.feature())
        reloader = Reloader(config, channel, console.sessions.access, own_tokens)
        async with reloader.listening(reload_wanted), serving(build_app(channel, console, more_routes), listener):
            _greet(listener, adapters)
            with contextlib.suppress(StoreUnavailable):
                if link := await links.for_terminal():
                    _say(link.text)
            # What is loaded by now stays for good, and need not be searched for cycles again.
            gc.freeze()
            try:
                await channel.serve_until(stop, _say)
            except CannotConnect as error:
                raise OperatorError(str(error)) from None
    log.info("stopped")


def _greet(listener: socket.socket, adapters: Sequence[Adapter]) -> None:
    host, port = listener.getsockname()[:2]
    _say(f"nodgate serves its API on http://{f'[{host}]' if ':' in host else host}:{port}")
    platforms = [adapter.platform for adapter in adapters]
    if platforms == [TERMINAL.platform]:
        _say(f"No bot is set up, so cards appear here. Answer with /approve ID or /deny ID [reason].\n{_ADD_A_BOT}")
    elif not platforms:
        _say(
            "No bot is set up and this is no terminal, so cards can be answered only in the console or the API,\n"
            f"with a token from `nodgate token new NAME --scope ops:approve`.\n{_ADD_A_BOT}"
        )


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        print(text, flush=True)
