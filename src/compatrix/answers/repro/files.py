"""The case and the matrix.yaml that stand for a report."""

import json
from collections.abc import Mapping
from pathlib import Path

import tomli_w

from compatrix.answers.repro.stack import Rebuilt
from compatrix.system.files import is_ours, refuse_to_overwrite, write_atomic
from compatrix.system.hashing import file_digest

WRITER, READER = "_writer.py", "_reader.py"
#: The scripts stay in files of their own, where `import *` and pickled classes work as they did.
SAVE_AND_LOAD = f"""\
import os
import runpy
import shutil
from pathlib import Path

HERE = Path(__file__).resolve().parent


def save(folder):
    shutil.copytree(".", folder, dirs_exist_ok=True)
    os.chdir(folder)
    runpy.run_path(str(HERE / "{WRITER}"), run_name="__main__")


def load(folder):
    os.chdir(folder)
    runpy.run_path(str(HERE / "{READER}"), run_name="__main__")"""
_WRITTEN = ".written.json"


def case_text(source: str, keys: Mapping[str, object]) -> str:
    # The matrix names every package, so the case adds none.
    lines = ["/// script", "dependencies = []"]
    if keys:
        lines += ["[tool.compatrix]", *tomli_w.dumps(keys).splitlines()]
    lines.append("///")
    return "".join(f"# {line}\n" for line in lines) + source + "\n"


def matrix_text(stack: Rebuilt, maker: Rebuilt | None, case: str) -> str:
    lines = []
    if maker:
        lines += ["# The stack that wrote the reporter's file.", "made-with:", *_axes(maker)]
    lines += ["# The reporter's stack.", "axes:", *_axes(stack), "# Today's.", "include:"]
    bullet = "-"
    for name, value in stack.today.items():
        lines.append(f'  {bullet} {name}: "{value}"')
        bullet = " "
    return "\n".join([*lines, f"cases: [{case}]", ""])


def _axes(stack: Rebuilt) -> list[str]:
    lines = []
    for name, value in stack.reported.items():
        remark = f"  # guessed: {stack.guessed[name]}" if name in stack.guessed else ""
        lines.append(f'  {name}: ["{value}"]{remark}')
    return lines


def write(folder: Path, texts: Mapping[str, str]) -> list[str]:
    """Returns the files that were edited since they were written, and so are left alone."""
    try:
        written = dict(json.loads((folder / _WRITTEN).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = {}
    for name in texts.keys() - written.keys():
        refuse_to_overwrite(folder / name, "give --to DIR")
    edited = []
    for name, text in texts.items():
        path = folder / name
        if path.exists() and not is_ours(path, digests=[written[name]]):
            edited.append(name)
        else:
            write_atomic(path, text)
            written[name] = file_digest(path)
    write_atomic(folder / _WRITTEN, json.dumps(written))
    return edited
