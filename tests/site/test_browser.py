"""The page in real Chromium, on made-up rows."""

import functools
import http.server
import itertools
import json
import re
import shlex
import threading
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect
from support import ROOT, unpacked

import compatrix
from compatrix.model.origin import Origin
from compatrix.publish.site.build import publish
from compatrix.results.sweeps import Reach, joined, read_sweeps
from compatrix_sdk import Job, sketching, values

# Under xdist, one browser is enough.
pytestmark = pytest.mark.xdist_group("browser")

PAGES = (
    *("overview", "findings", "compare", "grid", "search?q=guard", "pins", "facts"),
    *("operators", "cases", "cases?name=mlp", "changes", "data"),
)
SHARDS = sorted(ROOT.glob("tests/data/formats/sweep-1/*.json"))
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
def atlas(row, tmp_path_factory):
    """Rows as the operator suites make them."""
    rows = []
    for version in ("1.9", "1.10", "1.11"):
        for test in ("test_add", "test_add_int8", "test_averagepool_2d_ceil"):
            found = {}
            if (version, test) == ("1.9", "test_add_int8"):
                found = {"outcome": "fail", "cause": "no kernel for this type"}
            case = f"onnx_operators::{test}"
            rows.append(row({"onnxruntime": version}, case, "ort-optimized", **found))
    for version in ("2.5.1", "2.11.0"):
        pool = "torch_operators::nn.functional.avg_pool2d/float32-0"
        outcome = "mismatch" if version == "2.11.0" else "pass"
        rows.append(row({"torch": version}, pool, "torch-export"))
        rows.append(row({"torch": version}, pool, "onnx-dynamo", outcome))
        for number in range(600):
            case, log = f"torch_operators::op_{number}/0", f"ran op_{number}"
            rows.append(row({"torch": version}, case, "onnx-dynamo", log=log))
    folder = tmp_path_factory.mktemp("atlas")
    publish(rows, folder)
    return folder


def square(page, torch, sympy):
    return page.locator(f'a.square[aria-label^="torch {torch}, sympy {sympy}:"]')


def show(page, fragment):
    page.evaluate(
        "(url) => new Promise((done) => { onhashchange = () => done(); location.hash = url; })",
        f"{fragment}{'&' if '?' in fragment else '?'}visit=1",
    )
    expect(page.locator("[aria-busy]")).to_have_count(0)


def search(page, typed):
    """Without loading the site again."""
    show(page, f"search?q={quote(typed)}")
    return page


def test_a_square_hides_no_failure_and_no_gap(visit):
    page = visit(GRID)
    squares = page.locator("a.square").all()
    assert [one.get_attribute("data-state") for one in squares] == [
        *("fail", "pass", "partial"),
        *("pass", "pass", "fail"),
        *("gap", "pass", "partial"),
    ]
    # The signs say it all, without colour.
    expect(square(page, "2.4.1", "1.12.1")).to_have_text(
        "✓run2 pass✓compile2 pass✓export2 pass✕match1 of 4 fail"
    )
    expect(square(page, "2.4.1", "1.13.3")).to_have_text(
        "✓run2 pass◐compile1 of 2 ran✓export2 pass◐match3 of 4 ran"
    )
    expect(square(page, "2.5.1", "1.13.3")).to_have_text(
        "✓run2 pass✕compile2 of 2 fail✓export2 pass◐match2 of 4 ran*"
    )
    expect(square(page, "2.10.0", "1.12.1")).to_have_text("–conflict")


def test_filters_and_axes_live_in_the_url(visit):
    page = visit(GRID)
    page.get_by_label("numpy", exact=True).select_option("1.26.4")
    expect(square(page, "2.4.1", "1.12.1")).to_have_attribute("data-state", "pass")
    page.get_by_label("Columns").select_option("route")
    expect(page.locator("h1")).to_have_text("torch × route")
    before = page.locator("table").inner_text()
    page.reload()
    expect(page.locator("table")).to_have_text(before, use_inner_text=True)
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
    expect(check.locator(".recorded")).to_contain_text("compatrix run --cell pypi_")
    page.locator("#hit").select_option(index=1)
    expect(check.locator(".install")).to_contain_text("numpy==2.0.2")
    page.reload()
    expect(check.locator(".install")).to_contain_text("numpy==2.0.2")


