"""Makes the next card's order out of the reports that wait, with what the platform and the rules say now."""

import asyncio
import dataclasses
import math
import secrets
import time
from collections import Counter
from collections.abc import Sequence

from cachetools import TTLCache

from nodgate.gate.deciding import Gate
from nodgate.model.bulk import AS_ASKED
from nodgate.model.scene import Trust
from nodgate.policy import Action
from nodgate.store import Store
from nodgate.store.records import KEEP_MS
from nodgate.times import now_ms
from nodgate_bot.moderation.jobs import ACTIONS, REPORT, BulkOrder, Job, OrderRow, order_on
from nodgate_bot.moderation.orders.performing import Performer
from nodgate_bot.moderation.orders.sparing import spared
from nodgate_bot.moderation.reports import Report, merged, next_rows
from nodgate_bot.moderation.store import ReportState
from nodgate_channel.channel import Channel
from nodgate_channel.platform.adapter import PlatformError, Refused
from nodgate_channel.platform.groups import Group, GroupControls, Step, Verb

# So many rows, from so many people, look like a raid.
_ROWS_OF_A_RAID, _REPORTERS_OF_A_RAID = 10, 2
_RIGHTS_KEPT, _RIGHTS_SECONDS = 1000, 20
# For so long after a report, its person is not taken to have become an admin.
_CHECK_HOLDS_SECONDS = 120


def empty_job(report: Report) -> Job:
    """Counts against the same cap and cooldown as the list that would carry this report."""
    return dataclasses.replace(report.job, bulk=BulkOrder(report.kind, ()))


async def is_permitted(gate: Gate, job: Job) -> bool:
    return (await gate.explain(job.call)).action is not Action.DENY


async def with_join_times(store: Store, platform: str, group: Group, rows: Sequence[OrderRow]) -> list[OrderRow]:
    now = now_ms()
    joined = await store.joins.times(platform, group.id, now - KEEP_MS)

    def timed(row: OrderRow) -> OrderRow:
        at_ms = joined.get(row.item.person.id) if row.item.person else None
        minutes = None if at_ms is None else max(0, now - at_ms) // 60_000
        return OrderRow(dataclasses.replace(row.item, joined_minutes=minutes), row.deletes)

    return [timed(row) for row in rows]


