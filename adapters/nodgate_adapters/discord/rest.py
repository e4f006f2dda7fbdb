"""Discord's REST API through discord.py, one attempt at a time, failing only with the contract's errors."""

import asyncio
import io
import json
import logging
import re
import time
from collections.abc import Awaitable
from typing import Any, NamedTuple

import aiohttp
import discord
from cachetools import LRUCache

from nodgate_adapters.discord import internals
from nodgate_adapters.discord.allowances import Allowance
from nodgate_adapters.discord.internals import Route
from nodgate_channel.platform.adapter import CannotConnect, PlatformError, Refused, RetryLater, Unanswered
from nodgate_channel.platform.view import Attachment

Json = dict[str, Any]

REQUEST_SECONDS, UPLOAD_SECONDS = 10.0, 120.0
# In the queue for a route whose allowance is used up.
QUEUE_SECONDS = 10.0
# For a rate limit that does not say how long it lasts.
UNSTATED_WAIT_SECONDS = 10.0
OPENING_DMS_TOO_FAST = 40003
_THREAD_ARCHIVED = 50083
_ROUTES_KEPT = 4096

BAD_TOKEN = (
    "Discord rejected the bot's token. Open https://discord.com/developers/applications, choose Bot, then Reset Token, "
    "and put the new one in discord.token or DISCORD_BOT_TOKEN."
)
_NOT_OPEN = "not connected to Discord"
_CLOSED_DMS = "this person takes no direct messages from the bot: they must share a server with it and allow them there"
_EXPLANATIONS = {
    50001: "the bot cannot see that channel or server",
    50007: _CLOSED_DMS,
    50008: "a forum or a category takes no messages: use one of its posts or channels",
    50013: "the bot lacks a permission, or its highest role is not above the member or role concerned",
    50278: _CLOSED_DMS,
}

_LOGGERS = ("discord.http", "discord.gateway")
_TOKEN = re.compile(r"(/(?:interactions|webhooks)/\d+/|'token': ')[^/'\s]+")


class DiscordRefusal(Refused):
    """A refusal with Discord's own error code."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"Discord refused: {_EXPLANATIONS.get(code, text)} (code {code})")
        self.code = code


class _BotLimited(RetryLater):
    """A limit on all of the bot's requests, not on one route."""


def is_snowflake(text: str | None) -> bool:
    return re.fullmatch(r"[0-9]{1,20}", text or "") is not None


def route(method: str, path: str, **ids: str | None) -> Route:
    """Ids can come from what people typed, and must not be able to steer a request to another path."""
    for name, value in ids.items():
        if name.endswith("_id") and not is_snowflake(value):
            raise Refused(f"that is not a Discord {name.replace('_', ' ')}")
    parameters: Json = ids
    return Route(method, path, **parameters)


