"""Each item of a case, as a function to call."""

from pathlib import Path

from compatrix.model.route import Route, Step

HERE = Path(__file__).parent
ROUTES = [Route("call", "items", [Step(HERE / "call_item.py")], reference=True)]
