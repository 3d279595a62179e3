"""Which tool upgrades an environment, and what stands in where it has none."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from compatrix.answers.solving import Uninstallable, solved
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trials
from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import LockFile
from compatrix.answers.upgrade.with_pip import Requirements, pip_install
from compatrix.answers.upgrade.with_uv import UvLock
from compatrix.config.environments.read import MAX_BYTES, is_present
from compatrix.errors import InputError
from compatrix.model.outcome import Outcome
from compatrix.sources.protocol import Refused
from compatrix.system.files import read_text

LOCKS = ("uv.lock", "poetry.lock", "requirements.txt")


def lock_here() -> str:
    for name in LOCKS:
        if Path(name).is_file():
            return name
    raise InputError(f"there is no {', '.join(LOCKS[:-1])} or {LOCKS[-1]} here; give --old")


def own_tool(trials: Trials, old: Stack, only: Sequence[str], scratch: Path) -> LockFile | None:
    """None where `old` is not the lock of a project that is here."""
    path = Path(old.name).expanduser().absolute()
    root = old.spec.root if old.spec else None
    if not (old.spec and root and is_present(old.name) and path.is_file()):
        return None
    text = read_text(path, MAX_BYTES)
    if old.spec.requirements is not None:
        is_listing = text.lstrip().startswith(("[", "Package ")) or old.axes["source"] != "pypi"
        if is_listing:
            return None
        return Requirements(old, path.resolve(), only, scratch, trials)
    if not (root / "pyproject.toml").is_file():
        return None
    if "\ncontent-hash" in text:
        # Poetry takes half a second to import.
        from compatrix.answers.upgrade.with_poetry import PoetryLock

        return PoetryLock(old, root / "poetry.lock", only, scratch)
    if "[[package]]" in text:
        return UvLock(old, root / "uv.lock", only, scratch)
    return None


class Solver:
    """A `Tool` that solves an environment's packages anew, each at most as `new` has it."""

    def __init__(self, trials: Trials, old: Stack, new: Stack | None) -> None:
        self._trials, self._old, self._new = trials, old, new

    def solve(self, constraints: Sequence[str]) -> Solution:
        if self._new and not constraints:
            return Solution(self._new)
        return Solution(self._solve({*self._old.packages, *self._added}, constraints))

    @cached_property
    def _added(self) -> set[str]:
        """What the new side adds of its own accord, and not because an upgrade needs it."""
        if not self._new or self._new.versions.keys() <= self._old.packages.keys():
            return set()
        return self._new.versions.keys() - self._solve(self._old.packages, []).packages.keys()

    def _solve(self, wanted: Collection[str], constraints: Sequence[str]) -> Stack:
        stack = self._new or self._old
        requirements, ceilings = [], []
        for name, version in stack.versions.items():
            if self._new:
                ceilings.append(f"{name}<={version.partition('+')[0]}")
            # What only the new side has may go again with the package that brought it.
            if name in wanted:
                requirements.append(name)
        environment = stack.environment
        homes = {}
        for one in environment.packages:
            if one.index:
                homes[one.name] = one.index
        environment = replace(
            environment,
            packages=tuple(one for one in environment.packages if one.name not in stack.versions),
            is_whole=False,
            requirements=tuple(requirements),
            constraints=(*environment.constraints, *ceilings, *constraints),
            indexes=replace(environment.indexes, homes={**environment.indexes.homes, **homes}),
        )
        loose = Stack("the upgrade", stack.axes, environment=environment)
        try:
            return solved(self._trials, loose)
        except Uninstallable as error:
            raise Refused(Outcome.CONFLICT, str(error)) from None

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        if self._old.axes["source"] == "pypi":
            return pip_install(self._old, solution.stack)
        return []
