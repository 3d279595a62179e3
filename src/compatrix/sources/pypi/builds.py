"""The build of torch, and of the packages compiled against it, that the `cuda` axis names."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.errors import MachineError
from compatrix.model.axes import cutoff
from compatrix.model.outcome import Outcome
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.alone import Alone
from compatrix.sources.pypi.index import File, Index, by_version
from compatrix.sources.pypi.solver import Problem, page_of
from compatrix.sources.pypi.tags import installable, wheel_for
from compatrix.system.redact import without_credentials

#: torch first, as the others follow it.
FAMILY = ("torch", "torchvision", "torchaudio")
PYTORCH_INDEX = "https://download.pytorch.org/whl"

#: torch needs these, and for some platforms only PyTorch's index has them.
_COMPANIONS = ("triton", "pytorch-triton")
_RUNTIME = re.compile(r"(?:nvidia-cuda-runtime[\w-]*|cuda-toolkit) ==(\d+\.\d+)")
#: Before it, PyPI's wheels for linux-64 held CUDA's libraries, and declared nothing.
_DECLARES_CUDA = Version("1.13")


def public(version: str) -> str:
    return version.partition("+")[0]


def builds_in(lock: Lock) -> tuple[Artifact, ...]:
    """The wheels that the cuda axis chose, and not a local torch."""
    if lock.cuda == "default":
        return ()
    chosen = []
    for artifact in lock.artifacts:
        is_download = any(h.startswith(("sha256:", "file:")) for h in artifact.hashes)
        if artifact.url and not is_download:
            continue
        if artifact.name in FAMILY or (artifact.name in _COMPANIONS and artifact.url):
            chosen.append(artifact)
    return tuple(chosen)


class Builds:
    """Finds the wheel for a value of the axis: on the user's indexes, or else on PyTorch's."""

    def __init__(self, index: Index, alone: Alone) -> None:
        self._index, self._alone = index, alone
        self._base = (os.environ.get("COMPATRIX_PYTORCH_INDEX") or PYTORCH_INDEX).rstrip("/")
        self._pytorch: dict[str, Index] = {}

    def pytorch(self, cuda: str) -> Index:
        """PyTorch's index for one value of the axis."""
        if cuda not in self._pytorch:
            settings, label = self._index.settings, _label(cuda)
            table = settings.pytorch.get(label) or {"url": f"{self._base}/{label}"}
            self._pytorch[cuda] = Index(replace(settings, indexes=(table,), links=(), homes={}))
        return self._pytorch[cuda]

    def can_reach_cpu_build(self, torch: str, platform: str, python: str) -> bool:
        """Only for advice, so it asks once and does not wait long."""
        settings = self.pytorch("cpu").settings
        brief = {**settings.variables, "UV_HTTP_RETRIES": "0", "UV_HTTP_TIMEOUT": "3"}
        try:
            files = Index(replace(settings, variables=brief)).files("torch")
        except MachineError:
            return False
        return wheel_for(_of_version(files, f"{torch}+cpu"), platform, python) is not None

    def choose(
        self, problem: Problem, cuda: str, name: str, wanted: str, *, oldest: bool = False
    ) -> tuple[Artifact, ...]:
        """The newest release within the specifier `wanted` that has this build.

        After it come the packages that it needs from PyTorch's index.
        """
        for version in self._releases(problem, cuda, name, wanted, oldest):
            build = self._build(problem, cuda, name, version)
            if build:
                return (build, *self._companions(problem, cuda, build))
        kind = "for the CPU only" if cuda == "cpu" else f"for CUDA {cuda}"
        place = f"{problem.platform} with Python {problem.python}"
        raise Refused(Outcome.UNAVAILABLE, f"{name}{wanted} has no build {kind} on {place}")

    def _releases(
        self, problem: Problem, cuda: str, name: str, wanted: str, oldest: bool
    ) -> Iterator[str]:
        """PyTorch's index is read only when the others have nothing left to offer."""
        usual = _versions(self._index.files(name), cuda, wanted, oldest)
        yield from usual
        for version in _versions(self._theirs(problem, cuda, name), cuda, wanted, oldest):
            if version not in usual:
                yield version

    def _build(self, problem: Problem, cuda: str, name: str, version: str) -> Artifact | None:
        files = self._index.files(name)
        labelled = f"{version}+{_label(cuda)}"
        if problem.as_of:
            # uv would go by the date of the file, so it is shown the file and no date.
            build = self._among(problem, self._as_of(problem, files, name), name, labelled)
        elif _of_version(files, labelled):
            build = self._alone.fitting(problem, f"{name}==={labelled}")
        else:
            build = None
        if not build and _of_version(files, version):
            torch = next((b.version for b in problem.builds if b.name == "torch"), version)
            if self._default(problem, public(torch)) == cuda:
                build = self._alone.fitting(problem, f"{name}==={version}")
        if build:
            return build
        theirs = self._theirs(problem, cuda, name)
        build = self._among(problem, theirs, name, labelled)
        # There, some aarch64 builds have no label.
        return build or self._among(problem, theirs, name, version)

    def _companions(self, problem: Problem, cuda: str, build: Artifact) -> Iterator[Artifact]:
        if build.name != "torch" or not build.url or cuda == "cpu":
            return
        # Under `as-of`, a build on the user's own index has a URL too.
        if any(_public_url(file) == build.url for file in self._index.files("torch")):
            return
        index = self.pytorch(cuda)
        wheel = next(file for file in index.files("torch") if _public_url(file) == build.url)
        for needed in _needs(index, wheel, problem):
            name = needed.name
            if name not in _COMPANIONS or self._alone.fitting(problem, f"{name}{needed.specifier}"):
                continue
            theirs = index.files(name)
            for version in reversed(by_version(theirs)):
                if needed.specifier.contains(version, prereleases=True):
                    found = self._among(problem, theirs, name, str(version))
                    if found:
                        yield found
                        break

    def _default(self, problem: Problem, torch: str) -> str | None:
        """What PyPI's own build of a torch is for, if its metadata shows that."""
        files = _of_version(self._index.files("torch"), torch)
        wheel = wheel_for(files, problem.platform, problem.python)
        if not wheel:
            return None
        for needed in _needs(self._index, wheel, problem):
            runtime = _RUNTIME.match(needed.text)
            if runtime:
                return runtime[1]
        if problem.platform == "linux-64" and wheel.version < _DECLARES_CUDA:
            return None
        return "cpu"

    def _theirs(self, problem: Problem, cuda: str, name: str) -> list[File]:
        """The files of this build on PyTorch's index."""
        if problem.platform.startswith("osx") and cuda != "cpu":
            return []
        files = self.pytorch(cuda).files(name)
        # A proxy that refuses everything would otherwise make every build look missing.
        if not files and not any(self.pytorch(one).files("torch") for one in (cuda, "cpu")):
            raise MachineError(
                f"{without_credentials(self._base)} does not answer as PyTorch's index does: "
                "it lists nothing under cpu/torch (see COMPATRIX_PYTORCH_INDEX)"
            )
        files = [file for file in files if _is_build_for(file, cuda, problem.platform)]
        return self._as_of(problem, files, name)

    def _as_of(self, problem: Problem, files: Sequence[File], name: str) -> list[File]:
        """The files that were out on the problem's date.

        PyTorch's index gives no dates, or the day on which a file was last touched. A release
        comes out everywhere on one day, so the earlier of that and PyPI's counts.
        """
        if not problem.as_of:
            return list(files)
        released = {release.version: release.published for release in self._index.releases(name)}
        in_time = []
        for file in files:
            dates = (file.published, released.get(Version(file.version.public)))
            if any(date and date <= cutoff(problem.as_of) for date in dates):
                in_time.append(file)
        return in_time

    def _among(
        self, problem: Problem, files: Sequence[File], name: str, version: str
    ) -> Artifact | None:
        """Only one wheel is shown to uv: the index also holds copies of other packages."""
        for file in installable(_of_version(files, version), problem.platform, problem.python):
            url = _public_url(file)
            checksum = f"sha256:{file.sha256}" if file.sha256 else f"file:{url}"
            page = page_of({checksum: url})
            settings = replace(self._index.settings, indexes=(), links=(page,), homes={})
            only = replace(problem, index=Index(settings), as_of=None)
            # Where the index gives no hash, uv downloads the wheel and takes it.
            found = self._alone.fitting(only, f"{name}==={version}")
            if found:
                return replace(found, url=url)
        return None


