"""An agent's loop: ask the model, carry out its calls, and ask again."""

import functools
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import InstructionPart, ModelRequest, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from nodgate.call import Risk
from nodgate_bot.assistant.thinking.acting import Acting
from nodgate_bot.assistant.thinking.checkpoint import Outcome, Slot, Step
from nodgate_bot.assistant.thinking.context import Context
from nodgate_bot.assistant.thinking.deltas import Deltas
from nodgate_bot.assistant.thinking.history import Window
from nodgate_bot.assistant.thinking.prompts import SUB_AGENT
from nodgate_bot.assistant.thinking.provider import Provider
from nodgate_bot.assistant.thinking.settings import ThinkingSettings
from nodgate_bot.assistant.thinking.transcript import masked_step
from nodgate_bot.assistant.turn import Intent, Progress, Tool, Toolbox, ToolRefused, Turn

_DELEGATE = "delegate"
_DELEGATE_DESCRIPTION = "Hands one task to a sub-agent that has your tools and none of this chat. Returns its report."
_TASK = {"type": "string", "description": "The whole task, with all that is needed to do it."}
_DELEGATE_PARAMETERS = {"type": "object", "properties": {"task": _TASK}, "required": ["task"]}


@dataclass(frozen=True, slots=True)
class Loop:
    """pydantic-ai's Agent cannot go on from the middle of a step, so this drives its models directly."""

    settings: ThinkingSettings
    toolbox: Toolbox
    provider: Provider
    acting: Acting
    system_prompt: str
    on_progress: Callable[[Progress], None]
    deltas: Deltas | None
    # For a sub-agent, the path of the call that started it.
    parent: str | None = None

    async def answer(self, context: Context) -> ModelResponse:
        """Goes through what the checkpoint has, and on from there. Raises Ended."""
        checkpoint, numbers = self.acting.checkpoint, itertools.count()
        while True:
            path = f"{self.parent}/{next(numbers)}" if self.parent else str(next(numbers))
            if not (step := checkpoint.step(path)):
                response = await self._ask(context)
                if not response.tool_calls:
                    return response
                step = await self._noted(path, Step(response))
            outcomes = [await self._carry_out(slot) for slot in checkpoint.slots(path, step)]
            context.add(step.response, outcomes)
            self.acting.budget.end_iteration(step.response.tool_calls, outcomes)

    async def _ask(self, context: Context) -> ModelResponse:
        self.acting.budget.begin_iteration()
        await context.make_room(self.provider)
        definitions = [
            # In strict mode a provider would turn a tool's optional arguments into required ones.
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=dict(tool.parameters), strict=False
            )
            for tool in self._tools("").values()
        ]
        instructions = [InstructionPart(content=self.system_prompt)]
        parameters = ModelRequestParameters(function_tools=definitions, instruction_parts=instructions)
        on_text = self.deltas.add if self.deltas else None
        response = await self.provider.ask(
            "sub_agent" if self.parent else "turn", context.messages, parameters, on_text
        )
        if self.deltas:
            self.deltas.finish()
        return response

    async def _noted(self, path: str, step: Step) -> Step:
        checkpoint = self.acting.checkpoint
        is_first = await checkpoint.note_step(path, masked_step(step, self.provider.masker))
        return step if is_first else checkpoint.step(path) or step

    async def _carry_out(self, slot: Slot) -> Outcome:
        if earlier := self.acting.checkpoint.outcome(slot):
            return earlier
        if tool := self._tools(slot.path).get(slot.part.tool_name):
            self.on_progress(Progress(tool.name))
        return await self.acting.outcome(slot, tool)

    def _tools(self, path: str) -> dict[str, Tool]:
        tools = {tool.name: tool for tool in self.toolbox.tools(self.acting.turn)}
        if self.settings.sub_agents and not self.parent:
            prepare = functools.partial(self._prepare_sub_agent, path)
            tools.setdefault(_DELEGATE, Tool(_DELEGATE, _DELEGATE_DESCRIPTION, _DELEGATE_PARAMETERS, prepare))
        return tools

    async def _prepare_sub_agent(self, path: str, _turn: Turn, arguments: Mapping[str, Any]) -> Intent:
        """Starting one changes nothing. Each of its calls passes the gate as this turn's own."""
        if not (isinstance(task := arguments.get("task"), str) and task.strip()):
            raise ToolRefused("Give the task as text.")
        prompt = f"{self.system_prompt}\n\n{SUB_AGENT}"
        loop = Loop(self.settings, self.toolbox, self.provider, self.acting, prompt, self.on_progress, None, path)
        context = Context(Window([], 0), ModelRequest.user_text_prompt(task), prompt, self.settings.context_tokens)

        async def report() -> str:
            return (await loop.answer(context)).text or ""

        return Intent({"task": task}, report, Risk.READ_ONLY)
