"""Git's configuration is a secret when a credential is really in it. The repositories are made by git itself."""

import os
import subprocess

import pytest

from nodgate.client.asked import prepare
from nodgate.model.call import FileFact

TOKEN = "made-up-0123456789-abcdefghij"
ADDRESS = f"https://me:{TOKEN}@example.com/a.git"
SHOW_REMOTES = [
    "git remote -v",
    "git --no-pager remote --verbose | head",
    "git remote get-url origin",
    "git remote show -n origin",
    "git config remote.origin.url",
    "git config --get remote.origin.url",
    "git ls-remote --get-url",
]
SHOW_ALL = ["git config --list", "git config -l --show-origin", "git config --get-regexp .", "git var -l"]
SHOW_FILE = ["cat .git/config", "cd .git && head config", "cat .git/c*g", "grep -r example ."]
SHOW_NOTHING = ["git remote", "git config user.name", "git config --get user.email", "git status", "git grep a"]
SHOW_NOTHING += ["git config --list --name-only", "ls .git/config", "rg example", "grep -r --exclude-dir=.git a ."]


def git(folder, *words):
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / "none"))
    (folder := tmp_path / "work/app").mkdir(parents=True)
    git(folder, "init")
    git(folder, "config", "user.name", "Me")
    git(folder, "config", "user.email", "me@example.com")
    git(folder, "remote", "add", "origin", "https://example.com/a.git")
    return folder


@pytest.fixture
def confirmed(rule, repository):
    def is_confirmed(tool, arguments, folder):
        asked = prepare(tool, arguments, {"cwd": folder})
        assert TOKEN not in str(asked.files)
        files = {path: FileFact(**fact) for path, fact in asked.files.items()}
        ruling = rule(tool, asked.arguments, files=files, cwd=str(folder))
        return "confirm.sensitive_read" in [ground.id for ground in ruling.grounds]

    def confirmed(calls, folder=repository):
        whole = [("bash", {"command": each}) if isinstance(each, str) else each for each in calls]
        return [each for each, call in zip(calls, whole, strict=True) if is_confirmed(*call, folder)]

    return confirmed


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("remote.origin.url", "git@github.com:a/b.git"),
        ("remote.origin.url", "ssh://git@example.com:22/a.git"),
        ("remote.origin.url", "https://some-organisation-with-a-name@dev.azure.com/a/_git/b"),
        ("user.signingkey", "0123456789ABCDEF"),
        ("core.askpass", "/usr/bin/ssh-askpass"),
        ("credential.helper", "!f() { echo password=$GH_TOKEN; }; f"),
        ("http.proxy", "http://proxy.example.com:3128"),
        ("branch.fix-token.merge", "refs/heads/fix-token"),
    ],
)
def test_settings_with_no_credential_raise_no_card(confirmed, repository, key, value):
    git(repository, "config", key, value)
    assert confirmed(SHOW_REMOTES + SHOW_ALL + SHOW_FILE) == []


@pytest.mark.parametrize("address", [ADDRESS, f"https://{TOKEN}@example.com/a.git"])
def test_a_credential_in_a_remote_is_confirmed_wherever_it_is_printed(confirmed, repository, address):
    git(repository, "remote", "set-url", "origin", address)
    (repository / "t.sh").write_text("git remote -v\n")
    printing = [*SHOW_REMOTES, *SHOW_ALL, *SHOW_FILE, "sh t.sh", ("Read", {"file_path": ".git/config"})]
    writing = ["git config user.name You", "git remote set-url origin https://example.com/a.git"]
    assert confirmed([*printing, *SHOW_NOTHING, *writing, ("Grep", {"output_mode": "content"})]) == printing


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("http.https://example.com/.extraheader", f"AUTHORIZATION: basic {TOKEN}"),
        ("sendemail.smtpPass", TOKEN),
        ("github.token", TOKEN),
        ("http.proxy", f"me:{TOKEN}@example.com:3128"),
        ("credential.helper", f"!f() {{ echo password={TOKEN}; }}; f"),
    ],
)
def test_a_credential_in_another_setting_leaves_the_remotes_alone(confirmed, repository, key, value):
    git(repository, "config", key, value)
    printing = [*SHOW_ALL, *SHOW_FILE, f"git config {key}"]
    assert confirmed(printing + SHOW_REMOTES + SHOW_NOTHING) == printing


