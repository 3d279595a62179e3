"""The one reader of an environment that is given as an argument."""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path

from compatrix.config.axes import axis_name, axis_value
from compatrix.config.environments import conda_lists, interpreter
from compatrix.config.environments.conda_lock import read_conda_lock
from compatrix.config.environments.environment_yml import read_environment_yml
from compatrix.config.environments.pixi_lock import read_pixi_lock
from compatrix.config.environments.pylock import read_pylock
from compatrix.config.environments.requirements import read_requirements
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.config.environments.uv_lock import read_uv_lock
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.system.files import read_text

MAX_BYTES = 64 * 2**20
FORMS = "NAME=V,NAME=V, a cell's id, an interpreter, or a requirements, lock or environment file"

#: What marks a file that no tool here installs, its name, and how to get one that can be read.
_OTHER_FORMATS = (
    (r'"pipfile-spec"\s*:', "a Pipfile.lock", "pipenv requirements --hash > requirements.txt"),
    (r"(?m)^\[(dev-)?packages\]", "a Pipfile", "pipenv requirements --hash > requirements.txt"),
    (r"(?m)^lock_version\s*=", "a pdm.lock", "pdm export --format pylock --output pylock.toml"),
    (r'"kind"\s*:\s*"conda"', "a list of pixi's", "pixi lock, and give pixi.lock"),
    (r"(?m)^(export +)?[A-Z][A-Z\d_]*=[^=]", "a file of variables", "pip freeze, for a list"),
    (r"(?m)^Package +Version +Latest", "a list of outdated packages", "pip freeze"),
    (r'"pex_version"\s*:', "a lock of Pex", "pex3 lock export LOCK --output requirements.txt"),
    (r"(?m)^\[(workspace|dependencies)\]", "a pixi.toml", "pixi lock, and give pixi.lock"),
    (
        r"(?m)^\[(project|build-system|tool\.[\w.-]+)\]|^(setup\(|install_requires)",
        "a project's description",
        "uv lock, and give uv.lock",
    ),
)
#: Beside a virtual environment, the first of these knows the indexes that the environment forgot.
_PROJECT_FILES = ("uv.lock", "poetry.lock", "pylock.toml", "requirements.txt")


def read_environment(text: str, target: Target) -> EnvironmentSpec | None:
    """An interpreter, a file, or values such as `torch=2.5.1,onnx=1.17`. None for anything else."""
    python = interpreter.find(text)
    if python:
        return _read_interpreter(python, target)
    if is_present(text):
        return read_environment_file(Path(text).expanduser(), target)
    if "=" in text:
        return _read_values(text)
    return None


def _read_interpreter(python: Path, target: Target) -> EnvironmentSpec:
    spec, prefix = interpreter.read_interpreter(python), python.parent.parent
    files = [prefix.parent / name for name in _PROJECT_FILES]
    file = next(filter(Path.is_file, files), None)
    if not file or not (prefix / "pyvenv.cfg").is_file():
        return spec
    try:
        own = Target(target.platform, spec.axes["python"], may_move=False)
        project = read_environment_file(file, own)
    except InputError:
        # The file may be damaged, or for another Python. Each package's modules are checked anyway.
        return spec
    spec.root, spec.indexes = project.root, project.indexes
    homes = {locked.name: locked.index for locked in (*project.spare, *project.locked)}
    for number, locked in enumerate(spec.locked):
        if not locked.url:
            spec.locked[number] = replace(locked, index=homes.get(locked.name, ""))
    return spec


def is_present(text: str) -> bool:
    """Whether an argument names something on disk. A long list of values is no valid path."""
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):
        return False


