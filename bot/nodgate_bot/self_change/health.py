"""Whether the service works with the files as they are now."""

import asyncio
from typing import TYPE_CHECKING

from anyio import to_thread

from nodgate_bot.self_change import recovery
from nodgate_bot.self_change.change import Change
from nodgate_channel.channel import Channel

if TYPE_CHECKING:
    from nodgate_bot.assistant.tools.extensions.loading import Extensions
    from nodgate_bot.assistant.tools.toolbox import Tools


class Health:
    def __init__(self, channel: Channel, tools: "Tools | None") -> None:
        self._channel, self._tools = channel, tools
        # A script hung as it loaded, and only a restart ends its thread.
        self.is_stuck = False

    def note_before(self, change: Change) -> None:
        change.broken_before = list(self._tools.extensions.problems) if self._tools else []
        change.working_platforms = [platform for platform, bot in self._channel.bots.items() if bot.is_ready]

    async def fault(self, change: Change, *, reload: bool) -> str | None:
        waits_for = "the extensions to load"
        try:
            async with asyncio.timeout(recovery.HEALTH_SECONDS):
                if self._tools and (fault := await self._fault_of_extensions(self._tools, change, reload)):
                    return fault
                # A platform's outage says nothing against the old files.
                while not change.is_being_undone and (waits_for := await self._missing(change)):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
        except TimeoutError:
            return f"it waited {recovery.HEALTH_SECONDS:g} s for {waits_for}"
        return None

    async def _fault_of_extensions(self, tools: "Tools", change: Change, reload: bool) -> str | None:
        try:
            extensions = await self._read_aside(tools) if reload else tools.extensions
        except Exception as error:
            return f"the extensions could not be loaded: {error!r}"
        own = () if change.is_being_undone else [file.path for file in change.files]
        for path, problem in extensions.problems.items():
            if path in own or path not in change.broken_before:
                return f"{path}: {problem}"
        if reload:
            tools.use(extensions)
        return None

    async def _read_aside(self, tools: "Tools") -> "Extensions":
        """Presses are answered meanwhile. Not on an executor, which waits for its threads before the process ends."""

        def read() -> "Extensions":
            try:
                return tools.read_extensions()
            except BaseException as error:
                raise RuntimeError(type(error).__name__) from None

        try:
            return await to_thread.run_sync(read, abandon_on_cancel=True)
        except asyncio.CancelledError:
            self.is_stuck = True
            raise

    async def _missing(self, change: Change) -> str:
        for platform, bot in self._channel.bots.items():
            if platform in change.working_platforms and not bot.is_ready:
                return f"the {platform} bot"
        return "" if await self._channel.store.is_reachable() else "Redis"
