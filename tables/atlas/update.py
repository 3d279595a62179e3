"""`python tables/atlas/update.py [PART…]`: measure the atlas, and write its rows to this folder.

It resumes where it stopped, so the parts can be run on different days.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import compatrix
from compatrix.model.keys import case_of, item_of
from compatrix.publish.site.scrub import scrubbed
from compatrix.results import parquet
from compatrix.results.database import Database

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
EXPORTS = ("torch-export", "onnx-torchscript", "onnx-dynamo")
#: A compile takes a second or two, so these routes get fewer torches and one sample an operator.
COMPILED = {"inductor": "2.5.1,2.11.0,2.16.0", "inductor-backward": "2.11.0"}
PARTS = ("onnx", "openvino", "runtime", "exports", *COMPILED, "write")
#: A line of a traceback, as Python or TorchScript prints it.
FRAME = re.compile(r" |Traceback \(most|\S+\.py\(\d+\): ")


def run(out: Path, profile: str, *flags: str) -> None:
    command = [sys.executable, "-m", "compatrix", "run", "-m", "tables/atlas/matrix.yaml"]
    command += ["--profile", profile, "--out", str(out), "--failures", "--json", *flags]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE)
    # Status 1 is a failing check, and those are what the atlas is for.
    if done.returncode not in (0, 1, 3) or not done.stdout:
        raise SystemExit(done.returncode)
    faults = [row for row in json.loads(done.stdout) if row["outcome"] == "error"]
    if faults:
        print(f"{len(faults)} checks met a fault of the machine, such as: {faults[0]['cause']}")


def one_sample_each(out: Path, torch: str) -> list[str]:
    """For each operator, the float32 sample that has the most to its arguments."""
    samples = defaultdict(list)
    for row in compatrix.read_rows(out):
        if row.route == "eager" and row.axes["torch"] == torch and "/float32/" in (row.case or ""):
            samples[item_of(row.case).partition("/")[0]].append(row.case or "")
    if not samples:
        raise SystemExit("measure the part `exports` first")
    return [max(sorted(names), key=len) for names in samples.values()]


def measure(part: str, out: Path) -> None:
    if part == "exports":
        run(out / "torch", "torch", *(f"--route={route}" for route in EXPORTS))
    elif part in COMPILED:
        for torch in COMPILED[part].split(","):
            samples = [f"--case={name}" for name in one_sample_each(out / "torch", torch)]
            run(out / "torch", "torch", f"--route={part}", f"--only=torch={torch}", *samples)
    else:
        run(out / "onnx", part)


def write(out: Path) -> None:
    """One file for each suite, with the `env` rows of its cells."""
    for store in sorted(out.iterdir()):
        suites = defaultdict(list)
        for row in compatrix.read_rows(store):
            suites[case_of(row.case)].append(slim(row, store))
        installs = suites.pop("")
        for suite, rows in suites.items():
            if suite == "onnx_patterns":
                # The unoptimised graph is only a witness there. If it fails, the other row says so.
                rows = [row for row in rows if row.route == "ort-optimized"]
            # So is ONNX Runtime in a cell of OpenVINO's.
            rows = [row for row in rows if "openvino" not in row.axes or row.route == "openvino"]
            cells = {row.cell for row in rows}
            rows += [row for row in installs if row.cell in cells]
            with Database() as db:
                shutil.copyfile(parquet.write_rows(scrubbed(rows), db), HERE / f"{suite}.parquet")


def slim(row: compatrix.Row, store: Path) -> compatrix.Row:
    """Drop what takes most space and says least: a pass's log, a traceback's frames, milliseconds.

    The command loses its `--out`, which is a folder of this machine.
    """
    lines = row.log.splitlines(keepends=True) if row.failed else []
    log = "".join(line for line in lines if not FRAME.match(line))
    command = row.command.replace(f" --out {shlex.quote(str(store))}", "")
    origin = row.origin and replace(row.origin, out=None)
    return replace(row, log=log, command=command, origin=origin, seconds=round(row.seconds, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--out", type=Path, default=ROOT / ".compatrix/atlas")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        if part not in PARTS:
            parser.error(f"no part is named {part!r}")
        if part == "write":
            write(arguments.out.resolve())
        else:
            measure(part, arguments.out.resolve())


if __name__ == "__main__":
    main()
