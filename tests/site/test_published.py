"""The page in real Chromium, on the project's own published rows, as a visitor would use it."""

import re
import shlex
import subprocess
import sys
import time
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from support import ROOT
from uv import find_uv_bin

from compatrix.publish.site.build import publish
from compatrix.results.jsonl import read_rows

pytestmark = pytest.mark.xdist_group("browser")

IR_11 = "Unsupported model IR version: 11, max supported IR version: 10"
NOT_MEASURED = "Nothing ran on a GPU, a Mac, Linux on Arm or Windows."
PROJECT = "https://example.org/compatrix"


@pytest.fixture(scope="module")
def published():
    return list(read_rows(ROOT / "tables/rows.parquet"))


@pytest.fixture(scope="module")
def site(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    publish(published, folder, project=PROJECT)
    return folder


def turn_to(page, fragment):
    """Without loading the site again."""
    page.evaluate(
        "(url) => new Promise((done) => { onhashchange = () => done(); location.hash = url; })",
        fragment,
    )
    page.wait_for_function("() => !document.querySelector('[aria-busy]')")


def ask(one, first, other, second):
    return f"overview?this={one}&this.value={first}&that={other}&that.value={second}"


def test_every_page_and_file_says_what_was_not_measured(visit, site):
    page = visit(ask("onnx", "1.15.0", "cuda", "default"))
    expect(page.locator(".verdict")).to_have_text("–Not known: nothing ran on a GPU")
    expect(page.locator(".intro a")).to_have_attribute("href", PROJECT)
    for link in page.locator("header nav a").all():
        turn_to(page, link.get_attribute("href") + "?again=1")
        expect(page.get_by_text(NOT_MEASURED)).to_be_visible()
        assert not re.search(
            r"\bstacks?\b", " ".join(page.locator("h1, h2, .words").all_inner_texts())
        )
    assert NOT_MEASURED in (site / "tables.md").read_text()
    assert "Nothing ran on a GPU" in (site / "heatmap.svg").read_text()


def test_the_rows_do_not_say_where_the_clone_was(published):
    clones = set()
    for row in published:
        clones.update(re.findall(r'File "([^"]*)/(?:src/compatrix|smoke)/', row.log))
    assert clones == {"~/compatrix"}


def test_the_first_page_is_small(site):
    page = (site / "index.html").read_text()
    files = ["index.html", *re.findall(r"data/[\w.-]+", page)]
    assert sum((site / name).stat().st_size for name in files) < 500_000


def test_no_green_square_has_a_runtime_that_refuses_what_its_onnx_writes(visit, published):
    refused = set()
    for row in published:
        if row.metrics.get("onnx_opset", 0) > row.metrics.get("runtime_opset", 0):
            refused.add(f"onnxruntime {row.packages['onnxruntime']}, onnx {row.packages['onnx']}")
    page = visit(ask("onnxruntime", "1.20.1", "onnx", "1.17.0"))
    expect(page.locator(".verdict")).to_have_text("!Not by default: the runtime refuses opset 22")
    card = page.locator(".maps article", has_text="onnxruntime × onnx")
    expect(card.locator(".ran")).to_contain_text("Ran ort_ir_too_new: ONNX Runtime loads a model")
    labels = card.locator("[data-state=pass]").evaluate_all("(all) => all.map((a) => a.ariaLabel)")
    green = {label.partition(":")[0] for label in labels}
    assert "onnxruntime 1.21.1, onnx 1.17.0" in green
    assert "onnxruntime 1.20.1, onnx 1.17.0" in refused
    assert green & refused == set()


def test_the_page_and_the_markdown_have_the_same_squares(visit, site):
    squares = visit().locator(".maps .square").all_text_contents()
    grids = (site / "tables.md").read_text().partition("## What ONNX Runtime loads")[0]
    written = re.findall(r"\| ([✓◐✕!–]) ([^|:]*[^|: ])", grids.replace("\\", ""))
    assert len(squares) > 200
    assert squares == [sign + words for sign, words in written]


def test_an_installation_and_a_measurement_are_not_counted_as_checks(visit):
    page = visit(ask("onnxruntime", "1.20.1", "onnx", "1.18.0"))
    expect(page.locator(".verdict")).to_have_text("✕No: its one check failed")
    assert not [title for title in page.locator(".maps h3").all_inner_texts() if "python" in title]


def test_an_exact_match_has_its_own_numbers_and_a_loose_one_no_advice(visit):
    page = visit(f"search?q={quote(IR_11)}")
    expect(page.locator("#exact .versions li")).to_have_text(
        ["onnx 1.18.0 with onnxruntime 1.18.1 to 1.22.1"]
    )
    moves = ["✓onnxruntime 1.23.2", "✓onnx 1.16.2", "✓onnx 1.17.0"]
    expect(page.locator(".moves a")).to_have_text(moves)
    # The runtimes up to 1.20.1 refuse the opset that onnx 1.17.0 writes.
    expect(page.locator(".moves li").last).to_contain_text("from onnxruntime 1.21.1, 1.22.1")
    turn_to(page, "search?q=" + quote(IR_11.replace("11", "1")))
    expect(page.locator("#loose .finding").first).to_contain_text("loose match")
    expect(page.locator("#exact, .moves")).to_have_count(0)


def test_lines_of_a_log_are_found_and_strangers_are_not(visit):
    page = visit("search")
    banner = "A module that was compiled using NumPy 1.x"
    for line in ("_ARRAY_API not found", f"{banner} cannot be run in\nNumPy 2.4.6 as it may crash"):
        turn_to(page, f"search?q={quote(line)}")
        for button in page.get_by_role("button", name="Show more").all():
            button.click()
        crash = page.locator("#exact .finding", has_text="with onnxruntime 1.16.3")
        expect(crash.locator(".cause")).to_contain_text(f"killed by SIGSEGV: {banner}")
        moves = {text[1:] for text in page.locator(".moves a").all_text_contents()}
        # An old torch prints the same lines.
        assert moves == {"numpy 1.26.4", "onnxruntime 1.19.2", "torch 2.5.1"}
    turn_to(page, f"search?q={quote('Segmentation fault (core dumped)')}")
    expect(page.locator("#loose .finding").first).to_contain_text("SIGSEGV")
    expect(page.locator("#exact, .moves")).to_have_count(0)
    for line in ("ModuleNotFoundError: No module named 'cv2'", "CUDA is not available"):
        turn_to(page, f"search?q={quote(line)}")
        expect(page.locator(".empty")).to_contain_text("No check here gave that error")


def test_every_failing_case_opens_on_a_grid_with_a_failure_in_it(visit, published):
    page = visit("cases")
    for name in sorted({row.case for row in published if row.failed and row.case}):
        turn_to(page, f"cases?name={name}")
        assert page.locator(".square[data-state=fail]").count() > 0, name
    turn_to(page, "cases?name=pad_maxpool")
    expect(page.locator("table.grid")).to_have_attribute("aria-label", "route against onnxruntime")
    expect(page.locator(".heading")).to_contain_text("Zeros added by Pad")
    expect(page.locator(".source")).to_have_text((ROOT / "smoke/pad_maxpool.py").read_text())


def test_a_runtimes_bug_is_not_laid_on_torch(visit):
    page = visit("cases?name=div_mul_after_cast")
    expect(page.locator(".versions li")).to_contain_text(["version tried: onnxruntime 1.16.3"])
    turn_to(page, "cases?name=relu_clip_double")
    expect(page.locator(".versions")).to_have_count(1)
    expect(page.locator(".versions")).not_to_contain_text("torch")


def test_two_torches_are_compared_and_a_silent_change_comes_first(visit):
    page = visit("compare?package=torch&from=2.2.2&to=2.8.0")
    expect(page.locator("main section").first.locator(".cases")).to_have_text(
        ["max_indices_transposed"]
    )
    turn_to(page, "compare?package=torch&from=2.8.0&to=2.11.0")
    expect(page.locator("#regression .cases")).to_have_text(
        ["attention, mlp", "export_default_flip"]
    )
    expect(page.locator("#fix .cases")).to_have_text(["yolo_head"])


def test_a_version_can_be_typed_into_a_drop_down(visit):
    page = visit()
    page.get_by_label("Value of onnxruntime").focus()
    browser = page.context.new_cdp_session(page)
    # The keys bear their own times, a tenth of a second apart, however slow this machine is:
    # the browser starts a new word after a second, and drops a key that seems older than the last.
    when = time.time()
    for key in "1.20.1":
        when += 0.1
        browser.send("Input.dispatchKeyEvent", {"type": "char", "text": key, "timestamp": when})
        # Each key that changes the value draws the page again.
        page.evaluate("() => new Promise(requestAnimationFrame)")
    expect(page).to_have_url(re.compile(r"that\.value=1\.20\.1"))
    expect(page.get_by_label("Value of onnxruntime")).to_have_value("1.20.1")


def test_filters_say_what_is_empty_and_lead_back(visit):
    page = visit("grid?down=torch&across=onnxruntime")
    expect(page.get_by_label("case", exact=True)).to_contain_text("pad_maxpool (none)")
    page.get_by_label("case", exact=True).select_option("pad_maxpool")
    page.get_by_role("link", name="Drop case pad_maxpool").click()
    expect(page.locator(".square").first).to_be_visible()
    page.get_by_label("Columns").select_option("onnx")
    expect(page.locator(".empty")).to_contain_text("No cell has both torch and onnx. These have")


def test_on_a_phone_headings_stay_and_a_wide_grid_says_that_it_scrolls(visit):
    page = visit("grid?down=onnxruntime&across=onnx", width=360)
    expect(page.locator(".sideways")).to_have_text("10 columns: scroll sideways →")
    expect(page.locator(".sideways")).to_be_visible()
    page.locator(".scroll").evaluate("(box) => { box.scrollIntoView(); box.scrollTo(0, 9999); }")
    expect(page.get_by_role("columnheader", name="1.15.0")).to_be_in_viewport(ratio=1)
    turn_to(page, "overview?at.onnxruntime=1.16.3&at.torch=2.11.0")
    cut_off = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth + 1).length"
    assert page.locator(".found .text").count() > 1
    assert page.locator(".found .text, .square").evaluate_all(cut_off) == 0


