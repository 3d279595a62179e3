"""What each publication changed, kept beside the site for the next one to go on from."""

import uuid
from dataclasses import dataclass, field, replace

MAX_PUBLICATIONS = 100


@dataclass(frozen=True)
class Finding:
    """Changes of one kind, with one cause."""

    kind: str
    before: str | None
    after: str | None
    cause: str | None
    known: bool
    moved: list[str]
    checks: int
    cells: int
    cases: list[str]
    #: Some of the checks, each as its cell and its name.
    examples: list[list[str]]


@dataclass(frozen=True)
class Publication:
    """One run of `publish`, and how its rows differ from those before."""

    time: str
    #: Of the rows, so that publishing them twice is one publication.
    digest: str
    #: The number of changed checks of each kind; None for the first publication.
    counts: dict[str, int] | None
    findings: list[Finding]
    #: For each case, how many of its checks passed, failed and did not run.
    cases: dict[str, list[int]]
    #: With the `link` rows. An earlier format does not have it.
    total: int = 0

    @property
    def rows(self) -> int:
        return self.total or sum(map(sum, self.cases.values()))


@dataclass(frozen=True)
class History:
    """What a site remembers of its publications."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    #: The newest first.
    publications: list[Publication] = field(default_factory=list)

    def after(self, publication: Publication) -> "History":
        return replace(self, publications=[publication, *self.publications][:MAX_PUBLICATIONS])
