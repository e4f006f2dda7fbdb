"""Tasks that a confirmation nobody answered has paused."""

import dataclasses
import json
from typing import NamedTuple

from nodgate.scene import Scene
from nodgate.settings import DAY_MS
from nodgate.store import Store
from nodgate.store.scripts import encode
from nodgate_bot.assistant.conversation.asks import Ask, Kind
from nodgate_bot.assistant.conversation.ledger import ASK
from nodgate_bot.assistant.turn import place_of
from nodgate_channel.requests import derived_id

KEEP_MS, MOST_KEPT = 7 * DAY_MS, 20
_RESUMING = "(This task was paused when a confirmation went unanswered. Go on with it, and repeat no finished step.)\n"


class KeptTask(NamedTuple):
    ask: Ask
    stored: str

    @property
    def title(self) -> str:
        return self.ask.remarks[0].text.removeprefix(_RESUMING)

    def resumed(self, now: float) -> Ask:
        """A new turn, since the gate would repeat its verdicts to the old one. Its id lets it be resumed only once."""
        first, *others = self.ask.remarks
        remarks = [dataclasses.replace(first, text=_RESUMING + self.title), *others]
        again = derived_id(self.ask.id, "resumed")
        return dataclasses.replace(self.ask, id=again, kind=Kind.RESUMED, remarks=remarks, asked_at=now, due_at=0)


class KeptTasks:
    def __init__(self, store: Store) -> None:
        self._scripts = store.scripts

    async def keep(self, ask: Ask) -> None:
        arguments = {"scene": place_of(ask.scene), "most": MOST_KEPT, "keep_ms": KEEP_MS}
        await self._scripts.run("keep_task", arguments, encode(ask))

    async def of(self, scene: Scene, now: float) -> list[KeptTask]:
        """Newest first."""
        stored = await self._scripts.command("LRANGE", f"tasks:{place_of(scene)}", 0, -1)
        tasks = (KeptTask(ASK.validate_python(json.loads(each)), each.decode()) for each in stored)
        return [task for task in tasks if now - task.ask.asked_at < KEEP_MS / 1000]

    async def drop(self, task: KeptTask) -> None:
        await self._scripts.command("LREM", f"tasks:{place_of(task.ask.scene)}", 0, task.stored)
