"""A private copy of a project's folder, in which one command can run beside others.

A view of /home/ann/shop is ROOT/home/ann/shop. Whatever else /, /home and /home/ann hold is linked
into place, so that `../data` and a configuration file further up are read as ever.
"""

import atexit
import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from compatrix.system import cache
from compatrix.system.git import repository_of
from compatrix.system.temporary import temporary_folder
from compatrix.system.trees import is_tool_folder

#: A folder with more than this takes longer to copy than most suites gain.
MAX_ENTRIES = 20_000
MAX_BYTES = 256 * 2**20
_NEVER_COPIED = (".git", ".hg", ".pixi", "node_modules")


@dataclass
class _Contents:
    #: Each after the one that holds it.
    folders: list[str] = field(default_factory=list)
    #: Each with its size, time and mode.
    copies: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    links: set[str] = field(default_factory=set)


class Folder:
    """The folder of a command, which every cell should find as the first one did."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        #: What a view copies: the whole repository, as tests often look through that.
        self.top = repository_of(self.path) or self.path
        #: Once a command has changed the folder, a copy of it from before.
        self._original: tuple[str, _Contents] | None = None

    @property
    def is_changed(self) -> bool:
        return self._original is not None

    @contextlib.contextmanager
    def view(self, *, with_changes: bool = False) -> Iterator[Path | None]:
        """The root of a new view. None if the folder is too large, or cannot be copied."""
        with _free_root() as root:
            if self._original and not with_changes:
                kept, contents = self._original
                is_made = _copy(self.top, contents, kept, str(root))
            else:
                is_made = _copy(self.top, _contents(self.top), "", str(root))
            yield root if is_made else None

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Wraps a command that runs in the folder itself. Nothing there is ever undone."""
        with contextlib.ExitStack() as stack:
            before, kept = _contents(self.top), str(stack.enter_context(temporary_folder()))
            is_kept = _copy(self.top, before, "", kept)
            yield
            if before and is_kept and _contents(self.top) != before:
                self._original = kept, before
                atexit.register(stack.pop_all().close)


def inside(root: Path, path: Path) -> Path:
    return root / path.relative_to("/")


@contextlib.contextmanager
def _free_root() -> Iterator[Path]:
    """The same few are used again, which removes what a killed run left."""
    for number in itertools.count():
        with cache.locked(f"view-{number}", wait=False) as is_free:
            root = cache.folder("tmp") / f"view-{number}"
            if is_free:
                shutil.rmtree(root, ignore_errors=True)
            if not is_free or root.exists():
                continue
            try:
                yield root
            finally:
                shutil.rmtree(root, ignore_errors=True)
            return


def _contents(top: Path) -> _Contents | None:
    """None if it is too large, unreadable, or has a link that would lead elsewhere in a copy."""
    contents, pending = _Contents(), [str(top)]
    size, inodes = 0, set()
    try:
        while pending:
            for entry in sorted(os.scandir(pending.pop()), key=os.fspath):
                if entry.is_symlink() or entry.is_file():
                    if entry.inode() in inodes or _is_absolute_link_into(top, entry):
                        return None
                    inodes.add(entry.inode())
                    status = entry.stat(follow_symlinks=False)
                    size += status.st_size
                    contents.copies[entry.path] = status.st_size, status.st_mtime_ns, status.st_mode
                elif not entry.is_dir() or _stays_in_place(entry):
                    contents.links.add(entry.path)
                elif entry.name != "__pycache__":
                    contents.folders.append(entry.path)
                    pending.append(entry.path)
            count = len(contents.folders) + len(contents.copies) + len(contents.links)
            if count > MAX_ENTRIES or size > MAX_BYTES:
                return None
    except OSError:
        return None
    return contents


def _is_absolute_link_into(top: Path, entry: os.DirEntry[str]) -> bool:
    is_absolute = entry.is_symlink() and os.path.isabs(os.readlink(entry))
    return is_absolute and Path(entry).resolve().is_relative_to(top)


def _stays_in_place(folder: os.DirEntry[str]) -> bool:
    if folder.name in _NEVER_COPIED or folder.path == str(cache.root()):
        return True
    return is_tool_folder(folder.path)


def _copy(top: Path, contents: _Contents | None, source: str, root: str) -> bool:
    """Whether it was made. Files come from under `source`, which is empty for the real ones."""
    if contents is None:
        return False
    try:
        os.makedirs(f"{root}{top}")
        for path in contents.folders:
            os.mkdir(root + path)
        for path in contents.copies:
            shutil.copy2(source + path, root + path, follow_symlinks=False)
        for path in (*contents.links, *_above(top)):
            os.symlink(path, root + path)
    except OSError:
        return False
    return True


def _above(top: Path) -> list[str]:
    """Whatever else the folders above it hold."""
    found = []
    for below in (top, *top.parents)[:-1]:
        with contextlib.suppress(PermissionError):
            found += [entry.path for entry in os.scandir(below.parent) if entry.name != below.name]
    return found
