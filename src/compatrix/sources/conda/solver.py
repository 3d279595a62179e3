"""One run of rattler's solver."""

import datetime
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import rattler
from rattler import PackageName, RepoDataRecord, Subdir
from rattler.exceptions import SolverError

from compatrix.model.axes import cutoff
from compatrix.model.conda_names import spellings
from compatrix.sources.conda.channels import Channels, answer, fault
from compatrix.sources.conda.packages import Package, match_spec
from compatrix.sources.conda.systems import virtual_packages
from compatrix.sources.policy import Unsolvable

_PATIENCE = datetime.timedelta(minutes=10)
# Only a name, which has to differ from every real channel's.
_OFFER = "file:///compatrix/offer"


@dataclass(frozen=True)
class Problem:
    """What rattler is asked to solve, and the builds that it may choose from."""

    channels: Channels
    platform: str
    specs: tuple[str, ...]
    cuda: str = "default"
    as_of: str | None = None
    #: The builds to choose from for these names, in place of the channels'. There may be none.
    offered: Mapping[str, Sequence[Package]] = field(default_factory=dict)
    #: Take the oldest release of what `specs` name.
    lowest: bool = False
    #: Solve for the platform's newest system, and not for this machine's.
    generic: bool = False
    #: The builds to take wherever they fit, in place of the newest.
    preferred: Sequence[Package] = ()

    def offering(self, builds: Mapping[str, Sequence[Package]]) -> "Problem":
        """With only these builds to choose from, for their names."""
        return replace(self, offered={**self.offered, **builds})

    def requiring(self, *specs: str) -> "Problem":
        return replace(self, specs=(*self.specs, *specs))

    def conda_name(self, name: str) -> str:
        """A recipe's package may be in no channel, or be spelt otherwise there."""
        ours = (one for one in spellings(name) if self.offered.get(one))
        return next(ours, None) or self.channels.conda_name(name, self.platform)

    def builds(self, name: str) -> list[Package]:
        """What the solver may choose from."""
        every = self.offered.get(name)
        if every is None:
            every = self.channels.builds(name, self.platform)
        last = cutoff(self.as_of).timestamp() * 1000 if self.as_of else float("inf")
        return [package for package in every if package.timestamp <= last]


class _Offer:
    """A channel in memory. It comes first, so under strict priority it hides what it names."""

    def __init__(self, problem: Problem, fallbacks: Collection[Package]) -> None:
        self._problem, self._fallbacks = problem, fallbacks
        self.packages: dict[str, Package] = {}

    async def fetch_package_records(
        self, platform: Subdir, name: PackageName
    ) -> list[RepoDataRecord]:
        records = []
        for package in self._problem.offered.get(name.normalized, ()):
            if package.subdir == str(platform):
                shown = package
                if package in self._fallbacks:
                    # The solver tries last what has a feature.
                    shown = replace(package, track_features=(*package.track_features, "hidden"))
                records.append(shown.at(self._problem.channels.url(package), _OFFER))
                self.packages[records[-1].url] = package
        return records

    def package_names(self, platform: Subdir) -> list[str]:
        return list(self._problem.offered)


def solve(problem: Problem) -> tuple[Package, ...]:
    offered = dict(problem.offered)
    for name in problem.channels.homes.keys() - offered.keys():
        offered[name] = problem.builds(name)
    fallbacks: set[Package] = set()
    while True:
        try:
            return _solve(replace(problem, offered=offered), fallbacks)
        except Unsolvable as error:
            hidden = _hidden_builds(problem, set(_words(error.log)) - offered.keys())
            if not hidden:
                raise
        for name, builds in hidden.items():
            offered[name] = [*problem.builds(name), *builds]
            fallbacks.update(builds)


def _hidden_builds(problem: Problem, names: set[str]) -> dict[str, list[Package]]:
    """Those of later channels, where the user's conda would fall back on them."""
    channels, hidden = problem.channels, dict[str, list[Package]]()
    if not channels.is_flexible or len(channels.urls) == 1:
        return hidden
    for name in sorted(names & channels.names(problem.platform)):
        files = {package.file for package in channels.builds(name, problem.platform)}
        for channel in channels.urls:
            for package in channels.builds_in(channel, name, problem.platform):
                if package.file not in files:
                    files.add(package.file)
                    hidden.setdefault(name, []).append(package)
    return hidden


def _words(message: str) -> list[str]:
    """Some of these are the packages at fault. The others name none, and are harmless."""
    return re.findall(r"[\w.-]+", message)


def _solve(problem: Problem, fallbacks: Collection[Package]) -> tuple[Package, ...]:
    offer, channels = _Offer(problem, fallbacks), problem.channels
    # An empty offer would hide nothing.
    barred = []
    for name, builds in problem.offered.items():
        if not builds:
            barred.append(f"{name} <0.0a0")
    work = rattler.solve(
        [offer, *channels.sources()],
        [match_spec(spec) for spec in problem.specs],
        gateway=channels.gateway,
        platforms=[Subdir(problem.platform), Subdir("noarch")],
        virtual_packages=virtual_packages(problem.platform, problem.cuda, generic=problem.generic),
        locked_packages=[package.at(channels.url(package)) for package in problem.preferred],
        constraints=[match_spec(spec) for spec in barred],
        strategy="lowest-direct" if problem.lowest else "highest",
        exclude_newer=cutoff(problem.as_of) if problem.as_of else None,
        timestamp_policy="allow-missing",
        channel_relations="disabled",
        timeout=_PATIENCE,
    )
    try:
        records = answer(work)
    except SolverError as error:
        if "Cannot solve the request" not in str(error):
            raise fault("the solver gave up", error) from None
        raise Unsolvable(str(error), set(_words(str(error)))) from None
    packages = [offer.packages.get(record.url) or channels.package(record) for record in records]
    return tuple(sorted(packages, key=lambda package: package.name))
