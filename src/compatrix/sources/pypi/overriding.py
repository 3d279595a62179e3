"""Overrides that change which release is taken, and nothing else.

uv's override replaces each requirement on its name whole, with its extras, marker and URL. So a
release that has such a requirement gets an override of its own, which lacks only the pin.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.model.environment import Project
from compatrix.model.markers import holds
from compatrix.model.names import requirement_name
from compatrix.sources import distinfo
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.extras import in_force
from compatrix.sources.pypi.index import File
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.tags import wheel_for
from compatrix.sources.pypi.uv import build_failure, fault, run_uv, target_flags
from compatrix.system import cache, machine
from compatrix.system.trees import project_digest
from compatrix.system.urls import found_url, path_of, usable_url

if TYPE_CHECKING:
    from compatrix.sources.pypi.solver import Problem

_DEPENDS = re.compile(r"(?m)^DEBUG Adding transitive dependency for ([\w.-]+)==(\S+): ([\w.-]+)")
_EXTRA = re.compile(r"(?m)^DEBUG Adding transitive dependency for ([\w.-]+)==(\S+): \1\[(.+?)\]")
_BY_URL = re.compile(r"(?m)^DEBUG Searching for a compatible version of ([\w.-]+) @ `(\S+)`")


def unpinned(text: str) -> str:
    """A requirement with its extras and its marker, and with no version or URL."""
    requirement = Requirement(text)
    requirement.specifier, requirement.url = SpecifierSet(), None
    return str(requirement)


def without_pins(problem: "Problem", names: Collection[str]) -> "Problem":
    """With every pin on these packages set aside, but for the cell's first.

    An override replaces each requirement on its name, and so has to have all their extras. One
    whose marker does not hold leaves the package out, as a lock that has it only elsewhere does.
    """
    open_names = set(names).difference(map(requirement_name, problem.overrides))
    if not open_names:
        return problem
    own = _asked_of(problem, open_names)
    first = {requirement_name(text): text for text in reversed(problem.requirements)}
    overrides = [str(own.get(name) or first.get(name, name)) for name in sorted(open_names)]
    return replace(problem, overrides=(*problem.overrides, *overrides))


def keeping_extras(problem: "Problem", names: Collection[str]) -> "Problem":
    """So that overrides on these packages leave all that is asked of them, but for the pins."""
    problem = _only_applying(problem, names)
    asked, overrides = _asked_of(problem, names), []
    for text in problem.overrides:
        name = requirement_name(text)
        if name in asked and asked[name].extras:
            text = text.replace(name, f"{name}[{','.join(sorted(asked[name].extras))}]", 1)
        overrides.append(text)
    return replace(problem, overrides=tuple(overrides), unpinned=problem.unpinned.union(names))


def _asked_of(problem: "Problem", names: Collection[str]) -> dict[str, Requirement]:
    """The cell's first requirement on each of these packages, with the extras of the others."""
    asked: dict[str, Requirement] = {}
    for text in _only_applying(problem, names).requirements:
        if requirement_name(text) in names:
            requirement = Requirement(text)
            asked.setdefault(requirement_name(text), requirement).extras |= requirement.extras
    return asked


def _only_applying(problem: "Problem", names: Collection[str]) -> "Problem":
    """Without the requirements on these packages that are for other platforms or Pythons."""
    kept = []
    for text in problem.requirements:
        marker = Requirement(text).marker if requirement_name(text) in names else None
        if not marker or holds(marker, problem.platform, problem.python):
            kept.append(text)
    return replace(problem, requirements=tuple(kept))


def with_exact_overrides(problem: "Problem", trace: str) -> "Problem":
    """With those of the releases that uv's trace shows it has tried."""
    if not problem.unpinned:
        return problem
    urls = {name: found_url(url) for name, url in _BY_URL.findall(trace)} | problem.off_index
    dependents = set()
    for name, version, needed in _DEPENDS.findall(trace):
        if needed in problem.unpinned:
            dependents.add((name, version))
    extras = defaultdict(set)
    for name, version, extra in _EXTRA.findall(trace):
        extras[name, version].add(extra)
    for name, version in sorted(dependents):
        declared = _declared(problem, name, version, urls.get(name, ""))
        needs = in_force(declared, name, extras[name, version], problem.platform, problem.python)
        lines = []
        for need in declared:
            if need.name not in problem.unpinned:
                continue
            lines.append(need.name + need.extras + need.marker)
            if need.url and need in needs and _is_free(problem, need.name):
                # uv takes a URL only in an override for all releases.
                line = f"{need.name} @ {found_url(need.url)}"
                problem = replace(problem, overrides=(*problem.overrides, line))
        table = {"package": {"name": name, "version": version}, "dependencies": lines}
        if not problem.unpinned.issuperset(lines) and table not in problem.exact_overrides:
            problem = replace(problem, exact_overrides=(*problem.exact_overrides, table))
    return problem


def _is_free(problem: "Problem", name: str) -> bool:
    """Whether the cell itself gives that package no version and no URL."""
    for text in problem.overrides:
        if requirement_name(text) == name and Requirement(text).specifier:
            return False
    return name not in problem.off_index


def _declared(problem: "Problem", name: str, version: str, url: str) -> list[Dependency]:
    """What a release requires, as the patches leave it."""
    index, release = problem.index, Version(version)
    for table in problem.metadata:
        if (table["name"], Version(table["version"])) == (name, release):
            return [Dependency.from_pep508(text) for text in table["requires-dist"]]
    for build in problem.builds:
        if build.name == name:
            url = build.url
    wheel = None
    filename = unquote(urlsplit(url).path).rpartition("/")[2]
    if filename.endswith(".whl"):
        wheel = File(filename, usable_url(url), release, None, False)
    elif not url:
        files = [file for file in index.files(name) if file.version == release]
        wheel = wheel_for(files, problem.platform, problem.python)
    if wheel:
        return distinfo.dependencies(index.metadata(wheel))
    try:
        return _declared_by_source(problem, name, version, url)
    except Refused:
        # It builds only beside other packages, if at all.
        return []


def _declared_by_source(problem: "Problem", name: str, version: str, url: str) -> list[Dependency]:
    settings = problem.index.settings
    if url.startswith("file:") and path_of(url).is_dir():
        project = Project(path_of(url), "", project_digest(path_of(url)))
        url = wheel_of(project, problem.python, settings).as_uri()
    with cache.scratch() as folder:
        # In a file, as a command line would show the URL's login.
        line = f"{name} @ {usable_url(url)}" if url else f"{name}==={version}"
        (folder / "requirements.txt").write_text(line, encoding="utf-8")
        arguments = ["pip", "install", "-r", "requirements.txt", "--no-deps", "--target", "site"]
        arguments += target_flags(machine.subdir(), problem.python)
        finished = run_uv(settings, arguments, folder)
        if finished.code != 0:
            raise build_failure(finished.output, "solve") or fault(finished)
        return distinfo.declared_in(distinfo.folders(folder / "site")[name])
