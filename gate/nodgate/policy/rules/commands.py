"""A rule's `command`, matched as widely as it can be meant, and the pieces of a shell call that each find a rule."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from nodgate.policy.allow_list import Glob
from nodgate.policy.knowledge import programs
from nodgate.policy.reading import Reading, is_computed
from nodgate.policy.shell.command import ASSIGNMENT, PIPES, Invocation, ShellCommand, program_named

_STARS = re.compile(r"\*+")
_PLAIN_WORD = re.compile(r"[a-z][a-z0-9-]{0,40}")
_GIT_ALIAS = re.compile(r"alias\.([\w-]+)=(!?)(.*)", re.IGNORECASE | re.DOTALL)


class Match(IntEnum):
    NO = 0
    # It depends on a word that is known only when the command runs.
    MAYBE = 1
    YES = 2


def _glob(word: str) -> Glob:
    return Glob(_STARS.sub("**", word.lower()))


class CommandPattern:
    """For a rule that restricts. It names a program, options that are given in any order, and the first operands."""

    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        try:
            words = shlex.split(text)
        except ValueError:
            raise ValueError("has a quote that is not closed") from None
        if not words or ASSIGNMENT.match(words[0]) or words[0].startswith("-"):
            raise ValueError("must start with a program, as in git push **")
        name = posixpath.basename(words[0])
        self.sample = Invocation(program_named(name), words[1:])
        self._program = _glob(name if "*" in name or "?" in name else self.sample.program)
        self._options = [
            (option, _glob(option), _glob(value) if value else None)
            for option, value in self.sample.options
            # The letters of `-rf` are among the options too.
            if option[1] == "-" or len(option) == 2 or f"-{option[1]}" not in self.sample.given or "*" in option
            if option not in ("-*", "-?")
        ]
        # None stands for any number of words.
        self._operands = [None if word == "**" else _glob(word) for word in self.sample.operands]
        while self._operands and _STARS.fullmatch(self.sample.operands[len(self._operands) - 1]):
            self._operands.pop()
        first = self.sample.operands[0].lower() if self._operands else ""
        self._subcommand = first if _PLAIN_WORD.fullmatch(first) else None

    def may_match(self, program: str, subcommand: str | None) -> bool:
        """By what `head_of` gives."""
        is_other = subcommand and self._subcommand and subcommand != self._subcommand
        return not is_other and self._program.matches(program)

    def match(self, run: Invocation, is_unknown: Callable[[str], bool] = is_computed) -> Match:
        if not self._program.matches(run.program):
            return Match.NO
        options = (self._has(run, *option, is_unknown) for option in self._options)
        return min((self._leads(run, is_unknown), *options))

    def _has(
        self, run: Invocation, name: str, names: Glob, wanted: Glob | None, is_unknown: Callable[[str], bool]
    ) -> Match:
        if wanted is None and (run.has(name) or ("*" in name and any(map(names.matches, run.given)))):
            return Match.YES
        values = [*run.values(name), *run.words_after((name,))]
        if wanted and any(wanted.matches(value.lower()) for value in values):
            return Match.YES
        may_be_options = [word[:1] for word in run.operands] + [given for given in run.given if given[1:2] == "-"]
        may_be_options += [given[:2] for given in run.given]
        return Match.MAYBE if any(map(is_unknown, values + may_be_options)) else Match.NO

    def _leads(self, run: Invocation, is_unknown: Callable[[str], bool]) -> Match:
        """A state is how many of the pattern's operands have been matched."""
        end, states, best = len(self._operands), self._past_gaps({0}), Match.NO
        for index, word in enumerate(run.operands):
            if end in states or not states:
                break
            best = Match.MAYBE if is_unknown(word) else best
            spellings = {word.lower(), posixpath.normpath(word.lower())}
            moved = {
                state + bool(glob)
                for state in states
                if (glob := self._operands[state]) is None or any(map(glob.matches, spellings))
            }
            # After an option that the tables do not know, it may be that option's value.
            states = self._past_gaps(moved | states if index in run.doubtful else moved)
        return Match.YES if end in states else best

    def _past_gaps(self, states: set[int]) -> set[int]:
        for state, glob in enumerate(self._operands):
            if glob is None and state in states:
                states.add(state + 1)
        return states


def head_of(run: Invocation) -> tuple[str, str | None]:
    """Its program, and its first operand if that is surely one and a plain word. Most rules are ruled out by these."""
    is_plain = run.operands and 0 not in run.doubtful and _PLAIN_WORD.fullmatch(run.operands[0])
    return run.program[:256], run.operands[0] if is_plain else None


class CallPart(NamedTuple):
    """One program that a shell call starts, or a redirection, or else the whole of a call."""

    # What an allow-list would have to name, in any one of these spellings.
    spellings: tuple[str, ...] = ()
    runs: tuple[Invocation, ...] = ()
    # Its command, after those whose script that is.
    within: tuple[ShellCommand, ...] = ()
    # It only carries another command or its output, as `timeout` and `>` do.
    is_carrier: bool = False


WHOLE_CALL = CallPart()


def pieces(reading: Reading) -> Iterator[CallPart]:
    """What a carrier carries comes before it."""
    has_run: set[int] = set()
    for run, within, is_wrapper in reading.invocations:
        has_run.update(() if is_wrapper else map(id, within))
        yield CallPart((within[-1].text,), (run, *_also_started(run)), within, is_wrapper)
    for command in reading.commands:
        if command.text and id(command) not in has_run:
            yield CallPart((command.text,), (), (command,))
    for part in sorted(reading.parts - {(command.text,) for command in reading.commands}):
        yield CallPart(part, is_carrier=True)


def pieces_in_scripts(reading: Reading) -> Iterator[CallPart]:
    """Of the scripts and tasks that it starts."""
    for command in reading.scripts.commands if reading.scripts else ():
        for run, within, is_wrapper in command.invocations:
            yield CallPart((within[-1].text,), (run, *_also_started(run)), within, is_wrapper)


def _also_started(run: Invocation) -> Iterator[Invocation]:
    """`bash deploy.sh` starts `deploy.sh`, and git has other ways to say `git push`."""
    if run.program.startswith("git-"):
        yield Invocation("git", [run.program.removeprefix("git-"), *run.arguments])
    if run.program == "git":
        texts = [*run.words_after(("-x", "--exec")), *run.values("--exec")] if "rebase" in run.operands else []
        aliases = {each[1].lower(): each for each in map(_GIT_ALIAS.fullmatch, run.arguments) if each}
        if run.operands and (alias := aliases.get(run.operands[0].lower())):
            given = run.arguments[run.arguments.index(run.operands[0]) + 1 :]
            texts.append(" ".join([alias[3] if alias[2] else f"git {alias[3]}", *given]))
        for text in texts:
            for words in filter(None, (each.split() for each in re.split(r"[;&|\n]", text))):
                yield Invocation(program_named(posixpath.basename(words[0])), words[1:])
    if run.operands and (run.program in programs.SHELLS or run.program in programs.INTERPRETERS):
        script = run.operands[0]
        yield Invocation(program_named(posixpath.basename(script)), run.arguments[run.arguments.index(script) + 1 :])


def as_script(commands: Iterable[ShellCommand]) -> str:
    """Some of a call's commands, to be classed without the rest."""
    lines: list[str] = []
    for command in commands:
        redirects = (f"{operator}{shlex.quote(target)}" for operator, target in command.redirects)
        lines += [" | " if command.link in PIPES and lines else "\n", " ".join([command.text, *redirects])]
    return "".join(lines).strip()