@pytest.mark.parametrize(
    ("torch", "sympy", "verdict"),
    [
        ("2.4.1", "1.13.1", "Yes: all 6 checks passed"),
        ("2.4.1", "1.13.3", "Yes, as far as it ran: 5 of 6 checks"),
        ("2.5.1", "1.13.3", "Partly: 2 of the 6 checks that ran failed"),
        ("2.10.0", "1.12.1", "Not tried: declared pins forbid the cells with this pair"),
        ("2.10.0", "9", "Not known: no cell had this pair"),
    ],
)
def test_the_overview_answers_the_question(visit, torch, sympy, verdict):
    page = visit(f"overview?this=torch&this.value={torch}&that=sympy&that.value={sympy}")
    expect(page.locator(".verdict")).to_contain_text(verdict)


def test_installing_alone_is_not_a_yes(visit, row, tmp_path):
    axes = {"torch": "2.5.1", "numpy": "2.0.2"}
    publish([row(axes, None, "env"), row(axes, outcome="error", cause="no compiler")], tmp_path)
    expect(visit(base=tmp_path).locator(".verdict")).to_have_text("–It installs, but no case ran")


def test_a_pair_is_not_answered_by_whatever_else_failed_beside_it(visit, row, tmp_path):
    pair = {"torch": "2.5.1", "numpy": "2.0.2"}
    free = row({"torch": "2.5.1"}, "conv", outcome="fail", cause="no kernel", packages=pair)
    other = row({"torch": "2.6.0"}, "conv", outcome="fail", cause="something else")
    publish([row(pair), free, other], tmp_path)
    page = visit("overview?this=torch&that=numpy", base=tmp_path)
    expect(page.locator(".verdict")).to_have_text("✓Yes: its one check passed")
    expect(page.locator(".note")).to_contain_text("0 passed and 1 failed")
    page.get_by_role("link", name="All that fails with both installed").click()
    expect(page.locator(".finding .cause")).to_have_text(["no kernel"])


def test_a_failure_that_a_third_package_decides_is_not_held_against_a_pair(visit, row, tmp_path):
    rows = []
    for torch, sympy, numpy in itertools.product("12", repeat=3):
        outcome = "fail" if numpy == "2" else "pass"
        rows.append(row({"torch": torch, "sympy": sympy, "numpy": numpy}, outcome=outcome))
    publish(rows, tmp_path)
    page = visit("overview?this=torch&that=sympy", base=tmp_path)
    expect(page.locator(".verdict")).to_contain_text("Yes, as far as it depends on these two")
    show(page, "overview?this=torch&that=numpy&that.value=2")
    expect(page.locator(".verdict")).to_contain_text("No: all 2 checks")


def test_a_page_says_that_it_is_loading_and_keeps_what_is_typed_meanwhile(visit):
    page = visit()
    sign = page.evaluate(
        """() => new Promise((done) => {
          onhashchange = () => {
            document.getElementById("q").value = "half typed";
            done(getComputedStyle(document.querySelector("main"), "::before").content);
          };
          location.hash = "findings";
        })"""
    )
    assert sign == '"Loading…"'
    expect(page.locator("h1")).to_have_text("Findings")
    expect(page.get_by_label("Search")).to_have_value("half typed")


def test_only_a_run_on_a_gpu_answers_a_question_about_cuda(visit, row, tmp_path):
    rows = []
    for torch in ("2.5.1", "2.6.0"):
        for cuda in ("cpu", "12.6"):
            axes = {"torch": torch, "cuda": cuda}
            rows += [row(axes, None, "env"), row(axes)]
    on_gpu = row({"torch": "2.6.0", "cuda": "12.6"}, options={"device": "cuda"}, gpu="A10")
    publish([*rows, on_gpu], tmp_path)
    page = visit("overview?this=torch&this.value=2.5.1&that=cuda&that.value=12.6", base=tmp_path)
    expect(page.locator(".verdict")).to_have_text("–Not known: nothing ran on a GPU")
    expect(page.locator(".coverage")).to_contain_text("on CPUs and a GPU. Nothing ran on a Mac")
    squares = ["–no GPU", "◐1 of 2 ran", "✓1 pass", "◐1 of 2 ran"]
    expect(page.locator(".square")).to_have_text(squares)
    assert "| **2.5.1** | – no GPU |" in (tmp_path / "tables.md").read_text()
    publish([*rows, replace(on_gpu, outcome="crash")], tmp_path)
    page = visit("overview?this=torch&this.value=2.6.0&that=cuda&that.value=12.6", base=tmp_path)
    expect(page.locator(".verdict")).to_have_text("✕No: its one check failed")


