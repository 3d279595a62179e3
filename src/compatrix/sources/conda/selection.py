"""The builds that a cell's `cuda` and `variant.*` axes leave to the solver."""

import re
from collections.abc import Callable, Collection

from compatrix.model.cell import Cell
from compatrix.model.conda_names import spec_name
from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem
from compatrix.sources.protocol import Refused

# Older builds of pytorch accept any libtorch of their version, so both are chosen.
_TORCH = ("pytorch", "libtorch")
_WITH_CUDA_BUILDS = (*_TORCH, "torchvision", "torchaudio", "onnxruntime")


def select(problem: Problem, cell: Cell, handled: Collection[str] = ()) -> Problem:
    """`handled` holds the variant keys that need select nothing, as a recipe has used them."""
    cuda = cell.axes["cuda"]
    # Where the axis is `default` and the user's own specs ask for CUDA, those choose the builds.
    if cuda == "cpu" or cuda == problem.cuda == "default":
        problem = _keep(problem, _WITH_CUDA_BUILDS, lambda p: "cuda" not in p.build)
    elif cuda != "default":
        tag = re.compile(rf"cuda{cuda.replace('.', '')}(?!\d)")
        problem = _keep(problem, _TORCH, lambda p: bool(tag.search(p.build)))
        # A build for 12.6 accepts the libraries of any later 12.x, and the solver takes the newest.
        problem = _keep(problem, ["cuda-version"], lambda p: p.matches(f"cuda-version {cuda}.*"))
    for key, value in cell.variants.items():
        if key == "blas_impl":
            problem = _blas(problem, value)
        elif key not in handled:
            problem = _variant(problem, cell, key, value)
    return problem


def _keep(problem: Problem, names: Collection[str], test: Callable[[Package], bool]) -> Problem:
    kept = {name: list(filter(test, problem.builds(name))) for name in names}
    return problem.offering(kept)


def _blas(problem: Problem, value: str) -> Problem:
    """torch is built for MKL or for any BLAS; `generic` leaves the choice of that BLAS open."""
    problem = _keep(problem, _TORCH, lambda p: _uses_mkl(p) == (value == "mkl"))
    if value == "generic":
        return _keep(problem, ["libblas"], lambda p: not p.build.endswith("mkl"))
    return _keep(problem, ["libblas"], lambda p: p.build.endswith(value))


def _uses_mkl(package: Package) -> bool:
    # Build strings name the BLAS only from pytorch 2.0 on.
    return "mkl" in package.build.split("_") or "mkl" in map(spec_name, package.depends)


def _variant(problem: Problem, cell: Cell, key: str, value: str) -> Problem:
    """A key that names a package pins it. Any other selects by a word of the build string."""
    name = problem.conda_name(package_name(key))
    if value[0].isdigit() and problem.builds(name):
        spec = f"{name} {value if re.search('[ *]', value) else f'{value}.*'}"
        return problem.requiring(spec)

    def has_word(package: Package) -> bool:
        return f"_{value}_" in f"_{package.build}_"

    named = [problem.conda_name(name) for name in cell.pins]
    selected = [name for name in named if any(map(has_word, problem.builds(name)))]
    if selected:
        return _keep(problem, selected, has_word)
    raise Refused(
        Outcome.UNAVAILABLE,
        f"variant.{key}={value} selects nothing: no recipe uses the key, and no build of "
        f"{', '.join(named) or 'a package axis'} for {problem.platform} "
        f"has {value} in its build string",
    )
