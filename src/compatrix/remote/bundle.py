"""A bundle: checks, their cases and the runner's own rules, as one zip file that Python runs."""

import importlib.metadata
import io
import json
import os
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import packaging

from compatrix import __version__
from compatrix.errors import InputError
from compatrix.model.axes import is_package
from compatrix.model.case import Case, RealInputs
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.route import Route
from compatrix.model.row import SCHEMA
from compatrix.remote import payload
from compatrix.remote.bundled import FORMAT, CheckEntry, Contents
from compatrix.runner.execute.probing import PROBE, SDK, code_files
from compatrix.runner.listener import Listener
from compatrix.runner.preparing import prepare
from compatrix.system import known_secrets
from compatrix.system.hashing import digest
from compatrix.system.redact import each_text, without_credentials, without_secrets
from compatrix.system.urls import stored_url

#: What a bundle carries of compatrix. It needs only the standard library of Python 3.8.
PORTABLE = (
    *("errors.py", "remote/bundled/*.py", "sources/faults.py", "sources/existing/survey.py"),
    *(f"system/{name}.py" for name in ("hashing", "limits", "output", "redact", "threads")),
    *(f"system/{name}.py" for name in ("credentials", "known_secrets", "urls")),
    *(f"model/{name}.py" for name in ("axes", "case", "cell", "check", "keys", "names")),
    *(f"model/{name}.py" for name in ("causes", "ending", "outcome", "result", "route")),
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
    prepare(cases.values(), Listener(), weights=False)
    files = sorted(payload.files_of(cases.values()))
    top = Path(os.path.commonpath([file.parent for file in files] or [Path("/")]))
    entries = dict(_program())
    for file in files:
        entries[f"cases/{file.relative_to(top)}"] = _public_content(file)
    described: list[CheckEntry] = []
    for check in checks:
        case = replace(check.case, path="cases" / check.case.path.relative_to(top), files=())
        case = _with_carried_inputs(replace(case, download=None), entries)
        header = replace(case.header, dependencies=each_text(stored_url, case.header.dependencies))
        case = replace(case, source=_masked_comments(case.source), header=header)
        case = replace(case, needs=each_text(stored_url, case.needs))
        route = _carry(check.route, entries)
        entry = {"case": case, "options": check.options, "route": route, "items": check.only_items}
        described.append(msgspec.to_builtins(entry, enc_hook=str))
    contents: Contents = {
        "format": FORMAT,
        "compatrix": __version__,
        "schema": SCHEMA,
        "axes": [axis for axis in matrix.axes if is_package(axis)],
        "packages": [requirement_name(text) for text in matrix.packages],
        "env": _public_variables(matrix.env),
        "checks": described,
    }
    entries["bundle.json"] = json.dumps(contents, indent=1).encode()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def _with_carried_inputs(case: Case, entries: dict[str, bytes]) -> Case:
    if not case.real_inputs:
        return case
    name = f"inputs/{case.hash}.npz"
    entries[name] = case.real_inputs.file.read_bytes()
    return replace(case, real_inputs=RealInputs(Path(name)))


def _public_content(file: Path) -> bytes:
    """A header's login is of no use where nothing is installed. Code is never changed."""
    data = file.read_bytes()
    if file.suffix not in (".py", ".toml"):
        text = data.decode("latin-1")
    else:
        text = data.decode(errors="surrogateescape")
        text = _masked_comments(text) if file.suffix == ".py" else without_credentials(text)
        data = text.encode(errors="surrogateescape")
    if known_secrets.is_in(text):
        raise InputError(f"{file}: holds a secret, which a bundle must not; pass it under `env`")
    return data


def _masked_comments(source: str) -> str:
    return re.sub(r"(?m)^#.*", lambda line: without_credentials(line[0]), source)


def _public_variables(declared: Mapping[str, str]) -> dict[str, str]:
    """One whose secret is written out has to be set where the bundle runs."""
    public = {}
    for name, text in declared.items():
        public[name] = text
        if without_secrets(text) != text:
            public[name] = f"${{{name}}}"
    return public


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
