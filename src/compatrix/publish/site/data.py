"""The verdicts, as the page's scripts read them.

The first page needs only the summary, whose size does not grow with the number of items.
assets/model.js unpacks it and the full table into one shape.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from compatrix.model.names import requirement_name
from compatrix.model.outcome import FAILURES, OUTCOMES
from compatrix.publish.site import long_json
from compatrix.publish.site.cells import ShownCell, address, axes_of
from compatrix.publish.site.grids import Grid, routes_of
from compatrix.publish.site.numbering import JsonNumbering
from compatrix.publish.site.sums import AXES, MAKER, Tally
from compatrix.results.facts import LIMITS_CASE, Facts, Limit, either
from compatrix.results.operators import is_suite
from compatrix.results.summary import QUESTIONS, answers, version_order
from compatrix.routes import registry

Json = dict[str, Any]
OUTCOME_NUMBERS = {outcome: number for number, outcome in enumerate(OUTCOMES)}


def script(value: Json | list[Any]) -> Iterator[bytes]:
    """A script and not JSON, because a page opened from file:// may load nothing else."""
    if isinstance(value, dict):
        pieces = long_json.pieces(value, long_json.COMPACT)
    else:
        pieces = iter([json.dumps(value, separators=long_json.COMPACT)])
    # JSON.parse is faster than a literal, and gives a key such as __proto__ no meaning.
    yield b'document.currentScript.data=JSON.parse("'
    for piece in pieces:
        yield json.dumps(piece)[1:-1].encode()
    yield b'")\n'


def summary(
    cells: Sequence[ShownCell], tallies: Sequence[Tally], grids: Sequence[Grid], facts: Facts
) -> Json:
    axes = axes_of(cells)
    positions = {cell.id: position for position, cell in enumerate(cells)}
    own_axes = {tally.cell.id: tally.values[AXES] for tally in tallies}
    checks, locks = JsonNumbering(), JsonNumbering()
    packed = []
    for tally in tallies:
        kind = check_kind(tally.route, tally.device, tally.maker)
        check = checks.number({**kind, "cases": sorted(tally.cases)})
        its_lock = locks.number(lock(tally.versions, tally.lifted, tally.emulated))
        outcome = OUTCOME_NUMBERS[tally.outcome]
        packed += [positions[tally.cell.id], check, outcome, its_lock, tally.count]
    makers = {tally.values[MAKER] for tally in tallies if MAKER in tally.values}
    return {
        "outcomes": OUTCOMES,
        "failures": FAILURES,
        "questions": QUESTIONS,
        "limitsCase": LIMITS_CASE,
        # The page has no rule of its own for what a row says to each question.
        "routes": [[route, _answers(route)] for route in routes_of(tallies)],
        "routeNeeds": [[route, _needs(route)] for route in routes_of(tallies)],
        "hasOperators": any(is_suite(name) for tally in tallies for name in tally.cases),
        "makers": sorted(makers, key=version_order),
        "axes": list(axes.items()),
        "cells": [[c.id, own_axes[c.id], *map(c.values.get, axes)] for c in cells],
        "checks": checks.array,
        "locks": locks.array,
        "tallies": packed,
        "grids": [[grid.down, grid.across, list(grid.filters.items())] for grid in grids],
        "facts": _facts(facts),
    }


def _needs(route: str) -> list[str]:
    """The packages that a route itself runs. Empty for a route that is not installed here."""
    declared = registry.by_name().get(route)
    return sorted(map(requirement_name, declared.needs)) if declared else []


def check_kind(route: str, device: str | None, maker: str) -> Json:
    return {"route": route, "device": device, "maker": maker or None}


def lock(versions: Mapping[str, str], lifted: Sequence[str], emulated: bool) -> list[object]:
    return [list(versions.items()), lifted, emulated]


def _answers(route: str) -> list[list[tuple[int, int]]]:
    """For each outcome, what a row of this route says to which question."""
    by_outcome = []
    for outcome in OUTCOMES:
        said = answers(route, outcome)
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
