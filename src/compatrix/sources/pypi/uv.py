"""Running uv, and reading why it stopped."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w
from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.sources.faults import failed_download, machine_fault
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.settings import Settings
from compatrix.system import cache, machine, processes
from compatrix.system.credentials import remember_environment
from compatrix.system.limits import Finished, Limits
from compatrix.system.pythons import full_version, installed_python
from compatrix.system.redact import without_credentials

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
#: Pins that exclude each other. A package that is not found may be the index's fault.
_CLASH = re.compile(r"Because \S+ depends on .* we can conclude")
_KILLED = re.compile(r"Call to `[\w.]+` failed \((signal: (9|15)|exit status: 137)\b")
#: A solver that has to step back far logs every step.
_LIMITS = Limits(tail_bytes=64 * 2**20)


def run_uv(
    settings: Settings,
    arguments: Sequence[str | Path],
    folder: Path | None = None,
    config: Mapping[str, Any] | None = None,
    *,
    trace: str = "off",
) -> Finished:
    """Run uv with the user's settings and `config`, and with no other configuration.

    `trace` is a RUST_LOG filter, which chooses what uv logs of its own work.
    """
    with cache.scratch() as scratch:
        file = scratch / "uv.toml"
        file.write_text(tomli_w.dumps({**settings.config(), **(config or {})}), encoding="utf-8")
        variables = {**settings.variables, "RUST_LOG": trace}
        return _run(["--config-file", file, *arguments], variables, folder or scratch)


def run_uv_as_user(settings: Settings, arguments: Sequence[str | Path], folder: Path) -> Finished:
    """Run uv as the user would in `folder`, with all their settings, and these indexes."""
    own = {}
    for name, value in os.environ.items():
        if name.startswith("UV_"):
            own[name] = value
    variables = {**own, **settings.variables, "RUST_LOG": "off"}
    for name in ("UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_PYTHON"):
        variables.pop(name, None)
    words = []
    for table in settings.indexes:
        words.append(f"{table['name']}={table['url']}" if "name" in table else table["url"])
    if words:
        variables |= {"UV_INDEX": " ".join(words[:-1]), "UV_DEFAULT_INDEX": words[-1]}
    if settings.links:
        variables["UV_FIND_LINKS"] = ",".join(settings.links)
    if settings.asks_every_index:
        variables["UV_INDEX_STRATEGY"] = settings.value("index-strategy")
    if settings.options.get("allow-insecure-host"):
        variables["UV_INSECURE_HOST"] = " ".join(settings.options["allow-insecure-host"])
    return _run(arguments, variables, folder)


def _run(arguments: Sequence[str | Path], variables: Mapping[str, str], folder: Path) -> Finished:
    remember_environment(variables)
    env = {**variables, "UV_NO_WRAP": "1"}
    if "--python-platform" in arguments:
        env["MACOSX_DEPLOYMENT_TARGET"] = ".".join(map(str, MACOS))
    argv = [find_uv_bin(), "--color", "never", "--no-progress", *arguments]
    return processes.run(argv, env=env, cwd=folder, limits=_LIMITS)


def target_flags(platform: str, python: str, *, generic: bool = False) -> list[str]:
    """What uv is to solve for: the interpreter that the cell will run, where it is here.

    `generic` takes the platform's newest system in the place of this machine's.
    """
    interpreter = None
    if platform == machine.subdir():
        interpreter = installed_python(python)
    if interpreter:
        flags = ["--python", str(interpreter)]
    else:
        flags = ["--python", sys.executable, "--python-version", full_version(platform, python)]
    if generic or platform != machine.subdir():
        flags += ["--python-platform", TARGETS[platform]]
    return flags


def reason(output: str) -> str:
    """uv's error chain on one line, without its hints."""
    start = re.search(r"(?m)^\s*(error:|×)", output)
    text = re.split(r"(?mi)^\s*(?:hint|help):", output[start.start() if start else 0 :])[0]
    text = re.sub(r"(?m)^\s*(error:|×|cause:|Caused by:|[├╰]─▶)", ":", text)
    return without_credentials(" ".join(text.split()).replace(" :", ":").strip(": "))


def build_failure(output: str, stage: str) -> Refused | None:
    """A package's own build failing, as opposed to the machine or the network."""
    if "`build-system.requires`" in output and _CLASH.search(reason(output)):
        return Refused(Outcome.CONFLICT, reason(output)[:500], output, stage)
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


def fault(finished: Finished) -> MachineError:
    cause = reason(finished.output)[:500] or f"uv ended with status {finished.code}"
    return MachineError(cause, finished.output)
