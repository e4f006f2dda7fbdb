"""What a server is called in its tools' names."""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

LONGEST_NAME = 64
# With no two underscores together and none at the end, one server's prefix never begins another's.
_NAME = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_LAUNCHER = re.compile(
    r"env|npx|npm|pnpm|yarn|bunx?|node|deno|tsx|uvx?|pipx|python[\d.]*|java|go|docker|podman|(ba|z)?sh|run|exec|dlx|tool"
)
_TAKES_A_VALUE = re.compile(
    r"-[ecpuvw]|--(env|env-file|volume|mount|name|network|user|workdir|package|from|with|python|directory|project)"
)
_VERSION_OR_SUFFIX = re.compile(r"(?<=.)[@:=].*|\.([cm]?[jt]s|py|sh|jar)$")
_SAYS_NOTHING = frozenset({"mcp", "server", "index", "main", "cli", "app", "dist", "build", "src", "bin"})


def is_name(name: str) -> bool:
    """Whether this can stand in `mcp__<server>__<tool>`. It comes from the operator's words, never the server's."""
    return len(name) <= LONGEST_NAME and bool(_NAME.fullmatch(name))


def name_for_command(command: Sequence[str]) -> str:
    """`npx -y @modelcontextprotocol/server-filesystem@1 /srv` is `filesystem`."""
    program = next(_programs(command), "")
    for part in reversed(program.split("/")):
        if words := [word for word in _words(_VERSION_OR_SUFFIX.sub("", part)) if word not in _SAYS_NOTHING]:
            return _joined(words)
    return "server"


def name_for_url(url: str) -> str:
    """The whole host and the port, so that another domain cannot share the name by sharing a label."""
    return _joined(_words(urlsplit(url).netloc.rpartition("@")[2]))


def _programs(command: Sequence[str]) -> Iterator[str]:
    for before, word in zip(["", *command], command, strict=False):
        is_setting = word.startswith("-") or _TAKES_A_VALUE.fullmatch(before) or re.match(r"\w+=(?!=)", word)
        if not (is_setting or _LAUNCHER.fullmatch(word.rpartition("/")[2])):
            yield word


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", text.lower())


def _joined(words: list[str]) -> str:
    # Cut at the front: a host's owner is at its end.
    return "-".join(words)[-LONGEST_NAME:].lstrip("-") or "server"
