"""A graph case: its ONNX file, its inputs and what ONNX Runtime makes of them."""

from __future__ import annotations

import hashlib
import os
from typing import Any, Callable, Sequence

import numpy as np
import onnx

from . import case, compare, values
from .job import Job, Verdict
from .outcome import Outcome
from .sessions import as_leaf, open_session, run_session


class GraphCase:
    """A case with `graph()` and `inputs()`, or an ONNX file."""

    def __init__(self, job: Job) -> None:
        job.stage("run")
        self.job = job
        self.custom: Callable[..., Any] | None = None
        case.seed()
        if job.path.endswith(".onnx"):
            self.path = job.path
            self.proto = onnx.load(job.path, load_external_data=False)
            self.feeds = [self._stored_inputs()]
            return
        module = case.load(job)
        self.custom = getattr(module, "compare", None)
        self.proto = self._at_opset(case.call(module.graph, job.options))
        self.path = os.path.join(job.cwd, ".graph.onnx")
        onnx.save(self.proto, self.path)
        case.seed(1)
        made = case.call(module.inputs, job.options)
        self.feeds = [{name: self._cast(one) for name, one in feed.items()} for feed in made]
        if not self.feeds:
            raise Verdict(Outcome.FAIL, "inputs() yields nothing, which proves nothing")

    @property
    def input_names(self) -> list[str]:
        constants = {one.name for one in self.proto.graph.initializer}
        return [one.name for one in self.proto.graph.input if one.name not in constants]

    def outputs(self, level: str) -> list[list[Any]]:
        return self.run_file(self.path, level)

    def run_file(self, path: str, level: str = "ORT_DISABLE_ALL") -> list[list[Any]]:
        """What ONNX Runtime makes of an ONNX file, for each of the case's inputs."""
        session = open_session(self.job, path, level)
        self.job.stage("run")
        feeds = [{k: values.leaf(v, k) for k, v in feed.items()} for feed in self.feeds]
        return [run_session(session, feed) for feed in feeds]

    def reference(self) -> list[list[Any]]:
        return self.outputs("ORT_DISABLE_ALL")

    def frozen(self, results: Sequence[Sequence[Any]]) -> list[values.Value]:
        names = [one.name for one in self.proto.graph.output]
        frozen = []
        for outputs in results:
            leaves = []
            for index, output in enumerate(outputs):
                path = f"output {names[index] if index < len(names) else index}"
                nested = isinstance(output, (list, dict))
                leaves += values.freeze(output, path).leaves if nested else [as_leaf(output, path)]
            frozen.append(values.Value(None, leaves))
        return frozen

    def match(self, expected: Sequence[Sequence[Any]], actual: Sequence[Sequence[Any]]) -> None:
        self.match_frozen(self.frozen(expected), self.frozen(actual))

    def match_frozen(self, want: Sequence[values.Value], got: Sequence[values.Value]) -> None:
        def native(index: int) -> tuple[Any, Any]:
            return [x.array for x in want[index].leaves], [x.array for x in got[index].leaves]

        compare.agree(self.job, want, got, self.custom, native)

    def fingerprint(self) -> str:
        """A hash of the graph, its external data and its inputs, from wherever they were read."""
        hashed = hashlib.sha256(self.proto.SerializeToString())
        for tensor in onnx.external_data_helper._get_all_tensors(onnx.load(self.path)):
            hashed.update(tensor.raw_data)
        hashed.update(values.digest([values.freeze(self.feeds)]).encode())
        return hashed.hexdigest()

    def _at_opset(self, proto: Any) -> Any:
        wanted = self.job.options.get("opset")
        own = [o.version for o in proto.opset_import if o.domain in ("", "ai.onnx")]
        if wanted is None or own == [wanted]:
            return proto
        from onnx import version_converter

        return version_converter.convert_version(proto, wanted)

    def _cast(self, value: Any) -> Any:
        array, dtype = np.array(value), self.job.options.get("dtype")
        if dtype == "bfloat16":
            raise Verdict(
                Outcome.UNSUPPORTED, "a graph's inputs are numpy arrays, which lack bfloat16"
            )
        return array.astype(dtype) if dtype and array.dtype.kind == "f" else array

    def _stored_inputs(self) -> dict[str, Any]:
        """NAME.inputs.npz, or else seeded values of the declared shapes."""
        stored = self.path[: -len(".onnx")] + ".inputs.npz"
        if os.path.exists(stored):
            return dict(np.load(stored, allow_pickle=False))
        feed = {}
        for one in self.proto.graph.input:
            if one.name in self.input_names:
                tensor = one.type.tensor_type
                shape = [d.dim_value if d.dim_value > 0 else 2 for d in tensor.shape.dim]
                name = onnx.TensorProto.DataType.Name(tensor.elem_type).lower()
                dtype = np.dtype({"float": "float32", "double": "float64"}.get(name, name))
                # 0 and 1 are valid as indices, masks and token ids alike.
                floats = dtype.kind == "f"
                data = (
                    np.random.standard_normal(shape) if floats else np.random.randint(0, 2, shape)
                )
                feed[one.name] = np.asarray(data).astype(dtype)
        return feed
