"""Building recipes for cells, into a local channel, without testing them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.recipes.building import Built
from compatrix.sources.conda.recipes import publish
from compatrix.sources.conda.source import CondaForge
from compatrix.sources.protocol import Refused
from compatrix.system.files import write_atomic
from compatrix.system.redact import printable


@dataclass
class Report:
    cell: str
    #: `built`, `cached`, or a row's outcome.
    outcome: str
    packages: list[str] = field(default_factory=list)
    seconds: float = 0.0
    cause: str | None = None
    log: str | None = None


def build_cells(
    source: CondaForge, cells: Sequence[Cell], out: Path, say: Callable[[str], None]
) -> Iterator[Report]:
    made: dict[str, Built] = {}
    for number, cell in enumerate(cells, 1):
        say(f"[{number}/{len(cells)}] {cell.id}")
        try:
            builds = source.build(cell)
        except (Refused, MachineError) as error:
            outcome = error.outcome if isinstance(error, Refused) else "error"
            report, log = Report(cell.id, outcome, cause=str(error)), error.log
        else:
            publish([built for built in builds if built.key not in made], out / "channel")
            report = Report(cell.id, "built" if any(b.seconds for b in builds) else "cached")
            report.seconds = round(sum(built.seconds or 0 for built in builds), 1)
            for key, file in ((built.key, file) for built in builds for file in built.files):
                report.packages.append(str(out / "channel" / file.parent.name / file.name))
                others = (other for other in made.values() if other.key != key)
                if any(file.name == taken.name for other in others for taken in other.files):
                    say(f"note: two variants are named {file.name}; the channel keeps the later")
            made |= {built.key: built for built in builds}
            log = "".join(built.log.read_text(encoding="utf-8") for built in builds)
        if log:
            report.log = str(out / "builds" / f"{cell.id}.log")
            write_atomic(Path(report.log), printable(log))
        yield report
