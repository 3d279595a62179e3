"""The generated files, against each service's own checker."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import yaml
from support import ROOT

from compatrix.cli.main import main
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.row import Row
from compatrix.publish.pipelines import legs, render
from compatrix.publish.pipelines.render import FILES, SCRIPT, write
from compatrix.publish.pipelines.repository import default_branch
from compatrix.publish.pipelines.settings import Settings
from compatrix.publish.pipelines.sizing import Job, Needs
from compatrix.remote.sharding import shards

EVERYTHING = {
    "install": "git+ssh://git@example.org/it's.git@v1",
    "matrix": "sub folder/matrix.yaml",
    "profile": "quick",
    "nightly_profile": "full",
    "branch": "release/1.x",
    "shards": 3,
    "chosen_runners": {"linux-64-gpu": "pool:big gpu", "osx-64": "none"},
    "emulate": True,
    "publish": True,
    "schedule": "5 4 * * 1",
    "paths": ("src/**", "it's.yaml"),
    "lfs": True,
    "job_minutes": 90,
}
SHARDED = Needs([], [], 0, True)


def written(service, folder):
    """The plainest pipeline and one with every option, in each size."""
    jobs = [Job("linux-64", "ubuntu-24.04", "linux-64"), Job("osx-64", "macos-15", "osx-64")]
    sizes = [SHARDED, Needs(jobs[:1], [], 0, True), Needs(jobs, [], 3, False)]
    for number, (options, needs) in enumerate(itertools.product(({}, EVERYTHING), sizes)):
        write(render.render(Settings(service, **options), needs), folder / str(number))
        yield folder / str(number) / FILES[service]


def sharded(service, **options):
    return render.render(Settings(service, **options), SHARDED)[FILES[service]]


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; conda-forge has it")


def succeeds(*argv):
    finished = subprocess.run(argv, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_github_workflows_pass_actionlint(tmp_path):
    own = (ROOT / ".github/workflows").glob("*.yml")
    succeeds(tool("actionlint"), *written("github", tmp_path), *own)


def test_azure_pipelines_pass_microsofts_schema(tmp_path):
    check = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.azure-pipelines"]
    succeeds(*check, "--regex-variant", "nonunicode", *written("azure", tmp_path))


def test_the_script_passes_shellcheck():
    succeeds(tool("shellcheck"), ROOT / SCRIPT, ROOT / "src/compatrix/publish/pipelines/action.sh")


@pytest.mark.parametrize("service", FILES)
def test_our_own_pipelines_are_not_stale(service, monkeypatch):
    command = (ROOT / FILES[service]).read_text().splitlines()[1].removeprefix("# compatrix ")
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main([*shlex.split(command), "--check"]) == 0, f"run: compatrix {command}"


@pytest.mark.parametrize("service", FILES)
def test_no_value_is_pasted_into_a_shell_line(service, tmp_path):
    for file in written(service, tmp_path):
        jobs = yaml.safe_load(file.read_text())["jobs"]
        steps = [
            s for job in (jobs.values() if service == "github" else jobs) for s in job["steps"]
        ]
        lines = "\n".join(step.get("run") or step.get("bash") or "" for step in steps)
        assert "compatrix" in lines
        # Azure expands $(NAME), and GitHub ${{ }}.
        assert not re.search(r"\$\{\{|\$\([\w.]+\)|it's|sub folder|quick", lines)


def test_only_the_deployment_may_write_and_it_runs_no_code_of_the_project():
    workflow = yaml.safe_load(sharded("github", publish=True))
    assert workflow["permissions"] == {}
    jobs = workflow["jobs"]
    assert [name for name, job in jobs.items() if "write" in job["permissions"].values()] == [
        "publish"
    ]
    assert [step["uses"].partition("@")[0] for step in jobs["publish"]["steps"]] == [
        "actions/deploy-pages"
    ]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"install": "compatrix"}, "not on PyPI"),
        ({"install": "compatrix[dask]==0.1"}, "not on PyPI"),
        ({"install": "git+https://me:secret@example.org/c.git"}, "credentials"),
        ({"profile": "${{ github.token }}"}, "plain text"),
        ({"matrix": "$(Build.Reason)"}, "plain text"),
        ({"profile": "a\nb"}, "plain text"),
        ({"branch": "it's"}, "--branch"),
        ({"python": "3.9"}, "3.11"),
        ({"schedule": "daily"}, "five fields"),
        ({"schedule": "0 24 * * *"}, "hour goes from 0 to 23"),
        ({"paths": ("!docs/**",)}, "never run"),
        ({"job_minutes": 5}, "at least 20"),
        ({"chosen_runners": {"linux64": "x"}}, "did you mean 'linux-64'"),
    ],
)
def test_settings_that_would_do_harm_are_refused(options, complaint):
    with pytest.raises(InputError, match=complaint):
        Settings("github", **options)


def test_someone_elses_pipeline_is_kept_and_a_stale_one_is_noticed(project):
    project.write("matrix.yaml", "axes: {platform: [osx-arm64], lib: ['1.0']}\ncases: []")
    theirs = project.write("azure-pipelines.yml", "steps: []")
    assert "--force" in project.cli("ci", "azure", status=2).stderr
    assert (theirs.read_text(), (project.path / SCRIPT).exists()) == ("steps: []", False)
    assert "osx-arm64 has no runner" in project.cli("ci", "azure", "--force").stderr
    stale = project.cli("ci", "azure", "--shards", "2", "--check", status=1)
    assert stale.stdout == "azure-pipelines.yml is stale\n"


@pytest.fixture
def generated(tmp_path, monkeypatch):
    """The workflow that `ci github` writes for these axes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def workflow(axes, *flags):
        (tmp_path / "matrix.yaml").write_text(json.dumps({"axes": axes, "cases": []}))
        assert main(["ci", "github", "--install=./tool", *flags]) == 0
        return (tmp_path / FILES["github"]).read_text()

    return workflow


