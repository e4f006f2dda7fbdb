"""Serves the application on a socket that is already bound."""

import asyncio
import contextlib
import math
import re
import resource
import socket
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any, ClassVar, NamedTuple, cast

import httptools
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nodgate_adapters.web.wire import Rejected

# A parser cannot be stopped within what it is fed, so it is fed up to where a head or a chunked body may end.
_BLANK_LINE = re.compile(rb"\r\n\r\n(?<![\r\n]\r\n\r\n)")
# Nearly every head is like this, which says where its request ends at a fraction of a parser's cost.
_PLAIN_HEAD = re.compile(
    rb"[A-Z]+ [!-~]+ HTTP/1\.1\r\n"
    rb"(?:(?!(?i:content-length|transfer-encoding|upgrade))[A-Za-z].*\r\n|(?i:content-length): ([0-9]{1,9})\r\n)*"
    rb"\r\n"
)
# Of pipelined requests. The rest wait their turn in the socket.
_MOST_HELD = 4096
# Past this, copying a body costs more than a packet for its head.
_LONGEST_JOINED = 64 << 10
# A chunk's size and line ends.
_CHUNK_FRAME = 16
# About the memory that these take, beyond their own bytes.
_REQUEST_WEIGHT, _HEADER_WEIGHT = 4096, 128
# The most that a body or a reply counts for, so that a large one does not push everyone else out.
_HEAVIEST_BODY = 256 << 10
# Left for Redis, the platforms and files.
_SPARE_FILES = 256
_STOP_SECONDS = 3


class Limits(NamedTuple):
    """What a client can make the server hold, and for how long. uvicorn bounds only the pause after a reply."""

    # The request line with the headers. Chunk extensions with trailers get as much again.
    head_bytes: int = 64 << 10
    # To begin a request, to finish it, and to read some more of a reply. Proxies keep an idle connection for 60.
    seconds: float = 70
    # Read and dropped after a refusal: most clients look for the reply only once they have sent everything.
    dropped_bytes: int = 16 << 20
    # For all the connections in the lobby together.
    lobby_bytes: int = 64 << 20
    # By default, what the limit on open files leaves.
    connections: int | None = None


