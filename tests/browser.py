"""Real Chromium for tests. A page fails its test if it logs an error or reaches for the network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

NAMES = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
PATIENCE_MS = 90_000  # a first run may have to compile
HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</script><script>alert(2)</script>",
    "<a href='x'>%{y}</a> $x$ {{7*7}}",
]

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop for as long as it lives
def chromium():
    found = next(filter(None, map(shutil.which, NAMES)), None)
    if not found:
        (pytest.fail if "CI" in os.environ else pytest.skip)("no Chromium was found on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=found,
            args=["--enable-unsafe-swiftshader"],  # 3-D without a GPU
        )
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, home, **options):
    """A page that may load only what lies under the address `home`."""
    faults = []
    usual = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
    page = browser.new_context(**usual | options).new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    allowed = (home, "data:", "blob:", "about:")
    page.on("request", lambda sent: sent.url.startswith(allowed) or faults.append(sent.url))
    try:
        yield page
    finally:
        page.context.close()
    assert not faults


def overflow(page):
    """By how many pixels the page is wider than its window."""
    return page.evaluate("() => document.documentElement.scrollWidth - innerWidth")


def hostile_table():
    """CSV text with markup for its column names, and for the classes in its last column."""
    rows = [f"{i % 7},{i * 0.37 % 5:.2f},{HOSTILE[i % 7 > 3]}" for i in range(80)]
    return "\n".join([",".join(HOSTILE), *rows])
