"""What the plan holds for a matrix and a host."""

import pytest

from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.model.expand import expand
from compatrix.runner.plan import Host, plan
from compatrix.system import machine

MODEL = "import torch\ndef model(): ...\ndef inputs(): ...\n"
HERE = Host(machine.subdir())


@pytest.fixture
def jobs_of(tmp_path):
    def planned(text, case=MODEL, host=HERE):
        (tmp_path / "case.py").write_text(case)
        (tmp_path / "matrix.yaml").write_text(f"cases: [case.py]\n{text}")
        matrix = load(tmp_path / "matrix.yaml")
        cell = expand(matrix, None)[-1]
        return {job.key.route: job for job in plan(cell, checks_of(matrix), host)}

    return planned


def test_every_route_waits_for_the_reference(jobs_of):
    jobs = jobs_of("axes: {torch: 2.5.1}")
    assert (jobs.pop("env").after, jobs.pop("eager").after) == (None, None)
    assert {job.after.route for job in jobs.values()} == {"eager"}
    assert not any(job.elsewhere or job.skip for job in jobs.values())


def test_a_serving_cell_needs_no_torch_and_its_opset_goes_to_the_maker(jobs_of):
    jobs = jobs_of("axes: {onnxruntime: 1.17.3, opset: 17}\nmade-with: {torch: 2.5.1}")
    assert list(jobs) == ["env", "onnx-torchscript", "onnx-dynamo"]
    job = jobs["onnx-dynamo"]
    assert job.needs == ("numpy", "onnxruntime")
    reference, export = job.elsewhere
    assert reference.cell.pins == export.cell.pins == {"torch": "2.5.1"}
    assert (export.options, "onnxruntime" in export.needs) == ({"opset": 17}, False)
    assert reference == jobs["onnx-torchscript"].elsewhere[0]


def test_a_cases_own_compare_brings_torch_to_the_serving_cell(jobs_of):
    text = "axes: {onnxruntime: 1.17.3}\nmade-with: {torch: 2.5.1}"
    assert "torch" in jobs_of(text, MODEL + "def compare(a, b): ...")["onnx-dynamo"].needs


def test_the_baseline_is_not_compared_with_itself(jobs_of):
    text = "axes: {torch: [2.5.1, 2.6.0]}\nbaseline: {torch: %s}"
    assert "baseline" not in jobs_of(text % "2.6.0")
    (record,) = jobs_of(text % "2.5.1")["baseline"].elsewhere
    assert record.cell.pins == {"torch": "2.5.1"}


@pytest.mark.parametrize(
    ("axes", "header", "host", "outcome", "cause"),
    [
        ("python: '3.9'", 'requires-python = ">=3.10"', HERE, "conflict", "needs Python >=3.10"),
        ("", 'tool.compatrix.options.device = "cuda"', HERE, "not-run", "no CUDA device"),
        ("opset: 18", "tool.compatrix.options.opset = 17", HERE, "not-run", "asks for opset 17"),
        ("platform: osx-64", "", Host("linux-64"), "not-run", "is linux-64, not osx-64"),
        ("", "", Host(HERE.platform, solve_only=True), "not-run", "not yet run"),
    ],
)
def test_what_cannot_run_here_is_skipped_with_its_reason(
    jobs_of, axes, header, host, outcome, cause
):
    case = f"# /// script\n# {header}\n# ///\n{MODEL}"
    skip = jobs_of(f"axes: {{{axes}}}", case, host)["eager"].skip
    assert skip.outcome == outcome
    assert cause in skip.cause