@pytest.mark.parametrize(
    ("axes", "flags", "jobs"),
    [
        ({"lib": ["1", "2"]}, [], ["check"]),
        ({"torch": ["2.5", "2.6"], "platform": ["linux-64", "osx-arm64"]}, [], ["check"]),
        ({"torchvision": ["0.20", "0.21", "0.22"]}, [], ["plan", "shard", "merge"]),
        ({"torchvision": ["0.20", "0.21", "0.22"]}, ["--shards=1"], ["check"]),
        ({"lib": [str(n) for n in range(40)]}, [], ["plan", "shard", "merge"]),
        ({"lib": ["1"]}, ["--publish"], ["plan", "shard", "merge", "publish"]),
        ({"lib": ["1"]}, ["--publish", "--no-pages"], ["plan", "shard", "merge"]),
    ],
)
def test_a_matrix_gets_only_the_jobs_that_it_needs(generated, tmp_path, axes, flags, jobs):
    text = generated(axes, *flags)
    assert list(yaml.safe_load(text)["jobs"]) == jobs
    assert (tmp_path / SCRIPT).exists() == ("plan" in jobs)
    assert ("site" in text) == ("--publish" in flags)
    assert "schedule" not in text and "lfs" not in text


def test_a_schedule_a_path_filter_and_lfs_come_when_they_are_called_for(generated, tmp_path):
    succeeds(tool("git"), "init", "--quiet")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/.gitattributes").write_text("*.onnx filter=lfs\n")
    workflow = yaml.safe_load(generated({"lib": ["1"]}, "--schedule", "--path=src/**"))
    # YAML reads the key `on` as true.
    assert workflow[True]["schedule"] == [{"cron": "17 3 * * *"}]
    assert workflow[True]["pull_request"] == {"paths": ["src/**"]}
    assert workflow["jobs"]["check"]["steps"][0]["with"]["lfs"] is True


def test_a_comparisons_workflow_takes_a_command_and_the_parts_of_a_lock(project):
    project.write("uv.lock", "")
    words = ["--extra", "plots", "--allow-untested", "--", "pytest", "-k", "not slow"]
    assert "--compare" in project.cli("ci", "github", *words, status=2).stderr
    project.cli("ci", "github", "--compare", *words)
    file = project.path / render.COMPARISON
    assert f"  {shlex.join(words)} | tee" in file.read_text()
    _, *again = shlex.split(file.read_text().splitlines()[1].removeprefix("# "))
    project.cli(*again[:2], "--check", *again[2:])
    succeeds(tool("actionlint"), file)


def planned(platform="linux-64", cuda="default", torch="2.5", outcome="not-run", **more):
    axes = {"source": "pypi", "platform": platform, "python": "3.11", "cuda": cuda, "torch": torch}
    return Row(cell=Cell.of(axes).id, axes=axes, route="env", outcome=outcome, **more)


def with_torchvision(version, torch, **more):
    axes = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    axes["torchvision"] = version
    more = {"outcome": "not-run", "packages": {"torch": torch}, **more}
    return Row(cell=Cell.of(axes).id, axes=axes, route="env", **more)


