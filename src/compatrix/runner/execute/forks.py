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
from typing import NamedTuple

import psutil

from compatrix.system import cache, janitor, processes
from compatrix_sdk.protocol import JobFile

_WARM_UP_SECONDS = 180
_MAX_IDLE = 8

#: An environment's name, and a step's file.
ServerKey = tuple[str, Path]


class Startup(NamedTuple):
    argv: Sequence[str | Path]
    variables: Mapping[str, str]
    job: JobFile


class ServerBroken(Exception):
    """The server could not start, or died. A new process will do instead."""


class Server:
    """A probe that has imported one step, and forks for each job."""

    def __init__(self, startup: Callable[[Path], Startup]) -> None:
        self._stack = contextlib.ExitStack()
        self._buffer = b""
        self._mark, self._older = processes.new_mark(), set(psutil.pids())
        try:
            self.scratch = self._stack.enter_context(cache.scratch())
            argv, variables, job = startup(self.scratch)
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
                raise ServerBroken from None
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
                raise ServerBroken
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
                raise ServerBroken
        return number


class Servers:
    """Idle servers, by lock and step. One thread uses a server at a time."""

    def __init__(self) -> None:
        self._idle: list[tuple[ServerKey, Server]] = []
        self._broken: set[ServerKey] = set()
        self._mutex = threading.Lock()

    @contextlib.contextmanager
    def borrow(self, key: ServerKey, startup: Callable[[Path], Startup]) -> Iterator[Server]:
        if key in self._broken:
            raise ServerBroken
        try:
            server = self._take(key) or Server(startup)
        except ServerBroken:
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

    def close(self, keys: Collection[ServerKey] | None = None) -> None:
        """End the idle servers with these keys, or all."""
        with self._mutex:
            ending = [entry for entry in self._idle if keys is None or entry[0] in keys]
            self._idle = [entry for entry in self._idle if entry not in ending]
        for _, server in ending:
            server.close()

    def _take(self, key: ServerKey) -> Server | None:
        with self._mutex:
            for position, (its_key, server) in enumerate(self._idle):
                if its_key == key:
                    del self._idle[position]
                    return server
        return None
