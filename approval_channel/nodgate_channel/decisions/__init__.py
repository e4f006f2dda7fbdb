"""Looking back: one decision for each card, found by its words."""

import asyncio
import contextlib
import functools
import re
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from nodgate.model.card import Status, derived_id
from nodgate.model.identity import Account
from nodgate.settings import DAY_MS
from nodgate.store import Store
from nodgate.store.audit import AuditQuery, Event
from nodgate.store.decisions import REQUESTED, DecisionIndex, Wanted, is_step
from nodgate.store.decisions.matching import Condition, Prefixes
from nodgate.times import iso, now_ms
from nodgate_channel.decisions.record import OUTCOMES, Decider, Decision, NameOf, decision_of
from nodgate_channel.decisions.terms import sought_terms, terms_in
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.teams import Sight

# What the team of the owners and approvers is called in a filter or a report.
DEFAULT_TEAM = "default"
_A_TIME = re.compile(r"\d{4}-\d\d(-\d{0,2}(T[\d:]*)?)?")
_LONGEST_AT_ONCE, _MOST_EVENTS = 20_000, 10_000
# After it has ended.
_CARD_LASTS_MS = 7 * DAY_MS


@dataclass(frozen=True, slots=True)
class DecisionQuery:
    text: str = ""
    outcome: Status | None = None
    team: str | None = None
    # Of when it was asked. Both ends count.
    since_ms: int | None = None
    until_ms: int | None = None


class DecisionPage(NamedTuple):
    decisions: list[Decision]
    next: str | None


class Decisions:
    def __init__(self, store: Store, roster: Roster) -> None:
        self._audit, self._cards, self._roster, self._name_of = store.audit, store.cards, roster, roster.known_as
        self.index = DecisionIndex(store.scripts, store.audit, self._terms)

    async def get(self, card_id: str) -> Decision | None:
        events = (await self._audit.page(AuditQuery(card_id), limit=_MOST_EVENTS)).events
        steps = [each for each in reversed(events) if is_step(each["kind"], each["reason"])]
        starts = [at for at, each in enumerate(steps) if each["reason"] == REQUESTED]
        return self._told(steps[starts[-1] :], self._roster.name_of) if starts else None

    async def page(
        self, sight: Sight | None, query: DecisionQuery, cursor: str | None = None, limit: int = 50
    ) -> DecisionPage:
        """Newest first. With no `sight`, every team's. Raises StoreUnavailable."""
        decisions: list[Decision] = []
        last = None
        async with contextlib.aclosing(self.each(sight, query, cursor, limit + 1)) as found:
            async for number, decision in found:
                if len(decisions) == limit:
                    return DecisionPage(decisions, str(last))
                decisions.append(decision)
                last = number
        return DecisionPage(decisions, None)

    async def each(
        self, sight: Sight | None, query: DecisionQuery, cursor: str | None = None, first: int = 0
    ) -> AsyncGenerator[tuple[int, Decision]]:
        """The same without pages, and with each one's cursor."""
        if query.text.strip() and not sought_terms(query.text):
            return
        since, until = iso(query.since_ms or 0), query.until_ms is not None and iso(query.until_ms)
        before = int(cursor) if cursor else None

        def wanted() -> Wanted:
            return Wanted([*_conditions(sight, query, self._roster.names())], query.since_ms, query.until_ms)

        matches = self.index.search(wanted, before, first)
        listed_as = functools.cache(self._roster.name_of)
        async with contextlib.aclosing(matches):
            async for number, events in matches:
                decision = self._told(events, listed_as)
                # The index goes by ids, which a clock that was set back has parted from their times.
                is_in_time = since <= decision.created_at <= (until or decision.created_at)
                if is_in_time and (not sight or sight.covers(decision.question.team, decision.escalated)):
                    yield number, decision

    def _told(self, events: list[Event], listed_as: NameOf) -> Decision:
        def listed(person: Decider) -> Decider:
            name = listed_as(Account.read(person.id))
            return person._replace(listed_as=name) if name != person.name else person

        decision = decision_of(events, self._name_of)
        decision.deciders, decision.votes = [*map(listed, decision.deciders)], [*map(listed, decision.votes)]
        return decision

    async def _terms(self, events: list[Event]) -> Iterable[str]:
        decision = decision_of(events, self._name_of)
        await self._learn_names(decision)
        text = "\n".join(decision.texts())
        terms = terms_in(text) if len(text) < _LONGEST_AT_ONCE else await asyncio.to_thread(terms_in, text)
        question, outcome = decision.question, decision.outcome
        terms |= {decision.card_id, _facet("team", question.team), _was(outcome)}
        terms |= {_facet("escalated", question.team)} if decision.escalated else set()
        terms |= {_facet("person", Account.read(each.id).key) for each in decision.people}
        terms |= set() if outcome is Status.PENDING else {_ENDED}
        return terms | {_at(each) for each in (decision.created_at, decision.decided_at) if each}

    async def _learn_names(self, decision: Decision) -> None:
        """The first release's events name nobody. Its cards do, and a name found there serves for older events too."""
        nameless = {each.id for each in decision.people if each.name == each.id}
        ended_at = decision.decided_at or decision.created_at
        may_have_card = nameless and ended_at > iso(now_ms() - _CARD_LASTS_MS)
        if may_have_card and (card := await self._cards.get(decision.card_id)):
            for actor in (*card.votes.values(), *([card.settlement.actor] if card.settlement else ())):
                if actor.id in nameless:
                    await self._roster.learn_name(Account.read(actor.id), actor.name)


# No word begins with a sign, so these are found only on purpose. The index only ever gains terms: a decision that was
# pending, or approved, keeps that term and gains another.
_ENDED = "=ended."


def _was(outcome: Status) -> str:
    return f"={outcome}."


@functools.lru_cache(1024)
def _facet(name: str, value: str | None) -> str:
    return f"={derived_id(name, value or '')[:16]}."


def _at(moment: str) -> str:
    return f"@{moment[:16]}"


_OUTDATED_BY = {Status.PENDING: _ENDED, Status.APPROVED: _was(Status.LAPSED)}


def _with_outcome(outcome: Status) -> Prefixes:
    return Prefixes((_was(outcome),), _OUTDATED_BY.get(outcome))


def _having(prefix: str) -> Prefixes:
    return Prefixes((prefix,))


_Names = list[tuple[Account, str]]
_terms_in_name = functools.lru_cache(4096)(terms_in)


def _called(terms: set[str], names: _Names) -> Iterable[Prefixes]:
    """People are also found by what they are called now, which may have been learnt since the index was written."""
    for account, name in names:
        if all(any(own.startswith(each) for own in _terms_in_name(name)) for each in terms):
            yield _having(_facet("person", account.key))


def _conditions(sight: Sight | None, query: DecisionQuery, names: _Names) -> Iterable[Condition]:
    for typed in query.text.split():
        if terms := sought_terms(typed):
            outcomes = [_with_outcome(each) for each in OUTCOMES if len(terms) == 1 and each.startswith(min(terms))]
            times = [_having(_at(typed))] if _A_TIME.match(typed) else []
            yield Prefixes(tuple(terms)), *outcomes, *times, *_called(terms, names)
    if query.outcome:
        yield (_with_outcome(query.outcome),)
    if query.team:
        teams = {query.team, None if query.team == DEFAULT_TEAM else query.team}
        yield tuple(_having(_facet("team", each)) for each in teams)
    if sight and not sight.is_whole:
        own = [_facet("team", each) for each in sight.teams]
        yield tuple(map(_having, own + [_facet("escalated", each) for each in sight.escalating]))
