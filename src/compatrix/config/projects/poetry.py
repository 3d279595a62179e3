"""A project of Poetry's, as Poetry reads it."""

from collections.abc import Collection
from pathlib import Path

from poetry.core.packages.dependency import Dependency
from poetry.core.packages.directory_dependency import DirectoryDependency
from poetry.core.packages.path_dependency import PathDependency
from poetry.core.packages.url_dependency import URLDependency
from poetry.core.packages.vcs_dependency import VCSDependency
from poetry.core.version.helpers import format_python_constraint

from compatrix.config.environments.places import index_of
from compatrix.config.environments.poetry_lock import open_project, poetry_indexes, with_scheme
from compatrix.config.projects.declared import Declared, requirement_at, uses_poetry
from compatrix.errors import InputError
from compatrix.model.environment import PYPI, Environment, PackageSource
from compatrix.system.files import read_pyproject
from compatrix.system.urls import stored_url, with_subdirectory


def poetry_declared(root: Path) -> Declared:
    package, place = open_project(root).package, str(root / "pyproject.toml")
    needed = []
    for one in package.requires:
        if _is_needed(one, ()):
            needed.append(requirement_at(_text(one), place))
    extras = {}
    for extra in package.extras:
        texts = []
        for one in package.requires:
            if _is_needed(one, [extra]) and not _is_needed(one, ()):
                texts.append(_text(one))
        extras[str(extra)] = texts
    groups = {}
    for name in package.dependency_group_names(include_optional=True) - {"main"}:
        groups[str(name)] = [_text(one) for one in package.dependency_group(name).dependencies]
    pythons = package.python_constraint
    return Declared(
        package.name,
        "" if pythons.is_any() else format_python_constraint(pythons),
        needed,
        extras,
        groups,
    )


def poetry_environment(root: Path, extras: Collection[str]) -> Environment:
    poetry, pyproject = open_project(root), read_pyproject(root)
    indexes = {"pypi": PYPI}
    sources: list[PackageSource] = []
    folders = [root]
    for folder in folders:
        for table in read_pyproject(folder)["tool"]["poetry"].get("source", ()):
            indexes.setdefault(table["name"].lower(), index_of(table.get("url", PYPI), folder))
        package = open_project(folder).package
        dependencies = package.all_requires
        if folder != root:
            dependencies = package.dependency_group("main").dependencies_for_locking
        for one in sorted(dependencies, key=lambda one: not _is_needed(one, extras)):
            marker = one.marker.without_extras()
            text = "" if marker.is_any() else str(marker)
            if one.is_direct_origin() and one.name != poetry.package.name:
                # A wheel names it by a path that held only while the wheel was built.
                sources.append(
                    PackageSource(one.name, text, url=_url(one), replaces=one.complete_name)
                )
            elif one.source_name:
                if one.source_name.lower() not in indexes:
                    raise InputError(
                        f"{folder / 'pyproject.toml'}: {one.name}: "
                        f"no [[tool.poetry.source]] is named {one.source_name}"
                    )
                sources.append(PackageSource(one.name, text, indexes[one.source_name.lower()]))
            if isinstance(one, DirectoryDependency):
                path = one.full_path.resolve()
                if path not in folders and uses_poetry(read_pyproject(path)):
                    folders.append(path)
    return Environment(sources=tuple(sources), indexes=poetry_indexes(pyproject, poetry.config))


def _is_needed(dependency: Dependency, extras: Collection[str]) -> bool:
    if dependency.is_optional() and not set(dependency.in_extras).intersection(extras):
        return False
    return dependency.marker.only("extra").validate({"extra": set(extras)})


def _text(dependency: Dependency) -> str:
    """As a PEP 508 requirement. A path or a URL is left to its source, and may hold a login."""
    text = dependency.complete_name
    if not dependency.is_direct_origin():
        text = dependency.base_pep_508_name
    marker = dependency.marker.without_extras()
    if marker.is_any():
        return text
    return f"{text} ; {marker}"


def _url(dependency: Dependency) -> str:
    if isinstance(dependency, PathDependency):
        url = dependency.full_path.resolve().as_uri()
    elif isinstance(dependency, VCSDependency):
        url = "git+" + stored_url(with_scheme(dependency.source).removeprefix("git+"))
        if dependency.reference not in ("", "HEAD"):
            url += f"@{dependency.reference}"
    else:
        assert isinstance(dependency, URLDependency)
        url = stored_url(dependency.url)
    inside = dependency.source_subdirectory
    return with_subdirectory(url, inside)
