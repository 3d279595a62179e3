"""The metadata that wheels leave in site-packages."""

import base64
import csv
import email
import email.policy
import functools
import hashlib
import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement

from compatrix.model.names import package_name
from compatrix.model.row import LIFTED_PIN
from compatrix.sources.lock import Lock
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import InstalledFile
from compatrix.system.files import write_atomic

#: Writes METADATA back as it was read: in UTF-8, and with no line folded.
_VERBATIM = email.policy.default.clone(utf8=True, refold_source="none", max_line_length=0)
#: The lines of a RECORD for files outside site-packages.
_OUTSIDE = re.compile(r"(?m)^\.\./.*\n?")


def folders(site_packages: Path) -> dict[str, Path]:
    """Each distribution's .dist-info folder, by its normalised name."""
    return {package_name(p.name.partition("-")[0]): p for p in site_packages.glob("*.dist-info")}


def requirements(metadata: str) -> list[str]:
    """The Requires-Dist lines of a METADATA file."""
    fields, _ = parse_email(metadata)
    return [" ".join(text.split()) for text in fields.get("requires_dist", [])]


def dependencies(metadata: str) -> list[Dependency]:
    parsed = []
    for text in requirements(metadata):
        try:
            parsed.append(Dependency.from_pep508(text))
        except InvalidRequirement:
            # Old wheels have clauses such as `>=1.0.*`, which installers read without the star.
            parsed.append(Dependency.from_pep508(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", text)))
    return parsed


def declared_in(folder: Path) -> list[Dependency]:
    """What the distribution in a .dist-info folder depends on."""
    return dependencies((folder / "METADATA").read_text(encoding="utf-8"))


def recorded(folder: Path) -> list[InstalledFile]:
    """The files that RECORD lists.

    importlib.metadata will not do: from Python 3.12 it leaves out the files that are missing,
    and those are what shows a damaged environment.
    """
    text = (folder / "RECORD").read_text(encoding="utf-8")
    # Only a script differs between environments, as it names its Python. torch has 12,000 others.
    scripts = "".join(_OUTSIDE.findall(text))
    return [*_parse_record(scripts), *_parse_record(_OUTSIDE.sub("", text))]


@functools.lru_cache(maxsize=256)
def _parse_record(text: str) -> tuple[InstalledFile, ...]:
    files = []
    for row in csv.reader(io.StringIO(text)):
        if len(row) != 3:
            continue
        path, checksum, size = row
        sha256 = ""
        if checksum.startswith("sha256="):
            sha256 = base64.urlsafe_b64decode(checksum.removeprefix("sha256=") + "==").hex()
        files.append(InstalledFile(path, int(size) if size.isdigit() else None, sha256))
    return tuple(files)


def lifted_lines(folder: Path, requires: Sequence[str], lock: Lock) -> str:
    """For the log, before `declare`: the pins of a distribution that these requirements lack."""
    name, _, version = folder.stem.partition("-")
    kept = set(map(Dependency.from_pep508, requires))
    lines = []
    for pin in declared_in(folder):
        if pin not in kept and _is_in_force(pin, kept, lock):
            lines.append(f"{LIFTED_PIN}{package_name(name)} {version} requires {pin.as_pep508()}\n")
    return "".join(lines)


def _is_in_force(pin: Dependency, others: Collection[Dependency], lock: Lock) -> bool:
    """A lock does not say which extras were asked for, so one counts if all of it is there."""
    if pin.applies(lock.platform, lock.python):
        return True
    for extra in re.findall(r'extra == "(.*?)"', pin.marker):
        names = set()
        for other in others:
            if "extra" in other.marker and other.applies(lock.platform, lock.python, extra):
                names.add(other.name)
        if pin.applies(lock.platform, lock.python, extra) and names <= lock.by_name.keys():
            return True
    return False


def declare(folder: Path, requires: Sequence[str]) -> None:
    """Make an installed distribution declare these requirements, so that `pip check` agrees."""
    text = (folder / "METADATA").read_text(encoding="utf-8")
    message = email.message_from_string(text, policy=_VERBATIM)
    del message["Requires-Dist"]
    for requirement in requires:
        message["Requires-Dist"] = requirement
    data = message.as_string().encode()
    # Installed files are hard links into a cache, so they are replaced and never edited.
    write_atomic(folder / "METADATA", data)
    record = folder / "RECORD"
    if not record.exists():
        return
    checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    name = f"{folder.name}/METADATA,"
    entries = []
    for entry in record.read_text(encoding="utf-8").splitlines():
        entries.append(f"{name}sha256={checksum},{len(data)}" if entry.startswith(name) else entry)
    write_atomic(record, "\n".join(entries) + "\n")


def lift_pins(site_packages: Path, lock: Lock) -> str:
    """Drop every installed pin that forbids a relaxed package. Returns lines for the log."""

    def lifted(pin: Dependency) -> Dependency:
        version = lock.versions.get(pin.name) if pin.name in lock.relaxed else None
        if version and not pin.specifier.contains(version, prereleases=True):
            return replace(pin, text=pin.name)
        return pin

    log = ""
    for folder, requires in _changed_by(lifted, site_packages):
        log += lifted_lines(folder, requires, lock)
        declare(folder, requires)
    return log


def redirect(site_packages: Path, old: str, new: str) -> None:
    """Make every installed distribution that requires `old` require `new` in its place."""

    def renamed(need: Dependency) -> Dependency:
        if need.name == old:
            return replace(need, text=new + need.text.removeprefix(old))
        return need

    for folder, requires in _changed_by(renamed, site_packages):
        declare(folder, requires)


def _changed_by(
    change: Callable[[Dependency], Dependency], site_packages: Path
) -> Iterator[tuple[Path, list[str]]]:
    """Each .dist-info folder whose requirements it would change, and what they would be."""
    for folder in folders(site_packages).values():
        before = declared_in(folder)
        after = [change(dependency) for dependency in before]
        if after != before:
            yield folder, [dependency.as_pep508() for dependency in after]
