"""The record of what was sent to models, and its page in the console."""

import asyncio
import contextlib
import dataclasses
import json
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import Depends, Query
from pydantic_ai.exceptions import (
    ModelEmptyResponseError,
    ModelHTTPError,
    ModelQuotaExceededError,
    ModelRequestRejectedError,
    UnexpectedModelBehavior,
)
from pydantic_ai.messages import ModelMessage, ModelResponse, SystemPromptPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.usage import RequestUsage
from pydantic_ai_harness.compaction import estimate_token_count
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from nodgate.masking import Masker
from nodgate.model.card import Question
from nodgate.quick_json import encode
from nodgate.settings import DAY_MS
from nodgate.store import Store, StoreUnavailable
from nodgate.tasks import Tasks
from nodgate.times import iso
from nodgate_adapters.web.access import READING, readers_only
from nodgate_adapters.web.console.activity_routes import Periods
from nodgate_adapters.web.console.app import Console
from nodgate_adapters.web.console.shown import made_visible
from nodgate_adapters.web.wire import Rejected, reply
from nodgate_bot.assistant.store import TraceStore
from nodgate_bot.assistant.thinking.transcript import masked_part, with_encodable_parts
from nodgate_bot.assistant.turn import Ending
from nodgate_bot.config.assistant import ThinkingSettings
from nodgate_bot.service.model_requests import Attempt, Watcher, require_content
from nodgate_bot.service.models import ModelReviewer
from nodgate_channel.cards.visible import visible

Purpose = Literal["turn", "sub_agent", "compaction", "review"]

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens")
_COUNTS = ("requests", *_TOKENS, "estimated_tokens", "failed")
_BUSY = (429, 503, 529)
_LONGEST_SAID = 500
_BYTES_A_TOKEN = 4
# A trace is written once the reply that it led to is on its way.
_DELAY_SECONDS = 0.02
_ROLES = {SystemPromptPart: "system", ToolReturnPart: "result"}


class TraceSource(NamedTuple):
    purpose: Purpose
    scene: str
    turn_id: str
    model: str


@dataclass(frozen=True, slots=True)
class Statistics:
    at: str
    scene: str
    turn_id: str
    purpose: Purpose
    model: str
    # `ok`, `cancelled`, or the ending that its failure caused.
    outcome: str
    duration_ms: int
    messages: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    # The server reported no usage.
    is_estimate: bool
    # Why it is not `ok`: in our words, and in the provider's, which may quote the request.
    cause: str | None
    said: str | None


def ending_for(error: BaseException) -> Ending:
    if isinstance(error, ModelQuotaExceededError):
        return Ending.PROVIDER_UNPAID
    if isinstance(error, ModelRequestRejectedError):
        return Ending.PROVIDER_REFUSED
    is_busy = isinstance(error, ModelHTTPError) and error.status_code in _BUSY
    return Ending.PROVIDER_BUSY if is_busy else Ending.PROVIDER_FAILED


