"""A case, and the keys of its header."""

from __future__ import annotations

import ast
import itertools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from compatrix.model.names import brings_torch, requirement_name

Option = Union[str, int, float, bool]
KINDS = ("model", "graph", "file", "script", "items", "saved", "command")
DEFAULT_TIMEOUT = 600.0


@dataclass(frozen=True)
class Header:
    #: None where the header does not say, so that the imports do.
    dependencies: tuple[str, ...] | None = None
    requires_python: str = ""
    #: The minor versions that `requires_python` rules out.
    unfit_pythons: tuple[str, ...] = ()
    options: Mapping[str, tuple[Option, ...]] = field(default_factory=dict)
    timeout: float = DEFAULT_TIMEOUT
    routes: tuple[str, ...] = ()
    rtol: float | None = None
    atol: float | None = None
    link: str | None = None
    files: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    bug_exit_codes: tuple[int, ...] = ()
    ok_exit_codes: tuple[int, ...] = ()
    bug_output: str | None = None
    #: The case says that it reads nothing but its packages and its declared files.
    self_contained: bool = False
    #: Its items' values are made once in a cell, and reach the steps as pickles.
    pickle_items: bool = False
    #: Given, a command runs in the user's own folder: in several cells at once, or in turns.
    parallel: bool | None = None


@dataclass(frozen=True)
class Download:
    """Files of a repository on the Hugging Face Hub, which a run fetches before any check."""

    repository: str
    commit: str
    #: In bytes, by name.
    sizes: Mapping[str, int]


@dataclass(frozen=True)
class RealInputs:
    """Inputs for a model file, which a run makes before any check."""

    #: Where they are kept. It is empty if the processor's do not fit the model.
    file: Path
    #: The Python that makes them, and the paths that it is given.
    source: str = field(default="", repr=False)
    arguments: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Case:
    name: str
    #: One of KINDS.
    kind: str
    #: The file, or the folder in which a command runs.
    path: Path
    header: Header = field(default_factory=Header)
    needs: tuple[str, ...] = ()
    #: The helpers and data that it stands on.
    files: tuple[Path, ...] = ()
    #: Changes when the case or one of its files does.
    hash: str = ""
    #: Its Python, decoded.
    source: str = field(default="", repr=False)
    #: The third-party modules that it imports, in order.
    imports: tuple[str, ...] = ()
    #: A command's words.
    argv: tuple[str, ...] = ()
    #: Those of the functions that compatrix calls which it defines, such as `compare`.
    functions: tuple[str, ...] = ()
    #: For a model by name: the argument that gives this very revision again.
    pinned: str = ""
    download: Download | None = None
    real_inputs: RealInputs | None = None

    @property
    def has_items(self) -> bool:
        return "items" in self.functions

    @property
    def needs_torch(self) -> bool:
        return self.kind == "model" or any(brings_torch(requirement_name(r)) for r in self.needs)

    def docstring(self) -> str:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.get_docstring(ast.parse(self.source)) or ""

    def option_sets(self) -> list[dict[str, Option]]:
        options = self.header.options
        return [dict(zip(options, values)) for values in itertools.product(*options.values())]


def as_text(value: object) -> str:
    """A scalar as YAML and TOML spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
