"""Makes the old side of a pull request, for the action and for the workflow of `ci --compare`.

Both sides have to run the same code, as they run the same tests. So the old side is a copy of
the checkout, in which only the files that choose its packages are the base's.

`python -m compatrix.publish.pipelines.old_side BASE LOCK FOLDER` prints the old lock's path, or
nothing if the base has none.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

#: A pull request may move from one of these to another. The action looks for the same.
_LOCKS = ("uv.lock", "poetry.lock", "requirements.txt", "pixi.lock", "conda-lock.yml")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_INCLUDE = re.compile(
    r"""(?m)^(?:\s*-\s)?[\s"']*(?:-r|-c|--requirement|--constraint)[ \t=]*["']?([^"'\r\n]+)"""
)


def make_old_side(base: str, lock: str, folder: Path) -> Path | None:
    """`lock` is a path from the working folder, and `folder` is empty or not there yet."""
    top = Path(_git(Path(), "rev-parse", "--show-toplevel").rstrip("\n"))
    commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").strip()
    name = _lock_in_base(top, commit, Path(os.path.abspath(lock)))
    if name is None:
        return None
    copy = _Copy(top, folder.resolve(), commit)
    old = copy.folder / name
    is_list = "requirements" in old.name or old.suffix not in (".lock", ".toml")

    for file in sorted(copy.changed - copy.added):
        if file.name in ("pyproject.toml", "setup.py") and copy.has_lost_project(file):
            copy.restore_folder(file.parent)
    # The old side has to install on its own Python, which the project may have dropped.
    for file in copy.differing("--diff-filter=M", "-G^(requires-)?python *="):
        if file.name == "pyproject.toml":
            copy.restore(file)
    for file in sorted(copy.changed):
        is_vendored = file.name.endswith((".whl", ".tar.gz")) and file not in copy.added
        if is_vendored or file.name == ".python-version":
            copy.restore(file)
        elif file.suffix in (".txt", ".in") and "requirements" in file.parent.name + file.name:
            copy.restore_with_includes(file)
        elif is_list and file.name in _PROJECT_FILES and not file.with_name("__init__.py").exists():
            # With a line such as `-e .`, the project's own bounds choose the packages.
            copy.restore(file)
    copy.restore_with_includes(old)
    text = old.read_text(encoding="utf-8", errors="replace")
    # Since Poetry 2, a lock has its own groups and does without the file that it was made from.
    if "\ncontent-hash" in text and "\ngroups = " not in text:
        copy.restore(old.with_name("pyproject.toml"))
    return old


def _lock_in_base(top: Path, base: str, lock: Path) -> str | None:
    """By its path from `top`. The pull request may have moved it, or moved to another tool."""
    name = os.path.relpath(lock, top)
    files = _git(top, "ls-tree", "-r", "--name-only", "-z", base).split("\0")
    if name in files:
        return name
    moves = _git(top, "diff", "--name-status", "-M", "--diff-filter=R", "-z", base, "--")
    fields = moves.split("\0")
    for before, after in zip(fields[1::3], fields[2::3], strict=True):
        if after == name:
            return before
    for folder in (lock.parent, Path.cwd()):
        for other in _LOCKS:
            if os.path.relpath(folder / other, top) in files:
                return os.path.relpath(folder / other, top)
    return None


class _Copy:
    def __init__(self, top: Path, folder: Path, base: str) -> None:
        self.folder, self._top, self._base = folder, top, base
        self._seen: set[Path] = set()
        self.changed = self.differing()
        self.added = self.differing("--diff-filter=A")

        def ignored(parent: str, _: list[str]) -> list[str]:
            return [".git"] if Path(parent) == top else []

        shutil.copytree(top, folder, symlinks=True, ignore=ignored, dirs_exist_ok=True)
        (folder / ".git").symlink_to(top / ".git")

    def differing(self, *options: str) -> set[Path]:
        words = ["diff", "--name-only", "--no-renames", "-z", *options, self._base, "--"]
        return {self.folder / name for name in _git(self._top, *words).split("\0") if name}

    def has_lost_project(self, file: Path) -> bool:
        """Whether the project that this file described is gone, or has another name now."""
        if not any(file.with_name(name).exists() for name in _PROJECT_FILES):
            return not file.with_name("__init__.py").exists()
        if file.suffix != ".toml" or not file.exists():
            return False
        text = _git(self._top, "show", f"{self._base}:{file.relative_to(self.folder)}")
        before, after = _name_in(text), _name_in(file.read_text("utf-8", errors="replace"))
        return bool(before and after and before != after)

    def restore_folder(self, folder: Path) -> None:
        self._take_from_base(folder)
        self.changed = {file for file in self.changed if not file.is_relative_to(folder)}

    def restore(self, file: Path) -> None:
        """Make it what the base has, and also the file that it then links to."""
        file = file.parent.resolve() / file.name
        if file in self.changed:
            self.changed.remove(file)
            if file in self.added:
                file.unlink()
            else:
                self._take_from_base(file)
        if file.is_symlink() and Path(os.path.realpath(file)) in self.changed:
            self.restore(Path(os.path.realpath(file)))

    def _take_from_base(self, path: Path) -> None:
        name = str(path.relative_to(self.folder))
        _git(self.folder, "restore", f"--source={self._base}", "--", name)

    def restore_with_includes(self, file: Path) -> None:
        """A list of requirements may name others, with -r or -c."""
        self.restore(file)
        if not file.is_file() or file.resolve() in self._seen:
            return
        self._seen.add(file.resolve())
        content = file.read_bytes()
        # PowerShell writes `pip freeze` in UTF-16.
        text = content.decode(json.detect_encoding(content), errors="replace").replace("\\\n", " ")
        for name in _INCLUDE.findall(text):
            name = re.sub(r"\s#.*", "", name).strip()
            self.restore_with_includes(file.parent / os.path.expandvars(name))


def _name_in(pyproject: str) -> str:
    try:
        return str(tomllib.loads(pyproject)["project"]["name"])
    except (tomllib.TOMLDecodeError, KeyError, TypeError):
        return ""


def _git(folder: Path, *arguments: str) -> str:
    """It has the step's own variables, which hold the login for files in Git LFS."""
    command = ["git", "--literal-pathspecs", *arguments]
    return os.fsdecode(subprocess.check_output(command, cwd=folder))


if __name__ == "__main__":
    try:
        print(make_old_side(sys.argv[1], sys.argv[2], Path(sys.argv[3])) or "")
    except subprocess.CalledProcessError:
        # git has said why.
        sys.exit(2)
