"""Graph cases on real onnx and ONNX Runtime."""

import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.real

SAVE = """
import numpy, onnx, runpy, sys
case = runpy.run_path(sys.argv[1])
onnx.save(case["graph"](), "stored.onnx")
onnx.save(case["graph"](), "seeded.onnx")
numpy.savez("stored.inputs.npz", **{k: v * 0 for k, v in next(case["inputs"]()).items()})
"""


def test_the_quick_profile_needs_no_torch_and_shows_its_failures_as_known(real_project):
    rows = real_project.run("-m", ROOT / "matrix.yaml", "--profile", "quick")
    assert not [row for row in rows if "torch" in row["packages"]]
    assert {row["case"] for row in rows.where(known=True)} == {"ort_ir_too_new", "pad_avgpool"}
    assert {row["outcome"] for row in rows.where(known=False)} == {"pass"}


def test_an_onnx_file_is_a_case_with_or_without_its_inputs(real_project):
    axes = "onnx: 1.17.0, onnxruntime: [1.20.1, 1.21.0], numpy: 1.26.4"
    real_project.write("matrix.yaml", f"axes: {{{axes}}}\nbaseline: {{onnxruntime: 1.21.0}}")
    python = real_project.cli("env", "--only", "onnxruntime=1.20.1").stdout.strip()
    command = [python, "-c", SAVE, ROOT / "smoke/pad_avgpool.py"]
    subprocess.run(command, cwd=real_project.path, check=True)
    rows = real_project.run("stored.onnx", "seeded.onnx", status=1)
    # The fusion leaves zeros out of a mean, which cannot show when every value is zero.
    bad = rows.one(outcome="mismatch")
    assert (bad["case"], bad["route"]) == ("seeded", "ort-optimized")
    assert bad["axes"]["onnxruntime"] == "1.20.1"
    assert len(rows.where(route="baseline", outcome="pass")) == 2


def test_the_probe_runs_on_python_3_8(real_project):
    axes = ("--axis", "python=3.8", "--axis", "onnx=1.16.1", "--axis", "onnxruntime=1.19.2")
    rows = real_project.run("builtin:pad_avgpool", *axes, status=None)
    if "Python 3.8 is not installed" in str(rows[0]["cause"]):
        pytest.skip(f"no Python 3.8 can be had on this {sys.platform} machine")
    assert [row["outcome"] for row in rows] == ["pass", "mismatch", "pass"]
