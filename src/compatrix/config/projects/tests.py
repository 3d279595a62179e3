"""A project's tests, and what they need besides the project."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dependency_groups import resolve

from compatrix.config.environments.requirements import read_requirements
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.projects.declared import Declared, requirement_at
from compatrix.config.projects.description import TestCommand
from compatrix.errors import InputError
from compatrix.model.environment import Indexes
from compatrix.model.names import (
    WELL_KNOWN,
    brings_torch,
    package_name,
    requirement_name,
    stands_for,
)
from compatrix.system.files import read_text

_TEST_LISTS = ("test", "tests", "testing")
_IMPORT = re.compile(rb"(?m)^\s*(?:from\s+(\w+)[\w.]*\s+import\b|import\s+([\w., ]+))")
_SKIPPED_WITHOUT = re.compile(rb"importorskip\(\s*[\"'](\w+)")
#: A compiled pin, and the comments after it that say who asked for it.
_ANNOTATED = re.compile(r"(?m)^(\w[\w.-]*)(?:.*\\\n)*.*?\n?[ \t]+# via(.*(?:\n[ \t]+#.*)*)")
_INPUT_FILE = re.compile(r"-r |\(.+\)")
#: One failure must not keep pytest from running the other tests, whatever `addopts` says. Long
#: tracebacks take most of the time where many tests fail.
_PYTEST = ("pytest", "--continue-on-collection-errors", "--maxfail=0", "--tb=short")


def find_tests(
    root: Path,
    files: Sequence[Path],
    pyproject: Mapping[str, Any],
    declared: Declared,
    installed: Collection[str],
) -> tuple[list[TestCommand], list[Path], list[str]]:
    """The command, the lists that it needs whole, and notes. The project brings `installed`."""
    tests = []
    for path in files:
        if re.fullmatch(r"test_.*\.py|.*_test\.py", path.name):
            tests.append(path)
    tops = {path.relative_to(root).parts[0] for path in tests}
    folders = [name for name in _TEST_LISTS if name in tops]
    if folders:
        tests = []
        for path in files:
            if path.relative_to(root).parts[0] in folders:
                tests.append(path)
    if not tests:
        return [], [], []
    imported = _imported([*tests, *root.glob("conftest.py")])
    needs: dict[str, list[str]] = {}
    lists = _named_lists(root, pyproject, declared)
    # A list for developers also holds linters and the like, so it counts only for what is used.
    for title in sorted(lists, key=lambda title: title not in _TEST_LISTS):
        taken = {*needs, *installed}
        for text in lists[title]:
            name = requirement_name(text)
            is_used = name in imported or (title == "dev" and name.startswith("pytest"))
            if name not in taken and (title in _TEST_LISTS or is_used):
                needs.setdefault(name, []).append(str(requirement_at(text, f"{root}: {title}")))
    notes = []
    for name in sorted(imported.intersection(WELL_KNOWN.values()) - {*needs, *installed}):
        if any(stands_for(other, name) for other in (*needs, *installed)):
            continue
        if not brings_torch(name):
            needs[name] = [name]
        elif not any(map(brings_torch, [*needs, *installed])):
            notes.append(f"the tests import {name}, which nothing declares; it is not installed")
    texts = []
    for group in needs.values():
        for text in group:
            if text != "pytest":
                texts.append(text)
    whole = []
    for title, path in _list_files(root):
        names = {one.requirement.name for one in _parse_list(read_text(path), path).packages}
        if has_places(path) and (title in _TEST_LISTS or names.intersection(needs)):
            whole.append(path)
    return [TestCommand("tests", [*_PYTEST, *folders], texts)], whole, notes


def has_places(path: Path) -> bool:
    """Whether a requirements file says more than its lines of requirements can."""
    spec = _parse_list(read_text(path), path)
    # A URL's login cannot be copied.
    has_url = any(one.requirement.url for one in spec.packages)
    return bool(spec.indexes != Indexes() or spec.constraints or spec.projects or has_url)


def _parse_list(text: str, path: Path) -> EnvironmentSpec:
    spec = EnvironmentSpec(str(path))
    read_requirements(spec, text, path)
    return spec


def _list_files(root: Path) -> Iterator[tuple[str, Path]]:
    """Files such as requirements-dev.txt, each with the name of its list."""
    for title in (*_TEST_LISTS, "dev"):
        patterns = (f"requirements[-_/]{title}", f"{title}[-_/]requirements")
        for path in sorted([*root.glob("*.txt"), *root.glob("*/*.txt")]):
            if re.fullmatch("|".join(patterns), str(path.relative_to(root).with_suffix(""))):
                yield title, path


def _imported(files: Sequence[Path]) -> set[str]:
    """The packages that these files probably import, going by the modules' names."""
    names = set()
    for path in files:
        if path.suffix == ".py" and path.is_file():
            source = path.read_bytes()
            texts = [b"".join(groups) for groups in _IMPORT.findall(source)]
            for text in (*texts, *_SKIPPED_WITHOUT.findall(source)):
                for module in re.findall(r"(?:^|,) *(\w+)", text.decode()):
                    if module not in sys.stdlib_module_names:
                        names.add(WELL_KNOWN.get(module) or package_name(module))
    return names


def _named_lists(
    root: Path, pyproject: Mapping[str, Any], declared: Declared
) -> dict[str, list[str]]:
    """Extras, dependency groups and files such as requirements-dev.txt, by their names."""
    lists = {name: declared.of_extras([name])[0] for name in declared.extras}
    groups = pyproject.get("dependency-groups", {})
    for name in groups:
        try:
            lists.setdefault(name, []).extend(resolve(groups, name))
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"{root / 'pyproject.toml'}: dependency-groups: {error}") from None
    tools = pyproject.get("tool", {})
    lists.setdefault("dev", []).extend(tools.get("uv", {}).get("dev-dependencies", ()))
    for name, texts in declared.groups.items():
        if name not in groups:
            lists.setdefault(name, []).extend(texts)
    for title, path in _list_files(root):
        lists.setdefault(title, []).extend(_asked_for(path))
    # A package often keeps its developers' tools here.
    if declared.name and (root / "requirements.txt").is_file():
        lists.setdefault("requirements.txt", []).extend(_asked_for(root / "requirements.txt"))
    return lists


def _asked_for(path: Path) -> list[str]:
    """A file's requirements, without those that were compiled into it for other packages' sake."""
    text, indirect = read_text(path), set()
    for name, sources in _ANNOTATED.findall(text):
        if not _INPUT_FILE.search(sources):
            indirect.add(package_name(name))
    return [str(one) for one in _parse_list(text, path).declared if one.name not in indirect]
