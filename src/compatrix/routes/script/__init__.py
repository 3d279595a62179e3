"""A script, judged by its exit status, and by the numbers that it prints in two environments."""

from pathlib import Path

from compatrix.model.route import Role, Route, Step

HERE = Path(__file__).parent
_RUN = Step(HERE / "run_script.py", judged_by_exit=True)


def comparing_steps(other: Role) -> list[Step]:
    """They hold what it prints in the cell to what it prints in the `other` environment."""
    record = Step(HERE / "record.py", role=other, reusable=False, runs=2)
    return [record, Step(HERE / "replay.py", reusable=False, runs=3)]


ROUTES = [
    Route("script", "script", [_RUN], reference=True),
    Route("baseline", "script", comparing_steps(Role.BASELINE)),
]
