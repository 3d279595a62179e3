"""Tables are short, and leave out nothing that a reader would act on."""

import csv
import io
import xml.etree.ElementTree as ET

import pytest
from packaging.version import Version

from compatrix.model.causes import cause_signature
from compatrix.model.origin import Origin
from compatrix.model.row import Outdated, Row
from compatrix.publish import junit, markdown, spreadsheet, terminal
from compatrix.publish.causes import summed_up
from compatrix.publish.grid import Grid
from compatrix.results.summary import version_order

FIXED = {"source": "pypi", "python": "3.11"}


def row(version, case, outcome="pass", route="script", **more):
    more.setdefault("cause", None if outcome == "pass" else f"why {outcome}")
    more.setdefault("axes", {**FIXED, "ort": version})
    return Row(cell=f"c{version}", case=case, route=route, outcome=outcome, **more)


def lines(rows, width=100, **options):
    """The terminal's table, with single spaces."""
    text = terminal.render(Grid.of(rows, **options), width)
    assert max(map(len, text.splitlines())) <= width
    return [" ".join(line.split()) for line in text.splitlines()]


def served(cells):
    """One maker whose file only the newest cell loads, one that works, and one that fails."""
    rows = []
    for number in range(cells):
        for torch, outcome, more in [
            ("2.11.0", "pass" if number == cells - 1 else "fail", {}),
            ("2.5.1", "pass", {}),
            ("2.12.0", "blocked", {"blocked_by": "maker", "cause": "cannot export"}),
        ]:
            maker = {**FIXED, "torch": torch}
            rows.append(row(f"1.{number}", "mlp", outcome, "onnx-dynamo", made_with=maker, **more))
    return rows


def test_each_maker_has_a_line_against_the_cells():
    shown = lines(served(2))
    start = shown.index("mlp")
    assert shown[start : start + 5] == [
        "mlp",
        "onnx-dynamo",
        "made with torch 2.5.1 pass pass",
        "made with torch 2.11.0 fail pass",
        "made with torch 2.12.0 maker-failed maker-failed",
    ]
    cause = shown.index("maker-failed: cannot export")
    assert shown[cause + 1] == "mlp (onnx-dynamo), made with torch 2.12.0; in every cell"
    assert "| mlp | onnx-dynamo | made with torch 2.11.0 | **fail** | pass |" in markdown.render(
        Grid.of(served(2))
    )


def test_with_many_cells_each_maker_has_a_column():
    shown = lines(served(30))
    assert "ort made with torch 2.5.1 made with torch 2.11.0 made with torch 2.12.0" in shown
    assert {"1.0 pass fail maker-failed", "1.29 pass pass maker-failed"} <= set(shown)
    assert "| 1.0 | pass | **fail** | maker-failed |" in markdown.render(Grid.of(served(30)))
    assert "maker-failed" in lines(served(30), width=50)


def test_csv_and_junit_tell_makers_apart():
    rows, stream = served(1), io.StringIO()
    spreadsheet.write(rows, stream)
    table = list(csv.DictReader(io.StringIO(stream.getvalue())))
    assert len({line["made_with"] for line in table}) == 3
    assert [line["blocked_by"] for line in table] == ["", "", "maker"]
    stream = io.StringIO()
    junit.write(rows, stream)
    cases = list(ET.fromstring(stream.getvalue()).iter("testcase"))
    assert [case.get("name") for case in cases] == [
        f"mlp onnx-dynamo made with torch {version}" for version in ("2.11.0", "2.5.1", "2.12.0")
    ]
    assert cases[2].find("failure").get("message") == "maker-failed: cannot export"


def test_a_table_says_what_latest_became_in_each_cell():
    rows = [
        row(python, "a", axes={"python": python, "ort": "latest"}, packages={"ort": version})
        for python, version in (("3.9", "1.19.2"), ("3.12", "1.32.0"))
    ]
    assert "ort latest (1.19.2) latest (1.32.0)" in lines(rows)
    assert lines(rows[:1])[0] == "python 3.9, ort latest (1.19.2)"
    assert "ort latest (1.32.0)" in markdown.render(Grid.of(rows))


def items(failing):
    return [
        row(version, f"unit::test_{n}", "fail" if version == "2" and n in failing else "pass")
        for version in "12"
        for n in range(5000)
    ]


def test_thousands_of_items_take_a_few_lines_and_the_failure_is_named():
    shown = lines(items({4321}))
    assert len(shown) < 20
    assert shown.index("unit::test_4321") < shown.index("unit: 4,999 items")


def test_thousands_of_failures_are_counted_before_what_passed():
    shown = lines(items(set(range(3000))))
    assert len(shown) < 130
    assert shown.index("2,950 alike pass fail") < shown.index("2,000 alike pass pass")


def test_a_large_table_starts_with_its_unexpected_failures():
    rows = [row("1", f"c{n:03}") for n in range(200)]
    rows += [row("1", "known", "fail", known=True), row("1", "new", "crash")]
    assert lines(rows)[2:4] == ["new crash", "known fail*"]


