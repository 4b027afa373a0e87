"""How long a drag on the page of `vecinos explore` takes to be answered, on 500 points.

Each case starts a new server with no compiled code, and Chromium. A move is timed in the page: from
the pointer's event to the frame that shows every answer to it. Name lessons or menu choices to run
only their cases: `python -m benchmarks.explore classify wilson`.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

LIMIT_MS = 100
MOVES = 30
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
PROJECTOR = {"width": 1366, "height": 768}

# What is dragged, in which lesson, and the menus that differ from the page's defaults.
CASES = [
    ("query", "classify", {}),
    ("point", "classify", {}),
    ("point", "classify", {"metric": "manhattan"}),
    ("point", "classify", {"metric": "cosine"}),
    ("point", "classify", {"weights": "dudani"}),
    ("point", "classify", {"rule": "mean_distance"}),
    ("point", "classify", {"rule": "class_mean_distance"}),
    ("point", "classify", {"rule": "minimum_distance"}),
    ("centre", "cluster", {}),
    *(
        ("point", "select", {"method": method})
        for family in (
            "wilson repeated allknn relabel reject holdout multiedit",
            "hart reduced selective fcnn ib2 ib3 drop3",
        )
        for method in family.split()
    ),
]
TARGETS = {"query": "#query", "point": "#points path", "centre": ".center"}
WHEN_ANSWERED = """async () => {
  const deadline = performance.now() + 30_000;
  while (document.body.ariaBusy !== "false") {
    if (performance.now() > deadline) throw new Error("the page is still busy");
    await new Promise((resolve) => setTimeout(resolve, 4));
  }
}"""
WATCH_NEXT_MOVE = """() => {
  window.answered = new Promise((resolve) => {
    addEventListener("pointermove", ({ timeStamp }) => {
      const afterPainting = () => resolve(performance.now() - timeStamp);
      new MutationObserver((_, observer) => {
        if (document.body.ariaBusy === "true") return;
        observer.disconnect();
        setTimeout(afterPainting);
      }).observe(document.body, { attributeFilter: ["aria-busy"] });
    }, { once: true, capture: true });
  });
}"""


@contextmanager
def running_server(*words, **environment):
    """Yield the address of a new `vecinos explore`."""
    command = [sys.executable, "-m", "vecinos", "explore", "--no-browser", "--json", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as server:
        try:
            yield json.loads(server.stdout.readline())["address"]
        finally:
            server.terminate()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


def answered(page):
    page.evaluate(WHEN_ANSWERED)


def load_set(page, name):
    page.click("#open-data")
    page.click(f"#sets [value={name}]")
    answered(page)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag_times(page, dragged, lesson, menus):
    load_set(page, "noisy")
    page.check(f"#lessons [value={lesson}]")
    for name, value in menus.items():
        page.select_option(f"#settings [name={name}]", value)
    if lesson == "cluster":
        answered(page)
        for row in range(3):
            page.mouse.click(*middle(page.locator("#points path").nth(row)))
            answered(page)
    answered(page)
    x, y = middle(page.locator(TARGETS[dragged]).first)
    page.mouse.move(x, y)
    page.mouse.down()
    answered(page)
    times = []
    for move in range(1, MOVES + 1):
        page.evaluate(WATCH_NEXT_MOVE)
        page.mouse.move(x + 4 * (move % 20 + 1), y + 2 * (move % 7))
        times.append(page.evaluate("window.answered"))
    return times


def main(wanted):
    print("| dragged | with | first, ms | median | slowest |\n| --- | --- | --- | --- | --- |")
    with chromium() as browser:
        for dragged, lesson, menus in CASES:
            if wanted and not {lesson, *menus.values()} & {*wanted}:
                continue
            with (
                tempfile.TemporaryDirectory() as cache,
                running_server("--port", "0", NUMBA_CACHE_DIR=cache) as address,
                browser.new_page(viewport=PROJECTOR) as page,
            ):
                page.goto(address)
                answered(page)
                times = drag_times(page, dragged, lesson, menus)
            slowest = f"{max(times):.0f}" + (", missed" if max(times) > LIMIT_MS else "")
            figures = f"{times[0]:.0f} | {statistics.median(times):.0f} | {slowest}"
            print(f"| {dragged} | {', '.join(menus.values()) or lesson} | {figures} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