def test_two_cases_with_wrong_numbers_are_two_causes(visit, row, tmp_path):
    wrong = {"outcome": "mismatch", "cause": "y differs by 1"}
    publish([row({"ort": "1"}, case, **wrong) for case in ("pool", "gemm")], tmp_path)
    expect(visit("pins", base=tmp_path).locator("#allowed .cause")).to_have_count(2)


def test_a_square_quotes_its_own_numbers(visit, row, tmp_path):
    publish([row({"ort": v}, outcome="fail", cause=f"limit {v}") for v in "89"], tmp_path)
    page = visit("overview?this=ort&this.value=9&that=python", base=tmp_path)
    page.get_by_role("link", name="See the evidence").click()
    expect(page.locator("dialog .cause")).to_have_text("limit 9")


def test_declared_against_measured(visit):
    page = visit("pins")
    expect(page.locator("#allowed .cause")).to_have_text(["output 0 differs by 0.25 on input 1"])
    expect(page.locator("#forbidden .cell a")).to_have_text(
        [f"✓torch 2.5.1 · numpy {numpy} · sympy 1.12.1" for numpy in ("1.26.4", "2.0.2")]
    )
    expect(page.locator("#rightly .cause")).to_contain_text(["guard 0 != 0.0"])
    expect(page.locator("#no-worse")).to_have_count(0)
    page.get_by_label("numpy", exact=True).select_option("2.0.2")
    expect(page.locator("#forbidden .pin")).to_have_text(["The patch loose-sympy lifted a pin."])


@pytest.mark.parametrize(
    "pasted",
    [
        'Traceback (most recent call last):\n  File "/srv/app/train.py", line 8, in step\n'
        "AssertionError: guard 0 != 0.0 failed for symbol s3\nSet TORCH_LOGS for more information",
        "guard 0 != 0.0 failed for",
        "KeyError: 'tail of a chain'",
    ],
)
def test_a_pasted_error_leads_to_its_versions_and_the_nearest_without_it(visit, pasted):
    page = visit("cases")
    page.get_by_label("Search").fill(pasted)
    page.get_by_role("button", name="Search").click()
    # With numpy 2.0.2, the check has no verdict on torch 2.4.1.
    moves = ["✓sympy 1.13.1", "✓torch 2.10.0", "✓torch 2.4.1"]
    expect(page.locator(".moves a")).to_have_count(3)
    assert sorted(page.locator(".moves a").all_text_contents()) == moves
    expect(page.locator(".moves li").last).to_contain_text("from numpy 1.26.4")
    expect(page.locator(".versions li")).to_have_text(["torch 2.5.1 with sympy 1.13.3"])


@pytest.mark.parametrize("pasted", ["no space left on device", "ValueError: guard is asleep", "?"])
def test_a_machine_fault_or_a_stranger_matches_nothing(visit, pasted):
    expect(visit(f"errors?q={quote(pasted)}").locator(".empty")).to_contain_text("No check")


def test_an_error_is_found_by_any_of_its_lines_and_by_no_other_library(visit, row, tmp_path):
    abi = "A module that was compiled using NumPy 1.x cannot be run in NumPy 2.0.2"
    warning = "UserWarning: Failed to initialize NumPy: _ARRAY_API not found"
    clash = "Because ort==1.18 depends on numpy<2.0 and you require numpy==2.4, we can conclude"
    commonplace = "AttributeError: 'tuple' object has no attribute 'dtype'"
    failures = {
        "torch": (f"RuntimeError: Numpy is not available: {abi}", warning),
        "ort": ("ImportError: the runtime does not load", "AttributeError: _ARRAY_API not found"),
        "dnn": ("OSError: cannot open the library /usr/lib/libcudnn.so.8", ""),
        "omp": ("OSError: cannot open the library /usr/lib/libgomp.so.1", ""),
        "any": (commonplace, commonplace),
    }
    rows = [row({}, n, outcome="fail", cause=c, log=log) for n, (c, log) in failures.items()]
    rows.append(row({}, "uv", outcome="conflict", cause="ort wants another numpy", log=clash))
    publish(rows, tmp_path)
    stamped = "".join(f"2026-01-02T10:11:12.1234567Z {part}\n" for part in abi.partition("in N"))
    page = visit(base=tmp_path)
    for pasted, cases in {
        warning: ["ort", "torch"],
        "RuntimeError: Numpy is not available": ["torch"],
        stamped: ["torch"],
        "cannot open the library /opt/x/lib/libgomp.so.1": ["omp"],
        "cannot open the library /usr/lib/libfoo.so.3": [],
        f"error: No solution found\n  cause: {clash}": ["uv"],
        f"Traceback\n{commonplace}": [],
    }.items():
        search(page, pasted)
        assert sorted(page.locator("#exact .versions a").all_text_contents()) == cases, pasted
    expect(page.locator("#loose .cause")).to_have_text([commonplace])


