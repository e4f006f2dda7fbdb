"""The mount for python-telegram-bot."""

import sys
from typing import Any

from telegram import Update
from telegram.ext import Application, ApplicationHandlerStop, InvalidCallbackData, TypeHandler

from nodgate.tasks import Tasks
from nodgate_adapters.telegram import updates
from nodgate_adapters.telegram.ptb_binding import PtbBinding
from nodgate_bot.mount import ConfigFile
from nodgate_bot.mount.gate import MountedGate
from nodgate_bot.mount.telegram_host import TelegramMount

AnyApplication = Application[Any, Any, Any, Any, Any, Any]


def mount(application: AnyApplication, config: ConfigFile) -> MountedGate:
    mounted, answering = TelegramMount(PtbBinding(application.bot), _as_json, config), Tasks()
    gate, queue = mounted.gate, application.update_queue
    enqueue, after_init, after_stop = queue.put_nowait, application.post_init, application.post_stop

    def is_ours(update: object) -> bool:
        if not isinstance(update, Update):
            return False
        if query := update.callback_query:
            return updates.is_ours({"data": _as_sent(query.data)})
        return mounted.claims(update, application.bot.username)

    def take_or_enqueue(item: object) -> None:
        """By default the application handles one update at a time, so an answer must not queue behind its question."""
        if is_ours(item):
            answering.spawn(mounted.take(item))
            return
        # Stopping queues a bare object and then waits for the handlers, which may be waiting for a person.
        if type(item) is object and not application.running:
            answering.spawn(gate.stop())
        enqueue(item)

    async def take_if_ours(update: Update, _: object) -> None:
        """For a host that calls `process_update` itself."""
        if is_ours(update):
            await mounted.take(update)
            raise ApplicationHandlerStop

    async def start(application: AnyApplication) -> None:
        gate.start()
        if after_init:
            await after_init(application)

    async def stop(application: AnyApplication) -> None:
        await gate.stop()
        if after_stop:
            await after_stop(application)

    queue.put_nowait = take_or_enqueue  # type: ignore[method-assign]
    application.add_handler(TypeHandler(Update, take_if_ours), group=-sys.maxsize)
    application.post_init, application.post_stop = start, stop
    if application.running:
        gate.start()
    return gate


def _as_json(event: Any) -> dict[str, Any]:
    plain: dict[str, Any] = event.to_dict()
    if query := plain.get("callback_query"):
        query["data"] = _as_sent(query.get("data"))
    return plain


def _as_sent(data: object) -> object:
    """With `arbitrary_callback_data`, the library wraps the data of any button that it did not make itself."""
    return data.callback_data if isinstance(data, InvalidCallbackData) else data
