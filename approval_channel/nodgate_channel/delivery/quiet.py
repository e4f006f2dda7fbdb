"""The ways to reach one member of a group without a line that everyone there must read."""

import dataclasses
from collections.abc import Awaitable, Callable, Hashable
from enum import StrEnum

from cachetools import TTLCache

from nodgate.model.scene import Scene, SceneKind, Sender
from nodgate_channel.cards.words import Words
from nodgate_channel.delivery.gathering import Gatherings
from nodgate_channel.people.routing import private_chat
from nodgate_channel.platform.adapter import Adapter, OffersTalk, Refused, Whispers
from nodgate_channel.platform.view import Span, View


class ReplyWay(StrEnum):
    # Reactions to their message, which a group may forbid. Both are among the few that Telegram lets a bot use.
    SEEN = "\N{EYES}"
    SHRUG = "\N{SHRUG}"
    # In the group, for their eyes only.
    WHISPER = "whisper"
    # Telegram lets a bot write only to those who have started it, and on Discord people can forbid it.
    PRIVATE = "private"
    # As any other message.
    PUBLIC = "public"


# Each is tried once the one before it is refused.
AS_RECEIPT = (ReplyWay.SEEN, ReplyWay.WHISPER, ReplyWay.PRIVATE)
AS_WORDS = (ReplyWay.WHISPER, ReplyWay.PRIVATE, ReplyWay.SHRUG)
AS_REPLY = (ReplyWay.WHISPER, ReplyWay.PUBLIC)
_IN_WORDS = (ReplyWay.WHISPER, ReplyWay.PRIVATE)

# Gives False if each of those ways was refused.
Send = Callable[[View, tuple[ReplyWay, ...]], Awaitable[bool]]


class Repeats:
    """The same reply that queues up for one person goes once, with its count. A raid outruns a reaction for each."""

    def __init__(self, words: Words) -> None:
        self._words = words
        self._gatherings = Gatherings[str, tuple[View, Send]]()
        # Those whom no words have reached lately. Each try takes a turn from the group, and Telegram's are few.
        self._unreached = TTLCache[Hashable, bool](maxsize=10_000, ttl=300)

    async def send(self, whose: Hashable, notice_id: str, view: View, ways: tuple[ReplyWay, ...], send: Send) -> bool:
        async with self._gatherings.join((whose, view.spans, ways), notice_id, (view, send)) as gathering:
            if not gathering:
                return True
            ids = list(gathering.waiting)
            # The latest is the last to go out of date.
            latest, send_latest = gathering.waiting[ids[-1]]
            counted = dataclasses.replace(latest, spans=(*latest.spans, Span(f" (\u00d7{len(ids)})")))
            in_words = tuple(way for way in ways if way in _IN_WORDS)
            if ids[1:] and self._words.fits(counted.spans) and (whose, ways) not in self._unreached:
                if await send_latest(counted, in_words):
                    for each in ids:
                        gathering.waiting.pop(each, None)
                    return True
                self._unreached[whose, ways] = True
            return await send(view, ways)


def has_onlookers(scene: Scene, person: Sender) -> bool:
    """An anonymous admin speaks as the group itself, and can be answered only there."""
    return scene.kind is SceneKind.GROUP and not (person.is_anonymous and person.id == scene.id)


def open_ways(ways: tuple[ReplyWay, ...], adapter: Adapter, person: Sender, view: View) -> list[ReplyWay]:
    """Those of the quiet ones that are worth a request."""
    can_react = isinstance(adapter, OffersTalk) and view.reply_to is not None
    is_open = {
        ReplyWay.SEEN: can_react,
        ReplyWay.SHRUG: can_react,
        ReplyWay.WHISPER: isinstance(adapter, Whispers) and not person.is_anonymous,
        ReplyWay.PRIVATE: not person.is_anonymous,
    }
    return [way for way in ways if is_open.get(way)]


def lane_of(way: ReplyWay, group: Scene, person: Sender) -> Scene:
    """Where it is paced. Reactions go at a group's pace, but apart, so that a raid's do not hold up its cards."""
    if way is ReplyWay.PRIVATE:
        return private_chat(group.platform, person.id)
    return group if way is ReplyWay.WHISPER else dataclasses.replace(group, id=f"{group.id}:reactions")


async def reach(way: ReplyWay, adapter: Adapter, group: Scene, person: Sender, view: View, nonce: str) -> None:
    if way is ReplyWay.PRIVATE:
        await adapter.send(private_chat(group.platform, person.id), dataclasses.replace(view, reply_to=None), nonce)
    elif way is ReplyWay.WHISPER and isinstance(adapter, Whispers):
        await adapter.whisper(group, person.id, view)
    elif isinstance(adapter, OffersTalk) and view.reply_to:
        await adapter.talk.react(group, view.reply_to, way)
    else:
        raise Refused(f"{adapter.platform} has no {way.name.lower()}")
