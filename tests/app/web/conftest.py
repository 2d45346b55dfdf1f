import pytest
from playwright.sync_api import expect, sync_playwright
from running import service, unsafe_company  # noqa: F401
from servers import find_program

TIMEOUT_MS = 60_000


# Module scope, because Playwright's event loop conflicts with `asyncio.run` in other tests.
@pytest.fixture(scope="module")
def browser():
    chromium_path = find_program("chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path)


@pytest.fixture
def page(browser, service):  # noqa: F811
    """A page that fails its test on an uncaught exception, a CSP violation or a request to another host."""
    errors = []

    def record_policy_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    def record_external_request(request):
        if service.url not in request.url:
            errors.append(request.url)

    with browser.new_context(base_url=service.url, viewport={"width": 1440, "height": 900}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", record_policy_violation)
        page.on("request", record_external_request)
        yield page
    assert errors == []
