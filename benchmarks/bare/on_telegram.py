"""What the bare bot does alike on both Telegram libraries, whose methods have the same names."""

import time
from functools import partial
from typing import Any

from benchmarks.bare.bot import Bot

UPDATES = ["message", "callback_query"]


class TelegramBot(Bot):
    platform, longest_text = "telegram", 4000
    bot: Any
    seen: Any

    async def send(self, text: str, markup: Any, document: Any) -> Any:
        if document:
            return await self.bot.send_document(self.owner, document, caption=text, reply_markup=markup)
        return await self.bot.send_message(self.owner, text, reply_markup=markup)

    async def send_text(self, text: str) -> None:
        await self.bot.send_message(self.owner, text)

    async def edit_card(self, message: Any, text: str) -> None:
        where = {"chat_id": self.owner, "message_id": message.message_id}
        if message.caption:
            await self.bot.edit_message_caption(caption=text, **where)
        else:
            await self.bot.edit_message_text(text=text, **where)

    async def on_press(self, query: Any) -> None:
        await self.press(query.data)
        await query.answer("Approved.")

    async def _unban(self, chat: int, user: int) -> None:
        """An undo must leave a later ban alone, so it looks first."""
        await self.bot.get_chat_member(chat, user)
        await self.bot.unban_chat_member(chat, user, only_if_banned=True)

    async def on_message(self, message: Any) -> None:
        chat, (word, *rest) = message.chat.id, message.text.split()
        say = partial(self.bot.send_message, chat)
        match word.partition("@")[0]:
            case "/pending":
                await self.pending(int(rest[0]), say)
            case "/ban":
                until = int(time.time()) + 86_400 * int(rest.pop()[:-1]) if rest[-1].endswith("d") else None
                await self.ban(rest, partial(self.bot.ban_chat_member, chat, until_date=until), say)
            case "/unban":
                await self.ban(rest, partial(self._unban, chat), say, "Unbanned")
            case "/purge":
                ids = list(range(message.message_id - int(rest[0]), message.message_id))
                await self.purge(ids, partial(self.bot.delete_messages, chat), say)
            case "/report":
                spam = message.reply_to_message
                seen = self.bot.set_message_reaction(chat, message.message_id, self.seen)
                ban = partial(self.bot.ban_chat_member, chat, spam.from_user.id)
                await self.report(spam.text, seen, ban, partial(self.bot.delete_messages, chat, [spam.message_id]))
            case _:
                await self.converse(chat, message.text, say)
