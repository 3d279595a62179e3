"""Corrected bounds, as a diff of the file that declares them, or as a repodata patch."""

import difflib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.answers.bounds.measuring import Measured
from compatrix.answers.declared import conda_name, repodata_patch
from compatrix.config.projects.description import Description
from compatrix.model.conda_names import pypi_name
from compatrix.system.files import read_text

#: Where the list of dependencies begins, so that a build requirement is not taken for one.
_LIST_START = re.compile(
    r"(?m)^\s*dependencies\s*=\s*\[|install_requires|^\[tool\.poetry\.dependencies\]|^\s+run:"
)
_NAME = r"(?P<name>\w[\w.-]*)(?P<extras>\[[^\]\n]*\])?"
_CLAUSE = r"[<>=!~]=?=?[ ]*[\w.*+!]+"
_SPECIFIER = rf"(?P<specifier>\(?{_CLAUSE}(?:[ ]*,[ ]*{_CLAUSE})*\)?)?"
_PYTHON_FORM = re.compile(rf"""(?m)(?:^[ \t]*|["']){_NAME}[ ]*{_SPECIFIER}(?=[ ]*(?:["';#\\]|$))""")
_CONDA_FORM = re.compile(
    rf"(?m)^[ \t]*-[ ]+(?:\S+::)?{_NAME}[ ]*(?P<specifier>[^\s#][^#\n]*?)?(?=[ ]*(?:#|$))"
)
_POETRY_FORM = re.compile(rf'(?m)^{_NAME}\s*=\s*(?:\{{.*?version\s*=\s*)?"(?P<specifier>[^"\n]*)"')


def as_diff(project: Description, wrong: Sequence[Measured]) -> tuple[str, list[Measured]]:
    """A unified diff, and those whose declaration could not be found in the project's files."""
    lines, missing = list[str](), list(wrong)
    for path in project.files:
        before = after = read_text(path)
        for one in list(missing):
            edited = _edited(after, one, path)
            if edited is not None:
                after = edited
                missing.remove(one)
        name = os.path.relpath(path, project.root)
        for line in difflib.unified_diff(
            before.splitlines(True), after.splitlines(True), f"a/{name}", f"b/{name}", n=1
        ):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines), missing


def as_patch(project: Description, wrong: Sequence[Measured]) -> str:
    changes = {conda_name(one.requirement.name): one.corrected or "" for one in wrong}
    return repodata_patch(project.name, project.version, changes)


def _edited(text: str, one: Measured, path: Path) -> str | None:
    is_conda = path.suffix in (".yaml", ".yml")
    start = _LIST_START.search(text)
    is_poetry = bool(start and "poetry" in start[0])
    form = _CONDA_FORM if is_conda else _PYTHON_FORM
    found = list((_POETRY_FORM if is_poetry else form).finditer(text))
    after_start = [match for match in found if start and match.end() > start.end()]
    # A setup.py may build its list in a variable, above the call that takes it.
    for match in after_start + (found if path.name == "setup.py" or not start else []):
        if pypi_name(match["name"].lower()) != one.requirement.name:
            continue
        if form is _PYTHON_FORM and not is_poetry and not _states(match["specifier"], one):
            continue
        if match["specifier"] is not None:
            begin, end = match.span("specifier")
            return f"{text[:begin]}{one.corrected}{text[end:]}"
        end = match.end("extras") if match["extras"] else match.end("name")
        return f"{text[:end]}{' ' if is_conda else ''}{one.corrected}{text[end:]}"
    return None


def _states(specifier: str | None, one: Measured) -> bool:
    try:
        return Requirement(f"name{specifier or ''}").specifier == one.requirement.specifier
    except InvalidRequirement:
        return False
