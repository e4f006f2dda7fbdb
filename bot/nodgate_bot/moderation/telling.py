"""Who hears how a job stands, and in what words. The group hears only what was done, or may have been."""

import dataclasses
import functools
import math
from collections import defaultdict
from collections.abc import Sequence

from nodgate.model.card import derived_id
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind
from nodgate.store import Store, persistently
from nodgate.verdict import Reason, Verdict
from nodgate_bot.moderation.jobs import REPORT, Job, JobEnding
from nodgate_bot.moderation.orders.order import Order
from nodgate_channel.cards.words import Words, joined
from nodgate_channel.delivery.bot import Bot
from nodgate_channel.delivery.courier import Notice
from nodgate_channel.delivery.quiet import AS_WORDS
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.routing import private_chat
from nodgate_channel.platform.groups import Verb
from nodgate_channel.platform.view import Span, View

_REFUSALS: dict[str, str] = {
    Reason.DENIED: "denied",
    Reason.REVISE: "denied",
    Reason.TIMEOUT: "timeout",
    Reason.WITHDRAWN: "withdrawn",
    Reason.ALREADY_USED: "already_used",
    Reason.COOLDOWN_HIT: "cooldown",
    Reason.SCENE_CAP: "cap",
    Reason.TOTAL_CAP: "cap",
    Reason.EMERGENCY_STOP: "switched_off",
    Reason.READ_ONLY_SWITCH: "switched_off",
    Reason.NOT_PERMITTED: "not_permitted",
    Reason.RULE_DENIED: "not_permitted",
    Reason.RULE_FAILED: "not_permitted",
}


def command_name(name: str, words: Words) -> Span:
    """As code, so that nobody gives the command by tapping it."""
    return words.code(words.prefix + name)


async def refusal(store: Store, verdict: Verdict, command: Span, words: Words) -> View:
    card = await store.cards.get(verdict.card_id) if verdict.card_id else None
    if verdict.reason in (Reason.DENIED, Reason.REVISE) and card and card.settlement and card.settlement.reason:
        return words.view("operation.denied_because", command=command, reason=card.settlement.reason)
    key = "unreached_timeout" if verdict.unreached else _REFUSALS.get(verdict.reason, "unavailable")
    return words.view(f"operation.{key}", command=command, seconds=math.ceil((verdict.retry_after_ms or 0) / 1000))


class Teller:
    """Of one bot's jobs."""

    def __init__(self, store: Store, roster: Roster, bot: Bot) -> None:
        self._store, self._roster, self._bot = store, roster, bot

    def words(self, job: Job) -> Words:
        return self._bot.phrasebook.words(job.language)

    def view(self, job: Job, key: str) -> View:
        words = self.words(job)
        return words.view(f"operation.{key}", command=command_name(job.order.verb, words))

    async def refusal(self, job: Job, verdict: Verdict) -> View:
        words = self.words(job)
        return await refusal(self._store, verdict, command_name(job.order.verb, words), words)

    async def unreached(self, job: Job, card_id: str | None) -> None:
        await self._tell(job, self.view(job, "unreached"), "unreached", while_pending=card_id)

    async def performed(self, job: Job, outcome: View, *, had_effect: bool, is_whole: bool) -> None:
        await self._tell(job, outcome, "outcome", is_public=had_effect)
        if is_whole and job.scene.id not in (job.order.group.id, job.order.group.chat_id):
            await tell_group(self._bot, job.order, outcome, derived_id(job.id, "group"))

    async def not_performed(self, job: Job, ending: JobEnding, why: View) -> None:
        if not (job.bulk and job.is_gathered):
            await self._tell(job, why, "outcome", is_public=ending is JobEnding.INTERRUPTED)
        # A report asks for nothing in particular, and what goes on the next card has no outcome yet.
        elif job.kind != REPORT and ending not in (JobEnding.HELD_BACK, JobEnding.INTERRUPTED):
            for each in job.bulk.requesters:
                await self._tell(dataclasses.replace(job, sender=each), why, f"outcome for {each.id}")

    async def cut_short(self, job: Job, done: View) -> None:
        """Under the id of its outcome, which the dead process may have told. The rest of a list is on the next card."""
        lines = [done.spans] if job.is_gathered else [self.view(job, "unknown").spans, done.spans]
        if spans := tuple(joined(list(line) for line in lines if line)):
            await self._tell(job, View(spans), "outcome", is_public=True)

    async def dropped(self, jobs: Sequence[Job]) -> None:
        """Of one group's reports that nobody answered. Each reporter hears it alone, and so do the owners."""
        by_sender = defaultdict[str, list[Job]](list)
        for job in sorted(jobs, key=lambda each: each.asked_at):
            by_sender[job.sender.id].append(job)
        group = jobs[0].order.group
        for first, *others in by_sender.values():
            view = self.words(first).view("report.dropped", group=group.name or group.id, count=1 + len(others))
            await self._tell(first, view, "dropped")
        view = self._bot.words.view("report.being_dropped", group=group.name or group.id)
        await tell_owners(self._bot, self._roster, view, f"dropped {group.id}")

    async def _tell(
        self, job: Job, view: View, what: str, *, is_public: bool = False, while_pending: str | None = None
    ) -> None:
        if job.pressed_by and Account.read(job.pressed_by).platform != job.scene.platform:
            # The card tells the presser, whom this bot cannot reach. Their id may be someone else's here.
            if is_public:
                await tell_group(self._bot, job.order, view, derived_id(job.id, "group"))
            return
        # A slash command can come from a channel that the bot cannot write in.
        asker = None if job.scene.kind is SceneKind.PRIVATE else job.sender.id
        notice = Notice(
            job.scene,
            dataclasses.replace(view, reply_to=job.message_id),
            falls_back_to=asker,
            only_for=job.sender,
            ways=() if is_public or job.counted_in else AS_WORDS,
            while_pending=while_pending,
            is_outcome=is_public and bool(asker) and not job.counted_in and _is_routine(job.order),
        )
        await persistently(lambda: self._bot.courier.post(notice, derived_id(job.id, what)))


def _is_routine(order: Order) -> bool:
    """What bears on everyone, as a lockdown does, gets a post of its own."""
    return bool(order.users) or order.verb is Verb.PURGE


async def tell_owners(bot: Bot, roster: Roster, view: View, about: str) -> None:
    """Once a day for each `about`, since the outbox knows a notice's id for that long."""
    for owner in roster.owners(bot.platform):
        notice = Notice(private_chat(bot.platform, owner), view)
        await persistently(functools.partial(bot.courier.post, notice, derived_id(about, owner)))


async def tell_group(bot: Bot, order: Order, outcome: View, notice_id: str) -> None:
    """Of what was asked from an owner's private chat. An invite's link stays there."""
    if order.verb is not Verb.INVITE:
        group = order.group
        notice = Notice(
            Scene(bot.platform, SceneKind.GROUP, group.chat_id, group.thread_id, group.name),
            outcome,
            is_outcome=_is_routine(order),
        )
        await persistently(lambda: bot.courier.post(notice, notice_id))
