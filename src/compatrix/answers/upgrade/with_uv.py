"""uv.lock, upgraded by `uv lock`."""

import shlex
import tomllib
from collections import defaultdict
from collections.abc import Sequence

from uv import find_uv_bin

from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import LockFile, within_declared
from compatrix.config.environments.places import read_pyproject
from compatrix.config.environments.uv_lock import read_uv_lock

_VARIABLES = {"UV_NO_WRAP": "1", "NO_COLOR": "1", "UV_NO_PROGRESS": "1"}


class UvLock(LockFile):
    def solve(self, constraints: Sequence[str]) -> Solution:
        file = self.copy / "uv.lock"
        file.write_text(self.old_text, encoding="utf-8")
        self.run([find_uv_bin(), "lock", *upgrade_flags(self.only, constraints)], _VARIABLES)
        text, spec = self.read_back(file), self.new_spec()
        assert spec.target
        read_uv_lock(spec, text, tomllib.loads(text), self.path, spec.target)
        return Solution(self.stack_of(spec), text)

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        """`uv add` replaces what is declared, so each line repeats that beside its limit."""
        pyproject = read_pyproject(self.root)
        project = pyproject.get("project")
        if project is None:
            # The root of a workspace has no dependencies to add to.
            words = ["uv", "lock", *upgrade_flags(self.only, constraints)]
            return self.from_here([shlex.join(words)])
        lists: dict[tuple[str, ...], list[object]] = {(): project.get("dependencies", [])}
        for name, texts in project.get("optional-dependencies", {}).items():
            lists["--optional", name] = texts
        for name, texts in pyproject.get("dependency-groups", {}).items():
            lists["--group", name] = texts
        additions: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for constraint in constraints:
            places = [flags for flags in lists if within_declared(constraint, lists[flags])]
            for flags in places:
                additions[flags] += within_declared(constraint, lists[flags])
            if not places:
                additions[()].append(constraint)
        lines = []
        for flags, texts in additions.items():
            lines.append(shlex.join(["uv", "add", "--frozen", *flags, *texts]))
        flags_of_lock = upgrade_flags(self.only, constraints if self.only else [])
        return self.from_here([*lines, shlex.join(["uv", "lock", *flags_of_lock])])


def upgrade_flags(only: Sequence[str], constraints: Sequence[str]) -> list[str]:
    """uv holds to a bound that is given this way, and does not write it into the lock."""
    flags = [] if only else ["--upgrade"]
    for text in (*only, *constraints):
        flags += ["--upgrade-package", text]
    return flags
