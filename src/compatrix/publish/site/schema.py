"""The JSON Schema of a row."""

import typing
from typing import Any

import msgspec

from compatrix.model.row import FIELDS, SCHEMA, Row

# A row of schema 1 may end before the fields that schema 2 added.
_REQUIRED = FIELDS[: FIELDS.index("made_with")]


def row_schema() -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([Row])
    properties = definitions.pop("Row")["properties"]
    for name, hint in typing.get_type_hints(Row, include_extras=True).items():
        properties[name].pop("default", None)
        properties[name]["description"] = typing.get_args(hint)[1]
    properties["schema"]["maximum"] = SCHEMA
    properties["time"]["format"] = "date-time"
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A compatrix row: one case, with one set of options, along one route, in one cell",
        "type": "object",
        "required": list(_REQUIRED),
        "properties": properties,
        "$defs": definitions,
    }
