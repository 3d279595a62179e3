"""A copy of a project, in which its own tool can lock without touching the user's folder."""

import os
import re
import shutil
from pathlib import Path

from compatrix.system.trees import tree_files

#: Larger files are data, which a tool only reads, so a link will do.
_MAX_COPIED = 2**20
_OUTSIDE = re.compile(r"(?<![\w./])(?:\.\./)+[^\s\"'\[;#]*")
_SETTINGS = ("uv.toml", ".python-version", ".git")


def copy_project(root: Path, scratch: Path, texts: list[str]) -> Path:
    """Returns the copy. What `texts` name outside the project, as `../lib`, is copied too."""
    folders = [root]
    for text in texts:
        folders += [Path(os.path.abspath(root / path)) for path in _OUTSIDE.findall(text)]
    for folder in dict.fromkeys(folders):
        if folder.exists():
            _copy(folder, scratch)
    for parent in root.parents:
        for name in _SETTINGS:
            _link(parent / name, scratch)
    return _place(root, scratch)


def _copy(folder: Path, scratch: Path) -> None:
    for file in tree_files(folder):
        place = _place(file, scratch)
        if os.path.lexists(place) or not file.is_file():
            continue
        place.parent.mkdir(parents=True, exist_ok=True)
        if file.stat().st_size > _MAX_COPIED and file.suffix not in (".lock", ".txt", ".toml"):
            place.symlink_to(file)
        else:
            shutil.copyfile(file, place)
            place.chmod(file.stat().st_mode | 0o200)
    # A version may come from git, and a lock may name a wheel that was built here.
    for name in (".git", "dist"):
        _link(folder / name, scratch)


def _link(path: Path, scratch: Path) -> None:
    place = _place(path, scratch)
    if path.exists() and not os.path.lexists(place):
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(path)


def _place(path: Path, scratch: Path) -> Path:
    """As deep under `scratch` as it is on this machine, so that `..` leads to the same names."""
    return scratch / path.relative_to(path.anchor)
