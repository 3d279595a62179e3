"""What the exporters share: the traced input, its dynamic sizes, and the ONNX file."""

from __future__ import annotations

import copy
import inspect
import os
from typing import Any

import torch

from . import compare, compiling, rounding, values
from .job import Job, Verdict
from .models import ModelCase, apply, fill, flat_outputs, skeleton_of, tensors
from .outcome import Outcome


class Export:
    """A model that takes its tensors as positional arguments, whatever the case's does."""

    def __init__(self, job: Job, *, avoid_ones: bool, plain_outputs: bool = False) -> None:
        """`plain_outputs` keeps output classes out of a file, whose reader will not have them."""
        self.job = job
        self.case = ModelCase(job)
        self.expected = self.case.outputs(self.case.model())
        self.feeds = [tensors(given) for given in self.case.inputs]
        #: For each tensor, each dimension that varies, with its size in every input.
        self.dynamic = _varying_sizes(self.feeds)
        self.names = [f"input{number}" for number in range(len(self.dynamic))]
        traced = self._without_ones() if avoid_ones else 0
        self.arguments = tuple(copy.deepcopy(self.feeds[traced]))
        flatten = plain_outputs and not _is_plain(self.expected[traced])
        self.model = _positional(self.case.model(), self.case.inputs[traced], self.names, flatten)
        job.stage("export")

    def _without_ones(self) -> int:
        """torch.export fixes a size that it sees as 0 or 1, so such an input is not traced."""
        unfit: set[int] = set()
        for dimensions in self.dynamic:
            for sizes in dimensions.values():
                unfit.update(index for index, size in enumerate(sizes) if size <= 1)
        traced = min(set(range(len(self.feeds))) - unfit, default=0)
        if traced:
            print(f"tracing input {traced + 1}: the first has a dynamic size of 0 or 1")
        return traced

    def dimension_name(self, sizes: tuple[int, ...]) -> str:
        """Dimensions that always have the same size are one dimension."""
        return "n_" + "_".join(map(str, sizes))

    def dynamic_shapes(self) -> tuple[Any, ...] | None:
        if not any(self.dynamic):
            return None
        if not hasattr(torch.export, "Dim"):
            raise Verdict(Outcome.UNSUPPORTED, "this torch.export has no dynamic sizes")
        made: dict[tuple[int, ...], Any] = {}
        shapes = []
        for dimensions in self.dynamic:
            shape = {}
            for axis, sizes in dimensions.items():
                shape[axis] = made.setdefault(sizes, self._dimension(sizes))
            shapes.append(shape or None)
        return tuple(shapes)

    def _dimension(self, sizes: tuple[int, ...]) -> Any:
        if hasattr(torch.export.Dim, "AUTO"):
            return torch.export.Dim.AUTO
        # Where torch cannot find the range itself, ask for no more than the inputs use.
        return torch.export.Dim(self.dimension_name(sizes), min=min(sizes), max=max(*sizes, 3))

    @property
    def path(self) -> str:
        return os.path.join(self.job.handover, "model.onnx")

    def onnx_keywords(self) -> dict[str, Any]:
        keywords: dict[str, Any] = {"input_names": self.names}
        if "opset" in self.job.options:
            keywords["opset_version"] = self.job.options["opset"]
        return keywords

    def hand_over(self) -> None:
        """Check that the file is what was asked for, and leave what the runtime step needs."""
        import onnx

        from .structure import opset_of

        file = onnx.load(self.path, load_external_data=False)
        opset = opset_of(file)
        print(f"exported at opset {opset}, IR version {file.ir_version}")
        if self.job.options.get("opset", opset) != opset:
            raise Verdict(
                Outcome.FAIL, f"asked for opset {self.job.options['opset']}, and got {opset}"
            )
        dynamic = dict(zip(self.names, self.dynamic))
        for declared in file.graph.input:
            for axis in dynamic.get(declared.name, ()):
                size = declared.type.tensor_type.shape.dim[axis]
                if size.HasField("dim_value"):
                    cause = f"dimension {axis} of {declared.name} is dynamic, but is fixed at"
                    raise Verdict(Outcome.FAIL, f"{cause} {size.dim_value}")
        self.leave_values()

    def leave_values(self) -> None:
        leave_values(self.job, self.case, self.expected)

    def program(self) -> Any:
        """What torch.export makes of the model."""
        compiling.require_dynamo()
        keywords = {}
        if any(self.dynamic):
            keywords["dynamic_shapes"] = self.dynamic_shapes()
        with torch.no_grad():
            return torch.export.export(self.model, self.arguments, **keywords)


def leave_values(job: Job, model: ModelCase, expected: list[Any]) -> None:
    """Hand on the inputs and eager mode's outputs, for `serving.Exported`."""
    frozen = [values.freeze(output) for output in expected]
    compare.require_evidence(frozen)
    feeds = []
    for given in model.inputs:
        named = {f"input{number}": tensor for number, tensor in enumerate(tensors(given))}
        feeds.append(values.freeze(named, ""))
    kept = {"feeds": feeds, "expected": frozen}
    # Where the file is served there may be no torch to measure it with.
    if not model.custom and not compare.has_own_tolerance(job):
        kept["rounding"] = rounding.frozen(model.rounding())
    values.save(os.path.join(job.handover, "values"), kept)
    if model.custom:
        open(os.path.join(job.handover, "custom"), "w").close()


def require_torch_export(job: Job) -> None:
    job.stage("export")
    if not hasattr(getattr(torch, "export", None), "export"):
        raise Verdict(Outcome.UNSUPPORTED, "this torch has no torch.export")


def _varying_sizes(feeds: list[list[Any]]) -> list[dict[int, tuple[int, ...]]]:
    ranks = [tensor.dim() for tensor in feeds[0]]
    for feed in feeds:
        if [tensor.dim() for tensor in feed] != ranks:
            cause = "the inputs differ in their number of tensors or dimensions"
            raise Verdict(Outcome.BLOCKED, cause)
    found = []
    for position, rank in enumerate(ranks):
        varying = {}
        for axis in range(rank):
            sizes = tuple(feed[position].shape[axis] for feed in feeds)
            if len(set(sizes)) > 1:
                varying[axis] = sizes
        found.append(varying)
    return found


def _positional(model: Any, given: Any, names: list[str], flatten: bool) -> Any:
    plain = isinstance(given, tuple) and all(isinstance(one, torch.Tensor) for one in given)
    kinds = [p.kind for p in inspect.signature(model.forward).parameters.values()]
    if plain and not flatten and kinds == [inspect.Parameter.POSITIONAL_OR_KEYWORD] * len(given):
        return model
    # Exporters match dynamic sizes to named parameters, so *args would not do.
    listed = "".join(f"{name}, " for name in names)
    namespace = {"fill": fill, "apply": apply, "flat": flat_outputs, "__name__": __name__}
    body = f"apply(self.model, fill(self.skeleton, [{listed}]))"
    if flatten:
        body = f"tuple(flat({body}))"
    exec(f"def forward(self, {listed}): return {body}", namespace)
    adapter = type("Positional", (torch.nn.Module,), {"forward": namespace["forward"]})()
    adapter.model, adapter.skeleton = model, skeleton_of(given)
    adapter.training = False
    return adapter


def _is_plain(output: Any) -> bool:
    if type(output) in (tuple, list):
        return all(isinstance(one, torch.Tensor) for one in output)
    return isinstance(output, torch.Tensor)
