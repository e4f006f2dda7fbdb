"""One taking of a turn, from its checkpoint to its reply."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Any

import structlog
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart
from pydantic_ai.models import Model

from nodgate.model.scene import Scene, SceneKind, Trust
from nodgate.policy.knowledge.tools import KINDS, Kind
from nodgate.settings import DAY_MS
from nodgate.store import Store, StoreUnavailable, persistently
from nodgate.store.controls import INSTANCE, Switch
from nodgate.tasks import Tasks
from nodgate_bot.assistant.thinking.acting import NOT_RUN, UNKNOWN, Acting, close_open_calls
from nodgate_bot.assistant.thinking.budget import Quota, Strangers, TurnBudget
from nodgate_bot.assistant.thinking.checkpoint import Checkpoint, patiently
from nodgate_bot.assistant.thinking.history import Context, History, Window, empty_window
from nodgate_bot.assistant.thinking.loop import Deltas, Loop
from nodgate_bot.assistant.thinking.provider import Provider
from nodgate_bot.assistant.thinking.traces import Traces
from nodgate_bot.assistant.thinking.transcript import (
    encodable,
    masked_request,
    masked_turn,
    opening_request,
    plain,
    results_of,
    system_prompt,
)
from nodgate_bot.assistant.tools.offers import Outbound
from nodgate_bot.assistant.turn import CHANGE_DRAFT, Delta, Ended, Ending, Progress, Reply, Thinker, Toolbox, Turn
from nodgate_bot.config import Config
from nodgate_bot.config.assistant import AssistantSettings
from nodgate_bot.service.model_requests import reasoning_marks
from nodgate_bot.service.models import ModelReviewer, key_of, model_named
from nodgate_channel.channel import Channel

log = structlog.get_logger()

# What Redis needs for a turn beside its texts.
_KEYS_BYTES = 700

# What these are given stays in the workspace, and masking it would corrupt a file.
_LOCAL_KINDS = (Kind.SHELL, Kind.READ_FILE, Kind.WRITE_FILE, Kind.EDIT_FILE, Kind.DELETE_FILE)

_DRAIN_SECONDS = 1.0


class Stops:
    def __init__(self, store: Store, background: Tasks) -> None:
        self._switches, self._background = store.switches, background
        # A timeout with no deadline is a piece of work that can be cut off later.
        self._running: dict[asyncio.Timeout, Scene] = {}
        store.switches.watch_stops(self._end_all_in)
        store.on_missed_news(self._reread)

    @contextlib.asynccontextmanager
    async def heeded(self, scene: Scene) -> AsyncIterator[None]:
        """Raises Ended, or StoreUnavailable."""
        cutoff = asyncio.timeout(None)
        try:
            async with cutoff:
                self._running[cutoff] = scene
                try:
                    # Only now, so that a stop is either on already or will be heard.
                    if Switch.EMERGENCY_STOP in await patiently(lambda: self._switches.on_in(scene)):
                        raise Ended(Ending.STOPPED)
                    yield
                finally:
                    del self._running[cutoff]
        except TimeoutError:
            if not cutoff.expired():
                raise
        if cutoff.expired():
            raise Ended(Ending.STOPPED)

    def _end_all_in(self, scope: str) -> None:
        for cutoff, scene in self._running.items():
            if scope in (INSTANCE, *scene.keys) and not cutoff.expired():
                cutoff.reschedule(0)

    def _reread(self) -> None:
        async def read() -> None:
            for scope, on in (await persistently(self._switches.all)).items():
                if Switch.EMERGENCY_STOP in on:
                    self._end_all_in(scope)

        if self._running:
            self._background.spawn(read())


@dataclass(frozen=True, slots=True)
class TurnResources:
    """What all turns share."""

    channel: Channel
    settings: AssistantSettings
    toolbox: Toolbox
    outbound: Outbound
    traces: Traces
    stops: Stops
    strangers: Strangers
    background: Tasks
    chat_model: Model
    vision_model: Model | None


class TurnRun:
    def __init__(self, resources: TurnResources, turn: Turn) -> None:
        self._resources = resources
        self._settings = resources.settings
        self._turn = turn
        self._gate = resources.channel.gate
        self._checkpoint = Checkpoint(resources.channel.store, turn)
        self._history = History(resources.channel.store, resources.settings, turn)
        self._context: Context | None = None
        self._last_response = ModelResponse([])

    async def reply(self, tell: Callable[[Progress | Delta], None], *, stream: bool) -> Reply:
        """Raises StoreUnavailable when it cannot learn what the turn has done."""
        _, window = await asyncio.gather(self._checkpoint.load(), self._history.window(self._gate.masker))
        if earlier := self._checkpoint.reply():
            if stream and earlier.text:
                tell(Delta(earlier.text))
            return earlier
        try:
            async with self._resources.stops.heeded(self._turn.scene):
                ending, text = await self._answer(window, tell, stream)
        except Ended as ended:
            ending, text = ended.ending, ""
        except StoreUnavailable:
            ending, text = Ending.STORE_UNAVAILABLE, ""
        except Exception:
            log.exception("a turn failed", scene=self._turn.scene.key)
            ending, text = Ending.PROVIDER_FAILED, ""
        standing = self._checkpoint.standing
        reply = Reply(ending, text, standing.input_tokens, standing.output_tokens)
        # The answer is still worth giving.
        with contextlib.suppress(StoreUnavailable):
            await self._finish(reply)
        return reply

    async def abandon(self) -> None:
        """A turn that has run nothing leaves nothing behind, and so can start over under its id."""
        await self._checkpoint.load()
        if not self._checkpoint.has_begun_any:
            await close_open_calls(self._gate, self._turn, self._checkpoint)
            await self._checkpoint.forget()
        elif not self._checkpoint.reply():
            await self._finish(Reply(Ending.STOPPED))

    async def _answer(
        self, window: Window, tell: Callable[[Progress | Delta], None], stream: bool
    ) -> tuple[Ending, str]:
        resources, settings, turn, checkpoint = self._resources, self._settings, self._turn, self._checkpoint
        turn.tainted |= settings.injection_guard and any(line.outside for line in turn.lines)
        # A member's own words are trusted no more than a page's, and their other calls are confirmed anyway.
        turn.inherits_taint = settings.injection_guard and window.is_tainted and turn.trust is not Trust.GROUP_MEMBER
        without_known = self._gate.masker.without_known
        prompt = without_known(system_prompt(turn, settings.persona, resources.toolbox.instructions(turn)))

        def outgoing_text(text: str) -> str:
            return resources.outbound.text(encodable(text), prompt)

        def outgoing_arguments(tool: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
            stays_here = tool == CHANGE_DRAFT or KINDS.get(tool) in _LOCAL_KINDS
            return arguments if stays_here else resources.outbound.arguments(arguments, prompt)

        provider, budget = self._provider(), TurnBudget(settings, turn, checkpoint.standing)
        acting = Acting(
            self._gate, bool(resources.channel.roster.consoles), turn, checkpoint, budget, outgoing_arguments
        )
        deltas = Deltas(outgoing_text, prompt, lambda text: tell(Delta(text))) if stream else None
        opening = opening_request(masked_turn(turn, without_known), sees_images=resources.vision_model is not None)
        self._context = Context(window, opening, prompt, settings.context_tokens)
        if checkpoint.is_new:
            await self._check_share()
            await provider.quota.count_turn()
        async with budget.running():
            loop = Loop(settings, resources.toolbox, provider, acting, prompt, tell, deltas)
            response = self._last_response = await loop.answer(self._context)
        # A reply that the provider cut off must not pass for a whole one.
        ending = Ending.OUT_OF_BUDGET if response.finish_reason == "length" else Ending.ANSWERED
        return ending, outgoing_text(response.text or "")

    def _provider(self) -> Provider:
        resources, turn = self._resources, self._turn
        has_images = any(line.images for line in turn.lines)
        return Provider(
            model=resources.vision_model if has_images and resources.vision_model else resources.chat_model,
            silence_seconds=self._settings.request_timeout_ms / 1000,
            turn=turn,
            standing=self._checkpoint.standing,
            quota=Quota(resources.channel.store.memos, self._settings.usage_quota, resources.strangers, turn),
            traces=resources.traces,
            masker=self._gate.masker,
            background=resources.background,
        )

    async def _finish(self, reply: Reply) -> None:
        await close_open_calls(self._gate, self._turn, self._checkpoint)
        if reply.ending is not Ending.ANSWERED and self._checkpoint.is_new:
            return
        summed_up = self._context.summary if self._context else None
        summary = masked_request(summed_up, self._gate.masker) if summed_up else None
        # With outbound_check off, the reply may hold a secret.
        stored = reply._replace(text=self._gate.masker.text(reply.text))
        # In this order, and in one batch: a turn that is noted as finished is in the history.
        adding = self._history.add(self._transcript(stored), summary)
        size, _ = await asyncio.gather(adding, self._checkpoint.finish(stored))
        if self._has_share:
            size += self._checkpoint.size + _KEYS_BYTES
            await self._gate.charge(self._turn.caller, size, self._settings.history_retention_days * DAY_MS)

    @property
    def _has_share(self) -> bool:
        """A token can send a megabyte at a time, as fast as the model answers. A person in a chat cannot."""
        return self._turn.scene.kind is SceneKind.SERVICE

    async def _check_share(self) -> None:
        if self._has_share and not await patiently(lambda: self._gate.charge(self._turn.caller)):
            log.warning("a turn was refused: see tool_hard_gate.max_stored_mb_per_caller", caller=self._turn.caller)
            raise Ended(Ending.OVER_QUOTA)

    def _transcript(self, reply: Reply) -> list[ModelMessage]:
        checkpoint, masker = self._checkpoint, self._gate.masker
        opening = opening_request(
            masked_turn(self._turn, masker.text), sees_images=self._resources.vision_model is not None
        )
        messages: list[ModelMessage] = [masked_request(opening, masker)]
        for path, step in checkpoint.own_steps():
            outcomes = [
                checkpoint.outcome(slot) or (UNKNOWN if checkpoint.has_begun(slot) else NOT_RUN)
                for slot in checkpoint.slots(path, step)
            ]
            messages += [plain(step.response), results_of(step.response.tool_calls, outcomes)]
        last_words = reply.text or f"[This turn ended without an answer: {reply.ending}.]"
        responses = [self._last_response, *(step.response for _, step in checkpoint.own_steps())]
        marks = [mark for response in responses for mark in reasoning_marks(response)][:1]
        return [*messages, ModelResponse([*marks, TextPart(last_words)])]


class ModelThinker:
    def __init__(self, resources: TurnResources) -> None:
        self._resources = resources

    async def take(self, turn: Turn, *, stream: bool = False) -> AsyncIterator[Progress | Delta | Reply]:
        events = asyncio.Queue[Progress | Delta | Reply]()
        # In its own task, so that its deadlines never strike the caller's code, and a slow reader holds nothing up.
        async with Tasks() as own:
            own.spawn(self._think(turn, events, stream))
            while not isinstance(event := await events.get(), Reply):
                yield event
        yield event

    async def abandon(self, turn: Turn) -> None:
        """Raises StoreUnavailable."""
        await TurnRun(self._resources, turn).abandon()

    async def start_anew(self, scene: Scene) -> None:
        await empty_window(self._resources.channel.store, scene)

    async def _think(self, turn: Turn, events: asyncio.Queue[Progress | Delta | Reply], stream: bool) -> None:
        reply = Reply(Ending.PROVIDER_FAILED)
        try:
            reply = await TurnRun(self._resources, turn).reply(events.put_nowait, stream=stream)
        except StoreUnavailable:
            reply = Reply(Ending.STORE_UNAVAILABLE)
        finally:
            events.put_nowait(reply)


@contextlib.asynccontextmanager
async def open_thinker(channel: Channel, config: Config, toolbox: Toolbox) -> AsyncIterator[Thinker]:
    """Needs a `chat_model`. Raises OperatorError."""
    settings, masker = config.assistant, channel.gate.masker
    async with contextlib.AsyncExitStack() as running:

        async def opened(name: str) -> Model:
            model = await running.enter_async_context(model_named(name, settings))
            masker.add(key_of(model) or "")
            return model

        chat_model = await opened(str(settings.chat_model))
        vision_model = await opened(settings.vision_model) if settings.vision_model else None
        background = await running.enter_async_context(Tasks())
        running.push_async_callback(background.drain, _DRAIN_SECONDS)
        outbound, traces = Outbound(masker, settings), Traces(channel.store, settings, masker)
        if isinstance(reviewer := channel.gate.reviewer, ModelReviewer):
            masker.add(key_of(reviewer.model) or "")
            traces.follow(reviewer, background)
        stops, models = Stops(channel.store, background), (chat_model, vision_model)
        strangers = Strangers(channel.store.memos, channel.roster, settings.usage_quota.stranger_tokens_per_day)
        yield ModelThinker(
            TurnResources(channel, settings, toolbox, outbound, traces, stops, strangers, background, *models)
        )
