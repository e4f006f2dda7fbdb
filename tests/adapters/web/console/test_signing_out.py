"""Signing out, in a browser."""

import pytest
from playwright.async_api import expect

from tests.loopback.browser import PHONE, button, cut_off, sign_in
from tests.loopback.platform import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


UNHEARD = "the service has not ended it yet"


async def session_in(page):
    return await page.evaluate("localStorage.getItem('nodgate-session')")


def is_valid(service, session):
    return service.request("GET", "/console/api/session", None, session)[0] == 200


@pytest.mark.parametrize("has_handle", [True, False])
async def test_signing_out_ends_the_session_before_it_says_so(service, page, has_handle):
    await sign_in(page, service)
    session = await session_in(page)
    if not has_handle:
        await page.evaluate("localStorage.removeItem('nodgate-handle')")
    await button(page, "Sign out").click()
    await expect(page.get_by_role("alert")).to_have_text("You are signed out.")
    assert not is_valid(service, session)
    assert await page.evaluate("localStorage.length + sessionStorage.length") == 0


async def test_signing_out_offline_keeps_no_secret_says_so_and_ends_the_session_once_online(service, page):
    await page.set_viewport_size(PHONE)
    await sign_in(page, service)
    session = await session_in(page)
    await page.context.set_offline(True)
    await button(page, "Sign out").click()
    await expect(page.get_by_role("alert")).to_contain_text(UNHEARD)
    assert session not in await page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert (is_valid(service, session), await cut_off(page)) == (True, [])
    await expect(page.get_by_text("cannot be reached")).to_be_visible()
    await page.context.set_offline(False)
    await expect(page.get_by_role("alert")).to_have_text("You are signed out.")
    await expect(page.get_by_text("cannot be reached")).to_have_count(0)
    assert not is_valid(service, session)
    assert await page.evaluate("localStorage.length + sessionStorage.length") == 0


async def test_a_sign_out_that_failed_outlives_a_reload_and_ends_no_later_session(service, page):
    await sign_in(page, service)
    first = await session_in(page)
    await page.route("**/api/sign-out*", lambda route: route.fulfill(status=502, body="Bad gateway"))
    await button(page, "Sign out").click()
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text(UNHEARD)
    await sign_in(page, service)
    await page.unroute_all(behavior="wait")
    await page.reload()
    await eventually(lambda: not is_valid(service, first), "the first session's end")
    assert is_valid(service, await session_in(page))
