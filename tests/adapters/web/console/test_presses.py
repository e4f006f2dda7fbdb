"""A press acts once, on what was read, in a browser."""

import re

import pytest
from playwright.async_api import expect

from tests.loopback.browser import button, go_to, middle_of, sign_in
from tests.loopback.platform import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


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
    await button(page, "Next card").dblclick()
    await expect(page.locator(".card h2")).to_have_text("wipe_third")
    assert service.card(third)["status"] == "pending"


def acts_of(page):
    """What the page asks the service to change, from here on."""
    acts = []
    page.on("request", lambda request: request.method == "GET" or acts.append(request.method))
    return acts


async def pressed_twice(page, target, how):
    """The second press comes once the page has changed, and so has lost any protection of being the second click."""
    spot = await middle_of(target)
    await target.focus()
    press = {
        "mouse": lambda: page.mouse.click(*spot),
        "finger": lambda: page.touchscreen.tap(*spot),
        "key": lambda: page.keyboard.press("Enter"),
    }[how]
    # Its clock stands still, so that a slow machine makes no slower press.
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 3)
    await press()
    await expect(page.locator("[aria-busy=true]")).to_have_count(0)
    for pause_ms in (200, 900):
        await page.clock.run_for(pause_ms)
        await press()
    await page.clock.resume()


def stop_is_on(service):
    return service.ok("GET", "/v1/switches")["emergency_stop"]


@pytest.mark.parametrize("how", ["mouse", "finger", "key"])
async def test_a_press_that_is_repeated_acts_once(service, page, how):
    for tool in ("tidy_one", "tidy_two"):
        service.settle(service.ask(f"{tool}_{how}", risk="ordinary")["card_id"], "allow_hour")
    _, second, third = (service.ask(f"wipe_{number}")["card_id"] for number in range(3))
    await page.clock.install()
    await sign_in(page, service)
    acts = acts_of(page)
    await pressed_twice(page, button(page, "Approve"), how)
    assert [card["id"] for card in service.pending()] == [second, third]
    await go_to(page, "Controls")
    await pressed_twice(page, button(page, "Revoke").first, how)
    await pressed_twice(page, page.get_by_role("switch", name="Muted"), how)
    await pressed_twice(page, page.get_by_role("switch", name="Emergency stop"), how)
    await expect(page.get_by_role("alertdialog")).to_have_count(0)
    assert (acts, stop_is_on(service)) == (["POST", "DELETE", "PUT", "PUT"], True)


async def test_a_double_click_a_held_key_and_a_slow_network_act_once(service, page):
    for number in range(3):
        service.ask(f"wipe_{number}")
    await sign_in(page, service)
    acts, held = acts_of(page), []
    await page.route("**/settle*", lambda route: held.append(route))
    await button(page, "Approve").dblclick()
    await button(page, "Deny").click(force=True)
    await (await eventually(lambda: held, "the answer"))[0].continue_()
    await button(page, "Next card").wait_for()
    for _ in range(3):
        await page.keyboard.down("j")
    await expect(page.locator(".card h2")).to_have_text("wipe_1")
    await go_to(page, "Controls")
    await page.get_by_label("Scene id").fill("agent")
    for _ in range(3):
        await page.keyboard.down("Enter")
        await expect(page.locator("form .message")).to_contain_text("give the platform api")
    assert acts == ["POST", "PUT"]


async def test_ending_a_stop_asks_first_and_a_switch_that_has_turned_takes_no_press(service, page):
    service.ok("PUT", "/v1/switches", {"emergency_stop": True, "muted": False})
    service.ok("PUT", "/v1/switches", {"read_only": True, "scene": {"platform": "api", "id": "other"}})
    await sign_in(page, service)
    await go_to(page, "Controls")
    acts, question = acts_of(page), page.get_by_role("alertdialog")
    stop, muted = (page.get_by_role("switch", name=name) for name in ("Emergency stop", "Muted"))
    for rest, press, on in ((muted.hover, muted.click, True), (muted.focus, lambda: muted.press("Space"), False)):
        await rest()
        service.ok("PUT", "/v1/switches", {"muted": on})
        await expect(muted).to_be_checked(checked=on)
        await expect(muted).to_be_enabled()
        await press()
    await expect(page.locator("#toast")).to_contain_text("nothing was done")
    await button(page, "Turn off").click()
    await expect(question).to_contain_text("api:other")
    await page.keyboard.press("Enter")
    await expect(question).to_have_count(0)
    await stop.click()
    assert (acts, stop_is_on(service)) == ([], True)
    await button(page, "End the emergency stop").click()
    await expect(stop).not_to_be_checked()
    assert (acts, stop_is_on(service)) == (["PUT"], False)


async def test_a_quick_press_on_what_was_asked_for_acts_and_one_that_is_refused_is_told(service, page):
    async def press(target):
        await page.mouse.click(*await middle_of(target))

    service.ok("PUT", "/v1/switches", {"emergency_stop": False, "read_only": False})
    first, second = (service.ask(f"wipe_{number}")["card_id"] for number in range(2))
    await page.clock.install()
    await page.goto(service.url)
    await page.clock.pause_at(await page.evaluate("Date.now()") / 1000 + 3)
    await sign_in(page, service)
    await press(button(page, "Approve"))
    await button(page, "Next card").wait_for()
    await page.keyboard.press("j")
    await press(button(page, "Approve"))
    await expect(page.locator("#toast")).to_contain_text("too soon")
    assert [service.card(each)["status"] for each in (first, second)] == ["approved", "pending"]
    service.ok("PUT", "/v1/switches", {"emergency_stop": True})
    await page.goto(f"{service.url}/console/#controls")
    await page.reload()
    stop = page.get_by_role("switch", name="Emergency stop", checked=True)
    await press(stop)
    await press(button(page, "End the emergency stop"))
    await expect(stop).to_have_count(0)


async def test_troubles_and_warnings_are_shown_and_move_no_button(service, page):
    async def with_more(route):
        more = {"troubles": ["telegram: <b>502</b>"]} if "queue" in route.request.url else {"warning": "Not safe yet."}
        await route.fulfill(json=await (await route.fetch()).json() | more)

    service.ask()
    await sign_in(page, service)
    place = await button(page, "Deny").bounding_box()
    await page.route(re.compile("/queue\\?|/settle"), with_more)
    await expect(page.locator(".banner")).to_have_text("telegram: <b>502</b>")
    assert await button(page, "Deny").bounding_box() == place
    await button(page, "Deny").click()
    await go_to(page, "Activity")
    await expect(page.locator(".banner p")).to_have_text(["telegram: <b>502</b>", "Not safe yet."])
    await expect(page.locator(".line", has_text="Redis")).to_contain_text("connected")
    await page.unroute_all(behavior="ignoreErrors")
