"""`nodgate chat`."""

import asyncio
import contextlib
import signal
from pathlib import Path

import click

from nodgate.masking import Masker
from nodgate_bot.cli.group import config_option
from nodgate_bot.config import Config, load_config
from nodgate_bot.errors import OperatorError, require_assistant_extra
from nodgate_bot.service.logs import configure_logs
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder, is_held

_NO_MODEL = "nodgate chat needs a model. Set assistant.chat_model, such as openai:gpt-4o, or run `nodgate init`."
_SERVICE_RUNS = (
    "nodgate is already running on the state folder {folder}, and its private Redis has room for one program.\n"
    "Stop that one, talk to its assistant in chat or through POST /v1/send, or give both the same redis.url."
)


@click.command()
@config_option
def chat(config_path: Path | None) -> None:
    """Talk to the assistant in this terminal. Shift+Tab switches the permission mode."""
    config = load_config(config_path)
    if not config.assistant.chat_model:
        raise OperatorError(_NO_MODEL)
    require_assistant_extra()
    if not config.redis.url and is_held(config.state_dir):
        raise OperatorError(_SERVICE_RUNS.format(folder=config.state_dir))
    masker = Masker(config.secrets())
    configure_logs(masker, "debug" if config.log.level == "debug" else "error")
    with contextlib.ExitStack() as held, contextlib.suppress(KeyboardInterrupt, asyncio.CancelledError):
        redis = None if config.redis.url else PrivateRedis(held.enter_context(StateFolder(config.state_dir)))
        asyncio.run(_chat(config, masker, redis))


async def _chat(config: Config, masker: Masker, redis: PrivateRedis | None) -> None:
    from nodgate_bot.assistant.conversation.terminal import talk_in_terminal

    # Leaving in order withdraws the cards, which have no deadline.
    talking = asyncio.create_task(talk_in_terminal(config, masker, redis))
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, talking.cancel)
    await talking
