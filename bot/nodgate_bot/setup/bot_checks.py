"""The checks of each bot, for `init` and `doctor`: its token, scopes, events, groups and people."""

import asyncio
import dataclasses
import secrets
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from typing import NamedTuple, TypeVar

from nodgate.model.identity import Account, Place
from nodgate.model.scene import Scene, SceneKind
from nodgate_bot.setup.checks import CheckResult, failure
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.routing import private_chat
from nodgate_channel.people.teams import Qualification, Team
from nodgate_channel.platform.adapter import (
    ChatAdapter,
    HasScopes,
    MissingScope,
    Moved,
    PlatformError,
    Refused,
    RetryLater,
)
from nodgate_channel.platform.groups import Group, Verb
from nodgate_channel.platform.view import Span, View

# The usual libraries poll again a second or two after a conflict.
RIVAL_WATCH_SECONDS = 3
_RIVAL = "Another program is listening as this bot, so presses may go to it. Stop it, or make a new bot."
_HELLO = View((Span("nodgate doctor is checking that it can reach you here. It can, and you need do nothing."),))
OPEN_THE_PLACE = "Let the bot post there (if a topic or thread is closed, reopen it), or choose another place."
_TRY_AGAIN = "Check the network and the platform's api_base, and try again."
_MOST_WAITS, _LONGEST_WAIT_SECONDS = 5, 30

T = TypeVar("T")


async def _past_rate_limits(ask: Callable[[], Awaitable[T]]) -> T:
    """A limit that the checks themselves run into is no fault of the set-up."""
    for _ in range(_MOST_WAITS):
        try:
            return await ask()
        except RetryLater as limit:
            if limit.seconds > _LONGEST_WAIT_SECONDS:
                raise
            await asyncio.sleep(limit.seconds)
    return await ask()


async def check_token(adapter: ChatAdapter) -> CheckResult:
    """Leaves the adapter open."""
    try:
        await adapter.open()
    except PlatformError as error:
        return token_failure(adapter, error)
    return CheckResult(f"{adapter.platform} token", "ok", f"Accepted. The bot is {adapter.setup.bot_name}.")


def token_failure(adapter: ChatAdapter, error: PlatformError) -> CheckResult:
    return failure(f"{adapter.platform} token", error, _TRY_AGAIN)


async def check_scopes(adapter: ChatAdapter) -> list[CheckResult]:
    if not isinstance(setup := adapter.setup, HasScopes):
        return []
    return [_about_scopes(adapter, setup.missing_scopes), *await _check_files(adapter.platform, setup)]


async def _check_files(platform: str, setup: HasScopes) -> list[CheckResult]:
    check = f"{platform} files"
    try:
        if not (obstacle := await _past_rate_limits(setup.file_obstacle)):
            return []
    except PlatformError as error:
        return [failure(check, error, _TRY_AGAIN)]
    why, fix = obstacle
    return [CheckResult(check, "warn", f"A call too long for a message cannot be shown or approved here. {why}", fix)]


def _about_scopes(adapter: ChatAdapter, missing: list[MissingScope]) -> CheckResult:
    check = f"{adapter.platform} scopes"
    if not missing:
        return CheckResult(check, "ok", "The bot has all that it needs.")
    message = f"The bot lacks {', '.join(f'{scope.name} ({scope.purpose})' for scope in missing)}."
    fix = adapter.setup.how_to_give([scope.name for scope in missing])
    return CheckResult(check, "fail" if any(scope.is_vital for scope in missing) else "warn", message, fix)


async def check_events(adapter: ChatAdapter, is_ours: bool, watch_seconds: int) -> CheckResult:
    """`is_ours` says that nodgate is listening as this bot, and would be taken for a rival."""
    check = f"{adapter.platform} events"
    try:
        await adapter.setup.require_own_events()
        has_rival = None if is_ours or not watch_seconds else await adapter.setup.has_rival(watch_seconds)
    except PlatformError as error:
        return failure(check, error, _TRY_AGAIN)
    if has_rival:
        return failure(check, _RIVAL)
    if is_ours:
        return CheckResult(check, "ok", "nodgate is listening. Its log says if it meets a rival.")
    listening = "" if has_rival is None else ", and no other program is listening"
    return CheckResult(check, "ok", f"They are not sent elsewhere{listening}.")


