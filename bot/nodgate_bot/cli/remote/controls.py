"""`nodgate stop` and `allow`: the emergency stop, and grants."""

import re
import sys
import time
from collections.abc import Iterator

import click

from nodgate_bot.cli.remote import Output, over_http, span_of, table, with_http_options
from nodgate_bot.service.remote_api import Json, RemoteApi, segment
from nodgate_channel.cards.visible import visible

# What the service keeps in place of a subject that holds a secret.
_WITHHELD = "(this call's subject)"
_HEADER = (
    "# Remembered answers, for .nodgate/allow_list or ~/.config/nodgate/allow_tool.\n"
    "# Each was given to one caller, in one scene and folder. In an allow-list it applies to them all."
)


def _scene(_context: click.Context, _option: click.Parameter, typed: str | None) -> Json | None:
    if typed is None:
        return None
    platform, _, scene_id = typed.strip().partition(":")
    platform = platform.lower()
    if not (platform and scene_id):
        raise click.BadParameter("must be PLATFORM:ID, such as telegram:-1002 or api:my-agent")
    return {"platform": platform, "id": scene_id, "kind": "service" if platform == "api" else "group"}


@click.command()
@click.option("--off", is_flag=True, help="Turn the stop off again.")
@click.option("--status", is_flag=True, help="Only say whether it is on.")
@click.option("--scene", metavar="PLATFORM:ID", callback=_scene, help="For one chat, or one token as api:NAME.")
@over_http
def stop(api: RemoteApi, off: bool, status: bool, scene: Json | None) -> Output:
    """Turn on the emergency stop: every waiting card ends, and only read-only calls pass. The service keeps running."""
    if off and status:
        raise click.UsageError("Give --off or --status, not both.")
    body = {"emergency_stop": not off, "scene": scene}
    switches = api.get("/v1/switches") if status else api.request("PUT", "/v1/switches", body)
    return Output(switches, _lines(switches))


def _lines(switches: Json) -> Iterator[str]:
    stopped = [scene for scene, on in switches["scenes"].items() if "emergency_stop" in on]
    if switches["emergency_stop"]:
        yield "The emergency stop is ON everywhere: only read-only calls pass. `nodgate stop --off` ends it."
    elif not stopped:
        yield "The emergency stop is off."
    for scene in stopped:
        yield visible(f"The emergency stop is ON in {scene}. `nodgate stop --off --scene {scene}` ends it there.")
    if "warning" in switches:
        yield visible(switches["warning"])


def exported(grants: list[Json]) -> tuple[Json, Iterator[str]]:
    left_out = [{"id": each["id"], "tool": each["tool"], "why": why} for each in grants if (why := _obstacle(each))]
    entries = list(dict.fromkeys(_in_plain_sight(each["entry"]) for each in grants if not _obstacle(each)))
    return {"entries": entries, "left_out": left_out}, _list_lines(entries, left_out)


def _obstacle(grant: Json) -> str | None:
    if grant["span"] != "always":
        return f"it lasts one {grant['span']}, and an allow-list does not expire"
    if grant["entry"].endswith(_WITHHELD):
        return "its call holds a secret, which the service does not keep"
    entry = _in_plain_sight(grant["entry"])
    return None if visible(entry) == entry else "it has an invisible character that an allow-list cannot spell out"


def _in_plain_sight(entry: str) -> str:
    """The same glob, with escapes where a reader of the file could be deceived."""
    if visible(entry) == entry:
        return entry
    return re.sub("[\x80-\uffff]", lambda found: f"\\u{ord(found[0]):04x}", entry)


def _list_lines(entries: list[str], left_out: list[Json]) -> Iterator[str]:
    yield _HEADER
    yield from entries
    yield from (visible(f"# Left out: {each['id']} ({each['tool']}), since {each['why']}.") for each in left_out)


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
