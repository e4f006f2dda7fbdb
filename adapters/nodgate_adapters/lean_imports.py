"""Keeps libraries from loading what they would take if it happened to be installed, for features that go unused."""

import contextlib
import sys
from collections.abc import Iterator

_UNUSED = (
    # Coloured tracebacks, httpx's command line, e-mail fields, Telegram Passport, Redis's token sign-in and reloading.
    *("rich", "pygments", "email_validator", "cryptography", "jwt", "greenlet", "watchfiles"),
    # Redis's digests, and a compression that httpx can do without.
    *("xxhash", "zstandard"),
)


@contextlib.contextmanager
def lean_imports() -> Iterator[None]:
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
