"""Bots of someone else's, one for each library, with a guarded /refund and an /echo of their own."""

import asyncio
import contextlib

import aiogram
import discord
import yarl
from aiogram.client.session.aiohttp import AiohttpSession
from aiogram.client.telegram import TelegramAPIServer
from aiogram.filters import Command
from aiogram.fsm.storage.memory import SimpleEventIsolation
from telegram.ext import Application, CommandHandler, TypeHandler

import nodgate
from nodgate_bot import mount


class Host:
    def __init__(self, gate):
        self.gate, self.ran, self.denied, self.heard = gate, [], [], []

        @gate.guard(risk="dangerous")
        async def wipe_album(album_id):
            self.ran.append(album_id)

        self.wipe_album = wipe_album

    async def handle(self, event):
        with self.gate.turn(event):
            try:
                await self.wipe_album(7)
            except nodgate.Denied as denied:
                self.denied.append(denied.verdict)


@contextlib.asynccontextmanager
async def ptb_host(chat, config, patch):
    """With the library's default of one update at a time, and its own cache for what buttons hold."""
    patch.setattr(type(chat.queue), "delete_webhook", lambda *_: True, raising=False)
    builder = Application.builder().token(chat.token).base_url(f"{chat.settings()['api_base']}/bot")
    application = builder.arbitrary_callback_data(True).build()
    host = Host(mount.python_telegram_bot(application, config))
    application.add_handler(CommandHandler("wipe", lambda update, _: host.handle(update)))
    application.add_handler(TypeHandler(object, lambda update, _: asyncio.sleep(0, host.heard.append(update))))
    async with application:
        await application.updater.start_polling(timeout=1, allowed_updates=["message", "callback_query"])
        await application.start()
        try:
            yield host
        finally:
            await application.updater.stop()
            await application.stop()
            await host.gate.stop()


@contextlib.asynccontextmanager
async def aiogram_host(chat, config, _patch):
    """As serial as aiogram can be: no tasks, and a lock for each person."""
    bot = aiogram.Bot(chat.token, AiohttpSession(api=TelegramAPIServer.from_base(chat.settings()["api_base"])))
    dispatcher = aiogram.Dispatcher(events_isolation=SimpleEventIsolation())
    host = Host(mount.aiogram(dispatcher, bot, config))
    dispatcher.message.register(host.handle, Command("wipe"))

    @dispatcher.message()
    async def hear(message):
        host.heard.append(message)

    polling = asyncio.create_task(dispatcher.start_polling(bot, handle_as_tasks=False, handle_signals=False))
    try:
        yield host
    finally:
        await dispatcher.stop_polling()
        await polling


@contextlib.asynccontextmanager
async def discord_host(chat, config, patch):
    patch.setattr(discord.http.Route, "BASE", chat.settings()["api_base"])
    patch.setattr(discord.gateway.DiscordWebSocket, "DEFAULT_GATEWAY", yarl.URL(chat.settings()["gateway_url"]))
    client = discord.Client(intents=discord.Intents(guilds=True, dm_messages=True), guild_ready_timeout=0.05)
    tree = discord.app_commands.CommandTree(client)
    client.setup_hook = tree.sync
    host = Host(mount.discord_py(client, config))

    @tree.command()
    async def wipe(interaction):
        await interaction.response.defer()
        await host.handle(interaction)

    @client.event
    async def on_message(message):
        host.heard.append(message)

    running = asyncio.create_task(client.start(chat.token))
    try:
        yield host
    finally:
        await client.close()
        await running


HOSTS = {"python-telegram-bot": ptb_host, "aiogram": aiogram_host, "discord.py": discord_host}
