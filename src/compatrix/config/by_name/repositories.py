"""From what a repository on the Hub holds to the case that tests it."""

import json
import mmap
import re
from pathlib import Path, PurePosixPath
from typing import Any

from compatrix.config.by_name import hub
from compatrix.config.by_name.hub import Snapshot
from compatrix.config.by_name.names import REMOTE_CODE, ModelName
from compatrix.config.by_name.templates import case_text
from compatrix.config.real_inputs import PROCESSOR_FILE, stage_names
from compatrix.errors import InputError, suggest
from compatrix.system import cache

#: The forms that weights come in, the safest first.
_WEIGHTS = (
    r"model\.safetensors",
    r"model(\.safetensors)?-\d+-of-\d+\.safetensors|model\.safetensors\.index\.json",
    r"pytorch_model\.bin",
    r"pytorch_model-\d+-of-\d+\.bin|pytorch_model\.bin\.index\.json",
)
_DECODER = re.compile(r"(ForCausalLM|LMHeadModel)$")
_ENCODER_DECODER = re.compile(
    r"(ForConditionalGeneration|EncoderDecoderModel|MTModel|ForSpeechToText|WithLMHeadModel)$"
)
#: The heads whose classes end as their Auto class does.
_HEAD = re.compile(
    r"For((Sequence|Token|Image|Audio)Classification|MaskedLM|QuestionAnswering|CTC"
    r"|ObjectDetection)$"
)
#: transformers downloads and imports an attention or experts implementation named ORG/NAME.
_HUB_KERNEL = re.compile(r'implementation\w*": ("[^"]*|\{[^}]*)/')
_STEPS = ("first", "later")


def model_case(name: ModelName, found: Snapshot) -> tuple[str, list[str]]:
    """The text of the case, and the files that it will read."""
    config, weights = _config(found), _weights(found)
    files = [file for file in found.files if PROCESSOR_FILE.fullmatch(file)]
    if name.trusts_remote_code:
        files += [file for file in found.files if re.fullmatch(r"\w+\.py", file)]
    elif _HUB_KERNEL.search(json.dumps(config)):
        raise InputError(
            "its config.json asks for a kernel from the Hub, which is code; "
            f"if you trust it, put {REMOTE_CODE} after the model's name"
        )
    files += weights
    constants = {"REPOSITORY": found.repository, "REVISION": found.commit, "FILES": files}
    settings = {**constants, "TRUST_REMOTE_CODE": name.trusts_remote_code}
    if "model_type" not in config and "architecture" in config:
        return case_text("timm_model", name.case, ["torch", "timm", "pillow"], settings), files
    if "model_type" not in config:
        raise InputError(f"its config.json is neither transformers' nor timm's{_instead(found)}")
    architectures = config.get("architectures")
    architecture = ""
    if isinstance(architectures, list) and architectures:
        architecture = str(architectures[0])
    template, auto_class = _kind(architecture, config)
    if name.trusts_remote_code:
        auto_class = _remote_class(architecture, config) or auto_class
    settings |= {"ARCHITECTURE": architecture, "AUTO_CLASS": auto_class}
    steps = () if template == "one_pass" else _STEPS
    needs = _dependencies(found, config)
    return case_text(template, name.case, needs, settings, steps=steps), files


def model_files(name: ModelName, found: Snapshot) -> list[Path]:
    """Download the file, and then the stages that feed it, their external data and the processor.

    Not as the links of the Hub's cache, through which onnx refuses to read external data.
    """
    if name.file not in found.files:
        models = [file for file in found.files if file.endswith((".onnx", ".ort"))]
        raise InputError(
            f"commit {found.commit[:7]} has no {name.file}; {suggest(name.file, models)}"
        )
    folder = cache.folder("hub-files", found.repository.replace("/", "--"), found.commit)

    def download(file: str) -> Path:
        return hub.download(found.repository, found.commit, file, folder)

    place = PurePosixPath(name.file)
    paths = [download(name.file)]
    for choices in stage_names(place.name).values():
        for choice in choices:
            if str(place.with_name(choice)) in found.files:
                paths.append(download(str(place.with_name(choice))))
                break
    for stage in list(paths):
        paths += map(download, _external_data(stage, place.parent, found))
    for file in map(PurePosixPath, found.files):
        is_near = file.parent in (place.parent, place.parent.parent)
        if is_near and PROCESSOR_FILE.fullmatch(file.name):
            paths.append(download(str(file)))
    return paths


