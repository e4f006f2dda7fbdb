"""Several cards as one message: a row for each call, and above them what they share, whatever brought them together."""

import bisect
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from cachetools import LRUCache, cached

from nodgate.model.card import Answer, Card, CardKind, Question, Status, derived_id
from nodgate.store.cards import Row
from nodgate_channel.cards import headline
from nodgate_channel.cards.bulk import PICKS_IN_A_LINE
from nodgate_channel.cards.choices import CARD_BUTTON, MEANINGS, undo_choice
from nodgate_channel.cards.content import content_of, moment
from nodgate_channel.cards.headline import DOT
from nodgate_channel.cards.words import NEW_LINE, Words, joined
from nodgate_channel.platform.view import MOST_IN_A_MENU, Choice, Payload, Span, Style, View, in_rows, text_of

LIST_BUTTON, PICK = "l", "pick"
# By the name in a payload: the answer, and whether it is for all the rows or for those that were picked.
LIST_ANSWERS = {
    "approve_all": (Answer.APPROVE, True),
    "deny_all": (Answer.DENY, True),
    "approve_picked": (Answer.APPROVE, False),
    "deny_picked": (Answer.DENY, False),
}
MOST_ROWS = MOST_IN_A_MENU
_UNDOS_IN_A_LINE = 4
# Discord has five lines, and the rows that wait take three.
_UNDO_LINES_BESIDE_A_MENU = 2
# Kept free for the marks and the last lines, so that an edit never has to cut a row.
_MARK_ROOM, _VOTES_ROOM, _FOOT_ROOM, _FOOT_MARKED = 2, 6, 120, 3
_LONGEST_NAME, _MOST_NAMES = 24, 2
# The row itself has these.
_IN_THE_CALL = ("tool", "folder", "label")
# Our dot parts a row's values, so a value shows its own, and any like it, as escapes.
_DOTS = {dot: f"\\u{dot:04x}" for dot in (0xB7, 0x387, 0x16EB, 0x2022, 0x2027, 0x2219, 0x22C5, 0x2E31, 0x30FB, 0xFF65)}
_MARKS = {"approved": "\u2705", "denied": "\u274c", "ended": "\u231b", "failed": "\u2757", "sent_back": "\U0001f519"}
_MARKS |= {"undone": "\u21a9"}
_EDITED = "\U0001f4dd"


class _Said(NamedTuple):
    """What never changes about one row."""

    call: list[Span]
    # Who asks, where, and why it is held.
    facts: list[list[Span]]


def fits_in_a_row(question: Question, words: Words) -> bool:
    is_yes_or_no = question.kind in (CardKind.APPROVAL, CardKind.CONFIRMATION)
    return is_yes_or_no and not (question.scripts or question.bulk) and headline.row(question, words) is not None


def rows_that_fit(rows: Sequence[Row], words: Words) -> int:
    """How many of these, from the first, one message can show whole in every state."""

    def is_too_long(count: int) -> bool:
        room = _FOOT_ROOM + sum(_MARK_ROOM + _VOTES_ROOM * (row.card.quorum > 1) for row in rows[:count])
        return not words.fits(_body(rows[:count], words), room, _FOOT_MARKED)

    return bisect.bisect_left(range(1, min(len(rows), MOST_ROWS) + 1), True, key=is_too_long)


def draw_list(list_id: str, rows: Sequence[Row], words: Words, mentions: Sequence[Span]) -> View:
    """A row is shown whole or not at all. One that fitted may not once the language has been changed."""
    shown = [row for row in rows if _said(row.card, words)]
    spans = _body(shown, words, with_marks=True)
    if not words.fits(spans):
        shown = shown[: rows_that_fit(shown, words)]
        spans = _body(shown, words, with_marks=True)
    waiting = [row for row in shown if row.card.status is Status.PENDING]
    left_out = sum(row.card.status is Status.PENDING for row in rows) - len(waiting)
    more = [[NEW_LINE, *words.spans("rows.left_out", count=left_out)]] if left_out else []
    for last in more + _foot(shown, waiting, words, mentions):
        if words.fits(spans + last):
            spans += last
    view = _with_choices(tuple(spans), list_id, shown, waiting, words) if waiting else View(tuple(spans))
    return _with_undos(view, shown, words)


