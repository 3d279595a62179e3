"""Wheels from PyPI on top of a conda lock, for what the channels lack."""

import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement

from compatrix.model.cell import Cell
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.model.patch import parse_version
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.source import PyPI
from compatrix.sources.pypi.stand_ins import empty_wheel
from compatrix.sources.pypi.tags import wheel_for


def on_top(pypi: PyPI, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
    """uv sees each conda package as an empty wheel, which it can depend on but not replace."""
    wheels = lock.of_origin("pypi")
    base = Lock("pypi", lock.platform, lock.python, "default", (*_stand_ins(lock), *wheels))
    try:
        more = pypi.add(cell.with_axes({"source": "pypi", "cuda": "default"}), base, needs)
    except Refused as refused:
        cause = re.sub(r" @ file:\S+/[^/-]+-([^/-]+)-py3-none-any\.whl", r"==\1", refused.cause)
        raise Refused(refused.outcome, cause, refused.log, refused.stage) from None
    return lock.joined(more, more.beyond(base))


def extras(index: Index, lock: Lock, requirement: Requirement) -> list[str]:
    """What `name[extra]` adds. conda has no extras, so PyPI's metadata for that version says."""
    name = package_name(requirement.name)
    version = parse_version(lock.versions[name])
    files = [file for file in index.files(name) if file.version == version]
    wheel = wheel_for(files, lock.platform, lock.python)
    if not wheel:
        raise Refused(Outcome.UNAVAILABLE, f"no wheel says what {requirement} needs")
    wanted = {package_name(extra) for extra in requirement.extras}
    needs = []
    for text in distinfo.requirements(index.metadata(wheel)):
        named = re.search(r"""extra\s*==\s*["']([^"']+)["']""", text)
        if named and package_name(named[1]) in wanted:
            needs.append(text.replace(named[0], "python_version >= '3'"))
    return needs


def _stand_ins(lock: Lock) -> Iterator[Artifact]:
    for artifact in lock.of_origin("conda"):
        if not artifact.name.startswith(("_", "conda-")):
            version = str(parse_version(artifact.version) or 0)
            url = empty_wheel(artifact.name, version).as_uri()
            yield Artifact(artifact.name, version, (), url=url)
