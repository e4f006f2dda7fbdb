"""The rules in their compiled form, and what they ask of one call."""

import math
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import NamedTuple

from nodgate.model.call import Risk
from nodgate.model.scene import Trust
from nodgate.policy import grounds
from nodgate.policy.allow_list import Glob
from nodgate.policy.grounds import Action, Debit, Level
from nodgate.policy.names import folded
from nodgate.policy.profiles import is_named
from nodgate.policy.reading import Reading
from nodgate.policy.rules.commands import (
    WHOLE_CALL,
    CallPart,
    CommandPattern,
    Match,
    as_script,
    head_of,
    pieces,
    pieces_in_scripts,
)
from nodgate.policy.rules.expressions import (
    AnyCondition,
    CannotTell,
    Circumstances,
    Masked,
    Shared,
    amount,
    condition,
    screen,
)
from nodgate.settings import Rule

# A budget counts in whole ten-thousandths, so that its sums are exact.
UNITS = 10_000
# How many conditions are put to the library at once.
_SCREENED = 50
_CLAIMABLE = frozenset({"scene", "requester"})
_SPLIT = "Its commands need different people's approval. Split it, and ask for each in a call of its own."
_TOO_BIG = "It is too big to check. Split it into smaller calls."
_COMPUTED = "One of its words is known only when it runs. Write that word out."


class CompiledRule:
    def __init__(self, written: Rule) -> None:
        """Raises ValueError."""
        self.written, self.action = written, Action(written.then)
        self.allows = self.action is Action.ALLOW
        self.when = condition(written.when) if written.when else None
        self._sum = amount(written.budget.sum) if written.budget and written.budget.sum else None
        commands = written.command or ()
        self.globs = [Glob(each) for each in commands if self.allows]
        self.patterns = [CommandPattern(each) for each in commands if not self.allows]
        self.has_command = bool(commands)
        self._tools = [Glob(folded(name)) for name in written.tool or ()]
        self.reads = frozenset[str]().union(*(each.names for each in (self.when, self._sum) if each))

    def names(self, tool: str) -> bool:
        """An allow takes a name as an allow-list does, and any other rule as disabled_tools does."""
        if self.written.tool is None:
            return True
        if self.allows:
            return any(glob.matches(tool) or glob.matches(folded(tool)) for glob in self._tools)
        return is_named(tool, self.written.tool)

    @cached_property
    def free_debit(self) -> Debit | None:
        """Names its budget, and spends nothing of it."""
        if not (budget := self.written.budget):
            return None
        key = f"{self.written.name}:{'sum' if self._sum else 'calls'}"
        return Debit(key, 0, int(budget.at_most * UNITS), budget.per_ms)

    def debit(self, given: Circumstances) -> Debit:
        free, size = self.free_debit, 1
        assert free
        if self._sum and not 0 <= (size := self._sum.value(given, {})) < math.inf:
            raise self._sum.negative()
        return free._replace(size=min(math.ceil(Decimal(str(size)) * UNITS), free.at_most + 1))


class Unchecked(Exception):
    """The call is denied, since this rule could not be applied to it."""

    def __init__(self, rule: CompiledRule, problem: str) -> None:
        self.rule, self.problem = rule.written, problem


class Demand(NamedTuple):
    """What the rules that matched ask for, together."""

    action: Action
    # The strictest, or for an allow the first that has a budget.
    rule: Rule
    team: str | None = None
    quorum: int = 1
    timeout_ms: int | None = None
    debits: tuple[Debit, ...] = ()
    # For an allow: the parts of a shell call that no rule covers.
    uncovered: frozenset[tuple[str, ...]] = frozenset()


class Candidates:
    """The rules that name one tool."""

    def __init__(self, rules: tuple[CompiledRule, ...]) -> None:
        self.rules = rules
        self.has_commands = any(rule.has_command for rule in rules)
        self.for_heads = lru_cache(maxsize=1024)(self._for_heads)

    @cached_property
    def blocks(self) -> list[tuple[AnyCondition | None, tuple[CompiledRule, ...]]]:
        """In order, each with what can rule out all of its rules in one step."""
        blocks = (self.rules[start : start + _SCREENED] for start in range(0, len(self.rules), _SCREENED))
        return [(screen(*(rule.when for rule in block)), block) for block in blocks]

    def _for_heads(self, *heads: tuple[str, str | None]) -> list[CompiledRule]:
        return [
            rule
            for rule in self.rules
            if not rule.patterns or any(pattern.may_match(*head) for pattern in rule.patterns for head in heads)
        ]


