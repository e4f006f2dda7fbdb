"""A group's moderators, as an owner appoints them from chat. They are a team like any that the settings have."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from nodgate.model.identity import Place
from nodgate_channel.people.teams import Ids, Qualification, Team

# What goes to a group's moderators. Promoting and demoting do not, since those change who the moderators are.
MODERATION_TOOLS = frozenset(
    (
        *("ban_member", "unban_member", "kick_member", "mute_member", "unmute_member", "create_invite"),
        *("pin_message", "unpin_message", "announce", "purge_messages", "lockdown_group", "unlock_group"),
    )
)
FACT = "moderators:"
_LONGEST_GROUP_NAME = 24


class Appointment(NamedTuple):
    """Of one group. It keeps its team's name when it has no chat, so that no other group inherits that trail."""

    team: str
    # Each is `CHAT` or `CHAT/TOPIC`.
    chat: str | None = None
    log_chat: str | None = None
    role_id: str | None = None


def appointments_in(facts: Mapping[str, str], current_id: Callable[[str, str], str]) -> dict[Place, Appointment]:
    """By group. What was said of one since its id changed outranks what was said before."""
    written = {
        Place(*name.removeprefix(FACT).split(":", 1)): Appointment(*json.loads(fact))
        for name, fact in sorted(facts.items())
        if name.startswith(FACT)
    }
    now = {group: Place(group.platform, current_id(group.platform, group.chat)) for group in written}
    return {now[group]: written[group] for group in sorted(written, key=lambda group: now[group] == group)}


def team_name(group_name: str, taken: Collection[str]) -> str:
    """No name in the settings can have an @."""
    name = "moderators@" + ("-".join(re.findall(r"\w+", group_name))[:_LONGEST_GROUP_NAME].rstrip("-") or "group")
    return next(each for each in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 2))) if each not in taken)


def appointed_team(group: Place, appointment: Appointment, owners: Ids, current_id: Callable[[str, str], str]) -> Team:
    """The owners are members, so that a group with one admin still works, and get what nobody answers."""
    platform, (name, chat, log_chat, role_id) = group.platform, appointment

    def places(written: str | None) -> dict[str, Place]:
        place = Place.read(platform, written) if written else None
        return {platform: Place(platform, current_id(platform, place.chat), place.topic)} if place else {}

    chats = places(chat)
    by_role = (Qualification(platform, chats[platform].chat, role_id),) if role_id else ()
    return Team(
        name,
        owners,
        chats=chats,
        qualifications=(Qualification(platform, group.chat), *by_role),
        escalation=Team(accounts=owners),
        moderates=(group,),
        log_chats=places(log_chat),
    )