LOADS_A_FILE = """
import onnx
from onnx import helper, TensorProto

def tensor(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1])

node = helper.make_node("Abs", ["a"], ["b"])
graph = helper.make_graph([node], "g", [tensor("a")], [tensor("b")])
onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), "my model.onnx")

import onnxruntime
onnxruntime.InferenceSession("my model.onnx")
"""


def run_with(versions, folder):
    """A user's own script, in an environment that compatrix has no part in."""
    (folder / "serve.py").write_text(LOADS_A_FILE)
    packages = [f"--with={name}=={version}" for name, version in versions.items()]
    command = [find_uv_bin(), "run", "--quiet", "--no-project", "--isolated", *packages, "serve.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.real
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="these releases have no wheel for it")
@pytest.mark.parametrize(
    ("versions", "phrase"),
    [
        (
            {"onnx": "1.18.0", "onnxruntime": "1.20.1", "numpy": "1.26.4"},
            "onnx 1.18.0 with onnxruntime 1.18.1 to 1.22.1",
        ),
        (
            {"onnx": "1.17.0", "onnxruntime": "1.17.3", "numpy": "2.4.6"},
            "numpy 2.4.6 with onnxruntime 1.17.3",
        ),
    ],
)
def test_a_real_traceback_finds_its_versions_and_moves_that_passed(
    visit, published, tmp_path, versions, phrase
):
    failed = run_with(versions, tmp_path)
    assert str(tmp_path) in failed.stderr or "serve.py" in failed.stderr, failed.stderr
    page = visit("search")
    page.get_by_label("Search").fill(failed.stderr)
    page.keyboard.press("Enter")
    best = page.locator("#exact .finding").first
    expect(best.locator(".versions li")).to_have_text([phrase])
    moves = best.locator(".moves a").evaluate_all("(all) => all.map((a) => a.hash)")
    assert len(moves) >= 2
    for move in moves:
        cell = re.search(r"cell=([^&]+)", move)[1]
        assert {row.outcome for row in published if row.cell == cell} == {"pass"}


@pytest.mark.real
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the rows are of Python 3.11")
def test_a_copied_command_repeats_its_check_outside_a_clone(visit, real_project):
    page = visit(f"search?q={quote(IR_11)}")
    page.locator("#exact .cause").first.click()
    page.locator("#hit").select_option(index=2)
    expect(page.locator("dialog .command")).to_contain_text("onnxruntime=1.20.1")
    words = shlex.split(page.locator("dialog .command").inner_text())
    assert words[:2] == ["compatrix", "run"]
    again = real_project.run(*words[2:], status=1).one(case="ort_ir_too_new")
    assert IR_11 in again["cause"]
    assert again["packages"]["numpy"] == "1.26.4"
