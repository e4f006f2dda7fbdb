from tests.loopback.telegram import Telegram


async def test_a_token_is_one_vote_and_a_linked_one_is_its_persons(launch):
    async with Telegram() as chat:
        people = {"a": {"telegram": chat.approver, "console": "alice"}}
        service = launch(chat, people=people, im_approval={"quorum": {"custom": 2}})
        await service.aio.start()
        card_id = (await service.aio.ask())["card_id"]
        card = await service.aio.settle(card_id)
        assert (card["status"], card["quorum"], len(card["votes"])) == ("pending", 2, 1)
        assert "1 of the 2" in await chat.press(chat.approver, await chat.card(chat.approver), "Approve")
        await chat.press(chat.owner, await chat.card(chat.owner), "Approve")
        assert (await service.aio.card(card_id))["status"] == "approved"

        own_id = (await service.aio.ask("other", requester={"id": chat.approver}))["card_id"]
        status, refusal = await service.aio.request("POST", f"/v1/cards/{own_id}/settle", {"decision": "approve"})
        assert (status, refusal["error"]) == (403, "own_request")
