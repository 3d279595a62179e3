"""Watches what a step really uses, and what it only looks for.

It sees what Python code does. Where something else may have read a file, such as native code or
another process, it says so, and the runner does not take the list for complete.
"""

from __future__ import annotations

import _posixsubprocess
import functools
import os
import posix
import re
import sys
from types import FrameType
from typing import TYPE_CHECKING, Any, Callable, Iterator

from . import quirks
from .usage import Usage, distribution_root, summarise

if TYPE_CHECKING:
    from compatrix_sdk.protocol import Trace, TraceSettings

_SPAWNS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_SPAWNS |= {"os.fork", "os.forkpty"}
#: Events after which the step may have read something that no event names.
_UNSEEN = {
    "socket.connect": "it used the network",
    "socket.sendto": "it used the network",
    "sqlite3.connect": "it opened a database",
    "ctypes.dlsym": "it called native code",
    "os.symlink": "it made a link",
    "os.link": "it made a link",
}
_CHANGES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "os.chmod"}
_WATCHED = {"open", "import", "os.listdir", "os.scandir", "os.chdir", "ctypes.dlopen"}
_WATCHED |= {*_SPAWNS, *_UNSEEN, *_CHANGES}
_FINDERS = ("<frozen importlib", "importlib/metadata", "importlib_metadata")
_HERE = os.path.dirname(__file__)
_FORK_SERVER = os.path.join(os.path.dirname(_HERE), "harness", "server.py")
_SPAWN_MACHINERY = ("subprocess.py", "/os.py", os.path.join(_HERE, "inductor_cache.py"))


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


class _Noting:
    """Like the built-in function that it stands for, it does not become a method in a class."""

    def __init__(self, original: Callable[..., Any], note: Callable[[Any, Any], None]) -> None:
        self._original, self._note = original, note
        functools.update_wrapper(self, original)

    def __call__(self, path: Any, *arguments: Any, **keywords: Any) -> Any:
        self._note(path, keywords.get("dir_fd"))
        return self._original(path, *arguments, **keywords)


