"""The whole channel in the test's own process: real adapters and a real Redis, against loopback platforms."""

import asyncio
import contextlib
import itertools
import re

from nodgate.gate.judge import Judge
from nodgate.masking import Masker
from nodgate.model.call import Call, Risk
from nodgate.model.card import Status
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.store.audit import AuditQuery
from nodgate.tasks import Tasks
from nodgate_adapters.registry import PLATFORMS
from nodgate_bot.config import Config
from nodgate_bot.moderation.commands import add_operations
from nodgate_bot.service.channel import adapters_for
from nodgate_channel.channel import open_channel
from nodgate_channel.platform.adapter import Pace
from tests.loopback.discord import Discord
from tests.loopback.platform import eventually
from tests.loopback.service import merged
from tests.loopback.slack import Slack
from tests.loopback.telegram import Telegram

BINDINGS = {
    "python-telegram-bot": lambda: Telegram("python-telegram-bot"),
    "aiogram": lambda: Telegram("aiogram"),
    "discord.py": Discord,
}
# With those that have no group operations, no assistant and no mount.
CARD_BINDINGS = BINDINGS | {"slack-sdk": Slack}


def settings_for(*platforms):
    """An owner, an approver, a trusted member and a served group on each platform."""

    def each(role):
        return {platform.name: [getattr(platform, role)] for platform in platforms}

    people = {"owners": each("owner"), "trusted": each("trusted"), "groups": each("served_id")}
    people["groups"] = {name: ids for name, ids in people["groups"].items() if PLATFORMS[name].serves_groups}
    sections = {platform.name: platform.settings() for platform in platforms}
    return sections | people | {"im_approval": {"approver_ids": each("approver")}}


def on_call(platform):
    return {
        "im_approval": {"delivery": "approver_group", "approver_group_id": {platform.name: platform.approver_group}}
    }


def claimed_group(platform, number):
    """The scene, as a caller gives it, of a group that the bot is not in."""
    return {
        "platform": platform.name,
        "kind": "group",
        "id": f"C{number:010}" if platform.name == "slack" else str(number),
    }


def id_of(shown):
    """It ends a card's last line, and follows the word "card" in a reply."""
    ids = re.findall(r"(?m)(?:^| · )([2-9a-z]{8})$", shown.text)
    return ids[-1] if ids else re.search(r"[Cc]ard (\w{8})\b", shown.text)[1]


class Stage:
    def __init__(self, redis_url, platforms):
        self.redis_url, self.platforms = redis_url, platforms
        self.claims, self._numbers, self._running = [], itertools.count(), contextlib.AsyncExitStack()

    async def start(self, paced=False, consoles=(), extend=None, **settings):
        """Starts afresh on the same Redis. Unless `paced`, it sends at once and heeds only 429s. That may be a `Pace`.

        `extend` is given the channel and the configuration before the bots start."""
        await self.stop()
        config = Config.model_validate(merged(settings_for(*self.platforms), settings))
        adapters, judge = adapters_for(config), Judge(config, Masker(config.secrets()))
        for adapter in () if paced is True else adapters:
            adapter.pace = paced or Pace()
        opening = open_channel(self.redis_url, judge, config, adapters, consoles=consoles)
        self.channel = await self._running.enter_async_context(opening)
        self.gate, self.store = self.channel.gate, self.channel.store
        add_operations(self.channel)
        if extend:
            extend(self.channel, config)
        self.tasks = await self._running.enter_async_context(Tasks())
        self.serving = self.tasks.spawn(self.channel.serve_until(asyncio.Event(), self.claims.append))
        await eventually(lambda: all(bot.is_ready or bot.fault for bot in self.channel.bots.values()), "the bots", 30)
        for platform in self.platforms:
            await platform.connected()

    async def stop(self):
        await self._running.aclose()

    def call(self, tool="wipe_album", arguments=None, **fields):
        """By default a dangerous call of an API token's, unlike any other."""
        number = next(self._numbers)
        defaults = {"caller": "api:agent", "scene": Scene("api", SceneKind.SERVICE, "agent"), "risk": Risk.DANGEROUS}
        defaults |= {"requester": Sender("agent"), "trust": Trust.TRUSTED_MEMBER, "call_id": f"call-{number}"}
        return Call(tool, {"album": number} if arguments is None else arguments, **(defaults | fields))

    def from_chat(self, platform, user, chat):
        """The fields of a call that this person makes in this chat."""
        scene = Scene(platform.name, SceneKind.PRIVATE, user)
        if chat != user:
            scene = Scene(
                platform.name, SceneKind.GROUP, platform.served_id, None if chat == platform.served_id else chat
            )
        trust = self.channel.roster.trust(Account(platform.name, user))
        return {"caller": f"im:{platform.name}:{user}", "scene": scene, "requester": Sender(user), "trust": trust}

    def ask(self, *args, **fields):
        """A task that gives the call's final verdict."""

        async def until_decided(call):
            while (verdict := await self.gate.check(call)).decision == "pending":
                assert not self.gate.is_closed
            return verdict

        return self.tasks.spawn(until_decided(self.call(*args, **fields)))

    async def status(self, shown):
        return (await self.store.cards.get(id_of(shown))).status

    async def is_pending(self, shown):
        return await self.status(shown) is Status.PENDING

    async def audit(self, **query):
        return (await self.store.audit.page(AuditQuery(**query))).events

    async def settled_down(self):
        """Returns once nothing is left to send."""
        async with asyncio.timeout(15):
            for platform in self.platforms:
                while await self.store.outbox(platform.name).count():
                    await asyncio.sleep(0.01)


async def answer_to(platform, chat, acting):
    """The bot's next plain message in this chat, after the action."""
    seen = len(platform.shown)
    await acting

    def answers():
        return [shown for shown in platform.shown[seen:] if shown.chat == chat and not shown.payloads]

    return (await eventually(answers, f"an answer in {chat}"))[0].text


async def tell(platform, user, chat, name, /, **options):
    """Gives a command, and returns the bot's answer. The chat forbids reactions meanwhile, so it is in words."""
    platform.forbid_reactions(chat)
    answer = await answer_to(platform, chat, platform.command(user, chat, name, **options))
    platform.forbid_reactions(chat, False)
    return answer