def test_a_failure_on_a_cpu_is_told_among_all_that_ran_and_in_other_versions(visit, row, tmp_path):
    rows = []
    for torch, cuda in itertools.product("123", ("12.4", "12.6")):
        axes = {"torch": torch, "cuda": cuda}
        failure = {"outcome": "fail", "cause": "no such op"} if torch != "3" else {}
        rows += [row(axes, **failure), row(axes, "conv")]
    publish(rows, tmp_path)
    page = visit("overview?this=torch&this.value=1&that=cuda&that.value=12.6", base=tmp_path)
    expect(page.locator(".verdict")).to_contain_text("Partly: 1 of the 2 checks")
    expect(page.locator(".answer")).to_contain_text("Other versions of torch have 1 of these")
    expect(page.locator(".square").first).to_have_text("✕1 of 2 fail")
    assert "| **1** | ✕ 1 of 2 fail" in (tmp_path / "tables.md").read_text()


def test_search_reads_ranges_of_versions(visit):
    page = visit()
    for typed, meant in {
        "torch>=2.5,<2.8": ["2.5.1"],
        "torch!=2.5.1": ["2.4.1", "2.10.0"],
        "torch~=2.5.0": ["2.5.1"],
        "torch ~= 2.5": ["2.5.1", "2.10.0"],
        "torch==2.5.1+cu124": ["2.5.1"],
        "torch2.4 numpy 2": ["2.4.1", "2.0.2"],
        "torch>2.10": [],
    }.items():
        links = search(page, typed).get_by_role("link", name="What fails with")
        assert [text.split()[-1] for text in links.all_text_contents()] == meant, typed


def test_pins_quotes_the_pin_that_was_lifted(visit, row, tmp_path):
    log = "lifted pin: torch 2.5.1 requires sympy==1.13.1\n"
    rows = []
    for sympy, its_log in (("1.12", log), ("1.14", "")):
        axes = {"torch": "2.5.1", "sympy": sympy}
        rows += [row(axes, None, "env", log=its_log, relaxed=["sympy"])]
        rows += [row(axes, relaxed=["sympy"])]
    publish(rows, tmp_path)
    pins = visit("pins", base=tmp_path).locator(".pin")
    expect(pins).to_contain_text(["torch 2.5.1 requires sympy==1.13.1."] * 2)


def test_pins_says_of_a_cell_in_which_nothing_ran_that_it_is_not_known(visit, row, tmp_path):
    publish(
        [row({"sympy": "1"}), row({"sympy": "2"}, outcome="error", relaxed=["sympy"])], tmp_path
    )
    page = visit("pins", base=tmp_path)
    expect(page.locator("#unknown .cell a")).to_contain_text(["sympy 2"])
    expect(page.locator("#worse")).to_have_count(0)


def test_a_terse_error_is_not_found_by_its_type_alone(visit, row, tmp_path):
    log = "AssertionError\nAssertionError: 0 != 0.0"
    publish([row({}, outcome="fail", cause="AssertionError: 0 != 0.0", log=log)], tmp_path)
    page = visit(base=tmp_path)
    for end, found in ((": 0 != 0.0", 1), (": 0 items left", 0), ("", 0)):
        pasted = f"Traceback (most recent call last):\n  File x\nAssertionError{end}"
        assert search(page, pasted).locator(".finding").count() == found, end


def test_a_warning_that_passes_print_too_gets_no_advice(visit, row, tmp_path):
    log = "UserWarning: this function will go away soon"
    broken = row({"ort": "1"}, outcome="fail", cause="no kernel", log=log)
    publish([broken, row({"ort": "2"}, log=log)], tmp_path)
    page = visit(f"search?q={quote(log)}", base=tmp_path)
    expect(page.locator("#loose .finding")).to_contain_text(["loose match"])
    expect(page.locator("#exact, .moves")).to_have_count(0)


