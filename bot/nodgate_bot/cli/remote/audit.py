"""`nodgate audit` and `nodgate report`."""

import calendar
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

import click

from nodgate.times import read_option_ms, through_its_end
from nodgate_bot.cli.remote import Output, local_time, over_http, table
from nodgate_bot.service.remote_api import Json, RemoteApi

_ON_A_SCREEN, _IN_ONE_WRITE = 50, 1000


def read_moment(_context: click.Context, option: click.Parameter, typed: str | None) -> str | None:
    if typed is None:
        return None
    is_end = option.name == "until"
    try:
        if (ago_ms := read_option_ms(typed)) is not None:
            return datetime.fromtimestamp(max(0, time.time() - ago_ms / 1000)).astimezone().isoformat()
        return datetime.fromisoformat(through_its_end(typed) if is_end else typed).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise click.BadParameter("must be an age such as 30m, 2h or 7d, or a time such as 2030-01-31T14:00") from None


@click.command()
@click.option("--card", "card_id", metavar="ID", help="Only this card's events.")
@click.option("--scene", "scene_id", metavar="ID", help="Only this chat's.")
@click.option("--tool", metavar="NAME", help="Only this tool's.")
@click.option("--actor", "actor_id", metavar="ID", help="Only what im:PLATFORM:ID or console:NAME did.")
@click.option("--kind", metavar="KIND", help="Only this kind, such as tool_approval or delivery.")
@click.option("--since", metavar="WHEN", callback=read_moment, help="An age (2h, 7d), or a local ISO 8601 time.")
@click.option("--until", metavar="WHEN", callback=read_moment, help="The same. All of its day or minute counts.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N.")
@click.option("--all", "everything", is_flag=True, help=f"On a terminal, do not stop at {_ON_A_SCREEN}.")
@over_http
def audit(api: RemoteApi, limit: int | None, everything: bool, **filters: str | None) -> Output:
    """Search the audit trail, newest first."""
    if sys.stdout.isatty() and not (everything or click.get_current_context().params["as_json"]):
        limit = limit or _ON_A_SCREEN
    # One more than is shown tells whether there are more.
    most = limit and limit + 1
    events = api.every("/v1/audit", "events", most, **filters)
    return Output(_as_json(islice(events, limit)), _lines(events, limit))


def _as_json(events: Iterator[Json]) -> Iterator[str]:
    """Nothing is printed until the first page has come, so that a refusal stands alone."""
    yield '{"events": [' + "".join(map(json.dumps, islice(events, 1)))
    while several := list(islice(events, _IN_ONE_WRITE)):
        yield "".join(f", {json.dumps(event)}" for event in several)
    yield "]}"


def _lines(events: Iterator[Json], limit: int | None) -> Iterator[str]:
    if not (rows := [_row(event) for event in islice(events, limit)]):
        yield "No event matches."
        return
    yield from table(("TIME", "CARD", "TOOL", "BY", "KIND", "WHAT"), rows)
    if next(events, None):
        yield f"\nThese are the newest {len(rows)}. For more, use --all or a larger --limit."


def _row(event: Json) -> tuple[object, ...]:
    payload, what = event["payload"], event["reason"]
    if not event["kind"].startswith("tool_"):
        what = " ".join(filter(None, [what, event["outcome"], payload.get("to")]))
    person = event["actor_id"] or event["user_id"]
    if (name := payload.get("actor_name")) and not person.endswith(f":{name}"):
        person = f"{name} ({person})"
    return local_time(event["ts"]), event["card_id"], payload.get("tool"), person, event["kind"], what


def _read_month(_context: click.Context, _option: click.Parameter, typed: str) -> tuple[str, str]:
    """Its first day and its last."""
    if not (found := re.fullmatch(r"([2-8][0-9]{3})-(0?[1-9]|1[0-2])", typed.strip())):
        raise click.BadParameter("must be a year and a month, such as 2030-01")
    year, month = map(int, found.groups())
    return f"{year}-{month:02}-01", f"{year}-{month:02}-{calendar.monthrange(year, month)[1]}"


def _local_zone() -> str:
    """By its name, so that the service can follow it across a change to summer time."""
    named = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if not named.startswith("/"):
        return named
    _, is_linked, name = str(Path(named).resolve()).rpartition("/zoneinfo")
    return name.partition("/")[2] if is_linked else "UTC"


@click.command()
@click.option("--month", required=True, metavar="YYYY-MM", callback=_read_month, help="When the cards were made.")
@click.option("--team", metavar="NAME", help="Only this team's. The owners' and approvers' is `default`.")
@click.option("--zone", default=_local_zone, metavar="NAME", help="Such as Asia/Kolkata. By default this machine's.")
@over_http
def report(api: RemoteApi, month: tuple[str, str], team: str | None, zone: str) -> Output:
    """Write a month's decisions as CSV, with totals by tool, team and person. A terminal gets only the totals."""
    as_json = click.get_current_context().params["as_json"]
    is_csv = not (as_json or sys.stdout.isatty())
    wanted = {"since": month[0], "until": month[1], "team": team, "zone": zone, "format": "csv" if is_csv else "json"}
    pieces = api.download("/v1/decisions/export", **wanted)
    if is_csv:
        # As bytes, which are UTF-8 whatever the locale is.
        sys.stdout.buffer.writelines(pieces)
        sys.exit()
    return Output((each.decode() for each in pieces), _totals(pieces, month, zone))


def _totals(pieces: Iterator[bytes], month: tuple[str, str], zone: str) -> Iterator[str]:
    totals = json.loads(b"".join(pieces))["totals"]
    yield f"Cards from {month[0]} to {month[1]}, in {zone}:\n"
    columns = [name for name in totals[0] if name != "id"]
    yield from table([name.upper() for name in columns], ([row[name] for name in columns] for row in totals))
    yield f"\nFor every decision: nodgate report --month {month[0][:7]} > {month[0][:7]}.csv"
