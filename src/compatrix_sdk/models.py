"""A model case: its module, its inputs and what eager mode makes of them."""

from __future__ import annotations

import copy
from typing import Any, Callable, Sequence

import torch

from . import case, compare, rounding, values
from .job import Job, Verdict
from .outcome import Outcome


def mapped(function: Callable[[Any], Any], item: Any, kind: type = torch.Tensor) -> Any:
    """Apply a function to everything of a kind in nested containers."""
    if isinstance(item, kind):
        return function(item)
    if isinstance(item, dict):
        return {key: mapped(function, inner, kind) for key, inner in item.items()}
    if not isinstance(item, (list, tuple)):
        return item
    inners = [mapped(function, inner, kind) for inner in item]
    if hasattr(item, "_fields"):
        return type(item)(*inners)
    return type(item)(inners)


def tensors(item: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, item)
    return found


class _Slot:
    """Where a tensor stood."""


def skeleton_of(item: Any) -> Any:
    """The containers without their tensors, which `fill` puts back."""
    return mapped(lambda tensor: _Slot(), item)


def fill(skeleton: Any, remaining: list[Any]) -> Any:
    return mapped(lambda slot: remaining.pop(0), skeleton, _Slot)


def flat_outputs(output: Any) -> list[Any]:
    """Its tensors and numbers, in the order in which `values.freeze` finds them."""
    if output is None:
        return []
    if isinstance(output, torch.Tensor):
        return [output]
    if isinstance(output, (list, tuple)):
        inners = list(output)
    elif hasattr(output, "keys"):
        inners = list(output.values())
    elif hasattr(output, "__dataclass_fields__"):
        inners = [getattr(output, name) for name in output.__dataclass_fields__]
    else:
        return [torch.tensor(output)]
    found = []
    for inner in inners:
        found += flat_outputs(inner)
    return found


def apply(function: Callable[..., Any], given: Any) -> Any:
    return function(**given) if isinstance(given, dict) else function(*given)


def require_device(job: Job) -> None:
    if job.device != "cuda":
        return
    if not torch.cuda.is_available():
        # The plan saw a card. With a driver that is too old, torch only warns and finds none.
        if torch.version.cuda:
            cause = (
                f"torch for CUDA {torch.version.cuda} cannot use this GPU; is its driver too old?"
            )
            raise Verdict(Outcome.ERROR, cause)
        raise Verdict(Outcome.NOT_RUN, "this build of torch finds no CUDA device")
    # TF32 rounds to ten bits, which would be called a mismatch.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False


def load_program(job: Job, path: str) -> Any:
    """The exported program in a .pt2 file."""
    job.stage("load")
    require_device(job)
    if not hasattr(getattr(torch, "export", None), "load"):
        raise Verdict(Outcome.UNSUPPORTED, "this torch has no torch.export.load")
    return torch.export.load(path)


