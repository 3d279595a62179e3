"""`conda list` as columns, `--export`, `--json` and `--explicit`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from compatrix.config.environments.conda_packages import (
    add_installed,
    channel_of,
    is_package_file,
    locked_at,
    record_at,
)
from compatrix.config.environments.places import add_local
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.model.environment import CondaFile

#: A third column of digits alone is a wheel's build number, in `pip list`, unless a fourth follows.
_COLUMNS = re.compile(r"(\w[\w.-]*)\s+(\d\S*)\s+(?!\d+$)(\w[\w.]*)(?:\s+(\S+))?")
_NUMBERED = re.compile(r"(\w[\w.-]*)\s+(\d\S*)\s+(\d+)()")
_EXPORT = re.compile(r"(\w[\w.-]*)=(\d[^=\s]*)=(\S+)")
_DEVELOP = "<develop>"


def read_conda_line(spec: EnvironmentSpec, line: str, place: str) -> bool:
    """Read a line that conda printed about an installed package. False if it is not one."""
    columns = _COLUMNS.fullmatch(line)
    if spec.conda:
        columns = columns or _NUMBERED.fullmatch(line)
    exported = _EXPORT.fullmatch(line)
    if columns:
        # conda leaves the column empty for its default channels.
        _add(spec, columns[1], columns[2], columns[3], columns[4] or "defaults", place)
    elif exported:
        _add(spec, exported[1], exported[2], exported[3], "", place)
    elif "://" in line and " " not in line and is_package_file(line):
        add_installed(spec, record_at(line, Path.cwd(), place), place)
    else:
        return False
    return True


def read_json_entry(spec: EnvironmentSpec, entry: Mapping[str, Any]) -> None:
    channel = entry.get("base_url") or entry.get("channel") or ""
    _add(spec, entry["name"], entry["version"], entry["build_string"], channel, spec.name)


def read_explicit(spec: EnvironmentSpec, text: str, path: Path) -> None:
    """rattler's reader keeps no line numbers, and conda-lock puts its wheels in comments."""
    wheels = []
    for number, line in enumerate(text.split("\n"), 1):
        line, place = line.strip(), f"{path}:{number}"
        if line.startswith("# pip "):
            name, _, url = line.removeprefix("# pip ").partition(" @ ")
            if not url:
                raise InputError(f"{place}: expected `# pip NAME @ URL`")
            location = url if url.startswith("git+") else f"direct+{url}"
            sha256 = url.partition("#sha256=")[2]
            version = re.search(r"/\w+-([^-/]+)-[^/]+\.whl|-([^-/]+)\.tar\.gz", url)
            release = unquote(version[1] or version[2]) if version else ""
            wheels.append(locked_at(name, release, location, sha256, path.parent))
        elif line and not line.startswith(("#", "@EXPLICIT")):
            add_installed(spec, record_at(line, path.parent, place), place)
    add_local(spec, wheels, (), path.parent)


def _add(
    spec: EnvironmentSpec, name: str, version: str, build: str, channel: str, place: str
) -> None:
    spec.conda = spec.conda or CondaFile()
    if build == "pypi_0":
        spec.add(f"{name}=={version}", place)
    elif build == "dev_0" or channel == _DEVELOP:
        spec.obstacles.append(
            f"{place}: {name} was installed from a folder, which it does not name"
        )
    else:
        record = {"name": name.lower(), "version": version, "build": build}
        if channel == "defaults":
            spec.conda = replace(spec.conda, channels=(channel,))
        elif channel:
            record["channel"] = channel_of(channel, Path.cwd())
        add_installed(spec, record, place)
