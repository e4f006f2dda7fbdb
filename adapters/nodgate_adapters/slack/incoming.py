"""Slack's payloads as neutral events, from the data that each carries."""

import json
import re
from collections.abc import Collection
from typing import NamedTuple

from nodgate.model.card import read_id
from nodgate.model.scene import Scene, SceneKind, Sender
from nodgate_adapters.slack.api import InstalledBot, Json
from nodgate_adapters.slack.manifest import COMMAND
from nodgate_channel.platform.events import Message, RepliedTo

PLATFORM = "slack"
# Between the workspace and the id of someone from another one.
FOREIGN_MARK = ":"
# For words that are addressed to the bot and name no command, so that their sender is told so.
_UNKNOWN = "unknown"
# People type a command bare, or after a slash or whatever prefix their other chats have.
_TYPED = re.compile(
    rf"(?P<prefix>{COMMAND}\s+|[^\w\s`>\"'\u2018\u201c]{{1,3}})?(?P<name>\w+)(?:(?:\s+|[!?.,:]+(?!\S))(?P<rest>.*))?",
    re.DOTALL | re.IGNORECASE,
)
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
# An id that is copied from a card comes with its formatting.
_COPIED_ID = re.compile(r"\A`(\w+)`")
_ABOUT_A_CARD = ("approve", "edit", "revise")
# Slack takes no slash command in a thread. These are no words, but for the denial, which is the safe reading.
_NEVER_PROSE = ("deny", "stop_all", "resume_all", "whoami", "oncall")
_QUOTED_OR_CODE = ("`", ">")
_SAID_BY_PEOPLE = (None, "thread_broadcast", "file_share", "me_message")


class EventSource(NamedTuple):
    """Who acted, and where."""

    user_id: str
    # Their own workspace.
    team_id: str | None
    channel: str
    thread_ts: str | None = None
    # Whether the channel is this person's private chat with the bot.
    is_private: bool = False

    def is_foreign(self, bot: InstalledBot) -> bool:
        return self.team_id != bot.team_id

    def sender(self, bot: InstalledBot, name: str) -> Sender:
        """Someone from another workspace gets an id that no setting can hold, and that no user group has."""
        workspace = (self.team_id or "?") + FOREIGN_MARK if self.is_foreign(bot) else ""
        return Sender(workspace + self.user_id, name)

    def scene(self, sender: Sender) -> Scene:
        if self.is_private:
            return Scene(PLATFORM, SceneKind.PRIVATE, sender.id, name=sender.name)
        return Scene(PLATFORM, SceneKind.GROUP, self.channel, self.thread_ts)


class Pressed(NamedTuple):
    """A press on a message, which a form carries until it is submitted."""

    source: EventSource
    payload: str
    message_id: str | None

    def as_metadata(self) -> str:
        return json.dumps([self.payload, self.message_id, *self.source[2:]])

    @classmethod
    def of_form(cls, submission: Json) -> "Pressed":
        payload, message_id, *place = json.loads(submission["view"]["private_metadata"])
        return cls(EventSource(*_presser(submission), *place), payload, message_id)

    @classmethod
    def of_action(cls, press: Json, payload: str) -> "Pressed":
        container = press["container"]
        channel, ts = container["channel_id"], container["message_ts"]
        thread_ts = container.get("thread_ts") or press.get("message", {}).get("thread_ts")
        is_posted = container["type"] == "message" and not container.get("is_ephemeral")
        # A message that has replies is its own thread's parent. The bot can post in no direct chat but its own.
        source = EventSource(
            *_presser(press), channel, thread_ts if thread_ts != ts else None, is_posted and is_dm(channel)
        )
        return cls(source, payload, ts if is_posted else None)


def _presser(interaction: Json) -> tuple[str, str | None]:
    # The payload's own `team` is the app's, whoever pressed.
    return interaction["user"]["id"], interaction["user"].get("team_id")


def is_dm(channel: str) -> bool:
    return channel.startswith("D")


