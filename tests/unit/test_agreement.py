"""Cells are compared by their sketches, which are held here to the outputs that they stand for."""

import io
import json
import random
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.sketch import marked, read_sketch
from compatrix.publish import junit, terminal
from compatrix.publish.findings import Findings
from compatrix.publish.grid import Grid
from compatrix.publish.site.pins import lifted_cells
from compatrix.results.agreement import Agreement
from compatrix.results.outline import Outline
from compatrix_sdk import Job, rounding, sketching, values

OUTPUT = np.random.RandomState(0).standard_normal((8, 500)).astype("f4")


@pytest.fixture
def row(tmp_path):
    """The row of a cell, named by its runtime, that gave this output."""

    def make(version, output, moved=None, subject="inputs"):
        report = tmp_path / "report"
        report.unlink(missing_ok=True)
        job = Job({"cwd": str(tmp_path), "report": str(report)})
        measured = None if moved is None else rounding.Rounding([{"output": moved}])
        sketching.leave(job, subject, [values.freeze(output)], measured)
        sketch = json.loads(report.read_text())["sketch"]
        where = {"cell": version, "axes": {"onnxruntime": version}}
        return Row(
            **where, case="net", route="ort-unoptimized", outcome=Outcome.PASS, sketch=sketch
        )

    return make


def groups(rows):
    (split,) = Agreement(rows).splits()
    return [sorted(row.cell for row in group.rows) for group in split.groups]


def table(rows):
    return " ".join(terminal.render(Grid.of(rows), 100).split())


def test_the_distance_of_two_sketches_is_about_that_of_their_outputs(row):
    for seed in range(40):
        chance = np.random.RandomState(seed)
        output = chance.standard_normal(chance.choice([3, 40, 5000]))
        error = chance.standard_normal(output.size) * (chance.rand(output.size) < chance.rand())
        error = [error, np.ones(output.size), output][seed % 3] * 10 ** chance.uniform(-4, 0)
        # Masks and NaNs that are the same on both sides hide nothing.
        beside = [-3e38, np.nan, -np.inf]
        first, second = (
            read_sketch(row("1", np.append(one, beside)).sketch).outputs["output"]
            for one in (output, output + error)
        )
        assert first.distance(second) == pytest.approx(np.linalg.norm(error), rel=0.45, abs=1e-5)
        assert first.norm == pytest.approx(np.linalg.norm(output))


def test_groups_do_not_depend_on_the_order_of_the_rows(row):
    outputs = [OUTPUT, OUTPUT * np.float32(1.00001), OUTPUT * 1.1, OUTPUT, OUTPUT[:4]]
    rows = [row(f"1.{minor}", output) for minor, output in enumerate(outputs)]
    text = table(rows)
    assert "Group 1 is onnxruntime 1.0, 1.1, 1.3. Group 2 is onnxruntime 1.2: output is" in text
    assert "has shape (4, 500), and (8, 500) in group 1. Nothing here says which" in text
    for seed in range(10):
        random.Random(seed).shuffle(rows)
        assert groups(rows) == [["1.0", "1.1", "1.3"], ["1.2"], ["1.4"]]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.array([1.0, np.nan]), np.array([1.0, 0.0])),
        (np.array([3, 1, 4]), np.array([3, 1, 5])),
        (np.array([2**53 + 2**40]), np.array([2**53 + 2**40 + 1])),
        (np.array(["a"]), np.array(["b"])),
        (np.array([1j]), np.array([-1j])),
        (np.array([1e30]), np.array([1.01e30])),
        (np.array([-1e9, 1e-3]), np.array([-1e9, 2e-3])),
    ],
)
def test_each_kind_of_difference_parts_two_cells(row, first, second):
    assert groups([row("1", first), row("2", second), row("3", first)]) == [["1", "3"], ["2"]]


@pytest.mark.parametrize(("large", "small"), [(1e5, 1), (1e3, 1), (100, 1e-2), (5, 1e-3)])
@pytest.mark.parametrize("count", [1, 8, 2000])
def test_large_values_do_not_hide_an_error_in_small_ones(row, large, small, count):
    """Such as boxes with their scores."""
    chance = np.random.RandomState(count)
    output = (chance.uniform(0.5, 1, (count, 8)) * ([large] * 4 + [small] * 4)).astype("f4")
    wrong = output.copy()
    wrong[:, -1] *= 0.9
    moved = output * 1e-6
    rows = [row("1", output, moved), row("2", wrong, moved), row("3", output + moved, moved)]
    assert groups(rows) == [["1", "3"], ["2"]]
    assert "in its small values" in table(rows)


