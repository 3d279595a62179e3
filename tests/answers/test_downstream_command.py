"""`downstream` on small wheels and source distributions from a loopback index."""

import hashlib
import io
import json
import subprocess
import tarfile

import pytest
from worlds import publish_pytest

USES_OLD = "import zqlib\nzqlib.old()\n"


@pytest.fixture
def add(index):
    """zqlib loses `old` in 3.0. The function publishes a package of one module."""

    def publish(name, version, source="", requires=("zqlib",), tests=None):
        index.add(name, version, requires, {f"{name}/__init__.py": source})
        if tests:
            files = {
                "pyproject.toml": f"[project]\nname = '{name}'\nversion = '{version}'\n",
                f"{name}/__init__.py": "raise SystemExit('the source, and not what is installed')",
                "tests/test_it.py": tests,
            }
            add_sdist(index, name, version, files)

    for version in ("1.0", "2.0", "3.0", "4.0"):
        publish("zqlib", version, "def old(): pass" if version < "3" else "", ())
    return publish


def add_sdist(index, name, version, files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"{name}-{version}/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    file, data = f"{name}-{version}.tar.gz", stream.getvalue()
    hashes = {"sha256": hashlib.sha256(data).hexdigest()}
    index.files[file] = (name, {"filename": file, "url": f"/files/{file}", "hashes": hashes}, data)


@pytest.fixture
def sweep(project):
    def run(*dependents, more=(), new="4.0", status=1, env=None):
        words = ["downstream", "zqlib", "--old", "1.0", "--new", new, "--yes", "--json", *more]
        for text in dependents:
            words += ["--dependent", text]
        answer = json.loads(project.cli(*words, status=status, env=env).stdout)
        return answer, {f"{one['name']} {one['version']}": one for one in answer["dependents"]}

    return run


def test_each_status_and_the_patches_that_follow(add, sweep, project):
    add("zqa", "1.0", USES_OLD)
    add("zqa", "2.0")
    add("zqcapped", "1.0", USES_OLD, ["zqlib<3"])
    add("zqdead", "1.0", "raise ImportError('torn')")
    add("zqmended", "1.0", "import zqlib\nassert not hasattr(zqlib, 'old')")
    add("zqmid", "1.0", USES_OLD)
    add("zqtop", "1.0", "import zqmid", ["zqmid"])
    names = ("zqa", "zqcapped", "zqdead", "zqmended", "zqtop")
    answer, found = sweep(*names, more=["--write-patch"])
    assert {title: (one["status"], one["bound"]) for title, one in found.items()} == {
        "zqa 2.0": ("same", None),
        "zqa 1.0": ("broken", "<3.0"),
        "zqcapped 1.0": ("excluded", None),
        "zqdead 1.0": ("already-broken", None),
        "zqmended 1.0": ("fixed", None),
        "zqtop 1.0": ("broken", None),
        "zqmid 1.0": ("broken", "<3.0"),
    }
    assert found["zqtop 1.0"]["through"] == "zqmid 1.0"
    assert [len(cause["dependents"]) for cause in answer["causes"]] == [3]
    files = ["zqa-1.0-zqlib.yaml", "zqmid-1.0-zqlib.yaml", "zqlib-4.0-constraints.txt"]
    assert answer["patches"] == [f"patches/{name}" for name in files]
    lines = (project.path / answer["patches"][2]).read_text().splitlines()[1:]
    assert [line.split()[0] for line in lines] == ["zqa!=1.0", "zqlib<3.0"]
    project.write("check.yaml", "axes: {zqtop: auto}\npatches: patches\ncases: []")
    assert project.run("-m", "check.yaml")[0]["packages"]["zqlib"] == "2.0"

    rows = project.stored("--out", ".compatrix/downstream")
    again = project.cli(
        *("downstream", "zqlib", "--old", "1.0", "--new", "4.0", "--yes", "--format", "markdown"),
        *("--dependent", "zqa"),
        status=1,
    )
    assert "| zqa 1.0 | **broken** | import | zqlib&lt;3.0 |" in again.stdout
    assert project.stored("--out", ".compatrix/downstream") == rows
    assert not list(project.path.parent.glob("cache/*/envs/*/lib/*/site-packages/zqa"))


SUITE = """
import os, time, zqapp

def test_fails_as_shipped(): assert False
def test_hangs(): time.sleep(600)
def test_sees_nothing_of_the_user():
    assert "MY_TOKEN" not in os.environ and "CC" not in os.environ
    assert os.environ["HOME"] != {home!r}
def test_calls(): zqapp.call()
"""


def test_a_suite_is_held_to_its_own_baseline(add, sweep, index, tmp_path):
    publish_pytest(index)
    tests = SUITE.format(home=str(tmp_path))
    add("zqapp", "1.0", "import zqlib\ndef call(): zqlib.old()", tests=tests)
    limit, env = ["--test-timeout", "1"], {"MY_TOKEN": "x", "CC": "cc", "HOME": str(tmp_path)}
    (same,) = sweep("zqapp", new="2.0", more=limit, status=0, env=env)[1].values()
    assert (same["status"], same["evidence"], same["passed"]) == ("same", "test-suite", 2)
    (broken,) = sweep("zqapp", more=limit, env=env)[1].values()
    assert (broken["bound"], broken["failing"]) == ("<3.0", ["tests/test_it.py::test_calls"])


def test_a_passing_suite_does_not_hide_a_module_that_fails_on_both_sides(add, sweep, index):
    publish_pytest(index)
    add("zqapp", "1.0", tests="def test_it(): pass")
    modules = {"zqapp/__init__.py": "", "zqappdead/__init__.py": "raise OSError('dead')"}
    index.add("zqapp", "1.0", ["zqlib"], modules)
    (found,) = sweep("zqapp", status=None)[1].values()
    assert (found["status"], found["evidence"]) == ("already-broken", "test-suite")


def test_folders_and_repositories_on_both_ends(add, sweep, project):
    add("zqa", "1.0", USES_OLD)
    project.write_local_project("zqlib", "")
    project.write_local_project("zqb", USES_OLD)
    git = ["git", "-C", project.path / "zqb", "-c", "user.name=a", "-c", "user.email=a@b"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"], ["tag", "v1"]):
        subprocess.run([*git, *words], check=True)
    answer, found = sweep("zqa", f"git+{(project.path / 'zqb').as_uri()}@v1", new="./zqlib")
    # The folder says 1.0 too, so no bound tells it from the release that works.
    assert {(one["status"], one["bound"]) for one in found.values()} == {("broken", None)}
    assert (list(found), answer["proposed"]) == (["zqa 1.0", "zqb 1.0"], {})
    answer, found = sweep("./zqb")
    assert (found["zqb 1.0"]["bound"], answer["proposed"]) == ("<3.0", {})


def test_a_pin_patch_is_tried_on_the_newest_release_that_it_admits(add, sweep, project):
    add("zqcore", "1.0", "", ["zqlib==1.0"])
    add("zqa", "1.0", USES_OLD, ["zqcore"])
    action = "replace_depends: {old: 'zqlib?( *)', new: 'zqlib >=1.0,<4'}"
    project.write("relax.yaml", f"if: {{name: zqcore}}\nthen:\n  - {action}")
    answer, found = sweep("zqa", "zqcore", new="relax.yaml")
    assert (answer["new"], found["zqa 1.0"]["bound"]) == ("3.0", "<3.0")
    assert found["zqcore 1.0"]["status"] == "same"
    assert list(answer["proposed"]) == ["zqa-1.0-zqlib.yaml", "zqlib-3.0-constraints.txt"]


def test_nothing_runs_without_a_yes(add, project, index):
    add("zqa", "1.0")
    words = ("downstream", "zqlib", "--old", "1.0", "--new", "4.0", "--dependent", "zqa")
    with project.start(*words, stdin=subprocess.DEVNULL) as process:
        stderr = process.communicate()[1]
    assert process.returncode == 2 and "no sandbox" in stderr and "--yes" in stderr
    assert not [path for path in index.downloads() if "zqa" in path]


def test_shards_share_the_dependents_and_a_spent_budget_claims_nothing(add, sweep):
    for name in ("zqa", "zqb", "zqc"):
        add(name, "1.0")
    answer, _ = sweep("zqa", "zqb", "zqc", more=["--shard", "1/2", "--budget", "1e-9"], status=0)
    assert [(one["name"], one["status"]) for one in answer["dependents"]] == [
        ("zqa", "undecided"),
        ("zqc", "undecided"),
    ]
    assert answer["reach"]["out_of_time"]


def test_a_break_is_found_wherever_a_public_module_uses_the_package(add, sweep, index):
    layouts = {
        "zqsecond": ["zqsecond/__init__.py", "zqother.py"],
        "zqspace": ["space/cloud/ok/__init__.py", "space/cloud/store/__init__.py"],
        "zqdeep": ["zqdeep/__init__.py", "zqdeep/a/__init__.py", "zqdeep/a/b.py"],
    }
    for name, paths in layouts.items():
        index.add(name, "1.0", ["zqlib"], {**dict.fromkeys(paths, ""), paths[-1]: USES_OLD})
    index.add("setuptools", "80.0", files={"pkg_resources.py": ""})
    add("zqaged", "1.0", f"import pkg_resources\n{USES_OLD}")
    answer, _ = sweep(*layouts, "zqaged", new="3.0")
    failing = [one["failing"] for one in answer["dependents"]]
    assert failing == [["zqother"], ["space.cloud.store"], ["zqdeep.a.b"], ["zqaged"]]


def test_a_lost_name_that_is_put_back_helps_only_the_modules_under_that_one(add, sweep, index):
    puts_back = "import zqlib\nzqlib.old = lambda: None\n"
    sibling = {"__init__.py": "", "a.py": puts_back, "b.py": USES_OLD, "c.py": "from . import a, b"}
    parent = {"__init__.py": puts_back, "a.py": USES_OLD, "b.py": USES_OLD}
    for name, files in (("zqsibling", sibling), ("zqparent", parent)):
        index.add(name, "1.0", ["zqlib"], {f"{name}/{path}": text for path, text in files.items()})
    _, found = sweep("zqsibling", "zqparent", new="3.0")
    assert found["zqsibling 1.0"]["failing"] == ["zqsibling.b"]
    assert (found["zqparent 1.0"]["status"], found["zqparent 1.0"]["passed"]) == ("same", 3)


def test_no_patch_keeps_out_a_go_between_that_works(add, sweep):
    add("zqload", "1.0", "import zqlib\ndef get(name): return getattr(zqlib, name)")
    add("zquser", "1.0", "import zqload\nzqload.get('old')", ["zqload"])
    add("zqmid", "1.0", USES_OLD)
    add("zqmid", "2.0", "", ["zqlib>=4"])
    add("zqtop", "1.0", "import zqmid", ["zqmid"])
    answer, found = sweep("zquser", "zqtop")
    assert "zqload 1.0" not in found and "zqmid 2.0" in found
    lines = answer["proposed"]["zqlib-4.0-constraints.txt"].splitlines()
    assert [line.split()[0] for line in lines] == ["zqlib<3.0", "zqmid!=1.0"]


def test_a_package_that_imports_by_itself_is_not_patched_for_its_caller(add, sweep):
    add("zqplug", "1.0", "import os, zqlib\ngetattr(zqlib, os.environ.get('NAME', '__name__'))")
    add("zqconf", "1.0", "import os\nos.environ['NAME'] = 'old'\nimport zqplug", ["zqplug"])
    _, found = sweep("zqconf", new="3.0")
    assert (found["zqplug 1.0"]["status"], found["zqconf 1.0"]["bound"]) == ("same", "<3.0")


def test_the_package_is_bounded_where_a_dependent_cannot_take_the_mended_release(add, sweep):
    add("zqmid", "1.0", USES_OLD)
    add("zqmid", "2.0")
    add("zqtop", "1.0", "import zqmid", ["zqmid<2"])
    answer, _ = sweep("zqtop", new="3.0")
    assert answer["proposed"]["zqlib-3.0-constraints.txt"] == "zqlib<3.0  # zqmid 1.0\n"
