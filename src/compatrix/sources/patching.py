"""What a pin patch does to a package's dependencies, on either source."""

import string
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from compatrix.config.patches import pep440_specifier
from compatrix.errors import InputError
from compatrix.model.markers import applies
from compatrix.model.names import package_name, requirement_name
from compatrix.model.patch import Action, Patch, Record, matches_glob, parse_version
from compatrix.sources import bounds

#: Dependencies that conda packages have, and that no wheel can.
_CONDA_ONLY = ("python", "python-abi")


@dataclass(frozen=True)
class Dependency:
    """One line of a conda package's `depends`, or of a wheel's Requires-Dist."""

    #: In conda's form: `sympy ==1.13.1`.
    text: str
    #: What PyPI's form has besides, and a patch keeps.
    extras: str = ""
    marker: str = ""
    url: str = ""

    @classmethod
    def from_pep508(cls, text: str) -> "Dependency":
        requirement = Requirement(text)
        return cls(
            f"{package_name(requirement.name)} {requirement.specifier}".strip(),
            f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "",
            f"; {requirement.marker}" if requirement.marker else "",
            requirement.url or "",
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

    def applies(self, platform: str, python: str, extra: str = "") -> bool:
        return applies(self.marker.removeprefix("; "), platform, python, extra)

    def as_pep508(self) -> str:
        if self.url and not self.specifier:
            return f"{self.name}{self.extras} @ {self.url} {self.marker}".strip()
        return f"{self.name}{self.extras}{self.specifier}{self.marker}"


@dataclass(frozen=True)
class Edit:
    """One package's dependencies before and after the patches that changed it."""

    before: tuple[Dependency, ...]
    after: tuple[Dependency, ...]
    patches: tuple[str, ...]
    #: As the patches leave them. Only a conda package has these.
    constrains: tuple[str, ...] = ()
    track_features: tuple[str, ...] = ()
    #: For each patch, the packages whose lines it changed.
    touched: Mapping[str, set[str]] = field(default_factory=dict, compare=False)

    @property
    def tightens(self) -> bool:
        """Whether it forbids something that the package as published allows."""
        for new in set(self.after) - set(self.before):
            olds = []
            for line in self.before:
                if line.name == new.name and line.marker in ("", new.marker):
                    olds.append(line)
            if not olds:
                return True
            for version in _boundaries([new, *olds]):
                if all(_admits(old, version) for old in olds) and not _admits(new, version):
                    return True
        return False

    def patches_on(self, packages: Collection[str]) -> list[str]:
        """The patches that changed what it declares about any of these."""
        names = set(map(package_name, packages))
        return [patch for patch in self.patches if self.touched[patch] & names]

    def lifts(self, versions: Mapping[str, str], *, in_extras: bool = False) -> bool:
        """Whether the package as published forbids these versions: by itself, or `in_extras`."""
        for old in set(self.before) - set(self.after):
            if ("extra" in old.marker) != in_extras:
                continue
            if old.name in versions:
                if not _admits(old, versions[old.name]):
                    return True
            # One that is absent and still declared is for another platform.
            elif all(new.name != old.name for new in self.after):
                return True
        return False


def edit(patches: Sequence[Patch], record: Record, depends: Sequence[Dependency]) -> Edit | None:
    """Apply patches in order. `record.depends` is filled in from `depends`."""
    lists = {
        "depends": list(depends),
        "constrains": [Dependency(text) for text in record.constrains],
        "track_features": [Dependency(text) for text in record.track_features],
    }
    published = lists
    record = replace(record, depends=_texts(depends))
    touched: dict[str, set[str]] = {}
    for patch in patches:
        if not patch.matches(record):
            continue
        before, lists = lists, dict(lists)
        for action in (patch.for_wheels if record.is_wheel else patch).actions:
            target = next((name for name in lists if action.kind.endswith(name)), "depends")
            if target == "depends" or not record.is_wheel:
                lists[target] = _apply(action, record, lists[target])
        if record.is_wheel:
            lists["depends"] = _for_a_wheel(patch, before["depends"], lists["depends"])
        if lists != before:
            names = touched.setdefault(patch.name, set())
            for target in lists:
                names.update(line.name for line in set(lists[target]) ^ set(before[target]))
            record = replace(
                record,
                depends=_texts(lists["depends"]),
                constrains=_texts(lists["constrains"]),
                track_features=_texts(lists["track_features"]),
            )
    if lists == published:
        return None
    after = tuple(lists["depends"])
    return Edit(
        tuple(depends), after, tuple(touched), record.constrains, record.track_features, touched
    )


def _apply(action: Action, record: Record, current: list[Dependency]) -> list[Dependency]:
    verb = action.kind.partition("_")[0]
    if verb == "remove":
        kept = []
        for line in current:
            if not any(matches_glob(line.text, v) for v in action.values):
                kept.append(line)
        return kept
    if verb in ("add", "reset"):
        result = list(current) if verb == "add" else []
        for text in action.values:
            added = Dependency(_filled(text, record))
            if added not in result:
                result.append(added)
        return result
    if verb == "replace":
        return _replaced(action, record, current)
    result = []
    # conda-forge renames or relaxes only the first of a package's lines. A wheel has one for each
    # platform, and all are meant.
    first_only = action.kind.startswith(("rename", "relax_exact_depends")) and not record.is_wheel
    seen = set()
    for dependency in current:
        name = dependency.text.split(" ")[0]
        if not (first_only and name in seen):
            dependency = replace(dependency, text=_rewritten(action, record, dependency))
        seen.add(name)
        result.append(dependency)
    return result


def _replaced(action: Action, record: Record, current: list[Dependency]) -> list[Dependency]:
    """A line that would become a repeat of another is dropped."""
    result, at = list(current), 0
    while at < len(result):
        changed = replace(result[at], text=_rewritten(action, record, result[at]))
        if changed == result[at] or changed not in result:
            result[at] = changed
            at += 1
            continue
        del result[at]
        # conda-forge then passes over the next line.
        if not record.is_wheel:
            at += 1
    return result


def _rewritten(action: Action, record: Record, dependency: Dependency) -> str:
    text = dependency.text
    name, gap, rest = text.partition(" ")
    keys = {key: _filled(value, record, text) for key, value in action.keys.items()}
    if action.kind.startswith("replace"):
        if matches_glob(text, keys["old"]):
            return keys["new"]
        return text
    if action.kind.startswith("rename"):
        if name == keys["old"]:
            return keys["new"] + gap + rest
        return text
    limit = bounds.Limit(keys.get("max_pin"), keys.get("upper_bound"))
    if action.kind == "relax_exact_depends":
        # Unlike its neighbours, this one takes no pattern.
        if name == keys["name"]:
            return bounds.relax_exact_build(text, limit)
        return text
    if not matches_glob(name, keys["name"]):
        return text
    if action.kind == "relax_exact":
        return bounds.relax_exact(text, dependency.specifier, limit)
    if record.is_wheel:
        lower = action.kind == "tighten_depends"
        return bounds.move_wheel_ceiling(text, dependency.specifier, limit, lower=lower)
    if action.kind == "tighten_depends":
        return bounds.tighten(text, limit)
    return bounds.loosen(text, limit)


def _for_a_wheel(
    patch: Patch, before: Sequence[Dependency], after: Sequence[Dependency]
) -> list[Dependency]:
    """Without what only conda can depend on, such as Python itself or `__glibc`."""
    kept = []
    for dependency in after:
        if dependency not in before:
            if dependency.text.startswith("_") or dependency.name in _CONDA_ONLY:
                continue
            try:
                SpecifierSet(pep440_specifier(dependency.text))
            except InvalidSpecifier:
                raise InputError(
                    f"{patch.place}: the patch gives a wheel the dependency {dependency.text!r}, "
                    "which only conda can read"
                ) from None
        kept.append(dependency)
    return kept


def _filled(text: str, record: Record, old: str = "") -> str:
    if "$" not in text:
        return text
    version = record.version.partition("+")[0] if record.is_wheel else record.version
    major, minor, patch = [*version.split("."), "0", "0"][:3]
    return string.Template(text).safe_substitute(
        old=old,
        name=record.name,
        build=record.build,
        build_number=record.build_number,
        subdir=record.subdir,
        version=version,
        next_version=bounds.next_version(version),
        major_version=major,
        minor_version=minor,
        patch_version=patch,
    )


def _texts(dependencies: Sequence[Dependency]) -> tuple[str, ...]:
    return tuple(dependency.text for dependency in dependencies)


def _admits(dependency: Dependency, version: Version | str) -> bool:
    return dependency.specifier.contains(version, prereleases=True)


def _boundaries(dependencies: Sequence[Dependency]) -> Iterator[Version]:
    """A version from every stretch in which these specifiers do not change their answer."""
    yield from (Version("0"), Version("99999999"))
    for dependency in dependencies:
        for clause in dependency.specifier:
            version = parse_version(clause.version.removesuffix(".*"))
            if version is None:
                continue
            base = version.base_version
            yield from (version, Version(f"{base}.0.0.0.1"))
            for places in range(1, len(version.release) + 1):
                yield Version(bounds.bump(base, places))
