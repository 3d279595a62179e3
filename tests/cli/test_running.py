"""The commands of the main job, from a matrix to its table."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import compatrix

MATRIX = "axes: {lib: [1.0.0, 2.0.0]}\ncases: [cases]\n"
KNOWN = (
    "known: [{case: old_only, when: {lib: '>=2'}, cause: removed, link: 'https://example.org/1'}]"
)


@pytest.fixture
def ready(project, index):
    index.add("lib", "1.0.0")
    index.add("lib", "2.0.0")
    project.write("matrix.yaml", MATRIX)
    project.write("cases/fine.py", "import lib")
    project.write("cases/old_only.py", "import lib\nassert lib.VERSION < '2', 'it was removed'")
    return project


def times(rows):
    return {(row["axes"]["lib"], row["case"]): row["time"] for row in rows}


def test_a_second_run_does_only_what_changed(ready, index):
    first = times(ready.run(status=1))
    index.requests.clear()
    assert times(ready.run(status=1)) == first
    assert index.requests == []
    ready.write("cases/fine.py", "import lib  # edited")
    changed = times(ready.run(status=1)).items() - first.items()
    assert {case for (_, case), _ in changed} == {"fine"}
    assert not times(ready.run("--fresh", status=1)).items() & first.items()
    assert len(ready.stored()) == 6


def test_known_failures_stay_failures_but_do_not_fail_the_run(ready):
    before = ready.run(status=1).one(outcome="fail")
    ready.write("matrix.yaml", MATRIX + KNOWN)
    ready.cli("run")
    after = ready.stored().one(outcome="fail")
    assert (after["known"], after["time"], after["link"]) == (
        True,
        before["time"],
        "https://example.org/1",
    )
    ready.write("cases/old_only.py", "import lib\nassert lib.VERSION < '2', 'something else'")
    ready.cli("run", status=1)
    ready.write("cases/old_only.py", "import lib")
    assert "matrix.yaml:3: known: known failure now passes" in ready.cli("run").stderr


def test_what_did_not_run_is_never_a_pass_and_strict_refuses_it(ready):
    flags = ("--axis", "platform=osx-64" if sys.platform == "linux" else "platform=linux-64")
    rows = ready.run(*flags, status=1)
    assert {(row["outcome"], row["execution"]) for row in rows} == {("not-run", None)}
    assert rows.one(route="env", lib="1.0.0")["stage"] == "solve"
    assert "pass" not in ready.cli("run", *flags, "--solve-only", "--strict", status=1).stdout


def test_solving_alone_takes_nothing_from_rows_that_ran(ready):
    verdicts = ready.run(status=1).verdicts()
    ready.cli("run", "--solve-only", status=1)
    assert ready.stored().verdicts() == verdicts


def test_a_sample_shows_the_rest_as_not_run(project, index):
    for name in "abc":
        index.add(name, "1.0.0")
        index.add(name, "2.0.0")
    axes = [word for name in "abc" for word in ("--axis", f"{name}=1.0.0,2.0.0")]
    rows = project.run(*axes, "--route", "env", "--sample", "pairwise")
    ran, rest = len(rows.where(outcome="pass")), len(rows.where(outcome="not-run"))
    assert (ran + rest, 4 <= ran < 8) == (8, True)
    assert project.stored().verdicts() == rows.verdicts()


def test_show_gives_the_log_and_a_command_that_repeats_the_check(ready):
    ready.write("it's; $(odd).py", "import lib\nprint('hello')\nassert lib.VERSION < '2'")
    ready.cli("run", "it's; $(odd).py", "cases", "--out", "my out", status=1)
    shown = ready.cli("show", "it's; $(odd)", "--only", "lib=2.0.0", "--out", "my out").stdout
    assert "hello" in shown
    assert "lib==2.0.0" in shown
    command = next(line for line in shown.splitlines() if line.startswith("repeat"))
    again = ready.run(*shlex.split(command)[3:], status=1)
    assert [(row["case"], row["outcome"]) for row in again] == [
        (None, "pass"),
        ("it's; $(odd)", "fail"),
    ]


def test_env_gives_a_cells_interpreter(ready):
    python = ready.cli("env", "--only", "lib=2.0.0").stdout.strip()
    code = "import lib; print(lib.VERSION)"
    assert subprocess.check_output([python, "-c", code], text=True) == "2.0.0\n"
    assert ready.cli("env", "--only", "lib=1.0.0", "--", "python", "-c", code).stdout == "1.0.0\n"
    assert "2 cells match" in ready.cli("env", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run --only lib=3.0.0", "matches no cell; it has 1.0.0, 2.0.0"),
        ("run --only lbi=1.0.0", "did you mean 'lib'"),
        ("run --case fien", "did you mean 'fine'"),
        ("run --route inductor", "matches no check"),
        ("run --axis lib", "expected NAME=VALUE"),
        ("run -m gone.yaml", "gone.yaml: no such file"),
        ("run -j 0", "above 0"),
        ("results", "no results here yet"),
        ("rnu", "did you mean 'run'"),
        ("init", "already exists"),
    ],
)
def test_bad_arguments_exit_2_and_download_nothing(ready, index, words, message):
    done = ready.cli(*words.split(), status=2)
    assert message in done.stderr
    assert (done.stdout, index.downloads()) == ("", [])


def test_clean_removes_only_what_compatrix_made(ready, tmp_path):
    mine = [tmp_path / "cache/envs/mine.txt", ready.path / ".compatrix/locks/mine.json"]
    for file in mine:
        file.parent.mkdir(parents=True)
        file.write_text("keep")
    verdicts = ready.run(status=1).verdicts()
    ready.cli("clean")
    assert not list((tmp_path / "cache").rglob("pyvenv.cfg"))
    assert ready.stored().verdicts() == verdicts == ready.run("--fresh", status=1).verdicts()
    ready.cli("clean", "--results")
    ready.cli("results", status=2)
    assert all(file.exists() for file in mine)


def test_a_disk_budget_evicts_environments_and_changes_no_verdict(project, index, tmp_path):
    for version in ("1.0.0", "2.0.0"):
        index.add("lib", version, files={"lib/__init__.py": "#" * 2**21})
    rows = project.run("--axis", "lib=1.0.0,2.0.0", "--route", "env", "--disk", "1M")
    assert [row["outcome"] for row in rows] == ["pass", "pass"]
    assert sum(file.stat().st_size for file in (tmp_path / "cache").rglob("*.py")) < 2**20
    assert all(entry.is_symlink() for entry in (tmp_path / "uv").iterdir())


def test_the_python_api_runs_a_matrix_and_reads_its_rows(ready, monkeypatch):
    for name, value in ready.variables.items():
        monkeypatch.setenv(name, value)
    out = ready.path / "out"
    rows = compatrix.run(
        compatrix.load(ready.path / "matrix.yaml", axes={"lib": ["2.0.0"]}), out=out
    )
    assert [(row.case, row.outcome) for row in rows if row.failed] == [("old_only", "fail")]
    assert [row.key for row in compatrix.read_rows(out)] == [row.key for row in rows]


def test_another_project_gets_nox_sessions_in_three_lines(ready):
    ready.write("noxfile.py", "import compatrix\n\ncompatrix.nox_sessions()")

    def nox(*words):
        command = [sys.executable, "-m", "nox", *words]
        return subprocess.run(command, cwd=ready.path, env=ready.environment(), capture_output=True)

    sessions = [one["session"] for one in json.loads(nox("--list", "--json", "-k", "cell").stdout)]
    assert [nox("-s", session).returncode for session in sessions] == [0, 1]
    assert nox("-s", "matrix", "--", "--case", "fine").returncode == 0


def test_the_shell_completes_commands_and_flags(project, tmp_path):
    for line, expected in (("compatrix resu", "results"), ("compatrix run --no-r", "--no-reuse")):
        env = {"_ARGCOMPLETE": "1", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        project.cli(env={**env, "_ARGCOMPLETE_STDOUT_FILENAME": str(tmp_path / "words")})
        assert (tmp_path / "words").read_text().strip() == expected


def test_progress_names_a_cell_by_what_varies(index, project):
    for name, version in (("lib", "1.0"), ("lib", "2.0"), ("side", "1.0")):
        index.add(name, version)
    project.write("matrix.yaml", "axes: {lib: ['1.0', '2.0'], side: ['1.0']}\ncases: []")
    names = re.findall(r"(?m)^\[./2\] pass  env  (.*)  ", project.cli("run").stderr)
    assert sorted(names) == ["lib 1.0", "lib 2.0"]
