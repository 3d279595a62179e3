"""A requirements file: compiled again if it was compiled, and otherwise edited in place."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker

from compatrix.answers.solving import as_its_tool_solves
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trials
from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import LockFile
from compatrix.answers.upgrade.with_uv import upgrade_flags
from compatrix.config.environments.requirements import read_requirements
from compatrix.model.axes import ENV_AXIS
from compatrix.model.markers import holds
from compatrix.model.names import package_name, requirement_name
from compatrix.model.outcome import Outcome
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.requirements import with_logins_of
from compatrix.sources.pypi.settings import settings_of
from compatrix.sources.pypi.uv import run_uv_as_user

_HEADER = re.compile(r"(?m)^#\s+(?:uv pip compile|pip-compile)( .*|)$")
_PIN = re.compile(
    r"(?m)^(?P<start>[ \t]*(?P<name>\w[\w.-]*)(?:\[[^\]\n]*\])?) *== *[\w.+!-]+(?![\w.+!*-])"
)
_MARKER = re.compile(r" *;([^#\n]+)")
_INDEX = re.compile(
    r"(?m)^(?:-[if]|--(?:(?:extra-)?index-url|find-links|no-index|trusted-host))\b.*\n"
)
_HASHES = re.compile(r"(?:\s*\\\n)?[ \t]*--hash[=\s]+\w+:\w+")
#: The output, which is the file itself, and those of pip-compile's flags that uv refuses.
_LEFT_OUT = re.compile(
    r"\s(?:-o\s*|--output-file[=\s]|--(?:resolver|config|pip-args|max-rounds)=)(?:'[^']*'|\S+)"
)


class Requirements(LockFile):
    def __init__(
        self, old: Stack, path: Path, only: Sequence[str], scratch: Path, trials: Trials
    ) -> None:
        super().__init__(old, path, only, scratch)
        self._trials, self._name = trials, os.path.relpath(path, self.root)
        self._inputs = self._compiled_from()

    def folder_to_run_in(self, project: Path) -> Path:
        """A header names its inputs from the folder in which the file was compiled."""
        for folder in (project, *project.parents):
            if any((folder / word).is_file() for word in _header_words(self.old_text)):
                return folder
        return project

    def solve(self, constraints: Sequence[str]) -> Solution:
        if self._inputs:
            text = self._compile(self._inputs, self._name, self.old_text, constraints)
            text = self._with_old_indexes(text)
        else:
            text = self._edited(constraints)
        spec = replace(self.new_spec(), name=str(self.path))
        read_requirements(spec, text, self.path)
        # Or else uv would read the file that is there now.
        spec.requirements = spec.requirements if isinstance(spec.requirements, str) else text
        stack = as_its_tool_solves(self._trials, self.stack_of(spec))
        if not stack.environment.is_whole:
            raise Refused(Outcome.CONFLICT, f"the pins of the new {self._name} conflict")
        return Solution(replace(stack, name="the upgrade"), text)

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        if self._inputs:
            flags = upgrade_flags(self.only, constraints)
            words = ["uv", "pip", "compile", *self._inputs, "-o", self._name, *flags]
            return self.from_here([shlex.join(words)])
        return pip_install(self.old, solution.stack)

    def _compiled_from(self) -> list[str]:
        """The arguments in its header, or else the file of that name that ends in `.in`."""
        beside = Path(self._name).with_suffix(".in")
        default = [str(beside)] if (self.root / beside).is_file() else []
        words = _header_words(self.old_text)
        if not any((self.root / word).is_file() for word in words):
            if not default:
                return []
            words = [word for word in words if word.startswith("--") and "=" in word] + default
        if "--hash" in self.old_text and "--generate-hashes" not in words:
            words.append("--generate-hashes")
        if re.search(r"(?m)^--(extra-)?index-url", self.old_text):
            words += [] if "--emit-index-url" in words else ["--emit-index-url"]
        if re.search(r"(?m)^--find-links", self.old_text):
            words += [] if "--emit-find-links" in words else ["--emit-find-links"]
        if not any(word.startswith(("--python", "--universal", "-p")) for word in words):
            words += ["--python-version", self.old.axes["python"]]
        return words

    def _compile(
        self, inputs: Sequence[str], output: str, start: str, constraints: Sequence[str]
    ) -> str:
        """uv keeps the pins that it finds in its output, but for those that it is to upgrade."""
        file = self.copy / output
        file.write_text(start, encoding="utf-8")
        words = ["pip", "compile", *inputs, "-o", output]
        words += ["--quiet", "--custom-compile-command", shlex.join(["uv", *words])]
        matrix = self._trials.matrix
        cell = self.old.cell_in(matrix)
        assert self.old.spec
        settings = with_logins_of(self.old.spec, settings_of(matrix.within(cell.axes[ENV_AXIS])))
        self.require_success(
            run_uv_as_user(settings, [*words, *upgrade_flags(self.only, constraints)], self.copy)
        )
        return self.read_back(file)

    def _with_old_indexes(self, text: str) -> str:
        """uv would write the indexes as it was given them, which may be with a password."""
        options = "".join(_INDEX.findall(self.old_text))
        first = _INDEX.search(text) or re.search(r"(?m)^[^#]|\Z", text)
        assert first
        return text[: first.start()] + options + _INDEX.sub("", text[first.start() :])

    def _edited(self, constraints: Sequence[str]) -> str:
        """An application's pins bind nobody, so they move, and its ranges stay."""
        loose = f"{self._name}.loose.in"
        unpinned = _PIN.sub(r"\g<start>", _HASHES.sub("", self.old_text))
        (self.copy / loose).write_text(unpinned, encoding="utf-8")
        inputs = [loose, "--python-version", self.old.axes["python"], "--no-header"]
        start = "".join(f"{name}=={version}\n" for name, version in self.old.versions.items())
        if "--hash" in self.old_text:
            # Every line needs new hashes, and every package a line.
            inputs += ["--generate-hashes", "--no-annotate"]
            return self._with_old_indexes(self._compile(inputs, f"{loose}.txt", start, constraints))
        versions = {}
        for pin in _PIN.finditer(self._compile(inputs, f"{loose}.txt", start, constraints)):
            versions[package_name(pin["name"])] = pin[0].rpartition("==")[2]
        moved = set()

        def repinned(pin: re.Match[str]) -> str:
            name, marker = package_name(pin["name"]), _MARKER.match(self.old_text, pin.end())
            axes = self.old.axes
            if marker and not holds(Marker(marker[1]), axes["platform"], axes["python"]):
                return pin[0]
            moved.add(name)
            return f"{pin['start']}=={versions[name]}" if name in versions else pin[0]

        text = _PIN.sub(repinned, self.old_text)
        for constraint in constraints:
            if requirement_name(constraint) not in moved:
                text = text.rstrip("\n") + f"\n{constraint}\n"
        return text


def _header_words(text: str) -> list[str]:
    header = _HEADER.search(text)
    try:
        return shlex.split(_LEFT_OUT.sub("", header[1])) if header else []
    except ValueError:
        # Somebody has edited it, and it is a comment like any other.
        return []


def pip_install(old: Stack, new: Stack) -> list[str]:
    """The line that takes an installed `old` to `new`."""
    pins = []
    for name, version in new.versions.items():
        if old.versions.get(name) != version:
            pins.append(f"{name}=={version}")
    return [shlex.join(["pip", "install", *pins])] if pins else []
