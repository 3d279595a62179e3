"""What a worker of a cluster does: offer itself, and run one cell with the one runner."""

import os
import pickle
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from compatrix import __version__
from compatrix.envs.locks import LockFile
from compatrix.envs.resolver import Resolver
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.route import Route
from compatrix.model.row import Row
from compatrix.remote import payload
from compatrix.results.store import Reads, Store
from compatrix.routes import registry
from compatrix.routes.made_graph import on_made_graph
from compatrix.runner.execute.probing import code_digest
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions
from compatrix.runner.run import Runner
from compatrix.system import cache, machine
from compatrix.system.hashing import digest
from compatrix.system.urls import known_logins, learn_logins


@dataclass(frozen=True)
class CellRequest:
    """One cell's work, with all that the client knows of it."""

    run: str
    payload_hash: str
    matrix: Matrix
    options: RunOptions
    cell: Cell
    checks: Sequence[Check]
    #: By cell: its own, and its baseline's and makers'. What they lack, the worker solves.
    locks: Mapping[str, LockFile]
    #: The worker judges whether these still count.
    stored: Sequence[tuple[Row, Reads]]
    #: What the matrix's URLs go without. It stays in the worker's memory.
    logins: tuple[dict[str, str], dict[str, str]] = field(default_factory=known_logins, repr=False)


@dataclass(frozen=True)
class CheckRows:
    rows: Sequence[Row]
    new: bool
    reads: Reads


@dataclass(frozen=True)
class Offer:
    """What a worker can do."""

    version: str
    platform: str
    gpu: bool

    @property
    def resources(self) -> dict[str, int]:
        """As Dask's resources. There is one of each, as a runner uses all of a machine."""
        names = [f"compatrix-{self.version}-{self.platform}"]
        if self.gpu:
            names.append("compatrix-gpu")
        return dict.fromkeys(names, 1)


def version(routes: Sequence[str]) -> str:
    """Equal on two machines only if they would run the same code along these routes."""
    steps = []
    for route in registry.all_routes():
        if route.name in routes:
            steps += [(route.name, code_digest(step.file.parent)) for step in route.steps]
    return f"{__version__}+{digest(code_digest(None), steps)[:6]}"


async def offer(routes: Sequence[str], dask_worker: Any) -> Offer:
    """Runs on a worker, and makes it one on which Dask may place cells."""
    own = Offer(version(routes), machine.subdir(), bool(machine.gpu()))
    new = {}
    for name, count in own.resources.items():
        if name not in dask_worker.state.total_resources:
            new[name] = count
    if new:
        await dask_worker.set_resources(**new)
    return own


def work(pickled: bytes, files: bytes) -> bytes:
    """Bytes in and out, which Dask does not search for work of its own."""
    import distributed

    request: CellRequest = pickle.loads(pickled)
    learn_logins(*request.logins)
    worker = distributed.get_worker()
    worker.log_event(request.run, (request.cell.id, worker.address))
    options = replace(request.options, jobs=request.options.jobs or worker.state.nthreads)
    folder = _unpacked(request, files)
    matrix = payload.moved_matrix(request.matrix, folder)
    locks = {cell: _moved(file, request.matrix, folder) for cell, file in request.locks.items()}
    checks = [_local(check, folder) for check in request.checks]
    collector = _RowCollector()
    # The store lasts for the whole run, so that a worker's later cells reuse its passes.
    with Store(_out(request.run)) as store:
        store.restore(request.stored)
        resolver = Resolver(matrix, _out(request.run), presolved=locks)
        Runner(matrix, options, collector, resolver).run([request.cell], checks)
        reads = {row.key: its for row, its in store.of_cell(request.cell.id)}
    ended = []
    for rows, new in collector.checks:
        at_home = [_without_folder(row, folder) for row in rows]
        ended.append(CheckRows(at_home, new, reads.get(rows[0].key)))
    return pickle.dumps(ended)


def forget(run: str) -> None:
    shutil.rmtree(_out(run), ignore_errors=True)


def _out(run: str) -> Path:
    return cache.folder("cluster") / f"{run}-{os.getpid()}"


class _RowCollector(Listener):
    def __init__(self) -> None:
        self.checks: list[tuple[Sequence[Row], bool]] = []

    def ended(self, rows: Sequence[Row], new: bool) -> None:
        self.checks.append((rows, new))


def _unpacked(request: CellRequest, files: bytes) -> Path:
    folder = cache.folder("cluster") / request.payload_hash
    with cache.locked(f"cluster-{folder.name}"), cache.in_use(), cache.scratch() as scratch:
        if not folder.exists():
            payload.unpack(files, scratch / "files")
            payload.moved(request.matrix.root, scratch / "files").mkdir(parents=True, exist_ok=True)
            (scratch / "files").rename(folder)
    return folder


def _local(check: Check, folder: Path) -> Check:
    """The check with this machine's copies of its case and its steps."""
    routes: dict[str, Route] = {route.name: route for route in registry.of_kind(check.case.kind)}
    route = routes[check.route.name]
    return replace(
        check,
        case=payload.moved_case(check.case, folder),
        route=on_made_graph(route) if check.maker and route.kind == "graph" else route,
        reference=routes[check.reference.name] if check.reference else None,
    )


def _moved(file: LockFile, matrix: Matrix, folder: Path) -> LockFile:
    text = msgspec.json.encode(file).decode()
    for path in payload.local_paths(matrix):
        text = text.replace(f'"{path.as_uri()}', f'"{payload.moved(path, folder).as_uri()}')
    return msgspec.json.decode(text, type=LockFile)


def _without_folder(row: Row, folder: Path) -> Row:
    cause = row.cause and row.cause.replace(str(folder), "")
    return replace(row, cause=cause, log=row.log.replace(str(folder), ""))
