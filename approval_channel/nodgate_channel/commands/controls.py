"""The emergency stop, and grants."""

import time
from collections.abc import Sequence

from nodgate.store import Store
from nodgate.store.switches import Switch
from nodgate_channel.authority import Authority
from nodgate_channel.commands.guidance import Guidance
from nodgate_channel.requests import Command, Feature, Parameter, Request, Typed
from nodgate_channel.roster import Roster

_STALE_SECONDS = 300


class Controls:
    def __init__(self, store: Store, roster: Roster, authority: Authority, features: Sequence[Feature]) -> None:
        self._store, self._authority, self._guidance = store, authority, Guidance(roster, features)

    def feature(self) -> Feature:
        return Feature(
            (
                Command("stop_all", self._stop, is_urgent=True),
                Command("resume_all", self._resume, is_urgent=True),
                Command("grants", self._grants, (Parameter("revoke"),)),
                *self._guidance.commands(),
            )
        )

    async def _stop(self, request: Request, _: Typed) -> None:
        await self._store.switches.turn(
            Switch.EMERGENCY_STOP, True, self._authority.approver(request.scene, request.sender)
        )
        await request.say("switch.stopped")

    async def _resume(self, request: Request, typed: Typed) -> None:
        actor, words = self._authority.owner(request.scene, request.sender), request.words
        # A platform keeps a command for a day, and by then the stop may be on for another reason.
        if time.time() - typed.message.sent_at > _STALE_SECONDS:
            return await request.say("operation.stale", command=f"{words.prefix}resume_all")
        await self._store.switches.turn(Switch.EMERGENCY_STOP, False, actor)
        return await request.say("switch.resumed")

    async def _grants(self, request: Request, typed: Typed) -> None:
        actor, words = self._authority.approver_in_place(request.scene, request.sender), request.words
        if grant_id := typed.option("revoke").lower().removeprefix("revoke").strip():
            revoked = await self._store.grants.revoke(grant_id, actor)
            return await request.say("grants.revoked" if revoked else "grants.unknown", id=grant_id)
        lines = [
            words.spans(f"grants.{grant.span}", id=grant.id, tool=grant.entry or grant.tool, caller=grant.caller)
            for grant in await self._store.grants.all()
        ]
        return await request.show(
            words.listing(words.spans("grants.listing"), lines) if lines else words.view("grants.none")
        )
