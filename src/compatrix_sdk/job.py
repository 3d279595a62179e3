"""What a step is given, and how it answers."""

from __future__ import annotations

import copy
import hashlib
import json
import math
import os
from pathlib import Path
from typing import Any

from .outcome import STAGES, Outcome
from .protocol import Event, JobFile


class Verdict(Exception):
    """Raise it to end a step with an outcome that the step is sure of."""

    def __init__(self, outcome: Outcome | str, cause: str) -> None:
        super().__init__(cause)
        self.outcome = Outcome(outcome)


class Job:
    """The argument of a step's `run()`: one case, or one item of it, with one set of options."""

    def __init__(self, data: JobFile) -> None:
        #: The case's file, its Python where it has any, and its kind.
        self.path = data.get("path", "")
        self.source = data.get("source", "")
        self.kind = data.get("kind", "")
        self.options: dict[str, Any] = data.get("options", {})
        #: The item's name, or the empty string. Its value is `options["item"]`.
        self.item = ""
        #: The case's tolerances, or else the route's. None means the usual ones.
        self.rtol = data.get("rtol")
        self.atol = data.get("atol")
        #: The folder that the step before left.
        self.received = Path(data.get("received", ""))
        self._handover = Path(data.get("handover", ""))
        #: The empty folder in which the step runs.
        self.cwd = Path(data["cwd"])
        self.data = data
        self._pid = os.getpid()
        self._stage = ""
        self._report: int | None = None

    @property
    def handover(self) -> Path:
        """An empty folder for the step after."""
        self._handover.mkdir(exist_ok=True)
        return self._handover

    @property
    def device(self) -> str:
        return str(self.options.get("device", "cpu"))

    def stage(self, name: str) -> None:
        """Say how far the step has come. It is written at once, so it is known after a crash."""
        if name not in STAGES:
            cause = f"job.stage({name!r}): a stage is run, compile, export, load or match"
            raise Verdict(Outcome.ERROR, cause)
        if name != self._stage:
            self.tell({"stage": name})
            self._stage = name

    def measure(self, /, **metrics: float) -> None:
        """Add numbers to the row's `metrics`. JSON has no infinity or NaN, so those are dropped."""
        finite = {}
        for name, value in metrics.items():
            if math.isfinite(value):
                finite[name] = value if type(value) is int else float(value)
        self.tell({"metrics": finite})

    def compared_with(self, witness: str) -> None:
        """Say what judged the outputs, for the row's `witness`."""
        self.tell({"witness": witness})

    def for_item(self, name: str) -> Job:
        """The same job for one item, which has folders of its own."""
        if self._report is None:
            # Opening the file for each line would cost as much as a small item does.
            self._report = os.open(self.data["report"], os.O_WRONLY | os.O_APPEND)
        job = copy.copy(self)
        job.item = name
        job._stage = ""
        job.options = dict(self.options)
        folder = item_folder(name)
        job._handover = self._handover / folder
        job.received = self.received / folder
        return job

    def tell(self, event: Event) -> None:
        """Append to the report. It is a file, because stdout belongs to the case."""
        # A child that the case forked must not report in its name.
        if os.getpid() != self._pid:
            return
        if self.item:
            event = {**event, "item": self.item}
        line = json.dumps(event).encode() + b"\n"
        if self._report is not None:
            os.write(self._report, line)
            return
        with open(self.data["report"], "ab") as stream:
            stream.write(line)


def item_folder(name: str) -> str:
    """An item's part of a folder that is handed on. Its name may hold any character."""
    return hashlib.sha256(name.encode()).hexdigest()[:20]
