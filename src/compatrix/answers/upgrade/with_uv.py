"""uv.lock, upgraded by `uv lock`."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from uv import find_uv_bin

from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import Commands, LockFile, within_declared
from compatrix.config.environments.uv_lock import read_uv_lock
from compatrix.system.files import read_pyproject

_VARIABLES = {"UV_NO_WRAP": "1", "NO_COLOR": "1", "UV_NO_PROGRESS": "1"}


class UvLock(LockFile):
    def solve(self, constraints: Sequence[str]) -> Solution:
        return self.follow([self._lock(constraints)])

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
            found = {}
            for flags, texts in lists.items():
                found[flags] = within_declared(constraint, texts, self.old.axes)
            for flags, texts in found.items():
                if texts:
                    additions[flags] += texts
            if not any(found.values()):
                additions[()].append(constraint)
        return [["uv", "add", "--frozen", *flags, *texts] for flags, texts in additions.items()]


def upgrade_flags(only: Sequence[str], constraints: Sequence[str]) -> list[str]:
    """uv holds to a bound that is given this way, and does not write it into the lock."""
    flags = [] if only else ["--upgrade"]
    for text in (*only, *constraints):
        flags += ["--upgrade-package", text]
    return flags
