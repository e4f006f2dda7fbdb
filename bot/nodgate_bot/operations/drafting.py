"""From a command or a tool call to an order: finds its targets, and refuses what is unclear or cannot be done."""

import asyncio
import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nodgate.scene import Trust
from nodgate.store import joins
from nodgate_bot.operations.lockdowns import Lockdowns
from nodgate_bot.operations.order import OPERATIONS, Order, read_duration, write_duration
from nodgate_bot.operations.typed_options import read_id, split_words, typed_options
from nodgate_channel.adapter import PlatformError
from nodgate_channel.channel import Channel
from nodgate_channel.events import RepliedTo
from nodgate_channel.groups import Group, GroupControls, Verb
from nodgate_channel.requests import Typed
from nodgate_channel.view import Span
from nodgate_channel.visible import clipped, units
from nodgate_channel.words import Value

MOST_TARGETS, MOST_PURGED, LONGEST_ANNOUNCEMENT = 1000, 100, 1800
# The default, the shortest and the longest that both platforms take.
_SECONDS = {Verb.MUTE: (3600, 60, 28 * 86_400), Verb.INVITE: (86_400, 60, 7 * 86_400)}
_LOOKUPS_AT_ONCE, _LOOKUP_SECONDS = 8, 5
_MESSAGE = re.compile(r"(https://[^\s?]+/)?([0-9]{1,20})(?:\?\S*)?")


class CannotOrder(Exception):
    """Carries the catalogue's message that says why."""

    def __init__(self, key: str, **values: Value) -> None:
        super().__init__(key)
        self.key, self.values = key, values


class Wish(NamedTuple):
    """What was asked for, in the options of a slash command."""

    platform: str
    options: Mapping[str, str]
    # Seconds since the epoch.
    asked_at: float
    # The message that asked, and the one that it replied to, if they are in the group.
    message_id: str | None = None
    replied: RepliedTo | None = None


def typed_wish(verb: Verb, typed: Typed, group: Group, controls: GroupControls) -> Wish:
    message = typed.message
    # A message in the owner's private chat points at nothing in the group.
    message_id, replied = (message.message_id, message.reply_to) if message.scene.id == group.chat_id else (None, None)
    options = message.options or typed_options(
        OPERATIONS[verb], typed.text, is_reply=bool(replied), has_roles=controls.promotes_by_role
    )
    return Wish(message.scene.platform, options, message.sent_at, message_id, replied)


async def served_groups(controls: GroupControls, group_ids: Sequence[str]) -> tuple[Group, ...]:
    """Leaves out those that the platform will not describe."""

    async def describe(group_id: str) -> Group | None:
        with contextlib.suppress(PlatformError):
            return await controls.describe(group_id)
        return None

    return tuple(filter(None, await asyncio.gather(*map(describe, group_ids))))


