"""Sorts the paths that a step touched into packages and the user's own files."""

from __future__ import annotations

import os
import re
import sys
from typing import TYPE_CHECKING, Iterator

if TYPE_CHECKING:
    from compatrix_sdk.protocol import Trace, TraceSettings

#: What these hold is part of the machine's description, or changes with every read.
_KERNEL = re.compile(r"/(proc|sys|dev(?!/shm/)|System)/")
#: Parts of an environment that no package can ship, or that only hold programs and headers.
_SCAFFOLDING = ("bin", "include", "lib", "lib64", "pyvenv.cfg")
#: Standard modules whose native code opens files without an audit event.
_NATIVE_READERS = ("_dbm", "_gdbm", "_tkinter")


class Usage:
    """What the tracer has seen so far."""

    def __init__(self) -> None:
        self.opened: set[str] = set()
        self.statted: set[str] = set()
        self.listed: set[str] = set()
        #: Written, made or removed.
        self.changed: set[str] = set()
        #: The files of extension modules.
        self.modules: set[str] = set()
        #: Modules and distributions that were asked for by name.
        self.looked: set[str] = set()
        self.groups: set[str] = set()
        self.everything: str | None = None
        self.doubt: str | None = None

    def copy(self) -> Usage:
        """The tracer goes on adding while a summary is made."""
        twin = Usage()
        for name, value in vars(self).items():
            setattr(twin, name, value.copy() if isinstance(value, set) else value)
        return twin


def root_of(relative: str) -> str:
    """How a trace names the package that owns this path under site-packages."""
    first, _, rest = relative.partition("/")
    if first.endswith((".dist-info", ".egg-info")):
        return distribution_root(first.partition("-")[0])
    if first == "__pycache__":
        first = rest
    return first.partition(".")[0]


def distribution_root(name: str) -> str:
    return "dist:" + re.sub(r"[-_.]+", "-", name).lower()


def summarise(usage: Usage, settings: TraceSettings, case: str) -> Trace:
    sorter = _Sorter(usage, settings, case)
    modules = usage.modules | set(_module_files())
    if not sys.modules.keys().isdisjoint(("_xxsubinterpreters", "_interpreters")):
        sorter.everything = "it may have started another interpreter"
    for path in usage.opened:
        sorter.add("opened", path)
    for path in usage.listed:
        sorter.add("listed", path)
    for path in usage.statted:
        sorter.add("statted", path)
    for path in (*modules, *_libraries(settings)):
        if path.startswith(sorter.site):
            sorter.add("opened", path)
    return {
        "read": sorted(sorter.read),
        "looked": sorted(sorter.looked - sorter.read),
        "groups": sorted(usage.groups),
        "opened": sorted(sorter.files["opened"]),
        "listed": sorted(sorter.files["listed"]),
        "statted": sorted(sorter.files["statted"] - sorter.files["opened"]),
        "everything": sorter.everything,
        "doubt": usage.doubt or _native_code(modules) or sorter.changed_elsewhere(usage.changed),
        "libraries": settings["maps"],
    }


class _Sorter:
    def __init__(self, usage: Usage, settings: TraceSettings, case: str) -> None:
        self.site = settings["site"] + "/"
        self.read: set[str] = set()
        self.looked = set(usage.looked)
        self.files: dict[str, set[str]] = {"opened": set(), "listed": set(), "statted": set()}
        self.everything = usage.everything
        self._by_group = bool(usage.groups)
        self._asked_for = usage.looked
        self._case, self._view = case, settings["view"]
        standard = os.path.dirname(os.__file__)
        self._ours = tuple(folder + "/" for folder in (*settings["ours"], standard))
        self._python = os.path.realpath(sys.executable)

    def add(self, use: str, path: str) -> None:
        # Where Python keeps its packages in lib64, an environment has that as a link.
        plain = os.path.normpath(path).replace(f"{sys.prefix}/lib64/", f"{sys.prefix}/lib/")
        if self._view and plain.startswith(self._view + "/"):
            self.add(use, plain[len(self._view) :])
        elif use != "statted" and plain + "/" == self.site:
            self.everything = f"it {use} site-packages"
        elif plain.startswith(self.site):
            self._add_package(use, plain[len(self.site) :])
        elif plain.startswith(sys.prefix + "/"):
            self._add_environment_file(use, plain)
        elif not (plain + "/").startswith(self._ours):
            self._add_file(use, path)
        elif use != "statted":
            # The case's folder holds links to its declared files, which may lead further.
            self._add_file(use, os.path.realpath(path))

    def changed_elsewhere(self, paths: set[str]) -> str | None:
        """Whether such a change would work again depends on more than was read."""
        for path in sorted(map(os.path.normpath, paths)):
            if (
                not path.startswith(self._ours)
                and not _KERNEL.match(path)
                and "__pycache__" not in path
            ):
                return f"it wrote or removed {path}"
        return None

    def _add_package(self, use: str, relative: str) -> None:
        first, _, inner = relative.partition("/")
        if inner == "entry_points.txt" and self._by_group:
            return
        # Dynamo resolves the paths of the packages that it has found, and does not import them.
        is_found = first in self._asked_for and inner in ("", "__init__.py")
        if use != "statted" or not is_found:
            self.read.add(root_of(relative))

    def _add_environment_file(self, use: str, path: str) -> None:
        """A package may ship data beside site-packages, and no trace says which one did."""
        first, _, rest = path[len(sys.prefix) + 1 :].partition("/")
        is_script = use != "statted" and first == "bin" and not rest.startswith("python")
        if first not in _SCAFFOLDING or (is_script and path != self._case):
            self.everything = f"it read {first}/ in the environment"

    def _add_file(self, use: str, path: str) -> None:
        if path in (self._case, self._python) or "__pycache__" in path:
            return
        if not _KERNEL.match(path + "/") and not (path + "/").startswith(self._ours):
            self.files[use].add(path)


def _module_files() -> Iterator[str]:
    for module in list(sys.modules.values()):
        # Not getattr, which would wake a lazy module.
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str):
            yield file


def _libraries(settings: TraceSettings) -> list[str]:
    """Shared libraries, which native code can load without Python's knowing."""
    if not settings["maps"]:
        return []
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return re.findall("(?m) (" + re.escape(settings["site"]) + "/.*)$", maps.read())


def _native_code(modules: set[str]) -> str | None:
    for name in _NATIVE_READERS:
        if name in sys.modules:
            return f"it loaded native code ({name})"
    for path in sorted(modules):
        if path.endswith(".so") and "/lib-dynload/" not in path:
            return f"it loaded native code ({os.path.basename(path).partition('.')[0]})"
    return None
