"""The user's own chat commands. Each is a call, which passes the gate and then runs once."""

import asyncio
import functools
from collections.abc import Callable, Mapping

import structlog

from nodgate.call import Call
from nodgate.card import Result
from nodgate.scene import SceneKind, Trust
from nodgate.settings import DAY_MS
from nodgate.store import persistently
from nodgate.verdict import Reason, Verdict
from nodgate_bot.assistant.tools.extensions.scripts import Script
from nodgate_bot.operations.telling import command_name, is_stale, refusal
from nodgate_channel.channel import Channel
from nodgate_channel.requests import Command, Feature, Parameter, Request, Typed
from nodgate_channel.routing import TERMINAL
from nodgate_channel.view import Span, View
from nodgate_channel.visible import clipped

log = structlog.get_logger()

_OPTION = "input"


class OwnCommands:
    def __init__(self, channel: Channel, scripts: Callable[[], Mapping[str, Script]]) -> None:
        """`scripts` gives those that are loaded now."""
        self._channel, self._gate, self._memos, self._scripts = channel, channel.gate, channel.store.memos, scripts

    def feature(self) -> Feature:
        return Feature(tuple(map(self._command, self._scripts().values())))

    def _command(self, script: Script) -> Command:
        # Urgent, so that the sender's later commands do not queue behind its card.
        return Command(
            script.name,
            functools.partial(self._handle, script.name),
            (Parameter(_OPTION),) if script.arguments.model_fields else (),
            is_urgent=True,
            runs_its_text=True,
            description=clipped(script.description.partition("\n")[0], 100),
        )

    async def _handle(self, name: str, request: Request, typed: Typed) -> None:
        """After a restart it is called again with the same request, and takes the same call up."""
        script, command = self._scripts().get(name), command_name(name, request.words)
        if not (request.is_served or request.scene.kind is SceneKind.PRIVATE or request.scene == TERMINAL):
            return await request.say("group.not_served")
        if not script or (self._trust(request) is Trust.GROUP_MEMBER and not script.for_members):
            return await request.say("operation.not_permitted", command=command)
        call, asked = self._call(script, request, typed), f"command:{request.id}:asked"
        if is_stale(typed.message, self._gate.judge.settings) and not await self._memos.get(asked):
            return await request.say("operation.stale", command=command)
        await self._memos.put(asked, "yes", DAY_MS)
        verdict = await self._decided(call, request, command)
        if not verdict.allowed and not (verdict.reason == Reason.ALREADY_USED and verdict.replayed):
            return await request.show(await refusal(self._channel.store, verdict, command, request.words))
        if not verdict.allowed or not await self._begins(call, verdict):
            return await request.say("operation.unknown", command=command)
        return await self._run(script, call, request)

    async def _begins(self, call: Call, verdict: Verdict) -> bool:
        """True once. A failover may lose the count, but no allow outlasts one."""
        is_first = await self._memos.count(f"command:{call.call_id}:begun", 2 * DAY_MS) == 1
        return is_first and (verdict.card_id is None or (await self._gate.check(call, wait_ms=0)).allowed)

    def _trust(self, request: Request) -> Trust:
        if request.scene == TERMINAL:
            return Trust.TRUSTED_MEMBER
        return self._channel.roster.trust(request.scene.platform, request.sender.id)

    def _call(self, script: Script, request: Request, typed: Typed) -> Call:
        caller = "terminal" if request.scene == TERMINAL else f"im:{request.scene.platform}:{request.sender.id}"
        arguments = {
            name: typed.option(_OPTION) or ("" if field.is_required() else field.default)
            for name, field in script.arguments.model_fields.items()
        }
        who = (caller, request.scene, request.sender, self._trust(request))
        return Call(script.name, arguments, *who, request.id, risk=script.risk, category=script.category)

    async def _decided(self, call: Call, request: Request, command: Span) -> Verdict:
        verdict = await self._gate.check(call, wait_ms=0)
        if verdict.decision == "pending" and not verdict.replayed:
            key = "operation.unreached" if verdict.unreached else "operation.waiting"
            await request.show(request.words.view(key, command=command), public=True)
        while verdict.decision == "pending":
            if self._gate.is_closed:
                # Returning would mark the command as handled. This leaves it stored for the next start.
                raise asyncio.CancelledError
            verdict = await self._gate.check(call)
        return verdict

    async def _run(self, script: Script, call: Call, request: Request) -> None:
        words = request.words
        try:
            answer = await script.run(call.arguments, request.sender, request.scene)
        except Exception as error:
            log.exception("one of the project's commands failed", command=script.name)
            view, result = words.view("refusal.failed"), Result(False, type(error).__name__)
        else:
            text = "" if answer is None else self._gate.masker.text(str(answer)).strip()
            done = words.view("operation.done", command=command_name(script.name, words))
            view, result = View((Span(clipped(text, words.dialect.max_length // 2)),)) if text else done, Result(True)
        await persistently(lambda: request.show(view, public=True))
        await persistently(lambda: self._gate.report(call.caller, request.id, result))