class Drafting:
    def __init__(self, channel: Channel, controls: GroupControls, verb: Verb, wish: Wish, group: Group) -> None:
        self._channel, self._controls, self._verb, self._group = channel, controls, verb, group
        self._wish, self._replied, self._operation = wish, wish.replied, OPERATIONS[verb]

    async def order(self) -> Order:
        """Raises CannotOrder, or a PlatformError."""
        takes = self._operation.takes
        lockdowns = Lockdowns(self._channel, self._wish.platform, self._controls)
        if self._verb is Verb.UNLOCK and not await lockdowns.is_on(self._group):
            raise CannotOrder("usage.not_locked")
        if rights := await self._controls.missing_rights(self._group, (self._verb,)):
            raise CannotOrder("operation.lacking", rights=Span(", ".join(rights)))
        role_id, role_name = await self._role() if takes("role") and self._controls.promotes_by_role else (None, None)
        order = Order(
            self._verb,
            self._group,
            seconds=self._seconds(self._option("duration"), *_SECONDS[self._verb]) if takes("duration") else None,
            users=await self._users() if takes("user") else {},
            message_ids=await self._purged() if takes("count") else self._pinned() if takes("message") else (),
            message_start=clipped(self._replied.text, 200) if takes("message") and self._replied else None,
            text=self._announcement() if takes("text") else None,
            role_id=role_id,
            role_name=role_name,
            # It is only ever shown, on the card and in the platform's own log.
            reason=self._channel.gate.judge.masker.text(self._option("reason")) or None,
        )
        # Among several targets, one that cannot be done is reported with the outcome, and holds up no other.
        if len(steps := order.steps()) == 1:
            await self._controls.check(steps[0])
        return order

    def _option(self, name: str) -> str:
        return self._wish.options.get(name, "").strip()

    async def _users(self) -> dict[str, str]:
        author, words = self._replied and self._replied.author, split_words(self._option("users"))
        users = {author.id: author.name} if author else {}
        if words and words[0].lower() == "joined":
            users, words = users | await self._newcomers(" ".join(words[1:])), []
        for word in [*split_words(self._option("user")), *words]:
            if not (user_id := read_id(word)):
                raise CannotOrder("usage.bad_id", value=word)
            users.setdefault(user_id, "")
        if not users:
            raise CannotOrder("usage.no_person" if self._replied else "usage.people")
        if len(users) > MOST_TARGETS:
            raise CannotOrder("usage.too_many", count=len(users), most=MOST_TARGETS)
        await self._fill_in_names(users)
        return users

    async def _newcomers(self, within: str) -> dict[str, str]:
        seconds, roster = self._seconds(within or "?", 0, 1, joins.KEEP_MS // 1000), self._channel.roster
        # A platform's times are whole seconds.
        platform, asked_ms = self._wish.platform, int(self._wish.asked_at * 1000)
        joined = await self._channel.store.joins.between(
            platform, self._group.id, asked_ms - 1000 * seconds, asked_ms + 1000
        )
        newcomers = {
            each.id: each.name
            for each in joined
            if roster.trust(platform, each.id) is Trust.GROUP_MEMBER and each.id not in roster.approvers(platform)
        }
        if not newcomers:
            raise CannotOrder("usage.nobody_joined")
        return newcomers

    async def _fill_in_names(self, users: dict[str, str]) -> None:
        """A name that is slow or refused is left out: the id is what counts."""
        unnamed = iter([user_id for user_id, name in users.items() if not name])

        async def look_up() -> None:
            for user_id in unnamed:
                with contextlib.suppress(PlatformError):
                    member = await self._controls.member(self._group, user_id)
                    users[user_id] = member.name if member else ""

        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                await asyncio.gather(*(look_up() for _ in range(_LOOKUPS_AT_ONCE)))

    def _seconds(self, typed: str, default: int, shortest: int, longest: int) -> int:
        seconds = read_duration(typed) if typed else default
        if seconds is None or not shortest <= seconds <= longest:
            limits = {"shortest": write_duration(shortest), "longest": write_duration(longest)}
            raise CannotOrder("usage.duration", value=typed, **limits)
        return seconds

    async def _role(self) -> tuple[str, str]:
        role_id = read_id(self._option("role"))
        if not (role_id and (name := await self._controls.role_name(self._group, role_id))):
            raise CannotOrder("usage.role")
        return role_id, name

    def _pinned(self) -> tuple[str]:
        if self._replied:
            return (self._replied.message_id,)
        if not (match := _MESSAGE.fullmatch(self._option("message"))):
            raise CannotOrder("usage.message")
        # Telegram numbers each chat's messages from 1, so the id in another chat's link is some other message here.
        if match[1] and f"/{self._group.chat_id.removeprefix('-100')}/" not in match[1]:
            raise CannotOrder("usage.other_chat")
        return (match[2],)

    async def _purged(self) -> tuple[str, ...]:
        count = int(read_id(self._option("count")) or 0)
        if not 1 <= count <= MOST_PURGED:
            raise CannotOrder("usage.count", most=MOST_PURGED)
        if not (message_ids := await self._controls.latest_messages(self._group, self._wish.message_id, count)):
            raise CannotOrder("usage.nothing_to_purge")
        return tuple(message_ids)

    def _announcement(self) -> str:
        if not 0 < units(text := self._option("text")) <= LONGEST_ANNOUNCEMENT:
            raise CannotOrder("usage.text", most=LONGEST_ANNOUNCEMENT)
        return text
