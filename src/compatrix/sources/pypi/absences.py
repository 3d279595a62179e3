"""Whether a release that uv could not find is really absent.

uv reads a proxy's login page as an index that has nothing, and leaves out a file with no date.
It then reports a conflict, or steps back to an older release, with no word of why.
"""

import re

from compatrix.errors import MachineError
from compatrix.model.axes import cutoff
from compatrix.sources.pypi.index import Index, by_version
from compatrix.system.redact import without_credentials


def confirm_absence(index: Index, name: str, as_of: str | None, log: str = "") -> None:
    """Raise MachineError if the index is why uv found no fitting release. `log` is uv's."""
    files = index.files(name)
    if as_of:
        require_dates(index, name, log)
        files = [file for file in files if file.published and file.published <= cutoff(as_of)]
    _require_visible(index, name, log)
    word = re.escape(name)
    if files and re.search(rf"no versions of {word} |(?<![\w.-]){word} was not found in", log):
        raise MachineError(f"the index lists {name}, but did not when uv asked", log)


def require_dates(index: Index, name: str, log: str = "") -> None:
    """Raise MachineError if `as-of` cannot tell whether a release of this package was out."""
    for version, files in by_version(index.files(name)).items():
        # A labelled build, such as +cpu, matters only to a cell that names it.
        if version.local and str(version) not in log:
            continue
        if all(file.index and not file.published for file in files):
            raise MachineError(
                f"as-of needs upload dates, and {without_credentials(files[0].index)} "
                f"gives none for {name} {version}",
                log,
            )


def _require_visible(index: Index, name: str, log: str) -> None:
    """By default uv reads only the first index that has a package."""
    if not re.search(rf"`{re.escape(name)}` was found on .*subsequent index", log):
        return
    files = []
    for file in index.files(name):
        if file.index:
            files.append(file)
    if not files or files[0].index in index.settings.stated:
        # The user's own file sends it there, so that is what the cell has.
        return
    seen = {file.version for file in files}
    for table in index.settings.indexes:
        if any(file.version not in seen for file in index.files_on(table, name)):
            cause = (
                f"{files[0].index} hides the releases of {name} on {table['url']}; "
                "set UV_INDEX_STRATEGY=unsafe-best-match if you trust both"
            )
            raise MachineError(without_credentials(cause), log)
