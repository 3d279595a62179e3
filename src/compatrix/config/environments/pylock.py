"""pylock.toml (PEP 751), which is also what uv makes of its own files."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import pylock

from compatrix.config.environments.places import add_local, git_url, index_of
from compatrix.config.environments.spec import EnvironmentSpec, Target
from compatrix.errors import InputError, suggest
from compatrix.model.environment import Locked, LockedFile
from compatrix.model.markers import facts
from compatrix.model.names import package_name
from compatrix.system.urls import found_url, with_subdirectory

_File = pylock.PackageWheel | pylock.PackageSdist | pylock.PackageArchive
#: Stands where a file has no hash, and a tool wants one.
NO_HASH = "0" * 64


def read_pylock(spec: EnvironmentSpec, text: str, folder: Path, target: Target) -> None:
    lock = parse(text)
    spec.requires_python = str(lock.requires_python or "")
    spec.takes_choice = True
    python = spec.python_for(target)
    known = facts(target.platform, python)
    if lock.environments and not any(marker.evaluate(known) for marker in lock.environments):
        raise InputError(f"{spec.name}: it is not for {target.platform} with Python {python}")

    choice = target.choice
    all_extras = [*(lock.extras or ())]
    all_groups = [*(lock.dependency_groups or ()), *(lock.default_groups or ())]
    spec.extras, spec.groups = list(all_extras), list(all_groups)
    require_named(spec.name, "extra", choice.extras, all_extras)
    require_named(spec.name, "group", choice.groups, all_groups)
    extras = all_extras if choice.all_extras else choice.extras
    groups = [*choice.groups]
    if not choice.no_default_groups:
        groups += lock.default_groups or ()
    chosen = select(lock, folder, target.platform, python, extras, groups)
    spare = select(lock, folder, target.platform, python, all_extras, all_groups)
    add_local(spec, chosen, spare, folder)


def read_large_toml(text: str) -> dict[str, Any]:
    """tomli is tomllib, compiled. A search reads a megabyte of locks for each candidate."""
    # Late, as a noxfile reads a matrix without it.
    import tomli

    return tomli.loads(text)


def parse(text: str) -> pylock.Pylock:
    data = read_large_toml(text)
    for package in data.get("packages", ()):
        for file in (*package.get("wheels", ()), package.get("sdist"), package.get("archive")):
            # uv writes no hash where the index gives none, although the standard wants one.
            if file is not None and not file.get("hashes"):
                file["hashes"] = {"sha256": NO_HASH}
    try:
        return pylock.Pylock.from_dict({"packages": [], **data})
    except pylock.PylockValidationError as error:
        raise ValueError(str(error)) from None


def select(
    lock: pylock.Pylock,
    folder: Path,
    platform: str,
    python: str,
    extras: Collection[str] = (),
    groups: Collection[str] = (),
) -> list[Locked]:
    """The packages whose markers hold. Paths in the lock are relative to `folder`."""
    known: dict[str, Any] = {
        **facts(platform, python),
        "extras": frozenset(extras),
        "dependency_groups": frozenset(groups),
    }
    chosen = []
    for package in lock.packages:
        if package.marker is None or package.marker.evaluate(known, context="lock_file"):
            chosen.append(as_locked(package, folder))
    return chosen


def require_named(place: str, kind: str, wanted: Collection[str], known: Collection[str]) -> None:
    """Raise for an extra or a group that a lock does not have."""
    names = sorted(set(map(package_name, known)))
    for name in wanted:
        if package_name(name) not in names:
            raise InputError(f"{place}: it has no {kind} named {name!r}; {suggest(name, names)}")


def as_locked(package: pylock.Package, folder: Path) -> Locked:
    name, version = package.name, str(package.version or "")
    if package.vcs:
        vcs = package.vcs
        if vcs.type != "git":
            raise ValueError(f"{name} is in a {vcs.type} repository, and uv installs only from git")
        repository = vcs.url or _file_url(folder, vcs.path or "")
        return Locked(name, version, url=git_url(repository, vcs.commit_id, vcs.subdirectory))
    if package.directory:
        path = os.path.join(package.directory.path, package.directory.subdirectory or "")
        return Locked(name, version, url=_file_url(folder, path), is_folder=True)
    if package.archive:
        file = _file(package.archive, folder)
        inside = package.archive.subdirectory
        url = with_subdirectory(file.url, inside)
        return Locked(name, version, files=(file,), url=url)
    files = [_file(wheel, folder) for wheel in package.wheels or ()]
    if package.sdist:
        files.append(_file(package.sdist, folder))
    index = index_of(package.index, folder) if package.index else ""
    return Locked(name, version or _version_in(package), index, tuple(files))


def _version_in(package: pylock.Package) -> str:
    """The standard lets a lock leave the version to the file's name."""
    if package.wheels:
        return package.wheels[0].filename.split("-")[1]
    name = package.sdist.filename if package.sdist else ""
    return re.sub(r"\.(tar\.\w+|zip)$", "", name).rpartition("-")[2]


def _file(file: _File, folder: Path) -> LockedFile:
    url = _file_url(folder, file.path) if file.path else found_url(file.url or "")
    name = getattr(file, "name", None) or unquote(urlsplit(url).path.rpartition("/")[2])
    return LockedFile(name, url, _hash(file.hashes), file.size or 0)


def _hash(hashes: Mapping[str, str]) -> str:
    for algorithm in ("sha256", "sha512", "sha384", "md5"):
        if hashes.get(algorithm, NO_HASH) != NO_HASH:
            return f"{algorithm}:{hashes[algorithm]}"
    return ""


def _file_url(folder: Path, path: str) -> str:
    return Path(os.path.abspath(folder / path)).as_uri()
