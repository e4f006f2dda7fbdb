"""Posts JSON on a connection from aiohttp's pool, at a third of the cost of going through its session.

aiohttp still connects, keeps alive and parses. Only the request's head is ours, and it is made once for each URL.
"""

import asyncio

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL


class ShortCut:
    """To one URL, with no proxy between. Raises what a session would, or HttpProcessingError."""

    def __init__(self, connector: aiohttp.BaseConnector, url: URL, connecting: aiohttp.ClientTimeout) -> None:
        self._connector, self._connecting = connector, connecting
        self._loop = asyncio.get_running_loop()
        self._target = aiohttp.ClientRequest("POST", url, loop=self._loop)
        headers = {**self._target.headers, "Content-Type": "application/json"}
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if name != "Content-Length")
        self._head = f"POST {url.raw_path_qs} HTTP/1.1\r\n{fields}Content-Length: ".encode()

    async def post(self, body: bytes, seconds: float) -> tuple[int, bytes]:
        connection = await self._connector.connect(self._target, [], self._connecting)
        replies, wire = connection.protocol, connection.transport
        if replies is None or wire is None or wire.is_closing():
            connection.close()
            raise aiohttp.ServerDisconnectedError
        alarm = self._loop.call_later(seconds, _give_up, replies, wire)
        try:
            replies.set_response_params(read_until_eof=True)
            wire.write(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
            head, content = await replies.read()
            while head.code < 200:
                head, content = await replies.read()
            reply = content.read_nowait() if content.is_eof() else await content.read()
        except BaseException:
            # Its reply may still come, and would be taken for the next request's.
            connection.close()
            raise
        finally:
            alarm.cancel()
        connection.release()
        return head.code, reply


def _give_up(replies: ResponseHandler, wire: asyncio.Transport) -> None:
    replies.set_exception(TimeoutError())
    wire.abort()