def named_by(shown: str, rows: Sequence[Row]) -> list[Row]:
    """Those that a button's message shows, which lacks any row that had been sent elsewhere instead."""
    return [row for row in rows if shown.isdecimal() and int(shown) >> row.number & 1]


def round_of(rows: Sequence[Row]) -> str:
    """Changes when any row is asked again after a fault in the store, which voids the approvals given before."""
    rounds = [f"{row.number}:{row.card.reopened_ms}" for row in rows if row.card.reopened_ms]
    return derived_id(*rounds)[:12] if rounds else "0"


def numbers(picked: Sequence[int]) -> Span:
    return Span(", ".join(map(str, picked)))


def _body(rows: Sequence[Row], words: Words, with_marks: bool = False) -> list[Span]:
    said, tools = [each for row in rows if (each := _said(row.card, words))], {row.card.question.tool for row in rows}
    shared = [fact for first in said[:1] for fact in first.facts if all(fact in each.facts for each in said)]
    tool = words.code(tools.pop(), None) if len(tools) == 1 else None
    title = (
        words.spans("rows.title_of", count=len(rows), tool=tool) if tool else words.spans("rows.title", count=len(rows))
    )
    lines = [[each if each is tool else Span(each.text, Style.BOLD) for each in title]]
    lines += [joined(shared, DOT)] if shared else []
    for row, (call, facts) in zip(rows, said, strict=True):
        own = [[Span(text_of(fact), Style.CODE)] for fact in facts if fact not in shared]
        start = Span(f"{_mark(row.card) if with_marks else ''}{row.number}. ")
        lines.append([start, *_compact(joined([_without(tool, call), *own], DOT))])
    return joined(lines)


@cached(LRUCache(500), key=lambda card, words: (card.id, words))
def _said(card: Card, words: Words) -> _Said | None:
    if not (call := headline.row(card.question, words)):
        return None
    content = content_of(card.question, words)
    return _Said(call, [fact.value for fact in content.facts + content.warnings if fact.name not in _IN_THE_CALL])


def _without(tool: Span | None, call: list[Span]) -> list[Span]:
    """The title names the tool."""
    between = [DOT, *call, DOT]
    for place in range(len(call)):
        if len(call) > 1 and between[place : place + 3] == [DOT, tool, DOT]:
            return (between[:place] + between[place + 2 :])[1:-1]
    return call


def _compact(spans: list[Span]) -> list[Span]:
    """A platform styles only so many spans of a message, and outside text must never be left without its style."""
    compact: list[Span] = []
    for span in spans:
        if span.style is not Style.CODE:
            compact.append(Span(span.text))
        elif len(compact) > 1 and compact[-1] == DOT and compact[-2].style is Style.CODE:
            compact[-2:] = [Span(compact[-2].text + DOT.text + span.text.translate(_DOTS), Style.CODE)]
        else:
            compact.append(Span(span.text.translate(_DOTS), Style.CODE))
    return compact


def _outcome(card: Card) -> str:
    if card.result and card.result.undone and not card.result.undo_id:
        return "undone"
    if card.status in (Status.APPROVED, Status.SPENT):
        return "failed" if card.cause or (card.result and not card.result.ok) else "approved"
    if card.settlement and card.settlement.answer is Answer.REVISE:
        return "sent_back"
    return "denied" if card.status is Status.DENIED else "failed" if card.status is Status.LAPSED else "ended"


def _mark(card: Card) -> str:
    """A row keeps the call as it was asked, so it must say when the votes or the approval are for another."""
    edited = _EDITED if card.edited else ""
    if card.status is not Status.PENDING:
        return f"{edited}{_MARKS[_outcome(card)]} "
    return f"{edited}{len(card.votes)}/{card.quorum} " if card.votes or edited else ""


