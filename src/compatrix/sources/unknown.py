"""A package that the user asked for, and that no index has."""

from compatrix.errors import InputError, suggest
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN, requirement_name


def asked_for(matrix: Matrix, name: str) -> str | None:
    """Where the user named a package. None for what only a route or another package needs."""
    if name in map(requirement_name, matrix.packages):
        return "`packages` or --with"
    for case in matrix.cases:
        if name in map(requirement_name, case.header.dependencies or ()):
            return f"the case {case.name}"
    return None


def unknown_package(name: str, where: str) -> InputError:
    return InputError(f"{where}: no index has a package named {name!r}; {package_hint(name)}")


def package_hint(name: str) -> str:
    # People also write the name that they import.
    for module, package in WELL_KNOWN.items():
        if module.lower() == name != package:
            return f"did you mean {package!r}?"
    return suggest(
        name, sorted(set(WELL_KNOWN.values()) - {name}), "check its name, or add its index"
    )
