"""pixi.lock, read by rattler."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compatrix.config.environments.conda_packages import (
    Record,
    add_installed,
    channel_of,
    locked_at,
    whole_record,
)
from compatrix.config.environments.places import add_local, folders_near, index_of, place_of
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.config.yamlfile import parse_plain
from compatrix.errors import InputError, suggest
from compatrix.model.environment import PYPI, CondaFile, Indexes, Locked
from compatrix.model.names import package_name
from compatrix.system import cache
from compatrix.system.files import read_pyproject, read_text

if TYPE_CHECKING:
    from rattler import Environment, LockPlatform


@dataclass
class _Packages:
    """One environment's, for one platform."""

    records: dict[str, Record] = field(default_factory=dict)
    #: The PyPI project in each conda package, where the lock says.
    projects: dict[str, str] = field(default_factory=dict)
    wheels: dict[str, Locked] = field(default_factory=dict)
    #: The conda packages that pixi builds.
    sources: list[str] = field(default_factory=list)

    def agree_with(self, other: "_Packages") -> bool:
        """Whether the two could have been solved together."""
        for name in self.records.keys() & other.records.keys():
            if self.records[name] != other.records[name]:
                return False
        for name in self.wheels.keys() & other.wheels.keys():
            if self.wheels[name] != other.wheels[name]:
                return False
        return True


def read_pixi_lock(spec: EnvironmentSpec, text: str, path: Path, target: Target) -> None:
    environments = _environments(spec, text)
    name = _chosen(spec, target, list(environments))
    subdirs = sorted({str(one.subdir) for one in environments[name].platforms()})
    if target.platform not in subdirs:
        raise InputError(f"{spec.name}: it is for {', '.join(subdirs)}, not {target.platform}")
    root = _workspace(path)
    kinds = _platforms(environments[name], target.platform)
    if len(kinds) > 1:
        names = ", ".join(one.name for one in kinds)
        spec.notes.append(f"{spec.name} is read for {kinds[0].name}, of its platforms {names}.")
    data = parse_plain(text, path)
    table = data["environments"][name]
    if _has_activation(root):
        spec.notes.append(f"The activation settings of {spec.name}'s workspace are not applied.")
    channels = [channel_of(channel["url"], root) for channel in table["channels"]]
    spec.conda = CondaFile((*channels, "nodefaults"))
    spec.root, spec.indexes, spec.takes_choice = root, _indexes(table, root), True

    own = _packages(spec, environments.pop(name), target.platform, root)
    for record in own.records.values():
        add_installed(spec, record, spec.name, own.projects.get(record["name"], ""))
    for source in own.sources:
        spec.obstacles.append(f"{spec.name}: {source} is built from source, which only pixi can do")
    spare = _Packages(dict(own.records), wheels=dict(own.wheels))
    for environment in environments.values():
        other = _packages(spec, environment, target.platform, root)
        if other.agree_with(spare):
            spare.records |= other.records
            spare.wheels |= other.wheels
    spec.spare_records = [one for key, one in spare.records.items() if key not in own.records]
    add_local(spec, list(own.wheels.values()), spare.wheels.values(), root)
    homes = {}
    for entry in data["packages"]:
        if "index" in entry:
            homes[package_name(entry["name"])] = index_of(entry["index"], root)
    spec.indexes = replace(spec.indexes, homes=homes)


def _has_activation(root: Path) -> bool:
    for path in (root / "pixi.toml", root / "pyproject.toml"):
        if path.is_file() and re.search(r"(?m)^\[([\w.-]+\.)?activation[.\]]", read_text(path)):
            return True
    return False


def _environments(spec: EnvironmentSpec, text: str) -> dict[str, "Environment"]:
    # It takes a tenth of a second to import, and few commands need it.
    from rattler import LockFile
    from rattler.exceptions import ParseCondaLockError

    with cache.scratch() as folder:
        (folder / "pixi.lock").write_text(text, encoding="utf-8")
        try:
            return dict(sorted(LockFile.from_path(folder / "pixi.lock").environments()))
        except ParseCondaLockError as error:
            raise InputError(f"{spec.name}: not a pixi.lock: {error}") from None


def _chosen(spec: EnvironmentSpec, target: Target, names: list[str]) -> str:
    choice = target.choice
    if choice.extras or choice.all_extras or choice.no_default_groups or len(choice.groups) > 1:
        raise InputError(
            f"{spec.name}: one --group chooses among its environments, which are {', '.join(names)}"
        )
    name = choice.groups[0] if choice.groups else "default"
    if name not in names:
        raise InputError(f"{spec.name}: it has no environment {name!r}; {suggest(name, names)}")
    return name


def _workspace(lock: Path) -> Path:
    for folder in folders_near(lock):
        if (folder / "pixi.toml").is_file() or "pixi" in read_pyproject(folder).get("tool", {}):
            return folder
    return lock.parent.resolve()


def _indexes(table: dict[str, Any], root: Path) -> Indexes:
    """pixi lists the default index first."""
    default, *extra = [index_of(url, root) for url in table.get("indexes") or [PYPI]]
    links = []
    for link in table.get("find-links", ()):
        links.append(place_of(link.get("url") or link["path"], root))
    return Indexes("" if default == PYPI else default, tuple(extra), links=tuple(links))


def _platforms(environment: "Environment", subdir: str) -> list["LockPlatform"]:
    """A workspace may name several of one kind, such as one with a GPU and one without."""
    found = [one for one in environment.platforms() if str(one.subdir) == subdir]
    return sorted(found, key=lambda one: (one.name != subdir, one.name))


def _packages(
    spec: EnvironmentSpec, environment: "Environment", subdir: str, root: Path
) -> _Packages:
    from rattler import CondaLockedBinaryPackage, PypiLockedPackage

    found = _Packages()
    platforms = _platforms(environment, subdir)
    if not platforms:
        return found
    for package in environment.packages(platforms[0]) or []:
        if isinstance(package, CondaLockedBinaryPackage):
            entry = json.loads(package.repo_data_record().to_json())
            found.records[entry["name"]] = whole_record(entry, package.location, root, spec.name)
            projects = re.findall(r"pkg:pypi/([\w.-]+)", " ".join(entry.get("purls") or ()))
            if len(projects) == 1:
                found.projects[entry["name"]] = projects[0]
        elif isinstance(package, PypiLockedPackage):
            # A folder has no hashes, and rattler then raises AttributeError.
            sha256 = (getattr(package.hashes, "sha256", None) or b"").hex()
            version = package.version.replace("<dynamic>", "")
            locked = locked_at(package.name, version, package.location, sha256, root)
            found.wheels[locked.name] = locked
        else:
            found.sources.append(package.name)
    return found
