"""Running uv, and reading why it stopped."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.sources.downloads import failed_download
from compatrix.sources.faults import machine_fault
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.settings import Settings
from compatrix.system import cache, processes
from compatrix.system.credentials import remember_environment
from compatrix.system.redact import each_text, usable_url, without_credentials

#: uv's names for the newest system of each platform that wheels are built for.
TARGETS = {
    "linux-64": "x86_64-manylinux_2_39",
    "linux-aarch64": "aarch64-manylinux_2_39",
    "osx-64": "x86_64-apple-darwin",
    "osx-arm64": "aarch64-apple-darwin",
}
MACOS = (15, 0)
_ERROR_LINE = re.compile(
    r"(?m)^\s*([\w.]*(?:Error|Exception|Disconnected|Timeout|IncompleteRead)\b.*"
    r"|\S+: (?:fatal )?error: .*)"
)
_RELAYED = re.compile(r"CalledProcessError|non-zero|exit (status|code)|(?i:download|fetch)")
_KILLED = re.compile(r"Call to `[\w.]+` failed \((signal: (9|15)|exit status: 137)\b")
#: A solver that has to step back far logs every step.
_LIMITS = processes.Limits(tail_bytes=64 * 2**20)


def run_uv(
    settings: Settings,
    arguments: Sequence[str | Path],
    folder: Path | None = None,
    config: Mapping[str, Any] | None = None,
    *,
    trace: str = "off",
) -> processes.Finished:
    """Run uv with the user's settings and `config`, and with no other configuration.

    `trace` is a RUST_LOG filter, which chooses what uv logs of its own work.
    """
    variables = dict(settings.variables)
    remember_environment(variables)
    if "--python-platform" in arguments:
        variables["MACOSX_DEPLOYMENT_TARGET"] = ".".join(map(str, MACOS))
    with cache.scratch() as scratch:
        file = scratch / "uv.toml"
        usable = each_text(usable_url, settings.config())
        file.write_text(tomli_w.dumps({**usable, **(config or {})}), encoding="utf-8")
        flags = ["--config-file", str(file), "--color", "never", "--no-progress"]
        return processes.run(
            [find_uv_bin(), *flags, *arguments],
            env={**variables, "UV_NO_WRAP": "1", "RUST_LOG": trace},
            cwd=folder or scratch,
            limits=_LIMITS,
        )


def reason(output: str) -> str:
    """uv's error chain on one line, without its hints."""
    start = re.search(r"(?m)^\s*(error:|×)", output)
    text = re.split(r"(?mi)^\s*(?:hint|help):", output[start.start() if start else 0 :])[0]
    text = re.sub(r"(?m)^\s*(error:|×|cause:|Caused by:|[├╰]─▶)", ":", text)
    return without_credentials(" ".join(text.split()).replace(" :", ":").strip(": "))


def build_failure(output: str, stage: str) -> Refused | None:
    """A package's own build failing, as opposed to the machine or the network."""
    if not re.search(r"The build backend returned an error|Call to `[\w.]+` failed", output):
        return None
    errors = _ERROR_LINE.findall(output)
    cause = errors[-1] if errors else reason(output)[:500]
    # A build may survive a failed download, and go on to fail for a reason of its own. So the
    # whole log counts only where the last error merely says that some program failed.
    suspect = output if not errors or _RELAYED.search(cause) else cause
    line = machine_fault(output) or failed_download(suspect)
    if line:
        raise MachineError(line, output)
    if _KILLED.search(output):
        raise MachineError("a package's build was killed, probably for want of memory", output)
    return Refused(Outcome.FAIL, cause, output, stage)


def fault(finished: processes.Finished) -> MachineError:
    cause = reason(finished.output)[:500] or f"uv ended with status {finished.code}"
    return MachineError(cause, finished.output)
