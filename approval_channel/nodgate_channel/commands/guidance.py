"""Finding one's way: who one is, and which commands one can use here."""

from collections.abc import Sequence

from nodgate.scene import SceneKind, Trust
from nodgate_channel.groups import Verb
from nodgate_channel.requests import Command, Feature, Request, Typed
from nodgate_channel.roster import Roster
from nodgate_channel.routing import TERMINAL
from nodgate_channel.view import Span

# Only for the listing. Each command checks its sender by itself.
_FOR_OWNERS = ("resume_all", "enable", "disable", "console")
_FOR_APPROVERS = ("pending", "audit", "status", "grants", "stop_all")
_ANSWERS = ("approve", "deny")
_CLAIMING = ("start", "claim")


class Guidance:
    def __init__(self, roster: Roster, features: Sequence[Feature]) -> None:
        self._roster, self._features = roster, features

    def commands(self) -> tuple[Command, ...]:
        return Command("whoami", self._whoami), Command("help", self._help, takes_anonymous=True)

    async def _whoami(self, request: Request, typed: Typed) -> None:
        words, chat, user_id = request.words, typed.message.scene, request.sender.id
        role = words.spans(f"trust.{self._roster.trust(chat.platform, user_id)}")
        if request.is_from_approver:
            role = words.spans("whoami.approver", trust=role)
        key = "whoami.private" if chat.kind is SceneKind.PRIVATE else "whoami.group"
        await request.say(key, id=user_id, role=role, chat=chat.id)

    async def _help(self, request: Request, _: Typed) -> None:
        words, is_private, hidden = request.words, request.scene.kind is SceneKind.PRIVATE, self._not_for(request)
        lines = [
            words.spans("help.line", name=Span(command.name), description=Span(command.described(words)))
            for feature in self._features
            for command in feature.commands
            if (command.in_private if is_private else command.in_groups) and command.name not in hidden
        ]
        await request.show(words.listing(words.spans("help.listing"), lines))

    def _not_for(self, request: Request) -> list[str]:
        if request.scene == TERMINAL:
            return []
        platform, is_private = request.scene.platform, request.scene.kind is SceneKind.PRIVATE
        trust = self._roster.trust(platform, request.sender.id)
        is_offered = {
            _FOR_OWNERS: trust is Trust.OWNER,
            _FOR_APPROVERS: request.is_from_approver,
            # A trusted member answers their own confirmations.
            _ANSWERS: request.is_from_approver or trust is Trust.TRUSTED_MEMBER,
            _CLAIMING: not self._roster.owners(platform),
            (*Verb, "members"): request.is_served or (is_private and trust is Trust.OWNER),
        }
        return [name for names, offered in is_offered.items() if not offered for name in names]
