import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from nodgate import locations
from nodgate_bot.agents.notes import note_heard_from
from nodgate_bot.cli.group import nodgate
from nodgate_bot.errors import OperatorError
from nodgate_bot.setup import interview
from nodgate_bot.setup.installing import units
from tests.deploy import systemctl
from tests.loopback.service import Service


@pytest.fixture
def stubs(tmp_path, monkeypatch):
    """An ordinary user's shell, whoever runs the tests."""
    systemctl.install(folder := tmp_path / "stubs")
    for name in list(os.environ):
        if name.upper().startswith(("XDG_", "NODGATE_", "REDIS_")) or name.upper().endswith(("_TOKEN", "_PROXY")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() or 61001)
    monkeypatch.setattr(units, "SYSTEM_FILE", tmp_path / "system.service")
    monkeypatch.chdir(tmp_path)
    yield folder
    systemctl.stop(folder / "pid")


def said(*words):
    result = CliRunner().invoke(nodgate, ["service", *words], catch_exceptions=False)
    return result.exit_code, result.output


def test_a_user_unit_starts_the_service_and_says_what_it_leaves_open(tmp_path, stubs, monkeypatch):
    service = Service(tmp_path / 'my "100%" $HOME')
    assert "Run `nodgate init`" in said("install")[1]
    assert said("token", "codex") == (1, "That needs root. Run it with sudo.\n")
    with monkeypatch.context() as shell:
        shell.setenv("TELEGRAM_BOT_TOKEN", "1:made-up")
        assert "sets TELEGRAM_BOT_TOKEN" in said("install", "--config", service.config_file)[1]
    with monkeypatch.context() as shell:
        shell.setenv("PATH", str(tmp_path))
        shell.setattr("nodgate_bot.setup.installing.steps.find_server", str)
        assert "needs a running systemd" in said("install", "--config", service.config_file)[1]
    assert not units.user_file().exists()

    status, text = said("install", "--config", service.config_file)
    assert (status, "does not protect against" in text) == (0, True), text
    assert service.ask()["decision"] == "pending"
    assert "--user enable nodgate.service" in (stubs / "calls").read_text()
    with pytest.raises(OperatorError, match="Another program answers"):
        units.start(service.url)
    assert said("uninstall")[0] == 0
    assert not units.user_file().exists()
    with pytest.raises(OSError, match="refused"):
        service.ask()
    assert said("uninstall")[0] == 1


@pytest.mark.parametrize(("answer", "program"), [("", None), ("login", sys.executable), ("boot", "sudo")])
def test_init_offers_it(tmp_path, stubs, monkeypatch, answer, program):
    file, ran = tmp_path / ".config/nodgate/nodgate.yaml", []
    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setattr(subprocess, "run", lambda words, **_: ran.append(words) or subprocess.CompletedProcess([], 0))
    offer = click.Command("init", callback=lambda: interview.offer_service(file, "nodgate", True))
    assert CliRunner().invoke(offer, input=f"{answer}\n").exit_code == 0
    installs = [words[0] for words in ran if words[-4:] == ["service", "install", "--config", str(file)]]
    assert installs == ([program] if program else [])


def test_init_gives_sudo_no_code_that_an_agent_could_have_changed(tmp_path, stubs, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    packages.chmod(0o777)
    monkeypatch.syspath_prepend(packages)
    note_heard_from("codex")
    ran = []
    monkeypatch.setattr(shutil, "which", str)
    monkeypatch.setattr(subprocess, "run", lambda words, **_: ran.append(words) or subprocess.CompletedProcess([], 0))
    file = tmp_path / ".config/nodgate/nodgate.yaml"
    offer = click.Command("init", callback=lambda: interview.offer_service(file, "nodgate", True))
    monkeypatch.setenv("XDG_STATE_HOME", state := str(Path(locations.state_folder()).parent))
    said = str(CliRunner().invoke(offer, input="boot\n").exception)
    assert "is not to be run as root" in said
    # Its commands load nothing from the working folder, and keep the extras and the folders that are in use.
    for part in (" -I -m venv ", "'nodgate[aiogram,assistant,slack] @ URL'", "For URL", f"XDG_STATE_HOME={state} "):
        assert part in said
    assert [words for words in ran if words[0] == "sudo"] == []


@pytest.mark.root
@pytest.mark.timeout(600)
def test_a_second_user_can_ask_and_reach_no_secret(tmp_path):
    assert os.geteuid() == 0, "This needs root: run `make test-root`."
    mounts = []
    for name in ("etc", "opt", "var/lib", "var/tmp"):
        (tmp_path / name).mkdir(0o755, parents=True)
        mounts += ["--bind", tmp_path / name, f"/{name}"]
    (tmp_path / "etc/scratch").touch()
    (tmp_path / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\nann:x:61001:61001::/var/lib/ann:/bin/sh\n")
    (tmp_path / "etc/group").write_text("root:x:0:\nann:x:61001:\n")
    shutil.copy("/etc/ld.so.cache", tmp_path / "etc")
    sandbox = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *mounts, "--cap-add", "ALL"]
    sandbox += ["--unshare-net", "--unshare-pid", "--die-with-parent"]
    try:
        scenario = [sys.executable, "-m", "tests.deploy.separate_user"]
        env = {"PATH": os.environ["PATH"], "TMPDIR": "/var/tmp"}
        subprocess.run([*sandbox, *scenario], cwd=Path(__file__).parents[2], env=env, check=True)
    finally:
        shutil.rmtree(tmp_path / "opt")
