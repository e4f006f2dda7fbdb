"""The questions of `init`. They are asked outside the event loop, where Ctrl-C ends a prompt at once."""

import asyncio
import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from collections.abc import AsyncIterator
from pathlib import Path

import click

from nodgate import locations
from nodgate.masking import Masker
from nodgate.model.identity import Place
from nodgate.model.scene import Scene
from nodgate_adapters.registry import PLATFORMS
from nodgate_bot import errors
from nodgate_bot.agents.notes import was_any_heard_from
from nodgate_bot.config import ConfigError
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.logs import configure_logs
from nodgate_bot.setup.answers import KnownSettings
from nodgate_bot.setup.bot_checks import (
    RIVAL_WATCH_SECONDS,
    check_card_place,
    check_events,
    check_scopes,
    token_failure,
)
from nodgate_bot.setup.codes import CodeInbox
from nodgate_bot.setup.installing import code, units
from nodgate_bot.setup.installing.homes import folder_settings
from nodgate_channel.cards.visible import visible
from nodgate_channel.platform.adapter import CannotConnect, ChatAdapter, PlatformError

_MODEL_QUESTIONS = {
    "chat_model": "Model, such as openai:gpt-4o",
    "base_url": "An OpenAI-compatible server's URL, or Enter for the provider's own",
    "api_key": "API key (hidden), or Enter for none",
}


class _TokenRejected(OperatorError):
    def __init__(self, text: str, settings: list[str]) -> None:
        super().__init__(text)
        self.settings = settings


def say(text: str) -> None:
    click.echo(textwrap.indent("\n".join(map(visible, text.split("\n"))), "  "))


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def choose(**choices: str) -> str:
    """Enter takes the first."""
    say("\n".join(f"  {word}: {meaning}" for word, meaning in choices.items()))
    words = click.Choice(list(choices), case_sensitive=False)
    return str(click.prompt("  What now?", next(iter(choices)), type=words, show_choices=False, prompt_suffix=" "))


