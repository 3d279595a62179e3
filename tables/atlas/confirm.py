"""`python tables/atlas/confirm.py [SUITE…]`: repeat every published mismatch without compatrix.

Each set of packages gets a new virtual environment, in which scripts.py runs a script for each
row. The smallest script of each finding is kept in `reproducers/`, and findings.md lists them.
It exits 1 unless every row is confirmed.
"""

import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from compatrix.results.jsonl import read_rows
from compatrix.results.operators import chain_of, operator_of
from compatrix.results.summary import version_order

HERE = Path(__file__).resolve().parent
UV = find_uv_bin()
SUITES = ("onnx_operators", "onnx_patterns", "torch_operators")
#: For each route, the package whose versions a finding names.
PACKAGES = {
    "ort-unoptimized": "onnxruntime",
    "ort-optimized": "onnxruntime",
    "openvino": "openvino",
}
Row = dict[str, Any]


def mismatches(suite: str) -> list[Row]:
    rows = read_rows(HERE / f"{suite}.parquet")
    return [row.as_dict() for row in rows if row.outcome == "mismatch"]


def packages_of(row: Row) -> dict[str, str]:
    """A script makes its test itself, so it has the maker's onnx."""
    if not row["made_with"]:
        return row["packages"]
    made = row["other_packages"]
    return row["packages"] | {name: made[name] for name in ("onnx", "protobuf", "numpy")}


def repeat(rows: list[Row]) -> None:
    """For rows of one suite with the same packages. Each gains `script`, `confirmed` and `said`."""
    first = rows[0]
    pins = [f"{name}=={version}" for name, version in packages_of(first).items()]
    checks = [[row["case"].partition("::")[2], row["route"]] for row in rows]
    request = json.dumps({"suite": first["case"].partition("::")[0], "checks": checks})
    with tempfile.TemporaryDirectory() as folder:
        python = f"{folder}/venv/bin/python"
        venv = [UV, "venv", "-q", "-p", first["axes"]["python"], f"{folder}/venv"]
        subprocess.run(venv, check=True)
        subprocess.run([UV, "pip", "install", "-q", "--no-deps", "-p", python, *pins], check=True)
        done = subprocess.run(
            [python, HERE / "scripts.py"],
            input=request,
            cwd=folder,
            env={**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "TMPDIR": folder},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise SystemExit(f"scripts.py failed in {first['cell']}:\n{done.stderr[-3000:]}")
        results = json.loads(Path(folder, "results.json").read_text())
    for row, result in zip(rows, results, strict=True):
        row.update(result)
        if not row["confirmed"]:
            print(
                f"DIFFERS {row['case']} {row['route']} in {row['cell']}: {row['said']}", flush=True
            )


def by_finding(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    """By route and operator. A chain that holds a pair which is wrong by itself is that finding."""
    chains = {chain_of(row["case"])[1:] for row in rows}
    findings = defaultdict(list)
    for row in rows:
        chain = chain_of(row["case"])[1:]
        pairs = [pair for pair in itertools.pairwise(chain) if pair in chains]
        operator = (operator_of(row["case"]) or "").removesuffix(" (expanded)")
        findings[row["route"], operator or " → ".join(pairs[0] if pairs else chain)].append(row)
    return findings


def keep_smallest(route: str, subject: str, rows: list[Row]) -> tuple[Row, str]:
    """Write the smallest script of the newest version, and return its row and its path."""
    package = PACKAGES.get(route, "torch")
    row = max(rows, key=lambda one: (version_order(one["packages"][package]), -len(one["script"])))
    wanted = re.findall(r"(?m)^import (torch|onnx\w*|openvino)$", row["script"])
    wanted += ["numpy", "onnx"] * route.startswith("onnx") + ["onnxscript"] * (
        route == "onnx-dynamo"
    )
    pins = ", ".join(f'"{name}=={packages_of(row)[name]}"' for name in sorted({*wanted, "numpy"}))
    head = f"# /// script\n# dependencies = [{pins}]\n# ///\n# fmt: off\n"
    head += (
        f'"""{subject} on {route}: this ends in an AssertionError while the fault is there."""\n\n'
    )
    path = f"reproducers/{route}/{re.sub(r'[^A-Za-z0-9]+', '_', subject).strip('_')}_wrong.py"
    (HERE / path).parent.mkdir(parents=True, exist_ok=True)
    (HERE / path).write_text(head + row["script"], encoding="utf-8")
    return row, path


def write_findings(rows: list[Row]) -> None:
    reports = tomllib.loads((HERE / "reports.toml").read_text(encoding="utf-8"))
    shutil.rmtree(HERE / "reproducers", ignore_errors=True)
    lines = [
        "# Wrong results with no error",
        "",
        "Written by `confirm.py`; see [the atlas](README.md).",
    ]
    section = None
    for (route, subject), its_rows in sorted(by_finding(rows).items()):
        package = PACKAGES.get(route, "torch")
        if route != section:
            section = route
            lines += ["", f"## {route}", "", f"| operator | {package} | difference | report |"]
            lines.append("| --- " * 4 + "|")
        row, path = keep_smallest(route, subject, its_rows)
        versions = sorted({one["packages"][package] for one in its_rows}, key=version_order)
        minors = ", ".join(".".join(version.split(".")[:2]) for version in versions)
        cause = row["cause"].replace(" on input 1", "").replace("|", "/")
        report = reports.get(route, {}).get(subject, "")
        report = f"[{report.rpartition('/')[2]}]({report})" if "://" in report else report
        lines.append(f"| [`{subject}`]({path}) | {minors} | {cause} | {report} |")
    (HERE / "findings.md").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> int:
    published = [suite for suite in SUITES if (HERE / f"{suite}.parquet").exists()]
    suites = sys.argv[1:] or published
    rows = [row for suite in suites for row in mismatches(suite)]
    groups = defaultdict(list)
    for row in rows:
        groups[row["case"].partition("::")[0], json.dumps(packages_of(row))].append(row)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(repeat, groups.values()))
    confirmed = [row for row in rows if row["confirmed"]]
    if not sys.argv[1:]:
        write_findings(confirmed)
    print(
        f"{len(confirmed)} of {len(rows)} rows confirmed, in {len(by_finding(confirmed))} findings"
    )
    return int(not 0 < len(confirmed) == len(rows))


if __name__ == "__main__":
    sys.exit(main())
