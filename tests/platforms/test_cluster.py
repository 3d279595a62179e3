"""A real Dask scheduler and real worker processes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from leaks import basic, leaks_under, secret
from support import ROOT, Rows, wheel

pytest.importorskip("distributed")

MATRIX = """
    axes: {alpha: [1.0.0], beta: [1.0.0, 2.0.0, 3.0.0, 4.0.0]}
    include: [{platform: osx-64, beta: 1.0.0}]
    indexes: [wheels]
    packages: [wheels/local-1.0-py3-none-any.whl]
    patches: [loose.yaml]
    cases: [cases]
    env: {GATE: "${GATE}"}
"""
PATCH = """
    if: {name: alpha}
    then:
      - replace_depends: {old: "beta?( *)", new: "beta <4"}
"""
CASE = """
    # /// script
    # [tool.compatrix]
    # self-contained = true
    # files = ["data.txt"]
    # ///
    import os, time, beta, helper, local
    gate = os.environ["GATE"]
    if gate and beta.VERSION == "2.0.0" and not os.path.exists(gate):
        with open(gate + ".new", "w") as stream:
            stream.write(str(os.getppid()))
        os.rename(gate + ".new", gate)
        time.sleep(100)
    assert open("data.txt").read() == helper.WORD
    assert beta.VERSION != "3.0.0"
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Cluster:
    def __init__(self, folder, variables):
        self._folder, self._variables, self.processes = folder, variables, []
        file = folder / "scheduler.json"
        words = ("--port", "0", "--scheduler-file", file)
        self._start("dask_scheduler", *words)
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, *variables):
        """Each has a cache of its own."""
        logs = []
        for own in variables:
            cache = str(self._folder / f"worker{len(self.processes)}")
            words = (self.address, "--no-nanny", "--nthreads", "1", "--local-directory", cache)
            logs.append(self._start("dask_worker", *words, COMPATRIX_CACHE_DIR=cache, **own))
        until(lambda: all("Registered to" in log.read_text() for log in logs))

    def _start(self, module, *words, **variables):
        log = self._folder / f"{len(self.processes)}.log"
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        env = {**os.environ, **self._variables, "PYTHONPATH": str(ROOT / "src"), **variables}
        argv = [sys.executable, "-m", f"distributed.cli.{module}", *words, *local]
        with log.open("w") as stream:
            self.processes.append(subprocess.Popen(argv, env=env, stderr=stream, cwd=self._folder))
        return log


@pytest.fixture
def cluster(project, index, tmp_path):
    for version in range(1, 5):
        index.add("beta", f"{version}.0.0")
    project.write("matrix.yaml", MATRIX)
    project.write("loose.yaml", PATCH)
    project.write("cases/case.py", CASE)
    project.write("cases/helper.py", "WORD = 'word'")
    project.write("cases/data.txt", "word")
    (project.path / "wheels").mkdir()
    for name, data in (wheel("alpha", "1.0.0", ["beta==1.0.0"]), wheel("local", "1.0")):
        (project.path / "wheels" / name).write_bytes(data)
    project.variables["GATE"] = ""
    started = Cluster(tmp_path, project.variables)
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


def run_and_kill(project, cluster, gate, *words, env=None):
    """Kill the worker that reaches the gate, in the middle of its check."""
    with project.start("run", "--json", "--scheduler", cluster.address, *words, env=env) as run:
        try:
            until(lambda: gate.exists() or run.poll() is not None)
            assert gate.exists(), run.stderr.read()
            (victim,) = (p for p in cluster.processes if p.pid == int(gate.read_text()))
            victim.send_signal(signal.SIGKILL)
            # From here on, the case's files are only where the work has carried them.
            (project.path / "cases").rename(project.path / "away")
            stdout, stderr = run.communicate(timeout=200)
        finally:
            run.kill()
    (project.path / "away").rename(project.path / "cases")
    assert "Traceback" not in stderr, stderr
    return run.returncode, Rows(json.loads(stdout)), stderr


