"""Reading and writing files."""

import json
import os
import secrets
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from compatrix.errors import InputError
from compatrix.system.hashing import file_digest

MAX_TEXT_BYTES = 4 * 2**20


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MiB")
    return data


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file that a person wrote, without its encoding's marks and with plain line ends."""
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        problem = f"not {error.encoding.upper()} text ({error.reason})"
        raise InputError(f"{path}:{line}: {problem}; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def normalise_spaces(text: str) -> str:
    """Without the odd spaces that word processors and web pages leave in code."""
    return text.translate({0xA0: " ", 0x202F: " ", 0x200B: None})


def write_atomic(path: Path, content: str | bytes) -> None:
    """Replace a file whole. This also leaves the other names of a hard link untouched."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def is_ours(path: Path, *, mark: str = "", digests: Collection[str] = ()) -> bool:
    """Whether compatrix wrote this file: it holds `mark`, or its SHA-256 is among `digests`."""
    if path.is_symlink() or not path.is_file():
        return False
    if mark:
        with path.open("rb") as stream:
            if mark.encode() in stream.read(MAX_TEXT_BYTES):
                return True
    return bool(digests) and file_digest(path) in digests


def refuse_to_overwrite(
    path: Path, advice: str, *, mark: str = "", digests: Collection[str] = ()
) -> None:
    """Raise unless `path` is free or `is_ours`. `advice` tells the user what to do instead."""
    if os.path.lexists(path) and not is_ours(path, mark=mark, digests=digests):
        raise InputError(f"{path}: compatrix did not write this, and will not replace it; {advice}")


def read_pyproject(folder: Path) -> dict[str, Any]:
    """Empty if the folder has none."""
    return read_toml(folder / "pyproject.toml")


def read_toml(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
