"""A stored pass is kept only where all that it read is known. Each test breaks a case unseen."""

import shutil
import signal
import threading
import time

import pytest
from support import Project

HERE = "import os, pathlib, sys\nhere = pathlib.Path(__file__).parent\n"
DECLARED = "# /// script\n# tool.compatrix.self-contained = true\n# ///\n"
NATIVE = "import ctypes\nassert not ctypes.CDLL(None).access(bytes(here / 'data'), 0)"
#: Each passes while the file `data` is there, and none reads it in a way that Python reports.
UNSEEN = {
    "native": NATIVE,
    "child": "import subprocess\nsubprocess.run(['cat', here / 'data'], check=True)",
    "shell": "assert not os.system(f'cat {here}/data')",
    "abrupt_exit": "os._exit(not os.path.exists(here / 'data'))",
    "database": "import sqlite3\nsqlite3.connect(f'file:{here}/data?mode=ro', uri=True)",
    "spawned_worker": (
        "import multiprocessing as m\nif __name__ == '__main__':\n"
        "    assert m.get_context('spawn').Pool(1).apply(os.path.exists, [here / 'data'])"
    ),
    "lstat": "os.lstat(here / 'data')",
    "access": "assert os.access(here / 'data', os.R_OK)",
    "far_stat": "assert os.path.exists(here.parent / 'far/../cases/data')",
    "link": "open(here / 'link').close()",
    "own_link": "os.symlink(here / 'data', 'x')\nopen('x').close()\nos.remove('x')",
    "glob": "assert list(here.glob('dat?'))",
}


def outcomes(rows):
    return {row["case"]: row["outcome"] for row in rows if row["case"]}


def test_a_file_that_goes_is_missed_however_it_was_read(project):
    for name, body in UNSEEN.items():
        project.write(f"cases/{name}.py", HERE + body)
    project.write("far/keep", "")
    data = project.write("cases/data", "")
    (project.path / "cases/link").symlink_to(data)
    assert outcomes(project.run("cases")) == dict.fromkeys(UNSEEN, "pass")
    data.unlink()
    assert outcomes(project.run("cases", status=1)) == dict.fromkeys(UNSEEN, "fail")


def test_only_a_whole_record_or_a_declaration_keeps_a_row(project):
    project.write("cases/data", "")
    project.write("cases/pure.py", HERE + "(here / 'data').read_text()")
    project.write("cases/native.py", HERE + NATIVE)
    project.write("cases/declared.py", DECLARED + HERE + NATIVE)
    first = project.run("cases")
    again = project.cli("run", "cases", "-v").stderr
    assert [row["case"] for row in project.stored() if row not in first] == ["native"]
    assert "is not `self-contained`" in again
    assert "it called native code" in again


def test_an_optional_module_that_appears_is_noticed(project):
    project.write("case.py", "try:\n    __import__('_extra')\nexcept ImportError:\n    pass")
    project.run("case.py")
    project.write("_extra.py", "1 / 0")
    project.run("case.py", status=1)


def test_a_module_that_comes_to_hide_another_and_other_quiet_changes_are_noticed(project):
    paths = "sys.path[:0] = [str(here.parent / 'first'), str(here.parent / 'second')]\n"
    project.write("cases/hidden.py", f"{HERE}{paths}import module")
    project.write("cases/size.py", HERE + "assert not next(os.scandir(here / 'in')).stat().st_size")
    project.write("cases/writes.py", HERE + "(here / 'out/new').write_text('')")
    for name in ("second/module.py", "cases/in/file", "cases/out/old"):
        project.write(name, "")
    project.run("cases")
    project.write("first/module.py", "1 / 0")
    project.write("cases/in/file", "grown")
    shutil.rmtree(project.path / "cases/out")
    assert set(outcomes(project.run("cases", status=1)).values()) == {"fail"}


def test_data_that_a_package_ships_outside_site_packages_is_an_input(project, index):
    for version in ("1.0.0", "2.0.0"):
        files = {"lib.py": "", f"lib-{version}.data/data/share/version": version}
        index.add("lib", version, files=files)
    project.write("case.py", "import sys\nassert open(sys.prefix + '/share/version').read() < '2'")
    rows = project.run("case.py", "--axis", "lib=1.0.0,2.0.0", "-j1", status=1)
    assert [row["outcome"] for row in rows.where(case="case")] == ["pass", "fail"]


