"""The generated jobs, step by step, each in a folder of its own as on a fresh runner."""

import fnmatch
import importlib.util
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from support import ROOT, Rows, wheel

import compatrix
from compatrix.publish.pipelines.render import FILES, SCRIPT
from compatrix.system import machine

FOREIGN = "osx-arm64" if machine.subdir() != "osx-arm64" else "linux-64"
_EXPRESSION = re.compile(r"\$\{\{ (.*?) \}\}|\$\(([\w.]+)\)")


class Run:
    """One run of a pipeline. It keeps artifacts as the services do, and runs their shell steps."""

    def __init__(self, service, project, folder, program, earlier=None):
        self.program = program
        self.service, self.project, self.folder, self.earlier = service, project, folder, earlier
        self.pipeline = yaml.safe_load((project.path / FILES[service]).read_text())
        jobs = self.pipeline["jobs"]
        self.jobs = jobs if service == "github" else {job["job"]: job for job in jobs}
        self.artifacts = {}
        self.log = ""
        self._numbers = itertools.count()

    def plan(self):
        """Each shard's job and variables."""
        status, temp = self.job("plan")
        assert status == 0, self.log
        if self.service == "github":
            legs = json.loads((temp / "output").read_text().removeprefix("legs="))
            return [("shard", leg) for leg in legs]
        outputs = re.findall(r"##vso\[task.setvariable variable=(\w+);isOutput=true](.*)", self.log)
        return [(job, leg) for job, matrix in outputs for leg in json.loads(matrix).values()]

    def job(self, name, leg=None):
        temp, leg = self.folder / str(next(self._numbers)), leg or {}
        self._install(temp)
        values = {"runner.temp": temp, "Agent.TempDirectory": temp, **leg}
        values |= {f"matrix.{key}": value for key, value in leg.items()}
        job, status = self.jobs[name], 0

        def filled(mapping):
            return {
                key: _EXPRESSION.sub(lambda m: str(values.get(m[1] or m[2], "")), str(value))
                for key, value in mapping.items()
            }

        if self.service == "github":
            env = filled(self.pipeline.get("env", {}) | job.get("env", {})) | {"RUNNER_TEMP": temp}
            env |= {"GITHUB_OUTPUT": temp / "output", "GITHUB_STEP_SUMMARY": temp / "summary"}
        else:
            env = (
                self.pipeline["variables"] | leg | {"AGENT_TEMPDIRECTORY": temp, "RUNNER_TEMP": ""}
            )
        folders = [temp / "compatrix/venv/bin", Path(sys.executable).parent, os.environ["PATH"]]
        env["PATH"] = os.pathsep.join(map(str, folders))
        for step in job["steps"]:
            if status and not re.search(
                "always|!cancelled|OrFailed", step.get("if", step.get("condition", ""))
            ):
                continue
            command = step.get("run") or step.get("bash")
            if not command:
                self._move(filled(step), filled(step.get("with") or step.get("inputs") or {}))
            elif not re.search(r"install\b|find_earlier", command):
                status = self._shell(command, env | filled(step.get("env", {}))) or status
        return status, temp

    def _install(self, temp):
        # The install step needs an index with compatrix's dependencies, and has its own test.
        program = temp / "compatrix/venv/bin/compatrix"
        program.parent.mkdir(parents=True)
        program.symlink_to(self.program)

    def _shell(self, command, env):
        env = {**os.environ, **self.project.variables, "PYTHONPATH": ROOT / "src", **env}
        finished = subprocess.run(
            ["bash", "-ec", command], cwd=self.project.path, env=env, capture_output=True, text=True
        )
        self.log += finished.stdout + finished.stderr
        assert "Traceback (most recent" not in finished.stderr, finished.stderr
        return finished.returncode

    def _move(self, step, inputs):
        action = step.get("uses") or step.get("task", "")
        if "publish" in step or "upload-artifact" in action:
            path = Path(step.get("publish") or inputs["path"])
            assert any(path.iterdir())
            self.artifacts[(step.get("artifact") or inputs["name"]).rstrip("-")] = path
        elif "download" in action.lower():
            source = self.earlier if {"run-id", "definition"} & inputs.keys() else self
            target = Path(inputs.get("path") or inputs["targetPath"])
            wanted = next(filter(None, map(inputs.get, ("name", "artifactName", "pattern"))), None)
            for name, path in source.artifacts.items() if source else ():
                if wanted and fnmatch.fnmatch(name, wanted):
                    shutil.copytree(path, target, dirs_exist_ok=True)
                elif not wanted and fnmatch.fnmatch(f"{name}-1/file", inputs["itemPattern"]):
                    shutil.copytree(path, target / name)

    def report(self, name):
        return (self.artifacts["compatrix-report"] / name).read_text()

    def rows(self):
        return Rows(map(json.loads, self.report("rows.jsonl").splitlines()))


def write_project(project, index, versions):
    for version in ("1.0", "2.0", "4.0"):
        index.add("lib", version, ["base>=2"] if version == "4.0" else [])
    index.add("base", "1.0")
    index.add("base", "2.0")
    project.write("cases/odd.py", "import lib\nassert lib.VERSION != '2.0', 'even version'")
    axes = {"platform": [machine.subdir(), FOREIGN], "lib": versions, "base": ["1.0"]}
    project.write("matrix.yaml", json.dumps({"axes": axes, "cases": ["cases"]}))


