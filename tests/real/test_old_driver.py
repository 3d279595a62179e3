"""Real torch for CUDA 12, on a machine whose NVIDIA driver is a stub that says 11.4."""

import os
import subprocess

import pytest

from compatrix.system import machine

pytestmark = [
    pytest.mark.real,
    pytest.mark.soak,
    pytest.mark.xdist_group("torch"),
    pytest.mark.skipif(
        machine.subdir() != "linux-64", reason="PyPI's torch is for CUDA only there"
    ),
]

DRIVER = """
    extern "C" int cuInit(unsigned) { return 0; }
    extern "C" int cuDriverGetVersion(int *version) { *version = 11040; return 0; }
"""
MODEL = """
    # /// script
    # [tool.compatrix]
    # options = { device = ["cpu", "cuda"], width = [1, 2] }
    # routes = ["eager"]
    # ///
    import torch

    def model(width, device):
        from os import getenv
        print("sees", repr(getenv("CUDA_VISIBLE_DEVICES")), torch.cuda.is_available())
        return torch.nn.Linear(2, width)

    def inputs():
        yield (torch.randn(3, 2),)
"""


def test_gpu_checks_are_errors_and_cpu_checks_are_as_without_a_card(real_project):
    folder = real_project.write("driver/stub.cpp", DRIVER).parent
    subprocess.run(
        ["c++", "-shared", "-fPIC", "stub.cpp", "-o", "libcuda.so.1"], cwd=folder, check=True
    )
    real_project.write("driver/nvidia-smi", "#!/bin/sh\necho Stub, 470.0").chmod(0o755)
    real_project.write("cases/linear.py", MODEL)
    real_project.write("cases/wrong.py", "import torch\ntorch.cuda.is_available()\nassert 1 == 2")
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(folder)}
    axes = ("--axis", "torch=2.5.1", "--axis", "numpy=1.26.4")
    rows = real_project.run("cases", *axes, status=1, env={**env, "CUDA_VISIBLE_DEVICES": "0"})
    for row in rows.where(case="linear"):
        if row["options"]["device"] == "cuda":
            assert (row["outcome"], "driver too old" in row["cause"]) == ("error", True)
        else:
            # A card that is never seen is never started, so the fork server stays usable.
            assert (row["outcome"], "sees '' False" in row["log"]) == ("pass", True)
    assert len(rows.where(case="linear")) == 4
    wrong = rows.one(case="wrong", outcome="fail")
    assert "driver on your system is too old" in wrong["log"]
