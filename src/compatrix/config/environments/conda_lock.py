"""conda-lock.yml. rattler's reader knows neither its categories nor its git sources."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from compatrix.config.environments.conda_packages import (
    Record,
    add_installed,
    channel_of,
    locked_at,
    record_at,
)
from compatrix.config.environments.places import add_local
from compatrix.config.environments.pylock import require_named
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.config.yamlfile import parse_plain
from compatrix.errors import InputError
from compatrix.model.environment import Choice, CondaFile, Locked
from compatrix.model.names import package_name


def read_conda_lock(spec: EnvironmentSpec, text: str, path: Path, target: Target) -> None:
    lock = parse_plain(text, path)
    if lock.get("version", "1") != "1":
        raise InputError(f"{path}: conda-lock's format {lock['version']} is not one that is read")
    platforms = lock["metadata"]["platforms"]
    if target.platform not in platforms:
        raise InputError(f"{path}: it is for {', '.join(sorted(platforms))}, not {target.platform}")
    root = path.parent.resolve()
    channels = [channel_of(channel["url"], root) for channel in lock["metadata"]["channels"]]
    spec.conda = CondaFile((*channels, "nodefaults"))
    spec.root, spec.takes_choice = root, True

    wanted = _categories(spec, target.choice, set(map(_category, lock["package"])))
    # A package stands once for each of its categories.
    entries, chosen = {}, set()
    for entry in lock["package"]:
        if entry["platform"] == target.platform and not entry["name"].startswith("__"):
            entries[entry["manager"], entry["name"]] = entry
            if _category(entry) in wanted:
                chosen.add((entry["manager"], entry["name"]))
    wheels: list[Locked] = []
    spare: list[Locked] = []
    for key, entry in entries.items():
        if entry["manager"] == "pip":
            (wheels if key in chosen else spare).append(_wheel(entry, root))
        elif key in chosen:
            add_installed(spec, _record(spec, entry, root), spec.name)
        else:
            spec.spare_records.append(_record(spec, entry, root))
    add_local(spec, wheels, spare, root)


def _category(entry: Mapping[str, Any]) -> str:
    return package_name(entry.get("category", "main"))


def _categories(spec: EnvironmentSpec, choice: Choice, known: Collection[str]) -> set[str]:
    """`conda-lock install` takes main and dev, and calls the others extras."""
    require_named(spec.name, "category", (*choice.extras, *choice.groups), known)
    wanted = {"main", *map(package_name, (*choice.extras, *choice.groups))}
    if choice.all_extras:
        wanted.update(name for name in known if name != "dev")
    if not choice.no_default_groups:
        wanted.add("dev")
    return wanted


def _record(spec: EnvironmentSpec, entry: Mapping[str, Any], root: Path) -> Record:
    """Its `dependencies` lack build strings and constraints, so the channel's are used."""
    record = record_at(entry["url"], root, spec.name)
    for algorithm, length in (("md5", 32), ("sha256", 64)):
        checksum = entry["hash"].get(algorithm, "")
        if re.fullmatch(rf"[\da-f]{{{length}}}", checksum):
            record[algorithm] = checksum
    return record


def _wheel(entry: Mapping[str, Any], root: Path) -> Locked:
    location = re.sub(r"\$(\w+)", r"${\1}", entry["url"])
    if entry.get("source") and not location.startswith("git+"):
        location = f"direct+{location}"
    sha256 = entry["hash"].get("sha256", "")
    return locked_at(entry["name"], entry["version"], location, sha256, root)
