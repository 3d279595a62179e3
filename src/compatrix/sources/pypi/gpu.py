"""onnxruntime-gpu: the release that fits a lock's CUDA, in the place of onnxruntime."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.binaries import inventory
from compatrix.model.axes import cutoff
from compatrix.model.markers import holds
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Environment, Refused
from compatrix.sources.pypi.index import File, Index, by_version
from compatrix.sources.pypi.tags import installable

CPU_RUNTIME = "onnxruntime"
GPU_RUNTIME = "onnxruntime-gpu"

_CUDA_PACKAGE = re.compile(r"nvidia-cuda-runtime(-cu\d+)?|cuda-version")
_CUDNN_PACKAGE = re.compile(r"nvidia-cudnn(-cu\d+)?|cudnn|libcudnn")


class Libraries(NamedTuple):
    """The major versions of CUDA and cuDNN, by which their shared libraries are named."""

    cuda: int
    cudnn: int | None = None

    def __str__(self) -> str:
        return f"CUDA {self.cuda}" + (f" with cuDNN {self.cudnn}" if self.cudnn else "")

    def serves(self, needed: "Libraries") -> bool:
        same_cudnn = None in (self.cudnn, needed.cudnn) or self.cudnn == needed.cudnn
        return self.cuda == needed.cuda and same_cudnn


class _Release(NamedTuple):
    version: Version
    needs: Libraries
    #: The package of CUDA's runtime that its `cuda` extra names. Empty if it has no such extra.
    runtime_package: str


def extend(
    lock: Lock,
    needs: Sequence[str],
    add: Callable[[Lock, Sequence[str]], Lock],
    index: Index,
    as_of: str | None,
) -> Lock:
    """Add requirements with a source's own `add`, and never leave both runtimes in the lock.

    The two distributions install the same files, so one would overwrite the other.
    """
    asked, others = [], []
    for need in needs:
        if requirement_name(need) != GPU_RUNTIME:
            others.append(need)
        elif holds(Requirement(need).marker, lock.platform, lock.python):
            asked.append(Requirement(need))
    if any(requirement.url for requirement in asked):
        return _without(add(lock, needs), CPU_RUNTIME)
    # First the rest, which may bring the torch whose CUDA decides.
    more = add(lock, others) if others else lock
    if not asked and GPU_RUNTIME not in more.by_name.keys() - lock.by_name.keys():
        return one_runtime(more)

    wanted, extras = SpecifierSet(), set()
    for requirement in asked:
        wanted &= requirement.specifier
        extras |= requirement.extras
    held = lock.by_name.get(GPU_RUNTIME) or lock.by_name.get(CPU_RUNTIME)
    if held and held.name == GPU_RUNTIME and held.url:
        return one_runtime(more)
    if held:
        if not wanted.contains(held.version, prereleases=True):
            cause = f"{GPU_RUNTIME}{wanted} is needed; the cell has {held.name}=={held.version}"
            raise Refused(Outcome.CONFLICT, cause)
        wanted = SpecifierSet(f"=={held.version}")
    release = _choose(index, more, wanted, as_of)

    further = []
    if release.runtime_package and not _in_lock(more):
        extras |= {"cuda", "cudnn"}
        if lock.cuda not in ("default", "cpu"):
            further.append(f"{release.runtime_package}=={lock.cuda}.*")
    if not held and CPU_RUNTIME in more.by_name:
        # Whatever depends on onnxruntime has to accept this release.
        further.append(f"{CPU_RUNTIME}=={release.version.major}.{release.version.minor}.*")
    pin = f"{GPU_RUNTIME}[{','.join(sorted(extras))}]=={release.version}".replace("[]", "")
    return one_runtime(add(lock, [*others, pin, *further]))


def better_pin(index: Index, lock: Lock, wanted: SpecifierSet, as_of: str | None) -> str | None:
    """A requirement for a release that fits the lock's CUDA, if its own does not and one does."""
    try:
        release = _choose(index, lock, wanted, as_of)
    except Refused:
        return None
    if release.version >= Version(lock.versions[GPU_RUNTIME]):
        return None
    return f"{GPU_RUNTIME}<={release.version}"


def one_runtime(lock: Lock) -> Lock:
    if GPU_RUNTIME in lock.by_name:
        return _without(lock, CPU_RUNTIME)
    return lock


def declare_replacement(lock: Lock, env: Environment) -> None:
    """Let `pip check` accept onnxruntime-gpu for the packages that require onnxruntime."""
    if GPU_RUNTIME in lock.by_name:
        distinfo.redirect(env.site_packages, CPU_RUNTIME, GPU_RUNTIME)


