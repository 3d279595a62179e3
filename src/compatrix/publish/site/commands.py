"""What a reader with no clone needs to repeat a check: the case's text, and the commands."""

import re
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from compatrix.config.cases import read_case
from compatrix.config.paths import shipped
from compatrix.model.axes import ENV_AXIS, VARIANT, is_package
from compatrix.model.case import as_text
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.row import Row
from compatrix.publish.findings import Check
from compatrix.publish.site.scrub import Scrubber
from compatrix.publish.words import without_label
from compatrix.results.variants import RUN_WITH

_TORCH_INDEX = "https://download.pytorch.org/whl/"
# Rows may come from anyone, and a name such as `--index-url` must not become an option.
_NAME = re.compile(r"\w[\w.-]*", re.ASCII)
#: Public packages that decide verdicts, and that conda-forge has under a name that is sure.
_MAIN_PACKAGES = (
    *("torch", "torchvision", "numpy", "sympy", "mpmath", "setuptools", "protobuf"),
    *("onnx", "onnxruntime", "onnxscript", "onnx2torch", "transformers", "pytest"),
)
_SOURCES = ("pypi", "conda-forge")
_DEFAULTS = {"source": "pypi", "cuda": "default"}


@dataclass(frozen=True)
class CaseText:
    #: The docstring.
    description: str
    source: str
    #: What `compatrix run` takes for it outside the project. Empty if it needs more of the project.
    argument: str
    #: Whether the rows' hashes show that this very text ran.
    confirmed: bool

    @property
    def summary(self) -> str:
        return " ".join(self.description.partition("\n\n")[0].split())


def texts_of(
    names: Collection[str], hashes: Mapping[str, set[str]], matrix: Matrix | None, *, show_own: bool
) -> dict[str, CaseText]:
    """For the built-in cases among `names`, and with `show_own` for the matrix's own too.

    `hashes` has, for each case, those with which it ran.
    """
    builtin = {}
    for path in shipped("smoke").glob("*.py"):
        if path.stem in names:
            builtin[path.stem] = read_case(path)
    own = {case.name: case for case in matrix.cases} if matrix else {}
    cases = builtin | own
    scrub = Scrubber().text
    texts = {}
    for name in sorted(cases.keys() & names):
        case = cases[name]
        # By its text: a clone has the built-in cases under another path than the wheel.
        if name in builtin and case.source == builtin[name].source:
            argument = f"builtin:{name}"
        elif show_own and case.source:
            argument = "" if case.files or _adds_packages(matrix) else case.path.name
        else:
            continue
        if matrix and matrix.env and name in own:
            argument = ""
        confirmed = hashes.get(name) == {case.hash}
        texts[name] = CaseText(scrub(case.docstring()), scrub(case.source), argument, confirmed)
    return texts


def _adds_packages(matrix: Matrix | None) -> bool:
    """Whether its cells have any that `cell_flags` would leave out."""
    if matrix is None:
        return False
    if matrix.projects or matrix.environment != Environment():
        return True
    return any(requirement_name(text) not in _MAIN_PACKAGES for text in matrix.packages)


def install_commands(row: Row) -> str:
    """Empty where the row does not say enough: it did not solve, or ran in a given interpreter."""
    python, source = row.axes.get("python"), row.axes.get("source")
    if not python or source not in _SOURCES:
        return ""
    packages = {n: v for n, v in row.packages.items() if _NAME.fullmatch(n) and n != "python"}
    if not packages:
        return ""
    if source == "pypi":
        venv = shlex.join(["uv", "venv", f"--python={python}", "cell"])
        return f"{venv}\n{_pip(packages)}"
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


def cell_flags(row: Row) -> str | None:
    """The flags of `compatrix run` that make the row's environment and its maker.

    None where no flags can: it needs a patch file, a recipe, a lock file, a given interpreter, or
    a package that may be the project's own.
    """
    axes = {axis: value for axis, value in row.axes.items() if axis != RUN_WITH}
    patched = set(row.patches) - set(row.tightened)
    own = any(axis.startswith(VARIANT) or axis == ENV_AXIS for axis in axes)
    added = set(map(requirement_name, row.origin.packages if row.origin else ()))
    if patched or own or added.difference(_MAIN_PACKAGES):
        return None
    names = [*axes, *row.relaxed, *(row.made_with or ())]
    if axes.get("source") not in _SOURCES or not all(map(_NAME.fullmatch, names)):
        return None
    words = []
    for axis, value in (row.made_with or {}).items():
        if is_package(axis) or value != row.axes.get(axis):
            words += ["--made-with", f"{axis}={value}"]
    for axis, value in axes.items():
        if is_package(axis) and "+" not in value:
            value = without_label(row.packages.get(axis, value))
        # The platform is the reader's own.
        if axis != "platform" and value != _DEFAULTS.get(axis):
            words += ["--axis", f"{axis}={value}"]
    for name in _MAIN_PACKAGES:
        if name in row.packages and name not in row.axes:
            words += ["--with", f"{name}=={without_label(row.packages[name])}"]
    for name in row.relaxed:
        words += ["--relax", name]
    return shlex.join(words)


def check_flags(check: Check) -> str | None:
    """Those that choose the check. None for a baseline, whose axes no row names."""
    if check.route == "baseline" or not all(map(_NAME.fullmatch, [check.route, *check.options])):
        return None
    flags = f"--route {check.route}"
    for name, option in check.options.items():
        flags += f" --option {shlex.quote(f'{name}={as_text(option)}')}"
    return flags
