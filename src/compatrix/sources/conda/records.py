"""The build that a record of the user's lock or prefix names."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rattler import RepoDataRecord

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.sources.conda.channels import Channels
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.waiting import wait
from compatrix.sources.protocol import Refused


def package_of(record: Mapping[str, Any], channels: Channels, platform: str) -> Package:
    """No channel is asked about a record that is whole. Raises Refused if none has the build."""
    if "depends" in record:
        return Package.from_dict(record)
    title = f"{record['name']} {record['version']} {record['build']}"
    package = _listed(record, channels, platform) or _unlisted(record)
    if package is None:
        places = record.get("channel") or ", ".join(channels.urls)
        raise Refused(Outcome.UNAVAILABLE, f"{title} for {platform} is not in {places}")
    for algorithm in ("sha256", "md5"):
        stated, found = record.get(algorithm), getattr(package, algorithm)
        if stated and found and stated != found:
            cause = f"{title} in {package.channel} is not the locked file: its {algorithm} differs"
            raise Refused(Outcome.UNAVAILABLE, cause)
    return replace(
        package,
        sha256=package.sha256 or record.get("sha256", ""),
        md5=package.md5 or record.get("md5", ""),
    )


def _listed(record: Mapping[str, Any], channels: Channels, platform: str) -> Package | None:
    file = record.get("file", "")
    if "/" in file:
        return None
    for channel in [record["channel"]] if "channel" in record else channels.urls:
        try:
            builds = channels.builds_in(channel, record["name"], platform)
        except MachineError:
            if file and channel.startswith("/"):
                # A folder of packages that nobody has indexed.
                return None
            raise
        for package in builds:
            if (package.version, package.build) == (record["version"], record["build"]):
                # The index shows one of the two formats that a build can have.
                if file in ("", package.file):
                    return package
                return replace(package, file=file, sha256="", md5="", size=0)
    return None


def _unlisted(record: Mapping[str, Any]) -> Package | None:
    """A channel keeps the files that it has taken out of its index, and conda installs them."""
    if "file" not in record:
        return None
    path = os.path.join(record["channel"], record["subdir"], record["file"])
    if not os.path.isfile(path):
        return Package.from_dict({"build_number": 0, **record})
    found = Package.of(wait(RepoDataRecord.from_package_archive(path)), record["channel"])
    return replace(found, file=record["file"], subdir=record["subdir"])
