"""JSON for the hot path. orjson refuses lone surrogates and very large integers, which callers are free to send."""

import json
from collections.abc import Callable
from typing import Any

import orjson

_OPTIONS = orjson.OPT_NON_STR_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS


def dumps(value: object, default: Callable[[Any], Any] | None = None) -> bytes:
    try:
        return orjson.dumps(value, default, _OPTIONS)
    except TypeError:
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=default)
        return text.encode(errors="surrogatepass")


def loads(raw: bytes | str) -> Any:
    """Not for a caller's arguments: it may round an integer beyond 64 bits."""
    try:
        return orjson.loads(raw)
    except ValueError:
        return json.loads(raw)
