"""A server at a URL, kept in use from one session to the next. With its session, it needs the `mcp` extra."""

import asyncio
import json
import logging
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mcp_types import jsonrpc_message_adapter
from pydantic import ValidationError

from nodgate.integrations.mcp import messages
from nodgate.integrations.mcp.http_session import ServerMessage, Session, WatchedClient
from nodgate.integrations.mcp.messages import HeldBack, Message, RequestId, ServerGone, as_id, member

log = logging.getLogger("nodgate")

_PARTING_SECONDS = 1.0
# A session that answered this recently is taken to stand, and a server that is slow to a ping is only busy.
_FRESH_SECONDS, _PING_SECONDS = 1.0, 2.0
_HANDSHAKE_SECONDS = 30.0
_CANCELLED = "notifications/cancelled"
_RENUMBERED = "nodgate-asked:"


class _Outgoing(NamedTuple):
    message: Message
    input_schema: object
    # Once only, and never a call: a gateway may have tried it on another server before the one that refused it.
    may_repeat: bool


class HttpServer:
    """The client on stdio has no session to renew, so its handshake is kept and made again for it."""

    folder: str | None = None

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self._url = url
        self._http = WatchedClient(headers, self._fail)
        self._outbox: asyncio.Queue[_Outgoing | None] = asyncio.Queue()
        self._session = Session(self._http, url, self._hear, 0)
        # An expired one stays until its last request has ended.
        self._sessions = {0: self._session}
        self._open: dict[RequestId | None, tuple[Session, _Outgoing]] = {}
        self._handshake: Message | None = None
        # The client's requests whose effect lasts for a session.
        self._standing: dict[str, Message] = {}
        self._on_line: Callable[[bytes], None] = lambda _: None
        self._ending = asyncio.Event()
        self._fault = ""

    def send(self, message: Message, input_schema: object = None) -> None:
        try:
            jsonrpc_message_adapter.validate_python(message, by_name=False)
        except ValidationError:
            raise HeldBack("it is not an MCP message") from None
        self._outbox.put_nowait(_Outgoing(message, input_schema, message.get("method") != messages.CALL))

    def close(self) -> None:
        self._outbox.put_nowait(None)
        self._ending.set()

    async def run(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        talking = asyncio.create_task(self._talk())
        await self._ending.wait()
        if not self._fault:
            await asyncio.wait([talking], timeout=_PARTING_SECONDS)
        fault = self._fault
        talking.cancel()
        if fault:
            raise ServerGone(fault)

    async def _talk(self) -> None:
        try:
            async with self._http, asyncio.TaskGroup() as group:
                group.create_task(self._session.run())
                while (outgoing := await self._outbox.get()) is not None:
                    if messages.request_id(outgoing.message) is None:
                        self._pass_on(outgoing.message)
                    else:
                        await self._request(outgoing, group)
                for session in self._sessions.values():
                    session.close()
        except Exception as error:
            self._fail(_broke_off(error))

    async def _request(self, outgoing: _Outgoing, group: asyncio.TaskGroup) -> None:
        request = outgoing.message
        is_stale = self._http.has_sessions and time.monotonic() - self._session.answered_at > _FRESH_SECONDS
        # A call has one try, and may have waited minutes for its approval. A ping finds an expiry in its place.
        if request["method"] == messages.CALL and is_stale and not self._session.is_expired:
            await self._session.ask({"jsonrpc": "2.0", "method": "ping"}, _PING_SECONDS)
        if request["method"] == "initialize":
            self._handshake = request
        if self._session.is_expired and not await self._renew(group):
            told = "The MCP server ended its session, and did not begin a new one. This request was not sent."
            self._tell(messages.error_reply(request["id"], messages.SERVER_GONE, told))
            return
        self._open[request["id"]] = (self._session, outgoing)
        self._session.send(request, outgoing.input_schema)

    async def _renew(self, group: asyncio.TaskGroup) -> bool:
        """After a failure, the next request tries again."""
        old, new = self._session, Session(self._http, self._url, self._hear, self._session.number + 1)
        group.create_task(new.run())
        reply = self._handshake and await new.ask(self._handshake, _HANDSHAKE_SECONDS)
        if not new.version or new.version != old.version:
            new.close()
            if new.version:
                self._fail(f"now speaks version {new.version} of MCP, and the client agreed on {old.version}")
            return False
        log.warning("The MCP server ended its session, and a new one has begun.")
        self._session = self._sessions[new.number] = new
        self._close_if_spent(old)
        new.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        await asyncio.gather(*(new.ask(request, _PING_SECONDS) for request in self._standing.values()))
        # A deploy may have changed any of them.
        for offer in ("tools", "resources", "prompts"):
            if member(reply, "result", "capabilities", offer, "listChanged"):
                self._tell({"jsonrpc": "2.0", "method": f"notifications/{offer}/list_changed"})
        return True

    def _pass_on(self, message: Message) -> None:
        """A notification, or a reply. One for a session that is over goes nowhere."""
        session: Session | None = self._session
        if "method" not in message:
            number, asked_id = _as_asked(message.get("id"))
            session = self._sessions.get(number)
            message = message | {"id": asked_id}
        elif message["method"] == _CANCELLED:
            session, _ = self._open.pop(as_id(member(message, "params", "requestId")), (session, None))
        if session:
            session.send(message)
            self._close_if_spent(session)

    def _hear(self, session: Session, heard: ServerMessage) -> None:
        message = heard.message
        if "method" in message:
            return self._tell(_renumbered(message, session.number))
        _, outgoing = self._open.pop(as_id(message.get("id")), (None, None))
        self._close_if_spent(session)
        if outgoing and heard.is_expired:
            if outgoing.may_repeat:
                return self._outbox.put_nowait(outgoing._replace(may_repeat=False))
            told = "The MCP server had ended its session, and refused this request. It was not sent again."
            message = messages.error_reply(message["id"], messages.SERVER_GONE, told)
        elif outgoing and "result" in message:
            self._note_standing(outgoing.message)
        return self._tell(message)

    def _note_standing(self, request: Message) -> None:
        subject = f"resource {member(request, 'params', 'uri')}"
        if request["method"] == "logging/setLevel":
            self._standing["level"] = request
        elif request["method"] == "resources/subscribe":
            self._standing[subject] = request
        elif request["method"] == "resources/unsubscribe":
            self._standing.pop(subject, None)

    def _close_if_spent(self, session: Session) -> None:
        if session is not self._session and all(each is not session for each, _ in self._open.values()):
            self._sessions.pop(session.number, None)
            session.close()

    def _tell(self, message: Message) -> None:
        # After a fault, every open request gets an error that names it.
        if not self._fault:
            self._on_line(messages.encode(message))

    def _fail(self, fault: str) -> None:
        if not self._ending.is_set():
            self._fault = fault
            self._ending.set()


def _renumbered(message: Message, session: int) -> Message:
    """Each session counts its requests afresh, and a late answer to an old question must not answer a new one."""

    def unique(asked_id: object) -> object:
        return _RENUMBERED + json.dumps([session, asked_id]) if session else asked_id

    if message["method"] == _CANCELLED and (asked_id := member(message, "params", "requestId")) is not None:
        return message | {"params": message["params"] | {"requestId": unique(asked_id)}}
    return message | {"id": unique(message["id"])} if "id" in message else message


def _as_asked(reply_id: object) -> tuple[int, object]:
    """The session that asked, and its own id for the question."""
    if isinstance(reply_id, str) and reply_id.startswith(_RENUMBERED):
        match messages.glance(reply_id.removeprefix(_RENUMBERED).encode()):
            case [int(session), str() | int() as asked_id] if as_id(asked_id) is not None:
                return session, asked_id
    return 0, reply_id


def _broke_off(error: BaseException) -> str:
    """Only the error's type: its text can quote a header."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return f"broke off the connection ({type(error).__name__})"
