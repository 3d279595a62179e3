"""Taking up an interrupted run, whose rows would otherwise all be in doubt."""

import datetime
import logging
import os
from pathlib import Path

from compatrix.model.matrix import Matrix
from compatrix.system.files import write_atomic
from compatrix.system.trees import tree_files

_log = logging.getLogger(__name__)
MARKER = "unfinished"
_MAX_AGE = datetime.timedelta(days=1)


def resumable_since(out: Path, matrix: Matrix) -> datetime.datetime | None:
    """When an interrupted run began, if no file of the project has changed since.

    Its rows then count as this run's own, even those whose record is not whole.
    """
    # Now, as making it later would look like a change to the project's folder.
    out.mkdir(parents=True, exist_ok=True)
    try:
        began = datetime.datetime.fromisoformat((out / MARKER).read_text())
        is_recent = datetime.datetime.now(datetime.UTC) - began < _MAX_AGE
        if is_recent and not _changed_since(matrix, began.timestamp()):
            return began
    except (OSError, ValueError, TypeError):
        pass
    return None


def begin(out: Path, since: datetime.datetime) -> None:
    write_atomic(out / MARKER, since.isoformat())


def finish(out: Path) -> None:
    (out / MARKER).unlink(missing_ok=True)


def _changed_since(matrix: Matrix, moment: float) -> bool:
    folders = {matrix.root}
    for case in matrix.cases:
        if not case.header.self_contained:
            folders.add(case.path if case.path.is_dir() else case.path.parent)
    for root in folders:
        for file in tree_files(root):
            # A folder's time shows that something was removed from it.
            if max(os.stat(file).st_ctime, os.stat(file.parent).st_mtime) > moment:
                _log.debug("the interrupted run is not taken up: %s may have changed", file)
                return True
    return False