def test_advice_is_about_the_check_that_failed_and_no_other(visit, row, tmp_path):
    rows = [row({"ort": "1"}, outcome="fail", cause="IR version too new")]
    rows += [row({"ort": version}) for version in "234"]
    for version, outcome in zip("1234", ("pass", "crash", "error", "pass"), strict=True):
        rows.append(row({"ort": version}, "conv", outcome=outcome))
    publish(rows, tmp_path)
    page = visit("search?q=IR+version+too+new", base=tmp_path)
    expect(page.locator(".moves a")).to_have_text(["✓ort 2"])


def test_the_search_box_finds_a_package_a_case_and_an_operator(visit, atlas):
    page = visit("search?q=onnxruntime+1.9", base=atlas)
    page.get_by_role("link", name="What fails with 1.9").click()
    expect(page.locator("#errors .cause")).to_have_text(["no kernel for this type"])
    for query, title in (("onnx_oper", "onnx_operators"), ("average pool", "AveragePool")):
        page.get_by_label("Search").fill(query)
        page.keyboard.press("Enter")
        page.locator("main").get_by_role("link", name=title).click()
        expect(page.locator("h1")).to_have_text(title)


def test_an_operator_says_since_when_it_works_in_which_types_and_where_it_is_wrong(visit, atlas):
    page = visit("operators?name=Add", base=atlas)
    expect(page.locator(".since")).to_have_text(
        ["passes on each onnxruntime tried, from 1.9", "passes since onnxruntime 1.10"]
    )
    page.get_by_text("By type").click()
    int8 = page.locator("tr", has=page.get_by_role("rowheader", name="int8"))
    expect(int8.locator(".square")).to_have_text(["✕1 of 1 fail", "✓1 pass", "✓1 pass"])
    show(page, "operators?name=nn.functional.avg_pool2d")
    expect(page.locator(".route h3")).to_have_text(["torch-export", "onnx-dynamo"])
    expect(page.locator("p.wrong")).to_have_text(["✕wrong numbers on torch 2.11.0"])
    show(page, "operators?name=Gelu")
    expect(page.locator("main")).to_contain_text("That is not a pass")


def test_wrong_numbers_are_laid_neither_on_a_bystander_nor_on_a_wrong_test(visit, row, tmp_path):
    rows = []
    for axis, version in itertools.product(("onnxruntime", "openvino"), ("1.1", "1.2")):
        for test, metrics in (("test_abs", {}), ("test_neg", {"expected_outvoted": 1})):
            case = f"onnx_operators::{test}"
            differs = {"outcome": "mismatch", "cause": "differs", "metrics": metrics}
            rows.append(row({axis: version}, case, "ort-unoptimized", **differs))
    publish(rows, tmp_path)
    page = visit("operators?name=Abs", base=tmp_path)
    expect(page.locator("p.wrong")).to_have_text(["✕wrong numbers on onnxruntime 1.1, 1.2"])
    show(page, "operators?name=Neg")
    expect(page.locator("p.disputed")).to_contain_text(["that test may be at fault"])
    expect(page.locator("p.wrong")).to_have_count(0)


def test_each_of_many_items_opens_its_own_log(visit, atlas):
    page = visit("grid?at.operator=op_599&at.torch=2.11.0&at.route=onnx-dynamo", base=atlas)
    expect(page.locator("dialog .log")).to_have_text("ran op_599")


def test_the_first_page_loads_no_table_and_does_not_grow_with_the_items(visit, tab, atlas):
    page = visit(base=atlas)
    expect(page.locator(".verdict")).to_be_visible()
    loaded = [url.rpartition("/")[2].partition("-")[0] for url in tab[1] if "/data/" in url]
    assert sorted(loaded) == ["index", "site", "site"]
    assert b"op_599/0" not in unpacked(next(atlas.glob("data/index-*")).read_bytes())


