"""A patch changes what one package declares, for the solver and for pip check."""

import re
import shutil
import subprocess
import sys

import pytest
from support import wheel
from uv import find_uv_bin

from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.sources.protocol import Refused
from compatrix.sources.registry import open_source

RELAX = """
if: {name: frame, version: 2.5.1}
then:
  - replace_depends: {old: "algebra?( *)", new: "algebra >=1.1,!=1.2"}
"""


def test_a_patch_that_names_no_package_reaches_one_that_the_cell_does_not_name(
    project, index, open_cell
):
    for version in ("1.0.0", "2.0.0"):
        index.add("algebra", version)
        index.add("middle", version, ["algebra"])
    index.add("frame", "1.0.0", ["middle"])
    cap = "then: {tighten_depends: {name: algebra, upper_bound: '2'}}"
    project.write("cap.yaml", f"if: {{has_depends: 'algebra?( *)'}}\n{cap}")
    source, cell = open_cell({"frame": "1.0.0"}, patches="cap.yaml")
    lock = source.solve(cell)
    assert (lock.versions["algebra"], lock.versions["middle"]) == ("1.0.0", "2.0.0")
    assert lock.tightened == ("cap",)


@pytest.fixture
def pinned(project, index):
    for version in ("1.1.0", "1.2.0", "1.3.0"):
        index.add("algebra", version)
    index.add("frame", "2.5.1", ["algebra==1.1.0"])
    project.write("patches/relax.yaml", RELAX)
    project.write("matrix.yaml", "axes: {frame: 2.5.1, algebra: [1.1.0, 1.2.0, 1.3.0]}\ncases: []")
    project.write("patched.yaml", (project.path / "matrix.yaml").read_text() + "\npatches: patches")
    return project


def test_a_cell_is_patched_only_where_it_conflicts_and_pip_check_agrees(pinned):
    assert [row["outcome"] for row in pinned.run()] == ["pass", "conflict", "conflict"]
    rows = pinned.run("-m", "patched.yaml")
    assert [(row["outcome"], row["patches"]) for row in rows] == [
        ("pass", []),
        ("conflict", []),
        ("pass", ["relax"]),
    ]
    assert "algebra==1.2.0" in rows[1]["cause"]
    assert rows[1]["cause"].startswith("with the patch relax: ")
    assert rows[2]["tightened"] == []
    assert "lifted pin: frame 2.5.1 requires algebra==1.1.0\n" in rows[2]["log"]
    assert "patched" in pinned.cli("results").stdout
    python = pinned.cli("env", "-m", "patched.yaml", "--only", "algebra=1.3.0").stdout.strip()
    subprocess.run(
        [sys.base_prefix + "/bin/python3", "-m", "pip", "--python", python, "check"], check=True
    )


def test_a_patch_does_not_reach_the_download_cache(pinned):
    pinned.run("-m", "patched.yaml", "--only", "algebra=1.3.0")
    pinned.write("declared.py", "from importlib.metadata import requires\nprint(requires('frame'))")
    row = pinned.run("declared.py", "--only", "algebra=1.1.0").one(case="declared")
    assert "algebra==1.1.0" in row["log"]


def test_a_patch_never_lifts_another_packages_pin(pinned, index):
    index.add("other", "1.0.0", ["algebra<1.2"])
    (row,) = pinned.run("-m", "patched.yaml", "--only", "algebra=1.3.0", "--with", "other")
    assert row["outcome"] == "conflict"
    assert "other" in row["cause"]


def test_a_patch_that_tightens_always_applies(project, index):
    index.add("algebra", "1.0.0")
    index.add("algebra", "2.0.0")
    index.add("frame", "1.0.0", ["algebra"])
    project.write(
        "cap.yaml", "if: {name: frame}\nthen: {tighten_depends: {name: algebra, upper_bound: '2'}}"
    )
    project.write(
        "matrix.yaml", "axes: {frame: auto, algebra: [auto, 2.0.0]}\ncases: []\npatches: cap.yaml"
    )
    free, forced = project.run()
    assert (free["packages"]["algebra"], free["patches"]) == ("1.0.0", ["cap"])
    assert free["tightened"] == ["cap"]
    assert forced["outcome"] == "conflict"
    assert forced["cause"].startswith("caused by the patch cap: ")
    project.write("matrix.yaml", "axes: {frame: auto, algebra: 2.0.0}\npatches: cap.yaml")
    assert "matched nothing" not in project.cli("run", "--solve-only").stderr


def test_a_patch_that_matched_nothing_is_reported(pinned):
    pinned.write("patches/idle.yaml", RELAX.replace("frame", "absent"))
    said = pinned.cli("run", "-m", "patched.yaml").stderr
    assert "the patch idle matched nothing" in said
    assert "patch relax" not in said


