"""A few items of each generated suite, on real onnx, ONNX Runtime and torch."""

import json

import pytest

pytestmark = pytest.mark.real

RUNTIME = ("--axis", "numpy=1.26.4", "--axis", "onnxruntime=1.20.1")
ONNX = (*RUNTIME, "--axis", "onnx=1.17.0")
PAD_MAXPOOL = "onnx_patterns::float32/4d/Pad-MaxPool(pad0)"


def outcomes(rows):
    return {row["case"]: row["outcome"] for row in rows}


def test_the_onnx_suites_find_known_bugs_and_pass_what_is_sound(real_project):
    expected = {
        "onnx_operators::test_add": "pass",
        "onnx_operators::test_qlinearmatmul_2D_int8_float32": "blocked",
        "onnx_operators::test_identity_sequence": "not-run",
        PAD_MAXPOOL: "mismatch",
        "onnx_patterns::float32/4d/Relu-Neg": "pass",
    }
    cases = [f"builtin:{name}" for name in expected]
    rows = real_project.run(*cases, "--route", "ort-optimized", "-j1", *ONNX, status=1)
    assert outcomes(rows.where(route="ort-optimized")) == expected
    wrong = rows.one(route="ort-unoptimized", outcome="mismatch")
    assert wrong["case"] == "onnx_operators::test_qlinearmatmul_2D_int8_float32"


def test_a_runtime_gets_the_tests_of_the_makers_onnx(real_project):
    """onnx 1.17.0 writes its test of Sin at opset 22, which onnxruntime 1.20.1 does not load."""
    makers = ("--made-with", "onnx=1.16.2,1.17.0", "--with", "numpy<2")
    case = ("builtin:onnx_operators::test_sin", "--route", "ort-unoptimized")
    rows = real_project.run(*case, *makers, *RUNTIME, status=1).where(route="ort-unoptimized")
    found = {row["made_with"]["onnx"]: row["outcome"] for row in rows}
    assert found == {"1.16.2": "pass", "1.17.0": "fail"}


def test_signatures_tell_which_types_and_opsets_load(real_project):
    expected = {
        "onnx_signatures::Relu/opset14/float32": "pass",
        "onnx_signatures::Relu/opset14/int16": "fail",
        "onnx_signatures::opset/21": "pass",
        "onnx_signatures::opset/22": "fail",
    }
    rows = real_project.run(*(f"builtin:{name}" for name in expected), *ONNX, status=1)
    assert outcomes(rows.where(route="call")) == expected


@pytest.mark.soak
@pytest.mark.xdist_group("torch")
def test_a_dropped_argument_is_found_and_written_out_as_a_case(real_project):
    stack = (*ONNX, "--axis", "torch=2.5.1", "--route", "onnx-torchscript", "-j1")
    case = "builtin:torch_operators::nn.functional.avg_pool2d/float32/<1x3x9x9>,3,1,1,True,False,2"
    answer = json.loads(real_project.cli("explain", case, *stack, "--json", status=None).stdout)
    (finding,) = answer["findings"]
    source = (real_project.path / finding["reduced"]).read_text()
    assert "avg_pool2d(x0, 3, 1, 1, True, False, 2)" in source
    assert "_internal" not in source
