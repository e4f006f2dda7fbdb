"""/oncall: who hears of each team's cards first, and taking or leaving that duty."""

from nodgate_channel.cards.words import joined
from nodgate_channel.inbox.requests import Command, Feature, Parameter, Request, Typed
from nodgate_channel.people.authority import Authority, NotAllowed, Refusal
from nodgate_channel.people.duty import Duty
from nodgate_channel.people.roster import Roster
from nodgate_channel.people.teams import Sight, Team
from nodgate_channel.platform.view import Span, View


class OnCallCommand:
    def __init__(self, roster: Roster, authority: Authority) -> None:
        self._roster, self._authority, self._duty = roster, authority, Duty(roster, authority)

    def feature(self) -> Feature:
        return Feature((Command("oncall", self._on_call, (Parameter("change"),)),))

    async def _on_call(self, request: Request, typed: Typed) -> None:
        sight = await self._authority.sight(request.scene, request.sender)
        teams = [team for team in self._roster.teams.values() if team.name]
        if not teams:
            return await request.say("oncall.no_teams")
        match typed.option("change").split():
            case []:
                return await self._show(request, teams)
            case [verb, *named] if verb.lower() in ("take", "leave") and len(named) <= 1:
                return await self._change(request, sight, verb.lower(), _meant(request, sight, teams, named))
        return await request.say("oncall.how")

    async def _change(self, request: Request, sight: Sight, verb: str, meant: list[Team]) -> None:
        words = request.words
        if verb == "leave" and len(meant) > 1:
            meant = [team for team in meant if self._duty.is_on(team, request.account)] or meant
        if len(meant) != 1:
            names = ", ".join(str(team.name) for team in meant) or ", ".join(self._roster.team_names)
            return await request.say("oncall.which", command=f"{words.prefix}oncall {verb} TEAM", teams=names)
        [team] = meant
        if verb == "take":
            try:
                await self._duty.take(team, sight.actor)
            except NotAllowed as refused:
                if refused.refusal is not Refusal.NOT_IN_TEAM:
                    raise
                return await request.say("oncall.not_member", team=str(team.name))
        elif self._duty.is_on(team, request.account):
            await self._duty.end(team, sight.actor)
        else:
            return await request.say("oncall.not_you", team=str(team.name))
        # The rest of a team's chat should know.
        return await request.show(View(tuple(self._line(request, team))), public=True)

    async def _show(self, request: Request, teams: list[Team]) -> None:
        words = request.words
        listing = words.listing(words.spans("oncall.listing"), [self._line(request, team) for team in teams])
        await request.show(View(tuple(joined([list(listing.spans), words.spans("oncall.how")]))))

    def _line(self, request: Request, team: Team) -> list[Span]:
        words = request.words
        if duty := self._roster.on_call(team):
            return words.spans("oncall.someone", team=str(team.name), name=words.code(duty.name, 60))
        return words.spans("oncall.nobody", team=str(team.name))


def _meant(request: Request, sight: Sight, teams: list[Team], named: list[str]) -> list[Team]:
    if named:
        exact = [team for team in teams if team.name == named[0]]
        return exact or [team for team in teams if str(team.name).lower() == named[0].lower()]
    here = [team for team in teams if team.name in sight.teams]
    # An owner sees every team, and is in few.
    return [team for team in here if team.lists(request.account) or team.qualifications] or here
