"""A package that the user asked for, and that no index has."""

from collections.abc import Iterable

from compatrix.errors import InputError, suggest
from compatrix.model.matrix import Matrix
from compatrix.model.names import WELL_KNOWN, requirement_name


def asked_for(matrix: Matrix, name: str) -> str | None:
    """Where the user named a package. None for what only a route or another package needs."""
    if _named(name, matrix.packages):
        return "`packages` or --with"
    for case in matrix.cases:
        if _named(name, case.header.dependencies or ()):
            return f"the case {case.name}"
    return None


def unknown_package(name: str, where: str) -> InputError:
    # People also write the name that they import.
    meant = [package for module, package in WELL_KNOWN.items() if module.lower() == name != package]
    others = [package for package in WELL_KNOWN.values() if package != name]
    hint = f"did you mean {meant[0]!r}?" if meant else suggest(name, others)
    if not hint.startswith("did"):
        hint = "check its name, or add its index"
    return InputError(f"{where}: no index has a package named {name!r}; {hint}")


def _named(name: str, requirements: Iterable[str]) -> bool:
    return any(requirement_name(text) == name for text in requirements)
