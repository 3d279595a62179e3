"""Hashes of values and files."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

_as_json = json.JSONEncoder(sort_keys=True, default=str).encode


def digest(*values: object) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(_as_json(values).encode()).hexdigest()[:20]


def sha256_of(path: str | Path) -> str:
    hashed = hashlib.sha256()
    with open(path, "rb") as stream:
        while block := stream.read(2**20):
            hashed.update(block)
    return hashed.hexdigest()


def file_digest(path: str | Path) -> str:
    """A file's SHA-256, or the empty string if it cannot be read."""
    try:
        return sha256_of(path)
    except OSError:
        return ""