class CheckedGroup(NamedTuple):
    finding: CheckResult
    # None if the bot cannot use it at all.
    group: Group | None = None
    moved_to: str | None = None


async def check_groups(adapter: ChatAdapter, roster: Roster) -> list[CheckResult]:
    platform = adapter.platform
    checks = [partial(_check_served_group, adapter, each) for each in roster.groups(platform)]
    if place := roster.approver_group(platform):
        checks.append(partial(check_card_place, adapter, place))
    for team in _named_teams(roster):
        if place := team.chats.get(platform):
            checks.append(partial(check_card_place, adapter, place, f"team {team.name}"))
        if place := team.log_chats.get(platform):
            checks.append(partial(check_card_place, adapter, place, f"log of team {team.name}"))
        checks += [
            partial(_check_qualification, adapter, team, each)
            for each in team.qualifications
            if each.platform == platform
        ]
    # One at a time, so that they do not use up each other's rate limit.
    return [(await each()).finding for each in checks] + _check_moderators(platform, roster)


def _check_moderators(platform: str, roster: Roster) -> list[CheckResult]:
    check, served, findings = f"{platform} moderators", roster.groups(platform), []
    for team in _named_teams(roster):
        for group in (each.chat for each in team.moderates if each.platform == platform):
            if group in served:
                findings.append(CheckResult(check, "ok", f"Requests from {group} go to {team.name}."))
            else:
                problem = f"{team.name} moderates {group}, where the bot takes no requests."
                findings.append(CheckResult(check, "warn", problem, "Send /enable there, or name a served group."))
        if (log := team.log_chats.get(platform)) and log.chat in served:
            problem = f"The log of {team.name} is in {log.chat}, whose members can read who reported whom."
            findings.append(CheckResult(check, "fail", problem, "Give the log a chat of its own."))
    return findings


async def _check_served_group(adapter: ChatAdapter, group_id: str) -> CheckedGroup:
    check = f"{adapter.platform} group"

    async def examine() -> CheckedGroup:
        # The settings refuse a served group on a platform that has no group operations.
        assert adapter.groups
        group = await adapter.groups.describe(group_id)
        lacking = await adapter.groups.missing_rights(group, tuple(Verb))
        # Leaving out a right such as making admins may be on purpose.
        is_vital = bool(lacking and await adapter.groups.missing_rights(group, (Verb.ANNOUNCE, Verb.BAN)))
        return CheckedGroup(_about_rights(check, adapter, group, lacking, is_vital=is_vital), group)

    return await _unless_unusable(examine, check, group_id, adapter.setup.how_to_let_in(moderating=True))


def _named_teams(roster: Roster) -> list[Team]:
    return [team for team in roster.teams.values() if team.name]


async def _check_qualification(adapter: ChatAdapter, team: Team, qualification: Qualification) -> CheckedGroup:
    check = f"{adapter.platform} team {team.name}"

    async def examine() -> CheckedGroup:
        group = await adapter.lookup.describe(qualification.group_id)
        if not qualification.role_id:
            return CheckedGroup(CheckResult(check, "ok", f"The admins of {group.name} are members."), group)
        try:
            role = await adapter.lookup.role_name(group, qualification.role_id)
        except Refused as refusal:
            fix = f"{refusal.fix or 'Mend that.'} Or list the people in teams.{team.name}.members instead."
            return CheckedGroup(
                CheckResult(check, "fail", f"The role {qualification.role_id} cannot be read. {refusal}.", fix)
            )
        if role:
            return CheckedGroup(CheckResult(check, "ok", f"Those with the role {role} are members."), group)
        fix = f"Put the id of one of its roles in teams.{team.name}.roles."
        return CheckedGroup(CheckResult(check, "fail", f"{group.name} has no role {qualification.role_id}.", fix))

    return await _unless_unusable(examine, check, qualification.group_id, adapter.setup.how_to_let_in(moderating=False))


