"""Keeping credentials and terminal codes out of stored text."""

from __future__ import annotations

import os
import re

# `git@` is the user that every git host has over SSH, and no secret.
_USERINFO = re.compile(r"(?<=://)(?!git@)[^/\s@]{1,2000}@")
_QUERY = re.compile(
    r"(?i)([?&][\w-]{0,40}(?:token|key|secret|signature|password|sig|auth)=)[^&\s'\"#]+"
)
_CONDA_TOKEN = re.compile(r"(?<=[^/\s])/t/[\w-]{12,}/")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"[\w+]+://(?P<login>[^/]*)@(?P<host>[^/]*)")
#: What each `${NAME}` stood for, and the login of each host.
_variables: dict[str, str] = {}
_logins: dict[str, str] = {}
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


def expand(text: str) -> str:
    """Fill in each `${NAME}` that is set, as pip does, and remember what it stood for."""

    def value_of(match: re.Match[str]) -> str:
        value = os.environ.get(match[1])
        if not value:
            return match[0]
        _variables[value] = match[0]
        return value

    return _VARIABLE.sub(value_of, text)


def stored_url(url: str) -> str:
    """A URL as a file may hold it: with `${NAME}` put back, and without any other login."""
    for value, name in _variables.items():
        url = url.replace(value, name)
    login = _LOGIN.match(url)
    if not login or login["login"] == "git" or _VARIABLE.search(login["login"]):
        return url
    _logins[login["host"]] = login["login"]
    return url.replace(f"{login['login']}@", "", 1)


def usable_url(url: str) -> str:
    """The reverse of `stored_url`, with the logins that this process has seen."""
    scheme, _, rest = expand(url).partition("://")
    login = _logins.get(rest.partition("/")[0])
    return f"{scheme}://{login}@{rest}" if login else expand(url)
