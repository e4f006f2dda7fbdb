"""The console's pages, in a browser."""

import pytest
import pytest_asyncio
from playwright.async_api import expect

from tests.loopback.browser import button, open_browser, sign_in
from tests.loopback.service import READER_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)><b>bold</b></pre>"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with open_browser() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """A page that must raise no error, break no rule of its content policy, and ask no other server for anything."""
    page, faults = await browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    await page.close()
    assert faults == []


async def go_to(page, name):
    await page.get_by_role("navigation").get_by_role("link", name=name).click()


async def test_markup_stays_text_and_a_long_call_is_whole_on_a_phone(service, page):
    long = "start" + "x" * 60_000 + "end"
    names = {"scene": {"platform": "telegram", "id": "-1", "name": MARKUP}, "requester": {"id": "7", "name": MARKUP}}
    service.ask(MARKUP, {MARKUP: "a\u202eb", "id": 2**70, "long": long}, note=MARKUP + "\u200b", **names)
    await page.set_viewport_size({"width": 360, "height": 740})
    await sign_in(page, service)
    await page.locator(".row").click()
    assert await page.locator("pre").text_content() == f'"{MARKUP}": a⟨U+202E⟩b\nid: {2**70}\nlong: {long}'
    assert (await page.locator(".card").text_content()).count(MARKUP) == 5
    await expect(page.locator("mark")).to_have_text(["⟨U+202E⟩", "⟨U+200B⟩"])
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
    assert await page.locator("pre").evaluate(from_the_left) == "command: cp \u05d1\u05d0 \u05d3\u05d2 > \u05d5\u05d4"


async def test_on_a_phone_going_back_from_a_card_leads_to_the_list(service, page):
    service.ask()
    await page.set_viewport_size({"width": 360, "height": 740})
    await sign_in(page, service)
    for go_back in (page.go_back, lambda: go_to(page, "Cards"), button(page, "← All cards").click):
        await page.locator(".row").click()
        await expect(page.locator(".row")).to_be_hidden()
        await go_back()
        await expect(page.locator(".row")).to_be_visible()


async def test_cards_that_come_and_go_never_move_another_under_the_pointer(service, page):
    first, second = (service.ask(tool)["card_id"] for tool in ("wipe_first", "wipe_second"))
    await sign_in(page, service)
    await page.locator(".row", has_text="wipe_second").click()
    await button(page, "Approve").hover()
    place = await button(page, "Approve").bounding_box()
    service.settle(first, "deny")
    third = service.ask("wipe_third")["card_id"]
    await expect(page.locator(".row .tool")).to_have_text(["wipe_second", "wipe_third"])
    assert await button(page, "Approve").bounding_box() == place
    service.settle(second, "deny")
    await expect(page.locator(".ending")).to_contain_text("Denied by alice")
    await expect(button(page, "Approve")).to_have_count(0)
    # The second half of a double click finds the next card's buttons unarmed.
    click_twice = "(next) => { next.click(); return document.querySelector('.primary').matches(':disabled'); }"
    assert await button(page, "Next card").evaluate(click_twice)
    assert service.card(third)["status"] == "pending"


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


async def test_a_grant_a_switch_the_chart_and_the_trail(service, page):
    card_id = service.ask("tidy_album", risk="ordinary")["card_id"]
    await sign_in(page, service)
    await button(page, "Allow for an hour").click()
    await expect(page.locator(".ending")).to_contain_text("Allowed for an hour")
    await page.get_by_role("link", name="This card in the audit trail").click()
    await expect(page.locator("summary .reason")).to_have_text(["tool_approval_approved", "tool_approval_requested"])
    async with page.expect_download() as started:
        await button(page, "Export CSV").click()
    assert (await (await started.value).path()).read_text().count(card_id) == 2
    await go_to(page, "Controls")
    await button(page, "Revoke").click()
    await expect(page.get_by_text("No grants")).to_be_visible()
    await page.get_by_role("switch", name="Emergency stop").click()
    await expect(page.locator(".alerts")).to_have_text("emergency stop")
    assert service.ask()["reason"] == "emergency_stop"
    await go_to(page, "Activity")
    await expect(page.locator(".totals div").first).to_have_text("1approved")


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
