"""Model files as cases: which files are one, what each needs, and what lies beside it."""

import zipfile
from pathlib import Path

from compatrix.errors import InputError
from compatrix_sdk import pickles

#: What loading each takes, beyond what its routes ask for. A pickle says so itself.
NEEDS: dict[str, tuple[str, ...]] = {
    ".onnx": (),
    ".ort": ("onnxruntime",),
    ".pt2": ("torch", "setuptools"),
    ".pt": ("torch",),
    **dict.fromkeys(pickles.SUFFIXES, ()),
}
SUFFIXES = tuple(NEEDS)
_COMPANIONS = (".toml", ".inputs.npz", ".outputs.npz")


def as_named(path: Path) -> Path:
    """The whole path. A link to a file keeps its own name where its target's would not do.

    In the Hugging Face cache a target is named by its hash, and has nothing beside it.
    """
    target = path.resolve()
    if not path.is_symlink() or not target.is_file():
        return target
    has_companions = any(path.with_suffix(suffix).exists() for suffix in _COMPANIONS)
    loses_suffix = path.suffix not in ("", target.suffix)
    if loses_suffix or (path.suffix in SUFFIXES and has_companions):
        return path.parent.resolve() / path.name
    return target


def companions(path: Path) -> list[Path]:
    """Its settings, inputs and outputs, and an ONNX file's external data."""
    if path.suffix != ".onnx":
        files = [path.with_suffix(suffix) for suffix in _COMPANIONS]
        return [file for file in files if file.is_file()]
    # These are also the names that exporters give to external data.
    starts = (f"{path.stem}.", f"{path.name}_")
    files = []
    for file in sorted(path.parent.iterdir()):
        if file.name.startswith(starts) and file.suffix not in (".py", ".onnx"):
            files.append(file)
    return files


def stands_alone(path: Path) -> bool:
    """Whether a saved file in a folder of cases is one. A .pt or a pickle is more often data."""
    if path.suffix in pickles.SUFFIXES:
        return path.with_suffix(".inputs.npz").is_file()
    if path.suffix == ".pt":
        return path.with_suffix(".inputs.npz").is_file() and _has_entry(path, "/constants.pkl")
    return path.suffix in (".ort", ".pt2") and path.is_file()


def require_readable(path: Path) -> None:
    """Refuse what no release could load, which would otherwise show as every cell's failure."""
    for file in (path, *(path.with_suffix(suffix) for suffix in _COMPANIONS)):
        if file.is_file() and _start_of(file).startswith(b"version https://git-lfs"):
            raise InputError(f"{file}: a Git LFS pointer, and not the file; run `git lfs pull`")
    if path.suffix in (".onnx", *pickles.SUFFIXES):
        return
    if path.suffix == ".ort":
        if _start_of(path)[4:8] != b"ORTM":
            raise InputError(f"{path}: not in ONNX Runtime's .ort format")
    elif path.suffix == ".pt2":
        if not _has_entry(path, ""):
            raise InputError(f"{path}: not a .pt2 archive, or cut short")
    elif not _has_entry(path, "/constants.pkl"):
        raise InputError(
            f"{path}: not TorchScript, or cut short. Weights alone cannot be run: "
            "write a case whose model() loads them"
        )


def pickled_modules(path: Path) -> list[str]:
    """The modules that loading it imports, if it is a pickle."""
    if path.suffix not in pickles.SUFFIXES:
        return []
    try:
        return pickles.modules_in(str(path))
    except pickles.NotAPickle as error:
        raise InputError(f"{path}: not a pickle or a joblib file: {error}") from None


def _start_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(64)


def _has_entry(path: Path, ending: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(ending) for name in archive.namelist())
    except (zipfile.BadZipFile, OSError):
        return False
