"""Time publishing a large table, and showing its overview in Chromium.

    python -m bench.site [--rows 100000] [--keep DIR]

The rows are made up, with the shape of real ones. They measure nothing about any package.
"""

import argparse
import itertools
import os
import random
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import sync_playwright

from compatrix.model.cell import Cell
from compatrix.model.keys import case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.site.build import publish

AXES = {
    "torch": [f"2.{minor}.1" for minor in range(2, 12)],
    "onnxruntime": [f"1.{minor}.0" for minor in range(16, 21)],
    "numpy": ["1.26.4", "2.0.2", "2.2.6"],
    "sympy": ["1.12.1", "1.13.1", "1.14.0"],
}
FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
OTHERS = {f"package-{number}": f"{number}.0.1" for number in range(35)}
CASES = 4
ROUTES = ("eager", "inductor", "torch-export", "onnx-torchscript", "onnx-dynamo")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The second frame starts when the first has been painted.
PAINTED = """new Promise((done) =>
  requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def made_up(count: int) -> Iterator[Row]:
    """A few cases in every cell, and for the rest an operator suite in one cell of each torch."""
    chance = random.Random(0)
    cells = []
    for values in itertools.product(*AXES.values()):
        pins = dict(zip(AXES, values, strict=True))
        cells.append((Cell.of(FIXED | pins), pins | OTHERS))
    for cell, packages in cells:
        yield one_row(cell, packages, None, "env", chance)
        for number, route in itertools.product(range(CASES), ROUTES):
            yield one_row(cell, packages, f"case_{number}", route, chance)

    suite_cells = [(Cell.of(FIXED | {"torch": v}), {"torch": v} | OTHERS) for v in AXES["torch"]]
    left = count - len(cells) * (1 + CASES * len(ROUTES))
    for number in range(left // (len(suite_cells) * len(ROUTES))):
        item = f"torch_operators::op_{number // 3}/float32-{number % 3}"
        for (cell, packages), route in itertools.product(suite_cells, ROUTES):
            yield one_row(cell, packages, item, route, chance)


def one_row(
    cell: Cell, packages: dict[str, str], case: str | None, route: str, chance: random.Random
) -> Row:
    row = Row(
        cell=cell.id,
        axes=cell.axes,
        packages=packages,
        case=case,
        route=route,
        outcome=Outcome.PASS,
        execution="native",
        seconds=chance.random(),
        command=f"compatrix run --cell {cell.id} --case {case_of(case)} --route {route}",
    )
    if case and chance.random() < 0.05:
        row.outcome = Outcome.FAIL
        row.cause = f"RuntimeError: made-up fault in op{chance.randrange(200)}"
        row.log = f'  File "{case_of(case)}.py", line 1, in forward\n' * 40 + row.cause
    return row


def overview_seconds(site: Path, chromium: str, repeats: int) -> tuple[list[float], list[float]]:
    """From the start of navigation to the painted page, each time with an empty cache.

    By the clock, and in processor time of the page's process, which other load does not stretch.
    """
    times, used = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        for _ in range(repeats):
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable")
            page.goto((site / "index.html").resolve().as_uri())
            times.append(page.evaluate(PAINTED) / 1000)
            metrics = tools.send("Performance.getMetrics")["metrics"]
            used += [metric["value"] for metric in metrics if metric["name"] == "ProcessTime"]
            if not page.locator(".square").count():
                sys.exit("the overview was not drawn")
            page.close()
    return times, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="publish here, and leave the site in place")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    rows = list(made_up(options.rows))
    with tempfile.TemporaryDirectory() as scratch:
        site = options.keep or Path(scratch)
        start, spent = time.perf_counter(), time.process_time()
        publish(rows, site)
        clock, spent = time.perf_counter() - start, time.process_time() - spent
        print(f"publish {len(rows):,} rows: {clock:.1f} s, {spent:.1f} s of processor")
        loaded = ["index.html", *re.findall(r"data/[\w.-]+", (site / "index.html").read_text())]
        size = sum((site / name).stat().st_size for name in loaded)
        print(f"all that the overview loads: {size / 1000:.0f} kB")
        times, used = overview_seconds(site, chromium, options.repeats)
        print(f"overview: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")
        print(f"overview: median {statistics.median(used):.2f} s of processor")
        print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
