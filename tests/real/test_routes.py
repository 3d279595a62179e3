"""On real torch and ONNX Runtime, each route can pass and each can fail."""

import re

import psutil
import pytest

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("torch")]

STACK = "axes: {torch: 2.5.1, numpy: 1.26.4, onnx: 1.17.0, onnxruntime: 1.20.1}\ncases: [cases]\n"
MODEL = """
# /// script
# [tool.compatrix]
# routes = {routes}
# {header}
# ///
import os, torch
class Model(torch.nn.Module):
    def forward(self, x):
        return {forward}
def model():
    return Model()
def inputs():
    for size in {sizes}:
        yield (torch.randn(size, 4),)
{more}
"""
COMPILING = "torch.compiler.is_compiling()"
EXPORTING = "torch.jit.is_tracing() or torch.compiler.is_compiling()"
EXPORTS = ["torch-export", "onnx-torchscript", "onnx-dynamo"]
TRACE = ["onnx-torchscript"]
ORPHAN = """
import time
if not os.fork():
    os.setsid()
    print(os.getpid())
    time.sleep(600)
time.sleep(0.5)
"""
KEYWORDS = """
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 2)
    def forward(self, x, unused=None, pair=None, scale=1):
        return {"y": self.layer(x) * scale, "z": [pair[0] + pair[1]]}
def model():
    return Model()
def inputs():
    for n in (1, 5):
        yield {"x": torch.randn(n, 4), "pair": (torch.arange(3), torch.arange(3)), "scale": 2}
"""


@pytest.fixture
def write(real_project):
    real_project.write("matrix.yaml", STACK)

    def write(name, forward, routes=("eager",), sizes=(3, 3), header="", more=""):
        text = MODEL.format(
            routes=list(routes), forward=forward, sizes=sizes, header=header, more=more
        )
        real_project.write(f"cases/{name}.py", text)

    return write


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def found(rows):
    return {(row["case"], row["route"]): row["outcome"] for row in rows if row["case"]}


def test_a_model_that_differs_is_a_mismatch_on_every_route(real_project, write):
    write("compiled", f"x + 1 if {COMPILING} else x + 2", ["inductor"])
    write("exported", f"x + 1 if {EXPORTING} else x + 2", EXPORTS)
    write("second", "x + 1 if x.shape[0] == 3 else x + 2", TRACE, sizes=(3, 5))
    real_project.write("cases/keywords.py", KEYWORDS)
    rows = real_project.run(status=1)
    assert {key for key, outcome in found(rows).items() if outcome != "pass"} == {
        ("compiled", "inductor"),
        *(("exported", route) for route in EXPORTS),
        ("second", "onnx-torchscript"),
    }
    assert len(rows.where(outcome="mismatch", stage="match")) == 5
    assert len(rows.where(case="keywords", outcome="pass")) == 5
    second = rows.one(case="second", outcome="mismatch")
    assert "differs by up to 1 " in second["cause"]
    assert second["cause"].endswith("on input 2")
    assert "TracerWarning" in second["log"]


def test_the_import_check_and_the_routes_share_one_import_of_torch(real_project, write):
    write("plain", "x + 1", TRACE)
    real_project.write("matrix.yaml", STACK + "\nroutes: [onnx-torchscript]")
    said = real_project.cli("run", "--fresh", "-j1", "-v").stderr
    assert len(re.findall(r"(imports|run_twice|export_trace) in [^(]*\([^(]*\('torch'", said)) == 3
    assert len(re.findall(r"start\.py\s+\S+job\.json\s+\d+\s", said)) == 1