def _foot(rows: Sequence[Row], waiting: Sequence[Row], words: Words, mentions: Sequence[Span]) -> list[list[Span]]:
    """In pieces, the most needed first. None holds any of a call."""
    parts = []
    if waiting:
        first = min((row.card for row in waiting), key=lambda card: card.deadline_ms)
        parts.append(words.spans("rows.waiting", count=len(waiting), when=moment(first.deadline_ms, first.created_ms)))
        parts += [words.spans("rows.asked_again")] if any(row.card.reopened_ms for row in waiting) else []
        parts += [words.spans("rows.quorum", count=first.quorum)] if first.quorum > 1 else []
        parts += [words.spans("rows.team", team=team)] if (team := first.question.team) else []
    if edited := sum(bool(row.card.edited) for row in rows):
        parts.append([Span(f"{_EDITED} "), *words.spans("rows.count_edited", count=edited)])
    ended = [row.card for row in rows if row.card.status is not Status.PENDING]
    for outcome, mark in _MARKS.items():
        if cards := [card for card in ended if _outcome(card) == outcome]:
            parts.append([Span(f"{mark} "), *words.spans(f"rows.count_{outcome}", count=len(cards))])
    if names := list(dict.fromkeys(card.settlement.actor.name for card in ended if card.settlement)):
        shown = ", ".join([words.code(name, _LONGEST_NAME).text for name in names[:_MOST_NAMES]])
        parts.append(words.spans("rows.by", names=Span(shown + "\u2026" * (len(names) > _MOST_NAMES), Style.CODE)))
    called = [[Span(", ") if place else NEW_LINE, each] for place, each in enumerate(mentions if waiting else ())]
    return [[DOT if place else NEW_LINE, *part] for place, part in enumerate(parts)] + called


def _with_choices(
    spans: tuple[Span, ...], list_id: str, rows: Sequence[Row], waiting: Sequence[Row], words: Words
) -> View:
    """Each choice names the rows that are shown with it. A pick changes no message, since edits are scarce."""
    is_confirmation = all(row.card.question.kind is CardKind.CONFIRMATION for row in rows)

    def button(name: str) -> Choice:
        label = words.text(f"rows.{'confirm_' * is_confirmation}{name}")
        answer, is_for_all = LIST_ANSWERS[name]
        payload = Payload(
            LIST_BUTTON, (name, list_id, round_of(rows), str(sum(1 << row.number for row in rows)))
        ).pack()
        return Choice(label, payload, None if not is_for_all else "yes" if answer.approves else "no")

    def pick(row: Row) -> Choice:
        return Choice(str(row.number), Payload(LIST_BUTTON, (PICK, list_id, "", str(1 << row.number))).pack())

    to_all, to_picked = (tuple(map(button, (f"approve_{which}", f"deny_{which}"))) for which in ("all", "picked"))
    picks = tuple(map(pick, waiting))
    if words.dialect.has_menus:
        return View(spans, (to_all, to_picked), picks, words.text("rows.menu"))
    return View(spans, (to_all, *in_rows(picks, PICKS_IN_A_LINE), to_picked))


def _with_undos(view: View, rows: Sequence[Row], words: Words) -> View:
    undos = tuple(filter(None, (undo_choice(row.card, words, row.number) for row in rows)))
    lines = in_rows(undos, _UNDOS_IN_A_LINE)
    if words.dialect.has_menus and len(lines) > _UNDO_LINES_BESIDE_A_MENU:
        if not view.menu:
            return View(view.spans, (), undos, words.text("undo.button"))
        lines = lines[:_UNDO_LINES_BESIDE_A_MENU]
    return dataclasses.replace(view, buttons=(*view.buttons, *lines))


def reminder_of_several(cards: Sequence[Card], words: Words, mentions: Sequence[Span]) -> View:
    first = min(cards, key=lambda card: card.deadline_ms)
    text = words.spans("rows.reminder", count=len(cards), when=moment(first.deadline_ms, first.created_ms))
    return View(tuple(joined([text, joined([[each] for each in mentions], Span(", "))]) if mentions else text))


def only_denials(view: View) -> View:
    """A list or a card as it is shown to someone who may deny it, and has no vote."""
    rows = (tuple(filter(_is_no_vote, row)) for row in view.buttons)
    return dataclasses.replace(view, buttons=tuple(filter(None, rows)), menu=tuple(filter(_is_no_vote, view.menu)))


def _is_no_vote(choice: Choice) -> bool:
    kind, (name, *_) = Payload.unpack(choice.payload)
    if kind == LIST_BUTTON:
        return name not in LIST_ANSWERS or not LIST_ANSWERS[name][0].approves
    return kind == CARD_BUTTON and name in MEANINGS and not MEANINGS[name].answer.approves
