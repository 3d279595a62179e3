"""Where channels are, and what they hold."""

import base64
import os
from collections.abc import Coroutine, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote_to_bytes, urlsplit

import yaml
from rattler import Channel, Client, Gateway, RepoDataRecord, SourceConfig, Subdir, fetch_repo_data
from rattler.exceptions import FetchRepoDataError, GatewayError
from rattler.networking import (
    AddHeadersMiddleware,
    AuthenticationMiddleware,
    GCSMiddleware,
    OciMiddleware,
    RetryMiddleware,
    S3Middleware,
)

from compatrix.errors import InputError, MachineError
from compatrix.model.conda_names import pypi_name, spellings
from compatrix.model.environment import Environment
from compatrix.sources.conda.packages import Package, match_spec
from compatrix.sources.conda.waiting import wait
from compatrix.system import cache
from compatrix.system.files import read_text
from compatrix.system.redact import without_credentials
from compatrix.system.urls import path_of, split_login, stored_url, usable_url

CONDA_FORGE = "conda-forge"
_ALIAS = "https://conda.anaconda.org"
_ANACONDA = "https://repo.anaconda.com"
_DEFAULTS = ("pkgs/main", "pkgs/r")
_TIMEOUT = 3600
_T = TypeVar("_T")


class Channels:
    """The matrix's channels and then conda-forge. The first that has a name hides the others'."""

    def __init__(
        self,
        further: Sequence[str] = (),
        environment: Environment | None = None,
        *,
        refresh: bool = False,
    ) -> None:
        """The channels of the user's environment take the place of conda-forge."""
        self._condarc = condarc = _condarc()
        environment = environment or Environment()
        listed = [*further, *_channels_of(environment, condarc)]
        #: Each one's URL, by the name that locks know it by. A mirror changes only the URL.
        self.urls = {stored_url(c): _url(c, condarc) for c in _expanded(listed, condarc)}
        #: The conda names that come from one channel, and never from another.
        self.homes = {**_locked_homes(environment), **environment.conda.homes}
        #: As conda solves an environment.yml: a later channel serves where the first does not fit.
        self.is_flexible = environment.conda.is_open and condarc.get("channel_priority") != "strict"
        self.adds_pip = condarc.get("add_pip_as_python_dependency", True)
        homes = _expanded(sorted(set(self.homes.values())), condarc)
        self._every_url = {**{home: _url(home, condarc) for home in homes}, **self.urls}
        self.client = _client(self._every_url.values())
        self.gateway = Gateway(
            cache.folder("conda-repodata"),
            SourceConfig(cache_action="no-cache" if refresh else "cache-or-fetch"),
            client=self.client,
        )
        self._held: dict[tuple[str, str], tuple[Package, ...]] = {}
        self._names: dict[str, frozenset[str]] = {}
        self._mixed: dict[str, dict[str, str]] = {}

    def sources(self) -> list[Channel]:
        return [Channel(split_login(url)[0]) for url in self.urls.values()]

    def url(self, package: Package) -> str:
        """The channel that a package is in, without a login: rattler writes this URL down."""
        url = self.urls.get(package.channel) or _url(package.channel, self._condarc)
        return split_login(url)[0]

    def package(self, record: RepoDataRecord) -> Package:
        base = split_login(record.url)[0].rsplit("/", 2)[0]
        for name, source in zip(self.urls, self.sources(), strict=True):
            if base == source.base_url.rstrip("/"):
                return Package.of(record, name)
        # A channel may keep its files elsewhere than its index.
        return Package.of(record, stored_url(base))

    def builds(self, name: str, platform: str) -> tuple[Package, ...]:
        """Every build of a conda package for a platform."""
        if (name, platform) not in self._held:
            builds: tuple[Package, ...] = ()
            for channel in [self.homes[name]] if name in self.homes else self.urls:
                builds = self.builds_in(channel, name, platform)
                if builds:
                    break
            self._held[name, platform] = builds
        return self._held[name, platform]

    def builds_in(self, channel: str, name: str, platform: str) -> tuple[Package, ...]:
        """Whether or not another channel hides them."""
        for one in _expanded([channel], self._condarc):
            source = Channel(split_login(self.urls.get(one) or _url(one, self._condarc))[0])
            packages = []
            for record in self._query([source], platform, [name]):
                is_beside = split_login(record.url)[0].startswith(source.base_url)
                packages.append(Package.of(record, one) if is_beside else self.package(record))
            if packages:
                return tuple(packages)
        return ()

    def conda_name(self, name: str, platform: str) -> str:
        candidates = spellings(name)
        usual = next((one for one in candidates if self.builds(one, platform)), None)
        return usual or self._mixed_names(platform).get(name, candidates[-1])

    def names(self, platform: str) -> frozenset[str]:
        """Every package that has a build for a platform."""
        if platform not in self._names:
            query = self.gateway.names(self.sources(), _subdirs(platform), "disabled")
            self._names[platform] = frozenset(name.normalized for name in answer(query))
        return self._names[platform]

    def local_folders(self) -> list[Path]:
        """The matrix's own channels that are on this machine."""
        folders = []
        for name, url in self._every_url.items():
            if name != CONDA_FORGE and url.startswith("file:"):
                folders.append(path_of(url))
        return folders

    def reachable(self, specs: Iterable[str], platform: str) -> list[RepoDataRecord]:
        """Every build that a solve for these specs could come to."""
        return self._query(self.sources(), platform, specs, recursive=True)

    def every_record(self, platform: str) -> Iterator[RepoDataRecord]:
        """From each channel's whole index, where the gateway would ask for name after name."""
        fetch = fetch_repo_data(
            channels=self.sources(),
            platforms=_subdirs(platform),
            cache_path=cache.folder("conda-repodata"),
            callback=None,
            client=self.client,
        )
        for index in answer(fetch):
            for name in index.package_names():
                yield from index.load_records(name)
            index.close()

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
        found = []
        for records in answer(query):
            found += records
        return found


