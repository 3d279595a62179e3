"""What two locks change outside the environment that was compared, and how to test that too.

A lock holds more than one environment: it has extras, groups, members and several Pythons.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.answers.hints import named_by
from compatrix.answers.mixes import Mixes, same_files
from compatrix.answers.stacks import Stack
from compatrix.config.environments.read import MAX_BYTES, read_environment_file
from compatrix.config.environments.spec import PYTHON_MINORS, EnvironmentSpec, Target
from compatrix.errors import InputError
from compatrix.model.environment import Choice, Locked
from compatrix.model.markers import admits_python
from compatrix.model.row import Row
from compatrix.model.words import listed
from compatrix.system.files import read_text

_PYTHON_IN_MARKER = re.compile(r"(?<!-)python\w*\W+3\.(\d+)")


def untested_changes(old: Stack, new: Stack, mixes: Mixes) -> str:
    """In words, with the flags that would test them. Empty if there are none."""
    before, after = old.spec, new.spec
    if not (before and after and before.takes_choice and after.takes_choice):
        return ""
    earlier, later = _releases(old), _releases(new)
    gained = _without(later, [*earlier, *mixes.new.packages.values()])
    kept = {locked.name for locked in later} | mixes.old.packages.keys()
    lost = [locked for locked in earlier if locked.name not in kept]
    if gained or lost:
        text = _in_other_parts(before, after, [*gained, *lost])
        if text:
            return text
    if not mixes.changed:
        return _on_other_pythons(before, after, new.axes["python"])
    return ""


def untested_users(old: Stack, new: Stack, mixes: Mixes, skipped: Sequence[Row]) -> str:
    """The parts that were not installed, and that need what did change or what a test skips for.

    A group holds tools and is not shipped, so it counts only where some test skips.
    """
    before, after = old.spec, new.spec
    if not (before and after and after.target and after.takes_choice):
        return ""
    idle = {*after.members, *(one.name for one in after.spare)} - mixes.new.packages.keys()
    moved = _without(_without_folders(after.locked), _releases(old))
    users = idle & _dependents(after, {locked.name for locked in moved})
    missed = named_by(skipped, idle)
    if not users and not missed:
        return ""

    choice, flags = after.target.choice, []
    found = (users | missed).intersection(after.members, before.members)
    apart = [f"in the folder of {name}" for name in sorted(found)]
    for part in _parts(after):
        wanted = missed | users if part.extras or skipped else missed
        if part not in _parts(before) or wanted <= found:
            continue
        names = {one.name for one in _with_choice(after, replace(part, no_default_groups=True))}
        if not (wanted - found) & names:
            continue
        found |= wanted & names
        if _with_choice(after, _joined(choice, part)):
            choice = _joined(choice, part)
            flags += part.flags()
        else:
            apart.append(f"with {' '.join(part.flags())}")
    if not found:
        return ""
    reason = "which a test skips without" if found <= missed else "which needs what has changed"
    text = f"no check ran with {listed(sorted(found), 5)}, {reason}"
    if flags:
        text += f"; add {' '.join(flags)}"
    if apart:
        text += f"; compare again {listed(apart, 5)}"
    return text


def _dependents(spec: EnvironmentSpec, names: set[str]) -> set[str]:
    """The packages of the lock that need one of these, directly or not."""
    found, last = set[str](), names
    while last:
        last = {name for name, needs in spec.requires.items() if needs & last} - found
        found |= last
    return found


def _in_other_parts(old: EnvironmentSpec, new: EnvironmentSpec, changed: list[Locked]) -> str:
    assert new.target
    choice, left, flags = new.target.choice, changed, []
    for part in _parts(new):
        if part not in _parts(old):
            continue
        wider = _joined(choice, part)
        rest = _without(left, [*_with_choice(old, wider), *_with_choice(new, wider)])
        if len(rest) < len(left):
            choice, left = wider, rest
            flags += part.flags()
    settled = _without(changed, left)
    apart = _without(left, [*_only_in(old, new), *_only_in(new, old)])
    if not settled and not apart:
        return ""

    text = f"{new.name} changes {_names([*settled, *apart])} where no check ran"
    if flags:
        text += f"; add {' '.join(flags)}"
    if apart:
        text += (
            f"; for {_names(apart)}, compare again with another --extra or --group, "
            "or in another member's folder"
        )
    return text


def _only_in(own: EnvironmentSpec, other: EnvironmentSpec) -> list[Locked]:
    """The packages that came or went with a whole extra, group or member, and have no peer."""
    known = {locked.name for locked in (*other.locked, *other.spare)}
    found = []
    for part in _parts(own):
        if part not in _parts(other):
            for locked in _with_choice(own, replace(part, no_default_groups=True)):
                if locked.name not in known:
                    found.append(locked)
    members = set(own.members) - set(other.members)
    for locked in own.spare:
        if locked.name not in known and members & _dependents(own, {locked.name}):
            found.append(locked)
    return found


def _on_other_pythons(old: EnvironmentSpec, new: EnvironmentSpec, python: str) -> str:
    """Where nobody chose the Python, the one on which nothing changes may not be the user's."""
    assert new.target
    if new.conda or "python" in new.axes or not new.target.may_move:
        return ""
    texts = [read_text(Path(spec.name), MAX_BYTES) for spec in (old, new)]
    if texts[0] == texts[1]:
        return ""
    # Environments differ only on the two sides of a version that a marker names.
    minors: set[int] = set()
    for named in map(int, _PYTHON_IN_MARKER.findall("".join(texts))):
        minors.update((named - 1, named, named + 1))
    for minor in sorted(minors.intersection(PYTHON_MINORS), reverse=True):
        other = f"3.{minor}"
        if not all(admits_python(spec.requires_python, other) for spec in (old, new)):
            continue
        target = replace(new.target, python=other, may_move=False)
        before, after = _installed(old, target), _installed(new, target)
        moved = [*_without(after, before), *_without(before, after)]
        if moved:
            return (
                f"{new.name} changes nothing for Python {python}, but {_names(moved)} for {other}; "
                f"say which is yours, as with --axis python={other}"
            )
    return ""


