"""The result of one check."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from compatrix.model.keys import CheckKey, RowKey
from compatrix.model.outcome import FAILURES, Outcome

SCHEMA = 2


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@dataclass(slots=True, kw_only=True)
class Row:
    """One line of `compatrix results --format jsonl`. docs/results.md describes each field."""

    schema: int = SCHEMA
    time: str = field(default_factory=now)
    cell: str
    axes: Mapping[str, str]
    packages: Mapping[str, str] = field(default_factory=dict)
    patches: Sequence[str] = ()
    case: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    route: str
    stage: str | None = None
    outcome: Outcome
    cause: str | None = None
    known: bool = False
    execution: str | None = None
    reused_from: str | None = None
    lock: str | None = None
    case_hash: str | None = None
    machine: str | None = None
    seconds: float = 0.0
    peak_memory: int | None = None
    log: str = ""
    command: str = ""
    relaxed: Sequence[str] = ()
    tightened: Sequence[str] = ()
    builds: Mapping[str, str] = field(default_factory=dict)
    from_pypi: Sequence[str] = ()
    gpu: str | None = None
    link: str | None = None
    reuse: str | None = None
    probe: str | None = None
    made_with: Mapping[str, str] | None = None
    other_packages: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)
    inputs: str | None = None
    witness: str | None = None
    blocked_by: str | None = None

    @property
    def check(self) -> CheckKey:
        return CheckKey.of(self.case, self.options, self.route, self.made_with)

    @property
    def key(self) -> RowKey:
        """Rows with the same key are runs of the same check in the same cell."""
        return RowKey(self.cell, self.check)

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def lifted(self) -> list[str]:
        """The patches, and the relaxed packages, without which declared pins forbid its stack."""
        return [*(name for name in self.patches if name not in self.tightened), *self.relaxed]

    @property
    def label(self) -> str:
        """The case with its options, as in `yolo_head[cpu,float16]`."""
        if not self.options:
            return self.case or ""
        values = (v if isinstance(v, str) else f"{k}={v}" for k, v in self.options.items())
        return f"{self.case}[{','.join(values)}]"

    def as_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in FIELDS}
        # Plain text, which any serialiser takes.
        values["outcome"] = str(self.outcome)
        return values


FIELDS = tuple(f.name for f in fields(Row))
