"""What an interpreter has installed, read from metadata alone."""

import json
import re
import shutil
from pathlib import Path

from compatrix.config.environments.spec import EnvironmentSpec, Origin
from compatrix.errors import InputError
from compatrix.model.axes import platform_name
from compatrix.model.names import package_name
from compatrix.system import processes
from compatrix.system.output import last_line

_LIST = """\
import sys
sys.path[:] = [path for path in sys.path if path]
import json, platform
from importlib import metadata
found = [
    [d.metadata["Name"], d.version, d.read_text("direct_url.json"), d.read_text("INSTALLER")]
    for d in metadata.distributions()
]
print("\\n" + json.dumps([sys.version_info[:2], sys.platform, platform.machine(), found]))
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
    finished = processes.run([python, "-B", "-E", "-c", _LIST], limits=processes.Limits(120))
    try:
        version, system, machine, found = json.loads(finished.output.strip().rpartition("\n")[2])
    except (ValueError, TypeError):
        reason = last_line(finished.output)
        raise InputError(f"{python}: not a working Python from 3.8 on: {reason}") from None
    platform = platform_name(f"{system}-{machine}") or f"{system}-{machine}"
    spec = EnvironmentSpec(
        str(python), {"python": f"{version[0]}.{version[1]}", "platform": platform}
    )
    seen = set()
    for name, release, direct_url, installer in found:
        # Of two copies, the one that comes first on the path is the one that is imported.
        if not name or not release or package_name(name) in seen:
            continue
        seen.add(package_name(name))
        try:
            spec.add(f"{name}=={release}", spec.name, _origin(direct_url or "", installer or ""))
        except InputError:
            spec.left_out.append(f"{name} {release}")
    return spec


def _origin(direct_url: str, installer: str) -> Origin:
    if installer.strip() == "conda":
        return Origin.CONDA
    if '"dir_info"' in direct_url or '"vcs_info"' in direct_url:
        return Origin.LOCAL
    return Origin.INDEX