def test_relax_lifts_every_pin_and_marks_only_the_cells_that_needed_it(pinned, index):
    index.add("other", "1.0.0", ["algebra<1.2"])
    rows = pinned.run("--relax", "algebra", "--with", "other")
    assert [(r["outcome"], r["packages"]["algebra"], r["relaxed"]) for r in rows] == [
        ("pass", "1.1.0", []),
        ("pass", "1.2.0", ["algebra"]),
        ("pass", "1.3.0", ["algebra"]),
    ]
    assert "lifted pin: other 1.0.0 requires algebra<1.2\n" in rows[2]["log"]


@pytest.mark.parametrize(
    ("package", "change", "patches"),
    [
        ("frame[fast]", "replace_depends: {old: 'algebra?( *)', new: algebra}", ("fix",)),
        ("frame[fast]", "remove_depends: 'algebra?( *)'", ("fix",)),
        ("frame[gpu]", "remove_depends: absent", ("fix",)),
        ("frame", "replace_depends: {old: 'algebra?( *)', new: algebra}", ()),
    ],
)
def test_a_patch_to_an_extra_is_recorded_where_the_cell_needs_it(
    project, index, open_cell, package, change, patches
):
    index.add("algebra", "2.0.0")
    index.add("middle", "1.0.0", ["algebra<2"])
    index.add("frame", "1.0.0", ["middle", "algebra<2; extra == 'fast'", "absent; extra == 'gpu'"])
    project.write("fix.yaml", f"if: {{name: frame}}\nthen:\n  - {change}")
    project.write("other.yaml", "if: {name: middle}\nthen: {remove_depends: 'algebra?( *)'}")
    keys = {"patches": ["fix.yaml", "other.yaml"], "packages": [package]}
    source, cell = open_cell({"algebra": "2.0.0"}, **keys)
    lock = source.solve(cell)
    assert (lock.patches, lock.tightened) == ((*patches, "other"), ())


@pytest.mark.parametrize(
    "packages",
    [
        ["algebra>=2", "algebra[fast]"],
        ["algebra<2; python_version < '3'", "algebra[fast]>=2; python_version >= '3'"],
        ["algebra<2; python_version < '3'", "speedups"],
    ],
)
def test_relax_drops_nothing_that_the_cell_asks_for(project, index, open_cell, packages):
    index.add("speedups", "1.0.0")
    index.add("algebra", "2.0.0", ["speedups; extra == 'fast'"])
    index.add("frame", "1.0.0", ["algebra<2"])
    _, cell = open_cell({"frame": "1.0.0"}, packages=packages)
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra"]))
    versions = open_source("pypi", matrix).solve(cell).versions
    assert versions == {"algebra": "2.0.0", "frame": "1.0.0", "speedups": "1.0.0"}


def test_relax_keeps_the_extras_that_a_local_project_asks_for(project, index, open_cell):
    index.add("speedups", "1.0.0")
    index.add("algebra", "2.0.0", ["speedups; extra == 'fast'", "absent; extra == 'gpu'"])
    name, data = wheel("app", "1.0", ["algebra[fast]<2", "algebra[gpu]; extra == 'gpu'"])
    (project.path / name).write_bytes(data)
    _, cell = open_cell({"algebra": "2.0.0"}, packages=[name])
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra"]))
    assert "speedups" in open_source("pypi", matrix).solve(cell).versions


def solved_by_uv(project, *requirements):
    done = subprocess.run(
        [find_uv_bin(), "pip", "compile", "-", "--python", sys.executable],
        input="\n".join(requirements),
        env=project.environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    return set(re.findall(r"(?m)^[\w-]+", done.stdout))


FAST = ["algebra[fast]{pin}", "algebra[gpu]{pin}; extra == 'gpu'"]


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        *((FAST, place) for place in ("index", "url", "archive", "folder")),
        (["algebra[all]{pin}; extra == 'on'", "tool{pin}; python_version < '3'"], "index"),
        (["algebra{pin}", "absent{pin}; extra == 'on' and sys_platform == 'win32'"], "index"),
    ],
)
def test_relax_installs_what_uv_would_if_there_were_no_pins(
    project, index, open_cell, lines, place
):
    extras = ["speedups; extra == 'fast'", "algebra[fast]; extra == 'all'", "gpu; extra == 'gpu'"]
    index.add("algebra", "2.0.0", extras)
    index.add("speedups", "1.0.0", ["algebra<2"])
    index.add("tool", "2.0.0")
    index.add("unpinned", "1.0.0", [line.format(pin="") for line in lines])
    lines = [line.format(pin="<2") for line in lines]
    need = "frame[on]"
    if place == "index":
        index.add("frame", "1.0", lines)
    else:
        need += f" @ {elsewhere(project, index, place, lines)}"
    _, cell = open_cell({"algebra": "2.0.0"}, packages=[need])
    relax = Overrides(relax=["algebra", "tool", "absent"])
    lock = open_source("pypi", load(project.path / "matrix.yaml", None, relax)).solve(cell)
    index.add("speedups", "2.0.0")
    assert {*lock.versions, "unpinned"} == {*solved_by_uv(project, "unpinned[on]"), "frame"}


