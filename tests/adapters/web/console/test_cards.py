"""Reading and answering cards, in a browser."""

import re
import shlex
import subprocess

import pytest
from playwright.async_api import expect

from tests.adapters.web.console.finance import LARGE_ACCOUNTS, TEAM
from tests.loopback.browser import PHONE, button, go_to, sign_in
from tests.loopback.service import NODGATE, READER_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

SERVICE_SETTINGS = {
    "tools": {"wipe_album": {"editable": "amount"}},
    **TEAM,
    "rules": [LARGE_ACCOUNTS],
}
MARKUP = "<img src=x onerror=alert(1)><b>bold</b></pre>"


async def test_markup_stays_text_and_a_long_call_is_whole_on_a_phone(service, page):
    long = "start" + "x" * 60_000 + "end"
    names = {"scene": {"platform": "telegram", "id": "-1", "name": MARKUP}, "requester": {"id": "7", "name": MARKUP}}
    service.ask(MARKUP, {MARKUP: "a\u202eb", "id": 2**70, "long": long}, note=MARKUP + "\u200b", **names)
    await page.set_viewport_size({"width": 360, "height": 740})
    await sign_in(page, service)
    await page.locator(".row").click()
    assert await page.locator("pre").text_content() == f'"{MARKUP}": a⟨U+202E⟩b\nlong: {long}'
    await expect(page.locator(".card h2")).to_have_text(f"{MARKUP} · id: {2**70}")
    assert (await page.locator(".card").text_content()).count(MARKUP) == 5
    await expect(page.locator(".card mark")).to_have_text(["⟨U+202E⟩", "⟨U+200B⟩"])
    assert await page.evaluate("document.documentElement.scrollWidth") <= 360
    await expect(page.locator("main img, main b")).to_have_count(0)
    await go_to(page, "Audit")
    await page.locator("summary", has_text=MARKUP).first.click()
    await expect(page.locator(".particulars pre")).to_contain_text("a⟨U+202E⟩b")
    await expect(page.locator("main img, main b")).to_have_count(0)


async def test_right_to_left_letters_swap_no_operands(service, page):
    service.ask("bash", {"command": "cp \u05d0\u05d1 \u05d2\u05d3 > \u05d4\u05d5"})
    await sign_in(page, service)
    from_the_left = """(pre) => {
        const [texts, range, placed] = [document.createTreeWalker(pre, NodeFilter.SHOW_TEXT), new Range(), []];
        while (texts.nextNode()) [...texts.currentNode.data].forEach((character, at) => {
            range.setStart(texts.currentNode, at);
            range.setEnd(texts.currentNode, at + 1);
            placed.push([range.getBoundingClientRect().left, character]);
        });
        return placed.sort(([one], [other]) => one - other).map(([, character]) => character).join("");
    }"""
    drawn = await page.locator(".card h2 code").evaluate(from_the_left)
    assert drawn.replace("\u200e", "") == "cp \u05d1\u05d0 \u05d3\u05d2 > \u05d5\u05d4"


async def test_on_a_phone_going_back_from_a_card_leads_to_the_list(service, page):
    service.ask()
    await page.set_viewport_size({"width": 360, "height": 740})
    await sign_in(page, service)
    for go_back in (page.go_back, lambda: go_to(page, "Cards"), button(page, "← All cards").click):
        await page.locator(".row").click()
        await expect(page.locator(".row")).to_be_hidden()
        await go_back()
        await expect(page.locator(".row")).to_be_visible()


