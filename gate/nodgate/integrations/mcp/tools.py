"""A server's tools: what it says of them, and what the gate is asked about a call of one."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from nodgate.integrations.mcp.messages import (
    ENVELOPE_PREFIX,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    MAY_HAVE_ACTED,
    VERSION_KEY,
    HeldBack,
    Message,
    RequestId,
    as_id,
    error_reply,
    member,
)
from nodgate.integrations.toolbox import Hinted, hinted_risk
from nodgate.verdict import edit_note

# A stateless server's questions are answered by calling again with these. They steer the tool as arguments do.
_ANSWERS = ("inputResponses", "requestState")
_KNOWN_PARAMS = frozenset({"name", "arguments", "_meta", "task", *_ANSWERS})
_TURN_KEY, _LABELS_KEY = "nodgate/turnId", "nodgate/labels"
_LONGEST_SUMMARY = 500

# A stateless server announces changes only to a client that subscribed, so what it said also wears off.
_FRESH_SECONDS = 60.0
_LISTING_SECONDS = 10.0
_MOST_PAGES = 100


class ToolCall:
    """One `tools/call` request: what the gate is asked about it, and what its reply says."""

    def __init__(self, request: Message) -> None:
        params = request.get("params") or {}
        _check(params)
        meta = params.get("_meta") or {}
        self.request = request
        self.id: RequestId = request["id"]
        self.name: str = params["name"]
        self.arguments = _shown_arguments(params)
        self.progress_token = as_id(meta.get("progressToken"))
        self.envelope = {key: value for key, value in meta.items() if key.startswith(ENVELOPE_PREFIX)}
        # MCP does not say when a person spoke. Any guess would latch a call that they have just asked for,
        # so each call is a turn of its own unless the client names one.
        self.turn_id: str | None = meta.get(_TURN_KEY)
        self.labels: dict[str, str] | None = meta.get(_LABELS_KEY)
        self.edits: dict[str, Any] = {}

    def takes(self, edits: dict[str, Any] | None) -> bool:
        """Whether the request now has a person's edits, and is to be asked about again."""
        params = self.request["params"]
        if not edits or not edits.keys() <= (params.get("arguments") or {}).keys():
            return False
        params["arguments"] = params["arguments"] | edits
        self.arguments, self.edits = _shown_arguments(params), self.edits | edits
        return True

    def with_note(self, reply: Message) -> Message:
        """Tells the model what ran. A reply with no content, such as a task, has no place for that."""
        if not isinstance(content := member(reply, "result", "content"), list):
            return reply
        note = {"type": "text", "text": edit_note(self.edits)}
        return reply | {"result": reply["result"] | {"content": [note, *content]}}

    def denial(self, text: str) -> Message:
        if self.request["params"].get("task") is not None:
            # The only result that such a client can read is a task.
            return error_reply(self.id, INTERNAL_ERROR, text)
        result = {"content": [{"type": "text", "text": text}], "isError": True}
        kind = {"resultType": "complete"} if VERSION_KEY in self.envelope else {}
        return {"jsonrpc": "2.0", "id": self.id, "result": result | kind}


def outcome(reply: Message) -> tuple[bool | None, str]:
    """For the card and the audit trail. What a tool returns may be private, so only a failure is quoted."""
    result = reply.get("result")
    if not isinstance(result, dict):
        error = str(member(reply, "error", "message"))
        return None if error.endswith(MAY_HAVE_ACTED) else False, error[:_LONGEST_SUMMARY]
    if result.get("isError"):
        blocks = result["content"] if isinstance(result.get("content"), list) else []
        return False, " ".join(str(member(block, "text") or "") for block in blocks)[:_LONGEST_SUMMARY]
    if result.get("resultType") == "input_required":
        return None, "The server asked for more input."
    return (None, "The server goes on with it as a task.") if is_task(reply) else (True, "")


def is_task(reply: Message) -> bool:
    return member(reply, "result", "task") is not None or member(reply, "result", "resultType") == "task"


def _check(params: Message) -> None:
    if unknown := params.keys() - _KNOWN_PARAMS:
        raise HeldBack(f"an approver would not see the parameter {min(unknown)[:80]!r}", INVALID_PARAMS)
    if not (isinstance(params.get("name"), str) and params["name"]):
        raise HeldBack("it names no tool", INVALID_PARAMS)
    for name in ("arguments", "_meta"):
        if not isinstance(params.get(name), dict | None):
            raise HeldBack(f"its {name} must be an object", INVALID_PARAMS)


def _shown_arguments(params: Message) -> dict[str, Any]:
    arguments = params.get("arguments") or {}
    answers = {f"mcp:{name}": params[name] for name in _ANSWERS if params.get(name) is not None}
    if not answers.keys().isdisjoint(arguments):
        raise HeldBack("an argument has the name under which its answers are shown", INVALID_PARAMS)
    return arguments | answers


class ServerTool(NamedTuple):
    risk: Hinted
    input_schema: object = None
    fresh_until: float = 0.0


# Its hints might have said "destructive", and withholding them must not get a tool past that.
_UNLISTED = ServerTool("dangerous")


class Catalogue:
    def __init__(self, list_tools: Callable[[Message], Awaitable[Message]], *, trusts_read_only: bool) -> None:
        self._list_tools, self._trusts_read_only = list_tools, trusts_read_only
        self._tools: dict[str, ServerTool] = {}
        self._listing = asyncio.Lock()
        # Counts the server's changes. A list that was asked for before the latest one may be out of date.
        self.edition = 0

    def forget(self) -> None:
        self._tools.clear()
        self.edition += 1

    def learn(self, reply: Message, edition: int) -> None:
        if edition == self.edition:
            self._tools |= self._read(reply)

    async def look_up(self, name: str, envelope: Message) -> ServerTool:
        """Asks the server itself when the client has not listed this tool lately."""
        if not self._fresh(name):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LISTING_SECONDS), self._listing:
                    await self._list_until_found(name, envelope)
        return self._fresh(name) or _UNLISTED

    async def _list_until_found(self, name: str, envelope: Message) -> None:
        cursor = None
        for _ in range(_MOST_PAGES):
            if self._fresh(name):
                return
            edition = self.edition
            params = ({"_meta": envelope} if envelope else {}) | ({"cursor": cursor} if cursor else {})
            reply = await self._list_tools(params)
            self.learn(reply, edition)
            if edition != self.edition:
                cursor = None
            elif not (cursor := member(reply, "result", "nextCursor")):
                return

    def _fresh(self, name: str) -> ServerTool | None:
        tool = self._tools.get(name)
        return tool if tool and tool.fresh_until > time.monotonic() else None

    def _read(self, reply: Message) -> dict[str, ServerTool]:
        listed, fresh_until = member(reply, "result", "tools"), time.monotonic() + _FRESH_SECONDS
        tools: dict[str, ServerTool] = {}
        for entry in listed if isinstance(listed, list) else ():
            if isinstance(name := member(entry, "name"), str):
                risk = hinted_risk(member(entry, "annotations"), trusts_read_only=self._trusts_read_only)
                tool = ServerTool(risk, entry.get("inputSchema"), fresh_until)
                is_ambiguous = tools.get(name, tool).risk != tool.risk
                tools[name] = tool._replace(risk="dangerous") if is_ambiguous else tool
        return tools
