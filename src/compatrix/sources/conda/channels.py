"""Where channels are, and what they hold."""

import os
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from rattler import Channel, Client, Gateway, RepoDataRecord, SourceConfig, Subdir
from rattler.exceptions import GatewayError

from compatrix.errors import InputError, MachineError
from compatrix.model.conda_names import pypi_name, spellings
from compatrix.sources.conda.packages import Package, match_spec
from compatrix.sources.conda.waiting import wait
from compatrix.sources.pypi.client import local_path
from compatrix.system import cache
from compatrix.system.files import read_text
from compatrix.system.redact import without_credentials

CONDA_FORGE = "conda-forge"
_ALIAS = "https://conda.anaconda.org"
_T = TypeVar("_T")


class Channels:
    """The matrix's channels and then conda-forge. The first that has a name hides the others'."""

    def __init__(self, further: Sequence[str] = (), *, refresh: bool = False) -> None:
        condarc = _condarc()
        #: Each one's URL, by the name that locks know it by. A mirror changes only the URL.
        self.urls = {without_credentials(c): _url(c, condarc) for c in (*further, CONDA_FORGE)}
        self.client = Client.default_client(timeout=3600)
        self.gateway = Gateway(
            cache.folder("conda-repodata"),
            SourceConfig(cache_action="no-cache" if refresh else "cache-or-fetch"),
            client=self.client,
        )
        self._held: dict[tuple[str, str], tuple[Package, ...]] = {}
        self._names: dict[str, frozenset[str]] = {}
        self._mixed: dict[str, dict[str, str]] = {}

    def sources(self) -> list[Channel]:
        return [Channel(url) for url in self.urls.values()]

    def url(self, package: Package) -> str:
        """The channel that a package is in."""
        return self.urls.get(package.channel) or _url(package.channel, _condarc())

    def package(self, record: RepoDataRecord) -> Package:
        base = without_credentials(record.url).replace("****@", "").rsplit("/", 2)[0]
        for name, source in zip(self.urls, self.sources(), strict=True):
            if base == without_credentials(source.base_url).replace("****@", "").rstrip("/"):
                return Package.of(record, name)
        # A channel may keep its files elsewhere than its index.
        return Package.of(record, base)

    def builds(self, name: str, platform: str) -> tuple[Package, ...]:
        """Every build of a conda package for a platform."""
        if (name, platform) not in self._held:
            records = []
            for source in self.sources():
                records = self._query([source], platform, [name])
                if records:
                    break
            self._held[name, platform] = tuple(map(self.package, records))
        return self._held[name, platform]

    def conda_name(self, name: str, platform: str) -> str:
        candidates = spellings(name)
        usual = next((one for one in candidates if self.builds(one, platform)), None)
        return usual or self._mixed_names(platform).get(name, candidates[-1])

    def names(self, platform: str) -> frozenset[str]:
        """Every package that has a build for a platform."""
        if platform not in self._names:
            query = self.gateway.names(self.sources(), _subdirs(platform), "disabled")
            self._names[platform] = frozenset(name.normalized for name in _answer(query))
        return self._names[platform]

    def local_folders(self) -> list[Path]:
        """The matrix's own channels that are on this machine."""
        own = [url for name, url in self.urls.items() if name != CONDA_FORGE]
        return [local_path(url) for url in own if url.startswith("file:")]

    def reachable(self, specs: Iterable[str], platform: str) -> list[RepoDataRecord]:
        """Every build that a solve for these specs could come to."""
        return self._query(self.sources(), platform, specs, recursive=True)

    def _mixed_names(self, platform: str) -> dict[str, str]:
        """Names that `spellings` cannot guess, such as ld_impl_linux-64 and backports.zstd."""
        if platform not in self._mixed:
            texts = sorted(self.names(platform))
            mixed = (text for text in texts if "." in text or ("_" in text and "-" in text))
            self._mixed[platform] = {pypi_name(text): text for text in mixed}
        return self._mixed[platform]

    def _query(
        self, sources: list[Channel], platform: str, specs: Iterable[str], recursive: bool = False
    ) -> list[RepoDataRecord]:
        query = self.gateway.query(
            sources,
            _subdirs(platform),
            [match_spec(spec) for spec in specs],
            recursive=recursive,
            channel_relations="disabled",
        )
        return [record for records in _answer(query) for record in records]


def _subdirs(platform: str) -> list[Subdir]:
    return [Subdir(platform), Subdir("noarch")]


def _answer(query: Coroutine[Any, Any, _T]) -> _T:
    try:
        return wait(query)
    except GatewayError as error:
        raise fault("a channel did not answer", error) from None


def fault(what: str, error: Exception) -> MachineError:
    text = without_credentials(str(error))
    return MachineError(f"{what}: {' '.join(text.split())[:500]}", text)


def _url(channel: str, condarc: Mapping[str, Any]) -> str:
    if "://" in channel:
        return channel.rstrip("/")
    if channel.startswith("/"):
        return Path(channel).as_uri()
    custom = condarc.get("custom_channels") or {}
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or condarc.get("channel_alias") or _ALIAS
    base = os.path.expandvars(str(custom.get(channel.partition("/")[0], alias)))
    return f"{base.rstrip('/')}/{channel}"


def _condarc() -> dict[str, Any]:
    """The user's mirrors. The channels listed there would change a cell, and are not read."""
    merged: dict[str, Any] = {}
    files = ["/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc"]
    for path in (Path(file).expanduser() for file in (*files, os.environ.get("CONDARC", ""))):
        if path.is_file():
            try:
                settings = yaml.safe_load(read_text(path))
            except yaml.YAMLError:
                raise InputError(f"{path}: not valid YAML") from None
            merged |= settings if isinstance(settings, dict) else {}
    return merged
