"""The rules and teams that are in force, and what they would make of a call."""

import asyncio
import re
from decimal import Decimal
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response

from nodgate.model.call import Risk
from nodgate.model.identity import CONSOLE, Account
from nodgate.policy.names import is_shell_name
from nodgate.policy.rules.rulebook import UNITS, CompiledRule, Rulebook
from nodgate.store.controls import INSTANCE, Switch
from nodgate_adapters.web.access import READING, Admit, Bearer, readers_only
from nodgate_adapters.web.bodies import Body, CallBody
from nodgate_adapters.web.call_routes import call_from
from nodgate_adapters.web.console.sessions import Sessions
from nodgate_adapters.web.console.shown import made_visible
from nodgate_adapters.web.rulings import ruling_document
from nodgate_adapters.web.team_routes import team_document
from nodgate_adapters.web.wire import Rejected, parse_json, read_body, reply, validated
from nodgate_channel.channel import Channel
from nodgate_channel.people.teams import Team

_STOPS = (Switch.EMERGENCY_STOP, Switch.READ_ONLY)
_NOT_AN_OBJECT = 'Give the arguments as JSON, such as {"amount": 900}. For a shell command, leave Tool empty.'


def _is_json(text: str) -> bool:
    """A shell command, too, may start with a brace."""
    return bool(re.match(r'\s*(?:$|\{\s*["}])', text))


class _TrialBody(Body):
    # Whose call it would be.
    token: Annotated[str, Field(max_length=64)]
    tool: str
    # As typed, since a browser would round a large number: a JSON object, or else a shell command.
    arguments: str = ""
    risk: str | None = None


class RuleRoutes:
    def __init__(self, channel: Channel, sessions: Sessions) -> None:
        self._gate, self._roster, self._use = channel.gate, channel.roster, channel.store.rule_use
        self._switches = channel.store.switches
        self._admit: Admit = sessions.admit
        self._tokens = sessions.access.tokens
        # Masking the rules is most of the page's work, and they change only with a reload or a new secret.
        self._worded: tuple[Rulebook, int, list[dict[str, Any]]] | None = None

    def add_to(self, router: APIRouter, prefix: str) -> None:
        router.get(f"{prefix}/rules", dependencies=[Depends(readers_only(self._admit))])(self.rules)
        router.post(f"{prefix}/explain")(self.explain)

    async def rules(self) -> Response:
        rulebook, revision = self._gate.judge.policy.rulebook, self._gate.masker.revision
        if self._worded is None or self._worded[0] is not rulebook or self._worded[1] != revision:
            self._worded = rulebook, revision, [*map(self._as_written, rulebook.rules)]
        worded = self._worded[2]
        debits = {at: rule.free_debit for at, rule in enumerate(rulebook.rules) if rule.free_debit}
        hits, spent = await asyncio.gather(
            self._use.hits(rule.written.name for rule in rulebook.rules),
            asyncio.gather(*map(self._use.spent, debits.values())),
        )
        rules = [rule | {"hits": its_hits} for rule, its_hits in zip(worded, hits, strict=True)]
        for at, units in zip(debits, spent, strict=True):
            rules[at]["budget"] = rules[at]["budget"] | {"spent": f"{(Decimal(units) / UNITS).normalize():f}"}
        teams = [self._team(team) for team in self._roster.teams.values()]
        tokens = sorted(name for name, token in self._tokens.items() if "calls" in token.scopes)
        return reply({"rules": rules} | made_visible({"teams": teams, "tokens": tokens}))

    async def explain(self, request: Request) -> Response:
        """As POST /v1/explain would tell that token, and whether its budgets and the switches let it by now."""
        await self._admit(request, *READING)
        trial = await read_body(request, _TrialBody)
        if not (token := self._tokens.get(trial.token)):
            raise Rejected(422, "invalid_request", "Choose a token of api.tokens that may make calls.")
        tool = trial.tool.strip() or ("" if _is_json(trial.arguments) else "bash")
        if len(tool.split()) != 1:
            raise Rejected(422, "invalid_request", "Give the tool's name, which is one word.")
        body = validated(CallBody, {"tool": tool, "arguments": self._arguments(trial, tool), "risk": trial.risk})
        call = call_from(body, Bearer(trial.token, token.scopes, token.set_mode), self._roster)
        ruling = await self._gate.explain(call)
        spent = await asyncio.gather(*map(self._use.spent, ruling.debits))
        has_room = all(used + debit.size <= debit.at_most for used, debit in zip(spent, ruling.debits, strict=True))
        budget = ("has_room" if has_room else "spent") if ruling.debits else None
        ruling = ruling if has_room else ruling.past_budget or ruling
        switches = await self._switches.all()
        on = {each for key in (INSTANCE, *call.scene.keys, call.caller) for each in switches.get(key, ())}
        stop = next((each for each in _STOPS if each in on and ruling.risk is not Risk.READ_ONLY), None)
        now = {"meaning": ruling.meaning, "budget": budget, "stop": stop, "is_shell": self._is_shell(tool)}
        return reply(made_visible(ruling_document(ruling, tool, self._roster.settings) | now))

    def _is_shell(self, tool: str) -> bool:
        described = self._gate.judge.settings.tools.get(tool)
        return is_shell_name(tool) or bool(described and described.kind == "shell")

    def _arguments(self, trial: _TrialBody, tool: str) -> dict[str, Any]:
        text = trial.arguments.strip() or "{}"
        if self._is_shell(tool) and not _is_json(text):
            return {self._gate.judge.settings.command_argument(tool): trial.arguments}
        if not text.startswith("{"):
            raise Rejected(422, "invalid_request", _NOT_AN_OBJECT)
        arguments: dict[str, Any] = parse_json(text.encode(errors="replace"), "What you typed")
        return arguments

    def _as_written(self, rule: CompiledRule) -> dict[str, Any]:
        written = rule.written.model_dump(mode="json", include={"tool", "command", "when", "message", "budget"})
        document = {name: self._gate.masker.value(value) for name, value in written.items()}
        plain = rule.written.model_dump(include={"name", "then", "team", "quorum"})
        shown: dict[str, Any] = made_visible(document | plain)
        return shown

    def _team(self, team: Team) -> dict[str, Any]:
        roster = self._roster
        if team.name is None:
            accounts = [Account(platform, each) for platform, ids in team.accounts.items() for each in ids]
            names = [roster.known_as(each) or f"{each.platform} {each.id}" for each in accounts]
            names += [roster.name_of(Account(CONSOLE, each)) or each for each in sorted(team.consoles)]
            return {"name": None, "members": [*dict.fromkeys(names)], "vouched": []}
        duty = roster.on_call(team)
        vouched = [
            f"whoever has the role {each.role_id}" if each.role_id else f"the admins of {each.group_id}"
            for each in team.qualifications
        ]
        return team_document(roster, team.name) | {"on_call": duty and duty.name, "vouched": vouched}
