"""The order in which every source tries a cell: as published, then patched, then relaxed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from compatrix.model.patch import mention
from compatrix.sources.lock import Lock


class PatchedPackage(Protocol):
    def patches_among(self, packages: Collection[str]) -> Sequence[str]:
        """Its patches, if they bear on a conflict between these packages."""


_Solution = TypeVar("_Solution")
_Edit = TypeVar("_Edit", bound=PatchedPackage)


class Unsolvable(Exception):
    """A solver read its index or channels, and found no solution."""

    def __init__(self, log: str, packages: Collection[str] = ()) -> None:
        super().__init__(log)
        self.log = log
        #: The packages that the solver's explanation names.
        self.packages = packages
        #: The patches that changed what those declare.
        self.patches: list[str] = []
        #: Whether there was a solution until those patches were applied.
        self.is_due_to_patches = False

    def naming_patches(self, cause: str) -> str:
        """The cause, so that a patch's pin is never read as the package's own."""
        patches = " and ".join(mention(name) for name in self.patches)
        if self.is_due_to_patches:
            return f"caused by {patches}: {cause}"
        return f"with {patches}: {cause}" if patches else cause


def solve_patched(
    solve: Callable[[Sequence[_Edit]], _Solution],
    tightened_in: Callable[[_Solution], Collection[str]],
    edits_to: Callable[[str], Sequence[_Edit]],
) -> tuple[_Solution, list[_Edit]]:
    """A solution, and the edits that the solver was given for it.

    A package is patched once it is part of a conflict, or is chosen although a patch forbids
    something that it allows. So a patch that names no package costs nothing for the many packages
    that the solver never meets.
    """
    patched: set[str] = set()
    edits: list[_Edit] = []

    def patch(names: Collection[str]) -> bool:
        """Whether patching these packages gives the solver anything new."""
        count = len(edits)
        for name in sorted(set(names) - patched):
            patched.add(name)
            edits.extend(edits_to(name))
        return len(edits) > count

    was_solved, harmless = False, 0
    while True:
        try:
            solution = solve(edits)
        except Unsolvable as error:
            if not patch(error.packages):
                names: set[str] = set()
                for edit in edits[harmless:]:
                    names.update(edit.patches_among(error.packages))
                error.patches = sorted(names)
                error.is_due_to_patches = was_solved and bool(names)
                raise
        else:
            was_solved, harmless = True, len(edits)
            if not patch(tightened_in(solution)):
                return solution, edits


def solve_relaxed(
    relax: Sequence[str],
    pinned: Collection[str],
    with_pins: Callable[[], Lock],
    without_pins: Callable[[], Lock],
) -> Lock:
    """The lock under `--relax`, which is marked as relaxed only if that changed it.

    `pinned` names the packages whose version the cell itself fixes.
    """
    try:
        strict = with_pins()
    except Unsolvable:
        if not relax:
            raise
        strict = None
    if strict and all(name in pinned or name not in strict.by_name for name in relax):
        return strict
    loose = without_pins()
    if strict and strict.versions == loose.versions:
        return strict
    return replace(loose, relaxed=tuple(name for name in relax if name in loose.by_name))
