"""A bundle: checks, their cases and the runner's own rules, as one zip file that Python runs."""

import importlib.metadata
import io
import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import packaging

from compatrix import __version__
from compatrix.model.axes import is_package
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.route import Route
from compatrix.model.row import SCHEMA
from compatrix.remote import payload
from compatrix.remote.bundled import FORMAT, CheckEntry, Contents
from compatrix.runner.execute.probing import PROBE, SDK, code_files
from compatrix.system.hashing import digest

#: What a bundle carries of compatrix. It needs only the standard library of Python 3.8.
PORTABLE = (
    *("errors.py", "remote/bundled/*.py", "sources/faults.py", "sources/existing/survey.py"),
    *(f"system/{name}.py" for name in ("hashing", "limits", "output", "redact")),
    *(f"model/{name}.py" for name in ("axes", "case", "cell", "check", "keys", "names")),
    *(f"model/{name}.py" for name in ("outcome", "result", "route")),
    "runner/plan.py",
    *(f"runner/execute/{name}.py" for name in ("blocking", "handover", "imports", "jobs", "judge")),
    *(f"runner/execute/{name}.py" for name in ("machine_faults", "probing", "report", "retry")),
    *(f"runner/execute/{name}.py" for name in ("variables", "verdicts")),
)
_MAIN = """\
import sys, tempfile, zipfile

if sys.version_info < (3, 8):
    sys.stderr.write("this bundle needs Python 3.8 or later\\n")
    sys.exit(2)
with zipfile.ZipFile(sys.argv[0]) as archive, tempfile.TemporaryDirectory() as home:
    archive.extractall(home)
    sys.path[0] = home
    from compatrix.remote.bundled.main import main

    sys.exit(main(home))
"""


def bundle(matrix: Matrix, checks: Sequence[Check]) -> bytes:
    """The same input gives the same bytes."""
    cases = {check.case.name: check.case for check in checks}
    files = sorted({file for case in cases.values() for file in payload.files_of(case)})
    top = Path(os.path.commonpath([file.parent for file in files] or [Path("/")]))
    entries = dict(_program())
    for file in files:
        entries[f"cases/{file.relative_to(top)}"] = file.read_bytes()
    described: list[CheckEntry] = []
    for check in checks:
        case = replace(check.case, path="cases" / check.case.path.relative_to(top), files=())
        route = _carry(check.route, entries)
        entry = {"case": case, "options": check.options, "route": route, "items": check.only_items}
        described.append(msgspec.to_builtins(entry, enc_hook=str))
    contents: Contents = {
        "format": FORMAT,
        "compatrix": __version__,
        "schema": SCHEMA,
        "axes": [axis for axis in matrix.axes if is_package(axis)],
        "packages": [requirement_name(text) for text in matrix.packages],
        "env": dict(matrix.env),
        "checks": described,
    }
    entries["bundle.json"] = json.dumps(contents, indent=1).encode()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _carry(route: Route, entries: dict[str, bytes]) -> Route:
    """Add the folders of a route's steps, and return the route as the bundle will find it."""
    steps = []
    for step in route.steps:
        folder = step.file.parent
        names = [str(file.relative_to(folder)) for file in code_files(folder)]
        inside = Path("routes", f"{folder.name}-{digest(names)[:6]}")
        for name in names:
            if str(inside / name) not in entries:
                entries[str(inside / name)] = (folder / name).read_bytes()
        steps.append(replace(step, file=inside / step.file.name))
    return replace(route, steps=steps, explainer=None)


def _program() -> Iterator[tuple[str, bytes]]:
    home = PROBE.parent
    yield "__main__.py", _MAIN.encode()
    for pattern in PORTABLE:
        for folder in Path("compatrix", pattern).parents[:-1]:
            yield f"{folder}/__init__.py", b""
    for pattern in PORTABLE:
        for file in sorted(home.glob(pattern)):
            yield f"compatrix/{file.relative_to(home)}", file.read_bytes()
    for file in (*code_files(PROBE), *code_files(SDK)):
        yield str(file.relative_to(home.parent)), file.read_bytes()
    library = Path(packaging.__file__).parent
    for file in sorted(library.glob("*.py")):
        yield f"vendor/packaging/{file.name}", file.read_bytes()
    for entry in sorted(importlib.metadata.files("packaging") or ()):
        if entry.name.startswith("LICENSE"):
            yield f"vendor/packaging/{entry.name}", entry.read_binary()