def test_a_torch_that_only_the_lock_names_gets_a_job_of_its_own():
    torches = {"0.20.0": "2.5.1", "0.20.1": "2.5.1", "0.21.0": "2.6.0", "0.22.0": "2.7.0"}
    rows = [with_torchvision(*pair) for pair in torches.items()]
    # Last night's lock does not count, and nor does a heavy cell win a shard from a torch.
    earlier = with_torchvision("0.20.1", "2.6.0", time="2020", outcome="pass", seconds=900)
    assert len(legs.plan(rows, ["linux-64"], measured=[earlier])) == 3
    split = shards([Cell.of(row.axes) for row in rows], 3, [*rows, earlier])
    assert sorted([cell.axes["torchvision"] for cell in shard] for shard in split) == [
        ["0.20.0", "0.20.1"],
        ["0.21.0"],
        ["0.22.0"],
    ]


def test_shards_are_as_many_as_it_takes_to_end_in_time():
    rows = [with_torchvision(f"0.{minor}", "2.5.1") for minor in range(8)]
    measured = [replace(row, time="2020", outcome="pass", seconds=20 * 60) for row in rows]
    counts = [len(legs.plan(rows, ["linux-64"], None, measured, minutes)) for minutes in (330, 50)]
    assert counts == [1, 4]
    assert len(legs.plan(rows, ["linux-64"], minutes=50)) == 2


def test_on_azure_every_job_fits_the_free_tier_and_has_time_to_hand_over_its_rows():
    def limits(**options):
        pipeline = yaml.safe_load(sharded("azure", **options))
        steps = [step for job in pipeline["jobs"] for step in job["steps"]]
        return (
            max(int(job["timeoutInMinutes"]) for job in pipeline["jobs"]),
            {step["timeoutInMinutes"] for step in steps if "timeoutInMinutes" in step},
            pipeline["variables"]["MATRIX_MINUTES"],
        )

    assert limits() == (60, {"50"}, "50")
    assert limits(job_minutes=360) == (360, {"330"}, "330")


