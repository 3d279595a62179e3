"""The `pypi` source."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.markers import sources_for
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name, requirement_name, stands_for
from compatrix.model.outcome import Outcome
from compatrix.sources import distinfo, emulation
from compatrix.sources.lock import Artifact, Lock, is_satisfied, lacks_url
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import (
    Environment,
    InstalledFile,
    Refused,
    Release,
    Unpacked,
    unmet_need,
)
from compatrix.sources.pypi import gpu
from compatrix.sources.pypi.absences import require_dates
from compatrix.sources.pypi.alone import Alone
from compatrix.sources.pypi.builds import FAMILY, Builds, builds_in, public
from compatrix.sources.pypi.held import Held
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.install import install_wheels, unpack_wheels
from compatrix.sources.pypi.locking import Locker
from compatrix.sources.pypi.moving import MovingSources
from compatrix.sources.pypi.overriding import unpinned
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.pythons import find_python
from compatrix.sources.pypi.settings import settings_of
from compatrix.sources.pypi.solver import Problem, cause_of
from compatrix.sources.pypi.sourced import Sourced
from compatrix.sources.pypi.uv import fault, run_uv


class PyPI:
    """Wheels from the user's indexes, solved and installed by uv."""

    def __init__(self, matrix: Matrix, *, refresh: bool = False) -> None:
        self._matrix = matrix
        self._refresh = refresh
        self._alone = Alone()
        self._by_homes: dict[str, tuple[Index, Builds]] = {}
        first = {}
        for name, axis in matrix.axes.items():
            if axis.values:
                first[name] = str(axis.values[0])
        self.index, self._builds = self._indexes(first)
        self._settings = self.index.settings
        self._moving = MovingSources(matrix, self.index)

    def releases(self, name: str) -> Sequence[Release]:
        return self.index.releases(name)

    def has_lighter_torch(self, lock: Lock) -> bool:
        """Whether the lock has torch with NVIDIA's libraries, and `cuda: cpu` would do without."""
        if lock.cuda != "default" or "torch" not in lock.versions:
            return False
        if not any(name.startswith("nvidia-") for name in lock.versions):
            return False
        return self._builds.can_reach_cpu_build(lock.versions["torch"], lock.platform, lock.python)

    def settings(self, cell: Cell) -> object:
        # A mirror is no part of it: the lock's hashes hold it to the same files.
        found = [*self._moving.fingerprints(), *sorted(self._settings.no_binary)]
        if self._settings.building:
            found.append(self._settings.building)
        return found or None

    def solve(self, cell: Cell) -> Lock:
        self._moving.require_reachable(self._matrix.packages)
        held, environment = self._held(cell), self._matrix.environment
        is_moved = bool(cell.pins.keys() - {*held.packages, *held.replaced})
        if environment.is_whole and not is_moved:
            return self._as_locked(cell, held)
        lock = self._solved(cell, held)
        return replace(lock, artifacts=self._installed(cell, held, lock.artifacts))

    def _as_locked(self, cell: Cell, held: Held) -> Lock:
        """The environment as its own tool installs it, and then the matrix's own packages."""
        artifacts = held.artifacts()
        unlisted = held.packages.keys() - {artifact.name for artifact in artifacts}
        pins = {name: f"==={held.packages[name].version}" for name in sorted(unlisted)}
        problem = replace(self._problem(cell), projects=(), no_deps=True, as_of=None)
        problem = replace(problem, requirements=tuple(name + pin for name, pin in pins.items()))
        lock = self._locker(cell, pins).lock(problem)
        artifacts += held.narrowed(lock.artifacts)
        artifacts.sort(key=lambda artifact: artifact.name)
        lock = replace(lock, artifacts=self._as_built(artifacts))
        further = []
        for text in self._matrix.packages:
            need = unpinned(text) if requirement_name(text) in held.packages else text
            if not is_satisfied(need, lock):
                further.append(need)
        if further or self._matrix.projects:
            return self.add(cell, lock, further)
        return lock

    def _solved(self, cell: Cell, held: Held) -> Lock:
        problem, pins = self._pins(cell, held)
        # An axis overrides a pin under `packages`, as it does a header's.
        further = []
        for text in self._matrix.packages:
            further.append(unpinned(text) if pins.get(requirement_name(text)) else text)
        for name in held.packages:
            if name not in pins:
                further.append(name)
        lowest = []
        for name, value in cell.pins.items():
            if value == "lowest":
                lowest.append(name)
        if lowest:
            direct = []
            for name, pin in pins.items():
                if pin or name in lowest:
                    direct.append(name + pin)
            oldest = replace(problem, requirements=(*direct, *further), lowest=True)
            lock = self._locker(cell, pins).lock(oldest)
            pins |= {name: f"=={lock.versions[name]}" for name in lowest}
            problem = replace(problem, builds=builds_in(lock))
        requirements = [name + pin for name, pin in pins.items()]
        problem = replace(problem, requirements=(*requirements, *further))
        lock = self._locker(cell, pins).lock(problem)
        if gpu.GPU_RUNTIME in lock.by_name and gpu.GPU_RUNTIME not in held.packages:
            return self._with_gpu_runtime(cell, problem, pins, lock)
        return lock

    def extend(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        held, wanted = self._held(cell), []
        for need in needs:
            # The environment may have its own build of a module, and that is the one to test.
            name = requirement_name(need)
            own = []
            for one in held.packages:
                if stands_for(one, name):
                    own.append(one)
            if not own and name not in held.spare:
                own = []
                for one in held.spare:
                    if stands_for(one, name):
                        own.append(one)
            is_upgrade = own == [gpu.CPU_RUNTIME] and name == gpu.GPU_RUNTIME
            wanted.append(need if not own or name in own or is_upgrade else own[0])
        if gpu.GPU_RUNTIME in (*held.packages, *held.spare):
            return self.add(cell, lock, wanted)
        add = functools.partial(self.add, cell)
        return gpu.extend(lock, wanted, add, self.index, self._problem(cell).as_of)

    def add(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        """The lock with these requirements too, exactly as they are written."""
        for need in needs:
            if lacks_url(need, lock):
                raise unmet_need(need, lock, Requirement(need).url)
        self._moving.require_reachable(needs)
        held, builds = self._held(cell), builds_in(lock)
        local = {project.path.as_uri() for project in self._matrix.projects}
        pins, kept = {}, []
        for artifact in lock.artifacts:
            if artifact.name in held.packages:
                # What the environment's packages ask of each other is not this solve's affair.
                continue
            if not artifact.url or artifact in builds:
                pins[artifact.name] = f"=={artifact.version}"
                kept.append(f"{artifact.name}=={artifact.version}")
            elif artifact.url not in local:
                kept.append(f"{artifact.name} @ {artifact.url}")
        problem = replace(self._problem(cell), requirements=(*kept, *needs), builds=builds)
        more = self._locker(cell, pins).lock(self._holding(problem, cell, held))
        for name in pins.keys() & more.by_name.keys():
            # To uv, a file of the same version at any URL meets a pin.
            new = more.by_name[name]
            if new.url and set(new.hashes).isdisjoint(lock.by_name[name].hashes):
                raise unmet_need(name, lock, new.url)
        added = more.beyond(lock)
        return lock.joined(more, self._installed(cell, held, added))

    def install(self, lock: Lock, prefix: Path, *, refetch: Sequence[str] = ()) -> str:
        log = ""
        if emulation.applies(lock.platform):
            log = emulation.make_venv(lock.python, prefix)
        else:
            python = find_python(lock.python, self._settings)
            made = run_uv(self._settings, ["venv", "--no-project", "--python", python, prefix])
            if made.code != 0:
                raise fault(made)
        env = self.environment(lock, prefix)
        where = ("--python", env.python)
        log += install_wheels(
            self._settings, lock, self._matrix.projects, where, env.site_packages, refetch
        )
        gpu.declare_replacement(lock, env)
        if lock.relaxed:
            log += distinfo.lift_pins(env.site_packages, lock)
        return log

    def environment(self, lock: Lock, prefix: Path) -> Environment:
        return Environment(
            prefix,
            prefix / "bin/python",
            prefix / f"lib/python{lock.python}/site-packages",
            {"VIRTUAL_ENV": str(prefix), "PATH": str(prefix / "bin")},
            emulation.applies(lock.platform),
        )

    def contents(self, lock: Lock, env: Environment) -> Mapping[str, Sequence[InstalledFile]]:
        folders = distinfo.folders(env.site_packages)
        return {name: distinfo.recorded(folder) for name, folder in folders.items()}

    def unpack(self, lock: Lock, artifacts: Sequence[Artifact], folder: Path) -> Unpacked:
        return unpack_wheels(
            self._settings, replace(lock, artifacts=tuple(artifacts)), self._matrix.projects, folder
        )

    def _indexes(self, values: Mapping[str, str]) -> tuple[Index, Builds]:
        """For a cell with these axis values, as a project's markers may send a name elsewhere."""
        homes, sources = {}, self._matrix.environment.sources
        if sources:
            for name, source in sources_for(sources, values["platform"], values["python"]).items():
                # The cuda axis says where its builds come from.
                if source.index and (values["cuda"] == "default" or name not in FAMILY):
                    homes[name] = source.index
        if repr(homes) not in self._by_homes:
            index = Index(settings_of(self._matrix, homes))
            self._by_homes[repr(homes)] = index, Builds(index, self._alone)
        return self._by_homes[repr(homes)]

    def _problem(self, cell: Cell) -> Problem:
        index, _ = self._indexes(cell.axes)
        return Problem(
            index,
            cell.axes["platform"],
            cell.axes["python"],
            projects=self._matrix.projects,
            as_of=cell.axes.get("as-of", self._matrix.as_of),
            refresh=self._refresh,
        )

    def _held(self, cell: Cell) -> Held:
        environment, replaced = self._matrix.environment, set()
        if environment.packages or environment.spare or environment.absent or environment.sources:
            for project in self._matrix.projects:
                wheel = wheel_of(project, cell.axes["python"], self._settings)
                replaced.add(package_name(wheel.name.partition("-")[0]))
        return Held.of(environment, cell, self.index, replaced)

    def _sourced(self, cell: Cell, held: Held) -> Sourced:
        taken = {*held.packages, *held.spare, *held.absent, *held.local}
        return Sourced.of(self._matrix.environment.sources, cell, taken)

    def _installed(
        self, cell: Cell, held: Held, solved: Sequence[Artifact]
    ) -> tuple[Artifact, ...]:
        """A solver's choices, as the user's own tool would install them."""
        sourced = self._sourced(cell, held)
        used = []
        for one in solved:
            if one.name in sourced.sources:
                used.append(sourced.sources[one.name])
        self._moving.require_reachable(f"{one.name} @ {one.url}" for one in used)
        return self._as_built(held.narrowed(sourced.installed(solved, self._settings)))

    def _as_built(self, artifacts: Sequence[Artifact]) -> tuple[Artifact, ...]:
        """Under other build settings, the same sdist is another package."""
        building, found = self._settings.building, []
        for artifact in artifacts:
            files = artifact.record.get("files", ())
            if building and not any(file["name"].endswith(".whl") for file in files):
                artifact = replace(artifact, hashes=(*artifact.hashes, f"built:{building}"))
            found.append(artifact)
        return tuple(found)

    def _holding(self, problem: Problem, cell: Cell, held: Held) -> Problem:
        """An axis overrides a constraint, as it does a pin. `lowest` stays within both."""
        moved = set()
        for name in held.moved:
            if cell.pins[name] != "lowest":
                moved.add(name)
        constraints = self._matrix.environment.constraints
        kept = tuple(text for text in constraints if requirement_name(text) not in moved)
        problem = held.holding(replace(problem, constraints=kept))
        return self._sourced(cell, held).holding(problem)

    def _locker(self, cell: Cell, pins: Mapping[str, str]) -> Locker:
        _, builds = self._indexes(cell.axes)
        return Locker(self._matrix, builds, self._alone, cell.axes["cuda"], pins)

    def _pins(self, cell: Cell, held: Held) -> tuple[Problem, dict[str, str]]:
        """A specifier for each package axis, and the cell's problem with its build of torch."""
        problem, cuda = self._holding(self._problem(cell), cell, held), cell.axes["cuda"]
        pins = {}
        for name, value in cell.pins.items():
            if name in held.replaced:
                continue
            if name in held.packages:
                pins[name] = f"=={held.packages[name].version}"
                continue
            if problem.as_of and (value in axes.SYMBOLS or axes.is_series(value)):
                # uv would choose among the dated releases alone.
                require_dates(problem.index, name)
            if cuda == "default" or name not in FAMILY:
                pins[name] = self._pin(problem, name, value)
            elif name != "torch" or value in ("auto", "lowest"):
                pins[name] = public(self._pin(problem, name, value))
            else:
                _, finder = self._indexes(cell.axes)
                builds = finder.choose(problem, cuda, name, axes.as_specifier(value))
                problem = replace(problem, builds=builds)
                pins[name] = f"=={builds[0].version}"
        return problem, pins

    def _pin(self, problem: Problem, name: str, value: str) -> str:
        """`latest` and a minor name one release, whatever the other packages would prefer."""
        if value != "latest" and not axes.is_series(value):
            return axes.as_specifier(value)
        newest = self._alone.solve(problem, name + axes.as_specifier(value), no_deps=True)
        if isinstance(newest, Unsolvable):
            raise Refused(Outcome.UNAVAILABLE, cause_of(newest.log), newest.log)
        return f"=={newest[0].version}"

    def _with_gpu_runtime(
        self, cell: Cell, problem: Problem, pins: Mapping[str, str], lock: Lock
    ) -> Lock:
        """For a cell that holds onnxruntime-gpu whatever its checks need."""
        if gpu.CPU_RUNTIME in cell.pins:
            cause = f"{gpu.GPU_RUNTIME} would overwrite {gpu.CPU_RUNTIME}; the cell has both"
            raise Refused(Outcome.CONFLICT, cause)
        wanted = SpecifierSet()
        for text in problem.requirements:
            if requirement_name(text) == gpu.GPU_RUNTIME:
                wanted &= Requirement(text).specifier
        pin = gpu.better_pin(self.index, lock, wanted, problem.as_of)
        if pin and gpu.GPU_RUNTIME not in problem.by_url:
            problem = replace(problem, requirements=(*problem.requirements, pin))
            lock = self._locker(cell, pins).lock(problem)
        return gpu.one_runtime(lock)
