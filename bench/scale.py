"""The commands that must stay quick on large input.

`python -m bench.scale` times `results`, `merge`, `diff` and `publish` on a million rows.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bench.made_up_rows import SHAPES, as_parquet, fill
from bench.measure import measure

_RUNS = 3
_MILLION = 1_000_000
#: `republish` is `publish` over the site of the night before.
_COMMANDS = {
    "results": ["results", "--out", "store"],
    "merge": ["merge", "after.jsonl", "--out", "made"],
    "diff": ["diff", "before.jsonl", "after.jsonl"],
    "diff-parquet": ["diff", "before.parquet", "after.parquet"],
    "publish": ["publish", "made", "before.jsonl"],
    "republish": ["publish", "made", "after.jsonl"],
}
_OTHER_FORMATS = ("jsonl", "parquet", "csv", "markdown", "junit")


def scale(work: Path, variables: Mapping[str, str]) -> None:
    """The whole table. Only the small inputs are run more than once."""
    timer = _Timer(work, variables, _RUNS)
    _print_heading()
    timer.time("`--help`", ["--help"])
    for cells in (1_000, 10_000):
        sizes = {"a": 10, "b": 10, "c": 10, "d": cells // 1000}
        axes = {name: [f"1.{n}.0" for n in range(size)] for name, size in sizes.items()}
        (work / f"{cells}.yaml").write_text(json.dumps({"axes": axes}))
        timer.time(f"`list --json`, {cells:,} cells", ["list", "--json", "-m", f"{cells}.yaml"])
    for count, runs in ((10_000, _RUNS), (_MILLION, 1)):
        for shape in SHAPES:
            timer = _Timer(work / f"{shape}-{count}", variables, runs)
            _time_rows(timer, shape, count, _COMMANDS, _OTHER_FORMATS)


class _Timer:
    """Runs commands in a folder, and prints a line for the best run of each."""

    def __init__(self, folder: Path, variables: Mapping[str, str], runs: int) -> None:
        self.folder, self._variables, self._runs = folder, variables, runs

    def time(self, title: str, words: Sequence[str], start_from: Path | None = None) -> None:
        """Each run finds no folder `made`, or a copy of `start_from` there."""
        argv = [sys.executable, "-m", "compatrix", *words]
        costs = []
        for _ in range(self._runs):
            shutil.rmtree(self.folder / "made", ignore_errors=True)
            if start_from:
                shutil.copytree(start_from, self.folder / "made")
            costs.append(measure(argv, self._variables, self.folder / "scale.log"))
        best = min(costs, key=lambda cost: cost.wall)
        memory = f"{best.memory / 2**20:.0f} MiB"
        print(f"| {title} | {self._runs} | {best.wall:.2f} s | {best.cpu:.2f} s | {memory} |")
        sys.stdout.flush()


def _print_heading() -> None:
    print("\n| command | best of | wall | CPU | peak memory |\n| --- | --- | --- | --- | --- |")


def _time_rows(
    timer: _Timer, shape: str, count: int, commands: Iterable[str], formats: Iterable[str]
) -> None:
    timer.folder.mkdir()
    fill(timer.folder, SHAPES[shape], count)
    rows = f"{count:,} rows, {SHAPES[shape].rows_per_cell:,} a cell"
    for form in formats:
        timer.time(f"`results` as {form}, {rows}", [*_COMMANDS["results"], "--format", form])
    for name in commands:
        if name == "republish":
            site = (timer.folder / "made").rename(timer.folder / "site")
            timer.time(f"`publish` over the night before, {rows}", _COMMANDS[name], site)
        elif name == "diff-parquet":
            for night in ("before", "after"):
                as_parquet(timer.folder / f"{night}.jsonl")
            timer.time(f"`diff` from Parquet, {rows}", _COMMANDS[name])
        else:
            timer.time(f"`{name}`, {rows}", _COMMANDS[name])
    # A million rows take several gigabytes.
    shutil.rmtree(timer.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=_MILLION)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--commands", nargs="+", choices=_COMMANDS, default=list(_COMMANDS))
    parser.add_argument("--runs", type=int, default=_RUNS, help="the best counts")
    options = parser.parse_args()
    if "republish" in options.commands and "publish" not in options.commands:
        parser.error("republish needs publish")
    commands = [name for name in _COMMANDS if name in options.commands]
    _print_heading()
    with tempfile.TemporaryDirectory() as work:
        for shape in dict.fromkeys(options.shapes):
            timer = _Timer(Path(work, shape), os.environ, options.runs)
            _time_rows(timer, shape, options.rows, commands, ())


if __name__ == "__main__":
    main()
