"""The content of a project folder, without what tools leave in it."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from compatrix.system.git import git
from compatrix.system.hashing import digest, file_digest

# A folder that holds one of these is a cache, an environment or compatrix's own output.
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "results.sqlite")
_FROM_GIT = re.compile(rb"[-_\"]scm|hatch-vcs|versioneer|versioningit|dynamic-versioning|\bpbr\b")
_BUILD_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "hatch.toml"),
    *("CMakeLists.txt", "meson.build", "Cargo.toml"),
)
_PATH_ABOVE = re.compile(rb"(?<![\w.])\.\./[\w./-]+")
_GOES_UP = re.compile(
    rb"[\"']\.\./?[\"']|pardir|\.parent\.parent|\.parents\[|dirname\([\w.]*dirname"
)
#: What compilers and build tools read. A build may also read any variable that its files name.
_BUILD_VARIABLES = re.compile(
    r"CC|CXX|FC|LDSHARED|(C|CXX|CPP|F|LD|RUST|ARCH)FLAGS|CUDA_HOME|TORCH_CUDA_ARCH_LIST"
    r"|(CMAKE|SKBUILD|SETUPTOOLS_SCM|HATCH_BUILD|MYPYC|PDM_BUILD)_\w+"
)
_BUILD_OUTPUT = ("build", "dist", "node_modules")
_CODE_SUFFIXES = (".py", ".pyx", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".rs", ".sh")
_SOURCE_SUFFIXES = (*_CODE_SUFFIXES, ".toml", ".cfg", ".ini", ".onnx", ".pt", ".npz")


def tree_files(root: Path, *, declared: bool = False) -> Iterator[Path]:
    """Every source file under a folder, in a stable order; a file yields itself.

    A link to a folder elsewhere is often one to a data set, so only code counts there. In a
    folder that a case has `declared`, everything does.
    """
    if not root.is_dir():
        yield root
        return
    top, seen = root.resolve(), set()
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        real = here.resolve()
        # A link may lead back to a folder above it, or to one that has been walked.
        if real in seen or (here != root and top.is_relative_to(real)):
            folders.clear()
            continue
        seen.add(real)
        if declared:
            folders[:] = sorted(set(folders) - {"__pycache__", ".git", ".compatrix"})
        else:
            folders[:] = sorted(name for name in folders if not _is_litter(here / name, root))
        only_code = not declared and not real.is_relative_to(top)
        for name in sorted(files):
            if name.startswith(".coverage") or (only_code and not name.endswith(_CODE_SUFFIXES)):
                continue
            # Reading a named pipe would wait for ever.
            file = here / name
            if not file.is_fifo():
                yield file


def tree_digest(root: Path, *, declared: bool = False) -> str:
    return _digest_of(root, tree_files(root, declared=declared))


def command_digests(root: Path) -> tuple[str, str]:
    """Of all its files with their owner's rights; and of its source, which no report changes."""
    files, rights = list(tree_files(root)), []
    for file in files:
        with contextlib.suppress(OSError):
            rights.append(file.stat().st_mode & stat.S_IRWXU)
    source = [file for file in files if file.suffix in _SOURCE_SUFFIXES]
    return digest(_digest_of(root, files), rights), _digest_of(root, source)


def _digest_of(root: Path, files: Iterable[Path]) -> str:
    depth = len(root.parts)
    return digest([("/".join(file.parts[depth:]) or ".", file_digest(file)) for file in files])


def litter_digest(root: Path) -> str:
    """Of all else that a program may find in a folder: folders, what tools left, and git's tags."""
    source, entries = set(tree_files(root)), []
    for folder, folders, files in os.walk(root):
        here = Path(folder)
        folders[:] = sorted(name for name in folders if not _is_of_no_use(here / name))
        entries.append((str(here.relative_to(root)), 0, 0))
        for file in sorted({here / name for name in files} - source):
            with contextlib.suppress(OSError):
                status = file.stat()
                entries.append((str(file.relative_to(root)), status.st_size, status.st_mtime_ns))
    return digest(entries, git(root, "show-ref", "--head", "--tags"))


def _is_of_no_use(folder: Path) -> bool:
    """No test reads these, and they change with every run."""
    is_named = folder.name in ("__pycache__", ".git", ".compatrix", ".nox", ".tox", ".hypothesis")
    return is_named or folder.suffix == ".egg-info" or is_tool_folder(folder)


def project_digest(root: Path) -> str:
    """As `tree_digest`, with what its build takes from git, variables or above its folder."""
    tree, more = tree_digest(root), []
    text = b"\n".join(
        (root / name).read_bytes() for name in _BUILD_FILES if (root / name).is_file()
    )
    if _FROM_GIT.search(text):
        more.append(git(root, "describe", "--tags", "--long", "--always"))
    for name in sorted(set(_PATH_ABOVE.findall(text))):
        path = (root / os.fsdecode(name)).resolve()
        if path.exists() and not root.resolve().is_relative_to(path):
            more.append(tree_digest(path))
    # Which file it reads there is known only to its code.
    if _GOES_UP.search(text) and git(root, "rev-parse", "--show-cdup").startswith(".."):
        more += [git(root, "rev-parse", "HEAD"), git(root, "diff", "HEAD", "--binary")]
    named = set(re.findall(r"[A-Z][A-Z\d_]+", os.fsdecode(text))) - {"PATH", "HOME", "PWD", "USER"}
    for name, value in sorted(os.environ.items()):
        if root.is_dir() and (name in named or _BUILD_VARIABLES.fullmatch(name)):
            more.append(f"{name}={value}")
    return digest(tree, *more) if more else tree


def _is_litter(folder: Path, root: Path) -> bool:
    name = folder.name
    if name.startswith(".") or name == "__pycache__" or name.endswith(".egg-info"):
        return True
    if name in _BUILD_OUTPUT and folder.parent == root and not (folder / "__init__.py").exists():
        return True
    return is_tool_folder(folder)


def is_tool_folder(folder: str | Path) -> bool:
    return any(os.path.exists(f"{folder}/{marker}") for marker in _MARKERS)
