"""The numbers that a script prints are its outputs."""

import json

import pytest

SCRIPT = """
    # /// script
    # [tool.compatrix]
    # ok-exit-code = 7
    # files = ["scale.txt"]
    # ///
    import os, random, sys, time, lib

    os.mkdir("once")
    print("using", lib.VERSION, lib.__file__, object(), time.time(), random.random())
    print("mean", lib.MEAN * float(open("scale.txt").read()))
    sys.exit(7)
"""


@pytest.fixture(autouse=True)
def releases(index, project):
    for version, mean in {"0.5": None, "1.0": 45, "2.0": 45.00001, "3.0": 2.25}.items():
        index.add("lib", version, files={"lib.py": f"VERSION = '{version}'\nMEAN = {mean}"})
    project.write("mean.py", SCRIPT)
    project.write("scale.txt", "2")


def test_a_baseline_holds_them(project):
    rows = project.run("mean.py", "--axis", "lib=1.0,2.0,3.0", "--baseline", "lib=1.0", status=1)
    assert {row["outcome"] for row in rows.where(route="script")} == {"pass"}
    assert rows.one(route="baseline", lib="2.0")["outcome"] == "pass"
    row = rows.one(route="baseline", lib="3.0")
    assert row["outcome"] == "mismatch"
    assert row["cause"] == "it prints `mean 4.5` in place of `mean 90.0`"
    assert row["metrics"]["max_error"] == 85.5


def test_a_baseline_that_fails_is_no_witness(project):
    rows = project.run("mean.py", "--axis", "lib=1.0", "--baseline", "lib=0.5")
    row = rows.one(route="baseline")
    assert (row["outcome"], "TypeError" in row["cause"]) == ("blocked", True)


def test_compare_holds_them(project):
    words = ("compare", "mean.py", "--json", "--old", "lib=1.0", "--new")
    assert json.loads(project.cli(*words, "lib=2.0").stdout)["verdict"] == "same"
    answer = json.loads(project.cli(*words, "lib=3.0", status=1).stdout)
    assert (answer["verdict"], answer["culprits"]) == ("changed", ["lib"])


def test_compare_claims_no_outputs_for_a_script_that_prints_none(project):
    project.write("mute.py", "import lib\nassert lib.MEAN")
    said = project.cli("compare", "mute.py", "--old", "lib=1.0", "--new", "lib=3.0").stdout
    assert "No outputs were compared" in said
