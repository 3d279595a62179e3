"""A build and compatibility matrix for PyTorch and ONNX.

The names in `__all__` are the public Python API. Every submodule is private.
"""

import importlib

__version__ = "0.2.0"
__all__ = [
    "CompatrixError",
    "InputError",
    "MachineError",
    "Matrix",
    "Outcome",
    "Process",
    "Role",
    "Route",
    "Row",
    "Step",
    "__version__",
    "disagreements",
    "exit_status",
    "load",
    "nox_sessions",
    "read_rows",
    "run",
]

# Not typing's own, which would cost every `compatrix --help` its import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from compatrix.api import (
        CompatrixError,
        InputError,
        MachineError,
        Matrix,
        Outcome,
        Process,
        Role,
        Route,
        Row,
        Step,
        disagreements,
        exit_status,
        load,
        nox_sessions,
        read_rows,
        run,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'compatrix' has no attribute {name!r}")
        return getattr(importlib.import_module("compatrix.api"), name)
