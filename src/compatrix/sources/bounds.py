"""The patch actions that move a dependency's bounds.

conda-forge's act only on the forms that conda-build writes, and leave any other alone. They are
kept to that here, or a patch would be proved that then does nothing upstream.
"""

import re
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.model.patch import parse_version

_NUMBERS = r"\d+(?:\.\d+)*"
#: `>=1.2,<2.0a0`, as a run export is written.
_RANGE = re.compile(rf">=(?P<floor>{_NUMBERS}a?),<(?P<ceiling>{_NUMBERS})a0")
#: `>=1.2`, perhaps with more clauses, but with no upper bound.
_OPEN = re.compile(rf">=(?P<floor>{_NUMBERS}a?)[^<*]*")


class Limit(NamedTuple):
    """Where an action puts the upper bound: at a version, or some places above the lower one."""

    max_pin: str | None
    upper_bound: str | None

    def above(self, floor: str) -> list[str]:
        """The parts of that bound, for a dependency that starts at `floor`. Empty for none."""
        if self.upper_bound:
            return self.upper_bound.split(".")
        if not self.max_pin:
            return []
        places = self.max_pin.count("x")
        return _padded(bump(floor, places).split("."), floor.count(".") + 1)


def bump(version: str, places: int) -> str:
    """The first version that differs within so many places: 1.4.2 and 2 give 1.5."""
    parts = _padded(version.split("."), places)[:places]
    number = re.match(r"\d*", parts[-1])
    assert number is not None
    return ".".join([*parts[:-1], str(int(number[0] or 0) + 1)])


def next_version(version: str) -> str:
    return bump(version, version.count(".") + 1)


def relax_exact_build(dependency: str, limit: Limit) -> str:
    """`relax_exact_depends`, which acts only on `name version build`."""
    name, *rest = dependency.split(" ")
    if len(rest) != 2 or rest[0].startswith(("==", "<", ">", "!=")):
        return dependency
    ceiling = Limit(limit.max_pin, None).above(rest[0])
    if not ceiling:
        return f"{name} >={rest[0]}"
    return f"{name} >={rest[0]},<{'.'.join(ceiling)}a0"


def tighten(dependency: str, limit: Limit) -> str:
    """`tighten_depends` on a conda package."""
    name, *rest = dependency.split(" ")
    if not rest:
        if limit.upper_bound:
            return f"{name} {below(limit.above(''))}"
        return dependency
    versions, *build = rest
    if len(build) > 1:
        return dependency
    is_open, is_range = _OPEN.fullmatch(versions), _RANGE.fullmatch(versions)
    if is_open:
        floor = is_open["floor"]
        ceiling = _padded(limit.above(floor), floor.count(".") + 1)
        if _is_less(floor, ".".join(ceiling)):
            versions += f",{below(ceiling)}"
    elif is_range:
        floor, old = is_range["floor"], is_range["ceiling"]
        ceiling = _padded(limit.above(floor), old.count(".") + 1)
        if _is_less(".".join(ceiling), old):
            versions = f">={floor},{below(ceiling)}"
    elif versions.startswith("<") and limit.upper_bound and not build:
        old = versions.lstrip("<=")
        reaches_it = versions.startswith("<=") and parse_version(old) == Version(limit.upper_bound)
        if reaches_it or _is_less(limit.upper_bound, old):
            versions = below(limit.above(""))
    return " ".join([name, versions, *build])


def loosen(dependency: str, limit: Limit) -> str:
    """`loosen_depends` on a conda package."""
    name, *rest = dependency.split(" ")
    is_range = None
    if len(rest) in (1, 2):
        is_range = _RANGE.fullmatch(rest[0])
    if not is_range:
        return dependency
    floor, old = is_range["floor"], is_range["ceiling"].split(".")
    ceiling = limit.above(floor)
    if not ceiling:
        return " ".join([name, f">={floor}", *rest[1:]])
    ceiling = _padded(ceiling, len(old))
    # conda-forge compares the parts as text, so it does not raise 9 to 10.
    if _padded(old, len(ceiling)) >= ceiling:
        return dependency
    return " ".join([name, f">={floor},{below(ceiling)}", *rest[1:]])


def relax_exact(dependency: str, specifier: SpecifierSet, limit: Limit) -> str:
    """`relax_exact`, which is compatrix's own, and acts on any exact pin."""
    if [clause.operator for clause in specifier] != ["=="]:
        return dependency
    relaxed = f"{dependency.split(' ')[0]} >={_floor(specifier)}"
    ceiling = _wheel_ceiling(specifier, limit)
    return f"{relaxed},<{ceiling}" if ceiling else relaxed


def move_wheel_ceiling(
    dependency: str, specifier: SpecifierSet, limit: Limit, *, lower: bool
) -> str:
    """`tighten_depends` or `loosen_depends` on a wheel, whose bounds may be in any form."""
    ceilings = []
    for clause in specifier:
        if clause.operator in ("<", "<="):
            ceilings.append(Version(clause.version))
    new = _wheel_ceiling(specifier, limit)
    if lower:
        # `<=2` reaches 2, so a bound of 2 moves it.
        upper = SpecifierSet(",".join(str(c) for c in specifier if c.operator in ("<", "<=")))
        moves = new is not None and upper.contains(new, prereleases=True)
    else:
        moves = bool(ceilings) and (new is None or Version(new) > min(ceilings))
    if not moves:
        return dependency
    clauses = sorted(str(c) for c in specifier if c.operator not in ("<", "<="))
    if new:
        clauses.append(f"<{new}")
    return f"{dependency.split(' ')[0]} {','.join(clauses)}".strip()


def _floor(specifier: SpecifierSet) -> str | None:
    for clause in sorted(specifier, key=str):
        if clause.operator in (">=", "=="):
            return clause.version.removesuffix(".*")
    return None


def _wheel_ceiling(specifier: SpecifierSet, limit: Limit) -> str | None:
    floor = _floor(specifier)
    if limit.upper_bound or not limit.max_pin or not floor:
        return limit.upper_bound
    return bump(Version(floor).base_version, limit.max_pin.count("x"))


def below(parts: list[str]) -> str:
    """An upper bound that also shuts out pre-releases: 2 gives `<2.0a0`."""
    if parts[-1] != "0":
        parts = [*parts, "0"]
    return f"<{'.'.join(parts)}a0"


def _padded(parts: list[str], length: int) -> list[str]:
    return parts + ["0"] * (length - len(parts))


def _is_less(one: str, other: str) -> bool:
    first, second = parse_version(one), parse_version(other)
    return first is not None and second is not None and first < second
