"""Hashes of values and files."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path


def digest(*values: object) -> str:
    """A short, stable hash of JSON-like values."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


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
