"""The sources of wheels that can change under an unchanged matrix."""

import secrets
import threading
from collections.abc import Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.config.environments.expanding import targets
from compatrix.errors import MachineError
from compatrix.model.environment import Project
from compatrix.model.markers import sources_for
from compatrix.model.matrix import Matrix
from compatrix.sources import fingerprints
from compatrix.sources.pypi.index import Index
from compatrix.system.files import read_pyproject
from compatrix.system.urls import path_of


class MovingSources:
    """Folders of wheels on this machine, and requirements by a URL that names no hash or commit.

    A lock is solved again when their fingerprints change. Each is taken once in a run.
    """

    def __init__(self, matrix: Matrix, index: Index) -> None:
        self._matrix, self._index = matrix, index
        self._mutex = threading.Lock()
        self._fingerprints: list[str] | None = None
        self._unreachable: dict[str, MachineError] = {}

    def fingerprints(self) -> list[str]:
        with self._mutex:
            if self._fingerprints is None:
                self._fingerprints = [*self._of_folders(), *self._of_urls()]
            return self._fingerprints

    def require_reachable(self, requirements: Iterable[str]) -> None:
        """uv could solve from its cache, and the lock would then vouch for an old file."""
        self.fingerprints()
        for url in _urls(requirements):
            if url in self._unreachable:
                raise self._unreachable[url]

    def _of_folders(self) -> Iterator[str]:
        settings = self._index.settings
        places = list(settings.links)
        for index in settings.indexes:
            # The main index may be a mirror of all of PyPI.
            is_main = index is settings.indexes[-1] and index.get("format") != "flat"
            if not is_main or str(path_of(index["url"])) in self._matrix.indexes:
                places.append(index["url"])
        for place in places:
            if place.startswith("file:"):
                yield fingerprints.of_wheel_folder(path_of(place))

    def _of_urls(self) -> Iterator[str]:
        requirements = list(self._matrix.packages)
        for case in self._matrix.cases:
            requirements += case.needs
        for project in self._matrix.projects:
            requirements += _dependencies(project)
        sources = self._matrix.environment.sources
        if sources:
            for platform, python in targets(self._matrix):
                for name, source in sources_for(sources, platform, python).items():
                    if source.url:
                        requirements.append(f"{name} @ {source.url}")
        for url in sorted(set(_urls(requirements))):
            try:
                fingerprint = fingerprints.of_requirement_url(url, self._index.client)
            except MachineError as error:
                self._unreachable[url] = error
                # It matches no stored lock, so the cell is solved, and meets the fault there.
                fingerprint = secrets.token_hex(8)
            if fingerprint:
                yield fingerprint


def _urls(requirements: Iterable[str]) -> Iterator[str]:
    for text in requirements:
        if "@" not in text:
            continue
        try:
            url = Requirement(text).url
        except InvalidRequirement:
            continue
        if url and "://" in url:
            yield url


def _dependencies(project: Project) -> list[str]:
    table = read_pyproject(project.path).get("project", {})
    listed = list(table.get("dependencies", []))
    for extra in project.extras.strip("[]").split(","):
        listed += table.get("optional-dependencies", {}).get(extra.strip(), [])
    return listed
