"""`python confirm.py ROWS.parquet`: repeat one row of each cause of failure without compatrix.

Each gets a new virtual environment with the row's packages, and runs the case itself or plain.py.
It exits 1 unless every one fails there too, and in the same way.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from compatrix import read_rows

HERE = Path(__file__).resolve().parent
UV = find_uv_bin()
Row = dict[str, Any]


def words(text: str) -> str:
    """Without the numbers, addresses and paths that vary between runs of one fault."""
    return " ".join(re.sub(r"0x\w+|[\w$.-]*/\S*|[^A-Za-z]", " ", text).split())


def one_of_each(rows: list[Row]) -> list[Row]:
    """Wrong numbers look alike whatever made them, so each check's are a cause of their own."""
    found = {}
    for row in rows:
        # A row with a maker took two environments, and this repeats one.
        if row["made_with"]:
            continue
        if row["outcome"] in ("fail", "mismatch", "crash", "timeout", "flaky"):
            own = (row["case"], row["route"]) if row["outcome"] != "fail" else ()
            found[row["outcome"], words(row["cause"]), own] = row
    return list(found.values())


def command(row: Row) -> list[str]:
    if row["case"] is None:
        return ["-c", row["cause"].partition(":")[0].replace("-", "_")]
    case = str(HERE.parent / "smoke" / f"{row['case']}.py")
    if row["route"] == "script":
        return [case]
    return [str(HERE / "plain.py"), case, row["route"], json.dumps(row["options"])]


def alike(row: Row, status: int | None, output: str) -> bool:
    if row["outcome"] == "timeout" or status is None:
        return row["outcome"] == "timeout" and status is None
    if row["outcome"] == "crash":
        return status < 0 and signal.Signals(-status).name in row["cause"]
    if row["outcome"] == "mismatch":
        return status != 0 and "the outputs differ" in output
    cause = re.sub(r"^(import \S+|exit status \d+): ", "", row["cause"])
    # A cause may end in a reason that was printed before the error.
    error, _, reason = cause.rpartition(": ")
    is_said = says(output, cause) or (says(output, error) and says(output, reason))
    return status != 0 and is_said


def says(output: str, text: str) -> bool:
    """A cause leaves out C++ signatures, so its words must come in order, but may be apart."""
    wanted = words(text).split()[:16]
    said = iter(words(output).split())
    return bool(wanted) and all(word in said for word in wanted)


def repeat(row: Row, work: Path) -> tuple[bool, str]:
    python = work / row["lock"] / "bin/python"
    if not (python.parent / "installed").exists():
        pins = [f"{name}=={version}" for name, version in row["packages"].items()]
        venv = [UV, "venv", "-q", "--clear", "-p", row["axes"]["python"], work / row["lock"]]
        subprocess.run(venv, check=True)
        subprocess.run([UV, "pip", "install", "-q", "--no-deps", "-p", python, *pins], check=True)
        (python.parent / "installed").touch()
    variables = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
    # Time enough that a slow start cannot pass for a hang.
    limit = 3 * row["seconds"] if row["outcome"] == "timeout" else 900
    with tempfile.TemporaryDirectory() as folder:
        keywords: Any = {"capture_output": True, "text": True, "errors": "replace", "cwd": folder}
        try:
            done = subprocess.run([python, *command(row)], env=variables, timeout=limit, **keywords)
        except subprocess.TimeoutExpired:
            return alike(row, None, ""), "it ran out of time"
    output = done.stdout + done.stderr
    return alike(row, done.returncode, output), output


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--case", action="append", help="only this case's causes")
    parser.add_argument("--work", type=Path, help="keep the environments in this folder")
    arguments = parser.parse_args()
    rows = one_of_each([row.as_dict() for row in read_rows(arguments.rows)])
    rows = [row for row in rows if not arguments.case or row["case"] in arguments.case]
    work = (arguments.work or Path(tempfile.mkdtemp())).resolve()

    def confirmed(lock: str) -> int:
        count = 0
        for row in (row for row in rows if row["lock"] == lock):
            agrees, output = repeat(row, work)
            line = f"{row['case']} {row['route']} in {row['cell']}: {row['cause'][:100]}"
            said = f"confirmed {line}" if agrees else f"DIFFERS {line}\n{output[-1500:]}"
            print(said, flush=True)
            count += agrees
        return count

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        count = sum(pool.map(confirmed, dict.fromkeys(row["lock"] for row in rows)))
    if not arguments.work:
        shutil.rmtree(work)
    print(f"{count} of {len(rows)} causes confirmed")
    return int(not 0 < count == len(rows))


if __name__ == "__main__":
    sys.exit(main())
