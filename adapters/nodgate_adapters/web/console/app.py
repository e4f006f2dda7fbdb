"""The console as an application, mounted at /console."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import FastAPI
from pydantic import Field
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Message, Receive, Scope, Send

from nodgate.locations import DEFAULT_LISTEN
from nodgate.model.identity import TERMINAL_PLATFORM
from nodgate_adapters.web.access import READING, default_team_only, presented_token
from nodgate_adapters.web.approver_routes import ApproverRoutes
from nodgate_adapters.web.audit_routes import AuditRoutes
from nodgate_adapters.web.bodies import Body
from nodgate_adapters.web.console.activity_routes import ActivityRoutes
from nodgate_adapters.web.console.answer_routes import AnswerRoutes
from nodgate_adapters.web.console.decision_routes import DecisionPageRoutes
from nodgate_adapters.web.console.page_routes import PageRoutes
from nodgate_adapters.web.console.rule_routes import RuleRoutes
from nodgate_adapters.web.console.sessions import Sessions, handle_of
from nodgate_adapters.web.console.shown import made_visible
from nodgate_adapters.web.settings import Scope as TokenScope
from nodgate_adapters.web.settings import TokenSettings
from nodgate_adapters.web.wire import Rejected, new_app, read_body, reply
from nodgate_channel.channel import Channel

CONSOLE_PATH = "/console"

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# The only bodies that are read from anybody.
_LARGEST_SIGN_IN = 1 << 10
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = Headers(
    {
        "Content-Security-Policy": _POLICY,
        "X-Frame-Options": "DENY",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Cache-Control": "no-store",
    }
).raw


@dataclass(frozen=True, slots=True)
class ConsoleAddress:
    # As bound.
    host: str
    port: int
    public_url: str | None = None

    def link(self, code: str, *, tunnelled: bool = False) -> str:
        """A fragment is sent to no server, so no preview or proxy sees the code. Its name is one that logs mask."""
        base = self.public_url or f"http://{f'127.0.0.1:{self.port}' if tunnelled else self._local}"
        return f"{base}{CONSOLE_PATH}/#token={code}"

    @property
    def unusual_url(self) -> str | None:
        """What a command on this machine must be told, if it would not find the service by itself."""
        return None if self._local == DEFAULT_LISTEN else f"http://{self._local}"

    @property
    def tunnel_command(self) -> str:
        return f"ssh -N -L {self.port}:{self._local} USER@SERVER"

    def check(self, headers: Headers) -> None:
        """Raises Rejected for a request that another site's page made, directly or by rebinding its own name."""
        public, host = urlsplit(self.public_url or ""), headers.get("host", "").lower()
        name = host if host.endswith("]") else host.rpartition(":")[0] or host
        if not (_is_ip_address(name.strip("[]")) or name in ("localhost", public.hostname)):
            message = "The console is not served under this name. Put its address in api.public_url."
            raise Rejected(421, "host_unknown", message)
        own = [f"http://{host}", f"https://{host}", f"{public.scheme}://{public.netloc.lower()}"]
        if headers.get("origin") not in (None, *own):
            raise Rejected(403, "cross_site", "The console takes no requests from other sites.")

    @property
    def _local(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"


def _is_ip_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


class _SignInBody(Body):
    # Without it, the request's own API token signs in.
    code: Annotated[str, Field(pattern=r"^[ -~]{1,200}$")] | None = None


class _SignOutBody(Body):
    handle: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


class Console:
    """To add to it: put routes under /api on `router`, check each with `sessions.admit`, and call `add_page`."""

    def __init__(self, channel: Channel, tokens: Mapping[str, TokenSettings], address: ConsoleAddress) -> None:
        self.address = address
        self.sessions = Sessions(channel.store, channel.roster, tokens)
        self._channel = channel
        self._app = new_app(openapi_url=None)
        self.router = self._app.router
        self._pages: list[dict[str, str]] = []
        self._serve_file("/", _STATIC / "index.html")
        for file in _STATIC.rglob("*"):
            if file.suffix in _TYPES and file.suffix != ".html":
                self._serve_file(f"/{file.relative_to(_STATIC).as_posix()}", file)
        self.router.get("/api/welcome")(self._welcome)
        self.router.post("/api/session")(self._sign_in)
        self.router.get("/api/session")(self._show_session)
        self.router.delete("/api/session")(self._sign_out)
        self.router.post("/api/sign-out")(self._sign_out_by_handle)
        admit = self.sessions.admit
        self.admit_approver = default_team_only(admit, channel.authority)
        ApproverRoutes(channel, admit, self.sessions.access.tokens).add_to(self.router, "/api")
        AuditRoutes(channel, admit).add_to(self.router, "/api")
        DecisionPageRoutes(channel, admit).add_to(self.router, "/api")
        PageRoutes(channel, admit).add_to(self.router, "/api")
        ActivityRoutes(channel, admit).add_to(self.router, "/api")
        AnswerRoutes(channel, admit).add_to(self.router, "/api")
        RuleRoutes(channel, self.sessions).add_to(self.router, "/api")

    def add_page(self, name: str, title: str, script: Path) -> None:
        """`script` is a module that exports `mount(root, context)`. Only approvers and readers are shown it."""
        self._serve_file(f"/page-{name}.js", script)
        self._pages.append({"name": name, "title": title, "script": f"./page-{name}.js"})

    def add_to(self, app: FastAPI) -> None:
        async def to_console() -> Response:
            # Relative, so that it also holds under a proxy's own path.
            return RedirectResponse(f".{CONSOLE_PATH}/")

        for path in ("/", CONSOLE_PATH):
            app.get(path, include_in_schema=False)(to_console)
        app.mount(CONSOLE_PATH, self._answer)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        try:
            self.address.check(Headers(scope=scope))
        except Rejected as refusal:
            return await refusal.response()(scope, receive, with_headers)
        return await self._app(scope, receive, with_headers)

    def _serve_file(self, path: str, file: Path) -> None:
        content = file.read_bytes()

        async def serve(_: Request) -> Response:
            return Response(content, media_type=_TYPES[file.suffix])

        self.router.add_route(path, serve)

    async def _welcome(self) -> Response:
        """Where a link can be had. /readyz, too, tells anybody which bots there are."""
        return reply(self._ways_in())

    def _ways_in(self) -> dict[str, object]:
        bots, prefix = self._channel.bots, self._channel.roster.settings.command_prefix
        return {
            "has_bot": bool(bots.keys() - {TERMINAL_PLATFORM}),
            "has_terminal": TERMINAL_PLATFORM in bots,
            "prefix": prefix,
        }

    async def _sign_in(self, request: Request) -> Response:
        code = (await read_body(request, _SignInBody, _LARGEST_SIGN_IN)).code
        opening = self.sessions.open_with_code(code) if code else self.sessions.open_with_token(request)
        return reply({"session": (secret := await opening), "handle": handle_of(secret)})

    async def _show_session(self, request: Request) -> Response:
        bearer = await self.sessions.admit(request, *READING)
        who = {"actor": made_visible(bearer.actor), "may_act": "ops:approve" in bearer.scopes}
        is_approver, may_control = await self._admits(request, *READING), await self._admits(request, "ops:approve")
        platforms = self._channel.roster.settings.platforms
        platforms_in_use = sorted(platforms, key=lambda name: name not in self._channel.bots)
        shown = {"pages": self._pages if is_approver else [], "platforms": platforms_in_use}
        return reply(who | shown | self._ways_in() | {"may_control": may_control, "url": self.address.unusual_url})

    async def _admits(self, request: Request, *any_of: TokenScope) -> bool:
        try:
            await self.admit_approver(request, *any_of)
        except Rejected:
            return False
        return True

    async def _sign_out(self, request: Request) -> Response:
        await self.sessions.admit(request, *READING)
        await self.sessions.close(handle_of(presented_token(request)))
        return reply({"signed_out": True})

    async def _sign_out_by_handle(self, request: Request) -> Response:
        """For a browser that signed out while the service was away, and so has the secret no more."""
        await self.sessions.close((await read_body(request, _SignOutBody, _LARGEST_SIGN_IN)).handle)
        return reply({"signed_out": True})
