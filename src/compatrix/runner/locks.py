"""Locks, stored one file a cell and solved only when missing or out of date."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, Source
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest
from compatrix.system.redact import without_credentials

FORMAT = 1


def lock_path(out: Path, cell: str) -> Path:
    return out / "locks" / f"{cell}.json"


def read_lock_file(path: Path) -> dict[str, Any] | None:
    """None for a file that is missing or damaged. A newer format is an error."""
    try:
        data: dict[str, Any] = json.loads(path.read_bytes())
        if data["schema"] > FORMAT:
            raise InputError(
                f"{path}: lock format {data['schema']} is newer than this compatrix reads "
                f"({FORMAT}); upgrade compatrix"
            )
        return data if data["checksum"] == digest(data["base"], data["extensions"]) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


class CellLocks:
    """A cell's own lock, and its extension for each set of needs."""

    def __init__(
        self, cell: Cell, matrix: Matrix, source: Source, out: Path, *, refresh: bool
    ) -> None:
        self._cell, self._source = cell, source
        self._path = lock_path(out, cell.id)
        self._mutex = threading.RLock()
        self._locks: dict[str, Lock] = {}
        key = digest(
            matrix.packages,
            [(project.hash, project.extras, project.path) for project in matrix.projects],
            [without_credentials(place) for place in matrix.indexes],
            matrix.as_of,
            [(patch.name, patch.conditions, patch.actions) for patch in matrix.patches],
            matrix.relax,
            source.settings(cell),
        )
        stored = read_lock_file(self._path)
        if refresh or not stored or stored.get("key") != key:
            stored = {"schema": FORMAT, "key": key, "axes": cell.axes, "base": None}
        self._data: dict[str, Any] = {"extensions": {}, **stored}

    @property
    def stored(self) -> bool:
        return self._data["base"] is not None

    def base(self) -> Lock:
        with self._mutex:
            if "" not in self._locks:
                if not self.stored:
                    self._data["base"] = _outcome(lambda: self._source.solve(self._cell))
                    self._save()
                self._locks[""] = _lock(self._data["base"])
            return self._locks[""]

    def extended(self, needs: Sequence[str]) -> Lock:
        base = self.base()
        missing = [need for need in needs if not _satisfied(need, base)]
        name = "\n".join(missing)
        with self._mutex:
            if name not in self._locks:
                if name not in self._data["extensions"]:
                    self._data["extensions"][name] = _outcome(lambda: self._added(base, missing))
                    self._save()
                added = _lock(self._data["extensions"][name])
                self._locks[name] = replace(added, artifacts=(*base.artifacts, *added.artifacts))
            return self._locks[name]

    def _added(self, base: Lock, needs: Sequence[str]) -> Lock:
        whole = self._source.extend(self._cell, base, needs)
        added = tuple(artifact for artifact in whole.artifacts if artifact.name not in base.by_name)
        return replace(whole, artifacts=added)

    def _save(self) -> None:
        self._data["checksum"] = digest(self._data["base"], self._data["extensions"])
        write_atomic(self._path, json.dumps(self._data, indent=1) + "\n")


def _outcome(solve: Callable[[], Lock]) -> dict[str, Any]:
    try:
        return {"lock": solve().as_dict()}
    except Refused as refused:
        if refused.outcome == "not-run":
            # That holds for this machine only, and locks travel.
            raise
        texts = (refused.outcome, refused.cause, refused.log[-200_000:], refused.stage)
        return {"refused": [without_credentials(text) for text in texts]}


def _lock(outcome: dict[str, Any]) -> Lock:
    if "refused" in outcome:
        raise Refused(*outcome["refused"])
    return Lock.from_dict(outcome["lock"])


def _satisfied(need: str, lock: Lock) -> bool:
    if need in lock.by_name:
        return True
    requirement = Requirement(need)
    version = lock.versions.get(requirement.name)
    simple = not (requirement.extras or requirement.url)
    return bool(simple and version and requirement.specifier.contains(version, prereleases=True))
