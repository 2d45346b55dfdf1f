"""The analyst page's views, error states and URLs."""

import io
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

import pytest
from browsing import (
    SEEDED_PATH,
    click_button,
    download_csv_rows,
    download_file,
    fetch_similar_ids,
    read_result_ids,
    wait_until_idle,
)
from hosting import open_api_client
from playwright.sync_api import expect
from servers import wait_until

from peerscope import demo

DOCS_PATH = Path(__file__).parents[3] / "docs" / "page.md"


def test_description_seed_works_in_every_view(page, service):
    page.goto("/")
    wait_until_idle(page)
    page.keyboard.insert_text(demo.DESCRIPTION)
    page.get_by_role("option", name="Use as a description").click()
    assert read_result_ids(page) == fetch_similar_ids(service, {"description": demo.DESCRIPTION})
    for tab, expected_text in [
        ("Competitors", "Likely competitors"),
        ("Network", "has no network"),
        ("Valuation", "80% interval"),
    ]:
        page.locator("#tabs").get_by_text(tab).click()
        expect(page.locator("#view")).to_contain_text(expected_text)
    page.get_by_label("Revenue", exact=True).fill("40m")
    page.keyboard.press("Enter")
    expect(page.locator(".metrics")).to_contain_text("Assumes no net debt")
    expect(page.get_by_label("Revenue", exact=True)).to_have_value("40,000,000")


def test_warning_names_its_seed(page):
    page.goto(f"{SEEDED_PATH}&text=chargers")
    expect(page.get_by_role("note")).to_contain_text("Your description: ")


def test_render_during_typing_loses_no_keystroke(page):
    page.goto("/#view=valuation&text=payroll+software+for+small+businesses")
    page.get_by_label("Revenue", exact=True).fill("40m")
    pending_routes = []
    page.route("**/valuation", lambda route: pending_routes.append(route), times=1)
    page.keyboard.press("Tab")
    page.keyboard.type("1")
    wait_until(lambda: page.title() and pending_routes, "the request")
    pending_routes[0].continue_()
    expect(page.get_by_label("Revenue", exact=True)).to_have_value("40,000,000")
    with page.expect_request(lambda request: "12000000" in (request.post_data or "")) as request_info:
        page.keyboard.type("2m\n")
    company = request_info.value.post_data_json["company"]
    assert (company["revenue"], company["ebitda"]) == (40e6, 12e6)


def test_network_shows_every_node_and_links_to_neighbors(page, service):
    page.goto(f"/#view=network&company={demo.STARTUP}")
    nodes = service.get(f"/companies/{demo.STARTUP}/graph").json()["nodes"]
    expect(page.locator(".node")).to_have_count(len(nodes))
    page.locator("a.node", has_text="Ampervale").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ampervale")
    page.get_by_label("Show their links too").check()
    expect(page.locator(".depth-2").first).to_be_visible()


def test_excluding_a_peer_updates_the_valuation_and_the_workbook(page, service):
    page.goto(f"/#view=valuation&company={demo.LISTED}")
    valuation = service.get("/valuation", params={"company": demo.LISTED}).json()
    bar_count = (
        sum(bool(multiple["equity_value"]) for multiple in valuation["multiples"])
        + len(valuation["methods"])
        + 1
    )
    expect(page.locator(".football-field .bar")).to_have_count(bar_count)
    name, peer_id = valuation["comparables"][0]["name"], valuation["comparables"][0]["id"]

    def is_peer_in_workbook():
        workbook = zipfile.ZipFile(io.BytesIO(download_file(page, "Download xlsx")))
        return any(f">{name}<".encode() in workbook.read(member) for member in workbook.namelist())

    assert is_peer_in_workbook()
    with page.expect_response("**/valuation") as response_info:
        page.get_by_label(f"Use {name}", exact=True).click()
    assert response_info.value.request.post_data_json["exclude"] == [peer_id]
    expect(page.locator("tr.excluded-peer th")).to_have_text(name)
    estimate = response_info.value.json()["equity_value"]["estimate"]
    displayed = re.fullmatch(r"\$([\d.]+)([MB])", page.locator(".metrics dd").first.inner_text())
    assert float(displayed[1]) * {"M": 1e6, "B": 1e9}[displayed[2]] == pytest.approx(estimate, rel=0.005)
    assert not is_peer_in_workbook()
    page.get_by_label(f"Use {name}", exact=True).click()
    expect(page.locator("tr.excluded-peer")).to_have_count(0)


