"""The page, in real Chromium."""

import functools
import http.server
import re
import threading
import uuid
from dataclasses import replace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from compatrix.publish.site.build import publish

# Under xdist, one browser is enough.
pytestmark = pytest.mark.xdist_group("browser")

PAGES = (
    "overview",
    "grid",
    "errors",
    "pins",
    "facts",
    "cases",
    "cases?name=mlp",
    "changes",
    "data",
)
GRID = "grid?down=torch&across=sympy"
SHEET = f"{GRID}&at.torch=2.5.1&at.sympy=1.13.3"


@pytest.fixture(scope="module")
def site(rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    earlier = {"outcome": "pass", "cause": None, "packages": {"torch": "2.5.1", "sympy": "1.13.0"}}
    publish([replace(one, **earlier) if one.outcome == "fail" else one for one in rows], folder)
    publish(rows, folder)
    return folder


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
        return page

    yield open_page
    assert problems == []
    assert [url for url in requests if not url.startswith(tuple(bases))] == []


def square(page, torch, sympy):
    return page.locator(f'a.square[aria-label^="torch {torch}, sympy {sympy}:"]')


def show(page, fragment):
    page.evaluate(
        "(url) => new Promise((done) => { onhashchange = () => done(); location.hash = url; })",
        f"{fragment}{'&' if '?' in fragment else '?'}visit=1",
    )
    expect(page.locator("[aria-busy]")).to_have_count(0)


def test_a_square_hides_no_failure_and_no_gap(visit):
    page = visit(GRID)
    squares = page.locator("a.square").all()
    assert [one.get_attribute("data-state") for one in squares] == [
        *("fail", "pass", "partial"),
        *("pass", "pass", "fail"),
        *("gap", "pass", "partial"),
    ]
    # The signs say it all, without colour.
    expect(square(page, "2.4.1", "1.12.1")).to_have_text("✓run2✓compile2✓export2✕match1/4")
    expect(square(page, "2.4.1", "1.13.3")).to_have_text("✓run2◐compile1/2✓export2◐match3/4")
    expect(square(page, "2.5.1", "1.13.3")).to_have_text("✓run2✕compile2/2✓export2◐match2/4*")
    expect(square(page, "2.10.0", "1.12.1")).to_have_text("–conflict")


def test_filters_and_axes_live_in_the_url(visit):
    page = visit(GRID)
    page.get_by_label("numpy", exact=True).select_option("1.26.4")
    expect(square(page, "2.4.1", "1.12.1")).to_have_attribute("data-state", "pass")
    page.get_by_label("Columns").select_option("route")
    expect(page.locator("h1")).to_have_text("torch × route")
    before = page.locator("table").inner_text()
    page.reload()
    assert page.locator("table").inner_text() == before
    page.go_back()
    expect(square(page, "2.4.1", "1.12.1")).to_have_attribute("data-state", "pass")


def test_one_click_shows_cause_log_packages_date_and_commands(visit):
    page = visit(GRID)
    square(page, "2.5.1", "1.13.3").click()
    check = page.locator("dialog .check")
    expect(check.locator(".cause")).to_contain_text("guard 0 != 0.0")
    expect(check.locator(".log")).to_contain_text("Traceback")
    expect(check.locator(".packages")).to_contain_text("sympy 1.13.3")
    expect(check.locator(".facts")).to_contain_text("2025-06-01 10:00 UTC")
    expect(check.locator(".install")).to_contain_text("torch==2.5.1 sympy==1.13.3 numpy==1.26.4")
    expect(check.locator(".command")).to_contain_text("compatrix run --cell pypi_")
    page.locator("#hit").select_option(index=1)
    expect(check.locator(".install")).to_contain_text("numpy==2.0.2")
    page.reload()
    expect(check.locator(".install")).to_contain_text("numpy==2.0.2")


@pytest.mark.parametrize(
    ("torch", "sympy", "verdict"),
    [
        ("2.4.1", "1.13.1", "Yes: every check passed"),
        ("2.4.1", "1.13.3", "Yes, as far as it ran"),
        ("2.5.1", "1.13.3", "Partly: 2 of the 8 checks that ran failed"),
        ("2.10.0", "1.12.1", "Not tried: declared pins forbid the stacks with this pair"),
        ("2.10.0", "9", "Not known: no stack names this pair"),
    ],
)
def test_the_overview_answers_the_question(visit, torch, sympy, verdict):
    page = visit(f"overview?this=torch&this.value={torch}&that=sympy&that.value={sympy}")
    expect(page.locator(".verdict")).to_contain_text(verdict)


def test_installing_alone_is_not_a_yes(visit, row, tmp_path):
    axes = {"torch": "2.5.1", "numpy": "2.0.2"}
    publish([row(axes, None, "env"), row(axes, outcome="error", cause="no compiler")], tmp_path)
    expect(visit(base=tmp_path).locator(".verdict")).to_have_text("–It installs, but no case ran")


def test_a_yes_does_not_hide_a_stack_where_the_solver_chose_the_pair(visit, row, tmp_path):
    pair = {"torch": "2.5.1", "numpy": "2.0.2"}
    free = row({"torch": "2.5.1"}, "conv", outcome="fail", cause="no", packages=pair)
    publish([row(pair), free], tmp_path)
    page = visit("overview?this=torch&that=numpy", base=tmp_path)
    expect(page.locator(".verdict")).to_contain_text("but others fail with this pair")
    expect(page.locator(".beside a")).to_have_attribute("href", re.compile(re.escape(free.cell)))


def test_two_cases_with_wrong_numbers_are_two_causes(visit, row, tmp_path):
    wrong = {"outcome": "mismatch", "cause": "y differs by 1"}
    publish([row({"ort": "1"}, case, **wrong) for case in ("pool", "gemm")], tmp_path)
    expect(visit("pins", base=tmp_path).locator("#allowed .cause")).to_have_count(2)


def test_a_square_quotes_its_own_numbers(visit, row, tmp_path):
    publish([row({"ort": v}, outcome="fail", cause=f"limit {v}") for v in "89"], tmp_path)
    page = visit("overview?this=ort&this.value=9&that=python", base=tmp_path)
    expect(page.locator(".answer .text")).to_have_text("limit 9")


def test_declared_against_measured(visit):
    page = visit("pins")
    expect(page.locator("#allowed .cause")).to_have_text(["output 0 differs by 0.25 on input 1"])
    expect(page.locator("#forbidden .stack a")).to_have_text(
        [f"✓torch 2.5.1 · numpy {numpy} · sympy 1.12.1" for numpy in ("1.26.4", "2.0.2")]
    )
    expect(page.locator("#rightly .cause")).to_contain_text(["guard 0 != 0.0"])
    expect(page.locator("#no-worse")).to_have_count(0)


@pytest.mark.parametrize(
    "pasted",
    [
        'Traceback (most recent call last):\n  File "/srv/app/train.py", line 8, in step\n'
        "AssertionError: guard 0 != 0.0 failed for symbol s3\nSet TORCH_LOGS for more information",
        "guard 0 != 0.0",
        "KeyError: 'tail of a chain'",
    ],
)
def test_a_pasted_error_leads_to_its_versions_and_the_nearest_without_it(visit, pasted):
    page = visit("errors")
    page.get_by_label("Error message").fill(pasted)
    page.get_by_role("button", name="Search").click()
    moves = ["✓sympy 1.13.3 → 1.13.1", "✓torch 2.5.1 → 2.10.0", "✓torch 2.5.1 → 2.4.1"]
    expect(page.locator(".moves a")).to_have_text(moves)
    expect(page.locator(".versions > div")).to_have_text(
        ["torch2.5.1", "numpyall 2", "sympy1.13.3"]
    )


@pytest.mark.parametrize("pasted", ["no space left on device", "ValueError: guard is asleep", "?"])
def test_a_machine_fault_or_a_stranger_matches_nothing(visit, pasted):
    expect(visit(f"errors?q={quote(pasted)}").locator(".empty")).to_contain_text("No check")


def test_a_terse_error_is_not_found_by_its_type_alone(visit, row, tmp_path):
    publish([row({}, outcome="fail", cause="AssertionError: 0 != 0.0")], tmp_path)
    for line, found in (("AssertionError: 0 != 0.0", 1), ("AssertionError: 0 items left", 0)):
        page = visit("errors?q=" + quote(f"Traceback:\n{line}\nmore"), base=tmp_path)
        expect(page.locator(".later .finding, .later .empty")).to_have_count(1)
        assert page.locator(".finding").count() == found


def test_a_move_that_cures_only_some_stacks_names_the_rest(visit, row, tmp_path):
    pairs = [(onnx, ort) for onnx in "23" for ort in "12"]
    failing = {"outcome": "fail", "cause": "IR version too new"}
    publish([row({"onnx": a, "ort": b}, **failing if a > b else {}) for a, b in pairs], tmp_path)
    page = visit("errors?q=IR+version+too+new", base=tmp_path)
    expect(page.locator(".moves a").first).to_have_text("✓ort 1 → 2, with onnx 2")


def test_changes_and_a_cases_history_name_what_moved(visit):
    page = visit("changes")
    expect(page.locator(".finding")).to_contain_text(["sympy 1.13.0 → 1.13.3"])
    show(page, "cases?name=mlp")
    expect(page.locator(".plain tbody tr")).to_contain_text(
        ["Regressions: pass → fail", "1 failed"]
    )


def test_a_fact_links_to_its_run(visit, row, tmp_path):
    log = "fact: runtime_ir=9\nfact: runtime_opset=19\n"
    limits = row({"onnxruntime": "1.16.3"}, "onnx_limits", "script", log=log)
    abi = row({"torch": "2.2.2", "numpy": "2.0.2"}, "torch_numpy2_abi", "script", "fail")
    publish([limits, abi], tmp_path)
    page = visit("facts", base=tmp_path)
    expect(page.locator(".plain tbody tr > *")).to_have_text(["1.16.3", "9", "19"])
    expect(page.get_by_label("torch 2.2.2, numpy 2.0.2")).to_have_text("✕fail")
    page.get_by_role("link", name="1.16.3").click()
    expect(page.locator("dialog .log")).to_contain_text("runtime_ir=9")


def test_the_keyboard_reaches_a_square_and_comes_back_to_it(visit):
    page = visit(GRID)
    page.locator("select").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#sheet-title")).to_have_text("torch 2.5.1 · sympy 1.13.3")
    page.keyboard.press("Escape")
    expect(square(page, "2.5.1", "1.13.3")).to_be_focused()
    expect(page).to_have_url(page.url.partition("#")[0] + f"#{GRID}")


def test_no_page_is_wider_than_a_phone(visit):
    page = visit(width=360)
    for fragment in (*PAGES, SHEET):
        show(page, fragment)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, fragment
    assert page.locator("dialog").evaluate("(sheet) => sheet.scrollWidth") <= 360


CONTRASTS = """(elements) => elements.map((element) => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, n) => sum + part * [0.2126, 0.7152, 0.0722][n], 0.05);
  let behind = element;
  while (getComputedStyle(behind).backgroundColor.endsWith(", 0)")) behind = behind.parentElement;
  const pair = [getComputedStyle(element).color, getComputedStyle(behind).backgroundColor];
  return [Math.max(...pair.map(light)) / Math.min(...pair.map(light)), light(pair[0])];
})"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_is_readable_in_both_schemes(visit, scheme):
    page = visit(scheme=scheme)
    measured = page.locator("h1, a, p, .tag, .sign, dd, th").evaluate_all(CONTRASTS)
    assert min(ratio for ratio, _ in measured) >= 4.5
    assert all((light > 0.3) == (scheme == "dark") for _, light in measured)


def test_markup_in_rows_stays_text(visit, row, tmp_path):
    text = "</script><img src=x onerror=alert(1)>"
    fields = dict.fromkeys(("cause", "log", "command", "machine"), text)
    odd = row({text: text, "__proto__": "1"}, text, text, "fail", link="javascript:1", **fields)
    publish([replace(odd, outcome="pass")], tmp_path)
    publish([odd], tmp_path, title=text)
    page = visit(base=tmp_path)
    for fragment in (*PAGES[:-1], f"cases?name={quote(text)}", f"grid?at.case={quote(text)}"):
        show(page, fragment)
        expect(page.locator("img, a[href^=javascript]")).to_have_count(0)
    expect(page.locator("dialog .log")).to_have_text(text)


def test_a_link_that_no_longer_fits_says_so(visit):
    page = visit("nowhere?down=gone&is.gone=1&cell=gone&check=gone")
    expect(page.locator("dialog")).to_contain_text("no such check")
    show(page, "grid?down=gone&across=torch&is.numpy=0.1")
    expect(page.locator("main")).to_contain_text("No check has these values")


def test_it_works_from_a_folder_of_a_web_server(visit, site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = visit(SHEET, base=f"http://127.0.0.1:{server.server_port}/{site.name}")
            expect(page.locator("dialog .log")).to_contain_text("Traceback")
        finally:
            server.shutdown()
