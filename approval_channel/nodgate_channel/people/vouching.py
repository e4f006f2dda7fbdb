"""Asks the platforms who is an admin, and who has a role."""

import asyncio
from collections.abc import Mapping, Sequence

import structlog
from cachetools import TTLCache

from nodgate.model.identity import Account
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.teams import Qualification
from nodgate_channel.platform.adapter import Moved, PlatformError, RetryLater
from nodgate_channel.platform.groups import GroupLookup, Standing

log = structlog.get_logger()

# Someone is looking at a button that spins.
REPLY_SECONDS = 4.0
_STALE_SECONDS, _MOST_KEPT = 10, 1024


class NoWord(Exception):
    """A platform did not say, and nothing else shows that this person is a member."""


class Vouching:
    def __init__(self, roster: Roster, groups: Mapping[str, GroupLookup | None]) -> None:
        self._roster, self._groups = roster, groups
        # By group and account. Only for lists, and never for an answer.
        self._lately = TTLCache[tuple[str, Account], Standing | None](_MOST_KEPT, _STALE_SECONDS)
        self._about_to_ask: dict[tuple[str, Account], asyncio.Task[Standing | None]] = {}

    async def qualification_of(self, account: Account, qualifications: Sequence[Qualification]) -> str | None:
        """The key of one of these that holds now. Raises NoWord."""
        held, is_sure = await self.qualifications_of(account, qualifications)
        if not (held or is_sure):
            raise NoWord
        return held[0] if held else None

    async def qualifications_of(
        self, account: Account, qualifications: Sequence[Qualification], *, may_be_stale: bool = False
    ) -> tuple[list[str], bool]:
        """The keys of those that hold for any account of this person's, and whether every platform has replied."""
        if not qualifications:
            return [], True
        name = self._roster.name_of(account)
        accounts = self._roster.chat_accounts(name) if name else [account]
        pairs = [
            (qualification, each)
            for qualification in qualifications
            for each in accounts
            if each.platform == qualification.platform
        ]
        asked = list(dict.fromkeys((qualification.group_id, each) for qualification, each in pairs))
        said = dict(zip(asked, await asyncio.gather(*(self._ask(*each, may_be_stale) for each in asked)), strict=True))
        held = [
            qualification.key
            for qualification, each in pairs
            if _holds(qualification, said[qualification.group_id, each] or Standing())
        ]
        return held, None not in said.values()

    async def _ask(self, group_id: str, account: Account, may_be_stale: bool) -> Standing | None:
        if may_be_stale and (group_id, account) in self._lately:
            return self._lately.get((group_id, account))
        # A list's rows share one request. None joins a request that has left, whose reply may be out of date.
        if (group_id, account) not in self._about_to_ask:
            self._about_to_ask[group_id, account] = asyncio.create_task(self._ask_once(group_id, account))
        return await asyncio.shield(self._about_to_ask[group_id, account])

    async def _ask_once(self, group_id: str, account: Account) -> Standing | None:
        await asyncio.sleep(0)
        del self._about_to_ask[group_id, account]
        standing = None
        try:
            async with asyncio.timeout(REPLY_SECONDS):
                standing = await self._standing(group_id, account)
        except (PlatformError, TimeoutError) as error:
            log.warning(
                "a team's members could not be checked", platform=account.platform, group=group_id, error=repr(error)
            )
        self._lately[group_id, account] = standing
        return standing

    async def _standing(self, group_id: str, account: Account) -> Standing:
        if not (groups := self._groups.get(account.platform)):
            raise PlatformError("this process has no bot there")
        try:
            return await groups.standing(self._roster.current_id(account.platform, group_id), account.id)
        except Moved as moved:
            await self._roster.follow_move(account.platform, group_id, moved.new_id)
            return await groups.standing(moved.new_id, account.id)
        except RetryLater as limit:
            if limit.seconds >= REPLY_SECONDS:
                raise
            await asyncio.sleep(limit.seconds)
            return await self._standing(group_id, account)


def _holds(qualification: Qualification, standing: Standing) -> bool:
    return qualification.role_id in standing.role_ids if qualification.role_id else standing.is_admin
