"""The checks that a dependent offers: its imports, its package's tests and its test suite."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from compatrix.answers.downstream.identity import project_of
from compatrix.answers.downstream.modules import Modules
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.config.projects.python import describe_folder
from compatrix.errors import InputError, MachineError
from compatrix.model.case import Case, Header
from compatrix.model.check import Check
from compatrix.model.environment import Project
from compatrix.model.names import requirement_name
from compatrix.routes.downstream import IMPORT, LINKS, PACKAGE_TESTS, TEST_SUITE
from compatrix.sources.conda.packages import Package
from compatrix.sources.lock import Lock
from compatrix.sources.pypi.index import File
from compatrix.system import cache
from compatrix.system.hashing import digest
from compatrix.system.urls import path_of

#: The cheapest first.
KINDS = (IMPORT.name, PACKAGE_TESTS.name, TEST_SUITE.name)
_LEAST_IMPORT_SECONDS = 30.0


def kind_of(check: Check) -> str:
    return IMPORT.name if check.route == LINKS else check.route.name


def top_modules(check: Check) -> Sequence[str]:
    """Of a check of imports."""
    return check.case.argv[2 : check.case.argv.index("--")]


class NoEvidence(Exception):
    """The dependent has none of this kind. The message says why, unless that is plain."""


@dataclass(frozen=True)
class TimeLimits:
    test: float = 60.0
    suite: float = 600.0


@dataclass(frozen=True)
class Evidence:
    """Makes the checks of one dependent, from the lock of its old side."""

    trials: SweepTrials
    name: str
    #: The package that it depends on.
    package: str
    lock: Lock
    project: Project | None
    limits: TimeLimits

    def check(self, kind: str) -> Check:
        if kind == IMPORT.name:
            return self._imports()
        if kind == PACKAGE_TESTS.name:
            return self._package_tests()
        return self._suite()

    def links(self, changed: Collection[str]) -> Check | None:
        """Only for a dependent whose binaries need those of a package that has changed."""
        others = [name for name in changed if name in self.lock.by_name]
        if not self.trials.links_to(self.lock, self.name, others):
            return None
        return Check(self._case([self.name], self.limits.test), {}, LINKS)

    def _imports(self) -> Check:
        modules = self._modules()
        if not modules.top:
            raise NoEvidence("it installs no module to import")
        seconds = max(self.limits.test, _LEAST_IMPORT_SECONDS)
        watched = ",".join(self.trials.manifests(self.lock)[self.package].modules)
        words = [f"{seconds:g}", watched, *modules.top, "--", *modules.inner]
        return Check(self._case(words, 10 * seconds), {}, IMPORT)

    def _modules(self) -> Modules:
        """A metapackage has those of its namesakes, as dask has those of dask-core."""
        found = self.trials.modules(self.lock, self.name, self.package)
        if found.top:
            return found
        for name, version in self.lock.versions.items():
            is_namesake = self.name in name and name not in (self.name, self.package)
            if is_namesake and version == self.lock.versions[self.name]:
                part = self.trials.modules(self.lock, name, self.package)
                found = Modules([*found.top, *part.top], [*found.inner, *part.inner])
        return found

    def _package_tests(self) -> Check:
        if self.lock.by_name[self.name].origin != "conda":
            raise NoEvidence
        return Check(self._case([self.name], self.limits.suite), {}, PACKAGE_TESTS)

    def _suite(self) -> Check:
        if not self._modules().top:
            # Whatever passed would have run on the source, and not on what is installed.
            raise NoEvidence
        folder, checksum = self._source()
        own = self.trials.manifests(self.lock)[self.name]
        # The installed package has the answer, so no build of the folder has to give it.
        lines = [f"Name: {self.name}", *(f"Requires-Dist: {text}" for text in own.requires)]
        try:
            commands = describe_folder(folder, lambda *_: "\n".join(lines)).tests
        except InputError as error:
            cause = str(error).replace(f"{folder}/", "")
            raise NoEvidence(f"its source could not be read: {cause}") from None
        if not commands:
            raise NoEvidence("its source has no tests")
        words = [*commands[0].words]
        for module in self._modules().top:
            words += ["--module", module]
        words += ["--test-timeout", f"{self.limits.test:g}"]
        words += ["--suite-timeout", f"{self.limits.suite:g}"]
        # A URL would install what no index or channel lists.
        needs = [text for text in commands[0].needs if "://" not in text]
        needs = [text for text in needs if requirement_name(text) != self.name]
        seconds = self.limits.suite + 4 * max(self.limits.test, _LEAST_IMPORT_SECONDS)
        case = self._case(words, seconds, folder, ("pytest", *needs), checksum)
        return Check(case, {}, TEST_SUITE)

    def _source(self) -> tuple[Path, str]:
        """The folder of its source, and a hash of that."""
        if self.project and self.project.path.is_dir():
            return self.project.path, self.project.hash
        if self.project:
            path = self.project.path
            if path.suffix == ".whl":
                raise NoEvidence
            return _unpacked(path.name, path.read_bytes()), self.project.hash
        artifact, name = self.lock.by_name[self.name], self.name
        if artifact.origin == "conda":
            package = Package.from_dict(artifact.record["package"])
            name = project_of(package, self.trials.channels, self.trials.index) or ""
            if not name:
                raise NoEvidence("nothing shows that the index has its source distribution")
        for file in self.trials.index.files(name):
            if file.version == Version(artifact.version) and not file.name.endswith(".whl"):
                folder = _unpacked(file.name, self._download(file))
                return folder, folder.parent.name
        raise NoEvidence("it has no source distribution")

    def _download(self, file: File) -> bytes:
        if file.url.startswith("file:"):
            return path_of(file.url.partition("#")[0]).read_bytes()
        data = self.trials.index.client.get(file.url, {"Accept-Encoding": "identity"}).content
        if file.sha256 and hashlib.sha256(data).hexdigest() != file.sha256:
            raise MachineError(f"{file.name} does not have the hash that its index gives")
        return data

    def _case(
        self,
        words: Sequence[str],
        seconds: float,
        folder: Path = Path(os.devnull),
        needs: tuple[str, ...] = (),
        checksum: str = "",
    ) -> Case:
        header = Header(timeout=seconds, self_contained=True, parallel=True)
        key = digest(words, seconds, checksum)
        return Case(self.name, "command", folder, header, needs, hash=key, argv=tuple(words))


def _unpacked(name: str, data: bytes) -> Path:
    """The top folder of a source distribution, in the cache."""
    key = hashlib.sha256(data).hexdigest()[:20]
    folder = cache.folder("sources") / key
    with cache.locked(f"source-{key}"), cache.scratch() as scratch:
        if not folder.exists():
            (scratch / "archive").write_bytes(data)
            try:
                if name.endswith(".zip"):
                    shutil.unpack_archive(scratch / "archive", scratch / "files", "zip")
                else:
                    with tarfile.open(scratch / "archive") as archive:
                        archive.extractall(scratch / "files", filter="data")
                (scratch / "files").rename(folder)
            except (tarfile.TarError, shutil.ReadError, EOFError, FileNotFoundError) as error:
                raise NoEvidence(f"{name} could not be unpacked: {error}") from None
    inside = [path for path in folder.iterdir() if path.is_dir()]
    if len(inside) != 1:
        raise NoEvidence(f"{name} does not hold one folder")
    return inside[0]
