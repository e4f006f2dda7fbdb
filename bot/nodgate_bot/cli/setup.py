"""`nodgate init`, `doctor` and `demo`."""

import asyncio
import contextlib
import json
import os
import shlex
import shutil
import sys
import sysconfig
import tempfile
import textwrap
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from nodgate import locations
from nodgate.masking import Masker
from nodgate_adapters.registry import PLATFORMS
from nodgate_bot import errors
from nodgate_bot.cli.group import config_option
from nodgate_bot.config import Config, ConfigError, load_config
from nodgate_bot.config.loading import FILE_NAME, SHORT_NAMES, TOKEN_VARIABLES, dotenv_beside, find_file, named_file
from nodgate_bot.config.yaml_text import read_text
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.logs import configure_logs
from nodgate_bot.service.redis.binary import find_server
from nodgate_bot.service.redis.server import PrivateRedis
from nodgate_bot.service.state_folder import StateFolder, is_held
from nodgate_bot.setup.answers import (
    KnownSettings,
    config_text,
    dotenv_text,
    require_writable,
    secrets_of,
    write_together,
)
from nodgate_bot.setup.bot_checks import RIVAL_WATCH_SECONDS
from nodgate_bot.setup.checks import CheckResult, service_url
from nodgate_bot.setup.doctor import Extent, examine
from nodgate_bot.setup.interview import Interview, choose, heading, offer_model, offer_service, say
from nodgate_bot.setup.tour import take_tour
from nodgate_bot.setup.trial_card import send_first_card
from nodgate_channel.cards.visible import visible

# The options that give a setting, whose name is theirs with a dot for the first underscore.
_SETTINGS = (
    *(f"{name}_{setting}" for name, each in PLATFORMS.items() for setting in (*each.variables, *each.address_options)),
    *("redis_url", "api_listen", "assistant_chat_model", "assistant_base_url"),
)
_TOKEN_SETS = " or ".join(" with ".join(each.variables.values()) for each in PLATFORMS.values())
_NO_BOT = (
    f"init needs a bot token: paste one at a terminal, or set {_TOKEN_SETS}. "
    "With no bot, `nodgate run` needs no set-up, and shows cards in its terminal."
)

_COLOURS = {"ok": "green", "note": "cyan", "warn": "yellow", "fail": "red"}


def _by_platform(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    ids: dict[str, list[str]] = {}
    for platform, _, number in (each.partition(":") for each in given):
        if platform not in PLATFORMS or not number.strip():
            raise click.BadParameter(f"must be {' or '.join(f'{each}:ID' for each in PLATFORMS)}")
        ids.setdefault(platform, []).append(number)
    return {platform: ",".join(numbers) for platform, numbers in ids.items()}


_IDS: dict[str, Any] = {"metavar": "PLATFORM:ID", "multiple": True, "callback": _by_platform}


def _platform_options() -> Iterator[click.Parameter]:
    for name, platform in PLATFORMS.items():
        for setting, variable in platform.variables.items():
            advice = f"Prefer ${variable}, which other users cannot see."
            yield click.Option([f"--{name}-{setting.replace('_', '-')}"], metavar="TOKEN", help=advice)
        for setting, meaning in platform.address_options.items():
            yield click.Option([f"--{name}-{setting.replace('_', '-')}"], metavar="URL", help=meaning)
        if platform.manifest:
            how: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False}
            meaning = f"Print the manifest to make the {name.title()} app from, and stop."
            yield click.Option([f"--{name}-manifest"], callback=partial(_print, platform.manifest), help=meaning, **how)


def _print(text: str, context: click.Context, _option: click.Parameter, is_wanted: bool) -> None:
    if is_wanted:
        click.echo(text)
        context.exit()


