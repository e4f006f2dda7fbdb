"""`nodgate connect`."""

from pathlib import Path

import click

from nodgate_bot.agents.agent_hook import AgentHook
from nodgate_bot.agents.hosts import HOSTS
from nodgate_bot.cli.group import config_option
from nodgate_bot.errors import OperatorError
from nodgate_bot.setup import connecting


@click.command()
@click.argument("agent", type=click.Choice(list(HOSTS)))
@click.option("--remove", is_flag=True, help="Take the hook and the token away again.")
@click.option("--taint", "taints", metavar="GLOB", multiple=True, help="Tools whose results count as outside content.")
@click.option("--url", help="A service that runs elsewhere, or as another user. Needs --token-file.")
@click.option("--token-file", type=click.Path(path_type=Path), help="Holds a `calls` token of that service.")
@config_option
def connect(
    agent: str,
    remove: bool,
    taints: tuple[str, ...],
    url: str | None,
    token_file: Path | None,
    config_path: Path | None,
) -> None:
    """Put a coding agent behind the gate: install its hook, give it a token, and try a call."""
    if bool(url) != bool(token_file):
        raise click.UsageError("--url and --token-file go together.")
    if (remove and (taints or url)) or (url and config_path):
        raise click.UsageError("--remove takes only --config, and --url goes without it.")
    hook = AgentHook(agent)
    elsewhere = connecting.Elsewhere(url, token_file) if url and token_file else None
    if remove:
        click.echo("\n".join(connecting.remove(hook, config_path)))
        return
    for line in connecting.connect(hook, config_path, elsewhere, taints):
        click.echo(line)
    left = _left_to_do(hook)
    if not (cause := hook.try_a_call()):
        click.echo("A test call went through the hook to the service, and passed.")
    elif hook.found_no_service(cause):
        left.insert(0, "Start the service, and run `nodgate doctor` for a test call. Until then every call is blocked.")
    else:
        raise OperatorError(f"The hook is installed, but it blocked a test call, and will block the agent's.\n{cause}")
    if left:
        click.echo("\nLeft to do:\n" + "\n".join(f"  - {each}" for each in left))
    click.echo(
        f"\nTo leave it working, start it anew in a project:\n\n  {hook.installation.start}\n\n"
        f"{hook.installation.sandbox}\n"
        "An agent that edits files and runs tests can run anything inside its sandbox, with no card."
    )


def _left_to_do(hook: AgentHook) -> list[str]:
    installation = hook.installation
    turned_off = installation.turned_off(Path.cwd(), hook.commands())
    left = [*(f"{flaw.problem} {flaw.fix}" for flaw in turned_off), *installation.left_to_do]
    if hook.others_before_a_tool():
        left.append(f"See that your other {hook.host.before_event} hooks change no call: its card would not show it.")
    return left
