"""Waiting for py-rattler, whose results arrive on a thread that Python does not know."""

import subprocess
import sys

#: The thread wakes the loop, and is then held up as it would be on a busy machine.
PROGRAM = """
import asyncio, pathlib, sys, time
from rattler.index import index_fs
from compatrix.sources.conda.waiting import wait

wake = asyncio.SelectorEventLoop._write_to_self

def wake_and_linger(loop):
    wake(loop)
    for _ in range(100):
        time.sleep(0.003)
    print("left", flush=True)

asyncio.SelectorEventLoop._write_to_self = wake_and_linger
wait(index_fs(pathlib.Path(sys.argv[1])))
"""


def test_a_command_may_exit_as_soon_as_it_has_its_result(tmp_path):
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True, check=False
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "left\n", "")
