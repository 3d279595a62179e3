"""When two causes are one fault."""

import functools
import re


@functools.lru_cache(maxsize=4096)
def cause_signature(cause: str | None) -> str:
    """A cause without the numbers that vary between runs of one fault."""
    return re.sub(r"0x[0-9a-f]+|(?<![A-Za-z])\d+(\.\d+)*(e[-+]?\d+)?", "#", cause or "")