def test_the_same_script_in_another_folder_reads_other_files(project):
    project.write("a/check.py", HERE + "assert (here / 'data').read_text() == 'good'")
    project.write("a/data", "good")
    project.run("a/check.py")
    shutil.copytree(project.path / "a", project.path / "b")
    project.write("b/data", "bad")
    project.run("b/check.py", status=1)


def test_a_file_that_is_edited_while_the_check_runs_counts_as_changed(project, tmp_path):
    data, gate = project.write("data", "good"), tmp_path / "gate"
    wait = f"open('{gate}', 'w').close()\nwhile (here / 'data').read_text() == 'good': pass"
    read = "text = (here / 'data').read_text()\n"
    project.write("case.py", f"{DECLARED}{HERE}{read}{wait}\nassert text == 'good'")

    def edit():
        while not gate.exists():
            time.sleep(0.01)
        data.write_text("bad")

    threading.Thread(target=edit, daemon=True).start()
    project.run("case.py")
    project.run("case.py", status=1)


def test_a_command_runs_every_time_unless_it_is_declared_self_contained(project):
    project.write("tests/check.py", "pass")
    entry = "{name: %s, run: python ../tests/check.py, self-contained: %s}"
    cases = ", ".join([entry % ("usual", "false"), entry % ("declared", "true")])
    project.write("ci/matrix.yaml", f"axes: {{}}\ncases: [{cases}]")
    first, second = (project.run("-m", "ci/matrix.yaml") for _ in range(2))
    assert first.one(case="declared")["time"] == second.one(case="declared")["time"]
    assert first.one(case="usual")["time"] != second.one(case="usual")["time"]
    # What Python reads outside the folder is seen all the same.
    project.write("tests/check.py", "1 / 0")
    rows = project.run("-m", "ci/matrix.yaml", status=1)
    assert outcomes(rows) == {"usual": "fail", "declared": "fail"}


@pytest.mark.parametrize(("edited", "runs"), [(False, 1), (True, 2)])
def test_an_interrupted_run_resumes_unless_the_project_has_changed(project, tmp_path, edited, runs):
    log, gate = tmp_path / "log", tmp_path / "gate"
    project.write("cases/a.py", f"import os\nos.system('echo ran >> {log}')")
    wait = f"if not os.path.exists('{gate}'):\n    open('{gate}', 'w').close()\n    time.sleep(600)"
    project.write("cases/b.py", f"import os, time\n{wait}")
    with project.start("run", "cases", "-j1") as run:
        while not gate.exists() and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGINT)
    if edited:
        project.write("weights.bin", "new")
    project.run("cases")
    assert len(log.read_text().split()) == runs
    project.run("cases")
    assert len(log.read_text().split()) == runs + 1


def test_solving_alone_neither_shows_nor_loses_a_pass_that_is_in_doubt(project):
    project.write("case.py", "import os\nos.system('true')")
    project.run("case.py")
    assert outcomes(project.run("case.py", "--solve-only")) == {"case": "not-run"}
    assert outcomes(project.stored()) == {"case": "pass"}


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_store_is_held_only_against_the_folder_that_it_ran_in(project, tmp_path, is_inside):
    out = project.path / "theirs/.compatrix" if is_inside else tmp_path / "out"
    for folder, text in ((".", "assert 1"), ("theirs", "assert True")):
        project.write(f"{folder}/a.py", text)
        project.write(f"{folder}/matrix.yaml", "axes: {source: [pypi]}\ncases: [a.py]")
    theirs = project.path / "theirs"
    Project(theirs, project.variables).run("--out", out)

    def is_edited(*words, cwd=project.path):
        done = Project(cwd, project.variables).cli("results", "--format", "csv", *words)
        return "case-edited" in done.stdout

    assert not is_edited("--out", out)
    assert not is_edited(out)
    assert not is_edited(out, out)
    assert is_edited(out, "-m", "matrix.yaml")
    project.write("theirs/a.py", "assert 2")
    assert is_edited(out, cwd=theirs)
    # The project moves, with its store or without it.
    moved = theirs.rename(project.path / "moved")
    assert is_edited(".compatrix" if is_inside else out, cwd=moved)
