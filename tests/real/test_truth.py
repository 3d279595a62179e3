"""Runs that were measured without compatrix get the same verdict through it."""

import os

import pytest
import yaml
from support import ROOT, Project

pytestmark = [pytest.mark.real, pytest.mark.soak]

DATA = ROOT / "tests/data"
TRUTH = [
    (str(DATA / f"truth/{name}.py"), "script", run)
    for name, case in yaml.safe_load((DATA / "truth/truth.yaml").read_text()).items()
    for run in case["runs"]
]
REGRESSIONS = [
    (f"builtin:{name}", case["route"], run)
    for name, case in yaml.safe_load((DATA / "regressions.yaml").read_text()).items()
    for run in case["runs"]
]


def each(runs):
    names = [
        "-".join([case.rpartition("/")[2], *map("".join, run["pins"].items())])
        for case, _, run in runs
    ]
    return pytest.mark.parametrize(("case", "route", "run"), runs, ids=names)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, real_cache):
    """One `--out` for all, so that reuse has every chance to go wrong."""
    return Project(tmp_path_factory.mktemp("truth"), {"COMPATRIX_CACHE_DIR": real_cache})


def verdict(project, case, route, run):
    axes = [
        word for name, version in run["pins"].items() for word in ("--axis", f"{name}=={version}")
    ]
    # These runs use more torches than a hosted runner's disk holds.
    budget = ["--disk", "10G"] if os.environ.get("GITHUB_ACTIONS") else []
    rows = project.run(case, *axes, *budget, "--relax", "sympy", "--route", route, status=None)
    assert not set(run.get("absent", ())) & set(rows[-1]["packages"])
    outcomes = {row["outcome"] for row in rows if row["route"] == route} - {"not-run"}
    # Only the route that was measured, or an import that stops it from running at all.
    telling = [row for row in rows if row["route"] == route or row["stage"] == "import"]
    broken = {row["outcome"] for row in telling} & {"fail", "mismatch", "crash", "timeout"}
    return "bad" if broken else "ok" if outcomes == {"pass"} else str(rows[-1]["cause"])


@each(TRUTH)
def test_truth(shared, case, route, run):
    assert verdict(shared, case, route, run) == run["result"]


@each(REGRESSIONS)
def test_regressions(shared, case, route, run):
    assert verdict(shared, case, route, run) == run["result"]
