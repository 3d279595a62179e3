"""A package's name on PyPI and on conda-forge."""

from compatrix.model.names import package_name

_CONDA = {
    "torch": "pytorch",
    "build": "python-build",
    "flatbuffers": "python-flatbuffers",
    "graphviz": "python-graphviz",
    "matplotlib": "matplotlib-base",
    "msgpack": "msgpack-python",
    "opencv-python": "py-opencv",
    "opencv-python-headless": "py-opencv",
    "ruamel-yaml": "ruamel.yaml",
    "tables": "pytables",
    "tzdata": "python-tzdata",
    "xxhash": "python-xxhash",
}
_PYPI = {conda: pypi for pypi, conda in _CONDA.items()}

#: Each is compiled against one build of torch, so PyPI's wheel does not fit conda-forge's torch.
TORCH_BOUND = ("torch", "torchvision", "torchaudio", "torchtext", "torchcodec", "xformers")


def spellings(name: str) -> list[str]:
    """What a PyPI project may be called on conda-forge, the likeliest first."""
    if name in _CONDA:
        return [_CONDA[name]]
    # Where both exist, as for typing_extensions, the one with hyphens is an empty alias.
    return list(dict.fromkeys([name.replace("-", "_"), name]))


def pypi_name(name: str) -> str:
    """The name that rows and patches use for a conda package."""
    if name.startswith("_"):
        return name
    if name in _CONDA:
        # conda-forge's tzdata and flatbuffers are not the Python packages of those names.
        return f"conda-{name}"
    return _PYPI.get(name) or package_name(name)
