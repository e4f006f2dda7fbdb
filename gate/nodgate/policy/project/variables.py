"""Which variables a shell text may set and expand while it stays in the project."""

import re

from nodgate.masking.names import names_secret
from nodgate.model.recipes import runs_tasks
from nodgate.policy.knowledge import programs, read_only
from nodgate.policy.project import known
from nodgate.policy.project.runners import is_setting
from nodgate.policy.reading import Reading

_PLAIN_NAME = re.compile(read_only.PLAIN_VARIABLE)
# Without these, each command runs only after those before it have.
_BRANCHES = re.compile(r"[;\n(`!]|\|\||(?<![&>])&(?!&)|\| *export")
# In a subscript, an offset or a comparison of numbers, a name needs no `$`, and an error prints its value.
_BARE_NAME = re.compile(
    rb"\$\{#?\w++(?:\[[^]\n]{0,80}?|:(?![-=+?])[^}\n]{0,80}?)(?<![\w${])[A-Z]"
    rb"|\[\[[^]\n]{0,200}?(?:(?<![\w${])[A-Z]\w*+[\"']? +-(?:eq|ne|[lg][te]) | -(?:eq|ne|[lg][te]) +[\"']?[A-Z])"
)


def is_plain_assignment(word: str) -> bool:
    name = word.partition("=")[0]
    return is_setting(word) or bool(_PLAIN_NAME.fullmatch(name) or known.OWN_VARIABLE.fullmatch(name))


def takes_from_environment(reading: Reading, scripts: list[Reading]) -> bool:
    """Whether it may expand a variable that it has not set, but for those known to hold no secret."""
    sources = {command.place[1] for each in (reading, *scripts) for command in each.commands if command.place}
    if any(map(_BARE_NAME.search, sources)):
        return True
    wanted = {name for own in scripts for name in _unset(own)}
    return bool(_unset(reading)) or bool(wanted and wanted - _given_to_scripts(reading))


def _unset(reading: Reading) -> set[str]:
    names = {each for each in reading.variables if not _holds_no_secret(each[1])}
    for command in reading.commands if names else ():
        if not (command.scope and command.place and command.words):
            continue
        (node, source), name = command.place, command.words[0].partition("=")[0]
        if (source, name) in names and not re.search(rf"\$\{{?{name}\b|\$\(\(", command.text):
            uses = (use.start() for use in re.finditer(rb"\b%b\b" % name.encode(), source))
            if all(use in command.scope or node.start_byte <= use < node.end_byte for use in uses):
                names.remove((source, name))
    return {name for _, name in names}


def _holds_no_secret(name: str) -> bool:
    if name in read_only.HARMLESS_VARIABLES or known.SHELLS_VARIABLE.fullmatch(name):
        return True
    return is_plain_assignment(f"{name}=") and not names_secret(name)


def _given_to_scripts(reading: Reading) -> set[str]:
    """The variables that each script and task of the call is started with."""
    is_in_order = not _BRANCHES.search(reading.subject or "")
    exported: list[str] = []
    given = []
    for run in reading.runs:
        if run.call.program == "export" and is_in_order and len(run.within) == 1:
            exported += run.call.arguments
        elif (
            "/" in run.path or run.path in (*programs.SHELLS, "source", ".") or runs_tasks(run.path, run.call.arguments)
        ):
            given.append({word.partition("=")[0] for word in (*exported, *run.environment)})
    return set.intersection(*given) if given else set()
