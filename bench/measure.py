"""What one command costs."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from uv import find_uv_bin


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    #: The most that all of its processes held at once, in bytes.
    memory: int


def fair_variables(cache: Path) -> dict[str, str]:
    """Both sides share uv's downloads. compatrix would also read pip's indexes, and uv does not."""
    variables = {**os.environ, "PIP_CONFIG_FILE": os.devnull, "COMPATRIX_CACHE_DIR": str(cache)}
    for name in ("PYTHONDONTWRITEBYTECODE", "PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
        variables.pop(name, None)
    downloads = subprocess.check_output([find_uv_bin(), "cache", "dir"], text=True)
    return {**variables, "UV_CACHE_DIR": downloads.strip()}


def measure(
    argv: Sequence[str | Path],
    variables: Mapping[str, str],
    log: Path,
    statuses: Sequence[int] = (0,),
    look_at: Callable[[psutil.Process], None] = lambda leader: None,
) -> Cost:
    """Any status but those ends the benchmark. `look_at` is called often while it runs."""
    peak, over = 0, threading.Event()

    def watch(pid: int) -> None:
        nonlocal peak
        while not over.wait(0.25):
            with contextlib.suppress(psutil.Error):
                leader = psutil.Process(pid)
                family = [leader, *leader.children(recursive=True)]
                look_at(leader)
                peak = max(peak, sum(map(_memory_of, family)))

    with log.open("w") as stream:
        began = time.monotonic()
        process = subprocess.Popen(
            argv, env=variables, stdout=stream, stderr=stream, cwd=log.parent
        )
        threading.Thread(target=watch, args=(process.pid,), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - began
    over.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        # The log is usually in a temporary folder, which is about to be removed.
        ending = log.read_text(errors="replace")[-5000:]
        raise SystemExit(f"{argv[0]} exited with status {process.returncode}:\n{ending}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, max(peak, usage.ru_maxrss * 1024))


def _memory_of(process: psutil.Process) -> int:
    """On Linux, a page that several processes share counts once, in equal parts."""
    if sys.platform == "linux":
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)


def own_bytes(folder: Path) -> int:
    """Disk space that is the folder's alone, so not its hard links into the download cache."""
    links: Counter[int] = Counter()
    total = 0
    for parent, folders, files in os.walk(folder):
        total += 4096 * len(folders)
        for name in files:
            status = os.lstat(os.path.join(parent, name))
            links[status.st_ino] += 1
            total += status.st_blocks * 512 * (links[status.st_ino] == status.st_nlink)
    return total
