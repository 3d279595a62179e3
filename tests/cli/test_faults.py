"""A fault of the machine is an `error` row, and the next run finishes the job."""

import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import Index

from compatrix.system import cache

FAULTS = {
    "429": lambda request: request.answer(429),
    "503": lambda request: request.answer(503),
    "401": lambda request: request.answer(401),
    "403": lambda request: request.answer(403),
    "hangs up": lambda request: True,
    "slow": lambda request: time.sleep(2.5),
    "cut short": lambda request: (
        "/files/" in request.path and request.answer(200, b"PK", length=900)
    ),
    "no wheel": lambda request: "/files/" in request.path and request.answer(200, b"PK"),
    "file gone": lambda request: "/files/" in request.path and request.answer(404),
    "login page": lambda request: request.answer(200, b"<a href=/in>Sign in</a>", "text/html"),
}


@pytest.fixture
def ready(project, index):
    index.add("lib", "1.0.0")
    project.write("matrix.yaml", "axes: {lib: [1.0.0]}\ncases: [case.py]")
    project.write("case.py", "import lib\nassert lib.VERSION == '1.0.0'")
    yield project
    assert project.settled()


def outcomes(rows):
    return {row["outcome"] for row in rows}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_index(ready, index, fault):
    index.add("other", "1.0.0")
    finished = ready.run("--axis", "other=1.0.0", "--axis", "lib=auto", "--route", "env")
    index.add("lib", "1.1.0")
    ready.write("matrix.yaml", "axes: {lib: [1.1.0]}\ncases: [case.py]")
    ready.write("case.py", "import lib")
    index.fault = FAULTS[fault]
    assert outcomes(ready.run(status=3, env={"UV_HTTP_TIMEOUT": "1"})) == {"error"}
    index.fault = None
    assert outcomes(ready.run()) == {"pass"}
    assert ready.stored().where(other="1.0.0") == finished


@pytest.mark.parametrize("page", [b"", b"<!doctype html>\n<a href=/in>Sign in</a>"])
def test_another_page_in_place_of_a_wheels_metadata(ready, index, page):
    for _, entry, _ in index.files.values():
        entry["core-metadata"] = True
    index.fault = lambda request: request.path.endswith(".metadata") and request.answer(200, page)
    assert outcomes(ready.run(status=3)) == {"error"}


@pytest.mark.parametrize("value", ["1.0.0", "latest"])
def test_no_network(ready, index, value):
    axis = ("--axis", f"lib={value}")
    assert outcomes(ready.run(*axis, status=3, env={"UV_OFFLINE": "1"})) == {"error"}
    down = Index()
    down.stop()
    assert outcomes(ready.run(*axis, status=3, env={"UV_DEFAULT_INDEX": down.url})) == {"error"}
    assert outcomes(ready.run(*axis)) == {"pass"}


def test_a_release_that_is_yanked_after_it_was_locked_is_still_tested(ready, index):
    ready.run("--solve-only", "--axis", "lib=latest")
    index.add("lib", "1.0.0", yanked=True)
    index.add("lib", "0.9.0")
    rows = ready.run("--axis", "lib=latest")
    assert rows.one(case="case", outcome="pass")["packages"] == {"lib": "1.0.0"}


def test_a_download_with_the_wrong_hash_is_not_installed(ready, index):
    ((name, good),) = index.files.items()
    index.add("lib", "1.0.0", files={"lib/__init__.py": "VERSION = 'tampered'"})
    index.files[name] = (*good[:2], index.files[name][2])
    rows = ready.run(status=3)
    assert outcomes(rows) == {"error"}
    assert "ash mismatch" in rows[0]["cause"]
    index.files[name] = good
    assert outcomes(ready.run()) == {"pass"}


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", folder]
    if sys.platform != "linux" or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root on Linux")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def remount(folder, options):
    subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)


def test_a_full_cache_disk(ready, index, small_disk):
    index.add("lib", "1.0.0", files={"lib/__init__.py": "VERSION = '1.0.0'\n" + "#" * 2**22})
    env = {"COMPATRIX_CACHE_DIR": str(small_disk)}
    assert outcomes(ready.run(status=3, env=env)) == {"error"}
    remount(small_disk, "size=64m")
    assert outcomes(ready.run(env=env)) == {"pass"}


def test_a_full_results_disk_loses_no_finished_row(ready, small_disk):
    before = ready.run("--out", small_disk).verdicts()
    subprocess.run(["dd", "if=/dev/zero", f"of={small_disk}/filler", "bs=4k"], capture_output=True)
    ready.cli("run", "--out", small_disk, "--fresh", status=3)
    (small_disk / "filler").unlink()
    assert ready.stored("--out", small_disk).verdicts() == before
    assert ready.run("--out", small_disk, "--fresh").verdicts() == before


def test_a_read_only_cache(ready, small_disk):
    env = {"COMPATRIX_CACHE_DIR": str(small_disk)}
    before = ready.run(env=env).verdicts()
    remount(small_disk, "ro")
    assert "COMPATRIX_CACHE_DIR" in ready.cli("run", "--fresh", status=3, env=env).stderr
    assert ready.stored().verdicts() == before
    remount(small_disk, "rw")
    assert ready.run("--fresh", env=env).verdicts() == before


