"""A cell's environment for a person to work in, apart from the cache."""

import shutil
from collections.abc import Sequence

from compatrix.envs.resolver import Resolver
from compatrix.errors import CompatrixError, InputError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.sources.protocol import Environment, Refused
from compatrix.system import cache, machine

FOLDER = "workspaces"


def workspace(resolver: Resolver, cell: Cell, checks: Sequence[Check]) -> Environment:
    """The cell's lock, with whatever these checks need. One that exists is left as it is."""
    if cell.axes["platform"] != machine.subdir():
        raise InputError(f"{cell.id} is for {cell.axes['platform']}; this is {machine.subdir()}")
    source = resolver.source_of(cell)
    try:
        with cache.in_use():
            needs = sorted({need for check in checks for need in check.needs(cell.pins)})
            lock = resolver.locks(cell).extended(needs)
            prefix = resolver.out.resolve() / FOLDER / lock.id
            with cache.locked(f"workspace-{lock.id}"):
                if not (prefix / cache.READY).exists():
                    shutil.rmtree(prefix, ignore_errors=True)
                    prefix.parent.mkdir(parents=True, exist_ok=True)
                    source.install(lock, prefix)
                    (prefix / cache.READY).touch()
    except Refused as refused:
        raise CompatrixError(f"{cell.id}: {refused.outcome}: {refused.cause}") from None
    return source.environment(lock, prefix)