def test_the_branch_is_the_repositorys_own_default(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        succeeds(tool("git"), *identity, "-C", tmp_path, *arguments)

    assert default_branch(tmp_path) == "main"
    git("init", "--initial-branch=develop")
    assert default_branch(tmp_path) == "develop"
    git("commit", "--allow-empty", "--no-gpg-sign", "--message=first")
    git("clone", ".", "clone")
    git("branch", "master")
    assert default_branch(tmp_path) == "master"
    git("-C", "clone", "checkout", "-b", "main")
    assert default_branch(tmp_path / "clone") == "develop"


def shard_step(folder, programs, **variables):
    """What the script's shard step hands to compatrix, on a runner that has these programs."""
    programs = {"compatrix": 'echo "$* OMP_PREFIX=${OMP_PREFIX:-}"', **programs}
    tools = folder / "compatrix/venv/bin"
    tools.mkdir(parents=True, exist_ok=True)
    for name, code in programs.items():
        (tools / name).write_text(f"#!/bin/sh\n{code}\n")
        (tools / name).chmod(0o755)
    env = {"PATH": f"{tools}:{os.environ['PATH']}", "RUNNER_TEMP": folder, **variables}
    env |= {"LEG_NAME": "leg", "LEG_PLATFORM": "osx-64", "LEG_SHARD": "1/1"}
    return subprocess.check_output(["bash", ROOT / SCRIPT, "shard"], env=env, text=True)


def test_a_mac_gets_openmp_unless_it_names_its_own(tmp_path):
    brew = 'if [ "$1" = --prefix ]; then echo "/opt/$2"; else echo "brew $*"; fi'
    mac = {"uname": "echo Darwin", "brew": brew}
    said = shard_step(tmp_path, mac)
    assert said.startswith("brew install --quiet libomp\n")
    assert said.endswith("OMP_PREFIX=/opt/libomp\n")
    assert "brew" not in shard_step(tmp_path, mac, OMP_PREFIX="/mine")
    assert "libomp" not in shard_step(tmp_path, {"uname": "echo Linux"})


def test_a_hosted_runner_keeps_within_its_disk(tmp_path):
    programs = {"uname": "echo Linux", "df": "echo heading; echo disk 9 9 14680064 1% /"}
    assert "--disk 12288M" in shard_step(tmp_path, programs, RUNNER_ENVIRONMENT="github-hosted")
    assert "--disk 12288M" in shard_step(tmp_path, programs, AGENT_ISSELFHOSTED="0")
    assert "--disk" not in shard_step(tmp_path, programs, RUNNER_ENVIRONMENT="self-hosted")


def test_a_pull_request_from_a_fork_is_told_why_it_cannot_install(tmp_path):
    assert "FROM_FORK: ${{" in sharded("github")
    env = {"PATH": os.environ["PATH"], "RUNNER_TEMP": tmp_path, "FROM_FORK": "true"}
    done = subprocess.run(["bash", ROOT / SCRIPT, "install"], env=env, capture_output=True)
    assert (done.returncode, b"from a fork" in done.stderr) == (2, True)


def test_each_torch_gets_a_job_on_a_platform_where_something_solved():
    rows = [planned(torch="2.5"), planned(torch="2.6"), planned("osx-64", outcome="unavailable")]
    rows += [planned("osx-arm64", outcome="error"), planned("linux-aarch64")]
    names = [leg.name for leg in legs.plan(rows, ["linux-64", "osx-64", "osx-arm64"])]
    assert names == ["linux_64_1_of_2", "linux_64_2_of_2", "osx_arm64_1_of_1"]


def test_cuda_builds_go_to_the_gpu_runner_and_only_there():
    runners = {"linux-64": "ubuntu-24.04", "linux-64-gpu": "self-hosted,gpu"}
    chosen = legs.plan([planned(cuda=cuda) for cuda in ("cpu", "12.6", "default")], runners, 1)
    (line,) = legs.github_outputs(chosen, runners)
    assert [(leg["LEG_CUDA"], leg["runner"]) for leg in json.loads(line[len("legs=") :])] == [
        ("cpu", ["ubuntu-24.04"]),
        ("12.6,default", ["self-hosted", "gpu"]),
    ]


def test_a_huge_matrix_stays_within_githubs_limit_and_whole():
    platforms = ["linux-64", "osx-64"]
    chosen = legs.plan(
        [planned(p, torch=f"2.{n}") for p in platforms for n in range(200)], platforms
    )
    assert [(leg.number, leg.count) for leg in chosen] == [(n, 128) for n in range(1, 129)] * 2


def test_only_this_repositorys_own_branch_counts_as_the_last_publication(tmp_path):
    def artifact(run, branch="main", origin=1, expired=False):
        source = {"id": run, "head_branch": branch, "head_repository_id": origin}
        return {"expired": expired, "workflow_run": {**source, "repository_id": 1}}

    # It answers as `gh api URL --jq FILTER` does.
    (tmp_path / "gh").write_text(f'#!/bin/sh\n{tool("jq")} -r "$4" "$ANSWER"\n')
    (tmp_path / "gh").chmod(0o755)
    others = [artifact(9, origin=2), artifact(8, "topic"), artifact(7, expired=True)]
    for artifacts in (others, [*others, artifact(5), artifact(6)]):
        (tmp_path / "answer").write_text(json.dumps({"artifacts": artifacts}))
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ANSWER": tmp_path / "answer"}
        env |= {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "output"}
        env |= {"GITHUB_REPOSITORY": "o/r", "MATRIX_BRANCH": "main"}
        subprocess.run(["bash", ROOT / SCRIPT, "find_earlier"], env=env, check=True)
    assert (tmp_path / "output").read_text() == "run=\nrun=6\n"


def test_a_platform_of_the_nightly_profile_alone_gets_no_job_on_a_pull_request(project):
    night = {"axes": {"platform": ["linux-64", "osx-arm64"]}}
    matrix = {"axes": {"platform": ["linux-64"]}, "cases": [], "profiles": {"night": night}}
    project.write("matrix.yaml", json.dumps(matrix))
    project.cli("ci", "github", "--nightly-profile=night")
    assert "plan" in yaml.safe_load((project.path / FILES["github"]).read_text())["jobs"]


def test_no_pipeline_is_written_below_the_root_of_a_repository(project):
    subprocess.run(["git", "init", "--quiet", project.path.parent], check=True)
    project.write("matrix.yaml", "axes: {lib: ['1']}")
    assert "root of the repository" in project.cli("ci", "github", status=2).stderr


@pytest.mark.parametrize(
    ("lock", "command", "folder", "from_there"),
    [
        ("backend/uv.lock", "pytest tests", "backend", "uv.lock"),
        ("backend/requirements/dev.txt", "pytest", "backend", "requirements/dev.txt"),
        ("backend/uv.lock", "pytest backend", None, "backend/uv.lock"),
        ("requirements/dev.txt", "pytest", None, "requirements/dev.txt"),
    ],
)
def test_a_comparisons_command_runs_in_the_locks_project(
    project, lock, command, folder, from_there
):
    project.write(lock, "")
    project.write("backend/pyproject.toml", "")
    project.cli("ci", "github", "--compare", "--lock", lock, "--", *command.split())
    workflow = yaml.safe_load((project.path / render.COMPARISON).read_text())
    step = workflow["jobs"]["compare"]["steps"][-1]
    assert (step.get("working-directory"), step["env"]["LOCK"]) == (folder, from_there)