async def check_card_place(
    adapter: ChatAdapter, place: Place, whose: str = "approver group", greeting: str | None = None
) -> CheckedGroup:
    """A `greeting` is sent there. Only that shows a topic to be open, or to exist."""
    check = f"{adapter.platform} {whose}"

    async def examine() -> CheckedGroup:
        group = await adapter.lookup.describe(place.chat)
        if obstacle := await adapter.setup.card_obstacle(group, place):
            return CheckedGroup(CheckResult(check, "fail", *obstacle))
        lacking = await adapter.setup.missing_card_rights(dataclasses.replace(group, thread_id=place.topic))
        if greeting and not lacking:
            scene = Scene(place.platform, SceneKind.GROUP, place.chat, place.topic)
            try:
                await adapter.send(scene, View((Span(greeting),)), secrets.token_hex(12))
            except Refused as refusal:
                problem = f"The bot cannot post in {group.name} ({place.written}). {refusal}."
                return CheckedGroup(CheckResult(check, "fail", problem, refusal.fix or OPEN_THE_PLACE))
        return CheckedGroup(_about_rights(check, adapter, group, lacking, is_vital=True), group)

    return await _unless_unusable(examine, check, place.written, adapter.setup.how_to_let_in(moderating=False))


async def _unless_unusable(
    examine: Callable[[], Awaitable[CheckedGroup]], check: str, name: str, fix: str
) -> CheckedGroup:
    try:
        return await _past_rate_limits(examine)
    except Moved as moved:
        finding = CheckResult(
            check, "warn", f"{name} has become {moved.new_id}.", "Put the new id in the configuration."
        )
        return CheckedGroup(finding, moved_to=moved.new_id)
    except Refused as refusal:
        return CheckedGroup(CheckResult(check, "fail", f"The bot cannot use {name}. {refusal}.", refusal.fix or fix))
    except PlatformError as error:
        return CheckedGroup(failure(check, error, _TRY_AGAIN))


def _about_rights(check: str, adapter: ChatAdapter, group: Group, lacking: list[str], *, is_vital: bool) -> CheckResult:
    if not lacking:
        return CheckResult(check, "ok", f"The bot has the rights it needs in {group.name}.")
    message = f"In {group.name}, the bot lacks: {', '.join(lacking)}."
    return CheckResult(check, "fail" if is_vital else "warn", message, adapter.setup.how_to_give(lacking))


def check_owner(platform: str, roster: Roster) -> list[CheckResult]:
    if roster.owners(platform):
        return []
    check = f"{platform} people"
    fix = f"Start `nodgate run` and use the one-time link or code that it prints, or set owners.{platform}."
    return [CheckResult(check, "warn" if roster.approvers(platform) else "fail", "The bot has no owner.", fix)]


async def check_people(adapter: ChatAdapter, roster: Roster, reached: Collection[Scene]) -> list[CheckResult]:
    """Only a message proves that a private chat is open, so those whom the test card missed get one."""
    platform = adapter.platform
    people = dict.fromkeys(
        roster.approvers(platform) + roster.escalated_to(platform) + _chatless_members(roster, platform)
    )
    untried = [person for person in people if private_chat(platform, person) not in reached]
    faults = [fault for person in untried if (fault := await _try_private_chat(adapter, roster, person))]
    if faults or not people:
        return faults
    return [CheckResult(f"{platform} people", "ok", f"Reached in private: {', '.join(people)}.")]


def _chatless_members(roster: Roster, platform: str) -> tuple[str, ...]:
    """Those whose team's cards come to them in private."""
    return tuple(each for team in _named_teams(roster) if not team.chats for each in team.members(platform))


async def _try_private_chat(adapter: ChatAdapter, roster: Roster, person: str) -> CheckResult | None:
    platform = adapter.platform
    account = Account(platform, person)
    try:
        await _past_rate_limits(partial(adapter.send, private_chat(platform, person), _HELLO, secrets.token_hex(12)))
    except PlatformError as error:
        is_owner = roster.is_owner(account)
        # Cards fall back to the owners, so their chats matter even with an approver group.
        gets_cards = is_owner or roster.settings.im_approval.delivery == "dm" or roster.takes_escalations(account)
        gets_cards = gets_cards or person in _chatless_members(roster, platform)
        return CheckResult(
            f"{platform} people",
            "fail" if gets_cards else "warn",
            f"{'Owner' if is_owner else 'Approver'} {person} cannot be reached in private. {error}.",
            (error.fix or adapter.setup.how_to_open_private_chat) if isinstance(error, Refused) else _TRY_AGAIN,
        )
    return None
