"""A script, judged by its exit status and output."""

from pathlib import Path

from compatrix.model.route import Route, Step

HERE = Path(__file__).parent
_RUN = Step(HERE / "run_script.py", judged_by_exit=True)
ROUTES = [Route("script", "script", [_RUN], reference=True)]