def _external_data(model: Path, folder: PurePosixPath, found: Snapshot) -> list[str]:
    """The repository's files that a tensor of the model names as its `location`."""
    if not model.stat().st_size:
        return []
    with model.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as data:
        # A key and a value, as protobuf writes them, with the value's length before it.
        pattern = rb"\x0a\x08location\x12([\x01-\x7f])"
        names = set()
        for match in re.finditer(pattern, data):
            names.add(data[match.end() : match.end() + match[1][0]].decode(errors="replace"))
    # Settings beside a model can ask for packages, and those are code.
    files = []
    for name in sorted(names):
        if not name.endswith(".toml") and str(folder / name) in found.files:
            files.append(str(folder / name))
    return files


def _config(found: Snapshot) -> dict[str, Any]:
    if "config.json" not in found.files:
        raise InputError(
            f"it has no config.json, which transformers and timm need{_instead(found)}"
        )
    try:
        config = json.loads(
            hub.download(found.repository, found.commit, "config.json").read_bytes()
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"its config.json is not JSON: {error}") from None
    return config if isinstance(config, dict) else {}


def _weights(found: Snapshot) -> list[str]:
    for pattern in _WEIGHTS:
        files = [file for file in found.files if re.fullmatch(pattern, file)]
        if files:
            return files
    raise InputError(f"it has no weights for PyTorch{_instead(found)}")


def _instead(found: Snapshot) -> str:
    models = [file for file in found.files if file.endswith(".onnx")]
    if not models:
        return ""
    return f"; name one of its ONNX files, as in hf:{found.repository}/{min(models, key=len)}"


def _kind(architecture: str, config: dict[str, Any]) -> tuple[str, str]:
    """The template, and the Auto class that loads such a model."""
    if _ENCODER_DECODER.search(architecture):
        if "text_config" in config and not config.get("is_encoder_decoder"):
            return "decoder", "AutoModelForCausalLM"
        return "encoder_decoder", "AutoModelForSeq2SeqLM"
    if _DECODER.search(architecture):
        return "decoder", "AutoModelForCausalLM"
    head = _HEAD.search(architecture)
    return "one_pass", "AutoModel" + (head[0] if head else "")


def _remote_class(architecture: str, config: dict[str, Any]) -> str | None:
    """The Auto class through which the repository offers its own code for the architecture."""
    offers = config.get("auto_map")
    if not isinstance(offers, dict):
        return None
    for auto_class, target in offers.items():
        if re.fullmatch(r"AutoModel\w*", auto_class) and str(target).endswith(f".{architecture}"):
            return str(auto_class)
    return None


def _dependencies(found: Snapshot, config: dict[str, Any]) -> list[str]:
    # Only the extra says which torch a release of transformers accepts.
    needs = ["torch", "transformers[torch]", "numpy"]
    has_pieces = any(file.endswith((".model", ".spm")) for file in found.files)
    if has_pieces and "tokenizer.json" not in found.files:
        needs += ["sentencepiece", "protobuf"]
    for file in ("preprocessor_config.json", "processor_config.json"):
        if file in found.files:
            settings = hub.download(found.repository, found.commit, file).read_bytes()
            if re.search(rb"image_mean|image_processor|do_resize", settings):
                needs += ["pillow", "torchvision"]
    # transformers leaves some backbones to timm, and for DETR it does so unless told otherwise.
    if "timm" in json.dumps(config) or "detr" in str(config["model_type"]):
        needs.append("timm")
    return list(dict.fromkeys(needs))