def elsewhere(project, index, place, requires):
    """The URL of a frame 1.0 that no index lists."""
    name, data = wheel("frame", "1.0", requires)
    if place == "url":
        index.files[name] = ("unlisted", {}, data)
        return index.url.replace("simple", f"files/{name}")
    project.write_local_project("frame", "")
    (project.path / "frame" / name).write_bytes(data)
    if place == "folder":
        return (project.path / "frame").as_uri()
    return "file://" + shutil.make_archive(project.path / "a", "gztar", project.path, "frame")


@pytest.mark.parametrize(("axes", "is_kept"), [({}, True), ({"algebra": "2.0.0"}, False)])
def test_relax_keeps_a_dependency_by_url_unless_an_axis_moves_it(
    project, index, open_cell, axes, is_kept
):
    index.add("algebra", "2.0.0")
    name, data = wheel("algebra", "1.0.0")
    (project.path / name).write_bytes(data)
    frame = elsewhere(project, index, "url", [f"algebra @ {(project.path / name).as_uri()}"])
    _, cell = open_cell(axes, packages=[f"frame @ {frame}"])
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra"]))
    assert bool(open_source("pypi", matrix).solve(cell).by_name["algebra"].url) == is_kept


@pytest.mark.parametrize(
    ("need", "version"),
    [("frame[on]", "1.0.0"), ("frame[all]", "1.0.0"), ("frame[off]", "2.0.0")],
)
def test_relax_keeps_a_dependency_by_url_under_the_extras_that_are_asked_for(
    project, index, open_cell, need, version
):
    index.add("algebra", "2.0.0")
    name, data = wheel("algebra", "1.0.0")
    (project.path / name).write_bytes(data)
    lines = [
        f"algebra @ {(project.path / name).as_uri()} ; extra == 'on'",
        "frame[on]; extra == 'all'",
        "algebra; extra == 'off'",
    ]
    _, cell = open_cell({}, packages=[f"{need} @ {elsewhere(project, index, 'url', lines)}"])
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra"]))
    assert open_source("pypi", matrix).solve(cell).versions["algebra"] == version


@pytest.mark.parametrize("lifted_by", ["relax", "patch", "nothing"])
def test_a_pin_that_is_lifted_makes_no_conflict_unavailable(project, index, open_cell, lifted_by):
    index.add("algebra", "2.0.0")
    index.add("tool", "1.0.0")
    index.add("tool", "2.0.0")
    index.add("frame", "1.0.0", ["algebra==9", "tool<2"])
    project.write("fix.yaml", "if: {name: frame}\nthen: {remove_depends: 'algebra?( *)'}")
    patches = ["fix.yaml"] if lifted_by == "patch" else []
    _, cell = open_cell({"frame": "1.0.0", "tool": "2.0.0"}, patches=patches)
    relax = ["algebra"] if lifted_by == "relax" else []
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=relax))
    with pytest.raises(Refused) as refusal:
        open_source("pypi", matrix).solve(cell)
    assert refusal.value.outcome == ("unavailable" if lifted_by == "nothing" else "conflict")


def test_a_release_that_does_not_exist_is_unavailable_under_relax(project, index, open_cell):
    index.add("algebra", "2.0.0")
    _, cell = open_cell({"algebra": "9.0.0"})
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra"]))
    with pytest.raises(Refused) as refusal:
        open_source("pypi", matrix).solve(cell)
    assert refusal.value.outcome == "unavailable"


def test_relax_keeps_what_a_patch_declares(project, index, open_cell):
    index.add("algebra", "2.0.0")
    index.add("tool", "2.0.0")
    index.add("frame", "1.0.0", ["algebra<2", "tool; python_version >= '3'", "absent"])
    project.write("fix.yaml", "if: {name: frame}\nthen: {remove_depends: [tool, absent]}")
    _, cell = open_cell({"frame": "1.0.0", "algebra": "2.0.0"}, patches="fix.yaml")
    matrix = load(project.path / "matrix.yaml", None, Overrides(relax=["algebra", "tool"]))
    assert list(open_source("pypi", matrix).solve(cell).versions) == ["algebra", "frame"]


@pytest.mark.parametrize("flags", [("--relax", "algebra"), ("-m", "patched.yaml")])
def test_the_log_names_the_lifted_pins_that_apply_in_the_cell(pinned, index, flags):
    lines = ["algebra<1.2; extra == 'fast'", "algebra<1.1; python_version < '3'"]
    index.add("frame", "2.5.1", [*lines, "algebra<1; extra == 'dev'", "absent; extra == 'dev'"])
    (row,) = pinned.run(*flags, "--only", "algebra=1.3.0", "--with", "frame[fast]")
    assert re.findall("lifted pin: (.*)", row["log"]) == [
        'frame 2.5.1 requires algebra<1.2; extra == "fast"'
    ]
