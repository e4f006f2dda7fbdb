"""The questions. They are asked outside the event loop, where Ctrl-C ends a prompt at once."""

import asyncio
import textwrap

import click

from nodgate.masking import Masker
from nodgate_bot.bot_setup import RIVAL, RIVAL_WATCH_SECONDS, ChatAdapter, chat_adapters, opened
from nodgate_bot.config import Config
from nodgate_bot.errors import OperatorError
from nodgate_bot.logs import configure_logs
from nodgate_bot.onboarding.answers import Answers
from nodgate_bot.onboarding.finding_chats import CodeInbox
from nodgate_channel.adapter import CannotConnect, PlatformError
from nodgate_channel.visible import visible


def say(text: str) -> None:
    click.echo(textwrap.indent("\n".join(map(visible, text.split("\n"))), "  "))


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


class Interview:
    """About one platform."""

    def __init__(self, answers: Answers, platform: str, is_attended: bool, seconds: int) -> None:
        self._answers, self._platform, self._is_attended, self._seconds = answers, platform, is_attended, seconds

    def hold(self, *, asks_for_token: bool, finds_group: bool | None) -> None:
        """`finds_group` is None when the operator has not said."""
        has_token = self._platform in self._answers.config.bot_tokens
        if not (has_token or asks_for_token):
            return
        heading(self._platform.title())
        try:
            if not self._settle_token(has_token):
                return
            if self._answers.config.im_approval.approver_group_id.on(self._platform):
                finds_group = False
            elif finds_group is None:
                question = "  Send cards to a group of approvers, instead of your private chat?"
                finds_group = self._is_attended and click.confirm(question)
            asyncio.run(self._find_chats(finds_group))
        except PlatformError as error:
            raise OperatorError(str(error)) from None

    def _settle_token(self, has_token: bool) -> bool:
        """False when this platform is skipped."""
        if not has_token:
            say(str(Config.model_fields[self._platform].description))
        while True:
            try:
                if not (has_token or self._ask_for_token()):
                    self._answers.leave_out(self._platform)
                    return False
                asyncio.run(self._check_token())
                return True
            except (OperatorError, PlatformError) as error:
                if not self._is_attended:
                    raise
                say(str(error))
                has_token = False

    def _ask_for_token(self) -> bool:
        prompt = f"  Paste the token (hidden), or press Enter to skip {self._platform.title()}"
        if token := click.prompt(prompt, default="", show_default=False, hide_input=True).strip():
            self._answers.give("", {f"{self._platform}.token": token})
        return bool(token)

    async def _check_token(self) -> None:
        async with opened(self._adapter()) as adapter:
            say(f"The bot is {adapter.setup.bot_name}. Checking that no other program is using it...")
            await adapter.setup.require_own_events()
            if await adapter.setup.has_rival(RIVAL_WATCH_SECONDS):
                raise CannotConnect(RIVAL)

    async def _find_chats(self, finds_group: bool) -> None:
        has_owner = bool(self._answers.config.owners.on(self._platform))
        async with opened(self._adapter()) as adapter:
            if has_owner:
                say(f"To add it to a group, for cards only:\n  {adapter.setup.invite_link(moderating=False)}")
            if finds_group or not has_owner:
                inbox = CodeInbox(adapter, self._seconds)
                async with inbox.listening():
                    if not has_owner:
                        await self._find_owner(adapter, inbox)
                    if finds_group:
                        await self._find_group(adapter, inbox)
            await self._check_group(adapter)
            link = adapter.setup.invite_link(moderating=True)
            say(f"Later, to have it moderate a group, add it with this link and send /enable there:\n  {link}")

    async def _find_owner(self, adapter: ChatAdapter, inbox: CodeInbox) -> None:
        def show(code: str) -> None:
            say(f"Now show the bot who its owner is.\n{adapter.setup.owner_instructions(code)}\nWaiting...")

        owner = (await inbox.next_code(show, in_private=True)).sender
        say(f"The owner is {visible(owner.name)} ({owner.id}).")
        self._answers.give("the owner", {f"owners.{self._platform}": owner.id})

    async def _find_group(self, adapter: ChatAdapter, inbox: CodeInbox) -> None:
        def show(code: str) -> None:
            say(f"{adapter.setup.group_instructions(code)}\nWaiting...")

        group = (await inbox.next_code(show, in_private=False)).scene
        self._answers.give_approver_group("the approver group", self._platform, group.id)

    async def _check_group(self, adapter: ChatAdapter) -> None:
        for group_id in self._answers.config.im_approval.approver_group_id.on(self._platform):
            try:
                group = await adapter.groups.describe(group_id)
                lacking = await adapter.setup.missing_card_rights(group)
            except PlatformError as error:
                raise OperatorError(f"The bot cannot use the approver group {group_id}. {error}.") from None
            say(f"Cards go to {visible(group.name)} ({group_id}).")
            if lacking:
                say(f"There the bot lacks: {', '.join(lacking)}. {adapter.setup.how_to_give_rights}")

    def _adapter(self) -> ChatAdapter:
        configure_logs(Masker(self._answers.config.secrets()), "error")
        return chat_adapters(self._answers.config)[self._platform]
