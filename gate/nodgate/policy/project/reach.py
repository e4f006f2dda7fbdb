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
