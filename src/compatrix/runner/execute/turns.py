"""Whether a command runs beside other cells' commands, and in which folder.

Each runs in a view of its own, under a guard. Only one at a time may reach outside its view, and
the guard ends any other before it does. From then on, that command's cells take turns. One that
could tell a view from the folder is ended too, and takes its turns in the folder itself, for as
long as it leaves that as it was.
"""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.model.case import Case
from compatrix.model.outcome import Outcome
from compatrix.model.result import Results
from compatrix.runner.execute import views
from compatrix.runner.execute.probing import without_paths
from compatrix.system import cache
from compatrix.system.hashing import digest
from compatrix_sdk.protocol import GuardSettings, ViewSettings

_log = logging.getLogger(__name__)
#: The commands that begin with the cell's own Python, which is all that the guard can watch.
_PYTHONS = ("python", "python3", "pytest", "py.test", "coverage")

#: Runs the command in a view, or for None in the user's own folder.
Run = Callable[[ViewSettings | None], Results]


@dataclass
class _Command:
    """What its runs have shown of it."""

    name: str
    folder: views.Folder
    reaches_outside: bool = False
    #: Whether it may notice a view, or cannot be watched in one.
    needs_the_folder: bool = False


#: By folder, name and hash. They outlast a run, as a search makes many.
_commands: dict[tuple[Path, str, str], _Command] = {}
#: By the folder's lock, each thread that runs a command there, with its company.
_running: dict[str, dict[int, set[int]]] = {}


class Turns:
    def __init__(self, env_vars: Mapping[str, str], *, has_views: bool) -> None:
        self._env_vars = env_vars
        self._has_views = has_views

    def run(self, case: Case, run: Run, *, alone: bool) -> Results:
        if case.header.parallel:
            return run(None)
        lock, results = f"folder-{digest(case.path)}", None
        names_it = any(str(case.path) in text for text in (*case.argv, *self._env_vars.values()))
        if case.header.parallel is False or names_it:
            with cache.locked(lock):
                return run(None)

        unseen = _Command(case.name, views.Folder(case.path))
        command = _commands.setdefault((case.path, case.name, case.hash), unseen)
        is_watched = self._has_views and case.argv[0] in _PYTHONS
        claim = cache.folder("tmp") / f"{lock}.claim"
        if is_watched and not (alone or command.needs_the_folder or command.reaches_outside):
            with cache.locked(lock, shared=True), _company(lock) as others:
                results = _under_guard(command, run, claim, alone=False)
            if results is not None:
                for name, result in results.items():
                    results[name] = replace(result, sped_up=True, overlapped=bool(others))
                return results
        with cache.locked(lock):
            # A run that was killed may have left it.
            claim.unlink(missing_ok=True)
            if is_watched and not command.needs_the_folder:
                results = _under_guard(command, run, claim, alone=True)
            return results or _unwatched(command, run)


@contextlib.contextmanager
def _company(lock: str) -> Iterator[set[int]]:
    """The other threads that run a command in this folder at some time meanwhile."""
    own, running = threading.get_ident(), _running.setdefault(lock, {})
    others = running[own] = set()
    for thread, theirs in list(running.items()):
        if thread != own:
            others.add(thread)
            theirs.add(own)
    try:
        yield others
    finally:
        del running[own]


def _under_guard(command: _Command, run: Run, claim: Path, *, alone: bool) -> Results | None:
    """None if it has to run again."""
    folder = command.folder
    with folder.view() as root:
        if root is None:
            _log.info("%s: its folder cannot be copied, so cells take turns", command.name)
            command.needs_the_folder = True
            return None
        guard = GuardSettings(
            top=str(views.inside(root, folder.top)),
            claim=str(claim),
            outside_note=f"{root}/.compatrix-outside",
            folder_note=f"{root}/.compatrix-folder",
            ended_note=f"{root}/.compatrix-ended",
        )
        results = _in_view(folder, root, run, guard)
        if _is_noted(command, Path(guard["outside_note"])):
            command.reaches_outside = True
        if _is_noted(command, Path(guard["folder_note"])):
            command.needs_the_folder = True
        # The guard links the claim to the root that has it.
        has_claim = claim.resolve() == root
        if has_claim:
            claim.unlink()
    for result in results.values():
        # An error that names the folder may come of its being a copy.
        if result.failed and str(folder.path) in (result.cause or ""):
            command.needs_the_folder = True
    if command.needs_the_folder:
        return None
    is_disturbed = claim.is_symlink() or command.reaches_outside
    return results if alone or has_claim or not is_disturbed else None


def _is_noted(command: _Command, note: Path) -> bool:
    if not note.exists():
        return False
    _log.info("%s %s, so cells take turns", command.name, note.read_text(errors="replace"))
    return True


def _unwatched(command: _Command, run: Run) -> Results:
    """In the folder itself; but once a cell has left something there, in a copy without that."""
    folder = command.folder
    if not folder.is_changed:
        with folder.turn():
            return run(None)
    _log.info("%s has changed its folder, so it runs in a copy from before", command.name)
    with folder.view() as root:
        if root is None:
            return run(None)
        results = _in_view(folder, root, run)
    if not _faults(results):
        return results
    # What goes well only in the folder needs either the leftovers, or the folder itself.
    in_folder = run(None)
    recovered = _faults(results) - _faults(in_folder)
    if recovered:
        with folder.view(with_changes=True) as root:
            if root is None or recovered & _faults(_in_view(folder, root, run)):
                return in_folder
    return results


def _faults(results: Results) -> set[str]:
    fine = (Outcome.PASS, Outcome.NOT_RUN)
    return {name for name, result in results.items() if result.outcome not in fine}


def _in_view(
    folder: views.Folder, root: Path, run: Run, guard: GuardSettings | None = None
) -> Results:
    view = ViewSettings(root=str(root), folder=str(views.inside(root, folder.path)), guard=guard)
    return without_paths(run(view), {str(root): ""})
