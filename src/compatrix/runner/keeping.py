"""`--keep`: handing the user the files that a route made."""

import re
import shutil
from pathlib import Path

from compatrix.model.case import as_text
from compatrix.model.route import Role
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.plan import Job, StepCall


def keep_files(folder: Path, job: Job, call: StepCall, handover: str) -> None:
    """Copy what a maker's step left to FOLDER/MAKER/CASE/ROUTE."""
    if call.step.role is not Role.MAKER:
        return
    case = "_".join([job.key.case, *(f"{k}-{as_text(v)}" for k, v in call.options.items())])
    target = folder / call.cell.id / re.sub(r"[^\w.+-]", "-", case) / job.key.route
    shutil.copytree(handovers() / handover, target, dirs_exist_ok=True)
