"""Imports one package of the cell, and confirms what torch was built for."""

from __future__ import annotations

import importlib
import sys

from compatrix_sdk import Job, Outcome, Verdict


def run(job: Job) -> None:
    job.stage("import")
    for name in job.options["modules"]:
        if name == "openvino":
            # Importing it reports to its vendor, unless this package cannot be imported.
            sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        module = importlib.import_module(name)
        print("imported", name, getattr(module, "__version__", ""))
        if name == "torch":
            built, wanted = module.version.cuda or "cpu", job.options.get("cuda", "default")
            print("torch is built for", built if built == "cpu" else f"CUDA {built}")
            if wanted not in ("default", built):
                raise Verdict(
                    Outcome.UNAVAILABLE, f"the cell asks for {wanted}, but torch is for {built}"
                )
