"""The releases that a search can choose from."""

from collections.abc import Sequence

from compatrix.answers.session import Session
from compatrix.envs.versions import in_range
from compatrix.errors import InputError
from compatrix.model.axes import Range, exact
from compatrix.model.cell import Cell
from compatrix.sources.protocol import Release
from compatrix.sources.unknown import package_hint


def every_release(session: Session, cell: Cell, name: str) -> Sequence[Release]:
    releases = session.releases(cell, name)
    if not releases:
        raise InputError(f"the index has no package named {name!r}; {package_hint(name)}")
    return releases


def releases_in(session: Session, cell: Cell, name: str, specifier: str = "") -> list[str]:
    """Final releases that were not yanked, oldest first, as exact axis values."""
    as_of = cell.axes.get("as-of", session.matrix.as_of)
    return in_range(every_release(session, cell, name), Range(specifier, "release"), as_of)


def spellings(session: Session, cell: Cell, name: str) -> dict[str, str]:
    """Each exact axis value as the index spells it: 1.12.0 may be published as 1.12."""
    return {exact(r.version.public): r.version.public for r in every_release(session, cell, name)}