def _names(releases: Sequence[Locked]) -> str:
    return listed(sorted({locked.name for locked in releases}), 5)


def _releases(stack: Stack) -> list[Locked]:
    """All that its lock has for this platform and Python."""
    assert stack.spec
    return _without_folders([*stack.environment.every_locked, *stack.spec.alternatives])


def _parts(spec: EnvironmentSpec) -> list[Choice]:
    parts = [Choice(extras=(name,)) for name in spec.extras]
    return parts + [Choice(groups=(name,)) for name in spec.groups]


def _joined(choice: Choice, part: Choice) -> Choice:
    extras = dict.fromkeys([*choice.extras, *part.extras])
    groups = dict.fromkeys([*choice.groups, *part.groups])
    return replace(choice, extras=tuple(extras), groups=tuple(groups))


def _with_choice(spec: EnvironmentSpec, choice: Choice) -> list[Locked]:
    assert spec.target
    return _installed(spec, replace(spec.target, choice=choice))


def _installed(spec: EnvironmentSpec, target: Target) -> list[Locked]:
    try:
        return _without_folders(read_environment_file(Path(spec.name), target).locked)
    except InputError:
        # The lock has no such environment, as with two extras that exclude each other.
        return []


def _without_folders(releases: Sequence[Locked]) -> list[Locked]:
    """A folder is the user's own code, which a lock does not move."""
    return [locked for locked in releases if not locked.is_folder]


def _without(releases: Sequence[Locked], others: Sequence[Locked]) -> list[Locked]:
    by_release = defaultdict(list)
    for other in others:
        by_release[other.name, other.version].append(other)
    rest = []
    for locked in releases:
        alike = by_release[locked.name, locked.version]
        if not any(same_files(locked, other, same_python=True) for other in alike):
            rest.append(locked)
    return rest
