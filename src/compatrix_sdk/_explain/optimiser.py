"""Which of ONNX Runtime's optimisations changes a graph's result."""

from __future__ import annotations

import os
import re

import onnx
import onnxruntime

from ..job import Job
from . import runs
from .cutting import Part
from .shrinking import shrunk

_LEVELS = ("ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_LAYOUT", "ORT_ENABLE_ALL")
# The log names the transformers that ran, but not the rules inside the rule-based ones.
_RULE_NAME = re.compile(rb"(?<=\0)[A-Z][A-Za-z_]{2,50}(?:Fusion|Elimination|Rewrite|Transformer)\0")
_IRREGULAR = (
    *("EliminateIdentity", "EliminateSlice", "EliminateDropout", "FuseReluClip"),
    *("ClipQuantRewrite", "ReluQuantRewrite", "NotWhereFusion", "Pad_Fusion", "DivMulFusion"),
    *("ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "MatMul_BatchNormalization_Fusion"),
    *("CastElimination", "NoopElimination", "ExpandElimination", "UnsqueezeElimination"),
    *("GemmSumFusion", "GemmTransposeFusion", "CastChainElimination", "LabelEncoderFusion"),
)


def levels() -> list[str]:
    return [level for level in _LEVELS if hasattr(onnxruntime.GraphOptimizationLevel, level)]


def guilty_passes(job: Job, part: Part, level: str) -> list[str]:
    """The fewest that have to be switched off for the result to be right, if any do that."""
    expected = runs.run(job, part)

    def cures(names: list[str]) -> bool:
        ended = runs.run(job, part, level, disabled_optimizers=set(names))
        return runs.symptom(job, expected, ended) is None

    log = runs.run(job, part, level, verbose=True).log
    logged = re.findall(r"GraphTransformer (\w+) modified: 1", log)
    names = sorted({*_IRREGULAR, *_built_in(), *logged})
    # A rule is a better answer than the transformer that holds it.
    for candidates in ([name for name in names if "RuleBased" not in name], names):
        if cures(candidates):
            return shrunk(candidates, cures)
    return []


def optimised_operators(job: Job, part: Part, level: str) -> list[str] | None:
    path = os.path.join(job.cwd, ".optimised.onnx")
    if os.path.exists(path):
        os.remove(path)
    runs.run(job, part, level, save_to=path)
    return [node.op_type for node in onnx.load(path).graph.node] if os.path.exists(path) else None


def _built_in() -> set[str]:
    """Names from the library's own strings, so that a new release's passes are found too."""
    from onnxruntime.capi import onnxruntime_pybind11_state as library

    with open(library.__file__, "rb") as stream:
        return {name[:-1].decode() for name in _RULE_NAME.findall(stream.read())}
