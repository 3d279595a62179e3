"""Model files as cases: which files are one, what each needs, and what lies beside it."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path

from compatrix.config.by_name.templates import case_text
from compatrix.errors import InputError
from compatrix.model.case import Case, RealInputs
from compatrix.system.hashing import digest
from compatrix.system.trees import tree_digest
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
#: All that transformers reads to make a model's inputs.
PROCESSOR_FILE = re.compile(
    r"((generation|tokenizer|preprocessor|processor|video_preprocessor)_)?config\.json"
    r"|(tokenizer|special_tokens_map|added_tokens|normalizer)\.json"
    r"|(\w+[_-])?vocab([_-]\w+)?\.(json|txt)|merges\.txt|[\w.]+\.(model|spm|codes|tiktoken)"
)
_PROCESSOR_STEMS = ("tokenizer", "tokenizer_config", "preprocessor_config", "processor_config")
_PROCESSOR_NEEDS = ("transformers", "onnxruntime", "numpy", "pillow", "sentencepiece", "protobuf")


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


def with_real_inputs(case: Case) -> Case:
    """The case of a model file, with the inputs that a run is to make for it, if it can."""
    path = case.path
    folder = _processor_folder(path)
    if not folder or path.with_suffix(".inputs.npz").exists():
        return case
    stages: dict[str, Path] = {}
    for stage, names in stage_names(path.name).items():
        for name in names:
            if path.with_name(name).is_file():
                stages.setdefault(stage, path.with_name(name))
    settings = [file for file in sorted(folder.iterdir()) if PROCESSOR_FILE.fullmatch(file.name)]
    read = [(file.name, tree_digest(file)) for file in (*settings, *stages.values())]
    text = case_text("model_file_inputs", "", _PROCESSOR_NEEDS)
    version = digest(case.hash, text, read)
    arguments = {"model": path, "folder": folder, **stages}
    # A noxfile reads a matrix before compatrix's dependencies are installed.
    from compatrix.system import cache

    file = cache.root() / "real-inputs" / version / "inputs.npz"
    real = RealInputs(file, text, {name: str(value) for name, value in arguments.items()})
    return replace(case, hash=version, real_inputs=real)


def stage_names(name: str) -> dict[str, list[str]]:
    """The files whose outputs a decoder takes, as Optimum names them, the best match first."""
    match = re.fullmatch(r"decoder(_with_past)?_model(?:_merged)?(.*)(\.\w+)", name)
    if not match:
        return {}
    stages = {"encoder": "encoder_model"}
    if match[1]:
        stages["first_step"] = "decoder_model"
    return {key: [stem + match[2] + match[3], stem + match[3]] for key, stem in stages.items()}


def _processor_folder(path: Path) -> Path | None:
    folders = [path.parent]
    if path.parent.name == "onnx":
        folders.append(path.parent.parent)
    for folder in folders:
        if any((folder / f"{stem}.json").is_file() for stem in _PROCESSOR_STEMS):
            return folder
    return None
