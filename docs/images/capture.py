"""Take the README's two pictures again: python docs/images/capture.py"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from downslope.lab.launch import launch

HERE = Path(__file__).parent
COMPARE = "compare sample:line --lr 0.001,0.1,0.9 --steps 200"


def report(page: Page) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "downslope", *COMPARE.split(), "--out", folder]
        subprocess.run(command, check=True)
        page.set_viewport_size({"width": 1180, "height": 1020})
        page.goto(Path(folder, "report.html").as_uri())
        page.locator(".contourlayer .contourbg").wait_for()
        page.screenshot(path=HERE / "report.png")


def lab(page: Page) -> None:
    with launch(port=0, browser=False, wait=False) as served:
        page.set_viewport_size({"width": 1440, "height": 920})
        page.goto(served.url)
        page.get_by_role("combobox", name="Problem").select_option("surface:himmelblau")
        page.get_by_label("Start x").fill("-0.4")
        page.get_by_label("Start y").fill("-4.2")
        page.get_by_role("button", name="Race four optimisers").click()
        page.locator(".race .badge").nth(3).wait_for()
        page.wait_for_timeout(3000)
        page.screenshot(path=HERE / "lab.png", clip={"x": 0, "y": 0, "width": 1440, "height": 762})


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for picture in (report, lab):
        picture(browser.new_page(reduced_motion="reduce"))
