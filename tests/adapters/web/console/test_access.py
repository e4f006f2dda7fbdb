"""Who and what can reach the console."""

import asyncio
import http.client
import io
import json
import socket
from types import SimpleNamespace

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse

from nodgate_adapters.web.access import READING
from nodgate_adapters.web.app import build_app
from nodgate_adapters.web.console.app import Console, ConsoleAddress
from nodgate_adapters.web.console.links import Links
from nodgate_adapters.web.console.rule_routes import RuleRoutes
from nodgate_adapters.web.console.sessions import LINK_MINUTES, SESSION_HOURS, Sessions
from nodgate_adapters.web.server import serving
from nodgate_adapters.web.settings import ApiSettings, TokenSettings
from nodgate_adapters.web.wire import Rejected
from tests.loopback.browser import open_browser, sign_in
from tests.loopback.service import AGENT_TOKEN, APPROVER_TOKEN, READER_TOKEN
from tests.loopback.stage import Stage

READS = ["session", "queue", "events", "controls", "health", "rules", "cards", "audit", "audit/export"]
ACTS = [("POST", "cards/x/settle"), ("PUT", "switches"), ("DELETE", "grants/x"), ("POST", "allowlist")]
TOKENS = {"reader": TokenSettings(token=READER_TOKEN, scopes="tool_approvals:read")}


