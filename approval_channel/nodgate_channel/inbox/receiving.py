"""Takes one bot's events to their handlers. A press is handled at once, and anything slower is stored first."""

import asyncio
import contextlib
import dataclasses
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence

import structlog

from nodgate.gate.deciding import Gate
from nodgate.model.card import derived_id
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.quick_json import encode
from nodgate.store import StoreUnavailable, persistently
from nodgate.store.errors import NotSafeYet
from nodgate.tasks import Tasks
from nodgate_channel.cards.visible import clipped, visible
from nodgate_channel.delivery.bot import Bot
from nodgate_channel.inbox.menus import as_meant, menu
from nodgate_channel.inbox.requests import Feature, Request, Typed, split_command
from nodgate_channel.people.authority import Authority, NotAllowed, Refusal, require_own
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.routing import TERMINAL
from nodgate_channel.platform.adapter import CommandSpec
from nodgate_channel.platform.events import (
    BotAdded,
    Event,
    GroupMoved,
    MemberJoined,
    Message,
    NotStored,
    Press,
    Respond,
    as_sent,
    quoting_no_secret,
    read_event,
    stored_event,
)
from nodgate_channel.platform.view import Payload

log = structlog.get_logger()

_MOST_COMMANDS_A_MINUTE = 30
_MENU_SECONDS = 5
_SEARCHED_BY_ID, _SEARCHED_BY_TOOL = 5000, 40


