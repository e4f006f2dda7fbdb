"""What the assistant's routes share: a turn runs only during its request, and a refusal names its cause."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request

from nodgate.store import StoreUnavailable
from nodgate_adapters.web.wire import Rejected
from nodgate_bot.assistant.conversation.direct import Silenced, TooManyWaiting
from nodgate_bot.assistant.conversation.following import ending_key
from nodgate_bot.assistant.turn import Reply
from nodgate_channel.requests import derived_id
from nodgate_channel.view import Dialect
from nodgate_channel.words import Words

T = TypeVar("T")

_ENGLISH = Words("en", Dialect(max_length=4096), "/")
# The catalogue's own words name a chat command.
_PAUSED = "Nobody answered the confirmation, so it was skipped."


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """For after the body is read, when the next thing to receive is the caller's hanging up. Raises Rejected."""
    working, hangup = asyncio.create_task(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, hangup], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hangup.cancel()
        working.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    try:
        return working.result()
    except Silenced:
        raise Rejected(503, "emergency_stop", "The emergency stop is on, so the assistant is silent.") from None
    except TooManyWaiting:
        raise Rejected(429, "queue_full", "Too many turns wait in this conversation.") from None
    except StoreUnavailable:
        raise Rejected(503, "store_unavailable", "Redis did not answer.") from None


def keyed_id(request: Request, asked: BaseModel) -> str | None:
    """The same when a request is repeated with its Idempotency-Key, so that the turn is taken up and not begun anew."""
    key = request.headers.get("idempotency-key")
    return derived_id(key, asked.model_dump_json()) if key else None


def ending_text(reply: Reply) -> str:
    """Empty where the reply speaks for itself."""
    key = ending_key(reply)
    return "" if not key else _PAUSED if key == "assistant.paused" else _ENGLISH.text(key)


def whole_text(reply: Reply) -> str:
    return "\n\n".join(filter(str.strip, (reply.text, ending_text(reply))))


def described(body: type[BaseModel]) -> dict[str, Any]:
    """For the OpenAPI document. The model must hold no other."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": body.model_json_schema()}}}}
