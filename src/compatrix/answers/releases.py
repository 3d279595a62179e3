"""The releases that a search can choose from."""

from collections.abc import Sequence

from packaging.version import Version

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
    """Final releases that were not yanked, oldest first.

    They are as the index spells them. 1.12.0 may be 1.12 there, so an axis needs `exact`.
    """
    releases = every_release(session, cell, name)
    spelt = {exact(release.version.public): release.version.public for release in releases}
    as_of = cell.axes.get("as-of", session.matrix.as_of)
    return [spelt[value] for value in in_range(releases, Range(specifier, "release"), as_of)]


def public(version: str) -> Version:
    """Without a local label such as `+cpu`."""
    return Version(Version(version).public)
