"""Fills Telegram's command menu."""

import re
from collections.abc import Sequence

from nodgate_adapters.telegram.api import BotApi
from nodgate_channel.adapter import CommandSpec

MAX_DESCRIPTION = 256


async def register(api: BotApi, commands: Sequence[CommandSpec]) -> None:
    # One name that Telegram does not allow would make it refuse the whole list.
    allowed = [command for command in commands if re.fullmatch(r"[a-z0-9_]{1,32}", command.name)]
    await _set(api, "all_private_chats", [command for command in allowed if command.in_private])
    await _set(api, "all_group_chats", [command for command in allowed if command.in_groups])


async def _set(api: BotApi, scope: str, commands: list[CommandSpec]) -> None:
    entries = [
        {"command": command.name, "description": command.description[:MAX_DESCRIPTION] or command.name}
        for command in commands
    ]
    await api.call("setMyCommands", {"commands": entries, "scope": {"type": scope}})
