"""`python -m bench.atlas`: the operator suites against plain loops over the same tests."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import compatrix
from bench.measure import measure
from compatrix.model.keys import item_of
from compatrix.system import machine

PLAIN = Path(__file__).parent / "plain"
COMPATRIX = [sys.executable, "-m", "compatrix"]
ONNX = ["--axis=onnx=1.17.0", "--axis=onnxruntime=1.23.2", "--axis=numpy=1.26.4"]
TORCH = ["--axis=torch=2.11.0"]
TORCH_ROUTES = ("torch-export", "onnx-torchscript", "onnx-dynamo", "inductor")
#: With no variable that keeps Python from writing bytecode. A check has one thread, and a fixed
#: order for sets, from which some of torch's samples are made.
VARIABLES = {
    **os.environ,
    "PYTHONDONTWRITEBYTECODE": "",
    "OMP_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}


def interpreter(work: Path, axes: Sequence[str], *packages: str) -> str:
    command = [*COMPATRIX, "env", *axes, *(f"--with={name}" for name in packages)]
    done = subprocess.run(command, cwd=work, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def ours(work: Path, case: str, axes: Sequence[str], route: str) -> tuple[float, dict[str, str]]:
    """The CPU time of the route and its reference, and the route's verdicts."""
    # One process at a time, as in the loop.
    command = [*COMPATRIX, "run", case, *axes, "--route", route, "--fresh", "-j1"]
    cost = measure(command, VARIABLES, work / "compatrix.log", statuses=(0, 1, 3))
    rows = [row for row in compatrix.read_rows(work / ".compatrix") if row.route == route]
    return cost.cpu, {item_of(row.case): row.outcome for row in rows}


def theirs(work: Path, *command: str | Path) -> tuple[float, dict[str, str]]:
    # Environments are shared, so bytecode and Inductor's files must not be written into them.
    own = {"PYTHONPYCACHEPREFIX": str(work / "pyc"), "TORCHINDUCTOR_CACHE_DIR": str(work / "cc")}
    cost = measure(command, VARIABLES | own, work / "plain.log")
    return cost.cpu, json.loads((work / "plain.json").read_text())


def report(
    name: str, cpu: float, plain_cpu: float, found: dict[str, str], plain: dict[str, str]
) -> int:
    """Print one line of the table, and return how many verdicts differ."""
    judged = {}
    for item, outcome in found.items():
        if outcome not in ("not-run", "error") and plain[item] != "not-run":
            judged[item] = outcome
    # A blocked item did not pass its reference route, so the loop must not have passed it either.
    differing = []
    for item, outcome in judged.items():
        if outcome != plain[item] and not (outcome == "blocked" and plain[item] != "pass"):
            differing.append(f"{item}: {outcome}, and {plain[item]} in the loop")
    figures = f"{cpu:.1f} s | {plain_cpu:.1f} s | {cpu / plain_cpu:.2f}×"
    print(f"| {name} | {figures} | {len(judged) - len(differing)} of {len(judged)} |", flush=True)
    for line in differing:
        print(line, file=sys.stderr)
    return len(differing)


def first_failure(found: dict[str, str]) -> str | None:
    """A run of this item alone costs what no run with a failure in it can do without."""
    return min((item for item, outcome in found.items() if outcome == "fail"), default=None)


def onnx_suite(work: Path) -> int:
    loop = (interpreter(work, ONNX), PLAIN / "node_tests.py")
    case = "builtin:onnx_operators"
    # Once for each side, to fill its cache of bytecode.
    ours(work, case, ONNX, "ort-unoptimized")
    theirs(work, *loop, "ort-unoptimized", "plain.json", "test_*")
    differing, plain_cpu = 0, 0.0
    for name, route in (("one route", "ort-unoptimized"), ("both routes", "ort-optimized")):
        cpu, found = ours(work, case, ONNX, route)
        more, plain = theirs(work, *loop, route, "plain.json", "test_*")
        plain_cpu += more
        differing += report(f"`onnx_operators`, {name}", cpu, plain_cpu, found, plain)
        item = first_failure(found)
        if item and route == "ort-unoptimized":
            cpu, found = ours(work, f"{case}::{item}", ONNX, route)
            alone, plain = theirs(work, *loop, route, "plain.json", item)
            differing += report("one failing test", cpu, alone, {item: found[item]}, plain)
    return differing


def torch_suite(work: Path, routes: Sequence[str], prefix: str) -> int:
    needs = ("expecttest", "onnx", "onnxruntime", "onnxscript", "packaging", "pyyaml", "setuptools")
    loop = (interpreter(work, TORCH, *needs), PLAIN / "torch_samples.py")
    case = "builtin:torch_operators"
    theirs(work, *loop, "onnx-dynamo", "plain.json", "abs/float32")
    differing = 0
    for route in routes:
        cpu, found = ours(work, f"{case}::{prefix}*", TORCH, route)
        plain_cpu, plain = theirs(work, *loop, route, "plain.json", prefix)
        differing += report(f"`torch_operators::{prefix}*`, {route}", cpu, plain_cpu, found, plain)
        item = first_failure(found)
        if item:
            cpu, found = ours(work, f"{case}::{item}", TORCH, route)
            alone, plain = theirs(work, *loop, route, "plain.json", item)
            differing += report("one failing sample", cpu, alone, {item: found[item]}, plain)
    return differing


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.atlas")
    parser.add_argument("--routes", nargs="*", choices=TORCH_ROUTES, default=TORCH_ROUTES)
    parser.add_argument("--prefix", default="", help="only torch's items that start with this")
    arguments = parser.parse_args()
    print(f"{machine.describe()}; {machine.cores()} cores\n")
    print("| suite | compatrix | plain loop | ratio | verdicts agree |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        differing = onnx_suite(Path(folder))
        if arguments.routes:
            differing += torch_suite(Path(folder), arguments.routes, arguments.prefix)
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
