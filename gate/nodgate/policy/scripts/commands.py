"""Judges the text of one script, and says what each of its commands adds to the call's class."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from nodgate.policy import code, grounds
from nodgate.policy.files import FileJudge, HostFiles
from nodgate.policy.grounds import Finding, Level
from nodgate.policy.reading import Reading, is_computed
from nodgate.policy.scripts.cleaning import Cleaning
from nodgate.policy.scripts.searches import SecretFiles
from nodgate.policy.shell.command import ASSIGNMENT, Invocation, ProgramRun, ShellCommand
from nodgate.policy.shell.judge import ShellJudge, _Context

# These print nothing of the file that they load.
_LOADS_SECRETS = re.compile(r"(?:source|\.) \S+$|(?:test|\[\[?) ")
_VARIABLE_PROGRAM = re.compile(r'(?:(?:\w+=\S*|exec|env|time|command)\s+)*"?[\w./-]*\$[{\w@*]')
# Its variables are filled in at once, and the names of its signals are no part of the command.
_TRAP = re.compile(r"""\btrap (?:"([^"'\n`]*)"|'([^'\n]*)')(?: [A-Z\d]+\b)+""")
_DELETES_TREE = ("rmtree", "rm_r", "remove_tree", "removeSync", "emptyDir", "fs.remove", "removedirs")


class Judged(NamedTuple):
    # Counted from 0 in the text.
    line: int
    text: str
    runs: tuple[ProgramRun, ...]
    findings: tuple[Finding, ...]
    is_clear: bool = True
    invocations: tuple[tuple[Invocation, tuple[ShellCommand, ...], bool], ...] = ()


class ScriptJudge(ShellJudge):
    """With `cleaning`, the text is a project's own, in which some things are routine that are not in a call."""

    def __init__(
        self, host: HostFiles, reading: Reading, cleaning: Cleaning | None, secrets: SecretFiles | None = None
    ) -> None:
        super().__init__(FileJudge(host, {}, reading), reading, interactive=False)
        self._cleaning, self._secrets = cleaning, secrets
        self._breaks: list[int] | None = None
        self._line = 0
        self.judged: list[Judged] = []

    def script(self, text: str, folders: tuple[str, ...]) -> None:
        # To a shell, a backslash before a carriage return joins no lines.
        text = text.replace("\\\r\n", "\n").replace("\r\n", "\n")
        super().script(_TRAP.sub(r"trap '\1\2'", text) if self._cleaning else text, folders)

    def _command(self, command: ShellCommand, context: _Context) -> None:
        reading = self._reading
        others, reading.findings, before = reading.findings, {}, len(reading.runs)
        invoked, searched = len(reading.invocations), len(reading.searches)
        try:
            super()._command(command, context)
            if self._secrets:
                self._secrets.read(reading.searches[searched:], reading)
        finally:
            found, reading.findings = list(reading.findings.values()), others
            kept = [
                each for each in found if each.level > Level.ORDINARY and not self._is_routine(each, command, context)
            ]
            for finding in kept:
                reading.add(finding)
            if len(context.within) == 1 and (command.text or kept):
                runs, is_clear = tuple(reading.runs[before:]), grounds.UNREADABLE not in found
                programs = tuple(reading.invocations[invoked:])
                self.judged.append(Judged(self._line_of(command), command.text, runs, tuple(kept), is_clear, programs))

    def _loses_file(self, call: Invocation, folders: tuple[str, ...]) -> bool:
        """A project's script knows which single files it made."""
        return self._cleaning is None and super()._loses_file(call, folders)

    def _is_routine(self, finding: Finding, command: ShellCommand, context: _Context) -> bool:
        if self._cleaning is None:
            return False
        if finding in (grounds.DELETES_FILES, grounds.DELETES):
            self._reading.spend(4 + len(command.text) // 8)
            if command.words[:2] in (["node", "-e"], ["python", "-c"], ["python3", "-c"]) and not command.redirects:
                text = "\n".join(command.words[2:])
                is_tidying = finding is grounds.DELETES_FILES and not is_computed(text)
                return is_tidying and not any(in_other_language(text, self._cleaning))
            return self._cleaning.is_all(command.text, context.upstream)
        if finding is grounds.UNREADABLE:
            # As in `$(CC) -c a.c` and `. "$HERE/lib.sh"`. Each value that the script gives the variable is judged too.
            program = next((word for word in command.words if not ASSIGNMENT.match(word)), "")
            is_variable = is_computed(program) or program in ("exec", "env", "time", "command")
            return (is_variable and bool(_VARIABLE_PROGRAM.match(command.text[:400]))) or _is_loading(command)
        return finding is grounds.SENSITIVE_READ and _is_loading(command)

    def _line_of(self, command: ShellCommand) -> int:
        if command.place:
            node, source = command.place
            if self._breaks is None:
                self._breaks = [match.start() for match in re.finditer(b"\n", source)]
            self._line = bisect_left(self._breaks, node.start_byte)
        return self._line


def _is_loading(command: ShellCommand) -> bool:
    return bool(_LOADS_SECRETS.match(command.text)) and not command.redirects


def in_other_language(text: str, cleaning: Cleaning | None) -> Iterator[tuple[int, str, str | None]]:
    """Each line that deletes, with None, and each that gives a shell a command, with that."""
    for number, line in enumerate(text.split("\n")):
        if ("(" not in line and "rm_r" not in line and "unlink" not in line) or line.lstrip().startswith(
            ("#", "//", "*")
        ):
            continue
        yield from ((number, line, command) for command in code.commands(line))
        deletions = code.DELETES_FILES.finditer(line)
        if any(not (cleaning and _tidies(match[0], line[match.end() :][:200], cleaning)) for match in deletions):
            yield number, line, None


def deleting_calls(text: str, reading: Reading) -> Iterator[Judged]:
    """Of the lines that run as soon as the file does. Any server has a function somewhere that deletes."""
    own = Reading(steps=reading.steps)
    for number, line in enumerate(text.split("\n")):
        if line[:1].isalpha() and "(" in line and "=>" not in line:
            code.read_calls(line, own)
            if own.findings:
                yield Judged(number, line, (), tuple(own.findings.values()))
                own.findings = {}
    reading.steps = own.steps


def _tidies(function: str, rest: str, cleaning: Cleaning) -> bool:
    if named := re.match(r"""\s*['"]([^'"]*)['"]\s*[,)]""", rest):
        return cleaning.is_made(named[1])
    # Most programs remove a file of their own somewhere.
    names = re.findall(r"\w+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", rest.partition(")")[0]))
    is_tree = (
        "recursive" in rest or rest.rstrip().endswith(("{", ",")) or any(name in function for name in _DELETES_TREE)
    )
    return not is_tree or any(map(cleaning.is_made, names))