def test_makers_have_a_table_against_runtimes(visit, row, tmp_path):
    rows = []
    for torch in ("2.5.1", "2.11.0"):
        for runtime in ("1.17.3", "1.20.1"):
            outcome = "fail" if (torch, runtime) == ("2.11.0", "1.17.3") else "pass"
            made = {"made_with": {"torch": torch}, "other_packages": {"torch": torch}}
            rows.append(row({"onnxruntime": runtime}, "mlp", "onnx-dynamo", outcome, **made))
    publish(rows, tmp_path)
    page = visit(base=tmp_path)
    table = page.get_by_label("made with against onnxruntime")
    expect(table.locator("tbody th")).to_have_text(["torch 2.5.1", "torch 2.11.0"])
    expect(table.locator(".square")).to_have_text(["✓1 pass", "✓1 pass", "✕1 of 1 fail", "✓1 pass"])
    table.locator(".square").nth(2).click()
    expect(page.locator("dialog .check")).to_contain_text("1 package in the maker")
    show(page, "findings")
    expect(page.locator(".versions li")).to_have_text(
        ["onnxruntime 1.17.3, made with torch 2.11.0"]
    )
    assert "| **torch 2.11.0** | ✕ 1 of 1 fail" in (tmp_path / "tables.md").read_text()


def test_findings_keep_wrong_numbers_apart_and_filter_by_outcome_and_version(visit):
    page = visit("findings")
    expect(page.locator("#wrong .cause")).to_contain_text(["differs by 0.25"])
    expect(page.locator("#errors .cause")).to_contain_text(["guard 0 != 0.0"])
    page.get_by_label("torch", exact=True).select_option("2.5.1")
    expect(page.locator(".cause")).to_have_count(1)
    page.get_by_label("outcome").select_option("conflict")
    page.get_by_role("link", name="Drop torch 2.5.1").click()
    expect(page.locator(".cause")).to_have_text(["torch needs sympy>=1.13"])


def test_a_comparison_counts_no_check_that_lacks_a_verdict_on_one_side(visit):
    page = visit("compare?package=numpy&from=1.26.4&to=2.0.2")
    expect(page.locator("#silent .cause")).to_contain_text(["differs by 0.25"])
    # The machine fault and the missing row are no breaks.
    expect(page.locator("main section")).to_have_count(1)
    expect(page.locator("#unpaired")).to_contain_text("5 more could not be compared")


def test_a_package_that_is_no_axis_can_be_compared_with_a_warning(visit, row, tmp_path):
    old = row({"torch": "1"}, packages={"torch": "1", "triton": "3.0"})
    new = row({"torch": "2"}, outcome="fail", cause="no", packages={"torch": "2", "triton": "3.1"})
    publish([old, new], tmp_path)
    page = visit("compare?package=triton", base=tmp_path)
    expect(page.locator("#regression")).to_contain_text("Also moved: torch 1 → 2")
    expect(page.locator(".caveat")).to_contain_text("other packages moved too")


def test_a_paste_is_searched_and_leaves_the_caret_at_its_end(visit):
    page = visit("cases")
    box = page.get_by_label("Search")
    box.fill("guard 0 != 0.0 failed")
    for keys in ("ControlOrMeta+a", "ControlOrMeta+x", "ControlOrMeta+v"):
        page.keyboard.press(keys)
    expect(page.locator("#exact")).to_be_visible()
    page.keyboard.type(" for")
    expect(box).to_have_value("guard 0 != 0.0 failed for")


def test_changes_and_a_cases_history_name_what_moved(visit):
    page = visit("changes")
    expect(page.locator(".finding")).to_contain_text(["sympy 1.13.0 → 1.13.3"])
    show(page, "cases?name=mlp")
    expect(page.locator(".plain tbody tr")).to_contain_text(
        ["Regressions: pass → fail", "1 failed"]
    )


def test_a_fact_links_to_its_run(visit, row, tmp_path):
    metrics = {"runtime_ir": 9, "runtime_opset": 19}
    limits = row({"onnxruntime": "1.16.3"}, "onnx_limits", "script", metrics=metrics)
    abi = row({"torch": "2.2.2", "numpy": "2.0.2"}, "torch_numpy2_abi", "script", "fail")
    publish([limits, abi], tmp_path)
    page = visit("facts", base=tmp_path)
    expect(page.locator(".plain tbody tr > *")).to_have_text(["1.16.3", "9", "19"])
    expect(page.get_by_label("torch 2.2.2, numpy 2.0.2")).to_have_text("✕fail")
    page.get_by_role("link", name="1.16.3").click()
    expect(page.locator("dialog .facts")).to_contain_text("runtime_ir 9")


def test_the_keyboard_reaches_a_square_and_comes_back_to_it(visit):
    page = visit(GRID)
    page.locator(".ran a").last.focus()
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


