"""A few items of each generated suite, on real onnx and ONNX Runtime."""

import shutil

import pytest
from support import ROOT

pytestmark = pytest.mark.real

WANTED = {
    "onnx_operators": {
        "test_add": "pass",
        "test_qlinearmatmul_2D_int8_float32": "blocked",
        "test_identity_sequence": "not-run",
    },
    "onnx_patterns": {"float32/4d/Pad-MaxPool(pad0)": "mismatch", "float32/4d/Relu-Neg": "pass"},
}


def test_the_suites_find_known_bugs_and_pass_what_is_sound(real_project):
    shutil.copy(ROOT / "smoke/_patterns.py", real_project.path)
    expected = {}
    for suite, items in WANTED.items():
        source = (ROOT / f"smoke/{suite}.py").read_text().replace("def items(", "def every(")
        few = (
            f"def items():\n    found = every()\n    return {{n: found[n] for n in {list(items)}}}"
        )
        real_project.write(f"{suite}.py", f"{source}\n{few}")
        expected |= {f"{suite}::{name}": outcome for name, outcome in items.items()}
    axes = ("--axis", "numpy=1.26.4", "--axis", "onnx=1.17.0", "--axis", "onnxruntime=1.20.1")
    rows = real_project.run(".", "--route", "ort-optimized", "-j1", *axes, status=1)
    assert {row["case"]: row["outcome"] for row in rows.where(route="ort-optimized")} == expected
    wrong = rows.one(route="ort-unoptimized", outcome="mismatch")
    assert wrong["case"] == "onnx_operators::test_qlinearmatmul_2D_int8_float32"
