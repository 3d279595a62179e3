"""The conda packages of the user's environment that a cell keeps, as the very builds."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.conda_names import cuda_of, pypi_name, pypi_project, spec_name
from compatrix.model.environment import Environment, Locked
from compatrix.model.markers import applies
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.edits import is_met
from compatrix.sources.conda.packages import Package, admits, match_spec
from compatrix.sources.conda.records import package_of
from compatrix.sources.conda.selection import select
from compatrix.sources.conda.solver import Problem
from compatrix.sources.conda.specs import admits_minor, is_for_python
from compatrix.sources.lock import Lock

#: These have the version of their Python.
_OF_PYTHON = ("python", "python_abi", "cpython", "python-gil", "python-freethreading")


class Held:
    """An environment without the packages that a cell's axes move. Its keys are conda's names."""

    def __init__(self, environment: Environment, cell: Cell, channels: Channels) -> None:
        self.cell = cell
        #: The name that an axis has for each.
        self.axis_names: dict[str, str] = {}
        #: What is left to the solver.
        self.specs: list[str] = []
        #: Builds that are kept only where they fit.
        self.preferred: Sequence[Package] = ()
        self.packages = self._read(environment.packages, channels)
        self.spare = self._read(environment.spare, channels, self.packages)
        has_own = bool(self.packages)
        for spec in specs_for(environment, cell):
            name = spec_name(spec)
            if name in self.spare and not has_own and self.spare[name].matches(spec):
                self.packages[name] = self.spare[name]
            elif not is_met(spec, self.packages):
                self.specs += _under_axes(spec, cell)
        if environment.conda.is_open:
            # conda has yet to find what the files among its specs depend on.
            for package in self.packages.values():
                self.specs += package.depends
            if channels.adds_pip and channels.builds("pip", cell.axes["platform"]):
                self.specs.append("pip")
        if not environment.is_whole:
            self._take_needed_spares()
        self._free_moved()
        self._free_other_pythons()
        self._free_other_variants(channels)

    def free(self, names: Iterable[str]) -> None:
        for name in names:
            self.packages.pop(name, None)
            self.spare.pop(name, None)

    def open_pins(self) -> dict[str, str]:
        """The cell's package axes that none of these packages meets."""
        met = {self.axis_names[name] for name in self.packages}
        return {axis: value for axis, value in self.cell.pins.items() if axis not in met}

    def holding(self, problem: Problem) -> Problem:
        """Wherever the solver needs one of these packages, it takes this build."""
        offered = self.offered_spares()
        open_names = self.axis_names.keys() - self.packages.keys()
        for name, package in self.packages.items():
            offered[name] = [settled(package, self.packages, open_names)]
        specs = [f"{package.name} =={package.version}" for package in self.packages.values()]
        problem = replace(problem, preferred=self.preferred)
        return problem.offering(offered).requiring(*specs, *self.specs)

    def offered_spares(self) -> dict[str, list[Package]]:
        return {name: [replace(package, timestamp=0)] for name, package in self.spare.items()}

    def restored(self, lock: Lock) -> Lock:
        """With the records as the environment has them, where no patch has changed them."""
        own, artifacts = {**self.spare, **self.packages}, []
        for artifact in lock.artifacts:
            if artifact.origin == "conda" and artifact.requires is None:
                solved = artifact.record["package"]
                package = own.get(solved["name"])
                if package and package.file == solved["file"]:
                    record = {**artifact.record, "package": package.as_dict()}
                    artifact = replace(artifact, record=record)
            artifacts.append(artifact)
        return replace(lock, artifacts=tuple(artifacts))

    def against_pins(self) -> set[str]:
        """The packages whose version or build another of them rules out, by their axis names."""
        found = set()
        for package in self.packages.values():
            for spec in (*package.depends, *package.constrains):
                if spec_name(spec) in self.packages and not is_met(spec, self.packages):
                    found.add(self.axis_names[spec_name(spec)])
        return found

    def _read(
        self, every: Iterable[Locked], channels: Channels, taken: Collection[str] = ()
    ) -> dict[str, Package]:
        platform, python = self.cell.axes["platform"], self.cell.axes["python"]
        found = {}
        for locked in every:
            is_here = applies(locked.marker, platform, python)
            if locked.conda and is_here and locked.conda["name"] not in taken:
                found[locked.conda["name"]] = package_of(locked.conda, channels, platform)
                self.axis_names[locked.conda["name"]] = locked.name
        return found

    def _take_needed_spares(self) -> None:
        waiting = list(self.packages.values())
        while waiting:
            for name in map(spec_name, waiting.pop().depends):
                if name in self.spare and name not in self.packages:
                    self.packages[name] = self.spare[name]
                    waiting.append(self.spare[name])

    def _free_moved(self) -> None:
        """With a package go those that are released with it, as libtorch goes with pytorch."""
        every = {**self.spare, **self.packages}
        waiting = []
        for name, package in every.items():
            value = self.cell.pins.get(self.axis_names[name], "auto")
            if package.channel == "recipe":
                self._rebuild(package)
            elif value not in ("auto", axes.exact(package.version)):
                waiting.append(package)
        self.free(package.name for package in waiting)
        while waiting:
            moved = waiting.pop()
            for name, other in {**self.spare, **self.packages}.items():
                if self.axis_names[name] in self.cell.pins:
                    continue
                if _is_tied(other, moved) and name in self.packages:
                    self.specs.append(name)
                if _is_tied(other, moved) or _is_tied(moved, other):
                    self.free([name])
                    waiting.append(other)

    def _free_other_pythons(self) -> None:
        python = self.cell.axes["python"]
        for name, package in {**self.spare, **self.packages}.items():
            if name in _OF_PYTHON:
                if not f"{package.version}.".startswith(f"{python}."):
                    self.free([name])
            elif not is_for_python(package, python):
                self._rebuild(package)

    def _free_other_variants(self, channels: Channels) -> None:
        own_cuda = cuda_of(package.as_dict() for package in self.packages.values())
        is_as_locked = self.cell.axes["cuda"] in ("default", own_cuda)
        if not self.packages or (is_as_locked and not self.cell.variants):
            return
        cell = self.cell.with_axes({"cuda": own_cuda}) if is_as_locked else self.cell
        offered = {name: [package] for name, package in self.packages.items()}
        problem = Problem(channels, cell.axes["platform"], (), offered=offered)
        others = [key for key in cell.variants if key != "blas_impl"]
        problem = select(problem, cell, others)
        for name, package in list(self.packages.items()):
            if name in others or (name == "cuda-version" and not problem.offered[name]):
                self.free([name])
            elif not problem.offered[name]:
                self._rebuild(package)

    def _rebuild(self, package: Package) -> None:
        """Its version stays, in whichever build fits."""
        if package.name in self.packages:
            self.specs.append(f"{package.name} =={package.version}")
        self.free([package.name])


