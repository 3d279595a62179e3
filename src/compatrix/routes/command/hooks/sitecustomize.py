"""Notes a Python that a command starts and that is not the cell's.

Any Python may import this, so it uses nothing that an old one lacks.
"""

import importlib
import os
import sys


def _note_stranger() -> None:
    # Taken out by the cell's own Python, which may then start any other that it likes.
    prefix = os.environ.pop("COMPATRIX_PREFIX", None)
    if prefix and os.path.realpath(prefix) != os.path.realpath(sys.prefix):
        with open(os.environ["COMPATRIX_STRANGER"], "w") as stream:
            stream.write(getattr(sys, "argv", [""])[0] or sys.executable)


def _run_the_hidden_one() -> None:
    """This file hides any sitecustomize of the environment's own."""
    here = os.path.dirname(__file__)
    path, this = list(sys.path), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in path if folder != here]
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this
    finally:
        sys.path.insert(path.index(here), here)


_note_stranger()
_run_the_hidden_one()
