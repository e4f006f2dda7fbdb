"""Takes an approved change to its end."""

import asyncio
import time
from dataclasses import dataclass

from nodgate.case import CHANGE_KEEP_MS
from nodgate.store import persistently
from nodgate.store.switches import Switch
from nodgate.verdict import Reason
from nodgate_bot.config import Config
from nodgate_bot.replicas import count_replicas
from nodgate_bot.restarting import Restart
from nodgate_bot.self_change import recovery, writing
from nodgate_bot.self_change.change import Change, Code, Refused, Status, write_failed
from nodgate_bot.self_change.health import Health
from nodgate_bot.self_change.staging import Staging
from nodgate_channel.channel import Channel

_HALTS = {Switch.EMERGENCY_STOP: Reason.EMERGENCY_STOP, Switch.READ_ONLY: Reason.READ_ONLY_SWITCH}


@dataclass(frozen=True, slots=True)
class Applier:
    """For one change at a time."""

    channel: Channel
    config: Config
    staging: Staging
    health: Health
    restart: Restart

    async def require_possible(self, change: Change) -> None:
        """Raises Refused, or StoreUnavailable."""
        store = self.channel.store
        for switch in await store.switches.on_in(change.scene) & _HALTS.keys():
            raise Refused(_HALTS[switch], "that switch is on")
        if (count := await count_replicas(store, self.config.state_dir)) > 1:
            raise Refused(Code.SEVERAL_REPLICAS, f"{count} replicas are live, and a change reaches one host's files")
        if change.impact == "restart" and not self.restart.is_possible:
            raise Refused(Code.RESTART_UNAVAILABLE, "it needs a restart, and this process cannot start itself again")

    async def apply(self, change: Change) -> None:
        try:
            await persistently(lambda: self._require_approval(change))
            await persistently(lambda: self.require_possible(change))
            await asyncio.to_thread(writing.check, self.staging, change, self.config)
        except Refused as refusal:
            status = Status.EXPIRED if refusal.reason == Code.TOO_OLD else Status.REJECTED
            return self.staging.end(change, status, refusal)
        self.health.note_before(change)
        try:
            self.staging.mark_for_recovery(change)
            self.staging.advance(change, Status.APPLYING)
            await asyncio.to_thread(writing.write, self.staging, change)
            self.staging.advance(change, Status.VERIFYING)
        except (Refused, OSError) as error:
            why = error if isinstance(error, Refused) else write_failed(error)
            return recovery.undo_half_applied(self.staging, change, why)
        return await self._take_effect(change)

    async def verify(self, change: Change, *, reload: bool) -> None:
        fault = await self.health.fault(change, reload=reload)
        if change.is_being_undone and fault:
            recovery.give_up(self.staging, change, fault)
        elif change.is_being_undone:
            self.staging.advance(change, Status.ROLLED_BACK, change.reason)
        elif not fault:
            self.staging.advance(change, Status.APPLIED)
        else:
            recovery.begin_undoing(self.staging, change, Refused(Code.UNHEALTHY, fault))
            if change.is_open:
                await self._take_effect(change)

    async def _take_effect(self, change: Change) -> None:
        if change.impact != "restart" and not (self.health.is_stuck and self.restart.is_possible):
            return await self.verify(change, reload=change.impact == "reload")
        self.restart.request()
        # The next process goes on from here, and no other change may begin in this one.
        return await asyncio.Future[None]()

    async def _require_approval(self, change: Change) -> None:
        """By the card, so that the record alone approves nothing."""
        card = await self.channel.store.cards.get(change.card_id or "")
        settlement = card and card.settlement
        if not (card and settlement and time.time() * 1000 - settlement.at_ms <= CHANGE_KEEP_MS):
            raise Refused(Code.TOO_OLD, "it was not approved within the last hour")
        if not settlement.answer.approves or card.result or card.question.arguments.get("hash") != change.hash:
            raise Refused(Code.HASH_MISMATCH, "it is not the change that was approved")