def specs_for(environment: Environment, cell: Cell) -> list[str]:
    specs = list(environment.conda.specs)
    for marker, further in environment.conda.specs_where.items():
        if applies(marker, cell.axes["platform"], cell.axes["python"]):
            specs += further
    return specs


def settled(
    package: Package, together: Mapping[str, Package], open_names: Collection[str] = ()
) -> Package:
    """Without the pins that its environment goes against: those are not a later solve's affair."""
    depends = []
    for spec in package.depends:
        if spec_name(spec) in open_names or is_met(spec, together):
            depends.append(spec)
    constrains = []
    for spec in package.constrains:
        is_elsewhere = spec_name(spec) not in together and not spec.startswith("__")
        if is_elsewhere or is_met(spec, together):
            constrains.append(spec)
    return replace(package, depends=tuple(depends), constrains=tuple(constrains), timestamp=0)


def _under_axes(spec: str, cell: Cell) -> list[str]:
    """An axis overrides a spec's version, and a build that is no pattern. `lowest` does not."""
    name, build = spec_name(spec), match_spec(spec).build or ""
    if name in _OF_PYTHON:
        if admits_minor(spec, cell.axes["python"]):
            return [spec]
        return []
    for axis in (pypi_name(name), pypi_project({"name": name})):
        if cell.pins.get(axis, "auto") not in ("auto", "lowest"):
            return [f"{name} * {build}" if "*" in build else name]
    return [spec]


def _is_tied(one: Package, other: Package) -> bool:
    """Whether `one` has the version of `other`, and takes no later release of it."""
    if one.version != other.version:
        return False
    later = re.sub(r"\d+(?=\D*$)", lambda number: str(int(number[0]) + 1), other.version)
    return any(spec_name(spec) == other.name and not admits(spec, later) for spec in one.depends)
