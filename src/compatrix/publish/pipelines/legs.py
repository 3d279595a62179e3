"""The jobs of one run of a pipeline, chosen from the rows of its plan."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.cell import Cell
from compatrix.model.keys import ENV
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.remote.sharding import Costs

#: GitHub's limit for one matrix.
MAX_LEGS = 256
#: What a cell that has no time yet is taken to need.
UNMEASURED_SECONDS = 8 * 60
#: For pipelines that were written before they passed their own.
DEFAULT_MINUTES = 330
#: Follows a platform in the name of a lane: the cells that go to one kind of runner.
GPU = "-gpu"


@dataclass(frozen=True)
class Leg:
    """One job: the `number`th of `count` shards of a lane."""

    lane: str
    #: The values of the cuda axis that it runs, where a platform has two lanes.
    cuda: tuple[str, ...]
    number: int
    count: int

    @property
    def name(self) -> str:
        return f"{identifier(self.lane)}_{self.number}_of_{self.count}"

    def variables(self) -> dict[str, str]:
        """Named as the script reads them: Azure puts a matrix into the environment as it is."""
        return {
            "LEG_NAME": self.name,
            "LEG_PLATFORM": self.lane.removesuffix(GPU),
            "LEG_CUDA": ",".join(self.cuda),
            "LEG_SHARD": f"{self.number}/{self.count}",
        }


def identifier(lane: str) -> str:
    """Azure allows only letters, digits and _ in the name of a job."""
    return lane.replace("-", "_")


def plan(
    rows: Iterable[Row],
    lanes: Iterable[str],
    shards: int | None = None,
    measured: Iterable[Row] = (),
    minutes: int | None = None,
) -> list[Leg]:
    """A lane in which nothing solved gets no job: the plan's rows already say all there is.

    `measured` are earlier rows, and `minutes` is the time that one shard has for its checks.
    """
    rows, known = list(rows), set(lanes)
    cells: dict[str, list[Cell]] = {}
    for row in rows:
        if row.route == ENV and row.outcome not in (Outcome.CONFLICT, Outcome.UNAVAILABLE):
            lane = row.axes["platform"]
            if row.axes["cuda"] != "cpu" and lane + GPU in known:
                lane += GPU
            if lane in known:
                cells.setdefault(lane, []).append(Cell.of(row.axes))
    costs = Costs([*measured, *rows])
    counts = {}
    for lane, own in cells.items():
        counts[lane] = min(len(own), shards or _needed(own, costs, minutes or DEFAULT_MINUTES))
    while sum(counts.values()) > MAX_LEGS:
        counts[max(counts, key=counts.__getitem__)] -= 1
    legs = []
    for lane, count in sorted(counts.items()):
        split = lane.removesuffix(GPU) + GPU in known
        cuda = tuple(sorted({cell.axes["cuda"] for cell in cells[lane]})) if split else ()
        legs += [Leg(lane, cuda, number, count) for number in range(1, count + 1)]
    return legs


def _needed(cells: Sequence[Cell], costs: Costs, minutes: int) -> int:
    """A hosted runner's disk holds about two torches, so each gets jobs of its own.

    Times are added up as if one check ran at a time, which leaves room for a slower machine.
    """
    seconds: dict[object, float] = defaultdict(float)
    for cell in cells:
        seconds[costs.torch_of(cell)] += costs.seconds.get(cell.id, UNMEASURED_SECONDS)
    return sum(max(1, math.ceil(own / (minutes * 60))) for own in seconds.values())


def github_outputs(legs: Sequence[Leg], runners: Mapping[str, str]) -> Iterator[str]:
    """Lines for $GITHUB_OUTPUT."""
    entries = [{**leg.variables(), "runner": runners[leg.lane].split(",")} for leg in legs]
    yield f"legs={json.dumps(entries)}"


def azure_outputs(legs: Sequence[Leg], runners: Mapping[str, str]) -> Iterator[str]:
    """Logging commands that give each lane's job its matrix."""
    for lane in runners:
        matrix = {leg.name: leg.variables() for leg in legs if leg.lane == lane}
        variable = f"variable={identifier(lane)};isOutput=true"
        yield f"##vso[task.setvariable {variable}]{json.dumps(matrix)}"
