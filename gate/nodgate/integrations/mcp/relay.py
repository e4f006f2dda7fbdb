"""Passes messages both ways, and holds each tool call until the gate allows it."""

import asyncio
import logging
import os
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nodgate.client.asked import failure
from nodgate.client.guard import Checker, has_result
from nodgate.integrations.mcp import messages
from nodgate.integrations.mcp.messages import PROGRESS, HeldBack, KeepAlive, Message, RequestId, Server, as_id, member
from nodgate.integrations.mcp.tools import Catalogue, ToolCall, is_task, outcome
from nodgate.integrations.toolbox import Hinted
from nodgate.verdict import DID_NOT_RUN, Verdict

log = logging.getLogger("nodgate")

# Takes the server's reply, or None when there will be none.
OnReply = Callable[[Message | None], None]
_VERSION, _MOST = "2025-03-26", 1000


@dataclass(slots=True)
class _Batch:
    unanswered: int
    replies: list[bytes] = field(default_factory=list)


class Batches:
    def __init__(self, write_to_client: Callable[[bytes], None]) -> None:
        self._write_to_client = write_to_client
        self._awaited: dict[RequestId | None, _Batch] = {}
        self.are_agreed = False

    def hear_handshake(self, reply: Message | None) -> None:
        self.are_agreed = member(reply, "result", "protocolVersion") == _VERSION

    def open(self, documents: list[object], in_use: Container[RequestId]) -> list[Message]:
        """Its members. Raises HeldBack for the whole batch if any is unfit, so that none of it is done."""
        if not 0 < len(documents) <= _MOST:
            raise HeldBack(f"a batch has from 1 to {_MOST} messages")
        members = [messages.checked(each) for each in documents]
        ids = [each for each in map(messages.request_id, members) if each is not None]
        if len(set(ids)) < len(ids) or any(each in in_use for each in ids):
            raise HeldBack("an id in its batch is already in use")
        self._awaited |= dict.fromkeys(ids, _Batch(len(ids)))
        return members

    def write(self, line: bytes) -> None:
        """Any line for the client. A reply to a member waits for the rest of its batch."""
        reply = messages.glance(line) if self._awaited else None
        if isinstance(reply, dict) and "method" not in reply and (reply_id := as_id(reply.get("id"))) in self._awaited:
            self._awaited[reply_id].replies.append(line)
            return self.stop_waiting_for(reply_id)
        return self._write_to_client(line)

    def stop_waiting_for(self, request_id: RequestId | None) -> None:
        if batch := self._awaited.pop(request_id, None):
            batch.unanswered -= 1
            if batch.replies and not batch.unanswered:
                self._write_to_client(b"[%b]" % b",".join(batch.replies))


class RelayOptions(NamedTuple):
    name: str
    trusts_read_only: bool = True
    timeout_ms: int | None = None


