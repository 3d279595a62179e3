"""A graph case: its ONNX file, its inputs and what ONNX Runtime makes of them."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
from collections.abc import Mapping
from typing import Any, Callable, Sequence

import numpy as np
import onnx

from . import (
    case,
    causes,
    compare,
    feeds,
    generating,
    nudging,
    real_inputs,
    rounding,
    sketching,
    structure,
    values,
)
from .compare import Comparison, Sides
from .generating import Unfit
from .job import Job, Verdict
from .outcome import Outcome
from .sessions import open_session, run_session

EXPECTED = "the expected outputs"
#: Outputs with fewer values than this may come out the same twice by chance, so they get more runs.
_ENOUGH_VALUES = 256
_MOST_RUNS = 32

_MADE_GRAPH, _MADE_VALUES = "graph.onnx", "values"

#: For each input, a list of outputs.
Results = Sequence[Sequence[Any]]


class GraphCase:
    """A case with `graph()` and `inputs()`, or an ONNX file, at the job's opset."""

    def __init__(self, job: Job, *, only_ort: bool = False) -> None:
        """`only_ort` says that new sessions of ONNX Runtime give all that will be compared."""
        self._only_ort = only_ort
        job.stage("run")
        self.job = job
        #: The case's own compare().
        self.custom: Callable[..., Any] | None = None
        self.feeds: list[dict[str, Any]] = []
        self.is_generated = False
        #: The outputs that generated inputs leave constant.
        self.constant: Sequence[str] = ()
        #: The right outputs by name for each input, where the case gives them.
        self.expected: list[dict[str, Any]] = []
        self._plain_outputs: list[list[Any]] = []
        case.seed()
        if job.path.endswith(".onnx"):
            self._from_file()
        elif "received" in job.data and (job.received / _MADE_GRAPH).exists():
            self._from_maker()
        else:
            self._from_module()
        job.tell({"inputs": "generated" if self.is_generated else "given"})

    @property
    def input_names(self) -> list[str]:
        return [one.name for one in feeds.required_inputs(self.proto)]

    @property
    def output_names(self) -> list[str]:
        return [one.name for one in self.proto.graph.output]

    @property
    def expects_every_output(self) -> bool:
        names = set(self.output_names)
        return bool(self.expected) and all(names == set(outputs) for outputs in self.expected)

    def hand_over(self) -> None:
        """Leave all that another environment needs to run it without the case."""
        onnx.save(self.proto, str(self.job.handover / _MADE_GRAPH))
        given = {"feeds": self.feeds, "expected": self.expected}
        frozen = {name: [values.freeze(one) for one in sets] for name, sets in given.items()}
        values.save(str(self.job.handover / _MADE_VALUES), frozen)

    def reference(self) -> list[list[Any]]:
        """ONNX Runtime's outputs with the optimiser off."""
        session = open_session(self.job, self.path, "ORT_DISABLE_ALL")
        try:
            self._plain_outputs = self._run(session)
            return self._plain_outputs
        except Exception as error:
            if not self.is_generated or isinstance(error, (Verdict, MemoryError)):
                raise
            raise self._needs_inputs(f"it does not run: {causes.describe(error)}") from error

    def outputs(self, level: str) -> list[list[Any]]:
        return self.run_file(self.path, level)

    def run_file(self, path: str, level: str = "ORT_DISABLE_ALL") -> list[list[Any]]:
        """What ONNX Runtime makes of an ONNX file, for each of the case's inputs."""
        return self._run(open_session(self.job, path, level))

    def frozen(self, results: Results) -> list[values.Value]:
        """Each has the outputs' names for its structure."""
        frozen = []
        for outputs in results:
            names = self.output_names
            names += map(str, range(len(names), len(outputs)))
            frozen.append(_frozen(dict(zip(names, outputs))))
        return frozen

    def match(self, expected: Results, actual: Results, sides: Sides | None = None) -> None:
        """`actual` must agree with `expected`, and with the case's own expected outputs."""
        if self.expected:
            self.hold_to_expected(actual, sides.actual if sides else "")
        self.match_frozen(self.frozen(expected), self.frozen(actual), sides)

    def hold_to_expected(
        self, actual: Results, name: str, opinion: Callable[[list[values.Value]], str] | None = None
    ) -> None:
        """`name` is what gave `actual`. `opinion` is asked for a remark on a difference."""
        self.job.compared_with(EXPECTED)
        got = self.frozen(actual)
        found = self.against_expected(got, name)
        if found.worst and opinion:
            found = found.remarked(opinion(got))
        compare.conclude(self.job, found)
        self.require_evidence(got)

    def match_frozen(
        self, want: Sequence[values.Value], got: Sequence[values.Value], sides: Sides | None = None
    ) -> None:
        compare.conclude(self.job, self.compared(want, got, sides))
        self.require_evidence(want)

    def compared(
        self,
        want: Sequence[values.Value],
        got: Sequence[values.Value],
        sides: Sides | None = None,
        computed_in: str = "",
        strictly: bool = False,
    ) -> Comparison:
        """By the case's compare(), or else by the outputs that do not depend on chance.

        `strictly` makes no allowance for what rounding does to this graph.
        """
        both = self._comparable(want), self._comparable(got)
        self.job.stage("match")
        measure = None if strictly or self.custom else lambda: self.rounding
        found = compare.compared(self.job, *both, sides, computed_in, measure)
        if not self.custom:
            return found
        pairs = zip(map(_arrays, want), map(_arrays, got))
        return compare.judged_by_case(self.job, found, self.custom, pairs)

    def _comparable(self, outputs: Sequence[values.Value]) -> list[values.Value]:
        """Without those that depend on chance, and with floats that were cast to text read back."""
        kept = _without(outputs, set(self._random))
        for name, element_type in self._printed_floats.items():
            dtype = feeds.dtype_name(element_type)
            for value in kept:
                for index in value.shape.get(name, ()):
                    path, _, texts = value.leaves[index]
                    # Text that is no number stays, and so differs.
                    with contextlib.suppress(ValueError):
                        value.leaves[index] = values.Leaf(path, dtype, texts.astype(dtype))
        return kept

    @functools.cached_property
    def _printed_floats(self) -> dict[str, int]:
        return structure.printed_floats(self.proto)

    @functools.cached_property
    def rounding(self) -> rounding.Rounding | None:
        """What rounding alone does to its outputs, with this cell's kernels."""
        if not nudging.is_inexact(self.proto):
            return None

        @functools.lru_cache(maxsize=None)
        def nudged(times: int) -> Any:
            path = nudging.write_nudged(self.path, str(self.job.cwd), times)
            return open_session(self.job, path, "ORT_DISABLE_ALL")

        random_outputs = functools.partial(structure.random_outputs, self.proto, self.feeds)
        has_seeds = random_outputs() != random_outputs(trust_seeds=True)

        def run_nudged(times: int) -> list[values.Value]:
            # Only a new session draws the same seeded noise again.
            if has_seeds:
                nudged.cache_clear()
            return self._comparable(self.frozen(self._run(nudged(times))))

        return rounding.measured(
            lambda: self._comparable(self.frozen(self._plain_outputs or self.reference())),
            run_nudged,
            nudging.is_quantised(self.proto),
            structure.coarsest_float(self.proto).endswith("float16"),
        )

    @functools.cached_property
    def _random(self) -> dict[str, str]:
        """The outputs behind a random operator that really differ between runs."""
        # Expected outputs may come from another generator.
        trust_seeds = self._only_ort and not self.expected
        suspects = structure.random_outputs(self.proto, self.feeds, trust_seeds)
        if not suspects:
            return {}
        try:
            session = open_session(self.job, self.path, "ORT_DISABLE_ALL")
            first = self.frozen(self._run(session))
        except Exception:
            return suspects
        random: dict[str, str] = {}
        for number in range(1, _MOST_RUNS):
            again = self.frozen(self._run(session))
            is_settled = True
            for name in suspects.keys() - random.keys():
                others = set(self.output_names) - {name}
                before, after = _without(first, others), _without(again, others)
                size = sum(leaf.array.size for value in before for leaf in value.leaves)
                if values.digest(before) != values.digest(after):
                    random[name] = suspects[name]
                elif size * number < _ENOUGH_VALUES:
                    is_settled = False
            if is_settled:
                break
        return {name: operator for name, operator in suspects.items() if name in random}

    def against_expected(
        self, got: Sequence[values.Value], name: str = "", computed_in: str = ""
    ) -> Comparison:
        """`name` is what gave the outputs. The case may expect only some of them."""
        want, given = [], []
        for outputs, value in zip(self.expected, got):
            want.append(_frozen({n: outputs[n] for n in self.output_names if n in outputs}))
            given += _without([value], set(self.output_names) - set(outputs))
        return self.compared(want, given, Sides(EXPECTED, name or "this route"), computed_in)

    def require_evidence(self, outputs: Sequence[values.Value]) -> None:
        """A case that says what it expects may well expect a shape, or nothing but NaN."""
        random = {} if self.custom else self._random
        if random and set(random) == set(self.output_names):
            cause = f"every output depends on {next(iter(random.values()))}, and two runs differ"
            advice = "give inputs that turn the noise off, or a compare() that can judge them"
            raise Verdict(Outcome.BLOCKED, f"{cause}; {advice}")
        if self.expected:
            return
        shapes = set() if self.custom else structure.shape_outputs(self.proto)
        if shapes and shapes | set(random) == set(self.output_names):
            cause = "every output is only a shape, which proves nothing"
            right = f"{self._stem}.outputs.npz" if self._is_file else "expected()"
            raise Verdict(Outcome.FAIL, f"{cause}; to test that, give the right one in {right}")
        try:
            compare.require_evidence(_without(outputs, shapes | set(random)))
        except Verdict as verdict:
            if self.is_generated:
                raise self._needs_inputs(str(verdict)) from None
            raise
        if self.constant and {*self.constant, *shapes, *random} >= self._watched:
            self._require_none_constant()

    def require_every_output_to_count(self) -> None:
        """Raise a Verdict if some output was left out of the comparison, or proves nothing."""
        if self._random and not self.custom:
            cause = f"output {', '.join(self._random)} differs between runs, and was not compared"
            raise Verdict(Outcome.BLOCKED, f"{cause}; give inputs that turn the noise off")
        self._require_none_constant()

    def _require_none_constant(self) -> None:
        if self.constant:
            raise self._needs_inputs(generating.proves_nothing(self.constant))

    def leave_sketch(self, outputs: Results, *, measure: bool = False) -> None:
        """Let the row stand for these outputs, so that cells can be compared with each other.

        The reference route measures the rounding, for the other routes of its cell too.
        """
        if self.job.item or self.custom or self.expects_every_output:
            return
        # A file is the same in every cell. What Python builds may not be.
        built = b"" if self._is_file else self.proto.graph.SerializeToString()
        subject = hashlib.sha256(built + values.digest([values.freeze(self.feeds)]).encode())
        measured = self.rounding if measure and not compare.has_own_tolerance(self.job) else None
        comparable = self._comparable(self.frozen(outputs))
        self.job.stage("match")
        sketching.leave(self.job, subject.hexdigest(), comparable, measured, list(self._random))

    def fingerprint(self) -> str:
        """A hash of the graph, its external data, inputs and expected outputs, wherever from."""
        hashed = hashlib.sha256(self.proto.SerializeToString())
        for tensor in onnx.external_data_helper._get_all_tensors(onnx.load(self.path)):
            hashed.update(tensor.raw_data)
        given = [self.feeds, self.expected, self.is_generated]
        hashed.update(values.digest([values.freeze(given)]).encode())
        return hashed.hexdigest()

    @property
    def _is_file(self) -> bool:
        return self.job.path.endswith(".onnx")

    @property
    def _watched(self) -> set[str]:
        return structure.outputs_of_values(self.proto, self.input_names)

    @property
    def _stem(self) -> str:
        return os.path.splitext(os.path.basename(self.job.path))[0]

    def _from_module(self) -> None:
        module, options = case.load(self.job), self.job.options
        self.custom = getattr(module, "compare", None)
        self._save(case.call(module.graph, options))
        case.seed(1)
        for feed in _each(case.call(module.inputs, options)):
            self._add_feed(feed, f"input {len(self.feeds) + 1} of inputs()")
        if not self.feeds:
            raise Verdict(Outcome.FAIL, "inputs() yields nothing, which proves nothing")
        if hasattr(module, "expected"):
            # So that it sees the same values, if it calls inputs() itself.
            case.seed(1)
            self._expect(_each(case.call(module.expected, options)), "expected()")

    def _from_maker(self) -> None:
        self.path = str(self.job.received / _MADE_GRAPH)
        self.proto = onnx.load(self.path)
        if self._wanted_opset(self.proto):
            self._save(self.proto)
        if self.job.data["loads_case"]:
            self.custom = getattr(case.load(self.job), "compare", None)
        made = values.restore(str(self.job.received / _MADE_VALUES))
        for feed in made["feeds"]:
            self._add_feed(values.thaw_arrays(feed), "the maker's input")
        if made["expected"]:
            self._expect(map(values.thaw_arrays, made["expected"]), "the maker's expected()")

    def _from_file(self) -> None:
        self.path = self.job.path
        self.proto = onnx.load(self.path, load_external_data=False)
        structure.require_external_files(self.proto, self.path)
        if self._wanted_opset(self.proto):
            self._save(onnx.load(self.path))
        base = os.path.splitext(self.job.path)[0]
        inputs, outputs = f"{base}.inputs.npz", f"{base}.outputs.npz"
        if os.path.exists(inputs):
            self._add_feed(values.read_arrays(inputs), os.path.basename(inputs))
        elif not self.input_names:
            self.feeds = [{}]
        elif os.path.exists(outputs):
            cause = f"{self._stem}.outputs.npz needs the inputs that give it"
            raise Verdict(Outcome.BLOCKED, f"{cause}, in {self._stem}.inputs.npz")
        elif not self._take_real_inputs():
            self._generate()
        if os.path.exists(outputs):
            self._expect([values.read_arrays(outputs)], os.path.basename(outputs))

    def _wanted_opset(self, proto: Any) -> int | None:
        """The job's opset, if the graph is at another."""
        wanted = self.job.options.get("opset")
        if wanted is None or int(wanted) == structure.opset_of(proto):
            return None
        return int(wanted)

    def _save(self, proto: Any) -> None:
        opset = self._wanted_opset(proto)
        self.proto = _converted(proto, opset) if opset else proto
        self.path = os.path.join(self.job.cwd, ".graph.onnx")
        # On ext4, writing over the last item's file would wait for the disk.
        with contextlib.suppress(FileNotFoundError):
            os.remove(self.path)
        onnx.save(self.proto, self.path)

    def _add_feed(self, feed: Any, source: str) -> None:
        dtype = self.job.options.get("dtype")
        if dtype and isinstance(feed, Mapping):
            feed = {name: _cast(value, dtype) for name, value in feed.items()}
        try:
            self.feeds.append(feeds.fitted_feed(self.proto, feed))
        except Unfit as error:
            raise Verdict(Outcome.BLOCKED, f"{source} does not fit the graph: {error}") from None

    def _expect(self, sets: Any, source: str) -> None:
        try:
            self.expected = [feeds.fitted_outputs(self.proto, outputs) for outputs in sets]
        except Unfit as error:
            raise Verdict(Outcome.BLOCKED, f"{source} does not fit the graph: {error}") from None
        if len(self.expected) != len(self.feeds):
            counts = f"{len(self.expected)} sets of outputs for {len(self.feeds)} of inputs"
            raise Verdict(Outcome.BLOCKED, f"{source} gives {counts}")

    def _take_real_inputs(self) -> bool:
        real = real_inputs.read(self.job)
        self.is_generated = real.is_partly_generated
        self.constant = [name for name in real.constant if name in self._watched]
        for feed in real.feeds:
            self._add_feed(feed, "an input from its processor")
        return bool(real.feeds)

    def _generate(self) -> None:
        self.is_generated = True
        self.job.tell({"inputs": "generated"})
        try:
            session = open_session(self.job, self.path, "ORT_DISABLE_ALL")
        except Exception:
            # The step itself meets the error, and reports it.
            session = None
        self.job.stage("run")

        def run(feed: dict[str, Any]) -> dict[str, Any]:
            return dict(zip(self.output_names, run_session(session, feed) if session else ()))

        make = functools.partial(feeds.generated_feed, self.proto)
        try:
            self.feeds, self.constant = generating.generate(make, run, self._watched)
        except Unfit as error:
            raise self._needs_inputs(str(error)) from None

    def _needs_inputs(self, why: str) -> Verdict:
        advice = f"put real inputs in {self._stem}.inputs.npz"
        return Verdict(Outcome.BLOCKED, f"{advice}; on generated ones, {why}")

    def _run(self, session: Any) -> list[list[Any]]:
        self.job.stage("run")
        return [run_session(session, feed) for feed in self.feeds]


