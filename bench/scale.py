"""The commands that must stay quick on large input. The rows are made up, and only timed."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

from bench.measure import measure
from compatrix.model.row import Row
from compatrix.results.store import Store

_RUNS = 3


def scale(work: Path, variables: Mapping[str, str]) -> None:
    commands = {"`--help`": ["--help"]}
    for cells in (1_000, 10_000):
        sizes = {"a": 10, "b": 10, "c": 10, "d": cells // 1000}
        axes = {name: [f"1.{n}.0" for n in range(size)] for name, size in sizes.items()}
        (work / f"{cells}.yaml").write_text(json.dumps({"axes": axes}))
        commands[f"`list --json`, {cells:,} cells"] = ["list", "--json", "-m", f"{cells}.yaml"]
    for count in (10_000, 100_000):
        _fill(work / str(count), count)
        for form in ("table", "jsonl", "csv", "markdown", "junit")[: 2 if count < 10**5 else 5]:
            words = ["results", "--format", form, "--out", str(count)]
            commands[f"`results` as {form}, {count:,} rows"] = words
    print(f"\n| command (best of {_RUNS}) | wall | peak memory |\n| --- | --- | --- |")
    for name, words in commands.items():
        argv = [sys.executable, "-m", "compatrix", *words]
        costs = [measure(argv, variables, work / "scale.log") for _ in range(_RUNS)]
        best = min(costs, key=lambda cost: cost.wall)
        print(f"| {name} | {best.wall:.2f} s | {best.memory / 2**20:.0f} MiB |", flush=True)


def _fill(out: Path, count: int) -> None:
    """50 checks a cell and 40 packages a check, with one failure in twenty."""
    routes = ("eager", "inductor", "torch-export", "onnx-torchscript", "onnx-dynamo")
    with Store(out) as store:
        for cell in range(count // 50):
            axes = {"source": "pypi", "torch": f"2.{cell // 100}.0", "onnx": f"1.{cell % 100}.0"}
            packages = {f"package-{n}": f"1.{cell}.{n}" for n in range(40)}
            rows = [
                Row(
                    cell=f"pypi_linux-64_py3.11_cuda-default_{cell}",
                    axes=axes,
                    packages=packages,
                    case=f"case{check // 5}",
                    route=routes[check % 5],
                    outcome="pass" if (cell + check) % 20 else "fail",
                    cause=None if (cell + check) % 20 else f"RuntimeError: case{check // 5} broke",
                    log=f"check {check} of cell {cell // 20}\n" * 10,
                    command=f"compatrix run --cell {cell} --fresh --no-reuse",
                )
                for check in range(50)
            ]
            store.add(rows)
