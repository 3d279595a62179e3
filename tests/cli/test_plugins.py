"""A route from another package needs no edit to compatrix."""

import json
import os
import re
import subprocess
import sys

import pytest
from support import ROOT, Rows
from uv import find_uv_bin

DECLARATION = """
    from pathlib import Path
    from compatrix import Route, Step

    HERE = Path(__file__).parent
    steps = [Step(HERE / "write.py"), Step(HERE / "read.py", needs=["lib"], loads_case=False)]
    ROUTE = Route("counted", "items", steps, default=False)
"""
WRITE = """
    import os

    def run(job):
        if job.item == "crashes":
            os.abort()
        (job.handover / "name").write_text(job.item)
"""
READ = """
    import lib
    from compatrix_sdk import Outcome, Verdict

    def run(job):
        name = (job.received / "name").read_text()
        job.measure(length=len(name))
        job.compared_with("its name")
        if name == "wrong":
            raise Verdict(Outcome.MISMATCH, f"with lib {lib.VERSION}")
"""
CASE = """
    def items():
        return ["crashes", "fine", "wrong", "broken"]

    def check(item):
        assert item != "broken"
"""


@pytest.fixture
def plugged(project, index):
    index.add("lib", "1.0.0")
    project.write("site/counted/__init__.py", DECLARATION)
    project.write("site/counted/write.py", WRITE)
    project.write("site/counted/read.py", READ)
    project.write("site/counted-1.dist-info/METADATA", "Name: counted\nVersion: 1")
    points = "[compatrix.routes]\ncounted = counted:ROUTE"
    project.write("site/counted-1.dist-info/entry_points.txt", points)
    project.variables["PYTHONPATH"] = os.pathsep.join([project.source, str(project.path / "site")])
    project.write("case.py", CASE)
    project.write("matrix.yaml", "axes: {}\ncases: [case.py]")
    return project


def test_it_runs_where_it_is_named_and_its_edit_leaves_other_routes_rows_current(plugged):
    plugged.write("case.py", CASE.replace('"crashes", ', ""))
    before = plugged.run(status=1)
    assert not before.where(route="counted")
    plugged.write("site/counted/read.py", READ.replace('"wrong"', '"nothing"'))
    assert plugged.run("--route", "counted", status=1).one(route="counted", case="case::wrong")[
        "metrics"
    ] == {"length": 5}
    plugged.write("site/counted/read.py", READ)
    after = plugged.run("--route", "counted", status=1)
    assert after.one(route="counted", case="case::wrong")["cause"] == "with lib 1.0.0"
    assert after.where(route="call") == before.where(route="call")


def test_each_item_goes_through_its_steps_in_a_run_and_in_a_bundle(plugged):
    expected = {"crashes": "crash", "fine": "pass", "wrong": "mismatch", "broken": "blocked"}
    expected = {f"case::{item}": outcome for item, outcome in expected.items()}
    rows = plugged.run("--route", "counted", status=1).where(route="counted")
    assert {row["case"]: row["outcome"] for row in rows} == expected
    assert rows.one(outcome="pass")["witness"] == "its name"
    plugged.cli("bundle", "--route", "counted", "-o", "b.pyz")
    python = plugged.cli("env", "--route", "counted").stdout.strip()
    done = subprocess.run([python, plugged.path / "b.pyz"], env={}, capture_output=True, text=True)
    rows = Rows(map(json.loads, done.stdout.splitlines())).where(route="counted")
    assert {row["case"]: row["outcome"] for row in rows} == expected, done.stderr


@pytest.mark.parametrize(
    ("written", "outcome", "isolated_writes"),
    [
        ("'wrong'", "mismatch", 1),
        # Only a traced process has another os.stat, so only the speed-ups make this file wrong.
        ("'fine' if type(os.stat) is type(len) else 'wrong'", "pass", 6),
    ],
)
def test_a_file_that_fails_in_every_cell_is_made_in_isolation_once_if_that_changes_nothing(
    plugged, index, written, outcome, isolated_writes
):
    index.add("lib", "2.0.0")
    index.add("lib", "3.0.0")
    plugged.write("site/counted/__init__.py", DECLARATION.replace('"items"', '"script"'))
    plugged.write("site/counted/write.py", WRITE.replace("text(job.item)", f"text({written})"))
    plugged.write("case.py", "assert True")
    plugged.write("matrix.yaml", "axes: {lib: [1.0.0, 2.0.0, 3.0.0]}\ncases: [case.py]")
    done = plugged.cli("run", "--route", "counted", "-j1", "-v", status=int(outcome != "pass"))
    isolated = re.findall(r"(write|read) in \S+\s+Start\([^)]*trace=False", done.stderr)
    assert isolated.count("write") == isolated_writes
    assert isolated.count("read") >= 3
    rows = plugged.stored().where(route="counted")
    assert [(row["outcome"], row["reused_from"]) for row in rows] == [(outcome, None)] * 3


@pytest.mark.parametrize(
    "step", ["def run(job):\n    misspelt()", "import not_in_needs", "def run(job): job.stage('x')"]
)
def test_a_slip_in_a_step_is_no_finding(plugged, step):
    plugged.write("case.py", "def items():\n    return {'a': lambda: None}")
    plugged.write("site/counted/write.py", step)
    rows = plugged.run("--route", "counted", status=3).where(route="counted")
    assert rows.where(outcome="error")
    assert {row["outcome"] for row in rows} <= {"error", "blocked"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"items"', '"item"', "unknown kind 'item'; did you mean 'items'?"),
        ('HERE / "write.py"', '"write.py"', "no such step: write.py"),
        ('"counted"', '"call"', "there is already"),
        ("from pathlib", "from nowhere", "cannot be loaded: ModuleNotFoundError"),
    ],
)
def test_a_wrong_declaration_names_its_entry_point(plugged, old, new, said):
    plugged.write("site/counted/__init__.py", DECLARATION.replace(old, new))
    error = plugged.cli("list", status=2).stderr
    assert said in error
    assert "counted = counted:ROUTE" in error


@pytest.mark.real
def test_the_example_installs_and_runs(real_project):
    site = real_project.path / "site"
    install = [find_uv_bin(), "pip", "install", "--python", sys.executable, "--target", site]
    subprocess.run([*install, "--no-cache", ROOT / "examples/onnxslim-route"], check=True)
    axes = ("--axis", "numpy=1.26.4", "--axis", "onnx=1.17.0", "--axis", "onnxruntime=1.20.1")
    env = {"PYTHONPATH": os.pathsep.join([real_project.source, str(site)])}
    rows = real_project.run("builtin:gemm_softmax", "--route", "onnxslim", *axes, env=env)
    row = rows.one(route="onnxslim", outcome="pass", witness="the original graph")
    assert "onnxslim" in row["packages"]
    assert "nodes_removed" in row["metrics"]


def test_the_files_of_many_items_do_not_outlive_their_run(plugged, tmp_path):
    plugged.write("case.py", "def items():\n    return {'a': lambda: None, 'b': lambda: None}")
    assert len(plugged.run("--route", "counted", "-j1").where(route="counted")) == 2
    assert not list(tmp_path.glob("cache/*/exports/*"))
