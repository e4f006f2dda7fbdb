"""What Discord refuses a bot whatever its permissions: the owner, and roles and people that are not below it."""

from nodgate_adapters.discord.rest import Json
from nodgate_adapters.discord.rights import held_in_server
from nodgate_channel.adapter import Refused
from nodgate_channel.groups import Verb

_MOVE_UP = "under Server Settings, Roles, drag the bot's role above it"
_NO_ROLE = (-1, 0)


def require_role_below(server: Json, bot: Json, role_id: str | None) -> None:
    role = next((role for role in server["roles"] if role["id"] == role_id), None)
    if role is None or role.get("managed") or role_id == server["id"]:
        raise Refused("that role cannot be given or taken")
    if _rank(role) >= _top_rank(server, bot):
        raise Refused(f"that role is not below the bot's: {_MOVE_UP}")


def require_member_below(server: Json, bot: Json, member: Json, verb: Verb) -> None:
    if member["user"]["id"] == bot["user"]["id"]:
        raise Refused("that is the bot itself")
    if member["user"]["id"] == server["owner_id"]:
        raise Refused("that person owns the server")
    if verb is Verb.MUTE and held_in_server(server, member).administrator:
        raise Refused("an administrator cannot be timed out")
    if member["roles"] and _top_rank(server, member) >= _top_rank(server, bot):
        raise Refused(f"that person's highest role is not below the bot's: {_MOVE_UP}")


def _top_rank(server: Json, member: Json) -> tuple[int, int]:
    return max((_rank(role) for role in server["roles"] if role["id"] in member["roles"]), default=_NO_ROLE)


def _rank(role: Json) -> tuple[int, int]:
    # Of two roles at one position, the older is the higher.
    return role["position"], -int(role["id"])
