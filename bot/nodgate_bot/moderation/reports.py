"""One report, and which of those that wait go on a group's next card. Nothing here does any I/O."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nodgate.model.card import derived_id
from nodgate.settings import DAY_MS
from nodgate_bot.moderation.jobs import REPORT, Job, OrderRow
from nodgate_bot.moderation.store import ReportState
from nodgate_channel.cards.bulk import floods
from nodgate_channel.platform.groups import Verb

# On one card.
MOST_ROWS = 80


@dataclass(frozen=True, slots=True)
class Report:
    """One person's request about one person, one message, or the messages of one purge."""

    kind: str
    row: OrderRow
    # Who asked, where, and for what. Its order has no targets.
    job: Job
    # What the rules ask of a card for it alone. A list is ruled on as one call, so it carries only their like.
    rulings: str = ""
    # False if the platform could not say whether its person is an admin.
    is_checked: bool = True
    state: ReportState = ReportState.WAITING

    @property
    def id(self) -> str:
        return derived_id(self.job.sender.id, self.kind, *sorted(self.row.subjects))

    @property
    def person_id(self) -> str | None:
        return self.row.item.person.id if self.row.item.person else None

    @property
    def row_key(self) -> str | frozenset[str]:
        return self.person_id or self.row.subjects


class Queue(NamedTuple):
    """Reports that can share a card. An approver's have one to themselves, so that the other approvers can answer."""

    kind: str
    approver_id: str | None
    rulings: str


def answered_by(job: Job, reports: Iterable[Report], *, is_done: bool = False) -> list[Report]:
    """Those for which that job's answer holds. A ban with no end leaves nothing for a milder one to do."""
    subjects, is_final = job.subjects, is_done and job.order.has_no_end
    return [
        each
        for each in reports
        if each.row.subjects <= subjects and (each.kind == job.kind or (is_final and _family(each.kind) == Verb.BAN))
    ]


def buried_by(job: Job, reports: Iterable[Report]) -> list[Report]:
    """Others' reports, made since the card, of the rows of a flood. Those are dismissed unread, for who sent them."""
    if not (job.bulk and (bulk := job.call.bulk)):
        return []
    rows = [job.bulk.rows[number - 1] for flood in floods(bulk) for number in flood]
    flooders = {subject: row.item.reporters[0].id for row in rows for subject in row.subjects}
    return [
        each
        for each in reports
        if any(flooders.get(subject) not in (None, each.job.sender.id) for subject in each.row.subjects)
    ]


def given_up(reports: Sequence[Report], open_jobs: Sequence[Job], now: float) -> list[Report]:
    """Those that are a day old, or have lost their room. One that is on a card still gets that card's answer."""
    due = [r for r in reports if r.state is ReportState.DISPLACED or (now - r.job.asked_at) * 1000 > DAY_MS]
    on_cards = {each.id for job in open_jobs for each in answered_by(job, due)} if due else ()
    return [each for each in due if each.id not in on_cards]


def queues(reports: Iterable[Report], open_jobs: Sequence[Job]) -> list[tuple[Queue, list[Report]]]:
    """Those that want a card, in their turn. Whoever spreads requests over many cards comes after those who do not."""
    busy = {(_family(job.kind), subject) for job in open_jobs for subject in job.subjects}
    found = defaultdict[Queue, list[Report]](list)
    for report in sorted(reports, key=lambda each: each.job.asked_at):
        # Another message of someone who is on a card waits for that card's answer, or they could be banned twice.
        about = [f"person {report.person_id}"] if report.person_id else report.row.subjects
        if not all((_family(report.kind), subject) in busy for subject in about):
            approver_id = report.job.sender.id if report.job.by_approver else None
            found[Queue(report.kind, approver_id, report.rulings)].append(report)
    fresh = {
        queue: own
        for queue, all_in in found.items()
        if (own := [r for r in all_in if r.state != ReportState.SET_ASIDE])
    }
    spread = Counter(member for own in fresh.values() for member in {report.job.sender.id for report in own})

    def turn(queue: Queue) -> tuple[int, float]:
        return min((spread[report.job.sender.id], report.job.asked_at) for report in fresh[queue])

    return [(queue, found[queue]) for queue in sorted(fresh, key=turn)]


def next_rows(reports: Sequence[Report]) -> list[list[Report]]:
    """By row, from reports in the order of their coming. Each member's first is taken before anyone's second."""
    rows, nth, taken = defaultdict[object, list[Report]](list), dict[object, tuple[bool, int]](), Counter[str]()
    for report in sorted(reports, key=lambda each: each.state is ReportState.SET_ASIDE):
        rows[report.row_key].append(report)
        taken[report.job.sender.id] += 1
        rank = (report.state is ReportState.SET_ASIDE, taken[report.job.sender.id])
        nth[report.row_key] = min(nth.get(report.row_key, rank), rank)
    chosen = [rows[key] for key in sorted(rows, key=nth.__getitem__)[:MOST_ROWS]]

    alone = Counter(row[0].job.sender.id for row in chosen if len({each.job.sender.id for each in row}) == 1)

    # Those whom most people reported lead. One member's stand together, last if they reported the most.
    def place(row: list[Report]) -> tuple[int, int, str, float]:
        first = row[0].job
        return -len({each.job.sender.id for each in row}), alone[first.sender.id], first.sender.id, first.asked_at

    return sorted(chosen, key=place)


def merged(reports: Sequence[Report]) -> OrderRow:
    items = [report.row.item for report in reports]
    item = dataclasses.replace(
        items[0],
        # A message that was edited between two reports is shown as each reporter saw it.
        messages=tuple({(each.id, each.text): each for item in items for each in item.messages}.values()),
        reporters=tuple({report.job.sender.id: report.job.sender for report in reports}.values()),
        reason=next(filter(None, (item.reason for item in items)), None),
        was_interrupted=any(report.state is ReportState.INTERRUPTED for report in reports),
    )
    return OrderRow(item, tuple({each.message_id: each for report in reports for each in report.row.deletes}.values()))


def _family(kind: str) -> str:
    return Verb.BAN if kind == REPORT else kind.split()[0]
