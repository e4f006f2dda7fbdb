"""The hook in one agent's settings: puts it there, takes it away, tries it, and says whether it is as it was left."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from nodgate import locations
from nodgate_bot.agents.events import HookOptions
from nodgate_bot.agents.host_settings import command_for, hooks_for, plugin_for
from nodgate_bot.agents.hosts import HOSTS
from nodgate_bot.agents.installations import INSTALLATIONS, Flaw, read_settings, settings_text
from nodgate_bot.agents.json_text import JsonText, without_comments
from nodgate_bot.errors import OperatorError

_TRIAL_SECONDS = 40
_PLUGINS_COMMAND = re.compile(r"(?m)^const HOOK = (\[.*\])")

Hooks = dict[str, list[dict[str, Any]]]


class AgentHook:
    def __init__(self, agent: str) -> None:
        self.host, self.installation = HOSTS[agent], INSTALLATIONS[agent]
        self.file = self.installation.file
        # In a folder that the policy lets no tool read or change unasked.
        folder = Path(locations.config_folder(), "agents")
        self.token_file, self.record_file = folder / f"{agent}.token", folder / f"{agent}.json"
        self._our_command = re.compile(rf"""\bnodgate(?:_bot)?['"]? hook {agent}(?:\s|$)""")

    @property
    def record(self) -> dict[str, Any]:
        """What `connect` installed, if it did."""
        return read_settings(self.record_file)

    def record_for(self, options: HookOptions) -> dict[str, Any]:
        installed = plugin_for(options) if self.installation.is_plugin else hooks_for(options)
        return {"command": command_for(options), "installed": installed}

    def installed(self) -> Hooks | str:
        """Our part of the agent's settings, as it is now."""
        if self.installation.is_plugin:
            return settings_text(self.file)
        found: Hooks = {}
        for event, groups in self._hooks(self._settings()).items():
            for group in groups:
                if ours := list(filter(self._is_ours, group["hooks"])):
                    found.setdefault(event, []).append(group | {"hooks": ours})
        return found

    def commands(self) -> list[str]:
        installed = self.installed()
        if isinstance(installed, str):
            try:
                return [shlex.join(json.loads(words)) for words in _PLUGINS_COMMAND.findall(installed)]
            except (ValueError, TypeError):
                return []
        return [each["command"] for groups in installed.values() for group in groups for each in group["hooks"]]

    def earlier(self, option: str) -> list[str]:
        """The values that the installed hook gives an option, whoever installed it."""
        values = []
        for command in self.commands():
            try:
                words = [part for word in shlex.split(command) for part in _option_and_value(word)]
            except ValueError as error:
                raise OperatorError(f"{self.file} has a hook of nodgate's that no shell can read: {error}.") from None
            values += [value for word, value in pairwise(words) if word == option]
        return list(dict.fromkeys(values))

    def text_with(self, options: HookOptions | None) -> str:
        """The agent's file with this hook in it, or with none of ours."""
        if self.installation.is_plugin:
            return plugin_for(options) if options else ""
        text, wanted = self._settings(), hooks_for(options) if options else {}
        for event, groups in self._hooks(text).items():
            self._replace(text, event, groups, wanted)
        if wanted and text.value.get("hooks") is None:
            text.put(("hooks",), {})
        for event, (group,) in wanted.items():
            if isinstance(groups_now := text.value["hooks"].get(event), list):
                text.put(("hooks", event, len(groups_now)), group)
            else:
                text.put(("hooks", event), [group])
        if text.value.get("hooks") == {} and self.installed():
            text.delete(("hooks",))
        return text.text

    def others_before_a_tool(self) -> int:
        groups = [] if self.installation.is_plugin else self._hooks(self._settings()).get(self.host.before_event, [])
        return sum(not self._is_ours(handler) for group in groups for handler in group["hooks"])

    def flaws(self, cwd: Path) -> Iterator[Flaw]:
        again = f"Run `nodgate connect {self.host.name}`."
        if not (installed := self.installed()):
            yield Flaw(f"The hook is missing from {self.file}, so nothing is gated.", again)
            return
        if self.record and installed != self.record.get("installed"):
            yield Flaw(f"The hook in {self.file} has changed since it was installed.", again)
        yield from self.installation.rewriting(cwd)
        turned_off = list(self.installation.turned_off(cwd, self.commands()))
        yield from turned_off
        if not any(flaw.is_certain for flaw in turned_off):
            yield from self.installation.untrusted(cwd, self.commands())

    def try_a_call(self) -> str | None:
        """Runs the hook as the agent would, on a command that only reads. Returns why it was blocked, if it was."""
        call = {"tool_name": self.host.shell_tool, "tool_input": {"command": "pwd"}}
        event = json.dumps({"hook_event_name": self.host.before_event, **call})
        command = self.record["command"]
        try:
            ran = subprocess.run(command, input=event, capture_output=True, text=True, timeout=_TRIAL_SECONDS)
        except subprocess.TimeoutExpired:
            return f"No verdict came in {_TRIAL_SECONDS} s."
        except OSError as error:
            return f"{command[0]} cannot be run: {error.strerror}."
        return (ran.stderr.strip() or f"The hook's status was {ran.returncode}.") if ran.returncode else None

    @staticmethod
    def found_no_service(cause: str) -> bool:
        return "No nodgate service answers" in cause

    def _replace(self, text: JsonText, event: str, groups: list[dict[str, Any]], wanted: Hooks) -> None:
        """Ours keeps its place, since Codex trusts a hook by its position. What is placed is taken from `wanted`."""
        for index, group in reversed(list(enumerate(groups))):
            ours = [place for place, handler in enumerate(group["hooks"]) if self._is_ours(handler)]
            if len(ours) < len(group["hooks"]) or not ours:
                for place in reversed(ours):
                    text.delete(("hooks", event, index, "hooks", place))
            elif event in wanted:
                if (new := wanted.pop(event)[0]) != group:
                    text.put(("hooks", event, index), new)
            else:
                text.delete(("hooks", event, index))
        if groups and not text.value["hooks"][event]:
            text.delete(("hooks", event))

    def _settings(self) -> JsonText:
        read_settings(self.file, takes_comments=self.installation.takes_comments)
        text = settings_text(self.file)
        return JsonText(text if without_comments(text).strip() else f"{text.rstrip()}\n{{}}\n".lstrip())

    def _hooks(self, text: JsonText) -> Hooks:
        hooks = text.value.get("hooks")
        if not isinstance(hooks, dict | None):
            raise OperatorError(f"In {self.file}, hooks must be an object. Mend it first.")
        # Older versions of Gemini CLI keep switches here too.
        events = {name: groups for name, groups in (hooks or {}).items() if name[:1].isupper() and groups is not None}
        for name, groups in events.items():
            if not isinstance(groups, list) or not all(map(_is_group, groups)):
                raise OperatorError(f"In {self.file}, hooks.{name} must list objects that have `hooks`. Mend it first.")
        return events

    def _is_ours(self, handler: object) -> bool:
        return isinstance(handler, dict) and bool(self._our_command.search(str(handler.get("command"))))


def _is_group(group: object) -> bool:
    return isinstance(group, dict) and isinstance(group.get("hooks"), list)


def _option_and_value(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
