"""The names of packages, as people, PyPI and `import` spell them."""

from __future__ import annotations

import functools
import re

_ALIASES = {"pytorch": "torch"}

#: The packages that are named where an environment has too many to list.
HEADLINE = ("torch", "sympy", "numpy", "onnx", "onnxruntime", "onnxscript")

#: Import names that say what a case with no header needs.
WELL_KNOWN = {
    **{
        name: name.replace("_", "-")
        for name in (
            *("torch", "torchvision", "torchaudio", "triton", "numpy", "sympy", "mpmath"),
            *("onnx", "onnxruntime", "onnxscript", "onnx_ir", "onnx2torch", "onnxsim"),
            *("onnxoptimizer", "onnxconverter_common", "skl2onnx", "ml_dtypes", "scipy"),
            *("pandas", "transformers", "timm", "einops", "safetensors", "diffusers"),
            *("packaging", "setuptools", "pytest", "tqdm", "typing_extensions", "networkx"),
            *("joblib", "lz4", "cloudpickle", "xgboost", "lightgbm", "catboost", "statsmodels"),
        )
    },
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "google": "protobuf",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


#: The packages of each line install the same module, so one would overwrite another.
_RIVALS = (
    r"opencv(-contrib)?-python(-headless)?|py-opencv",
    r"(ort-nightly|onnxruntime)(-(gpu|openvino|directml|silicon|rocm|migraphx|training|qnn|cann))?",
    r"onnx(-weekly)?",
    r"pillow(-simd)?",
)


@functools.lru_cache(maxsize=4096)
def stands_for(package: str, usual: str) -> bool:
    """Whether a package gives the module for which compatrix would install `usual`."""
    if usual not in (*WELL_KNOWN.values(), "onnxruntime-gpu"):
        return False
    return any(re.fullmatch(line, package) and re.fullmatch(line, usual) for line in _RIVALS)


def package_name(text: str) -> str:
    """The normalised PyPI name. Bundles carry this file, and may lack `packaging`."""
    name = re.sub(r"[-_.]+", "-", text.strip()).lower()
    return _ALIASES.get(name, name)


@functools.lru_cache(maxsize=4096)
def requirement_name(requirement: str) -> str:
    """The package that a PEP 508 requirement or a conda dependency is about."""
    match = re.match(r"\s*([A-Za-z0-9_][A-Za-z0-9._-]*)", requirement)
    return package_name(match[1]) if match else ""


def brings_torch(name: str) -> bool:
    return name.startswith("torch") or name in ("onnx2torch", "timm")
