"""A check: one case, with one set of options, along one route."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Collection, Iterable, Mapping, Sequence

from compatrix.model.case import Case, Option
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey, is_named
from compatrix.model.names import requirement_name
from compatrix.model.route import Role, Route, Step


@dataclass(frozen=True, eq=False)
class Check:
    """It is the same in every cell, and says which environment each of its steps runs in."""

    case: Case
    options: Mapping[str, Option]
    route: Route
    #: Under `made-with`: where the maker's steps run, and the reference route that runs there
    #: before them.
    maker: Cell | None = None
    reference: Route | None = None
    #: The axis values in which the baseline differs from a cell.
    baseline: Mapping[str, str] = field(default_factory=dict)
    #: Only these items run, if any are named. `*` in a name stands for any text.
    only_items: tuple[str, ...] = ()

    @functools.cached_property
    def key(self) -> CheckKey:
        made_with = self.maker.axes if self.maker else None
        return CheckKey.of(self.case.name, self.options, self.route.name, made_with)

    @property
    def is_reference(self) -> bool:
        return self.route.reference

    @property
    def waits_for_items(self) -> bool:
        """Whether an item runs only once it has passed the reference route."""
        return not (self.route.trusts_expected and "expected" in self.case.functions)

    def wants_item(self, name: str) -> bool:
        return not self.only_items or is_named(name, self.only_items)

    def applies_to(self, cell: Cell) -> bool:
        """The baseline is not compared with itself."""
        return not self.route.uses_baseline or self.cell_for(Role.BASELINE, cell) != cell

    def cell_for(self, role: Role, cell: Cell) -> Cell:
        if role is Role.BASELINE:
            return cell.with_axes(self.baseline)
        if role is Role.MAKER and self.maker:
            return self.maker
        return cell

    def is_elsewhere(self, step: Step) -> bool:
        """Whether a step runs in another environment than the cell's."""
        return step.role is Role.BASELINE or (step.role is Role.MAKER and self.maker is not None)

    def loads_case(self, step: Step) -> bool:
        """A case's own compare() has to be loaded wherever outputs are compared."""
        return step.loads_case or "compare" in self.case.functions

    def needs(self, pins: Mapping[str, str]) -> tuple[str, ...]:
        """What it adds to the environment of a cell with these package axes."""
        return self.needs_of([s for s in self.route.steps if not self.is_elsewhere(s)], pins)

    def needs_of(self, steps: Iterable[Step], pins: Mapping[str, str]) -> tuple[str, ...]:
        wanted: set[str] = set()
        for step in steps:
            wanted.update(step.needs)
            if self.loads_case(step):
                wanted.update(self.case.needs)
                # Its outputs are tensors, even where only a helper imports torch.
                if self.case.kind == "model":
                    wanted.add("torch")
        on_gpu = self.options.get("device") == "cuda"
        return tuple(sorted({in_cell(text, pins, on_gpu) for text in wanted}))


def in_cell(requirement: str, pins: Mapping[str, str], on_gpu: bool) -> str:
    """An axis overrides a header's pin, and a GPU takes onnxruntime's GPU build."""
    name = requirement_name(requirement)
    if name == "onnxruntime" and (on_gpu or "onnxruntime-gpu" in pins):
        return "onnxruntime-gpu"
    if name not in pins:
        if requirement == "transformers[torch]" and pins.get("torch", "").startswith("2.5"):
            # These declare that they accept torch 2.5, and cannot load any model beside it.
            return f"{requirement}!=5.18.*,!=5.19.*"
        return requirement
    extras = re.match(r"[\w.-]+(\[[^\]]*\])", requirement)
    return name + extras[1] if extras else name


def with_references(wanted: Collection[CheckKey], checks: Sequence[Check]) -> list[Check]:
    """The checks with these keys, and the reference checks that have to pass before them."""
    cases = {(key.case, key.options, key.made_with) for key in wanted}
    chosen = []
    for check in checks:
        key = check.key
        is_beneath = check.is_reference and (key.case, key.options, key.made_with) in cases
        if key in wanted or is_beneath:
            chosen.append(check)
    return chosen
