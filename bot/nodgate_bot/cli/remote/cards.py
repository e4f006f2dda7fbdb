"""`nodgate pending`, `approve` and `deny`: cards in a shell."""

from collections.abc import Iterator

import click

from nodgate.times import iso
from nodgate_bot.cli.remote import Output, local_time, over_http, table, time_until
from nodgate_bot.service.remote_api import Json, RemoteApi, segment
from nodgate_channel.cards.visible import LEFT_TO_RIGHT_MARK, lay_out, visible

# That give each decision.
_COMMANDS = {
    "approve": "approve {}",
    "deny": "deny {} [REASON]",
    "allow_turn": "approve {} --for turn",
    "allow_hour": "approve {} --for hour",
    "allow_always": "approve {} --for always",
    "stop_turn": "deny {} --stop-turn",
}


def listing(cards: list[Json]) -> Iterator[str]:
    if not cards:
        yield "Nothing is waiting."
        return
    rows = (
        (card["id"], time_until(card["expires_at"]), _named(card["requester"]), card["tool"], _on_one_line(card))
        for card in cards
    )
    yield from table(("ID", "LEFT", "ASKED BY", "TOOL", "ARGUMENTS"), rows, fit=True)
    yield f"\n{len(cards)} waiting. Read a whole call with `nodgate pending ID` before you approve it."


def whole(card: Json) -> Iterator[str]:
    """In the service's words. Every line is checked all the same, so that none can act on the terminal."""
    for line in _lines(card, card["content"], card["state"]):
        # Escaping it again would escape the escapes.
        yield line if line.replace(LEFT_TO_RIGHT_MARK, "").isprintable() else visible(line)


def _lines(card: Json, content: Json, state: Json) -> Iterator[str]:
    left = f", ends in {time_until(card['expires_at'])}" if card["status"] == "pending" else ""
    yield f"{state['title']}: {_text(content['title'])}"
    yield f"Card {card['id']}, asked at {local_time(card['created_at'])}{left}"
    for block in content["blocks"]:
        yield from _block(_text(block["caption"]), block["text"])
    if not content["is_whole"]:
        yield from _block("The whole call:", content["arguments"])
    yield from map(_fact, content["facts"])
    if content["diff"] is not None:
        yield from _block("Diff:", content["diff"])
    elif content["has_diff"]:
        yield "Only an approver may read the diff."
    yield ""
    yield from map(_fact, [*content["warnings"], *state["votes"], *state["warnings"], *state["ending"]])
    for choice in state["choices"]:
        yield f"{choice['label']:21}nodgate {_COMMANDS[choice['decision']].format(card['id'])}"


def _fact(fact: Json) -> str:
    value = _text(fact["value"])
    return f"{fact['label']}: {value}" if fact["label"] else value


def _text(spans: list[Json]) -> str:
    return "".join(local_time(iso(1000 * span["at"]))[:-3] if "at" in span else span["text"] for span in spans)


def _block(caption: str, text: str) -> list[str]:
    return [*filter(None, [caption]), *(f"  {line}" for line in text.split("\n"))]


def settle(api: RemoteApi, card_id: str, decision: str, reason: str | None = None) -> Output:
    card = api.request("POST", f"/v1/cards/{segment(card_id)}/settle", {"decision": decision, "reason": reason})
    subject = f"{card['id']} ({card['tool']})"
    if card["status"] == "pending":
        votes = f"{len(card['votes'])} of {card['quorum']} approvals"
        return Output(card, [visible(f"Your vote on {subject} is counted: {votes}. It waits for the rest.")])
    done = f"{'Denied' if card['status'] == 'denied' else 'Approved'} {subject}."
    return Output(card, [visible(line) for line in (done, card.get("warning")) if line])


def _on_one_line(card: Json) -> str:
    return lay_out(card["arguments"]).replace("\n", "  ")


def _named(who: Json) -> str:
    return f"{who['id']} ({who['name']})" if who.get("name") else str(who["id"])


@click.command()
@click.argument("card_id", metavar="[ID]", required=False)
@over_http
def pending(api: RemoteApi, card_id: str | None) -> Output:
    """List the cards that wait, oldest first. With an ID, show that card's whole call."""
    if card_id is not None:
        card = api.get(f"/v1/cards/{segment(card_id)}", shown="true")
        return Output({name: card[name] for name in card if name not in ("content", "state")}, whole(card))
    cards = list(api.every("/v1/cards", "cards", status="pending"))
    return Output({"cards": cards}, listing(cards))


@click.command()
@click.argument("card_id", metavar="ID")
@click.option(
    "--for", "span", type=click.Choice(["turn", "hour", "always"]), help="On a confirmation, also grant this long."
)
@over_http
def approve(api: RemoteApi, card_id: str, span: str | None) -> Output:
    """Approve a card. `nodgate pending ID` shows what will run."""
    return settle(api, card_id, f"allow_{span}" if span else "approve")


@click.command()
@click.argument("card_id", metavar="ID")
@click.argument("words", metavar="[REASON]...", nargs=-1)
@click.option("--reason", help="The reason, as an option.")
@click.option("--stop-turn", is_flag=True, help="On a confirmation, also deny the rest of the agent's turn.")
@over_http
def deny(api: RemoteApi, card_id: str, words: tuple[str, ...], reason: str | None, stop_turn: bool) -> Output:
    """Deny a card. The caller is told the reason."""
    why = " ".join(filter(None, [reason, *words]))
    return settle(api, card_id, "stop_turn" if stop_turn else "deny", why or None)
