"""What the index says of a matrix's versions, before anything is downloaded."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.errors import InputError, MachineError, suggest
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Indexes
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN
from compatrix.sources.protocol import Release, Source
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest


def in_range(releases: Sequence[Release], wanted: axes.Range, as_of: str | None) -> list[str]:
    """Final releases that were not yanked, oldest first, as exact axis values."""
    specifier = SpecifierSet(wanted.specifier)
    chosen: dict[object, Version] = {}
    for release in releases:
        late = as_of and release.published and release.published > axes.cutoff(as_of)
        version = Version(release.version.public)
        fits = specifier.contains(version, prereleases=bool(specifier.prereleases))
        if fits and not (release.yanked or late):
            chosen[(version.major, version.minor) if wanted.each == "minor" else version] = version
    return [axes.exact(version) for version in chosen.values()]


class Versions:
    def __init__(
        self, matrix: Matrix, source: Callable[[str, str], Source], out: Path, *, refresh: bool
    ) -> None:
        self._matrix, self._source, self._refresh = matrix, source, refresh
        self._folder = out / "locks" / "ranges"

    def of_range(self, source: str, name: str, wanted: axes.Range, *, keep: bool) -> list[str]:
        """Kept beside the locks, so that a new release joins only at `--refresh`."""
        matrix = self._matrix
        # A range stands beside an environment only under `run --env`, which has one file.
        env = next(iter(matrix.environments), "")
        key = digest(source, name, wanted, matrix.as_of, matrix.indexes)
        if env or matrix.environment.indexes != Indexes():
            key = digest(key, env, repr(matrix.environment.indexes))
        path = self._folder / f"{key}.json"
        try:
            if not self._refresh:
                return [str(Version(text)) for text in json.loads(path.read_bytes())["versions"]]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        releases = self._source(source, env).releases(name)
        found = in_range(releases, wanted, matrix.as_of)
        if not found and len(matrix.axes["source"].values) == 1:
            raise self._never_released(name, wanted.specifier or "*", releases)
        if keep:
            write_atomic(path, json.dumps({"schema": 1, "package": name, "versions": found}))
        return found

    def require_released(self, cells: Sequence[Cell]) -> None:
        """A version that no source ever had is a slip, not a finding."""
        sources = sorted({cell.axes["source"] for cell in cells}, reverse=True)
        for env, name, value in self._unlocked_pins(cells):
            specifier = SpecifierSet(axes.as_specifier(value))
            seen: list[Release] = []
            # A channel can lack what was released, so PyPI has a say too.
            for source in dict.fromkeys([*sources, "pypi"]):
                try:
                    seen += self._source(source, env).releases(name)
                except MachineError:
                    # The solve will meet the same fault, and record it for each cell.
                    return
                if any(specifier.contains(r.version, prereleases=True) for r in seen):
                    break
            else:
                if not self._may_come_from_elsewhere(value, cells):
                    raise self._never_released(name, value, seen)

    def _unlocked_pins(self, cells: Sequence[Cell]) -> list[tuple[str, str, str]]:
        """Each cell's environment, package and value, unless a lock has the files of that."""
        pins: dict[tuple[str, str, str], None] = {}
        for cell in cells:
            env = cell.axes.get(axes.ENV_AXIS, "")
            locked = set()
            for one in self._matrix.environments[env].packages if env else ():
                if one.files or one.conda:
                    locked.add((one.name, axes.exact(one.version)))
            for name, value in cell.pins.items():
                if (name, value) not in locked:
                    pins[env, name, value] = None
        return list(pins)

    def _may_come_from_elsewhere(self, value: str, cells: Sequence[Cell]) -> bool:
        cuda = any(cell.axes["cuda"] != "default" for cell in cells)
        return bool(self._matrix.recipes) or (cuda and "+" in value)

    def _never_released(self, name: str, value: str, releases: Sequence[Release]) -> InputError:
        axis = self._matrix.axes.get(name)
        where = axis.where if axis else ": ".join(map(str, filter(None, (self._matrix.file, name))))
        if not releases:
            hint = suggest(
                name, [*WELL_KNOWN.values(), *axes.FIXED], "check its name, or add its index"
            )
            return InputError(f"{where}: the index has no package named {name!r}; {hint}")
        known = sorted({release.version for release in releases})
        try:
            position = sum(version < Version(value) for version in known)
        except ValueError:
            position = len(known)
        nearest = ", ".join(map(str, known[max(0, position - 2) : position + 2]))
        text = f"{where}: {name} {value} was never released; the nearest are {nearest}"
        if "+" in value:
            text += ". A build with a label may be on an index of its own"
        elif self._matrix.indexes:
            text += ". A name comes from the first index that has it (see UV_INDEX_STRATEGY)"
        return InputError(text)
