"""One session with a server at a URL, over the MCP SDK's Streamable HTTP transport."""

import asyncio
import os
import time
from collections.abc import AsyncIterable, Callable, Mapping
from typing import Any, NamedTuple

import httpx2
from mcp.client.streamable_http import LAST_EVENT_ID, MCP_SESSION_ID, streamable_http_client
from mcp.shared import inbound
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter

from nodgate.integrations.mcp import messages
from nodgate.integrations.mcp.messages import VERSION_KEY, Message, RequestId, as_id, member

_CONNECT_SECONDS = 10.0
_RELISTEN_SECONDS = 2.0


class ServerMessage(NamedTuple):
    message: Message
    # The request was turned away, since the server does not know the session.
    is_expired: bool = False


class Session:
    """A network error fails only the request that met it. Nothing is ever sent twice from here."""

    def __init__(
        self, http: "WatchedClient", url: str, on_heard: Callable[["Session", ServerMessage], None], number: int
    ) -> None:
        self._http, self._url, self._on_heard = http, url, on_heard
        self.number = number
        self.version: str | None = None
        self.is_expired = False
        self.answered_at = 0.0
        self._outbox: asyncio.Queue[SessionMessage | None] = asyncio.Queue()
        self._handshake_id: object = None
        self._own_prefix = f"nodgate-session-{os.urandom(8).hex()}-"
        self._own: dict[RequestId | None, asyncio.Future[Message]] = {}

    def send(self, message: Message, input_schema: object = None) -> None:
        if message.get("method") == "initialize":
            self._handshake_id, self.version = message.get("id"), None
        typed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        headers = self._routing_headers(message, input_schema)
        self._outbox.put_nowait(SessionMessage(typed, ClientMessageMetadata(headers=headers)))

    async def ask(self, request: Message, seconds: float) -> Message | None:
        """For the proxy's own requests, whose replies the client never sees. None if none comes in time."""
        own_id = self._own_prefix + os.urandom(8).hex()
        reply = self._own[own_id] = asyncio.get_running_loop().create_future()
        try:
            self.send(request | {"id": own_id})
            await asyncio.wait([reply], timeout=seconds)
            return reply.result() if reply.done() else None
        finally:
            del self._own[own_id]

    def close(self) -> None:
        self._outbox.put_nowait(None)

    async def run(self) -> None:
        """Until `close`."""
        transport = streamable_http_client(
            self._url, http_client=self._http, max_sse_event_size=messages.LONGEST_LINE, keep_open_on_network_error=True
        )
        async with transport as (heard, said), asyncio.TaskGroup() as group:
            hearing = group.create_task(self._hear(heard))
            while (message := await self._outbox.get()) is not None:
                await said.send(message)
            hearing.cancel()

    async def _hear(self, items: AsyncIterable[SessionMessage | Exception]) -> None:
        async for item in items:
            # The transport has logged what it could not read.
            if isinstance(item, SessionMessage):
                self._take(self._read(item))
        raise ConnectionError

    def _read(self, item: SessionMessage) -> ServerMessage:
        message = item.message.model_dump(mode="json", by_alias=True, exclude_unset=True)
        kind, cause = (getattr(item.metadata, name, None) for name in ("error_type", "cause"))
        if kind is SessionNotFoundError:
            self.is_expired = True
            return ServerMessage(message, is_expired=True)
        if kind is ConnectionClosedError:
            self.answered_at = 0.0
            # Never the error's own text, which can quote a header.
            told = (
                "The MCP server cannot be reached just now. This request was not sent."
                if isinstance(cause, Unsent)
                else f"The connection to the MCP server broke. {messages.MAY_HAVE_ACTED}"
            )
            return ServerMessage(messages.error_reply(message["id"], messages.SERVER_GONE, told))
        self.answered_at = time.monotonic()
        return ServerMessage(message)

    def _take(self, heard: ServerMessage) -> None:
        message = heard.message
        reply_id = None if "method" in message else as_id(message.get("id"))
        version = member(message, "result", "protocolVersion")
        if isinstance(version, str) and reply_id == self._handshake_id:
            self.version = version
        if not (isinstance(reply_id, str) and reply_id.startswith(self._own_prefix)):
            self._on_heard(self, heard)
        elif (asker := self._own.get(reply_id)) and not asker.done():
            asker.set_result(message)

    def _routing_headers(self, message: Message, input_schema: object) -> dict[str, str]:
        """What the client would have sent over HTTP, and had no place for on stdio."""
        version = member(message, "params", "_meta", VERSION_KEY)
        if not isinstance(version, str):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else {}
        method, params = message["method"], message["params"]
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: inbound.encode_header_value(version),
            inbound.MCP_METHOD_HEADER: method,
        }
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method)), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
        if inbound.find_invalid_x_mcp_header(input_schema) is None:
            headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(input_schema), params.get("arguments") or {})
        return headers


class Unsent(httpx2.RequestError):
    """No connection was made for a message, so the server cannot have it."""


class WatchedClient(httpx2.AsyncClient):
    """Tells of failures that no retry would mend, which the transport would only log."""

    def __init__(self, headers: Mapping[str, str], on_fault: Callable[[str], None]) -> None:
        # A tool takes as long as the client lets it, and each running call holds a connection.
        timeout, limits = httpx2.Timeout(None, connect=_CONNECT_SECONDS), httpx2.Limits(max_connections=None)
        super().__init__(headers=headers, timeout=timeout, limits=limits)
        self._on_fault = on_fault
        self._has_connected = False
        self.has_sessions = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await self._exchange(request, options)
        self._has_connected = True
        self.has_sessions |= MCP_SESSION_ID in response.headers
        if request.method != "POST":
            return response
        if response.status_code == 401:
            self._on_fault(fault := "wants other credentials (HTTP 401). Give them with --header")
            await response.aclose()
            raise httpx2.RequestError(fault)
        # Servers made from the TypeScript SDK's examples say with a 400 what the protocol says with a 404.
        if response.status_code == 400 and b"no valid session id" in (await response.aread()).lower():
            response.status_code = 404
        return response

    async def _exchange(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        while True:
            try:
                return await super().send(request, **options)
            except httpx2.TransportError as error:
                is_unsent = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
                if is_unsent and not self._has_connected:
                    # Only the host: the rest of a URL may be a secret.
                    self._on_fault(f"cannot be reached at {request.url.netloc.decode()} ({str(error) or 'timed out'})")
                if is_unsent and request.method == "POST":
                    raise Unsent(type(error).__name__) from None
                if request.method != "GET" or LAST_EVENT_ID in request.headers:
                    raise
            # The transport would give up the server's own stream after two tries, and never hear it again.
            await asyncio.sleep(_RELISTEN_SECONDS)