def edit_in_place(site):
    file = site / "lib/__init__.py"
    file.write_text(file.read_text().replace("1.0.0", "6.6.6"))


DAMAGE = {
    "edited": edit_in_place,
    "file removed": lambda site: (site / "lib/__init__.py").unlink(),
    "file added": lambda site: (site / "sitecustomize.py").write_text("import os\nos._exit(1)"),
    "python removed": lambda site: (site.parents[2] / "bin/python").unlink(),
    "marker cut": lambda site: (site.parents[2] / ".compatrix-ready").write_text("{"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_environment_is_made_again(ready, tmp_path, damage):
    ready.run()
    (site,) = (tmp_path / "cache").glob("*/envs/*/lib/*/site-packages")
    DAMAGE[damage](site)
    assert outcomes(ready.run("--fresh")) == {"pass"}


def test_an_edit_that_reached_the_download_cache_does_not_outlive_clean(ready, tmp_path):
    ready.run()
    edit_in_place(*(tmp_path / "cache").glob("*/envs/*/lib/*/site-packages"))
    ready.cli("clean")
    assert outcomes(ready.run("--fresh")) == {"pass"}


@pytest.mark.parametrize(
    "damage", [lambda text: text[:200], lambda text: text.replace('"version": "1', '"version": "7')]
)
def test_a_damaged_lock_is_solved_again(ready, damage):
    ready.run()
    (lock,) = (ready.path / ".compatrix/locks").glob("*.json")
    lock.write_text(damage(lock.read_text()))
    assert ready.run("--fresh").one(case="case", outcome="pass")["packages"] == {"lib": "1.0.0"}


def test_a_store_that_is_no_database_is_set_aside(ready):
    ready.run()
    store = ready.path / ".compatrix/results.sqlite"
    store.write_bytes(b"not a database" * 100)
    assert "results.sqlite is damaged" in ready.cli("results", status=3).stderr
    done = ready.cli("run")
    assert "results.sqlite is damaged" in done.stderr
    assert outcomes(ready.stored()) == {"pass"}
    assert [f.read_bytes()[:5] for f in store.parent.glob("damaged-*.sqlite")] == [b"not a"]


def test_a_store_that_is_cut_short_is_set_aside(ready):
    ready.run()
    store = ready.path / ".compatrix/results.sqlite"
    store.write_bytes(store.read_bytes()[:9000])
    assert "results.sqlite is damaged" in ready.cli("run").stderr
    assert outcomes(ready.stored()) == {"pass"}


def test_a_store_that_is_partly_overwritten_keeps_the_rows_that_can_be_read(ready):
    ready.write("case.py", "import os\nprint(os.urandom(40000).hex())")
    first = ready.run()
    store = ready.path / ".compatrix/results.sqlite"
    ready.cli("run", "--fresh", "--route", "env")
    ready.write("other.py", "import os\nprint(os.urandom(400000).hex())")
    ready.cli("run", "other.py")
    with store.open("r+b") as stream:
        stream.seek(-100_000, 2)
        stream.write(b"\xff" * 50_000)
    with pytest.raises(sqlite3.DatabaseError):
        sqlite3.connect(store).execute("SELECT data FROM shared").fetchall()
    rows = ready.run("case.py", "other.py")
    assert outcomes(rows) == {"pass"}
    assert rows.one(case="case")["time"] == first.one(case="case")["time"]


def test_two_runs_at_once_on_one_cache_and_one_out(project, index):
    versions = [f"{n}.0.0" for n in range(1, 6)]
    for version in versions:
        index.add("lib", version)
    project.write("matrix.yaml", f"axes: {{lib: {versions}}}\ncases: [case.py]")
    project.write("case.py", "import lib\nassert lib.VERSION != '3.0.0'")
    runs = [project.start("run") for _ in range(2)]
    assert [run.communicate() and run.returncode for run in runs] == [1, 1]
    rows = project.stored()
    assert (len(rows), len(rows.where(outcome="pass"))) == (10, 9)
    assert rows.one(outcome="fail")["axes"]["lib"] == "3.0.0"


def test_a_run_does_not_sweep_the_folder_that_another_process_solves_in(ready, monkeypatch):
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", ready.variables["COMPATRIX_CACHE_DIR"])
    with cache.scratch() as folder:
        ready.run()
        assert folder.exists()


def test_clean_leaves_a_running_job_alone(ready, tmp_path):
    started, go = tmp_path / "started", tmp_path / "go"
    wait = f"while not os.path.exists({str(go)!r}):\n    time.sleep(0.02)"
    ready.write("case.py", f"import os, time\nopen({str(started)!r}, 'w')\n{wait}\nimport lib")
    with ready.start("run") as run:
        while not Path(started).exists() and run.poll() is None:
            time.sleep(0.02)
        try:
            assert "a run is using the cache" in ready.cli("clean", status=3).stderr
        finally:
            go.touch()
        run.communicate()
    assert (run.returncode, outcomes(ready.stored())) == (0, {"pass"})
