"""Which variables, and which parts of a URL, are credentials."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import unquote

from compatrix.system.known_secrets import MASK, remember

VARIABLE = re.compile(r"\$\{(\w+)\}")

_HOST = (
    r"(?:localhost|(?:[\w-]{1,63}\.){1,20}[A-Za-z]{2,63}|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-fA-F:]+\]"
    r"|[\w-]{1,63}(?=:\d)|\$\{\w+\})(?![\w.@-])"
)
#: `host:80"`, or `host"`, is the end of a URL that has no login.
_NOT_A_HOST = r"(?![\w.-]+(?::\d+[\"',;)>`?]|[\"',;)>`?#]))"
_VALID = rf"{_NOT_A_HOST}[^\s/]{{1,8000}}"
#: A password that was pasted with its slashes and spaces.
_PASTED = r"[\w.%+@${}-]{1,200}:(?!\d+(?!\w)|\s|\$\{\w+\}/)(?:(?!://).){1,300}?"
#: A password may hold `@`, and so may a path. So a reading that ends at a likely host comes first.
LOGIN = re.compile(
    rf"://(?P<login>{_VALID}(?=@{_HOST})|{_PASTED}(?=@{_HOST}[:/])"
    rf"|{_VALID}(?=@)|{_PASTED}(?=@{_HOST}))@"
)
#: A token in a query, or in the path of a conda channel.
TOKEN = re.compile(
    r"(?i)(?P<before>[?&][\w-]{0,40}(?:token|key|secret|signature|password|sig|auth|credential)="
    r"|(?<=[^/\s])/t/(?=[\w-]{12,}/))(?P<token>(?<==)[^&\s'\"#]+|[\w-]+)"
)

_SECRET_NAME = re.compile(
    r"(?i)(TOKEN|SECRET|PASS(WORD|WD|PHRASE)|CREDENTIAL|AUTHORIZATION|COOKIE"
    r"|(API|ACCESS|PRIVATE|LICENSE|SIGNING|ACCOUNT)_?KEY|(_|^PG|^DB)(PASS|PWD?)|_PAT)S?(_|$)"
)
#: As in a database's `host=db password=…`, Azure's `AccountKey=…;` and JSON's `"private_key": "…"`.
_SETTING = re.compile(
    r"""(?i)(?<![a-z])(?:password|passwd|pwd|secret|token|signature|(?:access|account|api|private)_?key)"""
    r""""?\s*[=:]\s*(?:"([^"]+)"|'([^']+)'|\{([^}]+)\}|([^\s;&,"']+))"""
)
#: `AUTH=basic` and `CACHE_KEY=linux-64` are no secrets, so here the value counts too.
_DOUBTFUL_NAME = re.compile(r"(?i)(^|_)(KEY|AUTH|PASS|PAT)$")
_PLAIN_KEY = re.compile(r"(?i)(CACHE|SORT|PRIMARY|PARTITION|PUBLIC|INPUT|OUTPUT|LABEL|CONFIG)_KEY$")
_HARMLESS_NAME = re.compile(
    r"(?i)(^|_)(FILE|PATH|DIR|HOME|URL|NAME|USER(NAME)?|PROVIDER|REV(ISION)?|COMMIT|SHA\d*|HASH)$"
)


def looks_random(text: str) -> bool:
    """Whether it holds a run of letters and digits such as tokens have, and names do not."""
    for run in re.findall(r"[A-Za-z\d]{12,}", text):
        digits = sum(map(str.isdigit, run))
        if 3 <= digits < len(run) or len(run) >= 32:
            return True
    return False


def is_credential(name: str, value: str) -> bool:
    """By the variable's name."""
    if _HARMLESS_NAME.search(name) or (value.startswith("/") and os.path.exists(value)):
        return False
    if _SECRET_NAME.search(name):
        # MAX_TOKENS=4096 counts something.
        return not (value.isdigit() and re.search(r"(?i)TOKENS(_|$)", name))
    return bool(_DOUBTFUL_NAME.search(name)) and (looks_random(value) or len(value) >= 20)


def is_passed_credential(name: str, value: str) -> bool:
    """For a variable under `env`, which may also be one by its value alone."""
    if is_credential(name, value):
        return True
    is_a_place = "://" in value or value.startswith(("/", "./", "../", "~"))
    if not is_a_place and name.upper().endswith("_KEY") and not _PLAIN_KEY.search(name):
        return True
    return not is_a_place and not _HARMLESS_NAME.search(name) and looks_random(value)


def is_harmless(login: str) -> bool:
    """Whether a login may be written: its secret is a `${NAME}`, or it has none."""
    user, colon, password = login.partition(":")
    if not colon or password in ("", "x-oauth-basic"):
        # `git@` is the user that every git host has over SSH.
        return user in ("git", MASK) or bool(VARIABLE.fullmatch(user))
    return bool(VARIABLE.fullmatch(password)) and not looks_random(VARIABLE.sub("", user))


def remember_urls(text: str) -> None:
    """Take note of the logins and tokens in a text's URLs, to know them wherever they turn up."""
    if "://" not in text:
        return
    for match in LOGIN.finditer(text):
        if not is_harmless(match["login"]):
            _remember_login(match["login"])
    for match in TOKEN.finditer(re.sub(r"file:///\S*?(?=\s|$|,|\w+://)", "", text)):
        if len(match["token"]) >= 12 and not VARIABLE.search(match["token"]):
            remember(match["token"])


def _remember_login(login: str) -> None:
    user, _, password = login.partition(":")
    if looks_random(user):
        remember(user)
    if not VARIABLE.search(password):
        remember(password)
        # A tool that cannot parse a URL quotes it up to the character that stopped it.
        remember(re.split(r"[#/?@ ]", unquote(password))[0])
    remember_basic(unquote(user), unquote(password))


def remember_basic(user: str, password: str) -> None:
    """The login as an `Authorization` header has it."""
    encoded = base64.b64encode(f"{user}:{password}".encode(errors="replace"))
    remember(encoded.decode())


def remember_environment(variables: Mapping[str, str]) -> None:
    """Builds, and the checks of a bundle, see every variable and may print any."""
    for name, value in variables.items():
        if is_credential(name, value):
            remember(value, f"${{{name}}}")
        user = name.replace("_PASSWORD", "_USERNAME")
        if user != name and user in variables:
            remember_basic(variables[user], value)
        if name.lower().endswith("_proxy") and "://" not in value:
            value = f"http://{value}"
        remember_urls(value)
        _remember_parts(name, value)


def _remember_parts(name: str, value: str) -> None:
    """A variable may hold several secrets, or one among other settings."""
    if is_credential(name, value) and "," in value:
        for part in value.split(","):
            remember(part.strip())
    for match in _SETTING.finditer(value):
        secret = "".join(filter(None, match.groups()))
        if not VARIABLE.search(secret) and not os.path.exists(secret):
            remember(secret)


def remember_declared(declared: Mapping[str, str]) -> None:
    """A matrix's `env`, as it is written."""
    for name, text in declared.items():
        sources = VARIABLE.findall(text)
        _remember_parts(name, text)
        if not sources and is_passed_credential(name, text):
            remember(text, f"${{{name}}}")
        for source in sources:
            value = os.environ.get(source, "")
            if is_passed_credential(name, value) or is_passed_credential(source, value):
                remember(value, f"${{{source}}}")


remember_environment(os.environ)
