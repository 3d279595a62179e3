"""What a pipeline has to know of the repository that it is written for."""

import shutil
from pathlib import Path

from compatrix.system import processes

_USUAL = ("main", "master", "trunk")


def default_branch(root: Path) -> str:
    """What the remote calls its default; else a branch with a usual name; else the current one."""
    for remote in ("origin", "upstream"):
        prefix = f"refs/remotes/{remote}/"
        target = _git(root, "symbolic-ref", "--quiet", f"{prefix}HEAD")
        if target:
            return target.removeprefix(prefix)
    for name in _USUAL:
        if _git(root, "for-each-ref", f"refs/heads/{name}", f"refs/remotes/*/{name}"):
            return name
    current = _git(root, "symbolic-ref", "--quiet", "HEAD")
    return current.removeprefix("refs/heads/") or "main"


def uses_lfs(root: Path) -> bool:
    where = ":(glob)**/.gitattributes"
    return bool(_git(root, "grep", "--untracked", "-l", "filter=lfs", "--", where))


def _git(root: Path, *arguments: str) -> str:
    """Empty where git has no answer, as outside a repository."""
    if not shutil.which("git"):
        return ""
    finished = processes.run(["git", *arguments], cwd=root)
    return finished.output.strip() if finished.code == 0 else ""
