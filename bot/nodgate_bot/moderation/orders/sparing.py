"""Who is never on a list of people to ban, mute or remove, where one press would not be a decision about them."""

import contextlib
from collections.abc import Collection

from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind, Sender
from nodgate_channel.channel import Channel
from nodgate_channel.people.roster import Roster
from nodgate_channel.platform.adapter import Refused
from nodgate_channel.platform.groups import Group, GroupControls, Verb

HARMFUL = (Verb.BAN, Verb.MUTE, Verb.KICK)


def is_staff(roster: Roster, account: Account) -> bool:
    return roster.is_owner(account) or roster.is_in_a_team(account)


async def spared(
    channel: Channel,
    controls: GroupControls,
    platform: str,
    group: Group,
    user_ids: Collection[str],
    *,
    as_of_now: bool = False,
) -> set[str]:
    """The owners, approvers, admins and moderators among these. Raises a PlatformError."""
    roster, server_id = channel.roster, group.id if group.id != group.chat_id else None
    found = {each for each in user_ids if is_staff(roster, Account(platform, each))}
    if not (others := [each for each in user_ids if each not in found]):
        return found
    found |= await controls.admins_among(group, others, as_of_now=as_of_now)
    scene = roster.served(Scene(platform, SceneKind.GROUP, group.parent_id or group.chat_id, server_id=server_id))
    if not (scene and (team := roster.moderators_of(scene))):
        return found
    for qualification in team.qualifications:
        if qualification.role_id and qualification.platform == platform:
            # A role in a server that the bot has left makes nobody a moderator.
            with contextlib.suppress(Refused):
                found |= await controls.holders_among(qualification.group_id, qualification.role_id, others)
        elif qualification.role_id:
            named = [each for each in others if roster.name_of(Account(platform, each))]
            found |= {each for each in named if await channel.authority.moderates(scene, Sender(each))}
    return found
