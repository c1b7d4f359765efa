"""The whole job, in Chromium against the real server."""

import json
import zipfile

from playwright.sync_api import expect

from tests.support.browser import Widget

HELP = """
# Returns
You can return a bicycle within 45 days of delivery, if it hasn't been ridden.

# Servicing
Our workshop adjusts gears and brakes on weekday mornings.
"""
LATER = ["Thanks!", "My order number is 55120.", "When do you adjust brakes?", "Good.", "OK", "Bye"]


def test_a_visitor_is_remembered_and_staff_read_export_and_erase_it(
    browser, host_site, open_console, server
):
    site = server.create_site([host_site.origin])
    site.api.teach(HELP)

    page = browser.new_page(locale="en-GB")
    page.goto(host_site.embed(server.url, site.id))
    widget = Widget(page).open()
    widget.say("I live in Trondheim.")
    assert "within 45 days" in widget.say("Can I return a bicycle?")
    for text in LATER:
        widget.say(text)
    page.reload()
    expect(widget.open().stored).to_have_count(16)
    widget.new_conversation()
    assert "Trondheim" in widget.say("Where do I live?")

    staff = open_console(site.id)
    staff.get_by_role("link", name="Customers").click()
    staff.get_by_role("link", name="Anonymous").click()
    customer_url = staff.url
    expect(staff.locator("#profile")).to_contain_text("Trondheim")
    expect(staff.locator("#facts")).to_contain_text("55120")
    expect(staff.locator(".session-row")).to_have_count(2)
    staff.get_by_role("link", name="16 messages").click()
    expect(staff.locator(".message")).to_have_count(16)
    expect(staff.locator("#message-4")).to_contain_text("within 45 days")
    expect(staff.locator(".message.folded")).to_have_count(4)
    expect(staff.locator(".message.window")).to_have_count(12)
    expect(staff.locator("#summary")).to_contain_text("Trondheim")

    staff.goto(customer_url)
    staff.get_by_role("link", name="Export").click()
    with staff.expect_download() as export:
        staff.get_by_role("button", name="Download").click()
    archive = json.loads(zipfile.ZipFile(export.value.path()).read("customer.json"))
    assert len(archive["messages"]) == 18
    assert any("Trondheim" in fact["text"] for fact in archive["facts"])

    staff.goto(customer_url)
    staff.get_by_role("link", name="Erase").click()
    expect(staff.get_by_role("row", name="Messages, with")).to_contain_text("18")
    staff.get_by_role("checkbox").check()
    staff.get_by_role("button", name="Erase this customer").click()
    with staff.expect_download() as receipt:
        staff.get_by_role("link", name="Download the receipt").click()
    assert json.loads(receipt.value.path().read_text())["removed"]["messages"] == 18

    assert staff.goto(customer_url).status == 404
    expect(widget.stored).to_have_count(0)
    page.reload()
    assert "Trondheim" not in widget.open().say("Where do I live?")
    assert b"Trondheim" not in server.bytes_on_disk()
    page.close()
