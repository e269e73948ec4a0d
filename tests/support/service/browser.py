"""Real Chromium, logged in to Airflow."""

import contextlib
import os
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-quic"]
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_PATIENCE_MS = 180_000
# Texts that are squeezed into a column of a few letters, and how far the page sticks out of its window.
_FLAWS = """() => {
    const squeezed = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const node = walker.currentNode, range = new Range(), length = node.data.trim().length;
        if (length < 12 || !node.parentElement.checkVisibility()) continue;
        range.selectNode(node);
        const lines = range.getClientRects().length - node.data.trim().split("\\n").length;
        if (lines > 2 && length / lines < 8) squeezed.push(node.data);
    }
    return [squeezed, Math.max(0, document.documentElement.scrollWidth - innerWidth)];
}"""


def find():
    """The browser's path. Root on Debian gets one; otherwise the test is skipped, except in CI."""
    if not any(map(shutil.which, _NAMES)) and os.geteuid() == 0 and shutil.which("apt-get"):
        quietly = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        for words in (["update"], ["install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"]):
            subprocess.run(["apt-get", "--quiet=2", *words], env=quietly, check=False)
    if found := next(filter(None, map(shutil.which, _NAMES)), None):
        return found
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no Chromium on PATH: install chromium")


@contextlib.contextmanager
def page(program, **context):
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=_FLAGS) as browser:
        opened = browser.new_context(
            **{"viewport": {"width": 1280, "height": 860}, **context}, color_scheme="null"
        ).new_page()
        opened.set_default_timeout(_PATIENCE_MS)
        yield opened


def log_in(page, airflow):
    """On the login form."""
    page.locator("input[name=username]").fill(airflow.user)
    page.locator("input[name=password]").fill(airflow.password)
    page.locator("button[type=submit]").click()
    page.wait_for_url(lambda address: "/auth/" not in address)


def require_readable(frame):
    assert frame.evaluate(_FLAWS) == [[], 0], frame.url
