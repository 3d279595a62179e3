"""Linking conda packages into a prefix."""

import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import rattler
from rattler import PackageRecord, Subdir, package_streaming
from rattler.exceptions import InstallerError, IoError, LinkError, TransactionError

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.sources.conda.channels import Channels, fault
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem, solve
from compatrix.sources.conda.systems import check_system
from compatrix.sources.conda.waiting import wait
from compatrix.sources.faults import failed_download, machine_fault
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused
from compatrix.system import cache, machine, processes
from compatrix.system.hashing import digest
from compatrix.system.output import last_line
from compatrix.system.urls import path_of


def link(
    packages: Sequence[Package],
    prefix: Path,
    platform: str,
    channels: Channels,
    *,
    hidden: bool = False,
) -> str:
    """Download, verify and link them, and return the log.

    `hidden` keeps the user's variables from their scripts.
    """
    native = platform == machine.subdir()
    if native:
        check_system(packages)
    work = rattler.install(
        [package.at(channels.url(package)) for package in packages],
        prefix,
        cache_dir=cache.folder("conda-packages"),
        platform=Subdir(platform),
        execute_link_scripts=False,
        show_progress=False,
        client=channels.client,
    )
    try:
        wait(work)
    except (InstallerError, IoError, LinkError, TransactionError) as error:
        raise fault("conda packages could not be installed", error) from None
    log = "".join(f" + {p.name} {p.version} {p.build}\n" for p in packages)
    if native:
        inherited = {"HOME": str(prefix)} if hidden else os.environ
        by_name = {package.name: package for package in packages}
        for record in PackageRecord.sort_topologically([package.record for package in packages]):
            log += _post_link(by_name[record.name.normalized], prefix, inherited)
    return log


def extract(package: Package, folder: Path, channels: Channels) -> None:
    """Download and verify one, and leave its files as they were packed."""
    url = package.at(channels.url(package)).url
    try:
        if url.startswith("file:") and url.endswith(".conda"):
            package_streaming.extract(path_of(url), folder)
        elif url.startswith("file:"):
            shutil.unpack_archive(path_of(url), folder, "bztar", filter="tar")
        else:
            checksum = bytes.fromhex(package.sha256) or None
            wait(package_streaming.download_and_extract(channels.client, url, folder, checksum))
    except OSError as error:
        raise fault(f"{package.file} could not be fetched", error) from None


def cached(package: Package) -> Path:
    """Where rattler keeps its download, unpacked."""
    return cache.folder("conda-packages") / f"{package.name}-{package.version}-{package.build}"


def _post_link(package: Package, prefix: Path, inherited: Mapping[str, str]) -> str:
    """rattler would run these too, but out of reach of a stop and with no word of a failure."""
    script = prefix / f"bin/.{package.name}-post-link.sh"
    if not script.exists():
        return ""
    variables = {
        **{name: value for name, value in inherited.items() if not name.startswith("PYTHON")},
        "PATH": os.pathsep.join([str(prefix / "bin"), inherited.get("PATH", os.defpath)]),
        "PREFIX": str(prefix),
        "CONDA_PREFIX": str(prefix),
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": str(package.build_number),
    }
    finished = processes.run(["bash", script], env=variables, cwd=prefix)
    if finished.code == 0:
        return finished.output
    last = last_line(finished.output) if finished.output.strip() else f"status {finished.code}"
    line = machine_fault(finished.output) or failed_download(finished.output)
    if line or finished.code < 0:
        raise MachineError(line or f"{script.name} was killed", finished.output)
    cause = f"{package.name}'s post-link script: {last}"
    raise Refused(Outcome.FAIL, cause, finished.output, "install")


def prefix_with(specs: Sequence[str], platform: str | None = None) -> Path:
    """A prefix that holds these match specs, such as `python 3.12.*`. It is made on first use."""
    platform = platform or machine.subdir()
    key = digest(sorted(specs), platform)
    prefix = cache.folder("conda-tools") / key
    with cache.locked(f"conda-tools-{key}"):
        if not (prefix / cache.READY).exists():
            # conda packages hold their prefix's path, so it cannot be made elsewhere and moved.
            shutil.rmtree(prefix, ignore_errors=True)
            channels = Channels()
            try:
                link(solve(Problem(channels, platform, tuple(specs))), prefix, platform, channels)
            except (Unsolvable, Refused) as error:
                wanted = ", ".join(specs)
                raise MachineError(f"cannot set up {wanted} for {platform}", error.log) from None
            (prefix / cache.READY).touch()
    return prefix
