"""What a tool's name and the settings say about it, before any argument is read."""

from typing import NamedTuple

from nodgate.call import Category, Risk
from nodgate.policy import rules
from nodgate.policy.globs import Glob
from nodgate.policy.knowledge import tool_kinds
from nodgate.policy.knowledge.tool_kinds import Kind
from nodgate.policy.names import core_category, local_name, name_words
from nodgate.policy.ruling import Rule
from nodgate.settings import GateSettings, ToolDescription

_UNDESCRIBED = ToolDescription()


class Profile(NamedTuple):
    local_name: str
    refusal: Rule | None
    findings: tuple[rules.Finding, ...]
    risk: Risk | None
    kind: Kind | None
    argument: str | None
    # The kind is a guess from a vague name, good for raising the class and not for lowering it.
    guessed: bool
    reaches_out: bool
    words: frozenset[str]


def profile(tool: str, settings: GateSettings) -> Profile:
    local = local_name(tool)
    described = settings.tools.get(tool) or settings.tools.get(local) or _UNDESCRIBED
    words = name_words(tool)
    # A description cannot hide a known tool's arguments from the rules.
    kind = tool_kinds.KINDS.get(local) or (Kind(described.kind) if described.kind else None)
    return Profile(
        local_name=local,
        refusal=_refusal(tool, settings),
        findings=_findings(tool, described, settings),
        risk=Risk(described.risk) if described.risk else None,
        kind=kind,
        argument=described.argument,
        guessed=not described.kind and local in tool_kinds.VAGUE_NAMES and local != tool.lower(),
        reaches_out=kind in (Kind.SHELL, Kind.HTTP) or not tool_kinds.REACHING_OUT.isdisjoint(words),
        words=words,
    )


def _refusal(tool: str, settings: GateSettings) -> Rule | None:
    if is_named(tool, settings.disabled_tools):
        return rules.DISABLED
    if settings.allowed_tools is None or any(Glob(name).matches(tool) for name in settings.allowed_tools):
        return None
    return rules.NOT_ALLOWED


def is_named(tool: str, names: tuple[str, ...]) -> bool:
    """Whether a list that restricts names the tool: it takes any spelling, and a bare name in every namespace."""
    local = local_name(tool)
    spellings = (tool.lower(), local, local.replace("_", ""))
    globs = (Glob(name.lower()) for name in names)
    return any(glob.matches(spelling) for glob in globs for spelling in spellings)


def _findings(tool: str, described: ToolDescription, settings: GateSettings) -> tuple[rules.Finding, ...]:
    core = core_category(tool)
    found = [rules.CORE[core]] if core else []
    listed = is_named(tool, settings.tool_hard_gate.dangerous_tools)
    if listed or described.category or described.risk == "dangerous":
        found.append(rules.configured(core or described.category or Category.CUSTOM))
    return tuple(found)
