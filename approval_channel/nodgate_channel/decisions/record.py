"""What became of one card, as its events in the trail tell it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nodgate.model.bulk import Bulk
from nodgate.model.call import Category
from nodgate.model.card import Answer, CardKind, Question, Result, Status
from nodgate.model.identity import Account
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.quick_json import present
from nodgate.store.audit import Event
from nodgate_channel.cards.headline import DOT, headline
from nodgate_channel.cards.words import ENGLISH, joined
from nodgate_channel.decisions.line import about_row, about_rows
from nodgate_channel.platform.view import text_of

OUTCOMES = (Status.PENDING, Status.APPROVED, Status.DENIED, Status.EXPIRED, Status.WITHDRAWN, Status.LAPSED)
# After these, the votes so far no longer count.
_NEW_ROUNDS = ("tool_approval_edited", "tool_approval_reopened")
_ROOM_FOR_ROWS = 120

# Gives what an account is called now, for an event that has no name.
NameOf = Callable[[Account], str | None]


class Decider(NamedTuple):
    id: str
    # As they called themselves then, which on a chat platform is anything they like.
    name: str
    # What the operator calls them now in `people`, where that is something else.
    listed_as: str | None = None

    @property
    def full_name(self) -> str:
        """The operator's word comes first, where no name can imitate it."""
        return f"{self.listed_as} ({self.name})" if self.listed_as else self.name

    def described(self) -> dict[str, str]:
        return present(**self._asdict())


@dataclass(slots=True)
class Decision:
    card_id: str
    # As much of it as the trail keeps.
    question: Question
    # The card's first line, in English. For a bulk call, what was chosen and for whom.
    title: str
    # Times are ISO 8601, in UTC.
    created_at: str
    decided_at: str | None = None
    outcome: Status = Status.PENDING
    # Those whose answers gave it that outcome.
    deciders: list[Decider] = field(default_factory=list)
    # Approvals that were too few.
    votes: list[Decider] = field(default_factory=list)
    answer: Answer | None = None
    # The decider's words.
    reason: str | None = None
    # The reason code, when it was withdrawn or lapsed.
    cause: str | None = None
    edits: Mapping[str, Any] | None = None
    escalated: bool = False
    result: Result | None = None
    reported_at: str | None = None

    @property
    def result_word(self) -> str | None:
        return {True: "ok", False: "failed", None: "unknown"}[self.result.ok] if self.result else None

    @property
    def people(self) -> list[Decider]:
        return self.deciders + self.votes

    def texts(self) -> Iterator[str]:
        """What a search looks in, beside its id, its outcome and its times."""
        question, result = self.question, self.result
        yield from (question.tool, self.title, question.caller, question.scene.name)
        yield from (text for each in question.requesters for text in (each.id, each.name))
        yield from filter(None, (question.rule, question.team, question.note, question.cwd, self.reason))
        yield from (text for person in self.people for text in (person.id, person.name))
        yield from (self.result_word or "", result.summary) if result else ()
        yield from _leaves([question.arguments, self.edits, question.labels])


