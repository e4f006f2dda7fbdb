"""Says which extra to install when a framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from nodgate.extras import install_command


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f"This integration needs the extra {extra}: {install_command(extra)} ({error})"
        raise ImportError(advice, name=error.name) from error
