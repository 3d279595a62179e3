"""The runner's side of the probe's fork servers."""

import contextlib
import json
import os
import select
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from compatrix.system import cache, janitor, processes

_WARM_UP_SECONDS = 180
_MAX_IDLE = 8

#: For a scratch folder: the command, its variables, and the job that sets the probe up.
Launch = Callable[[Path], tuple[Sequence[str | Path], Mapping[str, str], Mapping[str, Any]]]


class Broken(Exception):
    """The server could not start, or died. A new process will do instead."""


class Server:
    def __init__(self, launch: Launch) -> None:
        self._stack = contextlib.ExitStack()
        self._buffer = b""
        self._mark, self._older = processes.new_mark(), set(psutil.pids())
        try:
            self.scratch = self._stack.enter_context(cache.scratch())
            argv, variables, job = launch(self.scratch)
            (self.scratch / "job.json").write_text(json.dumps(job))
            self._channel, theirs = socket.socketpair()
            self._stack.enter_context(self._channel)
            with theirs:
                self._process = processes.start(
                    [*argv, self.scratch / "job.json", str(theirs.fileno())],
                    variables,
                    self.scratch,
                    self._mark,
                    keep=[theirs.fileno()],
                    output=subprocess.DEVNULL,
                )
            self._stack.callback(self._process.wait)
            self._stack.callback(janitor.kill_marked, self._mark, self._older)
            self._stack.callback(self._process.kill)
            self._wait(_WARM_UP_SECONDS)
        except BaseException:
            self.close()
            raise

    def run(self, job: Path, limits: processes.Limits) -> processes.Finished:
        older = set(psutil.pids())
        reading, writing = os.pipe()
        try:
            try:
                socket.send_fds(self._channel, [bytes(job)], [writing])
            except OSError:
                raise Broken from None
            finally:
                os.close(writing)
            finished = processes.supervise(self._wait(30), reading, self._poll, limits)
            if finished.exceeded:
                self._wait(30)
            return finished
        finally:
            os.close(reading)
            janitor.kill_marked(self._mark, spare=older)

    def close(self) -> None:
        self._stack.close()

    def _poll(self, seconds: float = 0) -> int | None:
        """The next number that the server sent, if it has sent one."""
        if b"\n" not in self._buffer and select.select([self._channel], [], [], seconds)[0]:
            try:
                data = self._channel.recv(4096)
            except OSError:
                data = b""
            if not data:
                raise Broken
            self._buffer += data
        if b"\n" not in self._buffer:
            return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        return int(line)

    def _wait(self, seconds: float) -> int:
        deadline = time.monotonic() + seconds
        while (number := self._poll(0.1)) is None:
            processes.pause(0)
            if time.monotonic() > deadline:
                raise Broken
        return number


class Servers:
    """Idle servers, by lock and step. One thread uses a server at a time."""

    def __init__(self) -> None:
        self._idle: list[tuple[tuple[str, str], Server]] = []
        self._broken: set[tuple[str, str]] = set()
        self._mutex = threading.Lock()

    @contextlib.contextmanager
    def borrow(self, key: tuple[str, str], launch: Launch) -> Iterator[Server]:
        if key in self._broken:
            raise Broken
        taken = self._take(lambda other: other == key, most=1)
        try:
            server = taken[0] if taken else Server(launch)
        except Broken:
            self._broken.add(key)
            raise
        try:
            yield server
        except BaseException:
            server.close()
            raise
        with self._mutex:
            self._idle.append((key, server))
            surplus = self._idle[:-_MAX_IDLE]
            del self._idle[:-_MAX_IDLE]
        for _, old in surplus:
            old.close()

    def close(self, keys: Collection[tuple[str, str]] | None = None) -> None:
        for server in self._take(lambda key: keys is None or key in keys):
            server.close()

    def _take(
        self, chosen: Callable[[tuple[str, str]], bool], most: int = _MAX_IDLE
    ) -> list[Server]:
        with self._mutex:
            taken = [entry for entry in self._idle if chosen(entry[0])][:most]
            self._idle = [entry for entry in self._idle if entry not in taken]
        return [server for _, server in taken]
