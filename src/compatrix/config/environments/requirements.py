"""Files with a package on each line: requirements, `pip freeze`, `pip list` and `conda list`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from compatrix.config.environments.conda_packages import add_installed, add_match_spec
from compatrix.config.environments.listings import read_entry
from compatrix.config.environments.spec import EnvironmentSpec, Origin
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.system.files import read_text

MAX_LINE = 100_000
MAX_PACKAGES = 20_000

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
#: Headings, rules and remarks that a terminal shows round a list.
_NOISE = re.compile(
    r"[-─\s]+$|```|Package\s+Version|Name\s+Version|Using Python|List of packages|@EXPLICIT"
    r"|\[notice\]|(WARNING|DEPRECATION|Note):|You should consider|(\(\S+\) )?\S*[$>%] [a-z]"
)
_OPTION = re.compile(r"(-[a-z]|--[a-z-]+)[=\s]*(.*)")
_CONDA_FILE = re.compile(r"\w+://\S+/([^/]+)-([^-/]+)-([^-/]+?)\.(?:conda|tar\.bz2)(?:#\S+)?")
#: A third column of digits alone is the wheel's build number, in `pip list`.
_CONDA_COLUMNS = re.compile(r"(\w[\w.-]*)\s+(\d\S*)\s+(?!\d+$)(\w[\w.]*)(?:\s+\S+)?")
_CONDA_EXPORT = re.compile(r"\w[\w.-]*=\d[^=\s]*=\S+")
_PATH_COLUMN = re.compile(r"\s(?:[/~.]|[A-Za-z]:[\\/])")
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
#: It is there anyway, by way of whatever mirror the user has set.
_PYPI = re.compile(r"https://pypi\.(python\.)?org/simple")
_URL = re.compile(r"[\w+]+://")


def read_lines(spec: EnvironmentSpec, text: str, path: Path, parents: Sequence[Path] = ()) -> None:
    """`parents` are the files that include this one with -r."""
    # `pip list -v` gives every package a location, and not only the editable ones.
    is_verbose = bool(re.search(r"(?m)^Package\s.*\sInstaller", text))
    for number, line in _logical_lines(text):
        place = f"{path}:{number}"
        if len(line) > MAX_LINE:
            raise InputError(f"{place}: longer than the limit of {MAX_LINE:,} characters")
        if len(spec.packages) > MAX_PACKAGES:
            raise InputError(f"{place}: more than the limit of {MAX_PACKAGES:,} packages")
        if not _NOISE.match(line) and not _read_listing(spec, line, place, is_verbose):
            read_line(spec, line, place, path.parent, (*parents, path.resolve()))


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


def _read_listing(spec: EnvironmentSpec, line: str, place: str, is_verbose: bool) -> bool:
    """Read a line that a tool printed about an installed package. False if it is not one."""
    match = _CONDA_FILE.fullmatch(line) or _CONDA_COLUMNS.fullmatch(line)
    if match:
        add_installed(spec, match[1], match[2], match[3], place)
        return True
    if _CONDA_EXPORT.fullmatch(line):
        add_match_spec(spec, line, place)
        return True
    locations = len(_PATH_COLUMN.findall(line))
    entry = read_entry(_PATH_COLUMN.split(line)[0])
    if entry is None or (re.match(r"[\w.\[\],-]+\s*==", line) and not re.search("==v", line)):
        return False
    is_editable = entry.tabular and locations > (1 if is_verbose else 0)
    marker = f"; {entry.marker}" if entry.marker else ""
    origin = Origin.LOCAL if is_editable else Origin.INDEX
    spec.add(f"{entry.name}=={entry.version}{marker}", place, origin)
    return True


def read_line(
    spec: EnvironmentSpec, line: str, place: str, folder: Path, parents: Sequence[Path] = ()
) -> None:
    """One line of a requirements file, whose paths are relative to `folder`."""
    line = re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), line)
    option = _OPTION.fullmatch(line)
    if option is None:
        _read_requirement(spec, re.split(r"\s--[a-z]", line)[0].strip(), place, folder)
        return
    flag, value = option[1], option[2].strip("\"'")
    if flag in ("-r", "--requirement"):
        _include(spec, folder / value, place, parents)
    elif flag in ("-e", "--editable"):
        _read_requirement(spec, value, place, folder)
    elif flag in ("-c", "--constraint"):
        spec.left_out.append(line)
    elif flag in _INDEX_OPTIONS and not _PYPI.match(value):
        location = value if _URL.match(value) else str((folder / value).absolute())
        spec.indexes.append(wrap(location, place))


def _include(spec: EnvironmentSpec, path: Path, place: str, parents: Sequence[Path]) -> None:
    if not os.path.isfile(path):
        raise InputError(f"{place}: no such file: {path}")
    if path.resolve() in parents:
        raise InputError(f"{place}: {path} includes itself")
    read_lines(spec, read_text(path), path, parents)


def _read_requirement(spec: EnvironmentSpec, text: str, place: str, folder: Path) -> None:
    local = re.fullmatch(r"(?:[\w.-]+\s*@\s*)?file:(?://)?([^#\s]+).*", text)
    if local or _is_path(text):
        path, bracket, extras = (unquote(local[1]) if local else text).partition("[")
        location = (folder / os.path.expanduser(path)).absolute()
        parts = (location, location / "pyproject.toml", location / "setup.py")
        if any(map(os.path.isfile, parts)):
            spec.projects.append(wrap(f"{location}{bracket}{extras}", place))
        else:
            # `pip freeze` names the folders of the machine on which it ran.
            spec.left_out.append(text)
    elif _URL.match(text):
        named = re.search(r"[#&]egg=([\w.-]+)|/(\w+)-\d[^/]*\.whl", text)
        if named:
            spec.add(f"{named[1] or named[2]} @ {text}", place)
        else:
            raise InputError(f"{place}: say which package this is, as in `name @ {text[:80]}`")
    elif text.replace("_", "-") != "pkg-resources==0.0.0":
        # Debian's pip lists that one, which no index has.
        spec.add(text, place)


def _is_path(text: str) -> bool:
    if "://" in text or re.search(r"[<>=;]", text):
        return False
    return text.startswith((".", "~")) or "/" in text or text.endswith((".whl", ".tar.gz"))
