"""Installing and uninstalling, as root and as a user. Each yields what it has done, and raises OSError."""

import os
import pwd
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from nodgate_adapters.web.settings import digest_of
from nodgate_bot.config import Config, load_config
from nodgate_bot.config.editing import edited
from nodgate_bot.config.loading import environment_variables
from nodgate_bot.errors import OperatorError
from nodgate_bot.service.control import ask_service
from nodgate_bot.service.redis.binary import find_server
from nodgate_bot.service.state_folder import is_held, new_token
from nodgate_bot.setup.answers import write_together
from nodgate_bot.setup.checks import service_url
from nodgate_bot.setup.connecting import MODE
from nodgate_bot.setup.installing import code, moving, units
from nodgate_bot.setup.installing.homes import Home

USER = "nodgate"
_HOME = Path("/var/lib/nodgate")
_SYSUSERS_FILE = Path("/etc/sysusers.d/nodgate.conf")


def install_for_user(config_path: Path | None) -> Iterator[str]:
    _require_no_variables()
    if units.SYSTEM_FILE.exists():
        raise OperatorError(f"nodgate is installed for the whole system, by {units.SYSTEM_FILE}. Nothing was changed.")
    config, file = load_config(config_path), units.user_file()
    if not config.file:
        raise OperatorError("There is no configuration. Run `nodgate init`, or name the file with --config.")
    if not config.redis.url:
        find_server()
    text = units.user_unit(config.file)
    units.require_systemd()
    if file.exists():
        units.systemctl("stop", units.NAME)
    if is_held(config.state_dir):
        raise OperatorError(f"nodgate is running on {config.state_dir}. Stop it first.")
    for backup in write_together({file: text}).values():
        yield f"The earlier unit is kept as {backup}."
    units.start(service_url(config))
    yield f"nodgate runs at {service_url(config)}, and starts when you log in. Its unit is {file}."
    yield "To have it start at boot and outlast your logout: loginctl enable-linger"
    yield (
        "\nIt runs as you, so it does not protect against an agent that has your shell. Such an agent can read the "
        "bots' tokens, reach Redis, change the configuration or stop the service, and so approve its own calls.\n"
        "For a separate user: `nodgate service uninstall`, then `sudo nodgate service install`."
    )


def uninstall_for_user() -> Iterator[str]:
    if not (file := units.user_file()).exists():
        advice = f" The system's takes `sudo {code.PROGRAM} service uninstall`." if units.SYSTEM_FILE.exists() else ""
        raise OperatorError(f"You have no unit at {file}.{advice}")
    units.remove(file)
    yield f"Stopped nodgate and removed {file}. The configuration and the state are where they were."


def install_for_system(caller: Home) -> Iterator[str]:
    _require_no_variables()
    units.require_systemd()
    if caller.has_run_an_agent and (problem := code.exposure()):
        raise OperatorError(f"{code.advice_on_exposure(problem)}\nNothing was changed.")
    if (caller.config_folder.parent / "systemd/user" / units.NAME).exists():
        raise OperatorError(f"{caller.name} has a unit of their own. First run `nodgate service uninstall`, no sudo.")
    moving.require_stopped(caller)
    moving.require_movable(caller)
    if not (caller.is_configured or (_has_user() and _service().is_configured)):
        raise OperatorError(
            f"There is no {caller.config_file}. Run `nodgate init` as {caller.name}, or name another user with --user."
        )
    _require_closed_redis((caller if caller.is_configured else _service()).config())
    service = _made_user()
    moving.require_no_rival(caller, service)
    has_new_code = code.prepare(service)
    if units.SYSTEM_FILE.exists():
        units.systemctl("stop", units.NAME)
    moving.require_stopped(service)
    if has_new_code:
        code.put_in_place()
        yield f"Copied nodgate to {code.FOLDER}, where only root can change it. To upgrade, install again."
    yield from moving.move(caller, service)
    # Only now is it out of the agents' reach.
    _require_closed_redis(config := service.config())
    yield from _write_public(units.SYSTEM_FILE, units.shipped(units.NAME))
    units.start(service_url(config))
    # The same on both sides, so that the caller's hooks, cards and grants go on under the name `local`.
    caller.put_text(caller.token_file, service.text(service.token_file))
    yield f"nodgate runs at {service_url(config)} as the user {USER}, and starts at boot."
    yield f"{caller.name} has a token that can ask and never answer, in {caller.token_file}."
    if approving := [name for name, token in config.api.tokens.items() if "ops:approve" in token.scopes]:
        yield f"These tokens can still approve: {', '.join(approving)}. Replace any that {caller.name} could read."
    yield (
        f"\nConnect a coding agent:    sudo {code.PROGRAM} service token AGENT\n"
        f"Change the settings:       sudoedit {service.config_file}, then sudo systemctl reload nodgate\n"
        f"Check it:                  sudo -Hu {USER} {code.PROGRAM} doctor --config {service.config_file}\n"
        f"Undo all this:             sudo {code.PROGRAM} service uninstall\n\n"
        "An agent that is root, or has sudo without a password or the Docker socket, can still reach everything.\n"
        "If one has had your shell before now, read the settings, which it could change, and replace the bots' tokens"
        f"{' and the password of Redis' if config.redis.url else ''}."
    )
    if config.assistant.chat_model:
        yield "The unit leaves no room for the assistant's shell, and hides home folders from its tools."


