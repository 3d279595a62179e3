"""A bundle: the probe, the cases and a small runner, as one zip file that Python can run."""

import importlib.metadata
import io
import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import packaging

from compatrix import __version__
from compatrix.model.axes import is_package
from compatrix.model.case import DEFAULT_TIMEOUT
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.row import SCHEMA
from compatrix.runner import luggage, variables
from compatrix.runner.bundled import FORMAT
from compatrix.runner.probing import PROBE, probe_digest
from compatrix.sources.existing.survey import STACK

_OURS = ("probe/**/*.py", "runner/bundled/*.py", "sources/existing/survey.py")
#: These need only the standard library, and run on Python 3.8 once their annotations are lazy.
_BORROWED = ("runner/verdicts.py", "sources/faults.py", "system/output.py", "system/redact.py")
_PACKAGES = ("", "runner/", "sources/", "sources/existing/", "system/")
_MAIN = """\
import sys

if sys.version_info < (3, 8):
    sys.stderr.write("this bundle needs Python 3.8 or later\\n")
    sys.exit(2)
from compatrix.runner.bundled.main import main

sys.exit(main())
"""


def bundle(matrix: Matrix, checks: Sequence[Check]) -> bytes:
    """The same input gives the same bytes."""
    cases = {check.case.name: check.case for check in checks}
    files = sorted({file for case in cases.values() for file in luggage.files_of(case)})
    top = Path(os.path.commonpath([file.parent for file in files] or [Path("/")]))
    axes = list(filter(is_package, matrix.axes))
    pins = dict.fromkeys({*STACK, *axes} - {"onnxruntime-gpu"}, "")
    plan = {
        "format": FORMAT,
        "compatrix": __version__,
        "schema": SCHEMA,
        "probe": probe_digest(),
        "axes": axes,
        "packages": [requirement_name(text) for text in matrix.packages],
        # `${NAME}` is filled in where the bundle runs, so that no secret is in it.
        "env": {**variables.FIXED, **matrix.env},
        "timeout": DEFAULT_TIMEOUT,
        "checks": [_check(check, top, check.needs(pins)) for check in checks],
    }
    entries = [("bundle.json", json.dumps(plan, indent=1).encode()), *_program()]
    entries += [(f"cases/{file.relative_to(top)}", file.read_bytes()) for file in files]
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in entries:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _check(check: Check, top: Path, needs: Sequence[str]) -> dict[str, Any]:
    case, header = check.case, check.case.header
    same = ["timeout", "rtol", "atol", "link", "requires_python"]
    same += ["bug_exit_codes", "ok_exit_codes", "bug_output"]
    return {
        "case": case.name,
        "kind": case.kind,
        "hash": case.hash,
        "path": f"cases/{case.path.relative_to(top)}",
        "source": case.source,
        "files": header.files,
        "options": check.options,
        "route": check.route.name,
        "steps": check.route.steps,
        "reference": check.is_reference,
        "needs": needs,
        "needs_torch": case.needs_torch,
        **{name: getattr(header, name) for name in same},
    }


def _program() -> Iterator[tuple[str, bytes]]:
    home = PROBE.parent
    yield "__main__.py", _MAIN.encode()
    for package in _PACKAGES:
        yield f"compatrix/{package}__init__.py", b""
    for file in (file for pattern in _OURS for file in sorted(home.glob(pattern))):
        yield f"compatrix/{file.relative_to(home)}", file.read_bytes()
    for name in _BORROWED:
        lazy = b"from __future__ import annotations\n"
        yield f"compatrix/{name}", lazy + (home / name).read_bytes()
    library = Path(packaging.__file__).parent
    for file in sorted(library.glob("*.py")):
        yield f"vendor/packaging/{file.name}", file.read_bytes()
    for entry in sorted(importlib.metadata.files("packaging") or ()):
        if entry.name.startswith("LICENSE"):
            yield f"vendor/packaging/{entry.name}", entry.read_binary()
