"""OpenVINO's CPU device, in full precision and with its telemetry off."""

from __future__ import annotations

import os
import sys
from typing import Any, Mapping, Sequence

import numpy as np

from compatrix_sdk import Job, Outcome, Verdict


def run_file(job: Job, path: str, feeds: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """For each feed of arrays, the file's outputs in order."""
    job.stage("load")
    if job.device != "cpu":
        raise Verdict(Outcome.UNSUPPORTED, "this route runs on OpenVINO's CPU device only")
    # Importing openvino reports to its vendor, unless this package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    if not hasattr(openvino, "Core"):
        raise Verdict(Outcome.UNSUPPORTED, "this OpenVINO has no openvino.Core")
    settings = {
        # On a processor that has bfloat16, the default is to compute in that.
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),
    }
    core = openvino.Core()
    model = core.compile_model(core.read_model(path), "CPU", settings)
    if any(port.get_element_type() == openvino.Type.bf16 for port in model.inputs + model.outputs):
        raise Verdict(Outcome.UNSUPPORTED, "OpenVINO is given numpy arrays, which lack bfloat16")
    job.stage("run")
    results = []
    for feed in feeds:
        given = {}
        for port in model.inputs:
            # A port can have several names, where OpenVINO has merged an input with its copy.
            name = next(name for name in feed if name in port.get_names())
            given[port] = feed[name].copy()
        outputs = model(given)
        results.append([np.array(outputs[port]) for port in model.outputs])
    return results
