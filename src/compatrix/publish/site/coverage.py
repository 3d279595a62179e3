"""What the rows were measured on, and what they therefore say nothing about."""

from collections.abc import Sequence
from dataclasses import dataclass

from compatrix.model.keys import ENV
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.site.cells import GPU, device_of
from compatrix.results.summary import version_order

_MACHINES = {
    "linux-64": "Linux on x86-64",
    "linux-aarch64": "Linux on Arm",
    "osx-64": "an Intel Mac",
    "osx-arm64": "an Arm Mac",
}


@dataclass(frozen=True)
class Coverage:
    """Two sentences that every page, table and picture carries."""

    measured: str
    not_measured: str


def coverage_of(rows: Sequence[Row]) -> Coverage:
    ran = [row for row in rows if row.execution and has_verdict(row)]
    stale = sum(bool(row.out_of_date) for row in rows)
    due = f" Results that are out of date are shown as not-run: {stale:,}." if stale else ""
    if not ran:
        return Coverage("Nothing has run.", due.strip())
    native: set[str] = set()
    emulated: set[str] = set()
    for row in ran:
        platforms = emulated if row.execution == "emulated" else native
        platforms.add(row.axes.get("platform", "an unknown platform"))
    on_gpu = any(row.route != ENV and device_of(row) == GPU for row in ran)

    places = [*sorted(native), *(f"{name} (emulated)" for name in sorted(emulated - native))]
    measured = f"Measured {_period(ran)} on {listed(places)}"
    pythons = {row.axes["python"] for row in ran if "python" in row.axes}
    if pythons:
        measured += f", with Python {listed(sorted(pythons, key=version_order))}"
    measured += ", on CPUs and a GPU." if on_gpu else ", on CPUs only."

    lacking = [] if on_gpu else ["a GPU"]
    absent = [platform for platform in _MACHINES if platform not in native]
    if {"osx-64", "osx-arm64"} <= set(absent):
        lacking.append("a Mac")
        absent = [platform for platform in absent if not platform.startswith("osx")]
    for platform in absent:
        lacking.append(_MACHINES[platform] + (" hardware" if platform in emulated else ""))
    return Coverage(measured, f"Nothing ran on {listed([*lacking, 'Windows'], 'or')}.{due}")


def has_verdict(row: Row) -> bool:
    return row.failed or row.outcome == Outcome.PASS


def listed(words: Sequence[str], joint: str = "and") -> str:
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joint} {words[-1]}"


def _period(rows: Sequence[Row]) -> str:
    days = {row.time[:10] for row in rows if row.time} or {"an unknown day"}
    if len(days) == 1:
        return f"on {min(days)}"
    return f"from {min(days)} to {max(days)}"
