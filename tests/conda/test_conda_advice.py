"""Patches for conda packages, from `pin` and from `bounds`, on a small channel."""

import json
import os

import pytest
import yaml
from support import Project


@pytest.fixture
def folder(tmp_path, forge):
    """app breaks on lib 2, in each release and whatever each of its builds declares."""
    for version in ("1.0", "1.5", "2.0"):
        forge.add("lib", version, source="def old(): pass" if version < "2" else "")
    source = "import lib\nlib.old()"
    forge.add("app", "1.9", ["lib"], source=source)
    forge.add("app", "1.10", ["lib >=0.1,<3"], source=source, build="old_0")
    forge.add("app", "1.10", ["lib >=0.1"], source=source, build="new_1")
    return Project(tmp_path / "project", dict(os.environ))


def outcomes(folder):
    axes = "axes: {source: conda-forge, app: auto, lib: [1.0.0, 2.0.0]}"
    folder.write("check.yaml", f"{axes}\npatches: patches\ncases: []")
    return [row["outcome"] for row in folder.run("-m", "check.yaml")]


def test_pin_covers_every_build_that_the_solver_would_fall_back_to(folder):
    folder.write("case.py", "import app")
    axes = ("--axis", "source=conda-forge", "--axis", "app=1.10.0")
    folder.cli("pin", "lib", "case.py", *axes, "--range", ">=1.5", "--write-patch")
    older, newer = yaml.safe_load_all((folder.path / "patches/app-1.10-lib.yaml").read_text())
    assert (older["if"]["version"], newer["if"]["version"]) == ("1.9", "1.10")
    assert older["then"] == [{"tighten_depends": {"name": "lib", "upper_bound": "2.0"}}]
    assert outcomes(folder) == ["pass", "conflict"]


def test_bounds_gives_a_feedstock_a_diff_and_a_patch_that_work(folder):
    recipe = "package: {name: app, version: '1.10'}\nrequirements:\n  run:\n    - lib >=0.1\n"
    folder.write("recipe/meta.yaml", f"{recipe}test:\n  imports: [app]\n")
    answer = json.loads(folder.cli("bounds", "--json", status=1).stdout)
    assert "-    - lib >=0.1\n+    - lib >=0.1,<2.0\n" in answer["diff"]
    folder.write("patches/app.yaml", answer["patch"])
    assert outcomes(folder) == ["pass", "conflict"]
