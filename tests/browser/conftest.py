import shutil

import pytest

QUIET = [
    *["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
    *["--disable-background-networking", "--disable-component-update"],
]


@pytest.fixture(scope="session")
def browser():
    driver = pytest.importorskip("playwright.sync_api", reason="`make test-browser` installs Playwright")
    chromium = shutil.which("chromium") or pytest.fail("chromium is not on PATH")
    with driver.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a document from a file. The test fails if it asks for anything else or logs an error."""
    page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_document(content, name="tree.html"):
        (tmp_path / name).write_text(content, encoding="utf-8")
        page.goto((tmp_path / name).as_uri())
        return page

    yield open_document
    page.close()
    assert faults == []
