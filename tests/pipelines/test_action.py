"""action.yml, step by step, on a repository whose remote is a folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT

from compatrix.publish.pipelines.render import COMPARISON

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
CASE = "it's $(a) case.py"
#: No workflow may hold `$(`.
QUOTED_CASE = "it's a case.py"


class Job:
    """A runner. It does what checkout does, and leaves out the other actions and the install."""

    def __init__(self, project, folder, compatrix):
        self.project, self.folder = project, folder
        self.workspace, self.remote = folder / "workspace", folder / "remote.git"
        self.workspace.mkdir()
        self.program("temp/compatrix/venv/bin/python", f'exec {shlex.quote(sys.executable)} "$@"')
        self.program(
            "temp/compatrix/venv/bin/compatrix", f'exec {shlex.quote(str(compatrix))} "$@"'
        )
        self.program("bin/gh", f'echo "$*" >>{shlex.quote(str(folder / "gh.log"))}')
        self.git("init", "--quiet", "--initial-branch=main")

    def program(self, name, code):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(f"#!/bin/sh\n{code}\n")
        (self.folder / name).chmod(0o755)

    def git(self, *arguments, cwd=None):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=cwd or self.project.path, text=True).strip()

    def commit(self, files):
        for name, text in files.items():
            self.project.write(name, text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--no-gpg-sign", "--message=change")

    def run(self, event="pull_request", **given):
        inputs = {name: one["default"] for name, one in ACTION["inputs"].items()}
        inputs |= {"token": "a-token"} | {k.replace("_", "-"): v for k, v in given.items()}
        self.values = {f"inputs.{name}": value for name, value in inputs.items()}
        self.log, status = "", 0
        if not self.remote.exists():
            self.git("clone", "--quiet", "--bare", ".", self.remote)
        env = {
            **self.project.environment(),
            "PATH": f"{self.folder / 'bin'}:{os.environ['PATH']}",
            "RUNNER_TEMP": self.folder / "temp",
            "RUNNER_OS": "Linux",
            "GITHUB_ACTION_PATH": ROOT,
            "GITHUB_WORKSPACE": self.workspace,
            "GITHUB_EVENT_NAME": event,
            "GITHUB_SHA": self.git("rev-parse", "HEAD"),
            "GITHUB_SERVER_URL": "https://github.invalid",
            "GITHUB_REPOSITORY": "owner/name",
            "GITHUB_REF_NAME": "main",
            "GITHUB_REF_TYPE": "branch",
            "GITHUB_STEP_SUMMARY": self.folder / "summary",
            "GH_TOKEN": "",
        }
        for step in ACTION["runs"]["steps"]:
            is_due = "if" not in step or self.values.get(step["if"])
            if status or not is_due:
                continue
            if step.get("uses", "").startswith("actions/checkout"):
                self.git("clone", "--quiet", "--depth=1", self.remote.as_uri(), self.workspace)
            elif "run" in step:
                status = self._shell(step, env)
        return status

    def _shell(self, step, env):
        def filled(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.values.get(found[1], ""), text)

        output = self.folder / "output"
        output.write_text("")
        own = {name: filled(value) for name, value in step.get("env", {}).items()}
        finished = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace / filled(step.get("working-directory", ".")),
            env={**env, **own, "GITHUB_OUTPUT": output},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log += finished.stdout
        for line in output.read_text().splitlines():
            name, _, value = line.partition("=")
            self.values[f"steps.{step['id']}.outputs.{name}"] = value
        return finished.returncode

    @property
    def summary(self):
        return (self.folder / "summary").read_text()


@pytest.fixture
def job(project, index, tmp_path, compatrix_program):
    for version in ("1.0", "2.0", "3.0"):
        index.add("codec", version)
    (tmp_path / "runner").mkdir()
    return Job(project, tmp_path / "runner", compatrix_program)


def test_it_passes_githubs_schema_and_pastes_no_value_into_a_shell_line():
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.github-actions"]
    subprocess.run([*check, ROOT / "action.yml"], check=True)
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])


def test_compare_holds_a_pull_requests_lock_to_its_bases(job):
    code = "import codec\nassert codec.VERSION == '1.0', '::error::<b>'"
    job.commit({f"app/{CASE}": code, "app/requirements.txt": "codec==1.0"})
    job.commit({"app/requirements.txt": "codec==2.0"})
    command = f"compare {shlex.quote(CASE)} --rounds 0"
    assert job.run(command=command, working_directory="app") == 1, job.log
    assert job.summary.startswith("### compatrix compare: broken")
    assert "<b>" not in job.summary
    # What the runner would still take for commands.
    assert "::error::" in job.log
    assert "::error::" not in re.sub(r"(?s)::stop-commands::(\w+)\n.*?::\1::", "", job.log)


def test_a_lock_that_the_base_lacks_is_not_approved(job):
    job.commit({"case.py": "import codec"})
    job.commit({"requirements.txt": "codec==2.0"})
    assert job.run(command="compare case.py") == 1, job.log
    assert "nothing was compared" in job.summary


def test_in_the_workflow_both_sides_run_the_pull_requests_code(job):
    def write_shop(code):
        """Its code must not lie in a wheel, which would be taken for a vendored dependency."""
        job.project.write_local_project("shop", code)
        (wheel,) = job.project.path.glob("shop/*.whl")
        wheel.rename(wheel.with_name("code"))
        backend = "import shutil\ndef build_wheel(folder, *_, **__):\n"
        backend += f"    shutil.copy('code', folder + '/{wheel.name}')\n    return '{wheel.name}'"
        job.project.write("shop/backend.py", backend)

    write_shop("def check(): pass")
    files = {QUOTED_CASE: "import shop\nshop.check()", "requirements.txt": "-r pins.txt\n./shop"}
    job.commit({**files, "pins.txt": "codec==1.0"})
    write_shop("import codec\ndef check(wanted): assert codec.VERSION == wanted")
    job.commit({QUOTED_CASE: "import shop\nshop.check('1.0')", "pins.txt": "codec==2.0"})
    job.project.cli("ci", "github", "--compare", QUOTED_CASE, "--lock=requirements.txt")
    workflow = yaml.safe_load((job.project.path / COMPARISON).read_text())
    # YAML reads the key `on` as true.
    assert "**pyproject.toml" in workflow[True]["pull_request"]["paths"]
    step = workflow["jobs"]["compare"]["steps"][-1]
    env = {**job.project.environment(), **step["env"], "RUNNER_TEMP": job.folder / "temp"}
    env["PATH"] = f"{job.folder}/temp/compatrix/venv/bin:{env['PATH']}"
    env |= {"GITHUB_STEP_SUMMARY": job.folder / "summary", "GH_TOKEN": ""}
    words = ["bash", "-eo", "pipefail", "-c", step["run"]]
    assert subprocess.run(words, cwd=job.project.path, env=env).returncode == 1
    assert "compare: broken" in job.summary and "To blame: codec" in job.summary


@pytest.mark.parametrize("lock", ["{workspace}/requirements.txt", "renamed.txt"])
def test_the_bases_lock_is_found_under_another_name(job, lock):
    job.commit({"requirements.txt": "codec==1.0"})
    (job.project.path / "requirements.txt").unlink()
    job.commit({os.path.basename(lock): "codec==2.0"})
    print_locks = 'for word; do [ ! -f "$word" ] || cat "$word"; done'
    job.program("temp/compatrix/venv/bin/compatrix", print_locks)
    assert job.run(command="compare", lock=lock.format(workspace=job.workspace)) == 0, job.log
    assert job.summary == "codec==2.0" + "codec==1.0"


def test_a_matrix_ends_in_the_summary(job):
    matrix = "axes: {codec: ['1.0', '2.0']}\ncases: [case.py]"
    job.commit({"case.py": "import codec\nassert codec.VERSION == '1.0', 'moved'"})
    job.commit({"matrix.yaml": matrix})
    assert job.run() == 1, job.log
    assert "moved" in job.summary and job.values["steps.run.outputs.status"] == "1"


@pytest.mark.parametrize(
    ("event", "inputs", "complaint"),
    [
        ("push", {"command": "clean"}, "starts with run, compare or upgrade"),
        ("push", {"command": "run 'open"}, "No closing quotation"),
        ("push", {"pull_request": "true"}, "true only with upgrade"),
        ("schedule", {"command": "compare case.py"}, "has no base"),
        ("pull_request_target", {"command": "compare case.py"}, "checks out the base"),
        ("push", {"command": "upgrade"}, "there is no lock file"),
        ("push", {"command": "run"}, "there is no matrix.yaml"),
    ],
)
def test_bad_input_is_refused_by_name(job, event, inputs, complaint):
    job.commit({"case.py": "import codec"})
    assert job.run(event, **inputs) == 2
    assert complaint in job.log


def test_a_scheduled_upgrade_sends_the_lock_that_passed_and_nothing_else(job):
    code = "import codec\nassert codec.VERSION < '3'"
    job.commit({"app/case.py": code, "app/requirements.txt": "codec==1.0\n"})
    inputs = {"command": "upgrade case.py", "pull_request": "true", "working_directory": "app"}
    assert job.run("schedule", **inputs) == 0, job.log
    branch = "compatrix/upgrade-main-app-requirements-txt"
    assert job.git("diff", "--name-only", "main", branch, cwd=job.remote) == "app/requirements.txt"
    assert job.git("show", f"{branch}:app/requirements.txt", cwd=job.remote) == "codec==2.0"
    assert f"pr create --base main --head {branch}" in (job.folder / "gh.log").read_text()
    assert "\n    held-back: " in job.summary


def test_a_scheduled_upgrade_follows_a_link_and_keeps_a_persons_commit(job):
    (job.project.path / "requirements.txt").symlink_to("pins.txt")
    job.commit({"case.py": "import codec", "pins.txt": "codec==1.0\n"})
    job.program("bin/gh", '[ "$2" != list ] || echo 7')
    branch = "compatrix/upgrade-main-pins-txt"
    job.git("branch", branch)
    assert job.run("schedule", command="upgrade case.py", pull_request="true") == 0, job.log
    assert job.git("rev-parse", branch, cwd=job.remote) == job.git("rev-parse", branch)
    assert "Someone has added to pull request #7" in job.summary


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_a_case_reads_a_file_from_lfs_and_not_its_pointer(job, monkeypatch):
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    job.git("lfs", "install", "--local")
    job.git("lfs", "track", "*.bin")
    code = "import pathlib\nassert pathlib.Path(__file__).with_name('a.bin').read_text() == 'real'"
    job.commit({"a.bin": "real", "case.py": code})
    job.git("config", "--file=.lfsconfig", "lfs.url", (job.project.path / ".git").as_uri())
    job.commit({})
    assert job.run(command="run case.py") == 0, job.log
