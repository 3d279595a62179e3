"""Running the tests inside a conda package, on the versions of a lock."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.conda_names import spec_name
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.recipes import package_tests
from compatrix.recipes.causes import cause_of_test
from compatrix.recipes.package_tests import PackageTest
from compatrix.sources.conda import install
from compatrix.sources.conda.held import settled
from compatrix.sources.conda.locking import Locker, locked
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem
from compatrix.sources.conda.specs import as_series
from compatrix.sources.faults import failed_download, machine_fault
from compatrix.sources.lock import Lock
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Environment, Refused, Source, as_result
from compatrix.system import cache
from compatrix.system.limits import Finished


@dataclass(frozen=True)
class Tester:
    """Gives each test a new prefix with the package and what the test requires, and no more.

    So a run requirement that the recipe forgot is missed, as it is by whoever installs the package.
    """

    source: Source
    matrix: Matrix
    cell: Cell
    problem: Problem
    lock: Lock
    #: What the tests see besides the prefix's own variables.
    variables: Mapping[str, str] = field(default_factory=dict)
    #: The limit for each test.
    seconds: float | None = None

    def run(self, package: Package) -> dict[str, Result]:
        """A result for each of its tests, and for those of its downstream packages."""
        with cache.scratch() as scratch:
            found = package_tests.read_tests(self._unpacked(package, scratch))
            results = self._run_all(found.tests, [package.name])
        for spec in found.downstream:
            results |= self._run_downstream(package, spec)
        return results

    def _run_downstream(self, package: Package, spec: str) -> dict[str, Result]:
        name = spec_name(spec)
        try:
            lock = self._lock_with([package.name, spec])
        except Refused as refused:
            # The builders pass over it too: it may only wait for a rebuild.
            return {f"downstream {name}": Result(Outcome.NOT_RUN, "solve", refused.cause)}
        (other,) = [one for one in locked(lock) if one.name == name]
        with cache.scratch() as scratch:
            tests = package_tests.read_tests(self._unpacked(other, scratch)).tests
            results = self._run_all(tests, [package.name, f"{name} =={other.version}"])
        return {f"downstream {name} {test}": result for test, result in results.items()}

    def _run_all(self, tests: Sequence[PackageTest], specs: Sequence[str]) -> dict[str, Result]:
        results = {}
        for requires, group in itertools.groupby(tests, lambda test: test.requires):
            alike = list(group)
            if alike[0].expects_pip and self.problem.builds("pip"):
                requires = (*requires, "pip")
            with cache.scratch() as scratch:
                try:
                    lock = self._lock_with([*specs, *requires])
                    self.source.install(lock, scratch / "env")
                except Refused as refused:
                    for test in alike:
                        results[test.name] = as_result(refused, "install")
                    continue
                env = self.source.environment(lock, scratch / "env")
                for test in alike:
                    results[test.name] = self._run_one(test, lock, env)
        return results

    def _run_one(self, test: PackageTest, lock: Lock, env: Environment) -> Result:
        variables = {**self.variables, **env.variables}
        if "PATH" in self.variables:
            variables["PATH"] += os.pathsep + self.variables["PATH"]
        finished = package_tests.run_test(test, env.prefix, lock.python, variables, self.seconds)
        moved = []
        for name, version in lock.versions.items():
            if self.lock.versions.get(name) != version:
                moved.append(f"{name} {version}")
        head = f"test {test.name}" + (f", with {', '.join(moved)}" if moved else "")
        output = finished.output.replace(str(env.prefix), "$PREFIX")
        outcome, cause = _verdict(replace(finished, output=output), self.seconds)
        log = f"{head}\n{output}"
        return Result(
            outcome, "run", cause, log, finished.seconds, finished.peak_memory, executed=True
        )

    def _lock_with(self, specs: Sequence[str]) -> Lock:
        """What these specs need, at the lock's builds. A test's own pin moves all but an axis."""
        every = {package.name: package for package in locked(self.lock)}
        fixed = {"python", *(self.problem.conda_name(axis) for axis in self.cell.pins)}
        fixed.add(spec_name(specs[0]))
        for package in every.values():
            if package.channel == "recipe":
                fixed.add(package.name)
        fixed &= every.keys()
        wanted = ["python"]
        is_ours = every[spec_name(specs[0])].channel == "recipe"
        for spec in specs:
            name = spec_name(spec)
            wanted.append(name if name in fixed else as_series(spec))
            if is_ours and name in fixed and every[name].channel != "recipe":
                self._require_released(spec)

        held = set(every)
        while True:
            offered = {name: [settled(every[name], every)] for name in held}
            problem = replace(self.problem.offering(offered), specs=tuple(wanted))
            locker = Locker(self.matrix, self.cell, held)
            try:
                solved = locker.attempt(problem)
                break
            except Unsolvable as error:
                movable = held.intersection(error.packages) - fixed
            # What the test itself pins gives way first, and then what stands in the way of that.
            movable = movable.intersection(map(spec_name, wanted)) or movable or held - fixed
            if not movable:
                solved = locker.lock(problem)
                break
            held -= movable
        own = {}
        for artifact in self.lock.of_origin("conda"):
            if artifact.record["package"]["name"] in held:
                own[artifact.record["package"]["name"]] = artifact
        artifacts = [own.get(one.record["package"]["name"], one) for one in solved.artifacts]
        return replace(self.lock, artifacts=tuple(artifacts))

    def _require_released(self, spec: str) -> None:
        """The cell overrides a test's pin, but one that nothing meets would stop the builder."""
        builds = self.problem.channels.builds(spec_name(spec), self.problem.platform)
        if not any(package.matches(as_series(spec)) for package in builds):
            raise Refused(
                Outcome.CONFLICT, f"no build of {spec} was found for {self.problem.platform}"
            )

    def _unpacked(self, package: Package, scratch: Path) -> Path:
        channels = self.problem.channels
        # A build on this machine may have the name of another, and its place in the cache.
        is_local = channels.url(package).startswith("file:")
        if not is_local and (install.cached(package) / "info/index.json").exists():
            return install.cached(package)
        install.extract(package, scratch, channels)
        return scratch


def _verdict(finished: Finished, seconds: float | None) -> tuple[Outcome, str | None]:
    if finished.code == 0:
        return Outcome.PASS, None
    if finished.exceeded:
        return Outcome.TIMEOUT, f"test: no end after {seconds:g} s"
    cause = cause_of_test(finished)
    if cause.machine or machine_fault(cause.line) or failed_download(cause.line):
        raise MachineError(str(cause), finished.output)
    return Outcome.FAIL, str(cause)