def _without(lock: Lock, name: str) -> Lock:
    return replace(lock, artifacts=tuple(a for a in lock.artifacts if a.name != name))


def _choose(index: Index, lock: Lock, wanted: SpecifierSet, as_of: str | None) -> _Release:
    """The newest release within `wanted` that runs on the lock's CUDA."""
    provided = _in_lock(lock)
    if not provided and lock.cuda not in ("default", "cpu"):
        provided = Libraries(Version(lock.cuda).major)
    pins = [clause.version for clause in wanted if clause.operator in ("==", "===")]
    is_exact = any(not version.endswith("*") for version in pins)
    newest = None
    releases = by_version(index.files(GPU_RUNTIME))
    for version in reversed(releases):
        wheels = installable(releases[version], lock.platform, lock.python)
        if not wheels or not wanted.contains(version, prereleases=is_exact):
            continue
        wheel = wheels[0]
        is_late = as_of and wheel.published and wheel.published > cutoff(as_of)
        if is_late or (wheel.yanked and not is_exact):
            continue
        release = _read(index, wheel)
        release = release._replace(needs=_in_binaries(wheels, lock) or release.needs)
        if not provided or provided.serves(release.needs):
            return release
        newest = newest or release
    if not newest:
        place = f"{lock.platform} with Python {lock.python}"
        raise Refused(Outcome.UNAVAILABLE, f"{GPU_RUNTIME}{wanted} has no build for {place}")
    if pins:
        cause = f"{GPU_RUNTIME} {newest.version} needs {newest.needs}; the cell has {provided}"
    else:
        cause = f"no release of {GPU_RUNTIME}{wanted} is for {provided}, which the cell has"
    raise Refused(Outcome.CONFLICT, cause)


def _read(index: Index, wheel: File) -> _Release:
    cuda = cudnn = None
    runtime_package = ""
    for needed in distinfo.dependencies(index.metadata(wheel)):
        is_cuda = _CUDA_PACKAGE.fullmatch(needed.name)
        is_cudnn = _CUDNN_PACKAGE.fullmatch(needed.name)
        if not (is_cuda or is_cudnn) or not needed.specifier:
            continue
        lowest = min(Version(clause.version.removesuffix(".*")) for clause in needed.specifier)
        if is_cuda:
            cuda, runtime_package = lowest.major, needed.name
        else:
            cudnn = lowest.major
    if cuda:
        return _Release(wheel.version, Libraries(cuda, cudnn), runtime_package)
    # Before 1.21 the wheels declare nothing. These are PyPI's builds, by ONNX Runtime's manual.
    if wheel.version >= Version("1.19"):
        return _Release(wheel.version, Libraries(12, 9), "")
    return _Release(wheel.version, Libraries(11, 8), "")


def _in_binaries(wheels: Sequence[File], lock: Lock) -> Libraries | None:
    """What its CUDA provider loads, if the `link` route has read this release."""
    hashes = tuple(sorted({f"sha256:{wheel.sha256}" for wheel in wheels}))
    artifact = Artifact(GPU_RUNTIME, str(wheels[0].version), hashes)
    found = inventory.stored(inventory.key_of(artifact.identity, lock.platform, lock.python))
    if found:
        for library in found.libraries:
            if library.path.endswith("providers_cuda.so"):
                needed = " ".join(library.header.needed)
                cuda = re.search(r"libcu(?:dart|blas|blasLt)\.so\.(\d+)", needed)
                cudnn = re.search(r"libcudnn\.so\.(\d+)", needed)
                if cuda:
                    return Libraries(int(cuda[1]), int(cudnn[1]) if cudnn else None)
    return None


def _in_lock(lock: Lock) -> Libraries | None:
    """The CUDA libraries that a lock installs, as packages or inside torch's wheel."""
    cuda = cudnn = None
    for name, version in lock.versions.items():
        if _CUDA_PACKAGE.fullmatch(name):
            cuda = Version(version).major
        elif _CUDNN_PACKAGE.fullmatch(name):
            cudnn = Version(version).major
    torch = lock.versions.get("torch", "")
    label = re.search(r"\+cu(\d+)\d$", torch)
    if label:
        cuda = int(label[1])
    elif torch and lock.cuda not in ("default", "cpu"):
        cuda = Version(lock.cuda).major
    return Libraries(cuda, cudnn) if cuda else None
