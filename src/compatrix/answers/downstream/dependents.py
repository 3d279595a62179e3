"""Who is asked: the packages that the channels list, and those that the user names."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.downstream.change import Change
from compatrix.answers.downstream.identity import project_of
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.answers.releases import every_release, releases_in
from compatrix.answers.session import Session
from compatrix.answers.stacks import can_be_axis
from compatrix.config.nodes import wrap
from compatrix.config.paths import is_path, read_project
from compatrix.errors import InputError, MachineError
from compatrix.model.axes import exact
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name, pypi_project, spec_name
from compatrix.model.environment import Project
from compatrix.model.names import package_name
from compatrix.results.sweeps import Reach
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.specs import is_for_python
from compatrix.system import cache, processes
from compatrix.system.hashing import digest
from compatrix.system.output import last_line
from compatrix.system.redact import without_credentials
from compatrix.system.urls import usable_url

_GIT = re.compile(r"git\+|git@|(git|ssh)://|\w+://.*\.git(@|$)|https://(github|gitlab)\.com/")


@dataclass(frozen=True)
class Dependent:
    #: For a folder or a repository, the argument, until a build has told its name.
    name: str
    #: The newest first. None for every release that the index has.
    versions: tuple[str, ...] | None = None
    extras: tuple[str, ...] = ()
    project: Project | None = None
    #: A repository, which is cloned once the user has agreed.
    git: str = ""

    def releases(self, session: Session, cell: Cell) -> tuple[str, ...]:
        if self.versions is not None:
            return self.versions
        return _published(session, cell, self.name, SpecifierSet())


def named(session: Session, base: Cell, text: str) -> Dependent:
    """An argument of `--dependent`. Nothing of it runs yet."""
    node = wrap(text, "--dependent")
    url = re.sub(r"^[\w.-]+ *@ *(?=git\+)", "", text)
    is_folder = is_path(node) or (Path(text) / "pyproject.toml").exists()
    if _GIT.match(url) or is_folder:
        if base.axes["source"] != "pypi":
            raise node.error(f"{text} is built as a wheel, which needs `--axis source=pypi`")
        if _GIT.match(url):
            return Dependent(without_credentials(text), git=url.removeprefix("git+"))
        return Dependent(text, project=read_project(node, Path.cwd()))
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise node.error(f"{text!r} is no requirement, folder or git URL") from None
    if requirement.url or requirement.marker:
        raise node.error(f"{text}: expected a name with extras and versions, or git+URL")
    name = package_name(requirement.name)
    versions = _published(session, base, name, requirement.specifier)
    if not versions:
        raise node.error(f"{text} matches no release")
    return Dependent(name, versions, tuple(sorted(requirement.extras)))


def _published(session: Session, cell: Cell, name: str, wanted: SpecifierSet) -> tuple[str, ...]:
    """A yanked release or a pre-release counts only where nothing else matches."""
    final = set(map(Version, releases_in(session, cell, name)))
    every = [Version(release.version.public) for release in every_release(session, cell, name)]
    matching = list(dict.fromkeys(wanted.filter(every, prereleases=True)))
    chosen = [version for version in matching if version in final] or matching
    return tuple(map(str, reversed(chosen)))


def cloned(dependent: Dependent) -> Dependent:
    """With the repository's folder, at the commit that its URL names now."""
    address, _, fragment = dependent.git.partition("#")
    found = re.fullmatch(r"(.*?[^:/]/.*?|[^/]*)(?:@([^@:]+))?", address)
    assert found is not None
    folder = cache.folder("repositories", digest(address))
    commands = (
        ["init", "-q"],
        ["fetch", "-q", "--tags", "--force", "--", usable_url(found[1]), found[2] or "HEAD"],
        ["checkout", "-q", "--force", "FETCH_HEAD"],
    )
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    with cache.locked(f"repository-{folder.name}"):
        for words in commands:
            finished = processes.run(["git", *words], env=variables, cwd=folder)
            if finished.code != 0:
                cause = f"cannot clone {dependent.name}: {last_line(finished.output)}"
                raise MachineError(without_credentials(cause))
    inside = folder / fragment.partition("subdirectory=")[2].partition("&")[0]
    if not any((inside / name).exists() for name in ("pyproject.toml", "setup.py")):
        raise InputError(f"--dependent {dependent.name} has no pyproject.toml or setup.py")
    return replace(dependent, project=read_project(wrap(str(inside), "--dependent"), inside))


def from_channels(trials: SweepTrials, change: Change, limit: int) -> tuple[list[Dependent], Reach]:
    """The first `limit` that can be tested, of those that the channels list."""
    axes, name = change.base.axes, change.patched or change.name
    channels = trials.channels
    builds = _dependents_of(channels, channels.conda_name(name, axes["platform"]), axes["platform"])
    taken: dict[str, Dependent] = {}
    passed_over = defaultdict(list)
    if change.patched:
        taken[name] = Dependent(name, (axes[name],))
    for conda_name, every in builds.items():
        if len(taken) >= limit:
            break
        found = _dependent(trials, axes["source"], axes["python"], every)
        if isinstance(found, str):
            passed_over[found].append(conda_name)
        elif found.name in taken or found.name == change.name:
            passed_over["they are a part of another project here"].append(conda_name)
        else:
            taken[found.name] = found
    count = len(taken) - bool(change.patched)
    reach = Reach(of=name, listed=len(builds), taken=count, passed_over=dict(passed_over))
    return list(taken.values()), reach


def _dependents_of(channels: Channels, name: str, platform: str) -> dict[str, list[Package]]:
    """The builds that depend on `name`, by their package. The most depended-on is first."""
    users: dict[str, set[str]] = defaultdict(set)
    builds: dict[str, list[Package]] = defaultdict(list)
    names: dict[str, str] = {}
    for record in channels.every_record(platform):
        own = record.name.normalized
        for spec in record.depends:
            if spec not in names:
                names[spec] = spec_name(spec)
            users[names[spec]].add(own)
            if names[spec] == name and own != name:
                builds[own].append(channels.package(record))
    return {own: builds[own] for own in sorted(builds, key=lambda own: (-len(users[own]), own))}


def _dependent(
    trials: SweepTrials, source: str, python: str, builds: list[Package]
) -> Dependent | str:
    """Or else why it cannot be tested."""
    builds = sorted(builds, key=lambda build: (build.order, build.timestamp), reverse=True)
    if not pypi_project(builds[0].as_dict()):
        return "they are no Python packages"
    if source == "pypi":
        project = project_of(builds[0], trials.channels, trials.index)
        return Dependent(project) if project else "nothing shows that the index has their project"
    name, versions = pypi_name(builds[0].name), {}
    fitting = [build for build in builds if is_for_python(build, python)]
    for build in fitting:
        if can_be_axis(name, build.version) and not Version(build.version).is_prerelease:
            versions[exact(build.version)] = build.version
    if not fitting:
        return f"no build that needs it is for Python {python}"
    if not versions:
        return "they have no final release that an axis can name"
    return Dependent(name, tuple(versions.values()))
