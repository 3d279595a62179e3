"""What only a bundle needs, around the runner's own plan and rules. Python 3.8, and no library."""

from __future__ import annotations

from typing import Any, TypedDict

FORMAT = 2


class CheckEntry(TypedDict):
    """A Check. The case and the route have the fields of their classes."""

    case: dict[str, Any]
    options: dict[str, Any]
    route: dict[str, Any]
    #: Its `only_items`.
    items: list[str]


class Contents(TypedDict):
    """bundle.json."""

    format: int
    compatrix: str
    #: The schema of the rows that it prints.
    schema: int
    #: The matrix's package axes, and the other packages that it names.
    axes: list[str]
    packages: list[str]
    #: `${NAME}` is filled in where the bundle runs, so that no secret is in it.
    env: dict[str, str]
    checks: list[CheckEntry]
