"""The `existing` source: one interpreter, in which nothing is ever installed."""

import functools
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement

from compatrix.binaries.names import is_library
from compatrix.errors import InputError, MachineError
from compatrix.model.axes import is_package
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.sources import distinfo
from compatrix.sources.existing import survey
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Environment, InstalledFile, Refused, Release, Unpacked
from compatrix.system import cache, processes
from compatrix.system.hashing import digest
from compatrix.system.limits import Limits
from compatrix.system.output import last_line

NAME = "existing"


class Owner(NamedTuple):
    name: str
    version: str
    site_packages: Path
    #: Relative to that. Only libraries that are still there, as images are often trimmed.
    files: list[str]


def for_existing_python(matrix: Matrix) -> Matrix:
    """The matrix without what would take an installation, and with the user's own packages."""
    return replace(
        matrix,
        patches=(),
        baseline={},
        made_with={},
        makers=(),
        env={"PYTHONNOUSERSITE": "", **matrix.env},
    )


class Existing:
    def __init__(self, python: Path, matrix: Matrix, chosen: Mapping[str, str]) -> None:
        """`chosen` holds the variables that checks get, which can change what imports."""
        # The environment is not ours, so not even bytecode is left in it.
        variables = {"PYTHONDONTWRITEBYTECODE": "1"}
        path = os.environ.get("PYTHONPATH")
        if path:
            folders = (os.path.abspath(folder) for folder in path.split(os.pathsep))
            variables["PYTHONPATH"] = os.pathsep.join(folders)
        self._survey = found = _survey(python, {**os.environ, **variables, **chosen})
        prefix, executable = Path(found["prefix"]), Path(found["executable"])
        variables["PATH"] = str(executable.parent)
        if (prefix / "conda-meta").is_dir():
            # conda's torch cannot compile without it.
            variables["CONDA_PREFIX"] = str(prefix)
        self.env = Environment(prefix, executable, Path(found["site_packages"]), variables)
        self.cell = Cell.of(survey.axes(found, filter(is_package, matrix.axes)))
        artifacts = []
        for name, package in sorted(found["packages"].items()):
            artifacts.append(
                Artifact(name, package["version"], (f"record:{package['hash']}",), NAME)
            )
        self.lock = Lock(NAME, found["platform"], found["python"], found["cuda"], tuple(artifacts))

    def clashes(self) -> str | None:
        return survey.clashes(self._survey, Requirement)

    def modules(self, name: str) -> Sequence[str]:
        return list(self._survey["packages"][name]["modules"])

    def owners(self) -> list[Owner]:
        """Which package has which libraries."""
        owners, taken = [], set()
        # pip's come first, as it may have overwritten conda's files.
        for owner in (*_of_wheels(self._survey), *_of_conda(self._survey)):
            files = []
            for path in filter(is_library, owner.files):
                place = os.path.normpath(owner.site_packages / path)
                if place not in taken and os.path.lexists(place):
                    taken.add(place)
                    files.append(path)
            owners.append(owner._replace(files=files))
        return owners

    def releases(self, name: str) -> Sequence[Release]:
        return []

    def settings(self, cell: Cell) -> object:
        return digest(self._survey)

    def solve(self, cell: Cell) -> Lock:
        return self.lock

    def extend(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        reason = survey.lacks(self._survey, needs, Requirement)
        if reason:
            raise Refused("not-run", reason)
        return lock

    def install(self, lock: Lock, prefix: Path, *, refetch: Sequence[str] = ()) -> str:
        raise MachineError("nothing is installed for an existing interpreter")

    def environment(self, lock: Lock, prefix: Path) -> Environment:
        return self.env

    def contents(self, lock: Lock, env: Environment) -> Mapping[str, Sequence[InstalledFile]]:
        return {}

    def unpack(self, lock: Lock, artifacts: Sequence[Artifact], folder: Path) -> Unpacked:
        raise MachineError("nothing is fetched for an existing interpreter")


def _survey(python: Path, variables: Mapping[str, str]) -> dict[str, Any]:
    # Never resolved: a venv's python is a link out of the venv.
    python = python.expanduser()
    program = shutil.which(python / "bin/python" if python.is_dir() else python)
    if not program:
        raise InputError(f"--python {python}: no such interpreter")
    with cache.scratch() as scratch:
        argv: list[str | Path] = [os.path.abspath(program), survey.__file__, scratch / "survey"]
        finished = processes.run(argv, env=variables, limits=Limits(seconds=300))
        if finished.code != 0 or not (scratch / "survey").exists():
            said = last_line(finished.output)
            raise InputError(f"--python {python}: not a working Python 3.8 or later: {said}")
        return dict(json.loads((scratch / "survey").read_bytes()))


def _of_wheels(survey: Mapping[str, Any]) -> Iterator[Owner]:
    folders_in = functools.cache(distinfo.folders)
    for name, package in survey["packages"].items():
        root = Path(package.get("root", survey["site_packages"]))
        folder = folders_in(root).get(name)
        if folder and (folder / "RECORD").exists():
            paths = [file.path for file in distinfo.recorded(folder)]
            yield Owner(name, package["version"], root, paths)


def _of_conda(survey: Mapping[str, Any]) -> Iterator[Owner]:
    prefix, site = Path(survey["prefix"]), Path(survey["site_packages"])
    for record in sorted(prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_bytes())
        libraries = filter(is_library, package.get("files", ()))
        paths = [os.path.relpath(prefix / path, site) for path in libraries]
        yield Owner(package["name"], package["version"], site, paths)
