"""Files that a case's save() wrote in the maker, read by its load() in the cell."""

from pathlib import Path

from compatrix.model.route import Role, Route, Step

HERE = Path(__file__).parent
_STEPS = [Step(HERE / "call_save.py", role=Role.MAKER), Step(HERE / "call_load.py")]
ROUTES = [Route("load", "saved", _STEPS, reference=True)]
