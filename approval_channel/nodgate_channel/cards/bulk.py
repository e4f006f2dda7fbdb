"""The card of a bulk call: its rows, over as many messages as they need, and its actions."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from nodgate.model.bulk import Bulk, Item, Quoted
from nodgate.model.card import Card, Question, Status
from nodgate.model.scene import Sender
from nodgate_channel.cards.headline import DOT
from nodgate_channel.cards.visible import clipped, in_written_order, lay_out, visible, without_fences
from nodgate_channel.cards.words import MOST_MARKED, Words, count_marked, joined
from nodgate_channel.platform.view import MOST_IN_A_MENU, Choice, Payload, Span, Style, View, in_rows, text_of

ROWS_BUTTON, LOCKDOWN_BUTTON, AGAIN_BUTTON, PICK, LEAVE_OUT = "r", "lock", "again", "pick", "out"
# Picked like a row, it turns the picks from the rows that are left out into those that are kept.
ONLY_PICKED = 0
PICKS_IN_A_LINE = 7
# Past this many messages, the rows go in a file.
_MOST_PAGES = 12
_EXCERPT, _WHOLE_MESSAGE, _WHOLE_LINES, _NAME, _REASON = 80, 600, 12, 24, 40
_IDS_IN_A_LINE, _NAMED_REPORTERS = 20, 3
# Fewer of one reporter's are quickly picked, and Discord has room for two more lines of buttons.
_ROWS_OF_A_FLOOD, _MOST_FLOODS, _FLOOD_LABEL = 4, 2, 16
# It leaves a keyboard of 100 room for the actions.
_ROWS_WITH_BUTTONS = 84
# Kept free on a card's last message for its deadline, votes, mentions and ending.
_SPARE_MARKED = 20
_IN_THE_ROWS = ("users", "deletes", "message_ids", "count", "in_group")
_COMMA, _INDENT = Span(", "), Span("   ")


class _Line(NamedTuple):
    number: int
    spans: list[Span]


class Pages(NamedTuple):
    title: list[Span]
    # Sent first, and never changed.
    earlier: tuple[View, ...]
    # Of the message that has the actions, and the rows that can be picked there.
    spans: list[Span]
    numbers: tuple[int, ...]
    # They would need too many messages.
    are_in_a_file: bool = False


class WholeRows(NamedTuple):
    """With nothing cut, for a page that has its own way to leave rows out."""

    title: list[Span]
    # Each row's first line, and a line for each of its messages.
    rows: list[tuple[list[Span], list[list[Span]]]]
    terms: list[list[Span]]


def ranges(numbers: Iterable[int]) -> str:
    runs = [[n for _, n in run] for _, run in itertools.groupby(enumerate(sorted(numbers)), lambda at: at[1] - at[0])]
    return ", ".join(f"{run[0]}\u2013{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def left_out(bulk: Bulk, picks: Sequence[int]) -> list[int]:
    return [n for n in range(1, len(bulk.items) + 1) if (n in picks) != (ONLY_PICKED in picks)]


def floods(bulk: Bulk) -> list[list[int]]:
    """For each member who has reported many rows that nobody else has, those rows. The most come first."""
    rows = defaultdict[str, list[int]](list)
    for number, item in enumerate(bulk.items, 1):
        if len(item.reporters) == 1:
            rows[item.reporters[0].id].append(number)
    return sorted((each for each in rows.values() if len(each) >= _ROWS_OF_A_FLOOD), key=len, reverse=True)


def described_choice(choice: Mapping[str, Any], words: Words, room: int | None = None) -> list[Span]:
    action = words.spans(f"action.{choice['action']}")
    if not choice["without"]:
        return action
    return words.spans("bulk.without", action=action, rows=words.code(ranges(choice["without"]), room))


def row_lines(bulk: Bulk, words: Words) -> list[str]:
    """With nothing cut, for a file or a page."""
    lines = []
    for number, item in enumerate(bulk.items, 1):
        lines.append(_head(number, item, words, is_whole=True))
        lines += [[_INDENT, *_quoted(each, words, None), Span(f" {each.link or ''}")] for each in item.messages]
    return [text_of(line).rstrip() for line in lines]


def whole_rows(question: Question, bulk: Bulk, words: Words) -> WholeRows:
    rows = [
        (_head(number, item, words, is_whole=True), [_quoted(each, words, None, True) for each in item.messages])
        for number, item in enumerate(bulk.items, 1)
    ]
    return WholeRows(_title(question, bulk, words), rows, _terms(question, bulk, words, has_picks=False))


def paged(card: Card, byline: list[Span], room: int, words: Words) -> Pages | None:
    """`room` is that of the last message. None if it is too little even with no row."""
    question, bulk = card.question, card.question.bulk
    assert bulk
    title, foot = _title(question, bulk, words), joined([*_terms(question, bulk, words), byline])
    if len(bulk.items) == 1 and len(bulk.items[0].messages) == 1:
        spans = joined([*_alone(bulk.items[0], words), foot])
        if words.length(title + spans) < room:
            return Pages(title, (), spans, ())
    caption = [*title, DOT, *words.spans("bulk.continued", id=card.id)]
    # Links are left out where that saves a message.
    ways = (_split(_lines(bulk, words, links), caption, title + foot, room, words) for links in (True, False))
    *earlier, last = min(ways, key=len)
    if len(earlier) >= _MOST_PAGES or words.length(title + foot) > room:
        how = words.spans("bulk.in_the_file", id=Span(card.id))
        spans = joined([how, *_terms(question, bulk, words, has_picks=False), byline])
        return Pages(title, (), spans, (), are_in_a_file=True) if words.length(title + spans) < room else None

    def numbers(page: list[_Line]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(line.number for line in page)) if len(bulk.items) > 1 else ()

    views = tuple(
        _with_picks(tuple(joined([caption, *(line.spans for line in page)])), card, numbers(page), [], words)
        for page in earlier
    )
    return Pages(title, views, joined([*(line.spans for line in last), foot]), numbers(last))


def with_actions(
    spans: tuple[Span, ...],
    card: Card,
    numbers: Sequence[int] | None,
    refusals: Sequence[Choice],
    copy_id: str,
    words: Words,
) -> View:
    """`numbers` is None if no row can be picked, here or above."""
    bulk = card.question.bulk
    assert bulk

    def action(name: str) -> Choice:
        payload = Payload(ROWS_BUTTON, (name, card.id, copy_id, str(card.reopened_ms))).pack()
        return Choice(words.text(f"action.{name}"), payload, "yes" if name == bulk.actions[0] else None)

    answers = [*map(action, bulk.actions), *refusals]
    lines = in_rows(answers, len(answers) if words.dialect.has_menus else 2)
    can_invert = numbers is not None and len(bulk.items) > 2
    others = [_pick(card, ONLY_PICKED, words.text("bulk.only_picked"))] if can_invert else []
    if bulk.lockdown_id:
        others.append(Choice(words.text("bulk.lock_down"), Payload(LOCKDOWN_BUTTON, (card.id, copy_id)).pack()))
    by_reporter = [] if numbers is None else _flood_buttons(card, bulk, words)
    return _with_picks(spans, card, numbers or (), [*by_reporter, *lines, *filter(None, [tuple(others)])], words)


def again_buttons(card: Card, copy_id: str, words: Words) -> tuple[tuple[Choice, ...], ...]:
    """Of a card that has ended. Reports that nobody answered raise no other card until someone is there to ask."""
    bulk, is_unanswered = card.question.bulk, card.status in (Status.EXPIRED, Status.WITHDRAWN, Status.LAPSED)
    if not (bulk and bulk.outlasts_card and is_unanswered and words.dialect.has_buttons):
        return ()
    return ((Choice(words.text("bulk.show_again"), Payload(AGAIN_BUTTON, (card.id, copy_id)).pack()),),)


def _flood_buttons(card: Card, bulk: Bulk, words: Words) -> list[tuple[Choice, ...]]:
    """Each leaves out all that one member alone has reported, on whichever messages those rows are."""

    def button(rows: list[int]) -> Choice:
        [reporter] = bulk.items[rows[0] - 1].reporters
        name, numbers = (words.code(each, _FLOOD_LABEL) for each in (reporter.name or reporter.id, ranges(rows)))
        payload = Payload(ROWS_BUTTON, (LEAVE_OUT, card.id, "", str(rows[0]))).pack()
        return Choice(words.text("bulk.leave_out", rows=numbers, name=name), payload)

    return [(button(rows),) for rows in sorted(floods(bulk)[:_MOST_FLOODS]) if len(rows) < len(bulk.items)]


def _pick(card: Card, number: int, label: str) -> Choice:
    return Choice(label, Payload(ROWS_BUTTON, (PICK, card.id, "", str(number))).pack())


def _with_picks(
    spans: tuple[Span, ...], card: Card, numbers: Sequence[int], buttons: list[tuple[Choice, ...]], words: Words
) -> View:
    picks = tuple(_pick(card, number, str(number)) for number in numbers)
    if words.dialect.has_menus:
        return View(spans, tuple(buttons), picks, words.text("rows.menu") if picks else "")
    return View(spans, (*in_rows(picks, PICKS_IN_A_LINE), *buttons))


def _title(question: Question, bulk: Bulk, words: Words) -> list[Span]:
    group, count = words.code(question.arguments["in_group"], 60), len(bulk.items)
    if bulk.is_of_reports:
        spans = words.spans("bulk.reports" if count > 1 else "bulk.report", count=count, in_group=group)
    else:
        people = words.spans("bulk.people" if count > 1 else "bulk.person", count=count)
        messages = question.arguments.get("count", 0)
        spans = words.spans(f"tool.{question.tool}", users=people, count=messages, in_group=group)
    return [each if each is group else Span(each.text, Style.BOLD) for each in spans]


def _terms(question: Question, bulk: Bulk, words: Words, *, has_picks: bool = True) -> list[list[Span]]:
    """What the rows do not say of the call, and how to answer."""
    said = (*_IN_THE_ROWS, "duration") if bulk.is_of_reports else _IN_THE_ROWS
    rest = lay_out({name: value for name, value in question.arguments.items() if name not in said})
    # Beside a person, a message could be taken for mere evidence.
    also_deletes = "deletes" in question.arguments and "users" in question.arguments
    hints = ["bulk.all_delete" if bulk.is_of_reports else "bulk.also_deletes"] if also_deletes else []
    hints += ["bulk.no_end"] if {"ban", "ban_only"} & set(bulk.actions) else []
    hints += ["bulk.how_to_trim"] if has_picks and len(bulk.items) > 1 else []
    return list(filter(None, [[_block(rest, words)] if rest else [], joined(map(words.spans, hints), Span(" "))]))


def _block(text: str, words: Words) -> Span:
    return Span(in_written_order(without_fences(text) if words.dialect.fenced else text), Style.BLOCK)


def _alone(item: Item, words: Words) -> list[list[Span]]:
    """One message, as it was written."""
    [message] = item.messages
    lines = [visible(line) for line in message.text.split("\n") if line.strip()]
    text = clipped("\n".join([*lines[:_WHOLE_LINES], *["\u2026"] * (len(lines) > _WHOLE_LINES)]), _WHOLE_MESSAGE)
    about = [_message_named(message, words, with_link=True)]
    about += [words.spans(f"media.{message.media}")] if message.media else []
    return [
        joined(_about_person(item, words, 2 * _NAME), DOT),
        *([[_block(text, words)]] if text else []),
        joined(about, DOT),
        *_about_reports(item, words, _NAMED_REPORTERS, 3 * _REASON),
    ]


def _lines(bulk: Bulk, words: Words, with_links: bool) -> list[_Line]:
    lines = []
    for number, item in enumerate(bulk.items, 1):
        lines.append(_Line(number, _head(number, item, words, is_whole=False)))
        told = [each for each in item.messages if not _is_bare(each)]
        lines += [_Line(number, [_INDENT, *_quoted(each, words, _EXCERPT, with_links)]) for each in told]
        ids = [each.id for each in item.messages if _is_bare(each)]
        for at in range(0, len(ids), _IDS_IN_A_LINE):
            lines.append(_Line(number, [_INDENT, words.code(" ".join(ids[at : at + _IDS_IN_A_LINE]), None)]))
    return lines


def _is_bare(message: Quoted) -> bool:
    return message == Quoted(message.id)


def _head(number: int, item: Item, words: Words, *, is_whole: bool) -> list[Span]:
    reports = (
        _about_reports(item, words, len(item.reporters), None) if is_whole else _about_reports(item, words, 0, _REASON)
    )
    return [Span(f"{number}. "), *joined([*_about_person(item, words, None if is_whole else _NAME), *reports], DOT)]


def _about_person(item: Item, words: Words, room: int | None) -> list[list[Span]]:
    parts = [[_named(item.person, words, room)] if item.person else words.spans("bulk.no_person")]
    if item.joined_minutes is not None:
        hours, minutes = divmod(item.joined_minutes, 60)
        parts.append(words.spans("bulk.joined", ago=Span(f"{hours}h" if hours else f"{minutes}m")))
    parts += [words.spans("bulk.is_banned")] if item.is_banned else []
    return parts + ([words.spans("bulk.was_interrupted")] if item.was_interrupted else [])


def _about_reports(item: Item, words: Words, named: int, room: int | None) -> list[list[Span]]:
    """With none to be `named`, only the first is, and without their id."""
    parts = []
    if people := item.reporters:
        first = [[words.code(people[0].name or people[0].id, _NAME)]]
        names = joined([[_named(each, words, _NAME)] for each in people[:named]] or first, _COMMA)
        names += [Span("\u2026")] if len(people) > max(named, 1) else []
        parts.append(words.spans("bulk.by_several" if people[1:] else "bulk.by", count=len(people), names=names))
    return parts + ([words.spans("card.says", note=words.code(item.reason, room))] if item.reason else [])


def _named(person: Sender, words: Words, room: int | None) -> Span:
    """The id comes first, where no name can imitate it."""
    return Span(f"{person.id} ({words.code(person.name, room).text})" if person.name else person.id, Style.CODE)


def _quoted(message: Quoted, words: Words, room: int | None, with_link: bool = False) -> list[Span]:
    parts = [[words.code(" ".join(message.text.split()), room)]] if message.text.strip() else []
    parts += [words.spans(f"media.{message.media}")] if message.media else []
    return joined([*parts, _message_named(message, words, with_link=with_link)], DOT)


def _message_named(message: Quoted, words: Words, *, with_link: bool) -> list[Span]:
    label = words.text("bulk.message", id=Span(message.id))
    named = Span(label, Style.LINK, url=message.link) if with_link and message.link else Span(label)
    return words.spans("bulk.in_channel", message=named, id=Span(message.chat_id)) if message.chat_id else [named]


def _split(
    lines: list[_Line], caption: list[Span], around_last: list[Span], room: int, words: Words
) -> list[list[_Line]]:
    """From the end, so that the message with the actions is full. A row is parted only if no message can hold it."""
    most_rows = MOST_IN_A_MENU if words.dialect.has_menus else _ROWS_WITH_BUTTONS

    def cost(spans: list[Span]) -> tuple[int, int]:
        return words.length(spans) + 1, count_marked(spans)

    def fresh(frame: list[Span], length: int, spare: int) -> tuple[int, int, int]:
        return length - cost(frame)[0] - 1, MOST_MARKED - spare - cost(frame)[1], most_rows

    whole_page, left = fresh(caption, words.dialect.max_length, 0), fresh(around_last, room, _SPARE_MARKED)
    pages: list[list[_Line]] = [[]]
    for _, group in itertools.groupby(reversed(lines), lambda line: line.number):
        row = list(group)
        length, marked = map(sum, zip(*(cost(line.spans) for line in row), strict=True))
        is_small = length <= whole_page[0] and marked <= whole_page[1]
        for part, needs in [(row, (length, marked, 1))] if is_small else [([n], (*cost(n.spans), 1)) for n in row]:
            if any(need > has for need, has in zip(needs, left, strict=True)):
                pages.append([])
                left = whole_page
            pages[-1] += part
            left = (left[0] - needs[0], left[1] - needs[1], left[2] - needs[2])
    return [page[::-1] for page in reversed(pages)]
