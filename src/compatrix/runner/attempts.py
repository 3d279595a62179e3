"""One attempt at a check's steps, either with every shortcut or the plain way."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from compatrix.model.cell import Cell
from compatrix.runner.environments import Environments
from compatrix.runner.probing import Prober, Shortcuts, Step, handover_folder
from compatrix.runner.result import Result
from compatrix.runner.reuse import Contents, Passes, read_digest
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Source
from compatrix.system import cache
from compatrix.system.hashing import digest

#: The packages that the runtime step is expected to use. The trace has the last word.
_RUNTIME = ("onnxruntime", "onnxruntime-gpu", "numpy")


@dataclass(frozen=True)
class Place:
    """Where a step runs."""

    cell: Cell
    source: Source
    lock: Lock


@dataclass(frozen=True)
class Way:
    #: False is the plain way: this cell, a new process, no tracing and no shared objects.
    shortcuts: bool
    memory: int
    #: Whether enough checks share the environment to pay for a fork server.
    fork: bool = False
    #: The plain way, but for the compiler's start-up probes, which no kernel's code comes from.
    probes: bool = False


class Attempts:
    def __init__(
        self, environments: Environments, passes: Passes, chosen: Mapping[str, str], context: str
    ) -> None:
        """`context` stands for the machine, the probe and the variables."""
        self.environments, self.prober = environments, Prober(chosen)
        self._passes, self._context = passes, context
        self._contents: dict[str, Contents] = {}
        self._hosts: dict[str, Place] = {}

    def contents(self, place: Place, *, install: bool = True) -> Contents | None:
        """Installs the lock only if it holds an artifact that has never been seen."""
        lock, manifests = place.lock, self.environments.manifests
        if lock.id not in self._contents:
            if install and not all(map(manifests.get, lock.artifacts)):
                self.environments.get(place.source, lock)
            known = {a.name: m for a in lock.artifacts if (m := manifests.get(a))}
            if len(known) < len(lock.artifacts):
                return None
            if len(self._contents) > 256:
                self._contents.clear()
            return self._contents.setdefault(lock.id, Contents(lock, known))
        return self._contents.get(lock.id) or self.contents(place, install=install)

    def run(self, steps: Sequence[tuple[Place, Step]], way: Way) -> Result:
        """Each step gets what the one before it handed over."""
        result = self._chain(steps, way, self._step)
        if result is None:
            # A reused step's files have gone from the cache, so it has to make them again.
            result = self._chain(steps, way, self._execute)
        return result or Result("error", cause="a step's files vanished from the cache")

    def distrust(self, steps: Sequence[tuple[Place, Step]]) -> None:
        self._passes.forget(self._key(steps[0][1]))

    def _chain(
        self,
        steps: Sequence[tuple[Place, Step]],
        way: Way,
        take: Callable[[Place, Step, Way], Result | None],
    ) -> Result | None:
        total = Result("pass")
        for place, step in steps:
            result = take(place, replace(step, received=total.handover), way)
            if result is None:
                return None
            total = total.then(replace(result, step=step.name))
            if total.outcome != "pass":
                break
        return total

    def _step(self, place: Place, step: Step, way: Way) -> Result | None:
        contents = self.contents(place) if way.shortcuts else None
        if contents is None:
            return self._execute(place, step, way)
        key = self._key(step)
        if found := self._passes.find(key, place.cell.id, contents):
            return found
        host = self._host(place, contents) if step.name == "runtime" else place
        if host.lock.id != place.lock.id:
            # An environment with the same runtime is already installed, and may be warm.
            self._execute(host, step, replace(way, fork=True))
            if found := self._passes.find(key, place.cell.id, contents):
                return found
        return self._execute(place, step, way)

    def _host(self, place: Place, contents: Contents) -> Place:
        lock = place.lock
        key = digest(lock.source, lock.platform, lock.python, contents.identities(_RUNTIME))
        return self._hosts.setdefault(key, place)

    def _execute(self, place: Place, step: Step, way: Way) -> Result | None:
        if step.received and not handover_folder(step.received).exists():
            return None
        env = self.environments.get(place.source, place.lock)
        contents = self.contents(place) if way.shortcuts or way.probes else None
        salt = digest(self._context, contents.compiler_salt()) if contents else ""
        shortcuts = Shortcuts(salt, way.shortcuts and way.fork, way.shortcuts) if contents else None
        on_gpu = step.options.get("device") == "cuda"
        with cache.locked("gpu") if on_gpu else contextlib.nullcontext():
            result = self.prober.run(env, step, way.memory, shortcuts)
        if contents and result.trace:
            result = replace(result, reads={p: read_digest(p) for p in result.trace["files"]})
            name = f"import {step.options['modules'][0]}" if step.name == "imports" else step.name
            self._passes.add(self._key(step), name, place.cell.id, contents, result)
        return result

    def _key(self, step: Step) -> str:
        case = (step.case.hash, step.case.path) if step.case else None
        return digest(self._context, step.name, case, step.options, step.received)
