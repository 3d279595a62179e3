"""Two sentences that every page, table and picture carries: what ran, and what did not."""

from collections.abc import Collection

from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.words import listed
from compatrix.publish.findings import Findings
from compatrix.publish.site.sums import GPU, Tallies
from compatrix.publish.words import OUT_OF_DATE
from compatrix.results.summary import version_order

_MACHINES = {
    "linux-64": "Linux on x86-64",
    "linux-aarch64": "Linux on Arm",
    "osx-64": "an Intel Mac",
    "osx-arm64": "an Arm Mac",
}
_RAN = (Outcome.PASS, *FAILURES)


def coverage(findings: Findings, tallies: Tallies, days: Collection[str]) -> tuple[str, str]:
    native, emulated, pythons, devices = set[str](), set[str](), set[str](), set[str | None]()
    for place, counts in tallies.items():
        used = {tally.device for tally in counts if tally.outcome in _RAN}
        if used and place.execution:
            devices |= used
            platforms = emulated if place.emulated else native
            platforms.add(place.axes.get("platform", "an unknown platform"))
            pythons.add(place.axes.get("python", ""))
    stale = sum(one.count for one in findings.wholes if one.kind.word == OUT_OF_DATE)
    due = f" Results that are out of date are shown as not-run: {stale:,}." if stale else ""
    if not devices:
        return "Nothing has run.", due.strip()

    places = sorted(native) + [f"{name} (emulated)" for name in sorted(emulated - native)]
    measured = f"Measured {_period(sorted(filter(None, days)))} on {listed(places, limit=None)}"
    if any(pythons):
        versions = sorted(filter(None, pythons), key=version_order)
        measured += f", with Python {listed(versions, limit=None)}"
    measured += ", on CPUs and a GPU." if GPU in devices else ", on CPUs only."

    lacking = [] if GPU in devices else ["a GPU"]
    absent = [platform for platform in _MACHINES if platform not in native]
    if {"osx-64", "osx-arm64"} <= set(absent):
        lacking.append("a Mac")
        absent = [platform for platform in absent if not platform.startswith("osx")]
    for platform in absent:
        lacking.append(_MACHINES[platform] + (" hardware" if platform in emulated else ""))
    return measured, f"Nothing ran on {listed([*lacking, 'Windows'], joint='or')}.{due}"


def _period(days: list[str]) -> str:
    if not days:
        return "on an unknown day"
    if len(days) == 1:
        return f"on {days[0]}"
    return f"from {days[0]} to {days[-1]}"
