"""The inputs that a run makes for a model file, where a tokenizer or a processor is beside it."""

import re
from dataclasses import replace
from pathlib import Path

from compatrix.config.by_name.templates import case_text
from compatrix.model.case import Case, RealInputs
from compatrix.system.hashing import digest
from compatrix.system.trees import tree_digest

#: All that transformers reads to make a model's inputs.
PROCESSOR_FILE = re.compile(
    r"((generation|tokenizer|preprocessor|processor|video_preprocessor)_)?config\.json"
    r"|(tokenizer|special_tokens_map|added_tokens|normalizer)\.json"
    r"|(\w+[_-])?vocab([_-]\w+)?\.(json|txt)|merges\.txt|[\w.]+\.(model|spm|codes|tiktoken)"
)
_PROCESSOR_STEMS = ("tokenizer", "tokenizer_config", "preprocessor_config", "processor_config")
_PROCESSOR_NEEDS = ("transformers", "onnxruntime", "numpy", "pillow", "sentencepiece", "protobuf")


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
