"""What the page's scripts read: a small index of every verdict, and a file for each cell.

They are scripts and not JSON because a page opened from file:// may load nothing else.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

from compatrix.model.keys import ENV
from compatrix.model.outcome import FAILURES, OUTCOMES
from compatrix.model.row import Row
from compatrix.publish.site.facts import Facts, Limit, numpy_versions
from compatrix.publish.site.history import case_name
from compatrix.publish.site.install import install_commands
from compatrix.publish.site.table import Grid, Stack, axes_of
from compatrix.results.summary import QUESTIONS, answers, cause_signature, check_order, telling_case

MAX_LOG = 100_000
MAX_CAUSE = 400
#: Beyond this many, the index holds a message without its numbers. The cell's file has them.
MAX_MESSAGES = 10_000
MAX_WORDINGS = 30

_OWN = ("time", "stage", "cause", "known", "execution", "reused_from", "seconds", "link")
# The folder that a runner kept its results in means nothing to a reader.
_OUT = re.compile(r" --out (?:'[^']*'|\S+)(?=(?: --emulate)? --fresh)")
_ERROR_LINE = re.compile(
    r"^(?:E +)?[\w.]{0,200}(?:Error|Exception|Fail\w*): .{8,400}", re.MULTILINE
)


def script(value: object) -> bytes:
    # JSON.parse is faster than a literal, and gives a key such as __proto__ no meaning.
    text = json.dumps(value, separators=(",", ":"))
    return f"document.currentScript.data=JSON.parse({json.dumps(text)})\n".encode()


class Index:
    """Numbers the checks and the causes, which the page then refers to by position."""

    def __init__(self, stacks: Sequence[Stack]) -> None:
        self.stacks = stacks
        samples = {(*check_order(row), row.route): row for s in stacks for row in s.rows}
        self._checks = [samples[key] for key in sorted(samples)]
        self._numbers = {row.check: n for n, row in enumerate(self._checks)}
        self._groups: dict[tuple[str, str, str], int] = {}
        self._signatures: dict[str | None, str] = {}
        self._causes: list[list[Row]] = []
        self._messages: dict[tuple[int, str, bool], int] = {}
        self._axes = axes_of(stacks)
        self._cells = [self._cell(stack) for stack in stacks]

    def _cell(self, stack: Stack) -> dict[str, Any]:
        """A letter for each check: its outcome, a capital if pins were lifted, a dot for none."""
        letters, messages = ["."] * len(self._checks), []
        for number, row in self._numbered(stack):
            letters[number] = chr(ord("A" if row.lifted else "a") + OUTCOMES.index(row.outcome))
            if row.outcome != "pass":
                messages.append(self._message(row))
        return {
            "id": stack.id,
            "values": [stack.values.get(axis) for axis in self._axes],
            "beside": self._beside(stack),
            "outcomes": "".join(letters).rstrip("."),
            "messages": messages,
            "emulated": any(row.execution == "emulated" for row in stack.rows),
            "lifted": sorted({n for row in stack.rows for n in row.lifted}),
        }

    def _beside(self, stack: Stack) -> dict[str, str]:
        """What the solver chose for the packages that are axes of other cells only."""
        locks = {id(row.packages): row.packages for row in stack.rows}.values()
        found = {
            axis: {lock[axis].partition("+")[0] for lock in locks if axis in lock}
            for axis in self._axes
            if axis not in stack.values
        }
        return {axis: versions.pop() for axis, versions in found.items() if len(versions) == 1}

    def _numbered(self, stack: Stack) -> list[tuple[int, Row]]:
        # Two tests may have one name once home folders are removed. The worse is then shown.
        rows = sorted(stack.rows, key=lambda row: -OUTCOMES.index(row.outcome))
        return sorted({self._numbers[row.check]: row for row in rows}.items())

    def _message(self, row: Row) -> int:
        """Messages that differ only in their numbers have one cause."""
        if row.cause not in self._signatures:
            self._signatures[row.cause] = cause_signature(row.cause)
        signature = self._signatures[row.cause]
        cause = self._groups.setdefault(
            (row.outcome, signature, telling_case(row)), len(self._groups)
        )
        if cause == len(self._causes):
            self._causes.append([])
        self._causes[cause].append(row)
        message = cause, (row.cause or "")[:MAX_CAUSE], row.known
        if message not in self._messages and len(self._messages) > MAX_MESSAGES:
            message = cause, signature[:MAX_CAUSE], row.known
        return self._messages.setdefault(message, len(self._messages))

    def main(self, details: Sequence[str], grids: Sequence[Grid], facts: Facts) -> dict[str, Any]:
        routes = {row.route for row in self._checks}
        return {
            "outcomes": OUTCOMES,
            "failures": FAILURES,
            "questions": QUESTIONS,
            # The page has no rule of its own for what a row says to each question.
            "answers": [[route, _answers(route)] for route in sorted(routes)],
            "axes": list(self._axes.items()),
            "pairs": [(grid.down, grid.across) for grid in grids],
            "checks": [_check(row) for row in self._checks],
            "cells": [{**c, "file": f} for c, f in zip(self._cells, details, strict=True)],
            "messages": list(self._messages),
            "facts": {
                "runtime": [_limit(limit) for limit in facts.runtime],
                "onnx": [_limit(limit) for limit in facts.onnx],
                "numpy": [{**vars(p), "evidence": _address(p.evidence)} for p in facts.numpy],
                "numpyVersions": numpy_versions(facts),
            },
        }

    def details(self, stack: Stack) -> dict[str, Any]:
        """Rows of one cell share their packages, and often their log: each is held once."""
        logs: dict[str, int] = {}
        places: dict[tuple[object, ...], int] = {}
        settings: list[dict[str, Any]] = []
        rows = {}
        for number, row in self._numbered(stack):
            names = map(tuple, (row.patches, row.relaxed, row.from_pypi))
            key = (id(row.packages), id(row.builds), row.machine, row.gpu, *names)
            if key not in places:
                places[key] = len(settings)
                settings.append(_setting(row))
            rows[number] = {
                **{name: value for name in _OWN if (value := getattr(row, name))},
                "command": _OUT.sub("", row.command, count=1),
                "log": logs.setdefault(row.log, len(logs)),
                "setting": places[key],
            }
        return {"rows": rows, "settings": settings, "logs": [_shortened(log) for log in logs]}

    def wordings(self) -> list[list[str]]:
        """For each cause, the lines that someone might paste: its own, and errors in its logs."""
        found = []
        for rows in self._causes:
            lines: dict[str, None] = {}
            if rows[0].failed or rows[0].outcome in ("conflict", "unavailable"):
                causes = dict.fromkeys(row.cause[:MAX_CAUSE] for row in rows if row.cause)
                lines = dict.fromkeys(list(causes)[:MAX_WORDINGS])
                for log in list(dict.fromkeys(row.log for row in rows))[:MAX_WORDINGS]:
                    lines |= dict.fromkeys(_ERROR_LINE.findall(log[-MAX_LOG:])[-5:])
            found.append(list(lines)[: 2 * MAX_WORDINGS])
        return found


def _answers(route: str) -> list[list[tuple[int, int]]]:
    rows = (Row(cell="", axes={}, route=route, outcome=outcome) for outcome in OUTCOMES)
    return [[(QUESTIONS.index(q), OUTCOMES.index(o)) for q, o in answers(row)] for row in rows]


def _check(row: Row) -> dict[str, Any]:
    device = None if row.route == ENV else str(row.options.get("device", "cpu"))
    return {"case": case_name(row), "label": row.label, "route": row.route, "device": device}


def _address(row: Row) -> list[str]:
    return [row.cell, row.label, row.route]


def _limit(limit: Limit) -> dict[str, Any]:
    return {**vars(limit), "evidence": _address(limit.evidence)}


def _setting(row: Row) -> dict[str, Any]:
    return {
        "packages": [
            f"{name} {version} {row.builds.get(name, '')}".strip()
            for name, version in row.packages.items()
        ],
        "install": install_commands(row),
        **{name: getattr(row, name) for name in ("machine", "gpu", "patches", "relaxed")},
    }


def _shortened(log: str) -> str:
    if len(log) <= MAX_LOG:
        return log
    note = f"\n[{len(log) - MAX_LOG:,} characters left out; rows.jsonl.gz has them]\n"
    return log[: MAX_LOG // 4] + note + log[-3 * MAX_LOG // 4 :]
