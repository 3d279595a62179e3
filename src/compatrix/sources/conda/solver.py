"""One run of rattler's solver."""

import datetime
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import rattler
from rattler import PackageName, RepoDataRecord, Subdir
from rattler.exceptions import GatewayError, SolverError

from compatrix.model.axes import cutoff
from compatrix.model.conda_names import spellings
from compatrix.sources.conda.channels import Channels, fault
from compatrix.sources.conda.packages import Package, match_spec
from compatrix.sources.conda.systems import virtual_packages
from compatrix.sources.conda.waiting import wait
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

    def conda_name(self, name: str) -> str:
        """A recipe's package may be in no channel, or be spelt otherwise there."""
        ours = (one for one in spellings(name) if self.offered.get(one))
        return next(ours, None) or self.channels.conda_name(name, self.platform)

    def builds(self, name: str) -> list[Package]:
        """What the solver may choose from."""
        every = self.offered.get(name)
        every = self.channels.builds(name, self.platform) if every is None else every
        last = cutoff(self.as_of).timestamp() * 1000 if self.as_of else float("inf")
        return [package for package in every if package.timestamp <= last]


class _Offer:
    """A channel in memory. It comes first, so under strict priority it hides what it names."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.packages: dict[str, Package] = {}

    async def fetch_package_records(
        self, platform: Subdir, name: PackageName
    ) -> list[RepoDataRecord]:
        records = []
        for package in self._problem.offered.get(name.normalized, ()):
            if package.subdir == str(platform):
                records.append(package.at(self._problem.channels.url(package), _OFFER))
                self.packages[records[-1].url] = package
        return records

    def package_names(self, platform: Subdir) -> list[str]:
        return list(self._problem.offered)


def solve(problem: Problem) -> tuple[Package, ...]:
    offer, channels = _Offer(problem), problem.channels
    # An empty offer would hide nothing.
    barred = [f"{name} <0.0a0" for name, builds in problem.offered.items() if not builds]
    work = rattler.solve(
        [offer, *channels.sources()],
        [match_spec(spec) for spec in problem.specs],
        gateway=channels.gateway,
        platforms=[Subdir(problem.platform), Subdir("noarch")],
        virtual_packages=virtual_packages(problem.platform, problem.cuda, generic=problem.generic),
        constraints=[match_spec(spec) for spec in barred],
        strategy="lowest-direct" if problem.lowest else "highest",
        exclude_newer=cutoff(problem.as_of) if problem.as_of else None,
        timestamp_policy="allow-missing",
        channel_relations="disabled",
        timeout=_PATIENCE,
    )
    try:
        records = wait(work)
    except GatewayError as error:
        raise fault("a channel did not answer", error) from None
    except SolverError as error:
        if "Cannot solve the request" not in str(error):
            raise fault("the solver gave up", error) from None
        # Some of these words are the packages at fault. The others name none, and are harmless.
        raise Unsolvable(str(error), set(re.findall(r"[\w.-]+", str(error)))) from None
    packages = [offer.packages.get(record.url) or channels.package(record) for record in records]
    return tuple(sorted(packages, key=lambda package: package.name))
