"""The JSON Schema of a row."""

from typing import Any

from compatrix.model.outcome import OUTCOMES, STAGES
from compatrix.model.row import FIELDS, SCHEMA

_TEXT = {"type": "string"}
_MAYBE_TEXT = {"type": ["string", "null"]}
_MAPPING = {"type": "object", "additionalProperties": _TEXT}
_NAMES = {"type": "array", "items": _TEXT}

_PROPERTIES: dict[str, tuple[dict[str, Any], str]] = {
    "schema": ({"enum": list(range(1, SCHEMA + 1))}, "The version of this format."),
    "time": ({**_TEXT, "format": "date-time"}, "When the check ran."),
    "cell": (_TEXT, "The id of the cell."),
    "axes": (_MAPPING, "The cell's value on each axis."),
    "packages": (_MAPPING, "The version of every package that the check had."),
    "patches": (_NAMES, "The pin patches that changed the cell."),
    "case": (_MAYBE_TEXT, "The case; null in the cell's own `env` row."),
    "options": ({"type": "object"}, "The options that the case ran with."),
    "route": (_TEXT, "The route that the case took."),
    "stage": ({"enum": [*STAGES, None]}, "The last stage that was reached."),
    "outcome": ({"enum": list(OUTCOMES)}, "Only `pass` means that it ran and agreed."),
    "cause": (_MAYBE_TEXT, "The root cause, in one line."),
    "known": ({"type": "boolean"}, "Whether a `known` entry covers it."),
    "execution": ({"enum": ["native", "emulated", None]}, "Null where nothing was executed."),
    "reused_from": (_MAYBE_TEXT, "The cell in which it really ran."),
    "lock": (_MAYBE_TEXT, "A hash of the exact artifacts."),
    "case_hash": (_MAYBE_TEXT, "A hash of the case and its files."),
    "machine": (_MAYBE_TEXT, "The platform, processor, C library and compiler."),
    "seconds": ({"type": "number"}, "How long it took."),
    "peak_memory": ({"type": ["number", "null"]}, "The most memory that it held, in bytes."),
    "log": (_TEXT, "Its output."),
    "command": (_TEXT, "The command that repeats it."),
    "relaxed": (_NAMES, "The packages on which declared pins were lifted."),
    "tightened": (_NAMES, "Those of `patches` that lifted no declared pin."),
    "builds": (_MAPPING, "The build string of each conda package."),
    "from_pypi": (_NAMES, "The packages of a conda cell that came from PyPI."),
    "gpu": (_MAYBE_TEXT, "The GPU and its driver."),
    "link": (_MAYBE_TEXT, "A report of this failure."),
    "reuse": (_MAYBE_TEXT, "Why a result of another cell did or did not count here."),
    "probe": (_MAYBE_TEXT, "A hash of the code that ran the check."),
    "made_with": ({**_MAPPING, "type": ["object", "null"]}, "The axes of the maker."),
    "other_packages": (_MAPPING, "The packages of the maker or the baseline."),
    "metrics": ({"type": "object"}, "Measurements, by name."),
    "inputs": ({"enum": ["given", "generated", None]}, "Where the inputs came from."),
    "witness": (_MAYBE_TEXT, "What the outputs were compared with."),
    "blocked_by": (_MAYBE_TEXT, "The route, or the other environment, that did not pass."),
}


def row_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A compatrix row: one case, with one set of options, along one route, in one cell",
        "type": "object",
        "required": list(FIELDS),
        "properties": {
            name: {**shape, "description": meaning}
            for name, (shape, meaning) in _PROPERTIES.items()
        },
    }
