"""What this machine is, as far as a result can depend on it."""

import functools
import os
import platform
import shutil
import sys
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.system.hashing import digest
from compatrix.system.limits import Limits

#: The minor version of the Python that runs compatrix.
PYTHON = f"3.{sys.version_info.minor}"


def subdir() -> str:
    """This machine's platform, in conda's spelling."""
    processor = platform.machine().lower()
    arm = processor in ("arm64", "aarch64")
    if sys.platform not in ("linux", "darwin") or not (arm or processor in ("x86_64", "amd64")):
        raise MachineError(
            f"{platform.system()} on {platform.machine()} is not supported; compatrix runs on "
            "Linux and macOS, on x86-64 and 64-bit Arm"
        )
    if sys.platform == "darwin":
        return "osx-arm64" if arm else "osx-64"
    return "linux-aarch64" if arm else "linux-64"


def has_proc() -> bool:
    """Whether /proc and fork may be relied on. COMPATRIX_PORTABLE=1 takes macOS's paths."""
    return sys.platform == "linux" and not os.environ.get("COMPATRIX_PORTABLE")


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = _system_file("/sys/fs/cgroup/cpu.max").split()
    if len(quota) == 2 and quota[0].isdigit():
        count = min(count, max(1, int(quota[0]) // int(quota[1])))
    return count


def memory() -> int:
    import psutil

    total = psutil.virtual_memory().total
    limit = _system_file("/sys/fs/cgroup/memory.max").strip()
    if limit.isdigit():
        return min(total, int(limit))
    return total


@functools.cache
def gpu() -> str | None:
    """The first NVIDIA GPU and its driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    line = _first_line("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    name, _, driver = line.rpartition(", ")
    if name:
        return f"{name}, driver {driver}"
    return None


def capability_and_driver() -> tuple[str, str]:
    """Of the first NVIDIA GPU, as in `8.6` and `550.54.15`. Empty where that is not known."""
    if not gpu():
        return "", ""
    capability = _first_line("nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader")
    return capability, str(gpu()).rpartition(" ")[2]


@functools.cache
def describe() -> str:
    """A readable line that changes with the processor, the C library, the compiler or the GPU."""
    info = _system_file("/proc/cpuinfo").partition("\n\n")[0].splitlines()
    fields = {}
    for line in info:
        key, _, value = line.partition(":")
        fields[key.strip()] = value.strip()
    cpu = fields.get("model name") or _first_line("sysctl", "-n", "machdep.cpu.brand_string")
    features = digest(fields.get("flags") or fields.get("Features") or cpu)[:6]
    system = " ".join(platform.libc_ver()).strip() or f"macOS {platform.mac_ver()[0]}"
    default = "clang++" if sys.platform == "darwin" else "g++"
    compiler = _first_line(os.environ.get("CXX") or default, "--version") or "no C++ compiler"
    parts = [subdir(), f"{cpu or platform.machine()} ({features})", system, compiler, gpu()]
    return "; ".join(filter(None, parts))


def _system_file(path: str) -> str:
    try:
        if has_proc():
            return Path(path).read_text()
        return ""
    except OSError:
        return ""


def _first_line(*argv: str) -> str:
    # Late, so that reading a matrix needs no psutil.
    from compatrix.system import processes

    if not shutil.which(argv[0]):
        return ""
    try:
        finished = processes.run(argv, limits=Limits(seconds=30))
    except MachineError:
        return ""
    if finished.code == 0:
        return finished.output.partition("\n")[0].strip()
    return ""
