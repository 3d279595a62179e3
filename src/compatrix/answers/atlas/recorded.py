"""The rows of the ONNX suites that bear on one graph."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from compatrix.answers.atlas.graph import Graph
from compatrix.model.keys import case_of, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import EXPECTED_OUTVOTED, Row
from compatrix.results import jsonl, operators, staleness
from compatrix.results.merge import merge
from compatrix.results.summary import version_order

_ROUTES = ("call", "ort-unoptimized", "ort-optimized")


def runtime_of(row: Row) -> str:
    return row.packages["onnxruntime"]


def in_order(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=version_order)


class Recorded:
    def __init__(self, graph: Graph, files: Sequence[Path]) -> None:
        self._graph = graph
        self._names = {operator.full_name for operator in graph.operators}
        wanted = functools.cache(self._bears_on_graph)
        rows = []
        for file in files:
            for row in jsonl.read_rows(file, wanted):
                has_verdict = row.failed or row.outcome is Outcome.PASS
                if has_verdict and row.route in _ROUTES and "onnxruntime" in row.packages:
                    rows.append(row)
        #: For each item of `onnx_signatures`, whether each runtime loaded it.
        self.loads: dict[str, dict[str, bool]] = defaultdict(dict)
        #: The rows of the other suites, which ran something, but for tests that are wrong.
        self.runs: list[Row] = []
        self.out_of_date: set[str] = set()
        for row in staleness.marked(merge(rows)):
            if row.out_of_date:
                self.out_of_date.add(case_of(row.case))
            elif case_of(row.case) == operators.SIGNATURES:
                loaded = self.loads[item_of(row.case)]
                loaded[runtime_of(row)] = loaded.get(runtime_of(row), True) and not row.failed
            elif EXPECTED_OUTVOTED not in row.metrics:
                self.runs.append(row)
        #: Those on which loading was tried.
        self.runtimes = in_order(version for seen in self.loads.values() for version in seen)

    def _bears_on_graph(self, case: str | None) -> bool:
        suite = case_of(case)
        if suite == operators.PATTERNS:
            # Of any element type, as the atlas has few, and the model's own nodes decide.
            return operators.chain_of(case)[1:] in self._graph.pairs
        if suite not in (operators.SIGNATURES, operators.ONNX_OPERATORS) or not item_of(case):
            return False
        name = operators.operator_of(case)
        return name is None or name in self._names