def test_compare_reads_a_pair_of_outcomes_as_diff_does(visit, row, tmp_path):
    maker = {"outcome": "blocked", "blocked_by": "maker", "stage": "export"}
    pairs = {
        "silent": ({"outcome": "fail"}, {"outcome": "mismatch"}),
        "regression": ({}, maker),
        "flaky": ({}, {"outcome": "flaky"}),
        "lost": ({}, {"outcome": "unsupported"}),
    }
    rows = []
    for name, (old, new) in pairs.items():
        rows += [row({"torch": "1"}, name, **old), row({"torch": "2"}, name, **new)]
    publish(rows, tmp_path)
    page = visit("compare?package=torch", base=tmp_path)
    for name in pairs:
        expect(page.locator(f"#{name} .cases")).to_have_text([name])


def test_downstream_shows_shards_as_one_sweep_and_keeps_text_as_text(visit, row, tmp_path):
    publish([row({})], tmp_path, sweeps=read_sweeps(SHARDS))
    page = visit("downstream", base=tmp_path)
    main = page.locator("main")
    expect(main.locator("h2")).to_have_text(["zqlib 1.0 → 3.0"])
    expect(main).to_contain_text("1 broken, 1 same")
    expect(main.locator("tr", has_text="zqlib<2.0")).to_contain_text("<b>old</b>")
    main.get_by_text("zqa-1.0-zqlib.yaml").click()
    expect(main.locator("pre")).to_contain_text("tighten_depends")


def test_a_missing_shard_is_not_passed_off_as_the_whole():
    first, second = read_sweeps(SHARDS)
    assert joined([first, second])[0].reach == Reach(of="zqlib", listed=5, taken=2)
    first.reach.shard, second.reach.shard = "1/3", "2/3"
    assert joined([first, second])[0].reach.shard == "1/3 and 2/3"


SYMBOL = "_ZN5torch3jit17parseSchemaOrNameERKSsb"
NEEDS = {"glibc": "2.28", "macos": None, "driver": "580", "gpus": ["7.5", "8.0"], "system": []}


@pytest.fixture(scope="module")
def link_rows(row):
    def cell(axes, outcome="pass", **more):
        return [
            row(axes, None, "env", "not-run", execution=None, lock="1"),
            row(axes, None, "link", outcome, execution="inspected", needs=NEEDS, **more),
        ]

    log = f"torchaudio/_C.so: …\n    undefined symbol: {SYMBOL}\n"
    return [
        *cell({"torch": "2.8.0"}),
        *cell({"torch": "2.8.0", "platform": "osx-arm64"}),
        *cell({"torch": "2.5.1", "torchaudio": "2.5.1"}),
        *cell({"torch": "2.8.0", "torchaudio": "2.5.1"}, "fail", cause="it <b>lacks</b>", log=log),
    ]


