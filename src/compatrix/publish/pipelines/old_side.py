"""Makes the old side of a pull request, for the action and for the workflow of `ci --compare`.

Both sides have to run the same code, as they run the same tests. So the old side is a copy of
the checkout, in which only the lock and the files that belong to it are the base's.

`python -m compatrix.publish.pipelines.old_side BASE LOCK FOLDER` prints the old lock's path.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

_INCLUDE = re.compile(
    r"""(?m)^(?:\s*-\s)?[\s"']*(?:-r|-c|--requirement|--constraint)[ \t=]*["']?([^"'\r\n]+)"""
)


def make_old_side(base: str, lock: str, folder: Path) -> Path:
    """`lock` is a path from the working folder, and `folder` is empty or not there yet."""
    top = Path(_git(Path(), "rev-parse", "--show-toplevel").rstrip("\n"))
    commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{base}^{{commit}}").strip()
    # Without this, the new lock would be held against itself.
    _git(Path(), "cat-file", "-e", f"{commit}:./{lock}")
    copy = _Copy(top, folder.resolve(), commit)
    old = Path(os.path.abspath(copy.folder / Path.cwd().relative_to(top) / lock))

    for file in sorted(copy.changed):
        is_vendored = file.name.endswith((".whl", ".tar.gz")) and file not in copy.added
        if is_vendored or file.name == ".python-version":
            copy.restore(file)
    copy.restore_with_includes(old)
    text = old.read_text(encoding="utf-8", errors="replace")
    # Since Poetry 2, a lock has its own groups and does without the file that it was made from.
    if "\ncontent-hash" in text and "\ngroups = " not in text:
        copy.restore(old.with_name("pyproject.toml"))
    return old


class _Copy:
    def __init__(self, top: Path, folder: Path, base: str) -> None:
        self.folder, self._base = folder, base
        self._seen: set[Path] = set()
        self.changed = self._differing(top)
        self.added = self._differing(top, "--diff-filter=A")

        def ignored(parent: str, _: list[str]) -> list[str]:
            return [".git"] if Path(parent) == top else []

        shutil.copytree(top, folder, symlinks=True, ignore=ignored, dirs_exist_ok=True)
        (folder / ".git").symlink_to(top / ".git")

    def _differing(self, top: Path, *options: str) -> set[Path]:
        names = _git(top, "diff", "--name-only", "--no-renames", "-z", *options, self._base, "--")
        return {self.folder / name for name in names.split("\0") if name}

    def restore(self, file: Path) -> None:
        """Make it what the base has, and also the file that it then links to."""
        file = file.parent.resolve() / file.name
        if file in self.changed:
            self.changed.remove(file)
            if file in self.added:
                file.unlink()
            else:
                name = str(file.relative_to(self.folder))
                _git(self.folder, "restore", f"--source={self._base}", "--", name)
        if file.is_symlink() and Path(os.path.realpath(file)) in self.changed:
            self.restore(Path(os.path.realpath(file)))

    def restore_with_includes(self, file: Path) -> None:
        """A list of requirements may name others, with -r or -c."""
        self.restore(file)
        if not file.is_file() or file.resolve() in self._seen:
            return
        self._seen.add(file.resolve())
        content = file.read_bytes()
        # PowerShell writes `pip freeze` in UTF-16.
        encoding = "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
        text = content.decode(encoding, errors="replace").replace("\\\n", " ")
        for name in _INCLUDE.findall(text):
            name = re.sub(r"\s#.*", "", name).strip()
            self.restore_with_includes(file.parent / os.path.expandvars(name))


def _git(folder: Path, *arguments: str) -> str:
    """It has the step's own variables, which hold the login for files in Git LFS."""
    command = ["git", "--literal-pathspecs", *arguments]
    return os.fsdecode(subprocess.check_output(command, cwd=folder))


if __name__ == "__main__":
    try:
        print(make_old_side(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    except subprocess.CalledProcessError:
        # git has said why.
        sys.exit(2)
