"""Whether a project has changed since it was locked, as the lock's own tool sees it."""

import os
import re
from pathlib import Path

from uv import find_uv_bin

from compatrix.answers.stacks import Stack
from compatrix.answers.upgrade.copies import copy_project
from compatrix.answers.upgrade.lockfile import tool_variables
from compatrix.config.environments.read import MAX_BYTES
from compatrix.errors import MachineError
from compatrix.sources.faults import machine_fault
from compatrix.sources.pypi.uv import reason
from compatrix.system import cache, processes
from compatrix.system.files import read_text

_REQUIRED_VERSION = re.compile(r"(?m)^\s*required-version\s*=.*$")


def why_stale(stack: Stack) -> str:
    """Empty if it is not. A copy of a lock, such as `git show` makes, is never asked about."""
    root = stack.spec.root if stack.spec else None
    if not root or not (root / "pyproject.toml").is_file():
        return ""
    path = Path(stack.name).expanduser().resolve()
    if path == (root / "poetry.lock").resolve():
        # Poetry takes half a second to import.
        from compatrix.config.environments.poetry_lock import open_project

        if not open_project(root).locker.is_fresh():
            return f"pyproject.toml has changed since {stack.name} was made; run `poetry lock`"
    is_frozen = os.environ.get("UV_FROZEN", "").lower() in ("1", "true")
    if path == (root / "uv.lock").resolve() and not is_frozen:
        complaint = _ask_uv(root, stack.axes["python"])
        if complaint:
            return f"`uv sync --locked` would refuse {stack.name} ({complaint}); run `uv lock`"
    return ""


def _ask_uv(root: Path, python: str) -> str:
    """In a copy, because uv builds a project whose metadata is dynamic."""
    lock = read_text(root / "uv.lock", MAX_BYTES)
    with cache.scratch() as scratch:
        copy = copy_project(root, scratch, [lock, read_text(root / "pyproject.toml")])
        for name in ("pyproject.toml", "uv.toml"):
            if (root / name).is_file():
                # That the project wants another uv than ours says nothing of its lock.
                text = _REQUIRED_VERSION.sub("", read_text(root / name, MAX_BYTES))
                (copy / name).write_text(text, encoding="utf-8")
        argv = [find_uv_bin(), "lock", "--check", "--color=never", "--python", python]
        finished = processes.run(argv, env=tool_variables() | {"UV_NO_WRAP": "1"}, cwd=copy)
    if finished.code == 0:
        return ""
    fault = machine_fault(finished.output)
    if fault:
        raise MachineError(fault, finished.output)
    complaint = reason(finished.output).replace(str(scratch), "")
    # What follows uv's first sentence says what has changed.
    return (complaint.partition("was provided.: ")[2] or complaint)[:300]
