"""A model case or a converted graph case, as something to compile."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from ..job import Job
from ..models import Subject


class Compilable(NamedTuple):
    module: Any
    #: Runs a module on the case's inputs.
    outputs: Callable[[Any], Any]
    #: Raises unless these outputs agree with the reference.
    match: Callable[[Any], None]


def compilable(job: Job, kind: str) -> Compilable:
    if kind == "model":
        subject = Subject(job)
        expected = subject.outputs(subject.model())
        return Compilable(
            subject.model(), subject.outputs, lambda got: subject.match(expected, got)
        )
    # A model case's environment need not have onnx.
    from ..graphs import Graph
    from ..steps.converted import convert, outputs

    graph = Graph(job)
    reference = graph.reference()
    return Compilable(
        convert(graph), lambda one: outputs(graph, one), lambda got: graph.match(reference, got)
    )
