"""A requirements file: compiled again if it was compiled, and otherwise edited in place."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker

from compatrix.answers.answer import Undecided
from compatrix.answers.solving import as_its_tool_solves, pypi_settings
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trials
from compatrix.answers.upgrade import compiled
from compatrix.answers.upgrade.candidates import Solution
from compatrix.answers.upgrade.lockfile import LockFile
from compatrix.answers.upgrade.with_uv import upgrade_flags
from compatrix.config.environments.requirements import read_requirements
from compatrix.errors import InputError
from compatrix.model.markers import holds
from compatrix.model.names import package_name, requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.words import listed
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.requirements import with_logins_of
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
#: A pin with its marker and its hashes.
_ENTRY = re.compile(rf"{_PIN.pattern}(?:[^\n#\\]*[^\s#\\])?(?:{_HASHES.pattern})*")
#: The flags that leave a sign in the file.
_SHOWN_FLAGS = {
    "--generate-hashes": "--hash",
    "--emit-index-url": r"(?m)^--(extra-)?index-url",
    "--emit-find-links": r"(?m)^--find-links",
}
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
        included = self._pins_of_included_files()
        if included and not _PIN.search(self.old_text):
            raise InputError(f"{self._name} pins nothing itself; give --old {min(included)}")
        for file, names in included.items():
            self.notes.append(f"Not upgraded, as {file} pins them: {listed(names, 5)}; see --old.")

    def folder_to_run_in(self, project: Path) -> Path:
        """A header names its inputs from the folder in which the file was compiled."""
        for folder in (project, *project.parents):
            if any((folder / word).is_file() for word in _header_words(self.old_text)):
                return folder
        return project

    def solve(self, constraints: Sequence[str]) -> Solution:
        if self._inputs:
            if not constraints:
                self._require_nothing_lost()
            flags = upgrade_flags(self.only, constraints)
            text = self._as_before(self._compile(self._inputs, self._name, self.old_text, flags))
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
            # The very command that made the solution.
            flags = upgrade_flags(self.only, constraints)
            words = ["uv", "pip", "compile", *self._inputs, "-o", self._name, *flags]
            return self.from_here([shlex.join(words)])
        return pip_install(self.old, solution.stack)

    def _pins_of_included_files(self) -> dict[str, list[str]]:
        """They stay as they are, since only this file is written."""
        assert self.old.spec
        pins: dict[str, list[str]] = {}
        for package in self.old.spec.packages:
            if package.version and package.file and package.file != self.path:
                pins.setdefault(os.path.relpath(package.file), []).append(package.requirement.name)
        return pins

    def _compiled_from(self) -> list[str]:
        """The arguments in its header, or else the file of that name that ends in `.in`."""
        beside = Path(self._name).with_suffix(".in")
        default = [str(beside)] if (self.root / beside).is_file() else []
        words = _header_words(self.old_text)
        if not any((self.root / word).is_file() for word in words):
            if not default:
                return []
            words = [word for word in words if word.startswith("--") and "=" in word] + default
            words += self._unstated_arguments(default[0])
        elif "pip-compile" in self.old_text and compiled.has_markers(self.old_text):
            words.append("--no-strip-markers")
        for name in compiled.excluded(self.old_text):
            if name not in words and f"--no-emit-package={name}" not in words:
                words += ["--no-emit-package", name]
        for flag, sign in _SHOWN_FLAGS.items():
            if re.search(sign, self.old_text) and flag not in words:
                words.append(flag)
        if not any(word.startswith(("--python", "--universal", "-p")) for word in words):
            words += ["--python-version", self.old.axes["python"]]
        return words

    def _unstated_arguments(self, source: str) -> list[str]:
        """Those that the file shows, where no header gives them."""
        words = []
        for flag, name in compiled.named_inputs(self.old_text):
            if name != source and (self.root / name).is_file():
                words += [name] if flag == "-r" else [flag, name]
        words += [*compiled.layout_flags(self.old_text), *self._platform_flags()]
        command = compiled.custom_command(self.old_text)
        if command:
            return [*words, "--custom-compile-command", command]
        return words

    def _platform_flags(self) -> list[str]:
        python = self.old.axes["python"]
        if not compiled.has_markers(self.old_text):
            return ["--python-version", python]
        return ["--universal", "--python-version", compiled.oldest_python(self.old_text, python)]

    def _require_nothing_lost(self) -> None:
        """Compiled again with no upgrade, it must keep the pins that no run here would miss."""
        foreign = compiled.foreign_pins(self.old_text, self.old.axes)
        if not foreign:
            return
        again = self._compile(self._inputs, self._name, self.old_text, [])
        pinned = {package_name(pin["name"]) for pin in _PIN.finditer(again)}
        lost = sorted(name for name in foreign if package_name(name) not in pinned)
        if lost:
            raise Undecided(
                f"`uv pip compile {shlex.join(self._inputs)}` would drop {listed(lost)} from "
                f"{self._name}; compile it again, with its whole command in its header"
            )

    def _compile(self, inputs: Sequence[str], output: str, start: str, flags: Sequence[str]) -> str:
        """uv keeps the pins that it finds in its output, but for those that it is to upgrade."""
        file = self.copy / output
        file.write_text(start, encoding="utf-8")
        words = ["pip", "compile", *inputs, "-o", output, *flags]
        if "-q" not in words and "--quiet" not in words:
            words.append("--quiet")
        assert self.old.spec
        settings = with_logins_of(self.old.spec, pypi_settings(self._trials.matrix, self.old))
        self.require_success(run_uv_as_user(settings, words, self.copy))
        return self.read_back(file)

    def _as_before(self, text: str) -> str:
        """With the old header and indexes. uv would write an index with its password."""
        text = compiled.with_top_of(self.old_text, text)
        options = "".join(_INDEX.findall(self.old_text))
        first = _INDEX.search(text) or re.search(r"(?m)^[^#]|\Z", text)
        assert first
        return text[: first.start()] + options + _INDEX.sub("", text[first.start() :])

    def _edited(self, constraints: Sequence[str]) -> str:
        """An application's pins bind nobody, so they move, and its ranges stay."""
        loose = f"{self._name}.loose.in"
        unpinned = _PIN.sub(r"\g<start>", _HASHES.sub("", self.old_text))
        (self.copy / loose).write_text(unpinned, encoding="utf-8")
        inputs, flags = [loose, "--no-header"], upgrade_flags(self.only, constraints)
        start = "".join(f"{name}=={version}\n" for name, version in self.old.versions.items())
        if "--hash" in self.old_text:
            # Every line needs new hashes, and every package a line.
            inputs += ["--generate-hashes", "--no-annotate", "--no-strip-extras"]
            inputs += self._platform_flags()
            return _with_entries_of(
                self._compile(inputs, f"{loose}.txt", start, flags), self.old_text
            )
        inputs += ["--python-version", self.old.axes["python"]]
        versions = {}
        for pin in _PIN.finditer(self._compile(inputs, f"{loose}.txt", start, flags)):
            versions[package_name(pin["name"])] = pin[0].rpartition("==")[2]
        moved = set()

        def repinned(pin: re.Match[str]) -> str:
            name, marker = package_name(pin["name"]), _MARKER.match(self.old_text, pin.end())
            axes = self.old.axes
            if marker and not holds(Marker(marker[1]), axes["platform"], axes["python"]):
                return pin[0]
            moved.add(name)
            if name in versions:
                return f"{pin['start']}=={versions[name]}"
            return pin[0]

        text = _PIN.sub(repinned, self.old_text)
        for constraint in constraints:
            if requirement_name(constraint) not in moved:
                text = text.rstrip("\n") + f"\n{constraint}\n"
        return text


