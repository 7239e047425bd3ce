"""A headless Chromium for tests of pages: `from browser import chromium, open_page`."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


# While Playwright runs, its event loop blocks `asyncio.run`, so it must not outlive the module.
@pytest.fixture(scope="module")
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"none of {', '.join(NAMES)} is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_page(chromium):
    """Opens a file offline. The test fails on any request, dialog, script or policy error."""
    faults = []
    context = chromium.new_context(offline=True)

    def open_page(path, width=1280, height=800):
        url = Path(path).resolve().as_uri()
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("request", lambda request: request.url != url and faults.append(request.url))
        page.on("console", lambda entry: entry.type == "error" and faults.append(entry.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert faults == []
