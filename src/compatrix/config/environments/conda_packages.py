"""A conda package, as a requirement under the name that rows use for it."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compatrix.config.environments.spec import EnvironmentSpec, Origin
from compatrix.errors import InputError
from compatrix.model.conda_names import pypi_name

_MATCH_SPEC = re.compile(r"(?:\S+::)?(?P<name>\w[\w.-]*)\s*(?P<rest>[^\[]*)(\[.*\])?")
_PYTHON_BUILD = re.compile(r"py[\dh_]")
#: Not Python packages. A list that gives no build strings leaves only the name to go by.
_NATIVE = re.compile(
    r"lib(?!rosa|cst|clang|sass|tmux).*|cuda.*|cudnn|nccl|cpuonly|pytorch-(cuda|mutex|cpu|gpu)"
    r"|mkl|(open)?blas|(intel|llvm)-openmp|ffmpeg|git|make|nodejs|rust|go|openjdk|pkg-config"
    r"|.*compilers?|(gcc|gxx|gfortran|clang|clangxx|sysroot|ld-impl|binutils)(-.*)?|python-abi"
    r"|ca-certificates|openssl|sqlite|readline|ncurses|tk|xz|zlib|bzip2|conda-(tzdata|graphviz)"
)


def add_installed(spec: EnvironmentSpec, name: str, version: str, build: str, place: str) -> None:
    """One line of `conda list`, which also shows what pip installed."""
    if build == "pypi_0":
        spec.add(f"{name}=={version}", place)
    elif build == "dev_0":
        spec.obstacles.append(
            f"{place}: {name} was installed from a folder, which it does not name"
        )
    else:
        _add(spec, name, f"=={version}", build, place)


def add_match_spec(spec: EnvironmentSpec, text: str, place: str) -> None:
    """As in `numpy=1.26`, `conda-forge::onnx >=1.17` and `python=3.11.9=hb806964_0_cpython`."""
    match = _MATCH_SPEC.fullmatch(text.strip())
    if not match:
        raise InputError(f"{place}: {text!r} is not a conda package such as numpy=1.26")
    rest = re.sub(r"\s*([,|])\s*|(?<=[<>=])\s+", r"\1", match["rest"]).strip()
    version, build = re.sub(r"(?<=[\w*])[=\s]+", " ", rest, count=1).partition(" ")[::2]
    if build == "pypi_0":
        spec.add(f"{match['name']}=={version.lstrip('=')}", place)
    else:
        _add(spec, match["name"], _specifier(version, exact=bool(build)), build, place)


def _specifier(version: str, *, exact: bool) -> str:
    """conda's `=1.26` is every 1.26.x, while `=1.26.4` is as good as always one release."""
    clauses = []
    for clause in version.split(","):
        bare = clause.lstrip("=")
        if bare in ("", "*"):
            continue
        if clause.startswith(("<", ">", "~")):
            clauses.append(clause.rstrip(".*"))
        elif clause.startswith("!"):
            clauses.append(clause)
        elif bare.endswith("*"):
            clauses.append(f"=={bare.rstrip('.*')}.*")
        elif exact or clause.startswith("==") or not re.fullmatch(r"\d+(\.\d+)?", bare):
            clauses.append(f"=={bare}")
        else:
            clauses.append(f"=={bare}.*")
    return ",".join(clauses)


def _add(spec: EnvironmentSpec, conda_name: str, specifier: str, build: str, place: str) -> None:
    name = pypi_name(conda_name.lower())
    if name.startswith("_"):
        # A mutex or a virtual package, which the solver brings by itself.
        return
    if name == "python" and re.fullmatch(r"==3\.\d+\.\*", specifier):
        specifier = specifier.removesuffix(".*")
    if build and "*" not in build:
        native = not _PYTHON_BUILD.search(build)
    else:
        native = bool(_NATIVE.fullmatch(name))
    try:
        SpecifierSet(specifier)
    except InvalidSpecifier:
        # jpeg 9e is no Python version, and `1.2|1.4` no Python range.
        if not native:
            spec.obstacles.append(f"{place}: PyPI has no version such as {specifier}")
        return
    spec.add(name + specifier, place, Origin.NATIVE if native else Origin.CONDA)
