"""Keeping credentials and terminal codes out of stored text."""

from __future__ import annotations

import re

# `git@` is the user that every git host has over SSH, and no secret.
_USERINFO = re.compile(r"(?<=://)(?!git@)[^/\s@]{1,2000}@")
_QUERY = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|key|secret|signature|password|sig|auth)=)[^&\s'\"#]+"
)
_CONDA_TOKEN = re.compile(r"(?<=[^/\s])/t/[\w-]{12,}/")
_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def without_credentials(text: str) -> str:
    if "://" not in text:
        return text
    return _CONDA_TOKEN.sub("/t/****/", _QUERY.sub(r"\1****", _USERINFO.sub("****@", text)))


def printable(text: str) -> str:
    """Text that cannot steer a terminal, and that XML and UTF-8 can hold."""
    text = _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("\ufffd", text)


def storable(text: str) -> str:
    return without_credentials(printable(text))


def one_line(text: str) -> str:
    """A cause, as a row holds it."""
    return " ".join(storable(text).split())[:1000]
