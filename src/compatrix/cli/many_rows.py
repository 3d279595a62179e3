"""A setting for the commands that a million rows may pass through."""

import gc

# About what the rows of one large cell come to.
_NEW_OBJECTS = 200_000


def collect_rarely() -> None:
    """Rows are in no cycles, and Python would spend a tenth of the time looking for some."""
    gc.set_threshold(_NEW_OBJECTS)
