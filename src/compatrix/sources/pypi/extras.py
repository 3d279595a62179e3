"""What a package's extras need, where uv cannot see it."""

from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement

from compatrix.model.names import package_name
from compatrix.model.outcome import Outcome
from compatrix.model.patch import parse_version
from compatrix.sources import distinfo
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.tags import wheel_for


def needs_of_extras(
    index: Index, name: str, version: str, extras: Iterable[str], platform: str, python: str
) -> list[str]:
    """What extras add to a conda package. conda has none, so the wheel of that version says."""
    files = [file for file in index.files(name) if file.version == parse_version(version)]
    wheel = wheel_for(files, platform, python)
    if not wheel:
        wanted = f"{name}[{','.join(sorted(extras))}]=={version}"
        raise Refused(Outcome.UNAVAILABLE, f"no wheel says what {wanted} needs")
    metadata = index.metadata(wheel)
    plain = _required(metadata, name, (), platform, python)
    needs = _required(metadata, name, extras, platform, python)
    return [str(need) for need in needs if need not in plain]


def in_force(
    declared: Sequence[Dependency], name: str, extras: Iterable[str], platform: str, python: str
) -> list[Dependency]:
    """What the package `name` needs of other packages there, with these extras."""
    wanted, found = ["", *sorted(map(package_name, extras))], []
    for extra in wanted:
        for dependency in declared:
            if not dependency.applies(platform, python, extra):
                continue
            if dependency.name == name:
                # One extra may bring others.
                others = Requirement(dependency.as_pep508()).extras
                wanted += sorted(set(map(package_name, others)) - set(wanted))
            else:
                found.append(dependency)
    return found


def _required(
    metadata: str, name: str, extras: Iterable[str], platform: str, python: str
) -> list[Requirement]:
    """As `in_force`, without the markers."""
    needs = []
    for dependency in in_force(distinfo.dependencies(metadata), name, extras, platform, python):
        need = Requirement(dependency.as_pep508())
        need.marker = None
        if need not in needs:
            needs.append(need)
    return needs
