"""Corrected bounds, as a diff of the project's own files that has been tried on a copy."""

import difflib
import io
import re
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from compatrix.answers.project import describe, direct_dependencies
from compatrix.config.projects.description import Description
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name
from compatrix.system import cache
from compatrix.system.redact import without_credentials
from compatrix.system.trees import tree_files

# These only find what may be a declaration. The project's own reader then says which ones are.
_START = r"(?:^|(?<=[\r\n\ufeff]))[ \t]*"
_END = r"[\r\n]|$"
_NAME = r"(?P<name>\w[\w.-]*)(?:[ ]*\[[^\]\n]*\])?"
_CLAUSE = r"[<>=!~]=?=?[ ]*[\w.*+!]+"
_PYTHON_FORM = re.compile(
    rf"""(?:{_START}|["']|=[ ]*){_NAME}(?:[ ]*(?=[(<>=!~]))?"""
    rf"(?P<specifier>(?:\(?{_CLAUSE}(?:[ ]*,[ ]*{_CLAUSE})*\)?)?)"
    rf"""(?=[ \t]*(?:["';#\\]|{_END}))"""
)
_POETRY_FORM = re.compile(
    rf"""(?:{_START}"?{_NAME}"?[ ]*=[ ]*(?:\{{[^\n]*?version[ ]*=[ ]*)?)"""
    r"""["'](?P<specifier>[^"'\n]*)["']"""
)
_CONDA_FORM = re.compile(
    rf"""{_START}-[ ]+["']?(?:\S+::)?{_NAME}(?:[ ]+(?=[^\s#]))?"""
    rf"""(?P<specifier>[^#"'\r\n]*?)(?=["']?[ \t]*(?:#|{_END}))"""
)
#: A bound that no project has, to see where an edit shows up.
_PROBE = "!=0.0.0.0.1"

#: Runs the checks on a copy in which these names were corrected. Returns why they fail, if so.
Test = Callable[[Description, Collection[str]], str]


@dataclass(frozen=True)
class Correction:
    #: For `git apply`, in the project's folder. Empty if there is none that works.
    diff: str
    #: What to declare by hand, or why no diff is given, in sentences.
    notes: Sequence[str]
    #: Whether the corrected project failed its checks.
    is_refuted: bool = False


@dataclass(frozen=True)
class _Place:
    """Where a specifier stands in a file, or would stand."""

    file: Path
    start: int
    end: int
    #: What has to come before a specifier there.
    gap: str


def correct(project: Description, cell: Cell, bounds: Mapping[str, str], test: Test) -> Correction:
    """Give each of these dependencies its new specifier, as it is declared for the cell."""
    if not bounds or not project.files:
        return Correction("", _in_words(bounds))
    with cache.in_use(), cache.scratch() as scratch:
        copy = _Copy(project, cell, scratch / project.root.name)
        unplaced = {}
        for name, specifier in bounds.items():
            if not copy.declare(name, specifier):
                unplaced[name] = specifier
        diff = copy.diff()
        # A diff quotes the lines beside an edit, and would not apply with a password masked.
        if not diff or without_credentials(diff) != diff:
            return Correction("", _in_words(bounds))
        failure = test(copy.describe(), bounds.keys() - unplaced.keys())
    if failure:
        note = f"There is no diff, as a copy with the measured bounds does not pass: {failure}"
        return Correction("", [note], is_refuted=True)
    return Correction(diff, _in_words(unplaced))


def _in_words(bounds: Mapping[str, str]) -> list[str]:
    notes = []
    for name, specifier in bounds.items():
        notes.append(f"Declare {name}{specifier} by hand; there is no diff for it.")
    return notes


