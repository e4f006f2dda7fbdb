"""Reading and settling cards."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cachetools import FIFOCache
from pydantic import TypeAdapter

from nodgate import quick_json
from nodgate.model.card import TEAM_KIND, Actor, Answer, Ballot, Card, CardKind, Copy, Given, Question, Status
from nodgate.model.edits import Edit
from nodgate.model.identity import API, Account, Audience
from nodgate.model.scene import Scene
from nodgate.quick_json import present
from nodgate.store.controls import LIFE_MS, describe_grant
from nodgate.store.scripts import MISSED, Scripts
from nodgate.store.work import SEEN_MS

_CARD, _COPIES = TypeAdapter(Card), TypeAdapter(dict[str, Copy])
# Enough for a burst. A card that waits for a person can be read back when they answer.
_CACHED_CARDS, _LARGEST_CACHED = 256, 8192
_STATES_A_READ = 500

# Gives whether the answer was `taken`, and what the call that waits for it was `told`, or that it `is_outdated`.
Settling = asyncio.Future[dict[str, Any]]


class CardPage(NamedTuple):
    cards: list[Card]
    next: str | None


@dataclass(frozen=True, slots=True)
class FailedCopy:
    copy_id: str
    reason: str
    error: str


@dataclass(frozen=True, slots=True)
class Rechecked:
    """What the present settings make of an open card."""

    stamp: str
    stands: bool
    quorum: int
    life_ms: int
    keep_ms: int
    votes: Mapping[str, Actor] | None = None
    # It does not stand, but its calls may be put to other people.
    moves: bool = False


@dataclass(slots=True)
class _Known:
    """Most states are replaced before anyone looks, so a card is built only when it is asked for."""

    question: Question
    state: dict[str, Any]
    built: Card | None = None

    def card(self) -> Card:
        self.built = self.built or _CARD.validate_python(self.state | {"question": self.question})
        return self.built


class Cards:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self._recent = FIFOCache[str, _Known](_CACHED_CARDS)
        self._expected: dict[str, Question] = {}
        scripts.listen("card", self._follow)
        scripts.listen(MISSED, lambda _: self._recent.clear())

    def watch(self, wake: Callable[[str], None]) -> None:
        """Calls `wake` with a card's fingerprint when any replica does something that its waiters should hear of."""

        def on_change(state: dict[str, Any]) -> None:
            has_answer = state["status"] != Status.PENDING or "given" in state
            if has_answer or any(copy["failed"] for copy in state["copies"].values()):
                wake(state["fingerprint"])

        self._scripts.listen("card", on_change)
        self._scripts.listen("left", wake)

    def on_change(self, listener: Callable[[], None]) -> None:
        """Calls the listener when any replica makes or changes a card."""
        self._scripts.listen("card", lambda _: listener())

    async def get(self, card_id: str) -> Card | None:
        return _read_card(*await self._stored(card_id))

    def _stored(self, card_id: str) -> asyncio.Future[Any]:
        return self._scripts.command("HMGET", f"card:{card_id}", "state", "question")

    async def recent(self, card_id: str) -> Card | None:
        """Spares a round trip, but may lack another replica's latest change: never decide on its status."""
        known = self._recent.get(card_id)
        return known.card() if known else await self.get(card_id)

    async def by_message(self, scene: Scene, message_id: str) -> str | None:
        card_id: bytes | None = await self._scripts.command("GET", f"message:{scene.key}:{message_id}")
        return card_id.decode() if card_id else None

    async def count_pending(self) -> int:
        return int(await self._scripts.command("ZCARD", "pending"))

    async def pending_ids(self, limit: int) -> list[str]:
        """Oldest first. A limit of 0 is none."""
        return [card_id.decode() for card_id in await self._scripts.command("ZRANGE", "pending", 0, limit - 1)]

    async def pending_ids_of(self, keep: Callable[[str | None, bool], bool]) -> list[str]:
        """Oldest first. `keep` is given a card's team, and whether it was escalated. Leaves the calls unread."""
        ids, kept = await self.pending_ids(0), []
        for start in range(0, len(ids), _STATES_A_READ):
            reads = (
                self._scripts.command("HGET", f"card:{each}", "state") for each in ids[start : start + _STATES_A_READ]
            )
            states = map(quick_json.loads, filter(None, await asyncio.gather(*reads)))
            kept += [state["id"] for state in states if keep(state.get("team"), state.get("escalated", False))]
        return kept

    async def count_questions(self) -> int:
        return int(await self._scripts.command("ZCARD", "cap:questions"))

    async def questions(self, limit: int) -> list[Card]:
        """Callers' questions that wait for an owner: those that end soonest, oldest first."""
        ids = await self._scripts.command("ZRANGE", "cap:questions", 0, limit - 1)
        cards = filter(None, await asyncio.gather(*(self.get(each.decode()) for each in ids)))
        return sorted((card for card in cards if card.status is Status.PENDING), key=lambda card: card.created_ms)

    async def asked_ms(self, card_id: str) -> int | None:
        """When a card was made, for as long as it is kept."""
        score = await self._scripts.command("ZSCORE", "cards", card_id)
        return int(float(score)) // 1000 if score else None

    async def open_ids(self) -> list[str]:
        """Those that are pending, or approved and unspent."""
        return [card_id.decode() for card_id in await self._scripts.command("ZRANGE", "due", 0, -1)]

    async def copies(self, card_id: str) -> list[Copy]:
        """Leaves the call unread, which can be a megabyte."""
        state = await self._scripts.command("HGET", f"card:{card_id}", "state")
        return [*_COPIES.validate_python(quick_json.loads(state)["copies"]).values()] if state else []

    async def page(
        self,
        status: Status | None = None,
        cursor: str | None = None,
        limit: int = 50,
        keep: Callable[[Card], bool] = bool,
    ) -> CardPage:
        """Pending cards come oldest first, and any others newest first."""
        index, end, order = ("pending", "+inf", ()) if status is Status.PENDING else ("cards", "-inf", ("REV",))
        start = f"({cursor}" if cursor else {"+inf": "-inf", "-inf": "+inf"}[end]
        found: list[tuple[Card, str]] = []
        while len(found) <= limit:
            rows = await self._scripts.command(
                "ZRANGE", index, start, end, "BYSCORE", *order, "LIMIT", 0, limit + 1, "WITHSCORES"
            )
            # All are asked for at once, with no task for each.
            replies = await asyncio.gather(*[self._stored(card_id.decode()) for card_id in rows[::2]])
            cards = [_read_card(*each) for each in replies]
            scores = [str(int(float(score))) for score in rows[1::2]]
            rows = zip(cards, scores, strict=True)
            found += [(card, score) for card, score in rows if card and status in (None, card.status) and keep(card)]
            if len(cards) <= limit:
                break
            start = f"({scores[-1]}"
        return CardPage([card for card, _ in found[:limit]], found[limit - 1][1] if len(found) > limit else None)

    def settle(
        self,
        card: Card,
        answer: Answer,
        actor: Actor,
        stamp: str,
        reason: str | None = None,
        copy_id: str | None = None,
        message_id: str | None = None,
        ballot: Ballot | None = None,
        given: Given | None = None,
        waiting_call: Mapping[str, str] | None = None,
        edit: Edit | None = None,
    ) -> Settling:
        """The answer is on its way before this returns."""
        grants = card.question.grants_made_by(answer)
        arguments = present(
            card_id=card.id,
            settlement=present(answer=answer, actor=actor, reason=reason),
            approves=answer.approves,
            stamp=stamp,
            grants=[present(id=grant_id, life_ms=LIFE_MS[answer]) for grant_id in grants] or None,
            copy_id=copy_id,
            message_id=message_id,
            ballot=ballot,
            given=given,
            waiting_call=waiting_call,
            edit=edit and present(**edit._asdict()),
        )
        blobs = [describe_grant(card.question, answer, actor, covers, stamp) for covers in grants.values()]
        return self._scripts.run("cards/settle", arguments, *blobs)

    async def unspent(self) -> list[Card]:
        """The approvals that no call has used yet, those that lapse soonest first."""
        ids, pending = await asyncio.gather(self.open_ids(), self.pending_ids(0))
        waiting = set(pending)
        cards = await asyncio.gather(*(self.get(each) for each in ids if each not in waiting))
        return [card for card in cards if card and card.status is Status.APPROVED]

    async def lapse(self, card_id: str, actor: Actor) -> bool:
        """Takes an approval back. False if it has been spent, or has ended."""
        return bool(await self._scripts.run("cards/lapse", {"card_id": card_id, "actor": actor}))

    async def recheck(self, card: Card, finding: Rechecked) -> None:
        """Does nothing if the card has changed since it was read."""
        await self._scripts.run("cards/recheck", {"card_id": card.id, "revision": card.revision, "finding": finding})

    async def reroute(self, card_id: str, copies: Mapping[str, Copy], failed: FailedCopy | None = None) -> None:
        arguments = present(card_id=card_id, copies=copies, failed=failed)
        await self._scripts.run("cards/reroute", arguments)

    async def sweep(self) -> None:
        """Ends the cards whose time is up."""
        while await self._scripts.run("cards/sweep", {"batch": 100}):
            pass

    def expect(self, card_id: str, question: Question, size: int) -> None:
        """If this card is made before `stop_expecting`, it can be drawn without being read back."""
        if size <= _LARGEST_CACHED and card_id not in self._recent:
            self._expected[card_id] = question

    def stop_expecting(self, card_id: str) -> None:
        self._expected.pop(card_id, None)

    def _follow(self, state: dict[str, Any]) -> None:
        known = self._recent.get(state["id"])
        # Another replica's news can arrive after a later change of our own.
        if known and known.state["revision"] > state["revision"]:
            return
        if "ended_ms" in state and all(copy["drawn"] == state["revision"] for copy in state["copies"].values()):
            self._recent.pop(state["id"], None)
        elif question := known.question if known else self._expected.get(state["id"]):
            self._recent[state["id"]] = _Known(question, state)