def test_company_data_is_not_interpreted_as_html_or_formulas(page, unsafe_company):
    for view in ("", "competitors", "network", "valuation"):
        page.goto(f"/#view={view}&seed={quote(unsafe_company['id'], safe='')}")
        expect(page.get_by_role("heading", level=1)).to_contain_text(unsafe_company["name"])
        assert page.locator("main img, aside img, main p b, a[href^=javascript]").count() == 0
    page.goto(f"{SEEDED_PATH}&yes={quote(unsafe_company['id'], safe='')}")
    row = download_csv_rows(page)[0]
    assert (row["name"], row["description"]) == (
        "'" + unsafe_company["name"],
        "'" + unsafe_company["description"],
    )


def test_loading_state_connection_error_and_retry(page):
    pending_routes = []
    page.route("**/similar", lambda route: pending_routes.append(route), times=1)
    with page.expect_request("**/similar"):
        page.goto(SEEDED_PATH)
    expect(page.get_by_role("status", name="Loading")).to_be_visible()
    wait_until(lambda: page.title() and pending_routes, "the request")
    pending_routes[0].abort()
    expect(page.locator("#view").get_by_role("alert")).to_contain_text("can't be reached")
    click_button(page, "Try again")
    assert len(read_result_ids(page)) == 25


def test_page_prompts_for_a_required_api_key(browser, service):
    _, secret = service.store.keys.create_key("analyst")
    with (
        open_api_client(service.settings.model_copy(update={"require_keys": True})) as api,
        browser.new_page() as page,
    ):
        page.goto(str(api.base_url.join(SEEDED_PATH)))
        click_button(page, "Enter a key")
        page.keyboard.type(f"{secret}\n")
        assert len(read_result_ids(page)) == 25
        expect(page.locator("summary", has_text="Country")).to_be_visible()
        assert page.evaluate("localStorage.length") == 0


def test_parse_amount_rejects_ambiguous_input(page):
    page.goto("/")
    expected = {"2,500": "2500", "2.5m": "2500000", "-10%": "-0.1", "": "null", "2,5": "NaN", "k": "NaN"}
    script = "async text => String((await import('/static/format.js')).parseAmount(text))"
    assert {text: page.evaluate(script, text) for text in expected} == expected


def test_documented_urls_render_within_a_phone_viewport(page):
    cases = re.findall(r"\| `(/#.*?)` \| (.*?) \|", DOCS_PATH.read_text())
    assert len(cases) >= 5
    page.set_viewport_size({"width": 390, "height": 800})
    for url, heading in cases:
        page.goto(url)
        expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    expect(page.locator("#sidebar")).to_be_hidden()
    page.get_by_role("button", name="0 shortlisted").click()
    expect(page.get_by_role("button", name="Save list")).to_be_visible()


@pytest.mark.parametrize(
    ("open_button", "close_button"),
    [("API key", "Cancel"), ("Save list", "Cancel"), ("Saved lists", "Close")],
)
def test_dialog_closes_with_its_button(page, open_button, close_button):
    page.goto(SEEDED_PATH)
    wait_until_idle(page)
    click_button(page, open_button)
    expect(page.get_by_role("dialog")).to_be_visible()
    click_button(page, close_button)
    expect(page.get_by_role("dialog")).to_have_count(0)