def test_what_proves_nothing_never_passes(real_project, write):
    tracing = "torch.jit.is_tracing()"
    write("empty", "x[:0]", TRACE)
    write("nan", "x * float('nan')")
    write("dtype", f"x.double() if {tracing} else x + 0", TRACE)
    write("shape", f"x[:1] if {tracing} else x + 0", TRACE)
    masked = f"(x + (0.5 if {tracing} else 0)).masked_fill(torch.arange(12).view(3, 4) > 0, -1e9)"
    write("masked", masked, TRACE)
    write("tolerant", f"x + 0.01 if {tracing} else x + 0", TRACE, header="atol = 0.1")
    write(
        "custom",
        f"-x if {tracing} else x + 0",
        TRACE,
        more="def compare(a, b):\n    assert a.abs().equal(b.abs())",
    )
    write("strict", "x + 0", more="def compare(a, b):\n    raise ValueError('never')")
    write("forks", "x + 0", more=ORPHAN)
    write("exits", "os._exit(0)")
    write("segfault", "__import__('ctypes').string_at(0)")
    write(
        "uncompiled",
        "x",
        ["inductor"],
        more="Model.forward = torch.compiler.disable(Model.forward)",
    )
    write("opset", "x + 1", ["onnx-dynamo"], header="options = {opset = [9]}")
    rows = real_project.run(status=1)
    assert {key: outcome for key, outcome in found(rows).items() if outcome != "pass"} == {
        ("empty", "eager"): "fail",
        ("empty", "onnx-torchscript"): "blocked",
        ("nan", "eager"): "fail",
        ("dtype", "onnx-torchscript"): "mismatch",
        ("shape", "onnx-torchscript"): "mismatch",
        ("masked", "onnx-torchscript"): "mismatch",
        ("strict", "eager"): "mismatch",
        ("exits", "eager"): "fail",
        ("segfault", "eager"): "crash",
        ("uncompiled", "inductor"): "fail",
        ("opset", "onnx-dynamo"): "fail",
    }
    assert "compiled no graph" in rows.one(case="uncompiled", route="inductor")["cause"]
    orphans = rows.one(case="forks")["log"].split()
    assert orphans
    assert not [pid for pid in map(int, orphans) if alive(pid)]


def test_no_compiler_is_an_error_and_no_finding(real_project, write):
    write("plain", "x + 1", ["inductor"])
    rows = real_project.run(status=3, env={"CXX": "/no/such/compiler"})
    assert found(rows) == {("plain", "eager"): "pass", ("plain", "inductor"): "error"}


def test_the_patched_torch_installs_and_fails_the_sympy_case(real_project):
    axes = "axes: {torch: 2.5.1, sympy: [1.13.1, 1.13.3], numpy: 1.26.4}\n"
    real_project.write("matrix.yaml", axes + "cases: ['builtin:sympy_zero_guard']")
    assert (
        real_project.run("--solve-only").one(route="env", sympy="1.13.3")["outcome"] == "conflict"
    )
    real_project.write(
        "more.yaml", axes + "cases: ['builtin:sympy_zero_guard']\npatches: builtin:torch-2.5-sympy"
    )
    rows = real_project.run("-m", "more.yaml", status=1)
    rows = [row for row in rows if row["route"] != "link"]
    assert [(row["outcome"], row["patches"], row["cause"]) for row in rows] == [
        *[("pass", [], None)] * 2,
        ("pass", ["torch-2.5-sympy"], None),
        ("fail", ["torch-2.5-sympy"], "AssertionError: 0 != 0.0"),
    ]


def test_an_export_is_run_on_each_runtime_and_made_once(real_project, write):
    write("plain", "x.relu()", TRACE, sizes=(3, 5))
    real_project.run()
    rows = real_project.run("--axis", "onnxruntime=1.21.0")
    reuse = rows.one(route="onnx-torchscript", outcome="pass")["reuse"]
    assert reuse.startswith("export_trace passed in")
    assert "ort_run passed" not in reuse


@pytest.mark.soak
def test_baseline_sees_a_change_that_every_route_shares(real_project, write):
    drift = "x + int(__import__('numpy').__version__[0])"
    write("drifts", drift)
    # Its weights differ from one process to the next, unless the baseline's are copied in.
    weights = "def model():\n    torch.seed()\n    return torch.nn.Linear(4, 2)"
    write("steady", "x", more=weights)
    real_project.write(
        "matrix.yaml", STACK.replace("1.26.4", "[1.26.4, 2.4.6]") + "baseline: {numpy: 1.26.4}"
    )
    rows = real_project.run(status=1).where(route="baseline")
    assert [(r["axes"]["numpy"], r["case"], r["outcome"]) for r in rows] == [
        ("2.4.6", "drifts", "mismatch"),
        ("2.4.6", "steady", "pass"),
    ]
