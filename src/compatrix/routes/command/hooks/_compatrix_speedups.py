"""Gives each of a command's Pythons what the probe gives a step: bytecode, a guard and a trace."""

from __future__ import annotations

import atexit
import importlib
import json
import os
import sys
from importlib.machinery import PathFinder
from typing import Any

_bytecode = importlib.import_module("_compatrix_probe.speedups.bytecode")
_REWRITER = "_pytest.assertion.rewrite"


def install(settings_file: str) -> None:
    with open(settings_file, encoding="utf-8") as stream:
        settings = json.load(stream)
    sys.meta_path.insert(0, _SharedAssertions(_bytecode.share(settings["bytecode"])))
    if settings["guard"]:
        importlib.import_module("_compatrix_guard").Guard(settings["guard"]).install()
    # Only the command's own process. If it starts another, its trace says so.
    if os.environ.pop("COMPATRIX_TRACE", None):
        _trace(settings)


class _SharedAssertions:
    """Waits for the module with which pytest compiles tests and plugins, and shares its work.

    pytest would keep that by each file's path, which is another in each environment and view.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != _REWRITER:
            return None
        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                if hasattr(module, "_read_pyc") and hasattr(module, "_rewrite_test"):
                    self._share(module)

            spec.loader.exec_module = exec_module
        return spec

    def _share(self, rewriter: Any) -> None:
        read_pyc, read = rewriter._read_pyc, rewriter.__loader__.get_data
        version = read(rewriter.__file__)

        def shared(file: Any, *more: Any, **keywords: Any) -> Any:
            hook = sys._getframe(1).f_locals.get("self")
            if not isinstance(hook, rewriter.AssertionRewritingHook):
                return read_pyc(file, *more, **keywords)
            settings = hook.config.getini("enable_assertion_pass_hook")
            content = version + repr(settings).encode() + read(str(file))

            def rewrite() -> Any:
                return rewriter._rewrite_test(file, hook.config)[1]

            return _bytecode.compiled(self._folder, content, str(file), rewrite)

        rewriter._read_pyc = shared


def _trace(settings: dict[str, Any]) -> None:
    tracer = importlib.import_module("_compatrix_probe.speedups.trace").Tracer(settings["trace"])
    pid = os.getpid()

    def report() -> None:
        if os.getpid() == pid:
            line = json.dumps({"trace": tracer.summary(settings["script"])})
            with open(settings["report"], "a", encoding="utf-8") as stream:
                stream.write(line + "\n")

    atexit.register(report)
