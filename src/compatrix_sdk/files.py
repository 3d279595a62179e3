"""A case that is a saved model: an .ort file, a .pt2 file, or TorchScript."""

from __future__ import annotations

import copy
import functools
import os
from typing import Any, Callable

import numpy as np

from . import case, values
from .job import Job, Verdict
from .outcome import Outcome

_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "str"}


class FileCase:
    """The file once it is loaded, and its inputs. It imports only what that format needs."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._stem = os.path.splitext(job.path)[0]
        case.seed()
        self._origin = "given"
        self._run: Callable[[Any], Any]
        self._inputs: Any
        self._names: list[str] = []
        if job.path.endswith(".ort"):
            self._open_session()
        else:
            self._open_module()
        job.tell({"inputs": self._origin})

    def call(self) -> Any:
        """Run the model on its inputs and do nothing else, for timing."""
        return self._run(self._inputs)

    def outputs(self) -> list[values.Value]:
        self.job.stage("run")
        case.seed(2)
        # A copy, as the model may write into its inputs.
        result = self._run(copy.deepcopy(self._inputs))
        if not self._names:
            return [values.Value(None, values.freeze(result).leaves)]
        leaves = []
        for name, output in zip(self._names, result):
            leaves += values.freeze(output, f"output {name}").leaves
        return [values.Value(None, leaves)]

    def expected(self, actual: list[values.Value]) -> list[values.Value] | None:
        """NAME.outputs.npz, if there is one, with the paths that `actual` has."""
        stored = self._stored("outputs")
        if stored is None:
            return None
        own = actual[0].leaves
        arrays = self._in_order(stored, self._names, "outputs")
        if len(arrays) != len(own):
            counts = f"{len(own)} outputs, and its .outputs.npz holds {len(arrays)}"
            raise Verdict(Outcome.MISMATCH, f"the file gives {counts}")
        return [values.Value(None, [values.leaf(a, leaf.path) for a, leaf in zip(arrays, own)])]

    def _open_session(self) -> None:
        from .sessions import open_session

        session = open_session(self.job, self.job.path)
        self._names = [one.name for one in session.get_outputs()]
        names = [one.name for one in session.get_inputs()]
        stored = self._stored("inputs")
        if stored is None:
            self._origin = "generated"
            arrays = [self._made_up(one) for one in session.get_inputs()]
        else:
            arrays = self._in_order(stored, names, "inputs")
        self._inputs = dict(zip(names, arrays))
        self._run = functools.partial(session.run, None)

    def _open_module(self) -> None:
        import torch

        from .models import fill, load_program, require_device, skeleton_of, tensors

        example = None
        if self.job.path.endswith(".pt2"):
            program = load_program(self.job, self.job.path)
            module, example = program.module(), program.example_inputs
            names = [name for name in program.graph_signature.user_inputs if isinstance(name, str)]
        else:
            self.job.stage("load")
            require_device(self.job)
            module = torch.jit.load(self.job.path, map_location=self.job.device).eval()
            names = [one.name for one in module.forward.schema.arguments[1:]]
        stored = self._stored("inputs")
        if stored is not None:
            given = []
            # TorchScript's last arguments may have defaults.
            for array in self._in_order(stored, names[: len(stored)], "inputs"):
                given.append(values.thaw(values.freeze(array)).to(self.job.device))
        elif example is not None:
            given = tensors(example)
        elif names:
            raise self._no_inputs(f"the file does not say what {', '.join(names)} should hold")
        else:
            given = []
        if example is not None and len(given) != len(tensors(example)):
            raise self._no_inputs(f"it takes {len(tensors(example))} tensors, not {len(given)}")
        self._inputs = (given, {}) if example is None else fill(skeleton_of(example), given)

        def run(inputs: Any) -> Any:
            arguments, keywords = inputs
            with torch.no_grad():
                return module(*arguments, **keywords)

        self._run = run

    def _stored(self, what: str) -> dict[str, Any] | None:
        path = f"{self._stem}.{what}.npz"
        if not os.path.exists(path):
            return None
        try:
            return dict(np.load(path, allow_pickle=False))
        except MemoryError:
            raise
        except Exception as error:
            cause = f"{os.path.basename(path)} cannot be read: {error}"
            raise Verdict(Outcome.BLOCKED, cause) from error

    def _in_order(self, stored: dict[str, Any], names: list[str], what: str) -> list[Any]:
        """By name. Arrays that were saved without names are taken in their order."""
        unnamed = all(key.startswith("arr_") for key in stored)
        if not names or (unnamed and len(stored) == len(names)):
            return list(stored.values())
        if not set(names) <= set(stored):
            file = f"{os.path.basename(self._stem)}.{what}.npz"
            has = ", ".join(stored) or "nothing"
            raise Verdict(
                Outcome.BLOCKED,
                f"{file} holds {has}, and the model's {what} are {', '.join(names)}",
            )
        return [stored[name] for name in names]

    def _made_up(self, declared: Any) -> Any:
        kind = declared.type[len("tensor(") : -1]
        if not declared.type.startswith("tensor(") or kind.startswith(("bfloat", "float8")):
            raise self._no_inputs(f"no value can be made up for {declared.name}, a {declared.type}")
        shape = [size if isinstance(size, int) and size > 0 else 2 for size in declared.shape]
        dtype = np.dtype(_NUMPY_NAMES.get(kind, kind))
        if dtype.kind == "f":
            return np.asarray(np.random.standard_normal(shape), dtype)
        return np.asarray(np.random.randint(0, 2, shape)).astype(dtype)

    def _no_inputs(self, why: str) -> Verdict:
        file = f"{os.path.basename(self._stem)}.inputs.npz"
        return Verdict(Outcome.BLOCKED, f"no usable inputs: {why}; save them as {file}")