def test_sums_in_another_order_are_no_disagreement_even_where_they_cancel(row):
    for seed in range(300):
        chance = np.random.RandomState(seed)
        terms = chance.standard_normal((512, chance.choice([2, 10, 300]))).astype("f4")
        terms *= np.float32(10 ** chance.uniform(-4, 4))
        one, other = np.cumsum(terms, 0)[-1], np.cumsum(terms[::-1], 0)[-1]
        if seed % 2:
            one, other = np.maximum(one, 0), np.maximum(other, 0)
        assert groups([row("1", one), row("2", other)]) == [["1", "2"]], seed


def test_what_the_reference_route_measured_excuses_the_other_routes_too(row):
    moved = np.abs(OUTPUT) * 1e-2
    rows = [row("1", OUTPUT, moved), row("2", OUTPUT, moved)]
    served = [row("1", OUTPUT), row("2", OUTPUT * np.float32(1.005))]
    served = [replace(one, route="ort-optimized") for one in served]
    assert Agreement(served).checked()
    assert not Agreement(rows + served).checked()
    assert "rounding alone moves that by about 1%" in table(rows + served)


def test_a_runtime_that_loses_digits_is_not_its_own_excuse(row):
    sound = row("1", OUTPUT, np.abs(OUTPUT) * 1e-5)
    assert Agreement([sound, row("2", OUTPUT * np.float32(1.005), np.abs(OUTPUT) * 0.1)]).checked()


def test_cells_with_other_inputs_are_not_compared_and_the_table_says_so(row):
    rows = [row("1", OUTPUT), row("2", -OUTPUT, subject="others")]
    assert not Agreement(rows).checked()
    assert "Not every cell has the same graph and inputs for net" in table(rows)


def test_known_covers_a_disagreement_only_if_the_other_cells_agree(row):
    rows = [row("1", OUTPUT), row("2", OUTPUT * 2), row("3", OUTPUT * 3)]
    rows[1].sketch = marked(rows[1].sketch, known=True)
    assert [one.known for one in Agreement(rows[:2]).checked()] == [True]
    assert [one.known for one in Agreement(rows).checked()] == [False]


def test_a_witness_decides_and_its_row_is_then_the_finding(row):
    rows = [row("1", OUTPUT), row("2", -OUTPUT)]
    for own, outcome in zip(rows[:], (Outcome.PASS, Outcome.MISMATCH), strict=True):
        rows.append(replace(own, route="onnx-reference", outcome=outcome, sketch=None))
    assert not Agreement(rows).checked()
    assert "reference implementation decides against group 2" in table(rows)


def test_a_lifted_pin_does_not_work_where_its_outputs_differ(row):
    findings = Findings()
    for one in (row("1", OUTPUT), replace(row("2", -OUTPUT), relaxed=["onnx"])):
        findings.add(Outline([one]), one.axes)
    assert [cell["fate"] for cell in lifted_cells(findings, ())] == ["unknown"]


def test_junit_has_a_failure_for_a_disagreement(row):
    stream = io.StringIO()
    junit.write([row("1", OUTPUT), row("2", -OUTPUT)], stream)
    (failure,) = ElementTree.fromstring(stream.getvalue()).iter("failure")
    assert "cells disagree on net" in failure.get("message")


def test_each_shape_is_told_of_its_own_group_where_the_first_cell_is_the_odd_one(row):
    text = table([row("1", OUTPUT[:4]), row("2", OUTPUT), row("3", OUTPUT)])
    assert "Group 2 is onnxruntime 1: output has shape (4, 500), and (8, 500) in group 1" in text


def test_routes_that_are_apart_by_other_amounts_do_not_share_one_figure(row):
    rows = [row("1", OUTPUT), row("2", OUTPUT * 1.1)]
    served = [row("1", OUTPUT), row("2", OUTPUT[:4])]
    text = table(rows + [replace(one, route="ort-optimized") for one in served])
    assert "% from that of group 1" in text
    assert "has shape (4, 500)" in text
