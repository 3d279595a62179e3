"""The result of one check."""

import copy
import datetime
import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any

from compatrix.model.axes import FIXED
from compatrix.model.cell import Cell
from compatrix.model.keys import PLAIN, CheckKey, RowKey, Variant
from compatrix.model.origin import Origin
from compatrix.model.outcome import FAILURES, Outcome

SCHEMA = 3
#: The metric of a mismatch in which a third opinion sides against the expected outputs.
EXPECTED_OUTVOTED = "expected_outvoted"
#: In the log of an `env` row, what starts `NAME VERSION requires REQUIREMENT`.
LIFTED_PIN = "lifted pin: "

Texts = Mapping[str, str]
Names = Sequence[str]


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def case_version(case_hash: str | None) -> str:
    """The part of a `case_hash` that changes only when someone edits the case."""
    # A command's first half covers its whole folder, which `results > junit.xml` changes too.
    version = (case_hash or "").rpartition("-")[2]
    # In schema 1, a baseline row's 20 digits went on with the 20 of the baseline's lock.
    return version[:20] if len(version) == 40 else version


class Outdated(enum.StrEnum):
    """Why a stored row no longer says anything of today's matrix."""

    CASE_EDITED = "case-edited"
    CASE_REMOVED = "case-removed"
    CELL_REMOVED = "cell-removed"
    MAKER_REMOVED = "maker-removed"
    UNREADABLE = "unreadable"
    SUPERSEDED = "superseded"


#: No run will replace these rows, so tables leave them out. The others are due to run again.
GONE = (Outdated.CASE_REMOVED, Outdated.CELL_REMOVED, Outdated.MAKER_REMOVED)


