"""The probe's entry point: `start.py JOB.json`, or `start.py JOB.json FD` for a fork server."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    # Under a name of its own and off sys.path, the probe can shadow nothing that a case imports.
    sys.path[:] = [p for p in sys.path if os.path.realpath(p) != os.path.realpath(folder)]
    spec = importlib.util.spec_from_file_location(
        "_compatrix_probe", os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(spec.name + ".execute").main(sys.argv[1:])


if __name__ == "__main__":
    main()
