"""Reading what the probe reported."""

from __future__ import annotations

import json
from pathlib import Path

from compatrix.model.result import WHOLE
from compatrix_sdk.protocol import Event


def read_report(path: Path) -> dict[str, Event]:
    """All that was said of each item, and under WHOLE of the process, in the order of starting."""
    report: dict[str, Event] = {WHOLE: {}}
    if not path.exists():
        return report
    with path.open("rb") as lines:
        for line in lines:
            try:
                event: Event = json.loads(line)
            except ValueError:
                # A crash cut it short.
                break
            known = report.setdefault(event.get("item", WHOLE), {})
            if "metrics" in event:
                event["metrics"] = {**known.get("metrics", {}), **event["metrics"]}
            known.update(event)
    return report
