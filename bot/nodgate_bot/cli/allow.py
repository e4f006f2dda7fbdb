"""`nodgate allow`."""

import sys
import time

import click

from nodgate_bot.remote.api import Json, RemoteApi, segment
from nodgate_bot.remote.export import exported
from nodgate_bot.remote.layout import span_of, table
from nodgate_bot.remote.options import Output, over_http, with_http_options
from nodgate_channel.visible import visible


@click.group(invoke_without_command=True)
@with_http_options
@click.pass_context
def allow(context: click.Context, /, **_: object) -> None:
    """List, revoke and export the grants that people gave with a confirmation. Alone, it lists them."""
    if context.invoked_subcommand is None:
        context.invoke(list_grants)


@allow.command("list")
@over_http
def list_grants(api: RemoteApi) -> Output:
    """List the grants. Those that end soonest come first."""
    reply = api.get("/v1/grants")
    rows = [_row(grant) for grant in reply["grants"]]
    headings = ("ID", "LASTS", "CALLER", "SCENE", "GRANTED BY", "ALLOWS")
    return Output(reply, table(headings, rows) if rows else ["There are no grants."])


@allow.command()
@click.argument("grant_id", metavar="ID")
@over_http
def revoke(api: RemoteApi, grant_id: str) -> Output:
    """Revoke a grant, so that its calls ask again."""
    reply = api.request("DELETE", f"/v1/grants/{segment(grant_id)}")
    return Output(reply, [visible(f"Revoked {reply['revoked']}.")])


@allow.command()
@over_http
def export(api: RemoteApi) -> Output:
    """Print the remembered grants as an allow-list. Comments name those that are left out."""
    document, lines = exported(api.get("/v1/grants")["grants"])
    if (left_out := document["left_out"]) and not sys.stdout.isatty():
        click.echo(f"Grants left out: {len(left_out)}. The output says which, and why.", err=True)
    return Output(document, lines)


def _row(grant: Json) -> tuple[object, ...]:
    lasts = grant["span"]
    if grant["expires_ms"]:
        lasts += f" ({span_of(grant['expires_ms'] / 1000 - time.time())} left)"
    allows = (grant["entry"] or grant["tool"]) + (f" in {grant['cwd']}" if grant["cwd"] else "")
    return grant["id"], lasts, grant["caller"], grant["scene"], grant["granted_by"], allows
