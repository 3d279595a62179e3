"""What the tools that own a lock file share: the copy, running in it, and writing the result."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from compatrix.answers.stacks import Stack, applied
from compatrix.answers.upgrade.candidates import Solution, Tool
from compatrix.answers.upgrade.copies import copy_project
from compatrix.config.environments.read import MAX_BYTES
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError, MachineError
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.sources.faults import machine_fault
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.uv import reason
from compatrix.system import processes
from compatrix.system.credentials import remember_environment
from compatrix.system.files import read_text, write_atomic

#: These would send a tool out of the copy, or forbid it to lock.
_NOT_PASSED = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_WORKING_DIR"),
    *("UV_FROZEN", "UV_LOCKED"),
)


class LockFile(Tool):
    """A subclass has its tool solve in the copy."""

    def __init__(self, old: Stack, path: Path, only: Sequence[str], scratch: Path) -> None:
        """`path` is where the project keeps its lock. `only` names what to upgrade, if not all."""
        assert old.spec and old.spec.root
        self.old, self.path, self.only = old, path, only
        self._target, self._scratch = old.spec.target, scratch
        self.old_text = read_text(Path(old.name).expanduser(), MAX_BYTES)
        self.root = self.folder_to_run_in(old.spec.root)
        texts = [self.old_text]
        if (self.root / "pyproject.toml").is_file():
            texts.append(read_text(self.root / "pyproject.toml"))
        self.copy = copy_project(self.root, scratch, texts)

    def folder_to_run_in(self, project: Path) -> Path:
        return project

    def from_here(self, lines: Sequence[str]) -> list[str]:
        """Shell lines for the project's folder, as they are run from the working one."""
        if self.root == Path.cwd():
            return list(lines)
        return [shlex.join(["cd", os.path.relpath(self.root)]), *lines]

    def run(self, argv: Sequence[str], variables: Mapping[str, str]) -> None:
        """With the user's own settings. Raises Refused where the tool finds no solution."""
        env = {name: value for name, value in os.environ.items() if name not in _NOT_PASSED}
        remember_environment(env)
        self.require_success(processes.run(argv, env=env | dict(variables), cwd=self.copy))

    def require_success(self, finished: processes.Finished) -> None:
        if finished.code == 0:
            return
        fault = machine_fault(finished.output)
        if fault:
            raise MachineError(fault, finished.output)
        raise Refused(Outcome.CONFLICT, self._as_at_home(reason(finished.output))[:500])

    def is_forked(self, name: str) -> bool:
        """Whether the lock has several releases of it, as for different Pythons."""
        lines = self.old_text.splitlines()
        return sum(line == f'name = "{name}"' or line.startswith(f"{name}==") for line in lines) > 1

    def read_back(self, file: Path) -> str:
        return self._as_at_home(read_text(file, MAX_BYTES))

    def new_spec(self) -> EnvironmentSpec:
        return EnvironmentSpec("the upgrade", self._target)

    def stack_of(self, spec: EnvironmentSpec) -> Stack:
        spec.require_installable()
        return applied(spec, self.old.axes, given=["python"])

    def write(self, solution: Solution) -> None:
        """The tool wrote it in the copy, so the user's file is replaced whole or not at all."""
        path = self.path.resolve()
        if read_text(path, MAX_BYTES) != self.old_text:
            raise InputError(f"{self.path} has changed in the meantime, and is left as it is")
        ending = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        mode = path.stat().st_mode
        write_atomic(path, solution.text.replace("\n", ending))
        path.chmod(mode)

    def _as_at_home(self, text: str) -> str:
        return text.replace(str(self._scratch), "")


def within_declared(constraint: str, declared: Sequence[object]) -> list[str]:
    """Each of these requirements that is on the constraint's package, with the constraint added."""
    wanted, found = Requirement(constraint), []
    for text in declared:
        if isinstance(text, str) and not wanted.marker:
            requirement = Requirement(text)
            if package_name(requirement.name) == wanted.name:
                requirement.specifier &= wanted.specifier
                found.append(str(requirement))
    return found
