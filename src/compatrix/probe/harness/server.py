"""A process that has imported torch once, and forks for each check."""

from __future__ import annotations

import array
import gc
import json
import os
import socket
from types import ModuleType

from compatrix_sdk.protocol import JobFile


def serve(descriptor: int, step: ModuleType) -> JobFile:
    """Returns only in a child, with the job that the child is to run."""
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    gc.disable()
    if hasattr(step, "warm"):
        step.warm()
    # Otherwise each child's first collection would walk, and so copy, the whole heap.
    gc.freeze()
    gc.enable()
    channel.sendall(b"0\n")
    while True:
        message, extras, _, _ = channel.recvmsg(65536, socket.CMSG_SPACE(4))
        if not message:
            os._exit(0)
        output = array.array("i", extras[0][2][:4])[0]
        pid = os.fork()
        if pid == 0:
            os.setsid()
            channel.close()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            with open(message, encoding="utf-8") as stream:
                job: JobFile = json.load(stream)
                return job
        os.close(output)
        channel.sendall(b"%d\n" % pid)
        status = os.waitpid(pid, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        channel.sendall(b"%d\n" % code)
