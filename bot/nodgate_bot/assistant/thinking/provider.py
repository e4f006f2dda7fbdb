"""Every request of a turn to its model: held to the quota, timed, counted and traced."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import structlog
from pydantic_ai.exceptions import ModelAPIError, ModelHTTPError, ModelQuotaExceededError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters

from nodgate.masking import Masker
from nodgate.tasks import Tasks
from nodgate_bot.assistant.thinking.budget import Quota
from nodgate_bot.assistant.thinking.checkpoint import TurnSoFar
from nodgate_bot.assistant.thinking.traces import Purpose, Traces, TraceSource, ending_for, tokens_sent, usage_of
from nodgate_bot.assistant.thinking.transcript import with_encodable_parts
from nodgate_bot.assistant.turn import Ended, Turn
from nodgate_bot.service.model_requests import Watcher, require_content, response_to

log = structlog.get_logger()

# The first is for a provider that names no wait. One that names more than the second is not waited for.
RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 10
_USUAL_REPLY_TOKENS = 500


@dataclass(frozen=True, slots=True)
class Provider:
    model: Model
    silence_seconds: float
    turn: Turn
    standing: TurnSoFar
    quota: Quota
    traces: Traces
    masker: Masker
    background: Tasks

    async def ask(
        self,
        purpose: Purpose,
        messages: Sequence[ModelMessage],
        parameters: ModelRequestParameters,
        on_text: Callable[[str], None] | None = None,
    ) -> ModelResponse:
        """A response that has text or calls. Raises Ended."""
        async with self.quota.request(lambda: _estimate(messages, parameters)) as cost:
            origin = TraceSource(purpose, self.turn.scene.key, self.turn.id, self.model.model_name)
            watcher = self.traces.watcher(origin, messages, parameters, self.background)
            try:
                response = with_encodable_parts(await self._with_one_retry(messages, parameters, on_text, watcher))
                usage = usage_of(messages, parameters, response)
                cost.tokens = usage.input_tokens + usage.output_tokens
                self.standing.input_tokens += usage.input_tokens
                self.standing.output_tokens += usage.output_tokens
                require_content(response)
            except Exception as error:
                # A provider bills no request that it refused or never got.
                if isinstance(error, ModelAPIError):
                    cost.tokens = 0
                # A provider's error often repeats the key.
                said = "silent for assistant.request_timeout_ms" if isinstance(error, TimeoutError) else repr(error)
                log.warning("the model's provider failed", model=origin.model, error=self.masker.text(said)[:1000])
                raise Ended(ending_for(error)) from None
        return response

    async def _with_one_retry(
        self,
        messages: Sequence[ModelMessage],
        parameters: ModelRequestParameters,
        on_text: Callable[[str], None] | None,
        watcher: Watcher,
    ) -> ModelResponse:
        """Safe, since a step's tools run only after its response is whole."""
        has_spoken = False

        def pass_on(text: str) -> None:
            nonlocal has_spoken
            has_spoken = True
            if on_text:
                on_text(text)

        try:
            return await response_to(
                self.model, messages, parameters, self.silence_seconds, on_text and pass_on, watcher
            )
        except ModelHTTPError as error:
            may_pass = (error.status_code == 429 or error.status_code >= 500) and not isinstance(
                error, ModelQuotaExceededError
            )
            wait = max(error.retry_after or 0, RETRY_SECONDS)
            if has_spoken or not may_pass or wait > _LONGEST_RETRY_SECONDS:
                raise
        await asyncio.sleep(wait)
        return await response_to(self.model, messages, parameters, self.silence_seconds, on_text, watcher)


def _estimate(messages: Sequence[ModelMessage], parameters: ModelRequestParameters) -> int:
    return tokens_sent(messages, parameters) + _USUAL_REPLY_TOKENS
