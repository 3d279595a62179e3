"""The commands that must stay quick on large input. The rows are made up, and only timed."""

import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from bench.measure import measure
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.store import Store

_RUNS = 3
_ROUTES = ("eager", "inductor", "torch-export", "onnx-torchscript", "onnx-dynamo")
_CHECKS = 50


def scale(work: Path, variables: Mapping[str, str], most: int = 1_000_000) -> None:
    print(f"\n| command (best of {_RUNS}) | wall | CPU | peak memory |\n| --- | --- | --- | --- |")
    for name, words in _commands(work, most):
        argv = [sys.executable, "-m", "compatrix", *words]
        costs = []
        for _ in range(_RUNS):
            shutil.rmtree(work / "merged", ignore_errors=True)
            costs.append(measure(argv, variables, work / "scale.log"))
        best = min(costs, key=lambda cost: cost.wall)
        memory = f"{best.memory / 2**20:.0f} MiB"
        print(f"| {name} | {best.wall:.2f} s | {best.cpu:.2f} s | {memory} |", flush=True)


def _commands(work: Path, most: int) -> Iterator[tuple[str, list[str]]]:
    """Each command's title and words, once its input is written."""
    yield "`--help`", ["--help"]
    for cells in (1_000, 10_000):
        sizes = {"a": 10, "b": 10, "c": 10, "d": cells // 1000}
        axes = {name: [f"1.{n}.0" for n in range(size)] for name, size in sizes.items()}
        (work / f"{cells}.yaml").write_text(json.dumps({"axes": axes}))
        yield f"`list --json`, {cells:,} cells", ["list", "--json", "-m", f"{cells}.yaml"]
    for count in (10_000, most):
        fill(work, count)
        for form in ("table", "jsonl", "csv", "markdown", "junit"):
            words = ["results", "--format", form, "--out", str(count)]
            yield f"`results` as {form}, {count:,} rows", words
        files = [f"{count}-before.jsonl", f"{count}-after.jsonl"]
        yield f"`merge`, {count:,} rows", ["merge", files[1], "--out", "merged"]
        yield f"`diff`, {count:,} rows a side", ["diff", *files]


def fill(work: Path, count: int) -> None:
    """A store named `count`, and two nights as JSONL. In the second, one cell in 100 is fixed."""
    with (
        Store(work / str(count)) as store,
        (work / f"{count}-before.jsonl").open("w") as before,
        (work / f"{count}-after.jsonl").open("w") as after,
    ):
        for cell in range(count // _CHECKS):
            before.writelines(jsonl.lines(_cell(cell, day=1, fixed=False)))
            rows = _cell(cell, day=2, fixed=cell % 100 == 0)
            after.writelines(jsonl.lines(rows))
            store.add(rows)


def _cell(number: int, day: int, fixed: bool) -> list[Row]:
    """40 packages a check, and one known failure in twenty."""
    name = f"pypi_linux-64_py3.11_cuda-default_{number}"
    axes = {"source": "pypi", "torch": f"2.{number // 100}.0", "onnx": f"1.{number % 100}.0"}
    packages = {f"package-{n}": f"1.{number}.{n}" for n in range(40)}
    rows = []
    for check in range(_CHECKS):
        case, route = f"case{check // len(_ROUTES)}", _ROUTES[check % len(_ROUTES)]
        fails = not fixed and (number + check) % 20 == 0
        row = Row(
            time=f"2025-06-{day:02}T00:00:00.000000Z",
            cell=name,
            axes=axes,
            packages=packages,
            case=case,
            case_hash=case.ljust(20, "0"),
            route=route,
            outcome=Outcome.FAIL if fails else Outcome.PASS,
            cause=f"RuntimeError: {case} broke" if fails else None,
            known=fails,
            log=f"check {check} of cell {number // 20}\n" * 10,
            command=f"compatrix run --cell {name} --case {case} --route {route} --fresh --no-reuse",
        )
        rows.append(row)
    return rows