class CommandLimit:
    """Keeps a stranger from filling the journal with commands."""

    def __init__(self, roster: Roster, authority: Authority) -> None:
        self._roster, self._authority = roster, authority
        self._told: set[Account] = set()
        self._minute, self._sent_this_minute = 0, Counter[Account]()

    async def admits(self, message: Message) -> bool:
        account = message.account
        is_staff = self._roster.trust(account) is not Trust.GROUP_MEMBER
        if is_staff or self._roster.is_in_a_team(account) or message.scene == TERMINAL:
            return True
        if self._minute != (minute := int(time.monotonic() // 60)):
            self._minute, self._sent_this_minute, self._told = minute, Counter(), set()
        self._sent_this_minute[account] += 1
        is_within = self._sent_this_minute[account] <= _MOST_COMMANDS_A_MINUTE
        # Only its platform knows a moderator, so that is asked last.
        return is_within or await self._authority.is_in_any_team(account)

    async def refuse(self, request: Request) -> None:
        """Once a minute, unless the platform waits for an answer to each."""
        if request.respond or request.account not in self._told:
            await request.whisper(request.words.view("refusal.too_fast"))
            self._told.add(request.account)


class BotInbox:
    def __init__(
        self, bot: Bot, gate: Gate, roster: Roster, authority: Authority, features: Sequence[Feature], tasks: Tasks
    ) -> None:
        self._bot, self._gate, self._roster, self._tasks = bot, gate, roster, tasks
        self._store = gate.store
        self._authority = authority
        self.use(features)
        self._journal = self._store.journal(f"inbox:{bot.platform}")
        self._in_hand: set[str] = set()
        self._last_from: dict[str, asyncio.Task[None]] = {}
        self._limit = CommandLimit(roster, authority)

    def use(self, features: Sequence[Feature]) -> None:
        self._features = features
        self._commands = {command.name: command for feature in features for command in feature.commands}
        self._buttons = {kind: handle for feature in features for kind, handle in feature.buttons.items()}

    def menu(self) -> list[CommandSpec]:
        return menu(self._commands.values(), self._bot.words, self._roster, self._bot.platform)

    async def keep_menu_current(self) -> None:
        """It depends on which groups are served and which get cards, and both change while the bot runs."""
        while True:
            if (current := self.menu()) != self._bot.commands:
                self._bot.replace_commands(current)
            await asyncio.sleep(_MENU_SECONDS)

    async def receive(self, event: Event, respond: Respond | None = None) -> None:
        event = quoting_no_secret(as_meant(event, self._bot.words.prefix)) if isinstance(event, Message) else event
        try:
            if isinstance(event, Message) and event.speech and not self._command_in(event):
                await self._pass_speech_on(event)
            match event:
                case Press():
                    await self._press(event, respond)
                case MemberJoined():
                    await self._store.joins.add(
                        event.platform, event.group_id, event.member, int(event.joined_at * 1000)
                    )
                case GroupMoved():
                    await self._roster.follow_move(event.platform, event.old_id, event.new_id)
                case Message() if not self._is_for_us(event):
                    pass
                case Message() if not await self._limit.admits(event):
                    request_id = derived_id(self._bot.platform, event.event_id)
                    await self._limit.refuse(self._request(event, request_id, respond))
                case _:
                    if await self._journal.add(event.event_id, encode(stored_event(self._to_store(event)))):
                        self._start(event, respond)
        except StoreUnavailable as error:
            raise NotStored from error

    async def resume(self) -> None:
        """Handles what was stored and never finished, by this replica or one that died."""
        while True:
            stored = await persistently(self._journal.unfinished)
            left = [read_event(stored[each]) for each in stored.keys() - self._in_hand]
            for event in sorted(left, key=as_sent):
                self._start(event, None)
            await asyncio.sleep(30)

    async def suggest_cards(self, scene: Scene, sender: Sender, typed: str) -> list[tuple[str, str]]:
        suggestions = []
        with contextlib.suppress(NotAllowed, StoreUnavailable):
            sight = await self._authority.sight(scene, sender, may_be_stale=True)
            ids = await sight.pending_ids(self._store.cards, _SEARCHED_BY_ID)
            ids.sort(key=lambda card_id: not card_id.startswith(typed.strip().lower()))
            for card in filter(None, await asyncio.gather(*map(self._store.cards.recent, ids[:_SEARCHED_BY_TOOL]))):
                label = clipped(f"{card.id} {visible(card.question.tool)}", 100)
                if typed.strip().lower() in label.lower() and self._authority.could_deny(card, sight, scene, sender):
                    suggestions.append((card.id, label))
        return suggestions[:25]

    async def _pass_speech_on(self, message: Message) -> None:
        request = self._request(message, derived_id(self._bot.platform, message.event_id), None)
        for on_speech in [feature.on_speech for feature in self._features if feature.on_speech]:
            await on_speech(request, message)

    def _command_in(self, message: Message) -> tuple[str, str] | None:
        if message.command:
            return message.command, message.text
        # A deep link always sends /start.
        prefix = "/" if message.text.startswith("/start") else self._bot.words.prefix
        return split_command(message.text, prefix, self._bot.adapter.username)

    def _to_store(self, event: Message | BotAdded) -> Message | BotAdded:
        """Masked, but for a command that runs what was typed."""
        if isinstance(event, BotAdded):
            return event
        command, mask = self._commands.get((self._command_in(event) or ("", ""))[0]), self._gate.masker.text
        if command and command.runs_its_text:
            return event
        options = {name: mask(value) for name, value in event.options.items()}
        with_ids = event.text_with_ids and mask(event.text_with_ids)
        return dataclasses.replace(event, text=mask(event.text), text_with_ids=with_ids, options=options, speech=None)

    def _is_for_us(self, message: Message) -> bool:
        if command := self._command_in(message):
            return command[0] in self._commands or message.scene.kind is SceneKind.PRIVATE or bool(message.command)
        if message.reply_to is None:
            if self._bot.words.dialect.has_bare_commands:
                return message.scene.kind is SceneKind.PRIVATE
            # With no assistant to hear them, an owner's words can only be meant for a question.
            is_unheard = not (message.speech or message.second_hand) and message.scene.kind is SceneKind.PRIVATE
            return is_unheard and self._roster.is_owner(message.account)
        # A trusted member answers their own confirmations.
        is_trusted = self._roster.trust(message.account) is not Trust.GROUP_MEMBER
        return is_trusted or self._roster.might_answer(message.account, message.scene)

    def _request(self, event: Message | Press, request_id: str, respond: Respond | None) -> Request:
        served = self._roster.served(event.scene)
        account = Account(self._bot.platform, event.sender.id)
        return Request(
            *(self._bot, served or event.scene, event.sender, bool(served), request_id, respond),
            words=self._bot.phrasebook.words(event.language or self._roster.language(account)),
            message_id=event.message_id,
            is_from_approver=self._roster.is_in_a_team(account),
        )

    async def _press(self, press: Press, respond: Respond | None) -> None:
        request = self._request(press, f"{press.payload}:{press.sender.id}", respond)
        payload = Payload.unpack(press.payload)
        try:
            async with self._answering(request):
                if payload.kind not in self._buttons:
                    raise NotAllowed(Refusal.WRONG_BUTTON)
                await self._buttons[payload.kind](request, press, payload.fields)
            await self._roster.learn_language(request.account, press.language)
            await self._roster.learn_name(request.account, request.sender.name)
        except StoreUnavailable:
            # They are told that it did not count, so it must not count later.
            if request.respond:
                await request.say("refusal.store_unavailable")

    def _start(self, event: Message | BotAdded, respond: Respond | None) -> None:
        self._in_hand.add(event.event_id)
        named = self._command_in(event) if isinstance(event, Message) else None
        command = self._commands.get(named[0]) if named else None
        if not (command and event.sender) or command.is_urgent:
            self._tasks.spawn(self._work(event, respond, None))
            return
        sender_id = event.sender.id
        task = self._last_from[sender_id] = self._tasks.spawn(
            self._work(event, respond, self._last_from.get(sender_id))
        )
        task.add_done_callback(lambda _: self._last_from.get(sender_id) is task and self._last_from.pop(sender_id))

    async def _work(self, event: Message | BotAdded, respond: Respond | None, after: asyncio.Task[None] | None) -> None:
        try:
            if after:
                await asyncio.wait([after])
            if isinstance(event, Message):
                request = self._request(event, derived_id(self._bot.platform, event.event_id), respond)
                await persistently(lambda: self._handle(request, event))
            else:
                for on_added in [feature.on_added for feature in self._features if feature.on_added]:
                    await persistently(lambda: on_added(self._bot, event))  # noqa: B023
        except Exception:
            log.exception("an event could not be handled", platform=self._bot.platform)
        except asyncio.CancelledError:
            self._in_hand.discard(event.event_id)
            raise
        await persistently(lambda: self._journal.finish(event.event_id))
        self._in_hand.discard(event.event_id)

    async def _handle(self, request: Request, message: Message) -> None:
        async with self._answering(request):
            if not (named := self._command_in(message)):
                for on_reply in [feature.on_reply for feature in self._features if feature.on_reply]:
                    await on_reply(request, message)
            elif command := self._commands.get(named[0]):
                if message.second_hand or not command.takes_anonymous:
                    require_own(message)
                if command.would_drop(named[1]):
                    await request.say("refusal.more_words", command=request.words.prefix + command.name)
                else:
                    await command.handle(request, Typed(message, named[1]))
            else:
                await request.say("refusal.unknown_command")
        await self._roster.learn_language(request.account, message.language)
        await self._roster.learn_name(request.account, request.sender.name)

    @contextlib.asynccontextmanager
    async def _answering(self, request: Request) -> AsyncIterator[None]:
        try:
            yield
        except NotAllowed as refused:
            self._store.audit.add(request.refusal_event(refused))
            await request.say(f"refusal.{refused.refusal}")
        except NotSafeYet:
            # It has taken effect, so it must be neither repeated nor called unrecorded.
            await request.say("switch.not_safe")
        except StoreUnavailable:
            raise
        except Exception:
            log.exception("a handler failed", platform=self._bot.platform)
            await request.say("refusal.failed")
