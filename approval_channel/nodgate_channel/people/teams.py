"""A team as of now. The owners and approvers are the default team, which has no name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nodgate.model.card import Actor, Card, CardKind
from nodgate.model.identity import TERMINAL_PLATFORM, Account, Place
from nodgate.store.cards import Cards
from nodgate_channel.people.settings import ChannelSettings, PlaceIds, TeamSettings
from nodgate_channel.platform.adapter import Platform

# By platform.
Ids = Mapping[str, tuple[str, ...]]


class Qualification(NamedTuple):
    """What makes someone a member whom the settings do not name: being an admin of a group, or having a role there."""

    platform: str
    group_id: str
    role_id: str | None = None

    @property
    def key(self) -> str:
        """As an answer records it."""
        return f"role:{self.platform}:{self.role_id}" if self.role_id else f"admin:{self.platform}:{self.group_id}"


class OnCall(NamedTuple):
    # A name in `people`, or else what their platform calls them.
    name: str
    # Of someone who is not in `people`.
    account: str | None = None
    # The key of the qualification by which they were a member, if the team does not list them.
    through: str | None = None


@dataclass(frozen=True, slots=True)
class Team:
    name: str | None = None
    # Of the members that are listed.
    accounts: Ids = field(default_factory=dict)
    # The names of their tokens, and `terminal`.
    consoles: frozenset[str] = frozenset()
    # By platform. With none, its cards go to private chats.
    chats: Mapping[str, Place] = field(default_factory=dict)
    qualifications: tuple[Qualification, ...] = ()
    # Whom a card in its chat mentions.
    mentioned: Ids = field(default_factory=dict)
    # Who gets its unanswered cards. They go no further.
    escalation: "Team | None" = None
    # The groups whose requests come to it, where no rule says otherwise.
    moderates: tuple[Place, ...] = ()
    # By platform.
    log_chats: Mapping[str, Place] = field(default_factory=dict)

    def members(self, platform: str) -> tuple[str, ...]:
        return self.accounts.get(platform, ())

    def lists(self, account: Account) -> bool:
        if account.is_in_chat:
            return account.id in self.members(account.platform)
        return (account.id or account.platform) in self.consoles

    def accepts(self, qualification_key: str | None) -> bool:
        return any(qualification.key == qualification_key for qualification in self.qualifications)

    def is_on(self, platform: str) -> bool:
        """Whether anyone there could answer for it."""
        return bool(self.members(platform) or (self.qualifications and platform in self.chats))

    def meets_in(self, place: Place) -> bool:
        return place.platform in self.chats and self.chats[place.platform].holds(place)


@dataclass(frozen=True, slots=True)
class Sight:
    """Whose cards, and whose events in the trail, someone may read. It lets them answer none."""

    actor: Actor
    teams: frozenset[str | None]
    # The teams whose cards they see once those are escalated.
    escalating: frozenset[str]
    is_whole: bool
    sees_every_pending: bool

    def covers(self, team: str | None, is_escalated: bool) -> bool:
        return self.is_whole or team in self.teams or (is_escalated and team in self.escalating)

    def sees(self, card: Card) -> bool:
        return card.question.kind is not CardKind.QUESTION and self.covers(card.question.team, card.escalated)

    def sees_event(self, event: dict[str, Any]) -> bool:
        return self.covers(event["payload"].get("team"), bool(event["payload"].get("escalated")))

    async def pending_ids(self, cards: Cards, limit: int) -> list[str]:
        """Oldest first."""
        return (
            await cards.pending_ids(limit)
            if self.sees_every_pending
            else (await cards.pending_ids_of(self.covers))[:limit]
        )

    async def count_pending(self, cards: Cards) -> int:
        return await cards.count_pending() if self.sees_every_pending else len(await cards.pending_ids_of(self.covers))


def teams_of(
    settings: ChannelSettings, owners: Ids, consoles: Iterable[str], current_id: Callable[[str, str], str]
) -> dict[str | None, Team]:
    """`current_id` gives a group's id on a platform, after any move."""

    def chats(places: PlaceIds) -> dict[str, Place]:
        written = filter(None, map(places.place, settings.platforms))
        return {
            each.platform: Place(each.platform, current_id(each.platform, each.chat), each.topic) for each in written
        }

    def fitting(places: PlaceIds) -> dict[str, Place]:
        """An id of a flat list stands under every platform, and is meant for one."""
        return {on: each for on, each in chats(places).items() if not settings.platforms[on].group_slip(each.chat)}

    def named(name: str, escalation: Team | None = None) -> Team:
        team = settings.teams[name]
        people = [settings.people[member] for member in dict.fromkeys(team.members)]
        accounts = {each: tuple(i for person in people for i in person.on(each)) for each in settings.platforms}
        tokens = frozenset(token for person in people for token in person.console)
        groups = tuple(
            Place(on, current_id(on, each))
            for on, ids in team.moderates.by_platform.items()
            for each in ids
            if not settings.platforms[on].group_slip(each)
        )
        qualifications, logs = _qualifications(team, settings.platforms), fitting(team.log_chat)
        return Team(name, accounts, tokens, fitting(team.chat), qualifications, accounts, escalation, groups, logs)

    approval = settings.im_approval
    listed = approval.approver_ids
    default = Team(
        accounts={each: tuple(dict.fromkeys(ids + listed.on(each))) for each, ids in owners.items()},
        consoles=frozenset(settings.default_consoles((*consoles, TERMINAL_PLATFORM), owners)),
        chats=chats(approval.approver_group_id) if approval.delivery == "approver_group" else {},
        # Owners are called only where nobody else is.
        mentioned={each: listed.on(each) or ids for each, ids in owners.items()},
        escalation=Team(accounts=owners if approval.escalate_to is None else approval.escalate_to.by_platform),
    )
    return {None: default} | {
        name: named(name, named(team.escalate_to) if team.escalate_to else None)
        for name, team in settings.teams.items()
    }


def _qualifications(team: TeamSettings, platforms: Mapping[str, Platform[Any]]) -> tuple[Qualification, ...]:
    """A role is looked up where the team's chat is."""
    qualifications: list[Qualification] = []
    for name, platform in platforms.items():
        qualifications += [Qualification(name, each) for each in team.admins_of.on(name)]
        roles = team.roles.on(name) if platform.has_roles else ()
        qualifications += [Qualification(name, chat, each) for chat in team.chat.chats(name) for each in roles]
    return tuple(each for each in qualifications if not platforms[each.platform].group_slip(each.group_id))
