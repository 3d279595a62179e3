"""Steps share one import of torch in an environment, and cannot tell that they do."""

import os

import pytest

DECLARATION = """
    from pathlib import Path
    from compatrix import Process, Route, Step

    def route(name):
        file = Path(__file__).parent / f"{name}.py"
        step = Step(file, ["torch"], process=Process.FORKED, preloads=["torch"])
        return Route(name, "script", [step], default=False)

    ROUTES = [route("plain"), route("warmed")]
"""
PLAIN = """
    import os, sys, tempfile
    import torch

    def run(job):
        assert "side" not in sys.modules and not torch.marks
        torch.marks.append("a check")
        os.mkdir(os.path.join(tempfile.gettempdir(), os.path.basename(job.path)))
        job.measure(imported_in=torch.PID)
"""
WARMED = """
    import sys
    import torch

    def warm():
        import side
        torch.marks.append("warm")
        assert side.VERSION != "3.0.0"

    def run(job):
        job.measure(imported_in=torch.PID, marks=len(torch.marks))
        torch.marks.append("a check")
"""
TORCH = """
import os, tempfile, types
PID, marks, version = os.getpid(), [], types.SimpleNamespace(cuda=None)
tempfile.gettempdir()
print("torch in", PID)
"""


@pytest.fixture
def forking(project, index):
    index.add("torch", "2.5.1", files={"torch/__init__.py": TORCH})
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        index.add("side", version)
    project.write("site/forked/__init__.py", DECLARATION)
    project.write("site/forked/plain.py", PLAIN)
    project.write("site/forked/warmed.py", WARMED)
    project.write("site/forked-1.dist-info/METADATA", "Name: forked\nVersion: 1")
    project.write("site/forked-1.dist-info/entry_points.txt", "[compatrix.routes]\nf=forked:ROUTES")
    project.variables["PYTHONPATH"] = os.pathsep.join([project.source, str(project.path / "site")])
    for name in ("one", "two"):
        project.write(f"cases/{name}.py", "assert True")
    project.write("cases/sets_up.py", "import os\nos.environ['MODE'] = '1'")
    project.write("matrix.yaml", "axes: {torch: 2.5.1}\ncases: [cases]\nroutes: [warmed, plain]")
    return project


def test_steps_share_torch_and_nothing_else(forking):
    rows = forking.run("--axis", "side=1.0.0,2.0.0,3.0.0", "-j1")
    assert {row["outcome"] for row in rows} == {"pass"}

    # What warming read counts for that step alone.
    assert all(row["reused_from"] for row in rows.where(route="plain", side="2.0.0"))
    assert not rows.one(route="warmed", side="2.0.0", case="one")["reused_from"]

    def marks(side):
        found = rows.where(route="warmed", side=side)
        return {row["case"]: row["metrics"]["marks"] for row in found}

    assert marks("1.0.0") == marks("2.0.0") == {"one": 1, "two": 1, "sets_up": 0}
    # There warming fails, and new processes take over.
    assert marks("3.0.0") == {"one": 0, "two": 0, "sets_up": 0}
    assert forking.settled()


def test_routes_with_the_same_preloads_import_torch_once(forking):
    rows = forking.run("cases/one.py", "cases/two.py", "--axis", "side=1.0.0", "-j1")
    assert "torch in" in rows.one(route="env")["log"]
    steps = rows.where(route="plain") + rows.where(route="warmed")
    (pid,) = {row["metrics"]["imported_in"] for row in steps}
    assert f"torch in {pid}" in steps[0]["log"]