def generate(project, service):
    runners = [f"--runner={FOREIGN}=none", f"--runner={machine.subdir()}=any"]
    project.cli("ci", service, "--install=./tool", "--shards=2", "--publish", *runners)


@pytest.mark.parametrize("service", ["github", pytest.param("azure", marks=pytest.mark.soak)])
def test_plan_two_shards_and_merge_give_the_verdicts_of_one_run(
    service, project, index, tmp_path, compatrix_program
):
    write_project(project, index, ["1.0", "2.0", "4.0"])
    generate(project, service)
    run = Run(service, project, tmp_path / "run", compatrix_program)
    legs = run.plan()
    single = project.run(status=1)
    # A shard that solved again would now find other packages than the plan did.
    index.add("lib", "1.0.1")
    assert sorted(run.job(*leg)[0] for leg in legs) == [0, 1], run.log
    assert run.job("merge")[0] == 1, run.log
    assert run.rows().verdicts() == single.verdicts()
    assert {row["outcome"] for row in single} == {"pass", "fail", "conflict", "blocked", "not-run"}
    assert "1.0.1" not in {row["packages"].get("lib") for row in run.rows()}
    assert "even version" in run.report("summary.md")
    assert len(ElementTree.fromstring(run.report("junit.xml")).findall(".//failure")) == 1
    assert (run.artifacts["compatrix-site"] / "index.html").exists()


@pytest.mark.parametrize("service", FILES)
def test_a_small_matrix_runs_in_one_job_that_ends_in_a_summary(
    service, project, index, tmp_path, compatrix_program
):
    write_project(project, index, ["2.0"])
    project.cli("ci", service, "--install=./tool", f"--runner={FOREIGN}=none")
    run = Run(service, project, tmp_path / "run", compatrix_program)
    (name,) = run.jobs
    status, temp = run.job(name)
    assert status == 1, run.log
    summary = temp / ("summary" if service == "github" else "compatrix.md")
    assert "even version" in summary.read_text()
    assert service == "github" or f"##vso[task.uploadsummary]{summary}" in run.log


@pytest.mark.parametrize("service", ["azure", pytest.param("github", marks=pytest.mark.soak)])
def test_a_lost_shard_is_a_gap_and_a_red_run_that_still_publishes(
    service, project, index, tmp_path, compatrix_program
):
    write_project(project, index, ["1.0"])
    generate(project, service)
    before = Run(service, project, tmp_path / "before", compatrix_program)
    before.artifacts["compatrix-site"] = tmp_path / "site"
    project.run()
    project.cli("publish", tmp_path / "site")
    if service == "azure":
        # As a large site, which has Parquet alone.
        (tmp_path / "site/rows.jsonl.gz").unlink()
    run = Run(service, project, tmp_path / "run", compatrix_program, earlier=before)
    ((_, leg),) = run.plan()
    costs = compatrix.read_rows(run.artifacts["compatrix-plan"] / "costs.jsonl.gz")
    assert ("odd", "pass") in {(row.case, row.outcome) for row in costs}
    assert run.job("merge")[0] == 1, run.log
    assert "nothing was judged" in run.log
    assert {row["outcome"] for row in run.rows()} == {"not-run"}
    assert f"The job {leg['LEG_NAME']} did not end" in run.report("summary.md")
    assert "No longer run: 2" in run.report("summary.md")
    assert (run.artifacts["compatrix-site"] / "feed.xml").read_text().count("<entry>") == 2


def test_install_takes_compatrix_from_where_it_is_told_and_never_by_name(tmp_path):
    files = {"tool.py": "def main(): print('from the wheel')"}
    files["INFO/entry_points.txt"] = "[console_scripts]\ncompatrix = tool:main"
    name, content = wheel("compatrix", "0", files=files)
    (tmp_path / name).write_bytes(content)
    # A venv takes seconds to install a pip of its own, so it borrows ours.
    python = tmp_path / "bin/python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@" --without-pip\n')
    python.chmod(0o755)
    (python.parent / "pip").symlink_to(Path(importlib.util.find_spec("pip").origin).parent)
    path = f"{python.parent}:{os.environ['PATH']}"

    def install(source):
        env = {"PATH": path, "RUNNER_TEMP": tmp_path, "COMPATRIX_INSTALL": source}
        env |= {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": os.devnull}
        env |= {
            "PYTHONPATH": python.parent,
            "PYTHONPYCACHEPREFIX": os.environ["PYTHONPYCACHEPREFIX"],
        }
        return subprocess.run(["bash", ROOT / SCRIPT, "install"], env=env).returncode

    assert [install(source) for source in ("", "compatrix", "$(COMPATRIX_INSTALL)")] == [2, 2, 2]
    assert install(str(tmp_path / name)) == 0
    assert subprocess.check_output(tmp_path / "compatrix/venv/bin/compatrix") == b"from the wheel\n"
