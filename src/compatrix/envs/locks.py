"""Locks, stored one file a cell and solved only when missing or out of date."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from compatrix.errors import InputError
from compatrix.model.axes import ENV_AXIS
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.names import stands_for
from compatrix.model.outcome import Outcome
from compatrix.sources.lock import Lock, is_satisfied, lacks_url
from compatrix.sources.protocol import Refused, Source
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest
from compatrix.system.redact import without_logins, without_secrets
from compatrix.system.trees import project_digest
from compatrix.system.urls import path_of, usable_url

#: Format 2 added `removed`, and 3 `env` and the URLs of files, so an older file reads as it is.
FORMAT = 3
_MAX_LOG = 200_000
_log = logging.getLogger(__name__)


class Solution(msgspec.Struct, omit_defaults=True):
    """What one solve gave. An extension's lock has only the artifacts that it adds."""

    lock: Lock | None = None
    #: The names of artifacts of the base that an extension goes without.
    removed: tuple[str, ...] = ()
    #: In place of a lock: the outcome, cause, log and stage.
    refused: tuple[Outcome, str, str, str] | None = None

    def require_lock(self) -> Lock:
        if self.refused:
            raise Refused(*self.refused)
        assert self.lock is not None
        return self.lock


class LockFile(msgspec.Struct, kw_only=True):
    schema: int = FORMAT
    #: A hash of everything that the solves depended on, besides the cell.
    key: str
    axes: dict[str, str]
    base: Solution | None = None
    #: By the requirements that they add, one on each line.
    extensions: dict[str, Solution] = {}


def lock_path(out: Path, cell: str) -> Path:
    return out / "locks" / f"{cell}.json"


def read_lock_file(path: Path) -> LockFile | None:
    """None for a file that is missing or damaged. A newer format is an error."""
    try:
        data = msgspec.json.decode(path.read_bytes())
        if data["schema"] > FORMAT:
            raise InputError(
                f"{path}: lock format {data['schema']} is newer than this compatrix reads "
                f"({FORMAT}); upgrade compatrix"
            )
        if data["checksum"] != digest(data["base"], data["extensions"]):
            return None
        return msgspec.convert(data, LockFile)
    except (OSError, ValueError, KeyError, TypeError, msgspec.DecodeError):
        return None


def write_lock_file(path: Path, file: LockFile) -> None:
    data = msgspec.to_builtins(file)
    data["checksum"] = digest(data["base"], data["extensions"])
    write_atomic(path, msgspec.json.format(json.dumps({**data, "schema": FORMAT}), indent=1) + "\n")


class CellLocks:
    """A cell's own lock, and its extension for each set of needs."""

    def __init__(
        self,
        cell: Cell,
        matrix: Matrix,
        source: Source,
        out: Path,
        refresh: bool = False,
        presolved: LockFile | None = None,
    ) -> None:
        self._cell = cell
        self._source = source
        self._path = lock_path(out, cell.id)
        self._mutex = threading.RLock()
        self._base: Lock | None = None
        self._by_needs: dict[tuple[str, ...], Lock] = {}
        self._by_missing: dict[str, Lock] = {}
        self.file = presolved or self._read(matrix, refresh)

    @property
    def stored(self) -> bool:
        return self.file.base is not None

    def base(self) -> Lock:
        with self._mutex:
            if self.file.base is None:
                _log.debug("solving %s", self._cell.id)
                self.file.base = _solution(lambda: Solution(self._source.solve(self._cell)))
                write_lock_file(self._path, self.file)
            if self._base is None:
                lock = self.file.base.require_lock()
                self._base = replace(lock, env=self._cell.axes.get(ENV_AXIS, ""))
            return self._base

    def extended(self, needs: Sequence[str]) -> Lock:
        """The base lock, with what it lacks of these requirements."""
        needs = tuple(needs)
        if needs not in self._by_needs:
            base = self.base()
            missing = [need for need in needs if not _satisfied(need, base)]
            self._by_needs[needs] = self._with(base, missing) if missing else base
        return self._by_needs[needs]

    def _with(self, base: Lock, missing: Sequence[str]) -> Lock:
        name = "\n".join(missing)
        with self._mutex:
            if name not in self.file.extensions:
                _log.debug("adding %s to %s", ", ".join(missing), self._cell.id)
                self.file.extensions[name] = _solution(lambda: self._extend(base, missing))
                write_lock_file(self._path, self.file)
            if name not in self._by_missing:
                solution = self.file.extensions[name]
                added = solution.require_lock()
                kept = [one for one in base.artifacts if one.name not in solution.removed]
                artifacts = (*kept, *added.artifacts)
                self._by_missing[name] = replace(added, artifacts=artifacts, env=base.env)
            return self._by_missing[name]

    def _extend(self, base: Lock, needs: Sequence[str]) -> Solution:
        whole = self._source.extend(self._cell, base, needs)
        added = tuple(artifact for artifact in whole.artifacts if artifact.name not in base.by_name)
        removed = tuple(name for name in base.by_name if name not in whole.by_name)
        return Solution(replace(whole, artifacts=added), removed)

    def _read(self, matrix: Matrix, refresh: bool) -> LockFile:
        key, stored = _key(self._cell, matrix, self._source), read_lock_file(self._path)
        if not stored or stored.key != key or refresh or _has_old_folder(stored.base, matrix):
            return LockFile(key=key, axes=dict(self._cell.axes))
        if stored.schema == 1:
            _drop_doubtful_solves(stored)
        for needs, solution in list(stored.extensions.items()):
            if _has_old_folder(solution, matrix) or _swaps_a_url(stored, needs):
                del stored.extensions[needs]
        return stored


