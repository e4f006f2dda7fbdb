"""What one client can make the server hold, and for how long."""

import asyncio
import contextlib
import json
import socket

import pytest
import uvloop
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from nodgate_adapters.web.server import Limits, serving
from tests.loopback.platform import eventually

GET, WAIT = b"GET / HTTP/1.1\r\n\r\n", b"GET /wait HTTP/1.1\r\n\r\n"
CHUNKED = b"POST /read HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
MOST = Limits().head_bytes


class Site:
    """An application, and clients of it."""

    def __init__(self):
        self.listener, self.go_on, self.paths, self.writers = socket.create_server(("127.0.0.1", 0)), None, [], []

    async def answer(self, scope, receive, send):
        async def stream():
            yield b"first"
            await self.go_on.wait()
            yield b"last"

        async def late():
            await self.go_on.wait()
            yield b"last"

        async def endless():
            try:
                while True:
                    yield await asyncio.sleep(0, bytes(1 << 20))
            finally:
                self.paths.append("ended")

        self.paths.append(path := scope["path"])
        if path == "/wait":
            await self.go_on.wait()
        with contextlib.suppress(ClientDisconnect):
            said = str(len(await Request(scope, receive).body())) if path == "/read" else path
            streams = {"/stream": stream, "/late": late, "/endless": endless}
            await (StreamingResponse(streams[path]()) if path in streams else Response(said))(scope, receive, send)

    async def connect(self, sent=b""):
        reader, writer = await asyncio.open_connection(*self.listener.getsockname())
        self.writers.append(writer)
        writer.write(sent)
        return reader, writer

    def run(self, scenario, **limits):
        """On the event loop that the service uses."""

        async def within_limits():
            self.go_on = asyncio.Event()
            async with serving(self.answer, self.listener, Limits(**limits)), asyncio.timeout(30):
                try:
                    await scenario()
                finally:
                    self.go_on.set()
                    for writer in self.writers:
                        writer.transport.abort()

        with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
            runner.run(within_limits())


@pytest.fixture
def site(caplog):
    yield Site()
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []


async def reply_from(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    return int(head[9:12]), await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))


async def closed(reader):
    with contextlib.suppress(ConnectionError):
        assert await reader.read() == b""


def head_of(size):
    return b"GET / HTTP/1.1\r\nA: ".ljust(size - 4, b"a") + b"\r\n\r\n"


