"""`python tables/architectures/update.py [PART…]`: measure the atlas, and write it to this folder.

It resumes where it stopped. A failure is written only if a plain script ends in the same way.
Other flags, such as `--only=torch=2.8.0` or `-j1`, go to `compatrix run`.
"""

import argparse
import functools
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import compatrix
from compatrix.model.keys import case_of, item_of
from compatrix.model.outcome import Outcome
from compatrix.publish.site.scrub import scrubbed
from compatrix.results import parquet
from compatrix.results.database import Database
from compatrix.results.summary import version_order

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
sys.path.insert(0, str(HERE.parent / "atlas"))
from update import slim  # noqa: E402

COMPATRIX = [sys.executable, "-m", "compatrix"]
MATRIX = ["-m", "tables/architectures/matrix.yaml"]
LIBRARIES = ("transformers", "timm")
EXPORTERS = ("onnx-torchscript", "torch-export", "onnx-dynamo")
PARTS = ("most-used", "inductor", *EXPORTERS, "confirm", "write")
#: These go through each exporter in every cell. The others do only in the newest.
MOST_USED = {
    "transformers": """bert roberta distilbert deberta-v2 mpnet modernbert gpt2 llama mistral
        mixtral qwen2 qwen3 gemma3_text phi3 t5 bart whisper wav2vec2 vit clip dinov2""",
    "timm": "resnet efficientnet mobilenetv3 convnext vision_transformer eva",
}
INDUCTOR_SAMPLE = {"transformers": "bert llama", "timm": "resnet"}
NEWEST = {"transformers": "torch=2.16.0 transformers=5.27.1", "timm": "torch=2.16.0"}


def measure(library: str, part: str, out: Path, flags: list[str]) -> None:
    if part == "most-used":
        routes, items, cells = EXPORTERS, MOST_USED[library], ""
    elif part == "inductor":
        routes, items, cells = [part], INDUCTOR_SAMPLE[library], ""
    else:
        routes, items, cells = [part], "", NEWEST[library]
    command = [*COMPATRIX, "run", *MATRIX, "--profile", library, *flags]
    command += [f"--route={route}" for route in routes]
    command += [f"--case={library}_architectures::{item}" for item in items.split()]
    command += [f"--only={value}" for value in cells.split()]
    done = subprocess.run([*command, "--out", str(out / library), "--failures"], cwd=ROOT)
    # Status 1 is a failing check, and those are what the atlas is for.
    if done.returncode not in (0, 1):
        raise SystemExit(done.returncode)


def scripts_in(folder: Path) -> dict[tuple[str, str], dict[str, str]]:
    """How each plain script of a cell has ended, by its item and route."""
    path = folder / "endings.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    return {(one["item"], one["route"]): one for one in map(json.loads, lines)}


def confirm(library: str, out: Path) -> None:
    by_cell = defaultdict(list)
    for row in compatrix.read_rows(out / library):
        if row.failed and item_of(row.case):
            by_cell[row.cell].append(row)
    for cell, rows in by_cell.items():
        folder = out / "scripts" / cell
        done = scripts_in(folder)
        failures = [row for row in rows if (item_of(row.case), row.route) not in done]
        if failures:
            run_scripts(library, failures, folder)


