"""What a step of `explain` is told, and what it leaves behind."""

from __future__ import annotations

import json
import os
from typing import Any

from ..job import Job


def settings(job: Job) -> dict[str, Any]:
    """Taken out of the options, so that the case's functions never see them."""
    return dict(job.options.pop("explain", {}))


def leave(job: Job, finding: dict[str, Any]) -> None:
    with open(os.path.join(job.handover, "finding.json"), "w", encoding="utf-8") as stream:
        json.dump(finding, stream)


def leave_case(job: Job, lines: list[str]) -> None:
    with open(os.path.join(job.handover, "case.py"), "w", encoding="utf-8") as stream:
        stream.write("\n".join(lines) + "\n")


def header(
    job: Job, needs: list[str], routes: list[str], files: list[str], about: str
) -> list[str]:
    keys = {"routes": routes, "files": files, "rtol": job.rtol, "atol": job.atol}
    lines = ["/// script", f"dependencies = {json.dumps(needs)}", "[tool.compatrix]"]
    for key, value in keys.items():
        if value not in (None, []):
            lines.append(f"{key} = {json.dumps(value)}")
    if job.device == "cuda":
        lines.append('options = { device = ["cuda"] }')
    about = about.replace("\\", "/").replace('"', "'")
    comments = [f"# {line}" for line in (*lines, "///")]
    return [*comments, f'"""Reduced by `compatrix explain`: {about}."""', ""]
