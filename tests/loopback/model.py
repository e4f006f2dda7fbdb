"""A scripted model, behind OpenAI's chat completions on loopback.

    async with Model() as model:
        model.will(calls("ban_member", user_ids=["42"]), "Done.")
        config = {"assistant": model.settings()}

Each request takes the next step. A step is a text, one of the steps below, or a function, plain or async, from the
Request to a step. When they run out, `otherwise` answers.
"""

import asyncio
import inspect
import itertools
import json
from collections import deque
from dataclasses import dataclass

from aiohttp import web

API_KEY = "loopback-model-key"


@dataclass
class Says:
    # Streamed one at a time.
    pieces: tuple = ()
    # Each (tool, arguments as text).
    calls: tuple = ()
    # None leaves usage out, as some servers do.
    usage: tuple | None = (10, 5)
    # What a stream does after its pieces in place of ending: "hangs" or "drops".
    then: str | None = None
    finish_reason: str | None = None


@dataclass
class Fails:
    status: int
    body: str


def says(*pieces, **fields):
    return Says(pieces, **fields)


def calls(tool, /, **arguments):
    return malformed(tool, json.dumps(arguments))


def malformed(tool, text='{"unclosed": '):
    return Says(calls=((tool, text),))


def together(*steps, **fields):
    """Several calls in one response."""
    return Says(calls=tuple(call for step in steps for call in step.calls), **fields)


def fails(status=500):
    """Repeats the key, as real providers do."""
    return Fails(status, json.dumps({"error": {"message": f"No luck with the key {API_KEY}"}}))


def garbage():
    return Fails(200, "<html>a captive portal</html>")


async def hangs(_request):
    await asyncio.Future()


@dataclass
class Request:
    body: dict
    authorization: str | None

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def system(self):
        return "\n".join(self.texts("system"))

    @property
    def prompt(self):
        return self.texts("user")[-1]

    @property
    def results(self):
        return self.texts("tool")

    def texts(self, role):
        contents = [message.get("content") or "" for message in self.messages if message["role"] == role]
        return [each if isinstance(each, str) else "".join(part.get("text", "") for part in each) for each in contents]


class Model:
    def __init__(self, otherwise="OK."):
        self.otherwise, self.steps, self.requests = otherwise, deque(), []
        # Requests that a real provider would have refused. Leaving fails if there are any.
        self.violations = []
        self._ids = itertools.count()

    def will(self, *steps):
        self.steps.extend(steps)

    def settings(self, **more):
        """The `assistant` section."""
        return {"chat_model": "openai:scripted", "base_url": self.url, "api_key": API_KEY} | more

    async def __aenter__(self):
        app = web.Application(client_max_size=60_000_000)
        app.router.add_post("/v1/chat/completions", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        assert self.violations == []

    async def _serve(self, http):
        request = Request(await http.json(), http.headers.get("Authorization"))
        self.requests.append(request)
        if not _calls_and_results_pair_up(request.messages):
            self.violations.append(request.messages)
        step = self.steps.popleft() if self.steps else self.otherwise
        while callable(step) or inspect.isawaitable(step):
            step = step(request) if callable(step) else await step
        if isinstance(step, Fails):
            return web.json_response(text=step.body, status=step.status, headers={"Retry-After": "30"})
        step = says(step) if isinstance(step, str) else step
        if request.body.get("stream"):
            return await self._stream(http, request, step)
        message = {
            "role": "assistant",
            "content": "".join(step.pieces) or None,
            "tool_calls": self._calls(step) or None,
        }
        choice = {"index": 0, "message": message, "finish_reason": _finish_reason(step)}
        return web.json_response(_completion(request, "chat.completion", [choice], step.usage))

    async def _stream(self, http, request, step):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(http)

        async def send(delta=None, finish_reason=None, usage=None):
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            chunk = _completion(request, "chat.completion.chunk", choices, usage)
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        for piece in step.pieces:
            await send({"role": "assistant", "content": piece})
        for index, call in enumerate(self._calls(step)):
            text = call["function"]["arguments"]
            await send(
                {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": text[:3]}}]}
            )
            await send({"tool_calls": [{"index": index, "function": {"arguments": text[3:]}}]})
        if step.then == "hangs":
            await hangs(request)
        if step.then == "drops":
            http.transport.close()
            return response
        await send({}, _finish_reason(step))
        await send(usage=step.usage)
        await response.write(b"data: [DONE]\n\n")
        return response

    def _calls(self, step):
        return [
            {"id": f"call_{next(self._ids)}", "type": "function", "function": {"name": name, "arguments": text}}
            for name, text in step.calls
        ]


def _finish_reason(step):
    return step.finish_reason or ("tool_calls" if step.calls else "stop")


def _completion(request, kind, choices, usage):
    counted = usage and {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return {"id": "c", "object": kind, "created": 1, "model": request.model, "choices": choices, "usage": counted}


def _calls_and_results_pair_up(messages):
    owed = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in owed:
                return False
            owed.remove(message["tool_call_id"])
        elif owed:
            return False
        else:
            owed = [call["id"] for call in message.get("tool_calls") or ()]
    return not owed
