"""Searching files, and whatever they hold packed, for marked secrets."""

import base64
import contextlib
import gzip
import io
import lzma
import re
import sqlite3
import zipfile
import zlib
from urllib.parse import unquote_to_bytes

from support import unpacked

#: Every secret of the tests starts and ends with this, so that a cut one is found too.
MARK = "Zq7Xk9"


def secret(place, odd=""):
    return f"{MARK}{place}{odd}40w{MARK}"


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def leak_in(data):
    """The text round the first mark, plain, percent-encoded or in base64."""
    readings = [data, unquote_to_bytes(data)]
    for run in re.findall(rb"[A-Za-z0-9+/]{8,400}", data):
        for offset in range(4):
            whole = (len(run) - offset) // 4 * 4
            readings.append(base64.b64decode(run[offset : offset + whole]))
    for reading in readings:
        position = reading.find(MARK.encode())
        if position >= 0:
            return reading[max(0, position - 80) : position + 60]
    return None


def _unpacked(data):
    yield data
    if data.startswith(b"\x1f\x8b"):
        yield from _unpacked(gzip.decompress(data))
    elif data.startswith(b"\xfd7zXZ"):
        yield from _unpacked(lzma.decompress(data))
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from _unpacked(archive.read(name))
    elif unpacked(data) != data:
        yield unpacked(data)
    else:
        for packed in re.findall(rb"H4sI[A-Za-z0-9+/=]+", data):
            yield from _unpacked(base64.b64decode(packed))


def _blobs(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        for (data,) in db.execute("SELECT data FROM shared WHERE typeof(data) = 'blob'"):
            yield zlib.decompress(data)


def leaks_under(folder, but=()):
    """By file. `but` holds the files that the test itself wrote."""
    found = {}
    for path in sorted(folder.rglob("*")):
        if path in but or path.is_symlink() or not path.is_file():
            continue
        contents = [path.name.encode(), *_unpacked(path.read_bytes())]
        if path.suffix == ".sqlite":
            contents += _blobs(path)
        for leak in filter(None, map(leak_in, contents)):
            found[str(path.relative_to(folder))] = leak
    return found
