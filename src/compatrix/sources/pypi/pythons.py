"""Finding or fetching the Python that a cell names."""

import threading
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.uv import reason, run_uv
from compatrix.system.pythons import fetched_pythons, installed_python

_found: dict[str, Path] = {}
_lock = threading.Lock()


def find_python(version: str, settings: Settings) -> Path:
    with _lock:
        if version not in _found:
            _found[version] = installed_python(version) or _fetch(version, settings)
        return _found[version]


def _fetch(version: str, settings: Settings) -> Path:
    arguments = ["python", "install", "--no-bin", "--install-dir", str(fetched_pythons()), version]
    finished = run_uv(settings, arguments)
    python = installed_python(version)
    if finished.code == 0 and python:
        return python
    cause, log = reason(finished.output), finished.output
    if _may_download(settings):
        # uv's builds are on GitHub, which a machine with only a package mirror cannot reach.
        from compatrix.sources.conda.install import prefix_with

        try:
            return prefix_with([f"python {version}.*"]) / f"bin/python{version}"
        except MachineError as error:
            cause, log = f"{cause}; {error}", log + error.log
    raise MachineError(f"Python {version} is not installed, and fetching it failed: {cause}", log)


def _may_download(settings: Settings) -> bool:
    if settings.is_on("offline"):
        return False
    return settings.value("python-downloads") not in ("never", "false")
