"""What an environment needs of a machine: its system, its driver, its card and its libraries."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from packaging.version import Version

from compatrix.binaries.loader import File, Package
from compatrix.binaries.names import is_of_the_system
from compatrix.model.cards import CARDS, capability_of, card_text, runs

#: The oldest driver for each major version of CUDA, by NVIDIA's "CUDA Compatibility".
_DRIVERS = {11: "450", 12: "525", 13: "580"}
#: These are named for CUDA's major version. A wheel's own copy has a hash in its name.
_CUDA = re.compile(r"lib(?:cudart|cublas|cublasLt)(?:[.-][0-9a-f]{8})?\.so\.(\d+)")

_Kernels = Mapping[str, int]


@dataclass(frozen=True)
class Needs:
    #: The row's `needs`.
    fields: dict[str, Any]
    #: For the log: which package asks for what.
    lines: list[str]


class NoCode(NamedTuple):
    """A package that cannot use one of the cards."""

    package: Package
    capability: str
    text: str


def of(packages: Sequence[Package], used: Sequence[File], platform: str) -> Needs:
    """`used` holds the libraries that are not optional."""
    fields: dict[str, Any] = dict.fromkeys(("glibc", "macos", "driver", "gpus"))
    lines = []
    system = "macos" if platform.startswith("osx") else "glibc"
    drivers = {}
    for package, cuda in cuda_versions(used).items():
        if cuda in _DRIVERS:
            drivers[package] = _DRIVERS[cuda]
    for name, floors in ((system, _oldest_systems(packages, used)), ("driver", drivers)):
        if floors:
            fields[name] = max(floors.values(), key=Version)
            askers = []
            for package, floor in floors.items():
                if floor == fields[name]:
                    askers.append(str(package))
            lines.append(f"needs {name} {fields[name]}, for {', '.join(askers[:3])}")

    builds = _builds(used)
    if builds:
        fields["gpus"] = [one for one in CARDS if not _without_code(builds, one)]
    for package, own in builds.items():
        lines.append(f"{package} has code for {_targets_text(own)}")

    askers_of: dict[str, set[str]] = defaultdict(set)
    for file in used:
        for needed in file.absent:
            # A wheel's own frameworks have no suffix by which to find and read them.
            is_own_framework = ".framework/" in needed and not needed.startswith("/")
            if not is_of_the_system(needed) and not is_own_framework:
                name = needed if needed.startswith("/") else posixpath.basename(needed)
                askers_of[name].add(file.package.name)
    fields["system"] = sorted(askers_of)
    for name in fields["system"]:
        lines.append(f"needs {name} from the machine, for {', '.join(sorted(askers_of[name])[:3])}")
    return Needs(fields, lines)


def cuda_versions(files: Sequence[File]) -> dict[Package, int]:
    """The major version of CUDA that each package needs. Of several builds, the oldest counts."""
    by_family: dict[tuple[Package, str], list[int]] = defaultdict(list)
    for file in files:
        majors = []
        for match in map(_CUDA.match, file.header.needed):
            if match:
                majors.append(int(match[1]))
        if majors:
            by_family[file.package, file.family].append(max(majors))
    versions: dict[Package, int] = {}
    for (package, _), majors in by_family.items():
        versions[package] = max(versions.get(package, 0), min(majors))
    return versions


def lacking_cards(used: Sequence[File], cards: Sequence[str]) -> list[NoCode]:
    builds, lacking = _builds(used), []
    torch = next((file.package for file in used if file.name.startswith("libtorch_cpu.")), None)
    has_cuda = any(file.name.startswith("libtorch_cuda.") for file in used)
    for card in cards:
        capability, no_code = capability_of(card), f"has no code for {card_text(card)}"
        if torch and not has_cuda:
            lacking.append(NoCode(torch, capability, f"{torch} {no_code}: it is a CPU build"))
        for package in _without_code(builds, capability):
            text = f"{package} {no_code}, only for {_targets_text(builds[package])}"
            lacking.append(NoCode(package, capability, text))
    # torch's lack explains that of its extensions.
    return sorted(lacking, key=lambda one: one.package is not torch)


def _oldest_systems(packages: Sequence[Package], used: Sequence[File]) -> dict[Package, str]:
    floors = {}
    for package in packages:
        if package.oldest_system:
            floors[package] = package.oldest_system
    for file in used:
        own = file.header.oldest_system
        if own and not file.package.has_older_wheel:
            floors[file.package] = max(own, floors.get(file.package, "0"), key=Version)
    return {package: floor for package, floor in floors.items() if floor != "0"}


def _builds(used: Sequence[File]) -> dict[Package, list[_Kernels]]:
    """Each package's kernels: one set, and a further one for each of its alternative builds."""
    families: dict[Package, dict[str, list[_Kernels]]] = defaultdict(lambda: defaultdict(list))
    for file in used:
        # Code for one card alone is a fast path, which other cards do without.
        general = {}
        for targets, count in file.header.kernels.items():
            if not all(target.endswith("a") for target in targets.split()):
                general[targets] = count
        if general:
            families[file.package][file.family].append(general)
    builds: dict[Package, list[_Kernels]] = {}
    for package, own in families.items():
        builds[package] = []
        for number in range(max(map(len, own.values()))):
            total: Counter[str] = Counter()
            for family in own.values():
                total.update(family[min(number, len(family) - 1)])
            builds[package].append(total)
    return builds


def _without_code(builds: Mapping[Package, Sequence[_Kernels]], capability: str) -> list[Package]:
    lacking = []
    for package, own in builds.items():
        if not any(_covers(kernels, capability) for kernels in own):
            lacking.append(package)
    return lacking


def _covers(kernels: _Kernels, capability: str) -> bool:
    """Most of them decide, as a few special kernels have targets that the rest lack."""
    covered = sum(count for targets, count in kernels.items() if runs(capability, targets.split()))
    return 2 * covered >= sum(kernels.values())


def _targets_text(builds: Sequence[_Kernels]) -> str:
    common: set[str] = set()
    for kernels in builds:
        counts: Counter[str] = Counter()
        for targets, count in kernels.items():
            counts.update(dict.fromkeys(targets.split(), count))
        most = max(counts.values())
        common.update(target for target, count in counts.items() if 2 * count >= most)
    return ", ".join(sorted(common, key=_target_order))


def _target_order(target: str) -> tuple[bool, int, str]:
    return target.startswith("compute"), int(target.partition("_")[2].rstrip("af")), target
