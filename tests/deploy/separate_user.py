"""The life of a system install. `test_service.py` runs it as root, with a scratch /etc, /opt and /var/lib."""

import asyncio
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from nodgate_bot.config.yaml_text import ConfigError
from nodgate_bot.setup.installing.homes import Home
from tests.deploy import systemctl
from tests.loopback.platform import eventually
from tests.loopback.service import NODGATE, Service
from tests.loopback.stage import settings_for
from tests.loopback.telegram import Telegram

ANN, UID = Path("/var/lib/ann"), 61001
CONFIG, STATE, THEIRS = ANN / ".config/nodgate", ANN / ".local/state/nodgate", Path("/var/lib/nodgate")
INSTALLED, STUBS = "/opt/nodgate/bin/nodgate", Path("/var/lib/stubs")


async def run(*command, **how):
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, cwd="/", **how)
    print("$", *command, f"\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode, done.stdout + done.stderr


def sudo(*words, program=NODGATE):
    return run(*program, "service", *words, env={"PATH": f"{STUBS}:/usr/bin:/bin", "SUDO_USER": "ann", "HOME": "/"})


def as_ann(*command):
    return run(*command, user=UID, group=UID, extra_groups=[], env={"PATH": "/usr/bin:/bin", "HOME": str(ANN)})


async def refused(cause, *words, **how):
    status, said = await sudo(*words, **how)
    assert (status, cause in said) == (1, True), said


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


async def main(chat):
    assert Path("/etc/scratch").exists()
    systemctl.install(STUBS)
    settings = settings_for(chat)
    secret = settings["telegram"].pop("token")
    service = Service(CONFIG, **settings)
    api, service.env["HOME"], service.log_file = service.aio, str(ANN), STUBS / "before.log"
    (CONFIG / ".env").write_text(f"TELEGRAM_BOT_TOKEN={secret}\n")
    (CONFIG / ".env.bak").write_text(f"TELEGRAM_BOT_TOKEN={secret}\n")
    STATE.mkdir(0o700, parents=True)
    (STATE / "hooks").mkdir()
    (STATE / "hooks/tainted").touch()
    await api.start()
    token = (STATE / "local-token").read_text().strip()
    card = (await api.ask(token=token))["card_id"]
    [shown] = await eventually(lambda: chat.messages(chat.owner, card), "the card")
    await run("chown", "-R", f"{UID}:{UID}", ANN)
    await refused("is running", "install")
    assert await api.stop() == 0
    await run("chown", "-R", f"{UID}:{UID}", ANN)

    (CONFIG / "allow_tool").symlink_to("/etc/scratch")
    await refused("is a link", "install")
    (CONFIG / "allow_tool").unlink()
    # Root must not read this for her, and so quote it.
    Path("/etc/secret").write_text("NODGATE_ROOTS__SECRET=1\n")
    Path("/etc/secret").chmod(0o600)
    (CONFIG / ".env").rename(CONFIG / ".env.init")
    (CONFIG / ".env").symlink_to("/etc/secret")
    with pytest.raises(ConfigError, match="Permission denied"):
        Home("ann", {}).config()
    (CONFIG / ".env").unlink()
    await as_ann("cp", CONFIG / ".env.init", CONFIG / ".env")
    sound = service.config_file.read_text()
    for line, cause in (("redis: {url: 'redis://127.0.0.1:1'}", "no password"), ("state_dir: x", "sets state_dir")):
        service.config_file.write_text(f"{sound}{line}\n")
        await refused(cause, "install")
    service.config_file.write_text(sound)

    # The copy fails half way, at a file that root could read and ann cannot.
    (STATE / "zz").write_text("late")
    (STATE / "zz").chmod(0o600)
    before = files_of(ANN)
    await refused("zz: Permission denied", "install")
    assert files_of(ANN) == before
    assert (THEIRS / ".local/state/nodgate/appendonlydir").exists()
    os.chown(STATE / "zz", UID, UID)
    status, said = await sudo("install", program=[INSTALLED])
    assert (status, "service token AGENT" in said) == (0, True), (STUBS / "journal").read_text()
    assert "These tokens can still approve" in said

    assert {str(path.relative_to(STATE)) for path in files_of(ANN)} == {"format", "local-token", "hooks/tainted"}
    assert (await chat.press(chat.owner, shown, "Approve")).startswith("Approved")
    assert (await api.ask(token=token))["decision"] == "allow"
    asking = asyncio.create_task(ask(service))
    [shown] = await eventually(lambda: chat.messages(chat.owner, "second-user"), "ann's card", 60)
    await chat.press(chat.owner, shown, "Approve")
    assert (await asking)[0] == 0
    assert service.request("GET", "/v1/cards", token=token)[0] == 403
    socket = THEIRS / ".local/state/nodgate/redis.sock"
    assert (await run("redis-cli", "-s", socket, "ping"))[1] == "PONG\n"
    assert secret in (THEIRS / ".config/nodgate/.env").read_text()
    for command in (
        ("redis-cli", "-s", socket, "ping"),
        ("cat", THEIRS / ".config/nodgate/.env"),
        ("cat", f"/proc/{(STUBS / 'pid').read_text()}/environ"),
    ):
        assert "Permission denied" in (await as_ann(*command))[1]
    assert await as_ann("find", "-L", "/opt", "/etc", "-writable") == (0, "")
    _, path = await as_ann("/opt/nodgate/bin/python", "-I", "-c", "import sys; print(*sys.path)")
    assert all(each.startswith(("/opt/nodgate/", "/usr/")) for each in path.split())

    status, said = await sudo("token", "codex", program=[INSTALLED])
    status, said = await as_ann(INSTALLED, *shlex.split(said.splitlines()[-1])[1:])
    assert (status, "and passed" in said) == (0, True)
    own = (CONFIG / "agents/codex.token").read_text().strip()
    card = (await api.ask("wipe_disk", token=own))["card_id"]
    assert "codex" in json.dumps(await api.card(card))
    _, said = await as_ann(INSTALLED, "doctor", "--no-send")
    assert ("installed for the system" in said, "codex:" in said, "nodgate init" in said) == (True, True, False)

    # Now that an agent has run, root takes no code from where it could write.
    await as_ann("mkdir", "-p", STATE / "heard", ANN / "site-packages")
    await refused("not to be run as root", "install", program=["env", f"PYTHONPATH={ANN}/site-packages", *NODGATE])
    Path("/opt/nodgate/bin/nodgate").chmod(0o777)
    await refused("would protect nothing", "install", program=[INSTALLED])
    Path("/opt/nodgate/bin/nodgate").chmod(0o755)
    service.config_file.write_text("{}")
    await refused("Both", "uninstall")
    service.config_file.unlink()
    assert (await sudo("install", program=[INSTALLED]))[0] == 0

    assert (await sudo("uninstall", program=[INSTALLED]))[0] == 0
    assert [*Path("/opt").iterdir(), *Path("/etc/systemd/system").iterdir()] == []
    assert {path.stat().st_uid for path in ANN.rglob("*")} == {UID}
    await api.start()
    assert (await api.card(card))["status"] == "pending"
    assert (await api.ask("wipe_disk", token=own))["card_id"] == card
    await api.stop()


def ask(service):
    return as_ann("env", f"NODGATE_URL={service.url}", INSTALLED, "exec", "--", "touch", ANN / "second-user")


async def with_chat():
    async with Telegram() as chat:
        await main(chat)


if __name__ == "__main__":
    sys.exit(asyncio.run(with_chat()))
