"""What the runner asks of the probe, and how the probe answers."""

from __future__ import annotations

import json
import os
from typing import Any


class Verdict(Exception):
    """Ends a step with an outcome that the probe is sure of."""

    def __init__(self, outcome: str, cause: str) -> None:
        super().__init__(cause)
        self.outcome = outcome


class Job:
    def __init__(self, data: dict[str, Any]) -> None:
        #: A module of steps/.
        self.step: str = data["step"]
        #: The case's file, and its Python where it has any.
        self.path: str = data.get("path", "")
        self.source: str = data.get("source", "")
        self.options: dict[str, Any] = data.get("options", {})
        self.rtol: float | None = data.get("rtol")
        self.atol: float | None = data.get("atol")
        #: The files that the step before left, and a folder for the step after.
        self.received: str = data.get("received", "")
        self.handover: str = data.get("handover", "")
        #: The report's file. stdout belongs to the case.
        self.report: str = data["report"]
        self.cwd: str = data["cwd"]
        #: Keys that only one step, or only the shortcuts, understand.
        self.data = data
        self._pid = os.getpid()

    @property
    def device(self) -> str:
        return str(self.options.get("device", "cpu"))

    def stage(self, name: str) -> None:
        """Written at once, so that the stage is known after a crash."""
        self.tell(stage=name)

    def tell(self, **event: Any) -> None:
        # A child that the case forked must not report in its name.
        if os.getpid() == self._pid:
            with open(self.report, "a", encoding="utf-8") as stream:
                stream.write(json.dumps(event) + "\n")
