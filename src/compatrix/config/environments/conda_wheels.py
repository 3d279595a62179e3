"""The packages that pixi and conda-lock leave to pip or uv."""

import os
from pathlib import Path
from urllib.parse import parse_qs, unquote

from compatrix.config.environments.places import git_url
from compatrix.model.environment import PYPI, Locked, LockedFile
from compatrix.model.names import package_name
from compatrix.system.urls import path_of, stored_url

_PYPI_FILES = "https://files.pythonhosted.org/"


def locked_at(name: str, version: str, location: str, sha256: str, folder: Path) -> Locked:
    """`location` is a file's URL, a git URL, or a path from `folder`. `direct+` marks no index."""
    name = package_name(name)
    if location.startswith("git+"):
        return Locked(name, version, url=_git(location))
    is_direct = location.startswith("direct+")
    url = location.removeprefix("direct+").partition("#sha256=")[0]
    if url.startswith("file:") or "://" not in url:
        path = path_of(url) if url.startswith("file:") else Path(os.path.abspath(folder / url))
        url, is_direct = path.as_uri(), True
        if not path.name.endswith((".whl", ".tar.gz", ".zip")):
            return Locked(name, version, url=url, is_folder=True)
    url = stored_url(url)
    file_name = unquote(url.partition("#")[0].rpartition("/")[2])
    files = (LockedFile(file_name, url, f"sha256:{sha256}" if sha256 else ""),)
    if is_direct:
        return Locked(name, version, files=files, url=url)
    return Locked(name, version, PYPI if url.startswith(_PYPI_FILES) else "", files)


def _git(location: str) -> str:
    """pixi writes `URL?subdirectory=…#COMMIT`, and conda-lock `URL@COMMIT#subdirectory=…`."""
    address, _, fragment = location.partition("#")
    address, _, query = address.partition("?")
    inside = parse_qs(f"{query}&{fragment}").get("subdirectory", [None])[0]
    if fragment and "=" not in fragment:
        repository, at, branch = address.rpartition("@")
        has_branch = at and "/" in repository.partition("://")[2]
        return git_url(repository if has_branch and branch else address, fragment, inside)
    repository, _, commit = address.rpartition("@")
    return git_url(repository, commit, inside)