class Tracer:
    """An audit hook, and a finder on sys.meta_path that finds nothing but notes each question."""

    def __init__(self, settings: TraceSettings) -> None:
        self._settings = settings
        self._site = settings["site"] + "/"
        self._usage = Usage()
        self._installed = (sys.prefix + "/", os.path.join(sys.base_prefix, "lib", "python"))
        for variable, package in quirks.WAKING_VARIABLES.items():
            if os.environ.get(variable):
                self._usage.looked.add(package)
        sys.meta_path.insert(0, self)

        # Python calls a function much sooner than a method, and it has an event for each id().
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _WATCHED:
                self._audit(event, arguments)

        sys.addaudithook(hook)
        # Before Python 3.11, pathlib keeps functions of its own.
        accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)
        for name in ("stat", "lstat", "access", "readlink", "open"):
            original = getattr(os, name)
            setattr(os, name, self._noting_path(original))
            if getattr(accessor, name, None) is original:
                setattr(accessor, name, getattr(os, name))
        self._watch_fork_exec()

    def summary(self, case: str, settings: TraceSettings | None = None) -> Trace:
        """A fork has `settings` of its own."""
        return summarise(self._usage.copy(), settings or self._settings, case)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self._usage.looked.add(name.partition(".")[0])
        # A file that appears in any of these folders could take the module's place.
        module = name.rpartition(".")[2]
        for folder in path or sys.path:
            if isinstance(folder, str) and not folder.startswith(self._installed):
                self._note(self._usage.statted, os.path.join(folder, module))
                self._note(self._usage.statted, os.path.join(folder, f"{module}.py"))

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        name = getattr(context, "name", None)
        if name:
            self._usage.looked.add(distribution_root(name))
            return iter(())
        group = self._entry_point_group()
        if group:
            self._usage.groups.add(group)
        else:
            self._usage.everything = "it listed every installed distribution"
        return iter(())

    def _entry_point_group(self) -> str | None:
        """The one group that the caller is after, if it is asking for entry points."""
        for frame in _callers():
            place = (frame.f_code.co_filename.replace(self._site, ""), frame.f_code.co_name)
            if place in quirks.PLUGIN_LOADERS:
                return str(frame.f_locals.get("group", "pytest11"))
            if frame.f_code.co_name in ("<module>", "_call_with_frames_removed"):
                # Whoever is further up has only imported the caller.
                break
            if frame.f_code.co_name == "entry_points" and frame.f_back:
                caller = frame.f_back.f_code.co_filename.replace(self._site, "")
                group: str | None = frame.f_locals.get("params", {}).get("group")
                return group or quirks.ENTRY_POINT_FILTERS.get(caller)
        return None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        usage = self._usage
        if event == "open":
            flags = arguments[2]
            if not isinstance(flags, int) or flags & os.O_ACCMODE != os.O_WRONLY:
                self._note(usage.opened, arguments[0])
            else:
                self._note(usage.changed, arguments[0])
        elif event in _CHANGES:
            self._note(usage.changed, arguments[0])
        elif event == "os.chdir":
            self._note(usage.statted, arguments[0])
        elif event == "import":
            # Only an extension module's event names its file.
            self._note(usage.modules, arguments[1])
        elif event == "ctypes.dlopen":
            self._note(usage.opened, arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            caller = next(_callers()).f_code.co_filename
            if not any(finder in caller for finder in _FINDERS):
                folder = arguments[0] or "."
                if isinstance(folder, int):
                    folder = self._folder_of(folder)
                self._note(usage.listed, folder)
        elif event in _UNSEEN:
            usage.doubt = _UNSEEN[event]
            if event in ("os.symlink", "os.link") and str(arguments[0]).startswith(self._site[:-1]):
                self._note(usage.opened, arguments[0])
        else:
            self._spawned(arguments)

    def _spawned(self, arguments: tuple[Any, ...]) -> None:
        starter = ""
        for frame in _callers():
            starter = frame.f_code.co_filename
            if not starter.endswith(_SPAWN_MACHINERY):
                break
        if starter == _FORK_SERVER:
            return
        if not any(known in starter for known in quirks.TOOL_STARTERS):
            reason = f"{os.path.basename(starter)} started another process"
            self._usage.everything = self._usage.doubt = reason
        in_site = re.escape(self._site) + r"[^\s'\"]+"
        self._usage.opened.update(re.findall(in_site, str(arguments[:2])))

    def _note(self, paths: set[str], path: Any) -> None:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return
        try:
            text = os.fsdecode(path)
            paths.add(text if text.startswith("/") else os.path.join(os.getcwd(), text))
        except (OSError, TypeError):
            self._usage.everything = self._usage.doubt = "it opened a file whose place is unknown"

    def _noting_path(self, original: Callable[..., Any]) -> Callable[..., Any]:
        """These raise no audit event, or in the case of `open` one that leaves out `dir_fd`."""
        is_open = original.__name__ == "open"

        def note(path: Any, dir_fd: int | None) -> None:
            if dir_fd is not None:
                paths = self._usage.opened if is_open else self._usage.statted
                self._note(paths, os.path.join(self._folder_of(dir_fd), os.fsdecode(path)))
            elif not is_open:
                self._note(self._usage.statted, path)

        noting = _Noting(original, note)
        for abilities in (
            os.supports_dir_fd,
            os.supports_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if original in abilities:
                abilities.add(noting)
        return noting

    def _folder_of(self, descriptor: int) -> str:
        try:
            return posix.readlink(f"/proc/self/fd/{descriptor}")
        except OSError:
            self._usage.doubt = "it opened a file whose place is unknown"
            return "/dev"

    def _watch_fork_exec(self) -> None:
        """multiprocessing and joblib start their workers with this, which raises no event."""
        original = _posixsubprocess.fork_exec

        def fork_exec(*arguments: Any) -> int:
            self._spawned(arguments)
            return original(*arguments)

        _posixsubprocess.fork_exec = fork_exec
