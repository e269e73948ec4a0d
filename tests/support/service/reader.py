"""A user who reads nightrig's pages inside Airflow's UI."""

import contextlib
import os
from pathlib import Path
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.service import browser

WIDTHS = (390, 1280)


class Reader:
    def __init__(self, page, address):
        self.page, self.address, self.frame = page, address, page.frame_locator("iframe")

    def open_nights(self):
        self.page.get_by_role("link", name="Nights").click()
        expect(self.frame.locator("table.nights")).to_be_visible()

    def open_report_tab(self, dag_id, run_id):
        self.page.goto(f"{self.address}/dags/{dag_id}/runs/{quote(run_id, safe='')}/plugin/nightrig-report")

    def follow(self, name):
        self.frame.get_by_role("link", name=name).first.click()

    def download(self, name):
        with self.page.expect_download() as started:
            self.follow(name)
        return Path(started.value.path()).read_bytes()

    def read(self, heading):
        """Wait for the page, and require that it reads well in its frame and by itself, at each width."""
        expect(self.frame.get_by_role("heading", name=heading, level=1)).to_be_visible()
        frame = self.page.locator("iframe").element_handle().content_frame()
        frame.wait_for_load_state()
        browser.require_readable(frame)
        self._take_picture(self.page, f"{heading} in Airflow")
        with self.page.context.new_page() as alone:
            alone.goto(frame.url)
            for width in WIDTHS:
                alone.set_viewport_size({"width": width, "height": 860})
                browser.require_readable(alone)

    def _take_picture(self, page, name):
        if folder := os.environ.get("NIGHTRIG_TEST_PICTURES"):
            page.screenshot(path=Path(folder, f"{name} {page.viewport_size['width']}.png"))


@contextlib.contextmanager
def logged_in(airflow, address=""):
    """Yield a reader on Airflow's home page. `address` is that of another API server of the same Airflow."""
    address = address or airflow.address
    with browser.page(browser.find()) as page:
        page.goto(f"{address}/")
        browser.log_in(page, airflow)
        yield Reader(page, address)
