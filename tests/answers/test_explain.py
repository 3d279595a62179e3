import json

import pytest

from compatrix.answers.explain import fails_alike
from compatrix.model.row import Row

OLD_RUNTIME = ("--axis", "onnxruntime=1.20.1", "--axis", "onnx=1.17.0", "--axis", "numpy=1.26.4")
GRAPH = """
    import numpy as np
    import onnx.parser

    def graph():
        return onnx.parser.parse_model('''
            <ir_version: 8, opset_import: ["" : 17]>
            g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) {
                margins = Constant <value = int64[8] {0, 0, 1, 1, 0, 0, 1, 1}> ()
                grown = Exp (x)
                padded = Pad <mode = "constant"> (grown, margins)
                mean = AveragePool <kernel_shape = [3, 3], pads = [0, 0, 0, 0]> (padded)
                y = Sqrt (mean)
            }''')

    def inputs():
        yield {"x": np.ones((1, 1, 4, 4), np.float32)}
"""
MIN = """
    import numpy as np
    import onnx.parser

    def graph():
        return onnx.parser.parse_model('''
            <ir_version: 8, opset_import: ["" : 17]>
            g (float[4] x, float[4] z) => (float[4] y) {
                size = Abs (x)
                least = Min (size, z)
                y = Neg (least)
            }''')

    def inputs():
        yield {"x": [1, np.nan, 3, 4], "z": [2, 2, np.nan, 1]}
"""
# The smallest graph shows only the first fault.
TWO_FAULTS = GRAPH.replace(
    "y = Sqrt (mean)",
    """square = Constant <value = int64[2] {4, 4}> ()
                matrix = Reshape (mean, square)
                weight = Constant <value = float[4, 4] {1,2,3,4,5,6,7,8,9,1,2,3,4,5,6,7}> ()
                scaled = Mul (matrix, weight)
                same = Transpose <perm = [0, 1]> (scaled)
                y = Gemm (same, weight)""",
).replace("=> (float[1, 1, 4, 4] y)", "=> (float[4, 4] y)")
BRANCH = """
    import torch

    class Gate(torch.nn.Module):
        def forward(self, x):
            if x.shape[0] > 1:
                x = x + 1
            if x.sum() > 0:
                return x * 2
            return x - 1

    def model():
        return Gate()

    def inputs():
        yield (torch.ones(3),)
        yield (torch.full((3,), -5.0),)
"""


def finding(project, *words):
    (found,) = json.loads(project.cli("explain", "--json", *words).stdout)["findings"]
    return found


@pytest.mark.real
def test_explain_names_the_pass_and_cuts_the_graph_down(real_project):
    real_project.write("pool.py", GRAPH)
    found = finding(real_project, "pool.py", *OLD_RUNTIME)
    assert (found["level"], found["passes"]) == ("ORT_ENABLE_BASIC", ["Pad_Fusion"])
    assert (found["node"]["op"], found["operators"]) == ("AveragePool", ["Pad", "AveragePool"])
    assert "Sqrt" not in (real_project.path / found["reduced"]).read_text()


@pytest.mark.real
def test_explain_blames_only_passes_without_which_the_whole_graph_agrees(real_project):
    real_project.write("both.py", TWO_FAULTS)
    found = finding(real_project, "both.py", "--route", "ort-optimized", *OLD_RUNTIME)
    assert (
        "with disabled_optimizers=['Pad_Fusion'], the whole graph still differs" in found["steps"]
    )
    assert found["passes"] == ["GemmTransposeFusion", "Pad_Fusion"]
    assert "in GemmTransposeFusion and Pad_Fusion" in found["text"]


@pytest.mark.real
@pytest.mark.soak
def test_explain_finds_the_kernel_that_parts_from_the_reference(real_project):
    real_project.write("least.py", MIN)
    found = finding(real_project, "least.py", "--axis", "onnxruntime=1.18.1", *OLD_RUNTIME[2:])
    assert (found["route"], found["where"]) == ("onnx-reference", "kernel")
    assert found["operators"] == ["Min"]
    assert "Neg" not in (real_project.path / found["reduced"]).read_text()


@pytest.mark.real
@pytest.mark.soak
def test_explain_names_the_branch_that_mattered_of_two_that_were_baked_in(real_project):
    real_project.write("gate.py", BRANCH)
    words = ("--axis", "torch=2.5.1", "--route", "onnx-torchscript")
    assert finding(real_project, "gate.py", *words)["warning"]["code"] == "if x.sum() > 0:"


def test_a_script_cannot_be_explained(project):
    project.write("case.py", "assert False")
    assert "model() or graph()" in project.cli("explain", "case.py", status=2).stderr


@pytest.mark.parametrize(
    ("original", "reduced", "expected"),
    [
        (("mismatch", "output y differs"), ("mismatch", "output mean differs"), True),
        (("mismatch", "output y differs"), ("fail", "NameError: np"), False),
        (("fail", "Fail: node 12"), ("fail", "Fail: node 1"), True),
        (("fail", "Fail: node 12"), ("fail", "InvalidGraph: no input x"), False),
    ],
)
def test_a_reduced_case_counts_only_if_it_fails_as_the_original_did(original, reduced, expected):
    rows = []
    for outcome, cause in (original, reduced):
        rows.append(Row(cell="c", axes={}, route="ort-optimized", outcome=outcome, cause=cause))
    assert fails_alike(*rows) is expected
