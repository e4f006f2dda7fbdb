"""Keeps one MCP server connected, and starts it again when it dies."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx2
import structlog
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import CONNECTION_CLOSED, CallToolResult, Tool
from pydantic import SecretStr

from nodgate_bot.assistant.tools.settings import McpServer

log = structlog.get_logger()
T = TypeVar("T")

_START_SECONDS, _LISTING_SECONDS, _RELIST_SECONDS = 60.0, 10.0, 60.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 300.0
_MOST_PAGES = 100


class NoAnswer(Exception):
    """Its text completes "The server ...", and quotes nothing of the server's."""


class McpConnection:
    def __init__(self, name: str, settings: McpServer, folder: Path) -> None:
        self.name, self.settings = name, settings
        # Where it runs. None when its files are not ours to see.
        self.folder = str(folder if folder.is_dir() else Path.cwd()) if settings.command else None
        # As last listed. They outlast the server, so that the model is told that it is down.
        self.tools: list[Tool] = []
        self.was_tried = asyncio.Event()
        self._client: Client | None = None
        self._in_doubt = asyncio.Event()
        self._calls_running = 0

    async def keep_up(self) -> None:
        """Until cancelled. The client's task groups must be entered and left in one task, which is this one."""
        pause = _FIRST_RETRY_SECONDS
        while True:
            try:
                async with asyncio.timeout(_START_SECONDS) as starting, self._connected() as self._client:
                    starting.reschedule(None)
                    while True:
                        self._in_doubt.clear()
                        # A server that does one thing at a time would seem dead, and be ended in the middle of it.
                        if not self._calls_running:
                            await self.relist()
                        self.was_tried.set()
                        await self._until_in_doubt()
                        pause = _FIRST_RETRY_SECONDS
            except Exception as error:
                log.warning("an MCP server is down", server=self.name, error=_cause(error), retry_in_seconds=pause)
            self._client = None
            self.was_tried.set()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LAST_RETRY_SECONDS)

    async def relist(self) -> list[Tool]:
        """Raises NoAnswer."""
        try:
            self.tools = await self._ask(_all_tools, _LISTING_SECONDS)
        except MCPError as error:
            # As when a server that was restarted has forgotten the session, which the client does not renew.
            self._in_doubt.set()
            raise NoAnswer(f"would not list its tools (error {error.code})") from None
        return self.tools

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """Sent once. Raises NoAnswer, or MCPError."""
        seconds = self.settings.timeout_ms / 1000
        self._calls_running += 1
        try:
            return await self._ask(lambda client: client.session.call_tool(name, arguments), seconds)
        finally:
            self._calls_running -= 1

    async def _ask(self, asking: Callable[[Client], Awaitable[T]], seconds: float) -> T:
        if not self._client:
            raise NoAnswer("is not running")
        try:
            async with asyncio.timeout(seconds):
                return await asking(self._client)
        except Exception as error:
            if isinstance(error, MCPError) and error.code != CONNECTION_CLOSED:
                raise
            self._in_doubt.set()
            if isinstance(error, TimeoutError):
                raise NoAnswer(f"did not answer in {seconds:g} s") from None
            raise NoAnswer(f"gave no answer that can be used ({type(error).__name__})") from None

    async def _until_in_doubt(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_RELIST_SECONDS):
                await self._in_doubt.wait()

    @contextlib.asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        settings = self.settings
        async with contextlib.AsyncExitStack() as stack:
            if settings.url:
                http = httpx2.AsyncClient(headers=_revealed(settings.headers), timeout=httpx2.Timeout(None, connect=10))
                transport = streamable_http_client(settings.url, http_client=await stack.enter_async_context(http))
            else:
                # The SDK passes on only HOME, PATH and the like, so the server gets none of our secrets.
                program, *rest = settings.command
                child = StdioServerParameters(command=program, args=rest, env=_revealed(settings.env), cwd=self.folder)
                transport = stdio_client(child, sys.__stderr__ or sys.stderr)
            yield await stack.enter_async_context(Client(transport, cache=None))


async def _all_tools(client: Client) -> list[Tool]:
    tools, cursor = [], None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _revealed(values: dict[str, SecretStr]) -> dict[str, str]:
    return {name: value.get_secret_value() for name, value in values.items()}


def _cause(error: BaseException) -> str:
    """An HTTP error's text can quote a header."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, NoAnswer | OSError | MCPError) and str(error) else type(error).__name__