def fetch(service, path, token=None, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", service.port)
    connection.request(method, path, headers=headers | ({"Authorization": f"Bearer {token}"} if token else {}))
    with connection.getresponse() as response:
        response.read()
    connection.close()
    return response


def session_of(service, token):
    return service.ok("POST", "/console/api/session", {}, token)["session"]


def bearing(token):
    return Request({"type": "http", "headers": [(b"authorization", f"Bearer {token}".encode())]})


@pytest.fixture
async def channel(redis_server):
    stage = Stage(redis_server.url, [])
    await stage.start(owners={"telegram": [1001]})
    yield stage.channel
    await stage.stop()


def test_a_session_has_its_tokens_scopes_until_it_signs_out(service):
    reader = session_of(service, READER_TOKEN)
    assert {fetch(service, f"/console/api/{path}", reader).status for path in READS} == {200}
    assert {fetch(service, f"/console/api/{path}", reader, method).status for method, path in ACTS} == {403}
    assert service.request("POST", "/console/api/session", {}, AGENT_TOKEN)[0] == 403
    assert fetch(service, "/v1/cards", reader).status == 401
    service.ok("DELETE", "/console/api/session", token=reader)
    for token in (reader, None, AGENT_TOKEN):
        assert {fetch(service, f"/console/api/{path}", token).status for path in READS} == {401}
        assert {fetch(service, f"/console/api/{path}", token, method).status for method, path in ACTS} == {401}


def sign_outs(service):
    events = service.ok("GET", "/v1/audit?kind=control_change")["events"]
    return [each for each in events if each["outcome"] == "signed_out"]


def test_a_handle_ends_its_own_session_and_opens_nothing(service):
    opened, other = service.ok("POST", "/console/api/session", {}), session_of(service, APPROVER_TOKEN)
    assert fetch(service, "/console/api/queue", opened["handle"]).status == 401
    assert service.request("POST", "/console/api/sign-out", {"handle": "*"}, None)[0] == 422
    before = len(sign_outs(service))
    for handle in ("0" * 64, opened["handle"], opened["handle"]):
        assert service.request("POST", "/console/api/sign-out", {"handle": handle}, None)[0] == 200
    assert [fetch(service, "/console/api/queue", each).status for each in (opened["session"], other)] == [401, 200]
    events = sign_outs(service)
    assert (len(events) - before, events[0]["actor_id"]) == (1, "console:alice")


def test_other_sites_and_names_are_refused_but_not_by_the_api(service):
    session = session_of(service, APPROVER_TOKEN)
    for host in ("other.example", "127.0.0.1.other.example:80", "localhost.other.example", ""):
        assert fetch(service, "/console/", Host=host).status == 421
        assert fetch(service, "/console/api/queue", session, Host=host).status == 421
        assert fetch(service, "/v1/cards", APPROVER_TOKEN, Host=host).status == 200
    for origin in ("https://other.example", "http://127.0.0.1:1", "null"):
        assert fetch(service, "/console/api/queue", session, Origin=origin).status == 403
    for host in ("localhost:9", "[::1]:9", "[::1]", "192.0.2.7"):
        assert fetch(service, "/console/api/queue", session, Host=host, Origin=f"http://{host}").status == 200


def test_every_reply_forbids_framing_and_outside_code(service):
    for path in ("/console/", "/console/main.js", "/console/api/queue", "/console/../app.py"):
        headers = fetch(service, path).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "Set-Cookie" not in headers


@pytest.mark.parametrize("host", ["gate.example", "127.0.0.1:8747"])
def test_a_proxy_may_keep_or_replace_the_host(host):
    address = ConsoleAddress("0.0.0.0", 8747, ApiSettings(public_url="https://gate.example/ops/").public_url)
    address.check({"host": host, "origin": "https://gate.example"})
    assert address.link("abc") == "https://gate.example/ops/console/#token=abc"


def test_no_token_can_pose_as_the_terminal():
    with pytest.raises(ValueError, match="reserved"):
        ApiSettings(tokens={"terminal": TOKENS["reader"]})


async def test_one_of_many_replicas_honours_a_link_and_everything_expires(channel, redis_server):
    replicas = [Sessions(channel.store, channel.roster, {}) for _ in range(20)]
    code = await replicas[0].new_code("telegram:1001", "Owner")
    (link,) = redis_server.client.keys("*console:link*")
    assert 0 < redis_server.client.ttl(link) <= LINK_MINUTES * 60
    tries = await asyncio.gather(*(each.open_with_code(code) for each in replicas), return_exceptions=True)
    (secret,) = [each for each in tries if not isinstance(each, Rejected)]
    assert (await replicas[1].admit(bearing(secret), "ops:approve")).actor.id == "console:telegram:1001"
    (session,) = redis_server.client.keys("*console:session*")
    assert 0 < redis_server.client.ttl(session) <= SESSION_HOURS * 3600
    stored = json.dumps({key: redis_server.client.get(key) for key in redis_server.client.keys("*console:*")})
    assert [each for each in (code, secret) if each in stored] == []


async def test_a_session_ends_with_its_owner_or_its_token(channel, redis_server):
    before = Sessions(channel.store, channel.roster, TOKENS)
    unused = await before.new_code("telegram:1001")
    secrets = [
        await before.open_with_code(await before.new_code("telegram:1001")),
        await before.open_with_token(bearing(READER_TOKEN)),
    ]
    restarted = Stage(redis_server.url, [])
    await restarted.start(owners={"telegram": [1002]}, im_approval={"approver_ids": {"telegram": [1001]}})
    replaced = {"reader": TokenSettings(token="another-token", scopes="tool_approvals:read")}
    after = Sessions(channel.store, restarted.channel.roster, replaced)
    await restarted.stop()
    for attempt in (*(after.admit(bearing(secret), *READING) for secret in secrets), after.open_with_code(unused)):
        with pytest.raises(Rejected, match="has ended"):
            await attempt


async def test_no_link_is_made_for_output_that_is_not_a_terminal(channel, redis_server):
    console = Console(channel, {}, ConsoleAddress("127.0.0.1", 8747))
    assert await Links(console, channel, io.StringIO()).for_terminal() is None
    assert redis_server.client.keys("*console:*") == []


async def test_a_page_and_its_route_can_be_added(channel, tmp_path):
    listener = socket.create_server(("127.0.0.1", 0))
    service = SimpleNamespace(url="http://{}:{}".format(*listener.getsockname()))
    console, script = Console(channel, TOKENS, ConsoleAddress(*listener.getsockname())), tmp_path / "notes.js"
    script.write_text(
        'import { get } from "./api.js"; export const mount = async (root) => root.append(await get("notes"));'
    )

    @console.router.get("/api/notes")
    async def notes(request: Request):
        return JSONResponse(f"Notes for {(await console.sessions.admit(request, *READING)).name}")

    console.add_page("notes", "Notes", script)
    async with serving(build_app(channel, console), listener), open_browser() as browser:
        await sign_in(page := await browser.new_page(), service, READER_TOKEN)
        await page.get_by_role("link", name="Notes").click()
        assert "Notes for reader" in await page.locator(".notes", has_text="Notes for").inner_text()


async def test_the_rules_hide_a_secret_that_was_learnt_after_they_were_first_read(redis_server):
    stage = Stage(redis_server.url, [])
    await stage.start(rules=[{"name": "logins", "tool": "log_in", "then": "deny", "message": "Try swordfish"}])
    channel = stage.channel
    routes = RuleRoutes(channel, Sessions(channel.store, channel.roster, TOKENS))
    before = (await routes.rules()).body
    # As a reload does that is then refused.
    channel.gate.masker.add("swordfish")
    after = (await routes.rules()).body
    await stage.stop()
    assert (b"Try swordfish" in before, b"Try [masked]" in after) == (True, True)
