"""The commands that install a row's packages and repeat its check, for a reader with no clone."""

import re
import shlex
from collections.abc import Mapping

from compatrix.model.axes import VARIANT, is_package
from compatrix.model.case import as_text
from compatrix.model.keys import ENV, item_name, item_of
from compatrix.model.row import Row
from compatrix.publish.site.cases import CaseText
from compatrix.publish.site.cells import without_label

_TORCH_INDEX = "https://download.pytorch.org/whl/"
# Rows may come from anyone, and a name such as `--index-url` must not become an option.
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
#: Public packages that decide verdicts, and that conda-forge has under a name that is sure.
_MAIN_PACKAGES = (
    *("torch", "torchvision", "numpy", "sympy", "mpmath", "setuptools", "protobuf"),
    *("onnx", "onnxruntime", "onnxscript", "onnx2torch", "transformers", "pytest"),
)
_DEFAULTS = {"source": "pypi", "cuda": "default"}


def install_commands(row: Row) -> str:
    """Empty where the row does not say enough: it did not solve, or ran in a given interpreter."""
    packages = {n: v for n, v in row.packages.items() if _NAME.fullmatch(n) and n != "python"}
    python, source = row.axes.get("python"), row.axes.get("source")
    if not packages or not python:
        return ""
    if source == "pypi":
        venv = shlex.join(["uv", "venv", f"--python={python}", "cell"])
        return f"{venv}\n{_pip(packages)}"
    if source != "conda-forge":
        return ""
    create = ["micromamba", "create", "-p", "./cell", "-c", "conda-forge", f"python={python}"]
    wheels = {}
    for name, version in packages.items():
        if name in row.from_pypi:
            wheels[name] = version
        elif name in row.axes or name in _MAIN_PACKAGES:
            spec = f"{'pytorch' if name == 'torch' else name}={version}"
            create.append(f"{spec}={row.builds[name]}" if name in row.builds else spec)
    if wheels:
        return f"{shlex.join(create)}\n{_pip(wheels)}"
    return shlex.join(create)


def _pip(packages: Mapping[str, str]) -> str:
    # The list is complete, and without --no-deps a patched pin would refuse it.
    words = ["uv", "pip", "install", "--python=cell", "--no-deps"]
    label = re.search(r"\+(cpu|cu\d+)$", packages.get("torch", ""))
    if label:
        words += [f"--index={_TORCH_INDEX}{label[1]}", "--index-strategy=unsafe-best-match"]
    return shlex.join([*words, *(f"{name}=={version}" for name, version in packages.items())])


def cell_flags(row: Row, values: Mapping[str, str]) -> str | None:
    """The flags of `compatrix run` that make the row's environment, whose axes have `values`.

    None where no flags can: it needs a patch file, a recipe or a given interpreter.
    """
    patched = set(row.patches) - set(row.tightened)
    built = any(axis.startswith(VARIANT) for axis in values)
    if patched or built or values.get("source") not in ("pypi", "conda-forge"):
        return None
    if not all(map(_NAME.fullmatch, [*values, *row.relaxed])):
        return None
    words = []
    for axis, value in values.items():
        # The platform is the reader's own.
        if axis != "platform" and value != _DEFAULTS.get(axis):
            words += ["--axis", f"{axis}={value}"]
    for name in _MAIN_PACKAGES:
        if name in row.packages and name not in values:
            words += ["--with", f"{name}=={without_label(row.packages[name])}"]
    for name in row.relaxed:
        words += ["--relax", name]
    return shlex.join(words)


def check_command(row: Row, case: CaseText | None) -> str | None:
    """`compatrix run` for the row's check, to which `cell_flags` are added.

    None where the reader cannot have the case, or the row does not name its baseline's axes.
    """
    words = ["compatrix", "run"]
    if row.route != ENV:
        against_baseline = row.route == "baseline"
        if case is None or not case.argument or against_baseline:
            return None
        is_alone = row.origin and row.origin.item_alone
        words.append(item_name(case.argument, item_of(row.case) if is_alone else ""))
    if not all(map(_NAME.fullmatch, [row.route, *row.options, *(row.made_with or ())])):
        return None
    words += ["--route", row.route]
    for name, option in row.options.items():
        words += ["--option", f"{name}={as_text(option)}"]
    for axis, value in (row.made_with or {}).items():
        if is_package(axis) or value != row.axes.get(axis):
            words += ["--made-with", f"{axis}={value}"]
    return shlex.join(words)
