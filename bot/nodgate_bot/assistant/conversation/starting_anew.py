"""`/new`, in chat and in the terminal."""

from nodgate.scene import SceneKind, Trust
from nodgate_bot.assistant.turn import Thinker
from nodgate_bot.operations.telling import command_name
from nodgate_channel.requests import Command, Request, Typed
from nodgate_channel.roster import Roster
from nodgate_channel.routing import TERMINAL


def new_command(thinker: Thinker, roster: Roster) -> Command:
    async def start_anew(request: Request, _: Typed) -> None:
        scene = request.scene
        is_their_own = scene.kind is SceneKind.PRIVATE or scene == TERMINAL
        if not is_their_own and roster.trust(scene.platform, request.sender.id) is Trust.GROUP_MEMBER:
            return await request.say("operation.not_permitted", command=command_name("new", request.words))
        await thinker.start_anew(scene)
        return await request.say("assistant.started_anew")

    return Command("new", start_anew)