def run_scripts(library: str, failures: list[compatrix.Row], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    pins = {}
    for row in failures:
        pins |= row.packages
    command = [*COMPATRIX, "env", *MATRIX, "--profile", library, "--out", str(folder)]
    command.append(f"--cell={failures[0].cell}")
    for name in ("onnx", "onnxruntime", "onnxscript"):
        command.append(f"--with={name}=={pins[name]}" if name in pins else f"--with={name}")
    python = subprocess.check_output(command, cwd=ROOT, text=True).strip()
    checks = json.dumps([[item_of(row.case), row.route, row.outcome] for row in failures])
    script = [python, HERE / "scripts.py", f"{library}_architectures", "endings.jsonl"]
    own = {"OMP_NUM_THREADS": "1", "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **own}
    subprocess.run(script, input=checks, text=True, cwd=folder, env=variables, check=True)


def is_confirmed(row: compatrix.Row, script: dict[str, str] | None) -> bool:
    """The same outcome, and for an error, most of the same words."""
    if not script or script["outcome"] != row.outcome:
        return False
    if row.outcome is not Outcome.FAIL:
        return True
    if "is dynamic, but is fixed" in (row.cause or ""):
        return "was fixed" in script["said"]
    words = re.findall(r"[A-Za-z]{4,}", row.cause or "")
    return sum(word in script["said"] for word in words) >= 0.8 * len(words)


def published(library: str, out: Path) -> list[compatrix.Row]:
    """Its rows, and a file for each script that shows wrong numbers."""
    scripts, rows = functools.cache(scripts_in), []
    # The newest cell comes last, so that its script is the one that stays.
    for row in sorted(compatrix.read_rows(out / library), key=lambda row: version_order(row.cell)):
        script = scripts(out / "scripts" / row.cell).get((item_of(row.case), row.route))
        if row.failed and not is_confirmed(row, script):
            cause = (
                "it did not pass, but a plain script does not show the same, so nothing is claimed"
            )
            row = replace(row, outcome=Outcome.BLOCKED, cause=cause)
        elif script and row.outcome is Outcome.MISMATCH:
            names = (library, "torch", "onnx", "onnxruntime", "onnxscript")
            pins = [f"{name}=={row.packages[name]}" for name in names if name in row.packages]
            header = f"# /// script\n# dependencies = {json.dumps(pins)}\n# ///\n# fmt: off\n"
            path = HERE / reproducer_of(row)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(header + script["script"])
        rows.append(slim(row, Path(row.origin.out)))
    return scrubbed(rows)


def reproducer_of(row: compatrix.Row) -> str:
    name = re.sub(r"\W", "_", f"{library_of(row)}_{item_of(row.case)}")
    return f"reproducers/{row.route}/{name}_wrong.py"


def library_of(row: compatrix.Row) -> str:
    return case_of(row.case).partition("_")[0]


def stack_of(row: compatrix.Row) -> str:
    library = library_of(row)
    return f"{library} {row.axes[library]}, torch {row.axes['torch']}"


def name_of(row: compatrix.Row) -> str:
    name = f"`{item_of(row.case)}`"
    return f"{name} (timm)" if library_of(row) == "timm" else name


def cause_of(row: compatrix.Row) -> str:
    return (row.cause or "").replace("|", "\\|").replace("`", "'")


def table(header: list[str], lines: list[list[object]]) -> list[str]:
    texts = []
    for cells in (header, ["---"] * len(header), *lines):
        texts.append("| " + " | ".join(map(str, cells)) + " |")
    return [*texts, ""]


def counts_table(rows: list[compatrix.Row]) -> list[str]:
    outcomes = (Outcome.PASS, Outcome.MISMATCH, Outcome.FAIL, Outcome.CRASH, Outcome.BLOCKED)
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[stack_of(row), row.route][row.outcome] += 1
    lines = []
    for key, count in counts.items():
        lines.append([*key, count.total(), *(count[outcome] for outcome in outcomes)])
    return table(["packages", "route", "ran", *outcomes], lines)


def changes_table(rows: list[compatrix.Row]) -> list[str]:
    stacks: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.outcome is Outcome.PASS or row.failed:
            stacks[name_of(row), row.route]["fails" if row.failed else "passes"].append(
                stack_of(row)
            )
    alike = defaultdict(list)
    for (name, route), seen in sorted(stacks.items()):
        if len(seen) > 1:
            alike[route, "<br>".join(seen["fails"]), "<br>".join(seen["passes"])].append(name)
    lines = [[", ".join(names), *key] for key, names in alike.items()]
    return table(["architectures", "route", "fails with", "passes with"], lines)


def findings_page(published_rows: list[compatrix.Row]) -> str:
    rows = [row for row in published_rows if item_of(row.case) and not row.blocked_by]
    rows.sort(key=lambda row: (version_order(stack_of(row)), row.route, row.case))
    wrong, errors = [], defaultdict(list)
    for row in rows:
        if row.outcome is Outcome.MISMATCH:
            link = f"[{name_of(row)}]({reproducer_of(row)})"
            wrong.append([link, stack_of(row), row.route, f"`{cause_of(row)}`"])
        elif row.failed:
            cause = re.sub(r"(?<![A-Za-z])\d+", "N", cause_of(row))[:150]
            errors[stack_of(row), row.route, f"`{cause}`"].append(name_of(row))
    lines = ["# What the atlas of architectures found", "", "`update.py` writes this page.", ""]
    lines += ["`blocked` is an item that does not build, or a failure that no script confirms.", ""]
    lines += counts_table(rows)
    lines += ["## What depends on the version", "", *changes_table(rows)]
    lines += ["## Wrong numbers, with no error", "", "Each name leads to its plain script.", ""]
    lines += table(["architecture", "packages", "route", "what"], wrong)
    ranked = sorted(errors, key=lambda key: -len(errors[key]))
    error_lines = [[*key, ", ".join(errors[key])] for key in ranked]
    lines += ["## Errors", "", *table(["packages", "route", "cause", "architectures"], error_lines)]
    return "\n".join(lines)


def write(out: Path) -> None:
    shutil.rmtree(HERE / "reproducers", ignore_errors=True)
    rows = [row for library in LIBRARIES for row in published(library, out)]
    with Database() as db:
        shutil.copyfile(parquet.write_rows(rows, db), HERE / "rows.parquet")
    (HERE / "findings.md").write_text(findings_page(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--library", choices=LIBRARIES, help="measure or confirm only this one")
    parser.add_argument("--out", type=Path, default=ROOT / ".compatrix/architectures")
    arguments, flags = parser.parse_known_args()
    out = arguments.out.resolve()
    for part in arguments.parts or PARTS:
        if part not in PARTS:
            parser.error(f"no part is named {part!r}")
        if part == "write":
            write(out)
            continue
        for library in [arguments.library] if arguments.library else LIBRARIES:
            if part == "confirm":
                confirm(library, out)
            else:
                measure(library, part, out, flags)


if __name__ == "__main__":
    main()