@pytest.mark.parametrize("place", [".gitconfig", ".config/git/config", "included", "environment"])
def test_a_credential_is_found_wherever_git_finds_it(confirmed, repository, tmp_path, monkeypatch, place):
    key = f"url.https://me:{TOKEN}@example.com/.insteadOf"
    if place == "environment":
        for name, value in {"COUNT": "1", "KEY_0": key, "VALUE_0": "https://example.com/"}.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    else:
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        git(repository, "config", "--file", tmp_path / place, key, "https://example.com/")
    if place == "included":
        git(repository, "config", "include.path", "../../../included")
        git(repository, "config", "--file", tmp_path / place, "include.path", "included-too")
    assert TOKEN in git(repository, "remote", "-v")
    assert confirmed(["git remote -v"])


def test_the_repository_is_found_from_wherever_git_finds_it(confirmed, repository, tmp_path):
    git(repository, "remote", "set-url", "origin", ADDRESS)
    git(repository, "commit", "--allow-empty", "-m", "a")
    git(repository, "worktree", "add", tmp_path / "tree")
    (repository / "sub").mkdir()
    assert confirmed(["git remote -v"], repository / "sub")
    assert confirmed(["git remote -v"], tmp_path / "tree")
    reaching = ["git -C app remote -v", "cd app && git remote -v", "git --git-dir=app/.git config -l"]
    reaching += ["for d in */; do git -C $d remote -v; done"]
    assert confirmed([*reaching, "git config -l"], repository.parent) == reaching
    (tmp_path / "show.sh").write_text("git -C work -C app remote -v\n")
    chained = ["git -C work -C app remote -v", "cd work && git -C .. -C work -C app config -l", "sh show.sh"]
    assert confirmed([*chained, "git -C work -C . remote -v"], tmp_path) == chained


def test_a_pipe_or_a_loop_among_the_includes_does_not_hang(confirmed, repository):
    os.mkfifo(repository / ".git/pipe")
    with (repository / ".git/config").open("a") as file:
        file.write("[include]\npath = pipe\npath = config\npath = /dev/zero\n")
    assert confirmed(["git config -l"]) == []


@pytest.mark.parametrize(
    "text",
    [
        '[remote "origin"]\nurl = https://me:\\\n{0}@example.com/a.git\n',
        '[remote "origin"]\nurl = https://example.com/a.git?private_token={0}\n',
        '\ufeff[include] path = ../../"a#b"\n',
        '# a \\\n[include] path = "../../a#b"\n',
        '# \0\n[include]\npath = "../../a#b" ; a note\n',
    ],
)
def test_a_credential_is_found_however_git_lets_it_be_written(confirmed, repository, text):
    (repository.parent / "a#b").write_text(f'[remote "origin"]\nurl = {ADDRESS}\n')
    (repository / ".git/config").write_text(text.format(TOKEN))
    assert TOKEN in git(repository, "remote", "-v")
    assert confirmed(["git remote -v"])


def test_neither_an_empty_git_folder_nor_a_long_command_hides_a_credential(confirmed, repository):
    git(repository, "remote", "set-url", "origin", ADDRESS)
    (repository / "sub/.git").mkdir(parents=True)
    assert TOKEN in git(repository / "sub", "remote", "-v")
    assert confirmed(["git remote -v"], repository / "sub")
    late = [f"echo{' a' * 1100}; {command}" for command in ("git remote -v", "grep -r example .")]
    assert confirmed(late) == late


def test_too_many_includes_are_taken_for_a_credential(confirmed, repository):
    with (repository / ".git/config").open("a") as file:
        file.write("[include]\n" + "path = none\n" * 2000)
    assert confirmed(["git remote -v"])
