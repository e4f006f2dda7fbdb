"""`nodgate rules`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from nodgate.masking import Masker
from nodgate_adapters.web.rulings import ruling_document
from nodgate_bot.cli.group import config_option
from nodgate_bot.cli.remote import Output, over_http, table
from nodgate_bot.cli.remote.audit import read_moment
from nodgate_bot.config import load_config
from nodgate_bot.config.policy import judge_for
from nodgate_bot.config.rule_tests import read_tests
from nodgate_bot.service.remote_api import Json, RemoteApi
from nodgate_bot.service.replay import replayed
from nodgate_channel.cards.visible import visible


@click.group()
def rules() -> None:
    """Try the configuration's rules before they are in force."""


@rules.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
def test(file: Path, config_path: Path | None) -> None:
    """Check the rules against a YAML list of calls. Needs no service, and exits 1 on a difference.

    \b
      - tool: issue_refund
        arguments: {amount: 900}
        expect: {action: approve, rule: large-refunds, team: finance, quorum: 2}
    """
    config = load_config(config_path)
    judge = judge_for(config, Masker(config.secrets()))
    tests, failed, used = read_tests(file, config), 0, set()
    for place, each in tests:
        call = each.call(config)
        ruling = judge.rule(call, each.seconds)
        decision = ruling_document(ruling, call.tool, config)
        used.add(ruling.rule)
        wanted = each.expect.model_dump(exclude_unset=True)
        if differing := [key for key, value in wanted.items() if decision[key] != value]:
            failed += 1
            click.echo(visible(judge.masker.text(f"{place}: {each.name or each.tool}")))
            lines = [f"{key} is {decision[key] or 'none'}, not {wanted[key] or 'none'}" for key in differing]
            why = f"it {ruling.grounds[0].why}" + (f" ({ruling.rule})" if ruling.rule else "")
            for line in (*lines, f"{why}: {ruling.message}" if ruling.message else why):
                click.echo(f"  {visible(judge.masker.text(line))}")
    click.echo(f"{len(tests) - failed} of {len(tests)} as expected.")
    if unused := [rule.name for rule in config.rules if rule.name not in used]:
        click.echo(f"No call was decided by: {', '.join(unused)}.")
    sys.exit(1 if failed else 0)


@rules.command()
@click.option(
    "--since",
    metavar="WHEN",
    default="7d",
    callback=read_moment,
    help="An age or a local ISO 8601 time. By default 7d.",
)
@config_option
@over_http
def replay(api: RemoteApi, since: str, config_path: Path | None) -> Output:
    """Run the file's rules over the calls in the service's trail, and say what would change. Changes nothing."""
    config = load_config(config_path)
    judge = judge_for(config, Masker(config.secrets()))
    report = replayed(api.every("/v1/audit", "events", since=since), judge, config)
    return Output(report, _lines(report))


def _lines(report: Json) -> Iterator[str]:
    changed, unjudged = (sum(row["calls"] for row in report[key]) for key in ("changes", "unjudged"))
    yield f"Of {report['calls']} calls, {changed} would change, and {unjudged} cannot be judged."
    if report["cards"]:
        yield ""
        rows = [(row["team"] or "(default)", str(row["before"]), str(row["after"])) for row in report["cards"]]
        yield from table(("TEAM", "CARDS IT GOT", "WOULD GET"), rows)
    if report["changes"]:
        yield ""
        keys = ("calls", "tool", "before", "after", "rule", "latest")
        headings = ("CALLS", "TOOL", "WAS", "WOULD BE", "RULE", "LATEST")
        yield from table(headings, ([row[key] for key in keys] for row in report["changes"]))
    if report["unjudged"]:
        yield "\nA rule asks about something that the trail masks or cuts short in these:"
        yield from table(("CALLS", "TOOL", "LATEST"), ([*row.values()] for row in report["unjudged"]))
