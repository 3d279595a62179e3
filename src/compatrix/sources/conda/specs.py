"""PyPI's way of asking for a package, in conda's words."""

import functools
import re

from packaging.specifiers import SpecifierSet

from compatrix.model import axes
from compatrix.model.conda_names import spec_name
from compatrix.sources.conda.packages import Package, admits
from compatrix.sources.conda.solver import Problem


def as_spec(name: str, specifier: SpecifierSet) -> str:
    clauses = []
    for clause in sorted(specifier, key=str):
        operator = "==" if clause.operator == "===" else clause.operator
        # A label such as +cpu names a wheel's build; here the cuda axis picks it.
        version = clause.version.partition("+")[0]
        glob = operator == "==" and version.endswith("*")
        clauses.append(version if glob else operator + version)
    return f"{name} {','.join(clauses)}".strip()


def as_series(spec: str) -> str:
    """In a recipe, `zlib 1` means `zlib 1.*`."""
    if re.fullmatch(r"\S+ \d[\w.]*", spec):
        return f"{spec}.*"
    return spec


def axis_spec(name: str, value: str) -> str:
    return as_spec(name, SpecifierSet(axes.as_specifier(value)))


def candidates(problem: Problem, spec: str, python: str) -> list[Package]:
    """The builds that fit a spec and a Python, the solver's favourite last."""
    fitting = []
    for package in problem.builds(spec_name(spec)):
        if package.matches(spec) and is_for_python(package, python):
            fitting.append(package)
    return sorted(fitting, key=lambda p: (p.order, p.build_number, p.timestamp))


def is_for_python(package: Package, python: str) -> bool:
    """A newer build asks for any `python`, and names its own by `python_abi`."""
    for spec in package.depends:
        if spec_name(spec) in ("python", "python_abi") and not admits_minor(spec, python):
            return False
    return True


@functools.lru_cache(maxsize=4096)
def admits_minor(spec: str, python: str) -> bool:
    return any(admits(spec, f"{python}.{patch}") for patch in (99, *range(40)))
