"""Cells run a command side by side, each in its own view of the project's folder."""

import json
import os
import socket
import subprocess

import pytest
from worlds import publish_pytest

from compatrix.runner.execute import views

TWO_CELLS = ("--axis", "lib=1,2", "-j2")
#: Passes only while the other cell is running too, and has written the same file.
MEET = """
    import os, pathlib, time, lib

    def meet():
        pathlib.Path("mine").write_text(lib.VERSION)
        root, _, rest = os.getcwd().partition("/view-")
        for _ in range(1200):
            if len(list(pathlib.Path(root).glob(f"view-*/{rest.partition('/')[2]}/mine"))) == 2:
                return time.sleep(0.5)
            time.sleep(0.05)
        raise TimeoutError("the other cell never came")
"""


@pytest.fixture(autouse=True)
def packages(index):
    for version in "12":
        index.add("lib", version)
        index.add("unused", version)
    publish_pytest(index)


def outcomes(rows):
    return [row["outcome"] for row in rows.where(route="command")]


def test_cells_overlap_and_leave_each_other_and_the_folder_alone(project):
    project.write("meeting.py", MEET)
    project.write("data.txt", "as it was")
    project.write("../beside.txt", "found")
    project.write(
        "check.py",
        """
        import os, socket, subprocess, sys, tempfile, lib, meeting
        os.remove("data.txt")
        tempfile.mkdtemp()
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname())
        subprocess.run([sys.executable, "-c", "open('child', 'x')"], check=True)
        meeting.meet()
        assert open("mine").read() == lib.VERSION and open("../beside.txt").read() == "found"
        """,
    )
    assert outcomes(project.run(*TWO_CELLS, "--", "python", "check.py")) == ["pass", "pass"]
    left = {path.name for path in project.path.iterdir()}
    assert left == {"meeting.py", "data.txt", "check.py", ".compatrix"}


HOLD = "time.sleep(1)"
OUTSIDE = {
    "file": f"open('../shared/lock', 'x'); {HOLD}; os.remove('../shared/lock')",
    "port": f"server = socket.create_server(('127.0.0.1', {{port}})); {HOLD}",
    "shell": "assert not os.system('mkdir ../shared/lock && sleep 1 && rmdir ../shared/lock')",
    "child": "subprocess.check_call([sys.executable, '-c', HOLDER])",
    "isolated child": "subprocess.check_call([sys.executable, '-I', '-c', HOLDER])",
}


@pytest.mark.parametrize("act", OUTSIDE)
def test_cells_that_reach_outside_never_meet_there(project, act):
    shared = project.path.parent / "shared"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    # A collision is noted, as a failure would be run again alone, and would then pass.
    project.write(
        "check.py",
        f"""
        import os, socket, subprocess, sys, time
        HOLDER = "import os, time; os.mkdir('../shared/lock'); {HOLD}; os.rmdir('../shared/lock')"
        time.sleep(0.5)
        try:
            {OUTSIDE[act].format(port=port)}
        except Exception:
            open("../shared/collision", "w")
        """,
    )
    project.write(
        "check.py", (project.path / "check.py").read_text().replace("../shared", str(shared))
    )
    shared.mkdir()
    assert outcomes(project.run(*TWO_CELLS, "--", "python", "check.py")) == ["pass", "pass"]
    assert not list(shared.iterdir())


@pytest.mark.parametrize("how", ["parallel: false", "parallel: true", "--no-reuse", "sh"])
def test_a_command_can_run_in_the_folder_itself(project, how):
    project.write("check.py", "open('report', 'w')")
    run = "sh -c 'python check.py'" if how == "sh" else "python check.py"
    more = how if ":" in how else ""
    project.write("matrix.yaml", f"axes: {{lib: ['1']}}\ncases:\n- name: a\n  run: {run}\n  {more}")
    project.run(*([how] if how.startswith("--") else []))
    assert (project.path / "report").exists()


PLAIN = {
    "walk": "assert list(pathlib.Path('..').glob('**/beside.txt'))",
    "remove": "shutil.rmtree('../other', True); assert not os.path.exists('../other')",
    "git": "assert b'.compatrix' not in subprocess.check_output(['git', 'status', '--short'])",
    "pwd": "assert os.path.samefile(os.environ['PWD'], '.')",
    "hard link": "assert os.path.samefile('check.py', 'twin')",
}


@pytest.mark.parametrize("act", PLAIN)
def test_a_command_ends_as_it_would_in_the_folder_itself(project, act):
    check = project.write("check.py", f"import os, pathlib, shutil, subprocess\n{PLAIN[act]}")
    project.write("../other/beside.txt", "")
    os.mkfifo(project.path / "pipe")
    if act == "git":
        subprocess.run(["git", "init", "--quiet", project.path], check=True)
    if act == "hard link":
        os.link(check, project.path / "twin")
    assert outcomes(project.run("--", "python", "check.py")) == ["pass"]


