"""Keeping secrets and terminal codes out of what is stored or printed."""

from __future__ import annotations

import re
from typing import Any, Callable

from compatrix.system import known_secrets
from compatrix.system.credentials import LOGIN, is_harmless
from compatrix.system.hashing import digest
from compatrix.system.known_secrets import MASK
from compatrix.system.urls import without_tokens

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def may_hold_secret(text: str) -> bool:
    return "://" in text or known_secrets.may_be_in(text)


def signs_of_secrets() -> list[str]:
    """What `may_hold_secret` looks for."""
    return ["://", *known_secrets.signs()]


def without_credentials(text: str) -> str:
    """Without the secrets that this process knows, and without those that any URL shows."""
    return without_logins(known_secrets.masked(text))


def without_logins(text: str) -> str:
    """Only what the form of a URL shows to be secret, so the same in every process."""
    if "://" not in text:
        return text
    return without_tokens(LOGIN.sub(_masked_login, text))


def _masked_login(match: re.Match[str]) -> str:
    if is_harmless(match["login"]):
        return match[0]
    return f"://{MASK}@"


def without_secrets(text: str) -> str:
    """For a log or a cause, where a password that is an ordinary word is masked too."""
    return known_secrets.masked_words(without_credentials(text))


def masked_data(value: Any) -> Any:
    return each_text(without_credentials, value)


def each_text(change: Callable[[str], str], value: Any) -> Any:
    """JSON-like data with each text changed. The same object, if that changes nothing."""
    changed: Any
    # Not isinstance: an outcome is a str too, and must stay an Outcome.
    if type(value) is str:
        changed = change(value)
    elif isinstance(value, dict):
        changed = {each_text(change, key): each_text(change, item) for key, item in value.items()}
    elif type(value) in (list, tuple):
        changed = type(value)(each_text(change, item) for item in value)
    else:
        return value
    return value if changed == value else changed


def masked_item(name: str) -> str:
    """A row's `CASE::ITEM`. Items that differ only in what is masked keep different names."""
    case, separator, item = name.partition("::")
    masked = without_credentials(item)
    if masked.count(MASK) > item.count(MASK):
        masked += f"~{digest(item)[:6]}"
    return case + separator + masked


def printable(text: str) -> str:
    """Text that cannot steer a terminal, and that XML and UTF-8 can hold."""
    text = _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("\ufffd", text)


def storable(text: str) -> str:
    return without_secrets(printable(text))


def one_line(text: str) -> str:
    """A cause, as a row holds it."""
    return " ".join(storable(text).split())[:1000]
