"""One build of a conda package, as plain data that a lock can hold."""

import datetime
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from rattler import BuildString, MatchSpec, NoArchType, PackageRecord, RepoDataRecord, Version

from compatrix.model.conda_names import spec_name


@dataclass(frozen=True)
class Package:
    """A record of a channel's repodata."""

    name: str
    version: str
    build: str
    build_number: int
    subdir: str
    #: Its name; or its URL, for one that lies in no channel.
    file: str
    #: As the matrix names it, without credentials; or the folder of a recipe's build.
    channel: str
    depends: tuple[str, ...] = ()
    constrains: tuple[str, ...] = ()
    track_features: tuple[str, ...] = ()
    noarch: str = ""
    sha256: str = ""
    md5: str = ""
    size: int = 0
    #: Milliseconds since 1970; 0 where the channel does not say.
    timestamp: int = 0
    site_packages: str | None = None
    #: Further fields of its repodata, on which a patch may match. A lock does not hold them.
    details: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, record: RepoDataRecord, channel: str) -> "Package":
        # The solver's `exclude_newer` also goes by when it was indexed, where that is known.
        moment = record.indexed_timestamp or record.timestamp
        noarch = ""
        if record.noarch.python:
            noarch = "python"
        elif record.noarch.generic:
            noarch = "generic"
        details = {
            "arch": record.arch,
            "platform": record.platform,
            "license": record.license,
            "license_family": record.license_family,
            "legacy_bz2_md5": (record.legacy_bz2_md5 or b"").hex() or None,
            "legacy_bz2_size": record.legacy_bz2_size,
            "timestamp": _milliseconds(record.timestamp),
        }
        return cls(
            record.name.normalized,
            str(record.version),
            str(record.build),
            record.build_number,
            record.subdir,
            record.file_name,
            channel,
            tuple(record.depends),
            tuple(record.constrains),
            tuple(record.track_features),
            noarch,
            (record.sha256 or b"").hex(),
            (record.md5 or b"").hex(),
            record.size or 0,
            _milliseconds(moment),
            record.python_site_packages_path,
            details,
        )

    def as_dict(self) -> dict[str, Any]:
        data = {}
        for stored in fields(self):
            value = getattr(self, stored.name)
            if stored.compare:
                data[stored.name] = list(value) if isinstance(value, tuple) else value
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Package":
        values = dict(data)
        for name, value in data.items():
            if isinstance(value, list):
                values[name] = tuple(value)
        return cls(**values)

    @property
    def published(self) -> datetime.datetime | None:
        seconds = self.timestamp / 1000
        if seconds:
            return datetime.datetime.fromtimestamp(seconds, datetime.UTC)
        return None

    @functools.cached_property
    def order(self) -> Version:
        return Version(self.version)

    @functools.cached_property
    def record(self) -> PackageRecord:
        return PackageRecord(
            self.name,
            self.version,
            BuildString.new_unchecked(self.build),
            self.build_number,
            self.subdir,
            noarch=NoArchType("python" if self.noarch == "python" else bool(self.noarch) or None),
            depends=list(self.depends),
            constrains=list(self.constrains),
            sha256=bytes.fromhex(self.sha256) or None,
            md5=bytes.fromhex(self.md5) or None,
            size=self.size or None,
            python_site_packages_path=self.site_packages,
            track_features=list(self.track_features),
            timestamp=self.published,
        )

    def at(self, base: str, channel: str | None = None) -> RepoDataRecord:
        """Its record in the channel at this URL."""
        name = self.file.rpartition("/")[2]
        url = f"{base}/{name}" if "/" in self.file else f"{base}/{self.subdir}/{name}"
        return RepoDataRecord(self.record, name, url, channel or base)

    def matches(self, spec: str) -> bool:
        return match_spec(spec).matches(self.record)


def _milliseconds(moment: datetime.datetime | None) -> int:
    return round(moment.timestamp() * 1000) if moment else 0


@functools.lru_cache(maxsize=8192)
def match_spec(text: str) -> MatchSpec:
    """Read leniently, as channels hold specs such as `pybind11-abi 11`."""
    return MatchSpec(text, strict=False)


def admits(spec: str, version: str) -> bool:
    """Whether a dependency's version part allows this version, whatever build it asks for."""
    name, versions = spec_name(spec), match_spec(spec).version or "*"
    return Package(name, version, "0", 0, "noarch", "", "").matches(f"{name} {versions}")
