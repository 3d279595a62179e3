"""The virtual packages that stand for a machine in a solve."""

import functools
from collections.abc import Iterable

from rattler import BuildString, GenericVirtualPackage, PackageName, Version, VirtualPackage

from compatrix.errors import MachineError
from compatrix.model.conda_names import spec_name
from compatrix.sources.conda.packages import Package, admits
from compatrix.system import machine

#: The newest system that conda-forge builds for.
_NEWEST = {"linux": {"__linux": "5.14", "__glibc": "2.34"}, "osx": {"__osx": "15.0"}}
#: The baseline processor, so that a lock serves any machine of its platform.
_ARCHITECTURES = {"64": "x86_64", "aarch64": "aarch64", "arm64": "m1"}


def virtual_packages(platform: str, cuda: str, *, generic: bool) -> list[GenericVirtualPackage]:
    """The cuda axis alone decides `__cuda`: a cell means the same with a GPU and without."""
    system, _, architecture = platform.partition("-")
    versions = {"__unix": "0", **_NEWEST[system]}
    if platform == machine.subdir() and not generic:
        versions |= this_system()
    if cuda not in ("default", "cpu"):
        versions["__cuda"] = cuda
    versions["__archspec"] = "1"
    packages = []
    for name, version in versions.items():
        build = BuildString(_ARCHITECTURES[architecture] if name == "__archspec" else "0")
        packages.append(GenericVirtualPackage(PackageName(name), Version(version), build))
    return packages


@functools.cache
def this_system() -> dict[str, str]:
    detected = (package.into_generic() for package in VirtualPackage.detect())
    versions = {package.name.normalized: str(package.version) for package in detected}
    return {name: versions[name] for name in ("__linux", "__glibc", "__osx") if name in versions}


def check_system(packages: Iterable[Package]) -> None:
    """A lock from another machine may need a newer system, which is no fault of the cell."""
    system = this_system()
    for package in packages:
        for spec in package.depends:
            name = spec_name(spec)
            if name in system and not admits(spec, system[name]):
                raise MachineError(
                    f"this system is too old for {package.name} {package.version}: "
                    f"it needs {spec}, and this is {system[name]}"
                )
