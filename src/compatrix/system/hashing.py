"""Hashes of values and files."""

import hashlib
import json
from pathlib import Path


def digest(*values: object) -> str:
    """A short, stable hash of JSON-like values."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_digest(path: str | Path) -> str:
    """A file's SHA-256, or the empty string if it cannot be read."""
    try:
        with open(path, "rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return ""
