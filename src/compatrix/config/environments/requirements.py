"""Files with a package on each line: requirements, `pip freeze`, `pip list` and `conda list`.

uv reads a requirements file to install it. This reads what the file declares: for errors that
name a line, for `init` and `doctor`, and for cells in which an axis takes the place of a line.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from packaging.markers import Marker

from compatrix.config.environments.conda_lists import read_conda_line
from compatrix.config.environments.listings import read_entry
from compatrix.config.environments.places import index_of, place_of
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.config.nodes import wrap
from compatrix.config.paths import into_subdirectory, is_project
from compatrix.errors import InputError
from compatrix.model.environment import PYPI, CondaFile, Indexes
from compatrix.model.markers import holds
from compatrix.system.credentials import LOGIN, VARIABLE
from compatrix.system.files import read_text
from compatrix.system.git import repository_of
from compatrix.system.urls import expand, stored_url

MAX_LINE = 100_000
MAX_PACKAGES = 20_000

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
#: Headings, rules and remarks that a terminal shows round a list.
_NOISE = re.compile(
    r"[-─\s]+$|```|Package\s+Version|Name\s+Version|Using Python|List of packages"
    r"|\[notice\]|(WARNING|DEPRECATION|Note):|You should consider|(\(\S+\) )?\S*[$>%] [a-z]"
)
_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[=\s]*(.*)")
_PIN = re.compile(r"\w[\w.-]*\s*(\[.*?\])?\s*==")
_PATH_COLUMN = re.compile(r"\s(?:[/~.]|[A-Za-z]:[\\/])")
_URL = re.compile(r"[\w+]+://")
_HASH = re.compile(r"--hash[=\s]+(\w+:\w+)")
_LOCAL_URL = re.compile(r"(?:[\w.-]+(?P<extras>\[.*?\])?\s*@\s*)?file:(?://)?(?P<path>[^#\s]+).*")
_EGG_EXTRAS = re.compile(r"#egg=[\w.-]+(\[.*?\])")
#: Debian's pip lists it, and no index has it.
_NO_PACKAGE = "pkg-resources==0.0.0"


def read_requirements(spec: EnvironmentSpec, text: str, path: Path) -> None:
    spec.root = _root(spec, text, path)
    if re.search(r"(?m)^(# packages in environment at|List of packages in environment)", text):
        spec.conda = CondaFile()
    lines = read_lines(spec, text, path)
    if spec.conda:
        return
    is_plain = lines == [line for _, line in _logical_lines(text)]
    if is_plain and text.isascii() and "\x1b" not in text and path.is_file():
        spec.requirements = path.absolute()
    else:
        spec.requirements = "\n".join(lines)


def _root(spec: EnvironmentSpec, text: str, path: Path) -> Path:
    """The folder in which pip would be run, to which the paths of packages are relative."""
    beside = path.parent.resolve()
    for folder in dict.fromkeys([beside, _working_folder(beside), path.resolve().parent.parent]):
        trial = EnvironmentSpec(spec.name, spec.target, root=folder)
        read_lines(trial, text, path)
        if not trial.obstacles:
            return folder
    return beside


def _working_folder(beside: Path) -> Path:
    """For a file of another checkout, the folder there that stands for the working one."""
    own, other = repository_of(Path.cwd()), repository_of(beside)
    if own and other and is_project(other / Path.cwd().relative_to(own)):
        return other / Path.cwd().relative_to(own)
    return Path.cwd()


def read_lines(
    spec: EnvironmentSpec, text: str, path: Path, parents: Sequence[Path] = ()
) -> list[str]:
    """Returns its lines as requirements. `parents` are the files that include this one."""
    # `pip list -v` gives every package a location, and not only the editable ones.
    is_verbose = bool(re.search(r"(?m)^Package\s.*\sInstaller", text))
    lines = []
    for number, line in _logical_lines(text):
        place = f"{path}:{number}"
        if len(line) > MAX_LINE:
            raise InputError(f"{place}: longer than the limit of {MAX_LINE:,} characters")
        if len(spec.packages) > MAX_PACKAGES:
            raise InputError(f"{place}: more than the limit of {MAX_PACKAGES:,} packages")
        if line.replace("_", "-") == _NO_PACKAGE:
            spec.notes.append(f"{place}: {line} is Debian's, and is part of setuptools elsewhere.")
            continue
        if _NOISE.match(line):
            continue
        if read_conda_line(spec, line, place):
            continue
        line = into_subdirectory(_as_requirement(line, is_verbose))
        read_line(spec, line, place, path.parent, (*parents, path.resolve()))
        lines.append(line)
    return lines


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and with the lines that end in a backslash joined."""
    first, parts = 0, list[str]()
    lines = _COLOUR.sub("", text).replace("\xa0", " ").split("\n")
    for number, line in enumerate([*lines, ""], 1):
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        first = first if parts else number
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            joined, parts = " ".join(parts).strip(), []
            if joined:
                yield first, joined


