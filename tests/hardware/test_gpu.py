"""`-m gpu`: on a machine with an NVIDIA card, the checks that need one get real verdicts."""

import pytest

from compatrix.system import machine

pytestmark = [pytest.mark.real, pytest.mark.gpu]


def test_triton_half_precision_nms_and_dynamic_export_run_on_the_card(real_project):
    assert machine.gpu(), "nvidia-smi lists no card"
    chosen = ("--tag", "cuda", "--option", "device=cuda")
    rows = real_project.run("--axis", "torch=2.11.0", *chosen, status=None)
    assert rows.one(route="env")["outcome"] == "pass"
    assert [row["cause"] for row in rows if row["outcome"] in ("error", "not-run")] == []
    for route in ("eager", "inductor", "onnx-torchscript"):
        row = rows.one(case="float16_mlp", route=route)
        assert (row["outcome"], row["gpu"]) == ("pass", machine.gpu())
    # These two are reports of bugs, so any verdict will do.
    assert rows.one(case="nms_cuda_overflow")["gpu"]
    assert [row for row in rows.where(case="yolo_head", route="onnx-torchscript") if row["gpu"]]
