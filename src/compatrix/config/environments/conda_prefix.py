"""The conda packages that a prefix has installed, read from its conda-meta folder."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compatrix.config.environments.conda_packages import add_record, is_package_file, whole_record
from compatrix.config.environments.spec import EnvironmentSpec
from compatrix.errors import InputError
from compatrix.system.files import read_text
from compatrix.system.hashing import file_digest

_METADATA = re.compile(r"site-packages/([^/]+\.(?:dist|egg)-info)(?:/|$)")
_MAX_RECORD = 256 * 2**20


def read_prefix(spec: EnvironmentSpec, prefix: Path) -> set[str]:
    """Adds conda's packages, and returns the names of their .dist-info and .egg-info folders."""
    folders = set()
    for path in sorted(prefix.glob("conda-meta/*.json")):
        try:
            entry = json.loads(read_text(path, _MAX_RECORD))
            name, url = entry["name"], entry.get("url") or ""
            record = None
            if is_package_file(url):
                record = whole_record(entry, url, prefix, str(path))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a record of a conda package: {error!r}") from None
        # Without a URL, its build is looked for in the channels.
        listed = {key: entry.get(key, "") for key in ("name", "version", "build")}
        add_record(spec, record or listed, spec.name)
        own = set(_METADATA.findall("/\n".join(entry.get("files", ()))))
        if not own and name != "python":
            spec.native.append(name)
        folders |= own - _reinstalled(entry, prefix)
    return folders


def _reinstalled(entry: Mapping[str, Any], prefix: Path) -> set[str]:
    """The .dist-info folders that pip has written anew for the same version."""
    packed = {}
    for file in entry.get("paths_data", {}).get("paths", ()):
        if file["_path"].endswith(".dist-info/INSTALLER"):
            packed[Path(file["_path"]).parent.name] = file.get("sha256")
    found = set()
    for name in entry.get("files", ()):
        if name.endswith(".dist-info/INSTALLER"):
            path = prefix / name
            checksum = packed.get(path.parent.name)
            if checksum and path.is_file() and file_digest(path) != checksum:
                found.add(path.parent.name)
    return found
