"""Two environments, and those between them: the old one with any part of the changes made."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.answers.answer import Undecided
from compatrix.answers.grading import Grade, Standard
from compatrix.answers.hints import packages_in
from compatrix.answers.session import Session
from compatrix.answers.solving import as_in, solved
from compatrix.answers.stacks import Stack
from compatrix.answers.trials import Trial, Trials, change_text, changes
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.environment import Locked
from compatrix.model.names import package_name, requirement_name
from compatrix.model.words import listed
from compatrix.sources.protocol import Refused
from compatrix.system.hashing import file_digest
from compatrix.system.trees import tree_files
from compatrix.system.urls import path_of

_MAX_NAMED = 3


class Mixes:
    """The two ends are installed as they are. A mix may go against declared pins."""

    def __init__(
        self, session: Session, old: Stack, new: Stack, added: Mapping[str, list[str]] | None = None
    ) -> None:
        """Each end has all of its packages, and what the checks need. `between` sees to that."""
        self.old, self.new = old, new
        #: What the checks need and an end does not have, not even in another extra or group.
        self.added = added or {"old": [], "new": []}
        #: Each package or axis that differs, with its old and its new version.
        self.changed = changes_between(old, new)
        #: For the two ends.
        self.session = for_whole_stacks(session)
        names = tuple(sorted({*old.packages, *new.packages}))
        #: For all that is between them.
        self.relaxed = session.of(replace(self.session.matrix, relax=names))
        self._clashes: dict[frozenset[str], str] = {}

    def on(self, checks: Sequence[Check]) -> "Mixes":
        return Mixes(self.session.of(self.session.matrix, checks), self.old, self.new)

    def backwards(self) -> "Mixes":
        return Mixes(self.session, self.new, self.old)

    @property
    def doubt(self) -> str:
        """Why no check can vouch for the new end: it has dropped a package that they need."""
        needed = set(map(requirement_name, self.session.trials.needs(self.new.cell)))
        in_new = {text.split()[0] for text in self.added["new"]}
        in_old = {text.split()[0] for text in self.added["old"]}
        names = listed(sorted(needed.intersection(self.old.packages, in_new) - in_old))
        if not names:
            return ""
        return f"{self.new.name} has dropped {names}, which the checks need and had to be given"

    @property
    def notes(self) -> list[str]:
        """How the two ends differ from what the user gave."""
        notes = list(dict.fromkeys([*self.old.notes, *self.new.notes]))
        old, new = self.added["old"], self.added["new"]
        both = [text for text in old if text in new]
        if both:
            notes.append(f"Added to both, as the checks need them: {listed(both, 20)}.")
        for stack, texts in ((self.old, old), (self.new, new)):
            alone = [text for text in texts if text not in both]
            if alone:
                notes.append(
                    f"Added to {stack.name}, as the checks need them: {listed(alone, 20)}."
                )
        return notes

    def cell(self, names: Collection[str]) -> Cell:
        """The old environment with these of the changes."""
        stack = self.stack(names)
        cell = stack.cell_in(self.session.matrix)
        if stack is self.old or stack is self.new:
            self.session.set_title(cell, stack.name)
        elif len(names) > _MAX_NAMED:
            self.session.set_title(cell, f"{len(names)} of the changes")
        else:
            moved = [f"{name} {self.changed[name][1] or 'removed'}" for name in sorted(names)]
            self.session.set_title(cell, f"only {' + '.join(moved)}")
        return cell

    def stack(self, names: Collection[str]) -> Stack:
        if not names:
            return self.old
        if set(names) >= self.changed.keys():
            return self.new
        values = dict(self.old.axes)
        for axis in values.keys() & names:
            values[axis] = self.new.axes[axis]
        packages, spare = [], []
        for name in sorted({*self.old.packages, *self.new.packages}):
            side, other = (self.new, self.old) if name in names else (self.old, self.new)
            if name in side.packages:
                packages.append(_for_python(side, name, values["python"]))
            else:
                # What a changed package newly needs comes at the version that the other end has.
                spare.append(_for_python(other, name, values["python"]))
        environment = self.old.environment.joined(self.new.environment)
        known = {*self.old.packages, *self.new.packages}
        for locked in environment.spare:
            if locked.name not in known:
                spare.append(locked)
        environment = replace(environment, spare=tuple(spare), constraints=())
        return Stack("a mix", values, environment=environment).holding(packages, is_whole=False)

    def with_companions(self, names: Collection[str], among: Collection[str]) -> frozenset[str]:
        """These changes, and those of `among` that declared pins tie to them. It only solves.

        Where no more of them would satisfy the pins, it is these alone.
        """
        moved = frozenset(names)
        while self._clash(moved):
            more = packages_in(self._clash(moved), among) - moved
            if not more:
                return frozenset(names)
            moved |= more
        return moved

    def _clash(self, names: frozenset[str]) -> str:
        """Why declared pins forbid this mix; empty if they allow it."""
        if names not in self._clashes:
            cell = self.stack(names).cell_in(self.session.matrix)
            self._clashes[names] = "" if self._is_end(cell) else self.session.refusal(cell)
        return self._clashes[names]

    def run_ends(self) -> list[Trial]:
        """Every check, in the old environment and in the new."""
        return self.session.run([self.cell([]), self.cell(self.changed)])

    def grade(self, sets: Sequence[Collection[str]], standard: Standard) -> list[Grade]:
        """The old environment with each of these sets of changes, side by side."""
        cells = [self.cell(names) for names in sets]
        self.relaxed.run([cell for cell in cells if not self._is_end(cell)], standard.only)
        grades = []
        for cell in cells:
            session = self.session if self._is_end(cell) else self.relaxed
            grades += session.grade([cell], standard)
        return grades

    def require_steady_ends(self, standard: Standard) -> None:
        """Run both ends again on just the checks in question. Raises Undecided if one is flaky."""
        self.session.confirm_alone(self.grade([[], self.changed], standard))

    def _is_end(self, cell: Cell) -> bool:
        return cell in (self.old.cell, self.new.cell)

    def described(self, names: Sequence[str]) -> str:
        return listed(change_text(name, self.changed[name]) for name in names)


def between(session: Session, old: Stack, new: Stack) -> Mixes:
    """For two environments as the user gave them. Raises Uninstallable where one does not solve."""
    trials = session.trials
    require_comparable(trials, old, new)
    old, new = solved(trials, old), solved(trials, new)
    first, second = _with_needs(trials, old, new)
    return Mixes(session, first, second, {"old": added(old, first), "new": added(new, second)})


def for_whole_stacks(session: Session) -> Session:
    """A whole environment holds packages that nobody imports, and has no use for a date."""
    return session.of(replace(session.matrix, as_of=None, check_imports=False))


def require_comparable(trials: Trials, *stacks: Stack) -> None:
    for axis in ("source", "platform"):
        if len({stack.axes[axis] for stack in stacks}) > 1:
            raise Undecided(f"the two differ in {axis}, so their packages cannot be mixed")
    for name in map(package_name, trials.matrix.origin.axes):
        for stack in stacks:
            if axes.is_package(name) and name not in stack.axes:
                raise InputError(
                    f"--axis {name}: {stack.name} gives the packages; --with adds one to both sides"
                )


def _with_needs(trials: Trials, old: Stack, new: Stack) -> tuple[Stack, Stack]:
    """With what the checks need besides, such as onnx: the same on both sides, if that solves."""
    first = extended(trials, old, new) or extended(trials, old) or old
    second = extended(trials, new, first)
    if second:
        return first, second
    second = extended(trials, new) or new
    return extended(trials, old, second) or first, second


def untested(old: Stack, new: Stack, installed: Collection[str]) -> list[str]:
    """A note, if a lock also moves packages of extras and groups that were not installed."""
    before = {(locked.name, locked.version) for locked in old.environment.spare}
    names = set()
    for locked in new.environment.spare:
        if locked.name not in installed and (locked.name, locked.version) not in before:
            names.add(locked.name)
    if not names:
        return []
    return [f"Changed too, and not tested: {listed(sorted(names), 5)}; see --extra and --group."]


def extended(trials: Trials, stack: Stack, like: Stack | None = None) -> Stack | None:
    """What it lacks comes as `like` has it. None if that does not solve."""
    offered = stack
    if like:
        own = stack.environment.locked_names
        own.update(stack.environment.absent)
        spare = list(stack.environment.spare)
        for locked in like.environment.every_locked:
            if locked.name not in own and like.axes["python"] == stack.axes["python"]:
                spare.append(locked)
        offered = replace(stack, environment=replace(stack.environment, spare=tuple(spare)))
    try:
        return as_in(offered, trials.lock(offered.cell_in(trials.matrix)), trials.matrix)
    except Refused:
        return None


def added(before: Stack, after: Stack) -> list[str]:
    own = before.environment.locked_names
    texts = []
    for name, one in after.packages.items():
        if name not in own:
            texts.append(f"{name} {one.version}")
    return texts


def changes_between(old: Stack, new: Stack) -> dict[str, list[str | None]]:
    changed = changes(old.axes, new.axes)
    before, after = old.packages, new.packages
    same_python = "python" not in changed
    for name in {*before, *after}:
        one, other = before.get(name), after.get(name)
        if not one or not other or one.version != other.version:
            changed[name] = [_version(one), _version(other)]
        elif not same_files(one, other, same_python):
            changed[name] = [_build(one), _build(other)]
    return dict(sorted(changed.items()))


def same_files(one: Locked, other: Locked, same_python: bool) -> bool:
    if one.is_folder and other.is_folder:
        return one.url == other.url or _code_in(path_of(one.url)) == _code_in(path_of(other.url))
    if one.conda and other.conda:
        return bool(one.conda["build"] == other.conda["build"]) or not same_python
    if one.conda or other.conda:
        # A wheel has taken the place of conda's build, or the other way round.
        return False
    if one.modules and other.modules:
        return one.modules == other.modules
    if one.files and other.files and bool(one.hashes) == bool(other.hashes) and same_python:
        # A release may gain a wheel, and a mirror has the same files.
        return bool(one.marks & other.marks)
    return one.url == other.url


def _code_in(folder: Path) -> dict[Path, str | None]:
    """Two copies of a project that differ only in their locks are one package."""
    files = [file for file in tree_files(folder) if file.suffix != ".lock"]
    return {file.relative_to(folder): file_digest(file) for file in files}


def _version(locked: Locked | None) -> str | None:
    if locked is None:
        return None
    return locked.version or _build(locked)


def _build(locked: Locked) -> str:
    """A release, with what tells it from another of the same version."""
    if locked.conda:
        mark = locked.conda["build"]
    elif locked.is_folder:
        mark = os.path.relpath(path_of(locked.url))
    elif locked.url.startswith("git+"):
        mark = "commit " + locked.url.partition("#")[0].rpartition("@")[2][:8]
    else:
        marks = [*sorted(locked.marks), "an index's"]
        mark = min(locked.hashes, default="")[:15] or locked.url or locked.index or marks[0]
    return f"{locked.version} ({mark})".lstrip()


def _for_python(stack: Stack, name: str, python: str) -> Locked:
    """An end's files may be for its own Python alone. For another, its index is asked."""
    locked = stack.packages[name]
    if stack.axes["python"] == python or locked.url:
        return locked
    return replace(locked, files=())
