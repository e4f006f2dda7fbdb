"""An approval covers what a script held when it was asked about, whichever way the call came in."""

import asyncio
import json
import os
import subprocess

import pytest

import nodgate
from nodgate.client import facts
from tests.client.rig import finish, start
from tests.gate.mcp.rig import Wire, text_of

CHANGED = "changed while the call waited"
UNATTENDED = {"unattended": True, "risk": "dangerous"}


class Project:
    """Each way in runs `job.sh` if it may, and gives what its caller is told."""

    def __init__(self, folder, service, gate):
        self.folder, self.gate, self.env = folder, gate, service.client_env | {"HOME": str(folder)}
        self.script = self.write("job.sh", "first")

    def write(self, name, word):
        (script := self.folder / name).write_text(f"#!/bin/sh\necho {word} >> marker\n")
        script.chmod(0o755)
        return script

    @property
    def marks(self):
        return [word for marker in self.folder.glob("marker") for word in marker.read_text().split()]

    def run(self, command="sh job.sh"):
        subprocess.run(command, shell=True, cwd=self.folder, check=True)

    def guarded(self, command="sh job.sh", **options):
        try:
            return self.gate.guard(self.run, tool="bash", cwd=self.folder, **options)(command)
        except nodgate.Denied as denied:
            return f"{denied.verdict.reason}: {denied}"

    def with_its_own_facts(self):
        kept = {}
        return self.guarded(files=lambda: kept.update(facts.gather({"command": "sh job.sh"}, str(self.folder))) or kept)

    def checked(self):
        verdict = asyncio.run(self.gate.check("bash", {"command": "sh job.sh"}, cwd=str(self.folder)))
        return self.run() if verdict else verdict.message

    def hooked(self):
        event = {"tool_name": "Bash", "tool_input": {"command": "sh job.sh"}}
        status, _, told = finish(start("hook", "claude-code", env=self.env), json.dumps(event))
        return told if status else self.run()

    def proxied(self):
        wire = Wire(self.folder / "proxy", self.env, "--cwd", str(self.folder))
        try:
            wire.call(1, "run_command", {"command": "sh job.sh"})
            told = text_of(wire.read())
            return self.run() if wire.runs() else told
        finally:
            wire.leave()

    def executed(self, *words):
        return finish(start("exec", "-q", *words, env=self.env))[2]

    def found_by_path(self, *before):
        (programs := self.folder / "bin").mkdir()
        (programs / "job").symlink_to(self.script)
        self.env["PATH"] = os.pathsep.join([str(programs), self.env["PATH"]])
        return self.executed(*before, "job")


WAYS_IN = {
    "guard": Project.guarded,
    "the caller's own facts": Project.with_its_own_facts,
    "async check": Project.checked,
    "hook": Project.hooked,
    "proxy": Project.proxied,
    "exec sh": lambda project: project.executed("sh", "job.sh"),
    "exec by name": lambda project: project.executed("./job.sh"),
    "exec by PATH": Project.found_by_path,
    "exec by env and PATH": lambda project: project.found_by_path("env", "A=1"),
}


@pytest.fixture
def project(tmp_path, service, gate):
    return Project(tmp_path, service, gate)


@pytest.fixture
def approve_after(service, threads):
    """Gives what the caller is told, and the result on the card."""

    def approve_after(meanwhile, ask, *arguments):
        asking = threads.submit(ask, *arguments)
        card = service.next_card()["id"]
        meanwhile()
        service.settle(card)
        return asking.result(), service.card(card)["result"]

    return approve_after


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_rewritten_script_does_not_run(project, approve_after, way):
    told, result = approve_after(lambda: project.write("job.sh", "other"), WAYS_IN[way], project)
    assert (CHANGED in told, project.marks) == (True, [])
    assert (result["ok"], CHANGED in result["summary"]) == (False, True)


@pytest.mark.parametrize("change", ["appears", "vanishes", "is relinked"])
def test_a_script_that_is_another_file_does_not_run(project, approve_after, change):
    def meanwhile():
        project.script.unlink(missing_ok=True)
        if change == "appears":
            project.write("job.sh", "first")
        elif change == "is relinked":
            project.script.symlink_to(project.write("twin.sh", "first"))

    if change == "appears":
        project.script.unlink()
    told, _ = approve_after(meanwhile, project.guarded)
    assert (told.partition(":")[0], project.marks) == ("tool_script_changed", [])


def test_saving_the_same_text_or_changing_a_data_file_stops_nothing(project, approve_after):
    def meanwhile():
        project.script.unlink()
        project.write("job.sh", "first")
        project.write("notes.txt", "other")

    project.write("notes.txt", "first")
    _, result = approve_after(meanwhile, project.guarded, "cat notes.txt && sh job.sh")
    assert (project.marks, result["ok"]) == (["first"], True)


def test_scripts_that_cannot_be_checked_are_not_said_to_have_changed(project, approve_after):
    told, result = approve_after(lambda: None, project.guarded, f"for f in job{'{,.sh}' * 11}; do sh $f; done")
    assert (CHANGED in told, "too many to check" in result["summary"], project.marks) == (False, True, [])


def test_an_unattended_approval_is_for_the_content_that_left_the_card(project, service):
    project.executed("--unattended", "./job.sh")
    service.settle(service.next_card()["id"])
    for word in ("other", "first"):
        project.write("job.sh", word)
        project.executed("--unattended", "./job.sh")
    assert project.marks == ["first"]


@pytest.mark.parametrize(
    ("before", "meanwhile", "after"),
    [("old\n", "old\n", "new\n"), ("old\n", "a person's work\n", "a person's work\n"), (None, "theirs\n", "theirs\n")],
)
def test_a_write_runs_only_over_what_its_diff_was_drawn_from(project, approve_after, before, meanwhile, after):
    def write(path, content):
        file.write_text(content)

    def guarded():
        try:
            return project.gate.guard(write, tool="write_file", cwd=project.folder)("a.txt", "new\n")
        except nodgate.Denied as denied:
            return str(denied)

    file = project.folder / "a.txt"
    if before:
        file.write_text(before)
    told, _ = approve_after(lambda: file.write_text(meanwhile), guarded)
    assert (file.read_text(), f"The file a.txt {CHANGED}" in str(told)) == (after, before != meanwhile)


def test_a_rewritten_task_does_not_run(project, approve_after):
    (makefile := project.folder / "Makefile").write_text("job:\n\techo first >> marker\n")
    told, _ = approve_after(lambda: makefile.write_text("job:\n\techo other >> marker\n"), project.guarded, "make job")
    assert (CHANGED in told, project.marks) == (True, [])


def test_a_rewritten_task_cannot_spend_an_earlier_approval(project, service):
    def verdict(word):
        (project.folder / "Makefile").write_text(f"job:\n\techo {word} >> marker\n")
        return project.gate.check_sync("bash", {"command": "make job"}, cwd=project.folder, **UNATTENDED)

    service.settle(verdict("first").card_id)
    assert [verdict(word).allowed for word in ("other", "first")] == [False, True]
