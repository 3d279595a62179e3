"""Two questions that uv has no command for: which files exist, and what one of them declares."""

import datetime
import io
import os
import re
import threading
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urljoin, urlsplit

import requests
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version
from requests.adapters import HTTPAdapter, Retry

from compatrix.errors import MachineError
from compatrix.sources.protocol import Release
from compatrix.sources.pypi.settings import Settings
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest
from compatrix.system.redact import without_credentials

_JSON = "application/vnd.pypi.simple.v1+json"


@dataclass(frozen=True)
class File:
    name: str
    url: str
    version: Version
    published: datetime.datetime | None
    yanked: bool
    sha256: str = ""


class Index:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.RLock()
        self._files: dict[str, list[File] | MachineError] = {}
        self._session = requests.Session()
        retries = int(settings.variables.get("UV_HTTP_RETRIES", "3"))
        retry = Retry(
            retries,
            backoff_factor=0.3,
            status_forcelist=(429, 500, 502, 503, 504),
            respect_retry_after_header=False,
        )
        for scheme in ("http", "https"):
            self._session.mount(f"{scheme}://", HTTPAdapter(max_retries=retry))
            if proxy := settings.variables.get(f"{scheme}_proxy"):
                self._session.proxies[scheme] = proxy

    def files(self, name: str) -> list[File]:
        with self._lock:
            if name not in self._files:
                try:
                    self._files[name] = list(self._list(name))
                except MachineError as error:
                    self._files[name] = error
            found = self._files[name]
        if isinstance(found, MachineError):
            raise found
        return found

    def releases(self, name: str) -> list[Release]:
        groups: dict[Version, list[File]] = {}
        for file in self.files(name):
            groups.setdefault(file.version, []).append(file)
        return [
            Release(
                version,
                min((file.published for file in files if file.published), default=None),
                all(file.yanked for file in files),
            )
            for version, files in sorted(groups.items())
        ]

    def metadata(self, wheel: File) -> str:
        """A wheel's METADATA, without downloading the wheel where the server allows."""
        if wheel.url.startswith("file:"):
            with _local(wheel.url).open("rb") as stream:
                return _metadata(stream, wheel)
        kept = cache.folder("metadata") / digest(wheel.url)
        with self._lock:
            if not kept.exists():
                response = self._get(wheel.url.partition("#")[0] + ".metadata", missing_ok=True)
                if response.ok and response.content.startswith(b"Metadata-Version"):
                    write_atomic(kept, response.content)
                else:
                    write_atomic(kept, _metadata(self._tail_first(wheel.url), wheel))
        return kept.read_text(encoding="utf-8")

    def _tail_first(self, url: str) -> IO[bytes]:
        response = self._get(url, {"Range": "bytes=0-0"})
        if response.status_code != 206:
            return io.BytesIO(response.content)
        size = int(response.headers["Content-Range"].rpartition("/")[2])
        return io.BufferedReader(_Ranges(self, url, size), 2**18)

    def _list(self, name: str) -> Iterator[File]:
        pages = [f"{index['url']}/{name}/" for index in self._settings.indexes]
        for page in (*pages, *self._settings.links):
            for entry in self._entries(page):
                filename = unquote(urlsplit(entry["url"]).path.rpartition("/")[2])
                parse = parse_wheel_filename if filename.endswith(".whl") else parse_sdist_filename
                try:
                    project, version = parse(filename)[:2]
                except ValueError:
                    continue
                if project == canonicalize_name(name):
                    time = entry.get("upload-time")
                    published = datetime.datetime.fromisoformat(time) if time else None
                    yanked = bool(entry.get("yanked"))
                    sha256 = entry.get("hashes", {}).get("sha256")
                    sha256 = sha256 or entry["url"].partition("#sha256=")[2]
                    yield File(filename, entry["url"], version, published, yanked, sha256)

    def _entries(self, page: str) -> list[dict[str, Any]]:
        if page.startswith("file:"):
            path = _local(page)
            listing = path / "index.html" if path.is_dir() else path
            if listing.exists():
                return _Links(listing.as_uri(), listing.read_text(encoding="utf-8")).entries
            return [{"url": file.as_uri()} for file in sorted(path.glob("*"))]
        response = self._get(page, {"Accept": f"{_JSON}, text/html;q=0.1"}, missing_ok=True)
        # PyTorch's index answers 403 for a package that it lacks.
        if response.status_code == 404 or (response.status_code == 403 and "pytorch.org" in page):
            return []
        if not response.ok:
            raise MachineError(f"{without_credentials(page)} answered {response.status_code}")
        if _JSON not in response.headers.get("Content-Type", ""):
            entries = _Links(response.url, response.text).entries
            # A proxy's login page would otherwise read as an index that has nothing.
            if not any(re.search(r"\.(whl|tar\.gz|zip)(#|\?|$)", e["url"]) for e in entries):
                raise MachineError(f"{without_credentials(page)} answered with no package files")
            return entries
        try:
            return [{**f, "url": urljoin(response.url, f["url"])} for f in response.json()["files"]]
        except (ValueError, KeyError, TypeError):
            raise MachineError(f"{without_credentials(page)} is not an index page") from None

    def _get(
        self, url: str, headers: dict[str, str] | None = None, *, missing_ok: bool = False
    ) -> requests.Response:
        variables, options = self._settings.variables, self._settings.options
        if options.get("offline") or variables.get("UV_OFFLINE", "0") not in ("", "0", "false"):
            raise MachineError("uv is set to work offline, so the index cannot be read")
        insecure = [*options.get("allow-insecure-host", [])]
        insecure += variables.get("UV_INSECURE_HOST", "").split()
        address = urlsplit(url)
        trusted = {address.hostname, address.netloc} & set(insecure)
        try:
            response = self._session.get(
                url,
                headers=headers,
                auth=self._credentials(url),
                timeout=float(variables.get("UV_HTTP_TIMEOUT", "30")),
                verify=False if trusted else variables.get("SSL_CERT_FILE", True),
            )
            if not missing_ok:
                response.raise_for_status()
        except OSError as error:
            reason = re.sub(r".*Caused by ", "", str(error))
            raise MachineError(without_credentials(f"cannot read {url}: {reason}")) from None
        return response

    def _credentials(self, url: str) -> tuple[str, str] | None:
        for index in self._settings.indexes:
            stem = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
            if urlsplit(index["url"])[:2] == urlsplit(url)[:2] and f"{stem}_PASSWORD" in os.environ:
                return os.environ.get(f"{stem}_USERNAME", ""), os.environ[f"{stem}_PASSWORD"]
        return None


def _local(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))


def _metadata(stream: IO[bytes], wheel: File) -> str:
    try:
        with zipfile.ZipFile(stream) as archive:
            names = [n for n in archive.namelist() if re.fullmatch(r"[^/]+-info/METADATA", n)]
            return archive.read(names[0]).decode()
    except (zipfile.BadZipFile, IndexError) as error:
        raise MachineError(f"cannot read the metadata of {wheel.name}: {error}") from None


class _Links(HTMLParser):
    def __init__(self, base: str, html: str) -> None:
        super().__init__()
        self._base = base
        self.entries: list[dict[str, Any]] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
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

    def __init__(self, index: Index, url: str, size: int) -> None:
        self._index, self._url, self._size, self._position = index, url, size, 0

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
        data = self._index._get(self._url, {"Range": f"bytes={self._position}-{last}"}).content
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
