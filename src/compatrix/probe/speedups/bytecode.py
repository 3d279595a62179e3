"""Bytecode shared between environments, keyed by the source's content so it is never stale."""

from __future__ import annotations

import _imp
import _io
import contextlib
import importlib.machinery
import importlib.util
import marshal
import os
import posix
import sys
from hashlib import sha1
from typing import Any, Callable


def share(folder: str) -> str:
    """Returns the folder in that one which is for this Python."""
    folder = os.path.join(folder, f"{importlib.util.MAGIC_NUMBER.hex()}-{sys.flags.optimize}")
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    loader = importlib.machinery.SourceFileLoader
    original = loader.get_code
    standard = os.path.dirname(os.__file__) + os.sep

    def get_code(self: Any, fullname: str) -> Any:
        path = self.get_filename(fullname)
        is_standard = path.startswith(standard) and "site-packages" not in path
        has_own = is_standard and posix.access(importlib.util.cache_from_source(path), os.R_OK)
        if has_own or type(self) is not loader:
            return original(self, fullname)
        source = self.get_data(path)
        return compiled(folder, source, path, lambda: self.source_to_code(source, path))

    loader.get_code = get_code  # type: ignore[method-assign]
    return folder


def compiled(folder: str, content: bytes, path: str, compile_it: Callable[[], Any]) -> Any:
    """Like importlib, it uses `_io` and `posix`, as a test may mock `open` and `os`."""
    cached = f"{folder}/{sha1(content).hexdigest()}"
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
        with _io.FileIO(cached) as stream:
            code = marshal.loads(stream.read())
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code
    code = compile_it()
    draft = f"{cached}.{posix.getpid()}"
    with contextlib.suppress(OSError):
        with _io.open(draft, "wb") as writer:
            writer.write(marshal.dumps(code))
        posix.replace(draft, cached)
    return code