def _subdirs(platform: str) -> list[Subdir]:
    return [Subdir(platform), Subdir("noarch")]


def answer(query: Coroutine[Any, Any, _T]) -> _T:
    """The result of work that reads the channels."""
    try:
        return wait(query)
    except (GatewayError, FetchRepoDataError) as error:
        raise fault("a channel did not answer", error) from None


def fault(what: str, error: Exception) -> MachineError:
    text = without_credentials(str(error))
    return MachineError(f"{what}: {' '.join(text.split())[:500]}", text)


def _channels_of(environment: Environment, condarc: Mapping[str, Any]) -> list[str]:
    if not environment.has_conda:
        return [CONDA_FORGE]
    listed = list(environment.conda.channels)
    if "nodefaults" in listed:
        return [channel for channel in listed if channel != "nodefaults"]
    # A list of packages names its channels only by using them.
    for name, home in _locked_homes(environment).items():
        is_indexed = not home.startswith("/") or Path(home, "noarch/repodata.json").is_file()
        if is_indexed and home != CONDA_FORGE and name not in environment.conda.homes:
            listed.append(home)
    if CONDA_FORGE in _locked_homes(environment).values():
        listed.append(CONDA_FORGE)
    return [*listed, *(condarc.get("channels") or [CONDA_FORGE])]


def _locked_homes(environment: Environment) -> dict[str, str]:
    homes = {}
    for locked in (*environment.spare, *environment.packages):
        record = locked.conda or {}
        if record.get("channel", "recipe") != "recipe" and "/" not in record.get("file", ""):
            homes[record["name"]] = record["channel"]
    return homes


def _expanded(channels: Iterable[str], condarc: Mapping[str, Any]) -> list[str]:
    found: list[str] = []
    for channel in channels:
        if channel == "defaults":
            found += map(stored_url, condarc.get("default_channels") or _DEFAULTS)
        elif channel != "nodefaults":
            found.append(channel)
    return found


def _url(channel: str, condarc: Mapping[str, Any]) -> str:
    if "://" in channel:
        return usable_url(channel).rstrip("/")
    if channel.startswith("/"):
        return Path(channel).as_uri()
    custom = condarc.get("custom_channels") or {}
    alias = os.environ.get("CONDA_CHANNEL_ALIAS") or condarc.get("channel_alias") or _ALIAS
    if channel.startswith("pkgs/"):
        alias = _ANACONDA
    base = os.path.expandvars(str(custom.get(channel.partition("/")[0], alias)))
    return usable_url(f"{base.rstrip('/')}/{channel}")


def _client(urls: Iterable[str]) -> Client:
    """Logins go in a header, as rattler keeps a URL in its cache and in each environment."""
    headers = {}
    for url in urls:
        bare, login = split_login(url)
        if login:
            user, _, password = login.partition(":")
            basic = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
            address = urlsplit(bare)
            headers[address.hostname, f"{address.path}/"] = {"Authorization": f"Basic {basic}"}
    if not headers:
        return Client.default_client(timeout=_TIMEOUT)

    def headers_for(host: str, path: str) -> dict[str, str] | None:
        for its_host, folder in sorted(headers, key=lambda key: -len(key[1])):
            if host.strip("[]") == its_host and path.startswith(folder):
                return headers[its_host, folder]
        return None

    usual: list[Any] = [
        AuthenticationMiddleware(),
        OciMiddleware(),
        GCSMiddleware(),
        S3Middleware(),
    ]
    return Client([RetryMiddleware(3), AddHeadersMiddleware(headers_for), *usual], timeout=_TIMEOUT)


def _condarc() -> dict[str, Any]:
    """The user's settings. The channels listed there count only for the user's environment."""
    merged: dict[str, Any] = {}
    files = ["/etc/conda/.condarc", "~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc"]
    for file in (*files, os.environ.get("CONDARC", "")):
        path = Path(file).expanduser()
        if path.is_file():
            try:
                settings = yaml.safe_load(read_text(path))
            except yaml.YAMLError:
                raise InputError(f"{path}: not valid YAML") from None
            merged |= settings if isinstance(settings, dict) else {}
    return merged
