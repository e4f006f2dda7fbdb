"""Records as the console shows them. All outside text is made visible here, so that the page only has to place it."""

from typing import Any

from nodgate.card import Card, Question, Status
from nodgate_adapters.web.documents import card_document
from nodgate_channel.card_text import decided
from nodgate_channel.view import View
from nodgate_channel.visible import lay_out, visible
from nodgate_channel.words import Words

_CHANGING = ("id", "status", "quorum", "votes", "settlement", "result", "deliveries", "reopened_ms")


def made_visible(value: Any) -> Any:
    """For small records. Arguments go through `lay_out`, which also keeps big numbers from being rounded."""
    if isinstance(value, str):
        return visible(value)
    if isinstance(value, dict):
        return {name: item and made_visible(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [made_visible(item) for item in value]
    if hasattr(value, "__dataclass_fields__"):
        return made_visible({name: getattr(value, name) for name in value.__dataclass_fields__})
    return value


def shown_card(card: Card, words: Words, *, with_call: bool) -> dict[str, Any]:
    document = card_document(card)
    state: dict[str, Any] = made_visible({name: document.pop(name) for name in _CHANGING})
    state["ending"] = None if card.status is Status.PENDING else View(tuple(decided(card, words))).text
    doubt = words.text("card.reopened" if card.status is Status.PENDING else "result.forgotten")
    state["doubt"] = doubt if card.reopened_ms else None
    return state | {"call": _call(card.question, document)} if with_call else state


def _call(question: Question, document: dict[str, Any]) -> dict[str, Any]:
    call: dict[str, Any] = made_visible(document | {"arguments": None})
    return call | {"arguments": lay_out(question.arguments), "has_diff": question.diff is not None}


def shown_event(event: dict[str, Any]) -> dict[str, Any]:
    payload = event["payload"]
    fields: dict[str, Any] = made_visible(event | {"tool": payload.get("tool"), "payload": None})
    return fields | {"payload": lay_out(payload)}