LEAVES = "subprocess.run(['true']); open('left', 'a').write(lib.VERSION)"


@pytest.mark.parametrize(
    ("check", "expected"),
    [
        ("assert open('left').read() == lib.VERSION", ["pass", "pass"]),
        ("assert '1' in open('left').read()", ["pass", "fail"]),
        ("assert '/view-' not in os.getcwd()", ["pass", "pass"]),
    ],
)
def test_a_cell_is_not_judged_by_what_another_left_in_the_folder(project, check, expected):
    project.write("check.py", f"import os, subprocess, lib\n{LEAVES}\n{check}")
    words = ("--axis", "lib=1,2", "-j1", "--", "python", "check.py")
    assert outcomes(project.run(*words, status=int("fail" in expected))) == expected
    assert (project.path / "left").read_text().startswith("1")


def test_self_contained_rows_stay_until_a_file_that_was_read_changes(project):
    hidden, script = project.write(".hidden/data", "good"), project.write("tool.sh", "")
    script.chmod(0o755)
    project.write(
        "check.py",
        "import os\nassert open('.hidden/data').read() == 'good' and os.access('tool.sh', os.X_OK)",
    )
    case = "{name: a, run: python check.py, self-contained: true}"
    project.write("matrix.yaml", f"axes: {{lib: ['1']}}\ncases: [{case}]")
    first = project.run().one(case="a")
    os.utime(script)
    assert project.run().one(case="a")["time"] == first["time"]
    hidden.write_text("bad")
    assert outcomes(project.run(status=1)) == ["fail"]
    hidden.write_text("good")
    project.run()
    script.chmod(0o644)
    assert outcomes(project.run(status=1)) == ["fail"]


def test_cells_share_the_tests_that_pytest_compiles_unless_it_warns_of_them(project):
    project.write("test_a.py", "def test_it():\n    assert (0, 'always true')")
    project.write("test_b.py", "import lib\ndef test_it():\n    assert lib.VERSION == '1'")
    rows = project.run("--axis", "lib=1,2", "-j1", "--", "pytest", status=1)
    assert "assert '2' == '1'" in rows.one(outcome="fail")["cause"]
    assert not list(project.path.rglob("__pycache__"))
    rows = project.run("--axis", "lib=1", "--", "pytest", "-W", "error", status=1)
    assert "always true" in rows.one(case="pytest::test_a.py")["cause"]


def test_every_run_is_warned_of_what_the_compiler_sees(project):
    project.write("odd.py", "x = 1\nx is 1")
    for flags, outcome in (("-Wignore", "pass"), ("-Werror", "fail")):
        rows = project.run(
            "--axis", "lib=1", "--", "python", flags, "-c", "import odd", status=None
        )
        assert outcomes(rows) == [outcome]


def test_a_commands_python_starts_with_only_its_own_imports(project):
    project.write("json.py", "IS_OURS = True")
    project.write(
        "check.py",
        """
        import sys
        assert not {"typing", "hashlib", "importlib.util", "re"} & set(sys.modules)
        import json
        assert json.IS_OURS
        """,
    )
    assert outcomes(project.run("--axis", "lib=1", "--", "python", "check.py")) == ["pass"]


def test_self_contained_rows_go_when_anything_in_the_folder_changes(project):
    tool, empty = project.write("build/tool", "exit 0"), project.path / "empty"
    project.write("check.py", "import os\nassert not os.system('sh build/tool && test -d empty')")
    case = "{name: a, run: python check.py, self-contained: true}"
    project.write("matrix.yaml", f"axes: {{lib: ['1']}}\ncases: [{case}]")
    assert outcomes(project.run(status=1)) == ["fail"]
    empty.mkdir()
    assert project.run().one(case="a")["time"] == project.run().one(case="a")["time"]
    tool.write_text("exit 1")
    assert outcomes(project.run(status=1)) == ["fail"]


def test_an_audit_runs_the_tests_that_were_reused(project):
    unseen = "(lib.__path__[0] + '/../unused-1.dist-info').encode()"
    text = f"import ctypes, lib\ndef test_it(): assert not ctypes.CDLL(None).access({unseen}, 0)"
    project.write("test_a.py", text)
    case = "{name: a, run: pytest, self-contained: true}"
    project.write("matrix.yaml", f"axes: {{lib: ['1'], unused: ['1', '2']}}\ncases: [{case}]")
    assert outcomes(project.run("-j1", "--audit", "9", status=1)) == ["pass", "fail"]


def test_a_failure_that_comes_of_the_copy_is_no_finding(project):
    project.write("check.py", f"import os\nassert os.getcwd() == '{project.path}', os.getcwd()")
    assert outcomes(project.run("--", "python", "check.py")) == ["pass"]


