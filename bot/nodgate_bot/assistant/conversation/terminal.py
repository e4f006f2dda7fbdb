"""`nodgate chat`: a line, a turn, the cards that it raises, and its reply."""

import asyncio
import contextlib
import dataclasses
import os
import secrets
import signal
import sys
import termios
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings

from nodgate.masking import Masker
from nodgate.model.call import PermissionMode
from nodgate.model.card import Answer, Status
from nodgate.model.scene import Scene, Trust
from nodgate.store import StoreUnavailable, persistently
from nodgate.tasks import Tasks
from nodgate_adapters.terminal.adapter import TerminalAdapter, terminal_user
from nodgate_bot.assistant.assembly import open_assistant
from nodgate_bot.assistant.conversation.commands import new_command
from nodgate_bot.assistant.conversation.direct import DirectTurns, Silenced, ending_key
from nodgate_bot.assistant.conversation.replies import printable
from nodgate_bot.assistant.turn import Delta, Ending, Line, Progress, Thinker, Turn
from nodgate_bot.config import Config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.errors import OperatorError
from nodgate_bot.moderation.commands import add_operations
from nodgate_bot.service.channel import adapters_for, configured_channel
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_channel.channel import Channel
from nodgate_channel.inbox.requests import Feature, looks_like_command
from nodgate_channel.people.routing import TERMINAL
from nodgate_channel.platform.adapter import CannotConnect, CommandSpec
from nodgate_channel.platform.events import Inbox, Press, Ready
from nodgate_channel.platform.view import Choice, Span, View

_COMMAND_SECONDS = 2.0
_DENYING = 1

# Longer than the lease of a terminal that was killed.
_TAKEOVER_SECONDS = 12
_TAKEN = "Another terminal shows the cards of this Redis. Close that `nodgate chat` or `nodgate run`, and try again."


class LineCancelled(Exception):
    """Ctrl-C at the prompt."""


class Keyboard:
    def __init__(self) -> None:
        self.mode = PermissionMode.SINGLE_CONFIRM
        self.has_person = sys.stdin.isatty() and sys.stdout.isatty()
        self._session = self._open_session() if self.has_person else None

    async def read(self, prompt: Callable[[], str]) -> str:
        """Raises EOFError or Interrupted."""
        if self._session:
            return await self._session.prompt_async(prompt, handle_sigint=False)
        if not (line := await _piped_line()):
            raise EOFError
        return line

    def discard_typed_ahead(self) -> None:
        """What was typed before a card appeared is no answer to it."""
        if self._session:
            clear_typeahead(self._session.input)
            termios.tcflush(sys.stdin, termios.TCIFLUSH)

    def _open_session(self) -> PromptSession[str]:
        keys = KeyBindings()
        keys.add("s-tab")(lambda _: self._switch_mode())
        return PromptSession(key_bindings=keys, interrupt_exception=LineCancelled)

    def _switch_mode(self) -> None:
        self.mode = next(mode for mode in PermissionMode if mode not in (self.mode, PermissionMode.PROJECT))


