"""A raid on one group, under the default limits and the platforms' rates: make bench ONLY=raid

For some cases alone: python -m benchmarks.raid flood kill-banning
"""

import asyncio
import contextlib
import itertools
import re
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.bursts import with_rates
from nodgate.tasks import Tasks
from tests.loopback.platform import Done, Platform, Shown, eventually
from tests.loopback.service import Service
from tests.loopback.stage import id_of, settings_for

MEMBERS, REPORTS_EACH, FLOOD = 20, 3, 500
SPAMMERS = MEMBERS * REPORTS_EACH
RAID_SECONDS, ANSWER_SECONDS, PICK_SECONDS, PATIENCE_SECONDS = 120.0, 3.0, 1.0, 180.0
# The defaults.
COOLDOWN_SECONDS, CAP = 60.0, 3
SPAM = "Earn 500 USDT a day from home, no experience needed! Only 20 places left, write to me now: https://scam.example"
GATHERED_RECEIPT = r"(?:will see it|next card|waiting for approval)\..*\(\u00d7(\d+)\)$"
# The moderator presses the first of these that a card has.
APPROVALS, REFUSALS = ("Ban and delete", "Approve", "Delete only"), ("Dismiss all", "Dismiss", "Deny")


class Figures(NamedTuple):
    """All from what the platform saw."""

    banned: int
    deleted: int
    banned_twice: int
    # Anything done to anyone or anything else.
    harmed: int
    # From a report until its spammer is banned and the message is gone, in seconds.
    worst_wait: float
    presses: int
    # That everyone in the group sees.
    posts: int
    # Reports of spam that got no receipt, and the longest that one took, in seconds.
    unanswered: int
    worst_receipt: float
    # Cards that were cut short among their bans, and have no Undo.
    without_undo: int
    rate_limited: int
    cards: int
    # Between the first messages of two cards, in seconds.
    least_gap: float
    most_open: int
    # The rows on any one card that are not about a spammer.
    most_innocent: int