@pytest.fixture(scope="module")
def linked(rows, link_rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    publish([*rows, *link_rows], folder)
    return folder


def test_link_rows_change_no_count_of_what_ran(linked, rows, link_rows, tmp_path):
    publish(rows, tmp_path / "without")
    assert (tmp_path / "without/tables.md").read_text() == (linked / "tables.md").read_text()
    assert "| 2.8.0 | 2.28 | 580 | 7.5 to 8.0 |" in (linked / "links.md").read_text()
    publish(link_rows, tmp_path / "alone")
    assert json.loads((tmp_path / "alone/badges/matrix.json").read_text())["message"] == "not-run"


def test_the_binaries_page_shows_each_pair_with_its_cause(visit, linked):
    page = visit("links", base=linked)
    expect(page.locator("button.square")).to_have_text(["links", "fail"])
    page.locator("button.square").last.click()
    expect(page.locator("main")).to_contain_text("torchaudio 2.5.1: fail. it <b>lacks</b>")


def test_a_pasted_error_finds_its_pair(visit, linked):
    error = f"OSError: /venv/torchaudio/lib/libtorchaudio.so: undefined symbol: {SYMBOL}"
    page = visit(base=linked)
    card = search(page, error).locator("#pairs .card")
    expect(card).to_contain_text("torchaudio 2.5.1 with torch 2.8.0")
    expect(card).to_contain_text("It links with torch 2.5.1.")
    expect(search(page, error[:-1]).locator("#pairs")).to_have_count(0)
    error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    expect(search(page, error).locator("#needs")).to_contain_text("7.5 to 8.0")


def test_link_rows_of_another_matrix_change_no_cell_that_ran(rows, tmp_path):
    origin = Origin(file="links.yaml")
    env = replace(rows[0], outcome="not-run", execution=None, origin=origin)
    publish([*rows, env, replace(env, route="link", outcome="pass")], tmp_path / "with")
    publish(rows, tmp_path / "without")
    assert (tmp_path / "with/tables.md").read_text() == (tmp_path / "without/tables.md").read_text()


def test_search_finds_what_was_only_inspected(visit, linked):
    page = visit(base=linked)
    for typed, squares in {
        "torchaudio": ["links", "fail"],
        "torchaudio 2.5": ["links", "fail"],
        "torch 2.8 torchaudio 2.5.1": ["fail"],
    }.items():
        expect(search(page, typed).locator("#inspected .square")).to_have_text(squares)
    expect(search(page, "torchaudio 9").locator("#inspected .empty")).to_contain_text("2.5.1")
    expect(search(page, "macOS").locator("#inspected h2").last).to_contain_text("on osx-arm64")
    expect(search(page, "torch 2.5.1").locator("#inspected")).to_have_count(0)


def test_cells_that_disagree_are_never_shown_as_a_plain_yes(visit, row, tmp_path):
    rows = []
    for runtime, output in (("1", 1.0), ("2", 1.0), ("3", 5.0)):
        report = tmp_path / f"report-{runtime}"
        job = Job({"cwd": str(tmp_path), "report": str(report)})
        sketching.leave(job, "inputs", [values.freeze(np.full(9, output))], None)
        sketch = json.loads(report.read_text())["sketch"]
        axes = {"onnxruntime": runtime, "torch": "2.5.1"}
        rows.append(row(axes, "net", "ort-unoptimized", sketch=sketch))
    rows.append(row({"onnxruntime": "4", "torch": "2.5.1"}, "net", "ort-unoptimized"))
    (text,) = compatrix.disagreements(rows)
    assert "Group 2 is onnxruntime 3" in text
    assert (compatrix.exit_status(iter(rows)), compatrix.exit_status(rows[:2])) == (1, 0)
    site = tmp_path / "site"
    publish(rows, site)
    said = {one.stem: json.loads(one.read_text())["message"] for one in site.glob("badges/*.json")}
    assert said["match"] == said["matrix"] == said["torch-2.5.1"] == "cells disagree"
    assert said["run"] == "4 pass"
    tables = (site / "tables.md").read_text()
    assert text in tables and "| ! cells disagree " * 3 + "| ✓ 1 pass |" in tables
    for fragment in ("overview", "grid"):
        squares = visit(fragment, base=site).locator("table.grid").first.locator("a.square")
        expect(squares).to_have_text([re.compile("cells disagree")] * 3 + [re.compile("1 pass")])
    page = visit("overview?this=onnxruntime&this.value=3&that=python", base=site)
    expect(page.locator(".verdict")).to_contain_text("cells disagree on the outputs of net")
    for fragment in ("findings", "cases?name=net", "grid?at.onnxruntime=3"):
        show(page, fragment)
        expect(page.get_by_text(text)).to_be_visible()
    for old, new, sections in (("1", "2", 0), ("2", "3", 1)):
        show(page, f"compare?package=onnxruntime&from={old}&to={new}")
        expect(page.locator("#outputs")).to_have_count(sections)


def test_a_built_in_case_needs_no_clone_even_beside_another_profiles_rows(visit, row, tmp_path):
    served = Origin(profile="served", profile_changes_environment=True, item_alone=True)
    made = {"made_with": {"onnx": "1.17"}, "options": {"fast": True}, "origin": served}
    axes, case = {"onnxruntime": "1.20.1"}, "onnx_operators::it's"
    publish([row(axes), row(axes, case, "ort-optimized", **made)], tmp_path)
    page = visit("grid?at.case=onnx_operators", base=tmp_path)
    assert shlex.split(page.locator("dialog .command").inner_text()) == [
        *("compatrix", "run", f"builtin:{case}", "--route", "ort-optimized"),
        *("--option", "fast=true", "--made-with", "onnx=1.17", "--axis", "python=3.11"),
        *("--axis", "onnxruntime=1.20.1", "--fresh", "--no-reuse"),
    ]
