"""The `conda-forge` source."""

import datetime
import re
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import InvalidVersion, Version

from compatrix.errors import InputError, MachineError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.markers import holds
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.model.result import NOTHING_YET, Result
from compatrix.recipes.building import Built
from compatrix.recipes.recipe import read_recipe
from compatrix.recipes.rendering import Plan
from compatrix.recipes.variants import cell_values
from compatrix.sources import distinfo
from compatrix.sources.conda import edits, forecast, install
from compatrix.sources.conda.activation import activation, record_activation
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.contents import dist_infos, files_in, files_of
from compatrix.sources.conda.extending import Extender, has_own_source, own_url
from compatrix.sources.conda.held import Held, specs_for
from compatrix.sources.conda.locking import Locker, locked
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.recipes import Recipes, Wanted, channel_fingerprints, packages_of
from compatrix.sources.conda.selection import select
from compatrix.sources.conda.solver import Problem
from compatrix.sources.conda.specs import as_spec, axis_spec, candidates
from compatrix.sources.conda.testing import Tester
from compatrix.sources.conda.wheels import PipPart
from compatrix.sources.lock import Artifact, Lock, is_satisfied
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Environment, InstalledFile, Refused, Release, Unpacked
from compatrix.sources.pypi import gpu
from compatrix.sources.pypi.install import install_wheels
from compatrix.sources.pypi.source import PyPI

_SWITCH = "recipe"
_FOR_CUDA = re.compile(r"(?<!no)cuda|-gpu\b")
_ANY_DRIVER = "99"
#: As long as a job of conda-forge may take.
_TEST_SECONDS = 6 * 3600