class Raid:
    """Every time is `scale` times as long, so the service's cooldown must be too."""

    def __init__(self, chat: Platform, service: Service, scale: float = 1.0, *, has_team: bool = False) -> None:
        self.chat, self.service, self.scale = chat, service, scale
        self._moderator, self._their_chat = (chat.approver, chat.approver_group) if has_team else (chat.owner,) * 2
        self._ids, self.members = itertools.count(800_000_000_000_001), list[str]()
        # By spammer: their message, and when it was first reported.
        self._spam = dict[str, tuple[str, float]]()
        # By member: each report with its time, and how long each receipt took.
        self._reports, self._receipts = defaultdict[str, list[tuple[object, float]]](list), defaultdict(list)
        self._done_at, self._shown_at, self._cards = list[float](), list[float](), list[Shown]()
        self._presses = self._most_open = self._most_innocent = 0

    async def run(self, *beside: "Beside", command: str = "report") -> Figures:
        """Each member's three come half a second apart, so that some just miss a card."""
        self.members = [await self._newcomer() for _ in range(MEMBERS)]
        async with Tasks() as tasks:
            tasks.spawn(self._watch(tasks))
            tasks.spawn(self._watch_receipts())
            starts = [
                RAID_SECONDS * number / MEMBERS + nth / 2 for number in range(MEMBERS) for nth in range(REPORTS_EACH)
            ]
            reporters = [member for member in self.members for _ in range(REPORTS_EACH)]
            reports = [self._spammed(member, after, command) for member, after in zip(reporters, starts, strict=True)]
            await asyncio.gather(*reports, *(each(self) for each in beside))
            with contextlib.suppress(AssertionError):
                await eventually(lambda: len(self._waits()) == SPAMMERS, seconds=max(PATIENCE_SECONDS * self.scale, 30))
            # What comes late counts too: an outcome, a second ban, a card too many.
            await self._sleep(COOLDOWN_SECONDS + 2 * ANSWER_SECONDS)
            with contextlib.suppress(AssertionError):
                await eventually(lambda: not self._unanswered(), seconds=COOLDOWN_SECONDS * self.scale)
        return self._figures()

    async def killed_while_reports_wait(self) -> None:
        await self._sleep(COOLDOWN_SECONDS / 2)
        await self._restart()

    async def killed_among_the_bans(self) -> None:
        """At the first sight of a ban from the second card, which is the first list."""
        await eventually(lambda: len(self._cards) > 1, "a list", PATIENCE_SECONDS)
        before = len(self._targets("ban"))
        await eventually(lambda: len(self._targets("ban")) > before, "its bans", PATIENCE_SECONDS)
        await self._restart()

    async def all_report_a_moderator(self) -> None:
        """One whom only the platform knows as an admin."""
        self.chat.make_admin(moderator := await self._newcomer(), self.chat.group)
        message = await self.chat.say(moderator, self.chat.group, "Please stop replying to the spam.")
        for member in self.members:
            await self._report(member, message)
            await self._sleep(1)

    async def one_reports_500(self) -> None:
        for _ in range(FLOOD):
            message = await self.chat.say(await self._newcomer(), self.chat.group, "Good morning!")
            await self.chat.report(self.chat.member, self.chat.group, message)
            await self._sleep(RAID_SECONDS / FLOOD)

    async def _restart(self) -> None:
        """The service's own Redis dies with it."""
        self.service.kill()
        await self.service.aio.start()

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds * self.scale)

    async def _newcomer(self) -> str:
        await self.chat.join(user := str(next(self._ids)), self.chat.group)
        return user

    async def _spammed(self, reporter: str, after: float, command: str) -> None:
        await self._sleep(after)
        message = await self.chat.say(spammer := await self._newcomer(), self.chat.group, SPAM)
        self._spam[spammer] = message, time.monotonic()
        report = await self._report(reporter, message, command)
        self._reports[reporter].append((report, time.monotonic()))

    async def _report(self, reporter: str, message: str, command: str = "report") -> object:
        """Telegram keeps a command for a bot that is down. Discord tells its sender that it failed, who tries again."""
        chat = self.chat
        if chat.name == "telegram":
            return await chat.say(reporter, chat.group, f"/{command}", reply_to=message)
        while True:
            await chat.connected()
            sent = await chat.report(reporter, chat.group, message)
            await eventually(lambda sent=sent: sent.response or sent.late)
            if sent.response or Done("purge", message) in chat.done:
                return sent

    async def _watch(self, tasks: Tasks) -> None:
        while True:
            now = time.monotonic()
            for shown in self.chat.shown[len(self._shown_at) :]:
                self._shown_at.append(now)
                if shown.chat == self._their_chat and _is_open(shown):
                    self._cards.append(shown)
                    tasks.spawn(self._answer(shown))
            self._done_at += [now] * (len(self.chat.done) - len(self._done_at))
            self._most_open = max(self._most_open, sum(map(_is_open, self._cards)))
            await asyncio.sleep(0.01)

    async def _watch_receipts(self) -> None:
        while True:
            for member, reports in self._reports.items():
                took = self._receipts[member]
                if len(took) < len(reports):
                    took += [time.monotonic() - at for _, at in reports[len(took) : self._receipts_of(member)]]
            await asyncio.sleep(0.1)

    def _receipts_of(self, member: str) -> int:
        """On Telegram a reaction, or words for them alone that say how many. On Discord a private answer."""
        chat, reports = self.chat, [report for report, _ in self._reports[member]]
        if chat.name != "telegram":
            return sum(bool(each.original) for each in reports)
        counted = (re.search(GATHERED_RECEIPT, each.text) for each in chat.shown if each.only_for == member)
        return len({*reports} & {message for message, _ in chat.reactions}) + sum(int(m[1]) for m in counted if m)

    def _pages(self, card: Shown) -> list[Shown]:
        return [*self.chat.messages(card.chat, f"card {id_of(card)} goes on"), card]

    async def _answer(self, card: Shown) -> None:
        """As a moderator who reads the rows, and leaves out those that are not spam."""
        await self._sleep(ANSWER_SECONDS)
        pages = self._pages(card)
        rows = [(page, *row) for page in pages for row in re.findall(r"(?m)^(\d+)\. (\d+) ", page.text)]
        innocent = [(page, number) for page, number, person in rows if person not in self._spam]
        has_spam = any(spammer in page.text for page in pages for spammer in self._spam)
        self._most_innocent = max(self._most_innocent, len(innocent) if rows else int(not has_spam))
        for label in card.buttons if has_spam else ():
            offered = re.match(r"Leave out (\d+)\u2013(\d+), by ", label)
            theirs = {str(n) for n in range(int(offered[1]), int(offered[2]) + 1)} if offered else None
            if theirs and theirs <= {number for _, number in innocent}:
                innocent = [(card, label), *(each for each in innocent if each[1] not in theirs)]
        for page, number in innocent if has_spam else ():
            await self._press(page, number)
            await self._sleep(PICK_SECONDS)
        while _is_open(card):
            await self._press(
                card, next(each for each in (APPROVALS if has_spam else REFUSALS) if each in card.buttons)
            )
            with contextlib.suppress(AssertionError):
                await eventually(lambda: not _is_open(card), seconds=30)

    async def _press(self, shown: Shown, label: str) -> None:
        await self.chat.connected()
        self._presses += 1
        # A service that is killed may not answer.
        with contextlib.suppress(AssertionError):
            await self.chat.press(self._moderator, shown, label)

    def _targets(self, verb: str) -> list[str | None]:
        return [each.target for each in self.chat.done if each.verb == verb]

    def _waits(self) -> list[float]:
        at = {(each.verb, each.target): at for each, at in [*zip(self.chat.done, self._done_at, strict=False)][::-1]}
        return [
            max(at["ban", spammer], at["purge", message]) - reported_at
            for spammer, (message, reported_at) in self._spam.items()
            if ("ban", spammer) in at and ("purge", message) in at
        ]

    def _figures(self) -> Figures:
        chat, bans, spam = self.chat, Counter(self._targets("ban")), {message for message, _ in self._spam.values()}
        shown_at = dict(zip(map(id, chat.shown), self._shown_at, strict=False))
        began = [shown_at[id(self._pages(card)[0])] for card in self._cards]
        return Figures(
            banned=len(bans.keys() & self._spam.keys()),
            deleted=len(spam.intersection(self._targets("purge"))),
            banned_twice=sum(count > 1 for count in bans.values()),
            harmed=sum(each.target not in {*spam, *self._spam} for each in chat.done),
            worst_wait=round(max(self._waits(), default=float("inf")), 1),
            presses=self._presses,
            posts=sum(not each.only_for for each in chat.messages(chat.group)),
            unanswered=self._unanswered(),
            worst_receipt=round(max(itertools.chain(*self._receipts.values()), default=float("inf")), 1),
            without_undo=sum("outcome is unknown" in each.text and "Undo" not in each.buttons for each in self._cards),
            rate_limited=chat.messaging.rate_limited if chat.name == "telegram" else len(chat.buckets.refused),
            cards=len(began),
            least_gap=round(min((b - a for a, b in itertools.pairwise(began)), default=float("inf")), 1),
            most_open=self._most_open,
            most_innocent=self._most_innocent,
        )

    def _unanswered(self) -> int:
        return sum(max(0, len(reports) - self._receipts_of(member)) for member, reports in self._reports.items())


