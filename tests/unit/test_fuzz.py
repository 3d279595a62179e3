"""Whatever is done to a file, its reader accepts it or raises InputError."""

import json
import random

import pytest
from support import ROOT

from compatrix.answers.repro.blocks import split
from compatrix.answers.repro.facts import stated_date, stated_versions
from compatrix.answers.repro.report import readings
from compatrix.answers.stacks import stated_stack
from compatrix.config.cases import read_case
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.config.patches import read_patches
from compatrix.errors import InputError
from compatrix.model.expand import expand
from compatrix.model.patch import Record
from compatrix.model.row import Row
from compatrix.recipes.causes import find_cause
from compatrix.results.jsonl import read_rows
from compatrix.sources.patching import Dependency, edit
from compatrix.system.files import read_text

PIECES = [
    *(bytes([byte]) for byte in b"[]{}:,-#&*!|>'\"\n\t =.$\\\0\xff\xfe0"),
    *(b"null", b"*a", b"&a ", b"<<: ", b"[]", b"{}", b"1e999", b"nan", b"---\n", b"9" * 5000),
]
MATRIX = """
axes: {python: 3.11, cuda: cpu, a: [1.0.0, 2.1], b: [latest, auto], c: {range: ">=1", each: minor}}
zip: [[a, b]]
exclude: [{a: "<2", b: auto}]
include: [{a: 3.0.0}]
packages: ["x>=1"]
as-of: 2025-06-01
env: {A: b}
cases: [{name: unit, run: "pytest -q"}]
known: [{case: unit, when: {a: 1.0.0}, options: {x: 1}, outcome: fail, cause: "a.*"}]
profiles: {p: {axes: {a: []}}}
"""
PATCH = """
if: {name: a, version_ge: "1.0", timestamp_lt: 5, has_depends: "b *", not_subdir_in: [osx-64]}
then:
  - replace_depends: {old: "b ==1.0", new: "b >=${version}"}
  - add_depends: [c <2]
  - relax_exact: {name: d, max_pin: x.x}
  - tighten_depends: {name: b, upper_bound: '3.0'}
"""
CASE = """
# /// script
# dependencies = ["a>=1"]
# requires-python = ">=3.9"
# [tool.compatrix]
# options = { dtype = ["float16"], opset = [17], size = [1, 2.5] }
# routes = ["eager"]
# timeout = 5
# tags = "x"
# ///
def model(size): ...
def inputs(): ...
"""
ROW = json.dumps(Row(cell="c", axes={"a": "1"}, route="env", outcome="pass", time="t").as_dict())


FREEZE = "torch==2.5.1 ; python_version > '3'\npython 3.11.7\n-e .\nml_dtypes=0.5.1=py311_0\n"
PYLOCK = """lock-version = "1.0"
created-by = "a"
[[packages]]
name = "a"
version = "1.0"
marker = "os_name == 'posix'"
wheels = [{url = "https://example.org/a-1.0-py3-none-any.whl", hashes = {sha256 = "ab"}}]
"""
REPORT = """Opened on Jun 17, 2024. It works with onnx 1.16, but not with onnx==1.17.0.
```python
>>> import onnx
>>> exit(0)
```
```
ValueError: no such thing as that
```
"""
LOG = (
    "BUILD START\nApplying patch: a.patch\nFAILED: a.o\na.c:1:1: error: no\nninja: build stopped\n"
)


def use_report(path):
    blocks = split(read_text(path))
    return readings(read_text(path)), stated_date(blocks), stated_versions(blocks, ["onnx"])


def use_patches(path):
    depends = [Dependency("b ==1.0"), Dependency("d ==2.1.0")]
    change = edit(read_patches([wrap(str(path), "test")], ROOT), Record("a", "1.0", "x"), depends)
    return change and (change.tightens, [d.as_pep508() for d in change.after])


def use_environment(path):
    here = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}
    return stated_stack(str(path), here, path.parent)


@pytest.mark.parametrize(
    ("name", "text", "use"),
    [
        ("matrix.yaml", MATRIX, lambda path: expand(load(path), lambda *_: ["1.0.0"])),
        ("patch.yaml", PATCH, use_patches),
        ("case.py", CASE, read_case),
        ("rows.jsonl", ROW, lambda path: [row.key for row in read_rows(path)]),
        ("freeze.txt", FREEZE, use_environment),
        ("pylock.toml", PYLOCK, use_environment),
        ("report.md", REPORT, use_report),
        ("build.log", LOG, lambda path: find_cause(read_text(path))),
    ],
    ids=["matrix", "patch", "case", "rows", "freeze", "pylock", "report", "log"],
)
@pytest.mark.parametrize("rounds", [250, pytest.param(5000, marks=pytest.mark.soak)])
def test_damaged_input_never_ends_in_a_traceback(tmp_path, name, text, use, rounds):
    path, chance, refused = tmp_path / name, random.Random(0), 0
    path.write_text(text)
    assert use(path)
    for _ in range(rounds):
        data = bytearray(text.encode())
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(data))
            data[at : at + chance.choice((0, 1, 1, 4, 12))] = chance.choice([b"", *PIECES])
        path.write_bytes(data)
        try:
            use(path)
        except InputError as error:
            assert name in str(error)
            refused += 1
    # Any text is a report or a log.
    assert refused < rounds and (refused or name in ("report.md", "build.log"))
