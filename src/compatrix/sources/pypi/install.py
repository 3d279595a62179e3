"""Installing a lock's wheels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.model.matrix import Project
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import build_failure, fault, run_uv
from compatrix.system import cache


def pinned(artifact: Artifact) -> str:
    """A line of requirements.txt that admits only this artifact."""
    line = f"{artifact.name}=={artifact.version}"
    if artifact.url:
        line = f"{artifact.name} @ {artifact.url}"
    return line + "".join(f" --hash={h}" for h in artifact.hashes if h.startswith("sha256:"))


def install_wheels(
    settings: Settings,
    lock: Lock,
    projects: Sequence[Project],
    where: Sequence[str | Path],
    site_packages: Path,
    refetch: Sequence[str] = (),
) -> str:
    """Install a lock's wheels with their patched metadata. `where` holds uv's flags for it."""
    built = {p.path.as_uri(): wheel_of(p, lock.python, settings).as_uri() for p in projects}
    artifacts = [
        replace(a, url=built.get(a.url, a.url)) for a in lock.artifacts if a.origin == "pypi"
    ]
    if not artifacts:
        return ""
    arguments = ["pip", "install", "--no-deps", "--requirements", "requirements.txt", *where]
    if not settings.is_on("offline"):
        # uv would reuse its build of a folder unless pyproject.toml or setup.py had changed.
        arguments += [f"--refresh-package={a.name}" for a in artifacts if a.url.startswith("file:")]
    with cache.scratch() as folder:
        (folder / "requirements.txt").write_text("\n".join(map(pinned, artifacts)))
        if refetch:
            run_uv(settings, ["cache", "clean", "--force", *refetch])
        finished = run_uv(settings, arguments, folder)
        if "Hash mismatch" in finished.output and not settings.is_on("offline"):
            # uv's cache may hold what was at the same URL before.
            finished = run_uv(settings, [*arguments, "--refresh"], folder)
    if finished.code != 0:
        raise build_failure(finished.output, "install") or fault(finished)
    folders = distinfo.folders(site_packages)
    for artifact in artifacts:
        if artifact.requires is not None:
            distinfo.declare(folders[artifact.name], artifact.requires)
    return finished.output
