"""The dependencies that a pyproject.toml declares, where they can be read without a build."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from compatrix.config.axes import read_specifier
from compatrix.config.header import read_requirement
from compatrix.config.nodes import Node, wrap
from compatrix.errors import InputError
from compatrix.model.names import package_name
from compatrix.system.files import read_pyproject
from compatrix.system.urls import stored_url

_DYNAMIC = {"dependencies", "optional-dependencies", "requires-python"}
_POETRY_KEYS = {"name", "dependencies", "dev-dependencies", "group", "source", "package-mode"}


@dataclass(frozen=True)
class Declared:
    name: str = ""
    requires_python: str = ""
    dependencies: Sequence[Requirement] = ()
    extras: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: Poetry's groups.
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def of_extras(self, names: Collection[str]) -> tuple[list[str], list[str]]:
        """Their requirements, and their names with those that they bring, as `mine[test]` does."""
        extras = {package_name(name): texts for name, texts in self.extras.items()}
        texts, wanted = [], [package_name(name) for name in names]
        for extra in wanted:
            for text in extras.get(extra, ()):
                requirement = requirement_at(text, f"the extra {extra}")
                if requirement.name == package_name(self.name):
                    wanted += sorted(set(map(package_name, requirement.extras)) - set(wanted))
                else:
                    texts.append(text)
        return texts, wanted


def checked_pyproject(root: Path) -> dict[str, Any]:
    path, data = root / "pyproject.toml", read_pyproject(root)
    tables = wrap(data, str(path)).mapping()
    for key in tables.keys() & {"project", "tool", "dependency-groups"}:
        tables[key].mapping()
    for key in data.get("tool", {}).keys() & {"uv", "poetry"}:
        tables["tool"].mapping()[key].mapping()
    if not isinstance(data.get("project", {}).get("dependencies", []), list):
        raise InputError(f'{path}: project.dependencies: expected a list such as ["numpy>=1.26"]')
    return data


def uses_poetry(pyproject: Mapping[str, Any]) -> bool:
    return bool(_POETRY_KEYS.intersection(pyproject.get("tool", {}).get("poetry", ())))


def is_virtual(pyproject: Mapping[str, Any]) -> bool:
    """Whether it says that it is no package, so that only its dependencies are installed."""
    tools = pyproject.get("tool", {})
    return False in (
        tools.get("uv", {}).get("package"),
        tools.get("poetry", {}).get("package-mode"),
    )


def read_declared(root: Path, pyproject: Mapping[str, Any]) -> Declared | None:
    if uses_poetry(pyproject):
        # Poetry takes half a second to import.
        from compatrix.config.projects.poetry import poetry_declared

        return poetry_declared(root)
    project, place = pyproject.get("project"), str(root / "pyproject.toml")
    if not project or _DYNAMIC.intersection(project.get("dynamic", ())):
        return None
    return Declared(
        project.get("name", ""),
        read_specifier(wrap(project.get("requires-python", "*"), place)),
        [requirement_at(text, place) for text in project.get("dependencies", ())],
        project.get("optional-dependencies", {}),
    )


def requirement_at(text: str, place: str) -> Requirement:
    return requirement_in(wrap(text, place))


def requirement_in(node: Node) -> Requirement:
    """Without the login of its URL, which this process then knows, and fills in to use it."""
    requirement = Requirement(read_requirement(node))
    if requirement.url:
        requirement.url = stored_url(requirement.url)
    return requirement