def test_checks_that_ran_nowhere_fold_into_a_line():
    rows = [row(v, f"gpu{n}", "not-run") for v in "12" for n in range(30)]
    rows += [row("1", "half", "blocked"), row("2", "half")]
    shown = lines(rows, width=200)
    assert "half blocked pass" in shown
    assert len(shown) < 20
    assert any(line.startswith("In every cell not-run: gpu0 (script), ") for line in shown)


def test_some_items_that_ran_nowhere_are_not_taken_for_their_whole_case():
    rows = [row("1", f"unit::test_{n}", "not-run" if n < 3 else "pass") for n in range(50)]
    assert "In every cell not-run: 3 checks of unit." in lines(rows)


@pytest.mark.parametrize("cells", [2, 30])
def test_failures_only(cells):
    rows = [row(f"1.{n}", case) for n in range(cells) for case in ("fine", "idle")]
    rows[1] = row("1.0", "idle", "not-run")
    rows.append(row("1.0", "broken", "crash"))
    text = "\n".join(lines(rows, failures_only=True))
    assert "crash: why crash" in text
    assert not [word for word in ("fine", "why not-run", "1.29") if word in text]
    assert f"{cells * 2 + 1} checks in {cells} cells" in text


def test_inputs_for_a_file_on_the_hub_go_beside_a_copy_of_it():
    name = "hf:org/net/onnx/model.onnx"
    text = " ".join(lines([row("1", name, route="ort-optimized", inputs="generated")]))
    assert f"model.inputs.npz, beside what `compatrix init {name}` writes" in text


def test_generated_inputs_and_a_missing_witness_are_said():
    rows = [
        row("1", "net", route="ort-optimized", inputs="generated"),
        row("1", "net", "unsupported", route="onnx-reference"),
        row("1", "held", route="onnx-reference", inputs="given"),
    ]
    for text in (" ".join(lines(rows)), markdown.render(Grid.of(rows))):
        assert "Inputs were generated for net. Real ones go in net.inputs.npz." in text
        assert "No independent witness for net:" in text


@pytest.mark.parametrize("cells", [2, 30])
def test_an_out_of_date_pass_is_never_shown_or_counted_as_one(cells):
    rows = [row(f"1.{n}", "a", out_of_date=Outdated.CASE_EDITED) for n in range(cells)]
    rows.append(row("0.9", "a", out_of_date=Outdated.CELL_REMOVED))
    stream = io.StringIO()
    junit.write(rows, stream)
    assert stream.getvalue().count('<skipped message="out of date: the c') == len(rows)
    for text in (" ".join(lines(rows)), markdown.render(Grid.of(rows))):
        assert "pass" not in text
        assert "out-of-date" in text
        assert "Out of date and left out: 1 row of c0.9; the cell is no longer in" in text


def test_causes_with_other_versions_are_not_told_in_one_cells_words():
    cause = "no build of numpy =={} was found"
    rows = [row(v, "a", "unavailable", cause=cause.format(v)) for v in ("1.26.4", "2.3.5")]
    shown = lines(rows)
    for version in ("1.26.4", "2.3.5"):
        start = shown.index(f"unavailable: {cause.format(version)}")
        assert shown[start + 1] == f"a (script); in 1 of 2 cells: ort {version}"


def test_numbers_that_differ_between_cells_are_shown_as_a_span():
    cause = "output differs by up to {} (1, expected 0; 2 of 5 values)"
    rows = [
        row(str(n), "a", "mismatch", cause=cause.format(d)) for n, d in enumerate([0.227, 0.00104])
    ]
    assert "mismatch: output differs by up to {0.00104 or 0.227}" in lines(rows)
    rows = [row(str(n), "a", "fail", cause=f"IR 14 is over {n}") for n in range(9, 14)]
    assert "fail: IR 14 is over {9 to 13}" in lines(rows)


def test_wrong_numbers_come_worst_first():
    differences = {"a": "2e-07 (0, expected 2e-07", "b": "inf (nan, expected 1"}
    differences |= {"c": "3 (3003, expected 3000", "d": "0.5 (1.5, expected 1"}
    rows = []
    for case, text in differences.items():
        rows.append(row("1", case, "mismatch", cause=f"y differs by up to {text}; 1 of 1 values)"))
    findings, _ = Grid.of(rows).findings(10)
    assert "".join(finding.checks[0] for finding in findings) == "bdca"


def test_a_finding_names_the_axes_that_decide_and_the_nearest_pass_of_its_own_check():
    rows = []
    for ort in range(1, 7):
        for numpy in "12":
            axes = {"ort": str(ort), "numpy": numpy}
            rows.append(row(f"{ort}{numpy}", "a", "fail" if 2 <= ort <= 4 else "pass", axes=axes))
            rows.append(row(f"{ort}{numpy}", "b", "crash", axes=axes))
    shown = lines(rows)
    start = shown.index("fail: why fail")
    assert shown[start + 1] == "a (script); in 6 of 12 cells: ort 2 to 4"
    assert shown[start + 2] in ("passes with ort 5, or ort 1", "passes with ort 1, or ort 5")


