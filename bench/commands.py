"""Each command, beside what a user would do instead.

    python -m bench.commands [--sizes small large] [--lines run bisect …]

The project is starlette 0.36.3, which httpx 0.28 broke. The small case is a script, and the large
one a part of its test suite. Each side starts with downloads cached and nothing else, but for the
lines that read the rows of `run`. Prints the table of docs/speed.md.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.measure import Cost, fair_variables, measure
from bench.upgrade import UV

HERE = Path(__file__).parent
HELD = ["anyio<4.4", "trio==0.24.0", "pytest==8.0.2", "python-multipart==0.0.9"]
RELEASES = ["0.24.0", "0.24.1", "0.25.0", "0.25.1", "0.25.2", "0.26.0", "0.27.0", "0.27.1"]
RELEASES += ["0.27.2", "0.28.0", "0.28.1"]
AXIS = ["0.24.1", "0.25.2", "0.26.0", "0.28.1"]
SCRIPT = """
import httpx
from starlette.responses import Response
from starlette.testclient import TestClient
assert TestClient(Response("hello")).get("/").text == "hello"
"""
REPORT = f"""
```python{SCRIPT}```
```
TypeError: Client.__init__() got an unexpected keyword argument 'app'
```
```
starlette==0.36.3
httpx==0.28.1
```
"""
NOXFILE = "import compatrix\ncompatrix.nox_sessions('matrix.yaml')\n"
_TESTS = [f"tests/test_{name}.py" for name in ("requests", "responses", "routing", "websockets")]
#: The words after `python`.
SIZES = {"small": ["check.py"], "large": ["-m", "pytest", "-Wignore", *_TESTS]}


class Line(NamedTuple):
    """Both sides are shell commands, with $C for compatrix and $BY for by_hand.py."""

    name: str
    ours: str
    instead: str = ""
    theirs: str = ""
    #: Whether it starts from what the lines before it left.
    goes_on: bool = False


def by_hand(how: str, versions: list[str]) -> str:
    return f"$BY {how} {' '.join(f'httpx=={version}' for version in versions)} -- $CASE"


_EACH = ("a loop over the cells, two at a time", by_hand("each", AXIS))
_BOTH = ("running both", by_hand("each", ["0.24.0", "0.28.1"]))
_HALVE = ("bisecting by hand", by_hand("halve", RELEASES))
_NEWEST = ("stepping back from the newest", by_hand("newest", RELEASES))
_READ = "import json; print(sum(json.loads(row)['outcome'] == 'pass' for row in open('../rows')))"
_API = "import compatrix; compatrix.run(compatrix.load(), jobs=2)"
_ANYIOS = "$BY each 'httpx==0.26.0 anyio==3.4.0' httpx==0.26.0 -- $CASE"
_ENDS = "--old ../old.txt --new ../new.txt"
LINES = [
    Line("--help", "$C --help", "`nox --help`", "$PY -m nox --help"),
    Line("list", "$C list", "`nox -l`", "$PY -m nox -l -f $NOXFILE"),
    Line("run", "$C run -j2", *_EACH),
    Line("run, unchanged", "$C run -j2", *_EACH, goes_on=True),
    Line("results", "$C results --format jsonl > ../rows", goes_on=True),
    Line("results, as a table", "$C results", "a script on JSONL", f'$PY -c "{_READ}"', True),
    Line("show", "$C show --only httpx=0.28.1", "`grep`", "grep 0.28.1 ../rows", True),
    Line("merge", "$C merge ../rows --out ../merged", "`cat`", "cat ../rows", True),
    Line("diff", "$C diff ../rows ../rows", "`diff`", "diff ../rows ../rows", True),
    Line("publish", "$C publish ../site ../rows", goes_on=True),
    Line("clean", "$C clean", goes_on=True),
    Line("the API's run", f'$PY -c "{_API}"', *_EACH),
    Line("nox -s matrix", "$PY -m nox -s matrix -f ours.py --no-venv -- -j2", *_EACH),
    Line("env", "$C env --only httpx=0.26.0", "`uv pip install`", "$BY each httpx==0.26.0 -- -V"),
    Line("compare", f"$C compare -j2 {_ENDS}", *_BOTH),
    Line("blame", "$C blame -j2 --good ../old.txt --bad ../new.txt", *_BOTH),
    Line("upgrade", f"$C upgrade -j2 {_ENDS}", *_HALVE),
    Line("bisect", "$C bisect -j2 httpx --good 0.24.0 --bad 0.28.1", *_HALVE),
    Line("pin", "$C pin -j2 httpx --range '>=0.24,<0.29'", *_HALVE),
    Line("pick", "$C pick -j2 --axis httpx=0.28.1 --require 'httpx<0.29'", *_NEWEST),
    Line("bounds", "$C bounds -j2 --only httpx=0.26.0", "the oldest and the newest", _ANYIOS),
    Line(
        "repro", "$C repro --run ../report.md", "its script", "$BY each httpx==0.28.1 -- check.py"
    ),
    Line("doctor", "$C doctor ../new.txt"),
    Line("init", "rm matrix.yaml && $C init"),
    Line("ci", "$C ci github"),
    Line("bundle", "$C bundle -o ../bundle.pyz check.py"),
]


class Table:
    def __init__(self, work: Path) -> None:
        self._work, self._project = work, work / "sides/project"
        fetch = ["run", "-q", "--no-project", "--with=pip", "pip", "download", "-q", "--no-deps"]
        subprocess.run([UV, *fetch, "--no-binary=starlette", "starlette==0.36.3"], cwd=work)
        with tarfile.open(work / "starlette-0.36.3.tar.gz") as archive:
            archive.extractall(work, filter="data")
        self._variables = {
            **fair_variables(work / "sides/cache"),
            "PY": sys.executable,
            "C": f"{sys.executable} -m compatrix",
            "BY": f"{sys.executable} {HERE / 'plain/by_hand.py'}",
            "NOXFILE": str(HERE / "suites/noxfile.py"),
            "BENCH_CELLS": json.dumps([{"httpx": version} for version in AXIS]),
        }
        self._start(["-V"])
        self._time(by_hand("each", RELEASES))

    def costs(self, line: Line, size: str) -> tuple[Cost, Cost | None]:
        if not line.goes_on:
            self._start(SIZES[size])
        return self._time(line.ours), self._time(line.theirs) if line.theirs else None

    def _start(self, words: list[str]) -> None:
        shutil.rmtree(self._project.parent, ignore_errors=True)
        shutil.copytree(self._work / "starlette-0.36.3", self._project)
        self._variables["CASE"] = " ".join(words)
        case = {"name": "case", "run": ["python", *words], "self-contained": True}
        matrix = {"axes": {"httpx": AXIS}, "packages": [".", *HELD], "cases": [case]}
        files = {"matrix.yaml": json.dumps(matrix), "check.py": SCRIPT, "ours.py": NOXFILE}
        files["../report.md"] = REPORT
        files["requirements.txt"] = "\n".join(HELD)
        files["../old.txt"] = "\n".join([*HELD, "httpx==0.24.0"])
        files["../new.txt"] = "\n".join([*HELD, "httpx==0.28.1"])
        for name, text in files.items():
            (self._project / name).write_text(text)

    def _time(self, command: str) -> Cost:
        argv = ["sh", "-c", f"cd sides/project && {command}"]
        return measure(argv, self._variables, self._work / "commands.log", (0, 1))


def commands(work: Path, sizes: list[str], lines: list[Line]) -> None:
    table, texts = Table(work), dict.fromkeys(lines, "")
    for size in sizes:
        for line in lines:
            ours, theirs = table.costs(line, size)
            texts[line] += f" {ours.cpu:.2f} s |"
            if theirs:
                texts[line] += f" {theirs.cpu:.2f} s | {theirs.wall / ours.wall:.2f}× |"
            else:
                texts[line] += " | |"
    heading = "".join(f" {size}: CPU | its CPU | speed |" for size in sizes)
    print(f"\n| command | instead |{heading}\n|{' --- |' * (2 + 3 * len(sizes))}")
    for line, text in texts.items():
        print(f"| {line.name} | {line.instead} |{text}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.commands")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--lines", nargs="+", metavar="NAME", help="default: all")
    arguments = parser.parse_args()
    lines = [line for line in LINES if not arguments.lines or line.name in arguments.lines]
    # Beside the checkout: /tmp is often another file system, where uv cannot link.
    with tempfile.TemporaryDirectory(".bench", dir=".") as work:
        commands(Path(work).resolve(), arguments.sizes, lines)


if __name__ == "__main__":
    main()
