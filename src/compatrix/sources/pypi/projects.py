"""Local projects, each built into a wheel once for a content and a Python."""

import shutil
from pathlib import Path

from compatrix.model.matrix import Project
from compatrix.sources.pypi.pythons import find_python
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import build_failure, fault, run_uv
from compatrix.system import cache, machine
from compatrix.system.hashing import digest


def wheel_of(project: Project, python: str, settings: Settings) -> Path:
    if project.path.suffix == ".whl":
        return project.path
    key = digest(project.hash, python, machine.subdir())
    folder = cache.folder("projects") / key
    with cache.locked(f"project-{key}"), cache.scratch() as scratch:
        if not any(folder.glob("*.whl")):
            arguments: list[str | Path] = ["build", project.path, "--out-dir", scratch / "dist"]
            arguments += ["--python", find_python(python, settings)]
            # By way of an sdist where that works, so that a stale build/ folder cannot leak in.
            finished = run_uv(settings, arguments)
            if finished.code != 0:
                finished = run_uv(settings, [*arguments, "--wheel"])
            if finished.code != 0:
                raise build_failure(finished.output, "build") or fault(finished)
            shutil.rmtree(folder, ignore_errors=True)
            (scratch / "dist").rename(folder)
    return next(folder.glob("*.whl"))