async def one_attempt(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """Raises before either library can repeat a request.

    discord.py sleeps and retries on a 429 or a 5xx, and aiohttp resends a PUT or a DELETE whose connection dropped.
    """
    try:
        response = await send(request)
    except (aiohttp.ClientError, OSError) as error:
        raise _unanswered(error) from None
    if response.status == 429:
        async with response:
            raise await _limit_in(response)
    if response.status >= 500:
        response.close()
        raise Unanswered(f"Discord answered {response.status}")
    return response


async def _limit_in(response: aiohttp.ClientResponse) -> RetryLater:
    try:
        limit = json.loads(await response.read())
        seconds = float(limit["retry_after"])
    except (ValueError, KeyError, TypeError):
        # Cloudflare's own 429 is a web page, and is for every request from this address.
        stated = response.headers.get("Retry-After", "")
        return _BotLimited(float(stated) if stated.isdecimal() else UNSTATED_WAIT_SECONDS)
    return _BotLimited(seconds) if limit.get("global") else RetryLater(seconds)


def _unanswered(error: Exception) -> Unanswered:
    # Only the type: the text can hold a URL, and an interaction's URL holds its token.
    return Unanswered(f"no answer from Discord ({type(error).__name__})")


def _translate(error: Exception) -> PlatformError:
    match error:
        case discord.LoginFailure() | discord.HTTPException(status=401, code=0):
            return CannotConnect(BAD_TOKEN)
        case discord.RateLimited():
            return RetryLater(error.retry_after)
        case discord.HTTPException() if error.code == OPENING_DMS_TOO_FAST:
            return RetryLater(UNSTATED_WAIT_SECONDS)
        case discord.HTTPException() if error.status < 500:
            return DiscordRefusal(error.code, error.text[:300])
    return _unanswered(error)


class BotIdentity(NamedTuple):
    id: str
    name: str
    application_id: str


class Rest:
    def __init__(self, client: discord.Client) -> None:
        self._client = client
        self._bot: BotIdentity | None = None
        self._limited_until = 0.0
        self._allowances = LRUCache[tuple[str, str], Allowance](_ROUTES_KEPT)

    @property
    def bot(self) -> BotIdentity:
        if self._bot is None:
            raise Unanswered(_NOT_OPEN)
        return self._bot

    async def identify(self) -> None:
        user = await self._request(route("GET", "/users/@me"))
        application = await self._request(route("GET", "/oauth2/applications/@me"))
        self._bot = BotIdentity(user["id"], user["username"], application["id"])

    def forget(self) -> None:
        self._bot = None

    async def log_in(self, api_base: str, token: str) -> None:
        limit = aiohttp.ClientTimeout(REQUEST_SECONDS)
        await self._finish(internals.log_in(self._client, api_base, token, middlewares=(one_attempt,), timeout=limit))

    async def get(self, path: str, query: Json | None = None, **ids: str | None) -> Any:
        return await self.call(route("GET", path, **ids), query=query)

    async def call(
        self,
        to: Route,
        body: Json | list[Json] | None = None,
        *,
        query: Json | None = None,
        file: Attachment | None = None,
        reason: str | None = None,
    ) -> Any:
        if self._bot is None:
            raise Unanswered(_NOT_OPEN)

        async def attempt() -> Any:
            options: Json = {"params": query, "reason": reason and reason[:512]}
            if file:
                options |= _upload(body, file)
            elif body is not None:
                options["json"] = body
            return await self._request(to, **options)

        try:
            return await attempt()
        except DiscordRefusal as refusal:
            if refusal.code != _THREAD_ARCHIVED or not to.channel_id:
                raise
        # A quiet thread is archived while its card waits, and nothing in it can be changed until it is opened.
        thread = route("PATCH", "/channels/{channel_id}", channel_id=str(to.channel_id))
        await self._request(thread, json={"archived": False})
        return await attempt()

    def _heed_bot_limit(self, to: Route) -> None:
        # Answers to interactions do not count towards it, and cannot wait.
        if not to.webhook_token and (left := self._limited_until - time.monotonic()) > 0:
            raise RetryLater(left)

    async def _request(self, to: Route, **options: Any) -> Any:
        """Only the exchange itself is timed. After a route's last allowed request, discord.py sleeps on its result."""

        async def leave(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            queueing.reschedule(None)
            self._heed_bot_limit(to)
            try:
                response = await one_attempt(request, send)
            except _BotLimited as limited:
                self._limited_until = max(self._limited_until, time.monotonic() + limited.seconds)
                raise
            answered(response.headers)
            return response

        # Here too, so that a request that will not leave takes nothing from its route's allowance.
        self._heed_bot_limit(to)
        limit = aiohttp.ClientTimeout(UPLOAD_SECONDS if "files" in options else REQUEST_SECONDS)
        try:
            async with asyncio.timeout(QUEUE_SECONDS) as queueing, self._allowance(to).spending() as answered:
                sending = internals.request(self._client, to, middlewares=(leave,), timeout=limit, **options)
                return await self._finish(sending)
        except TimeoutError:
            raise RetryLater(1) from None

    def _allowance(self, to: Route) -> Allowance:
        # Each interaction has one to itself, for a request or two.
        if to.webhook_token:
            return Allowance()
        key = (to.key, to.major_parameters)
        allowance = self._allowances[key] = self._allowances.get(key) or Allowance()
        if allowance.closed_for > QUEUE_SECONDS:
            raise RetryLater(allowance.closed_for)
        return allowance

    async def _finish(self, request: Awaitable[Any]) -> Any:
        try:
            return await request
        # ValueError is a reply that is not JSON, RuntimeError a client that has been closed.
        except (discord.DiscordException, aiohttp.ClientError, OSError, ValueError, RuntimeError) as error:
            raise _translate(error) from None


def _upload(body: object, attachment: Attachment) -> Json:
    file = discord.File(io.BytesIO(attachment.content), attachment.name)
    part = {"name": "files[0]", "value": file.fp, "filename": file.filename, "content_type": "application/octet-stream"}
    return {"files": [file], "form": [{"name": "payload_json", "value": json.dumps(body)}, part]}


class TokenFilter(logging.Filter):
    """Keeps interactions' tokens out of discord.py's own log."""

    def install(self) -> None:
        for name in _LOGGERS:
            logging.getLogger(name).addFilter(self)

    def remove(self) -> None:
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = _TOKEN.sub(r"\1***", record.getMessage()), None
        return True
