"""uv.lock, upgraded by `uv lock`."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from packaging.requirements import Requirement
from uv import find_uv_bin

from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import Commands, LockFile
from compatrix.config.environments.uv_lock import read_uv_lock
from compatrix.model.markers import holds
from compatrix.model.names import package_name, requirement_name
from compatrix.system.files import read_pyproject

_VARIABLES = {"UV_NO_WRAP": "1", "NO_COLOR": "1", "UV_NO_PROGRESS": "1"}


class UvLock(LockFile):
    def solve(self, constraints: Sequence[str]) -> Solution:
        lock, pyproject = self._lock(constraints), read_pyproject(self.root)
        found = self.follow([lock])
        kept = set(filter(self.is_kept, map(requirement_name, constraints)))
        if "project" in pyproject and kept - found.stack.packages.keys():
            return self.follow([*self._additions(pyproject, constraints), lock])
        return found

    def follow(self, commands: Commands) -> Solution:
        self.restore()
        for words in commands:
            self.run([find_uv_bin(), *words[1:]], _VARIABLES)
        text, spec = self.read_back(self.copy / "uv.lock"), self.new_spec()
        assert spec.target
        read_uv_lock(spec, text, tomllib.loads(text), self.path, spec.target)
        return Solution(self.stack_of(spec), text)

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        """An override outranks what is declared, but not a limit on the command line."""
        ways = [[self._lock(constraints)]]
        pyproject = read_pyproject(self.root)
        # The root of a workspace may have no dependencies to add to.
        if constraints and "project" in pyproject:
            last = self._lock(constraints if self.only else [])
            ways.insert(0, [*self._additions(pyproject, constraints), last])
        return self.first_that_works(ways, solution)

    def _lock(self, constraints: Sequence[str]) -> list[str]:
        return ["uv", "lock", *upgrade_flags(self.only, constraints)]

    def _additions(
        self, pyproject: Mapping[str, Any], constraints: Sequence[str]
    ) -> list[list[str]]:
        """`uv add` replaces what is declared, so each line repeats that beside its limit."""
        project = pyproject["project"]
        lists: dict[tuple[str, ...], list[object]] = {(): project.get("dependencies", [])}
        for name, texts in project.get("optional-dependencies", {}).items():
            lists["--optional", name] = texts
        for name, texts in pyproject.get("dependency-groups", {}).items():
            lists["--group", name] = texts
        additions: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for constraint in constraints:
            is_declared = False
            for flags, declared in lists.items():
                for text in _within_declared(constraint, declared, self.old.axes):
                    additions[flags].append(text)
                    is_declared = True
            if not is_declared:
                additions[()].append(constraint)
        return [["uv", "add", "--frozen", *flags, *texts] for flags, texts in additions.items()]


def upgrade_flags(only: Sequence[str], constraints: Sequence[str]) -> list[str]:
    """uv holds to a bound that is given this way, and does not write it into the lock."""
    flags = [] if only else ["--upgrade"]
    for text in (*only, *constraints):
        flags += ["--upgrade-package", text]
    return flags


def _within_declared(
    constraint: str, declared: Sequence[object], axes: Mapping[str, str]
) -> list[str]:
    """Each of these requirements that is on the constraint's package, with the constraint added.

    One with a marker goes only to those whose own marker holds here.
    """
    wanted, found = Requirement(constraint), []
    for text in declared:
        if isinstance(text, str):
            requirement = Requirement(text)
            if package_name(requirement.name) != wanted.name:
                continue
            marker = requirement.marker
            if not wanted.marker or (marker and holds(marker, axes["platform"], axes["python"])):
                requirement.specifier &= wanted.specifier
                found.append(str(requirement))
    return found
