from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.browser import PATIENCE_MS, Widget


def test_a_visitor_and_staff_on_different_processes_talk_while_a_worker_remembers(
    new_cluster, browser, host_site
):
    cluster = new_cluster()
    one, other, worker = (cluster.new_process() for _ in range(3))
    # Together and on empty databases, as a deployment would start them.
    with ThreadPoolExecutor() as pool:
        for started in list(map(pool.submit, (one.start, other.start, worker.start_worker))):
            started.result()
    site, account = one.create_site([host_site.origin]), one.create_admin()

    with browser.new_context(locale="en-GB") as context:
        context.set_default_timeout(PATIENCE_MS)
        widget, staff = Widget(context.new_page()), context.new_page()
        widget.page.goto(host_site.embed(one.url, site.id))
        widget.identify(site.identity("ada"))
        widget.open().say("I live in Tromsø.")
        assert "Tromsø" in site.api.facts()[0]["text"]

        staff.goto(f"{other.url}/console/sites/{site.id}/inbox/")
        staff.locator("[type=email]").fill(account["email"])
        staff.locator("[type=password]").fill(account["password"])
        staff.keyboard.press("Enter")
        staff.get_by_role("link", name="ada").click()
        expect(staff.locator("#facts")).to_contain_text("Tromsø")
        staff.get_by_role("button", name="Take over").click()
        expect(staff.locator("#presence")).to_contain_text("You have this session")
        staff.get_by_label("Reply to the visitor").fill("How is the weather there?")
        staff.keyboard.press("Control+Enter")
        expect(widget.root.locator(".staff")).to_contain_text("How is the weather there?")
        widget.send("Snowing.")
        expect(staff.locator("#message-4")).to_contain_text("Snowing.")

        staff.get_by_role("button", name="Hand back").click()
        expect(staff.locator("#presence")).to_contain_text("The agent has this session")
        assert "Tromsø" in widget.say("Where do I live?")
        roles = [role for role, _ in widget.messages()]
    assert roles == ["visitor", "agent", "staff", "visitor", "visitor", "agent"]
    assert ("/take/" in other.log, "/console/sessions" in one.log) == (True, False)
    assert "ERROR" not in one.log + other.log + worker.log
