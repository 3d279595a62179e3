"""Questions to git about a folder."""

import shutil
from pathlib import Path


def repository_of(folder: Path) -> Path | None:
    """The top folder of the checkout that holds it."""
    for above in (folder, *folder.parents):
        if (above / ".git").exists():
            return above
    return None


def git(folder: Path, *arguments: str) -> str:
    """What it prints. Empty where git has no answer, as outside a repository."""
    # A noxfile reads a matrix before compatrix's dependencies are installed.
    from compatrix.system import processes

    folder = folder.resolve()
    in_repository = repository_of(folder) is not None
    if not in_repository or not shutil.which("git"):
        return ""
    finished = processes.run(["git", "-C", folder, *arguments])
    return finished.output if finished.code == 0 else ""
