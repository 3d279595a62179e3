"""The runner's side of the probe's fork servers.

A base server has imported what several steps begin with, such as torch. A step's server has
imported one step and warmed it. It is a fork of the base, if the step has one.
"""

import contextlib
import json
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from compatrix.system import cache, janitor, processes
from compatrix.system.limits import Finished, Limits
from compatrix.system.output import TAIL_BYTES
from compatrix_sdk.protocol import JobFile

_WARM_UP_SECONDS = 180
_ANSWER_SECONDS = 30
_MAX_IDLE = 8


class ServerKey(NamedTuple):
    prefix: Path
    hides_gpu: bool
    preloads: tuple[str, ...]
    #: The step's file. None for a base.
    step: Path | None


class Startup(NamedTuple):
    argv: Sequence[str | Path]
    variables: Mapping[str, str]
    job: JobFile


#: How to start a server, given its scratch folder.
Starter = Callable[[ServerKey, Path], Startup]


class ServerBroken(Exception):
    """The server could not start, or died. A new process will do instead."""


class Server:
    """A probe that forks for each job. Its `base` serves no one else until it has ended."""

    def __init__(self, key: ServerKey, starter: Starter, base: "Server | None") -> None:
        self.key, self.base = key, base
        self.is_closed = False
        self._stack = contextlib.ExitStack()
        self._buffer = b""
        self._mark: str = base._mark if base else processes.new_mark()
        try:
            self._start(starter)
            self._wait(_WARM_UP_SECONDS)
        except BaseException:
            self.close()
            raise
        #: What the preloads printed, which a new process would have in its own log.
        self._printed: str = base._printed if base else ""
        if not key.step:
            self._printed = self._log.read_bytes()[-TAIL_BYTES:].decode(errors="replace")

    def run(self, job: Path, limits: Limits) -> Finished:
        older = set(psutil.pids())
        reading, writing = os.pipe()
        try:
            try:
                pid = self._fork(job, [writing])
            finally:
                os.close(writing)
            finished = processes.supervise(pid, reading, self._poll, limits)
            if finished.exceeded:
                self._wait(_ANSWER_SECONDS)
            return replace(finished, output=self._printed + finished.output)
        finally:
            os.close(reading)
            janitor.kill_marked(self._mark, spare=older)

    def release_base(self) -> "Server | None":
        """End this server, and return its base if that can go on."""
        base = self.base
        try:
            if base:
                self._channel.close()
                base._wait(_ANSWER_SECONDS)
                self.base = None
        except ServerBroken:
            return None
        finally:
            self.close()
        return base

    def close(self) -> None:
        """End it at once, with its base."""
        self.is_closed = True
        if self.base:
            self.base.close()
        self._stack.close()

    def _start(self, starter: Starter) -> None:
        self.scratch = self._stack.enter_context(cache.scratch())
        argv, variables, job = starter(self.key, self.scratch)
        job_file, self._log = self.scratch / "job.json", self.scratch / "log"
        job_file.write_text(json.dumps(job))
        self._channel, theirs = socket.socketpair()
        self._stack.enter_context(self._channel)
        with theirs, self._log.open("wb") as log:
            if self.base:
                self.base._fork(job_file, [log.fileno(), theirs.fileno()])
                return
            older = set(psutil.pids())
            process = processes.start(
                [*argv, job_file, str(theirs.fileno())],
                variables,
                self.scratch,
                self._mark,
                keep=[theirs.fileno()],
                output=log.fileno(),
            )
        self._stack.callback(process.wait)
        self._stack.callback(janitor.kill_marked, self._mark, older)
        self._stack.callback(process.kill)

    def _fork(self, job: Path, descriptors: list[int]) -> int:
        """The child's pid. It gets a place for its output, and a channel if it is to serve."""
        try:
            socket.send_fds(self._channel, [bytes(job)], descriptors)
        except OSError:
            raise ServerBroken from None
        return self._wait(_ANSWER_SECONDS)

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
    """The servers of a run. One thread uses a server at a time."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        #: Oldest first.
        self._idle: list[Server] = []
        self._bases: list[Server] = []
        self._broken: set[ServerKey] = set()
        self._mutex = threading.Lock()

    @contextlib.contextmanager
    def borrow(self, key: ServerKey, starter: Starter) -> Iterator[Server]:
        server = self._get(key, starter)
        try:
            yield server
        except BaseException:
            server.close()
            raise
        self._put(server)

    def end_step(self, key: ServerKey) -> None:
        """End the idle servers of a step, and keep their bases for other steps."""
        while server := self._take(lambda idle: idle.key == key):
            base = server.release_base()
            if base:
                self._put(base)

    def end_bases(self, keep: int = 0) -> None:
        """End idle bases, the oldest first, until only this many are alive."""
        while self._count_bases() > keep:
            server = self._take(lambda idle: idle.key.step is None)
            if not server:
                return
            server.close()

    def close(self) -> None:
        while server := self._take(lambda idle: True):
            _end(server)

    def _get(self, key: ServerKey, starter: Starter) -> Server:
        if key in self._broken:
            raise ServerBroken
        server = self._take(lambda idle: idle.key == key)
        if server:
            return server
        base = None
        if not key.step:
            # A base holds a torch, so there are no more of them than threads.
            self.end_bases(keep=self._threads - 1)
        elif key.preloads:
            base = self._get(key._replace(step=None), starter)
        try:
            server = Server(key, starter, base)
        except ServerBroken:
            self._broken.add(key)
            raise
        if not key.step:
            with self._mutex:
                self._bases.append(server)
        return server

    def _count_bases(self) -> int:
        with self._mutex:
            self._bases = [base for base in self._bases if not base.is_closed]
            return len(self._bases)

    def _take(self, is_wanted: Callable[[Server], bool]) -> Server | None:
        with self._mutex:
            for server in self._idle:
                if is_wanted(server):
                    self._idle.remove(server)
                    return server
        return None

    def _put(self, server: Server) -> None:
        with self._mutex:
            self._idle.append(server)
            surplus = self._idle[:-_MAX_IDLE]
            del self._idle[:-_MAX_IDLE]
        for old in surplus:
            _end(old)


def _end(server: Server) -> None:
    """The step's server first, so that its base collects it and its CPU time is counted."""
    base = server.release_base()
    if base:
        base.close()