def test_a_head_has_a_limit_whatever_it_is_made_of(site):
    too_large = [
        head_of(MOST + 1),
        b"GET /" + b"a" * (4 << 20),
        b"GET / HTTP/1.1\r\n" + b"a" * MOST,
        b"GET / HTTP/1.1\r\n" + b"a:b\r\n" * MOST,
        b"\r\n" * MOST,
        CHUNKED + b"1;" + b"a" * (MOST + 5000),
        CHUNKED + (b"1;" + b"a" * 1000 + b"\r\nx\r\n") * 80,
        CHUNKED + b"1\r\nx\r\n0\r\n" + b"a:b\r\n" * (MOST // 4),
    ]
    within = [
        (head_of(MOST), b"/"),
        (CHUNKED + b"1\r\nx\r\n" * 50_000 + b"0\r\nSum: 1\r\n\r\n", b"50000"),
        (b"POST /read HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n" + bytes(1_000_000), b"1000000"),
    ]

    async def scenario():
        for sent in too_large:
            reader, _ = await site.connect(sent)
            status, body = await reply_from(reader)
            assert (status, f"limit is {MOST} bytes" in json.loads(body)["message"]) == (431, True), sent[:60]
            await closed(reader)
        reader, writer = await site.connect()
        for sent, said in within * 2:
            writer.write(sent)
            assert await reply_from(reader) == (200, said)

    site.run(scenario)


def test_a_client_that_dawdles_is_closed_and_one_that_waits_is_not(site):
    async def drip(start, drop, statuses):
        reader, writer = await site.connect(start)

        async def listen():
            assert [(await reply_from(reader))[0] for _ in statuses] == statuses
            await closed(reader)

        listening = asyncio.create_task(listen())
        while not (listening.done() or writer.is_closing()):
            writer.write(drop)
            await asyncio.sleep(0.07)
        await listening

    async def scenario():
        waiting = [await site.connect(sent) for sent in (WAIT, WAIT * 3, b"GET /stream HTTP/1.1\r\n\r\n")]
        await site.connect(b"GET /endless HTTP/1.1\r\n\r\n" + GET)
        await asyncio.gather(
            drip(b"", b"", []),
            drip(b"", b"\r\n", [408]),
            drip(GET, b"", [200]),
            drip(GET, b"\r\n", [200, 408]),
            drip(b"GET / HTTP/1.1\r\n", b"a:b\r\n", [408]),
            drip(b"POST /read HTTP/1.1\r\nContent-Length: 9999\r\n\r\n", b"x", [408]),
            drip(b"POST /ignore HTTP/1.1\r\nContent-Length: 9999\r\n\r\n", b"x", [200]),
        )
        await eventually(lambda: "ended" in site.paths, "the reply that nobody reads to end")
        site.go_on.set()
        for reader, _ in (waiting[0], *[waiting[1]] * 3):
            assert await reply_from(reader) == (200, b"/wait")
        await waiting[2][0].readuntil(b"last")

    site.run(scenario, seconds=1)


@pytest.mark.parametrize("start", [b"POST /ignore HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n", b"GET /"])
def test_what_follows_a_refusal_is_not_read_for_ever(site, start):
    async def scenario():
        _, writer = await site.connect(start)
        with contextlib.suppress(ConnectionError):
            for _ in range(64):
                writer.write(b"a" * (1 << 20))
                await writer.drain()
        assert writer.is_closing()

    site.run(scenario)


def test_pipelined_requests_are_all_answered_in_order_but_not_all_held(site):
    async def scenario():
        posts = b"".join(b"POST /read HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (n, bytes(n)) for n in range(1500))
        reader, _ = await site.connect(GET * 1000 + posts)
        replies = [(await reply_from(reader))[1] for _ in range(2500)]
        assert replies == [b"/"] * 1000 + [b"%d" % n for n in range(1500)]

    # Room for what one read brings, and not for the requests that it holds.
    site.run(scenario, lobby_bytes=2 << 20)


def test_requests_are_told_apart_wherever_a_read_ends(site):
    sent = GET + CHUNKED + b"5\r\nx\r\n\r\n\r\n0\r\n\r\n\r\nPOST /read HTTP/1.1\r\nContent-Length: 2\r\n\r\n\r\n" + GET
    upgrade = b"POST / HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: h2c\r\nContent-Length: %d\r\n\r\n" % len(WAIT)

    async def scenario():
        reader, writer = await site.connect()
        for cut in range(len(sent)):
            writer.write(sent[:cut])
            await asyncio.sleep(0.002)
            writer.write(sent[cut:])
            assert [(await reply_from(reader))[1] for _ in range(4)] == [b"/", b"5", b"2", b"/"], cut
        writer.write(upgrade + WAIT)
        await reply_from(reader)
        await closed(reader)
        assert "/wait" not in site.paths

    site.run(scenario)


@pytest.mark.parametrize(
    ("sent", "limits"),
    [(b"", {"connections": 5}), (head_of(60_000)[:-4], {"lobby_bytes": 200_000})],
    ids=["idle", "big"],
)
def test_idle_connections_make_way_for_callers(site, sent, limits):
    async def scenario():
        waiting, _ = await site.connect(WAIT)
        await eventually(lambda: site.paths, "the wait to begin")
        idle = [await site.connect(sent) for _ in range(20)]
        for reader, _ in idle[:10]:
            await closed(reader)
        assert await reply_from((await site.connect(GET))[0]) == (200, b"/")
        site.go_on.set()
        assert await reply_from(waiting) == (200, b"/wait")

    site.run(scenario, **limits)


def test_when_every_connection_waits_for_a_reply_the_next_is_told_so(site):
    async def scenario():
        await site.connect(WAIT)
        await eventually(lambda: site.paths, "the wait to begin")
        assert (await reply_from((await site.connect())[0]))[0] == 503

    site.run(scenario, connections=1)


def test_a_head_is_not_held_for_a_body_that_comes_late_or_never(site):
    async def scenario():
        reader, _ = await site.connect(b"GET /late HTTP/1.1\r\n\r\n")
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200 ")
        reader, _ = await site.connect(b"HEAD / HTTP/1.1\r\n\r\nGET /next HTTP/1.1\r\n\r\n")
        assert b"content-length: 1\r\n" in await reader.readuntil(b"\r\n\r\n")
        assert await reply_from(reader) == (200, b"/next")
        reader, _ = await site.connect(b"HEAD / HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert (await reader.read()).startswith(b"HTTP/1.1 200 ")

    site.run(scenario)


def test_a_head_reaches_a_client_that_has_shut_its_own_side(site):
    async def scenario():
        reader, writer = await site.connect(b"HEAD / HTTP/1.1\r\n\r\n")
        writer.write_eof()
        assert (await reader.read()).startswith(b"HTTP/1.1 200 ")

    site.run(scenario)
