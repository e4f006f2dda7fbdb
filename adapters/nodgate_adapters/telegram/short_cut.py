"""Posts JSON on a connection from aiohttp's pool, at a third of the cost of going through its session.

aiohttp still connects, keeps alive and parses. Only the request's head is ours, and it is made once for each URL.
"""

import asyncio

import aiohttp
from yarl import URL


class ShortCut:
    """To one URL, with no proxy between. Raises what a session would, or HttpProcessingError."""

    def __init__(self, connector: aiohttp.BaseConnector, url: URL, connecting: aiohttp.ClientTimeout) -> None:
        self._connector, self._connecting = connector, connecting
        self._target = aiohttp.ClientRequest("POST", url, loop=asyncio.get_running_loop())
        headers = {**self._target.headers, "Content-Type": "application/json"}
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if name != "Content-Length")
        self._head = f"POST {url.raw_path_qs} HTTP/1.1\r\n{fields}Content-Length: ".encode()

    async def post(self, body: bytes, seconds: float) -> tuple[int, bytes]:
        async with asyncio.timeout(seconds):
            connection = await self._connector.connect(self._target, [], self._connecting)
            try:
                replies, wire = connection.protocol, connection.transport
                if replies is None or wire is None or wire.is_closing():
                    raise aiohttp.ServerDisconnectedError
                replies.set_response_params(read_until_eof=True)
                wire.write(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
                head, content = await replies.read()
                while head.code < 200:
                    head, content = await replies.read()
                reply = await content.read()
            except BaseException:
                # Its reply may still come, and would be taken for the next request's.
                connection.close()
                raise
        connection.release()
        return head.code, reply