def test_a_test_with_a_path_in_its_name_has_one_name_in_all_cells(project):
    project.write("meeting.py", MEET)
    project.write(
        "test_a.py",
        """
        import pytest, meeting

        @pytest.mark.parametrize("path", [__file__], ids=str)
        def test_it(path): meeting.meet()
        """,
    )
    rows = project.run(*TWO_CELLS, "--", "pytest").where(route="command")
    name = f"pytest::test_a.py::test_it[{project.path}/test_a.py]"
    assert [row["case"] for row in rows] == [name, name]


@pytest.mark.parametrize(("second", "runs"), [("assert 0", 1), ("assert not ran", 2)])
def test_a_failure_is_confirmed_without_the_other_tests_unless_it_needs_them(project, second, runs):
    count = project.path.parent / "count"
    project.write(
        "test_a.py",
        f"""
        ran = []
        def test_first(): ran.append(open("{count}", "a").write("x"))
        def test_second(): {second}
        """,
    )
    assert outcomes(project.run("--", "pytest", status=1)) == ["pass", "fail"]
    assert len(count.read_text()) == runs


REACHES_FURTHER = (
    "subprocess.run(['true'])",
    "list(importlib.metadata.distributions())",
    "importlib.metadata.version('unused')",
    "os.path.exists(lib.__path__[0] + '/../unused-1.dist-info')",
    "os.close(os.open(lib.__path__[0] + '/..', os.O_RDONLY))",
)


def test_self_contained_tests_are_reused_by_what_they_loaded(project):
    cases = []
    for number, more in enumerate(("", *REACHES_FURTHER)):
        text = f"import importlib.metadata, os, subprocess, lib\n{more}\ndef test_it(): pass"
        project.write(f"test_{number}.py", text)
        cases.append(
            {"name": f"a{number}", "run": f"pytest test_{number}.py", "self-contained": True}
        )
    axes = {"lib": ["1"], "unused": ["1", "2"]}
    matrix = {"axes": axes, "include": [{"lib": "2", "unused": "1"}], "cases": cases}
    project.write("matrix.yaml", json.dumps(matrix))
    rows = project.run("-j1").where(route="command")
    assert len(rows) == 3 * len(cases)
    (reused,) = [row for row in rows if row["reused_from"]]
    assert (reused["case"], reused["axes"]["lib"]) == ("a0::test_0.py::test_it", "1")


def test_a_cell_waits_for_a_running_one_whose_pass_will_hold_for_it(project):
    project.write("test_a.py", "import lib, time\ndef test_it(): time.sleep(int(lib.VERSION) - 1)")
    case = {"name": "a", "run": "pytest", "self-contained": True}
    project.write("matrix.yaml", json.dumps({"axes": {"lib": ["1", "2"]}, "cases": [case]}))
    project.run("--axis", "lib=1")
    rows = project.run("--axis", "lib=2", "--axis", "unused=1,2", "-j2").where(route="command")
    assert sorted(bool(row["reused_from"]) for row in rows) == [False, True]


def test_a_folder_that_is_too_large_gets_no_view(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / ".venv").mkdir()
    for name in (".venv/pyvenv.cfg", ".venv/weights", "weights"):
        with (tmp_path / name).open("w") as stream:
            stream.truncate(views.MAX_BYTES + 1 if "weights" in name else 0)
    with views.Folder(tmp_path).view() as root:
        assert root is None
    (tmp_path / "weights").unlink()
    with views.Folder(tmp_path).view() as root:
        assert views.inside(root, tmp_path / ".venv").resolve() == tmp_path / ".venv"


def test_a_test_whose_name_varies_keeps_one_row_when_it_is_confirmed(project):
    project.write(
        "test_a.py",
        """
        import pytest, uuid
        @pytest.mark.parametrize("good, _", [(True, uuid.uuid4().hex), (False, uuid.uuid4().hex)])
        def test_it(good, _): assert good
        """,
    )
    assert sorted(outcomes(project.run("--", "pytest", status=1))) == ["fail", "pass"]


def test_a_pass_of_an_earlier_run_is_called_reused_until_a_run_disproves_it(project, tmp_path):
    unseen = tmp_path / "unseen"
    text = f"import ctypes\ndef test_it(): assert ctypes.CDLL(None).access(b'{unseen}', 0)"
    case = "{name: a, run: pytest, self-contained: true}"
    project.write("matrix.yaml", f"axes: {{unused: ['1']}}\ncases: [{case}]")
    for edit in ("", "  # edited", ""):
        project.write("test_a.py", text + edit)
        rows = project.run("--axis=unused=1")
    assert rows.one(route="command")["reused_from"]
    unseen.touch()
    project.run("--axis=unused=1", "--no-reuse", status=1)
    assert outcomes(project.run("--axis=unused=2", status=1)) == ["fail"]
