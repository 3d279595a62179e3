"""A URL has a stored form, with `${NAME}` and no secret, and a usable form for a request."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from compatrix.system.credentials import (
    LOGIN,
    TOKEN,
    VARIABLE,
    is_credential,
    is_harmless,
    looks_random,
    remember_urls,
)
from compatrix.system.known_secrets import MASK, remember

_URL = re.compile(r"://\S+")

#: The login that was taken from each URL, by the rest of that URL.
_logins: dict[str, str] = {}
#: What `${NAME}` was written for: logins, decoded; and URLs from their host to a variable's end.
_written_logins: dict[str, str] = {}
_written_addresses: dict[str, str] = {}
#: The tokens that were written out in an address, by the address with masks in their place.
_masked_addresses: dict[str, str] = {}


class _Parts(NamedTuple):
    #: All that comes before `://`, which may start with a requirement's `name @ `.
    scheme: str
    login: str
    address: str

    @classmethod
    def of(cls, url: str) -> _Parts:
        scheme, _, rest = url.partition("://")
        match = LOGIN.match(url, len(scheme))
        if match:
            return cls(scheme, match["login"], url[match.end() :])
        return cls(scheme, "", rest)

    @property
    def bare(self) -> str:
        """As a request names it: without the login, a requirement's name or `git+`."""
        return f"{re.split(r'[^A-Za-z]', self.scheme)[-1]}://{self.address}"

    def __str__(self) -> str:
        if self.login:
            return f"{self.scheme}://{self.login}@{self.address}"
        return f"{self.scheme}://{self.address}"


def expand(text: str) -> str:
    """Fill in each `${NAME}` that is set, as pip does, and remember what it stood for.

    Unlike pip, it percent-encodes a login, so that a password may hold any character.
    """
    for match in _URL.finditer(text):
        if VARIABLE.search(match[0]):
            _remember_written(_Parts.of(match[0]))
    filled = _filled(LOGIN.sub(lambda match: f"://{_usable_login(match['login'])}@", text))
    for name in VARIABLE.findall(text):
        value = os.environ.get(name, "")
        if "://" not in value and is_credential(name, value):
            remember(value, f"${{{name}}}")
    remember_urls(filled)
    return filled


def notice_urls(text: str) -> None:
    """Learn the secrets of a setting's URLs, whether written out or named by `${NAME}`."""
    if "://" in text:
        expand(text)


def stored_url(url: str) -> str:
    """A URL as a file may hold it: with `${NAME}` put back, and without any other secret."""
    if "://" not in url:
        return url
    # So that the other URLs of its host can be given this one's login.
    usable = _Parts.of(expand(url))
    scheme, login, address = _Parts.of(url)
    login = _written_logins.get(unquote(login), login)
    is_ssh_user = scheme.endswith("ssh") and ":" not in login
    if login and not is_ssh_user and login != MASK:
        _logins[usable.bare] = usable.login
    if login == MASK or not (is_ssh_user or is_harmless(login)):
        login = ""
    return str(_Parts(scheme, login, _stored_address(address)))


def found_url(url: str) -> str:
    """The stored form of a URL that a tool or an index wrote, in which `${` is no variable."""
    return stored_url(url.replace("${", "$%7B"))


def usable_url(url: str) -> str:
    """The reverse of `stored_url`, with the secrets that this process has seen."""
    for stored in sorted(_masked_addresses, key=len, reverse=True):
        url = url.replace(stored, _masked_addresses[stored])
    url = expand(url)
    if "://" not in url:
        return url
    parts = _Parts.of(url)
    if parts.login in ("", MASK):
        return str(parts._replace(login=_login_for(parts.bare)))
    # A variable that holds a whole URL brings its login as it was pasted.
    return str(parts._replace(login=encoded_login(parts.login)))


def path_of(url: str) -> Path:
    """The path in a `file:` URL."""
    return Path(unquote(urlsplit(url).path))


def split_login(url: str) -> tuple[str, str]:
    """The URL without its login, and the login."""
    if "://" not in url:
        return url, ""
    parts = _Parts.of(url)
    return str(parts._replace(login="")), parts.login


def known_logins() -> tuple[dict[str, str], dict[str, str]]:
    """What `stored_url` has taken out, for `learn_logins` in another process. Never write it."""
    return dict(_logins), dict(_masked_addresses)


def learn_logins(logins: dict[str, str], masked_addresses: dict[str, str]) -> None:
    _logins.update(logins)
    _masked_addresses.update(masked_addresses)
    for url, login in logins.items():
        remember_urls(str(_Parts.of(url)._replace(login=login)))


def _filled(text: str) -> str:
    return VARIABLE.sub(lambda match: os.environ.get(match[1]) or match[0], text)


def _usable_login(login: str) -> str:
    return encoded_login(_filled(login))


def encoded_login(login: str) -> str:
    """What is percent-encoded already stays so, and so does a variable that is not set."""
    if VARIABLE.search(login):
        return login
    login = re.sub(r"%(?![\da-fA-F]{2})", "%25", login)
    user, colon, password = login.partition(":")
    return quote(os.fsencode(user), safe="%") + colon + quote(os.fsencode(password), safe="%")


def _remember_written(url: _Parts) -> None:
    if VARIABLE.search(url.login) and is_harmless(url.login):
        _written_logins[unquote(_usable_login(url.login))] = url.login
    user, _, password = url.login.partition(":")
    for name in VARIABLE.findall(url.login + url.address):
        variable, value = f"${{{name}}}", os.environ.get(name, "")
        is_password = variable in (password or user)
        # Others, such as a host or a version, are known only in their place in this URL.
        if is_password or looks_random(value) or f"={variable}" in url.address:
            remember(value, variable)
    for match in VARIABLE.finditer(url.address):
        # With the host at least, and up to the end of the name that the variable is part of.
        rest = re.split(r"[/?&#@]", url.address[match.end() :])[0]
        written = url.address[: match.end()] + rest
        if _filled(written) != written:
            _written_addresses[_filled(written)] = written


def _stored_address(address: str) -> str:
    for filled in sorted(_written_addresses, key=len, reverse=True):
        if re.match(rf"{re.escape(filled)}($|[/?&#@])", address):
            address = _written_addresses[filled] + address[len(filled) :]
            break
    if address.startswith("/"):
        # A folder on this machine may be named `t`, and what is in it is no channel's token.
        return address
    stored = without_tokens(address)
    if stored != address:
        _masked_addresses[stored] = address
    return stored


def without_tokens(text: str) -> str:
    def mask(match: re.Match[str]) -> str:
        if VARIABLE.fullmatch(match["token"]):
            return match[0]
        return match["before"] + MASK

    return TOKEN.sub(mask, text)


def _login_for(url: str) -> str:
    """That of the nearest URL with the same scheme, host and port."""
    origin = url.split("/")[:3]
    best, longest = "", 0
    for known, login in list(_logins.items()):
        shared = len(os.path.commonprefix([known + "/", url + "/"]))  # noqa: RUF071
        if known.split("/")[:3] == origin and shared >= longest:
            best, longest = login, shared
    return best


def with_subdirectory(url: str, subdirectory: str | None) -> str:
    """For a project that lies in a folder of a repository or an archive."""
    if subdirectory:
        return f"{url}#subdirectory={subdirectory}"
    return url


def remember_login(url: str, user: str, password: str) -> None:
    """So that the login is known, and masked, wherever this host is asked."""
    found_url(url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1))
