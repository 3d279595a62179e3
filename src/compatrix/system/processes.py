"""The one place that starts processes, limits them, logs them and makes sure that they end."""

import contextlib
import functools
import itertools
import logging
import os
import secrets
import selectors
import shlex
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import psutil

from compatrix.errors import MachineError
from compatrix.system import janitor
from compatrix.system.limits import Finished, Limits
from compatrix.system.output import Output
from compatrix.system.redact import without_credentials
from compatrix.system.threads import stopping

# Its first call is not thread-safe before Python 3.12, and finding uv makes it in every thread.
sysconfig.get_config_vars()

_log = logging.getLogger(__name__)
_TICK = 0.2
#: A longer gap between two samples is time for which compatrix was suspended. The process could
#: not write its output then, so the gap does not count against it.
_LONGEST_GAP = 1.0
_numbers = itertools.count()
_janitor: list[subprocess.Popen[bytes]] = []
_janitor_lock = threading.Lock()


def pause(seconds: float) -> None:
    """Sleep, unless the run is being stopped."""
    if stopping.wait(seconds):
        raise KeyboardInterrupt


def new_mark() -> str:
    """A value for janitor.MARKER that one process and its descendants carry."""
    with _janitor_lock:
        if not _janitor:
            _janitor.append(
                subprocess.Popen(
                    [sys.executable, "-P", janitor.__file__, _token()],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    start_new_session=True,
                )
            )
        return f"{_token()}:{next(_numbers)}:"


@functools.cache
def _token() -> str:
    """Starts every mark of this process."""
    return secrets.token_hex(8)


def _tell_janitor(number: int) -> None:
    pipe = _janitor[0].stdin
    assert pipe is not None
    with contextlib.suppress(OSError):
        os.write(pipe.fileno(), b"%d\n" % number)


def start(
    argv: Sequence[str | Path],
    env: Mapping[str, str] | None,
    cwd: Path | None,
    mark: str,
    *,
    keep: Sequence[int] = (),
    output: int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """Start a marked process in a session of its own, with no input."""
    pause(0)
    _log.debug("running %s", without_credentials(shlex.join(map(str, argv))))
    try:
        return subprocess.Popen(
            [str(part) for part in argv],
            env={**(os.environ if env is None else env), janitor.MARKER: mark},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=keep,
            start_new_session=True,
        )
    except OSError as error:
        raise MachineError(f"cannot start {argv[0]}: {error.strerror}") from None


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    limits: Limits | None = None,
) -> Finished:
    """Run a program to its end. Nothing that it started outlives it."""
    mark, older = new_mark(), set(psutil.pids())
    with start(argv, env, cwd, mark) as process:
        assert process.stdout is not None
        try:
            return supervise(process.pid, process.stdout.fileno(), process.poll, limits or Limits())
        finally:
            janitor.kill_marked(mark, spare=older)


def supervise(pid: int, pipe: int, poll: Callable[[], int | None], limits: Limits) -> Finished:
    """Log a session leader's output until it ends or passes a limit, then kill its family."""
    began = time.monotonic()
    output, family = Output(limits.watch, limits.tail_bytes), _Family(pid)
    exceeded: Literal["time", "memory"] | None = None
    sample_at, nap = began + _TICK / 4, 0.001
    os.set_blocking(pipe, False)
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while (code := poll()) is None:
                pause(0)
                if selector.select(_TICK / 4) and not _read(pipe, output):
                    # The output is closed, so the end is probably near.
                    pause(nap)
                    nap = min(nap * 2, _TICK)
                now = time.monotonic()
                if now < sample_at:
                    continue
                began += max(0.0, now - sample_at - _LONGEST_GAP)
                sample_at = now + _TICK
                family.sample()
                if limits.memory and family.peak > limits.memory:
                    exceeded = "memory"
                elif limits.seconds and now - began > limits.seconds:
                    exceeded = "time"
                if exceeded:
                    code = -signal.SIGKILL
                    break
    finally:
        family.kill()
    # Bounded, because a process that escaped may still be writing.
    for _ in range(32):
        if not _read(pipe, output):
            break
    seconds = time.monotonic() - began
    return Finished(code, output.text(), seconds, family.peak, exceeded, output.found())


def _read(pipe: int, output: Output) -> bool:
    try:
        data = os.read(pipe, 2**20)
    except BlockingIOError:
        return False
    output.add(data)
    return bool(data)


class _Family:
    """A process and every descendant that it has been seen to have."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._members: set[psutil.Process] = set()
        self._seen: set[int] = set()
        self.peak = 0
        _tell_janitor(pid)

    def sample(self) -> None:
        pids = set(psutil.pids())
        # Finding descendants reads every process on the machine, so it waits for a sign of one.
        if not self._seen or any(map(self._is_child_of_member, pids - self._seen)):
            with contextlib.suppress(psutil.Error):
                leader = psutil.Process(self._pid)
                self._members.update([leader, *leader.children(recursive=True)])
        self._seen = pids
        resident = 0
        for member in list(self._members):
            try:
                resident += member.memory_info().rss
            except psutil.Error:
                self._members.discard(member)
        self.peak = max(self.peak, resident)

    def _is_child_of_member(self, pid: int) -> bool:
        try:
            return psutil.Process(pid).parent() in self._members
        except psutil.Error:
            return False

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        for member in self._members:
            with contextlib.suppress(psutil.Error):
                member.kill()
        _tell_janitor(-self._pid)
