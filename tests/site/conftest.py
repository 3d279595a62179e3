"""Made-up rows for the site's tests, and a real browser."""

import itertools
import shutil
import uuid

import pytest

from compatrix.model.cell import Cell
from compatrix.model.row import Row

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
GUARD = "AssertionError: guard 0 != 0.0 failed for symbol s3"


def make_row(axes, case="mlp", route="eager", outcome="pass", **more):
    cell = Cell.of(FIXED | axes)
    values = {
        "time": "2025-06-01T10:00:00.000000Z",
        "packages": {name: value for name, value in axes.items() if name not in FIXED},
        "execution": "native",
        "command": f"compatrix run --cell {cell.id}",
    }
    return Row(
        cell=cell.id, axes=cell.axes, case=case, route=route, outcome=outcome, **values | more
    )


@pytest.fixture(scope="session")
def row():
    return make_row


def one_cell(torch, sympy, numpy):
    axes = {"torch": torch, "sympy": sympy, "numpy": numpy}
    checks = [(None, "env"), *(("mlp", route) for route in ("eager", "inductor", "onnx-dynamo"))]
    for case, route in checks:
        found = {"patches": ["loose-sympy"]} if torch == "2.5.1" and sympy != "1.13.1" else {}
        if (torch, sympy) == ("2.10.0", "1.12.1"):
            outcome = "blocked" if case else "conflict"
            found = {"outcome": outcome, "cause": "torch needs sympy>=1.13", "packages": {}}
        elif (torch, sympy, route) == ("2.5.1", "1.13.3", "inductor"):
            log = f"Traceback (most recent call last):\nKeyError: 'tail of a chain'\n{GUARD}\n"
            found |= {"outcome": "fail", "cause": GUARD, "stage": "compile", "log": log}
        elif (torch, sympy, numpy, route) == ("2.4.1", "1.12.1", "2.0.2", "onnx-dynamo"):
            found = {"outcome": "mismatch", "cause": "output 0 differs by 0.25 on input 1"}
        elif (torch, sympy, numpy, route) == ("2.4.1", "1.13.3", "2.0.2", "inductor"):
            found = {"outcome": "error", "cause": "no space left on device"}
        elif (torch, sympy, numpy, route) == ("2.10.0", "1.13.3", "2.0.2", "onnx-dynamo"):
            continue
        yield make_row(axes, case, route, **found)


@pytest.fixture(scope="session")
def rows():
    """Among passes: a failure, a mismatch, a conflict, a machine fault and a missing row."""
    axes = (["2.4.1", "2.5.1", "2.10.0"], ["1.12.1", "1.13.1", "1.13.3"], ["1.26.4", "2.0.2"])
    return [row for values in itertools.product(*axes) for row in one_cell(*values)]


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    chromium = next(filter(None, map(shutil.which, names)), None)
    if chromium is None:
        pytest.skip("the site is tested in a real browser, and chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    # Its default of 5 s is too short for a busy machine.
    expect.set_options(timeout=30_000)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=quiet)


@pytest.fixture(scope="module")
def tab(browser):
    """One page for all tests, because a new one costs most of a second."""
    page, requests, problems = browser.new_page(), [], []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message))
    page.on("request", lambda request: requests.append(request.url))
    return page, requests, problems


@pytest.fixture
def visit(tab, site):
    """Opens a page. Any script error, refused load or request to elsewhere fails the test."""
    page, requests, problems = tab
    requests.clear()
    problems.clear()
    bases = []

    def open_page(fragment="", base=site, width=1100, scheme="light"):
        bases.append(base if isinstance(base, str) else base.as_uri())
        page.set_viewport_size({"width": width, "height": 700})
        page.emulate_media(color_scheme=scheme)
        # With a new query the page is loaded anew, and not only scrolled to the fragment.
        page.goto(f"{bases[-1]}/index.html?{uuid.uuid4()}#{fragment}")
        page.wait_for_function("() => !document.querySelector('[aria-busy]')")
        return page

    yield open_page
    assert problems == []
    assert [url for url in requests if not url.startswith(tuple(bases))] == []
