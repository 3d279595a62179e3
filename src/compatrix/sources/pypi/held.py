"""The packages of the user's environment that a cell keeps, as the very files that it names."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import PYPI, Environment, Locked, LockedFile
from compatrix.model.markers import applies
from compatrix.model.outcome import Outcome
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.builds import FAMILY
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.solver import Problem, with_hash
from compatrix.sources.pypi.tags import facts_of, installable
from compatrix.system.files import read_pyproject
from compatrix.system.hashing import file_digest
from compatrix.system.urls import found_url, path_of, usable_url


@dataclass(frozen=True)
class Held:
    """An environment without the packages that a cell's axes move."""

    packages: Mapping[str, Locked]
    spare: Mapping[str, Locked]
    #: The spare packages that the lock has more than once, in extras that exclude each other.
    undecided: Collection[str]
    absent: Collection[str]
    #: The packages to which an axis gives a version.
    moved: Collection[str]
    #: The environment's packages that the matrix takes from a folder instead.
    replaced: Collection[str]
    #: All that the matrix takes from a folder.
    local: Collection[str]
    index: Index
    platform: str
    python: str

    @classmethod
    def of(
        cls, environment: Environment, cell: Cell, index: Index, replaced: Collection[str] = ()
    ) -> "Held":
        """`replaced` names the packages that the matrix takes from a folder."""
        platform, python = cell.axes["platform"], cell.axes["python"]

        def kept(every: Iterable[Locked]) -> list[Locked]:
            found = []
            for locked in every:
                is_free = locked.name in replaced or locked.conda or _is_moved(locked, cell)
                if applies(locked.marker, platform, python) and not is_free:
                    found.append(locked)
            return found

        packages = {locked.name: locked for locked in kept(environment.packages)}
        spare: dict[str, Locked] = {}
        undecided = set()
        for locked in kept(environment.spare):
            if locked.name not in packages and spare.setdefault(locked.name, locked) != locked:
                undecided.add(locked.name)
        absent = set(environment.absent) - {*replaced, *packages}
        moved = set(filter(cell.moves, cell.pins))
        gone = {locked.name for locked in environment.packages}.intersection(replaced)
        return cls(
            packages, spare, undecided, absent, moved, gone, replaced, index, platform, python
        )

    def artifacts(self) -> list[Artifact]:
        """Those of `packages` whose files the lock names, so that no solver has to find them."""
        self._list_homes(self.packages.values())
        found = []
        for locked in self.packages.values():
            artifact = self._artifact(locked)
            if artifact:
                found.append(artifact)
        return found

    def holding(self, problem: Problem) -> Problem:
        """Wherever the solver needs one of these packages, it takes this one, and asks no index."""
        held = {artifact.name: artifact for artifact in self.artifacts()}
        self._list_homes(self.spare.values())
        constraints, overrides = [], []
        for name, locked in {**self.spare, **self.packages}.items():
            if name in self.spare and locked.is_folder:
                constraints.append(f"{name} @ {locked.url}")
                continue
            if name in self.spare:
                try:
                    held[name] = self._artifact(locked) or Artifact(name, locked.version, ())
                except Refused:
                    # Only a cell that needs it has to hear that it has no file here.
                    constraints.append(f"{name} @ {_location(locked, locked.files[0])}")
                    continue
            artifact = held.get(name)
            if not artifact or not (artifact.url or artifact.record.get("files")):
                # Without hashes to tell them apart, `==` would admit every local label.
                constraints.append(f"{name}{'==' if locked.hashes else '==='}{locked.version}")
            elif locked.is_folder and name in self.index.settings.unisolated:
                overrides.append(f"{name} @ {locked.url}")
            elif locked.is_folder:
                overrides.append(f"{name} @ {self._wheel(locked).as_uri()}")
            elif locked.url and name in self.packages:
                # Whatever depends on it may name another URL for it, such as a branch.
                overrides.append(f"{name} @ {_url_with_hash(artifact)}")
            else:
                constraints.append(f"{name} @ {_url_with_hash(artifact)}")
        for name in self.absent:
            constraints.append(f"{name} @ file:///{name}-is-not-on-this-machine")
        return replace(
            problem,
            held={name: artifact for name, artifact in held.items() if artifact.hashes},
            constraints=(*problem.constraints, *constraints),
            overrides=(*problem.overrides, *overrides),
            absent=frozenset(self.absent),
        )

    def narrowed(self, artifacts: Sequence[Artifact]) -> tuple[Artifact, ...]:
        """A solver's choices, with only the files whose hashes the environment admits."""
        found = []
        for artifact in artifacts:
            if artifact.name in self.undecided:
                raise InputError(
                    f"{artifact.name} is needed, and the lock has it in extras or groups that "
                    "exclude each other; choose one with --extra or --group"
                )
            locked = self.packages.get(artifact.name) or self.spare.get(artifact.name)
            if locked and locked.hashes and not artifact.url:
                admitted = locked.hashes.intersection(artifact.hashes) or locked.hashes
                artifact = replace(artifact, hashes=tuple(sorted(admitted)))
            if locked and locked.modules:
                artifact = replace(artifact, hashes=(*artifact.hashes, locked.modules))
            found.append(artifact)
        return tuple(found)

    def _artifact(self, locked: Locked) -> Artifact | None:
        """None where the lock gives only a version."""
        name = locked.name
        if locked.is_folder:
            version = self._version_of(locked)
            return Artifact(name, version, (f"tree:{locked.project.hash}",), url=locked.url)
        if locked.url:
            return Artifact(name, locked.version or "0", (_direct_hash(locked),), url=locked.url)
        if not any(file.name for file in locked.files):
            return None
        files = installable(locked.files, self.platform, self.python)
        if self.index.settings.wants_source(name):
            files = []
        files = files or [file for file in locked.files if not file.name.endswith(".whl")]
        if not files:
            place = f"{self.platform} with Python {self.python}"
            cause = f"{name}=={locked.version} is locked with no file for {place}"
            raise Refused(Outcome.UNAVAILABLE, cause)
        hashes = tuple(sorted(set(map(_hash, files))))
        record: dict[str, object] = {"size": max(f.size for f in files), "index": locked.index}
        record |= facts_of([file.name for file in files])
        if self._needs_listing(locked):
            files = self._located(locked, files)
        elif self._has_mirror(locked):
            files = []
        if files and all(file.url for file in files):
            record["files"] = list(map(asdict, files))
        return Artifact(name, locked.version, hashes, record=record)

    def _has_mirror(self, locked: Locked) -> bool:
        """Whether the user reaches PyPI's files by another index. Their hashes still hold."""
        return locked.index == PYPI and self.index.settings.pypi != PYPI

    def _needs_listing(self, locked: Locked) -> bool:
        """Whether it has an index of its own, which has to be asked where its files are."""
        if locked.name not in self.index.settings.homes or not locked.files:
            return False
        return self._has_mirror(locked) or not all(file.url for file in locked.files)

    def _list_homes(self, every: Iterable[Locked]) -> None:
        with ThreadPoolExecutor(8) as pool:
            # The index keeps each page, or its fault, for whoever asks next.
            for locked in filter(self._needs_listing, every):
                pool.submit(self.index.files, locked.name)

    def _located(self, locked: Locked, files: Sequence[LockedFile]) -> list[LockedFile]:
        urls = {file.name: file.url for file in self.index.files(locked.name)}
        found = []
        for file in files:
            if file.name in urls:
                found.append(replace(file, url=found_url(urls[file.name].partition("#")[0])))
        if not found:
            raise Refused(Outcome.UNAVAILABLE, f"{locked.index} does not have {files[0].name}")
        return found

    def _version_of(self, folder: Locked) -> str:
        """One that is built beside the other packages cannot be built before they are there."""
        if folder.name in self.index.settings.unisolated:
            table = read_pyproject(folder.project.path).get("project", {})
            return str(table.get("version", "0"))
        return self._wheel(folder).name.split("-")[1]

    def _wheel(self, locked: Locked) -> Path:
        return wheel_of(locked.project, self.python, self.index.settings, self.platform)


