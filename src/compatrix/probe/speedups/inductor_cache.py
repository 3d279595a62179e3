"""Inductor's compiled C++, shared between environments.

Only the compiler's output is shared, keyed by its source, flags and torch's own files. Inductor's
graph cache never is: its key leaves out sympy, so it would hide the bugs that we look for.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
from typing import Any, Iterator

from compatrix_sdk.protocol import CompilerCacheSettings

_run, _check_call = subprocess.run, subprocess.check_call
_PREFIX_HEADER = re.compile(r'(?m)\A\s*#include (<torch/csrc/inductor/cpp_prefix\.h>|"/.*\.h")$')
_LINKING = ("-l", "-L", "-Wl,", "-shared")


def share(settings: CompilerCacheSettings) -> None:
    cache = _Cache(settings)

    def run(*positional: Any, **keywords: Any) -> Any:
        argv: Any = positional[0] if positional else keywords.get("args")
        if _is_inductors(argv) and "++" in os.path.basename(argv[0]) and "-o" in argv[:-1]:
            with contextlib.suppress(OSError):
                if cache.produce(list(argv), keywords.get("cwd")):
                    return subprocess.CompletedProcess(argv, 0, b"", b"")
        if _is_inductors(argv) and _loads_in_a_fork(argv):
            return subprocess.CompletedProcess(argv, 0, b"", b"")
        return _run(*positional, **keywords)

    def check_call(*positional: Any, **keywords: Any) -> int:
        argv: Any = positional[0] if positional else None
        if _is_inductors(argv) and _loads_in_a_fork(argv):
            return 0
        return _check_call(*positional, **keywords)

    subprocess.run, subprocess.check_call = run, check_call


def _is_inductors(argv: Any) -> bool:
    frame = sys._getframe(2)
    if frame.f_code.co_filename == subprocess.__file__ and frame.f_back:
        frame = frame.f_back
    return (
        "/torch/_inductor/" in frame.f_code.co_filename
        and isinstance(argv, list)
        and len(argv) > 2
        and all(isinstance(word, str) for word in argv)
    )


def _loads_in_a_fork(argv: list[str]) -> bool:
    """Inductor tests each instruction set in a new Python. A fork has torch loaded already."""
    library = re.search(r'cdll\.LoadLibrary\("(.*)"\)', argv[2])
    if sys.platform != "linux" or argv[:2] != [sys.executable, "-c"] or not library:
        return False
    pid = os.fork()
    if pid == 0:
        try:
            ctypes.CDLL(library.group(1))
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(pid, 0)[1] == 0


class _Cache:
    def __init__(self, settings: CompilerCacheSettings) -> None:
        self._folder = settings["folder"]
        self._salt = settings["salt"]
        self._site = settings["site"]
        self._scratch = settings["scratch"]
        self._kernels = settings["kernels"]

    def produce(self, argv: list[str], cwd: Any) -> bool:
        """Leave what the command would. False hands it back to Inductor, errors and all."""
        output = _take(argv, "-o")
        if not output.startswith(self._scratch):
            return False
        if not self._kernels:
            sources = [word for word in argv if word.endswith(".cpp")]
            if not sources or "__avx_chk_kernel" not in _read(sources[0]):
                return False
        # Inductor's precompiled header is tied to one environment's paths; ours replaces it.
        if "-E" in argv and output.endswith("header.i"):
            open(output, "w").close()
            return True
        if "c++-header" in argv and "/precompiled_headers/" in output:
            return True
        sources = [word for word in argv if word.endswith(".cpp")]
        foreign = re.compile(re.escape(self._site) + "/(?!torch/)")
        if len(sources) != 1 or "-shared" not in argv or any(map(foreign.search, argv)):
            return False
        position = argv.index(sources[0])
        text = _read(argv.pop(position))
        forced = _read(_take(argv, "-include")) if "-include" in argv else ""
        text = text if forced.strip() in text else forced + text
        if any(word.endswith((".o", ".a", ".so")) for word in argv):
            return False
        kept = os.path.join(self._folder, self._key(argv, text) + ".so")
        with _locked(kept):
            if not os.path.exists(kept):
                draft = os.path.join(self._folder, f"draft-{os.getpid()}.so")
                source = output + ".shared.cpp"
                header, text = self._precompiled(argv, text, cwd)
                with open(source, "w", encoding="utf-8") as stream:
                    stream.write(text)
                argv[position:position] = [*header, source]
                if _run([*argv, "-o", draft], cwd=cwd, capture_output=True).returncode:
                    return False
                os.replace(draft, kept)
        shutil.copy(kept, output)
        return True

    def _precompiled(self, argv: list[str], text: str, cwd: Any) -> tuple[list[str], str]:
        """Flags that load the kernel's first header ready-made, and the source without it."""
        match = _PREFIX_HEADER.match(text)
        if not match or sys.platform != "linux":
            return [], text
        flags = [word for word in argv if not word.startswith(_LINKING)]
        header = os.path.join(self._folder, self._key(flags, match.group(1)) + ".h")
        with _locked(header):
            if not os.path.exists(header + ".gch"):
                with open(header, "w", encoding="utf-8") as stream:
                    stream.write(f"#include {match.group(1)}\n")
                command = [*flags, "-x", "c++-header", header, "-o", header + ".draft"]
                if _run(command, cwd=cwd, capture_output=True).returncode:
                    return [], text
                os.replace(header + ".draft", header + ".gch")
        return ["-include", header], text[match.end() :]

    def _key(self, argv: list[str], text: str) -> str:
        # A run path is written into the library, so it keeps naming its own environment.
        words = [word if "rpath" in word else word.replace(sys.prefix, "") for word in argv]
        whole = "\0".join([self._salt, *words, text]).replace(self._scratch, "")
        return hashlib.sha256(whole.encode(errors="replace")).hexdigest()[:32]


def _take(argv: list[str], flag: str) -> str:
    """Remove a flag and its value, and return the value."""
    position = argv.index(flag)
    value = argv[position + 1]
    del argv[position : position + 2]
    return value


def _read(path: str) -> str:
    with open(path, encoding="utf-8") as stream:
        return stream.read()


@contextlib.contextmanager
def _locked(path: str) -> Iterator[None]:
    with open(path + ".lock", "w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