def test_two_workers_give_a_single_runs_verdicts_though_one_is_killed(project, cluster, tmp_path):
    single = project.run("--out", "single", status=1)
    assert {row["outcome"] for row in single} == {"pass", "fail", "conflict", "blocked", "not-run"}
    gate = tmp_path / "gate"
    cluster.add_workers({"GATE": str(gate)}, {"GATE": str(gate)})
    status, rows, said = run_and_kill(project, cluster, gate)
    assert "beta-2.0.0 runs again" in said
    assert (status, rows.verdicts()) == (1, single.verdicts())
    assert project.stored().verdicts() == single.verdicts()
    failure = rows.one(outcome="fail")
    assert failure["patches"] == ["loose"]
    assert "/cluster/" not in failure["command"] + failure["log"]
    again = project.cli("run", "--scheduler", cluster.address, status=1)
    assert "0 checks ran" in again.stderr


@pytest.mark.soak
def test_gpu_cells_go_to_the_gpu_and_are_errors_once_it_is_lost(project, cluster, tmp_path):
    gate, program = tmp_path / "gate", project.write("bin/nvidia-smi", "#!/bin/sh\necho Card, 1.0")
    program.chmod(0o755)
    options = '# options = { device = ["cuda"] }\n    # files'
    project.write("cases/case.py", CASE.replace("# files", options))
    with_gpu = {"PATH": f"{program.parent}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "0"}
    cluster.add_workers({"CUDA_VISIBLE_DEVICES": ""}, {"GATE": str(gate), **with_gpu})
    patience = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
    # One cell at a time, since Dask chooses the order of two.
    here = ("--only", "platform=linux-64")
    rows = project.run("--scheduler", cluster.address, *here, "--only", "beta=1.0.0")
    assert rows.one(case="case", outcome="pass")["gpu"] == "Card, driver 1.0"
    words = (*here, "--only", "beta=2.0.0")
    status, rows, _ = run_and_kill(project, cluster, gate, *words, env=patience)
    assert (status, {row["outcome"] for row in rows.where(beta="2.0.0")}) == (3, {"error"})


def test_a_scheduler_that_does_not_answer_is_a_fault_of_the_machine(project):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        env = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.5s"}
        done = project.cli(
            "run", project.write("case.py", "pass"), "--scheduler", address, status=3, env=env
        )
    assert "no Dask scheduler answers" in done.stderr


def test_a_workers_secret_and_the_clients_login_are_in_no_row(project, cluster, index, tmp_path):
    index.fault = lambda r: r.headers["Authorization"] != basic("ci", secret("a")) and r.answer(401)
    url = index.url.replace("//", f"//ci:{secret('a')}@")
    keys = f"indexes: ['{url}']\nenv: {{HF_TOKEN: '${{HUB}}'}}\ncases: [tell.py]"
    matrix = project.write("matrix.yaml", f"axes: {{beta: [1.0.0]}}\n{keys}")
    project.write("tell.py", "import os, beta\nraise OSError(os.environ['HF_TOKEN'])")
    cluster.add_workers({"HUB": secret("worker")})
    rows = project.run("--scheduler", cluster.address, status=1, env={"HUB": secret("client")})
    assert rows.one(case="tell")["cause"] == "OSError: ${HUB}"
    assert leaks_under(tmp_path, but=[matrix]) == {}


def test_a_worker_gets_the_folders_of_an_environment(project, cluster):
    project.write_local_project("inner", "WORD = 'word'")
    project.write("requirements.txt", "./inner\nbeta==1.0.0")
    project.write("uses.py", "import inner\nassert inner.WORD == 'word'")
    (project.path / "matrix.yaml").unlink()
    cluster.add_workers({})
    rows = project.run("uses.py", "--env", "requirements.txt", "--scheduler", cluster.address)
    assert rows.one(case="uses")["packages"] == {"beta": "1.0.0", "inner": "1.0"}
