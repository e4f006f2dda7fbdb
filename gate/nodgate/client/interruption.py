"""Lets a worker thread see a Ctrl-C, which Python raises only in the main thread.

A thread pool, such as LangGraph's, then waits for its workers instead of stopping them.
"""

import sys
from collections.abc import Callable


class Interrupted(Exception):
    """The main thread is leaving."""


def watch_main_thread() -> Callable[[], None]:
    """Gives a function that raises Interrupted after any Ctrl-C or exit that begins from now on."""
    earlier = _interruption()

    def heed() -> None:
        if _interruption() not in (None, earlier):
            raise Interrupted

    return heed


def _interruption() -> BaseException | None:
    """The Ctrl-C or exit that the main thread is unwinding from, or that has ended it."""
    # A process that never imported this has one thread, and a hook is spared the import.
    if not (threading := sys.modules.get("threading")):
        return None
    handled: object = sys._current_exceptions().get(threading.main_thread().ident)
    # Python 3.11 gives the whole of `exc_info`.
    handled = handled[1] if isinstance(handled, tuple) else handled
    errors = (handled, getattr(sys, "last_value", None))
    return next((error for error in errors if isinstance(error, KeyboardInterrupt | SystemExit)), None)
