"""JSON-RPC messages: which of the client's may go on, and the replies that the proxy makes itself."""

import contextlib
import json
import re
from typing import Any

import orjson

Message = dict[str, Any]
RequestId = str | int

CALL = "tools/call"
PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR, SERVER_GONE = -32700, -32600, -32602, -32603, -32000
# In the stateless protocol, each request carries these in its `_meta`, in place of a handshake.
ENVELOPE_PREFIX = "io.modelcontextprotocol/"
VERSION_KEY = f"{ENVELOPE_PREFIX}protocolVersion"

_REQUEST_MEMBERS = frozenset({"jsonrpc", "id", "method", "params"})
_REPLY_MEMBERS = frozenset({"jsonrpc", "id", "result", "error"})
_METHOD = re.compile(r"[!-~]{1,256}")
_ENCODER = json.JSONEncoder(separators=(",", ":"))


class Refused(Exception):
    """The message does not go to the server."""

    def __init__(self, problem: str, code: int = INVALID_REQUEST) -> None:
        super().__init__(f"nodgate did not pass this on: {problem}.")
        self.code = code


def decode(line: bytes) -> object:
    try:
        return json.loads(line.decode(), parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        raise Refused("it is not JSON", PARSE_ERROR) from None


def glance(line: bytes) -> object:
    """Lenient, for the server's lines, which go on as they are for the client to judge. None if it is not JSON."""
    # Only for a reply, which is never written anew: orjson rounds very large integers.
    with contextlib.suppress(ValueError):
        if as_id(member(document := orjson.loads(line), "id")) is not None and "method" not in document:
            return document
    try:
        return json.loads(line.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None


def encode(message: object) -> bytes:
    """One line of ASCII. The client's own bytes are never sent, since a server's parser might read them otherwise."""
    with contextlib.suppress(TypeError):
        if (line := orjson.dumps(message)).isascii():
            return line
    return _ENCODER.encode(message).encode()


def checked(document: object) -> Message:
    """Only what no server could take for a call, unless it plainly is one."""
    if not isinstance(document, dict):
        raise Refused("batches are not supported" if isinstance(document, list) else "it is not an object")
    if document.get("jsonrpc") != "2.0":
        raise Refused("it is not JSON-RPC 2.0")
    # Some parsers ignore case, and would find a method in `Method`.
    if not document.keys() <= (_REQUEST_MEMBERS if "method" in document else _REPLY_MEMBERS):
        raise Refused("it has a member that JSON-RPC does not define")
    if "method" in document:
        _check_request(document)
    elif ("result" in document) == ("error" in document):
        raise Refused("it is neither a request nor a reply")
    return document


def _check_request(request: Message) -> None:
    method = request["method"]
    if not (isinstance(method, str) and _METHOD.fullmatch(method)) or (method != CALL and method.lower() == CALL):
        raise Refused("its method is not a proper name")
    if ("id" in request or method == CALL) and request_id(request) is None:
        raise Refused("its id must be a string or a whole number")
    if not isinstance(request.get("params"), dict | None):
        raise Refused("its params must be an object", INVALID_PARAMS)


def request_id(document: object) -> RequestId | None:
    """None for anything that expects no reply."""
    return as_id(document.get("id")) if isinstance(document, dict) and "method" in document else None


def as_id(value: Any) -> RequestId | None:
    return value if type(value) in (str, int) else None


def member(document: object, *path: str) -> Any:
    """What lies at this path, or None."""
    for name in path:
        document = document.get(name) if isinstance(document, dict) else None
    return document


def error_reply(reply_id: RequestId | None, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": reply_id, "error": {"code": code, "message": text}}


def refusal(document: object, refused: Refused) -> Message | list[Message]:
    """Each request of a batch gets its own error, so that none is left waiting."""
    ids = [request_id(each) for each in document] if isinstance(document, list) else []
    replies = [error_reply(each, refused.code, str(refused)) for each in ids if each is not None]
    return replies or error_reply(request_id(document), refused.code, str(refused))


def _finite(text: str) -> float:
    if abs(number := float(text)) < float("inf"):
        return number
    raise ValueError(text)
