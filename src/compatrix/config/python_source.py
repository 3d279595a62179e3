"""Reading a Python file as Python itself would."""

import ast
import importlib.util
import warnings
from pathlib import Path

from compatrix.errors import InputError

MAX_BYTES = 4 * 2**20


def read_python(path: Path) -> tuple[str, ast.Module]:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        source = importlib.util.decode_source(data)
    except (SyntaxError, UnicodeDecodeError, LookupError) as error:
        raise InputError(f"{path}: Python cannot decode it ({error}); save it as UTF-8") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return source, ast.parse(source)
    except SyntaxError as error:
        raise InputError(f"{path}:{error.lineno or 1}: not valid Python: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path}: not valid Python: {error}") from None
