"""The jobs of one run of a pipeline, chosen from the rows of its plan."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.cell import Cell, by_torch
from compatrix.model.keys import ENV
from compatrix.model.row import Row

#: GitHub's limit for one matrix.
MAX_LEGS = 256
CELLS_PER_SHARD = 40
#: Follows a platform in the name of a lane: the cells that go to one kind of runner.
GPU = "-gpu"


@dataclass(frozen=True)
class Leg:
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


def plan(rows: Iterable[Row], lanes: Iterable[str], shards: int | None = None) -> list[Leg]:
    """A lane in which nothing solved gets no job: the plan's rows already say all there is."""
    known = set(lanes)
    cells: dict[str, list[Cell]] = {}
    for row in rows:
        if row.route == ENV and row.outcome not in ("conflict", "unavailable"):
            lane = row.axes["platform"]
            if row.axes["cuda"] != "cpu" and lane + GPU in known:
                lane += GPU
            if lane in known:
                cells.setdefault(lane, []).append(Cell.of(row.axes))
    counts = {lane: min(len(own), shards or _shards(own)) for lane, own in cells.items()}
    while sum(counts.values()) > MAX_LEGS:
        counts[max(counts, key=counts.__getitem__)] -= 1
    legs = []
    for lane, count in sorted(counts.items()):
        split = lane.removesuffix(GPU) + GPU in known
        cuda = tuple(sorted({cell.axes["cuda"] for cell in cells[lane]})) if split else ()
        legs += [Leg(lane, cuda, number, count) for number in range(1, count + 1)]
    return legs


def _shards(cells: Sequence[Cell]) -> int:
    # A hosted runner's disk holds about two torches, so each gets a job of its own.
    return max(len(by_torch(cells)), math.ceil(len(cells) / CELLS_PER_SHARD))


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
