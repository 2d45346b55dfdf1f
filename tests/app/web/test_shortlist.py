"""The analyst page's shortlist workflow: search, verdicts, filters and saved lists."""

import re

from browsing import (
    SEEDED_PATH,
    click_button,
    download_csv_rows,
    enter_api_key,
    fetch_similar_ids,
    read_result_ids,
    wait_until_idle,
)
from playwright.sync_api import expect
from servers import wait_until

from peerscope import demo

TYPE_AND_ENTER_SCRIPT = """(input, text) => {
    input.value = text;
    input.dispatchEvent(new Event("input"));
    input.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
}"""


def test_name_search_shows_results_with_reasons_and_a_map(page, service):
    page.goto("/")
    expect(page.get_by_text("Search 300 companies")).to_be_visible()
    page.keyboard.type("voltwr")
    expect(page.get_by_role("option").first).to_contain_text("Voltwren")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Companies like Voltwren")).to_be_visible()
    assert read_result_ids(page) == fetch_similar_ids(service, demo.STARTUP)
    expect(page.locator(".result").first.locator(".reasons li").first).not_to_be_empty()
    expect(page.locator(".point")).to_have_count(26)
    first_id = read_result_ids(page)[0]
    page.locator(f'.point[data-id="{first_id}"] circle').dispatch_event("click")
    expect(page.locator(".result").first).to_be_focused()
    click_button(page, "Show more")
    expect(page.locator(".result")).to_have_count(50)


def test_enter_before_suggestions_selects_only_an_exact_match(page):
    def submit_search(text):
        # One script, so that no suggestion can arrive between the input and the Enter key.
        page.keyboard.press("/")
        page.locator("input:focus").evaluate(TYPE_AND_ENTER_SCRIPT, text)

    page.goto(SEEDED_PATH)
    wait_until_idle(page)
    submit_search("paylrak")
    expect(page.get_by_role("option").first).to_contain_text("Paylark")
    assert "paylark" not in page.url
    page.locator("input:focus").blur()
    submit_search("PAYLARK")
    expect(page.get_by_role("heading", name="Companies like Voltwren and 1 more")).to_be_visible()
    expect(page.locator(".result small", has_text="Closest to Paylark").first).to_be_visible()


def test_keyboard_verdicts_update_the_results_and_can_be_undone(page, service):
    page.goto(SEEDED_PATH)
    initial_ids = read_result_ids(page)
    page.keyboard.type("ja")
    updated_ids = read_result_ids(page)
    assert updated_ids == fetch_similar_ids(service, demo.STARTUP, initial_ids[0])
    expect(page.get_by_role("region", name="Shortlist").get_by_role("link")).to_have_count(1)
    expect(page.locator(".result").first).to_be_focused()
    page.keyboard.type("jr")
    assert read_result_ids(page) == fetch_similar_ids(
        service, demo.STARTUP, initial_ids[0], unlike=[updated_ids[1]], exclude=[updated_ids[1]]
    )
    click_button(page, "Undo")
    assert read_result_ids(page) == updated_ids
    page.reload()
    assert read_result_ids(page) == updated_ids
    rows = download_csv_rows(page)
    assert [(row["id"], row["verdict"]) for row in rows] == [(initial_ids[0], "approved")] + [
        (company_id, "") for company_id in updated_ids
    ]


def test_filters_restrict_the_results_and_history_back_reverts_them(page, service):
    page.goto(SEEDED_PATH)
    page.locator("summary", has_text="Country").click()
    page.get_by_label("Germany").check()
    german_ids = fetch_similar_ids(service, demo.STARTUP, filter={"country": ["DE"]})
    assert read_result_ids(page) == german_ids
    expect(page.locator(".results-header")).to_contain_text("left out because a filtered value is unknown")
    page.locator("summary", has_text="Employees").click()
    page.get_by_label("Employees from").fill("2.5m")
    page.keyboard.press("Tab")
    expect(page.get_by_text("No company passes these filters.")).to_be_visible()
    expect(page.get_by_label("Employees up to")).to_be_focused()
    page.go_back()
    expect(page.locator(".result")).to_have_count(len(german_ids))
    expect(page.get_by_label("Employees from")).to_have_value("")


def test_saved_list_is_autosaved_and_private_to_its_workspace(page, service):
    _, owner_key = service.store.keys.create_key("owner", ["read", "write"], workspace="team-a")
    _, other_key = service.store.keys.create_key("other", workspace="team-b")

    def fetch_saved_list():
        return service.get("/lists", headers={"Authorization": f"Bearer {owner_key}"}).json()["results"][0]

    page.goto(SEEDED_PATH)
    enter_api_key(page, owner_key)
    click_button(page, "Save list")
    page.get_by_label("Name", exact=True).fill("Depot charging")
    page.get_by_label("Share my verdicts").check()
    click_button(page, "Save")
    expect(page.locator(".list-name")).to_contain_text("verdicts shared")
    first_id = read_result_ids(page)[0]
    page.locator(".result .approved").first.click()
    page.locator("summary", has_text="Country").click()
    page.get_by_label("United States").check()
    wait_until(lambda: fetch_saved_list()["filter"], "the filter to be saved")
    assert (fetch_saved_list()["seeds"], fetch_saved_list()["verdicts"], fetch_saved_list()["shared"]) == (
        [demo.STARTUP],
        {first_id: "approved"},
        True,
    )
    assert service.store.read_dataset()[0].relations.filter(type="similar").height == 1
    expected_ids = read_result_ids(page)

    page.get_by_role("link", name="Peerscope").click()
    click_button(page, "Saved lists")
    page.get_by_role("link", name="Depot charging").click()
    expect(page.locator(".result")).to_have_count(25)
    assert read_result_ids(page) == expected_ids
    assert owner_key not in page.url
    enter_api_key(page, other_key)
    expect(page.locator("#view").get_by_role("alert")).to_contain_text("Not found")
    expect(page.locator("#selection")).not_to_contain_text(re.compile("Depot charging|Voltwren"))

    enter_api_key(page, owner_key)
    click_button(page, "Saved lists")
    page.on("dialog", lambda dialog: dialog.accept())
    click_button(page, "Delete Depot charging")
    expect(page.get_by_text("no lists yet")).to_be_visible()


def test_misspelled_seed_in_url_shows_suggestions(page):
    page.goto("/#seed=voltwern")
    page.get_by_role("button", name="Voltwren EV charging").click()
    expect(page.get_by_role("heading", name="Companies like Voltwren")).to_be_visible()


def test_seed_name_in_url_is_replaced_by_its_id(page):
    page.goto("/#seed=Fennmoor+Bank")
    wait_until_idle(page)
    assert page.url.endswith(f"#seed={demo.BANK}")
    page.locator("#tabs").get_by_text("Network").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Fennmoor Bank")
