"""`compatrix upgrade` against a loop that upgrades one package at a time.

    python -m bench.upgrade PROJECT

Each side works in a copy of the project. Prints the rows of the table in docs/upgrade.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from uv import find_uv_bin

from bench.measure import Cost, fair_variables, measure

UV = find_uv_bin()
POETRY = [sys.executable, "-m", "poetry", "--no-interaction"]
SIDES = ("compatrix", "loop")


class Project:
    """A project as its user works on it: one .venv, which its own tool keeps like the lock."""

    def __init__(self, root: Path) -> None:
        self.root, self.python = root, root / ".venv/bin/python"
        for name in ("uv.lock", "poetry.lock", "requirements.txt"):
            self.lock = root / name
            if self.lock.is_file():
                return
        raise SystemExit(f"{root} has no uv.lock, poetry.lock or requirements.txt")

    def run(self, *argv: str | Path) -> subprocess.CompletedProcess[str]:
        variables = {**os.environ, "VIRTUAL_ENV": str(self.root / ".venv")}
        return subprocess.run(argv, cwd=self.root, env=variables, capture_output=True, text=True)

    def upgrade(self, name: str | None = None) -> bool:
        """Lock the newest of one package, or of all."""
        flags = ["--upgrade-package", name] if name else ["--upgrade"]
        if self.lock.name == "uv.lock":
            argv = [UV, "lock", *flags]
        elif self.lock.name == "poetry.lock":
            argv = [*POETRY, "update", "--lock", *([name] if name else [])]
        else:
            argv = [UV, "pip", "compile", "requirements.in", "-o", "requirements.txt", *flags]
        return self.run(*argv).returncode == 0

    def install(self) -> bool:
        if not self.python.exists():
            self.run(UV, "venv", "--no-project")
        if self.lock.name == "uv.lock":
            argv = [UV, "sync", "--frozen"]
        elif self.lock.name == "poetry.lock":
            argv = [*POETRY, "sync"]
        else:
            argv = [UV, "pip", "sync", "requirements.txt"]
        return self.run(*argv).returncode == 0

    def versions(self) -> dict[str, str]:
        listing = self.run(UV, "pip", "list", "--format=json", "--exclude-editable").stdout
        return {package["name"]: package["version"] for package in json.loads(listing)}

    def passing(self) -> set[str]:
        """Run the whole suite."""
        report = self.root / "report.xml"
        report.unlink(missing_ok=True)
        flags = ["--continue-on-collection-errors", "--tb=short", f"--junit-xml={report}"]
        self.run(self.python, "-m", "pytest", *flags)
        return set(passed_in(report)) if report.exists() else set()


def passed_in(report: Path) -> list[str]:
    """The tests that pass, by a JUnit file."""
    passed = []
    for test in ElementTree.parse(report).iter("testcase"):
        if {part.tag for part in test}.isdisjoint({"failure", "error", "skipped"}):
            passed.append(f"{test.get('classname')}::{test.get('name')}")
    return passed


def loop(project: Project) -> dict[str, object]:
    """Try everything at once. If that is worse, keep or revert one package at a time."""
    project.install()
    old, kept, reference = project.versions(), project.lock.read_bytes(), project.passing()
    if not reference:
        raise SystemExit("no test passes under the old lock")
    if not project.upgrade() or not project.install():
        raise SystemExit("the upgrade of everything does not install")
    newest = project.versions()
    environments, held = 2, []
    if reference <= project.passing():
        return {"environments": environments, "constraints": held}

    now = old
    for name in sorted(old.keys() & newest.keys()):
        if now.get(name) in (None, newest[name]):
            continue
        project.lock.write_bytes(kept)
        is_good = project.upgrade(name) and project.install()
        if is_good and project.versions() == now:
            continue
        environments += 1
        is_good = is_good and reference <= project.passing()
        spent = f"{environments} environments, {sum(os.times()[:4]):.0f} s of CPU so far"
        print(f"{name}: {'kept' if is_good else 'reverted'}; {spent}", file=sys.stderr, flush=True)
        if is_good:
            kept, now = project.lock.read_bytes(), project.versions()
        else:
            held.append(f"{name}=={now[name]}")
    project.lock.write_bytes(kept)
    return {"environments": environments, "constraints": held}


def copied(source: Path, folder: Path) -> Path:
    left_out = shutil.ignore_patterns(".venv", ".compatrix", "__pycache__")
    return shutil.copytree(source, folder / source.name, symlinks=True, ignore=left_out)


def download(project: Project) -> None:
    """Fill the tool's cache with both ends. compatrix installs with uv, so fill that too."""
    for _ in range(2):
        project.install()
        if project.lock.name == "poetry.lock":
            pins = [f"{name}=={version}" for name, version in project.versions().items()]
            project.run(UV, "pip", "install", "--reinstall", "--no-deps", *pins)
        project.upgrade()


def race(side: str, source: Path, work: Path) -> tuple[Cost, dict]:
    """compatrix starts with no environment and no result of its own."""
    root = copied(source, work / side)
    argv = [sys.executable, "-m", "compatrix", "upgrade", "--json"]
    if side == "loop":
        argv = [sys.executable, "-m", "bench.upgrade", "--only-loop", "."]
    variables = fair_variables(work / "cache")
    if side == "loop":
        variables["PYTHONPATH"] = str(Path(__file__).parents[1])
    answer = work / f"{side}.json"
    # Neither its log nor its answer may be a file of the project, which they would change.
    script = 'cd "$1" && answer=$2 && shift 2 && exec "$@" > "$answer"'
    shell = ["sh", "-c", script, "sh", root, answer]
    cost = measure([*shell, *argv], variables, work / f"{side}.log")
    return cost, json.loads(answer.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.upgrade")
    parser.add_argument("project", type=Path, help="a folder with a lock and a pytest suite")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES, help="default: both")
    parser.add_argument("--cached", action="store_true", help="an earlier run has downloaded all")
    parser.add_argument("--work", type=Path, help="a new folder to work in, and to keep")
    parser.add_argument("--only-loop", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    source = arguments.project.resolve()
    if arguments.only_loop:
        print(json.dumps(loop(Project(source))))
        return

    # Beside the project: /tmp is often another file system, where uv cannot link.
    with tempfile.TemporaryDirectory(".bench", dir=source.parent) as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        if not arguments.cached:
            download(Project(copied(source, work / "download")))
        print("| project | by | environments | wall | CPU | held back |")
        print("| --- | --- | --- | --- | --- | --- |")
        for side in arguments.sides:
            cost, answer = race(side, source, work)
            figures = f"{answer['environments']} | {cost.wall:.0f} s | {cost.cpu:.0f} s"
            held = ", ".join(answer["constraints"])
            print(f"| {source.name} | {side} | {figures} | {held} |", flush=True)


if __name__ == "__main__":
    main()
