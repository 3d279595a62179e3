"""The one reader of an environment that is given as an argument."""

import json
import re
from pathlib import Path

from compatrix.config.axes import axis_name, axis_value
from compatrix.config.environments import conda, interpreter, locks
from compatrix.config.environments.conda_packages import add_installed
from compatrix.config.environments.requirements import read_lines
from compatrix.config.environments.spec import EnvironmentSpec, Origin
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.system.files import read_text

MAX_BYTES = 64 * 2**20
FORMS = "NAME=V,NAME=V, a cell's id, an interpreter, or a requirements, lock or environment file"


def read_environment(text: str, platform: str) -> EnvironmentSpec | None:
    """An interpreter, a file, or values such as `torch=2.5.1,onnx=1.17`. None for anything else."""
    python = interpreter.find(text)
    if python:
        return interpreter.read_interpreter(python)
    if is_present(text):
        return read_environment_file(Path(text).expanduser(), platform)
    if "=" in text:
        return _read_values(text)
    return None


def is_present(text: str) -> bool:
    """Whether an argument names something on disk. A long list of values is no valid path."""
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):
        return False


def read_environment_file(path: Path, platform: str) -> EnvironmentSpec:
    """The format is told by the content, as people save these files under any name."""
    if path.is_dir():
        raise InputError(f"{path}: a folder with no bin/python; name a file in it")
    text = read_text(path, MAX_BYTES)
    spec = EnvironmentSpec(str(path))
    try:
        if re.match(r"\s*\[\s*\{", text):
            _read_json(spec, text)
        elif re.search(r"(?m)^\s*\[\[packages?\]\]", text):
            locks.read_lock(spec, text)
        elif re.search(r"(?m)^\[(project|build-system|tool\.[\w.-]+)\]", text):
            raise InputError(f"{path}: this describes a project; give its lock file, or its folder")
        elif re.search(r"(?m)^environments:", text):
            conda.read_pixi_lock(spec, text, platform)
        elif re.search(r"(?m)^dependencies\s*:", text):
            conda.read_environment_yml(spec, text, path.parent)
        else:
            read_lines(spec, text, path)
    except KeyError as error:
        raise InputError(f"{path}: not a lock or a list of packages: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        # These files are written by tools, so a wrong shape anywhere means that one is damaged.
        raise InputError(f"{path}: not a lock or a list of packages: {error}") from None
    if not (spec.packages or spec.projects):
        raise InputError(f"{path}: it names no package")
    return spec


def _read_json(spec: EnvironmentSpec, text: str) -> None:
    """`pip list --format json` and `conda list --json`."""
    for entry in json.loads(text):
        name, version = entry["name"], entry["version"]
        if "build_string" in entry:
            add_installed(spec, name, version, entry["build_string"], spec.name)
        elif "editable_project_location" in entry:
            spec.add(f"{name}=={version}", spec.name, Origin.LOCAL)
        else:
            spec.add(f"{name}=={version}", spec.name)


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
