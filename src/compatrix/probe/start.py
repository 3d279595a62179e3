"""The probe's entry point: `start.py JOB.json`, or `start.py JOB.json FD` for a fork server."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from types import ModuleType


def mount(name: str, folder: str) -> ModuleType:
    """Make a folder importable as a package, without running its `__init__.py`.

    Nothing joins sys.path, so nothing of ours can shadow what a case imports.
    """
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [folder]
    sys.modules[name] = importlib.util.module_from_spec(spec)
    return sys.modules[name]


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [p for p in sys.path if os.path.realpath(p) != os.path.realpath(folder)]
    with open(sys.argv[1], encoding="utf-8") as stream:
        job = json.load(stream)
    sdk = mount("compatrix_sdk", job["sdk"])
    with open(os.path.join(job["sdk"], "__init__.py"), "rb") as source:
        exec(source.read(), vars(sdk))
    mount("_compatrix_probe", folder)
    mount("_compatrix_route", os.path.dirname(job["step"]))
    server = int(sys.argv[2]) if len(sys.argv) > 2 else None
    importlib.import_module("_compatrix_probe.harness.execute").main(job, server)


if __name__ == "__main__":
    main()
