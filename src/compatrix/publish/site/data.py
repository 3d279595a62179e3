"""The verdicts, as the page's scripts read them.

The first page needs only the summary, whose size does not grow with the number of items. The
full table is loaded when a reader asks for more. assets/model.js unpacks both into one shape.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from compatrix.model.keys import CheckKey, case_of
from compatrix.model.names import requirement_name
from compatrix.model.outcome import FAILURES, OUTCOMES
from compatrix.model.row import EXPECTED_OUTVOTED, Row
from compatrix.publish.site.cases import CaseText
from compatrix.publish.site.cells import (
    CellRows,
    address,
    axes_of,
    check_name,
    device_of,
    without_label,
)
from compatrix.publish.site.commands import check_command
from compatrix.publish.site.facts import LIMITS_CASE, Facts, Limit, either
from compatrix.publish.site.grids import Grid, routes_of
from compatrix.publish.site.numbering import Numbering
from compatrix.publish.site.sums import AXES, MAKER, Tally
from compatrix.results.operators import dtype_of, is_suite, operator_of
from compatrix.results.summary import (
    QUESTIONS,
    answers,
    cause_signature,
    check_order,
    telling_case,
    version_order,
)
from compatrix.routes import registry

MAX_CAUSE = 1000

Json = dict[str, Any]
_OUTCOME_NUMBERS = {outcome: number for number, outcome in enumerate(OUTCOMES)}


def script(value: object) -> bytes:
    """A script and not JSON, because a page opened from file:// may load nothing else."""
    # JSON.parse is faster than a literal, and gives a key such as __proto__ no meaning.
    text = json.dumps(value, separators=(",", ":"))
    return f"document.currentScript.data=JSON.parse({json.dumps(text)})\n".encode()


def summary(
    cells: Sequence[CellRows], tallies: Sequence[Tally], grids: Sequence[Grid], facts: Facts
) -> Json:
    axes = axes_of(cells)
    positions = {cell.id: position for position, cell in enumerate(cells)}
    own_axes = {tally.cell.id: tally.values[AXES] for tally in tallies}
    checks, locks = Numbering(), Numbering()
    packed = []
    for tally in tallies:
        row = tally.row
        check = checks.number({**_check_kind(row), "cases": sorted(tally.cases)})
        lock = locks.number(_lock(row, tally.versions))
        packed += [positions[row.cell], check, _OUTCOME_NUMBERS[row.outcome], lock, tally.count]
    samples = {tally.row.route: tally.row for tally in tallies}
    makers = {tally.values[MAKER] for tally in tallies if MAKER in tally.values}
    return {
        "outcomes": OUTCOMES,
        "failures": FAILURES,
        "questions": QUESTIONS,
        "limitsCase": LIMITS_CASE,
        # The page has no rule of its own for what a row says to each question.
        "routes": [[route, _answers(samples[route])] for route in routes_of(tallies)],
        "routeNeeds": [[route, _needs(route)] for route in routes_of(tallies)],
        "hasOperators": any(is_suite(name) for tally in tallies for name in tally.cases),
        "makers": sorted(makers, key=version_order),
        "axes": list(axes.items()),
        "cells": [[c.id, own_axes[c.id], *map(c.values.get, axes)] for c in cells],
        "checks": checks.values,
        "locks": locks.values,
        "tallies": packed,
        "grids": [[grid.down, grid.across, list(grid.filters.items())] for grid in grids],
        "facts": _facts(facts),
    }