async def test_denying_with_a_reason_by_keyboard(service, page):
    service.ask("wipe_first")
    service.ask("wipe_second", call_id="second")
    await sign_in(page, service)
    await expect(page.locator(".card h2")).to_have_text("wipe_first")
    await page.keyboard.press("j")
    await expect(button(page, "Deny")).to_be_enabled()
    await page.keyboard.press("Tab")
    await page.keyboard.type("just keep it")
    for key in ("Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.locator(".ending")).to_contain_text("just keep it")
    verdict = service.ask("wipe_second", call_id="second")
    assert (verdict["decision"], "just keep it" in verdict["message"]) == ("deny", True)


async def test_an_edit_is_reviewed_before_it_counts(service, page):
    service.ask("wipe_album", {"amount": 480, "to": "sam"})
    card_id = service.next_card()["id"]
    assert (
        service.request("POST", f"/v1/cards/{card_id}/settle", {"decision": "deny", "edits": {"amount": 1}})[0] == 422
    )
    await sign_in(page, service)
    await page.locator(".row").click()
    await page.locator(".edit summary").click()
    await page.get_by_label("amount").fill("240")
    await expect(page.get_by_role("button", name="Approve", exact=True)).to_be_disabled()
    await page.get_by_role("button", name="Review changes").click()
    await expect(page.locator(".review pre")).to_have_text("amount: 480 → 240")
    assert service.card(card_id)["edits"] is None
    await page.get_by_role("button", name="Approve as edited").click()
    await expect(page.locator(".ending")).to_contain_text("Approved as edited")
    assert service.card(card_id)["edits"] == {"amount": 240}


async def test_a_link_or_a_reload_opens_that_card_and_no_other(service, page):
    _, second = (service.ask(tool)["card_id"] for tool in ("wipe_first", "wipe_second"))
    await sign_in(page, service)
    for arrive in (lambda: page.goto(f"{service.url}/console/#cards?id={second}"), page.reload):
        await arrive()
        await expect(page.locator(".card h2")).to_have_text("wipe_second")
    for wrong in ("zzzzzzzz", "x" * 200):
        await page.goto(f"{service.url}/console/#cards?id={wrong}")
        await expect(page.get_by_text("There is no such card here")).to_be_visible()
        await expect(page.locator(".card, .banner p")).to_have_count(0)
    # A card opens between a press on a tab and the browser's word of it.
    await page.evaluate("location.hash = '#rules'; document.querySelector('.row').click()")
    await expect(page.get_by_role("heading", name="Try a call")).to_be_visible()


async def test_read_only_and_a_vote_take_approve_away_and_the_card_stays(service, page):
    card_id = service.ask("close_account", {"size": 9})["card_id"]
    await sign_in(page, service)
    await button(page, "Approve").wait_for()
    await page.route("**/api/queue*", lambda route: route.abort())
    await expect(page.locator(".alerts")).to_have_text("offline")
    service.ok("PUT", "/v1/switches", {"read_only": True})
    await button(page, "Approve").click()
    await expect(page.locator(".card .message")).to_contain_text("The card stays")
    await page.unroute_all()
    await expect(page.locator(".withheld")).to_contain_text("read-only switch is on")
    await expect(button(page, "Approve")).to_have_count(0)
    service.ok("PUT", "/v1/switches", {"read_only": False})
    await page.mouse.move(0, 0)
    # Back where the last press was, the button is dimmed until a press could not be that one's echo.
    await button(page, "Approve").hover()
    await button(page, "Approve").click()
    await expect(page.locator(".state")).to_contain_text("1 of 2, alice")
    await expect(page.locator(".answers button")).to_have_text(["Deny", "Send back"])
    await button(page, "Deny").click()
    # Its minute is all that is known, so no seconds are made up.
    await expect(page.locator(".ending")).to_contain_text(re.compile(r"Denied by alice at \w+ \d+, \d\d:\d\d\."))
    assert service.card(card_id)["status"] == "denied"


async def test_on_a_phone_like_cards_differ_and_my_place_and_my_reason_outlive_a_reload(service, page):
    async def is_at(place):
        await page.wait_for_function("(place) => Math.abs(scrollY - place) < 2", arg=place)

    async def scrolled():
        await page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        place = await page.evaluate("scrollY")
        assert place > 500
        return place

    for number in range(20):
        arguments = {"text": "the same line\n" * 200, "filter": f"{'the same start ' * 9}{number}"}
        service.ask("wipe_many", arguments, scene={"platform": "telegram", "id": str(number)})
    await page.set_viewport_size(PHONE)
    await sign_in(page, service)
    await expect(page.locator(".gist")).to_contain_text([f"start {number} " for number in range(20)])
    await page.locator(".row").last.scroll_into_view_if_needed()
    in_list = await scrolled()
    await page.reload()
    await is_at(in_list)
    await page.locator(".row").last.click()
    await button(page, "To the buttons ↓").click()
    await expect(button(page, "Deny")).to_be_in_viewport()
    await page.get_by_label("Reason").fill("too many")
    in_card = await scrolled()
    await page.reload()
    await is_at(in_card)
    await expect(page.get_by_label("Reason")).to_have_value("too many")
    # What goes wrong is told where it can be seen.
    await page.route("**/settle*", lambda route: route.abort())
    await button(page, "Deny").evaluate("(node) => node.scrollIntoView(false)")
    await button(page, "Deny").click()
    await expect(page.locator("#toast")).to_contain_text("not known whether that was done")
    await button(page, "← All cards").click()
    await is_at(in_list)


async def test_the_advice_on_an_empty_page_raises_a_card(service, page):
    await sign_in(page, service)
    setting, _, *words = shlex.split(await page.locator(".advice code").first.inner_text())
    assert setting == f"NODGATE_URL={service.url}"
    with subprocess.Popen([*NODGATE, *words], env=service.env | {"NODGATE_URL": service.url}, cwd=service.home) as run:
        try:
            await expect(page.locator(".card h2")).to_contain_text("echo hello")
        finally:
            run.kill()


async def test_a_reader_pages_through_cards_cannot_act_and_signs_out(service, page):
    for number in range(52):
        service.ask(f"wipe_{number}", scene={"platform": "telegram", "id": str(number)})
    await sign_in(page, service, READER_TOKEN)
    await expect(page.locator(".row")).to_have_count(50)
    await button(page, "Newer cards").click()
    await expect(page.locator(".row .tool")).to_have_text(["wipe_0", "wipe_50", "wipe_51"])
    await expect(button(page, "Approve")).to_have_count(0)
    await go_to(page, "Controls")
    await expect(page.get_by_role("switch", name="Emergency stop")).to_be_disabled()
    assert await page.context.cookies() == []
    await button(page, "Sign out").click()
    await expect(page.get_by_role("alert")).to_have_text("You are signed out.")
