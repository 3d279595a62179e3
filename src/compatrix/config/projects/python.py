"""A Python project's folder: a package, or an application with a list of requirements."""

import itertools
import sys
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.metadata import parse_email
from packaging.requirements import Requirement

from compatrix.config.axes import read_specifier
from compatrix.config.environments.read import read_environment_file
from compatrix.config.environments.spec import Origin, Target
from compatrix.config.header import read_requirement
from compatrix.config.nodes import wrap
from compatrix.config.projects.description import Description
from compatrix.config.projects.tests import find_tests
from compatrix.errors import InputError
from compatrix.model.names import package_name
from compatrix.system import machine
from compatrix.system.files import read_text
from compatrix.system.trees import tree_files

#: Gives the METADATA that a folder's build back end writes.
BuildMetadata = Callable[[Path], str]

MAX_FILES = 50_000
_LISTS = ("requirements.in", "requirements.txt", "environment.yml", "environment.yaml")


def describe_folder(root: Path, build_metadata: BuildMetadata) -> Description:
    pyproject = _read_pyproject(root / "pyproject.toml")
    is_package = (root / "setup.py").is_file() or bool(
        pyproject.keys() & {"project", "build-system"}
    )
    tools = pyproject.get("tool", {})
    is_virtual = False in (
        tools.get("uv", {}).get("package"),
        tools.get("poetry", {}).get("package-mode"),
    )
    project = pyproject.get("project", {})
    lists = [root / name for name in _LISTS if (root / name).is_file()]
    dependencies: list[Requirement] = []
    extras: dict[str, list[str]] = {}
    requires_python, name, files = "", project.get("name", ""), list[Path]()
    dynamic = {"dependencies", "optional-dependencies", "requires-python"}
    if project and not dynamic.intersection(project.get("dynamic", ())):
        place = str(root / "pyproject.toml")
        dependencies = [_requirement(text, place) for text in project.get("dependencies", ())]
        extras = project.get("optional-dependencies", {})
        requires_python = read_specifier(wrap(project.get("requires-python", "*"), place))
        files = [root / "pyproject.toml"]
        # uv and most other tools install such a folder's dependencies, and not the folder.
        is_package = (
            "build-system" in pyproject or (root / "setup.py").is_file() or _has_code(root, name)
        )
    elif is_package and not is_virtual:
        metadata = parse_email(build_metadata(root))[0]
        dependencies, extras = _split_extras(metadata.get("requires_dist", []), str(root))
        requires_python, name = metadata.get("requires_python", ""), metadata.get("name", "")
        names = ("pyproject.toml", "setup.cfg", "setup.py")
        files = [root / one for one in names if (root / one).is_file()]
        files += [*lists, *sorted(root.glob("requirements/*.txt"))]
    is_package = is_package and not is_virtual
    if lists and not dependencies and not is_package:
        dependencies, requires_python = _read_list(lists[0])
        files = lists[:1]

    found = list(itertools.islice(tree_files(root), MAX_FILES))
    own = {package_name(name), *(one.name for one in dependencies)}
    tests, notes = find_tests(root, found, pyproject, _without_self(extras, name), own)
    return Description(
        root,
        files,
        dependencies,
        requires_python,
        is_package,
        tests,
        [path for path in found if _is_model(path.relative_to(root))],
        name=name,
        notes=notes,
    )


def _read_pyproject(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        data = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    tables = wrap(data, str(path)).mapping()
    for key in tables.keys() & {"project", "tool", "dependency-groups"}:
        tables[key].mapping()
    if not isinstance(data.get("project", {}).get("dependencies", []), list):
        raise InputError(f'{path}: project.dependencies: expected a list such as ["numpy>=1.26"]')
    return data


def _requirement(text: str, place: str) -> Requirement:
    return Requirement(read_requirement(wrap(text, place)))


def _has_code(root: Path, name: str) -> bool:
    module = package_name(name).replace("-", "_")
    places = (root / module, root / f"{module}.py", root / "src")
    return any(place.exists() for place in places)


def _split_extras(
    texts: Sequence[str], place: str
) -> tuple[list[Requirement], dict[str, list[str]]]:
    """METADATA has one list, in which a marker such as `extra == "test"` names the extra."""
    dependencies, extras = [], dict[str, list[str]]()
    for text in texts:
        requirement = _requirement(text, place)
        plain, _, extra = str(requirement).rpartition("extra == ")
        if plain:
            plain = plain.rstrip().removesuffix("and").rstrip("; ")
            extras.setdefault(extra.strip('"'), []).append(plain)
        else:
            dependencies.append(requirement)
    return dependencies, extras


def _without_self(extras: Mapping[str, Sequence[str]], name: str) -> dict[str, list[str]]:
    """An extra may ask for the project's other extras, as in `dev = ["mine[test]"]`."""
    expanded = {}
    for first in extras:
        texts, wanted = [], [first]
        for extra in wanted:
            for text in extras.get(extra, ()):
                requirement = _requirement(text, f"the extra {extra}")
                if requirement.name == package_name(name):
                    wanted += sorted(requirement.extras.difference(wanted))
                else:
                    texts.append(text)
        expanded[first] = texts
    return expanded


def _read_list(path: Path) -> tuple[list[Requirement], str]:
    spec = read_environment_file(path, Target(machine.subdir(), f"3.{sys.version_info.minor}"))
    wanted = [one for one in spec.packages if one.origin in (Origin.INDEX, Origin.CONDA)]
    python = f"=={spec.axes['python']}.*" if "python" in spec.axes else spec.requires_python
    return [one.requirement for one in wanted], python


def _is_model(path: Path) -> bool:
    """Not a test's fixture, which may be broken on purpose."""
    is_fixture = any(part.startswith("test") for part in path.parts[:-1])
    return path.suffix == ".onnx" and not is_fixture
