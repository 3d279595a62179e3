"""An environment for each minor release of ONNX Runtime, in which to run steps on one file."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.envs.versions import in_range
from compatrix.errors import InputError, MachineError
from compatrix.model.axes import Range
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.model.route import Step
from compatrix.model.words import counted, listed
from compatrix.runner.context import RunContext
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions
from compatrix.runner.plan import StepCall
from compatrix.runner.preparing import prepare
from compatrix.runner.run import Runner
from compatrix.sources.lock import Artifact
from compatrix.sources.protocol import Refused, as_result
from compatrix.system import cache
from compatrix.system.threads import side_by_side

T = TypeVar("T")
_RUNTIME = "onnxruntime"
#: Older releases install beside numpy 2, and then cannot be imported.
_FIRST_WITH_NUMPY_2 = Version("1.19")


@contextlib.contextmanager
def open_runtimes(path: Path, listener: Listener) -> Iterator["Runtimes"]:
    matrix = load(None, None, Overrides(cases=[str(path)]))
    try:
        prepare(matrix.cases, listener)
    except MachineError as error:
        # Whether a file loads does not depend on its inputs.
        listener.note(str(error))
        matrix = replace(matrix, cases=(replace(matrix.cases[0], real_inputs=None),))
    runner = Runner(matrix, RunOptions(cache.folder("doctor"), reuse=False), listener)
    with runner.context() as context:
        yield Runtimes(context)


def answer_of(result: Result, kind: Any) -> Any:
    """What a step that passed has left for us."""
    assert result.handover
    data = (handovers() / result.handover / "answer.json").read_bytes()
    return msgspec.json.decode(data, type=kind)


class Runtimes:
    """A release is named by its version. The empty name is an environment with no runtime."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._resolver = context.resolver
        (self._bare,) = context.resolver.cells()
        #: Why the index cannot be used, once that has been seen.
        self._fault: MachineError | None = None

    def releases(self, specifier: str, recorded: Sequence[str]) -> list[str]:
        """The newest of each minor. Without the index, those of the recorded rows."""
        try:
            every = self._resolver.source_of(self._bare).releases(_RUNTIME)
        except MachineError as error:
            self._fault, every = error, []
        found = in_range(every, Range(specifier, "minor"), None)
        if not every:
            found = list(SpecifierSet(specifier).filter(recorded))
        if not found:
            raise InputError(f"--runtimes: no release of {_RUNTIME} is {specifier}")
        return found

    def announce(self, versions: Sequence[str], needs: Sequence[str] = ()) -> None:
        """Solve these environments, and say which of their files the cache lacks."""
        new: dict[str, Artifact] = {}

        def solve(version: str) -> None:
            with contextlib.suppress(Refused, MachineError):
                self._require_solvable(version)
                for artifact in self._resolver.lock(self._cell(version), needs).artifacts:
                    if not self._resolver.environments.manifests.get(artifact):
                        new[artifact.identity] = artifact

        self.each(versions, solve)
        if not new or self._fault:
            return
        names = []
        count = sum(artifact.name == _RUNTIME for artifact in new.values())
        if count:
            names.append(f"{counted(count, 'release')} of {_RUNTIME}")
        for artifact in sorted(new.values(), key=lambda one: -one.size):
            if artifact.name not in (_RUNTIME, *names):
                names.append(artifact.name)
        size = sum(artifact.size for artifact in new.values())
        amount = f" up to {size / 10**6:.0f} MB" if size else ""
        self._context.listener.note(f"downloading{amount}, once: {listed(names, 4)}")

    def run(
        self,
        step: Step,
        version: str,
        options: Mapping[str, Any] | None = None,
        received: Result | None = None,
    ) -> Result:
        try:
            self._require_solvable(version)
        except MachineError as error:
            return as_result(error, "solve")
        case = self._context.matrix.cases[0]
        call = StepCall(step, self._cell(version), tuple(step.needs), case, options=options or {})
        result = self._context.jobs.run_call(call, received.handover if received else None)
        if result.outcome is Outcome.ERROR and result.stage == "install":
            self._fault = MachineError(result.cause or "", result.log)
        return result

    def each(self, versions: Sequence[str], work: Callable[[str], T]) -> dict[str, T]:
        """Side by side, one for each core."""
        found = side_by_side(work, versions, self._context.options.threads)
        return dict(zip(versions, found, strict=True))

    def _require_solvable(self, version: str) -> None:
        """A dead index is not waited for again and again."""
        if self._fault and not self._resolver.locks(self._cell(version)).stored:
            raise self._fault

    def _cell(self, version: str) -> Cell:
        axes = dict(self._bare.axes)
        if version:
            axes[_RUNTIME] = version
            if Version(version) < _FIRST_WITH_NUMPY_2:
                axes["numpy"] = "1.26"
        return Cell.of(axes)
