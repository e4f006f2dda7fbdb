"""`/report` and the operations' commands: in a served group, in its moderators' chat, and in private for an owner."""

import asyncio
import contextlib
import dataclasses
import functools
import json
from dataclasses import dataclass

from pydantic import TypeAdapter

from nodgate.model.bulk import Item, Quoted
from nodgate.model.call import Call, Risk
from nodgate.model.card import derived_id
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind
from nodgate.quick_json import encode
from nodgate.store import persistently
from nodgate.verdict import Reason
from nodgate_bot.moderation.assembling import BulkAssembler
from nodgate_bot.moderation.buttons import BulkButtons, PressedOrders, Undo, bulk_feature, undo_feature
from nodgate_bot.moderation.gathering import Gatherer
from nodgate_bot.moderation.jobs import REPORT, BulkOrder, OrderRow
from nodgate_bot.moderation.keeping import ReportKeeper
from nodgate_bot.moderation.orders.drafting import CannotOrder, OrderDrafter, served_groups, typed_operation
from nodgate_bot.moderation.orders.order import OPERATIONS, Order, Posted
from nodgate_bot.moderation.orders.performing import Performer
from nodgate_bot.moderation.running import COLLECT_SECONDS, RESCAN_SECONDS, OrderRunner
from nodgate_bot.moderation.starting import OrderStarter, is_stale, tell_of_keeping
from nodgate_bot.moderation.telling import Teller, command_name
from nodgate_bot.moderation.timers import BanTimers
from nodgate_channel.cards.visible import clipped, visible
from nodgate_channel.channel import Channel
from nodgate_channel.delivery.bot import Bot
from nodgate_channel.delivery.courier import Notice
from nodgate_channel.inbox.requests import Command, Feature, Parameter, Request, Typed
from nodgate_channel.people.routing import private_chat
from nodgate_channel.platform.adapter import PlatformError
from nodgate_channel.platform.events import Message, Press
from nodgate_channel.platform.groups import Group, GroupControls, Verb
from nodgate_channel.platform.view import Choice, Payload, View, in_few_rows

_OFFER_BUTTON, _OFFER_MS, _MOST_OFFERED = "o", 3_600_000, 25
_HELD_BACK = (Reason.COOLDOWN_HIT, Reason.SCENE_CAP)
# Of a reported message on its card, of its start in the call's arguments, and of the reporter's reason.
_LONGEST_TEXT, _LONGEST_START, _LONGEST_REASON = 600, 80, 200


@dataclass(frozen=True, slots=True)
class OwnersChoice:
    """A command that its sender can still ask with a button: in a group to be picked, or as it was held back."""

    verb: Verb
    message: Message
    text: str
    groups: tuple[Group, ...]
    order: Order | None = None


@dataclass(frozen=True, slots=True)
class Pick:
    """A pressed offer, which is in the store until the runner has it."""

    id: str
    offer: OwnersChoice
    group: Group
    scene: Scene
    language: str


_OFFER, _PICK = TypeAdapter(OwnersChoice), TypeAdapter(Pick)


def add_operations(channel: Channel) -> None:
    undoing, lists = dict[str, Undo](), dict[str, BulkButtons]()
    for bot in channel.bots.values():
        if controls := bot.adapter.groups:
            operations = _Operations(channel, bot, controls)
            undoing[bot.platform], lists[bot.platform] = operations.undo, operations.bulk_buttons
            channel.features[bot.platform] += operations.features()
        channel.features[bot.platform] += [undo_feature(channel, undoing), bulk_feature(channel, lists)]


