"""Wheels from PyPI on top of a conda lock, for what the channels lack."""

import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement

from compatrix.model.cell import Cell
from compatrix.model.markers import facts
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
    optional = []
    for dependency in distinfo.dependencies(index.metadata(wheel)):
        if not dependency.applies(lock.platform, lock.python):
            optional.append(dependency)
    wanted, needs = sorted(map(package_name, requirement.extras)), []
    for extra in wanted:
        known = {**facts(lock.platform, lock.python), "extra": extra}
        for dependency in optional:
            need = Requirement(dependency.as_pep508())
            if not need.marker or not need.marker.evaluate(known):
                continue
            if need.name == name:
                # One extra may bring others.
                wanted += sorted(set(map(package_name, need.extras)) - set(wanted))
            else:
                need.marker = None
                needs.append(str(need))
    return needs


def _stand_ins(lock: Lock) -> Iterator[Artifact]:
    for artifact in lock.of_origin("conda"):
        if not artifact.name.startswith(("_", "conda-")):
            version = str(parse_version(artifact.version) or 0)
            url = empty_wheel(artifact.name, version).as_uri()
            yield Artifact(artifact.name, version, (), url=url)
