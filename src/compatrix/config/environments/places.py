"""The indexes, repositories, folders and files that an environment's file names."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.paths import is_project
from compatrix.errors import InputError
from compatrix.model.environment import PYPI, Locked
from compatrix.model.names import package_name
from compatrix.system.files import read_pyproject
from compatrix.system.urls import found_url, path_of, with_subdirectory

_PYPI = re.compile(r"https://pypi\.(python\.)?org/simple/?")


def place_of(text: str, folder: Path) -> str:
    """An index or a page of links, as `Indexes` holds it."""
    if text.startswith("file:"):
        return str(path_of(text))
    if "://" in text:
        return found_url(text)
    return os.path.abspath(folder / os.path.expanduser(text))


def folders_near(lock: Path) -> list[Path]:
    """Where a lock's project may be: beside it, or else where the command was given."""
    return list(dict.fromkeys([lock.parent.resolve(), Path.cwd(), *Path.cwd().parents]))


def add_local(
    spec: EnvironmentSpec, chosen: Sequence[Locked], spare: Iterable[Locked], root: Path
) -> None:
    """Add a lock's packages, and say which of its paths are not here.

    A lock can do without the project that it belongs to, which is in `root`, but not without
    any other package.
    """
    names = set()
    for locked in chosen:
        if locked.name in names:
            raise InputError(f"{spec.name}: it has {locked.name} twice for one platform")
        names.add(locked.name)
        lost = _lost_path(locked)
        if lost is None:
            spec.locked.append(locked)
        elif lost == root.resolve():
            spec.absent.append(locked.name)
            spec.notes.append(
                f"{locked.name}, the project of {spec.name}, is not here, and is not installed."
            )
        else:
            spec.locked.append(locked)
            spec.obstacles.append(
                f"{spec.name}: {locked.name} comes from {os.path.relpath(lost)}, which is not "
                "here; lock again, or give an older lock in a checkout of its own commit"
            )
    for locked in spare:
        if locked in chosen or locked in spec.spare or locked in spec.alternatives:
            continue
        if locked.name in names:
            spec.alternatives.append(locked)
        elif _lost_path(locked) is None:
            spec.spare.append(locked)
        else:
            spec.absent.append(locked.name)


def _lost_path(locked: Locked) -> Path | None:
    if not locked.url.startswith("file:"):
        return None
    path = path_of(locked.url)
    is_here = path.is_file()
    if locked.is_folder and is_project(path):
        # A project that was renamed is another package.
        name = read_pyproject(path).get("project", {}).get("name", locked.name)
        is_here = package_name(str(name)) == locked.name
    return None if is_here else path.resolve()


def index_of(url: str, folder: Path) -> str:
    """An index, under the one spelling that PyPI has here."""
    if _PYPI.fullmatch(url):
        return PYPI
    return place_of(url, folder).rstrip("/")


def git_url(repository: str, commit: str, subdirectory: str | None) -> str:
    url = f"git+{found_url(repository.removeprefix('git+'))}@{commit}"
    return with_subdirectory(url, subdirectory)
