"""The content of a project folder, without what tools leave in it."""

import os
from collections.abc import Iterator
from pathlib import Path

from compatrix.system.hashing import digest, file_digest

# A folder that holds one of these is a cache, an environment or compatrix's own output.
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "results.sqlite")
_BUILD_OUTPUT = ("build", "dist", "node_modules")
_SOURCE_SUFFIXES = (
    *(".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".sh"),
    *(".toml", ".cfg", ".ini", ".onnx", ".pt", ".npz"),
)


def tree_files(root: Path) -> Iterator[Path]:
    """Every source file under a folder, in a stable order; a file yields itself."""
    if not root.is_dir():
        yield root
        return
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        # A link may lead back to a folder above it, or to one that has been walked.
        real = here.resolve()
        if real in seen or (here != root and root.resolve().is_relative_to(real)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_litter(here / name, root))
        yield from (here / name for name in sorted(files) if not name.startswith(".coverage"))


def tree_digest(root: Path) -> str:
    return digest([(str(f.relative_to(root)), file_digest(f)) for f in tree_files(root)])


def source_digest(root: Path) -> str:
    """As `tree_digest`, without the reports, logs and downloads that gather in a folder."""
    files = [file for file in tree_files(root) if file.suffix in _SOURCE_SUFFIXES]
    return digest([(str(file.relative_to(root)), file_digest(file)) for file in files])


def _is_litter(folder: Path, root: Path) -> bool:
    name = folder.name
    if name.startswith(".") or name == "__pycache__" or name.endswith(".egg-info"):
        return True
    if name in _BUILD_OUTPUT and folder.parent == root and not (folder / "__init__.py").exists():
        return True
    return any((folder / marker).exists() for marker in _MARKERS)
