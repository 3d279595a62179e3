"""Replacing a site in its folder, so that a kill or a stranger's file comes to no harm.

The manifest lists the hashes of what was written, and is saved before the files are. So a file
is ours exactly if its content is listed, wherever an earlier publication stopped.
"""

import base64
import contextlib
import fcntl
import hashlib
import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from compatrix.errors import InputError, MachineError
from compatrix.system.files import is_ours, refuse_to_overwrite
from compatrix.system.hashing import file_digest

FORMAT = 3
MANIFEST = "compatrix-site.json"
#: Replaced last, when all that it refers to is in place.
PAGE = "index.html"
DATA = "data/"

_ADVICE = "move it away or publish into another folder"
_PARTIAL = ".compatrix-site.draft"
_NAME = re.compile(r"(?:\w+/)?\w[\w.+-]*", re.ASCII)


class Draft:
    """A site's files, which wait in a scratch folder until all are made."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        #: By each one's path in the site's folder.
        self.hashes: dict[str, str] = {}

    def add(self, name: str, content: str | bytes) -> None:
        self.hashes[name] = self._keep(content)

    def add_data(self, stem: str, suffix: str, content: str | bytes) -> str:
        """Named by its content, a file never changes under a page that is open or cached."""
        digest = self._keep(content)
        name = f"{DATA}{stem}-{digest[:16]}.{suffix}"
        self.hashes[name] = digest
        return name

    def add_script(self, stem: str, value: object, effort: int = 6) -> str:
        """Compressed JSON in a script, because a page opened from file:// may load nothing else."""
        packed = base64.b64encode(zlib.compress(msgspec.json.encode(value), effort))
        return self.add_data(stem, "js", b'document.currentScript.data="%b"\n' % packed)

    def read(self, name: str) -> bytes:
        return (self._scratch / self.hashes[name]).read_bytes()

    def _keep(self, content: str | bytes) -> str:
        data = content.encode() if isinstance(content, str) else content
        digest = hashlib.sha256(data).hexdigest()
        (self._scratch / digest).write_bytes(data)
        return digest


class Folder:
    """A site's folder, and the manifest of the files that compatrix wrote there."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._hashes: dict[str, list[str]] = {}
        #: The file that holds the history, as of the last publication that was completed.
        self.history: str | None = None
        if os.path.lexists(path / MANIFEST):
            self._read_manifest()

    def _read_manifest(self) -> None:
        file = self.path / MANIFEST
        try:
            data = json.loads(file.read_bytes())
            if data["format"] > FORMAT:
                raise InputError(f"{file}: a newer compatrix wrote this site; upgrade compatrix")
            self._hashes = {name: list(hashes) for name, hashes in data["files"].items()}
            self.history = data["history"]
            valid = all(map(_NAME.fullmatch, self._hashes))
            valid = valid and (self.history is None or self.history in self._hashes)
        except (ValueError, TypeError, KeyError, AttributeError):
            valid = False
        if not valid:
            raise InputError(f"{file}: damaged; restore it, or publish into an empty folder")

    def stored(self, name: str) -> Path:
        """A file of the history, as compatrix wrote it."""
        if not self._is_ours(name):
            raise InputError(
                f"{self.path / name}: the site's history is missing or damaged; "
                "restore it, or publish into an empty folder"
            )
        return self.path / name

    def replace(self, draft: Draft, history: str) -> None:
        """Make `draft` the site. `history` names the file that the next publication reads."""
        hashes = draft.hashes
        for name in hashes:
            self._check_free(name)
        for name, new in hashes.items():
            self._hashes[name] = sorted({*self._hashes.get(name, ()), new})
        self._save()
        for name in [*(name for name in hashes if name != PAGE), PAGE]:
            if file_digest(self.path / name) != hashes[name]:
                self._write(name, draft.read(name))
        self.history = history
        self._save()
        for name in self._hashes.keys() - hashes.keys():
            if self._is_ours(name):
                (self.path / name).unlink()
        self._hashes = {name: [new] for name, new in hashes.items()}
        self._save()

    def _is_ours(self, name: str) -> bool:
        file = self.path / name
        if "/" in name and file.parent.is_symlink():
            return False
        return is_ours(file, digests=self._hashes.get(name, ()))

    def _check_free(self, name: str) -> None:
        file = self.path / name
        if "/" in name and (file.parent.is_symlink() or not file.parent.is_dir()):
            refuse_to_overwrite(file.parent, _ADVICE)
        refuse_to_overwrite(file, _ADVICE, digests=self._hashes.get(name, ()))

    def _save(self) -> None:
        data = {"format": FORMAT, "history": self.history, "files": self._hashes}
        self._write(MANIFEST, json.dumps(data, indent=0, sort_keys=True).encode())

    def _write(self, name: str, content: bytes) -> None:
        # It has one name, so that what a kill leaves is taken up by the next publication.
        partial, file = self.path / _PARTIAL, self.path / name
        partial.unlink(missing_ok=True)
        partial.write_bytes(content)
        file.parent.mkdir(exist_ok=True)
        os.replace(partial, file)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Folder]:
    """The folder, held against other publications."""
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path}: not a folder")
    try:
        path.mkdir(parents=True, exist_ok=True)
        handle = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield Folder(path)
        finally:
            os.close(handle)
    except OSError as error:
        raise MachineError(f"cannot publish into {path}: {error.strerror}") from None
