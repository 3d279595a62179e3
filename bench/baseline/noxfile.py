"""What a careful engineer writes by hand: uv, one process and one Inductor cache for each cell."""

import json
import os
from pathlib import Path

import nox

HERE = Path(__file__).parent
CELLS: list[dict[str, str]] = json.loads(os.environ["BENCH_CELLS"])


@nox.session(venv_backend="uv")
@nox.parametrize("cell", [nox.param(cell, id="-".join(cell.values())) for cell in CELLS])
def check(session: nox.Session, cell: dict[str, str]) -> None:
    pins = [f"{name}=={version}" for name, version in cell.items()]
    # The downloads are cached, so no time need go on asking the index.
    session.install("--offline", *pins, "onnxscript", "setuptools")
    scratch = Path(session.create_tmp()).resolve()
    verdicts = Path(os.environ["BENCH_VERDICTS"]) / ("-".join(cell.values()) + ".json")
    variables = {
        "TMPDIR": str(scratch),
        "TORCHINDUCTOR_CACHE_DIR": str(scratch / "inductor"),
        # Two cells run on two cores, so more threads would only fight.
        "OMP_NUM_THREADS": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    cases = sorted(HERE.parent.glob("cases/*.py"))
    session.run("python", HERE / "check.py", verdicts, *cases, env=variables)