def _is_open(card: Shown) -> bool:
    return any(label in card.buttons for label in REFUSALS)


Beside = Callable[[Raid], Awaitable[None]]
# What happens beside the raid.
CASES: dict[str, list[Beside]] = {
    "report": [],
    # The cards go to the moderators' own chat, not to the owner's.
    "team": [],
    "ban": [],
    "kill-waiting": [Raid.killed_while_reports_wait],
    "kill-banning": [Raid.killed_among_the_bans],
    "moderator": [Raid.all_report_a_moderator],
    "flood": [Raid.one_reports_500],
}


def missed(case: str, platform: str, got: Figures) -> list[str]:
    """What a kill cuts short waits for the next card, and Discord lets no later process answer a command.

    A flood costs each card a press, and its rows cost Discord's list one of its five-second windows.
    """
    holds = {
        "banned": got.banned == SPAMMERS,
        "deleted": got.deleted == SPAMMERS,
        "banned_twice": not got.banned_twice,
        "harmed": not got.harmed,
        "worst_wait": got.worst_wait < (75 if case == "flood" else 70) or case == "kill-banning",
        "presses": got.presses <= (2 * got.cards if case == "flood" else 6),
        "posts": got.posts <= 5,
        "unanswered": not got.unanswered or (case.startswith("kill") and platform == "discord"),
        "without_undo": not got.without_undo,
        "rate_limited": not got.rate_limited,
        # A card may be a second longer on its way than the next.
        "least_gap": got.least_gap > COOLDOWN_SECONDS - 1,
        "most_open": got.most_open <= CAP,
    }
    return [name for name, held in holds.items() if not held]


def team_for(chat: Platform) -> dict[str, object]:
    team = {"members": ["ann"], "chat": {chat.name: chat.approver_group}, "moderates": {chat.name: chat.served_id}}
    return {"people": {"ann": {chat.name: chat.approver}}, "teams": {"moderators": team}}


async def measure(case: str, platform: str, all_started: asyncio.Barrier, starting: asyncio.Lock) -> list[str]:
    async with with_rates(platform) as chat:
        chat.latency = 0.03
        with tempfile.TemporaryDirectory() as folder:
            service = Service(Path(folder), **settings_for(chat), **(team_for(chat) if case == "team" else {}))
            try:
                async with starting:
                    await service.aio.start()
                    await chat.connected()
                await all_started.wait()
                raid = Raid(chat, service, has_team=case == "team")
                got = await raid.run(*CASES[case], command="ban" if case == "ban" else "report")
            finally:
                service.kill()
    print(f"| {case} | {platform.title()} | {' | '.join(map(str, got))} |", flush=True)
    return [f"{case} on {platform}: {name}" for name in missed(case, platform, got)]


async def main() -> None:
    columns = ["case", "platform", *(name.replace("_", " ") for name in Figures._fields)]
    print(f"| {' | '.join(map(str.capitalize, columns))} |\n{'|---' * len(columns)}|")
    # On Discord a slash command answers no message, so its `/ban` has none to delete.
    runs = [(case, name) for case in sys.argv[1:] or CASES for name in ("telegram", "discord")]
    runs = [run for run in runs if run != ("ban", "discord")]
    # Together, since each mostly waits.
    all_started, starting = asyncio.Barrier(len(runs)), asyncio.Lock()
    misses = await asyncio.gather(*(measure(*run, all_started, starting) for run in runs))
    if any(misses):
        sys.exit(f"Missed: {'; '.join(itertools.chain(*misses))}")


if __name__ == "__main__":
    asyncio.run(main())
