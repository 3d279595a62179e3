"""What a pipeline has to know of the repository that it is written for."""

from pathlib import Path

from compatrix.system.git import git

_USUAL = ("main", "master", "trunk")


def default_branch(root: Path) -> str:
    """What the remote calls its default; else a branch with a usual name; else the current one."""
    for remote in ("origin", "upstream"):
        prefix = f"refs/remotes/{remote}/"
        target = git(root, "symbolic-ref", "--quiet", f"{prefix}HEAD").strip()
        if target:
            return target.removeprefix(prefix)
    for name in _USUAL:
        if git(root, "for-each-ref", f"refs/heads/{name}", f"refs/remotes/*/{name}"):
            return name
    current = git(root, "symbolic-ref", "--quiet", "HEAD").strip()
    return current.removeprefix("refs/heads/") or "main"


def uses_lfs(root: Path) -> bool:
    where = ":(glob)**/.gitattributes"
    return bool(git(root, "grep", "--untracked", "-l", "filter=lfs", "--", where))
