"""What the handler of a command or a button is given."""

import dataclasses
import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nodgate.model.card import Via, derived_id
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, Sender
from nodgate.store.audit import event
from nodgate_channel.cards.words import Value, Words
from nodgate_channel.delivery.bot import Bot, Duty
from nodgate_channel.delivery.courier import Notice
from nodgate_channel.delivery.quiet import AS_RECEIPT, AS_REPLY, AS_WORDS, ReplyWay, has_onlookers
from nodgate_channel.people.authority import NotAllowed, actor_at
from nodgate_channel.platform.events import BotAdded, Message, Press, Respond
from nodgate_channel.platform.view import View

# Punctuation may end the name, as in `/stop_all!`, and then counts among the words after it.
_TYPED = re.compile(r"(\w+)(?:@(\w+))?(?:(?:\s+|(?=[!?.,:]++(?!\S)|[\uff01\uff0c\u3002]))(.*))?", re.DOTALL)
# These only show or only stop, so no words make them wrong, and none may hold a stop up. /start reads its own.
_UNCHANGED_BY_WORDS = frozenset(
    ("stop_all", "cancel", "start", "help", "whoami", "pending", "status", "audit", "members", "tasks", "console")
)
_REPLY_KEEPS_SECONDS, _SAME_LINE_SECONDS = 120.0, 300.0
# Time for as many as a group may have waiting, at Telegram's pace, each from another member.
_RECEIPT_KEEPS_SECONDS = 3600.0


def split_command(text: str, prefix: str, bot_name: str | None) -> tuple[str, str] | None:
    """A typed command's name and the rest of its text. None for other text, and for another bot's command."""
    match = _TYPED.fullmatch(text.removeprefix(prefix).rstrip()) if text.startswith(prefix) else None
    if not match or (match[2] and match[2].lower() != (bot_name or "").lower()):
        return None
    return match[1].lower(), match[3] or ""


def looks_like_command(text: str, prefix: str) -> bool:
    """Whichever bot it is for."""
    return text.startswith(prefix) and _TYPED.fullmatch(text.removeprefix(prefix).rstrip()) is not None


@dataclass(slots=True)
class Request:
    bot: Bot
    # As the gate counts it.
    scene: Scene
    sender: Sender
    is_served: bool
    # The same each time that the event is handled.
    id: str
    respond: Respond | None
    words: Words
    message_id: str | None = None
    is_from_approver: bool = False

    @property
    def account(self) -> Account:
        return Account(self.scene.platform, self.sender.id)

    async def show(self, view: View, *, public: bool = False) -> None:
        """Answers, privately where the platform allows, unless `public`."""
        is_plain = not (view.buttons or view.menu or view.attachment or view.wants_reply)
        is_quiet = is_plain and not (public or self.is_from_approver)
        await self._answer(view, AS_REPLY if is_quiet else (), public=public)

    async def acknowledge(self, view: View, *, while_pending: str | None = None) -> None:
        """Shows that the request was taken, with no line in a served group. A reaction may stand for the words."""
        await self._answer(view, AS_RECEIPT, while_pending=while_pending)

    async def whisper(self, view: View, *, while_pending: str | None = None, true_for: float | None = None) -> None:
        """Answers with words that, in a served group, only the sender sees. `true_for` is in seconds."""
        await self._answer(view, AS_WORDS, while_pending=while_pending, true_for=true_for)

    async def _answer(
        self,
        view: View,
        ways: tuple[ReplyWay, ...],
        *,
        public: bool = False,
        while_pending: str | None = None,
        true_for: float | None = None,
    ) -> None:
        respond, self.respond = self.respond, None
        if respond:
            return await respond(view, public=public)
        longest = _RECEIPT_KEEPS_SECONDS if ways == AS_RECEIPT else _REPLY_KEEPS_SECONDS
        keeps = true_for if public or self.is_from_approver else min(true_for or math.inf, longest)
        notice = Notice(
            self.scene,
            dataclasses.replace(view, reply_to=self.message_id),
            is_urgent=self.is_from_approver,
            stale_at=time.time() + keeps if keeps else None,
            only_for=self.sender,
            ways=ways if self.is_served else (),
            while_pending=while_pending,
        )
        # Someone who writes as a channel can be answered only in public, so the group hears the same words seldom.
        is_rationed = notice.ways and self.sender.is_anonymous and has_onlookers(self.scene, self.sender)
        cause = f"{self.scene.key} {time.time() // _SAME_LINE_SECONDS}" if is_rationed else self.id
        return await self.bot.courier.post(notice, derived_id(cause, view.text))

    def refusal_event(self, refused: NotAllowed) -> dict[str, Any]:
        about = event(
            "settlement_refused", "refused", refused.refusal, scene=self.scene, card_id=refused.card_id, routine=True
        )
        return about | {"actor_id": actor_at(self.scene, self.sender, Via.DM).id}

    async def say(self, key: str, /, **values: Value) -> None:
        await self.show(self.words.view(key, **values))


class Typed(NamedTuple):
    """A command's arguments: `text` if it was typed, or `message.options` if it was a slash command."""

    message: Message
    text: str

    def option(self, name: str) -> str:
        """For a command with one argument."""
        return self.message.options.get(name, self.text).strip()


class Parameter(NamedTuple):
    name: str
    kind: Literal["text", "user", "role", "card"] = "text"
    required: bool = False


@dataclass(frozen=True, slots=True)
class Command:
    """The catalogue describes it and its parameters."""

    name: str
    handle: Callable[[Request, Typed], Awaitable[None]]
    parameters: tuple[Parameter, ...] = ()
    in_private: bool = True
    in_groups: bool = True
    # Handled at once, not after the sender's earlier commands.
    is_urgent: bool = False
    # Never for one that can raise a card, which its sender could then approve as themselves.
    takes_anonymous: bool = False
    # What was typed must outlive a crash exactly, so it is stored unmasked until it is handled.
    runs_its_text: bool = False
    # For a command of the user's own, which no catalogue knows.
    description: str | None = None
    # It is in the menu of a served group's members, and not only in that of its moderators.
    for_members: bool = False
    # It is given in reply to a message, or from that message's menu where the platform has one.
    is_about_a_message: bool = False

    def would_drop(self, text: str) -> bool:
        """Whether it would act as if these words after its name had not been typed."""
        return bool(text.strip(" !.\uff01\u3002")) and not self.parameters and self.name not in _UNCHANGED_BY_WORDS

    def described(self, words: Words) -> str:
        return self.description or words.text(f"command.{self.name}")


@dataclass(frozen=True, slots=True)
class Feature:
    """Something that the bots do. Each handler may run again after a crash."""

    commands: tuple[Command, ...] = ()
    # By payload kind. Each is given the payload's fields.
    buttons: Mapping[str, Callable[[Request, Press, tuple[str, ...]], Awaitable[None]]] = field(default_factory=dict)
    # Given each reply that is not a command, from an approver, and an owner's private words that no assistant hears.
    on_reply: Callable[[Request, Message], Awaitable[None]] | None = None
    # Given each message with `speech` that is no command. It is not stored first, so this must store it and return.
    on_speech: Callable[[Request, Message], Awaitable[None]] | None = None
    on_added: Callable[[Bot, BotAdded], Awaitable[None]] | None = None
    # Runs, until cancelled, while this replica holds the bot's lease.
    duty: Duty | None = None
