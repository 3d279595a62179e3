"""The packages that a file of conda's names: conda's own, and those that it leaves to pip."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, unquote

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compatrix.config.environments.places import git_url
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.model.conda_names import pypi_name, pypi_project
from compatrix.model.environment import PYPI, CondaFile, Locked, LockedFile
from compatrix.model.names import package_name
from compatrix.system.urls import expand, path_of, stored_url

if TYPE_CHECKING:
    from rattler import MatchSpec

Record = dict[str, Any]

_FILE = re.compile(r"(?P<name>[^/]+)-(?P<version>[^-/]+)-(?P<build>[^-/]+?)\.(conda|tar\.bz2)")
_SUBDIR = re.compile(r"noarch|(linux|osx|win)-(32|64|aarch64|arm64|ppc64le|s390x)")
_ANACONDA_ORG = re.compile(r"https://conda\.anaconda\.org/(?!t/)(.+)")
_PYPI_FILES = "https://files.pythonhosted.org/"


def channel_of(text: str, folder: Path) -> str:
    """A name, a stored URL or an absolute path. One of anaconda.org's goes by its name."""
    # conda fills in `$NAME` too.
    text = expand(re.sub(r"\$(\w+)", r"${\1}", text)).rstrip("/")
    named = _ANACONDA_ORG.fullmatch(text)
    if named:
        return named[1]
    if text.startswith("file:"):
        return str(path_of(text))
    if "://" in text:
        return stored_url(text)
    if text.startswith((".", "/", "~")):
        return os.path.abspath(folder / os.path.expanduser(text))
    return text


def is_package_file(location: str) -> bool:
    return bool(_FILE.fullmatch(location.partition("#")[0].rpartition("/")[2]))


def record_at(location: str, folder: Path, place: str) -> Record:
    """What a package's URL or path says of it. A hash may follow a `#`."""
    location, _, checksum = location.partition("#")
    if "://" not in location:
        location = Path(os.path.abspath(folder / os.path.expanduser(location))).as_uri()
    parent, _, file = location.rpartition("/")
    parts = _FILE.fullmatch(unquote(file))
    if not parts:
        raise InputError(f"{place}: {file} is no conda package, such as NAME-VERSION-BUILD.conda")
    record: Record = {**parts.groupdict(), "name": parts["name"].lower(), "file": unquote(file)}
    channel, _, subdir = parent.rpartition("/")
    if _SUBDIR.fullmatch(subdir):
        record |= {"channel": channel_of(channel, folder), "subdir": subdir}
    else:
        home = channel_of(parent, folder)
        record |= {"channel": home, "subdir": "noarch", "file": f"{home}/{record['file']}"}
    checksum = checksum.removeprefix("sha256:").removeprefix("md5:").lower()
    if re.fullmatch(r"[\da-f]{32}|[\da-f]{64}", checksum):
        record["md5" if len(checksum) == 32 else "sha256"] = checksum
    elif checksum:
        raise InputError(f"{place}: the hash of {file} is no MD5 or SHA-256")
    return record


def whole_record(entry: Mapping[str, Any], location: str, folder: Path, place: str) -> Record:
    """From an entry in the form of a channel's repodata."""
    features = entry.get("track_features") or []
    return {
        **record_at(location, folder, place),
        "build_number": entry.get("build_number", 0),
        "depends": entry.get("depends") or [],
        "constrains": entry.get("constrains") or [],
        "track_features": features.split() if isinstance(features, str) else features,
        "noarch": "generic" if entry.get("noarch") is True else entry.get("noarch") or "",
        "sha256": entry.get("sha256") or "",
        "md5": entry.get("md5") or "",
        "size": entry.get("size") or 0,
        "site_packages": entry.get("python_site_packages_path"),
    }


def add_record(spec: EnvironmentSpec, record: Record, place: str) -> None:
    """A package of the environment, without what stands for it on PyPI."""
    spec.conda = spec.conda or CondaFile()
    spec.records.append(record)
    problem = _why_not_here(spec, record)
    if problem:
        spec.obstacles_on.setdefault("conda-forge", []).append(f"{place}: {problem}")


def add_installed(spec: EnvironmentSpec, record: Record, place: str, project: str = "") -> None:
    """`project` is its name on PyPI, if the file says."""
    add_record(spec, record, place)
    _add_for_pypi(spec, record, f"=={record['version']}", place, project)


def add_match_spec(spec: EnvironmentSpec, text: str, place: str) -> "MatchSpec":
    """What stands on PyPI for `numpy=1.26` or `onnx >=1.17`."""
    wanted = _match_spec(text, place)
    record = {"name": wanted.name.normalized, "build": wanted.build or ""}
    _add_for_pypi(spec, record, _specifier(wanted.version or "*"), place)
    return wanted


def add_run_requirement(spec: EnvironmentSpec, text: str, place: str) -> None:
    """A recipe's, which is for conda's cells, so that a native package counts too."""
    wanted = _match_spec(text, place)
    name = wanted.name.normalized
    is_own_name = not pypi_name(name).startswith(("_", f"conda-{name}"))
    project = pypi_name(name) if is_own_name else ""
    _add_for_pypi(spec, {"name": name}, _specifier(wanted.version or "*"), place, project)


def _match_spec(text: str, place: str) -> "MatchSpec":
    # It takes a tenth of a second to import, and few commands need it.
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    try:
        return MatchSpec(text)
    except InvalidMatchSpecError as error:
        raise InputError(
            f"{place}: {text!r} is not a conda package such as numpy=1.26: {error}"
        ) from None


def _why_not_here(spec: EnvironmentSpec, record: Record) -> str:
    subdir, file = record.get("subdir", "noarch"), record.get("file", "")
    if spec.target and subdir not in ("noarch", spec.target.platform):
        return f"{record['name']} is for {subdir}, not {spec.target.platform}"
    if file and record["channel"].startswith("/"):
        path = os.path.join(record["channel"], subdir, file)
        if not os.path.isfile(path):
            return f"{record['name']} comes from {path}, which is not here"
    return ""


def _specifier(version: str) -> str:
    """conda's `=1.26` is every 1.26.x, while `=1.26.4` is as good as always one release."""
    clauses = []
    for clause in version.split(","):
        if re.fullmatch(r"\d+(\.\d+){2,}\.\*", clause):
            clauses.append(f"=={clause.removesuffix('.*')}")
        elif clause[0].isdigit():
            clauses.append(f"=={clause}")
        elif clause != "*":
            clauses.append(clause)
    return ",".join(clauses)


def _add_for_pypi(
    spec: EnvironmentSpec, record: Record, specifier: str, place: str, project: str = ""
) -> None:
    name = record["name"]
    if name == "python":
        project = name
        specifier = re.sub(r"^(==3\.\d+)\.\*$", r"\1", specifier)
    project = project or pypi_project(record)
    if not project:
        spec.native.append(name)
        return
    try:
        SpecifierSet(specifier)
    except InvalidSpecifier:
        # 9e is no Python version, and `1.2|1.4` no Python range.
        obstacle = f"{place}: PyPI has no version of {project} such as {specifier}"
        spec.obstacles_on.setdefault("pypi", []).append(obstacle)
        return
    spec.add(project + specifier, place, is_conda=True)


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