def _is_moved(locked: Locked, cell: Cell) -> bool:
    """Whether an axis puts another release, or another build, in its place."""
    if locked.url:
        return cell.moves(locked.name)
    if cell.axes["cuda"] != "default" and locked.name in FAMILY:
        return True
    value = cell.pins.get(locked.name, "auto")
    return value not in ("auto", axes.exact(locked.version))


def _direct_hash(locked: Locked) -> str:
    address = locked.url.partition("#")[0]
    if address.startswith("git+"):
        return f"git:{address.rpartition('@')[2]}"
    return _hash(LockedFile(address.rpartition("/")[2], address, min(locked.hashes, default="")))


def _hash(file: LockedFile) -> str:
    if not file.hash and file.url.startswith("file:") and path_of(file.url).is_file():
        return f"sha256:{file_digest(path_of(file.url))}"
    # Two indexes may each have a file of this name.
    return file.hash or f"file:{file.url or file.name}"


def _location(locked: Locked, file: LockedFile) -> str:
    return usable_url(file.url or f"{locked.index}/{locked.name}/{file.name}")


def _url_with_hash(artifact: Artifact) -> str:
    if artifact.url:
        return usable_url(with_hash(artifact.url, artifact.hashes[0]))
    first = artifact.record["files"][0]
    return usable_url(with_hash(first["url"], first["hash"]))
