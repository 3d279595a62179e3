"""poetry.lock, upgraded by `poetry update`."""

import sys
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import tomli_w
from packaging.requirements import Requirement

from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import Commands, LockFile
from compatrix.config.environments.poetry_lock import read_poetry_lock
from compatrix.errors import MachineError
from compatrix.model.names import package_name, requirement_name
from compatrix.system.files import read_text

#: Poetry has no constraints, but it solves all groups together, even those that nobody installs.
_GROUP = "held-back"
_POETRY = (sys.executable, "-m", "poetry", "--no-interaction", "--no-ansi")
_VARIABLES = {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}


class PoetryLock(LockFile):
    def solve(self, constraints: Sequence[str]) -> Solution:
        self.restore()
        if constraints:
            text = self._with_group(read_text(self.root / "pyproject.toml"), constraints)
            (self.copy / "pyproject.toml").write_text(text, encoding="utf-8")
        self.run([*_POETRY, "update", "--lock", *self._updated(constraints)], _VARIABLES)
        return self._locked()

    def write(self, solution: Solution) -> None:
        """Locking again keeps every version, and makes it a lock of the user's pyproject.toml."""
        self.restore()
        (self.copy / "poetry.lock").write_text(solution.text, encoding="utf-8")
        self.run([*_POETRY, "lock"], _VARIABLES)
        own = self._locked()
        if own.stack.versions != solution.stack.versions:
            raise MachineError("Poetry did not keep the versions that passed; nothing was written")
        super().write(own)

    def follow(self, commands: Commands) -> Solution:
        self.restore()
        for words in commands:
            self.run([*_POETRY, *words[1:]], _VARIABLES)
        return self._locked()

    def _locked(self) -> Solution:
        text, spec = self.read_back(self.copy / "poetry.lock"), self.new_spec()
        assert spec.target
        lock, target = tomllib.loads(text), spec.target
        read_poetry_lock(spec, lock, self.path, target)

        # The commands add a group that is installed by default, and that the project lacks so far.
        installed = {locked.name for locked in spec.locked}
        groups: list[str] = []
        for package in lock.get("package", ()):
            name = package_name(package["name"])
            if self.is_kept(name) and name not in installed:
                groups += {_GROUP, f"{_GROUP}-{name}"}.intersection(package.get("groups", ()))
        if groups and not target.choice.no_default_groups:
            choice = replace(target.choice, groups=(*target.choice.groups, *groups))
            spec = self.new_spec()
            read_poetry_lock(spec, lock, self.path, replace(target, choice=choice))
        return Solution(self.stack_of(spec), text)

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        by_source: dict[str, list[str]] = defaultdict(list)
        for text in constraints:
            by_source[self._source(requirement_name(text))].append(text)
        lines = []
        for source, texts in by_source.items():
            flags = ["--lock", "--group", _GROUP, *(["--source", source] if source else [])]
            lines.append(["poetry", "add", *flags, *texts])
        lines.append(["poetry", "update", "--lock", *self._updated(constraints)])
        return self.first_that_works([lines], solution)

    def _updated(self, constraints: Sequence[str]) -> list[str]:
        names = [*self.only, *map(requirement_name, constraints)]
        return list(dict.fromkeys(names)) if self.only else []

    def _with_group(self, text: str, constraints: Sequence[str]) -> str:
        tables = tomllib.loads(text)
        groups = tables.setdefault("tool", {}).setdefault("poetry", {}).setdefault("group", {})
        for constraint in constraints:
            requirement = Requirement(constraint)
            entry = {"version": str(requirement.specifier)}
            if requirement.marker:
                entry["markers"] = str(requirement.marker)
            if self._source(requirement.name):
                entry["source"] = self._source(requirement.name)
            # Not the group that the commands name, which the project may have by now.
            groups[f"{_GROUP}-{requirement.name}"] = {
                "optional": True,
                "dependencies": {requirement.name: entry},
            }
        return tomli_w.dumps(tables)

    def _source(self, name: str) -> str:
        """The index that the lock took it from. Empty for PyPI."""
        for package in tomllib.loads(self.old_text).get("package", ()):
            source = package.get("source", {})
            if package_name(package["name"]) == name and source.get("type") == "legacy":
                return str(source["reference"])
        return ""
