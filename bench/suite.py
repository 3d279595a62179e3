"""A project's own tests over a matrix: compatrix against `nox -j2`.

    python -m bench.suite PROJECT --axis numpy=1.26.4,2.0.2 [--unused six=1.16.0,1.17.0] [-- WORDS]

Each side starts with its downloads cached and nothing else. Prints rows for docs/speed.md.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import compatrix
from bench.measure import Cost, fair_variables, measure
from bench.upgrade import UV, copied, passed_in

NOXFILE = Path(__file__).parent / "suites/noxfile.py"
#: For each cell, how many of its tests pass.
Passes = Counter[str]


class Race:
    def __init__(self, arguments: argparse.Namespace, work: Path) -> None:
        self.arguments, self.work = arguments, work
        self.axes: dict[str, list[str]] = {}
        for text in (*arguments.axis, *arguments.unused):
            name, _, values = text.partition("=")
            self.axes[name] = values.split(",")
        self.cells = []
        for values in itertools.product(*self.axes.values()):
            self.cells.append(dict(zip(self.axes, values, strict=True)))
        self.variables = fair_variables(work / "cache")

    def download(self) -> None:
        project = copied(self.arguments.project.resolve(), self.work / "download")
        for number, cell in enumerate(self.cells):
            pins = [f"{name}=={version}" for name, version in cell.items()]
            words = [UV, "pip", "install", "--quiet", "--python", sys.executable, str(project)]
            words += ["pytest", *pins, *self.arguments.needs, f"--target={self.work}/{number}"]
            subprocess.run(words, check=True)

    def ours(self) -> tuple[Cost, Passes]:
        project = copied(self.arguments.project.resolve(), self.work / "compatrix")
        case = {"name": "tests", "run": ["pytest", *self.arguments.words]}
        case["self-contained"] = bool(self.arguments.unused)
        matrix = {"axes": self.axes, "packages": [".", *self.arguments.needs], "cases": [case]}
        (project / "matrix.yaml").write_text(json.dumps(matrix))
        argv = [sys.executable, "-m", "compatrix", "run", "-j2", "--out", self.work / "out"]
        argv += ["--matrix", project / "matrix.yaml"]
        cost = measure(argv, self.variables, self.work / "compatrix.log", (0, 1))
        passes: Passes = Counter()
        for row in compatrix.read_rows(self.work / "out"):
            if row.case and row.outcome == "pass":
                passes["-".join(row.axes[name] for name in self.axes)] += 1
        return cost, passes

    def theirs(self) -> tuple[Cost, Passes]:
        project = copied(self.arguments.project.resolve(), self.work / "nox")
        variables = {
            **self.variables,
            "BENCH_CELLS": json.dumps(self.cells),
            "BENCH_PROJECT": str(project),
            "BENCH_NEEDS": json.dumps(self.arguments.needs),
            "BENCH_WORDS": json.dumps(self.arguments.words),
            "BENCH_VERDICTS": str(self.work / "reports"),
        }
        argv = [sys.executable, "-m", "nox", "-f", NOXFILE, "-j2", "--envdir", self.work / "envs"]
        # Without this nox ignores -j, and would have one core.
        argv.append("--allow-parallel")
        cost = measure(argv, variables, self.work / "nox.log")
        passes: Passes = Counter()
        for report in (self.work / "reports").iterdir():
            passes[report.stem] += len(passed_in(report))
        return cost, passes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.suite")
    parser.add_argument("project", type=Path, help="a folder with a package and a pytest suite")
    parser.add_argument("words", nargs="*", help="for pytest")
    parser.add_argument("--axis", action="append", default=[], metavar="NAME=V,V")
    parser.add_argument(
        "--unused",
        action="append",
        default=[],
        metavar="NAME=V,V",
        help="an axis that the tests never load; they are then declared self-contained",
    )
    parser.add_argument("--with", dest="needs", action="append", default=[], metavar="REQUIREMENT")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="each side's best counts")
    arguments = parser.parse_intermixed_args()
    our_runs, their_runs = [], []
    for _ in range(arguments.runs):
        # Beside the project: /tmp is often another file system, where uv cannot link.
        with tempfile.TemporaryDirectory(".bench", dir=arguments.project.resolve().parent) as work:
            race = Race(arguments, Path(work))
            race.download()
            our_runs.append(race.ours())
            their_runs.append(race.theirs())
    ours, our_passes = min(our_runs, key=lambda run: run[0].wall)
    theirs, their_passes = min(their_runs, key=lambda run: run[0].wall)
    print("| project | cells | tests that pass | wall | nox's | CPU | nox's | speed |")
    print(
        f"| {arguments.project.name} | {len(race.cells)} | {our_passes.total()} "
        f"| {ours.wall:.1f} s | {theirs.wall:.1f} s | {ours.cpu:.1f} s | {theirs.cpu:.1f} s "
        f"| {theirs.wall / ours.wall:.2f}× |"
    )
    if our_passes != their_passes or not our_passes:
        raise SystemExit(f"the verdicts differ: {our_passes} against nox's {their_passes}")


if __name__ == "__main__":
    main()
