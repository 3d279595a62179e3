"""Each finding as the page shows it: its words, its versions and its advice."""

from collections import defaultdict
from collections.abc import Iterator

from compatrix.model.outcome import FAILURES, Outcome
from compatrix.publish.advice import Adviser, Where
from compatrix.publish.findings import Check, Finding, Findings, Place, union
from compatrix.publish.site.arguments import what_brings_it_on
from compatrix.publish.site.cells import check_name
from compatrix.publish.site.data import Json
from compatrix.publish.site.wordings import Wordings
from compatrix.results.dependence import MAKER
from compatrix.results.operators import operator_of

#: With more cases than this, those that ran in the same places are told together.
_MAX_CASES = 20


class Cards:
    def __init__(self, findings: Findings, adviser: Adviser, wordings: Wordings) -> None:
        self._findings, self._adviser, self._wordings = findings, adviser, wordings
        self.wholes = findings.sorted()
        every = [*self.wholes, *(part for whole in self.wholes for part in whole.parts)]
        #: Findings come first, the most urgent first, and then their parts.
        self.numbers = {finding: number for number, finding in enumerate(every)}
        self._samples: dict[str, list[Check]] = defaultdict(list)
        if any(whole.kind.subject for whole in self.wholes):
            for check in findings.checks.values():
                self._samples[operator_of(check.case) or ""].append(check)

    def all(self) -> list[Json]:
        return [self._card(finding) for finding in self.numbers]

    def wheres(self, finding: Finding) -> Iterator[tuple[list[str], Where]]:
        """Cases differ in what they vary, so each speaks alone."""
        cases = finding.by_case()
        groups: dict[object, list[str]] = defaultdict(list)
        for case, checks in cases.items():
            tried = union(check.present for check in checks)
            groups[tried if len(cases) > _MAX_CASES else case].append(case)
        for names in groups.values():
            checks = {check: places for name in names for check, places in cases[name].items()}
            yield names, self._adviser.where(checks)

    def _card(self, finding: Finding) -> Json:
        kind = finding.kind
        check, places = next(iter(finding.checks.items()))
        operators = {operator_of(one.case) or "" for one in finding.checks} - {""}
        card: Json = {
            "outcome": kind.outcome,
            "known": kind.known,
            "disputed": kind.disputed,
            "subject": kind.subject,
            "text": finding.cause,
            "count": finding.count,
            "cells": len({place.cell for place in self._findings.places_in(finding.places)}),
            "routes": list(dict.fromkeys(one.route for one in finding.checks)),
            "operators": sorted(operators),
            "evidence": address(check, next(self._findings.places_in(places))),
            "parts": [self.numbers[part] for part in finding.parts],
            "where": self._where(finding),
        }
        if not finding.parts:
            card["signs"] = self._wordings.signs(finding)
            card["hints"] = self._wordings.hints(finding)
        if kind.outcome in FAILURES:
            card["moves"] = []
            for move in self._adviser.moves(finding):
                card["moves"].append([move.text, move.notes, address(move.check, move.target)])
        if kind.outcome == Outcome.MISMATCH and operators:
            card["arguments"] = what_brings_it_on(finding, self._samples[kind.subject])
        return card

    def _where(self, finding: Finding) -> list[Json]:
        alike: dict[tuple[str, ...], Json] = {}
        for names, where in self.wheres(finding):
            entry = {"texts": where.texts, "deciding": where.deciding, "cases": []}
            alike.setdefault(where.texts, entry)["cases"] += names
        return list(alike.values())


def address(check: Check, place: Place) -> list[str]:
    return [place.cell, check_name(check.label, check.route, place.axes.get(MAKER, ""))]