def _each(given: Any) -> Any:
    """A function that has one set may return it, and need not yield it."""
    return [given] if isinstance(given, (Mapping, np.ndarray, np.generic)) else given


def _cast(value: Any, dtype: str) -> Any:
    if not isinstance(value, (np.ndarray, np.generic)) or value.dtype.kind != "f":
        return value
    return values.as_bfloat16(value) if dtype == "bfloat16" else value.astype(dtype)


def _converted(proto: Any, opset: int) -> Any:
    from onnx import version_converter

    cannot = f"onnx cannot convert this graph to opset {opset}"
    if proto.functions:
        raise Verdict(Outcome.UNSUPPORTED, f"{cannot}: it has functions of its own")
    try:
        converted = version_converter.convert_version(proto, opset)
    except Exception as error:
        raise Verdict(Outcome.UNSUPPORTED, f"{cannot}: {causes.describe(error)}") from error
    if structure.opset_of(converted) != opset:
        raise Verdict(Outcome.UNSUPPORTED, cannot)
    return converted


def _frozen(outputs: Mapping[str, Any]) -> values.Value:
    """Its structure lists each output's leaves under the output's name."""
    leaves: list[values.Leaf] = []
    places = {}
    for name, output in outputs.items():
        own = values.freeze(output, f"output {name}").leaves
        places[name] = list(range(len(leaves), len(leaves) + len(own)))
        leaves += own
    return values.Value(places, leaves)


def _without(results: Sequence[values.Value], names: set[str]) -> list[values.Value]:
    kept = []
    for value in results:
        places = {}
        leaves: list[values.Leaf] = []
        for name, indices in value.shape.items():
            if name not in names:
                places[name] = list(range(len(leaves), len(leaves) + len(indices)))
                leaves += [value.leaves[index] for index in indices]
        kept.append(values.Value(places, leaves))
    return kept


def _arrays(value: values.Value) -> list[Any]:
    return [leaf.array for leaf in value.leaves]