def full_table(cells: Sequence[CellRows], cases: Mapping[str, CaseText]) -> Json:
    """Four numbers for each row, in the order of the cells and of their rows."""
    samples: dict[CheckKey, Row] = {}
    for cell in cells:
        for row in cell.rows:
            samples.setdefault(row.check, row)
    ordered = sorted(samples.values(), key=lambda row: (*check_order(row.check), row.check))
    check_numbers = {row.check: number for number, row in enumerate(ordered)}

    locks, causes, messages = Numbering(), Numbering(), Numbering()
    lock_numbers: dict[tuple[object, ...], int] = {}
    message_numbers: dict[tuple[object, ...], int] = {}
    versions: dict[str, set[str]] = {}
    packed_cells = []
    for cell in cells:
        packed = []
        for row in cell.rows:
            # Rows share their mappings, so most locks are known by the mapping's id.
            lock = (id(row.packages), row.execution, *row.lifted)
            if lock not in lock_numbers:
                installed = {name: without_label(v) for name, v in row.packages.items()}
                lock_numbers[lock] = locks.number(_lock(row, installed))
                for name, version in installed.items():
                    versions.setdefault(name, set()).add(version)
            # The samples of one operator that give wrong numbers are one finding.
            subject = telling_case(row) and (operator_of(row.case) or row.case)
            outvoted = EXPECTED_OUTVOTED in row.metrics
            message = (row.outcome, row.cause, row.known, outvoted, subject)
            if message not in message_numbers:
                # Messages that differ only in their numbers have one cause.
                cause = causes.number([row.outcome, cause_signature(row.cause), subject])
                text = (row.cause or "")[:MAX_CAUSE]
                fields = [cause, row.outcome, text, row.known, outvoted]
                message_numbers[message] = messages.number(fields)
            packed += [
                check_numbers[row.check],
                _OUTCOME_NUMBERS[row.outcome],
                lock_numbers[lock],
                message_numbers[message],
            ]
        packed_cells.append(packed)

    # A version that did not solve is in no lock, and can still be asked about.
    for axis, values in axes_of(cells).items():
        versions.setdefault(axis, set()).update(values)
    kinds = Numbering()
    checks = []
    for row in ordered:
        kind = kinds.number(_full_check_kind(row, cases))
        checks.append([kind, check_name(row), operator_of(row.case), dtype_of(row)])
    return {
        "checkKinds": kinds.values,
        "checks": checks,
        "locks": locks.values,
        "messages": messages.values,
        "rows": packed_cells,
        "versions": [
            [name, sorted(versions[name], key=version_order)] for name in sorted(versions)
        ],
    }


def _needs(route: str) -> list[str]:
    """The packages that a route itself runs. Empty for a route that is not installed here."""
    declared = registry.by_name().get(route)
    return sorted(map(requirement_name, declared.needs)) if declared else []


def _check_kind(row: Row) -> Json:
    return {"route": row.route, "device": device_of(row), "maker": row.maker or None}


def _full_check_kind(row: Row, cases: Mapping[str, CaseText]) -> Json:
    """What the items of one check share."""
    name = case_of(row.case)
    return {
        **_check_kind(row),
        "cases": [name] if name else [],
        "command": check_command(row, cases.get(name)),
    }


def _lock(row: Row, versions: Mapping[str, str]) -> list[object]:
    return [list(versions.items()), row.lifted, row.execution == "emulated"]


def _answers(sample: Row) -> list[list[tuple[int, int]]]:
    """For each outcome, what a row of this route says to which question."""
    by_outcome = []
    for outcome in OUTCOMES:
        said = answers(replace(sample, outcome=outcome))
        by_outcome.append([(QUESTIONS.index(q), OUTCOMES.index(answer)) for q, answer in said])
    return by_outcome


def _facts(facts: Facts) -> Json:
    pairings = []
    for pairing in facts.numpy:
        pairings.append({**vars(pairing), "evidence": address(pairing.evidence)})
    refusals = []
    for (onnx, runtime), refusal in facts.refusals.items():
        refusals.append([onnx, runtime, f"{refusal.limit} {refusal.written}", refusal.sentence])
    return {
        "runtime": [_limit(limit) for limit in facts.runtime],
        "onnx": [_limit(limit) for limit in facts.onnx],
        "numpy": pairings,
        "numpyVersions": facts.numpy_versions,
        "refusals": refusals,
    }


def _limit(limit: Limit) -> Json:
    return {
        "version": limit.version,
        "ir": either(limit.ir),
        "opset": either(limit.opset),
        "evidence": address(limit.evidence),
    }
