"""What the commands that talk to the service share: their options, and how they print."""

import functools
import json
import os
import shutil
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import click

from nodgate.client.steps import Address
from nodgate_bot.service.remote_api import HOW_TO_GET_A_TOKEN, NOT_PERMITTED, Json, RemoteApi, RemoteError, not_nodgate
from nodgate_channel.cards.visible import clipped, visible

_OPTIONS = (
    click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs."),
    click.option("--token", help="An API token. Prefer $NODGATE_TOKEN, which other users cannot see."),
    click.option("--url", help="The service. By default $NODGATE_URL, or http://127.0.0.1:8747."),
)

_WIDEST_CELL, _NARROWEST_LAST_CELL = 40, 24


class Output(NamedTuple):
    # Or its text in pieces, where it may be too large to hold.
    document: Json | Iterator[str]
    # For people. Whatever came from a user is `visible` already.
    lines: Iterable[str]


def over_http(work: Callable[..., Output]) -> Callable[..., None]:
    """Gives a command the API as its first argument, and prints what it returns."""

    @functools.wraps(work)
    def command(url: str | None, token: str | None, as_json: bool, **arguments: Any) -> None:
        outer = click.get_current_context().parent
        given = outer.params if outer else {}
        as_json = as_json or bool(given.get("as_json"))
        try:
            address = _address(url or given.get("url"), token or given.get("token"))
            for piece in _text(lambda: work(RemoteApi(address), **arguments), address, as_json):
                click.echo(piece, nl=False)
            click.echo()
        except RemoteError as error:
            if as_json:
                click.echo(json.dumps({"error": error.error, "message": str(error)}))
            click.echo(visible(str(error)), err=True)
            sys.exit(error.exit_status)

    return with_http_options(command)


def with_http_options(command: Callable[..., None]) -> Callable[..., None]:
    """On a group, they apply to its commands."""
    return functools.reduce(lambda decorated, option: option(decorated), _OPTIONS, command)


def _text(work: Callable[[], Output], address: Address, as_json: bool) -> Iterator[str]:
    try:
        document, lines = work()
        if not as_json:
            yield "\n".join(lines)
        else:
            yield from [json.dumps(document)] if isinstance(document, dict) else document
    except KeyError:
        raise not_nodgate(address) from None


def _address(url: str | None, token: str | None) -> Address:
    # Address would fall back on the stored token, which is the agents'.
    if not (token or os.environ.get("NODGATE_TOKEN", "")).strip():
        raise RemoteError(NOT_PERMITTED, "token_missing", f"This command needs a token. {HOW_TO_GET_A_TOKEN}")
    try:
        return Address(url, token)
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, fit: bool = False) -> Iterator[str]:
    """Makes each cell `visible`. With `fit`, the last column is cut at the edge of the terminal."""
    cells = [list(headings), *([visible(str(cell or "-")) for cell in row] for row in rows)]
    for row in cells:
        row[:-1] = [clipped(cell, _WIDEST_CELL) for cell in row[:-1]]
    widths = [max(_width(row[column]) for row in cells) + 2 for column in range(len(headings) - 1)]
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    room = max(_NARROWEST_LAST_CELL, columns - sum(widths))
    for *first, last in cells:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(first, widths, strict=True))
        yield "".join(padded) + (clipped(last, room) if fit else last)


def labelled(pairs: Iterable[tuple[str, object]]) -> Iterator[str]:
    return (f"{label:11}{visible(str(value))}" for label, value in pairs if value)


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M:%S}"


def time_until(moment: str) -> str:
    return span_of((datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds())


def span_of(seconds: float) -> str:
    size, unit = next((each for each in ((86_400, "d"), (3600, "h"), (60, "m")) if seconds >= 2 * each[0]), (1, "s"))
    return f"{max(0, int(seconds // size))}{unit}"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else not unicodedata.combining(each) for each in text)
