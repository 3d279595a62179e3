"""The measured facts that people look up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results.summary import version_order, worst

LIMITS_CASE = "onnx_limits"
NUMPY_CASE = "torch_numpy2_abi"
FACT_CASES = (LIMITS_CASE, NUMPY_CASE)


@dataclass(frozen=True)
class Limit:
    """The highest IR version and opset of one release. There are several if runs disagree."""

    version: str
    ir: list[int]
    opset: list[int]
    evidence: Row


@dataclass(frozen=True)
class Pairing:
    """Whether one torch converts tensors to and from the arrays of one numpy."""

    torch: str
    numpy: str
    outcome: str
    evidence: Row


@dataclass(frozen=True)
class Refusal:
    """A runtime that loads less than an onnx writes by default."""

    #: `opset` or `IR version`.
    limit: str
    written: int
    loaded: int

    @property
    def words(self) -> str:
        return f"{self.limit} {self.written}"

    @property
    def sentence(self) -> str:
        return (
            f"This onnx writes {self.limit} {self.written} by default, "
            f"and this onnxruntime loads up to {self.limit} {self.loaded}."
        )


@dataclass(frozen=True)
class Facts:
    runtime: list[Limit]
    onnx: list[Limit]
    numpy: list[Pairing]
    #: By the versions of onnx and onnxruntime.
    refusals: dict[tuple[str, str], Refusal]

    def refusal(self, axes: Mapping[str, str]) -> Refusal | None:
        """What they hold against versions that name both onnx and onnxruntime."""
        return self.refusals.get((axes.get("onnx", ""), axes.get("onnxruntime", "")))

    @property
    def numpy_versions(self) -> list[str]:
        return sorted({pairing.numpy for pairing in self.numpy}, key=version_order)


def facts_of(rows: Sequence[Row]) -> Facts:
    measured = [row for row in rows if row.case == LIMITS_CASE and row.outcome == Outcome.PASS]
    runtime = _limits(measured, "onnxruntime", "runtime")
    onnx = _limits(measured, "onnx", "onnx")
    pairings = _pairings(row for row in rows if row.case == NUMPY_CASE)
    return Facts(runtime, onnx, pairings, _refusals(onnx, runtime))


def _limits(rows: Iterable[Row], package: str, prefix: str) -> list[Limit]:
    ir, opset = f"{prefix}_ir", f"{prefix}_opset"
    by_version: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        version = row.packages.get(package) or row.packages.get(f"{package}-gpu")
        if version and ir in row.metrics and opset in row.metrics:
            by_version[version].append(row)
    limits = []
    for version in sorted(by_version, key=version_order):
        own = by_version[version]
        limits.append(Limit(version, _values(own, ir), _values(own, opset), own[0]))
    return limits


def _values(rows: Iterable[Row], metric: str) -> list[int]:
    return sorted({int(row.metrics[metric]) for row in rows})


def _refusals(
    writers: Sequence[Limit], runtimes: Sequence[Limit]
) -> dict[tuple[str, str], Refusal]:
    refusals = {}
    for writer in writers:
        for runtime in runtimes:
            pair = writer.version, runtime.version
            # The runtime looks at the IR version first.
            if min(writer.ir) > max(runtime.ir):
                refusals[pair] = Refusal("IR version", min(writer.ir), max(runtime.ir))
            elif min(writer.opset) > max(runtime.opset):
                refusals[pair] = Refusal("opset", min(writer.opset), max(runtime.opset))
    return refusals


def _pairings(rows: Iterable[Row]) -> list[Pairing]:
    by_pair: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        # A cell may be blocked by a third package, which says nothing of these two.
        has_run = row.failed or row.outcome == Outcome.PASS
        if has_run and {"torch", "numpy"} <= row.packages.keys():
            torch = row.packages["torch"].partition("+")[0]
            by_pair[torch, row.packages["numpy"]].append(row)
    pairings = []
    for torch, numpy in sorted(by_pair, key=lambda pair: [*map(version_order, pair)]):
        own = by_pair[torch, numpy]
        outcome = worst(row.outcome for row in own)
        evidence = next(row for row in own if row.outcome == outcome)
        pairings.append(Pairing(torch, numpy, outcome, evidence))
    return pairings