def _of_version(files: Sequence[File], version: str) -> list[File]:
    """As it is written, so that 2.5.1 is not 2.5.1+cpu."""
    return [file for file in files if str(file.version) == version]


def _versions(files: Sequence[File], cuda: str, wanted: str, oldest: bool) -> list[str]:
    """The releases within a specifier, without their labels, in the order to try them."""
    specifier = SpecifierSet(wanted)
    exact = wanted.startswith("==") and not wanted.endswith("*")
    versions = set()
    for file in files:
        if file.yanked and not exact:
            continue
        if "+" in wanted and file.version.local not in (None, _label(cuda)):
            continue
        if specifier.contains(file.version, prereleases=exact):
            versions.add(Version(file.version.public))
    return [str(version) for version in sorted(versions, reverse=not oldest)]


def _is_build_for(file: File, cuda: str, platform: str) -> bool:
    """PyTorch's index lists the unlabelled wheels of its top folder under every label."""
    if file.version.local or _label(cuda) in urlsplit(file.url).path.split("/"):
        return True
    # Those for linux-64 are old CUDA builds, and the others are for the CPU.
    return cuda == "cpu" and platform != "linux-64"


def _needs(index: Index, wheel: File, problem: Problem) -> Iterator[Dependency]:
    """What a wheel depends on, on the problem's platform and Python."""
    for needed in distinfo.dependencies(index.metadata(wheel)):
        if needed.applies(problem.platform, problem.python):
            yield needed


def _public_url(file: File) -> str:
    """Locks travel, so a password stays out of them. uv finds it in .netrc."""
    return re.sub(r"(?<=://)[^/@]*@|#.*", "", file.url)


def _label(cuda: str) -> str:
    if cuda == "cpu":
        return cuda
    return "cu" + cuda.replace(".", "")
