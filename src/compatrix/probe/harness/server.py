"""A process that has done the slow imports once, and forks for each job."""

from __future__ import annotations

import array
import gc
import json
import os
import socket
from typing import Callable

from compatrix_sdk.protocol import JobFile


def serve(descriptor: int, prepare: Callable[[], None]) -> tuple[JobFile, int | None]:
    """Returns only in a child: its job, and a channel if it is to be a server itself."""
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    gc.disable()
    prepare()
    # Otherwise each child's first collection would walk, and so copy, the whole heap.
    gc.freeze()
    gc.enable()
    channel.sendall(b"0\n")
    while True:
        message, extras, _, _ = channel.recvmsg(65536, socket.CMSG_SPACE(8))
        if not message:
            os._exit(0)
        descriptors = array.array("i", extras[0][2])
        pid = os.fork()
        if pid == 0:
            channel.close()
            return _as_child(message, *descriptors)
        for received in descriptors:
            os.close(received)
        channel.sendall(b"%d\n" % pid)
        status = os.waitpid(pid, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        channel.sendall(b"%d\n" % code)


def _as_child(job: bytes, output: int, channel: int | None = None) -> tuple[JobFile, int | None]:
    os.setsid()
    os.chdir(os.path.dirname(job))
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    with open(job, encoding="utf-8") as stream:
        return json.load(stream), channel
