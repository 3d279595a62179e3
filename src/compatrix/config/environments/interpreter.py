"""What an interpreter has installed, read from metadata alone."""

import csv
import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from compatrix.config.environments.conda_prefix import read_prefix
from compatrix.config.environments.places import add_local, git_url
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.model.axes import platform_name
from compatrix.model.environment import Locked, LockedFile
from compatrix.model.names import package_name
from compatrix.system import processes
from compatrix.system.files import read_text
from compatrix.system.hashing import digest
from compatrix.system.limits import Limits
from compatrix.system.output import last_line
from compatrix.system.urls import found_url, with_subdirectory

#: What marks a digest of modules among an artifact's hashes.
MODULES = "modules:"
_MAX_RECORD = 64 * 2**20
_LIST = """\
import sys
sys.path[:] = [path for path in sys.path if path]
import json, platform
from importlib import metadata
found = [
    [d.metadata["Name"], d.version, d.read_text("direct_url.json"), d.read_text("INSTALLER"),
     str(getattr(d, "_path", ""))]
    for d in metadata.distributions()
]
# A virtual environment may see the packages of the conda prefix that it was made from.
prefix = sys.base_prefix if any((one[3] or "").strip() == "conda" for one in found) else sys.prefix
print("\\n" + json.dumps([sys.version_info[:2], sys.platform, platform.machine(), prefix, found]))
"""


def find(text: str) -> Path | None:
    """The interpreter that a path, an environment's folder or a command such as python3 names."""
    if "=" in text and "/" not in text:
        return None
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    # Not resolved: a virtual environment's python is a link to the one outside it.
    found = shutil.which(path.absolute() / "bin/python")
    if not found and re.fullmatch(r"python[\d.]*t?", path.name):
        found = shutil.which(text if text.startswith("./") else path)
    return Path(found).absolute() if found else None


def read_interpreter(python: Path) -> EnvironmentSpec:
    """No package is imported, and no bytecode is written."""
    finished = processes.run([python, "-B", "-E", "-c", _LIST], limits=Limits(120))
    try:
        version, system, machine, prefix, found = json.loads(
            finished.output.strip().rpartition("\n")[2]
        )
    except (ValueError, TypeError):
        reason = last_line(finished.output)
        raise InputError(f"{python}: not a working Python from 3.8 on: {reason}") from None
    platform = platform_name(f"{system}-{machine}") or f"{system}-{machine}"
    spec = EnvironmentSpec(
        str(python), axes={"python": f"{version[0]}.{version[1]}", "platform": platform}
    )
    seen, installed = set(), []
    of_conda = read_prefix(spec, Path(prefix))
    for name, release, direct_url, installer, path in found:
        # Of two copies, the one that comes first on the path is the one that is imported.
        if not name or not release or package_name(name) in seen:
            continue
        seen.add(package_name(name))
        if Path(path).name in of_conda or (installer and installer.strip() == "conda"):
            spec.add(f"{name}=={release}", spec.name, is_conda=True)
        else:
            installed.append(_installed(package_name(name), release, direct_url, Path(path)))
    add_local(spec, installed, (), python)
    return spec


def modules_digest(record: str) -> str:
    """Of a package's RECORD. Installers differ in the rest of it, such as its scripts."""
    modules = []
    for row in csv.reader(record.splitlines()):
        if row and row[0].endswith(".py") and not row[0].startswith(("..", "/")):
            modules.append(row[:2])
    return MODULES + digest(sorted(modules))


def _installed(name: str, release: str, direct_url: str | None, info: Path) -> Locked:
    """`direct_url` is what the installer recorded of a package that came from no index."""
    if not direct_url:
        if not (info / "RECORD").is_file():
            return Locked(name, release)
        return Locked(
            name, release, modules=modules_digest(read_text(info / "RECORD", _MAX_RECORD))
        )
    origin = json.loads(direct_url)
    url, inside = found_url(origin["url"]), origin.get("subdirectory")
    if "vcs_info" in origin:
        return Locked(name, release, url=git_url(url, origin["vcs_info"]["commit_id"], inside))
    if "dir_info" in origin:
        return Locked(name, release, url=f"{url}/{inside}" if inside else url, is_folder=True)
    sha256 = origin.get("archive_info", {}).get("hashes", {}).get("sha256")
    file = LockedFile(unquote(url.rpartition("/")[2]), url, f"sha256:{sha256}" if sha256 else "")
    return Locked(name, release, files=(file,), url=with_subdirectory(url, inside))
