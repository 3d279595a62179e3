"""The cells that declared pins forbid, and how they fared."""

from collections import defaultdict
from collections.abc import Sequence

from compatrix.model.outcome import FAILURES
from compatrix.publish.findings import Finding, Findings, Place, union
from compatrix.publish.site.data import Json
from compatrix.results.dependence import differences, tried_in
from compatrix.results.summary import version_order


def lifted_cells(findings: Findings, wholes: Sequence[Finding]) -> list[Json]:
    """Each `works`, is `no-worse` than the cells that the pins allow, or is `worse`."""
    cells: dict[str, list[Place]] = defaultdict(list)
    for place in findings.places:
        if place.lifted:
            cells[place.cell].append(place)
    if not cells:
        return []
    allowed = union(place.bit for place in findings.places if not place.lifted)
    passing = union(check.passed for check in findings.checks.values() if check.case)
    failing = worse = 0
    for finding in wholes:
        if finding.kind.outcome in FAILURES:
            failing |= finding.places
            worse |= union(places for places in finding.checks.values() if not places & allowed)
    installed = list(findings.places_in(allowed & passing))
    told = []
    for cell in sorted(cells, key=version_order):
        places = cells[cell]
        own = union(place.bit for place in places)
        fate = "no-worse" if own & failing else "works"
        if own & worse or not own & passing:
            fate = "worse"
        pins = [_pin(places[0], name, installed) for name in places[0].lifted]
        told.append({"cell": cell, "fate": fate, "pins": pins})
    return told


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