class _Copy:
    """The project in another folder, and the text of the files that declare its dependencies."""

    def __init__(self, project: Description, cell: Cell, root: Path) -> None:
        self._project, self._cell, self._root = project, cell, root
        for file in tree_files(project.root):
            if file.is_file():
                target = root / file.relative_to(project.root)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, target)
        if (project.root / ".git").exists():
            # A build may take the project's version from its tags.
            (root / ".git").symlink_to(project.root / ".git")
        self._before: dict[Path, str] = {}
        for file in project.files:
            # `git apply` does not follow a link, so the diff has to name the real file.
            real = file.resolve()
            if not real.is_relative_to(project.root):
                continue
            relative = real.relative_to(project.root)
            try:
                self._before[relative] = real.read_bytes().decode()
            except UnicodeDecodeError:
                continue
            if real != file:
                link = root / file.relative_to(project.root)
                link.unlink(missing_ok=True)
                link.symlink_to(root / relative)
        self._texts = dict(self._before)

    def describe(self) -> Description:
        return self._read(self._texts)

    def declare(self, name: str, specifier: str) -> bool:
        """Edit the lines that bind in the cell. False, and no edit, unless just that changes."""
        before = self._declared(self._texts)
        binding = self._places(name)
        # Reading may take a build, and the check below tells whether a lone place binds.
        if len(binding) > 1:
            binding = [place for place in binding if self._binds(place, name)]
        if not binding:
            return False
        # Where a name stands twice, the first line gets the bound and the others give theirs up.
        edits = dict.fromkeys(binding, "") | {binding[0]: specifier}
        texts = self._edited(edits)
        if self._declared(texts) != {**before, name: SpecifierSet(specifier)}:
            return False
        self._texts = texts
        return True

    def diff(self) -> str:
        lines = []
        for file, before in self._before.items():
            old, new = _lines(before), _lines(self._texts[file])
            for line in difflib.unified_diff(old, new, f"a/{file}", f"b/{file}", n=1):
                if not line.endswith("\n"):
                    line += "\n\\ No newline at end of file\n"
                lines.append(line)
        return "".join(lines)

    def _places(self, name: str) -> list[_Place]:
        places = []
        for file, text in self._texts.items():
            forms = [_PYTHON_FORM]
            if file.suffix in (".yaml", ".yml"):
                forms = [_CONDA_FORM]
            elif file.suffix == ".toml":
                forms.append(_POETRY_FORM)
            for form in forms:
                for match in form.finditer(text):
                    if pypi_name(match["name"].lower()) == name:
                        start, end = match.span("specifier")
                        gap = " " if form is _CONDA_FORM and start == end else ""
                        places.append(_Place(file, start, end, gap))
        return places

    def _binds(self, place: _Place, name: str) -> bool:
        declared = self._declared(self._edited({place: _PROBE}))
        return _PROBE in map(str, declared.get(name, ()))

    def _edited(self, edits: Mapping[_Place, str]) -> dict[Path, str]:
        texts = dict(self._texts)
        # From the end, so that the places before an edit stay where they are.
        for place in sorted(edits, key=lambda one: one.start, reverse=True):
            text, new = texts[place.file], edits[place]
            gap = place.gap if new else ""
            texts[place.file] = text[: place.start] + gap + new + text[place.end :]
        return texts

    def _declared(self, texts: Mapping[Path, str]) -> dict[str, SpecifierSet]:
        """Empty if an edit has made the project unreadable."""
        try:
            project = self._read(texts)
        except InputError:
            return {}
        axes = self._cell.axes
        dependencies = direct_dependencies(project, axes["platform"], axes["python"])
        return {one.name: one.specifier for one in dependencies}

    def _read(self, texts: Mapping[Path, str]) -> Description:
        for file, text in texts.items():
            path = self._root / file
            path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        if self._project.recipe and self._project.recipe == self._project.root:
            return describe(self._root / self._project.files[0].name)
        return describe(self._root)


def _lines(text: str) -> list[str]:
    """As git splits them: at line feeds alone, and with their ends."""
    return io.StringIO(text, newline="\n").readlines()
