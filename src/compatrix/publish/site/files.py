"""A site's files, which wait in one temporary file until all are made."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

DATA = "data/"
_CHUNK = 2**20


class _Place(NamedTuple):
    offset: int
    size: int
    sha256: str


class Files:
    """Each is named by its path in the site's folder."""

    def __init__(self, waiting: IO[bytes]) -> None:
        self._waiting = waiting
        self._places: dict[str, _Place] = {}

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        self._places[name] = self._keep(chunks)

    def add_text(self, name: str, text: str) -> None:
        self.add(name, [text.encode()])

    def add_data(self, stem: str, suffix: str, chunks: Iterable[bytes]) -> str:
        """Named by its content, a file never changes under a page that is open or cached."""
        place = self._keep(chunks)
        name = f"{DATA}{stem}-{place.sha256[:16]}.{suffix}"
        self._places[name] = place
        return name

    def hashes(self) -> dict[str, str]:
        return {name: place.sha256 for name, place in self._places.items()}

    def chunks(self, name: str) -> Iterator[bytes]:
        offset, size, _ = self._places[name]
        self._waiting.seek(offset)
        for start in range(0, size, _CHUNK):
            yield self._waiting.read(min(_CHUNK, size - start))

    def _keep(self, chunks: Iterable[bytes]) -> _Place:
        offset, size = self._waiting.seek(0, io.SEEK_END), 0
        digest = hashlib.sha256()
        for chunk in chunks:
            size += self._waiting.write(chunk)
            digest.update(chunk)
        return _Place(offset, size, digest.hexdigest())
