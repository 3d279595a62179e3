"""The cells that declared pins forbid, and how they fared."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from packaging.requirements import InvalidRequirement, Requirement

from compatrix.model.keys import ENV
from compatrix.model.outcome import FAILURES
from compatrix.model.patch import parse_version
from compatrix.model.row import LIFTED_PIN, Row
from compatrix.publish.findings import Findings, Place, union
from compatrix.publish.words import without_label
from compatrix.results.dependence import differences, tried_in
from compatrix.results.summary import version_order

#: A package, its version, and a requirement that it declares.
Pin = tuple[str, str, Requirement]
_LIFTED = re.compile(rf"^{LIFTED_PIN}(\S+) (\S+) requires (.+)", re.MULTILINE)


def pins_in(rows: Iterable[Row]) -> Iterator[Pin]:
    """Those that were lifted when their cell was installed."""
    for row in rows:
        for name, version, text in _LIFTED.findall(row.log) if row.route == ENV else ():
            with contextlib.suppress(InvalidRequirement):
                yield name, without_label(version), Requirement(text)


def lifted_cells(findings: Findings, declared: Collection[Pin]) -> list[dict[str, object]]:
    """Each `works`, is `no-worse` than the cells that the pins allow, `worse`, or `unknown`."""
    cells: dict[str, list[Place]] = defaultdict(list)
    for place in findings.places:
        if place.lifted:
            cells[place.cell].append(place)
    if not cells:
        return []
    allowed = union(place.bit for place in findings.places if not place.lifted)
    passing = union(one.passed for one in findings.checks.values() if one.case and not one.measures)
    disagreeing = {row.cell for row in findings.agreement.disagreeing()}
    failing = worse = 0
    for finding in findings.wholes:
        if finding.kind.outcome in FAILURES:
            failing |= finding.places
            worse |= union(places for places in finding.checks.values() if not places & allowed)
    installed = findings.places_in(allowed & passing)
    told: list[dict[str, object]] = []
    for cell in sorted(cells, key=version_order):
        places = cells[cell]
        own = union(place.bit for place in places)
        if own & worse or (own & failing and not own & passing):
            fate = "worse"
        elif not own & passing or cell in disagreeing:
            fate = "unknown"
        else:
            fate = "no-worse" if own & failing else "works"
        pins = _broken(places[0], declared)
        pins += [_pin(places[0], name, installed) for name in places[0].lifted]
        told.append({"cell": cell, "fate": fate, "pins": pins})
    return told


def _broken(place: Place, declared: Collection[Pin]) -> list[str]:
    """From any cell's log, since a cell whose packages were all seen before is not installed."""
    texts = []
    for name, version, pin in declared:
        had = parse_version(place.packages.get(pin.name, ""))
        is_here = without_label(place.packages.get(name, "")) == version
        if had and is_here and not pin.specifier.contains(had, prereleases=True):
            texts.append(f"{name} {version} requires {pin}.")
    return sorted(texts)


def _pin(place: Place, name: str, installed: Sequence[Place]) -> str:
    """What the rows show of the pin: the versions that it forbade and let through."""
    version = place.version_of(name)
    if version is None:
        return f"The patch {name} lifted a pin."
    beside = [other.axes for other in installed if differences(other.axes, place.axes) == {name}]
    text = f"The pin on {name} forbids {version}."
    allowed = tried_in(beside).get(name)
    return (
        f"{text} Of the versions tried here, it allows {', '.join(allowed)}." if allowed else text
    )
