"""The bare bot on discord.py."""

import io
from functools import partial

import discord
import yarl

from benchmarks.bare.bot import Bot, Say


class BareBot(Bot):
    platform, longest_text = "discord", 1900

    async def listen(self) -> None:
        discord.http.Route.BASE = self.settings["api_base"]
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(self.settings["gateway_url"])
        self.client = client = discord.Client(intents=discord.Intents(guilds=True), max_messages=None)
        tree = discord.app_commands.CommandTree(client)

        @client.event
        async def on_interaction(interaction: discord.Interaction) -> None:
            if interaction.type is discord.InteractionType.component:
                await self.press(interaction.data["custom_id"])
                await interaction.response.send_message("Approved.", ephemeral=True)

        @tree.command()
        async def pending(interaction: discord.Interaction, count: str) -> None:
            await self.pending(int(count), interaction.response.send_message)

        @tree.command()
        async def ban(interaction: discord.Interaction, users: str, duration: str | None = None) -> None:
            one = partial(client.http.ban, guild_id=interaction.guild_id, reason=duration and f"({duration})")
            await self.ban(users.split(), one, _say(interaction))

        @tree.command()
        async def unban(interaction: discord.Interaction, users: str) -> None:
            async def one(user: int) -> None:
                """An undo must leave a later ban alone, so it looks first."""
                await client.http.get_ban(user, interaction.guild_id)
                await client.http.unban(user, interaction.guild_id)

            await self.ban(users.split(), one, _say(interaction), "Unbanned")

        @tree.command()
        async def purge(interaction: discord.Interaction, count: str) -> None:
            ids = [message["id"] for message in await client.http.logs_from(interaction.channel_id, int(count))]
            await self.purge(ids, partial(client.http.delete_messages, interaction.channel_id), _say(interaction))

        @tree.context_menu(name="Report")
        async def report(interaction: discord.Interaction, spam: discord.Message) -> None:
            seen = interaction.response.send_message("Reported.", ephemeral=True)
            ban = partial(client.http.ban, spam.author.id, interaction.guild_id)
            await self.report(spam.content, seen, ban, spam.delete)

        await client.login(self.settings["token"])
        self._dm = client.get_partial_messageable((await client.http.start_private_message(str(self.owner)))["id"])
        await tree.sync()
        await client.connect()

    async def send_card(self, text: str, payload: str, file: bytes | None = None) -> discord.Message:
        view = discord.ui.View().add_item(discord.ui.Button(label="Approve", custom_id=payload))
        # The library does not keep a stopped view.
        view.stop()
        return await self._dm.send(text, view=view, file=file and discord.File(io.BytesIO(file), "call.txt"))

    async def send_text(self, text: str) -> None:
        await self._dm.send(text)

    async def edit_card(self, message: discord.Message, text: str) -> None:
        await message.edit(content=text, view=None)


def _say(interaction: discord.Interaction) -> Say:
    response = interaction.response
    return lambda text: interaction.channel.send(text) if response.is_done() else response.send_message(text)
