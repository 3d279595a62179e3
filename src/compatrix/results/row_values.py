"""A row as a tuple in the order of `FIELDS`, the form in which rows are pickled and decoded.

`Row(**fields)` and `getattr` look up each of some forty names for every row, which takes longer
than parsing its JSON. So these two functions are written out from the fields, as `dataclasses`
writes an `__init__`, and take a fraction of the time.
"""

from collections.abc import Callable, Sequence
from typing import Any

from compatrix.model.row import FIELDS, Row

Values = Sequence[Any]

_EACH_FIELD = ", ".join(f"row.{name}" for name in FIELDS)
_SOURCE = f"""
def values_of(row):
    return {_EACH_FIELD}

def row_of(values):
    row = Row.__new__(Row)
    {_EACH_FIELD} = values
    return row
"""
_functions: dict[str, Any] = {"Row": Row}
exec(_SOURCE, _functions)

values_of: Callable[[Row], Values] = _functions["values_of"]
row_of: Callable[[Values], Row] = _functions["row_of"]