def speaker(delivery: Json, bot: InstalledBot) -> EventSource | None:
    """None for all but a person's new message to the bot."""
    event = delivery["event"]
    is_private = event["type"] == "message" and event.get("channel_type") == "im"
    is_to_bot = is_private or (event["type"] == "app_mention" and not is_dm(event["channel"]))
    if not is_to_bot or event.get("subtype") not in _SAID_BY_PEOPLE or event.get("user") in (None, bot.user_id):
        return None
    # In a shared channel, the outer id may be either side's.
    may_be_shared = delivery.get("is_ext_shared_channel", not is_private)
    own_team = event.get("user_team") or event.get("team") or (None if may_be_shared else delivery.get("team_id"))
    thread_ts = event.get("thread_ts")
    return EventSource(
        event["user"], own_team, event["channel"], thread_ts if thread_ts != event["ts"] else None, is_private
    )


def as_typed(text: str) -> str:
    """Slack wraps links and mentions in angle brackets, and escapes the brackets that were typed."""
    return _MARKUP.sub(_unwrapped, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _unwrapped(found: re.Match[str]) -> str:
    target, label = found[1], found[2]
    if target.startswith(("@", "#", "!")):
        return f"{'#' if target[0] == '#' else '@'}{(label or target[1:]).removeprefix('@')}"
    # An address that was typed with no scheme has been given one.
    if label and (target.endswith(label) or target.startswith("tel:")):
        return label
    return f"{label} ({target})" if label else target


def command_in(
    text: str, names: Collection[str], *, is_reply: bool = False, is_private: bool = False
) -> tuple[str | None, str]:
    """A command's name and the words after it, or else None and the whole text."""
    typed = _TYPED.fullmatch(text)
    if not (typed and typed["name"].lower() in names):
        # Plain words in private may be meant for a question.
        is_prose = is_reply or (is_private and not text.startswith("/"))
        return None if is_prose else _UNKNOWN, text
    name, rest = typed["name"].lower(), _COPIED_ID.sub(r"\1", (typed["rest"] or "").strip())
    if is_reply and not typed["prefix"] and _may_be_prose(name, rest, is_private):
        return None, text
    return name, rest


def _may_be_prose(name: str, rest: str, is_private: bool) -> bool:
    """Of a reply, which may be a note, as "edit the tests first" is, or in private a question's answer, as "start"."""
    first = rest.split()[0] if rest else ""
    if name in _NEVER_PROSE or (read_id(first) and not first.isalpha()):
        return False
    if name in _ABOUT_A_CARD:
        return bool(rest)
    return is_private or bool(rest)


def said(
    event: Json, source: EventSource, sender: Sender, language: str | None, bot: InstalledBot, names: Collection[str]
) -> Message | None:
    """None if it only speaks of the bot."""
    mention = re.match(rf"\s*<@{bot.user_id}(?:\|[^<>]*)?>[\s:,]*", event.get("text", ""))
    if not (mention or source.is_private):
        return None
    text = as_typed(event.get("text", "")[mention.end() if mention else 0 :])
    # Any thread in a private chat may be under a card. In a channel, it may be the place where cards go.
    is_reply = bool(source.thread_ts) and event.get("parent_user_id", bot.user_id) == bot.user_id
    command, rest = command_in(text or "help", names, is_reply=is_reply, is_private=source.is_private)
    is_passed_on = any(each.get("is_share") for each in event.get("attachments", ()))
    is_own = not (is_passed_on or any(map(event.get, ("edited", "bot_id", "app_id", "files"))))
    return Message(
        # A redelivery, and a second event about the same message, have these too.
        f"{source.channel}:{event['ts']}",
        source.scene(sender),
        sender,
        rest,
        float(event["ts"]),
        # The answer goes to the thread, if there is one, and starts none.
        message_id=source.thread_ts,
        reply_to=RepliedTo(source.thread_ts) if source.thread_ts and is_reply else None,
        second_hand=not is_own or text.startswith(_QUOTED_OR_CODE),
        command=command,
        language=language,
    )
