"""The measured facts that people look up."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from compatrix.model.row import Row
from compatrix.results.summary import version_order, worst

LIMITS_CASE = "onnx_limits"
NUMPY_CASE = "torch_numpy2_abi"

_FACT = re.compile(r"^fact: (\w+)=(\d{1,4})$", re.MULTILINE)


@dataclass(frozen=True)
class Limit:
    version: str
    #: Where runs disagree, all their values.
    ir: str
    opset: str
    evidence: Row


@dataclass(frozen=True)
class Pairing:
    torch: str
    numpy: str
    outcome: str
    evidence: Row


@dataclass(frozen=True)
class Facts:
    runtime: list[Limit]
    onnx: list[Limit]
    numpy: list[Pairing]


def facts_of(rows: Sequence[Row]) -> Facts:
    measured = [row for row in rows if row.case == LIMITS_CASE and row.outcome == "pass"]
    return Facts(
        _limits(measured, "onnxruntime", "runtime"),
        _limits(measured, "onnx", "onnx"),
        _pairings(row for row in rows if row.case == NUMPY_CASE),
    )


def _limits(rows: Iterable[Row], package: str, prefix: str) -> list[Limit]:
    found: dict[str, list[tuple[str, str, Row]]] = defaultdict(list)
    for row in rows:
        facts = dict(_FACT.findall(row.log))
        version = row.packages.get(package) or row.packages.get(f"{package}-gpu")
        if version and {f"{prefix}_ir", f"{prefix}_opset"} <= facts.keys():
            found[version].append((facts[f"{prefix}_ir"], facts[f"{prefix}_opset"], row))
    limits = []
    for version in sorted(found, key=version_order):
        irs, opsets, evidence = zip(*found[version], strict=True)
        ir, opset = (" or ".join(sorted(set(values), key=int)) for values in (irs, opsets))
        limits.append(Limit(version, ir, opset, evidence[0]))
    return limits


def _pairings(rows: Iterable[Row]) -> list[Pairing]:
    found: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        # A cell may be blocked by a third package, which says nothing of these two.
        if (row.failed or row.outcome == "pass") and {"torch", "numpy"} <= row.packages.keys():
            found[row.packages["torch"].partition("+")[0], row.packages["numpy"]].append(row)
    pairings = []
    for key in sorted(found, key=lambda pair: [*map(version_order, pair)]):
        outcome = worst(row.outcome for row in found[key])
        pairings.append(Pairing(*key, outcome, next(r for r in found[key] if r.outcome == outcome)))
    return pairings


def numpy_versions(facts: Facts) -> list[str]:
    return sorted({pairing.numpy for pairing in facts.numpy}, key=version_order)
