"""linux-aarch64 cells on linux-64, under a qemu and a Python from conda-forge."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.system import machine, processes

HOST, GUEST = "linux-64", "linux-aarch64"

# `import onnxruntime` segfaults under qemu 7.2.
_QEMU = ("qemu-execve-aarch64 >=10",)
# A processor that exists. qemu's default has every extension, and emulates them slowly.
_CPU = "neoverse-n1"
# The host's compiler would build for the wrong processor, which would look like a failure.
_NO_COMPILER = "no-aarch64-compiler"
_CANNOT_COMPILE = "the emulator has no compiler for linux-aarch64"
_COMPILING = re.compile(rf"{_NO_COMPILER}|InvalidCxxCompiler|No working C\+\+ compiler")
_OWN_FAULT = re.compile(
    r"^qemu[\w-]*: .*|.*(Exec format error|Function not implemented|Failed to initialize cpuinfo"
    r"|version .GLIBC_[\d.]+. not found"
    # The emulated system is bare: it lacks libraries that any real one has.
    r"|lib(GL|X\w+|xcb|glib|gthread)[\w.-]*: cannot open shared object).*",
    re.MULTILINE,
)


def applies(platform: str) -> bool:
    return (machine.subdir(), platform) == (HOST, GUEST)


def reclassify(result: Result) -> Result:
    """The result to record instead, where the emulator may be the one at fault."""
    in_doubt = result.failed or result.outcome in (Outcome.ERROR, Outcome.BLOCKED)
    if not result.executed or not in_doubt:
        return result
    text = "\n".join([result.cause or "", *result.log.splitlines()[-40:]])
    if _COMPILING.search(text):
        return replace(result, outcome=Outcome.NOT_RUN, cause=_CANNOT_COMPILE, executed=False)
    if result.outcome in (Outcome.CRASH, Outcome.TIMEOUT, Outcome.FLAKY):
        cause = f"{result.cause}, which may be the emulator's doing; run it on {GUEST}"
        return replace(result, outcome=Outcome.ERROR, cause=cause)
    fault = _OWN_FAULT.search(text)
    if fault and result.outcome is not Outcome.ERROR:
        return replace(
            result, outcome=Outcome.ERROR, cause=f"under the emulator: {fault[0].strip()}"
        )
    return result


def make_venv(version: str, prefix: Path) -> str:
    """A virtual environment of the guest's Python. Returns a line for the log."""
    from compatrix.sources.conda.install import prefix_with

    tools = prefix_with(_QEMU)
    # manylinux wheels count on the system for the C++ library.
    home = prefix_with([f"python {version}.*", "libstdcxx"], GUEST)
    qemu, python = tools / "bin/qemu-execve-aarch64", prefix / "bin/python"
    (prefix / f"lib/python{version}/site-packages").mkdir(parents=True)
    python.parent.mkdir()
    (prefix / "pyvenv.cfg").write_text(
        f"home = {home / 'bin'}\ninclude-system-site-packages = false\nversion = {version}\n"
    )
    words = [qemu, "-cpu", _CPU, "-L", tools / "aarch64-conda-linux-gnu/sysroot"]
    words += ["-E", f"CC={_NO_COMPILER}", "-E", f"CXX={_NO_COMPILER}"]
    words += ["-E", f"LD_LIBRARY_PATH={home / 'lib'}"]
    # Python finds its environment by the name under which it was started.
    words += ["-0", python, prefix / "bin/python-aarch64"]
    (prefix / "bin/python-aarch64").symlink_to(home / f"bin/python{version}")
    python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
    python.chmod(0o755)
    for name in ("python3", f"python{version}"):
        python.with_name(name).symlink_to("python")
    started = processes.run([python, "-I", "-S", "-c", "pass"])
    if started.code != 0:
        raise MachineError(f"qemu cannot run Python {version} for {GUEST}", started.output)
    release = processes.run([qemu, "--version"]).output.partition("\n")[0]
    return f"emulated by {release}, as a {_CPU}\n"
