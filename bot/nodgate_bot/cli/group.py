"""The table of commands. A command's module is imported only when that command runs."""

import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from nodgate_bot.cli import WITHOUT_CLICK, run_without_click
from nodgate_bot.errors import OperatorError

COMMANDS = {
    "init": "Set up a bot, its owner and a configuration, and get a first card.",
    "run": "Run the service: the bots and the HTTP API.",
    "service": "Start the service at boot or login. With sudo, as a separate user.",
    "reload": "Apply the configuration to the running service, with no restart.",
    "demo": "Take a tour in the terminal, with no bot token.",
    "exec": "Ask a person, then run a command.",
    "connect": "Put the gate in front of Claude Code, Codex, Gemini CLI or opencode.",
    "hook": "Gate one tool call of a coding agent, which runs this itself.",
    "mcp": "Put the gate in front of an MCP server.",
    "chat": "Talk to the assistant in this terminal.",
    "doctor": "Check the whole set-up, and say how to mend it.",
    "explain": "Say what the gate would do with a call, and why.",
    "rules": "Test the rules, or replay the trail under them.",
    "pending": "List the cards that wait, or show one whole.",
    "approve": "Approve a card.",
    "deny": "Deny a card.",
    "audit": "Search the audit trail.",
    "report": "Export a month's decisions, with totals by tool, team and person.",
    "allow": "List, revoke and export grants.",
    "stop": "Turn the emergency stop on or off.",
    "backup": "Write a backup of Redis, while the service runs or not.",
    "restore": "Bring a backup back, so that no approval in it can run again.",
    "token": "Make API tokens.",
    "config": "Check the configuration, or print its schema.",
}
# Each command is the function of its name in one module of this package: this one, or else its namesake.
_MODULES = {
    **dict.fromkeys(("init", "doctor", "demo"), "setup"),
    **dict.fromkeys(("pending", "approve", "deny"), "remote.cards"),
    **dict.fromkeys(("stop", "allow"), "remote.controls"),
    **dict.fromkeys(("audit", "report"), "remote.audit"),
    "restore": "backup",
    "token": "config",
}


def _loaded(name: str) -> click.Command:
    """What is imported stays, so the collector need not search it, now or at the exit."""
    gc.disable()
    try:
        command: click.Command = getattr(import_module(f"{__package__}.{_MODULES.get(name, name)}"), name)
        gc.freeze()
    finally:
        gc.enable()
    return command


def _own_or_the_groups(context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    """`nodgate --config FILE run` means the same as `nodgate run --config FILE`."""
    return path or context.find_root().params.get("config_path")


config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path, readable=False),
    callback=_own_or_the_groups,
    metavar="FILE",
    help="The configuration file. By default $NODGATE_CONFIG, or nodgate.yaml here or in ~/.config/nodgate.",
)


class _OwnParser(click.Command):
    """Reached only when one of the group's options comes before the command's name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        run_without_click(str(self.name), args)
        return []


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in WITHOUT_CLICK:
            return _OwnParser(cmd_name)
        return _loaded(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OperatorError as error:
            click.echo(error, err=True)
            sys.exit(1)


# click suggests a name from `commands` when one is misspelt.
@click.group(
    cls=_LazyGroup,
    commands=list(map(click.Command, COMMANDS)),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="nodgate", message="nodgate %(version)s")
@config_option
def nodgate(config_path: Path | None) -> None:
    """A person's approval in front of whatever risky thing an AI agent or a chat command wants to do."""