class CondaForge:
    """Packages from conda channels and recipes, solved and installed by rattler."""

    def __init__(self, matrix: Matrix, *, refresh: bool = False) -> None:
        self._matrix = matrix = _for_conda(matrix)
        self._pypi = PyPI(matrix, refresh=refresh)
        self._pip = PipPart(matrix, self._pypi)
        self.channels = Channels(matrix.channels, matrix.environment, refresh=refresh)
        recipes = [read_recipe(path) for path in matrix.recipes]
        self.recipes = Recipes(recipes, self.channels, self._pypi.index.client)

    def releases(self, name: str) -> Sequence[Release]:
        if name in self._pip.names:
            return self._pypi.releases(name)
        dates: dict[Version, list[datetime.datetime | None]] = {}
        for platform in axes.PLATFORMS:
            for build in self.channels.builds(self.channels.conda_name(name, platform), platform):
                try:
                    dates.setdefault(Version(build.version), []).append(build.published)
                except InvalidVersion:
                    continue
        return [Release(v, min(filter(None, dates[v]), default=None)) for v in sorted(dates)]

    def settings(self, cell: Cell) -> object:
        # A mirror is no part of it: the lock's hashes hold it to the same files.
        recipes = []
        if self.recipes.all and self.builds_for(cell):
            recipes = [recipe.hash for recipe in self.recipes.all]
        settings: dict[str, object] = {"channels": list(self.channels.urls), "recipes": recipes}
        further = {
            "folders": channel_fingerprints(self.channels, cell.axes["platform"]),
            "wheels": self._pypi.settings(cell),
            "sources": self._recipe_sources(cell) if recipes else None,
            # Locks from before this hold the verdict of tests that ran on other versions.
            "tested-in-cell": bool(recipes),
            "cuda-version": cell.axes["cuda"] not in ("default", "cpu"),
        }
        # Only what applies, so that the locks of other cells keep their keys.
        return settings | {key: value for key, value in further.items() if value}

    def solve(self, cell: Cell, preferred: Sequence[Package] = ()) -> Lock:
        """It takes the `preferred` builds wherever they fit, as `conda install` does."""
        held = self._held(cell)
        held.preferred = preferred
        pins = {}
        for axis, value in held.open_pins().items():
            if axis not in self._pip.names:
                pins[axis] = value
        is_open = held.specs or pins or cell.variants or self.builds_for(cell)
        if "python" in held.packages and not is_open:
            lock = Locker(self._matrix, cell).as_lock(list(held.packages.values()))
            relaxed = held.against_pins().intersection(self._matrix.relax)
            lock, lacking = replace(lock, relaxed=tuple(sorted(relaxed))), self._requirements(cell)
        else:
            lock, lacking = self._solved(cell, held, pins)
        lock = self._pip.added_to(lock, cell)
        needs = []
        for need in lacking:
            if not is_satisfied(need, lock) or own_url(self._matrix, cell, Requirement(need)):
                needs.append(need)
        if needs or self._matrix.projects:
            return self.extend(cell, lock, needs)
        return lock

    def _solved(self, cell: Cell, held: Held, pinned: Mapping[str, str]) -> tuple[Lock, list[str]]:
        """The conda packages, and the matrix's `packages` that are left to PyPI."""
        if not self.builds_for(cell):
            return self._solved_with(cell, held, pinned, [])
        plans = self._plans(cell)
        unbuilt = self.recipes.why_unbuilt(plans, cached_only=not self._matrix.build_recipes)
        if unbuilt:
            self._solved_with(cell, held, pinned, forecast.forecast(self.channels, plans))
            raise Refused(Outcome.NOT_RUN, f"its requirements solve; {unbuilt}", stage="build")
        made = {}
        for built in self.recipes.build(plans):
            for package in packages_of(built):
                made[package] = built
        lock, lacking = self._solved_with(cell, held, pinned, list(made))
        artifacts = [_with_build_key(one, made, self.wanted(cell)) for one in lock.artifacts]
        return replace(lock, artifacts=tuple(artifacts)), lacking

    def _solved_with(
        self, cell: Cell, held: Held, pinned: Mapping[str, str], made: Sequence[Package]
    ) -> tuple[Lock, list[str]]:
        locker = Locker(self._matrix, cell)
        held.free(package.name for package in made)
        problem = held.holding(self._problem(cell, made))
        further, lacking = self._packages(cell, problem)
        problem = problem.requiring(*(package.name for package in made), *further)
        try:
            pins = self._pins(pinned, problem, locker)
            specs = [spec for spec in problem.specs if spec not in pins]
            lock = _lock(locker, replace(problem, specs=(*specs, *pins.values())), held)
        except Refused:
            for package in made:
                forecast.require_installable(locker, self._problem(cell, made), package)
            raise
        return held.restored(lock), lacking

    def extend(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        held = self._held(cell)
        problem = self._problem(cell).offering(held.offered_spares())
        extender = Extender(self._matrix, cell, problem, self._pypi, self._pip.names)
        return held.restored(extender.extend(lock, needs))

    def builds_for(self, cell: Cell) -> bool:
        """`variant.recipe` puts the published package beside the built one, in one table."""
        choice = cell.variants.get(_SWITCH)
        if choice not in (None, "published", "built"):
            raise InputError(f"variant.{_SWITCH}: {choice!r} is neither published nor built")
        if choice == "built" and not self.recipes.all:
            raise InputError(f"variant.{_SWITCH}: built needs `recipe:` beside the axes")
        return bool(self.recipes.all) and choice != "published"

    def wanted(self, cell: Cell, *, exact: bool = True) -> Wanted:
        """What the cell asks of a recipe. With `exact`, a series such as 2.10 becomes a release."""
        python, versions = cell.axes["python"], {}
        for name, value in cell.pins.items():
            problem = self._problem(cell)
            name = problem.conda_name(name)
            open_ended = value in ("latest", "lowest") or (exact and axes.is_series(value))
            builds = []
            if open_ended:
                builds = candidates(problem, axis_spec(name, value), python)
            if builds:
                value = builds[0 if value == "lowest" else -1].version
            if value not in axes.SYMBOLS:
                versions[name] = value
        variants = dict(cell.variants)
        variants.pop(_SWITCH, None)
        return Wanted(cell_values(python, cell.axes["cuda"], variants), versions)

    def build(self, cell: Cell) -> list[Built]:
        """Build the matrix's recipes for a cell, or find them built."""
        plans = self._plans(cell)
        unbuilt = self.recipes.why_unbuilt(plans, cached_only=False)
        if unbuilt:
            raise Refused(Outcome.NOT_RUN, unbuilt, stage="build")
        return self.recipes.build(plans)

    def test_recipes(
        self, cell: Cell, lock: Lock, variables: Mapping[str, str] | None = None
    ) -> Result:
        """Run the own tests of each package that a recipe made, up to the first that fails."""
        result = NOTHING_YET
        for artifact in lock.artifacts:
            if "variant" not in artifact.record:
                continue
            name = artifact.record["package"]["name"]
            results = self.run_tests(cell, lock, artifact.name, variables, _TEST_SECONDS)
            for test, one in results.items():
                if one.outcome is Outcome.NOT_RUN:
                    one = Result(Outcome.PASS, log=f"test {test} is left out: {one.cause}\n")
                result = result.then(one)
                if one.stage == "solve":
                    cause = f"{name}: test requirements: {one.cause}"
                    return replace(result, outcome=Outcome.CONFLICT, stage="build", cause=cause)
                if not one.passed:
                    return replace(result, cause=f"{name}: {one.cause}")
        return result

    def run_tests(
        self,
        cell: Cell,
        lock: Lock,
        name: str,
        variables: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> dict[str, Result]:
        """Run the tests inside the lock's conda package `name`. There is a result for each.

        They see `variables`, and none of this process's. `seconds` is the limit for each.
        """
        tester = Tester(
            self, self._matrix, cell, self._problem(cell), lock, variables or {}, seconds
        )
        return tester.run(self._installable(lock)[name])

    def install(self, lock: Lock, prefix: Path, *, refetch: Sequence[str] = ()) -> str:
        packages = self._installable(lock)
        for name in refetch:
            if name in packages:
                shutil.rmtree(install.cached(packages[name]), ignore_errors=True)
        every, hidden = list(packages.values()), self._matrix.hides_variables
        log = install.link(every, prefix, lock.platform, self.channels, hidden=hidden)
        env = self.environment(lock, prefix)
        if len(packages) < len(lock.artifacts):
            settings = self._pypi.index.settings
            where, again = ("--python", env.python), [n for n in refetch if n not in packages]
            projects = self._matrix.projects
            log += install_wheels(settings, lock, projects, where, env.site_packages, again)
        eggs = (path.name.partition("-")[0] for path in env.site_packages.glob("*.egg-info"))
        installed = {*distinfo.folders(env.site_packages), *map(package_name, eggs)}
        for name, package in packages.items():
            artifact = lock.by_name[name]
            if artifact.requires is None:
                continue
            for folder in dist_infos(package, env):
                edits.redeclare(folder, artifact.requires, artifact.record["changed"], installed)
        gpu.declare_replacement(lock, env)
        if lock.relaxed:
            log += distinfo.lift_pins(env.site_packages, lock)
        record_activation(prefix)
        return log

    def environment(self, lock: Lock, prefix: Path) -> Environment:
        own = lock.by_name["python"].record["package"]["site_packages"]
        site_packages = prefix / (own or f"lib/python{lock.python}/site-packages")
        return Environment(
            prefix, prefix / "bin/python", site_packages, activation(prefix, lock.platform)
        )

    def contents(self, lock: Lock, env: Environment) -> Mapping[str, Sequence[InstalledFile]]:
        folders = distinfo.folders(env.site_packages)
        contents = {}
        for artifact in lock.artifacts:
            if artifact.origin == "pypi":
                contents[artifact.name] = distinfo.recorded(folders[artifact.name])
                continue
            package = Package.from_dict(artifact.record["package"])
            edited = artifact.requires is not None or bool(lock.relaxed)
            edited = edited or gpu.GPU_RUNTIME in lock.by_name
            contents[artifact.name] = files_of(package, env, edited=edited)
        return contents

    def unpack(self, lock: Lock, artifacts: Sequence[Artifact], folder: Path) -> Unpacked:
        packages, wheels, unpacked = self._installable(lock), [], {}
        for artifact in artifacts:
            if artifact.origin == "pypi":
                wheels.append(artifact)
            else:
                own = folder / "conda" / artifact.name
                install.extract(packages[artifact.name], own, self.channels)
                unpacked[artifact.name] = files_in(own, lock.python)
        if wheels:
            return {**self._pypi.unpack(lock, wheels, folder), **unpacked}
        return unpacked

    def _recipe_sources(self, cell: Cell) -> list[str]:
        """Only a rendered recipe says where its sources are: a path may come from a variable."""
        found = []
        try:
            for plan in self.recipes.plans(cell.axes["platform"], self.wanted(cell)):
                found += self.recipes.fingerprints(plan)
        except (Refused, MachineError) as error:
            if isinstance(error, Refused) and error.outcome == Outcome.UNAVAILABLE:
                return []
            # The sources are unknown. This matches no stored lock, so the cell is solved again.
            return [secrets.token_hex(8)]
        return found

    def _held(self, cell: Cell) -> Held:
        return Held(self._matrix.environment, cell, self.channels)

    def _problem(self, cell: Cell, made: Sequence[Package] = ()) -> Problem:
        """The cell's Python, and the builds that its axes allow. Recipes have `made` some."""
        cuda = cell.axes["cuda"]
        environment = self._matrix.environment
        wants_cuda = any(map(_FOR_CUDA.search, specs_for(environment, cell)))
        if cuda == "default" and environment.conda.is_open and wants_cuda:
            cuda = _ANY_DRIVER
        offered: dict[str, list[Package]] = {}
        for package in made:
            offered.setdefault(package.name, []).append(package)
        specs = (f"python {cell.axes['python']}.*",)
        as_of = cell.axes.get("as-of", self._matrix.as_of)
        problem = Problem(self.channels, cell.axes["platform"], specs, cuda, as_of, offered)
        used = []
        for key in cell.variants:
            if any(r.uses(key) for r in self.recipes.all):
                used.append(key)
        return select(problem, cell, [*used, _SWITCH])

    def _requirements(self, cell: Cell) -> list[str]:
        """The matrix's `packages`, as they hold for a cell."""
        found = []
        for requirement in map(Requirement, self._matrix.packages):
            name = package_name(requirement.name)
            if not holds(requirement.marker, cell.axes["platform"], cell.axes["python"]):
                continue
            if cell.moves(name):
                # An axis overrides a pin under `packages`, as it does a header's.
                requirement = Requirement(f"{name}[{','.join(requirement.extras)}]")
            found.append(str(requirement))
        return found

    def _packages(self, cell: Cell, problem: Problem) -> tuple[list[str], list[str]]:
        """The matrix's `packages`: specs for those that the channels have, and what is left."""
        specs, lacking, python = [], [], cell.axes["python"]
        for requirement in map(Requirement, self._requirements(cell)):
            name = package_name(requirement.name)
            if name in self._pip.names or has_own_source(self._matrix, cell, requirement):
                lacking.append(str(requirement))
                continue
            spec = as_spec(problem.conda_name(name), requirement.specifier)
            found = candidates(problem, spec, python)
            if found:
                specs.append(spec)
            if not found or requirement.extras:
                lacking.append(str(requirement))
        return specs, lacking

    def _pins(self, pinned: Mapping[str, str], problem: Problem, locker: Locker) -> dict[str, str]:
        """`latest` and a minor name one release, whatever the other packages would prefer."""
        pins, lowest = {}, []
        for axis, value in pinned.items():
            name = problem.conda_name(axis)
            pins[name] = axis_spec(name, value)
            builds = candidates(problem, pins[name], locker.cell.axes["python"])
            if not builds:
                raise locker.absence(pins[name])
            if value == "latest" or axes.is_series(value):
                pins[name] = f"{name} =={builds[-1].version}"
            if value == "lowest":
                lowest.append(name)
        if lowest:
            direct = [spec for name, spec in pins.items() if spec != name or name in lowest]
            oldest = locker.lock(replace(problem.requiring(*direct), lowest=True))
            for package in locked(oldest):
                if package.name in lowest:
                    pins[package.name] = f"{package.name} =={package.version}"
        return pins

    def _plans(self, cell: Cell) -> list[Plan]:
        plans = self.recipes.plans(cell.axes["platform"], self.wanted(cell))
        made: set[str] = set()
        for plan in plans:
            made.update(plan.names)
        # A build against what does not exist would fail, and the recipe would get the blame.
        problem = self._problem(cell)
        for axis, value in cell.pins.items():
            name = problem.conda_name(axis)
            spec = axis_spec(name, value)
            ours = {name, name.replace("-", "_")} & made
            if not ours and not candidates(problem, spec, cell.axes["python"]):
                raise Locker(self._matrix, cell).absence(spec)
        return plans

    def _installable(self, lock: Lock) -> dict[str, Package]:
        """Each conda artifact's package. What a recipe made is built again if it has gone."""
        conda = lock.of_origin("conda")
        packages = {a.name: Package.from_dict(a.record["package"]) for a in conda}
        own = [artifact for artifact in conda if "variant" in artifact.record]
        if not own:
            return packages
        wanted = Wanted(own[0].record["variant"], own[0].record.get("versions", {}))
        builds = self.recipes.build(self.recipes.plans(lock.platform, wanted))
        made = {}
        for built in builds:
            for package in packages_of(built):
                made[(package.file, f"recipe:{built.key}")] = package
        for artifact in own:
            fresh = made.get((packages[artifact.name].file, artifact.hashes[0]))
            # The channels may have moved on, and with them what a new build links to.
            if not fresh or not _fits(fresh, packages, artifact):
                raise MachineError(
                    f"{artifact.name} no longer builds as it was locked; solve again with --refresh"
                )
            packages[artifact.name] = fresh
        return packages


def _for_conda(matrix: Matrix) -> Matrix:
    environment = matrix.environment
    if not environment.has_conda:
        return matrix
    packages = list(matrix.packages)
    for text in environment.conda.on_pypi:
        if text in packages:
            packages.remove(text)
    # A search lifts the pins on every package, but a build is never for another Python.
    relax = []
    for name in matrix.relax:
        if not re.match(r"_|conda-|python(-abi)?$", name):
            relax.append(name)
    return replace(matrix, packages=tuple(packages), relax=tuple(relax))


def _lock(locker: Locker, problem: Problem, held: Held) -> Lock:
    if not held.packages:
        return locker.lock(problem)
    try:
        return locker.attempt(problem)
    except Unsolvable:
        # What is held exists, so a clash with it is a conflict, and no absence.
        return replace(locker, settled=set(held.packages)).lock(problem)


def _fits(fresh: Package, packages: Mapping[str, Package], artifact: Artifact) -> bool:
    solution = {package.name: package for package in packages.values()}
    new = set(fresh.depends) - set(artifact.record["built_with"])
    return all(spec.startswith("__") or edits.is_met(spec, solution) for spec in new)


def _with_build_key(artifact: Artifact, made: Mapping[Package, Built], wanted: Wanted) -> Artifact:
    """A build is known by what went into it, as its bytes differ from one time to the next."""
    solved = artifact.record["package"]
    for package, built in made.items():
        if package.name == solved["name"]:
            record = {**artifact.record, "built_with": [*package.depends]}
            record |= {"variant": dict(wanted.values), "versions": dict(wanted.versions)}
            record["package"] = {**solved, "channel": "recipe", "sha256": "", "md5": ""}
            return replace(artifact, hashes=(f"recipe:{built.key}",), record=record)
    return artifact