def test_versions_are_in_the_order_of_pep_440():
    versions = ["1.9.0", "2.0.0.dev1", "2.0.0a1", "2.0.0b2", "2.0.0rc1", "2.0.0rc10", "2.0.0"]
    versions += ["2.0.0+cpu", "2.0.0.post1", "2.0.1", "2.1rc1", "2.1.0", "2.11.0"]
    assert sorted(set(versions), key=version_order) == sorted(versions, key=Version)


def test_advice_from_a_run_with_flags_names_the_flags():
    flags = Origin(packages=("idna<3",))
    rows = [row("1", "net", "fail"), row("2", "net", "fail")]
    rows += [row("1", "net", "fail", origin=flags), row("2", "net", origin=flags)]
    text = " ".join(lines(rows, 200))
    assert "ort 2, run with --with 'idna<3'" in text.partition("passes with")[2]


def test_advice_names_what_the_solver_chose_where_the_version_alone_also_fails():
    rows = []
    for axes, sympy in (
        ({"torch": "1"}, "14"),
        ({"torch": "2"}, "13"),
        ({"torch": "2", "sympy": "14"}, "14"),
    ):
        failure = {"outcome": "fail", "cause": "no guard"} if sympy == "14" else {"outcome": "pass"}
        packages = {"torch": axes["torch"], "sympy": sympy}
        rows.append(
            Row(cell=str(axes), axes=axes, packages=packages, case="a", route="script", **failure)
        )
    (told,), _ = Grid.of(rows).findings(5)
    assert told.advice.startswith("torch 2 with sympy 13")


def test_a_finding_in_cells_with_other_axes_names_no_version_whose_own_cell_passes():
    rows = []
    for axes, brought, outcome in (
        ({"skl": "1.16"}, {}, "fail"),
        ({"skl": "1.20"}, {}, "pass"),
        ({"tools": "1.12"}, {"skl": "1.20"}, "fail"),
        ({"tools": "1.16"}, {"skl": "1.20"}, "pass"),
        ({"slim": "0.1"}, {}, "pass"),
    ):
        rows.append(row(str(axes), "a", outcome, axes=axes, packages=axes | brought))
    (told,), _ = Grid.of(rows).findings(5)
    assert told.where == "2 of 5 cells: skl 1.16; tools 1.12"


def test_advice_leaves_out_a_refused_onnx_that_the_matrix_calls_latest():
    rows = []
    for value, onnx, ir, outcome in (
        ("1.16.0", "1.16.0", 10, "fail"),
        ("latest", "1.18.0", 11, "pass"),
    ):
        axes = {"onnx": value, "onnxruntime": "1.20"}
        where = {"axes": axes, "packages": {"onnx": onnx, "onnxruntime": "1.20.1"}}
        limits = {"onnx_ir": ir, "onnx_opset": 21, "runtime_ir": 10, "runtime_opset": 21}
        rows += [
            row(value, "a", outcome, **where),
            row(value, "onnx_limits", metrics=limits, **where),
        ]
    (told,), _ = Grid.of(rows).findings(5)
    assert told.advice == ""
    (told,), _ = Grid.of([one for one in rows if one.case == "a"]).findings(5)
    assert told.advice == "onnx latest (1.18.0)"


def test_one_crash_among_other_failures_is_not_counted_as_several():
    rows = [row(f"1.{n}", case) for n in range(1, 30) for case in "abcd"]
    rows += [row("1.0", "a", "crash"), row("1.0", "b", "fail"), row("1.0", "c", "fail")]
    rows += [row("1.0", "d"), row("1.1", "e", "crash")]
    shown = [line.split()[:3] for line in lines(rows)]
    assert ["1.0", "fail", "3/4"] in shown
    assert ["1.1", "crash", "1/5"] in shown


def test_a_check_that_ran_from_one_maker_is_not_said_to_have_run_nowhere():
    rows = [
        row("1", "mlp", outcome, "onnx-dynamo", made_with={**FIXED, "torch": torch})
        for torch, outcome in (("2.5.1", "pass"), ("2.6.0", "not-run"))
    ]
    assert "In every cell not-run: mlp (onnx-dynamo, made with torch 2.6.0)." in lines(rows)


def test_the_digits_of_a_name_are_no_number():
    assert summed_up(["cu124 has 3 kernels", "cu124 has 5 kernels"], decimals=False) == (
        "cu124 has {3 or 5} kernels"
    )
    assert cause_signature("no wheel for cu124") != cause_signature("no wheel for cu126")


def test_a_case_that_is_blocked_in_one_cell_is_not_said_to_be_so_in_every_cell():
    rows = [row("a", "unit", outcome="blocked"), row("b", "unit::test_it")]
    assert not any(line.startswith("In every cell") for line in lines(rows))
