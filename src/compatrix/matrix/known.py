"""Failures that are expected."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from compatrix.matrix.nodes import Node, as_text
from compatrix.matrix.routes import ENV, ROUTES
from compatrix.matrix.selectors import Selector, read_selector

_KEYS = ("case", "when", "route", "options", "outcome", "cause", "link")
_OUTCOMES = (
    *("fail", "mismatch", "crash", "timeout", "flaky"),
    *("blocked", "conflict", "unavailable", "unsupported", "not-run"),
)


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
        return outcome in (self.outcomes or _OUTCOMES[:5]) and (
            self.cause is None or re.search(self.cause, cause or "") is not None
        )


def read_known(node: Node) -> Known:
    keys = node.mapping(_KEYS)
    if not keys.keys() - {"link"}:
        raise node.error("would cover every failure; name a case, a route, `when` or a cause")
    absent = Node(None, node.place)
    return Known(
        cases=tuple(name.removeprefix("builtin:") for name in keys.get("case", absent).texts()),
        when=read_selector(keys.get("when", absent)),
        routes=tuple(n.choice("route", (ENV, *ROUTES)) for n in keys.get("route", absent).items()),
        options={k: v.texts() for k, v in keys.get("options", absent).mapping().items()},
        outcomes=tuple(n.choice("outcome", _OUTCOMES) for n in keys.get("outcome", absent).items()),
        cause=keys["cause"].pattern() if "cause" in keys else None,
        link=keys["link"].text() if "link" in keys else None,
        where=node.where,
    )
