"""What a step really used, and what it only looked for.

Packages are named by their root: the first part of their path under site-packages.
"""

from __future__ import annotations

import os
import re
import sys
from types import FrameType
from typing import Any, Iterator

_SPAWNS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_WATCHED = frozenset(("open", "os.listdir", "os.scandir", "ctypes.dlopen", "os.forkpty", *_SPAWNS))
_FINDERS = ("<frozen importlib", "importlib/metadata", "importlib_metadata")
_SYSTEM = re.compile(r"/(proc|sys|dev(?!/shm/)|etc|System|(usr/)?lib\d*)/")
# These start only compilers and system tools, whose arguments name the packages that they read.
_TOOL_USERS = ("/torch/_inductor/", "/platform.py", "/ctypes/util.py", "/uuid.py")


def root_of(relative: str) -> str:
    first, _, rest = relative.partition("/")
    if first.endswith((".dist-info", ".egg-info")):
        return distribution_root(first.partition("-")[0])
    return (rest if first == "__pycache__" else first).partition(".")[0]


def distribution_root(name: str) -> str:
    return "dist:" + re.sub(r"[-_.]+", "-", name).lower()


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


class Trace:
    """Also a finder on sys.meta_path that finds nothing, and notes what it was asked for."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._site: str = settings["site"] + "/"
        standard = os.path.join(sys.base_prefix, "lib")
        self._ours = (*settings["ours"], os.path.dirname(__file__), sys.prefix, standard)
        self._maps: bool = settings["maps"]
        self._opened: set[str] = set()
        self._statted: set[str] = set()
        self._listed: set[str] = set()
        self._looked: set[str] = set()
        if os.environ.get("COLOREDLOGS_AUTO_INSTALL"):
            self._looked.add("coloredlogs")
        self._groups: set[str] = set()
        #: Why the step may have used anything at all.
        self._everything: str | None = None
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)
        self._watch_stat()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self._looked.add(name.partition(".")[0])

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        name = getattr(context, "name", None)
        if name:
            self._looked.add(distribution_root(name))
            return iter(())
        asking = [f for f in _callers() if f.f_code.co_name == "entry_points"]
        group = asking[0].f_locals.get("params", {}).get("group") if asking else None
        caller = asking[0].f_back if asking else None
        # Triton, which dynamo imports, asks for all entry points and then selects its own.
        if caller and caller.f_code.co_filename == self._site + "triton/backends/__init__.py":
            group = group or "triton.backends"
        if group:
            self._groups.add(group)
        else:
            self._everything = "it listed every installed distribution"
        return iter(())

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _WATCHED:
            return
        if event == "open":
            if not isinstance(arguments[2], int) or arguments[2] & os.O_ACCMODE != os.O_WRONLY:
                self._note(self._opened, arguments[0])
        elif event == "ctypes.dlopen":
            self._note(self._opened, arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            caller = next(_callers()).f_code.co_filename
            if not any(finder in caller for finder in _FINDERS):
                self._note(self._listed, arguments[0])
        else:
            self._spawned(arguments)

    def _spawned(self, arguments: tuple[Any, ...]) -> None:
        machinery = (
            "subprocess.py",
            "/os.py",
            os.path.join(os.path.dirname(__file__), "objects.py"),
        )
        files = (frame.f_code.co_filename for frame in _callers())
        starter = next((file for file in files if not file.endswith(machinery)), "")
        if starter == os.path.join(os.path.dirname(__file__), "server.py"):
            return
        if not any(user in starter for user in _TOOL_USERS):
            self._everything = f"{os.path.basename(starter)} started another process"
        for path in re.findall(re.escape(self._site) + r"[^\s'\"]+", str(arguments[:2])):
            self._opened.add(path)

    def _note(self, paths: set[str], path: Any) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            try:
                text = os.fsdecode(path)
                paths.add(text if text.startswith("/") else os.path.abspath(text))
            except (OSError, TypeError):
                self._everything = "it opened a file whose place is unknown"

    def _watch_stat(self) -> None:
        """os.path.exists raises no audit event."""
        original = os.stat

        def stat(path: Any, *arguments: Any, **keywords: Any) -> os.stat_result:
            self._note(self._statted, path)
            return original(path, *arguments, **keywords)

        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            abilities.add(stat)
        os.stat = stat

    def summary(self, case: str) -> dict[str, Any]:
        opened = self._opened | set(self._loaded())
        read: set[str] = set()
        looked, files = set(self._looked), set()
        beside = os.path.dirname(case) + "/" if case else "\0"
        for paths, kind in ((opened, "open"), (self._statted, "stat"), (self._listed, "list")):
            for path in map(os.path.normpath, list(paths)):
                if kind == "list" and path + "/" == self._site:
                    self._everything = "it listed site-packages"
                elif path.startswith(self._site):
                    relative = path[len(self._site) :]
                    inner = relative.partition("/")[2]
                    if inner == "entry_points.txt" and self._groups:
                        continue
                    shallow = kind == "stat" and inner in ("", "__init__.py")
                    (looked if shallow else read).add(root_of(relative))
                elif path != case and "__pycache__" not in path and self._is_users(path, beside):
                    if kind == "list":
                        files.add(path + "/")
                    elif (kind == "open" or path.startswith(beside)) and not os.path.isdir(path):
                        files.add(path)
        return {
            "read": sorted(read),
            "looked": sorted(looked - read),
            "groups": sorted(self._groups),
            "files": sorted(files),
            "everything": self._everything,
            "libraries": self._maps,
        }

    def _is_users(self, path: str, beside: str) -> bool:
        if any((path + "/").startswith(folder + "/") for folder in self._ours):
            return False
        return path.startswith(beside) or not _SYSTEM.match(path + "/")

    def _loaded(self) -> Iterator[str]:
        """Modules and shared libraries, which native code can load without Python's knowing."""
        for module in list(sys.modules.values()):
            # Not getattr, which would wake a lazy module.
            try:
                file = object.__getattribute__(module, "__dict__").get("__file__")
            except AttributeError:
                continue
            if isinstance(file, str) and file.startswith(self._site):
                yield file
        if self._maps:
            with open("/proc/self/maps", errors="surrogateescape") as maps:
                yield from re.findall("(?m) (" + re.escape(self._site) + ".*)$", maps.read())
