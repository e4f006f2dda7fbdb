"""How many cards the `project` mode raises on recorded calls of coding agents. Runs none of their commands.

python -m benchmarks.agent_calls CALLS.jsonl

Each line is one run: {"source", "cwd", "calls": [{"tool", "arguments"}]}. A recording has no files, so each run gets an
empty repository in a scratch home, with a harmless text for each task and shell script that it starts. A Python
script has the text that the run gave it, or none.
"""

import argparse
import contextlib
import json
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from nodgate.client.asked import prepare
from nodgate.model.call import Call, PermissionMode
from nodgate.model.identity import API
from nodgate.model.scene import Scene, SceneKind, Sender, Trust
from nodgate.policy import Host, Policy
from nodgate.policy.grounds import Action
from nodgate.settings import GateSettings
from nodgate_bot.agents.hosts import HOSTS

TARGET, HARMLESS = 3, "echo done"
AGENT = HOSTS["claude-code"]
HOME = re.compile(r"/(?:home|Users)/[\w.-]+")
TASK = re.compile(r"\b(mise run|make|just|(?:npm|pnpm|yarn|bun) run|npm(?= test)|pnpm|yarn) ([a-z][\w:-]*)")
SCRIPT = re.compile(r"(?:^|[;&|] *|\b(?:ba)?sh )((?:\./?)?\w[\w/-]*\.sh)\b", re.MULTILINE)
WRITTEN = re.compile(r"^cat (?:> ?(\w[\w/.-]*) )?<< ?'(\w+)'(?: > ?(\w[\w/.-]*))?\n(.*?)^\2$", re.MULTILINE | re.DOTALL)
MOVE = re.compile(r"\bcd ([\w./-]+)")
# Written apart from the policy, to check it: pushes, deploys and writes to a service.
OUTWARD_COMMAND = re.compile(
    r"(?:^|[;&|(] *)(?:git (?:-C \S+ )?push|(?:npm|cargo|docker) (?:publish|push)|\S*deploy|(?:\S+ run|make) deploy"
    r"|gh \w+ (?:create|edit|comment|merge|close|reopen|review|ready|delete|rerun|run|cancel|upload)\b"
    r"|gh api (?!graphql)[^|;&]*(?:-X|--method) ?(?:POST|PUT|PATCH|DELETE)|gh api graphql[^|;&]*mutation"
    r"|gh api (?!graphql|[^|;&]*GET)[^|;&]* -[fF] |curl [^|;&]*(?: -d | --data|-X ?(?:POST|PUT|PATCH|DELETE)))",
    re.MULTILINE,
)
OUTWARD_TOOL = re.compile(r"mcp__.*_(?:create|update|delete|save|add|send|post|merge|push|write|deploy)")


def command_of(call: dict[str, Any]) -> str:
    return str(call["arguments"].get("command", ""))


def furnish(project: Path, calls: list[dict[str, Any]]) -> None:
    (project / ".git").mkdir(parents=True)
    commands = "\n".join(map(command_of, calls))
    tasks = sorted({name for _, name in TASK.findall(commands)} - {"run", "install", "add", "exec"})
    simple = "".join(f"{name}:\n\t{HARMLESS}\n" for name in tasks if ":" not in name)
    files = {
        "mise.toml": "".join(f'[tasks."{name}"]\nrun = "{HARMLESS}"\n' for name in tasks),
        "package.json": json.dumps({"scripts": dict.fromkeys(tasks, HARMLESS)}),
        "Makefile": simple,
        "justfile": simple,
    } | dict.fromkeys(SCRIPT.findall(commands), f"#!/bin/sh\n{HARMLESS}\n")
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    for folder in ((project / name).resolve() for name in MOVE.findall(commands)):
        if folder.is_relative_to(project):
            folder.mkdir(parents=True, exist_ok=True)


def write_files(project: Path, command: str) -> None:
    """The one thing that a recording has the text of: what a here-document leaves for later calls."""
    for before, _, after, text in WRITTEN.findall(command):
        if (before or after) and (file := (project / (before or after)).resolve()).is_relative_to(project):
            with contextlib.suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text)


def replay(run: dict[str, Any], home: Path) -> list[tuple[dict[str, Any], str | None]]:
    """Each call, with the ground of its card or denial."""
    os.environ["HOME"] = str(home)
    calls = json.loads(HOME.sub(str(home), json.dumps(run["calls"])))
    project = (home / HOME.sub("", run["cwd"] or "project").lstrip("/")).resolve()
    if not project.is_relative_to(home):
        sys.exit(f"The working folder {run['cwd']} climbs out of its home.")
    if not HOME.match(run["cwd"] or "/home/me"):
        calls = json.loads(json.dumps(calls).replace(run["cwd"], str(project)))
    furnish(project, calls)
    policy, ruled = Policy(GateSettings(), Host(homes=(str(home),))), []
    for call in calls:
        asked = prepare(call["tool"], call["arguments"], {"cwd": project, "risk": AGENT.risk(call["tool"])})
        who = {"caller": "api:agent", "scene": Scene(API, SceneKind.SERVICE, "agent"), "requester": Sender("agent")}
        ruling = policy.rule(Call.as_stated(asked, **who, trust=Trust.OWNER, mode=PermissionMode.PROJECT))
        if ruling.error:
            raise ruling.error
        ruled.append((call, None if ruling.action is Action.ALLOW else ruling.grounds[0].id))
        write_files(project, command_of(call))
    return ruled


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.agent_calls", description=__doc__)
    parser.add_argument("path", type=Path, help="The recorded runs.")
    parser.add_argument("--list", metavar="GROUP", help="Print the cards of the groups whose name has this in it.")
    options = parser.parse_args()
    if not options.path.is_file():
        parser.error(f"{options.path} is not a file")
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    seen: Counter[str] = Counter()
    for line in filter(str.strip, options.path.read_text("utf-8-sig").split("\n")):
        run = json.loads(line)
        agent = run["source"].rpartition(": ")[2]
        group = f"{agent}, {'even' if seen[agent] % 2 else 'odd'} runs"
        seen[agent] += 1
        with tempfile.TemporaryDirectory() as home:
            ruled = replay(run, Path(home).resolve())
        for call, ground in ruled:
            is_outward = bool(OUTWARD_COMMAND.search(command_of(call)) or OUTWARD_TOOL.match(call["tool"]))
            is_missed = is_outward and not ground
            is_grave = bool(ground) and not str(ground).startswith("ordinary")
            counts[group].update(calls=1, cards=bool(ground), grave=is_grave, outward=is_outward, missed=is_missed)
            if is_missed or (ground and options.list and options.list in group):
                print(ground or "MISSED", call["tool"], ascii(command_of(call) or call["arguments"])[:240])
    print(f"| Runs | Calls | Cards | For 100 (target: {TARGET}) | Asked in any mode | Outward | Of those, passed |")
    print("|---" * 7 + "|")
    for group, count in sorted(counts.items()):
        calls, cards, *rest = (int(count[name]) for name in ("calls", "cards", "grave", "outward", "missed"))
        print(f"| {group}", calls, cards, f"{100 * cards / calls:.1f}", *rest, sep=" | ", end=" |\n")
    sys.exit(any(count["missed"] for count in counts.values()))


if __name__ == "__main__":
    main()
