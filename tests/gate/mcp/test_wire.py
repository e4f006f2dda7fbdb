"""What crosses the proxy and what does not, and how it ends. No service runs, so every call is denied."""

import json
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from nodgate.integrations.mcp import messages, server_names
from nodgate.integrations.mcp import messages as lines
from nodgate_bot.cli.mcp import mcp
from tests.gate.mcp.rig import PROXY, text_of
from tests.loopback.redis_server import free_port

CALL = '"method":"tools/call","params":{"name":"wipe"}'
REFUSED = [
    b"not json",
    b"\xff\xfe",
    b"7",
    b"[]",
    b"[" * 100_000,
    '{"jsonrpc":"2.0","id":1,"method":"ping"}'.encode("utf-16-le"),
    *(
        text.replace("CALL", CALL).encode()
        for text in (
            '{"jsonrpc":"2.0",CALL}',
            '{"jsonrpc":"2.0","id":null,CALL}',
            '{"jsonrpc":"2.0","id":true,CALL}',
            '{"jsonrpc":"2.0","id":[1],CALL}',
            '{"id":1,CALL}',
            '{"jsonrpc":"2.0","id":1,"result":{},CALL}',
            '{"jsonrpc":"2.0","id":1,"method":"ping"}{"jsonrpc":"2.0","id":2,CALL}',
            '{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}',
            '{"jsonrpc":"2.0","id":1,"result":{},"Method":"tools/call"}',
            '{"jsonrpc":"2.0","id":1,"method":"Tools/Call"}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call "}',
            '{"jsonrpc":"2.0","id":1,"method":["tools/call"]}',
            '{"jsonrpc":"2.0","id":1}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call"}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["wipe"]}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","Name":"wipe"}}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":"{}"}}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{"n":NaN}}}',
            '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{"n":1e999}}}',
        )
    ),
]


def test_what_might_be_a_call_gets_an_error_and_never_reaches_the_server(start):
    wire = start()
    for line in REFUSED:
        wire.write(line)
        reply = wire.read()
        assert "nodgate did not pass this on" in reply["error"]["message"], line
        assert reply.get("id", "left out") is not None, line
    wire.write(b'[{"jsonrpc":"2.0","id":1,"method":"ping"},{"jsonrpc":"2.0","id":2,%s}]' % CALL.encode())
    assert [(reply["id"], reply["error"]["code"]) for reply in wire.read()] == [(1, -32600), (2, -32600)]
    wire.ping()
    assert len(wire.received) == 1


def test_a_batch_is_taken_apart_and_its_calls_are_gated_where_the_agreed_version_has_batches(start):
    wire = start()

    def send_batch(*members):
        wire.write(json.dumps([{"jsonrpc": "2.0"} | each for each in members]).encode())

    ping, wipe = {"id": 1, "method": "ping"}, {"id": 2, "method": "tools/call", "params": {"name": "wipe"}}
    for version, outcome in [("2025-06-18", "error"), ("2025-03-26", "result")]:
        wire.send("initialize", {"protocolVersion": version}, id=0)
        wire.read()
        send_batch(ping)
        assert [outcome in reply for reply in wire.read()] == [True]
    send_batch(ping, {"method": "note"}, wipe, {"id": 3, "method": "test/hang"})
    wire.send("notifications/cancelled", {"requestId": 3})
    replies = {reply["id"]: reply["result"] for reply in wire.read()}
    assert (sorted(replies), replies[2]["isError"]) == ([1, 2], True)
    for unfit in (wipe | {"id": 1}, wipe | {"Method": "ping"}):
        send_batch(ping, unfit)
        assert ["error" in reply for reply in wire.read()] == [True, True]
    send_batch({"method": "note"})
    assert wire.runs() == []
    assert sum(b'"note"' in line for line in wire.received) == 2


def test_the_server_gets_what_the_proxy_read_and_not_the_clients_bytes(start):
    wire = start()
    wire.write(b'{"jsonrpc":"2.0",%s,"method":"note"}' % CALL.encode())
    # A reader with universal newlines would find a call on a line of its own here.
    wire.write(b'{"jsonrpc":"2.0","method":"note","params":\r{"jsonrpc":"2.0","id":1,%s}\r}' % CALL.encode())
    assert wire.runs() == []
    assert b"tools/call" not in wire.received[0]
    assert len(wire.received) == 3


def test_other_messages_cross_unchanged_and_only_protocol_is_on_stdout(start):
    wire = start()
    sent = [
        {"jsonrpc": "2.0", "method": "x/new", "params": {"big": 2**70, "text": "é\u2028\ud800", "real": 1.0}},
        {"jsonrpc": "2.0", "id": 0, "result": {"roots": []}},
        {"jsonrpc": "2.0", "id": "0", "error": {"code": -1, "message": "declined"}},
    ]
    for message in sent:
        wire.write(json.dumps(message).encode())
    request = '{ "jsonrpc": "2.0", "id": 0, "method": "roots/list", "params": {"n": 1.10} }'
    for text in ("Listening on stdio", '{"level": "info"}', request, f"[{request}]"):
        wire.send("test/print", {"text": text})
    assert wire.line() == request.encode() + b"\n"
    assert wire.read() == json.loads(request)
    assert [json.loads(line) for line in wire.received[:3]] == sent
    assert (wire.leave(), wire.line()) == (0, b"")
    assert "Listening on stdio" in wire.log


