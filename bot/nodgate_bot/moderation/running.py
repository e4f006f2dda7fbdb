"""Takes a job through the gate to its end, and takes up those of a process that died."""

import asyncio
import dataclasses
import time
from collections.abc import Awaitable, Callable

from nodgate.gate.running import Run, RunStatus
from nodgate.model.card import Result, derived_id
from nodgate.model.edits import written
from nodgate.quick_json import encode
from nodgate.settings import DAY_MS
from nodgate.store import persistently
from nodgate.verdict import Verdict
from nodgate_bot.moderation.jobs import REPORT, BulkOrder, Job, JobEnding, ending_of, read_job
from nodgate_bot.moderation.keeping import ReportKeeper
from nodgate_bot.moderation.orders.performing import Performer
from nodgate_bot.moderation.store import Kept
from nodgate_bot.moderation.telling import Teller
from nodgate_channel.channel import Channel
from nodgate_channel.delivery.bot import Bot
from nodgate_channel.platform.view import View

RESCAN_SECONDS = 30
# How often the lease holder looks for what a webhook brought to a standby.
COLLECT_SECONDS = 0.5


class OrderRunner:
    def __init__(self, channel: Channel, bot: Bot, performer: Performer, keeper: ReportKeeper, teller: Teller) -> None:
        self._channel, self._gate, self._bot = channel, channel.gate, bot
        self._performer, self._keeper, self._teller = performer, keeper, teller
        self._journal = channel.store.journal(f"operations:{bot.platform}")
        self._running: set[str] = set()
        self._waiting: set[asyncio.Task[None]] = set()
        self._has_lease = False

    async def start(self, job: Job, answer: Callable[[Verdict], Awaitable[None]] | None = None) -> Verdict | None:
        """Asks, and leaves the rest to the background. None if it had been started before.

        `answer` is given the first verdict, for someone who is waiting. A refusal that it is given is the job's end.
        """
        if not await self._journal.add(job.id, stored := encode(job)):
            return None
        self._running.add(job.id)
        # A press must be answered now, and what its presser sent next, such as a stop, waits for that.
        run = self._run_of(job, waits_for_store=not job.pressed_by)
        try:
            verdict = await run.ask()
            if answer and verdict.decision == "deny":
                await answer(verdict)
                await self._journal.finish(job.id)
                return verdict
            # A failover while it was asking may have taken the job, which nothing had confirmed.
            await self._journal.add(job.id, stored)
            if answer:
                await answer(verdict)
        finally:
            self._running.discard(job.id)
        run = self._run_of(job) if job.pressed_by else run
        self._spawn(job, stored, run, told_unreached=bool(answer) and verdict.unreached)
        return verdict

    async def unfinished(self) -> list[Job]:
        return [read_job(stored) for stored in (await self._journal.unfinished()).values()]

    async def resume(self) -> None:
        """Takes up the jobs of a process that died, and those that a standby was given."""
        self._has_lease = True
        try:
            while True:
                for job_id, stored in (await persistently(self._journal.unfinished)).items():
                    if job_id not in self._running:
                        job = read_job(stored)
                        self._spawn(job, stored, self._run_of(job))
                await asyncio.sleep(COLLECT_SECONDS if self._bot.webhook else RESCAN_SECONDS)
        finally:
            self._has_lease = False
            # The next holder would take a job that this one went on to run for a dead replica's, and call it unknown.
            for task in self._waiting:
                task.cancel()

    def is_served(self, job: Job) -> bool:
        roster, platform, group = self._channel.roster, self._bot.platform, job.order.group
        # A Discord channel may be served without its server.
        ids = (group.id, group.parent_id or group.chat_id, job.counted_scene.id)
        return not {roster.current_id(platform, each) for each in ids}.isdisjoint(roster.groups(platform))

    def _run_of(self, job: Job, *, waits_for_store: bool = True) -> Run:
        return Run(self._gate, job.call, waits_for_store=waits_for_store, is_wanted=lambda _: self.is_served(job))

    def _spawn(self, job: Job, stored: str, run: Run, *, told_unreached: bool = False) -> None:
        """A standby leaves the job to the lease holder."""
        if not self._has_lease:
            return
        self._running.add(job.id)
        following = self._channel.tasks.spawn(self._follow(job, stored, run, told_unreached))
        self._waiting.add(following)
        following.add_done_callback(self._waiting.discard)
        following.add_done_callback(lambda _: self._running.discard(job.id))

    async def _follow(self, job: Job, stored: str, run: Run, told_unreached: bool) -> None:
        async def tell_if_unreached(verdict: Verdict) -> None:
            if verdict.unreached and not (told_unreached or job.pressed_by or job.kind == REPORT):
                await self._teller.unreached(job, verdict.card_id)

        async def is_unchanged() -> bool:
            return await persistently(lambda: self._journal.swap(job.id, stored, stored))

        # By then the store has forgotten the call, and asking would raise a new card.
        timeout_ms = self._gate.judge.settings.tool_hard_gate.approval_timeout_ms
        is_forgotten = (time.time() - job.asked_at) * 1000 > DAY_MS + timeout_ms
        if job.begun_by or (is_forgotten and await run.has_begun()):
            await run.report(Result())
            return await self._end(job, JobEnding.INTERRUPTED, self._teller.view(job, "unknown"))
        if is_forgotten:
            return await self._end(job, JobEnding.UNANSWERED, self._teller.view(job, "timeout"))
        await run.wait(tell_if_unreached)
        self._waiting.discard(asyncio.current_task())
        match await run.once(lambda: self._perform(job), agrees=is_unchanged, if_unknown=lambda: self._look_back(job)):
            case RunStatus.RAN:
                await self._finish(job)
            case RunStatus.UNKNOWN:
                await self._end(job, JobEnding.INTERRUPTED)
            case RunStatus.REFUSED if job.bulk and run.verdict.edits:
                await self._follow_choice(job, job.bulk, run.verdict)
            case RunStatus.REFUSED if self.is_served(job):
                await self._end_refused(job, run.verdict)
            case RunStatus.REFUSED:
                await self._end(job, JobEnding.UNANSWERED, self._teller.view(job, "not_served"))
        return None

    async def _follow_choice(self, job: Job, bulk: BulkOrder, edited: Verdict) -> None:
        """The approver trimmed the list, or chose another action. That order spends the card in this one's place."""
        assert edited.card_id
        order, bulk = bulk.chosen(job.order, edited.card_id, written(edited.edits))
        chosen = dataclasses.replace(job, id=derived_id(edited.card_id, "chosen"), order=order, bulk=bulk)
        if await persistently(lambda: self._journal.add(chosen.id, encode(chosen))):
            self._spawn(chosen, encode(chosen), self._run_of(chosen))
        await self._end(job, JobEnding.DENIED, going_on=chosen)

    async def _perform(self, job: Job) -> Result:
        """People are told before the report, after which another replica would call the outcome unknown."""
        if not self.is_served(job):
            await self._teller.not_performed(job, JobEnding.UNANSWERED, self._teller.view(job, "not_served"))
            return Result(False, "The group is no longer served.")
        words = self._teller.words(job)
        outcome, result, had_effect, unsure = await self._performer.perform(
            job.order, job.id, job.counted_scene, words, is_bulk=bool(job.bulk)
        )
        await persistently(lambda: self._keeper.done(job, unsure))
        await self._teller.performed(job, outcome, had_effect=had_effect, is_whole=bool(result.ok))
        return result

    async def _look_back(self, job: Job) -> Result:
        found = await self._performer.look_back(job.order, job.id, self._teller.words(job))
        await self._teller.cut_short(job, found.view)
        return found.result

    async def _end_refused(self, job: Job, verdict: Verdict) -> None:
        ending = ending_of(verdict)
        # No card in any chat could bring these reports back, so they must not be set aside.
        if job.kind == REPORT and ending is JobEnding.UNANSWERED and (verdict.unreached or not verdict.card_id):
            ending = JobEnding.HELD_BACK
        # A crash came between its refusal and its being gathered.
        is_due = ending is JobEnding.HELD_BACK and not job.is_gathered
        is_kept = is_due and await persistently(lambda: self._keeper.take(job)) is Kept.KEPT
        await self._end(
            job, ending, None if is_kept else await persistently(lambda: self._teller.refusal(job, verdict))
        )

    async def _end(self, job: Job, ending: JobEnding, why: View | None = None, going_on: Job | None = None) -> None:
        if why is not None:
            await self._teller.not_performed(job, ending, why)
        await persistently(lambda: self._keeper.ended(job, ending, going_on))
        # What was refused just now would only be refused again.
        await self._finish(job, leaves_room=ending is not JobEnding.HELD_BACK)

    async def _finish(self, job: Job, *, leaves_room: bool = True) -> None:
        await persistently(lambda: self._journal.finish(job.id))
        if leaves_room:
            self._keeper.changed.set()
