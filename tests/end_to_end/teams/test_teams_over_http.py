"""Tokens are in a team through `people`: over HTTP, in the console's own routes, and in the shell."""

import hashlib
import subprocess

from tests.loopback.service import APPROVER_TOKEN, NODGATE, READER_TOKEN

ANN, BOSS = "ann-token-0123456789", "boss-token-0123456789"


def test_a_token_sees_and_answers_what_its_person_may(launch):
    digests = {name: hashlib.sha256(token.encode()).hexdigest() for name, token in (("ann", ANN), ("boss", BOSS))}
    service = launch(
        owners={"telegram": 1001},
        api={"tokens": {name: {"token_sha256": each, "scopes": ["ops:approve"]} for name, each in digests.items()}},
        people={"ann": {"console": "ann"}, "boss": {"telegram": 1001, "console": "boss"}},
        teams={"finance": {"members": ["ann"]}},
        rules=[{"name": "pay", "tool": "close_books", "then": "approve", "team": "finance"}],
    ).start()
    theirs = [service.ask("close_books", {"invoice": number})["card_id"] for number in range(3)]
    plain = service.ask()["card_id"]

    def answer(card_id, decision, token):
        status, reply = service.request("POST", f"/v1/cards/{card_id}/settle", {"decision": decision}, token)
        return reply["status"] if status == 200 else (status, reply["error"])

    for token, ids in (
        (ANN, theirs),
        (APPROVER_TOKEN, [plain]),
        (BOSS, [*theirs, plain]),
        (READER_TOKEN, [*theirs, plain]),
    ):
        assert [card["id"] for card in service.ok("GET", "/v1/cards?status=pending", token=token)["cards"]] == ids
        events, cursor = [], ""
        while cursor is not None:
            page = service.ok("GET", f"/v1/audit?kind=tool_approval&limit=1{cursor}", token=token)
            events, cursor = events + page["events"], page["next"] and f"&cursor={page['next']}"
        assert [each["card_id"] for each in events] == ids[::-1]
        session = service.ok("POST", "/console/api/session", {}, token)["session"]
        queue = service.ok("GET", f"/console/api/queue?known={theirs[0]},{plain}", token=session)
        assert ([card["id"] for card in queue["cards"]], queue["count"]) == (ids, len(ids))
        shown = service.ok("GET", "/console/api/events", token=session)["events"]
        assert {each["card_id"] for each in shown} - {None} == set(ids)
    assert service.request("GET", f"/v1/cards/{theirs[0]}")[0] == 403
    assert answer(theirs[0], "deny", APPROVER_TOKEN) == answer(plain, "approve", ANN) == (403, "not_in_team")
    for token, offered in ((BOSS, ["deny"]), (ANN, ["approve", "deny"])):
        state = service.ok("GET", f"/v1/cards/{theirs[0]}?shown=true", token=token)["state"]
        assert [each["decision"] for each in state["choices"]] == offered
    assert answer(theirs[0], "approve", BOSS) == (403, "owner_has_no_vote")
    assert answer(theirs[0], "deny", BOSS) == "denied"
    assert answer(theirs[1], "approve", ANN) == "approved"

    # A member's token is no approver's.
    for method, path, body in (("PUT", "/v1/switches", {"read_only": True}), ("GET", "/v1/grants", None)):
        status, reply = service.request(method, path, body, ANN)
        assert (status, reply["error"]) == (403, "not_in_team")
    assert service.request("GET", "/v1/grants", token=BOSS)[0] == 200

    def shell(token, *words):
        environment = service.client_env | {"NODGATE_TOKEN": token}
        done = subprocess.run([*NODGATE, *words], env=environment, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    assert "of finance" in shell(ANN, "pending", theirs[2])
    assert shell(APPROVER_TOKEN, "approve", theirs[2]) == "That is for another team.\n"
    exported = shell(APPROVER_TOKEN, "audit", "--json")
    assert (plain in exported, "close_books" in exported) == (True, False)

    path = "/v1/teams/finance/on-call"
    assert service.ok("PUT", path, {"member": "ann"})["on_call"] == "ann"
    assert service.request("PUT", path, {"member": None}, READER_TOKEN)[0] == 403
    for body in ({"member": "boss"}, {"member": "nobody"}, {}):
        assert service.request("PUT", path, body)[0] == 422
    assert service.request("PUT", "/v1/teams/legal/on-call", {"member": "ann"})[0] == 404
    assert service.ok("GET", "/v1/teams", token=READER_TOKEN)["teams"][0]["on_call"] == "ann"
    assert service.ok("PUT", path, {"member": None})["on_call"] is None
    changes = service.ok("GET", "/v1/audit?kind=control_change", token=READER_TOKEN)["events"]
    assert [(each["outcome"], each["actor_id"]) for each in changes if each["reason"] == "on_call"] == [
        ("off", "console:alice"),
        ("on", "console:alice"),
    ]

    # With no teams, an approver's token reads the whole trail, whatever is in it.
    service.stop()
    del service.settings["teams"]
    service.configure(rules=[])
    service.start()
    assert "close_books" in shell(APPROVER_TOKEN, "audit", "--json")
