"""Runs the nodes that were cut out for one subject, and says how each that is wrong goes wrong."""

from __future__ import annotations

import json
from typing import Any

from compatrix_sdk import Job, Verdict, causes, compare, values
from compatrix_sdk.compare import Sides
from compatrix_sdk.sessions import open_session, run_session

_OF_OPERATOR = Sides("onnx's reference implementation", "ONNX Runtime")
_OF_PAIR = Sides("the unoptimised nodes", "the optimised")


def run(job: Job) -> None:
    by_model: dict[str, list[dict[str, Any]]] = {}
    for cut in json.loads((job.received / "answer.json").read_bytes())["cuts"]:
        if cut["subject"] == job.options["subject"]:
            by_model.setdefault(cut["model"], []).append(cut)
    wrong = {}
    for cuts in by_model.values():
        sessions: dict[str, Any] = {}
        for cut in cuts:
            symptom = _symptom(job, cut, sessions)
            if symptom:
                wrong[cut["name"]] = symptom
    (job.handover / "answer.json").write_text(json.dumps(wrong), encoding="utf-8")


def _symptom(job: Job, cut: dict[str, Any], sessions: dict[str, Any]) -> tuple[str, str] | None:
    """An outcome and its cause. `sessions` holds those of the cut's model, by level."""
    kept = values.restore(str(job.received / cut["name"]))
    feed = dict(values.thaw_arrays(kept["feed"][0]))

    def outputs(level: str) -> list[values.Value]:
        if level not in sessions:
            sessions[level] = open_session(job, str(job.received / f"{cut['model']}.onnx"), level)
        return [values.freeze(run_session(sessions[level], feed))]

    expected, sides = kept.get("expected"), _OF_OPERATOR
    if expected is None:
        expected, sides = outputs("ORT_DISABLE_ALL"), _OF_PAIR
    try:
        actual = outputs("ORT_ENABLE_ALL")
    except (Verdict, MemoryError):
        raise
    except Exception as error:
        return "fail", f"{cut['nodes']}: {causes.describe(error)}"
    found = compare.compared(job, expected, actual, sides, cut["computed_in"])
    if not found.worst:
        return None
    return "mismatch", f"{cut['nodes']}: {found.worst[1].rpartition(' on input ')[0]}"
