"""An owner's answers to questions, and /away and /back, which say whether coding agents should send theirs."""

from nodgate.gate.deciding import Gate
from nodgate.model.card import Actor, Answer, Card, Status, read_id
from nodgate.store.questions import OwnerReply
from nodgate_channel.cards.questions import TYPING, question_ending
from nodgate_channel.inbox.requests import Command, Feature, Request, Typed
from nodgate_channel.inbox.settling import ask_for_reply
from nodgate_channel.people.authority import Authority, NotAllowed, Refusal
from nodgate_channel.people.roster import Roster
from nodgate_channel.platform.events import Press


class QuestionAnswers:
    def __init__(self, gate: Gate, authority: Authority) -> None:
        self._gate, self._cards, self._authority = gate, gate.store.cards, authority

    async def pressed(self, request: Request, press: Press, fields: tuple[str, ...]) -> None:
        if len(fields) != 3 or not read_id(fields[1]):
            raise NotAllowed(Refusal.WRONG_BUTTON)
        name, card_id, copy_id = fields
        card = await self._cards.get(card_id)
        actor = await self._authority.presser(card, copy_id, Answer.REPLY, request.scene, request.sender)
        assert card
        choices = {str(place): each for place, each in enumerate(card.question.arguments["choices"])}
        if name in choices:
            await self._answer(request, card, actor, choices[name], int(name), copy_id)
        elif name != TYPING:
            raise NotAllowed(Refusal.WRONG_BUTTON, card.id)
        elif press.text is None and card.status is Status.PENDING:
            await ask_for_reply(request, press, request.words.spans("question.ask"), card.id)
            await request.say("question.asked")
        else:
            await self._answer(request, card, actor, press.text or "", None, copy_id)

    async def replied(self, request: Request, card: Card, text: str) -> None:
        actor = await self._authority.settler(card, Answer.REPLY, request.scene, request.sender)
        await self._answer(request, card, actor, text)

    async def point_out(self, request: Request) -> None:
        """Loose words are never taken for the answer: they may have been typed before the question came."""
        is_bare = request.words.dialect.has_bare_commands
        if self._authority.is_owner(request.scene, request.sender) and await self._cards.questions(1):
            await request.say("question.not_in_thread" if is_bare else "question.not_a_reply")
        elif is_bare:
            await request.say("refusal.unknown_command")

    async def _answer(
        self,
        request: Request,
        card: Card,
        actor: Actor,
        text: str,
        choice: int | None = None,
        copy_id: str | None = None,
    ) -> None:
        text = text if choice is not None else self._gate.masker.text(text.strip())
        message_id = request.message_id if copy_id else None
        reply = OwnerReply(request.id, actor, text, choice, copy_id, message_id)
        if text and await self._gate.questions.answer(card.id, reply):
            await request.say("question.passed_on", caller=card.question.requester.id)
        elif (latest := await self._cards.get(card.id) or card).status is Status.PENDING:
            await request.say("question.empty")
        else:
            await request.say("question.late", ending=question_ending(latest, request.words))


class AwayCommands:
    def __init__(self, roster: Roster, authority: Authority) -> None:
        self._roster, self._authority = roster, authority

    def feature(self) -> Feature:
        return Feature((Command("away", self._away, in_groups=False), Command("back", self._back, in_groups=False)))

    async def _away(self, request: Request, _: Typed) -> None:
        actor = self._authority.owner(request.scene, request.sender)
        if not self._roster.settings.im_approval.enabled:
            raise NotAllowed(Refusal.CHAT_IS_OFF)
        await self._roster.put_away(actor, True)
        await request.say("away.on")

    async def _back(self, request: Request, _: Typed) -> None:
        await self._roster.put_away(self._authority.owner(request.scene, request.sender), False)
        await request.say("away.others" if self._roster.is_anyone_away() else "away.off")