@pytest.mark.parametrize("value", ["a\u2028\x85b", 2**70 + 1, 0.1 + 0.2, 1e22, "\x1c\r"])
def test_a_message_is_written_exactly_and_as_one_line_to_any_reader(value):
    (line,) = messages.encode({"value": value}).decode("ascii").splitlines()
    assert repr(json.loads(line)["value"]) == repr(value)


def test_a_reply_with_a_very_large_id_is_matched_exactly():
    assert messages.glance(b'{"id":%d,"result":{}}' % (2**70 + 1))["id"] == 2**70 + 1


def test_with_no_service_even_a_read_only_call_is_denied(start):
    wire = start()
    wire.call(1, "look")
    assert "nodgate run" in text_of(reply := wire.read())
    assert reply["result"]["isError"] is True
    wire.call(2, "look", task={})
    assert "nodgate run" in wire.read()["error"]["message"]
    assert wire.runs() == []


def test_the_server_gets_its_folder_and_the_environment_but_none_of_ours(start, env, tmp_path):
    env |= {"SERVER_KEY": "its own", "NODGATE_API__TOKENS": "{}"}
    seen = start("--cwd", str(tmp_path)).ping()
    assert (seen["env"]["SERVER_KEY"], seen["cwd"]) == ("its own", str(tmp_path.resolve()))
    assert [name for name in seen["env"] if "NODGATE" in name] == []


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        (["--", "./no-such-program"], "could not start (./no-such-program: No such file"),
        (["--", "sh", "-c", "exit 3"], "exited with status 3"),
        (["--", "sh", "-c", "read request"], "exited with status 0"),
        (["--", "sh", "-c", "exec sleep 60 >&- <&-"], "closed its output"),
        (["--url", "http://127.0.0.1:PORT/secret"], "cannot be reached at 127.0.0.1"),
    ],
)
def test_a_server_that_does_not_start_is_a_clear_error_and_a_failure(start, server, cause):
    wire = start("--name", "broken", server=[word.replace("PORT", str(free_port())) for word in server])
    wire.send("initialize", id=1)
    assert f"The MCP server broken {cause}" in wire.read()["error"]["message"]
    assert wire.leave() == 1
    assert cause in wire.log
    assert "secret" not in wire.log


def test_a_failure_shows_in_the_status_even_with_no_client(env):
    ended = subprocess.run([*PROXY, "--", "sh", "-c", "exit 3"], env=env, stdin=subprocess.DEVNULL, capture_output=True)
    assert (ended.returncode, ended.stdout) == (1, b"")


def test_a_server_that_will_not_stop_is_killed(start):
    wire = start(server=["--", "sh", "-c", """trap '' TERM; echo '{"jsonrpc":"2.0","method":"up"}'; exec sleep 600"""])
    wire.read()
    [server] = psutil.Process(wire.process.pid).children()
    assert wire.leave() == 0
    assert not server.is_running()


def test_a_line_over_the_limit_is_refused_before_its_end_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 8)
    heard = []
    splitter = lines.Lines(heard.append, lambda: heard.append("too long"))
    for data in (b"on", b"e\n\r\n12345", b"6789"):
        splitter.feed(data)
    assert heard == [b"one", "too long"]
    splitter.feed(b"the rest of it\ntwo\n")
    assert heard == [b"one", "too long", b"two"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /srv", "filesystem"),
        ("npx @playwright/mcp@latest", "playwright"),
        ("uvx mcp-server-git==1.2 --repository .", "git"),
        ("/usr/bin/python3.12 -m notes_server", "notes"),
        ("node /opt/weather/dist/index.js", "weather"),
        ("docker run -i --rm -e KEY -v /a:/b ghcr.io/github/github-mcp-server:v1", "github"),
        ("env KEY=secret ./a__b_", "a-b"),
        ("python server.py", "server"),
    ],
)
def test_the_default_name_comes_from_the_command(command, name):
    assert server_names.name_for_command(command.split()) == name


def test_a_urls_name_is_its_whole_host_and_no_secret():
    assert (
        server_names.name_for_url("https://me:secret@mcp.example.com:8443/secret?key=secret") == "mcp-example-com-8443"
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Give either"),
        (["--url", "http://127.0.0.1/", "--", "true"], "Give either"),
        (["--name", "a__b", "true"], "single - or _"),
        (["--name", "a_", "true"], "single - or _"),
        (["--url", "127.0.0.1/mcp"], "https://HOST/PATH"),
        (["--url", "http://127.0.0.1:port/"], "https://HOST/PATH"),
        (["--header", "A: b", "true"], "--header goes with --url"),
        (["--url", "http://127.0.0.1/", "--header", "Bearer secret"], "Name: value"),
        (["--url", "http://127.0.0.1/", "--header", "A: secret\r\nB: c"], "Name: value"),
        (["--url", "http://127.0.0.1/", "--header", "A: ${NO_SUCH_VARIABLE}"], "NO_SUCH_VARIABLE is not set"),
    ],
)
def test_a_wrong_command_line_is_explained(arguments, complaint):
    result = CliRunner().invoke(mcp, arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert "secret" not in result.stderr


def test_only_a_url_needs_the_extra(start):
    hidden = "import sys; sys.modules.update(mcp=None, mcp_types=None); from nodgate_bot.cli import main; main()"
    program = [sys.executable, "-c", hidden, "mcp"]
    assert start(program=program).ping()
    wire = start(program=program, server=["--url", "http://127.0.0.1/"])
    assert wire.exit_status() == 1
    assert "pip install 'nodgate[mcp]'" in wire.log
