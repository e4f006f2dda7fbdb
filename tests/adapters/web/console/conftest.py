"""A browser for each module, and a page for each test."""

import pytest_asyncio
from playwright.async_api import expect

from tests.loopback.browser import open_browser

expect.set_options(timeout=20_000)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with open_browser() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """A page that must raise no error, break no rule of its content policy, and ask no other server for anything."""
    page, faults = await browser.new_page(has_touch=True, timezone_id="Asia/Kolkata", locale="en-US"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    await page.close()
    assert faults == []
