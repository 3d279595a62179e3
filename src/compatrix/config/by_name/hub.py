"""The Hugging Face Hub, through its own client: which commit a name means, and its files."""

import contextlib
import functools
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from compatrix.config.by_name.names import COMMIT
from compatrix.errors import InputError, MachineError
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest

_log = logging.getLogger(__name__)
_SECONDS = 30


@dataclass(frozen=True)
class Snapshot:
    """A repository at one commit."""

    repository: str
    commit: str
    #: Each file's size in bytes, or 0 where the Hub does not say.
    files: dict[str, int]


@functools.cache
def snapshot(repository: str, revision: str) -> Snapshot:
    """A branch is looked up once a command. Without the Hub, it stays where it was last seen."""
    kept = _listing_file(repository, revision)
    if COMMIT.fullmatch(revision) and kept.exists():
        return _read(kept)
    try:
        found = _ask(repository, revision)
    except MachineError as error:
        if not kept.exists():
            raise
        found = _read(kept)
        _log.warning("note: %s; using %s, which was its newest commit", error, found.commit[:7])
        return found
    for file in (kept, _listing_file(repository, found.commit)):
        write_atomic(file, msgspec.json.encode(found))
    return found


def download(repository: str, commit: str, name: str, folder: Path | None = None) -> Path:
    """Into the Hub's own cache, or else as a plain file under `folder`. Either is done once."""
    _turn_off_telemetry()
    from huggingface_hub import hf_hub_download

    with _explained(repository, f"{name} in {repository}"):
        return Path(hf_hub_download(repository, name, revision=commit, local_dir=folder))


def is_downloaded(repository: str, commit: str, name: str) -> bool:
    _turn_off_telemetry()
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(repository, name, revision=commit), str)


def _turn_off_telemetry() -> None:
    """Else the client tells the Hub about this machine, and makes a request even for a cached file.

    It reads this when it is first imported.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def _listing_file(repository: str, revision: str) -> Path:
    return cache.folder("hub-listings") / digest(
        os.environ.get("HF_ENDPOINT"), repository, revision
    )


def _read(file: Path) -> Snapshot:
    return msgspec.json.decode(file.read_bytes(), type=Snapshot)


def _ask(repository: str, revision: str) -> Snapshot:
    _turn_off_telemetry()
    from huggingface_hub import model_info

    what = f"the model {repository}"
    if revision != "main":
        what = f"the revision {revision} of {repository}"
    with _explained(repository, what):
        info = model_info(repository, revision=revision, files_metadata=True, timeout=_SECONDS)
    if not COMMIT.fullmatch(info.sha or ""):
        raise MachineError(f"the Hub names no commit for {what}")
    files = {file.rfilename: file.size or 0 for file in info.siblings or ()}
    return Snapshot(repository, str(info.sha), files)


@contextlib.contextmanager
def _explained(repository: str, what: str) -> Iterator[None]:
    """What the user can mend is an InputError. All else is the network's fault."""
    from huggingface_hub import errors

    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    try:
        yield
    except errors.HFValidationError as error:
        raise InputError(str(error)) from None
    except errors.GatedRepoError:
        raise InputError(
            f"{repository} is gated: ask for access on its page, and {log_in}"
        ) from None
    except Exception as error:
        reason = error.__cause__ or error
        response = getattr(error, "response", None)
        if response is None:
            response = getattr(reason, "response", None)
        status = getattr(response, "status_code", None)
        if status in (401, 403, 404):
            raise InputError(
                f"the Hub does not have {what}, or does not show it to you (HTTP {status}); "
                f"check the spelling, and if it is private, {log_in}"
            ) from None
        first_line = str(reason).strip().partition("\n")[0] or type(reason).__name__
        first_line = first_line.rstrip(".")
        raise MachineError(f"cannot get {what} from the Hub: {first_line}") from None
