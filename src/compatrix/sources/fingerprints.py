"""Short values that change whenever a source of packages does, for the keys of locks and builds."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from compatrix.errors import MachineError
from compatrix.system import cache, processes
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest, file_digest
from compatrix.system.limits import Limits
from compatrix.system.output import last_line
from compatrix.system.redact import without_credentials
from compatrix.system.trees import tree_digest
from compatrix.system.urls import path_of, usable_url

if TYPE_CHECKING:
    from compatrix.sources.pypi.client import Client

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_FIXED_HASH = re.compile(r"[#&](sha\d+|md5)=")
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def of_file(path: Path) -> str:
    """Its SHA-256, which is remembered until it is written again: a wheel can be a gigabyte."""
    stamps = _stamps(path)
    if stamps:
        return _remembered(digest(path, *stamps), lambda: file_digest(path))
    return ""


def _stamps(path: str | Path) -> tuple[int, ...]:
    try:
        stat = os.stat(path)
    except OSError:
        return ()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _remembered(key: str, work_out: Callable[[], str]) -> str:
    memo = cache.folder("fingerprints") / key
    if not memo.exists():
        write_atomic(memo, work_out())
    return memo.read_text()


def of_path(path: Path) -> str:
    if path.is_dir():
        return tree_digest(path)
    return of_file(path)


def of_wheel_folder(path: Path) -> str:
    """A folder or page of wheels on this machine, or an index with a folder for each package."""
    if not path.is_dir():
        return of_file(path)
    stamps = {}
    for folder, folders, files in os.walk(path, followlinks=True):
        above = ""
        if folder != str(path):
            above = f"{os.path.basename(folder)}/"
            folders.clear()
        for name in files:
            if name == "index.html" or name.endswith(_ARCHIVES):
                stamps[above + name] = _stamps(f"{folder}/{name}")

    def work_out() -> str:
        return digest([(file, of_file(path / file)) for file in sorted(map(Path, stamps))])

    return _remembered(digest(path, stamps), work_out)


def of_download(url: str, client: "Client") -> str:
    """The SHA-256 of what a URL holds now. It is fetched again unless the server's ETag stands."""
    if url.startswith("file:"):
        return of_path(path_of(url))
    with client.get(url, {"Accept-Encoding": "identity"}, stream=True) as response:
        etag = response.headers.get("ETag")
        memo = cache.folder("fingerprints") / digest(url, etag)
        if etag and memo.exists():
            return memo.read_text()
        sha256 = hashlib.sha256()
        try:
            for chunk in response.iter_content(2**20):
                processes.pause(0)
                sha256.update(chunk)
        except OSError as error:
            raise MachineError(without_credentials(f"cannot read {url}: {error}")) from None
    if etag:
        write_atomic(memo, sha256.hexdigest())
    return sha256.hexdigest()


def of_git(url: str, ref: str, git: str | Path = "git") -> str:
    """The commit that a branch or tag names now. An empty `ref` is the default branch."""
    if _COMMIT.fullmatch(ref):
        return ref
    finished = processes.run(
        [git, "ls-remote", "--", url, ref or "HEAD"],
        env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
        limits=Limits(seconds=120),
    )
    if finished.code != 0:
        cause = f"cannot read {url}: {last_line(finished.output)}"
        raise MachineError(without_credentials(cause), without_credentials(finished.output))
    # A shortened commit lists nothing, and does not move.
    return " ".join(re.findall(r"(?m)^([0-9a-f]{40,64})\t", finished.output)) or ref


def of_requirement_url(url: str, client: "Client") -> str:
    """What `name @ URL` stands at. Empty where the URL itself fixes that."""
    url = usable_url(url)
    if url.startswith("git+"):
        parts = urlsplit(url.removeprefix("git+"))
        path, _, ref = parts.path.partition("@")
        if _COMMIT.fullmatch(ref):
            return ""
        return of_git(f"{parts.scheme}://{parts.netloc}{path}", unquote(ref))
    if _FIXED_HASH.search(url):
        return ""
    return of_download(url, client)
