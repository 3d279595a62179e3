"""On which packages a failure depends, and the nearest versions without it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from compatrix.results.summary import version_order

#: A value for each package or other axis.
Versions = Mapping[str, str]
#: For each of those, the values that were tried, in order.
Tried = Mapping[str, Sequence[str]]
#: What a maker is called where it stands beside the axes.
MAKER = "made with"

Target = TypeVar("Target")


def tried_in(every: Iterable[Versions]) -> dict[str, list[str]]:
    values: dict[str, set[str]] = defaultdict(set)
    for versions in every:
        for name, value in versions.items():
            values[name].add(value)
    return {name: sorted(own, key=version_order) for name, own in values.items()}


def differences(one: Versions, other: Versions) -> frozenset[str]:
    return frozenset(name for name, _ in one.items() ^ other.items())


def deciding(bad: Sequence[Versions], spared: Sequence[Versions]) -> set[str]:
    """The names in the smallest changes that lead from a failure to versions without it."""
    names = {name for versions in (*bad, *spared) for name in versions}
    failing = {frozenset(versions.items()) for versions in bad}
    spared = [versions for versions in spared if frozenset(versions.items()) not in failing]
    found: set[str] = set()
    for name in names:
        others = sorted(names - {name})
        if _by_values(bad, others).keys() & _by_values(spared, others).keys():
            found.add(name)
    # What no single name tells apart takes several at once.
    known = sorted(found)
    alike = _by_values(spared, known)
    for versions in bad:
        cures = {differences(versions, one) for one in alike.get(_values(versions, known), ())}
        for cure in cures:
            if not any(other < cure for other in cures):
                found |= cure
        if cures:
            known = sorted(found)
            alike = _by_values(spared, known)
    return found


def _values(versions: Versions, names: Sequence[str]) -> tuple[str | None, ...]:
    return tuple(map(versions.get, names))


def _by_values(every: Iterable[Versions], names: Sequence[str]) -> dict[object, list[Versions]]:
    groups: dict[object, list[Versions]] = defaultdict(list)
    for versions in every:
        groups[_values(versions, names)].append(versions)
    return groups


def in_ranges(values: Iterable[str], tried: Sequence[str]) -> str:
    """As in `1.16.3, 1.18.1 to 1.22.1`. A range holds every value that was tried within it."""
    texts = []
    for is_meant, group in itertools.groupby(tried, key=set(values).__contains__):
        run = list(group)
        if not is_meant:
            continue
        # Only versions have something in between: `linux-64 to osx-64` would mean nothing.
        if len(run) > 2 and all(value[:1].isdigit() for value in run):
            texts.append(f"{run[0]} to {run[-1]}")
        else:
            texts += run
    return ", ".join(texts)


def phrases(bad: Sequence[Versions], names: Sequence[str], tried: Tried) -> list[str]:
    """Such as `onnx 1.18.0 with onnxruntime 1.18.1 to 1.22.1`. Together they cover just `bad`."""
    first, *rest = names
    by_value: dict[str, list[Versions]] = defaultdict(list)
    for versions in bad:
        by_value[versions[first]].append(versions)
    if not rest:
        return [f"{first} {in_ranges(by_value, tried[first])}"]
    by_ending: dict[str, list[str]] = defaultdict(list)
    for value in sorted(by_value, key=version_order):
        for ending in phrases(by_value[value], rest, tried):
            by_ending[ending].append(value)
    joint = ", " if rest[0] == MAKER else " with "
    texts = []
    for ending, values in by_ending.items():
        texts.append(f"{first} {in_ranges(values, tried[first])}{joint}{ending}")
    return texts


@dataclass(frozen=True)
class Way(Generic[Target]):
    """From a failure to a pass of the same check."""

    #: The new value of each name that has to change.
    changes: Versions
    #: Whether declared pins forbid where it leads.
    lifted: bool
    target: Target

    @property
    def cost(self) -> tuple[bool, int, bool]:
        return "platform" in self.changes, len(self.changes), self.lifted


def nearest(start: Versions, ways: Sequence[Way[Target]], tried: Tried) -> list[Way[Target]]:
    """Of the simplest ways, the shortest up and down each axis. The best comes first."""
    least = min((way.cost for way in ways), default=None)
    ranked = []
    for way in ways:
        if way.cost != least:
            continue
        steps = {}
        for name, value in way.changes.items():
            steps[name] = tried[name].index(value) - tried[name].index(start.get(name, ""))
        direction = frozenset((name, step > 0) for name, step in steps.items())
        # Another torch is gigabytes, and takes everything that was built for it along.
        # Of two that are as near, the newer wins.
        rank = "torch" in steps, sum(map(abs, steps.values())), -sum(steps.values())
        ranked.append((rank, direction, way))
    best: dict[object, Way[Target]] = {}
    for _, direction, way in sorted(ranked, key=lambda entry: entry[0]):
        best.setdefault(direction, way)
    return list(best.values())
