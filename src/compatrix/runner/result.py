"""How one attempt at a step or a check ended."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from compatrix.model.outcome import FAILURES


@dataclass(frozen=True)
class Result:
    outcome: str
    stage: str | None = None
    cause: str | None = None
    log: str = ""
    seconds: float = 0.0
    peak_memory: int | None = None
    #: Whether a process ran, here or in the cell that it is reused from.
    executed: bool = False
    forked: bool = False
    #: Stopped by the memory limit or by a signal from outside, which need not be its own doing.
    starved: bool = False
    #: The hash of the files that it left for the next step.
    handover: str | None = None
    #: What the probe saw it use.
    trace: Mapping[str, Any] | None = None
    #: Files outside the environment that it read, with their hashes.
    reads: Mapping[str, str] = field(default_factory=dict)
    reused_from: str | None = None
    reuse: str | None = None
    blocked_by: str | None = None
    #: The step in which it ended.
    step: str = ""

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    def then(self, later: "Result") -> "Result":
        """This step followed by the next."""
        return replace(
            later,
            log=self.log + later.log,
            seconds=self.seconds + later.seconds,
            peak_memory=max(self.peak_memory or 0, later.peak_memory or 0) or None,
            executed=self.executed or later.executed,
            forked=self.forked or later.forked,
            reads={**self.reads, **later.reads},
            reused_from=self.reused_from or later.reused_from,
            reuse="\n".join(filter(None, (self.reuse, later.reuse))) or None,
        )
