"""The group operations as tools: drafted, shown and carried out by the same code as the commands."""

import functools
import json
import time
from collections.abc import Awaitable
from typing import Annotated, Any, TypeVar

from pydantic import Field, create_model

from nodgate.model.call import Risk
from nodgate.model.card import Result, derived_id, new_id
from nodgate.settings import OneOrMany
from nodgate_bot.assistant.tools.offers import Arguments, Offer, Outside, in_owners_chat, shortened, typed_tool
from nodgate_bot.assistant.turn import Intent, OutcomeUnknown, ToolRefused, Turn
from nodgate_bot.moderation.orders.drafting import AskedOperation, CannotOrder, OrderDrafter, served_groups
from nodgate_bot.moderation.orders.order import OPERATIONS, REVERSES, Order
from nodgate_bot.moderation.orders.performing import Performer
from nodgate_bot.moderation.telling import tell_group
from nodgate_channel.channel import Channel
from nodgate_channel.delivery.bot import Bot
from nodgate_channel.platform.adapter import PlatformError
from nodgate_channel.platform.groups import Group, GroupControls, Verb
from nodgate_channel.platform.view import Span

T = TypeVar("T")

_Id = Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]
# The arguments that stand for each of a command's parameters.
_FIELDS: dict[str, dict[str, Any]] = {
    "users": {
        "user_ids": (Annotated[list[_Id], OneOrMany], Field([], description="Numeric ids. A name is not enough.")),
        "joined_within": (str, Field("", description="Everyone who joined in this time, such as 15m.")),
    },
    "role": {"user_id": (_Id, ...)},
    "duration": {"duration": (str, Field("", description="Such as 10m, 2h or 7d."))},
    "message": {"message_id": (_Id, ...)},
    "text": {"text": (str, ...)},
    "count": {"count": (int, Field(description="How many of the latest messages."))},
    "reason": {"reason": (str, "")},
}
_GROUP_FIELD = {"group_id": (str, Field("", description="From list_groups. Not needed when there is only one."))}
_OPTION_NAMES = {"user_id": "user", "role_id": "role", "message_id": "message"}


