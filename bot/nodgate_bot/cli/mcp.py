"""`nodgate mcp`."""

import logging
import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import click
import uvloop

from nodgate.client import Client
from nodgate.extras import install_command
from nodgate.integrations.mcp import server_names
from nodgate.integrations.mcp.messages import Server
from nodgate.integrations.mcp.proxy import StdioServer, serve
from nodgate.integrations.mcp.relay import RelayOptions
from nodgate_bot.errors import OperatorError

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*)", re.ASCII)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_DAY_SECONDS = 86_400


def _checked_name(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is None or server_names.is_name(name):
        return name
    raise click.BadParameter(
        f"use up to {server_names.LONGEST_NAME} letters and digits, with single - or _ between them."
    )


def _checked_url(_context: click.Context, _option: click.Parameter, url: str | None) -> str | None:
    try:
        if url is None or ((parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return url
    except ValueError:
        pass
    raise click.BadParameter("it must have the form https://HOST/PATH.")


def _read_headers(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    headers = [_HEADER.fullmatch(_VARIABLE.sub(_from_environment, text).strip()) for text in given]
    if not all(headers):
        # Not quoted, since it may hold a secret.
        raise click.BadParameter("it must have the form 'Name: value', in printable ASCII.")
    return {header[1]: header[2] for header in headers if header}


def _from_environment(variable: re.Match[str]) -> str:
    if not (value := os.environ.get(variable[1])):
        raise click.BadParameter(f"{variable[1]} is not set.")
    return value


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, metavar="[-- SERVER_COMMAND...]")
@click.option("--url", callback=_checked_url, metavar="URL", help="A Streamable HTTP server, in place of a command.")
@click.option(
    "--header",
    "headers",
    multiple=True,
    callback=_read_headers,
    metavar="'NAME: VALUE'",
    help="Sent to the URL. ${VARIABLE} is read from the environment. May be repeated.",
)
@click.option(
    "--name",
    callback=_checked_name,
    metavar="NAME",
    help="The gate knows the tools as mcp__NAME__TOOL. By default from the command or the URL.",
)
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder that the server runs in, and that relative paths are judged from.",
)
@click.option("--ignore-hints", is_flag=True, help="Do not take the server's word that a tool is read-only.")
@click.option(
    "--timeout",
    type=click.IntRange(1, _DAY_SECONDS),
    metavar="SECONDS",
    help="Deny a call that is not approved in this time, if that is sooner than the service would.",
)
def mcp(
    command: tuple[str, ...],
    url: str | None,
    headers: dict[str, str],
    name: str | None,
    cwd: Path | None,
    ignore_hints: bool,
    timeout: int | None,
) -> None:
    """Put the gate in front of an MCP server. Give this command to the MCP client, in place of the server's."""
    if bool(command) == bool(url):
        raise click.UsageError("Give either the server's command after --, or --url.")
    if (headers and command) or (cwd and url):
        raise click.UsageError("--header goes with --url, and --cwd with a command.")
    server = _http_server(url, headers) if url else StdioServer(command, cwd)
    name = name or (server_names.name_for_url(url) if url else server_names.name_for_command(command))
    gate = _gate()
    logging.basicConfig(format="nodgate mcp: %(message)s")
    click.echo(f"nodgate mcp: asking {gate.url} about the tools mcp__{name}__*", err=True)
    sys.exit(uvloop.run(serve(gate, server, RelayOptions(name, not ignore_hints, timeout and timeout * 1000))))


def _gate() -> Client:
    try:
        return Client()
    except ValueError as error:
        raise OperatorError(str(error)) from None


def _http_server(url: str, headers: dict[str, str]) -> Server:
    if not find_spec("mcp_types"):
        raise OperatorError(f"--url needs version 2 of the MCP SDK. Install it with: {install_command('mcp')}")
    from nodgate.integrations.mcp.http_server import HttpServer

    return HttpServer(url, headers)
