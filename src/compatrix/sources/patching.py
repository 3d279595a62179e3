"""What a pin patch does to a package's dependencies, on either source."""

import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from compatrix.config.patches import pep440_specifier
from compatrix.model.names import package_name, requirement_name
from compatrix.model.patch import Action, Patch, Record, matches_glob


@dataclass(frozen=True)
class Dependency:
    #: In conda's form, with the PyPI name: `sympy ==1.13.1`.
    text: str
    #: What PyPI's form has besides, and a patch keeps.
    extras: str = ""
    marker: str = ""

    @classmethod
    def from_pep508(cls, text: str) -> "Dependency":
        requirement = Requirement(text)
        return cls(
            f"{package_name(requirement.name)} {requirement.specifier}".strip(),
            f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "",
            f"; {requirement.marker}" if requirement.marker else "",
        )

    @property
    def name(self) -> str:
        return requirement_name(self.text)

    @property
    def specifier(self) -> SpecifierSet:
        try:
            return SpecifierSet(pep440_specifier(self.text))
        except InvalidSpecifier:
            return SpecifierSet()

    def as_pep508(self) -> str:
        return f"{self.name}{self.extras}{self.specifier}{self.marker}"


@dataclass(frozen=True)
class Edit:
    """One package's dependencies before and after the patches that changed them."""

    before: tuple[Dependency, ...]
    after: tuple[Dependency, ...]
    patches: tuple[str, ...]

    @property
    def tightens(self) -> bool:
        """Whether it forbids something that the package as published allows."""
        for new in set(self.after) - set(self.before):
            olds = [d for d in self.before if d.name == new.name and d.marker in ("", new.marker)]
            if not olds or any(
                all(old.specifier.contains(version, prereleases=True) for old in olds)
                and not new.specifier.contains(version, prereleases=True)
                for version in _boundaries([new, *olds])
            ):
                return True
        return False

    def was_needed(self, versions: Mapping[str, str]) -> bool:
        """Whether a solution with these versions owes anything to it."""
        return self.tightens or self.lifts(versions)

    def lifts(self, versions: Mapping[str, str]) -> bool:
        """Whether the package as published forbids these versions."""
        return any(
            not old.specifier.contains(versions[old.name], prereleases=True)
            if old.name in versions
            # One that is absent and still declared is for another platform.
            else all(new.name != old.name for new in self.after)
            for old in set(self.before) - set(self.after)
            if "extra" not in old.marker
        )


def edit(patches: Sequence[Patch], record: Record, depends: Sequence[Dependency]) -> Edit | None:
    """Apply patches in order. `record.depends` is filled in from `depends`."""
    current, used = list(depends), []
    for patch in patches:
        if not patch.matches(replace(record, depends=tuple(d.text for d in current))):
            continue
        before = current
        for action in patch.actions:
            current = _apply(action, record, current)
        if current != before:
            used.append(patch.name)
    return Edit(tuple(depends), tuple(current), tuple(dict.fromkeys(used))) if used else None


def _apply(action: Action, record: Record, depends: list[Dependency]) -> list[Dependency]:
    if action.kind == "add_depends":
        added = [Dependency(_filled(text, record)) for text in action.values]
        return depends + [dependency for dependency in added if dependency not in depends]
    if action.kind == "remove_depends":
        return [d for d in depends if not any(matches_glob(d.text, v) for v in action.values)]
    return [replace(d, text=_rewritten(action, record, d)) for d in depends]


def _rewritten(action: Action, record: Record, dependency: Dependency) -> str:
    keys, text, name = action.keys, dependency.text, dependency.name
    if action.kind == "replace_depends":
        matched = matches_glob(text, _filled(keys["old"], record))
        return _filled(keys["new"], record, text) if matched else text
    if action.kind == "rename_depends":
        return " ".join([keys["new"], *text.split()[1:]]) if name == keys["old"] else text
    if not matches_glob(name, keys["name"]):
        return text
    clauses = sorted(dependency.specifier, key=str)
    lows = [c.version.removesuffix(".*") for c in clauses if c.operator in (">=", "==")]
    bound = keys.get("upper_bound")
    if not bound and "max_pin" in keys and lows:
        bound = _bump(lows[0], keys["max_pin"].count("x"))
    if action.kind == "relax_exact":
        if [c.operator for c in clauses] != ["=="]:
            return text
        return f"{name} >={lows[0]}" + (f",<{bound}" if bound else "")
    ceiling = min((Version(c.version) for c in clauses if c.operator in ("<", "<=")), default=None)
    if action.kind == "tighten_depends":
        moves = bound is not None and (ceiling is None or Version(bound) < ceiling)
    else:
        moves = ceiling is not None and (bound is None or Version(bound) > ceiling)
    if not moves:
        return text
    kept = [str(c) for c in clauses if c.operator not in ("<", "<=")]
    versions = ",".join([*kept, f"<{bound}"] if bound else kept)
    build = text.split()[2:]
    return " ".join([name, versions or ("*" if build else ""), *build]).strip()


def _bump(version: str, places: int) -> str:
    parts = [*Version(version).release, 0, 0, 0][:places]
    return ".".join(map(str, [*parts[:-1], parts[-1] + 1]))


def _filled(text: str, record: Record, old: str = "") -> str:
    if "$" not in text:
        return text
    version = Version(record.version)
    return string.Template(text).safe_substitute(
        old=old,
        version=version.public,
        next_version=_bump(version.public, len(version.release)),
        major_version=version.major,
        minor_version=version.minor,
    )


def _boundaries(dependencies: Sequence[Dependency]) -> Iterator[Version]:
    """A version from every stretch in which these specifiers do not change their answer."""
    yield from (Version("0"), Version("99999999"))
    for clause in (clause for d in dependencies for clause in d.specifier):
        try:
            version = Version(clause.version.removesuffix(".*"))
        except InvalidVersion:
            continue
        base = version.base_version
        yield from (version, Version(f"{base}.0.0.0.1"))
        yield from (Version(_bump(base, n + 1)) for n in range(len(version.release)))
