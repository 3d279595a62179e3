"""The metadata that wheels leave in site-packages."""

import base64
import csv
import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement

from compatrix.model.names import package_name
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import InstalledFile
from compatrix.system.files import write_atomic

_REQUIRES = re.compile(r"(?mi)^Requires-Dist:[ \t]*(.*(?:\n[ \t].*)*)\n")


def folders(site_packages: Path) -> dict[str, Path]:
    """Each distribution's .dist-info folder, by its normalised name."""
    return {package_name(p.name.partition("-")[0]): p for p in site_packages.glob("*.dist-info")}


def requirements(metadata: str) -> list[str]:
    """The Requires-Dist lines of a METADATA file."""
    head = metadata.replace("\r\n", "\n").partition("\n\n")[0] + "\n"
    return [" ".join(text.split()) for text in _REQUIRES.findall(head)]


def dependencies(metadata: str) -> list[Dependency]:
    parsed = []
    for text in requirements(metadata):
        try:
            parsed.append(Dependency.from_pep508(text))
        except InvalidRequirement:
            # Old wheels have clauses such as `>=1.0.*`, which installers read without the star.
            parsed.append(Dependency.from_pep508(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", text)))
    return parsed


def recorded(folder: Path) -> list[InstalledFile]:
    rows = csv.reader(io.StringIO((folder / "RECORD").read_text(encoding="utf-8")))
    files = []
    for path, checksum, size in (row for row in rows if len(row) == 3):
        algorithm, _, value = checksum.partition("=")
        sha256 = base64.urlsafe_b64decode(value + "==").hex() if algorithm == "sha256" else ""
        files.append(InstalledFile(path, int(size) if size.isdigit() else None, sha256))
    return files


def declare(folder: Path, requires: Sequence[str]) -> None:
    """Make an installed distribution declare these requirements, so that `pip check` agrees."""
    head, gap, body = (folder / "METADATA").read_text(encoding="utf-8").partition("\n\n")
    head = _REQUIRES.sub("", head.rstrip("\n") + "\n")
    lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    data = (head + lines + gap[1:] + body).encode()
    # Installed files are hard links into a cache, so they are replaced and never edited.
    write_atomic(folder / "METADATA", data)
    if (record := folder / "RECORD").exists():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        name = f"{folder.name}/METADATA,"
        entries = [
            f"{name}sha256={checksum},{len(data)}" if entry.startswith(name) else entry
            for entry in record.read_text(encoding="utf-8").splitlines()
        ]
        write_atomic(record, "\n".join(entries) + "\n")


def lift_pins(site_packages: Path, versions: Mapping[str, str]) -> None:
    """Drop every installed pin that forbids one of these versions."""
    for folder in folders(site_packages).values():
        before = dependencies((folder / "METADATA").read_text(encoding="utf-8"))
        after = [
            replace(d, text=d.name)
            if d.name in versions and not d.specifier.contains(versions[d.name], prereleases=True)
            else d
            for d in before
        ]
        if after != before:
            declare(folder, [dependency.as_pep508() for dependency in after])