class Interview:
    """About one platform. At a terminal, a fault is named and the question is asked again."""

    def __init__(self, answers: KnownSettings, platform: str, is_attended: bool, seconds: int, *, sends: bool) -> None:
        self._answers = answers
        self._platform = platform
        self._is_attended = is_attended
        self._seconds = seconds
        self._sends = sends

    def hold(self, *, asks_for_token: bool, finds_group: bool | None) -> None:
        """`finds_group` is None when the operator has not said."""
        has_token = self._platform in self._answers.config.bot_tokens
        if not (has_token or asks_for_token):
            return
        heading(self._platform.title())
        if not self._settle_token(has_token):
            self._answers.leave_out(self._platform)
            return
        if finds_group is None and not self._place:
            question = "  Send cards to a group of approvers, instead of your private chat?"
            finds_group = self._is_attended and click.confirm(question)
        self._settle_chats(bool(finds_group))

    @property
    def _place(self) -> Place | None:
        return self._answers.config.im_approval.approver_group_id.place(self._platform)

    def _settle_token(self, has_token: bool) -> bool:
        """False when this platform is skipped."""
        if not (has_token or self._introduce()):
            return False
        wanted = self._answers.missing_tokens(self._platform) if self._is_attended else []
        while True:
            try:
                if not all(map(self._ask_for_token, wanted)):
                    return False
                asyncio.run(self._check_bot())
                return True
            except OperatorError as error:
                wanted = error.settings if isinstance(error, _TokenRejected) else []
                self._answers.forget(*(f"{self._platform}.{setting}" for setting in wanted))
                if not self._is_attended:
                    raise
                say(str(error))
                if not wanted and choose(again="try again as it is", other="give another token") == "other":
                    wanted = list(PLATFORMS[self._platform].variables)

    def _introduce(self) -> bool:
        """A manifest fills the screen, so it is shown only to those who want it."""
        platform = PLATFORMS[self._platform]
        if not platform.manifest:
            say(platform.token_help)
        elif click.confirm(f"  Set up {self._platform.title()}?"):
            # Now, so that nobody makes an app and then hears that its library is missing.
            self._new_adapter()
            say(f"{platform.token_help}\n\n{platform.manifest}\n")
        else:
            return False
        return True

    def _ask_for_token(self, setting: str) -> bool:
        if step := PLATFORMS[self._platform].token_steps.get(setting):
            say(step)
        prompt = f"  Paste the token (hidden), or press Enter to skip {self._platform.title()}"
        while token := click.prompt(prompt, default="", show_default=False, hide_input=True).strip():
            try:
                self._answers.give("", {f"{self._platform}.{setting}": token})
                return True
            except ConfigError as error:
                say(str(error))
        return False

    async def _check_bot(self) -> None:
        async with self._opened() as adapter:
            say(f"The bot is {adapter.setup.bot_name}. Checking that no other program is using it...")
            for finding in [*await check_scopes(adapter), await check_events(adapter, False, RIVAL_WATCH_SECONDS)]:
                if finding.status == "fail":
                    raise OperatorError(finding.text)
                if finding.status == "warn":
                    say(finding.text)

    def _settle_chats(self, finds_group: bool) -> None:
        while True:
            try:
                return asyncio.run(self._find_chats(finds_group))
            except OperatorError as error:
                if not self._is_attended:
                    raise
                say(str(error))
            others = {"other": "find another group by a code"} if self._place else {}
            others |= {"private": "send cards to private chats"} if self._place or finds_group else {}
            if (choice := choose(again="try again", **others)) != "again":
                self._answers.forget_approver_group(self._platform)
                finds_group = choice == "other"

    async def _find_chats(self, finds_group: bool) -> None:
        has_owner, place = bool(self._answers.config.owners.on(self._platform)), self._place
        async with self._opened() as adapter:
            if has_owner:
                say(f"Its owner is {', '.join(self._answers.config.owners.by_platform[self._platform])}.")
                if link := adapter.setup.invite_link(moderating=False):
                    say(f"To add it to a group, for cards only:\n  {link}")
            if (finds_group and not place) or not has_owner:
                inbox = CodeInbox(adapter, self._seconds)
                async with inbox.listening():
                    if not has_owner:
                        await self._find_owner(adapter, inbox)
                    if finds_group and not place:
                        await self._find_group(adapter, inbox)
            if place and (problem := await self._adopt(adapter, place, sends=self._sends)):
                raise OperatorError(f"The approver group will not do. {problem}")
            if PLATFORMS[self._platform].serves_groups:
                self._offer_moderation(adapter)

    def _offer_moderation(self, adapter: ChatAdapter) -> None:
        """The rest is done in chat, where groups are picked by name."""
        link = adapter.setup.invite_link
        if PLATFORMS[self._platform].has_roles:
            theirs = "Send /moderators in a channel that only its moderators can read, and pick their role."
        else:
            theirs = f"Add it to a group of only its admins, and send /moderators there:\n     {link(moderating=False)}"
        say(
            "To have it moderate a group, once nodgate runs:\n"
            f"  1. Add it with this link, and send /enable there:\n     {link(moderating=True)}\n"
            f"  2. {theirs}"
        )

    async def _find_owner(self, adapter: ChatAdapter, inbox: CodeInbox) -> None:
        leads = iter(["Now show the bot who its owner is."])

        def show(code: str) -> None:
            lead = next(leads, "That code was sent where others can read it, so it is void. Here is a new one.")
            say(f"{lead}\n{adapter.setup.owner_instructions(code)}\nWaiting...")

        owner = (await inbox.next_code(show)).sender
        self._answers.give("the owner", {f"owners.{self._platform}": owner.id})
        say(f"The owner is {visible(owner.name)} ({owner.id}).")

    async def _find_group(self, adapter: ChatAdapter, inbox: CodeInbox) -> None:
        def show(code: str) -> None:
            say(f"{adapter.setup.group_instructions(code)}\nWaiting...")

        async def objection(scene: Scene) -> str | None:
            if problem := await self._adopt(adapter, scene.place, sends=True):
                say(f"{problem}\nThen send the same code again, there or elsewhere. Waiting...")
            return problem

        await inbox.next_code(show, objection)

    async def _adopt(self, adapter: ChatAdapter, place: Place, *, sends: bool) -> str | None:
        """Makes it the approver group, or returns why cards could not go there."""
        checked = await check_card_place(adapter, place, greeting="Cards will come here." if sends else None)
        if checked.moved_to:
            return await self._adopt(adapter, Place(place.platform, checked.moved_to, place.topic), sends=sends)
        if checked.finding.status != "ok" or not checked.group:
            return checked.finding.text
        try:
            self._answers.give_approver_group("the approver group", self._platform, place.written)
        except ConfigError as error:
            return str(error)
        say(f"Cards go to {'a topic or thread of ' if place.topic else ''}{checked.group.name} ({place.written}).")
        return None

    def _new_adapter(self) -> ChatAdapter:
        platform = PLATFORMS[self._platform]
        try:
            return platform.adapter(self._answers.config.section(platform))
        except CannotConnect as error:
            raise OperatorError(str(error)) from None

    @contextlib.asynccontextmanager
    async def _opened(self) -> AsyncIterator[ChatAdapter]:
        """Raises OperatorError, also in place of the platform's errors."""
        configure_logs(Masker(self._answers.config.secrets()), "error")
        adapter = self._new_adapter()
        try:
            await _open(adapter)
            yield adapter
        except PlatformError as error:
            raise OperatorError(str(error)) from None
        finally:
            await adapter.close()