def uninstall_for_system(caller: Home) -> Iterator[str]:
    _require_no_variables()
    if not (_has_user() and (units.SYSTEM_FILE.exists() or _service().is_configured or code.FOLDER.exists())):
        raise OperatorError("nodgate is not installed for the system. A user's own unit is removed without sudo.")
    service = _service()
    moving.require_stopped(caller)
    moving.require_movable(service)
    moving.require_apart(caller)
    moving.require_no_rival(service, caller)
    units.remove(units.SYSTEM_FILE)
    moving.require_stopped(service)
    if service.is_configured or caller.is_configured:
        yield from moving.move(service, caller)
    _SYSUSERS_FILE.unlink(missing_ok=True)
    if code.remove():
        yield f"Removed {code.FOLDER}."
    yield f"The service is stopped, and its unit is gone. {caller.name} can start it with `nodgate run`."
    yield f"The user {USER} and {service.path} remain. `userdel --remove {USER}` removes them."


def give_token(caller: Home, agent: str) -> Iterator[str]:
    """What `connect` would do itself, if the configuration were still the caller's."""
    _require_no_variables()
    if not (_has_user() and (service := _service()).is_configured):
        raise OperatorError(f"nodgate is not installed for the system, so `nodgate connect {agent}` needs no help.")
    config, file = service.config(), caller.config_folder / moving.AGENTS / f"{agent}.token"
    entry = config.api.tokens.get(agent)
    if entry and (entry.digest != digest_of(caller.text(file).strip()) or entry.scopes != ("calls",)):
        raise OperatorError(
            f"{service.config_file} has a token named {agent} that is not the one in {file}, or can do more than "
            "ask. Rename or remove it. Nothing was changed."
        )
    if not entry:
        token = new_token()
        line = {"token_sha256": digest_of(token), "scopes": ["calls"], "permission_mode": MODE}
        text = edited(service.text(service.config_file), {f"api.tokens.{agent}": line})
        service.config(text)
        caller.put_text(file, f"{token}\n")
        service.put_text(service.config_file, text)
    if service.is_running:
        with service.rights():
            if refusal := ask_service(service.state_folder, "reload").refusal:
                raise OperatorError(f"The token is written, but the running service has not taken it. {refusal}")
    command = shlex.join(["nodgate", "connect", agent, "--url", service_url(config), "--token-file", str(file)])
    yield f"The token `{agent}` can ask and never answer. Now, as {caller.name}:\n\n  {command}"


def _require_no_variables() -> None:
    if names := environment_variables(os.environ):
        raise OperatorError(
            f"This shell sets {', '.join(names)}, which the service would not see. Move that to the .env beside the "
            "configuration, and out of your shell's files. Nothing was changed."
        )


def _require_closed_redis(config: Config) -> None:
    if config.redis.url:
        if not config.redis.passwords():
            raise OperatorError(
                "redis.url has no password, so an agent could write its own approvals there. Give that Redis one, "
                "or remove redis.url to use the private one. The service was not started."
            )
        return
    server = shutil.which("redis-server", path=code.SYSTEM_PATH) or shutil.which("valkey-server", path=code.SYSTEM_PATH)
    if problem := code.weakness(Path(server)) if server else "the system's folders have none":
        raise OperatorError(
            f"The service needs a redis-server or valkey-server that only root can change, and {problem}. "
            "Install one from your system's packages. The service was not started."
        )


def _has_user() -> bool:
    try:
        return bool(pwd.getpwnam(USER))
    except KeyError:
        return False


def _service() -> Home:
    service = Home(USER, {})
    if service.path != _HOME or not service.uid:
        raise OperatorError(f"A user named {USER} exists, and is root or has a home other than {_HOME}. Rename it.")
    return service


def _made_user() -> Home:
    _write_public(_SYSUSERS_FILE, units.shipped("nodgate.sysusers"))
    units.run("systemd-sysusers", str(_SYSUSERS_FILE))
    service = _service()
    _HOME.mkdir(mode=0o700, exist_ok=True)
    os.chown(_HOME, service.uid, service.gid)
    _HOME.chmod(0o700)
    return service


def _write_public(file: Path, text: str) -> list[str]:
    file.parent.mkdir(parents=True, exist_ok=True)
    backups = write_together({file: text})
    file.chmod(0o644)
    return [f"The earlier {file.name} is kept as {backup}." for backup in backups.values()]