class _Operations:
    """Of one bot."""

    def __init__(self, channel: Channel, bot: Bot, controls: GroupControls) -> None:
        self._channel = channel
        self._roster = channel.roster
        self._bot = bot
        self._controls = controls
        performer = Performer(channel, bot.platform, controls)
        keeper, teller = ReportKeeper(channel, bot.platform, controls), Teller(channel.store, channel.roster, bot)
        self._runner = OrderRunner(channel, bot, performer, keeper, teller)
        assembler = BulkAssembler(channel, bot.platform, controls, performer)
        gatherer = Gatherer(channel, bot.platform, keeper, self._runner, assembler, teller)
        self._starter = OrderStarter(channel, self._runner, keeper, gatherer, teller)
        self._reports = Feature((_ReportCommand(channel, self._starter, assembler, keeper).command,), duty=gatherer.run)
        orders = PressedOrders(channel, self._starter)
        self.undo = Undo(performer, orders)
        self.bulk_buttons = BulkButtons(self._runner, keeper, performer.lockdowns, orders)
        self._timers = BanTimers(channel, bot, controls)
        self._picks = channel.store.journal(f"picks:{bot.platform}")
        self._following: set[str] = set()
        self._was_picked = asyncio.Event()

    def features(self) -> list[Feature]:
        commands = [
            Command(
                verb,
                functools.partial(self._typed, verb),
                operation.parameters,
                runs_its_text=operation.takes("text"),
                for_members=verb in (Verb.BAN, Verb.MUTE, Verb.KICK),
            )
            for verb, operation in OPERATIONS.items()
        ]
        members = Command("members", self._list_members, in_private=False, takes_anonymous=True)
        offers = Feature(buttons={_OFFER_BUTTON: self._picked}, duty=self._take_picks)
        timers = [] if self._controls.has_timed_bans else [Feature(duty=self._timers.run)]
        return [self._reports, Feature((*commands, members), duty=self._runner.resume), offers, *timers]

    async def _typed(self, verb: Verb, request: Request, typed: Typed) -> None:
        if is_stale(typed.message, self._channel.gate.judge.settings):
            stale = request.words.view("operation.stale", command=command_name(verb, request.words))
            return await request.whisper(stale)
        if request.scene.kind is SceneKind.PRIVATE or self._roster.moderated_from(request.scene):
            return await self._offer_groups(verb, request, typed)
        if group := await self._group_here(request, typed.message):
            await self._ask(verb, request, typed, group)
        return None

    async def _group_here(self, request: Request, message: Message) -> Group | None:
        chat = message.scene
        if not request.is_served:
            await request.say("group.is_approver_group" if self._roster.is_approver_group(chat) else "group.not_served")
            return None
        return Group.of(chat)

    async def _ask(self, verb: Verb, request: Request, typed: Typed, group: Group) -> None:
        command = command_name(verb, request.words)
        try:
            if group.id != group.chat_id != typed.message.scene.id and not OPERATIONS[verb].takes("user"):
                # Nobody chose this channel of the server, so the card must name it.
                group = await self._controls.describe(group.chat_id)
            asked = typed_operation(verb, typed, group, self._controls)
            order = await OrderDrafter(self._channel, self._controls, verb, asked, group).order()
        except CannotOrder as refusal:
            return await request.whisper(request.words.view(refusal.key, command=command, **refusal.values))
        except PlatformError as error:
            return await request.whisper(
                request.words.view("operation.platform_said", command=command, error=str(error))
            )
        verdict = await self._starter.start(order, request)
        if verdict is not None and verdict.reason in _HELD_BACK and request.is_served and self._is_owner(request):
            heading = request.words.view("operation.offer", command=command, group=group.name or group.id)
            offer = await self._offer(request, OwnersChoice(verb, typed.message, typed.text, (group,), order), heading)
            owner = private_chat(self._bot.platform, request.sender.id)
            await self._bot.courier.post(Notice(owner, offer), derived_id(request.id, "offer"))
        return None

    async def _offer_groups(self, verb: Verb, request: Request, typed: Typed) -> None:
        if request.scene.kind is SceneKind.PRIVATE and not self._is_owner(request):
            return await request.say("operation.private_is_for_owners")
        served = (await self._groups_for(request))[:_MOST_OFFERED]
        if not (groups := await served_groups(self._controls, served)):
            return await request.say("operation.no_groups")
        if len(served) == 1:
            return await self._ask(verb, request, typed, groups[0])
        heading = request.words.view("operation.pick_group")
        return await request.show(
            await self._offer(request, OwnersChoice(verb, typed.message, typed.text, groups), heading)
        )

    async def _groups_for(self, request: Request) -> list[str]:
        """Those about which this person may ask from here, which is none of them. Raises NotAllowed."""
        if request.scene.kind is not SceneKind.PRIVATE:
            return await self._channel.authority.groups_for(request.scene, request.sender)
        self._channel.authority.owner(request.scene, request.sender)
        return self._roster.groups(self._bot.platform)

    async def _offer(self, request: Request, offer: OwnersChoice, heading: View) -> View:
        await self._channel.store.memos.put(f"offer:{request.id}", encode(offer), _OFFER_MS)
        labels = [clipped(visible(group.name) or group.id, 60) for group in offer.groups]
        choices = [
            Choice(label, Payload(_OFFER_BUTTON, (request.id, str(number))).pack())
            for number, label in enumerate([request.words.text("operation.ask_here")] if offer.order else labels)
        ]
        # Discord has five rows of five.
        return View(heading.spans, in_few_rows(choices, 5))

    async def _picked(self, request: Request, _: Press, fields: tuple[str, ...]) -> None:
        theirs = await self._groups_for(request)
        stored = await self._channel.store.memos.get(f"offer:{fields[0]}") if len(fields) == 2 else None
        offer = _OFFER.validate_python(json.loads(stored)) if stored else None
        group = offer and {str(number): group for number, group in enumerate(offer.groups)}.get(fields[1])
        is_theirs = request.scene.kind is SceneKind.PRIVATE or (group and {group.id, group.chat_id} & {*theirs})
        if not (offer and group and offer.message.sender == request.sender and is_theirs):
            return await request.say("operation.offer_gone")
        pick = Pick(derived_id(*fields), offer, group, request.scene, request.words.language)
        if not await self._picks.add(pick.id, encode(pick)):
            return await request.say("operation.picked_before")
        self._was_picked.set()
        return await request.say("operation.picked")

    async def _follow(self, pick: Pick) -> None:
        """Safe to repeat, since the runner starts one job for an id."""
        offer, words = pick.offer, self._bot.phrasebook.words(pick.language)
        asking = Request(
            self._bot, pick.scene, offer.message.sender, False, pick.id, None, words, is_from_approver=True
        )
        if offer.order:
            await persistently(functools.partial(self._starter.start, offer.order, asking))
        else:
            await persistently(lambda: self._ask(offer.verb, asking, Typed(offer.message, offer.text), pick.group))
        await persistently(lambda: self._picks.finish(pick.id))

    async def _take_picks(self) -> None:
        """Only the lease holder starts a job, since it takes any that it is not doing itself for a dead replica's."""
        while True:
            self._was_picked.clear()
            for pick_id, stored in (await persistently(self._picks.unfinished)).items():
                if pick_id not in self._following:
                    self._start_following(_PICK.validate_python(json.loads(stored)))
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(COLLECT_SECONDS if self._bot.webhook else RESCAN_SECONDS):
                    await self._was_picked.wait()

    def _start_following(self, pick: Pick) -> None:
        self._following.add(pick.id)
        self._channel.tasks.spawn(self._follow(pick)).add_done_callback(lambda _: self._following.discard(pick.id))

    async def _list_members(self, request: Request, typed: Typed) -> None:
        if not (group := await self._group_here(request, typed.message)):
            return None
        words, sender = request.words, request.sender
        command = command_name("members", words)
        call = Call(
            tool="list_members",
            arguments={},
            caller=Account(self._bot.platform, sender.id).key,
            scene=request.scene,
            requester=sender,
            trust=self._roster.trust(Account(self._bot.platform, sender.id)),
            risk=Risk.READ_ONLY,
        )
        if not await self._channel.gate.check(call, wait_ms=0):
            return await request.say("operation.not_permitted", command=command)
        try:
            group, members = await asyncio.gather(self._controls.describe(group.id), self._controls.members(group))
        except PlatformError as error:
            return await request.say("operation.platform_said", command=command, error=str(error))
        heading = words.spans("members.listing", name=group.name, id=group.id, count=group.member_count or len(members))
        lines = [
            words.spans("members.admin" if is_admin else "operation.target", name=member.name, id=member.id)
            for member, is_admin in sorted(members, key=lambda each: not each.is_admin)
        ]
        return await request.show(words.listing(heading, lines))

    def _is_owner(self, request: Request) -> bool:
        return self._roster.is_owner(request.account)


