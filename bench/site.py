"""`python -m bench.site`: publish the project's rows, and time the overview in Chromium."""

import argparse
import os
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from bench.measure import measure

TABLES = Path(__file__).parent.parent / "tables"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
# The second frame starts when the first has been painted.
PAINTED = """new Promise((done) =>
  requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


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
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="publish here, and leave the site in place")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    files = sorted(TABLES.rglob("*.parquet"))
    sweeps = [f"--sweep={file}" for file in sorted(TABLES.glob("downstream/*.json"))]
    with tempfile.TemporaryDirectory() as scratch:
        site = (options.keep or Path(scratch, "site")).resolve()
        command = [sys.executable, "-m", "compatrix", "publish", site, *files, *sweeps]
        cost = measure(command, os.environ, Path(scratch, "publish.log"))
        memory = f"{cost.memory / 2**20:,.0f} MiB"
        print(f"publish: {cost.cpu:.1f} s of processor, {cost.wall:.1f} s on the clock, {memory}")
        whole = sum(file.stat().st_size for file in site.rglob("*") if file.is_file())
        print(f"the whole site: {whole / 1e6:.1f} MB")
        loaded = ["index.html", *re.findall(r"data/[\w.-]+", (site / "index.html").read_text())]
        size = sum((site / name).stat().st_size for name in loaded)
        print(f"all that the overview loads: {size / 1000:.0f} kB")
        times, used = overview_seconds(site, chromium, options.repeats)
        print(f"overview: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")
        print(f"overview: median {statistics.median(used):.2f} s of processor")
        print(f"load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
