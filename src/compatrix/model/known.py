"""A failure that is expected."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from compatrix.model.case import as_text
from compatrix.model.outcome import FAILURES
from compatrix.model.selector import Selector


@dataclass(frozen=True)
class Known:
    cases: tuple[str, ...] = ()
    when: Selector = field(default_factory=Selector)
    routes: tuple[str, ...] = ()
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    outcomes: tuple[str, ...] = ()
    cause: str | None = None
    link: str | None = None
    where: str = ""

    def concerns(
        self,
        case: str | None,
        route: str,
        options: Mapping[str, object],
        axes: Mapping[str, str],
        packages: Mapping[str, str],
    ) -> bool:
        """Whether it speaks of this check, whatever the check's outcome."""
        names = (case, case.partition("::")[0]) if case else ()
        return (
            (not self.cases or any(name in self.cases for name in names))
            and (not self.routes or route in self.routes)
            and all(as_text(options.get(key)) in values for key, values in self.options.items())
            and self.when.matches(axes, packages)
        )

    def explains(self, outcome: str, cause: str | None) -> bool:
        """An entry that names no outcome covers every kind of failure."""
        return outcome in (self.outcomes or FAILURES) and (
            self.cause is None or re.search(self.cause, cause or "") is not None
        )