@dataclass(slots=True, kw_only=True)
class Row:
    """One line of `compatrix results --format jsonl`.

    This is the only list of the fields: validation, the store and the published JSON Schema are
    all made from it, and the text beside each type is the schema's description. Inside compatrix
    rows share their mappings and lists, so replace one and never edit it.
    """

    schema: Annotated[int, "The version of this format."] = SCHEMA
    time: Annotated[str, "When the check ran."] = field(default_factory=now)
    cell: Annotated[str, "The id of the cell."]
    axes: Annotated[Texts, "The cell's value on each axis."]
    packages: Annotated[Texts, "Every package that the check had."] = field(default_factory=dict)
    patches: Annotated[Names, "The pin patches that changed the cell."] = ()
    case: Annotated[str | None, "The case, or `NAME::ITEM`; null for `env` and `link`."] = None
    options: Annotated[Mapping[str, Any], "The case's options."] = field(default_factory=dict)
    route: Annotated[str, "The route that the case took."]
    stage: Annotated[str | None, "The last stage that was reached."] = None
    outcome: Annotated[Outcome, "Only `pass` means that it ran and agreed, or for `link` links."]
    cause: Annotated[str | None, "The root cause, in one line."] = None
    known: Annotated[bool, "Whether a `known` entry covers it."] = False
    execution: Annotated[str | None, "`native`, `emulated`, `inspected`, or null for none."] = None
    reused_from: Annotated[str | None, "The cell in which it really ran."] = None
    lock: Annotated[str | None, "A hash of the exact artifacts."] = None
    case_hash: Annotated[str | None, "A hash of the case and its files."] = None
    machine: Annotated[str | None, "The platform, processor, C library and compiler."] = None
    seconds: Annotated[float, "How long it took."] = 0.0
    peak_memory: Annotated[int | None, "The most memory that it held, in bytes."] = None
    log: Annotated[str, "Its output."] = ""
    command: Annotated[str, "The command that repeats it."] = ""
    relaxed: Annotated[Names, "The packages on which declared pins were lifted."] = ()
    tightened: Annotated[Names, "Those of `patches` that lifted no declared pin."] = ()
    builds: Annotated[Texts, "Each conda package's build string."] = field(default_factory=dict)
    from_pypi: Annotated[Names, "The packages of a conda cell that came from PyPI."] = ()
    gpu: Annotated[str | None, "The GPU and its driver."] = None
    link: Annotated[str | None, "A report of this failure."] = None
    reuse: Annotated[str | None, "Why a result of another cell did or did not count."] = None
    probe: Annotated[str | None, "A hash of the code that ran the check."] = None
    made_with: Annotated[Texts | None, "The axes of the maker, if there is one."] = None
    other_packages: Annotated[Texts, "The maker's or baseline's."] = field(default_factory=dict)
    metrics: Annotated[Mapping[str, int | float], "Measurements."] = field(default_factory=dict)
    inputs: Annotated[str | None, "`given`, or `generated` where compatrix made them up."] = None
    witness: Annotated[str | None, "What the outputs were compared with."] = None
    blocked_by: Annotated[str | None, "The route or other environment that did not pass."] = None
    out_of_date: Annotated[Outdated | None, "Why it no longer counts; null if it does."] = None
    origin: Annotated[Origin | None, "The command line that made it; null for a bundle."] = None
    outcome_was: Annotated[Outcome | None, "`pass`, for a pass that is out of date."] = None
    sketch: Annotated[str | None, "Stands for its outputs, to compare cells by."] = None
    needs: Annotated[Mapping[str, Any] | None, "What `link` found that a machine must have."] = None

    @property
    def check(self) -> CheckKey:
        return CheckKey.of(self.case, self.options, self.route, self.made_with)

    @property
    def variant(self) -> Variant:
        if self.origin:
            return self.origin.variant_of(self.route)
        return PLAIN

    @property
    def key(self) -> RowKey:
        """Rows with the same key are runs of the same check in the same cell."""
        return RowKey(self.cell, self.check, self.variant)

    @property
    def failed(self) -> bool:
        return self.outcome in FAILURES

    @property
    def lifted(self) -> list[str]:
        """The patches, and the relaxed packages, without which declared pins forbid its stack."""
        loosening = [name for name in self.patches if name not in self.tightened]
        return [*loosening, *self.relaxed]

    @property
    def label(self) -> str:
        """The case with its options, as in `yolo_head[cpu,float16]`."""
        if not self.options:
            return self.case or ""
        values = []
        for name, value in self.options.items():
            values.append(value if isinstance(value, str) else f"{name}={value}")
        return f"{self.case}[{','.join(values)}]"

    @property
    def maker(self) -> str:
        """`made_with`, as in `torch 2.5.1`, without the fixed axes that the cell has too."""
        words = []
        for axis, value in (self.made_with or {}).items():
            if axis not in FIXED or value != self.axes.get(axis):
                words.append(f"{axis} {value}")
        return ", ".join(words)

    @property
    def title(self) -> str:
        """What tells it from the other rows of its cell."""
        title = f"{self.label} {self.route}".strip()
        if self.maker:
            return f"{title} made with {self.maker}"
        return title

    def exported(self) -> "Row":
        """As it leaves compatrix: a pass that is out of date must not be taken for a pass."""
        if self.out_of_date and self.outcome == Outcome.PASS:
            return replace(self, outcome=Outcome.NOT_RUN, outcome_was=Outcome.PASS)
        return self

    def as_dict(self) -> dict[str, Any]:
        row = self.exported()
        values = {name: getattr(row, name) for name in FIELDS}
        # Plain values, which any serialiser takes.
        for name in ("outcome", "out_of_date", "outcome_was"):
            values[name] = values[name] and str(values[name])
        values["origin"] = row.origin and row.origin.as_dict()
        return values

    def __copy__(self) -> "Row":
        """A row whose mappings and lists are its own, as the public API hands them out."""
        return replace(self, **{name: copy.copy(getattr(self, name)) for name in FIELDS})


FIELDS = tuple(f.name for f in fields(Row))


def in_order(rows: Iterable[Row], cells: Sequence[Cell]) -> list[Row]:
    """Cell by cell as they are given, and by check within each."""
    positions = {cell.id: position for position, cell in enumerate(cells)}
    return sorted(rows, key=lambda row: (positions[row.cell], row.check))