def _piped_line() -> asyncio.Future[str]:
    """On a daemon thread, since a read that blocks must not keep the program from ending."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()
    threading.Thread(target=lambda: line.set_result(_read_line()), daemon=True).start()
    return asyncio.wrap_future(line)


def _read_line() -> str:
    line = b""
    while not line.endswith(b"\n") and (byte := os.read(sys.stdin.fileno(), 1)):
        line += byte
    return line.decode(sys.stdin.encoding, "replace")


class Screen(TerminalAdapter):
    inbox: Inbox

    def __init__(self, screen: TextIO) -> None:
        super().__init__(None, screen)
        # By message id, oldest first.
        self.open_cards: dict[str, list[Choice]] = {}
        self.is_listening, self.changed = asyncio.Event(), asyncio.Event()

    async def listen(self, inbox: Inbox, commands: Sequence[CommandSpec], ready: Ready) -> None:
        self.inbox = inbox
        self.is_listening.set()
        await super().listen(inbox, commands, ready)

    async def send(self, scene: Scene, view: View, nonce: str) -> str:
        # A reason is given with the deny command.
        if choices := [choice for row in view.buttons for choice in row if not choice.form_title]:
            listed = "   ".join(f"[{number}] {choice.label}" for number, choice in enumerate(choices, 1))
            view = dataclasses.replace(view, spans=(*view.spans, Span(f"\n{listed}")))
            self.open_cards[nonce] = choices
            self.changed.set()
        return await super().send(scene, view, nonce)

    async def edit(self, scene: Scene, message_id: str, view: View) -> None:
        """Only what ends a card that is still being asked is news: the rest would cut into the reply."""
        if message_id in self.open_cards and not view.buttons:
            del self.open_cards[message_id]
            await super().edit(scene, message_id, view)
            self.changed.set()

    async def press(self, message_id: str, choice: Choice) -> None:
        async def respond(view: View, *, public: bool = False) -> None:
            await self.send(TERMINAL, view, "answer")

        self.open_cards.pop(message_id, None)
        await self.inbox.receive(Press(TERMINAL, terminal_user(), choice.payload, message_id), respond)


class Dialogue:
    def __init__(self, channel: Channel, thinker: Thinker, screen: Screen) -> None:
        self._channel, self._screen, self._keyboard = channel, screen, Keyboard()
        self._turns, self._words = DirectTurns(channel.store, thinker), channel.bots[TERMINAL.platform].words
        self._has_text = self._is_mid_line = False

    async def hold(self) -> None:
        """Until the input ends."""
        if self._keyboard.has_person:
            self._say("assistant.greeting")
        with contextlib.suppress(EOFError):
            while True:
                with contextlib.suppress(LineCancelled):
                    await self._take((await self._keyboard.read(lambda: f"{self._keyboard.mode}> ")).strip())

    async def _take(self, line: str) -> None:
        if looks_like_command(line, self._words.prefix):
            await self._command(line)
        elif line:
            await self._converse(line)

    async def _command(self, line: str) -> None:
        if self._keyboard.has_person:
            await self._screen.type(self._screen.inbox, line)
            await self._channel.tasks.drain(_COMMAND_SECONDS)
        else:
            self._say("assistant.needs_person")

    async def _converse(self, text: str) -> None:
        said = (Line(terminal_user(), text),)
        turn = Turn(secrets.token_hex(12), "terminal", TERMINAL, said, Trust.TRUSTED_MEMBER, self._keyboard.mode)
        turn.interactive, loop = True, asyncio.get_running_loop()
        async with Tasks() as tasks:
            answering = tasks.spawn(self._answer(turn))
            asking = tasks.spawn(self._keep_asking())
            loop.add_signal_handler(signal.SIGINT, asking.cancel)
            try:
                await asyncio.wait([answering, asking], return_when=asyncio.FIRST_COMPLETED)
            finally:
                loop.remove_signal_handler(signal.SIGINT)
        self._screen.open_cards.clear()
        if answering.cancelled():
            self._say("assistant.cancelled")

    async def _answer(self, turn: Turn) -> None:
        self._has_text = False
        try:
            reply = await self._turns.take(turn, self._show, stream=True)
        except Silenced:
            return self._say("assistant.silenced")
        except StoreUnavailable:
            return self._say("assistant.store_unavailable")
        if not self._has_text:
            self._write(reply.text)
        if (key := ending_key(reply)) and not (self._has_text and reply.ending is Ending.ANSWERED):
            self._say(key)
        return self._end_line()

    async def _keep_asking(self) -> None:
        """Returns when the person gives the turn up."""
        with contextlib.suppress(EOFError, LineCancelled):
            while True:
                self._screen.changed.clear()
                if self._screen.open_cards:
                    await self._ask(next(iter(self._screen.open_cards)))
                else:
                    await self._screen.changed.wait()

    async def _ask(self, message_id: str) -> None:
        choices = self._screen.open_cards[message_id]
        if not self._keyboard.has_person:
            # A script must not be able to answer in a person's place.
            self._say("assistant.needs_person")
            return await self._screen.press(message_id, choices[_DENYING])
        self._keyboard.discard_typed_ahead()
        line = await self._read_unless_changed(f"[1-{len(choices)}]> ")
        if picked := {str(number): choice for number, choice in enumerate(choices, 1)}.get(line):
            await self._screen.press(message_id, picked)
        elif line == f"{self._words.prefix}cancel":
            raise LineCancelled
        elif looks_like_command(line, self._words.prefix):
            await self._command(line)
        elif line:
            self._say("assistant.pick")
        return None

    async def _read_unless_changed(self, prompt: str) -> str:
        """The card may be answered in the console meanwhile."""
        reading = asyncio.create_task(self._keyboard.read(lambda: prompt))
        changing = asyncio.create_task(self._screen.changed.wait())
        try:
            await asyncio.wait([reading, changing], return_when=asyncio.FIRST_COMPLETED)
        finally:
            reading.cancel()
            changing.cancel()
            await asyncio.wait([reading, changing])
        return "" if reading.cancelled() else reading.result().strip()

    def _show(self, step: Progress | Delta) -> None:
        if isinstance(step, Delta):
            self._has_text = True
            self._write(step.text)
        else:
            self._end_line()
            self._write(f"  \u00b7 {self._words.code(step.tool).text}\n")

    def _say(self, key: str) -> None:
        self._end_line()
        self._write(f"{self._words.text(key)}\n")

    def _end_line(self) -> None:
        self._write("\n" if self._is_mid_line else "")

    def _write(self, text: str) -> None:
        if shown := printable(text):
            sys.stdout.buffer.write(shown.encode(sys.stdout.encoding, "backslashreplace"))
            sys.stdout.flush()
            self._is_mid_line = not shown.endswith("\n")


async def talk_in_terminal(config: Config, masker: Masker, redis: PrivateRedis | None) -> None:
    """The bots run too, so that a dangerous call reaches its approvers."""
    screen, stop = Screen(sys.stdout), asyncio.Event()
    async with (
        configured_channel(config, judge_for(config, masker), [*adapters_for(config), screen], redis) as channel,
        channel.store.replicas.counted(),
        open_assistant(channel, config) as assistant,
    ):
        add_operations(channel)
        channel.features[TERMINAL.platform].append(Feature((new_command(assistant.thinker, channel.roster),)))
        talking = asyncio.create_task(_talk(channel, assistant.thinker, screen))
        talking.add_done_callback(lambda _: stop.set())
        try:
            await _serve(channel, stop)
        finally:
            talking.cancel()
            await asyncio.wait([talking])
        talking.result()


async def _serve(channel: Channel, stop: asyncio.Event) -> None:
    try:
        await channel.serve_until(stop)
    except CannotConnect as error:
        raise OperatorError(str(error)) from None


async def _talk(channel: Channel, thinker: Thinker, screen: Screen) -> None:
    try:
        async with asyncio.timeout(_TAKEOVER_SECONDS):
            await screen.is_listening.wait()
    except TimeoutError:
        raise OperatorError(_TAKEN) from None
    await persistently(lambda: _skip_leftovers(channel))
    await Dialogue(channel, thinker, screen).hold()


async def _skip_leftovers(channel: Channel) -> None:
    """The confirmations of a terminal that was killed have no deadline, and would fill its cap."""
    actor, cursor = channel.authority.owner(TERMINAL, terminal_user()), None
    while True:
        page = await channel.store.cards.page(Status.PENDING, cursor, 500)
        for card in page.cards:
            if card.question.in_scene and card.question.scene == TERMINAL:
                await channel.gate.settle(card, Answer.DENY, actor)
        if not (cursor := page.next):
            return
