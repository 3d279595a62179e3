"""A run may be stopped at any moment, in any way."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest
from support import ROOT, unpacked

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
#: How to tell, from a child's command line, that a run has reached each phase.
PHASES = {"solve": "pip compile", "install": "pip install", "check": "start.py", "build": " build "}
CASE = """
import subprocess, sys, time, lib
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
time.sleep(0.05)
assert lib.VERSION != "2.0.0"
"""


def reach(run, phase):
    """Wait until the run has a child in this phase. False if it ends first."""
    while run.poll() is None:
        try:
            children = psutil.Process(run.pid).children()
            if any(PHASES[phase] in " ".join(child.cmdline()) for child in children):
                return True
        except psutil.Error:
            continue
        time.sleep(0.001)
    return False


@pytest.mark.parametrize("kills", [4, pytest.param(200, marks=pytest.mark.soak)])
def test_a_killed_run_loses_no_row_leaves_no_process_and_can_be_finished(
    project, index, tmp_path, kills
):
    for version in ("1.0.0", "2.0.0"):
        index.add(
            "lib",
            version,
            files={f"lib/m{n}.py": "" for n in range(50)}
            | {"lib/__init__.py": f"VERSION = {version!r}"},
        )
    project.write_local_project("mine", "")
    project.write(
        "matrix.yaml", "axes: {lib: [1.0.0, 2.0.0]}\npackages: [./mine]\ncases: [case.py]"
    )
    project.write("case.py", CASE)
    right = project.run(status=1).verdicts()
    chance, landed = random.Random(kills), Counter()
    while landed.total() < kills:
        for folder in (project.path / ".compatrix", tmp_path / "cache", tmp_path / "uv"):
            shutil.rmtree(folder)
        phase, number = list(PHASES)[landed.total() % len(PHASES)], chance.choice(SIGNALS)
        with project.start("run") as run:
            reached = reach(run, phase)
            time.sleep(chance.random() * (0.4 if phase == "check" else 0.03))
            run.send_signal(number)
            said = run.communicate()[1]
        if reached and " ran, " not in said:
            assert run.returncode == (-9 if number == signal.SIGKILL else 130), said
            landed[phase, number.name] += 1
        assert "Traceback" not in said
        assert project.settled()
        stored = project.stored()
        assert stored.verdicts().items() <= right.items()
        assert len(stored) >= len(re.findall(r"(?m)^\[\d+/\d+\]", said))
        finished = project.run(status=1)
        assert finished.verdicts() == right
        assert {row["time"] for row in stored} <= {row["time"] for row in finished}
    print(dict(landed))


def data_files(site):
    """All that the first page leads to. One that is missing raises."""
    found, pending = set(), ["index.html"]
    while pending:
        text = unpacked((site / pending.pop()).read_bytes()).decode()
        named = set(re.findall(r"data/\w+-\w+\.js\b", text))
        pending += named - found
        found |= named
    return found


@pytest.mark.parametrize("kills", [3, pytest.param(40, marks=pytest.mark.soak)])
def test_a_killed_publication_leaves_a_whole_site_and_can_be_finished(project, kills):
    sample = (ROOT / "tests/data/formats/store-1/rows.jsonl").read_text().splitlines()[0]
    site, chance, landed = project.path / "site", random.Random(kills), 0
    for night in range(10 * kills):
        rows = ({**json.loads(sample), "cell": f"c{n}", "log": f"{n} {night}"} for n in range(600))
        project.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        if night:
            before = (site / "compatrix-site.json").stat().st_mtime_ns
            with project.start("publish", "site", "rows.jsonl") as run:
                while (site / "compatrix-site.json").stat().st_mtime_ns == before:
                    assert run.poll() is None
                time.sleep(chance.random() * 0.03)
                run.send_signal(SIGNALS[landed % len(SIGNALS)])
                assert "Traceback" not in run.communicate()[1]
            landed += run.returncode in (130, -9)
            assert project.settled()
            assert sum(name.startswith("data/cell-") for name in data_files(site)) == 2
        project.cli("publish", "site", "rows.jsonl")
        assert (site / "rows.jsonl").read_text().count(f' {night}"') == 600
        if landed == kills:
            break
    assert landed == kills


@pytest.mark.parametrize(
    "start",
    [
        "subprocess.run(['/bin/sh', '-c', '\"$@\" &', 'sh', *sleeper], env={})",
        "subprocess.Popen(sleeper, env={}, start_new_session=True)",
    ],
    ids=["orphan", "own-session"],
)
def test_a_child_with_an_emptied_environment_ends_with_a_killed_run(
    project, index, tmp_path, start
):
    index.add("lib", "1.0.0")
    started = tmp_path / "started"
    project.write("matrix.yaml", "axes: {lib: [1.0.0]}\ncases: [case.py]")
    project.write(
        "case.py",
        f"""
        import subprocess, time
        script = "sleep 0.3; echo $$ > $0.new; mv $0.new $0; exec sleep 600"
        sleeper = ["/bin/sh", "-c", script, {str(started)!r}]
        {start}
        time.sleep(600)
        """,
    )
    with project.start("run") as run:
        while not started.exists():
            assert run.poll() is None, run.stderr.read()
            time.sleep(0.02)
        child = psutil.Process(int(started.read_text()))
        run.kill()
    assert not psutil.wait_procs([child], timeout=20)[1]


@pytest.mark.parametrize("number", SIGNALS[:2])
def test_a_signal_that_comes_as_python_shuts_down_prints_no_traceback(project, number):
    script = (
        "import atexit, signal; from compatrix.cli.main import main; "
        f"atexit.register(signal.raise_signal, {int(number)}); main(['init'])"
    )
    where = {"cwd": project.path, "env": project.environment()}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, **where)
    assert done.returncode == -number
    assert "KeyboardInterrupt" not in done.stderr
