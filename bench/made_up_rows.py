"""Rows for bench.scale, in two shapes. They are made up, and only timed."""

import itertools
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.store import Store

_ROUTES = ("eager", "inductor", "torch-export", "onnx-torchscript", "onnx-dynamo")
_CHECKS = 50
_ITEM_ROUTES = ("ort-optimized", "ort-unoptimized")
_MAKERS = ("1.16.2", "1.24.0")
_ITEMS = 2_500


class Shape(NamedTuple):
    rows_per_cell: int
    #: From a cell's number, the day and whether its failures are fixed.
    cell: Callable[[int, int, bool], list[Row]]


def fill(folder: Path, shape: Shape, count: int) -> None:
    """`store`, and two nights as JSONL. In the second, one cell in 100 is fixed."""
    with (
        Store(folder / "store") as store,
        (folder / "before.jsonl").open("w") as before,
        (folder / "after.jsonl").open("w") as after,
    ):
        for cell in range(max(count // shape.rows_per_cell, 1)):
            before.writelines(jsonl.lines(shape.cell(cell, 1, False)))
            rows = shape.cell(cell, 2, cell % 100 == 0)
            after.writelines(jsonl.lines(rows))
            store.add(rows)


def as_parquet(file: Path) -> None:
    """In another process, since a command's peak memory starts from that of its parent."""
    with file.with_suffix(".parquet").open("wb") as stream:
        command = [sys.executable, "-m", "compatrix", "results", file.name, "--format", "parquet"]
        subprocess.run(command, stdout=stream, cwd=file.parent, check=True)


def _cell_of_checks(number: int, day: int, fixed: bool) -> list[Row]:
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


def _cell_of_items(number: int, day: int, fixed: bool) -> list[Row]:
    """As in the atlas: each item on two routes from two makers, and one in twenty fails."""
    name = f"pypi_linux-64_py3.11_cuda-default_onnxruntime-1.{number}.0"
    axes = {"source": "pypi", "platform": "linux-64", "onnxruntime": f"1.{number}.0"}
    packages = {f"package-{n}": f"1.{number}.{n}" for n in range(12)}
    others = {maker: {f"package-{n}": maker for n in range(7)} for maker in _MAKERS}
    rows = []
    for item, route, maker in itertools.product(range(_ITEMS), _ITEM_ROUTES, _MAKERS):
        fails = not fixed and (number + item) % 20 == 0
        row = Row(
            time=f"2025-06-{day:02}T00:00:00.000000Z",
            cell=name,
            axes=axes,
            packages=packages,
            case=f"onnx_operators::test_add_sample{item}_float32",
            case_hash="0" * 20,
            route=route,
            made_with={"source": "pypi", "platform": "linux-64", "onnx": maker},
            other_packages=others[maker],
            outcome=Outcome.FAIL if fails else Outcome.PASS,
            cause=f"NotImplemented: no kernel for node {item}" if fails else None,
            known=fails,
            execution="native",
            metrics={} if fails else {"max_error": item / 2**40},
            log=f"item {item} of cell {number}\n" * 10 if fails else "",
            command=f"compatrix run --cell {name} --case onnx_operators --route {route} --fresh",
        )
        rows.append(row)
    return rows


SHAPES = {
    "checks": Shape(_CHECKS, _cell_of_checks),
    "items": Shape(_ITEMS * len(_ITEM_ROUTES) * len(_MAKERS), _cell_of_items),
}
