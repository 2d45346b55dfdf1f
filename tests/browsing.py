"""Playwright helpers for the tests of the analyst page."""

import csv
import io

from hosting import get_result_ids
from playwright.sync_api import expect

from peerscope import demo

SEEDED_PATH = f"/#seed={demo.STARTUP}"


def wait_until_idle(page):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")


def read_result_ids(page):
    wait_until_idle(page)
    return page.locator(".result").evaluate_all("rows => rows.map(row => row.dataset.id)")


def fetch_similar_ids(service, *companies, **body):
    """Fetch the ids of the page's first 25 results directly from the API."""
    return get_result_ids(service.post("/similar", json={"companies": companies, "k": 25, **body}).json())


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def download_file(page, button_name):
    with page.expect_download() as download_info:
        click_button(page, button_name)
    return download_info.value.path().read_bytes()


def download_csv_rows(page):
    return list(csv.DictReader(io.StringIO(download_file(page, "Download CSV").decode("utf-8-sig"))))


def enter_api_key(page, secret):
    click_button(page, "API key")
    page.get_by_label("Key", exact=True).fill(secret)
    click_button(page, "Use this key")