def tokens_sent(messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> int:
    """An estimate. The instructions and the tools are most of a short request."""
    beside = to_json([parameters.instruction_parts, parameters.function_tools], fallback=str)
    return estimate_token_count(messages) + len(beside) // _BYTES_A_TOKEN


def usage_of(
    messages: Sequence[ModelMessage], parameters: ModelRequestParameters, response: ModelResponse
) -> RequestUsage:
    """A server that reports none must not make turns free of their limits."""
    if response.usage.input_tokens or response.usage.output_tokens:
        return response.usage
    return RequestUsage(
        input_tokens=tokens_sent(messages, parameters), output_tokens=max(1, estimate_token_count([response]))
    )


def _cause(error: BaseException) -> str:
    match error:
        case asyncio.CancelledError():
            return "It was cut off here, by a stop or a time limit."
        case TimeoutError():
            return "The provider was silent for assistant.request_timeout_ms."
        case ModelHTTPError():
            return f"The provider answered with HTTP {error.status_code}."
        case ModelEmptyResponseError() | UnexpectedModelBehavior():
            return "The reply was empty, or could not be read."
    return "The provider could not be reached, or broke off."


class Traces:
    def __init__(self, store: Store, settings: ThinkingSettings, masker: Masker) -> None:
        self._store = TraceStore(store)
        self._settings = settings
        self._masker = masker
        self._limits = settings.request_traces
        self.kept_days = self._limits.retention_days

    def watcher(
        self,
        origin: TraceSource,
        messages: Sequence[ModelMessage],
        parameters: ModelRequestParameters,
        background: Tasks,
    ) -> Watcher:
        """Traces each attempt at this request."""
        sent = list(messages)

        async def trace(statistics: Statistics) -> None:
            await asyncio.sleep(_DELAY_SECONDS)
            # The store logs an outage once, and that is enough.
            with contextlib.suppress(StoreUnavailable):
                await self._add(statistics, sent, parameters)

        def watch(attempt: Attempt) -> None:
            background.spawn(trace(self._statistics(origin, sent, parameters, attempt)))

        return watch

    def follow(self, reviewer: ModelReviewer, background: Tasks) -> None:
        def watcher_for(question: Question, messages: Sequence[ModelMessage]) -> Watcher:
            origin = TraceSource("review", question.scene.key, question.turn_id or "", reviewer.model.model_name)
            return self.watcher(origin, messages, ModelRequestParameters(), background)

        reviewer.watcher_for = watcher_for

    def _statistics(
        self, origin: TraceSource, sent: Sequence[ModelMessage], parameters: ModelRequestParameters, attempt: Attempt
    ) -> Statistics:
        began, response, error = attempt
        usage = usage_of(sent, parameters, with_encodable_parts(response)) if response else RequestUsage()
        if response:
            try:
                require_content(response)
            except UnexpectedModelBehavior as empty:
                error = empty
        is_cancelled = isinstance(error, asyncio.CancelledError)
        return Statistics(
            **origin._replace(turn_id=self._masker.text(origin.turn_id))._asdict(),
            at=iso(int(began * 1000)),
            outcome="cancelled" if is_cancelled else ending_for(error) if error else "ok",
            duration_ms=int((time.time() - began) * 1000),
            messages=len(sent),
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cache_read_tokens,
            is_estimate=bool(response and not (response.usage.input_tokens or response.usage.output_tokens)),
            cause=_cause(error) if error else None,
            # A provider's error often repeats the key.
            said=self._masker.text(str(error))[:_LONGEST_SAID] if error else None,
        )

    async def _add(
        self, statistics: Statistics, messages: Sequence[ModelMessage], parameters: ModelRequestParameters
    ) -> None:
        """Raises StoreUnavailable."""
        body = encode(self._body(messages, parameters)) if self._settings.record_request_bodies else ""
        is_oversized = len(body) > min(self._limits.max_body_bytes, self._limits.max_bytes // 2)
        kept = "oversized" if is_oversized else "kept" if body else "not_recorded"
        about = dataclasses.asdict(statistics) | {"body": kept, "body_bytes": len(body)}
        usage = {"requests": 1, "failed": int(statistics.outcome != "ok")}
        usage["estimated_tokens"] = (statistics.input_tokens + statistics.output_tokens) * statistics.is_estimate
        await self._store.add(
            statistics=encode(about),
            body="" if is_oversized else body,
            usage=usage | {name: getattr(statistics, name) for name in _TOKENS},
            keep_ms=self._limits.retention_days * DAY_MS,
            max_bytes=self._limits.max_bytes,
        )

    async def page(self, cursor: int | None = None, limit: int = 50) -> dict[str, Any]:
        """Newest first, without their bodies or what a provider said of them."""
        found, following = await self._store.page(cursor, limit)
        traces = [{"id": each} | json.loads(about) | {"said": None} for each, about in found.items()]
        return {"traces": traces, "next": following}

    async def get(self, trace_id: str) -> dict[str, Any] | None:
        about, body = await self._store.get(trace_id)
        return {"id": trace_id, **json.loads(about), "request": json.loads(body or "null")} if about else None

    async def usage(self, periods: Sequence[tuple[int, int]]) -> list[dict[str, int]]:
        """For periods that start on a quarter of an hour, as every zone's days do. It counts dropped traces too."""
        days = range(periods[0][0] // DAY_MS, periods[-1][1] // DAY_MS + 1)
        totals = [Counter[str]() for _ in periods]
        for counts in await asyncio.gather(*map(self._store.usage, days)):
            for at_ms, name, count in counts:
                for (start, end), total in zip(periods, totals, strict=True):
                    total[name] += count * (start <= at_ms < end)
        return [{name: total[name] for name in _COUNTS} for total in totals]

    def _body(self, messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> dict[str, Any]:
        told = [("system", self._masker.text(part.content)) for part in parameters.instruction_parts or ()]
        return {
            "tools": [tool.name for tool in parameters.function_tools],
            "messages": [{"role": role, "text": text} for role, text in [*told, *self._lines(messages)]],
        }

    def _lines(self, messages: Sequence[ModelMessage]) -> Iterator[tuple[str, str]]:
        for message in messages:
            for part in (masked_part(each, self._masker) for each in message.parts):
                if isinstance(part, ToolCallPart):
                    yield "call", f"{part.tool_name} {part.args_as_json_str()}"
                elif isinstance(content := getattr(part, "content", None), str):
                    yield "assistant" if isinstance(message, ModelResponse) else _ROLES.get(type(part), "user"), content


def add_trace_page(console: Console, traces: Traces) -> None:
    console.add_page("requests", "Requests", Path(__file__).with_suffix(".js"))

    @console.router.get("/api/usage", dependencies=[Depends(readers_only(console.admit_approver))])
    async def usage(periods: Periods) -> Response:
        return reply({"periods": await traces.usage(periods), "kept_days": traces.kept_days})

    @console.router.get("/api/traces")
    async def page(request: Request, cursor: Annotated[int | None, Query(ge=1, lt=10**18)] = None) -> Response:
        await console.admit_approver(request, *READING)
        return reply(made_visible(await traces.page(cursor)))

    @console.router.get("/api/traces/{trace_id}")
    async def body(request: Request, trace_id: str) -> Response:
        # A body holds people's private chats, which is more than a token that reads cards was given.
        await console.admit_approver(request, "ops:approve")
        if not (trace := await traces.get(trace_id)):
            raise Rejected(404, "no_such_trace", "This trace has been dropped.")
        for message in trace["request"]["messages"] if trace["request"] else ():
            message["text"] = "\n".join(map(visible, message["text"].split("\n")))
        return reply({"request": trace["request"], "said": made_visible(trace.get("said"))})