class ModelCase:
    """A case with `model()` and `inputs()`, built with the job's options and seeded."""

    def __init__(self, job: Job) -> None:
        job.stage("run")
        self.job = job
        require_device(job)
        case.seed()
        self._case = case.load(job)
        #: What the case returned. `model()` gives a copy that is safe to run.
        self.built = self.build()
        job.tell({"inputs": "given"})
        case.seed(1)
        made = case.call(self._case.inputs, job.options)
        # Each is copied as it comes, in case the generator changes one tensor in place.
        self.inputs = [mapped(self._place, _as_arguments(_copied(one))) for one in made]
        if not self.inputs:
            raise Verdict(Outcome.FAIL, "inputs() yields nothing, which proves nothing")

    @property
    def custom(self) -> Callable[..., Any] | None:
        return getattr(self._case, "compare", None)

    @property
    def has_own_inputs(self) -> bool:
        """Whether making them is part of what is tested, so that no baseline's replace them."""
        return bool(getattr(self._case, "OWN_INPUTS", False))

    def model(self) -> Any:
        """A copy that has seen no input, as a forward pass may leave state behind."""
        try:
            return copy.deepcopy(self.built)
        except Exception:
            return self.build()

    def outputs(self, function: Callable[..., Any]) -> list[Any]:
        results = []
        for given in self.inputs:
            case.seed(2)
            with torch.no_grad():
                results.append(_copied(apply(function, _copied(given))))
        return results

    def use_inputs(self, feeds: Sequence[Sequence[Any]]) -> None:
        """Take another environment's tensors for each input, as a seed may give others here."""
        if [len(feed) for feed in feeds] != [len(tensors(given)) for given in self.inputs]:
            raise Verdict(Outcome.BLOCKED, "the case has other inputs in the two environments")
        replaced = []
        for given, feed in zip(self.inputs, feeds):
            chosen = []
            for own, theirs in zip(tensors(given), feed):
                # Where the two are equal, its own tensor has the strides that the case chose.
                is_same = own.dtype == theirs.dtype and own.cpu().equal(theirs.cpu())
                chosen.append(own if is_same else theirs.to(own.device))
            replaced.append(fill(skeleton_of(given), chosen))
        self.inputs = replaced

    def match(self, expected: Sequence[Any], actual: Sequence[Any], strictly: bool = False) -> None:
        """`strictly` makes no allowance for what rounding does to this model."""
        compare.agree(
            self.job,
            [values.freeze(output) for output in expected],
            [values.freeze(output) for output in actual],
            self.custom,
            lambda index: (expected[index], actual[index]),
            None if strictly else self.rounding,
        )

    def rounding(self, model: Any = None) -> rounding.Rounding | None:
        """What rounding alone does to its outputs. `model` is one with other weights."""
        if not any(_can_be_nudged(one) for one in self.built.parameters()):
            return None
        generator = torch.Generator().manual_seed(0)

        def run(times: int = 0) -> list[values.Value]:
            own = self.model() if model is None else copy.deepcopy(model)
            if times:
                _nudge_weights(own, generator, times)
            return [values.freeze(output) for output in self.outputs(own)]

        is_quantised = any("quantiz" in type(one).__module__ for one in self.built.modules())
        is_half = any("float16" in _dtype_name(one) for one in self.built.parameters())
        return rounding.measured(run, run, is_quantised, is_half)

    def fingerprint(self, outputs: Sequence[Any]) -> str:
        """A hash of what the case really computes with, from wherever that was read."""
        described = [weights(self.built), tensors(self.inputs), outputs]
        for module in self.built.modules():
            # A TorchScript module's code may come from a file that native code read.
            if isinstance(module, torch.jit.ScriptModule):
                described.append(str(getattr(module, "code", "")))
        return values.digest([values.freeze(part) for part in described])

    def build(self, seed: int = 0) -> Any:
        """Call the case's model() anew. Another seed gives other random weights."""
        case.seed(seed)
        model = case.call(self._case.model, self.job.options)
        if not isinstance(model, torch.nn.Module):
            raise Verdict(
                Outcome.FAIL, f"model() returns a {type(model).__name__}, not a torch.nn.Module"
            )
        if "dtype" in self.job.options:
            model = model.to(getattr(torch, self.job.options["dtype"]))
        if "device" in self.job.options:
            model = model.to(self.job.device)
        model.eval()
        return model

    def _place(self, tensor: Any) -> Any:
        if "dtype" in self.job.options and tensor.is_floating_point():
            tensor = tensor.to(getattr(torch, self.job.options["dtype"]))
        return tensor.to(self.job.device) if "device" in self.job.options else tensor


def _nudge_weights(model: Any, generator: Any, times: int) -> None:
    """Change their last bits, which does to the outputs what another kernel's rounding would."""
    for weight in filter(_can_be_nudged, model.parameters()):
        size = times * rounding.NUDGES[_dtype_name(weight)]
        factors = torch.empty(weight.shape).uniform_(1 - size, 1 + size, generator=generator)
        weight.data = (weight.data * factors.to(weight.device)).to(weight.dtype)


def _can_be_nudged(weight: Any) -> bool:
    return _dtype_name(weight) in rounding.NUDGES


def _dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).split(".")[-1]


def _as_arguments(given: Any) -> Any:
    if hasattr(given, "keys"):
        return {key: given[key] for key in sorted(given.keys())}
    return tuple(given) if isinstance(given, (list, tuple)) else (given,)


def _copied(item: Any) -> Any:
    """Unlike clone(), deepcopy keeps strides and aliasing, on which bugs depend."""
    try:
        return copy.deepcopy(item)
    except Exception:
        return mapped(lambda tensor: tensor.detach().clone(), item)


def weights(model: Any) -> dict[str, Any]:
    """Parameters, buffers, and tensors that are kept as plain attributes."""
    found = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    for prefix, module in model.named_modules():
        found.update({f"{prefix}.{k}": v for k, v in vars(module).items() if torch.is_tensor(v)})
    return found
