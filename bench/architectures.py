"""`python -m bench.architectures`: the atlas of architectures against a plain loop over them."""

import argparse
import sys
import tempfile
from pathlib import Path

import compatrix
from bench.atlas import COMPATRIX, PLAIN, VARIABLES, interpreter, report, theirs
from bench.measure import measure
from compatrix.model.keys import case_of, item_of
from compatrix.system import machine

SUITE = "transformers_architectures"
AXES = ["--axis=torch=2.16.0", "--axis=transformers=5.27.1"]
ROUTES = ("torch-export", "onnx-torchscript", "onnx-dynamo")
ROWS = Path(__file__).parent.parent / "tables/architectures/rows.parquet"


def published_names() -> list[str]:
    names = set()
    for row in compatrix.read_rows(ROWS):
        if case_of(row.case) == SUITE and item_of(row.case):
            names.add(item_of(row.case))
    return sorted(names)


def ours(work: Path, names: list[str]) -> tuple[float, dict[str, str]]:
    command = [*COMPATRIX, "run", f"builtin:{SUITE}", *AXES, "--fresh", "-j1"]
    command += [f"--route={route}" for route in ROUTES]
    command += [f"--case={SUITE}::{name}" for name in names]
    cost = measure(command, VARIABLES, work / "compatrix.log", statuses=(0, 1))
    verdicts = {}
    for row in compatrix.read_rows(work / ".compatrix"):
        if row.route in ROUTES:
            verdicts[f"{item_of(row.case)} {row.route}"] = row.outcome
    return cost.cpu, verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.architectures")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth")
    names = published_names()[:: parser.parse_args().every]
    print(f"{machine.describe()}; {machine.cores()} cores\n")
    print("| suite | compatrix | plain loop | ratio | verdicts agree |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        python = interpreter(work, AXES, "accelerate", "onnx", "onnxruntime", "onnxscript")
        loop = (python, PLAIN / "architectures.py", "plain.json")
        # This fills the loop's cache of bytecode. compatrix keeps its own from run to run.
        theirs(work, *loop, "llama")
        cpu, found = ours(work, names)
        plain_cpu, plain = theirs(work, *loop, *names)
    return 1 if report(f"`{SUITE}`, {len(names)} items", cpu, plain_cpu, found, plain) else 0


if __name__ == "__main__":
    sys.exit(main())
