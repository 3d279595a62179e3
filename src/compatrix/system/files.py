"""Reading and writing files."""

import codecs
import os
import secrets
from collections.abc import Collection
from pathlib import Path

from compatrix.errors import InputError
from compatrix.system.hashing import file_digest

MAX_TEXT_BYTES = 4 * 2**20

# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A file that a person wrote, whatever its encoding mark and line ends."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MiB")
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise InputError(f"{path}: damaged {encoding} text; save it as UTF-8") from None
        try:
            text = data.decode("cp1252")
        except UnicodeDecodeError:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(f"{path}:{line}: not text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def unpasted(text: str) -> str:
    """Without the odd spaces that word processors and web pages leave in code."""
    return text.translate({0xA0: " ", 0x202F: " ", 0x200B: None})


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) >= 2 and data[:2].count(0) == 1:
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8-sig"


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