class GroupTools:
    """Of one bot."""

    def __init__(self, channel: Channel, bot: Bot, controls: GroupControls, outside: Outside) -> None:
        self._channel = channel
        self._bot = bot
        self._controls = controls
        self._outside = outside
        self._performer = Performer(channel, bot.platform, controls)
        self._in_group = self._offers({})
        listing = typed_tool("list_groups", "List the groups that you serve.", Arguments, self._list_groups)
        self._in_private = [*self._offers(_GROUP_FIELD), Offer(listing, is_read_only=True)]

    def offers(self, turn: Turn) -> list[Offer]:
        if turn.scene.platform != self._bot.platform:
            return []
        if turn.group:
            return self._in_group
        return self._in_private if in_owners_chat(turn) else []

    def _offers(self, picking: dict[str, Any]) -> list[Offer]:
        place = create_model("Place", __base__=Arguments, **picking)
        queries = [
            typed_tool("list_members", "List the members that the platform lets a bot see.", place, self._list_members),
            typed_tool("get_group_info", "Get the group's name, id and size.", place, self._get_group_info),
        ]
        return [
            *(self._operation(verb, place) for verb in OPERATIONS),
            *(Offer(tool, is_read_only=True, for_members=True) for tool in queries),
        ]

    def _operation(self, verb: Verb, place: type[Arguments]) -> Offer:
        operation, fields = OPERATIONS[verb], dict[str, Any]()
        for parameter in operation.parameters:
            fields |= _FIELDS.get(parameter.name, {})
        if operation.takes("role") and self._controls.promotes_by_role:
            fields["role_id"] = (_Id, ...)
        description = f"{self._bot.phrasebook.words('en').text(f'command.{verb}')}. A person is asked to approve it."
        model = create_model(operation.tool, __base__=place, **fields)
        tool = typed_tool(operation.tool, description, model, functools.partial(self._prepare, verb))
        return Offer(tool, for_members=True)

    async def _prepare(self, verb: Verb, turn: Turn, given: Arguments) -> Intent:
        group, operation = await self._group(turn, given), OPERATIONS[verb]
        first_message = turn.lines[0].message_id if turn.group and turn.lines else None
        asked = AskedOperation(self._bot.platform, _options(given.model_dump()), time.time(), first_message)
        try:
            order = await _from_platform(OrderDrafter(self._channel, self._controls, verb, asked, group).order())
        except CannotOrder as refusal:
            said = self._bot.words.text(refusal.key, command=Span(operation.tool), **refusal.values)
            raise ToolRefused(said) from None
        action_id = new_id()
        results = [Result(undo_id=action_id if verb in REVERSES else None)]
        run = functools.partial(self._perform, turn, order, action_id, results)
        return Intent(
            order.arguments(),
            run,
            Risk.DANGEROUS,
            operation.category,
            undo_id=lambda: results[-1].undo_id,
        )

    async def _perform(self, turn: Turn, order: Order, action_id: str, results: list[Result]) -> str:
        outcome, result, *_ = await self._performer.perform(order, action_id, turn.scene, self._bot.words)
        results.append(result)
        if not result.ok:
            raise (OutcomeUnknown if result.ok is None else ToolRefused)(outcome.text)
        if not turn.group:
            await tell_group(self._bot, order, outcome, derived_id(turn.id, order.verb, json.dumps(order.arguments())))
        return outcome.text

    async def _group(self, turn: Turn, given: Arguments) -> Group:
        if turn.group:
            return turn.group
        served = self._channel.roster.groups(self._bot.platform)
        group_id = given.model_dump()["group_id"] or (served[0] if len(served) == 1 else None)
        if group_id not in served:
            raise ToolRefused(f"Give the group_id of a group that you serve: {', '.join(served) or 'there is none'}.")
        return await _from_platform(self._controls.describe(str(group_id)))

    async def _list_members(self, turn: Turn, given: Arguments) -> Intent:
        group = await self._group(turn, given)

        async def run() -> str:
            members = await _from_platform(self._controls.members(group))
            return self._names([{"id": who.id, "name": who.name, "is_admin": is_admin} for who, is_admin in members])

        return Intent({"group_id": group.id}, run, Risk.READ_ONLY)

    async def _get_group_info(self, turn: Turn, given: Arguments) -> Intent:
        group = await self._group(turn, given)

        async def run() -> str:
            return self._names(_facts(await _from_platform(self._controls.describe(group.id))))

        return Intent({"group_id": group.id}, run, Risk.READ_ONLY)

    async def _list_groups(self, turn: Turn, given: Arguments) -> Intent:
        async def run() -> str:
            served = self._channel.roster.groups(self._bot.platform)
            return self._names([_facts(group) for group in await served_groups(self._controls, served)])

        return Intent({}, run, Risk.READ_ONLY)

    def _names(self, found: object) -> str:
        """People choose their own names, and their groups'."""
        return self._outside.marked(shortened(json.dumps(found, ensure_ascii=False)), "the platform")


def _facts(group: Group) -> dict[str, object]:
    return {"group_id": group.id, "name": group.name, "member_count": group.member_count}


def _options(given: dict[str, Any]) -> dict[str, str]:
    """As the same slash command would have them."""
    user_ids, within = " ".join(given.pop("user_ids", ())), given.pop("joined_within", "")
    people = {"user": user_ids, "users": within and f"joined {within}"}
    return people | {_OPTION_NAMES.get(name, name): str(value) for name, value in given.items()}


async def _from_platform(asking: Awaitable[T]) -> T:
    try:
        return await asking
    except PlatformError as error:
        raise ToolRefused(f"The platform said: {error}") from None
