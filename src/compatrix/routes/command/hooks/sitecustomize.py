"""Runs in each Python that a command starts, and notes one that is not the cell's.

Any Python may import this, so it uses nothing that an old one lacks.
"""

import os
import sys

_AT_FIRST = set(sys.modules)

import importlib  # noqa: E402
from importlib import machinery  # noqa: E402


def _note_stranger() -> None:
    # Taken out by the cell's own Python, which may then start any other that it likes.
    prefix = os.environ.pop("COMPATRIX_PREFIX", None)
    if prefix and os.path.realpath(prefix) != os.path.realpath(sys.prefix):
        with open(os.environ["COMPATRIX_STRANGER"], "w") as stream:
            script = getattr(sys, "argv", [""])[0]
            stream.write(sys.executable if script in ("", "-m", "-c") else script)


class _Built:
    """Finds a compiled module in the installed package, where its source folder hides that.

    It is asked last, so a module that was built in the source folder still comes first.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        parents = name.split(".")[:-1]
        for folder in sys.path if parents else ():
            if folder.startswith(sys.prefix) and folder.endswith("site-packages"):
                spec = machinery.PathFinder.find_spec(name, [os.path.join(folder, *parents)])
                if spec and isinstance(spec.loader, machinery.ExtensionFileLoader):
                    return spec
        return None


def _watch_unittest() -> None:
    # Taken out, so that a unittest which the tests themselves start does not report.
    settings = os.environ.pop("COMPATRIX_UNITTEST", None)
    if settings:
        importlib.import_module("_compatrix_unittest").install(settings)


def _speed_up() -> None:
    settings, _, prefix = os.environ.get("COMPATRIX_SPEEDUPS", "").partition(os.pathsep)
    if prefix and os.path.realpath(prefix) == os.path.realpath(sys.prefix):
        importlib.import_module("_compatrix_speedups").install(settings)


def _forget_imports() -> None:
    """The program must find none of them done, nor a module of its own hidden by one of them."""
    # A test runner imports them all anyway.
    if "COMPATRIX_PYTEST" in os.environ or "_compatrix_unittest" in sys.modules:
        return
    for name in set(sys.modules) - _AT_FIRST - set(sys.builtin_module_names):
        if not name.startswith("_compatrix"):
            del sys.modules[name]
            parent, _, child = name.rpartition(".")
            if parent in _AT_FIRST:
                vars(sys.modules[parent]).pop(child, None)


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
sys.meta_path.append(_Built())  # type: ignore[arg-type]
_speed_up()
_watch_unittest()
_forget_imports()
_run_the_hidden_one()
