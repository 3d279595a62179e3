"""Whether a matrix fits one job for each platform, judged from its file alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.config.suite import names_torch
from compatrix.model.axes import PLATFORMS, Axis, Range
from compatrix.model.cell import Cell
from compatrix.model.expand import expand
from compatrix.model.matrix import Matrix
from compatrix.model.names import brings_torch
from compatrix.publish.pipelines.legs import GPU, UNMEASURED_SECONDS
from compatrix.publish.pipelines.settings import Settings

#: What a cell with no torch and no recipe is taken to need.
_LIGHT_SECONDS = 2 * 60
#: Longer than this, a pull request is better served by shards.
_LONGEST_MINUTES = 60
#: A hosted runner's disk holds about this many.
MOST_TORCHES = 2
#: Only the index knows how many releases a range has.
_RELEASES_IN_RANGE = 10


@dataclass(frozen=True)
class Job:
    lane: str
    runner: str
    #: Its own, and those with no runner, which it only solves. Commas part them.
    platforms: str


@dataclass(frozen=True)
class Needs:
    """What the matrices of one pipeline ask of it."""

    #: One for each platform. Empty where the cells need shards.
    jobs: list[Job]
    #: The platforms that have cells and no runner.
    unserved: list[str]
    #: The most builds of torch that one platform has.
    torches: int
    has_pypi: bool


def needs_of(matrices: Sequence[Matrix], settings: Settings) -> Needs:
    platforms: set[str] = set()
    torches, seconds = 0, 0
    each_matrix = list(map(_by_platform, matrices))
    for matrix, by_platform in zip(matrices, each_matrix, strict=True):
        for platform, cells in by_platform.items():
            platforms.add(platform)
            if platform in settings.runners:
                count = _torches(matrix, cells)
                each = UNMEASURED_SECONDS if count or matrix.recipes else _LIGHT_SECONDS
                torches, seconds = max(torches, count), max(seconds, each * len(cells))
    has_pypi = any("pypi" in matrix.axes["source"].values for matrix in matrices)
    served = [one for one in PLATFORMS if one in platforms and one in settings.runners]
    unserved = [one for one in PLATFORMS if one in platforms and one not in settings.runners]
    minutes = min(settings.check_minutes, _LONGEST_MINUTES)
    fits = torches <= MOST_TORCHES and seconds <= minutes * 60
    has_gpu = any(lane.endswith(GPU) for lane in settings.runners)
    if settings.shards:
        fits = settings.shards == 1
    # A job for a platform that only one profile has would find no cell under the other.
    varies = any(by_platform.keys() != platforms for by_platform in each_matrix)
    if not fits or varies or settings.publish or settings.emulate or has_gpu:
        return Needs([], unserved, torches, has_pypi)
    jobs: list[Job] = []
    for platform in served:
        own = [platform] if jobs else [platform, *unserved]
        jobs.append(Job(platform, settings.runners[platform], ",".join(own)))
    return Needs(jobs, unserved, torches, has_pypi)


def _by_platform(matrix: Matrix) -> dict[str, list[Cell]]:
    def releases(source: str, name: str, wanted: Range) -> list[str]:
        return [f"{number}.0.0" for number in range(_RELEASES_IN_RANGE)]

    if matrix.axes["platform"].is_default:
        # The default is the machine that runs it, and not the one that writes the pipeline.
        matrix = replace(matrix, axes={**matrix.axes, "platform": Axis(("linux-64",))})
    found: dict[str, list[Cell]] = {}
    for cell in expand(matrix, releases):
        found.setdefault(cell.axes["platform"], []).append(cell)
    return found


def _torches(matrix: Matrix, cells: Sequence[Cell]) -> int:
    locked = [one.name for one in matrix.environment.packages]
    is_brought = any(map(brings_torch, locked)) or any(case.needs_torch for case in matrix.cases)
    if not names_torch(matrix) and not is_brought:
        return 0
    builds = set()
    for cell in (*cells, *matrix.makers):
        versions = [value for name, value in sorted(cell.pins.items()) if brings_torch(name)]
        builds.add((cell.axes["source"], cell.axes["python"], cell.axes["cuda"], *versions))
    return len(builds)
