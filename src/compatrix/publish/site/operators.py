"""Since when each operator works: for each route, maker, opset and type."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from compatrix.model.axes import is_package
from compatrix.model.keys import case_of, item_of
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.publish.findings import Check, Findings, union
from compatrix.results.dependence import MAKER, in_ranges
from compatrix.results.operators import SIGNATURES, operator_of, types_of
from compatrix.results.summary import route_order, version_order
from compatrix.routes import registry


class Operators:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        #: For each axis, the places that have each of its values.
        self._having: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._makers = findings.places_by(lambda place: place.maker)
        #: For each check, where its numbers are wrong, and where its test is disputed.
        self._wrong: dict[tuple[Check, bool], int] = defaultdict(int)
        self._unsupported: dict[Check, int] = defaultdict(int)
        for place in findings.places:
            for axis, value in place.axes.items():
                self._having[axis][value] |= place.bit
        for finding in findings.wholes:
            for check, places in finding.checks.items():
                if finding.kind.subject:
                    self._wrong[check, finding.kind.disputed] |= places
                elif finding.kind.outcome == Outcome.UNSUPPORTED:
                    self._unsupported[check] |= places
        self._since = functools.cache(self._since_when)
        self._values = functools.cache(self._values_in)

    def all(self) -> dict[str, list[dict[str, Any]]]:
        """For each operator, a section for each route and axis."""
        checks: dict[str, dict[str, list[Check]]] = defaultdict(lambda: defaultdict(list))
        for check in map(self._findings.checks.__getitem__, sorted(self._findings.checks)):
            operator = operator_of(check.case)
            if operator:
                checks[operator][check.route].append(check)
        operators = {}
        for operator, by_route in checks.items():
            sections = []
            for route in sorted(by_route, key=route_order):
                for axis in self._sides(route, by_route[route]):
                    sections.append(self._section(route, axis, by_route[route]))
            # Those that tell opsets apart answer most questions.
            sections.sort(key=lambda one: not any(line[1] for line in one["lines"]))
            operators[operator] = sections
        return operators

    def _sides(self, route: str, checks: Sequence[Check]) -> list[str]:
        """ONNX Runtime's verdict says nothing of the OpenVINO beside it."""
        present = union(check.present for check in checks)
        named = [axis for axis in self._having if axis != MAKER and self._values(axis, present)]
        packages = list(filter(is_package, named))
        declared = registry.by_name().get(route)
        needs = set(map(requirement_name, declared.needs)) if declared else set()
        varying = [axis for axis in named if len(self._having[axis]) > 1]
        return [axis for axis in packages if axis in needs] or varying or packages or named[:1]

    def _section(self, route: str, axis: str, checks: Sequence[Check]) -> dict[str, Any]:
        groups: dict[tuple[str, tuple[str, ...]], list[Check]] = defaultdict(list)
        for check in checks:
            opset = ""
            if case_of(check.case) == SIGNATURES:
                opset = item_of(check.case).partition("/")[2].partition("/")[0]
            types = types_of(check.case, check.options)
            groups[opset.replace("opset", "opset "), types].append(check)
        lines: dict[tuple[str, str, str, str], list[tuple[str, ...]]] = defaultdict(list)
        for (opset, types), own in groups.items():
            present = union(check.present for check in own)
            lacking = union(check.present & ~check.passed for check in own)
            failing = union(check.ran & ~check.passed for check in own)
            unsupported = union(self._unsupported.get(check, 0) for check in own)
            for maker, made in self._makers.items():
                if self._values(axis, present & made):
                    sets = [places & made for places in (present, lacking, failing, unsupported)]
                    since = self._since(axis, *sets)
                    lines[maker, opset, *since].append(types)
        ordered = sorted(lines, key=lambda line: [*map(version_order, line)])
        section: dict[str, Any] = {
            "route": route,
            "axis": axis,
            "lines": [[*one, lines[one]] for one in ordered],
        }
        tried = self._values(axis, union(check.present for check in checks))
        for name, is_disputed in (("wrong", False), ("disputed", True)):
            places = union(self._wrong.get((check, is_disputed), 0) for check in checks)
            section[name] = in_ranges(self._values(axis, places), tried)
        return section

    def _values_in(self, axis: str, places: int) -> list[str]:
        found = [value for value, having in self._having[axis].items() if having & places]
        return sorted(found, key=version_order)

    def _since_when(
        self, axis: str, present: int, lacking: int, failing: int, unsupported: int
    ) -> tuple[str, str]:
        """A state and a sentence. A version that left a test out is no pass."""
        tried, bad = self._values(axis, present), self._values(axis, lacking)
        good = [value for value in tried if value not in bad]
        failed = self._values(axis, failing)
        if len(tried) == 1 and good:
            return "pass", f"passes on {axis} {tried[0]}, the only one tried"
        if not bad:
            return "pass", f"passes on each {axis} tried, from {tried[0]}"
        # A version on which a test merely did not run may have the operator too.
        is_dated = bad[-1] in self._values(axis, failing | unsupported)
        if good and good == tried[len(bad) :] and is_dated:
            return "pass", f"passes since {axis} {good[0]}"
        texts = []
        if good:
            texts.append(f"passes on {axis} {in_ranges(good, tried)}")
        if failed:
            texts.append(f"a test fails on {axis} {in_ranges(failed, tried)}")
        idle = [value for value in bad if value not in failed]
        if idle:
            texts.append(f"a test did not run on {axis} {in_ranges(idle, tried)}")
        if tried[-1] in good:
            return "partial", "; ".join(texts)
        return "fail" if failed else "gap", "; ".join(texts)