def _with_entries_of(new: str, old: str) -> str:
    """The old text, with the new pins in the place of its own, and the others at its end."""
    entries: dict[str, list[str]] = defaultdict(list)
    for entry in _ENTRY.finditer(new):
        entries[package_name(entry["name"])].append(entry[0])
    unplaced = dict(entries)

    def replaced(entry: re.Match[str]) -> str:
        name = package_name(entry["name"])
        if name in entries:
            return "\n".join(unplaced.pop(name, []))
        return entry[0]

    lines = [_ENTRY.sub(replaced, old).rstrip("\n")]
    for texts in unplaced.values():
        lines += texts
    return "\n".join(lines) + "\n"


def _header_words(text: str) -> list[str]:
    header = _HEADER.search(text)
    try:
        return shlex.split(_LEFT_OUT.sub("", header[1])) if header else []
    except ValueError:
        # Somebody has edited it, and it is a comment like any other.
        return []


def pip_install(old: Stack, new: Stack) -> list[str]:
    """The lines that take an installed `old` to `new`."""
    pins = []
    for name, version in new.versions.items():
        if old.versions.get(name) != version:
            pins.append(f"{name}=={version}")
    dropped = []
    for name in old.packages:
        if name not in new.packages and name != "pip":
            dropped.append(name)
    # First, as a package that takes another's place may have the same files.
    lines = []
    if dropped:
        lines.append(shlex.join(["pip", "uninstall", "-y", *dropped]))
    if pins:
        lines.append(shlex.join(["pip", "install", *pins]))
    return lines