async def _open(adapter: ChatAdapter) -> None:
    try:
        await adapter.open()
    except PlatformError as error:
        text = token_failure(adapter, error).text
        if not isinstance(error, CannotConnect):
            raise OperatorError(text) from None
        settings = [error.setting] if error.setting else list(PLATFORMS[adapter.platform].variables)
        raise _TokenRejected(text, settings) from None


def offer_model(answers: KnownSettings) -> None:
    heading("The assistant")
    if not (answers.config.assistant.chat_model or click.confirm("  Set up a model, so that the bot can chat too?")):
        return
    choice = "again" if answers.config.assistant.chat_model else "change"
    while choice in ("again", "change"):
        for name, question in _MODEL_QUESTIONS.items() if choice == "change" else ():
            _ask(answers, name, question)
        if _model_answers(answers):
            return
        choice = choose(change="change the answers", again="try again", keep="keep them", drop="have no assistant")
    if choice == "drop":
        answers.forget(*(f"assistant.{name}" for name in _MODEL_QUESTIONS))


def _model_answers(answers: KnownSettings) -> bool:
    if not (errors.has_assistant_extra() and answers.config.assistant.chat_model):
        return True
    # It needs the extra.
    from nodgate_bot.setup.model_checks import check_model

    say("Asking the model...")
    finding = asyncio.run(check_model(answers.config.assistant, "chat_model"))
    say(finding.text)
    return finding.status != "fail"


def _ask(answers: KnownSettings, name: str, question: str) -> None:
    if has_one := getattr(answers.config.assistant, name):
        question = f"{question.partition(',')[0]}, or - for none, or Enter to keep it as it is"
    default = None if name == "chat_model" and not has_one else ""
    while text := click.prompt(f"  {question}", default, hide_input=name == "api_key", show_default=False).strip():
        if text == "-":
            return answers.forget(f"assistant.{name}")
        try:
            return answers.give("That answer", {f"assistant.{name}": text})
        except ConfigError as error:
            say(str(error))
    return None


def offer_service(file: Path, program: str, is_attended: bool) -> None:
    try:
        units.require_systemd()
    except OperatorError:
        return
    is_root, is_movable = not os.geteuid(), file.parent == Path(locations.config_folder())
    choices = {"no": "I will start it myself"}
    if is_movable and (is_root or shutil.which("sudo")):
        choices["boot"] = "at boot, as a separate user, whose secrets no agent of yours can read (needs root)"
    if not is_root:
        choices["login"] = "at login, as you: an agent with your shell could approve its own calls"
    if len(choices) == 1:
        return
    words = ["service", "install", "--config", str(file)]
    if not is_attended:
        say(f"Start it at boot or login:       {program} {shlex.join(words)}")
        return
    heading("Keep the service running?")
    if (choice := choose(**choices)) == "no":
        return
    if choice == "boot" and was_any_heard_from() and (problem := code.exposure()):
        raise OperatorError(f"The configuration is complete. {code.advice_on_exposure(problem)}")
    as_root = ["sudo", "env", *folder_settings()] if choice == "boot" and not is_root else []
    if subprocess.run([*as_root, sys.executable, "-BP", "-m", "nodgate_bot", *words], check=False).returncode:
        again = f"{'sudo ' if as_root else ''}{program} {shlex.join(words)}"
        raise OperatorError(f"The configuration is complete. Once that is mended: {again}")
