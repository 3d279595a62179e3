"""A check: one case, with one set of options, along one route."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement

from compatrix.model import route as routes
from compatrix.model.case import Case, Option
from compatrix.model.keys import CheckKey
from compatrix.model.names import requirement_name
from compatrix.model.route import Route


@dataclass(frozen=True, eq=False)
class Check:
    case: Case
    options: Mapping[str, Option]
    route: Route

    @property
    def key(self) -> CheckKey:
        return CheckKey.of(self.case.name, self.options, self.route.name)

    @property
    def is_reference(self) -> bool:
        return self.route == routes.reference(self.case.kind)

    def needs(self, pins: Mapping[str, str]) -> tuple[str, ...]:
        """Its requirements in a cell. An axis overrides a header's pin."""
        needs = set()
        for text in (*self.case.needs, *self.route.needs):
            name = requirement_name(text)
            if name == "onnxruntime" and "onnxruntime-gpu" in pins:
                continue
            if name == "onnxruntime" and self.options.get("device") == "cuda" and name not in pins:
                text = "onnxruntime-gpu"
            if name in pins and text != name:
                extras = ",".join(sorted(Requirement(text).extras))
                text = f"{name}[{extras}]" if extras else name
            needs.add(text)
        return tuple(sorted(needs))


def with_references(wanted: Collection[CheckKey], checks: Sequence[Check]) -> list[Check]:
    """The checks with these keys, and the reference checks that have to pass before them."""
    cases = {(key.case, key.options) for key in wanted}
    chosen = []
    for check in checks:
        key = check.key
        if key in wanted or (check.is_reference and (key.case, key.options) in cases):
            chosen.append(check)
    return chosen
