"""`doctor MODEL.onnx` on the published atlas, held against what the runtimes really do."""

import json
import subprocess

import pytest

pytestmark = pytest.mark.real

SAVE = "import sys, onnx; onnx.save(onnx.parser.parse_model(sys.argv[1]), 'model.onnx')"


@pytest.fixture
def doctor(real_project):
    """Save a graph, given in ONNX's text form, and return what doctor says of it."""
    python = real_project.cli("env", "--axis", "onnx=1.17.0").stdout.strip()

    def ask(graph, *flags, ir=8, opsets='"" : 17', status=0):
        text = f"<ir_version: {ir}, opset_import: [{opsets}]> {graph}"
        subprocess.run([python, "-c", SAVE, text], cwd=real_project.path, check=True)
        done = real_project.cli("doctor", "model.onnx", "--json", *flags, status=status)
        return json.loads(done.stdout)

    return ask


@pytest.mark.parametrize(
    ("graph", "ir", "set_by"),
    [
        ("g (float[2] x) => (float[2] y) { y = Relu(x) }", 10, "IR version 10"),
        ("g (double[2] x) => (double[2] y) { y = Cos(x) }", 8, "Cos-7 (float64)"),
    ],
)
def test_the_oldest_runtime_loads_it_and_the_one_before_does_not(
    real_project, doctor, graph, ir, set_by
):
    answer = doctor(graph, ir=ir)
    assert answer["set_by"] == [set_by]
    oldest, runtimes = answer["oldest_runtime"], answer["runtimes"]
    before = runtimes[runtimes.index(oldest) - 1]
    axes = ("--axis", f"onnxruntime={before},{oldest}", "--axis", "numpy=1.26.4")
    rows = real_project.run("model.onnx", *axes, "--route", "ort-unoptimized", status=1)
    found = {row["axes"]["onnxruntime"]: row["outcome"] for row in rows.where(case="model")}
    assert found == {before: "fail", oldest: "pass"}


def test_a_pair_that_the_optimiser_gets_wrong_is_named_with_its_versions(doctor):
    graph = """g (float[1, 1, 4, 4] x) => (float[1, 1, 5, 5] y) {
        pads = Constant <value_ints = [0, 0, 1, 1, 0, 0, 1, 1]> ()
        padded = Pad(x, pads)
        y = MaxPool <kernel_shape = [2, 2]> (padded)
    }"""
    answer = doctor(graph, status=1)
    (pair,) = [one for one in answer["failures"] if one["outcome"] == "mismatch"]
    assert pair["check"] == "Pad → MaxPool"
    assert "1.20.1" in pair["versions"]
    assert "1.32.0" not in pair["versions"]


def test_an_operator_that_the_atlas_lacks_is_no_pass(doctor):
    graph = "g (float[2] x) => (float[2] y) { y = my.ops.Twice(x) }"
    answer = doctor(graph, opsets='"" : 17, "my.ops" : 1')
    assert answer["verdict"] == "no data"
    assert "my.ops.Twice" in answer["no_data"]
    assert "may load" in answer["sentence"]


def test_an_opset_that_was_never_tried_has_no_oldest_runtime(doctor):
    answer = doctor("g (float[2] x) => (float[2] y) { y = Relu(x) }", opsets='"" : 99')
    assert (answer["verdict"], answer["oldest_runtime"]) == ("no data", None)


@pytest.mark.parametrize("content", [None, "", "version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_model_is_refused_by_name(real_project, content):
    if content is not None:
        real_project.write("broken.onnx", content)
    assert "broken.onnx" in real_project.cli("doctor", "broken.onnx", status=2).stderr


def test_a_test_whose_stored_outputs_are_wrong_is_not_held_against_the_runtime(doctor):
    """onnx 1.14.1 stored wrong outputs for two of its tests of Resize."""
    graph = """g (float[1, 1, 2, 2] x, float[4] scales) => (float[1, 1, ?, ?] y) {
        y = Resize(x, , scales)
    }"""
    answer = doctor(graph)
    assert (answer["verdict"], answer["passed"]) == ("no recorded failure", ["Resize"])
