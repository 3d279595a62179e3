"""A command, judged by its exit status. pytest and unittest give a row for each test."""

from pathlib import Path

from compatrix.model.route import Route, Step

HERE = Path(__file__).parent
_RUN = Step(HERE / "run_command.py", reusable=False, judged_by_exit=True)
ROUTES = [Route("command", "command", [_RUN], reference=True)]
