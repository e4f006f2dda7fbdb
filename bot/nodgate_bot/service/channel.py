"""Opens the channel that a configuration describes."""

import contextlib
import os
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from nodgate.gate.deciding import Reviewer
from nodgate.gate.judge import Judge
from nodgate.store import StoreUnavailable, StoreUnfit
from nodgate_adapters.registry import PLATFORMS
from nodgate_bot.config import Config
from nodgate_bot.errors import OperatorError, require_assistant_extra
from nodgate_bot.service.redis.server import PrivateRedis, disk_trouble
from nodgate_channel.channel import Channel, open_channel
from nodgate_channel.platform.adapter import Adapter, CannotConnect, ChatAdapter

START_REDIS = "Start it, or mend redis.url (REDIS_URL). With no URL, nodgate runs a private Redis."


@contextlib.asynccontextmanager
async def configured_channel(
    config: Config, judge: Judge, adapters: Sequence[Adapter], redis: PrivateRedis | None
) -> AsyncIterator[Channel]:
    """On the private Redis, if one is given. Raises OperatorError."""
    async with contextlib.AsyncExitStack() as running:
        url = (await running.enter_async_context(redis)).url if redis else str(config.redis.url)
        try:
            opening = open_channel(
                url,
                judge,
                config,
                adapters,
                shared=not redis,
                consoles=config.consoles,
                reviewer=_reviewer(config),
                state_folder=redis.folder if redis else _own_folder(config),
            )
            channel = await running.enter_async_context(opening)
        except StoreUnavailable as error:
            if cause := redis and disk_trouble(redis.folder):
                raise OperatorError(cause) from None
            raise OperatorError(
                judge.masker.text(f"Redis at {url} cannot be reached: {error}\n{START_REDIS}")
            ) from None
        except StoreUnfit as error:
            raise OperatorError(judge.masker.text(str(error))) from None
        if redis:
            channel.store.disk_trouble = redis.trouble
        yield channel


def _own_folder(config: Config) -> Path | None:
    """A mount on a configured Redis may have none."""
    return config.state_dir if os.access(config.state_dir / "format", os.W_OK) else None


def _reviewer(config: Config) -> Reviewer | None:
    if not config.assistant.reviewer_model:
        return None
    require_assistant_extra()
    from nodgate_bot.service.models import reviewer_for

    return reviewer_for(config)


def adapters_for(config: Config) -> list[ChatAdapter]:
    """Each platform's library is loaded only if it is used. Raises OperatorError if it is not installed."""
    sections = [(platform, config.section(platform)) for platform in PLATFORMS.values()]
    try:
        # One that has only some of its tokens says which it lacks, when it is opened.
        return [each.adapter(own) for each, own in sections if any(getattr(own, name) for name in each.variables)]
    except CannotConnect as error:
        raise OperatorError(str(error)) from None
