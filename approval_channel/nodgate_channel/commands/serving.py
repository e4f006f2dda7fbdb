"""Switching groups on and off."""

import contextlib
import dataclasses
import functools

from nodgate.scene import Scene, SceneKind
from nodgate_channel.adapter import Moved, PlatformError
from nodgate_channel.authority import Authority, NotAllowed, Refusal
from nodgate_channel.bot import Bot
from nodgate_channel.courier import Notice
from nodgate_channel.events import BotAdded, Press
from nodgate_channel.groups import Verb
from nodgate_channel.payloads import Payload
from nodgate_channel.requests import Command, Feature, Request, Typed, derived_id
from nodgate_channel.roster import Roster
from nodgate_channel.routing import private_chat
from nodgate_channel.view import Choice, Span, View
from nodgate_channel.words import NEW_LINE, Words

_ENABLE_BUTTON = "e"


class Serving:
    def __init__(self, roster: Roster, authority: Authority) -> None:
        self._roster, self._authority = roster, authority

    def feature(self) -> Feature:
        return Feature(
            commands=(
                Command("enable", functools.partial(self._typed, True), in_private=False),
                Command("disable", functools.partial(self._typed, False), in_private=False),
            ),
            buttons={_ENABLE_BUTTON: self._pressed},
            on_added=self._offer,
        )

    async def _typed(self, on: bool, request: Request, typed: Typed) -> None:
        actor, chat = self._authority.owner(request.scene, request.sender), typed.message.scene
        if chat.kind is SceneKind.PRIVATE:
            return await request.say("group.groups_only")
        if self._roster.is_approver_group(chat):
            return await request.say("group.is_approver_group")
        group = dataclasses.replace(chat, id=typed.message.server_id or chat.id)
        # A Discord channel may be listed by itself as well as by its server.
        for scene in (group,) if on else dict.fromkeys((group, chat)):
            await self._roster.serve(scene, on, actor)
        spans = request.words.spans("group.enabled" if on else "group.disabled", name=chat.name or group.id)
        return await request.show(View((*spans, *(await _lacking(request.bot, request.words, group.id) if on else ()))))

    async def _offer(self, bot: Bot, added: BotAdded) -> None:
        """Only an owner's own doing reaches them, or any stranger could fill their chat with offers."""
        group, adder = added.scene, added.sender
        if not adder or adder.id not in self._roster.owners(bot.platform) or self._roster.is_approver_group(group):
            return
        words = bot.phrasebook.words(self._roster.language(bot.platform, adder.id))
        name, lacking = group.name or group.id, await _lacking(bot, words, group.id)
        if group.id in self._roster.groups(bot.platform):
            view = View((*words.spans("group.enabled", name=name), *lacking))
        else:
            enable = Choice(words.text("choice.enable"), Payload(_ENABLE_BUTTON, (group.id,)).pack(), "yes")
            view = View((*words.spans("group.offer", name=name, id=group.id), *lacking), ((enable,),))
        await bot.courier.post(Notice(private_chat(bot.platform, adder.id), view), derived_id(added.event_id))

    async def _pressed(self, request: Request, _: Press, fields: tuple[str, ...]) -> None:
        actor, platform = self._authority.owner(request.scene, request.sender), request.scene.platform
        if len(fields) != 1 or not fields[0].removeprefix("-").isdigit() or request.scene.kind is not SceneKind.PRIVATE:
            raise NotAllowed(Refusal.WRONG_BUTTON)
        group_id = await _present_id(request.bot, self._roster.current_id(platform, fields[0]))
        await self._roster.serve(Scene(platform, SceneKind.GROUP, group_id), True, actor)
        await request.say("group.enabled", name=group_id)


async def _present_id(bot: Bot, group_id: str) -> str:
    """Giving the bot the rights that the offer named can turn a Telegram group into a supergroup."""
    try:
        if controls := bot.adapter.groups:
            await controls.describe(group_id)
    except PlatformError as error:
        return error.new_id if isinstance(error, Moved) else group_id
    return group_id


async def _lacking(bot: Bot, words: Words, group_id: str) -> list[Span]:
    controls = bot.adapter.groups
    # Only advice: each operation checks its own right again.
    with contextlib.suppress(PlatformError):
        if controls and (rights := await controls.missing_rights(await controls.describe(group_id), tuple(Verb))):
            return [NEW_LINE, *words.spans("group.lacking", rights=Span(", ".join(rights)))]
    return []
