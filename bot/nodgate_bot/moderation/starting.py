"""Makes a job of what someone asked for, starts or gathers it, and answers them."""

import dataclasses
import time

from nodgate.model.scene import Scene
from nodgate.settings import GateSettings
from nodgate.verdict import Verdict
from nodgate_bot.moderation.assembling import is_permitted, with_join_times
from nodgate_bot.moderation.gathering import Gatherer
from nodgate_bot.moderation.jobs import BulkOrder, Job, JobEnding, ending_of, kind_of, rows_of
from nodgate_bot.moderation.keeping import ReportKeeper
from nodgate_bot.moderation.orders.order import Order
from nodgate_bot.moderation.orders.sparing import is_staff
from nodgate_bot.moderation.running import OrderRunner
from nodgate_bot.moderation.store import MOST_FOR_APPROVER, MOST_FOR_MEMBER, Kept
from nodgate_bot.moderation.telling import Teller
from nodgate_channel.channel import Channel
from nodgate_channel.inbox.requests import Request
from nodgate_channel.platform.events import Message
from nodgate_channel.platform.view import Span, View


def is_stale(message: Message, settings: GateSettings) -> bool:
    return time.time() - message.sent_at > max(settings.tool_hard_gate.approval_timeout_ms / 1000, 300)


async def tell_of_keeping(request: Request, job: Job, kept: Kept, receipt: View) -> None:
    if kept is Kept.KEPT:
        return await request.acknowledge(receipt)
    most = MOST_FOR_APPROVER if job.by_approver else MOST_FOR_MEMBER
    return await request.whisper(request.words.view(f"report.{kept}", most=most))


class OrderStarter:
    def __init__(
        self, channel: Channel, runner: OrderRunner, keeper: ReportKeeper, gatherer: Gatherer, teller: Teller
    ) -> None:
        self._roster, self._authority = channel.roster, channel.authority
        self._gate, self._store = channel.gate, channel.store
        self._runner, self._keeper, self._gatherer, self._teller = runner, keeper, gatherer, teller

    async def job_for(self, order: Order, request: Request) -> Job:
        counted_in, bulk = self._roster.scene_for(request.scene, order.group), None
        if len(order.users) > 1:
            rows = await with_join_times(self._store, request.bot.platform, order.group, rows_of(order))
            bulk = BulkOrder(kind_of(order), tuple(rows))
        return Job(
            request.id,
            order,
            request.scene,
            request.sender,
            self._roster.trust(request.account),
            request.message_id,
            time.time(),
            request.words.language,
            counted_in=counted_in,
            by_approver=is_staff(self._roster, request.account)
            or await self._authority.moderates(counted_in or request.scene, request.sender),
            bulk=bulk,
        )

    async def start(self, order: Order, request: Request) -> Verdict | None:
        """None if it is gathered, or had been started before."""
        job, is_gathered = await self.job_for(order, request), False
        if self._gatherer.is_behind(job) and await is_permitted(self._gate, job):
            if await self._gather(job, request):
                return None
            if not job.by_approver:
                await request.whisper(self._teller.view(job, "cap"))
                return None

        async def answer(verdict: Verdict) -> None:
            nonlocal is_gathered
            is_gathered = ending_of(verdict) is JobEnding.HELD_BACK and await self._gather(job, request)
            if not is_gathered:
                await self._answer(job, request, verdict)

        verdict = await self._runner.start(job, answer)
        return None if is_gathered else verdict

    async def start_pressed(self, order: Order, request: Request, job_id: str, scene: Scene) -> Verdict | None:
        """Asks in `scene` for what a button stands for, and answers only a refusal. None if it was started before."""
        # This bot cannot write on another platform.
        told_in = request.scene if request.scene.platform == scene.platform else scene
        trust, language = self._roster.trust(request.account), request.words.language
        job = Job(job_id, order, told_in, request.sender, trust, None, time.time(), language)
        job = dataclasses.replace(job, counted_in=scene, pressed_by=request.account.key)

        async def answer(verdict: Verdict) -> None:
            if verdict.decision == "deny":
                await request.show(await self._teller.refusal(job, verdict))

        return await self._runner.start(job, answer)

    async def _gather(self, job: Job, request: Request) -> bool:
        if kept := await self._keeper.take(job):
            await tell_of_keeping(request, job, kept, self._teller.view(job, "gathered"))
        return kept is not None

    async def _answer(self, job: Job, request: Request, verdict: Verdict) -> None:
        if verdict.decision == "deny":
            true_for = verdict.retry_after_ms / 1000 if verdict.retry_after_ms else None
            return await request.whisper(await self._teller.refusal(job, verdict), true_for=true_for)
        waiting = self._teller.view(job, "unreached" if verdict.unreached else "waiting")
        no_end = [Span(" "), *request.words.spans("operation.no_end")] if job.order.has_no_end else []
        answer = request.whisper if verdict.unreached else request.acknowledge
        return await answer(View((*waiting.spans, *no_end)), while_pending=verdict.card_id)
