"""Installing a lock's wheels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from compatrix.config.environments.interpreter import MODULES, modules_digest
from compatrix.errors import MachineError
from compatrix.model.environment import Project
from compatrix.model.outcome import Outcome
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Refused, Unpacked
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import build_failure, fault, reason, run_uv, target_flags
from compatrix.system import cache, machine
from compatrix.system.urls import path_of, usable_url

_BUILT_FOR_HERE = re.compile(r"built wheel .* is not compatible")


def install_wheels(
    settings: Settings,
    lock: Lock,
    projects: Sequence[Project],
    where: Sequence[str | Path],
    site_packages: Path,
    refetch: Sequence[str] = (),
) -> str:
    """Install a lock's wheels with their patched metadata. `where` holds uv's flags for it."""
    by_url = {project.path.as_uri(): project for project in projects}
    first, last = [], []
    for artifact in lock.artifacts:
        project = by_url.get(artifact.url) or project_of(artifact)
        if artifact.origin != "pypi":
            continue
        if artifact.name in settings.unisolated:
            # It is built beside the other packages, so it waits for them.
            last.append(artifact)
        elif project:
            first.append(replace(artifact, url=wheel_of(project, lock.python, settings).as_uri()))
        else:
            first.append(artifact)
    if refetch:
        run_uv(settings, ["cache", "clean", "--force", *refetch])
    log = _install_all(settings, first, where) + _install_all(settings, last, where)
    folders = distinfo.folders(site_packages)
    for artifact in (*first, *last):
        _require_same_modules(artifact, folders)
        if artifact.requires is not None:
            log += distinfo.lifted_lines(folders[artifact.name], artifact.requires, lock)
            distinfo.declare(folders[artifact.name], artifact.requires)
    return log


def unpack_wheels(
    settings: Settings, lock: Lock, projects: Sequence[Project], folder: Path
) -> Unpacked:
    """For a lock of any platform."""
    site = folder / "site-packages"
    where: list[str | Path] = [*target_flags(lock.platform, lock.python), "--target", site]
    if lock.platform != machine.subdir():
        # They are of no further use here, so they stay out of the user's cache.
        where += ["--cache-dir", folder / "cache"]
    try:
        install_wheels(settings, lock, projects, where, site)
    except (Refused, MachineError) as error:
        if isinstance(error, MachineError) and not _BUILT_FOR_HERE.search(str(error)):
            raise
        cause = f"has no wheel for {lock.platform}, and none could be built here"
        raise Refused(Outcome.NOT_RUN, cause, error.log) from None
    folders = distinfo.folders(site)
    return {one.name: (site, distinfo.recorded(folders[one.name])) for one in lock.artifacts}


def _install_all(
    settings: Settings, artifacts: Sequence[Artifact], where: Sequence[str | Path]
) -> str:
    with_files, by_name = [], []
    for artifact in artifacts:
        if "files" in artifact.record:
            with_files.append(artifact)
        else:
            by_name.append(artifact)
    log = ""
    if with_files:
        log += _install(settings, "pylock.toml", _pylock(with_files), where)
    flags = [*where, "--no-deps"]
    for artifact in by_name:
        if settings.wants_source(artifact.name) and not artifact.url:
            flags.append(f"--no-binary={artifact.name}")
        if artifact.url.startswith("file:") and not settings.is_on("offline"):
            # uv would reuse what it has cached of a file of the same name.
            flags.append(f"--refresh-package={artifact.name}")
    if by_name:
        log += _install(settings, "requirements.txt", "\n".join(map(_pinned, by_name)), flags)
    return log


def _require_same_modules(artifact: Artifact, folders: Mapping[str, Path]) -> None:
    """An interpreter does not say which index a package came from, so its content has to."""
    wanted = [one for one in artifact.hashes if one.startswith(MODULES)]
    if wanted and modules_digest((folders[artifact.name] / "RECORD").read_text()) != wanted[0]:
        cause = (
            f"the index's {artifact.name} {artifact.version} is not the package that the "
            "environment has; name its own index under `indexes`, or in UV_INDEX"
        )
        raise Refused(Outcome.UNAVAILABLE, cause, stage="install")


def _install(settings: Settings, name: str, text: str, flags: Sequence[str | Path]) -> str:
    arguments = ["pip", "install", "--preview-features=pylock", "--requirements", name, *flags]
    with cache.scratch() as folder:
        (folder / name).write_text(text, encoding="utf-8")
        finished = run_uv(settings, arguments, folder)
        if "Hash mismatch" in finished.output and not settings.is_on("offline"):
            # uv's cache may hold what was at the same URL before.
            finished = run_uv(settings, [*arguments, "--refresh"], folder)
    if finished.code != 0:
        if "does not satisfy Python" in finished.output:
            # A lock installs its project as it is today, which may have dropped this Python.
            raise Refused(Outcome.CONFLICT, reason(finished.output)[:500], stage="install")
        raise build_failure(finished.output, "install") or fault(finished)
    return finished.output


def project_of(artifact: Artifact) -> Project | None:
    if artifact.url.startswith("file:") and path_of(artifact.url).is_dir():
        return Project(path_of(artifact.url), "", artifact.hashes[0].removeprefix("tree:"))
    return None


def _pinned(artifact: Artifact) -> str:
    """A line of requirements.txt that admits only this artifact."""
    line = f"{artifact.name}==={artifact.version}"
    if artifact.url:
        line = f"{artifact.name} @ {usable_url(artifact.url)}"
    return line + "".join(f" --hash={h}" for h in artifact.hashes if h.startswith(("sha", "md5")))


def _pylock(artifacts: Sequence[Artifact]) -> str:
    packages = []
    for artifact in artifacts:
        package: dict[str, Any] = {"name": artifact.name, "version": artifact.version}
        if artifact.record["index"].startswith("http"):
            # uv keeps its downloads by index, so this finds what the user's own uv has fetched.
            package["index"] = usable_url(artifact.record["index"])
        for file in artifact.record["files"]:
            if file["name"].endswith(".whl"):
                package.setdefault("wheels", []).append(_file(file))
            else:
                package["sdist"] = _file(file)
        packages.append(package)
    return tomli_w.dumps({"lock-version": "1.0", "created-by": "compatrix", "packages": packages})


def _file(file: Mapping[str, Any]) -> dict[str, Any]:
    table: dict[str, Any] = {"name": file["name"], "hashes": {}}
    if file["url"].startswith("file:"):
        table["path"] = str(path_of(file["url"]))
    else:
        table["url"] = usable_url(file["url"])
    if file["hash"].startswith(("sha", "md5")):
        algorithm, _, checksum = file["hash"].partition(":")
        table["hashes"][algorithm] = checksum
    return table
