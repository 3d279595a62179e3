"""The build of torch, and of the packages compiled against it, that the `cuda` axis names."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from packaging.markers import InvalidMarker, Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.errors import MachineError
from compatrix.model.axes import cutoff
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact
from compatrix.sources.markers import holds
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.edits import wheel_for
from compatrix.sources.pypi.index import File, Index
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.solver import Problem, page_of
from compatrix.system.redact import without_credentials

#: torch first, as the others follow it.
FAMILY = ("torch", "torchvision", "torchaudio")
PYTORCH_INDEX = "https://download.pytorch.org/whl"

_RUNTIME = re.compile(r"(?:nvidia-cuda-runtime[\w-]*|cuda-toolkit)(?:\[.*?\])?[ (]*==\s*(\d+\.\d+)")
#: Before it, PyPI's wheels for linux-64 held CUDA's libraries, and declared nothing.
_DECLARES_CUDA = Version("1.13")

#: The artifact that a requirement solves to on the problem's platform, if any does.
Fitting = Callable[[Problem, str], Artifact | None]


def public(version: str) -> str:
    return version.partition("+")[0]


class Builds:
    def __init__(self, settings: Settings, index: Index, fitting: Fitting) -> None:
        self._settings, self._index, self._fitting = settings, index, fitting
        self._base = (os.environ.get("COMPATRIX_PYTORCH_INDEX") or PYTORCH_INDEX).rstrip("/")
        self._pytorch: dict[str, Index] = {}

    def pytorch(self, cuda: str) -> Index:
        """PyTorch's index for one value of the axis."""
        if cuda not in self._pytorch:
            table = {"url": f"{self._base}/{_label(cuda)}"}
            self._pytorch[cuda] = Index(replace(self._settings, indexes=(table,), links=()))
        return self._pytorch[cuda]

    def choose(
        self, problem: Problem, cuda: str, name: str, wanted: str, *, oldest: bool = False
    ) -> Artifact:
        """The newest release within the specifier `wanted` that has this build."""
        for version in self._releases(problem, cuda, name, wanted, oldest):
            if build := self._build(problem, cuda, name, version):
                return build
        kind = "for the CPU only" if cuda == "cpu" else f"for CUDA {cuda}"
        place = f"{problem.platform} with Python {problem.python}"
        raise Refused("unavailable", f"{name}{wanted} has no build {kind} on {place}")

    def _releases(
        self, problem: Problem, cuda: str, name: str, wanted: str, oldest: bool
    ) -> Iterator[str]:
        """PyTorch's index is read only when the others have nothing left to offer."""
        specifier, seen = SpecifierSet(wanted), set[str]()
        exact = wanted.startswith("==") and not wanted.endswith("*")
        for files in (self._index.files, lambda name: self._theirs(problem, cuda, name)):
            fitting = {
                Version(file.version.public)
                for file in files(name)
                if specifier.contains(file.version, prereleases=exact)
                and (exact or not file.yanked)
                and (file.version.local in (None, _label(cuda)) or "+" not in wanted)
            }
            for version in map(str, sorted(fitting, reverse=not oldest)):
                if version not in seen:
                    seen.add(version)
                    yield version

    def _build(self, problem: Problem, cuda: str, name: str, version: str) -> Artifact | None:
        listed = {str(file.version) for file in self._index.files(name)}
        labelled = f"{version}+{_label(cuda)}"
        if labelled in listed and (build := self._fitting(problem, f"{name}==={labelled}")):
            return build
        torch = next((public(b.version) for b in problem.builds if b.name == "torch"), version)
        is_default = version in listed and self._default(problem, torch) == cuda
        if is_default and (build := self._fitting(problem, f"{name}==={version}")):
            return build
        theirs = self._theirs(problem, cuda, name)
        # There, some aarch64 builds have no label.
        for spelling in (labelled, version):
            files = [file for file in theirs if str(file.version) == spelling]
            if build := self._among(problem, files, f"{name}==={spelling}"):
                return build
        return None

    def _default(self, problem: Problem, torch: str) -> str | None:
        """What PyPI's own build of a torch is for, if its metadata shows that."""
        files = [file for file in self._index.files("torch") if str(file.version) == torch]
        if not (wheel := wheel_for(files, problem.platform, problem.python)):
            return None
        for text in distinfo.requirements(self._index.metadata(wheel)):
            if (runtime := _RUNTIME.match(text)) and _holds(text.partition(";")[2], problem):
                return runtime[1]
        silent = problem.platform == "linux-64" and wheel.version < _DECLARES_CUDA
        return None if silent else "cpu"

    def _theirs(self, problem: Problem, cuda: str, name: str) -> list[File]:
        if problem.platform.startswith("osx") and cuda != "cpu":
            return []
        files = self.pytorch(cuda).files(name)
        # A proxy that refuses everything would otherwise make every build look missing.
        if not files and not self.pytorch("cpu").files("torch"):
            raise MachineError(
                f"{without_credentials(self._base)} does not answer as PyTorch's index does: "
                "it lists nothing under cpu/torch (see COMPATRIX_PYTORCH_INDEX)"
            )
        if not problem.as_of:
            return files
        # That index may give no dates, but a release comes out everywhere on one day.
        dates = {release.version: release.published for release in self._index.releases(name)}
        return [
            file
            for file in files
            if (date := file.published or dates.get(Version(file.version.public)))
            and date <= cutoff(problem.as_of)
        ]

    def _among(self, problem: Problem, files: Sequence[File], requirement: str) -> Artifact | None:
        """Only these files are shown to uv: the index also holds copies of other packages."""
        if not wheel_for(files, problem.platform, problem.python):
            return None
        # Locks travel, so a password stays out of them. uv finds it in .netrc.
        urls = {
            f"sha256:{file.sha256}" if file.sha256 else f"file:{file.url.rpartition('/')[2]}": (
                re.sub(r"(?<=://)[^/@]*@|#.*", "", file.url)
            )
            for file in files
        }
        settings = replace(self._settings, indexes=(), links=(page_of(urls),))
        found = self._fitting(replace(problem, settings=settings, as_of=None), requirement)
        if not found:
            return None

        checksum = next((one for one in found.hashes if one in urls), None)
        if checksum is None:
            raise MachineError(f"{without_credentials(self._base)} has no hash for {requirement}")
        return replace(found, hashes=(checksum,), url=urls[checksum])


def _label(cuda: str) -> str:
    return cuda if cuda == "cpu" else "cu" + cuda.replace(".", "")


def _holds(marker: str, problem: Problem) -> bool:
    try:
        return not marker.strip() or holds(Marker(marker), problem.platform, problem.python)
    except InvalidMarker:
        return False
