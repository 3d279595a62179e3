"""compatrix against a hand-written noxfile, on the same cells."""

import itertools
import json
import math
import random
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

import compatrix
from bench.measure import Cost, measure, own_bytes
from bench.profile import Profile

HERE = Path(__file__).parent
AXES = {
    "torch": ["2.11.0", "2.14.1"],
    "sympy": ["1.13.3", "1.14.0"],
    "numpy": ["2.2.6", "2.4.6"],
    "onnx": ["1.19.1", "1.24.0"],
    "onnxruntime": ["1.23.2", "1.30.0", "1.32.0"],
}
SIZES = {
    12: {**AXES, "numpy": ["2.4.6"], "onnx": ["1.24.0"]},
    48: AXES,
    1000: {
        **AXES,
        "numpy": ["2.0.2", "2.1.3", "2.2.6", "2.3.5", "2.4.6"],
        "onnx": ["1.19.1", "1.20.1", "1.22.0", "1.23.2", "1.24.0"],
        "onnxruntime": [
            *("1.19.2", "1.20.1", "1.21.1", "1.22.1", "1.23.2"),
            *("1.26.0", "1.28.0", "1.29.0", "1.30.0", "1.32.0"),
        ],
    },
}
ONE_MORE_RUNTIME = "1.31.0"
ROUTES = ["eager", "inductor", "onnx-torchscript", "onnx-dynamo"]

Axes = Mapping[str, list[str]]


def race(axes: Axes, work: Path, variables: Mapping[str, str], sample: int) -> bool:
    """Print the figures, and return whether every verdict agreed.

    The noxfile runs `sample` of the cells. It shares nothing between them, so its cost is scaled.
    """
    size = math.prod(map(len, axes.values()))
    sample = min(sample, size)
    more = {**axes, "onnxruntime": [*axes["onnxruntime"], ONE_MORE_RUNTIME]}
    _download(more, work)
    profile = Profile()
    first = _ours(axes, work, variables, "first", profile)
    disk = own_bytes(work / "compatrix")
    rows = [row for row in compatrix.read_rows(work / "compatrix/out") if row.case]
    print(f"| {size} cells | wall | CPU | peak memory | disk |\n| --- | --- | --- | --- | --- |")
    _line("compatrix", first, disk)
    _line("compatrix again, unchanged", _ours(axes, work, variables, "again"))
    _line("compatrix with one more onnxruntime", _ours(more, work, variables, "more"))
    if not sample:
        profile.show(first.cpu)
        return True
    cells = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    cost, verdicts = _theirs(random.Random(0).sample(cells, sample), work, variables)
    scale = size / sample
    theirs = Cost(cost.wall * scale, cost.cpu * scale, cost.memory)
    name = "hand-written noxfile" + (f", scaled from {sample} cells" if sample < size else "")
    _line(name, theirs, int(own_bytes(work / "nox") * scale))
    ours = {("-".join(r.axes[a] for a in axes), f"{r.case} {r.route}"): r.outcome for r in rows}
    agreeing = len(ours.items() & verdicts.items())
    failed, reused = sum(r.failed for r in rows), sum(bool(r.reused_from) for r in rows)
    print(f"\nRatio: {theirs.wall / first.wall:.1f}× wall, {theirs.cpu / first.cpu:.1f}× CPU.")
    print(f"Of {len(ours)} checks, {failed} fail and {reused} were reused.")
    print(f"{agreeing} of the noxfile's {len(verdicts)} verdicts agree.")
    profile.show(first.cpu)
    return agreeing == len(verdicts) == len(ours) / scale


def _line(name: str, cost: Cost, disk: int | None = None) -> None:
    space = f"{disk / 2**30:.1f} GiB" if disk else ""
    figures = f"{cost.wall:.1f} s | {cost.cpu:.1f} s | {cost.memory / 2**20:,.0f} MiB | {space}"
    print(f"| {name} | {figures} |", flush=True)


def _download(axes: Axes, work: Path) -> None:
    """Fill uv's cache with every version, which both sides start from."""
    for number in range(max(map(len, axes.values()))):
        pins = [f"{name}=={vs[number]}" for name, vs in axes.items() if number < len(vs)]
        command = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, *pins]
        target = ["--target", str(work / f"download-{number}")]
        subprocess.run([*command, "onnxscript", "setuptools", *target], check=True)


def _ours(
    axes: Axes, work: Path, variables: Mapping[str, str], name: str, profile: Profile | None = None
) -> Cost:
    matrix = {"axes": axes, "cases": [str(HERE / "cases")], "routes": ROUTES}
    (work / "matrix.yaml").write_text(json.dumps(matrix))
    argv = [sys.executable, "-m", "compatrix", "run", "-j2", "--out", "compatrix/out"]
    cache = {"COMPATRIX_CACHE_DIR": str(work / "compatrix/cache")}
    look_at = (profile or Profile()).look_at
    return measure(argv, {**variables, **cache}, work / f"{name}.log", (0, 1), look_at)


def _theirs(
    cells: Sequence[Mapping[str, str]], work: Path, variables: Mapping[str, str]
) -> tuple[Cost, dict[tuple[str, str], str]]:
    folder = work / "verdicts"
    folder.mkdir()
    given = {"BENCH_CELLS": json.dumps(cells), "BENCH_VERDICTS": str(folder)}
    argv = [sys.executable, "-m", "nox", "-f", str(HERE / "baseline/noxfile.py"), "-j2"]
    # Without this nox ignores -j, and the baseline would have one core.
    argv.append("--allow-parallel")
    cost = measure([*argv, "--envdir", work / "nox"], {**variables, **given}, work / "nox.log")
    return cost, {
        (file.stem, check): outcome
        for file in folder.iterdir()
        for check, outcome in json.loads(file.read_text()).items()
    }
