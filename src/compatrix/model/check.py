"""A check: one case, with one set of options, along one route."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.requirements import Requirement

from compatrix.model import route as routes
from compatrix.model.case import Case, Option
from compatrix.model.names import requirement_name
from compatrix.model.route import Route


@dataclass(frozen=True, eq=False)
class Check:
    case: Case
    options: Mapping[str, Option]
    route: Route

    @property
    def key(self) -> tuple[str, str, str]:
        return self.case.name, json.dumps(self.options, sort_keys=True), self.route.name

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
