"""Carries out steps on this thread, over connections that the whole process shares."""

import atexit
import os
import time
from collections.abc import Callable

from nodgate.client.address import Address
from nodgate.client.connection import Connection
from nodgate.client.interruption import watch_main_thread
from nodgate.client.steps import (
    CONNECT_SECONDS,
    PAUSED,
    PROBE,
    PROBE_AFTER_SECONDS,
    Dropped,
    Garbled,
    NoReply,
    Reply,
    Request,
    Silent,
    Steps,
    T,
)

_MOST_IDLE = 16
_HEED_SECONDS = 0.25
# By URL. A list's pop and append are atomic, so threads need no lock, and a fork can inherit none that is held.
_idle: dict[str, list[Connection]] = {}


def carry_out(address: Address, steps: Steps[T], if_interrupted: Callable[[], Steps[None]] | None = None) -> T:
    """Steps that can be taken back also end, with Interrupted, on a Ctrl-C in another thread."""
    heed = watch_main_thread() if if_interrupted else _carry_on
    try:
        step = next(steps)
        while True:
            try:
                reply = _exchange(address, step, heed) if isinstance(step, Request) else _pause(step)
                heed()
            except (NoReply, Garbled) as error:
                step = steps.throw(error)
            else:
                step = steps.send(reply)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    except BaseException:
        if if_interrupted:
            carry_out(address, if_interrupted())
        raise


def _carry_on() -> None:
    pass


def _pause(seconds: float) -> Reply:
    time.sleep(seconds)
    return PAUSED


def _exchange(address: Address, request: Request, heed: Callable[[], None]) -> Reply:
    idle, brief = _idle.setdefault(address.url, []), max(0.01, min(request.seconds, CONNECT_SECONDS))
    connection = _still_open(idle) or Connection(address, brief)
    try:
        connection.send(request, brief)
        heard_at = time.monotonic()
        while not connection.await_reply(_HEED_SECONDS):
            heed()
            if request.probed and time.monotonic() - heard_at >= PROBE_AFTER_SECONDS:
                _exchange(address, PROBE, heed)
                heard_at = time.monotonic()
        return connection.read_reply()
    except TimeoutError:
        raise Silent from None
    except OSError as error:
        raise Dropped(error.strerror or error) from None
    finally:
        if connection.is_reusable and len(idle) < _MOST_IDLE:
            idle.append(connection)
        else:
            connection.close()


def _still_open(idle: list[Connection]) -> Connection | None:
    while True:
        try:
            connection = idle.pop()
        except IndexError:
            return None
        if not connection.has_news(0):
            return connection
        connection.close()


@atexit.register
def _close_idle() -> None:
    while _idle:
        for connection in _idle.popitem()[1]:
            connection.close()


# Parent and child on one socket would read each other's verdicts.
os.register_at_fork(after_in_child=_close_idle)