def _drop_doubtful_solves(file: LockFile) -> None:
    """Format 1 may hold an index's fault as a refusal, or a GPU build for another CUDA."""
    if file.base and file.base.refused:
        file.base = None
    for needs, solution in list(file.extensions.items()):
        if solution.refused or "onnxruntime-gpu" in needs:
            del file.extensions[needs]


def _swaps_a_url(file: LockFile, needs: str) -> bool:
    """An earlier version could meet a need by URL with another package of that name."""
    added = file.extensions[needs].lock
    if "@" not in needs or not (added and file.base and file.base.lock):
        return False
    whole = file.base.lock.joined(added, added.artifacts)
    return any(lacks_url(need, whole) for need in needs.split("\n"))


def _has_old_folder(solution: Solution | None, matrix: Matrix) -> bool:
    """The key cannot cover a folder that only a package's own metadata names."""
    if not solution or not solution.lock:
        return False
    in_key = {project.path.as_uri() for project in matrix.projects}
    in_key.update(locked.url for locked in matrix.environment.every_locked)
    for artifact in solution.lock.artifacts:
        if artifact.url.startswith("file:") and artifact.url not in in_key:
            folder = path_of(artifact.url)
            if folder.is_dir() and f"tree:{project_digest(folder)}" not in artifact.hashes:
                return True
    return False


def _key(cell: Cell, matrix: Matrix, source: Source) -> str:
    """A change to how this is worked out would have every user's locks solved again."""
    patches = [patch.for_wheels for patch in matrix.patches]
    key = digest(
        matrix.packages,
        [(project.hash, project.extras, project.path) for project in matrix.projects],
        [without_logins(usable_url(place)) for place in matrix.indexes],
        matrix.as_of,
        [(patch.name, patch.conditions, patch.actions) for patch in patches],
        matrix.relax,
        source.settings(cell),
    )
    if matrix.environment == Environment():
        return key
    every = (*matrix.environment.packages, *matrix.environment.spare)
    folders = [locked.project.hash for locked in every if locked.is_folder]
    return digest(key, repr(matrix.environment), folders)


def _solution(solve: Callable[[], Solution]) -> Solution:
    try:
        return solve()
    except Refused as refused:
        if refused.outcome == Outcome.NOT_RUN:
            # That holds for this machine only, and locks travel.
            raise
        cause = without_secrets(refused.cause)
        log = without_secrets(refused.log)[-_MAX_LOG:]
        return Solution(refused=(refused.outcome, cause, log, refused.stage))


def _satisfied(need: str, lock: Lock) -> bool:
    if need.startswith("onnxruntime-gpu"):
        # Only a solve can say whether it fits the cell's CUDA, and which libraries it lacks.
        return False
    return is_satisfied(need, lock) or any(stands_for(name, need) for name in lock.by_name)
