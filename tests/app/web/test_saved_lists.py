"""The analyst page's saved lists, with several pages and with another writer."""

from browsing import SEEDED_PATH, click_button, enter_api_key
from playwright.sync_api import expect

from peerscope import demo
from peerscope.store import lists


def test_dialog_shows_every_page_and_saving_keeps_a_concurrent_verdict(page, service, monkeypatch):
    monkeypatch.setattr(lists, "MAX_PAGE_BYTES", 1)
    key, secret = service.store.keys.create_key("pages")
    repository = service.store.lists
    list_ids = [repository.create_list(key.workspace, f"List {name}", [demo.STARTUP]).id for name in "ABC"]
    page.goto(SEEDED_PATH)
    enter_api_key(page, secret)
    click_button(page, "Saved lists")
    expect(page.locator("#lists li")).to_have_count(3)

    def write_verdict_first(route):
        if route.request.method == "PUT":
            repository.set_verdict(key.workspace, list_ids[0], demo.LISTED, "approved")
        route.continue_()

    page.get_by_role("link", name="List A").click()
    expect(page.locator(".list-name")).to_contain_text("List A")
    page.route(f"**/lists/{list_ids[0]}", write_verdict_first)
    page.locator("summary", has_text="Country").click()
    with page.expect_response(lambda response: response.request.method == "PUT" and response.ok):
        page.get_by_label("United States").check()
    saved = repository.read_list(key.workspace, list_ids[0])
    assert (saved.verdicts, saved.filter) == ({demo.LISTED: "approved"}, {"country": ["US"]})
