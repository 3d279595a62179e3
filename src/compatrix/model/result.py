"""How a step, or a whole check, ended."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Dict, Mapping

from compatrix.model.outcome import FAILURES, Outcome
from compatrix_sdk.protocol import TESTS_PASSED as TESTS_PASSED
from compatrix_sdk.protocol import Trace

#: The last line of `reuse`, where only some of the steps were reused.
REST_RAN = "the other steps ran in this cell"


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    stage: str | None = None
    cause: str | None = None
    log: str = ""
    seconds: float = 0.0
    peak_memory: int | None = None
    #: Whether a process ran, here or in the cell that it is reused from.
    executed: bool = False
    metrics: Mapping[str, float] = field(default_factory=dict)
    inputs: str | None = None
    witness: str | None = None
    sketch: str | None = None
    blocked_by: str | None = None
    reused_from: str | None = None
    reuse: str | None = None
    #: What the environment needs of a machine, from the `link` route.
    needs: Mapping[str, Any] | None = None

    #: Whether a speed-up was in play, so that a failure may be the speed-up's doing.
    sped_up: bool = False
    #: Whether another cell ran a command in the same folder meanwhile.
    overlapped: bool = False
    forked: bool = False
    #: Stopped by the memory limit, or by a signal from outside.
    out_of_memory: bool = False
    #: Whether the process stopped before this item, as pytest does under -x.
    unreached: bool = False
    #: The hash of the folder that it left for the next step.
    handover: str | None = None
    #: A hash of the weights, inputs and outputs, from a reference step.
    fingerprint: str | None = None
    #: The items that it found.
    listed: tuple[str, ...] = ()
    trace: Trace | None = None
    #: Everything outside the environment that it read, with hashes. None if that is not known.
    reads: Mapping[str, str] | None = None

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS

    @property
    def ran_here(self) -> bool:
        return self.executed and not is_wholly_reused(self.reused_from, self.reuse)

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    def then(self, later: Result) -> Result:
        """This step followed by the next."""
        reads = None
        if self.reads is not None and later.reads is not None:
            reads = {**self.reads, **later.reads}
        reused_from = self.reused_from or later.reused_from
        notes = f"{self.reuse or ''}\n{later.reuse or ''}".splitlines()
        notes = [note for note in notes if note and note != REST_RAN]
        if reused_from and (self.ran_here or later.ran_here):
            notes.append(REST_RAN)
        return replace(
            later,
            log=self.log + later.log,
            seconds=self.seconds + later.seconds,
            peak_memory=max(self.peak_memory or 0, later.peak_memory or 0) or None,
            executed=self.executed or later.executed,
            metrics={**self.metrics, **later.metrics},
            inputs=later.inputs or self.inputs,
            witness=later.witness or self.witness,
            reused_from=reused_from,
            reuse="\n".join(notes) or None,
            sped_up=self.sped_up or later.sped_up,
            forked=self.forked or later.forked,
            fingerprint=later.fingerprint or self.fingerprint,
            reads=reads,
        )


def is_wholly_reused(reused_from: str | None, reuse: str | None) -> bool:
    """Whether no step ran in the cell itself."""
    return bool(reused_from) and not (reuse or "").endswith(REST_RAN)


#: A result for each item by its name, and one under WHOLE for the case itself. A case with no
#: items has only that one.
Results = Dict[str, Result]
WHOLE = ""
UNREACHED = "the process stopped before this item"
#: What comes before the first step.
NOTHING_YET = Result(Outcome.PASS, reads={})


def reported(results: Results) -> Results:
    """Those that get a row. A case whose items have rows needs one only if it did not pass."""
    if len(results) == 1 or not results[WHOLE].passed:
        return results
    return {name: result for name, result in results.items() if name != WHOLE}
