"""An old release is not bad if it only clashes with packages that came out long after it."""

import datetime
from collections.abc import Sequence

from packaging.version import Version

from compatrix.answers.grading import Grade
from compatrix.answers.session import Session
from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.sources.protocol import Refused

#: How long after a release its neighbours are taken. The project may need some that came later.
_DAYS_LATER = (180, 730, 1460)


def in_its_time(
    session: Session, cell: Cell, name: str, pythons: Sequence[str] = ()
) -> Cell | None:
    """The cell as of the first of some days after its release of `name` on which it solves.

    None if there is no such day, or if it changes nothing. `pythons` are tried before its own.
    """
    for day in _days(session, cell, name):
        for python in dict.fromkeys([*pythons, cell.axes["python"]]):
            earlier = cell.with_axes({"as-of": day, "python": python})
            try:
                then, now = session.solve(earlier), session.solve(cell)
            except (Refused, MachineError):
                # An index may give no dates, and another Python may be impossible to get here.
                continue
            return None if then.id == now.id else earlier
    return None


def second_chance(
    session: Session, first: Grade, name: str, pythons: Sequence[str] = ()
) -> Grade | None:
    """Its grade among the packages of its own time, if that is good."""
    cell = in_its_time(session, first.trial.cell, name, pythons)
    if cell is None:
        return None
    (second,) = session.grade([cell], first.standard, keep_going=True)
    return second if second.is_good else None


def _days(session: Session, cell: Cell, name: str) -> list[str]:
    version = Version(cell.axes[name])
    dates = []
    for release in session.releases(cell, name):
        if release.published and Version(release.version.public) == version:
            dates.append(release.published.date())
    if not dates:
        return []
    today = cell.axes.get("as-of") or session.matrix.as_of or str(datetime.date.today())
    days = [str(min(dates) + datetime.timedelta(later)) for later in _DAYS_LATER]
    return [day for day in days if day < today]