class BulkAssembler:
    def __init__(self, channel: Channel, platform: str, controls: GroupControls, performer: Performer) -> None:
        self._gate, self._channel = channel.gate, channel
        self._platform, self._controls, self._performer = platform, controls, performer
        self._rights = TTLCache[tuple[str, Verb], bool](_RIGHTS_KEPT, _RIGHTS_SECONDS)

    async def next_job(self, waiting: Sequence[Report]) -> tuple[Job | None, list[Report]]:
        """And the reports that need no card any more. Raises a PlatformError."""
        waiting = [self._followed(self._doubted(each)) for each in waiting]
        by_row, first = next_rows(waiting), waiting[0]
        since = time.time() - _CHECK_HOLDS_SECONDS
        unchecked = [
            row[0].person_id
            for row in by_row
            if row[0].person_id and not any(each.is_checked and each.job.asked_at > since for each in row)
        ]
        admins = await spared(self._channel, self._controls, self._platform, first.job.order.group, unchecked)
        reports, done_with, rows = list[Report](), list[Report](), list[OrderRow]()
        for row, own in zip(await self._as_of_now([merged(each) for each in by_row], first), by_row, strict=True):
            is_left = row.item.is_banned and await self._can_delete([row], first.job.order.group)
            is_moot = not is_left if row.item.is_banned else not (row.item.person or row.deletes)
            if own[0].person_id in admins or is_moot:
                done_with += own
            else:
                reports, rows = [*reports, *own], [*rows, row]
        if not reports:
            return None, done_with
        requesters = tuple({each.job.sender.id: each.job.sender for each in reports}.values())
        # A lockdown, and the outcome, are for the channel that most of them are from.
        [(chat_id, _)] = Counter(each.job.order.group.chat_id for each in reports).most_common(1)
        lead = next(each.job for each in reports if each.job.order.group.chat_id == chat_id)
        # A switch that is set for any of their channels holds for the whole list.
        ids = tuple(dict.fromkeys(each for job in (lead, *(r.job for r in reports)) for each in job.counted_scene.ids))
        scene = dataclasses.replace(lead.counted_scene, known_as=ids)
        job = dataclasses.replace(
            lead,
            scene=lead.scene if lead.counted_in else scene,
            counted_in=lead.counted_in and scene,
            message_id=lead.message_id if len(reports) == 1 else None,
            id=secrets.token_hex(12),
            asked_at=time.time(),
            trust=next((each.job.trust for each in reports if each.job.trust is Trust.GROUP_MEMBER), lead.trust),
            bulk=BulkOrder(first.kind, tuple(rows), requesters=requesters, is_gathered=True),
        )
        if first.kind != REPORT:
            asked: Job | None = dataclasses.replace(job, order=order_on(rows, job.order, AS_ASKED))
        else:
            # With no action, they wait for the bot's rights, or for other rules.
            asked = await self.with_actions(job)
        if asked and asked.bulk and await self._wants_lockdown(asked, asked.bulk):
            asked = dataclasses.replace(asked, bulk=dataclasses.replace(asked.bulk, offers_lockdown=True))
        return asked, done_with

    async def with_actions(self, job: Job) -> Job | None:
        """A report's job with the actions that the bot has the rights for and no rule denies. None if there is none."""
        bulk, group = job.bulk, job.order.group
        assert bulk
        can_delete = await self._can_delete(bulk.rows, group)
        rows = bulk.rows if can_delete else tuple(OrderRow(row.item) for row in bulk.rows)
        jobs = {}
        for name in ACTIONS.keys() - {"ban_only" if can_delete else "ban"}:
            order = order_on(rows, job.order, name)
            candidate = dataclasses.replace(job, order=order)
            is_possible = await self._may(group, order.verb) if order.users else can_delete
            if order.verb is ACTIONS[name].verb and is_possible and await is_permitted(self._gate, candidate):
                jobs[name] = candidate
        if not (actions := tuple(name for name in ACTIONS if name in jobs)):
            return None
        return dataclasses.replace(jobs[actions[0]], bulk=dataclasses.replace(bulk, rows=rows, actions=actions))

    async def _wants_lockdown(self, job: Job, bulk: BulkOrder) -> bool:
        group, is_widely_seen = job.order.group, len(bulk.requesters) >= _REPORTERS_OF_A_RAID or job.by_approver
        if len(bulk.rows) < _ROWS_OF_A_RAID or not is_widely_seen or await self._performer.lockdowns.is_on(group):
            return False
        try:
            await self._controls.check(Step(Verb.LOCKDOWN, group))
            return await self._may(group, Verb.LOCKDOWN) and await is_permitted(self._gate, job.lockdown)
        except PlatformError:
            return False

    def _doubted(self, report: Report) -> Report:
        """One that a backup has brought back may have been acted on since."""
        is_older = report.job.asked_at * 1000 < self._channel.store.directory.forgot_ms
        return dataclasses.replace(report, state=ReportState.INTERRUPTED) if is_older else report

    def _followed(self, report: Report) -> Report:
        """To its group's new id, where a message's id means another message."""
        order = report.job.order
        if (new_id := self._channel.roster.current_id(self._platform, order.group.id)) == order.group.id:
            return report
        order = dataclasses.replace(order, group=dataclasses.replace(order.group, id=new_id, chat_id=new_id))
        return dataclasses.replace(
            report, row=OrderRow(report.row.item), job=dataclasses.replace(report.job, order=order)
        )

    async def _as_of_now(self, rows: Sequence[OrderRow], first: Report) -> list[OrderRow]:
        order = first.job.order
        rows = await with_join_times(self._channel.store, self._platform, order.group, rows)

        async def updated(row: OrderRow) -> OrderRow:
            if not (person := row.item.person):
                return row
            step = Step(Verb.BAN, order.group, person.id)
            until = None
            if order.verb is Verb.BAN:
                until = await self._performer.banned_until(step, may_be_unrecorded=row.item.was_interrupted)
            # A ban that will end does not answer a request for a longer one, unless it came of this very request.
            is_banned = until is not None and (until == math.inf or row.item.was_interrupted)
            item = dataclasses.replace(
                row.item, is_banned=is_banned, was_interrupted=row.item.was_interrupted and not is_banned
            )
            return OrderRow(item, row.deletes)

        return await asyncio.gather(*map(updated, rows))

    async def _can_delete(self, rows: Sequence[OrderRow], group: Group) -> bool:
        chats = {each.chat_id for row in rows for each in row.deletes}
        return any([await self._may(dataclasses.replace(group, chat_id=each), Verb.PURGE) for each in chats])

    async def _may(self, group: Group, verb: Verb) -> bool:
        if (may := self._rights.get((group.chat_id, verb))) is None:
            try:
                may = not await self._controls.missing_rights(group, (verb,))
            except Refused:
                may = False
            self._rights[group.chat_id, verb] = may
        return may
