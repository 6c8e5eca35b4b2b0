"""How soon the lab is usable, and how soon a path follows a control.

python benchmarks/lab.py
"""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from launching import DOWNSLOPE
from playwright.sync_api import Browser, Page, sync_playwright
from timing import print_table

LAUNCHES, MOVES = 5, 150
SCENE = {
    "problem": {"kind": "formula", "text": "rosenbrock"},
    "runs": [{"optimizer": "momentum", "lr": 0.001, "steps": 500}],
}

# From the moment that the browser stamped on an input event, to the end of the first frame that
# is drawn after the path has changed.
STOPWATCH = """() => {
  window.nextRedraw = () => new Promise((resolve) => {
    const drawn = () => document.querySelector(".landscape .path").innerHTML;
    const before = drawn();
    let moved = null;
    const note = (event) => (moved ??= event.timeStamp);
    for (const type of ["keydown", "pointermove"]) {
      addEventListener(type, note, { capture: true, once: true });
    }
    const observer = new MutationObserver(() => {
      if (drawn() === before) return;
      observer.disconnect();
      const afterPaint = new MessageChannel();
      afterPaint.port1.onmessage = () => resolve(performance.now() - moved);
      requestAnimationFrame(() => afterPaint.port2.postMessage(0));
    });
    const layer = document.querySelector(".landscape .layer");
    observer.observe(layer, { childList: true, subtree: true });
  });
}"""


@contextmanager
def opened(browser: Browser, address: str = "") -> Iterator[tuple[Page, float]]:
    """A lab in a fresh profile, and the seconds from its command to a map with a path on it."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    began = time.perf_counter()
    command = [*DOWNSLOPE, "lab", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[-1] + address, wait_until="commit")
            page.wait_for_function("() => document.querySelector('.walked')", timeout=120_000)
            yield page, time.perf_counter() - began
        finally:
            page.close()
            server.terminate()


def redraws(page: Page, move) -> list[float]:
    """Milliseconds for each of many moves, each made as soon as the last has been drawn."""
    page.wait_for_timeout(1500)  # for the diagnosis and the limit to arrive
    page.evaluate(STOPWATCH)
    milliseconds = []
    for index in range(MOVES):
        page.evaluate("() => { window.redraw = nextRedraw() }")
        move(index)
        milliseconds.append(page.evaluate("redraw"))
    return milliseconds


def slide_rate(page: Page) -> list[float]:
    page.get_by_role("slider", name="Learning rate").focus()
    return redraws(
        page, lambda i: page.keyboard.press("ArrowRight" if i // 50 % 2 else "ArrowLeft")
    )


def drag_start(page: Page) -> list[float]:
    ring = page.locator(".grip.start").bounding_box()
    x, y = ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    return redraws(page, lambda i: page.mouse.move(x + 2 * (i + 1), y - i % 40))


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium or sys.exit("No Chromium."))
        with opened(browser, f"#bench/{json.dumps(SCENE)}") as (page, _):  # this also compiles
            moves = {"Rate slider": slide_rate(page), "Dragging the start": drag_start(page)}
        launches = []
        for _ in range(LAUNCHES):
            with opened(browser) as (_, seconds):
                launches.append(seconds)
    rows = [
        (
            f"{control} to redrawn path, 500 steps",
            f"{statistics.median(times):.1f} ms",
            f"{statistics.quantiles(times, n=10)[-1]:.1f} ms (90th percentile)",
            "under 33 ms",
        )
        for control, times in moves.items()
    ]
    launch = f"{statistics.median(launches):.2f} s", f"{max(launches):.2f} s (slowest)"
    rows.append(("`downslope lab` to a usable page", *launch, "under 3 s"))
    print_table(["Wait", "Median", "Slow end", "Goal for the median"], rows)


if __name__ == "__main__":
    main()