def read_environment_file(path: Path, target: Target) -> EnvironmentSpec:
    """The format is told by the content, as people save these files under any name."""
    if path.is_dir():
        raise InputError(f"{path}: a folder with no bin/python; name a file in it")
    text = read_text(path, MAX_BYTES)
    spec = EnvironmentSpec(str(path), target)
    try:
        _read(spec, text, path, target)
    except KeyError as error:
        raise InputError(f"{path}: not a lock or a list of packages: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        # These files are written by tools, so a wrong shape anywhere means that one is damaged.
        raise InputError(f"{path}: not a lock or a list of packages: {error}") from None
    has_any = spec.packages or spec.projects or spec.unnamed or spec.locked or spec.spare
    if not (has_any or spec.takes_choice or spec.conda):
        spec.require_installable()
        raise InputError(f"{path}: it names no package")
    return spec


def read_conda_file(path: Path, target: Target) -> EnvironmentSpec | None:
    """None for any other file. No tool is started to find that out."""
    if not path.is_file() or re.search(r"(?m)^\s*\[\[?[a-z]", read_text(path, MAX_BYTES)):
        return None
    spec = read_environment_file(path, target)
    return spec if spec.conda else None


def _read(spec: EnvironmentSpec, text: str, path: Path, target: Target) -> None:
    if re.search(r"(?m)^\s*lock-version\s*=\s*.1\.", text) and "content-hash" not in text:
        spec.root = path.parent.resolve()
        read_pylock(spec, text, spec.root, target)
        return
    for mark, title, command in _OTHER_FORMATS:
        if re.search(mark, text):
            raise InputError(
                f"{path}: this is {title}, which compatrix does not read; run {command}"
            )
    if re.match(r"\s*\[\s*\{", text) or (re.match(r"\s*\{", text) and '"build_string"' in text):
        _read_json(spec, text, path)
    elif re.search(r"(?m)^\s*(\[\[packages?\]\]|\[metadata\]|requires-python\s*=\s*\")", text):
        _read_lock(spec, text, path, target)
    elif re.search(r"(?m)^environments:", text):
        read_pixi_lock(spec, text, path, target)
    elif re.search(r"(?m)^package:", text) and re.search(r"(?m)^metadata:", text):
        read_conda_lock(spec, text, path, target)
    elif re.search(r"(?m)^\s*@EXPLICIT\s*$", text):
        conda_lists.read_explicit(spec, text, path)
    elif re.search(r'(?m)^dependencies\s*:|^\s*"dependencies"\s*:', text):
        read_environment_yml(spec, text, path.parent)
    else:
        read_requirements(spec, text, path)


def _read_lock(spec: EnvironmentSpec, text: str, path: Path, target: Target) -> None:
    lock = tomllib.loads(text)
    if "content-hash" in lock.get("metadata", {}):
        # Poetry takes half a second to import.
        from compatrix.config.environments.poetry_lock import read_poetry_lock

        read_poetry_lock(spec, lock, path, target)
    elif "version" in lock and "requires-python" in lock:
        read_uv_lock(spec, text, lock, path, target)
    else:
        raise ValueError("it is no uv.lock, pylock.toml or poetry.lock; export one of those")


def _read_json(spec: EnvironmentSpec, text: str, path: Path) -> None:
    """`pip list --format json` and `conda list --json`."""
    lines = []
    entries = json.loads(text)
    if isinstance(entries, dict):
        # As micromamba prints it.
        entries = entries["packages"]
    for entry in entries:
        name, version = entry["name"], entry["version"]
        if "build_string" in entry:
            conda_lists.read_json_entry(spec, entry)
        elif "editable_project_location" in entry:
            lines.append(f"-e {entry['editable_project_location']}")
        else:
            lines.append(f"{name}=={version}")
    if lines:
        read_requirements(spec, "\n".join(lines), path)
        spec.requirements = "\n".join(lines)


def _read_values(text: str) -> EnvironmentSpec:
    spec = EnvironmentSpec(text)
    for part in text.split(","):
        name, sign, value = part.partition("=")
        if not sign or name.rstrip().endswith(("<", ">", "!", "~")):
            raise InputError(f"{text}: expected NAME=VALUE, as in torch=2.5.1,onnx=1.17")
        node = wrap(value.lstrip("="), text)
        axis = axis_name(name.strip(), node)
        if axis in spec.axes:
            raise InputError(f"{text}: {axis} is given twice")
        spec.axes[axis] = axis_value(axis, node)
    return spec
