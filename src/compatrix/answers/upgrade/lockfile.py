"""What the tools that own a lock file share: the copy, running in it, and writing the result."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from compatrix.answers.stacks import Stack, applied
from compatrix.answers.upgrade.candidates import Forks, Solution, Tool
from compatrix.answers.upgrade.copies import copy_project
from compatrix.config.environments.read import MAX_BYTES
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError, MachineError
from compatrix.model.markers import facts, marker_for
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.sources.faults import machine_fault
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.uv import reason
from compatrix.system import processes
from compatrix.system.credentials import remember_environment
from compatrix.system.files import read_text, write_atomic
from compatrix.system.limits import Finished

#: These would send a tool out of the copy, or forbid it to lock.
_NOT_PASSED = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "UV_WORKING_DIR"),
    *("UV_FROZEN", "UV_LOCKED"),
)
_LATER_PYTHON = re.compile(r"python(?:_full)?_version *>= *\W+3\.(\d+)")
_NAME = re.compile(r'(?m)^name = "(.+)"$|^(\w[\w.-]*)(?:\[.*\])?==')

#: The words of each of some shell lines.
Commands = Sequence[Sequence[str]]


def tool_variables() -> dict[str, str]:
    """The user's own, for a tool that runs in a copy of the project."""
    variables = {}
    for name, value in os.environ.items():
        if name not in _NOT_PASSED:
            variables[name] = value
    remember_environment(variables)
    return variables


class LockFile(Tool):
    """A subclass has its tool solve in the copy."""

    def __init__(self, old: Stack, path: Path, only: Sequence[str], scratch: Path) -> None:
        """`path` is where the project keeps its lock. `only` names what to upgrade, if not all."""
        assert old.spec and old.spec.root
        self.old, self.path, self.only = old, path, only
        #: What it cannot upgrade, for the user.
        self.notes: list[str] = []
        #: Whether the user is to declare the limits. A package that is declared stays installed
        #: when nothing else needs it any more, and one that is only limited does not.
        self.declares = True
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

    def first_that_works(self, ways: Sequence[Commands], solution: Solution) -> list[str]:
        """The lines of the first way that, followed in the copy, locks to the solution."""
        for way in ways:
            try:
                found = self.follow(way)
            except Refused:
                continue
            if found.stack.versions == solution.stack.versions:
                return self.from_here([shlex.join(words) for words in way])
        return []

    def is_kept(self, name: str) -> bool:
        """Whether the printed commands keep this package installed, if it has a limit."""
        return self.declares and name in self.old.packages

    def follow(self, commands: Commands) -> Solution:
        """Run these on the project as the user has it, and read the lock that they leave."""
        raise NotImplementedError

    def restore(self) -> None:
        """Undo what a tool did to the copy."""
        (self.copy / self.path.name).write_text(self.old_text, encoding="utf-8")
        pyproject = read_text(self.root / "pyproject.toml")
        (self.copy / "pyproject.toml").write_text(pyproject, encoding="utf-8")

    def run(self, argv: Sequence[str], variables: Mapping[str, str]) -> None:
        """With the user's own settings. Raises Refused where the tool finds no solution."""
        env = tool_variables()
        self.require_success(processes.run(argv, env=env | dict(variables), cwd=self.copy))

    def require_success(self, finished: Finished) -> None:
        if finished.code == 0:
            return
        fault = machine_fault(finished.output)
        if fault:
            raise MachineError(fault, finished.output)
        raise Refused(Outcome.CONFLICT, self._as_at_home(reason(finished.output))[:500])

    @property
    def forks(self) -> Forks:
        counts = Counter(package_name(one or other) for one, other in _NAME.findall(self.old_text))
        platform, python = self.old.axes["platform"], self.old.axes["python"]
        markers = []
        for minor in sorted(set(map(int, _LATER_PYTHON.findall(self.old_text))), reverse=True):
            if minor > int(python.split(".")[1]):
                markers.append(f'python_version < "3.{minor}"')
        markers.append(f'python_version == "{python}"')
        markers.append(f'sys_platform == "{facts(platform, python)["sys_platform"]}"')
        markers.append(marker_for(platform, python))
        return Forks({name for name, count in counts.items() if count > 1}, markers)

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
