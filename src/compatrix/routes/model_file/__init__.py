"""A saved model that is itself the case. What it needs comes from its suffix."""

from pathlib import Path

from compatrix.model.route import Role, Route, Step

HERE = Path(__file__).parent
_RECORD = Step(HERE / "record.py", ["numpy"], Role.BASELINE)
ROUTES = [
    Route("load", "file", [Step(HERE / "load_and_run.py", ["numpy"])], reference=True),
    Route("baseline", "file", [_RECORD, Step(HERE / "replay.py", ["numpy"])]),
]
