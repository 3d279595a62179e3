"""What the recorded rows of one check give reason to expect with other versions."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from compatrix.model import axes
from compatrix.model.causes import cause_signature
from compatrix.model.keys import ENV
from compatrix.model.row import Row
from compatrix.results.dependence import Versions, Way, deciding, differences, nearest, tried_in
from compatrix.results.facts import Facts

SETTING = ("python", "platform")
#: Nearly every route needs these. Unless a matrix chose their versions, they hide no failure.
_HELPERS = {"numpy", "setuptools"}


@dataclass(frozen=True)
class Seen:
    """A row, and its versions of the packages that matter to its check."""

    versions: Versions
    row: Row

    def gaps(self, own: Versions) -> list[str]:
        return [name for name, version in self.versions.items() if own.get(name) != version]


def comparable(version: str) -> str:
    """1.12 and 1.12.0+cpu are one release."""
    return axes.exact(version.partition("+")[0])


class Record:
    """Every row of one check, seen through the packages that its matrix chose or varied."""

    def __init__(
        self, rows: Sequence[Row], needs: Collection[str] | None, chosen: Collection[str] = ()
    ) -> None:
        """`needs` is None if unknown. `chosen` names the packages that matter, if not all axes."""
        self._needs = needs
        self.names = set(chosen)
        if not chosen:
            for row in rows:
                self.names.update(filter(axes.is_package, row.axes))
        if not self.names or any("as-of" in row.axes for row in rows):
            self.names = set()
            for row in rows:
                self.names.update(row.packages)
        self._incidental = _HELPERS - self.names
        self.names.update(needs or ())
        if rows[0].route == ENV:
            # An import that fails is a clash with whatever else is there, most often numpy.
            self._incidental = set()
            self.names.add("numpy")
        self._good = self._distinct(row for row in rows if not row.failed)
        self._bad = self._distinct(row for row in rows if row.failed)

    def passes(self, own: Versions) -> bool:
        for seen in self._good:
            if all(name not in own and self._is_spare(name) for name in seen.gaps(own)):
                return True
        return False

    def failure(self, own: Versions) -> Seen | None:
        """The closest failure that the rows give reason to expect here."""
        passes = self.passes(own)
        for seen in sorted(self._bad, key=lambda one: len(one.gaps(own))):
            gaps = seen.gaps(own)
            if gaps and passes:
                return None
            shared = seen.versions.keys() - gaps - set(SETTING)
            if shared and (not gaps or self._holds_despite(gaps, seen, own)):
                return seen
        return None

    def nearest_pass(self, own: Versions, facts: Facts) -> Way[Seen] | None:
        """The nearest versions with which it passed, among those that the facts do not rule out."""
        ways = []
        for seen in self._good:
            chosen = {name: seen.row.packages.get(name, "") for name in seen.row.axes}
            if not facts.refusal(chosen):
                changes = {name: seen.versions[name] for name in self._way_to(seen, own)}
                ways.append(Way(changes, bool(seen.row.lifted), seen))
        start = {name: own.get(name, "") for name in (*self.names, *SETTING)}
        tried = tried_in([start, *(seen.versions for seen in (*self._good, *self._bad))])
        return next(iter(nearest(start, ways, tried)), None)

    def _way_to(self, seen: Seen, own: Versions) -> list[str]:
        """The packages that have to change to get from `own` to a recorded pass."""
        names = []
        for name in seen.gaps(own):
            if name not in own and self._is_spare(name):
                continue
            # A helper is part of the way out only where no failure shares its version.
            if name in self._incidental and _values(self._good, name) & _values(self._bad, name):
                continue
            names.append(name)
        return names

    def _distinct(self, rows: Iterable[Row]) -> list[Seen]:
        found = {}
        for row in rows:
            names = sorted(self.names.intersection(row.packages))
            versions = {name: comparable(row.packages[name]) for name in names}
            versions |= {name: row.axes.get(name, "") for name in SETTING}
            found[tuple(versions.items())] = Seen(versions, row)
        return list(found.values())

    def _is_spare(self, name: str) -> bool:
        return self._needs is not None and name not in self._needs

    def _holds_despite(self, gaps: Sequence[str], failure: Seen, own: Versions) -> bool:
        """Only a package that was seen not to matter may differ."""
        decisive = deciding([failure.versions], [good.versions for good in self._good])
        alike = []
        for other in self._bad:
            same_cause = cause_signature(other.row.cause) == cause_signature(failure.row.cause)
            if same_cause and not decisive & differences(other.versions, failure.versions):
                alike.append(other)
        for name in gaps:
            varied = len(_values(alike, name)) > 1
            if name in own:
                excused = varied or name in SETTING
            else:
                excused = self._is_spare(name) or (varied and self._needs is None)
            if name in decisive or not (excused or name in self._incidental):
                return False
        return True


def _values(group: Iterable[Seen], name: str) -> set[str]:
    return {seen.versions.get(name, "") for seen in group}
