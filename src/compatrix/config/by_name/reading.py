"""From a model's name to a file that is read as any other case is."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.config.by_name import hub, names, repositories, timm_tags
from compatrix.config.by_name.names import ModelName
from compatrix.config.by_name.templates import case_text
from compatrix.errors import InputError
from compatrix.model.case import Download
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest


@dataclass(frozen=True)
class NamedModel:
    #: Its revision is a commit, unless the model is not on the Hub.
    name: ModelName
    #: A case of Python, or a model file, in the cache.
    path: Path
    #: What the case would download for itself.
    download: Download | None = None
    #: What came with a model file.
    beside: tuple[Path, ...] = ()


def resolve(name: ModelName) -> NamedModel:
    if name.library == "torchvision":
        needs = ["torch", "torchvision", "pillow"]
        text = case_text("torchvision_model", name.case, needs, {"NAME": name.model.lower()})
        return NamedModel(name, _written(name, text))
    repository = timm_tags.repository_of(name.model) if name.library == "timm" else name.model
    found = hub.snapshot(repository, name.revision or "main")
    name = replace(name, revision=found.commit)
    if name.file:
        path, *beside = repositories.model_files(name, found)
        return NamedModel(name, path, beside=tuple(beside))
    text, files = repositories.model_case(name, found)
    download = Download(repository, found.commit, {file: found.files[file] for file in files})
    return NamedModel(name, _written(name, text), download)


def _written(name: ModelName, text: str) -> Path:
    path = cache.folder("named-cases", digest(text)) / f"{name.stem}.py"
    if not path.exists():
        write_atomic(path, text)
    return path


def write_out(text: str, folder: Path) -> Path:
    """Write a model by name out, to be edited.

    Returns the case: a file of Python, or a model file in a folder with its processor."""
    if not names.is_model_name(text):
        raise InputError(f"{text}: expected hf:ORG/NAME, timm:NAME or torchvision:NAME")
    try:
        model = resolve(names.parse(text))
    except InputError as error:
        raise InputError(f"{text}: {error}") from None
    file = model.name.file
    path = folder / model.name.stem / file if file else folder / model.path.name
    if os.path.lexists(path):
        raise InputError(f"{path}: already exists, and is left as it is")
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(model.path, path)
    for source in model.beside:
        target = Path(os.path.normpath(path.parent / os.path.relpath(source, model.path.parent)))
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    return path
