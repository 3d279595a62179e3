"""Two questions that uv has no command for: which files exist, and what one of them declares."""

import datetime
import functools
import io
import re
import threading
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from compatrix.errors import InputError, MachineError
from compatrix.sources.protocol import Release
from compatrix.sources.pypi.settings import Settings
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest
from compatrix.system.redact import without_credentials
from compatrix.system.urls import path_of, usable_url

if TYPE_CHECKING:
    from compatrix.sources.pypi.client import Client

_JSON = "application/vnd.pypi.simple.v1+json"
_PACKAGE_FILE = re.compile(r"\.(whl|tar\.gz|tar\.bz2|zip|egg)(#|\?|$)")


@dataclass(frozen=True)
class File:
    name: str
    url: str
    version: Version
    published: datetime.datetime | None
    yanked: bool
    sha256: str = ""
    #: The index that lists it. Empty for a flat page or folder, to which `as-of` does not apply.
    index: str = ""


def by_version(files: Iterable[File]) -> dict[Version, list[File]]:
    """The files of each release, the oldest release first."""
    groups: dict[Version, list[File]] = {}
    for file in files:
        groups.setdefault(file.version, []).append(file)
    return dict(sorted(groups.items()))


class Index:
    """Every index and folder of wheels in some settings, read as one. A page is read once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._lock = threading.RLock()
        self._locks: dict[str, threading.Lock] = {}
        self._files: dict[str, list[File] | MachineError] = {}

    @functools.cached_property
    def client(self) -> "Client":
        # It is slow to import, and a run whose locks are stored asks the index nothing.
        from compatrix.sources.pypi.client import Client

        return Client(self.settings)

    def files(self, name: str) -> list[File]:
        """Those that uv would choose among."""
        with self._locks.setdefault(name, threading.Lock()):
            if name not in self._files:
                try:
                    self._files[name] = self._list(name)
                except MachineError as error:
                    self._files[name] = error
            found = self._files[name]
        if isinstance(found, MachineError):
            raise found
        return found

    def releases(self, name: str) -> list[Release]:
        releases = []
        for version, files in by_version(self.files(name)).items():
            published = min((file.published for file in files if file.published), default=None)
            releases.append(Release(version, published, all(file.yanked for file in files)))
        return releases

    def metadata(self, wheel: File) -> str:
        """A wheel's METADATA, without downloading the wheel where the server allows."""
        if wheel.url.startswith("file:"):
            with path_of(wheel.url).open("rb") as stream:
                return metadata_in(stream, wheel.name)
        kept = cache.folder("metadata") / digest(wheel.url, wheel.sha256)
        with self._lock:
            if not kept.exists():
                url = wheel.url.partition("#")[0] + ".metadata"
                response = self.client.get(url, missing_ok=True)
                if response.ok and response.content.startswith(b"Metadata-Version"):
                    write_atomic(kept, response.content)
                else:
                    write_atomic(kept, metadata_in(self._open(wheel.url), wheel.name))
        return kept.read_text(encoding="utf-8")

    def _open(self, url: str) -> IO[bytes]:
        response = self.client.get(url, {"Range": "bytes=0-0"})
        if response.status_code != 206:
            return io.BytesIO(response.content)
        size = int(response.headers["Content-Range"].rpartition("/")[2])
        return io.BufferedReader(_Ranges(self.client, url, size), 2**18)

    def files_on(self, index: Mapping[str, Any], name: str) -> list[File]:
        """What one index lists."""
        if index.get("format") == "flat":
            return list(_files_of(name, self._entries(index["url"])))
        entries = self._entries(f"{index['url']}/{name}/", index.get("ignore-error-codes"))
        return list(_files_of(name, entries, index["url"]))

    def _list(self, name: str) -> list[File]:
        if name in self.settings.homeless:
            raise InputError(
                f"{name}: its lock does not say which index it came from, so no other release can "
                "be tried; name that index under `indexes`, or in UV_INDEX"
            )
        if name in self.settings.homes:
            return self.files_on(self.settings.homes[name], name)
        files: list[File] = []
        for index in self.settings.indexes:
            files += self.files_on(index, name)
            if files and not self.settings.asks_every_index:
                break
        for page in self.settings.links:
            files += _files_of(name, self._entries(page))
        return files

    def _entries(self, page: str, absent: Collection[int] | None = None) -> list[dict[str, Any]]:
        """`absent` holds further statuses with which this index says that it lacks a package."""
        if page.startswith("file:"):
            path = path_of(page)
            listing = path / "index.html" if path.is_dir() else path
            if listing.exists():
                return _Links(listing.as_uri(), listing.read_text(encoding="utf-8")).entries
            return [{"url": file.as_uri()} for file in sorted(path.glob("*"))]
        page = usable_url(page)
        if absent is None:
            # uv knows this of PyTorch's index without being told.
            absent = (403,) if "pytorch.org" in page else ()
        response = self.client.get(page, {"Accept": f"{_JSON}, text/html;q=0.1"}, missing_ok=True)
        if response.status_code in (404, *absent):
            return []
        if not response.ok:
            raise MachineError(f"{without_credentials(page)} answered {response.status_code}")
        if _JSON not in response.headers.get("Content-Type", ""):
            links = _Links(response.url, response.text)
            # A proxy's login page would otherwise read as an index that has nothing.
            if not links.is_listing(page.rstrip("/").rpartition("/")[2]):
                raise MachineError(f"{without_credentials(page)} answered with no package files")
            return links.entries
        try:
            return [{**f, "url": urljoin(response.url, f["url"])} for f in response.json()["files"]]
        except (ValueError, KeyError, TypeError):
            raise MachineError(f"{without_credentials(page)} is not an index page") from None


