"""A package's name on PyPI and on conda-forge."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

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
#: Metapackages and halves of a package, and the one project that PyPI has for them.
_PARTS = {
    "dask-core": "dask",
    "geopandas-base": "geopandas",
    "numpy-base": "numpy",
    "opencv": "opencv-python-headless",
    "py-xgboost": "xgboost",
    "pyarrow-core": "pyarrow",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "seaborn-base": "seaborn",
    "tensorflow-base": "tensorflow",
}
#: No Python packages, whatever their builds are called. PyPI has others under some of the names.
_NEVER_PYTHON = re.compile(
    r"_.*|cpython|python[-_](abi|gil|freethreading)|cpuonly|pytorch-(cuda|mutex)|libopencv"
    r"|tzdata|flatbuffers|graphviz|xxhash"
)
#: For a list that gives no build strings, and so leaves only the name to go by.
_NATIVE = re.compile(
    r"lib(?!rosa|cst|clang|sass|tmux|pysal).*|cuda(?!-python).*|cudnn|nccl"
    r"|mkl|(open)?blas|(intel|llvm)-openmp|ffmpeg|git|make|nodejs|rust|go|openjdk|pkg-config"
    r"|.*compilers?|(gcc|gxx|gfortran|clang|clangxx|sysroot|ld-impl|binutils)(-.*)?"
    r"|ca-certificates|openssl|sqlite|readline|ncurses|tk|xz|zlib|bzip2"
)
_PYTHON_BUILD = re.compile(r"py[\dh_]")

#: Each is compiled against one build of torch, so PyPI's wheel does not fit conda-forge's torch.
TORCH_BOUND = ("torch", "torchvision", "torchaudio", "torchtext", "torchcodec", "xformers")


def spellings(name: str) -> list[str]:
    """What a PyPI project may be called on conda-forge, the likeliest first."""
    if name in _CONDA:
        return [_CONDA[name]]
    # Where both exist, as for typing_extensions, the one with hyphens is an empty alias.
    return list(dict.fromkeys([name.replace("-", "_"), name]))


def pypi_name(name: str) -> str:
    """The name that rows and patches use for a conda package. `pypi_project` is for an index."""
    if name.startswith("_"):
        return name
    if name in _CONDA:
        # conda-forge's tzdata and flatbuffers are not the Python packages of those names.
        return f"conda-{name}"
    return _PYPI.get(name) or package_name(name)


def row_names(depends: Mapping[str, Sequence[str]], first: Collection[str] = ()) -> dict[str, str]:
    """For the packages of one environment, given what each depends on.

    Of two spellings, such as typing-extensions and typing_extensions, one is an empty alias that
    depends on the other. The plain name goes to the other, unless the alias is among `first`.
    """

    def rank(name: str) -> tuple[bool, bool, bool]:
        is_alias = pypi_name(name) in map(pypi_name, map(spec_name, depends[name]))
        return name not in first, is_alias, "-" in name

    by_row: dict[str, str] = {}
    for name in sorted(depends, key=rank):
        row = pypi_name(name)
        by_row[f"conda-{row}" if row in by_row else row] = name
    return {name: row for row, name in by_row.items()}


def pypi_project(record: Mapping[str, Any]) -> str:
    """The project that a conda package holds, as far as its record tells. Empty if it is native."""
    name, build = record["name"], record.get("build", "")
    if _NEVER_PYTHON.fullmatch(name):
        return ""
    project = _PARTS.get(name) or _PYPI.get(name)
    if project:
        return project
    if not build or "*" in build:
        is_python = not _NATIVE.fullmatch(package_name(name))
    else:
        needs = [spec_name(spec) for spec in record.get("depends", ())]
        is_python = "python" in needs or bool(_PYTHON_BUILD.search(build))
    return package_name(name) if is_python else ""


def spec_name(spec: str) -> str:
    return re.split(r"[^\w.-]", spec.strip(), maxsplit=1)[0].lower()


def cuda_of(records: Iterable[Mapping[str, Any]]) -> str:
    """The value of the cuda axis that an environment's builds are for."""
    by_name = {record["name"]: record for record in records}
    if any("cuda" in record["build"] for record in by_name.values()):
        for name in ("cuda-version", "pytorch-cuda", "cudatoolkit"):
            if name in by_name:
                return ".".join(by_name[name]["version"].split(".")[:2])
    return "default"