def _as_requirement(line: str, is_verbose: bool) -> str:
    """A line of `pip list` as `pip freeze` would have it. Any other line stays as it is."""
    if _PIN.match(line):
        return line.replace("==v", "==", 1)
    locations = [match.start() + 1 for match in _PATH_COLUMN.finditer(line)]
    entry = read_entry(line[: locations[0]] if locations else line)
    if entry is None:
        return line
    if entry.tabular and len(locations) > (1 if is_verbose else 0):
        folder = line[locations[0] : locations[1] if is_verbose else None].strip()
        return f"-e {folder}"
    marker = f"; {entry.marker}" if entry.marker else ""
    return f"{entry.name}=={entry.version}{marker}"


def read_line(
    spec: EnvironmentSpec, line: str, place: str, folder: Path, parents: Sequence[Path] = ()
) -> None:
    """One line of a requirements file, whose paths are relative to `folder`."""
    for login in LOGIN.finditer(line):
        spec.logins.update(VARIABLE.findall(login["login"]))
    file = parents[-1] if parents else None
    option = _OPTION.fullmatch(line)
    if option is None:
        text = re.split(r"\s--[a-z]", line)[0].strip()
        _read_requirement(spec, text, place, folder, file, tuple(_HASH.findall(line)))
        return
    flag, value = option[1], option[2].strip("\"'")
    if flag in ("-r", "--requirement"):
        _include(spec, folder / expand(value), place, parents)
    elif flag in ("-c", "--constraint"):
        limits = EnvironmentSpec(spec.name, spec.target, root=spec.root)
        _include(limits, folder / expand(value), place, parents)
        spec.constraints += [*limits.constraints, *map(str, limits.declared)]
        spec.indexes = spec.indexes.joined(limits.indexes)
        spec.logins |= limits.logins
    elif flag in ("-e", "--editable"):
        _read_requirement(spec, value, place, folder, file)
    elif flag == "--pre":
        spec.indexes = replace(spec.indexes, takes_prereleases=True)
    elif flag == "--no-binary":
        spec.indexes = spec.indexes.joined(Indexes(no_binary=tuple(value.split(","))))
    elif flag == "--no-index":
        spec.indexes = replace(spec.indexes, no_index=True)
    elif flag in ("-f", "--find-links"):
        spec.indexes = Indexes(links=(place_of(expand(value), folder),)).joined(spec.indexes)
    elif flag == "--extra-index-url":
        spec.indexes = Indexes(extra=(index_of(expand(value), folder),)).joined(spec.indexes)
    elif flag in ("-i", "--index-url") and index_of(expand(value), folder) != PYPI:
        spec.indexes = replace(spec.indexes, default=index_of(expand(value), folder))


def _include(spec: EnvironmentSpec, path: Path, place: str, parents: Sequence[Path]) -> None:
    if not os.path.isfile(path):
        raise InputError(f"{place}: no such file: {path}")
    if path.resolve() in parents:
        raise InputError(f"{place}: {path} includes itself")
    read_lines(spec, read_text(path), path, parents)


def _read_requirement(
    spec: EnvironmentSpec,
    text: str,
    place: str,
    folder: Path,
    file: Path | None,
    hashes: tuple[str, ...] = (),
) -> None:
    text = into_subdirectory(expand(text))
    # A URL may hold a semicolon, so a space sets its marker off.
    location, *marker = re.split(r"\s+;\s*|;\s+", text, maxsplit=1)
    local = _LOCAL_URL.fullmatch(location)
    if local or _is_path(location):
        target = spec.target
        if marker and target and not holds(Marker(marker[0]), target.platform, target.python):
            return
        if local and "subdirectory=" in location:
            spec.obstacles.append(f"{place}: uv reads no subdirectory of a local file; unpack it")
            return
        path = location
        if local:
            extras = local["extras"] or "".join(_EGG_EXTRAS.findall(location))
            path = unquote(local["path"]) + extras
        _add_project(spec, re.sub(r"^[\w.-]+\s*@\s*", "", path), place, folder)
    elif _URL.match(location):
        named = re.search(r"[#&]egg=([\w.-]+(?:\[.*?\])?)|/(\w+)-\d[^/]*\.whl", location)
        if named:
            requirement = f"{named[1] or named[2]} @ {stored_url(location)}"
            spec.add(" ; ".join([requirement, *marker]), place, hashes=hashes, file=file)
        else:
            spec.unnamed.append(stored_url(location))
    else:
        location = re.sub(r"[\w+]+://\S+", lambda url: stored_url(url[0]), location)
        spec.add(" ; ".join([location, *marker]), place, hashes=hashes, file=file)


def _add_project(spec: EnvironmentSpec, text: str, place: str, folder: Path) -> None:
    path, bracket, extras = text.partition("[")
    location = Path(os.path.abspath((spec.root or folder) / os.path.expanduser(path)))
    if os.path.isfile(location) or is_project(location):
        spec.projects.append(wrap(f"{location}{bracket}{extras}", place))
    else:
        # `pip freeze` names the folders of the machine on which it ran.
        spec.obstacles.append(
            f"{place}: {path} is not here; `pip list --format=freeze` gives versions in place "
            "of folders"
        )


def _is_path(text: str) -> bool:
    if "://" in text or re.search(r"[<>=;]", text):
        return False
    return text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz"))
