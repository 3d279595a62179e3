"""What a pipeline is made from, checked so that none of it can act as an expression."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from compatrix.errors import InputError, suggest
from compatrix.model.axes import PLATFORMS
from compatrix.publish.pipelines.legs import GPU
from compatrix.system.redact import printable, without_credentials

#: On Azure, a hosted image; or after `pool:`, the name of an agent pool.
HOSTED = {
    "github": {
        "linux-64": "ubuntu-24.04",
        "linux-aarch64": "ubuntu-24.04-arm",
        "osx-64": "macos-15-intel",
        "osx-arm64": "macos-15",
    },
    "azure": {"linux-64": "ubuntu-24.04", "osx-64": "macOS-15"},
}
LANES = (*PLATFORMS, *(platform + GPU for platform in PLATFORMS if platform.startswith("linux")))
_NO_RUNNER = "none"
#: How long a job may run, on GitHub's hosted runners and on Azure's free tier.
JOB_MINUTES = {"github": 360, "azure": 60}
_SHORTEST_JOB = 20
NIGHTLY = "17 3 * * *"
_CRON_FIELDS = {
    "minute": range(60),
    "hour": range(24),
    "day": range(1, 32),
    "month": range(1, 13),
    "weekday": range(7),
}


@dataclass(frozen=True)
class Settings:
    """The options of `compatrix ci`."""

    service: str
    #: Where pip gets compatrix. Empty: the service's variable COMPATRIX_INSTALL says.
    install: str = ""
    matrix: str = "matrix.yaml"
    profile: str = ""
    nightly_profile: str = ""
    branch: str = "main"
    python: str = "3.11"
    shards: int | None = None
    #: In place of the hosted ones, by lane.
    chosen_runners: Mapping[str, str] = field(default_factory=dict)
    emulate: bool = False
    #: Make the site and its history; and with `pages`, on GitHub, deploy it.
    publish: bool = False
    pages: bool = True
    #: When it runs besides on pull requests, in cron's five fields.
    schedule: str = ""
    #: Only a change to one of these starts it.
    paths: tuple[str, ...] = ()
    #: Whether the repository keeps files in Git LFS.
    lfs: bool = False
    #: When the service stops a job, if not at JOB_MINUTES.
    job_minutes: int | None = None
    #: The cases for a `compare` workflow, and the file whose change starts it.
    compared: tuple[str, ...] = ()
    lock: str = "uv.lock"
    #: What `compare` is given after the cases, such as `--extra NAME` and `-- COMMAND`.
    compare_options: tuple[str, ...] = ()
    #: The folder in which `compare` runs. Empty for the repository's root.
    compare_in: str = ""

    def __post_init__(self) -> None:
        texts = [value for value in vars(self).values() if isinstance(value, str)]
        texts += [*self.compared, *self.compare_options]
        for text in (*texts, *self.paths, *self.chosen_runners.values()):
            if without_credentials(text) != text:
                raise InputError(
                    "a pipeline is a public file, and no place for credentials; leave --install "
                    "out and keep the address in a secret named COMPATRIX_INSTALL"
                )
            if re.search(r"\$[({\[]|[\n\u2028\u2029]", text) or printable(text) != text:
                raise InputError(f"{text!r} cannot be written into a pipeline as plain text")
        if self.install and not re.search(r"^\.|/|\.whl$|\.tar\.gz$", self.install):
            raise InputError(
                f"--install {self.install}: compatrix is not on PyPI, and a package of that name "
                "there would be someone else's; give a URL or a path, as in git+https://…@TAG"
            )
        if not re.fullmatch(r"\w[\w./-]*", self.branch, re.ASCII):
            raise InputError(f"--branch {self.branch}: expected letters, digits and . / _ -")
        if not re.fullmatch(r"3\.(1[1-9]|[2-9][0-9])", self.python):
            raise InputError(f"--python {self.python}: compatrix needs a version from 3.11 on")
        if self.schedule:
            _check_cron(self.schedule)
        if self.paths and all(path.startswith("!") for path in self.paths):
            raise InputError("--path: with only exclusions it would never run; give '**' first")
        if self.minutes < _SHORTEST_JOB:
            raise InputError(f"--job-minutes {self.minutes}: expected at least {_SHORTEST_JOB}")
        if self.compares and (self.service != "github" or "linux-64" not in self.runners):
            raise InputError("--compare: its workflow is for github, on a linux-64 runner")
        # GitHub reads it as a pattern.
        if not re.fullmatch(r"(?!\.\.?/)[\w.][\w./ -]*", self.lock):
            raise InputError(
                f"--lock {self.lock}: expected a plain path from the repository's root"
            )
        for lane, runner in self.chosen_runners.items():
            if lane not in LANES:
                raise InputError(f"--runner: unknown platform {lane!r}; {suggest(lane, LANES)}")
            if not all(runner.removeprefix("pool:").split(",")):
                raise InputError(f"--runner {lane}={runner}: a name is missing")

    @property
    def compares(self) -> bool:
        return bool(self.compared or self.compare_options)

    @property
    def cron(self) -> str:
        return self.schedule or (NIGHTLY if self.nightly_profile else "")

    @property
    def runs_on_push(self) -> bool:
        """Only a run on the branch can publish, or fill a cache that pull requests may read."""
        return not self.cron

    @property
    def deploys(self) -> bool:
        return self.publish and self.pages

    @property
    def minutes(self) -> int:
        return self.job_minutes or JOB_MINUTES[self.service]

    @property
    def check_minutes(self) -> int:
        """When a shard stops its checks. The rest is for setting up and handing over the rows."""
        return self.minutes - max(10, self.minutes // 12)

    @property
    def runners(self) -> dict[str, str]:
        runners = dict(HOSTED[self.service])
        if self.emulate:
            runners["linux-aarch64"] = runners["linux-64"]
        runners |= self.chosen_runners
        return {
            lane: runners[lane] for lane in LANES if runners.get(lane, _NO_RUNNER) != _NO_RUNNER
        }


def _check_cron(text: str) -> None:
    if not re.fullmatch(r"([\w*/,-]+ ){4}[\w*/,-]+", text, re.ASCII):
        raise InputError(f"--schedule {text}: expected five fields, as in '{NIGHTLY}'")
    for (name, allowed), values in zip(_CRON_FIELDS.items(), text.split(), strict=True):
        # What follows a slash is a step.
        for number in re.findall(r"(?<![/\d])\d+", values):
            if int(number) not in allowed:
                raise InputError(
                    f"--schedule {text}: the {name} goes from {allowed[0]} to {allowed[-1]}"
                )