def _files_of(name: str, entries: Iterable[dict[str, Any]], index: str = "") -> Iterator[File]:
    for entry in entries:
        filename = _filename(entry)
        parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
        try:
            project, version = parse(filename)[:2]
        except ValueError:
            continue
        if project != canonicalize_name(name):
            continue
        published = None
        if entry.get("upload-time"):
            published = datetime.datetime.fromisoformat(entry["upload-time"])
        sha256 = entry.get("hashes", {}).get("sha256") or entry["url"].partition("#sha256=")[2]
        yanked = bool(entry.get("yanked"))
        # Only the user's own URLs may name a variable.
        url = entry["url"].replace("${", "$%7B")
        yield File(filename, url, version, published, yanked, sha256, index)


def _filename(entry: Mapping[str, Any]) -> str:
    """A page's own name for a file, as its URL need not end in one."""
    if _PACKAGE_FILE.search(entry.get("filename", "")):
        return str(entry["filename"])
    return unquote(urlsplit(entry["url"]).path.rpartition("/")[2])


def metadata_in(stream: IO[bytes], wheel: str) -> str:
    """`wheel` is the file's name, for errors."""
    try:
        with zipfile.ZipFile(stream) as archive:
            for name in archive.namelist():
                if re.fullmatch(r"[^/]+-info/METADATA", name):
                    return archive.read(name).decode()
    except zipfile.BadZipFile as error:
        raise MachineError(f"cannot read the metadata of {wheel}: {error}") from None
    raise MachineError(f"cannot read the metadata of {wheel}: it has no METADATA")


class _Links(HTMLParser):
    def __init__(self, base: str, html: str) -> None:
        super().__init__()
        self._base = base
        self.entries: list[dict[str, Any]] = []
        self._tags: set[str] = set()
        self._text = ""
        self.feed(html)

    def is_listing(self, name: str) -> bool:
        """Whether it lists package files, or is the empty list of this package."""
        if self.entries:
            return any(_PACKAGE_FILE.search(_filename(entry)) for entry in self.entries)
        if not self._tags or self._tags & {"form", "script"}:
            return False
        return not self._text.strip() or name in canonicalize_name(self._text)

    def handle_data(self, data: str) -> None:
        if not self.entries:
            self._text += data

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._tags.add(tag)
        values = dict(attrs)
        if tag == "a" and values.get("href"):
            self.entries.append(
                {
                    "url": urljoin(self._base, values["href"]),
                    "yanked": "data-yanked" in values,
                    "upload-time": values.get("data-upload-time"),
                }
            )


class _Ranges(io.RawIOBase):
    """A remote file, read by range requests."""

    def __init__(self, client: "Client", url: str, size: int) -> None:
        self._client, self._url, self._size, self._position = client, url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        last = min(self._position + len(buffer), self._size) - 1
        if last < self._position:
            return 0
        data = self._client.get(self._url, {"Range": f"bytes={self._position}-{last}"}).content
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