class Lobby:
    """Every connection but those that only wait for one reply. When room runs out, the longest here goes first."""

    def __init__(self, limits: Limits) -> None:
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.limits, self._most = limits, limits.connections or files - min(_SPARE_FILES, files // 4)
        self._open: set[BoundedConnection] = set()
        # Since when each is here, and its weight.
        self._here: OrderedDict[BoundedConnection, tuple[float, int]] = OrderedDict()
        self._weight = 0

    def admit(self, connection: "BoundedConnection") -> bool:
        if len(self._open) >= self._most:
            if not self._here:
                return False
            next(iter(self._here)).drop()
        self._open.add(connection)
        return True

    def forget(self, connection: "BoundedConnection") -> None:
        self._open.discard(connection)
        self.leave(connection)

    def stay(self, connection: "BoundedConnection", weight: int, anew: bool) -> None:
        if connection not in self._open:
            return
        since, earlier = self._here.get(connection, (None, 0))
        if since is None or anew:
            since = time.monotonic()
            self._here.pop(connection, None)
        self._here[connection] = since, weight
        self._weight += weight - earlier
        while self._weight > self.limits.lobby_bytes:
            next(iter(self._here)).drop()

    def leave(self, connection: "BoundedConnection") -> None:
        self._weight -= self._here.pop(connection, (0, 0))[1]

    async def keep_time(self) -> None:
        """One timer for all, so that a request pays for none."""
        while True:
            connection, (since, _) = next(iter(self._here.items()), (None, (time.monotonic(), 0)))
            left = since + self.limits.seconds - time.monotonic()
            if connection and left <= 0:
                connection.time_out()
            else:
                await asyncio.sleep(left)


class _WholeReplies:
    """A transport that sends a reply's head with its body. Apart, each is a packet, and wakes the client."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        # Asked for each request, so spared the look-up.
        self.is_closing, self.get_write_buffer_size = transport.is_closing, transport.get_write_buffer_size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        # Not `writelines`: in some releases of asyncio it never pauses the writer, and spins on an empty part.
        if self._head and len(data) <= _LONGEST_JOINED:
            head, self._head = self._head, b""
            self._transport.write(head + data)
        elif data.startswith(b"HTTP/1.1 200 ") and len(data) <= _LONGEST_JOINED:
            self._head = data
            # A stream's first part may be long in coming, and a reply to HEAD has none.
            asyncio.get_running_loop().call_soon(self.flush)
        else:
            self.flush()
            self._transport.write(data)

    def flush(self) -> None:
        if self._head and not self.is_closing():
            self.write(b"")

    def write_eof(self) -> None:
        self.flush()
        self._transport.write_eof()

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def abort(self) -> None:
        self.flush()
        self._transport.abort()


class BoundedConnection(asyncio.Protocol):
    """Stands in front of uvicorn's protocol, and hands it one request at a time.

    A parser of its own says where requests begin and end, and `reporting` where replies do.
    uvicorn takes a class, so each server makes a subclass that names its lobby.
    """

    lobby: ClassVar[Lobby]
    _is_new = _is_in_body = _is_answering = _is_refused = _is_stalled = False
    _head_bytes = _head_weight = _header_count = _body_left = _dropped_bytes = _unsent_bytes = 0
    # Of a request with a plain head, which the parser here does not see.
    _plain_left = 0
    # Of the body. uvicorn keeps them until the next request.
    _unread_bytes = 0
    # What has not been handed on, and the end of what has.
    _held = _tail = b""

    def __init__(self, **arguments: Any) -> None:
        self._inner: asyncio.Protocol = HttpToolsProtocol(**arguments)

    def connection_made(self, transport: Any) -> None:
        self._transport = _WholeReplies(transport)
        self._parser = httptools.HttpRequestParser(self)
        self._inner.connection_made(cast(asyncio.Transport, self._transport))
        if self.lobby.admit(self):
            self._check_in()
        else:
            self._say(Rejected(503, "too_many_connections", "Every connection is in use. It is safe to try again."))
            self.drop()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lobby.forget(self)
        self._inner.connection_lost(exc)
        # They refer back to this, and would wait for the garbage collector.
        del self._parser, self._inner
        self._held = b""

    def data_received(self, data: bytes) -> None:
        if self._is_refused or (self._is_in_body and not self._is_answering):
            self._dropped_bytes += len(data)
            if self._dropped_bytes > self.lobby.limits.dropped_bytes:
                return self.drop()
        is_new = not (self._is_answering or self._is_in_body or self._is_refused or self._head_bytes or self._held)
        if is_new and (head := _PLAIN_HEAD.match(data, 0, self.lobby.limits.head_bytes)):
            end = head.end()
            self._is_answering, self._plain_left, self._unread_bytes = True, end + int(head[1] or 0), -end
            self._head_weight, self._dropped_bytes = end + _HEADER_WEIGHT * data.count(b"\n", 0, end), 0
        if self._plain_left:
            piece, data = data[: self._plain_left], data[self._plain_left :]
            self._plain_left -= len(piece)
            self._unread_bytes += len(piece)
            self._is_in_body = self._plain_left > 0
            # The task that uvicorn starts for a request inherits it.
            _CONNECTION.set(self)
            self._inner.data_received(piece)
            self._check_in(anew=is_new and not self._is_stalled)
        if data:
            self._held += data
            self._hand_on()
        return None

    def eof_received(self) -> None:
        # The transport now closes itself, and not through its wrapper.
        self._transport.flush()

    def pause_writing(self) -> None:
        self._inner.pause_writing()
        self._is_stalled = True
        self._check_in()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
        self._is_stalled = False
        self._check_in()

    def on_message_begin(self) -> None:
        self._is_new, self._header_count, self._unread_bytes = True, 0, 0

    def on_header(self, name: bytes, value: bytes) -> None:
        self._header_count += 1
        if name.lower() == b"content-length" and not self._is_in_body:
            self._body_left = int(value)

    def on_headers_complete(self) -> None:
        if self._is_answering:
            # Only a head that ends without a blank line gets here, in one piece with the next.
            self.drop()
        self._is_in_body = self._is_answering = True
        self._head_weight, self._head_bytes = self._head_bytes, 0

    def on_body(self, body: bytes) -> None:
        self._unread_bytes += len(body)
        if self._body_left:
            self._body_left -= len(body)
        else:
            self._head_bytes = max(0, self._head_bytes - len(body) - _CHUNK_FRAME)

    def on_message_complete(self) -> None:
        self._head_weight += self._head_bytes + _HEADER_WEIGHT * self._header_count
        self._is_in_body, self._head_bytes, self._header_count, self._dropped_bytes = False, 0, 0, 0

    def watched(self, receive: Receive) -> Receive:
        if not self._is_in_body and self._unread_bytes < _REQUEST_WEIGHT:
            return receive

        async def read() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                self._unread_bytes = 0
            return message

        return read

    def end_reply(self) -> None:
        self._is_answering = False
        if self._is_refused:
            self._transport.close()
        elif self._held:
            asyncio.get_running_loop().call_soon(self._take_next)
        self._check_in()

    def time_out(self) -> None:
        unsent = self._transport.get_write_buffer_size()
        if unsent < self._unsent_bytes or (self._is_waiting() and not unsent):
            # It is reading, or it is the one that waits.
            return self._check_in()
        if self._is_in_body or self._head_bytes:
            seconds = self.lobby.limits.seconds
            self._say(Rejected(408, "request_too_slow", f"The request did not arrive whole within {seconds:g} s."))
        return self.drop()

    def drop(self) -> None:
        self.lobby.forget(self)
        # Closing would wait for the client to read what is unsent.
        self._transport.abort()

    def _is_waiting(self) -> bool:
        return self._is_answering and not self._is_in_body

    def _take_next(self) -> None:
        if not self._transport.is_closing():
            self._transport.resume_reading()
            self._hand_on()

    def _hand_on(self) -> None:
        data, start, self._is_new = self._tail + self._held, len(self._tail), False
        self._held = b""
        _CONNECTION.set(self)
        while start < len(data) and not (self._is_waiting() or self._is_refused or self._transport.is_closing()):
            if self._is_in_body and self._body_left:
                end = min(len(data), start + self._body_left)
            else:
                end = min(len(data), start + self.lobby.limits.head_bytes - self._head_bytes)
                if blank_line := _BLANK_LINE.search(data, max(0, start - 3), end):
                    end = blank_line.end()
                self._head_bytes += end - start
            self._feed(data[start:end])
            start = end
        self._tail = data[max(0, start - 4) : start]
        if start < len(data) and not (self._is_refused or self._transport.is_closing()):
            self._held = data[start:]
            if len(self._held) > _MOST_HELD:
                self._transport.pause_reading()
        # Only a new request gets new time, so that dripping gains nothing.
        self._check_in(anew=self._is_new and not self._is_stalled)

    def _feed(self, piece: bytes) -> None:
        try:
            self._parser.feed_data(piece)
        except httptools.HttpParserUpgrade:
            # The parsers skip its body, which must not pass for a request.
            self._is_refused = self._body_left > 0
        except httptools.HttpParserError:
            # uvicorn finds the same fault, and answers 400.
            self._is_refused = True
        if self._head_bytes >= self.lobby.limits.head_bytes and not self._is_refused:
            self._refuse_head()
        elif not self._transport.is_closing():
            self._inner.data_received(piece)

    def _refuse_head(self) -> None:
        parts = "chunk extensions and trailers" if self._is_in_body else "request line and headers"
        most = self.lobby.limits.head_bytes
        self._say(Rejected(431, "headers_too_large", f"The {parts} are too large: the limit is {most} bytes."))
        self._is_refused = True
        if self._is_in_body:
            self.drop()
        else:
            self._transport.write_eof()

    def _say(self, refusal: Rejected) -> None:
        """Not to a request that has its reply already."""
        if self._is_in_body != self._is_answering or self._is_refused or self._transport.is_closing():
            return
        status, response = HTTPStatus(refusal.status), refusal.response()
        headers = (b"%b: %b" % header for header in response.raw_headers)
        lines = (f"HTTP/1.1 {status.value} {status.phrase}".encode(), *headers, b"connection: close", b"")
        self._transport.write(b"\r\n".join((*lines, response.body)))

    def _check_in(self, anew: bool = True) -> None:
        if self._is_waiting() and not (self._is_stalled or self._held):
            return self.lobby.leave(self)
        if anew:
            self._unsent_bytes = self._transport.get_write_buffer_size()
        weight = _REQUEST_WEIGHT + self._head_weight + self._head_bytes + _HEADER_WEIGHT * self._header_count
        weight += len(self._held) + min(self._unread_bytes + self._unsent_bytes, _HEAVIEST_BODY)
        return self.lobby.stay(self, weight, anew)


_CONNECTION: ContextVar[BoundedConnection] = ContextVar("connection")


def reporting(app: ASGIApp) -> ASGIApp:
    """Tells each request's connection how much of the body was read, and when the reply has ended."""

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        connection = _CONNECTION.get()
        try:
            await app(scope, connection.watched(receive), send)
        finally:
            connection.end_reply()

    return answer


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the program's, which has more to stop than this."""
        yield


@contextlib.asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, limits: Limits | None = None) -> AsyncIterator[None]:
    class Bounded(BoundedConnection):
        lobby = Lobby(limits or Limits())

    config = uvicorn.Config(
        reporting(app),
        interface="asgi3",
        http=Bounded,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=math.ceil(Bounded.lobby.limits.seconds),
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    server = _Server(config)
    running, timing = asyncio.create_task(server.serve([listener])), asyncio.create_task(Bounded.lobby.keep_time())
    try:
        yield
    finally:
        timing.cancel()
        server.should_exit = True
        await running
