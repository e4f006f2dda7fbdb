"""What the policy found in one call."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from nodgate.policy.grounds import TOO_BIG, UNREADABLE, Finding, Level
from nodgate.policy.scripts.found import ScriptReading
from nodgate.policy.shell.command import Invocation, Part, ProgramRun, ShellCommand

# Stand-ins, inside a word, for text that exists only when the command runs. No readable command holds them.
UNKNOWN = "\x00"
DOWNLOADED = "\x01"
# A variable that is named like a secret.
SECRET = f"{UNKNOWN}\x0e"

# Steps, each about the work of checking one path or one command.
_MAX_STEPS = 60_000


class TooComplex(Exception):
    """The call is past a limit, and the rest of it stays unread."""


@dataclass(slots=True)
class Reading:
    # By ground id, in the order found.
    findings: dict[str, Finding] = field(default_factory=dict)
    # What an allow-list entry for the call is written on. None stands for the arguments as JSON.
    subject: str | None = None
    # The commands, redirections or paths that must each be on a list, in any one of their spellings.
    parts: set[tuple[str, ...]] = field(default_factory=set)
    # Of a shell: what a grant has to cover, the programs that it starts, the files that feed any, and its commands.
    acts: list[Part] = field(default_factory=list)
    runs: list[ProgramRun] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    commands: list[ShellCommand] = field(default_factory=list)
    # Every program that it starts, read-only ones too, with `ProgramRun.within` and whether it is a wrapper.
    invocations: list[tuple[Invocation, tuple[ShellCommand, ...], bool]] = field(default_factory=list)
    # Each redirection that writes: its command and target, what the command is fed, and where it may run.
    writes: list[tuple[ShellCommand, str, str | None, tuple[str, ...]]] = field(default_factory=list)
    searches: list[tuple[Invocation, tuple[str, ...]]] = field(default_factory=list)
    # The name of each variable that it expands, after the text that does so. `!` stands for a computed name.
    variables: set[tuple[bytes, str]] = field(default_factory=set)
    # Of a file tool: its paths, as the arguments spell them.
    touched: list[str] = field(default_factory=list)
    # What the scripts and tasks that it starts do. None if nothing was reported or written that could be one.
    scripts: ScriptReading | None = None
    steps: int = 0
    # The arguments that its kind of tool takes were there to be read.
    is_understood: bool = False

    def add(self, finding: Finding | None) -> None:
        if finding is not None:
            self.findings.setdefault(finding.ground.id, finding)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise TooComplex

    @contextmanager
    def guessing(self) -> Iterator[dict[str, Finding]]:
        """For text that may be no command at all: only the harm that is found in it stays. Gives all that is found."""
        kept = self.findings, self.parts, self.acts, self.runs, self.inputs, self.commands
        found: dict[str, Finding] = {}
        invoked = len(self.invocations)
        self.findings, self.parts, self.acts, self.runs, self.inputs, self.commands = found, set(), [], [], [], []
        try:
            yield found
        finally:
            self.findings, self.parts, self.acts, self.runs, self.inputs, self.commands = kept
            del self.invocations[invoked:]
            for finding in found.values():
                self.add(finding if finding.level > Level.ORDINARY and finding is not UNREADABLE else None)

    def pass_over(self) -> None:
        """Notes that one piece was past a limit. The rest is still read, while there are steps left."""
        self.add(TOO_BIG)
        self.spend(1)


def is_computed(word: str) -> bool:
    return UNKNOWN in word or DOWNLOADED in word
