"""The routes that are off by default: each can pass, each can fail, and `explain` is honest."""

import json

import pytest

pytestmark = [pytest.mark.real, pytest.mark.soak, pytest.mark.xdist_group("torch")]

MODEL = """
import dataclasses, torch
@dataclasses.dataclass
class Output:
    scores: torch.Tensor
    extra: dict
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)
        self.register_buffer("unsaved", torch.randn(3), persistent=False)
    def forward(self, x):
        y = self.layer(x)
        return {forward}
def model():
    return Model()
def inputs():
    for size in {sizes}:
        yield {{"x": torch.randn(size, 4)}}
"""
BAND = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.matrix = torch.nn.Parameter(torch.randn(4, 4))
    def forward(self, diagonal):
        return torch.diagonal_scatter(self.matrix, diagonal, 1).sum()
def model():
    return Model()
def inputs():
    yield (torch.randn(3),)
"""
GRAPH = """
import numpy as np, onnx.parser
def graph():
    return onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
        g ({kind}[2, 2] x) => ({kind}[{shape}] y) {{ y = {node} }}''')
def inputs():
    yield {{"x": np.array({values})}}
"""
EXPORTING = "(torch.jit.is_tracing() or torch.compiler.is_compiling())"
FORMATS = ("--route", "state-dict", "--route", "torchscript", "--route", "pt2")
NUMPY = ("--axis", "numpy=1.26.4")


def model(project, name, forward, sizes=(2,)):
    return project.write(f"{name}.py", MODEL.format(forward=forward, sizes=sizes)).name


def explained(project, *arguments):
    done = project.cli("explain", *arguments, "--json")
    return [finding["where"] for finding in json.loads(done.stdout)["findings"]]


def test_saved_files_pass_and_fail(real_project):
    good = model(real_project, "good", "Output(y, {'n': 2, 'none': None, 'z': [y + 1]})", (2, 5))
    bad = model(real_project, "bad", f"y + self.unsaved + (1 if {EXPORTING} else 0)")
    stack = ("--axis", "torch=2.11.0", *NUMPY)
    rows = real_project.run(good, bad, *stack, *FORMATS, status=1)
    assert {row["outcome"] for row in rows.where(case="good")} == {"pass"}
    for route in FORMATS[1::2]:
        assert rows.one(case="bad", route=route)["outcome"] == "mismatch"
    assert explained(real_project, bad, *stack, "--route", "state-dict") == ["format"]


def test_a_pt2_crosses_neither_way_and_the_other_formats_do(real_project):
    case = model(real_project, "net", "y.relu()")
    torches = "torch=2.5.1,2.11.0"
    rows = real_project.run(
        case, "--made-with", torches, "--axis", torches, *NUMPY, *FORMATS, status=1
    ).where(case="net")
    assert len(rows) == 12
    for row in rows:
        crosses = row["made_with"]["torch"] != row["axes"]["torch"]
        expected = "fail" if crosses and row["route"] == "pt2" else "pass"
        assert (row["outcome"], row["inputs"]) == (expected, "given"), row["cause"]
    crossing = ("--made-with", "torch=2.5.1", "--axis", "torch=2.11.0", *NUMPY, "--route", "pt2")
    assert explained(real_project, case, *crossing) == ["crossing"]


def test_a_wrong_gradient_is_found_in_the_torch_that_has_it(real_project):
    real_project.write("band.py", BAND)
    rows = real_project.run(
        "band.py", "--axis", "torch=2.5.1,2.11.0", *NUMPY, "--route", "inductor-backward", status=1
    ).where(route="inductor-backward")
    assert rows.one(torch="2.5.1")["outcome"] == "pass"
    assert rows.one(torch="2.11.0")["outcome"] == "mismatch"
    assert "the gradient of matrix" in rows.one(torch="2.11.0")["cause"]


def test_a_compiled_package_passes_and_fails(real_project):
    good = model(real_project, "good", "y.relu()")
    bad = model(real_project, "bad", f"y + (1 if {EXPORTING} else 0)")
    rows = real_project.run(
        good, bad, "--axis", "torch=2.11.0", *NUMPY, "--route", "aot-inductor", status=1
    ).where(route="aot-inductor")
    assert rows.one(case="good")["outcome"] == "pass"
    assert rows.one(case="bad")["outcome"] == "mismatch"


def test_openvino_passes_and_fails_on_a_graph_and_keeps_no_telemetry(real_project, tmp_path):
    floats = {"kind": "float", "shape": "2, 2", "values": "[[1.001, 2], [3, 4]], 'float32'"}
    real_project.write("good.py", GRAPH.format(node="MatMul(x, x)", **floats))
    # OpenVINO's CPU device computes 64-bit integers in 32 bits.
    large = {"kind": "int64", "shape": "2, 2", "values": "[[2**40, 2], [3, 4]]"}
    real_project.write("large.py", GRAPH.format(node="Add(x, x)", **large))
    real_project.write("matrix.yaml", f"axes: {{openvino: latest}}\nenv: {{HOME: {tmp_path}/home}}")
    (tmp_path / "home").mkdir()
    rows = real_project.run("good.py", "large.py", "--route", "openvino", status=1)
    assert rows.one(case="good", route="openvino")["outcome"] == "pass"
    assert rows.one(case="large", route="openvino")["outcome"] == "mismatch"
    assert explained(real_project, "large.py", "--route", "openvino") == ["OpenVINO"]
    # The telemetry package keeps its client's id there.
    assert not (tmp_path / "home/intel").exists()


def test_openvino_serves_a_model_without_torch(real_project):
    good = model(real_project, "good", "y.relu()", (2, 5))
    bad = model(real_project, "bad", f"y + (1 if {EXPORTING} else 0)")
    rows = real_project.run(
        good, bad, "--made-with", "torch=2.5.1", *NUMPY, "--route", "openvino", status=1
    )
    assert rows.one(case="good")["outcome"] == "pass"
    assert rows.one(case="bad")["outcome"] == "mismatch"
    assert "torch" not in rows.one(case="good")["packages"]


ODD_GRADIENTS = """
import torch

CALLS = {
    "zero": (torch.sgn, torch.randn(3)),
    "empty": (lambda x: torch.nn.functional.pad(x, (1, 1), value=1.0), torch.ones(0)),
    "lost": (lambda x: torch.linalg.vector_norm(x, ord=0), torch.tensor(2.0)),
}

class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)

def items():
    return CALLS

def model(item):
    return Call(item[0])

def inputs(item):
    yield (item[1],)
"""


def test_only_what_the_compiler_does_to_a_gradient_is_its_failure(real_project):
    real_project.write("odd.py", ODD_GRADIENTS)
    route = ("--route", "inductor-backward")
    rows = real_project.run("odd.py", "--axis", "torch=2.11.0", *NUMPY, *route, "-j1", status=1)
    found = {row["case"]: row for row in rows.where(route="inductor-backward")}
    assert found["odd::zero"]["outcome"] == "pass"
    assert found["odd::empty"]["outcome"] == "blocked"
    assert "in eager mode every gradient is empty" in found["odd::empty"]["cause"]
    assert found["odd::lost"]["outcome"] == "fail"
    assert "backward() raises" in found["odd::lost"]["cause"]
