"""The libraries that this machine supplies itself, such as those of a CUDA toolkit."""

import contextlib
import functools
import os
import re
import shutil

from compatrix.system import processes
from compatrix.system.limits import Limits


def libraries(search_path: str) -> frozenset[str]:
    """Their names. `search_path` is the LD_LIBRARY_PATH that checks get."""
    names = set(_known_to_the_loader())
    for folder in filter(None, search_path.split(os.pathsep)):
        with contextlib.suppress(OSError):
            names.update(os.listdir(folder))
    return frozenset(names)


@functools.cache
def _known_to_the_loader() -> frozenset[str]:
    ldconfig = shutil.which("ldconfig", path="/sbin:/usr/sbin:/usr/bin")
    if not ldconfig:
        return frozenset()
    listing = processes.run([ldconfig, "-p"], limits=Limits(30, tail_bytes=2**23))
    return frozenset(re.findall(r"(?m)^\t(\S+) ", listing.output))
