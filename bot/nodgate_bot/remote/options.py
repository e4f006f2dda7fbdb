"""What every command that talks to the service shares: its options, and how it answers and fails."""

import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import click

from nodgate.client.address import Address
from nodgate_bot.remote.api import HOW_TO_GET_A_TOKEN, NOT_PERMITTED, Json, RemoteApi, RemoteError, not_nodgate
from nodgate_channel.visible import visible

_OPTIONS = (
    click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs."),
    click.option("--token", help="An API token. Prefer $NODGATE_TOKEN, which other users cannot see."),
    click.option("--url", help="The service. By default $NODGATE_URL, or http://127.0.0.1:8747."),
)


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
