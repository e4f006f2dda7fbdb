"""An owner's answer to a caller's question."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, StrictInt
from starlette.requests import Request
from starlette.responses import Response

from nodgate.model.card import Card, CardKind, new_id, read_id
from nodgate.store.questions import OwnerReply
from nodgate_adapters.web.access import Admit, admitted_with_body
from nodgate_adapters.web.approver_routes import refused_answer
from nodgate_adapters.web.bodies import Body
from nodgate_adapters.web.wire import Rejected, reply
from nodgate_channel.channel import Channel

# As much as a chat's message holds.
_LONGEST_ANSWER = 4000


class _AnswerBody(Body):
    # The place of a choice, from 0, or else the owner's own words.
    choice: Annotated[StrictInt, Field(ge=0)] | None = None
    text: Annotated[str, Field(max_length=_LONGEST_ANSWER)] = ""


class AnswerRoutes:
    def __init__(self, channel: Channel, admit: Admit) -> None:
        self._gate, self._store, self._authority, self._admit = channel.gate, channel.store, channel.authority, admit

    def add_to(self, router: APIRouter, prefix: str) -> None:
        router.post(f"{prefix}/questions/{{card_id}}/answer")(self.answer)

    async def answer(self, request: Request, card_id: str) -> Response:
        bearer, body = await admitted_with_body(self._admit, request, "ops:approve", _AnswerBody)
        card, actor = await self._question(card_id), bearer.actor
        if refusal := await self._authority.console_refusal(card, actor):
            raise refused_answer(self._store, card, actor, refusal)
        given = OwnerReply(new_id(), actor, self._text(card, body), body.choice, None, None)
        if not await self._gate.questions.answer(card.id, given):
            # The page says how it ended, at the reader's own time.
            raise Rejected(409, "card_settled", "Too late, so this was not passed on.")
        return reply({"id": card.id, "status": "answered"})

    def _text(self, card: Card, body: _AnswerBody) -> str:
        choices: list[str] = card.question.arguments["choices"]
        if body.choice is None and body.text.strip():
            return self._gate.masker.text(body.text.strip())
        if body.choice is None or body.text or body.choice >= len(choices):
            raise Rejected(422, "invalid_request", "Give either one of the question's choices or some text.")
        return choices[body.choice]

    async def _question(self, card_id: str) -> Card:
        card = await self._store.cards.get(known) if (known := read_id(card_id)) else None
        if not card or card.question.kind is not CardKind.QUESTION:
            raise Rejected(404, "card_unknown", "There is no such question.")
        return card
