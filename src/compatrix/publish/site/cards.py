"""Each finding as the page shows it: its words, its versions and its advice."""

from collections import defaultdict
from typing import Any

from compatrix.model.keys import ENV, case_of
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.publish.advice import Adviser, Where
from compatrix.publish.agreement import disagreement, splits_apart
from compatrix.publish.findings import Check, Finding, Findings, Place, union
from compatrix.publish.site.arguments import what_brings_it_on
from compatrix.publish.site.wordings import Wordings
from compatrix.publish.words import address, check_name
from compatrix.results.operators import operator_of

#: With more cases than this, those that ran in the same places are told together.
_MAX_CASES = 20


class Cards:
    def __init__(self, findings: Findings, wordings: Wordings) -> None:
        self._findings, self._adviser, self._wordings = findings, Adviser(findings), wordings
        every = [*findings.wholes, *(part for whole in findings.wholes for part in whole.parts)]
        #: Findings come first, the most urgent first, and then their parts.
        self.numbers = {finding: number for number, finding in enumerate(every)}
        #: For each, where it is in each of its cases.
        self.wheres = {finding: self._wheres(finding) for finding in every}
        self._operators = {check: operator_of(check.case) for check in findings.checks.values()}
        self._samples: dict[str | None, list[Check]] = defaultdict(list)
        for check, operator in self._operators.items():
            self._samples[operator].append(check)

    def _wheres(self, finding: Finding) -> dict[str, Where]:
        """Cases differ in what they vary, so each speaks alone."""
        cases: dict[str, dict[Check, int]] = defaultdict(dict)
        for check, places in finding.checks.items():
            cases[case_of(check.case) or ENV][check] = places
        groups: dict[object, list[str]] = defaultdict(list)
        for case, checks in cases.items():
            tried = union(check.present for check in checks)
            groups[tried if len(cases) > _MAX_CASES else case].append(case)
        wheres = {}
        for names in groups.values():
            checks = {check: places for name in names for check, places in cases[name].items()}
            wheres.update(dict.fromkeys(names, self._adviser.where(checks)))
        return wheres

    def all(self) -> list[dict[str, Any]]:
        return list(map(self._card, self.numbers))

    def disagreements(self) -> list[dict[str, Any]]:
        """They belong to no row, as each of their checks passed."""
        cards = []
        for splits in splits_apart(self._findings.agreement):
            checks = []
            for split in splits:
                for number, group in enumerate(split.groups):
                    checks += [[*address(row), number, split.is_failure] for row in group.rows]
            cards.append({"text": disagreement(splits), "checks": checks})
        return cards

    def _card(self, finding: Finding) -> dict[str, Any]:
        kind = finding.kind
        check, places = next(iter(finding.checks.items()))
        operators = set(filter(None, map(self._operators.get, finding.checks)))
        card: dict[str, Any] = {
            "outcome": kind.outcome,
            "known": kind.known,
            "disputed": kind.disputed,
            "subject": kind.subject,
            "text": finding.cause,
            "count": finding.count,
            "cells": len({place.cell for place in self._findings.places_in(finding.places)}),
            "routes": list(dict.fromkeys(one.route for one in finding.checks)),
            "operators": sorted(operators),
            "evidence": _link(check, self._findings.places_in(places)[0]),
            "parts": [self.numbers[part] for part in finding.parts],
            "where": self._where(finding),
        }
        if not finding.parts:
            card["signs"] = self._wordings.signs(finding)
            card["hints"] = self._wordings.hints(finding)
        if kind.outcome in FAILURES:
            card["moves"] = []
            for move in self._adviser.moves(finding):
                card["moves"].append([move.text, move.notes, _link(move.check, move.target)])
        if kind.outcome == Outcome.MISMATCH and operators:
            card["arguments"] = what_brings_it_on(finding, self._samples[kind.subject])
        return card

    def _where(self, finding: Finding) -> list[dict[str, Any]]:
        alike: dict[tuple[str, ...], dict[str, Any]] = {}
        for case, where in self.wheres[finding].items():
            entry = {"texts": where.texts, "deciding": where.deciding, "cases": []}
            alike.setdefault(where.texts, entry)["cases"].append(case)
        return list(alike.values())


def _link(check: Check, place: Place) -> list[str]:
    return [place.cell, check_name(check.label, check.route, place.maker)]
