"""Bytecode shared between environments, keyed by the source's content so it is never stale."""

from __future__ import annotations

import _imp
import _io
import _thread
import _warnings
import contextlib
import marshal
import os
import posix
import sys
from hashlib import sha1
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source
from typing import Any, Callable


def share(folder: str) -> str:
    """Returns the folder in that one which is for this Python."""
    folder = os.path.join(folder, f"{MAGIC_NUMBER.hex()}-O{sys.flags.optimize}")
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    original = SourceFileLoader.get_code
    standard, installed = os.path.dirname(os.__file__) + os.sep, sys.prefix + os.sep

    def get_code(self: Any, fullname: str) -> Any:
        path = self.get_filename(fullname)
        is_standard = path.startswith(standard) and "site-packages" not in path
        may_have_own = is_standard or path.startswith(installed)
        has_own = may_have_own and posix.access(cache_from_source(path), os.R_OK)
        if (has_own and is_standard) or type(self) is not SourceFileLoader:
            return original(self, fullname)
        source = self.get_data(path)
        if has_own:
            # Its installer has compiled it, so the user sees none of the compiler's warnings.
            return compiled(folder, source + b"\0", path, lambda: original(self, fullname))
        return compiled(folder, source, path, lambda: self.source_to_code(source, path))

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign]
    return folder


class _Listener:
    """Stands for the pattern in a warnings filter. It matches nothing, and so changes nothing."""

    def __init__(self) -> None:
        self.has_heard = False
        self._thread = _thread.get_ident()

    def match(self, _: str) -> bool:
        self.has_heard = self.has_heard or _thread.get_ident() == self._thread
        return False


def compiled(folder: str, content: bytes, path: str, compile_it: Callable[[], Any]) -> Any:
    """Like importlib, it uses `_io` and `posix`, as a test may mock `open` and `os`."""
    cached = f"{folder}/{sha1(content).hexdigest()}"
    with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
        with _io.FileIO(cached) as stream:
            code = marshal.loads(stream.read())
        _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
        return code
    listener = _Listener()
    filters = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
    own: Any = ("ignore", listener, Warning, None, 0)
    filters.insert(0, own)
    try:
        code = compile_it()
    finally:
        with contextlib.suppress(ValueError):
            filters.remove(own)
    # The next process has to be warned too, as its filters may make an error of that.
    if listener.has_heard:
        return code
    draft = f"{cached}.{posix.getpid()}"
    with contextlib.suppress(OSError):
        with _io.open(draft, "wb") as writer:
            writer.write(marshal.dumps(code))
        posix.replace(draft, cached)
    return code
