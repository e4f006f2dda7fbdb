"""What the readers of Python and JavaScript find in a script."""

from dataclasses import dataclass, field


class Unrecognised(Exception):
    """Some of it may leave the project."""


@dataclass(slots=True)
class Reach:
    imports: list[str] = field(default_factory=list)
    # Absolute, or from the folder that it starts in.
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    # Python's: the names that its imports bind, and each `module.name` that it takes from one.
    aliases: set[str] = field(default_factory=set)
    taken: set[str] = field(default_factory=set)
    # Starting it does no more than a test runner would.
    is_test: bool = False
