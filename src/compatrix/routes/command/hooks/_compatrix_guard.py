"""Sees that a command is about to reach outside its view, where it could meet another cell's.

The first command to do so takes the claim, and goes on. Any other is ended before it has. So is
one that is about to do what would come out otherwise in the user's own folder.
"""

from __future__ import annotations

import contextlib
import os
import posix
import re
import sys
import weakref
from typing import Any, Mapping, NoReturn, Sequence

#: For each event that changes files, the arguments that name them.
_CHANGES = {
    **dict.fromkeys(("os.mkdir", "os.remove", "os.rmdir", "shutil.rmtree"), (0,)),
    **dict.fromkeys(("os.truncate", "os.chmod", "os.chown", "os.utime", "sqlite3.connect"), (0,)),
    **dict.fromkeys(("os.link", "os.symlink"), (1,)),
    "os.rename": (0, 1),
}
_SOCKETS = ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg")
_SPAWNS = ("subprocess.Popen", "os.exec", "os.posix_spawn")
_LISTINGS = ("os.listdir", "os.scandir")
_WATCHED = {"open", "os.system", *_LISTINGS, *_CHANGES, *_SOCKETS, *_SPAWNS}
#: Programs that only describe the machine, as for `platform` and `ctypes.util`.
_HARMLESS = ("uname", "file", "ldconfig", "lscpu", "nproc", "getconf", "sysctl", "sw_vers")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
#: Python's flags that keep this module from being loaded.
_ISOLATING = re.compile(r"-[bBdiOPqsuvx]*[EIS]")
_NEEDED = ("COMPATRIX_SPEEDUPS", "PYTHONPATH")


def isolates(argv: Sequence[Any]) -> bool:
    """Whether a Python that is started with these words runs without the guard."""
    for word in map(os.fsdecode, argv[1:]):
        if word in ("-c", "-m") or word.endswith(".py"):
            break
        if _ISOLATING.match(word):
            return True
    return False


def _write(note: str, text: str) -> None:
    """`posix` is safe from a test's mocks."""
    file = posix.open(note, posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC)
    posix.write(file, text.encode(errors="replace"))
    posix.close(file)


class _NeedsTheFolder(Exception):
    pass


class Guard:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._root, self._claim = settings["root"], settings["claim"]
        self._top, self._probe = settings["top"], settings["probe"]
        self._outside_note, self._folder_note = settings["outside_note"], settings["folder_note"]
        self._ended_note = settings["ended_note"]
        own = (self._top, "/dev", "/proc", *settings["own"])
        self._own = tuple(os.path.realpath(folder) + "/" for folder in own)
        self._variables = {name: os.environ.get(name, "") for name in _NEEDED}
        #: The sockets whose port the system chose, which no other command knows.
        self._servers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._has_claim = False

    def install(self) -> None:
        # Python calls a function much sooner than a method, and it has an event for each id().
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _WATCHED:
                self._audit(event, arguments)

        sys.addaudithook(hook)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        notes = (self._outside_note, self._folder_note, self._ended_note)
        if isinstance(arguments[0], str) and arguments[0] in notes:
            return
        try:
            reason = self._reason(event, arguments)
        except _NeedsTheFolder as need:
            self.ask_for_the_folder(str(need))
        except Exception:
            # A test may have replaced any function that is called here.
            self.ask_for_the_folder("did something that could not be watched")
        if reason and not self._has_claim:
            self._reach_outside(reason)

    def ask_for_the_folder(self, reason: str) -> NoReturn:
        _write(self._folder_note, reason)
        self._end()

    def _reach_outside(self, reason: str) -> None:
        """Returns only if this command has the claim."""
        self._has_claim = True
        _write(self._outside_note, reason)
        with contextlib.suppress(OSError):
            posix.symlink(self._root, self._claim)
        with contextlib.suppress(OSError):
            if posix.readlink(self._claim) == self._root:
                return
        self._end()

    def _end(self) -> NoReturn:
        try:
            _write(self._ended_note, "")
            posix.kill(self._probe, 9)
        finally:
            posix._exit(1)

    def _reason(self, event: str, arguments: tuple[Any, ...]) -> str | None:
        """How it is about to reach outside, if it is."""
        if event == "open":
            writes = arguments[2] & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC)
            return self._of_change(arguments[0]) if writes else None
        if event in _LISTINGS:
            self._require_copied(arguments[0] or ".", "looked through")
            return None
        if event == "os.mkdir" and os.path.isdir(arguments[0]):
            return None
        if event in _CHANGES:
            reasons = [self._of_change(arguments[place]) for place in _CHANGES[event]]
            return reasons[0] or reasons[-1]
        if event in _SOCKETS:
            return self._of_socket(event, *arguments)
        if event == "os.system":
            raise _NeedsTheFolder("started a shell")
        self._require_watched(arguments[0], arguments[1], arguments[-1] or os.environ)
        return None

    def _require_copied(self, path: Any, act: str) -> None:
        """Above the copy there are only links, which a walk skips and a removal merely unlinks."""
        if isinstance(path, int):
            return
        place = os.path.abspath(os.fsdecode(path)) + "/"
        if place.startswith(self._root + "/") and not place.startswith(self._top + "/"):
            raise _NeedsTheFolder(f"{act} {place[len(self._root) :]}")

    def _of_change(self, path: Any) -> str | None:
        if isinstance(path, int):
            return None
        # SQLite takes a URI too.
        path = os.fsdecode(path).replace("file:", "", 1)
        self._require_copied(path, "changed")
        real = os.path.realpath(path)
        return None if f"{real}/".startswith(self._own) else f"changed {real}"

    def _of_socket(self, event: str, socket: Any, address: Any) -> str | None:
        if address is None:
            return None
        if not isinstance(address, tuple):
            is_abstract = os.fsdecode(address).startswith("\0")
            return "used a socket" if is_abstract else self._of_change(address)
        if event == "socket.bind" and address[1] == 0:
            self._servers.add(socket)
            return None
        for server in list(self._servers):
            is_open = server.fileno() >= 0
            if is_open and address[0] in _LOOPBACK and server.getsockname()[1] == address[1]:
                return None
        return "used a socket"

    def _require_watched(self, program: Any, argv: Any, variables: Mapping[Any, Any]) -> None:
        name = os.fsdecode(program)
        has_guard = all(value in variables.get(key, "") for key, value in self._variables.items())
        is_watched = name == sys.executable and has_guard and not isolates(argv)
        if not is_watched and os.path.basename(name) not in _HARMLESS:
            raise _NeedsTheFolder(f"started {os.path.basename(name)}")