def _read_card(state: bytes | None, question: bytes) -> Card | None:
    return _CARD.validate_python(quick_json.loads(state) | {"question": _read_question(question)}) if state else None


def _read_question(stored: bytes) -> dict[str, Any]:
    """Format 1 may hold a self-change as an approval that has a diff, and a card with no audience."""
    question: dict[str, Any] = json.loads(stored)
    question["kind"] = question["kind"].removeprefix(TEAM_KIND)
    if "audience" not in question:
        question["keeps_context"] = True
    if question.get("diff") is not None:
        return {"audience": Audience.MAINTAINERS} | question | {"kind": CardKind.SELF_CHANGE}
    if question.get("in_scene"):
        return question | {
            "audience": Audience.CONSOLE if question["scene"]["platform"] == API else Audience.REQUESTERS
        }
    return question


class Row(NamedTuple):
    # From 1. It stays the same when another row's card is no longer kept.
    number: int
    card: Card
    copy_id: str

    @property
    def copy(self) -> Copy:
        return self.card.copies[self.copy_id]


class Lists:
    def __init__(self, scripts: Scripts, cards: Cards) -> None:
        self._scripts, self._cards = scripts, cards

    async def gather(self, list_id: str, rows: Sequence[Row]) -> bool:
        """Fixes a list's rows, which are copies for one chat. False if all of them have ended or been sent."""
        named = [{"card_id": row.card.id, "copy_id": row.copy_id} for row in rows]
        return bool(await self._scripts.run("cards/gather", {"list_id": list_id, "rows": named}))

    async def rows(self, list_id: str) -> list[Row]:
        """As they are now. Empty for a list that is not known."""
        named = json.loads(await self._scripts.command("GET", f"list:{list_id}") or "[]")
        cards = await asyncio.gather(*(self._cards.get(each["card_id"]) for each in named))
        return [
            Row(number, card, each["copy_id"])
            for number, (card, each) in enumerate(zip(cards, named, strict=True), 1)
            if card and each["copy_id"] in card.copies
        ]

    async def by_message(self, scene: Scene, message_id: str) -> str | None:
        list_id: bytes | None = await self._scripts.command("GET", f"list:message:{scene.key}:{message_id}")
        return list_id.decode() if list_id else None

    async def picked(self, list_id: str, account: Account) -> list[int]:
        picks = await self._scripts.command("HGET", f"picks:{list_id}:{account.key}", "picked")
        return sorted(map(int, (picks or b"").split()))

    async def pick(
        self, list_id: str, account: Account, press_id: str, number: int | None, keep_ms: int = SEEN_MS
    ) -> list[int]:
        """Picks a row or puts it back, and gives this person's picks. With no number, it gives and forgets them."""
        arguments = present(list_id=list_id, account=account.key, press_id=press_id, row=number, keep_ms=keep_ms)
        return await self._picks_after(arguments)

    async def leave_out(
        self, list_id: str, account: Account, press_id: str, rows: list[int], keep_ms: int
    ) -> list[int]:
        """Of a bulk call, in one step. Gives this person's picks."""
        press = {"list_id": list_id, "account": account.key, "press_id": press_id}
        return await self._picks_after(press | {"without": rows, "keep_ms": keep_ms})

    async def _picks_after(self, arguments: dict[str, object]) -> list[int]:
        return sorted(map(int, (await self._scripts.run("cards/pick", arguments)).split()))
