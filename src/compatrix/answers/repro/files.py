"""The case and the matrix.yaml that stand for a report."""

import json
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from compatrix.answers.repro.scripts import Script
from compatrix.answers.repro.stack import Rebuilt
from compatrix.errors import InputError
from compatrix.system.files import write_atomic
from compatrix.system.hashing import file_digest

_WRITTEN = ".written.json"


def case_text(script: Script, keys: Mapping[str, object]) -> str:
    # The matrix names every package, so the case adds none.
    header = "dependencies = []\n" + (f"[tool.compatrix]\n{tomli_w.dumps(keys)}" if keys else "")
    lines = ["/// script", *header.splitlines(), "///"]
    return "".join(f"# {line}\n" for line in lines) + script.source + "\n"


def matrix_text(stack: Rebuilt, case: str) -> str:
    lines = ["# The reporter's stack.", "axes:"]
    for name, value in stack.reported.items():
        remark = f"  # guessed: {stack.guessed[name]}" if name in stack.guessed else ""
        lines.append(f'  {name}: ["{value}"]{remark}')
    lines += ["# Today's.", "include:"]
    for number, (name, value) in enumerate(stack.today.items()):
        lines.append(f'  {" " if number else "-"} {name}: "{value}"')
    return "\n".join([*lines, f"cases: [{case}]", ""])


def write(folder: Path, texts: Mapping[str, str]) -> list[str]:
    """Returns the files that were edited since they were written, and so are left alone."""
    try:
        written = dict(json.loads((folder / _WRITTEN).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = {}
    for name in texts:
        if name not in written and (folder / name).exists():
            raise InputError(f"{folder / name} exists, and `repro` did not write it; give --to DIR")
    edited = [name for name in texts if file_digest(folder / name) not in ("", written.get(name))]
    for name in texts.keys() - edited:
        write_atomic(folder / name, texts[name])
        written[name] = file_digest(folder / name)
    write_atomic(folder / _WRITTEN, json.dumps(written))
    return edited