class Rulebook:
    """Never changed, so that one can be put in another's place whole."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(map(CompiledRule, rules))
        self.reads_the_clock = any("now" in rule.reads for rule in self.rules)
        self.for_tool = lru_cache(maxsize=4096)(self._for_tool)

    def _for_tool(self, tool: str, may_be_shell: bool) -> Candidates | None:
        rules = tuple(rule for rule in self.rules if (may_be_shell or not rule.has_command) and rule.names(tool))
        return Candidates(rules) if rules else None


class Matching:
    """One call against the rules that name its tool."""

    def __init__(
        self, given: Circumstances, level: Level, shell: Reading | None, level_of: Callable[..., Level] | None
    ) -> None:
        """`level_of` classes some of its commands alone. It is None if the tool is only guessed to be a shell."""
        self._given, self._level, self._shell = given, level, shell
        self._level_of = level_of and lru_cache(maxsize=None)(level_of)
        self._holds: dict[CompiledRule, bool] = {}
        self._shared: Shared = {}

    def demand(self, candidates: Candidates) -> Demand | None:
        """Raises Unchecked, or Masked."""
        found = self._found(candidates)
        matched = sorted({rule for _, rule in found if rule}, key=candidates.rules.index)
        if asking := [rule for rule in matched if not rule.allows]:
            strictest = max(asking, key=lambda rule: (_STRICTNESS[rule.action], bool(rule.written.team)))
            if strictest.action is Action.DENY:
                return Demand(Action.DENY, strictest.written)
            # A person is asked in any case, so no budget is spent. Whoever would be asked past it must be.
            return self._together(strictest, asking + [rule for rule in matched if rule.written.budget], found)
        if not matched:
            return None
        budgeted = [rule for rule in matched if rule.written.budget]
        covered = {piece.spellings for piece, rule in found if rule}
        is_whole = self._shell is None or (() in covered and len(found) == 1)
        uncovered = frozenset(() if is_whole or not self._shell else (self._shell.parts or {()}) - covered)
        demand = self._together((budgeted or matched)[0], budgeted, found)
        return demand._replace(debits=tuple(map(self._debit, budgeted)), uncovered=uncovered)

    def _found(self, candidates: Candidates) -> list[tuple[CallPart, CompiledRule | None]]:
        rules = candidates.rules
        if self._shell is None:
            for together, block in candidates.blocks:
                is_ruled_out = together and together.rules_out(self._given, self._shared)
                if not is_ruled_out and (first := self._first(block, WHOLE_CALL)):
                    return [(WHOLE_CALL, first)]
            return []
        if not self._given.is_whole:
            raise Masked
        findings = self._shell.findings
        if grounds.TOO_BIG.ground.id in findings and (rule := next((each for each in rules if each.patterns), None)):
            raise Unchecked(rule, _TOO_BIG)
        found: list[tuple[CallPart, CompiledRule | None]] = []
        is_held = False
        for piece in pieces(self._shell):
            rule = self._first(candidates.for_heads(*map(head_of, piece.runs)), piece)
            # `timeout 5 git push > log` has one command, whose rule no general one may contradict.
            is_transparent = piece.is_carrier and (is_held or piece.spellings not in self._shell.parts)
            if rule and is_transparent and not (rule.has_command or rule.allows):
                rule = None
            is_held = is_held or bool(rule and rule.patterns)
            found.append((piece, rule))
        if not found or grounds.UNREADABLE.ground.id in findings:
            found.append((WHOLE_CALL, self._first(rules, WHOLE_CALL)))
        for piece in pieces_in_scripts(self._shell):
            # A rule with no command has had its say on the one that starts the script, which no inner allow covers.
            named = [each for each in candidates.for_heads(*map(head_of, piece.runs)) if each.has_command]
            if (rule := self._first(named, piece)) and (not rule.allows or rule.written.budget):
                found.append((piece._replace(spellings=("",)), rule))
        return found

    def _first(self, rules: Sequence[CompiledRule], piece: CallPart) -> CompiledRule | None:
        for rule in rules:
            match = Match.YES
            if rule.allows:
                if rule.globs and not any(glob.matches(text) for glob in rule.globs for text in piece.spellings):
                    continue
                if not self._may_allow(rule, piece):
                    continue
            elif rule.patterns and not (match := self._best(rule.patterns, piece)):
                continue
            if rule.when is None or self._is_met(rule):
                if match is Match.MAYBE:
                    return self._in_doubt(rule, rules[rules.index(rule) + 1 :], piece)
                return rule
        return None

    def _best(self, patterns: list[CommandPattern], piece: CallPart) -> Match:
        matches = [each.match(run) for each in patterns for run in piece.runs]
        if Match.YES not in matches and self._given.is_recorded:
            masked = (each.match(run, self._given.hides) for each in patterns for run in piece.runs)
            if Match.MAYBE in masked:
                raise Masked
        return max(matches, default=Match.NO)

    def _in_doubt(self, rule: CompiledRule, later: Sequence[CompiledRule], piece: CallPart) -> CompiledRule:
        """The rule holds, unless what the command turns out to be might need something else."""
        other = self._first(later, piece)
        asks_more = other and not other.allows and _terms(other) != _terms(rule)
        if rule.action is Action.DENY or asks_more:
            raise Unchecked(rule, _COMPUTED)
        return rule

    def _may_allow(self, rule: CompiledRule, piece: CallPart) -> bool:
        """An allow that could not cover the call is passed over, so that it shields it from no later rule."""
        call = self._given.call
        if "labels" in rule.reads or (call.claimed and not _CLAIMABLE.isdisjoint(rule.reads)):
            return False
        if rule.globs and not self._level_of:
            return False
        if self._level is Level.READ_ONLY:
            return True
        if call.trust is Trust.GROUP_MEMBER:
            return False
        if self._level is Level.ORDINARY:
            return True
        # Another of the call's commands may be the grave one. Nothing is allowed then, but this one has its rule.
        if not (rule.globs and self._level_of and piece.within):
            return False
        return self._level_of(as_script(piece.within[:1])) <= Level.ORDINARY

    def _is_met(self, rule: CompiledRule) -> bool:
        if rule not in self._holds:
            assert rule.when
            try:
                self._holds[rule] = rule.when.value(self._given, self._shared) is True
            except CannotTell as error:
                raise Unchecked(rule, str(error)) from None
        return self._holds[rule]

    def _debit(self, rule: CompiledRule) -> Debit:
        try:
            return rule.debit(self._given)
        except CannotTell as error:
            raise Unchecked(rule, str(error)) from None

    def _together(
        self, first: CompiledRule, rules: list[CompiledRule], found: list[tuple[CallPart, CompiledRule | None]]
    ) -> Demand:
        written = [rule.written for rule in rules]
        # An `approve` that names no team names the default one. A plain `confirm` goes along with any.
        teams = {rule.team for rule in written if rule.team or rule.then == "approve" or rule.quorum > 1}
        if len(teams) > 1 or (any(teams) and self._has_other_danger(found)):
            raise Unchecked(first, _SPLIT)
        timeouts = [rule.timeout_ms for rule in written if rule.timeout_ms]
        quorum = max((rule.quorum for rule in written), default=1)
        return Demand(first.action, first.written, next(iter(teams), None), quorum, min(timeouts, default=None))

    def _has_other_danger(self, found: list[tuple[CallPart, CompiledRule | None]]) -> bool:
        """A dangerous command that no rule names is the default team's, and must not ride on another team's card."""
        if self._given.risk is not Risk.DANGEROUS or not (self._shell and self._level_of):
            return False
        held = {id(each) for piece, rule in found if rule and not rule.allows for each in piece.within}
        others = [command for command in self._shell.commands if id(command) not in held]
        for inner in self._shell.scripts.commands if self._shell.scripts else ():
            # A rule holds its own command, and the scripts that this starts.
            own = [id(within[-1]) for _, within, is_wrapper in inner.invocations if not is_wrapper]
            is_held = (own and held.issuperset(own)) or not held.isdisjoint(map(id, inner.started_by[-1:]))
            if not is_held and any(each.level >= Level.DANGEROUS for each in inner.findings):
                return True
        return bool(others) and self._level_of(as_script(others), with_scripts=False) >= Level.DANGEROUS


_STRICTNESS = {action: rank for rank, action in enumerate(Action)}


def _terms(rule: CompiledRule) -> tuple[object, ...]:
    return rule.action, rule.written.team, rule.written.quorum