@click.command(params=list(_platform_options()))
@click.option("--owner", "owners", **_IDS, help="An owner, in place of the one-time link. May be repeated.")
@click.option("--approver", "approvers", **_IDS, help="Someone else who may answer. May be repeated.")
@click.option(
    "--approver-group",
    "groups",
    **_IDS,
    help="Where cards go: a group or a channel, or ID/TOPIC for a topic or a thread.",
)
@click.option("--find-group/--no-group", default=None, help="Find that group by a one-time code, or use private chats.")
@click.option("--assistant-chat-model", metavar="NAME", help="The assistant's model, such as openai:gpt-4o.")
@click.option("--assistant-base-url", metavar="URL", help="An OpenAI-compatible server for that model.")
@click.option("--redis-url", metavar="URL", help="A Redis of your own, in place of the private one.")
@click.option("--listen", "api_listen", metavar="HOST:PORT", help="The address of the HTTP API.")
@click.option(
    "--wait", type=click.IntRange(1, 86_400), default=300, metavar="SECONDS", help="For each code or answer: 300."
)
@click.option("--no-test-card", is_flag=True, help="Stop once the files are written.")
@click.option("--no-input", is_flag=True, help="Ask nothing, even at a terminal.")
@click.option("--force", is_flag=True, help="Replace an earlier configuration. It is kept as a .bak file.")
@config_option
def init(config_path: Path | None, **given: Any) -> None:
    """Set up a bot, its owner and a configuration, and get a first card.

    The file goes in ~/.config/nodgate unless --config names another, and the tokens go in .env beside it.
    """
    file = named_file(config_path) or Path(locations.config_folder(), FILE_NAME)
    is_attended = bool(sys.stdin and sys.stdin.isatty()) and not given["no_input"]
    require_writable(file.parent)
    answers = _from_options(file, given)
    try:
        _gather(answers, is_attended, given)
        _write(answers)
    except (KeyboardInterrupt, click.Abort):
        click.echo(f"\nStopped. {_what_is_kept(answers)}", err=True)
        sys.exit(130)
    except OperatorError as error:
        raise OperatorError(f"{error}\n{_what_is_kept(answers)}") from None
    config = _as_the_service_reads(answers)
    try:
        if not given["no_test_card"]:
            _test(answers, config, is_attended, given["wait"])
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nStopped. The configuration is complete, and the test card is withdrawn.", err=True)
        sys.exit(130)
    except OperatorError as error:
        advice = "The configuration is written. Once that is mended, `nodgate doctor` sends another test card."
        raise OperatorError(f"{error}\n{advice}") from None
    _say_what_is_next(file, config)
    if config.assistant.chat_model and not errors.has_assistant_extra():
        say(f"But first, for the assistant:    {errors.INSTALL_ASSISTANT}")
    else:
        offer_service(file, _as_typed_here(), is_attended)


def _what_is_kept(answers: KnownSettings) -> str:
    if not os.path.lexists(answers.notes):
        return "Nothing was written."
    return f"Your answers are kept in {answers.notes}. Run init again to go on from them."


def _test(answers: KnownSettings, config: Config, is_attended: bool, seconds: int) -> None:
    heading("A test card")
    while True:
        try:
            return asyncio.run(send_first_card(config, answers.platforms, seconds))
        except OperatorError as error:
            if not is_attended:
                raise
            say(str(error))
            if choose(again="send another", stop="leave it for later") == "stop":
                raise OperatorError("No test card has been answered.") from None


def _gather(answers: KnownSettings, is_attended: bool, given: dict[str, Any]) -> None:
    _clear_the_way(answers, is_attended, given)
    if answers.is_resumed:
        click.echo(f"Going on from your earlier answers, in {answers.notes}. Delete that file to start afresh.")
    answers.begin_notes()
    # A token in an earlier .env is no answer: the operator may be back to add the other platform.
    has_token = any(
        given.get(f"{platform}_token") or os.environ.get(name) or os.environ.get(SHORT_NAMES[name])
        for platform, name in TOKEN_VARIABLES.items()
        if platform in answers.config.bot_tokens
    )
    asks_for_token = is_attended and not has_token
    if asks_for_token:
        names = ", ".join(map(str.title, PLATFORMS))
        click.echo(f"nodgate sends its cards through a bot of yours, on one or more of: {names}. Ctrl-C stops.")
    for platform in PLATFORMS:
        interview = Interview(answers, platform, is_attended, given["wait"], sends=not given["no_test_card"])
        interview.hold(asks_for_token=asks_for_token, finds_group=given["find_group"])
    if not answers.platforms:
        raise OperatorError(_NO_BOT)
    for platform in PLATFORMS.keys() - answers.platforms:
        if answers.config.im_approval.approver_group_id.on(platform):
            raise OperatorError(
                f"The approver group is on {platform}, which has no bot. Give its token, or --no-group."
            )
    # A bot that serves no groups only shows cards, and has no assistant.
    if is_attended and any(PLATFORMS[name].serves_groups for name in answers.platforms):
        offer_model(answers)


def _from_options(file: Path, given: dict[str, Any]) -> KnownSettings:
    answers = KnownSettings(file)
    for name in filter(given.get, _SETTINGS):
        answers.give(f"--{name.removeprefix('api_').replace('_', '-')}", {name.replace("_", ".", 1): given[name]})
    answers.give("--owner", {f"owners.{platform}": ids for platform, ids in given["owners"].items()})
    answers.give("--approver", {f"im_approval.approver_ids.{each}": ids for each, ids in given["approvers"].items()})
    if given["find_group"] is False:
        for platform in PLATFORMS:
            answers.forget_approver_group(platform)
    for platform, group_id in given["groups"].items():
        answers.give_approver_group("--approver-group", platform, group_id)
    return answers


def _clear_the_way(answers: KnownSettings, is_attended: bool, given: dict[str, Any]) -> None:
    """Whatever would stop init at its end stops it now."""
    file, config = answers.file, answers.config
    for path in filter(os.path.isdir, (file, dotenv_beside(file))):
        raise OperatorError(f"{path} is a folder. Name another file with --config.")
    if os.path.lexists(file) and not given["force"]:
        question = f"{file} exists. Replace it, and keep the old one as a .bak file?"
        if not (is_attended and click.confirm(question)):
            raise OperatorError(f"{file} exists. Give --force to replace it, or name another file with --config.")
    for platform in PLATFORMS.values():
        if obstacle := platform.init_obstacle(config.section(platform)):
            raise OperatorError(obstacle)
    if is_held(config.state_dir):
        raise OperatorError("nodgate is running with this configuration. Stop it first: init needs the bots to itself.")
    if not (config.redis.url or given["no_test_card"]):
        find_server()


