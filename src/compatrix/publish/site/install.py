"""The commands that install the packages of a row, for a reader who has no compatrix."""

import re
import shlex

from compatrix.model.row import Row

_TORCH_INDEX = "https://download.pytorch.org/whl/"
# Rows may come from anyone, and a name such as `--index-url` must not become an option.
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
_SURE_ON_CONDA = (
    *("torch", "torchvision", "numpy", "sympy", "mpmath", "setuptools", "protobuf"),
    *("onnx", "onnxruntime", "onnxscript", "onnx2torch", "transformers", "pytest"),
)


def install_commands(row: Row) -> str:
    """Empty where the row does not say enough: it did not solve, or ran in a given interpreter."""
    packages = {n: v for n, v in row.packages.items() if _NAME.fullmatch(n) and n != "python"}
    python, source = row.axes.get("python"), row.axes.get("source")
    if not packages or not python:
        return ""
    if source == "pypi":
        venv = shlex.join(["uv", "venv", f"--python={python}", "stack"])
        return f"{venv}\n{_pip(packages)}"
    if source != "conda-forge":
        return ""
    # Rows name packages as PyPI does, so only those whose conda name is sure are pinned.
    specs = [
        "=".join(filter(None, ["pytorch" if name == "torch" else name, version, build]))
        for name, version in packages.items()
        if name not in row.from_pypi and (name in row.axes or name in _SURE_ON_CONDA)
        for build in [row.builds.get(name)]
    ]
    create = ["micromamba", "create", "-p", "./stack", "-c", "conda-forge", f"python={python}"]
    commands = [shlex.join([*create, *specs])]
    if wheels := {name: packages[name] for name in row.from_pypi if name in packages}:
        commands.append(_pip(wheels))
    return "\n".join(commands)


def _pip(packages: dict[str, str]) -> str:
    # The list is complete, and without --no-deps a patched pin would refuse it.
    words = ["uv", "pip", "install", "--python=stack", "--no-deps"]
    if label := re.search(r"\+(cpu|cu\d+)$", packages.get("torch", "")):
        words += [f"--index={_TORCH_INDEX}{label[1]}", "--index-strategy=unsafe-best-match"]
    return shlex.join([*words, *(f"{name}=={version}" for name, version in packages.items())])
