"""Other platforms: solving for them, emulating one, and the code paths of macOS."""

import pytest

from compatrix.system import machine

pytestmark = pytest.mark.skipif(machine.subdir() != "linux-64", reason="the host is linux-64")

PLATFORMS = "platform=linux-64,linux-aarch64,osx-64,osx-arm64"


def test_one_machine_solves_every_platform_and_runs_only_its_own(project, index):
    for tag in ("manylinux_2_17_x86_64", "manylinux_2_17_aarch64", "macosx_11_0_arm64"):
        index.add("alpha", "1.0.0", ['beta<2; sys_platform == "darwin"'], tag=f"py3-none-{tag}")
    index.add("beta", "1.0.0")
    index.add("beta", "2.0.0")
    project.write("case.py", "import alpha")
    rows = project.run(
        "case.py", "--axis", PLATFORMS, "--axis", "alpha=1.0.0", "--axis", "beta=2.0.0"
    )
    assert {row["axes"]["platform"]: row["outcome"] for row in rows.where(route="env")} == {
        "linux-64": "pass",
        "linux-aarch64": "not-run",
        "osx-64": "unavailable",
        "osx-arm64": "conflict",
    }
    assert {row["axes"]["platform"] for row in rows if row["execution"]} == {"linux-64"}
    assert rows.one(platform="linux-aarch64", route="env")["stage"] == "solve"
    assert rows.one(platform="linux-aarch64", case="case")["outcome"] == "not-run"


def test_the_portable_paths_reuse_limit_and_clean_up_as_the_usual_ones_do(project, index):
    index.add("alpha", "1.0.0", ["gamma"])
    index.add("gamma", "1.0.0")
    index.add("beta", "1.0.0")
    index.add("beta", "2.0.0")
    project.write("cases/fine.py", "import alpha")
    project.write("cases/splits.py", "import beta\nassert beta.VERSION == '1.0.0'")
    project.write("cases/segfault.py", "import os\nos.kill(os.getpid(), 11)")
    project.write("cases/greedy.py", "import time\nheld = b'x' * 200_000_000\ntime.sleep(60)")
    project.write(
        "cases/daemon.py",
        """
        import subprocess
        subprocess.Popen(["sleep", "60"], start_new_session=True)
        """,
    )
    words = ("cases", "--axis", "alpha=1.0.0", "--axis", "beta=1.0.0,2.0.0", "--memory", "150M")
    rows = project.run(*words, "-j1", env={"COMPATRIX_PORTABLE": "1"}, status=1)
    assert {row["case"]: row["outcome"] for row in rows.where(beta="2.0.0", route="script")} == {
        "fine": "pass",
        "splits": "fail",
        "segfault": "crash",
        "greedy": "crash",
        "daemon": "pass",
    }
    assert "memory limit" in rows.one(beta="2.0.0", case="greedy")["cause"]
    assert rows.one(beta="2.0.0", case="fine")["reused_from"]
    assert not [process for process in project.processes() if process.name() == "sleep"]


@pytest.mark.real
@pytest.mark.soak
def test_emulated_cells_run_as_aarch64_and_what_qemu_may_cause_is_no_finding(real_project):
    project = real_project
    project.write(
        "cases/arm.py",
        """
        import os, subprocess, sys
        child = subprocess.check_output([sys.executable, "-Sc", "import os; print(os.uname()[4])"])
        assert (os.uname()[4], child) == ("aarch64", b"aarch64\\n")
        """,
    )
    project.write("cases/wrong.py", "assert 1 == 2, 'a real bug'")
    project.write("cases/segfault.py", "import os\nos.kill(os.getpid(), 11)")
    project.write("cases/compiles.py", "import os, subprocess\nsubprocess.run(os.environ['CXX'])")
    rows = project.run("cases", "--axis", "platform=linux-aarch64,osx-arm64", "--emulate", status=1)
    emulated = rows.where(platform="linux-aarch64")
    assert {row["case"]: (row["outcome"], row["execution"]) for row in emulated} == {
        None: ("pass", "emulated"),
        "arm": ("pass", "emulated"),
        "wrong": ("fail", "emulated"),
        "segfault": ("error", "emulated"),
        "compiles": ("not-run", None),
    }
    assert {row["outcome"] for row in rows.where(platform="osx-arm64")} == {"not-run"}


@pytest.mark.real
@pytest.mark.soak
def test_a_real_aarch64_torch_exports_to_a_real_onnxruntime_under_qemu(real_project):
    values = ("platform=linux-aarch64", "torch=2.9.1", "onnx=auto", "onnxruntime=auto")
    axes = [word for value in values for word in ("--axis", value)]
    rows = real_project.run("builtin:mlp", *axes, "--emulate", "-j1")
    assert {row["route"]: (row["outcome"], row["execution"]) for row in rows} == {
        **dict.fromkeys(("env", "eager", "torch-export"), ("pass", "emulated")),
        **dict.fromkeys(("onnx-torchscript", "onnx-dynamo"), ("pass", "emulated")),
        "inductor": ("not-run", None),
    }


def test_a_pin_for_another_python_does_not_make_a_patch_apply(project, index):
    pins = ['beta==1.0.0; python_version == "3.8"', 'beta==2.0.0; python_version >= "3.9"']
    index.add("alpha", "1.0.0", pins)
    for major in (1, 2, 3):
        index.add("beta", f"{major}.0.0")
    project.write(
        "loose.yaml",
        """
        if: {name: alpha}
        then:
          - replace_depends: {old: "beta?( *)", new: "beta >=2"}
        """,
    )
    project.write(
        "matrix.yaml", "axes: {alpha: [1.0.0], beta: [2.0.0, 3.0.0]}\npatches: [loose.yaml]"
    )
    rows = project.run("--solve-only", "--route", "env")
    assert [row["patches"] for row in rows] == [[], ["loose"]]