class Relay:
    def __init__(
        self, gate: Checker, server: Server, write_to_client: Callable[[bytes], None], terms: RelayOptions
    ) -> None:
        self._gate = gate
        self._server = server
        self._batches = Batches(write_to_client)
        self._write_to_client = self._batches.write
        self._terms = terms
        self._catalogue = Catalogue(self._list_tools, trusts_read_only=terms.trusts_read_only)
        self._progress = KeepAlive(self._tell_client)
        # Each open request of the client's is in one of these two: at the gate, or at the server.
        self._held: dict[RequestId, asyncio.Task[None]] = {}
        self._sent: dict[RequestId, OnReply | None] = {}
        self._edited: dict[RequestId, ToolCall] = {}
        self._own_prefix = f"nodgate-{os.urandom(8).hex()}-"
        self._own: dict[RequestId, asyncio.Future[Message]] = {}
        self._ending: str | None = None
        # Calls at the gate, withdrawals and reports.
        self.unfinished: set[asyncio.Task[None]] = set()

    def from_client(self, line: bytes) -> None:
        document = None
        try:
            document = messages.decode(line)
            members: Sequence[object] = [document]
            if isinstance(document, list) and self._batches.are_agreed:
                members = self._batches.open(document, {*self._held, *self._sent})
        except HeldBack as refused:
            self.refuse(refused, document)
        else:
            for each in members:
                self._take(each)

    def _take(self, document: object) -> None:
        try:
            self._route(messages.checked(document))
        except HeldBack as refused:
            self.refuse(refused, document)
        except Exception:
            log.exception("A message from the client could not be handled.")
            self.refuse(HeldBack("the proxy failed on it", messages.INTERNAL_ERROR), document)

    def refuse(self, refused: HeldBack, document: object = None) -> None:
        log.warning("%s", refused)
        self._tell_client(messages.refusal(document, refused))

    def from_server(self, line: bytes) -> None:
        document = messages.glance(line)
        if not isinstance(document, list):
            self._pass_back(document, line)
            return
        for each in document:
            self._pass_back(each, messages.encode(each))

    def withdraw_all(self, cause: str) -> None:
        """From here on, every request gets this error."""
        self._ending = cause
        while self._held:
            held_id, task = self._held.popitem()
            task.cancel()
            self._fail(held_id, f"{cause} This call did not run.")

    def end(self, cause: str) -> None:
        self.withdraw_all(cause)
        for sent_id in list(self._sent):
            self._fail(sent_id, f"{cause} {messages.MAY_HAVE_ACTED}")
            self._close(sent_id, None)

    def _route(self, message: Message) -> None:
        method, new_id = message.get("method"), messages.request_id(message)
        if self._ending:
            if new_id is not None:
                self._fail(new_id, self._ending)
        elif new_id in self._held or new_id in self._sent:
            raise HeldBack("its id is that of a request that is still open")
        elif method == messages.CALL:
            call = ToolCall(message)
            self._held[call.id] = self._keep(asyncio.create_task(self._hold(call)))
        elif method == "notifications/cancelled" and new_id is None:
            self._cancel(message)
        else:
            self._server.send(message)
            if new_id is not None and method == "initialize":
                self._sent[new_id] = self._batches.hear_handshake
            elif new_id is not None:
                self._sent[new_id] = self._learner() if method == "tools/list" else None

    def _cancel(self, notification: Message) -> None:
        cancelled_id = as_id(member(notification, "params", "requestId"))
        self._batches.stop_waiting_for(cancelled_id)
        if cancelled_id in self._held:
            self._held.pop(cancelled_id).cancel()
        else:
            self._server.send(notification)
            self._close(cancelled_id, None)

    async def _hold(self, call: ToolCall) -> None:
        try:
            tool = await self._catalogue.look_up(call.name, call.envelope)
            while call.takes((verdict := await self._ask(call, tool.risk)).edits):
                log.warning("%r was edited on card %s.", call.name, verdict.card_id)
        except asyncio.CancelledError:
            self._progress.forget(call.progress_token)
            raise
        except Exception as error:
            log.exception("Asking about %r failed.", call.name)
            verdict = failure(error)
        if self._held.get(call.id) is not asyncio.current_task():
            # It was cancelled, and the cancellation was lost on its way through the gate.
            await self._gate.report(verdict, False, f"{DID_NOT_RUN} The client gave up.")
            return
        # Nothing is awaited from here on, so no cancellation falls between the verdict and the server.
        del self._held[call.id]
        if verdict.allowed:
            self._forward(call, verdict, tool.input_schema)
        else:
            log.warning("%r was denied (%s). %s", call.name, verdict.reason, verdict.hint or "")
            self._progress.forget(call.progress_token)
            self._tell_client(call.denial(verdict.message))

    async def _ask(self, call: ToolCall, risk: Hinted) -> Verdict:
        folder = self._server.folder
        with self._progress.waiting(call.progress_token) as on_pending:
            return await self._gate.check(
                f"mcp__{self._terms.name}__{call.name}",
                call.arguments,
                risk=risk,
                turn_id=call.turn_id,
                labels=call.labels,
                cwd=folder,
                files=None if folder else {},
                timeout_ms=self._terms.timeout_ms,
                on_pending=on_pending,
            )

    def _forward(self, call: ToolCall, verdict: Verdict, input_schema: object) -> None:
        def conclude(reply: Message | None) -> None:
            self._edited.pop(call.id, None)
            if not (reply and is_task(reply)):
                self._progress.forget(call.progress_token)
            if has_result(verdict):
                ok, summary = outcome(reply) if reply else (None, "It was cut off before the server replied.")
                self._keep(asyncio.create_task(self._gate.report(verdict, ok, summary)))

        try:
            self._server.send(call.request, input_schema)
        except Exception as error:
            log.exception("%r could not be sent to the server.", call.name)
            denial = call.denial(failure(error).message)
            self._tell_client(denial)
            conclude(denial)
        else:
            self._sent[call.id] = conclude
            if call.edits:
                self._edited[call.id] = call

    def _pass_back(self, message: Any, line: bytes) -> None:
        if member(message, "jsonrpc") != "2.0":
            log.warning("The server wrote something other than MCP: %r", line[:500])
        elif "method" not in message:
            self._pass_reply(message, line)
        elif message["method"] == PROGRESS and (continued := self._progress.continued(message)):
            self._tell_client(continued)
        else:
            if message["method"] == "notifications/tools/list_changed":
                self._catalogue.forget()
            self._write_to_client(line)

    def _pass_reply(self, reply: Message, line: bytes) -> None:
        reply_id = as_id(reply.get("id"))
        if isinstance(reply_id, str) and reply_id.startswith(self._own_prefix):
            if (asker := self._own.get(reply_id)) and not asker.done():
                asker.set_result(reply)
        # The server has not seen a held call, so it has no reply to one.
        elif reply_id not in self._held:
            edited = self._edited.get(reply_id) if reply_id is not None else None
            self._write_to_client(messages.encode(edited.with_note(reply)) if edited else line)
            self._close(reply_id, reply)

    def _close(self, sent_id: RequestId | None, reply: Message | None) -> None:
        if sent_id is not None and (on_reply := self._sent.pop(sent_id, None)):
            on_reply(reply)

    def _learner(self) -> OnReply:
        edition = self._catalogue.edition
        return lambda reply: self._catalogue.learn(reply or {}, edition)

    async def _list_tools(self, params: Message) -> Message:
        own_id = self._own_prefix + os.urandom(8).hex()
        self._own[own_id] = asyncio.get_running_loop().create_future()
        try:
            self._server.send({"jsonrpc": "2.0", "id": own_id, "method": "tools/list", "params": params})
            return await self._own[own_id]
        finally:
            del self._own[own_id]

    def _keep(self, task: asyncio.Task[None]) -> asyncio.Task[None]:
        self.unfinished.add(task)
        task.add_done_callback(self.unfinished.discard)
        return task

    def _fail(self, failed_id: RequestId, text: str) -> None:
        self._tell_client(messages.error_reply(failed_id, messages.SERVER_GONE, text))

    def _tell_client(self, message: object) -> None:
        self._write_to_client(messages.encode(message))
