"""A case that is a saved model: an .ort file, a .pt2 file, TorchScript, or a pickle."""

from __future__ import annotations

import copy
import functools
import os
import re
from typing import Any, Callable, Sequence

import numpy as np

from . import (
    case,
    causes,
    compare,
    estimators,
    generating,
    pickles,
    real_inputs,
    rounding,
    sketching,
    values,
)
from .job import Job, Verdict
from .outcome import Outcome

#: The file holds each operator's name as a string that ends in a zero.
_RANDOM_OPERATOR = re.compile(rb"(Random(?:Normal|Uniform)(?:Like)?|Multinomial|Dropout)\0")


class FileCase:
    """The file once it is loaded, and its inputs. It imports only what that format needs."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self._stem = os.path.splitext(job.path)[0]
        case.seed()
        self._origin = "given"
        self._run: Callable[[Any], Any]
        #: Sets of inputs. Stored ones are one set.
        self.feeds: list[Any] = []
        #: The outputs that generated inputs leave constant.
        self._constant: Sequence[str] = ()
        #: Whether it is an object that can only be loaded.
        self._is_unused = False
        self._names: list[str] = []
        if job.path.endswith(".ort"):
            self._open_session()
        elif job.path.endswith(pickles.SUFFIXES):
            self._open_pickle()
        else:
            self._open_module()
        job.tell({"inputs": self._origin})

    def call(self) -> None:
        """Run the model on its inputs and do nothing else, for timing."""
        for feed in self.feeds:
            self._run(feed)

    def outputs(self) -> list[values.Value]:
        # A copy, as the model may write into its inputs.
        return [self._outputs_for(copy.deepcopy(feed)) for feed in self.feeds]

    def rounding(self) -> rounding.Rounding | None:
        """What rounding alone does to its outputs. Only its float inputs can be nudged."""
        random = np.random.RandomState(0)

        def nudged(value: Any, times: int) -> Any:
            if isinstance(value, dict):
                return {name: nudged(inner, times) for name, inner in value.items()}
            if type(value) in (list, tuple):
                return type(value)(nudged(inner, times) for inner in value)
            dtype = str(getattr(value, "dtype", "")).split(".")[-1]
            if dtype not in rounding.NUDGES:
                return copy.deepcopy(value)
            factors = rounding.nudge_factors(random, value.shape, dtype, times)
            if isinstance(value, np.ndarray):
                return np.asarray(value * factors, dtype)
            return value * value.new_tensor(factors.tolist())

        def run_nudged(times: int) -> list[values.Value]:
            return [self._outputs_for(nudged(feed, times)) for feed in self.feeds]

        return rounding.measured(self.outputs, run_nudged)

    def leave_sketch(self, outputs: list[values.Value]) -> None:
        """Let the row stand for these outputs, so that cells can be compared with each other."""
        if self._is_unused:
            return
        measured = None if compare.has_own_tolerance(self.job) else self.rounding()
        # Stored inputs are files of the case, and so the same in every cell.
        generated = self.feeds if self._origin == "generated" else []
        self.job.stage("match")
        sketching.leave(self.job, values.digest([values.freeze(generated)]), outputs, measured)

    def require_no_chance(self, one: list[values.Value], other: list[values.Value]) -> None:
        """Two runs of a .ort file that has a random operator may differ, and nothing is wrong."""
        if not self.job.path.endswith(".ort") or values.digest(one) == values.digest(other):
            return
        with open(self.job.path, "rb") as stream:
            operator = _RANDOM_OPERATOR.search(stream.read())
        if operator:
            cause = f"it has a {operator[1].decode()}, and two runs differ"
            raise Verdict(Outcome.BLOCKED, f"{cause}; give inputs that turn the noise off")

    def require_evidence(self) -> None:
        if self._constant and len(self._constant) == len(self._names):
            self.require_every_output_to_count()

    def require_every_output_to_count(self) -> None:
        if self._is_unused:
            cause = "it loads, and has no predict() or transform(); write a case that uses it"
            raise Verdict(Outcome.BLOCKED, cause)
        if self._constant:
            raise self._no_inputs(f"on generated ones, {generating.proves_nothing(self._constant)}")

    def _outputs_for(self, feed: Any) -> values.Value:
        self.job.stage("run")
        case.seed(2)
        try:
            result = self._run(feed)
        except Exception as error:
            if self._origin != "generated" or isinstance(error, (Verdict, MemoryError)):
                raise
            why = f"on generated ones, it does not run: {causes.describe(error)}"
            raise self._no_inputs(why) from error
        if not self._names:
            return values.Value(None, values.freeze(result).leaves)
        leaves = []
        for name, output in zip(self._names, result):
            leaves += values.freeze(output, f"output {name}").leaves
        return values.Value(None, leaves)

    def expected(self, actual: list[values.Value]) -> list[values.Value] | None:
        """NAME.outputs.npz, if there is one, with the paths that `actual` has."""
        stored = self._stored("outputs")
        if stored is None:
            return None
        if self._origin == "generated" or len(actual) > 1:
            raise self._no_inputs("its .outputs.npz needs the inputs that give it")
        own = actual[0].leaves
        if self.job.path.endswith(pickles.SUFFIXES):
            # By method, as in `numpy.savez(file, predict=…)`, where some may be left out.
            by_path = {f"output[{name!r}]": array for name, array in stored.items()}
            if by_path.keys() <= {leaf.path for leaf in own}:
                stored = {leaf.path: by_path.get(leaf.path, leaf) for leaf in own}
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
        self._run = functools.partial(session.run, None)
        stored = self._stored("inputs")
        if stored is not None or not names:
            self.feeds = [dict(zip(names, self._in_order(stored or {}, names, "inputs")))]
            return
        real = real_inputs.read(self.job)
        if real.is_partly_generated or not real.feeds:
            self._origin = "generated"
        if real.feeds:
            self.feeds, self._constant = list(real.feeds), real.constant
            return
        self.job.tell({"inputs": self._origin})
        self.job.stage("run")

        def make(generator: generating.Generator) -> dict[str, Any]:
            return {one.name: _generated(one, generator) for one in session.get_inputs()}

        def run(feed: dict[str, Any]) -> dict[str, Any]:
            return dict(zip(self._names, self._run(feed)))

        try:
            self.feeds, self._constant = generating.generate(make, run, self._names)
        except generating.Unfit as error:
            raise self._no_inputs(str(error)) from None

    def _open_pickle(self) -> None:
        saved = estimators.load(self.job)
        self.job.stage("run")
        found, stored = estimators.estimators_in(saved), self._stored("inputs")
        if not found:
            if stored is not None:
                kind = type(saved).__name__
                cause = f"it has inputs, and a {kind} has no predict() or transform()"
                raise Verdict(Outcome.BLOCKED, cause)
            self._run, self.feeds = lambda _: estimators.contents(saved), [None]
            self._is_unused = not estimators.is_data(saved)
            return
        if stored is None:
            self._origin = "generated"
            self.job.tell({"inputs": self._origin})
        tables = {}
        for key, estimator in found.items():
            try:
                if stored is None:
                    tables[key] = estimators.generated_table(estimator)
                else:
                    tables[key] = estimators.stored_table(estimator, stored)
            except generating.Unfit as error:
                raise self._no_inputs(f"for {key}, {error}" if key else str(error)) from None

        def run(given: dict[str, Any]) -> Any:
            outputs = {key: estimators.outputs(found[key], table) for key, table in given.items()}
            return outputs.get("", outputs)

        self._run, self.feeds = run, [tables]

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
        self.feeds = [(given, {}) if example is None else fill(skeleton_of(example), given)]

        def run(inputs: Any) -> Any:
            arguments, keywords = inputs
            with torch.no_grad():
                return module(*arguments, **keywords)

        self._run = run

    def _stored(self, what: str) -> dict[str, Any] | None:
        path = f"{self._stem}.{what}.npz"
        if not os.path.exists(path):
            return None
        return values.read_arrays(path)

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

    def _no_inputs(self, why: str) -> Verdict:
        file = f"{os.path.basename(self._stem)}.inputs.npz"
        return Verdict(Outcome.BLOCKED, f"no usable inputs: {why}; save them as {file}")


def _generated(declared: Any, generator: generating.Generator) -> Any:
    """`declared` is one of a session's inputs."""
    kind = declared.type[len("tensor(") : -1]
    if not declared.type.startswith("tensor(") or kind.startswith(("bfloat", "float8")):
        raise generating.Unfit(f"no value can be made up for {declared.name}, a {declared.type}")
    dimensions = [None if size == -1 else size for size in declared.shape]
    return generator.tensor(declared.name, generating.NUMPY_NAMES.get(kind, kind), dimensions)
