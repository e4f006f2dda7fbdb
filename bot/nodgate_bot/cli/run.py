"""`nodgate run`."""

import asyncio
import contextlib
import errno
import functools
import gc
import resource
import signal
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING

import click
import uvloop

from nodgate.masking import Masker
from nodgate_bot.cli.group import config_option
from nodgate_bot.config import Config, load_config
from nodgate_bot.errors import OperatorError, require_assistant_extra
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.restarting import Restart, start_again
from nodgate_bot.service.state_folder import StateFolder, ensure_local_token, has_change_to_recover
from nodgate_bot.signals import has_controlling_terminal, heeded, owns_a_terminal

if TYPE_CHECKING:
    from nodgate_adapters.web.console.app import Console
    from nodgate_bot.service.serving import AddRoutes
    from nodgate_channel.channel import Channel

_OPEN_FILES = 65_536


@click.command()
@config_option
def run(config_path: Path | None) -> None:
    """Run the service: the bots and the HTTP API."""
    # A call makes hundreds of objects and next to no cycles, so the default would search every few calls.
    gc.set_threshold(20_000, 10, 10)
    restart = Restart()
    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        runner.run(_run(config_path, restart))
        # Before the runner closes, which would wait for a thread that an extension has left hanging.
        if restart.is_wanted:
            start_again()


async def _run(config_path: Path | None, restart: Restart) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, restart.stop_for_good)
    reload_wanted = _heed_sighup(restart)
    config = load_config(config_path)
    async with contextlib.AsyncExitStack() as held:
        state = held.enter_context(StateFolder(config.state_dir))
        if has_change_to_recover(config.state_dir):
            from nodgate_bot.assistant.self_change.recovery import recovering

            held.enter_context(recovering(config.state_dir, restart))
            # The file may just have been rolled back.
            config = load_config(config_path)
        listener = held.enter_context(_listen(*config.api.address))
        local_token = ensure_local_token()
        masker = Masker([*config.secrets(), local_token])
        _allow_many_connections()
        redis = None if config.redis.url else PrivateRedis(state)
        if redis:
            redis.start()
            held.push_async_callback(redis.stop)
        # Imported only now, so that Redis boots meanwhile.
        from nodgate_bot.service.logs import configure_logs
        from nodgate_bot.service.serving import serve

        configure_logs(masker, config.log.level)
        additions = functools.partial(_additions, config, restart)
        await serve(config, masker, local_token, listener, redis, restart.stop, reload_wanted, additions)


def _heed_sighup(restart: Restart) -> asyncio.Event:
    """It asks for a reload, even under nohup. But a service in the foreground stops when its terminal closes."""
    wanted = asyncio.Event()
    ends_with_terminal = heeded([signal.SIGHUP]) and owns_a_terminal() and has_controlling_terminal()

    def hear() -> None:
        if ends_with_terminal and not has_controlling_terminal():
            restart.stop_for_good()
        else:
            wanted.set()

    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hear)
    return wanted


@contextlib.asynccontextmanager
async def _additions(
    config: Config, restart: Restart, channel: "Channel", console: "Console"
) -> AsyncIterator[list["AddRoutes"]]:
    """The assistant, self-change and group operations. With no model, none of the assistant is loaded."""
    from nodgate_bot.moderation.commands import add_operations

    routes: list[AddRoutes] = []
    tools = None
    async with contextlib.AsyncExitStack() as running:
        if config.assistant.chat_model:
            require_assistant_extra()
            from nodgate_bot.assistant.assembly import open_assistant

            assistant = await running.enter_async_context(open_assistant(channel, config))
            assistant.add_to_console(console, config.assistant)
            routes.append(assistant.add_routes)
            tools = assistant.tools
        if tools or has_change_to_recover(config.state_dir):
            from nodgate_bot.assistant.self_change.assembly import open_changes

            changes = await running.enter_async_context(open_changes(channel, config, tools, restart))
            changes.add_to_console(console)
            routes.append(changes.add_to_api)
        add_operations(channel)
        yield routes


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise OperatorError(f"Cannot listen on {host}:{port}: {cause}. Set api.listen to another address.") from None


def _allow_many_connections() -> None:
    """Each waiting caller holds one, and the usual limit is 1,024 or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