class _ReportCommand:
    """A member points at a message, and leaves it to the approvers what is done about it."""

    def __init__(self, channel: Channel, starter: OrderStarter, assembler: BulkAssembler, keeper: ReportKeeper) -> None:
        self._channel, self._starter, self._assembler, self._keeper = channel, starter, assembler, keeper
        self.command = Command(
            REPORT, self._typed, (Parameter("reason"),), in_private=False, for_members=True, is_about_a_message=True
        )

    async def _typed(self, request: Request, typed: Typed) -> None:
        words, replied, chat = request.words, typed.message.reply_to, typed.message.scene
        command = command_name(REPORT, words)
        if not request.is_served:
            is_approvers = self._channel.roster.is_approver_group(chat)
            return await request.say("group.is_approver_group" if is_approvers else "group.not_served")
        if not replied or replied.is_ours:
            return await request.whisper(words.view("report.ours" if replied else "report.usage", command=command))
        if replied.is_from_admins:
            return await request.whisper(words.view("report.spared"))
        # Masked whole, since a secret that has been cut short may no longer look like one.
        group, author, text = Group.of(chat), replied.author, self._channel.gate.judge.masker.text(replied.text)
        quoted = Quoted(replied.message_id, clipped(text, _LONGEST_TEXT), replied.media, replied.link)
        start = clipped(" ".join(text.split()), _LONGEST_START)
        item = Item(author, (quoted,), reason=clipped(typed.option("reason"), _LONGEST_REASON) or None)
        row = OrderRow(item, (Posted(group.chat_id, replied.message_id, author.id if author else None, start),))
        job = await self._starter.job_for(Order(Verb.BAN, group), request)
        try:
            is_possible = await self._assembler.with_actions(dataclasses.replace(job, bulk=BulkOrder(REPORT, (row,))))
        except PlatformError:
            # It is asked again when the card is made.
            is_possible = job
        if not is_possible:
            return await request.whisper(words.view("report.no_action"))
        if not (kept := await self._keeper.keep(job, REPORT, [row])):
            return await request.whisper(words.view("report.spared"))
        return await tell_of_keeping(request, job, kept, words.view("report.kept"))