def _write(answers: KnownSettings) -> None:
    file, dotenv = answers.file, dotenv_beside(answers.file)
    secrets = secrets_of(answers.config, answers.platforms)
    backups = write_together(
        {
            dotenv: dotenv_text(read_text(dotenv) if dotenv.exists() else "", secrets),
            file: config_text(answers.config, answers.platforms),
        }
    )
    answers.notes.unlink(missing_ok=True)
    heading("Written")
    say(f"{file}\n{dotenv} (the secrets: only you can read it)")
    for original, backup in backups.items():
        say(f"The earlier {original.name} is kept as {backup}")
    grouped = answers.config.im_approval.approver_group_id.by_platform
    for platform in answers.platforms:
        if answers.config.im_approval.delivery == "approver_group" and not grouped.get(platform):
            say(f"Cards go to the approver group, and so not to private chats on {platform.title()}.")


def _as_the_service_reads(answers: KnownSettings) -> Config:
    config, secrets = load_config(answers.file), secrets_of(answers.config, answers.platforms)
    if secrets_of(config, answers.platforms) != secrets:
        dotenv = dotenv_beside(answers.file)
        raise OperatorError(f"A variable in this shell overrides {dotenv}. Unset {' and '.join(secrets)}.")
    return config


def _say_what_is_next(file: Path, config: Config) -> None:
    try:
        is_found = find_file(None) == file
    except ConfigError:
        is_found = False
    program, named = _as_typed_here(), "" if is_found else f" --config {shlex.quote(str(file))}"
    heading("Next")
    say(f"Start the service:               {program} run{named}")
    url = "" if config.api.listen == locations.DEFAULT_LISTEN else shlex.quote(service_url(config))
    say(f"Then, from another terminal:     {url and f'NODGATE_URL={url} '}{program} exec -- echo hello")
    say(f"Gate a coding agent:             {program} connect claude-code{named}")


def _as_typed_here() -> str:
    """After `make`, the command is in a virtual environment that is not on PATH."""
    script, on_path = Path(sysconfig.get_path("scripts"), "nodgate"), shutil.which("nodgate")
    return "nodgate" if not script.exists() or (on_path and script.samefile(on_path)) else shlex.quote(str(script))


@click.command()
@click.option("--no-send", is_flag=True, help="Send nothing: skips the test card, the private chats and the models.")
@click.option(
    "--watch",
    type=click.IntRange(0, 50),
    default=RIVAL_WATCH_SECONDS,
    show_default=True,
    metavar="SECONDS",
    help="How long to watch for another program that listens as the bot. 0 skips that.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
@config_option
def doctor(no_send: bool, watch: int, as_json: bool, config_path: Path | None) -> None:
    """Check the whole set-up, with or without a running service. Exits 1 if a check fails."""
    findings: list[CheckResult] = []

    def report(finding: CheckResult) -> None:
        findings.append(finding)
        if not as_json:
            _show(finding)

    asyncio.run(examine(config_path, Extent(not no_send, watch), report))
    failures, warnings = (sum(each.status == status for each in findings) for status in ("fail", "warn"))
    if as_json:
        click.echo(json.dumps({"ok": not failures, "checks": [each._asdict() for each in findings]}))
    else:
        click.echo(f"\nFailures: {failures}. Warnings: {warnings}." if failures or warnings else "\nAll is well.")
    sys.exit(1 if failures else 0)


def _show(finding: CheckResult) -> None:
    status = click.style(f"{finding.status.upper():6}", fg=_COLOURS[finding.status])
    lines = _wrapped(f"{finding.check}: {finding.message}")
    if finding.fix:
        lines += _wrapped(finding.fix if finding.status == "note" else f"Fix: {finding.fix}")
    click.echo(status + "\n      ".join(lines))


def _wrapped(text: str) -> list[str]:
    if not sys.stdout.isatty():
        return [visible(text)]
    width = max(40, shutil.get_terminal_size().columns - 6)
    return textwrap.wrap(visible(text), width, break_long_words=False, break_on_hyphens=False)


@click.command()
def demo() -> None:
    """Take a tour in the terminal, on the real gate and a throwaway Redis. Nothing is run, and nothing is kept."""
    configure_logs(Masker(), "error")
    with (
        tempfile.TemporaryDirectory(prefix="nodgate-demo-") as folder,
        StateFolder(Path(folder)) as state,
        contextlib.suppress(KeyboardInterrupt),
    ):
        asyncio.run(_demo(state))


async def _demo(state: StateFolder) -> None:
    async with PrivateRedis(state) as redis:
        await take_tour(redis.url)
