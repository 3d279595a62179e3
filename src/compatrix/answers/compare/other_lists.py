"""The other requirements files beside the one that is compared, such as requirements-dev.txt."""

from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement

from compatrix.answers.hints import named_by
from compatrix.answers.mixes import Mixes
from compatrix.answers.stacks import Stack
from compatrix.config.environments.read import is_present, read_environment_file
from compatrix.config.environments.spec import Target
from compatrix.errors import InputError
from compatrix.model.environment import Locked
from compatrix.model.markers import holds
from compatrix.model.names import package_name
from compatrix.model.row import Row
from compatrix.model.words import listed

_ADVICE = "compare that file, which in a pipeline is the `lock`"


def other_lists(stack: Stack) -> list[Path]:
    if not _is_file(stack):
        return []
    own = Path(stack.name)
    files = {*own.parent.glob("*requirements*.txt"), *own.parent.glob("requirements/*.txt")}
    if own.parent.resolve().name == "requirements":
        files.update(own.parent.glob("*.txt"))
    return sorted(files - {own})


def changes_in_other_lists(old: Stack, new: Stack, mixes: Mixes) -> str:
    """In words, where each side lies in its own checkout. Empty if there are none."""
    if not (_is_file(old) and _is_file(new) and new.spec):
        return ""
    if new.spec.takes_choice and Path(old.name).read_bytes() != Path(new.name).read_bytes():
        # A list beside a lock is mostly its export, and changes with it.
        return ""
    for file in other_lists(new):
        earlier = Path(old.name).parent / file.relative_to(Path(new.name).parent)
        if not earlier.is_file():
            continue
        before, after = _declared(earlier, old), _declared(file, new)
        names = _unmet(before - after, mixes.old) | _unmet(after - before, mixes.new)
        if names:
            return f"{file} changes {listed(sorted(names), 5)} where no check ran; {_ADVICE}"
    return ""


def skips_for_other_lists(new: Stack, mixes: Mixes, skipped: Sequence[Row]) -> str:
    """In words, if a test skips for want of a package that one of them has."""
    for file in other_lists(new):
        names = {package_name(one.name) for one in _declared(file, new)}
        missed = named_by(skipped, names - mixes.new.packages.keys())
        if missed:
            return f"a test skips without {listed(sorted(missed), 5)}, which {file} has; {_ADVICE}"
    return ""


def _is_file(stack: Stack) -> bool:
    return is_present(stack.name) and Path(stack.name).is_file()


def _declared(file: Path, stack: Stack) -> set[Requirement]:
    platform, python = stack.axes["platform"], stack.axes["python"]
    try:
        spec = read_environment_file(file, Target(platform, python))
    except InputError:
        return set()
    every = [*spec.declared, *map(Requirement, spec.constraints)]
    return {one for one in every if holds(one.marker, platform, python)}


def _unmet(requirements: set[Requirement], stack: Stack) -> set[str]:
    names = set()
    for requirement in requirements:
        name = package_name(requirement.name)
        if name not in stack.packages or not _meets(stack.packages[name], requirement):
            names.add(name)
    return names


def _meets(locked: Locked, requirement: Requirement) -> bool:
    if requirement.url:
        return bool(locked.url)
    return locked.is_folder or requirement.specifier.contains(locked.version, prereleases=True)
