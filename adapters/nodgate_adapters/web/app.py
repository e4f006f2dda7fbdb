"""The HTTP application."""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from fastapi import FastAPI
from pydantic import RootModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from nodgate_adapters.web.access import Access
from nodgate_adapters.web.approver_routes import ApproverRoutes
from nodgate_adapters.web.audit_routes import AuditRoutes
from nodgate_adapters.web.call_routes import CallRoutes, QuestionRoutes
from nodgate_adapters.web.console.app import Console
from nodgate_adapters.web.decision_routes import DecisionRoutes
from nodgate_adapters.web.documents import openapi_document, troubles
from nodgate_adapters.web.team_routes import TeamRoutes
from nodgate_adapters.web.wire import Rejected, new_app, read_body, reply
from nodgate_channel.channel import Channel
from nodgate_channel.metrics import Tally
from nodgate_channel.platform.events import NotStored
from nodgate_channel.platform.webhooks import Webhook

# Adds routes that the program owns.
MoreRoutes = Callable[[FastAPI, Access], None]


def add_webhooks(app: FastAPI, channel: Channel) -> None:
    for bot in channel.bots.values():
        if bot.webhook:
            app.post(bot.webhook.path, include_in_schema=False)(_route_for(bot.webhook))


def _route_for(webhook: Webhook) -> Callable[[Request], Awaitable[Response]]:
    any_object = RootModel[dict[str, Any]]

    async def take(request: Request) -> Response:
        if not webhook.is_genuine(request.headers):
            raise Rejected(403, "secret_wrong", "This post does not carry the webhook's secret.")
        try:
            await webhook.take((await read_body(request, any_object)).root)
        except NotStored:
            raise Rejected(503, "not_stored", "This replica cannot take the event now. Post it again.") from None
        return reply({})

    return take


def build_app(channel: Channel, console: Console, more: Sequence[MoreRoutes] = ()) -> ASGIApp:
    # One for both, so that a token is taken out of both at once.
    access = console.sessions.access
    app = new_app("/openapi.json")
    app.openapi = functools.cache(lambda: openapi_document(app))  # type: ignore[method-assign]
    CallRoutes(channel, access).add_to(app)
    QuestionRoutes(channel, access).add_to(app)
    ApproverRoutes(channel, access.admit, access.tokens).add_to(app.router, "/v1")
    AuditRoutes(channel, access.admit).add_to(app.router, "/v1")
    DecisionRoutes(channel, access.admit).add_to(app.router, "/v1")
    TeamRoutes(channel, access.admit).add_to(app.router, "/v1")
    console.add_to(app)
    add_webhooks(app, channel)
    for add_routes in more:
        add_routes(app, access)
    tally = Tally(channel.store)

    @app.get("/healthz")
    async def healthz() -> Response:
        """The process is alive."""
        return reply({"alive": True})

    @app.get("/readyz")
    async def readyz() -> Response:
        """200 when Redis and every bot are ready. Otherwise 503, with the `causes`, as when the service is stopping."""
        causes = await troubles(channel) | ({"service": "It is stopping."} if channel.gate.is_closed else {})
        parts = {name: name not in causes for name in ("redis", *channel.bots)}
        return reply({"ready": not causes, **parts} | ({"causes": causes} if causes else {}), 503 if causes else 200)

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus. It answers while Redis is down."""
        from nodgate_channel.metrics.exposition import CONTENT_TYPE, scrape

        return Response(await scrape(channel, tally), media_type=CONTENT_TYPE)

    return app
