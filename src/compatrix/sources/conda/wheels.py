"""Wheels from PyPI on top of a conda lock, for what the channels lack."""

import re
from collections.abc import Iterator, Sequence

from compatrix.model.cell import Cell
from compatrix.model.patch import parse_version
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.source import PyPI
from compatrix.sources.pypi.stand_ins import empty_wheel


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


def _stand_ins(lock: Lock) -> Iterator[Artifact]:
    for artifact in lock.of_origin("conda"):
        if not artifact.name.startswith(("_", "conda-")):
            version = str(parse_version(artifact.version) or 0)
            url = empty_wheel(artifact.name, version).as_uri()
            yield Artifact(artifact.name, version, (), url=url)
