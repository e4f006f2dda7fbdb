"""The API's routes with no token, policy, masking or trail. Cards are held in memory."""

from typing import Any

import orjson
import tree_sitter
import tree_sitter_bash
from fastapi import FastAPI, Request, Response
from redis.asyncio import Redis

from benchmarks.bare.bot import Bot


def reply(document: Any) -> Response:
    return Response(orjson.dumps(document), media_type="application/json")


def application(settings: dict, bot: Bot | None) -> FastAPI:
    app, approved = FastAPI(), set()
    shell = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    redis = Redis.from_url(settings["redis"]["url"]) if "redis" in settings else None

    async def read_call(request: Request) -> dict[str, Any]:
        call = orjson.loads(await request.body())
        if call["tool"] == "bash":
            assert not shell.parse(call["arguments"]["command"].encode()).root_node.has_error
        return call

    @app.post("/v1/calls")
    async def ask(request: Request) -> Response:
        call = await read_call(request)
        if call.get("risk") == "dangerous" and bot:
            await bot.ask(orjson.dumps(call["arguments"]).decode())
        elif call.get("risk") == "dangerous" and call["call_id"] not in approved:
            return reply({"decision": "pending", "card_id": call["call_id"]})
        return reply({"decision": "allow"})

    @app.post("/v1/explain")
    async def explain(request: Request) -> Response:
        await read_call(request)
        return reply({"class": "read_only"})

    @app.post("/v1/cards/{card_id}/settle")
    async def settle(request: Request, card_id: str) -> Response:
        if orjson.loads(await request.body())["decision"] == "approve":
            approved.add(card_id)
        return reply({"id": card_id})

    @app.post("/v1/calls/{call_id}/result")
    async def report(request: Request, call_id: str) -> Response:
        return reply(orjson.loads(await request.body()) | {"call_id": call_id})

    @app.get("/rows/{name}")
    async def rows(name: str) -> Response:
        """As from a perfect index: one read of a list that holds just the rows that are wanted."""
        return reply({name: [orjson.loads(row) for row in await redis.lrange("rows", 0, -1)]})

    @app.get("/lines")
    async def lines() -> Response:
        return Response(b"".join(orjson.dumps(orjson.loads(row)) + b"\n" for row in await redis.lrange("rows", 0, -1)))

    @app.get("/readyz")
    async def ready() -> Response:
        return reply({})

    return app