def _leaves(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield from value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
        elif value is not None:
            yield str(value)


def decision_of(events: list[Event], name_of: NameOf) -> Decision:
    """`events` are oldest first, from the one that made the card."""
    first, *later = events
    question = _question(first["payload"])
    decision, tool_that_ran = Decision(first["card_id"], question, "", first["ts"]), question.tool
    for event in later:
        payload = event["payload"]
        decision.escalated |= bool(payload.get("escalated"))
        if event["kind"] == "tool_approval":
            _take_step(decision, event, event["actor_id"] and actor_of(event, name_of))
        elif not decision.result:
            decision.result = Result(payload.get("ok"), payload.get("summary", ""))
            decision.reported_at, tool_that_ran = event["ts"], payload.get("tool", question.tool)
    if question.bulk:
        _take_choice(decision, question.bulk, tool_that_ran)
    else:
        decision.title = text_of(headline(question, ENGLISH).spans)
    return decision


def _take_choice(decision: Decision, bulk: Bulk, tool_that_ran: str) -> None:
    """A bulk call asks for its gravest action on every row, so it alone would say that all of them were banned."""
    choice, is_approved = decision.edits or {}, bool(decision.answer and decision.answer.approves)
    left_out = {number: bulk.items[number - 1] for number in choice.get("without", ())}
    kept = [item for number, item in enumerate(bulk.items, 1) if not (is_approved and number in left_out)]
    action = choice.get("action", bulk.actions[0]) if is_approved else None
    decision.title = text_of(joined(about_rows(decision.question, kept, action, ENGLISH, _ROOM_FOR_ROWS), DOT))
    decision.question = replace(decision.question, tool=tool_that_ran)
    if choice:
        decision.edits = {**choice, "without": [about_row(item) for item in left_out.values()]}


def actor_of(event: Event, name_of: NameOf) -> Decider:
    actor_id = event["actor_id"]
    if name := event["payload"].get("actor_name"):
        return Decider(actor_id, name)
    account = Account.read(actor_id)
    return Decider(actor_id, name_of(account) or (actor_id if account.is_in_chat else account.id or account.platform))


def _take_step(decision: Decision, event: Event, person: Decider | None) -> None:
    outcome, payload = Status(event["outcome"]), event["payload"]
    decision.edits = payload.get("edits", decision.edits)
    if outcome is Status.PENDING:
        if event["reason"] in _NEW_ROUNDS:
            decision.votes = []
        elif person:
            decision.votes = [*(each for each in decision.votes if each.id != person.id), person]
        return
    decision.outcome, decision.cause = outcome, payload.get("cause")
    # It was approved, and those who did so stay its deciders.
    if outcome is Status.LAPSED:
        return
    decision.decided_at, decision.deciders = event["ts"], [person] if person else []
    decision.answer = Answer(payload["answer"]) if "answer" in payload else None
    decision.reason = payload.get("reason")
    if outcome is Status.APPROVED:
        # The vote of someone who has since lost the right to it did not count.
        counted = [each for each in decision.votes if each.id in payload.get("voters", (each.id,))]
        decision.deciders[:0] = [each for each in counted if each.id != event["actor_id"]]
        decision.votes = []


def _question(payload: Mapping[str, Any]) -> Question:
    """The first release kept no more of a card's wording than its tool and arguments."""
    scene, requester, shown = payload.get("scene", {}), payload.get("requester", {}), payload.get("shown_as", {})
    return Question(
        kind=CardKind(shown.get("kind", CardKind.APPROVAL)),
        tool=payload.get("tool", ""),
        category=Category(payload["category"]) if payload.get("category") else None,
        why=tuple(payload.get("why", ())),
        arguments=payload.get("arguments") or {},
        caller=payload.get("caller", ""),
        scene=Scene(
            scene.get("platform", ""),
            SceneKind(scene.get("kind", SceneKind.SERVICE)),
            scene.get("id", ""),
            scene.get("thread_id"),
            scene.get("name", ""),
        ),
        requester=Sender(requester.get("id", ""), requester.get("name", "")),
        trust=Trust(payload.get("trust", Trust.GROUP_MEMBER)),
        claimed=payload.get("claimed", False),
        cwd=payload.get("cwd"),
        note=payload.get("note"),
        turn_id=None,
        unattended=False,
        co_requesters=tuple(Sender(each["id"], each["name"]) for each in payload.get("co_requesters", ())),
        team=payload.get("team"),
        rule=payload.get("rule"),
        labels=payload.get("labels", {}),
        title=shown.get("title"),
        tool_kind=shown.get("tool_kind"),
        argument=shown.get("argument"),
        is_new_file=shown.get("is_new_file", False),
        marked=tuple(shown.get("marked", ())),
        bulk=Bulk.from_outline(shown["bulk"]) if "bulk" in shown else None,
    )
