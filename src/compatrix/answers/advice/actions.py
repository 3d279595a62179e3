"""The least change to a package's lines about a dependency, as the actions of a patch."""

import glob
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatrix.model.patch import Action, Patch, Record
from compatrix.sources import bounds
from compatrix.sources.conda import packages
from compatrix.sources.patching import Dependency, edit

#: Stands for the releases that are still to come.
_FUTURE = "99999999"


@dataclass(frozen=True)
class Repin:
    """What one release of a package should declare about the releases of a dependency."""

    #: Oldest first.
    releases: Sequence[str]
    #: Those that are known to work. A bad one above them all is a cap, and below them all a floor.
    good: Collection[str]
    bad: Collection[str]
    #: The good ones that it has to admit.
    let_in: Collection[str]
    is_wheel: bool

    def admits(self, line: str, release: str) -> bool:
        if self.is_wheel:
            return Dependency(line).specifier.contains(release, prereleases=True)
        return packages.admits(line, release)

    def actions(self, lines: Sequence[str], tested: Collection[str]) -> list[Action]:
        """`lines` are those of all of its builds. Only those of a build that ran are loosened."""
        wanted = {}
        for line in lines:
            wanted[line] = self._tightened(self._loosened(line) if line in tested else line)
        replacements = []
        for old, new in wanted.items():
            if old != new:
                keys = {"old": glob.escape(old), "new": new}
                replacements.append(Action("replace_depends", (), keys))
        if not replacements:
            return []
        for action in self._usual_actions(lines[0].split()[0]):
            if all(self._agree(self._after(action, old), new) for old, new in wanted.items()):
                return [action]
        return replacements

    def _usual_actions(self, name: str) -> list[Action]:
        """conda-forge's reviewers expect these, though they act on only some forms of line."""
        actions = []
        cap = self._cap()
        if cap:
            actions.append(Action("tighten_depends", (), {"name": name, "upper_bound": cap}))
        if self.let_in:
            keys = {"name": name}
            beyond = self._next(max(self.let_in, key=Version))
            if beyond:
                keys["upper_bound"] = beyond
            actions.append(Action("loosen_depends", (), keys))
            actions.append(Action("relax_exact_depends", (), {"name": name}))
        return actions

    def _after(self, action: Action, line: str) -> str:
        record = Record("", "0", "", is_wheel=self.is_wheel)
        edited = edit([Patch("", {}, (action,))], record, [Dependency(line)])
        return edited.after[0].text if edited else line

    def _agree(self, one: str, other: str) -> bool:
        for release in (*self.releases, _FUTURE):
            if self.admits(one, release) != self.admits(other, release):
                return False
        return True

    def _tightened(self, line: str) -> str:
        if not any(self.admits(line, release) for release in self.bad):
            return line
        name, versions, build = _parts(line)
        alternatives = [self._without_bad(name, one) for one in versions.split("|")]
        return f"{name} {'|'.join(alternatives)} {build}".strip()

    def _without_bad(self, name: str, versions: str) -> str:
        floor, middle, ceiling = _clauses(versions)
        oldest, newest = min(map(Version, self.good)), max(map(Version, self.good))
        for release in sorted(self.bad, key=Version):
            if not self.admits(f"{name} {versions}".strip(), release):
                continue
            if Version(release) < oldest:
                floor = [f">={self._next(release)}"]
            elif Version(release) < newest:
                middle.append(f"!={release}")
            else:
                ceiling = [self._below(self._cap() or release)]
        return ",".join([*floor, *middle, *ceiling])

    def _loosened(self, line: str) -> str:
        """It admits what it did and `let_in`, and no other release."""
        if all(self.admits(line, release) for release in self.let_in):
            return line
        name, versions, build = _parts(line)
        wanted = []
        for one in self.releases:
            if one in self.let_in or self.admits(line, one):
                wanted.append(one)
        floor, middle, ceiling = _clauses("" if "|" in versions else versions)
        # `1.2.*` is both a floor and a ceiling, so it cannot be kept as one of them.
        is_pinned = "|" in versions or any(not clause.startswith("!=") for clause in middle)

        def fits(clause: str) -> bool:
            return all(self.admits(f"{name} {clause}", release) for release in wanted)

        if is_pinned or not all(map(fits, floor)):
            floor = [f">={wanted[0]}"]
        if is_pinned or not all(map(fits, ceiling)):
            ceiling = self._ceiling_above(wanted[-1])
        holes = [clause for clause in middle if clause.startswith("!=") and fits(clause)]
        for release in self.releases:
            so_far = f"{name} {','.join([*floor, *holes, *ceiling])}".strip()
            if release not in wanted and self.admits(so_far, release):
                holes.append(f"!={release}")
        if is_pinned and "*" not in build:
            # That build exists for the one version.
            build = ""
        versions = ",".join([*floor, *holes, *ceiling])
        if build:
            return f"{name} {versions or '*'} {build}"
        return f"{name} {versions}".strip()

    def _ceiling_above(self, release: str) -> list[str]:
        beyond = self._next(release)
        if beyond:
            return [self._below(beyond)]
        if release in self.let_in:
            return []
        return [f"<={release}"]

    def _cap(self) -> str | None:
        """The first bad release above all of the good ones."""
        newest = max(map(Version, self.good))
        too_new = []
        for release in self.bad:
            if Version(release) > newest:
                too_new.append(release)
        return min(too_new, key=Version, default=None)

    def _next(self, release: str) -> str | None:
        for other in self.releases:
            if Version(other) > Version(release):
                return other
        return None

    def _below(self, release: str) -> str:
        if self.is_wheel:
            return f"<{release}"
        return bounds.below(release.split("."))


def _parts(line: str) -> tuple[str, str, str]:
    """Its name, its versions and its build string. The last two may be empty."""
    name, versions, build = [*line.split(), "", ""][:3]
    return name, versions, build


def _clauses(versions: str) -> tuple[list[str], list[str], list[str]]:
    """The lower bounds, the other clauses, and the upper bounds."""
    floor, middle, ceiling = [], [], []
    for clause in versions.split(","):
        if clause.startswith(">"):
            floor.append(clause)
        elif clause.startswith("<"):
            ceiling.append(clause)
        elif clause not in ("", "*"):
            middle.append(clause)
    return floor, middle, ceiling
