"""The framing of MCP's stdio transport: one message a line."""

from collections.abc import Callable

LONGEST_LINE = 64 << 20
TOO_LONG = f"over the limit of {LONGEST_LINE >> 20} MiB"


class Lines:
    def __init__(self, on_line: Callable[[bytes], None], on_too_long: Callable[[], None]) -> None:
        self._on_line, self._on_too_long = on_line, on_too_long
        self._begun = bytearray()
        self._is_skipping = False

    def feed(self, data: bytes) -> None:
        # On a long line, `find` is many times quicker than `split`.
        start, view = 0, memoryview(data)
        while (end := data.find(b"\n", start)) >= 0:
            self._take(view[start:end])
            start = end + 1
            line, self._begun, self._is_skipping = bytes(self._begun), bytearray(), False
            if line and not line.isspace():
                self._on_line(line)
        self._take(view[start:])

    def _take(self, part: memoryview) -> None:
        if not self._is_skipping:
            self._begun += part
        if len(self._begun) > LONGEST_LINE:
            self._begun, self._is_skipping = bytearray(), True
            self._on_too_long()
