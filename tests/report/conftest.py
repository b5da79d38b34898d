import os
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from tests.support import ROOT


@pytest.fixture(scope="module")
def browser():
    """Lives for one module only: Playwright's loop would break other tests' `asyncio.run`."""
    found = subprocess.run([ROOT / "scripts/chromium", "--find"], capture_output=True, text=True)
    if found.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(found.stderr)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found.stdout.strip())


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML from a file, offline. The test fails if the page errs, alerts or fetches."""
    context, problems = browser.new_context(offline=True), []

    def visit(html, address=""):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        for event in ("pageerror", "console", "dialog"):
            page.on(event, problems.append)
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or problems.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    visit.problems = problems
    yield visit
    context.close()
    assert not problems
