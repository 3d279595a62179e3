"""The files that conda packages leave in a prefix."""

import json
import os
import posixpath
from pathlib import Path

from rattler import PathsJson

from compatrix.sources.conda.packages import Package
from compatrix.sources.protocol import Environment, InstalledFile


def files_of(package: Package, env: Environment, *, edited: bool) -> list[InstalledFile]:
    """`edited` says that its wheel metadata may have been rewritten."""
    record = env.prefix / f"conda-meta/{package.name}-{package.version}-{package.build}.json"
    site = env.site_packages.relative_to(env.prefix).as_posix()
    files = []
    for entry in json.loads(record.read_text(encoding="utf-8"))["paths_data"]["paths"]:
        path = entry["_path"]
        if entry.get("path_type") == "directory":
            continue
        inside = path.startswith(f"{site}/")
        relative = path[len(site) + 1 :] if inside else posixpath.relpath(f"/{path}", f"/{site}")
        as_packed = (
            entry.get("path_type") == "hardlink"
            and "prefix_placeholder" not in entry
            # Python replaces bytecode that it finds stale.
            and not path.endswith(".pyc")
            and not (edited and path.endswith((".dist-info/METADATA", ".dist-info/RECORD")))
        )
        if as_packed:
            files.append(
                InstalledFile(relative, entry.get("size_in_bytes"), entry.get("sha256", ""))
            )
        else:
            files.append(InstalledFile(relative, None, ""))
    return files


def files_in(folder: Path, python: str) -> tuple[Path, list[InstalledFile]]:
    """Of a package that is only extracted: where its site-packages would be, and its files."""
    site = folder / "site-packages"
    if not site.is_dir():
        site = folder / f"lib/python{python}/site-packages"
    files = []
    for entry in PathsJson.from_package_directory(folder).paths:
        path = os.path.relpath(folder / entry.relative_path, site)
        files.append(InstalledFile(path, entry.size_in_bytes, (entry.sha256 or b"").hex()))
    return site, files


def dist_infos(package: Package, env: Environment) -> list[Path]:
    folders = []
    for file in files_of(package, env, edited=True):
        path = Path(file.path)
        if len(path.parts) == 2 and path.name == "METADATA":
            folders.append(env.site_packages / path.parent)
    return folders
