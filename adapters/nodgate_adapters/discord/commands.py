"""Registers the slash commands."""

from collections.abc import Sequence

from discord import AppCommandOptionType, AppCommandType

from nodgate_adapters.discord.components import clip
from nodgate_adapters.discord.rest import Json, Rest, route
from nodgate_channel.adapter import CommandSpec, Option

_IN_SERVERS, _IN_THE_BOTS_DM = 0, 1
_SERVER_INSTALL = 0
_OPTION_TYPES = {"user": AppCommandOptionType.user, "role": AppCommandOptionType.role}


async def register(rest: Rest, commands: Sequence[CommandSpec], *, beside_others: bool) -> None:
    definitions = [_definition(command) for command in commands]
    path = "/applications/{application_id}/commands"
    if not beside_others:
        await rest.call(route("PUT", path, application_id=rest.bot.application_id), definitions)
        return
    # The bulk call would delete the host bot's own commands.
    for definition in definitions:
        await rest.call(route("POST", path, application_id=rest.bot.application_id), definition)


def _definition(command: CommandSpec) -> Json:
    places = {_IN_SERVERS: command.in_groups, _IN_THE_BOTS_DM: command.in_private}
    # Discord refuses a required option after an optional one.
    options = sorted(command.options, key=lambda option: not option.required)
    return {
        "type": AppCommandType.chat_input.value,
        "name": command.name,
        "description": clip(command.description, 100),
        "options": [_option(option) for option in options],
        "contexts": [place for place, offered in places.items() if offered],
        "integration_types": [_SERVER_INSTALL],
    }


def _option(option: Option) -> Json:
    return {
        "type": _OPTION_TYPES.get(option.kind, AppCommandOptionType.string).value,
        "name": option.name,
        "description": clip(option.description, 100),
        "required": option.required,
    } | ({"autocomplete": True} if option.kind == "card" else {})
