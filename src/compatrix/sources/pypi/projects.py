"""Local projects, each built into a wheel once for a content and a Python."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.model.environment import Project
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.pythons import find_python
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import build_failure, fault, run_uv
from compatrix.system import cache, machine
from compatrix.system.files import read_pyproject
from compatrix.system.hashing import digest
from compatrix.system.trees import project_digest

#: The folder of each build that has written there, in this process.
changed_folders: list[Path] = []


def wheel_of(project: Project, python: str, settings: Settings, platform: str = "") -> Path:
    """Raises Refused if it is for another `platform` than the one given."""
    wheel = _built(project, python, settings)
    if platform not in ("", machine.subdir()) and not wheel.stem.endswith("-any"):
        cause = f"a local project has compiled code for {machine.subdir()} only"
        raise Refused(Outcome.NOT_RUN, cause)
    return wheel


def lacks_what_its_build_writes(project: Project) -> bool:
    """Whether the folder is as it was before a build that wrote there, as in a new clone."""
    return _note_of_writing(project).exists() and project_digest(project.path) == project.hash


def _note_of_writing(project: Project) -> Path:
    return cache.folder("projects") / f"{project.hash}.writes"


def _built(project: Project, python: str, settings: Settings) -> Path:
    if project.path.suffix == ".whl":
        return project.path
    key = digest(project.hash, python, machine.subdir(), settings.building)
    folder = cache.folder("projects") / key
    with cache.locked(f"project-{key}"), cache.scratch() as scratch:
        if not any(folder.glob("*.whl")):
            _build(project, python, settings, scratch)
            shutil.rmtree(folder, ignore_errors=True)
            (scratch / "dist").rename(folder)
        elif lacks_what_its_build_writes(project):
            _build(project, python, settings, scratch)
    return next(folder.glob("*.whl"))


def _build(project: Project, python: str, settings: Settings, scratch: Path) -> None:
    arguments: list[str | Path] = ["build", project.path, "--out-dir", scratch / "dist"]
    arguments += ["--python", find_python(python, settings)]
    settings = _for_package(settings, project.path)
    only_copies = _only_copies_files(project.path)
    # By way of an sdist where that works, so that a stale build/ folder cannot leak in.
    finished = None if only_copies else run_uv(settings, arguments)
    if finished is None or finished.code != 0:
        finished = run_uv(_building_in(scratch, settings), [*arguments, "--wheel"])
    if finished.code != 0:
        raise build_failure(finished.output, "build") or fault(finished)
    if not only_copies and project_digest(project.path) != project.hash:
        changed_folders.append(project.path)
        _note_of_writing(project).mkdir(exist_ok=True)
    else:
        shutil.rmtree(_note_of_writing(project), ignore_errors=True)


def _building_in(scratch: Path, settings: Settings) -> Settings:
    """setuptools would build in the project's build/, and ship whatever is left there."""
    file = scratch / "setuptools.cfg"
    file.write_text(f"[build]\nbuild_base = {str(scratch).replace('%', '%%')}/build\n")
    return replace(settings, variables={**settings.variables, "DIST_EXTRA_CONFIG": str(file)})


def _only_copies_files(folder: Path) -> bool:
    """Whether building its wheel neither reads nor leaves anything of an earlier build."""
    pyproject = read_pyproject(folder)
    backend = pyproject.get("build-system", {}).get("build-backend")
    if "hooks" in str(pyproject.get("tool", {}).get("hatch")) or (folder / "hatch.toml").exists():
        return False
    return backend in ("flit_core.buildapi", "uv_build", "hatchling.build")


def _for_package(settings: Settings, folder: Path) -> Settings:
    """`uv build` applies no setting that is for one package, so that one's become everyone's."""
    name = package_name(str(read_pyproject(folder).get("project", {}).get("name", "")))

    def own(key: str) -> dict[str, Any]:
        tables = settings.options.get(key, {})
        for one, table in tables.items():
            if package_name(one) == name:
                return dict(table)
        return {}

    chosen = {**settings.options.get("config-settings", {}), **own("config-settings-package")}
    return replace(
        settings,
        options={**settings.options, "config-settings": chosen},
        variables={**settings.variables, **own("extra-build-variables")},
    )
