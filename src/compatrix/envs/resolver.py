"""From a matrix to its cells, from a cell to its locks, and from a lock to an environment."""

import copy
import functools
import threading
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.envs import disk
from compatrix.envs.checking import pip_check
from compatrix.envs.environments import Environments
from compatrix.envs.locks import CellLocks, LockFile
from compatrix.envs.manifests import Manifest
from compatrix.envs.versions import Versions
from compatrix.model.axes import ENV_AXIS
from compatrix.model.cell import Cell
from compatrix.model.expand import expand, expand_makers
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN
from compatrix.sources.existing.source import NAME as EXISTING
from compatrix.sources.existing.source import Existing
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Environment, Source
from compatrix.sources.registry import open_source


class Resolver:
    """Owns a matrix's sources, lock files and installed environments. Threads may share it."""

    def __init__(
        self,
        matrix: Matrix,
        out: Path,
        *,
        refresh: bool = False,
        existing: Existing | None = None,
        presolved: Mapping[str, LockFile] | None = None,
    ) -> None:
        """`existing` is the only cell, if given. `presolved` holds locks to use, by cell."""
        self.matrix = matrix
        self.out = out
        self.environments = Environments()
        self.versions = Versions(matrix, self.source, out, refresh=refresh)
        self._refresh = refresh
        self._existing = existing
        self._presolved = presolved or {}
        self._sources: dict[tuple[str, str], Source] = {}
        self._mutex = threading.Lock()
        # A cell's locks are dropped when its work is done, as there may be very many cells.
        self._locks = weakref.WeakValueDictionary[Cell, CellLocks]()
        # But not those that other cells use too, or that would be solved anew a second time.
        self._held: dict[Cell, CellLocks] = {}
        if existing:
            self._sources[EXISTING, ""] = existing
            self.environments.adopt(existing.lock, existing.env)
        elif matrix.made_with and not matrix.makers:
            makers = expand_makers(matrix, functools.partial(self.versions.of_range, keep=True))
            self.matrix = replace(matrix, makers=tuple(makers))

    def with_environments(self, environments: Environments) -> "Resolver":
        """One that shares the sources and the locks, and installs elsewhere."""
        other = copy.copy(self)
        other.environments = environments
        return other

    def source(self, name: str, env: str = "") -> Source:
        """`env` is a cell's value of that axis, as each environment has its own indexes."""
        with self._mutex:
            if (name, env) not in self._sources:
                source = open_source(name, self._within(env), refresh=self._refresh)
                self._sources[name, env] = source
            return self._sources[name, env]

    def source_of(self, cell: Cell) -> Source:
        return self.source(cell.axes["source"], cell.axes.get(ENV_AXIS, ""))

    def _within(self, env: str) -> Matrix:
        return self.matrix.within(env) if env else self.matrix

    def cells(self, *, keep: bool = True) -> list[Cell]:
        """The matrix's cells. `keep` stores what its ranges expand to."""
        if self._existing:
            return [self._existing.cell]
        cells = expand(self.matrix, functools.partial(self.versions.of_range, keep=keep))
        if not self.matrix.recipes:
            return cells
        # Only a recipe needs these, which are slow to import.
        from compatrix.sources.conda.recipe_cells import with_variants
        from compatrix.sources.conda.source import CondaForge

        source = self.source("conda-forge")
        assert isinstance(source, CondaForge)
        return with_variants(source, self.matrix, cells)

    def require_released(self, cells: Sequence[Cell]) -> None:
        """Raise InputError for a version that was never released."""
        if self._existing:
            return
        seen: set[tuple[str, str]] = set()
        unsolved = []
        for cell in (*cells, *self.matrix.makers):
            if not seen.issuperset(cell.pins.items()):
                seen.update(cell.pins.items())
                if not self.locks(cell).stored:
                    unsolved.append(cell)
        self.versions.require_released(unsolved)

    def locks(self, cell: Cell) -> CellLocks:
        """Threads that work on one cell at the same time get the same object."""
        source, matrix = self.source_of(cell), self._within(cell.axes.get(ENV_AXIS, ""))
        with self._mutex:
            locks = self._locks.get(cell)
            if locks is None:
                given = self._presolved.get(cell.id)
                locks = CellLocks(cell, matrix, source, self.out, self._refresh, given)
                self._locks[cell] = locks
                if self._refresh or cell in self.matrix.makers:
                    self._held[cell] = locks
            return locks

    def lock(self, cell: Cell, needs: Sequence[str]) -> Lock:
        return self.locks(cell).extended(needs)

    def install(self, lock: Lock) -> Environment:
        return self.environments.get(self.source(lock.source, lock.env), lock)

    def manifests(self, lock: Lock, *, install: bool = True) -> dict[str, Manifest] | None:
        """What each artifact holds, which is known only once it has been installed somewhere."""
        known = self.environments.manifests
        if install and not all(known.get(artifact) for artifact in lock.artifacts):
            self.install(lock)
        manifests = {}
        for artifact in lock.artifacts:
            manifest = known.get(artifact)
            if manifest is None:
                return None
            manifests[artifact.name] = manifest
        return manifests

    def modules(self, lock: Lock, name: str) -> Sequence[str]:
        """The modules that show whether a package imports."""
        if self._existing:
            return self._existing.modules(name)
        manifests = self.manifests(lock)
        if manifests:
            return manifests[name].modules
        return [module for module, package in WELL_KNOWN.items() if package == name]

    def clashes(self, lock: Lock) -> tuple[str | None, str]:
        """What `pip check` finds, and a log."""
        env = self.install(lock)
        if self._existing:
            return self._existing.clashes(), f"testing {env.python} as it is\n"
        return pip_check(env, self._within(lock.env))

    def make_room(self, budget: int, coming: Sequence[Cell]) -> None:
        disk.trim(budget, coming)
        self.environments.forget()
