"""A Python project's folder: a package, or an application with a list of requirements."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.markers import Marker
from packaging.metadata import parse_email
from poetry.core.version.markers import parse_marker

from compatrix.config.environments.read import read_environment_file
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.config.projects.declared import (
    Declared,
    checked_pyproject,
    is_virtual,
    read_declared,
    requirement_at,
)
from compatrix.config.projects.description import Description
from compatrix.config.projects.installing import environment_of
from compatrix.config.projects.tests import find_tests, has_places
from compatrix.model.environment import Environment
from compatrix.model.names import package_name
from compatrix.system import machine
from compatrix.system.trees import tree_files

#: Gives the METADATA that a folder's build back end writes.
BuildMetadata = Callable[[Path, Environment], str]

MAX_FILES = 50_000
_LISTS = ("requirements.in", "requirements.txt", "environment.yml", "environment.yaml")


def describe_folder(root: Path, build_metadata: BuildMetadata) -> Description:
    pyproject = checked_pyproject(root)
    environment = environment_of(root, (), root)
    has_build = "build-system" in pyproject or (root / "setup.py").is_file()
    is_package = (has_build or "project" in pyproject) and not is_virtual(pyproject)
    lists = _present(root, _LISTS)
    declared = read_declared(root, pyproject)
    files, named = list[Path](), list[Path]()
    if declared:
        files = [root / "pyproject.toml"]
        # uv and most other tools install such a folder's dependencies, and not the folder.
        is_package = not is_virtual(pyproject) and (has_build or _has_code(root, declared.name))
        named = [] if is_package else files
    elif is_package:
        declared = _from_metadata(build_metadata(root, environment), str(root))
        files = _present(root, ("pyproject.toml", "setup.cfg", "setup.py"))
        files += [*lists, *sorted(root.glob("requirements/*.txt"))]
        # A build that reads such a file keeps the names in it, and loses their index.
        if lists and lists[0].suffix in (".in", ".txt") and has_places(lists[0]):
            named = lists[:1]
    declared = declared or Declared()
    if lists and not declared.dependencies and not is_package:
        spec = read_environment_file(lists[0], Target(machine.subdir(), machine.PYTHON))
        declared = _with_list(declared, spec)
        environment = environment.joined(Environment(constraints=tuple(spec.constraints)))
        files, named = lists[:1], [*named, lists[0]]

    found = list(itertools.islice(tree_files(root), MAX_FILES))
    own = {package_name(declared.name), *(one.name for one in declared.dependencies)}
    tests, test_lists, notes = find_tests(root, found, pyproject, declared, own)
    return Description(
        root,
        files,
        declared.dependencies,
        declared.requires_python,
        is_package,
        environment,
        list(dict.fromkeys([*named, *test_lists])),
        tests,
        [path for path in found if _is_model(path.relative_to(root))],
        name=declared.name,
        notes=notes,
    )


def _present(root: Path, names: Sequence[str]) -> list[Path]:
    return [root / name for name in names if (root / name).is_file()]


def _has_code(root: Path, name: str) -> bool:
    module = package_name(name).replace("-", "_")
    places = (root / module, root / f"{module}.py", root / "src")
    return any(place.exists() for place in places)


def _from_metadata(text: str, place: str) -> Declared:
    """METADATA has one list, in which a marker such as `extra == "test"` names the extra."""
    metadata = parse_email(text)[0]
    dependencies, extras = [], dict[str, list[str]]()
    for line in metadata.get("requires_dist", []):
        requirement = requirement_at(line, place)
        names = re.findall(r'extra == "(.+?)"', str(requirement.marker))
        if not names:
            dependencies.append(requirement)
            continue
        rest = parse_marker(str(requirement.marker)).without_extras()
        requirement.marker = None if rest.is_any() else Marker(str(rest))
        for name in names:
            extras.setdefault(name, []).append(str(requirement))
    python = metadata.get("requires_python", "")
    return Declared(metadata.get("name", ""), python, dependencies, extras)


def _with_list(declared: Declared, spec: EnvironmentSpec) -> Declared:
    python = f"=={spec.axes['python']}.*" if "python" in spec.axes else spec.requires_python
    return replace(declared, dependencies=spec.declared, requires_python=python)


def _is_model(path: Path) -> bool:
    """Not a test's fixture, which may be broken on purpose."""
    is_fixture = any(part.startswith("test") for part in path.parts[:-1])
    return path.suffix == ".onnx" and not is_fixture
