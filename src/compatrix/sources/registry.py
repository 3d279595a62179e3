"""The source behind each value of the `source` axis."""

from compatrix.errors import InputError
from compatrix.model.matrix import Matrix
from compatrix.sources.protocol import Source


def open_source(name: str, matrix: Matrix, *, refresh: bool = False) -> Source:
    """Each is imported only when used, as solvers are slow to load."""
    if name == "pypi":
        from compatrix.sources.pypi.source import PyPI

        return PyPI(matrix, refresh=refresh)
    if name == "conda-forge":
        from compatrix.sources.conda.source import CondaForge

        return CondaForge(matrix, refresh=refresh)
    raise InputError(f"the source {name!r} is not supported")
