"""The audit, controls, rules and activity pages, in a browser."""

import asyncio
import re
import subprocess
import time

import pytest
from playwright.async_api import expect

from tests.adapters.web.console.finance import LARGE_ACCOUNTS, TEAM
from tests.loopback.browser import PHONE, button, cut_off, go_to, sign_in
from tests.loopback.service import NODGATE, READER_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

SERVICE_SETTINGS = {
    **TEAM,
    "rules": [
        LARGE_ACCOUNTS,
        {
            "name": "small",
            "tool": "add_stars",
            "then": "allow",
            "budget": {"sum": "args.n", "at_most": 100, "per": "1d"},
        },
        {"name": "pushes", "command": "git push **", "then": "confirm"},
    ],
}


async def test_a_grant_a_switch_the_chart_and_the_trail(service, page):
    card_id = service.ask("tidy_album", risk="ordinary")["card_id"]
    await sign_in(page, service)
    await button(page, "Allow for an hour").click()
    await expect(page.locator(".ending")).to_contain_text("Allowed for an hour")
    await page.get_by_role("link", name="This card in the audit trail").click()
    await expect(page.locator("summary .reason")).to_have_text(["Approved", "A card was made"])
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
    decisions = service.ok("GET", "/v1/decisions?limit=1000", token=READER_TOKEN)["decisions"]
    approved = [each for each in decisions if each["outcome"] in ("approved", "lapsed")]
    assert card_id in [each["card_id"] for each in approved]
    await expect(page.locator(".totals div").first).to_have_text(f"{len(approved)}approved")


async def test_every_page_fits_a_phone_and_says_what_it_could_not_read(service, page):
    pages, reads = ("Rules", "Activity", "Controls"), re.compile("/api/(?!session$|session[?])")
    service.ok("PUT", "/v1/switches", {"emergency_stop": True, "read_only": True})
    await page.set_viewport_size(PHONE)
    await page.route(reads, lambda route: route.fulfill(status=502, body="Bad gateway"))
    await sign_in(page, service)
    await expect(page.locator(".pane")).to_contain_text("Cards could not be read")
    for name in pages:
        await go_to(page, name)
        await expect(page.locator(f".{name.lower()} .stale").first).to_contain_text("The service cannot be reached.")
    await expect(page.get_by_role("switch")).to_have_count(0)
    await page.unroute_all(behavior="wait")
    for name in pages:
        await go_to(page, name)
        await expect(page.locator(f".{name.lower()} .content").last).to_be_visible()
        await expect(page.locator(".alerts .badge")).to_have_text(["emergency stop", "read only"])
        assert await cut_off(page) == []
    await expect(page.get_by_role("switch", name="Emergency stop")).to_be_checked()
    await page.context.set_offline(True)
    await expect(page.locator(".banner")).to_contain_text("Cards and switches are as of")
    await expect(page.get_by_role("switch", name="Emergency stop")).to_be_checked()
    await page.get_by_role("switch", name="Mention only").click()
    await expect(page.locator("#toast")).to_contain_text("not known whether that was done")


async def test_activity_counts_from_the_very_moment_and_by_the_readers_days(service, page):
    service.settle(service.ask("wipe_before")["card_id"], "deny")
    start = time.time_ns() // 1_000_000 + 1
    for decision in ("approve", "deny", "deny"):
        service.settle(service.ask(f"wipe_{time.time()}")["card_id"], decision)
    session = service.ok("POST", "/console/api/session", {})["session"]

    def counted(*starts):
        path = f"/console/api/activity?starts={','.join(map(str, starts))}"
        return service.ok("GET", path, None, session)["periods"]

    [whole], (before, after) = counted(start - 86_400_000), counted(start - 86_400_000, start)
    assert (after["approved"], after["denied"]) == (1, 2)
    for name in ("approved", "denied", "withdrawn"):
        assert whole[name] == before[name] + after[name]

    await sign_in(page, service)
    async with page.expect_request("**/activity*") as days:
        await go_to(page, "Activity")
    async with page.expect_request("**/activity*") as hours:
        await page.get_by_label("Period").select_option("1")
    days, hours = [[*map(int, re.findall(r"\d{13}", (await each.value).url))] for each in (days, hours)]
    # Midnight in Kolkata is 18:30 UTC.
    assert [each % 86_400_000 for each in days] == [66_600_000] * 7
    assert start - 60_000 < hours[0] + 86_400_000 <= time.time() * 1000 + 60_000
    await expect(page.locator(".totals strong").nth(1)).to_have_text(str(whole["denied"]))


async def test_the_rules_page_has_hits_budgets_and_teams_and_tries_a_call_without_making_it(service, page):
    async def tried(tool, arguments):
        await page.get_by_label("Tool").fill(tool)
        await page.get_by_label("Arguments").fill(arguments)
        await page.get_by_label("Tool").press("Enter")
        return await page.locator(".result > *").inner_text()

    for call_id in ("one", "two"):
        assert service.ask("add_stars", {"n": 40}, risk="ordinary", call_id=call_id)["decision"] == "allow"
    service.ok("PUT", "/v1/teams/finance/on-call", {"member": "bo"})
    await sign_in(page, service, READER_TOKEN)
    await go_to(page, "Rules")
    await expect(page.locator(".rule", has_text="small")).to_contain_text(re.compile("80 of 100 .*2 since"))
    await expect(page.locator(".line", has_text="finance")).to_contain_text("bo is on call")
    assert "2 people of the team finance" in await tried("close_account", '{"size": 6}')
    assert "There is room" in await tried("add_stars", '{"n": 20}')
    assert "There is no room" in await tried("add_stars", '{"n": 21}')
    assert "Give the arguments as JSON" in await tried("close_account", "size: 6")
    for tool in ("", "bash"):
        assert "pushes" in await tried(tool, "{ git push origin main; }")
    scene = {"platform": "api", "id": "agent"}
    service.ok("PUT", "/v1/switches", {"read_only": True, "scene": scene})
    assert "would be refused" in await tried("add_stars", '{"n": 20}')
    service.ok("PUT", "/v1/switches", {"read_only": False, "scene": scene})
    assert service.pending() == []
    assert service.ask("add_stars", {"n": 20}, risk="ordinary")["decision"] == "allow"


async def test_the_rules_page_follows_a_reload_and_masks_its_rules(service, page):
    await sign_in(page, service)
    await go_to(page, "Rules")
    await expect(page.locator(".rule")).to_have_count(3)
    added = {"name": "logins", "tool": "log_in", "then": "deny", "message": "Use PASSWORD=swordfish"}
    service.configure(rules=[*SERVICE_SETTINGS["rules"], added])
    env = service.env | {"NODGATE_URL": service.url}
    await asyncio.to_thread(subprocess.run, [*NODGATE, "reload"], env=env, cwd=service.home, check=True)
    await page.reload()
    await expect(page.locator(".rule", has_text="logins")).to_contain_text("PASSWORD=[masked]")
