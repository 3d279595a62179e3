"""What a published release declares about one dependency, before any patch."""

from dataclasses import dataclass, field

from packaging.version import Version

from compatrix.answers.declared import conda_name
from compatrix.envs.resolver import Resolver
from compatrix.model.axes import PLATFORMS
from compatrix.model.conda_names import pypi_name, spec_name
from compatrix.model.names import package_name
from compatrix.sources import distinfo
from compatrix.sources.conda.source import CondaForge
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.patching import Dependency
from compatrix.sources.pypi.index import by_version
from compatrix.sources.pypi.source import PyPI
from compatrix.sources.pypi.tags import wheel_for


@dataclass(frozen=True)
class Declaration:
    #: The package's name and version, as a patch has to spell them.
    name: str
    version: str
    is_wheel: bool
    #: In conda's form, from all of its builds or for all platforms.
    lines: list[str]
    #: Those of them that bind in the lock.
    in_force: list[str]
    #: Those of each conda build for the lock's platform, by its file.
    builds: dict[str, list[str]] = field(default_factory=dict)


def is_published(artifact: Artifact) -> bool:
    """Not a folder, a URL or a recipe's build, whose pin its owner edits."""
    return not artifact.url and "variant" not in artifact.record


class Published:
    """Reads the channels and the indexes of a matrix."""

    def __init__(self, resolver: Resolver, dependency: str) -> None:
        self._resolver, self._dependency = resolver, dependency

    def declaration(self, lock: Lock, package: str) -> Declaration:
        artifact = lock.by_name[package]
        if artifact.origin == "conda":
            return self._of_conda_package(artifact, lock)
        return self._of_wheel(artifact, lock)

    def _of_conda_package(self, artifact: Artifact, lock: Lock) -> Declaration:
        own, source = artifact.record["package"], self._resolver.source("conda-forge", lock.env)
        assert isinstance(source, CondaForge)
        lines, builds = set(), {}
        for platform in PLATFORMS:
            for build in source.channels.builds(own["name"], platform):
                if build.version != artifact.version:
                    continue
                found = [s for s in build.depends if pypi_name(spec_name(s)) == self._dependency]
                lines.update(found)
                if platform == lock.platform:
                    builds[f"{build.subdir}/{build.file}"] = found
        in_force = builds.get(f"{own['subdir']}/{own['file']}", [])
        return Declaration(own["name"], artifact.version, False, sorted(lines), in_force, builds)

    def _of_wheel(self, artifact: Artifact, lock: Lock) -> Declaration:
        source = self._resolver.source("pypi", lock.env)
        assert isinstance(source, PyPI)
        version, index = Version(artifact.version), source.index
        releases = by_version(index.files(artifact.name))
        files = releases.get(version) or releases.get(Version(version.public), [])
        wheel = wheel_for(files, lock.platform, lock.python)
        if wheel:
            declared = distinfo.dependencies(index.metadata(wheel))
        else:
            # It was built from its source, so only the installed package can tell.
            manifests = self._resolver.manifests(lock)
            assert manifests is not None
            declared = [Dependency.from_pep508(one) for one in manifests[artifact.name].requires]
        lines, in_force = set(), set()
        for one in declared:
            if one.name == self._dependency:
                line = _upstream_name(one.name) + one.text.removeprefix(one.name)
                lines.add(line)
                if one.applies(lock.platform, lock.python):
                    in_force.add(line)
        name = _upstream_name(artifact.name)
        return Declaration(name, version.public, True, sorted(lines), sorted(in_force))


def _upstream_name(name: str) -> str:
    """conda's name, where a patch that has it still matches the wheel."""
    spelling = conda_name(name)
    if package_name(spelling) == name:
        return spelling
    return name
