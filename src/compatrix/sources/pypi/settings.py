"""The user's index, proxy and certificate settings, from uv's places and then pip's.

Settings that would change a solution, such as overrides or a resolution mode, are left out:
a cell must mean the same thing on every machine.
"""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compatrix.errors import InputError
from compatrix.system import cache
from compatrix.system.redact import without_credentials

PYPI = "https://pypi.org/simple"

_PASSED_KEYS = (
    *("native-tls", "system-certs", "allow-insecure-host", "keyring-provider", "offline"),
    *("http-proxy", "https-proxy", "no-proxy", "cache-dir", "index-strategy"),
    *("python-install-mirror", "python-downloads", "concurrent-downloads"),
)
_PASSED_VARIABLES = re.compile(
    r"UV_(CACHE_DIR|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER|OFFLINE|HTTP_\w+"
    r"|INDEX_STRATEGY|INDEX_\w+_(USERNAME|PASSWORD)|CREDENTIALS_DIR|CONCURRENT_\w+"
    r"|PYTHON_(INSTALL_DIR|INSTALL_MIRROR|DOWNLOADS))"
)
_LEAKS = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "FORCE_COLOR")


@dataclass(frozen=True)
class Settings:
    #: uv's index tables, the most preferred first.
    indexes: tuple[Mapping[str, Any], ...]
    #: Flat pages and folders of wheels.
    links: tuple[str, ...]
    #: Further keys of uv.toml.
    options: Mapping[str, Any]
    #: The environment in which uv runs.
    variables: Mapping[str, str]

    def config(self) -> dict[str, Any]:
        """A uv.toml that says all this."""
        tables = [{k: v for k, v in index.items() if k != "default"} for index in self.indexes]
        for table in tables:
            if table["url"] == PYPI:
                # PyPI's own lifetimes. A proxy that drops them makes every solve take seconds.
                lifetimes = {"api": "max-age=600", "files": "max-age=365000000, immutable"}
                table.setdefault("cache-control", lifetimes)
        if not tables:
            return {**self.options, "no-index": True, "find-links": list(self.links)}
        tables[-1]["default"] = True
        return {**self.options, "index": tables, "find-links": list(self.links)}

    def places(self) -> list[str]:
        return [without_credentials(u) for u in (*(i["url"] for i in self.indexes), *self.links)]


def read_settings(root: Path, further: Sequence[str] = (), *, own_cache: bool = False) -> Settings:
    """`further` holds the matrix's own indexes and folders of wheels."""
    uv, pip, env = _uv_files(root), _pip_files(), os.environ
    options = {key: uv[key] for key in _PASSED_KEYS if key in uv}
    tables = [table for table in uv.get("index", []) if not table.get("explicit")]
    words = f"{env.get('UV_INDEX', '')} {env.get('UV_EXTRA_INDEX_URL', '')}".split()
    first = [_index(word) for word in (*words, *uv.get("extra-index-url", []))]
    first += [table for table in tables if not table.get("default")]
    named = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL")
    main = _index(named) if named else next((t for t in tables if t.get("default")), None)
    main = main or (_index(uv["index-url"]) if "index-url" in uv else None)
    last = []
    if main is None and not first:
        main = _index(pip.get("index-url", PYPI))
        last = [_index(url) for url in pip.get("extra-index-url", "").split()]
    indexes = [*first, main or _index(PYPI), *last]
    if uv.get("no-index") or env.get("UV_NO_INDEX", "").lower() in ("1", "true"):
        indexes = []
    flat = [place for place in further if _is_flat(place)]
    links = [
        *flat,
        *filter(None, env.get("UV_FIND_LINKS", "").split(",")),
        *uv.get("find-links", []),
    ]
    if further or last:
        # As with pip: a further index adds builds, and does not hide the main one's.
        options.setdefault("index-strategy", "unsafe-best-match")
    if "trusted-host" in pip:
        options.setdefault("allow-insecure-host", pip["trusted-host"].split())
    variables = {
        name: value
        for name, value in env.items()
        if name not in _LEAKS and (not name.startswith("UV_") or _PASSED_VARIABLES.fullmatch(name))
    }
    if bundle := pip.get("cert") or env.get("REQUESTS_CA_BUNDLE"):
        variables.setdefault("SSL_CERT_FILE", bundle)
    for scheme in ("http", "https"):
        proxy = uv.get(f"{scheme}-proxy") or pip.get("proxy")
        if proxy and not {f"{scheme}_proxy", f"{scheme.upper()}_PROXY"} & env.keys():
            variables[f"{scheme}_proxy"] = proxy
    shared = env.get("UV_CACHE_DIR") or options.get("cache-dir") or _home("CACHE") / "uv"
    # Across file systems uv cannot link, and would copy a whole torch into every environment.
    if own_cache or _device(Path(shared)) != _device(cache.root()):
        variables["UV_CACHE_DIR"] = str(cache.root() / "downloads")
    elif "UV_CACHE_DIR" in env or "cache-dir" in options:
        variables["UV_CACHE_DIR"] = str(Path(shared).expanduser().absolute())
    own = [_index(place) for place in further if place not in flat]
    return Settings((*own, *indexes), tuple(map(_url, links)), options, variables)


def _is_flat(place: str) -> bool:
    if "://" in place:
        return place.endswith(".html")
    return not any(Path(place).glob("*/index.html"))


def _url(place: str, base: Path | None = None) -> str:
    return place if "://" in place else ((base or Path.cwd()) / place).resolve().as_uri()


def _index(text: str) -> dict[str, Any]:
    named = re.fullmatch(r"([\w-]+)=(.+)", text)
    url = _url(named[2] if named else text).rstrip("/")
    return {"name": named[1], "url": url} if named else {"url": url}


def _uv_files(root: Path) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path, table in _uv_tables(root):
        table = {**table, **table.get("pip", {})}
        table["index"] = [
            {**index, "url": _url(index["url"], path.parent).rstrip("/")}
            for index in table.get("index", [])
        ]
        table["find-links"] = [_url(link, path.parent) for link in table.get("find-links", [])]
        for key, value in table.items():
            both = isinstance(value, list) and key in merged
            merged[key] = [*merged[key], *value] if both else merged.get(key, value)
    return merged


def _uv_tables(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The nearest project's settings, the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield Path(chosen), _toml(Path(chosen))
        return
    if os.environ.get("UV_NO_CONFIG"):
        return
    for folder in (root, *root.parents):
        table = _toml(folder / "uv.toml")
        if table := table or _toml(folder / "pyproject.toml").get("tool", {}).get("uv"):
            yield folder / "uv.toml", table
            break
    for path in (
        _home("CONFIG") / "uv/uv.toml",
        Path("/etc/xdg/uv/uv.toml"),
        Path("/etc/uv/uv.toml"),
    ):
        yield path, _toml(path)


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def _home(kind: str) -> Path:
    return Path(os.environ.get(f"XDG_{kind}_HOME") or Path.home() / f".{kind.lower()}")


def _device(path: Path) -> int:
    path = path.expanduser().absolute()
    return next(p for p in (path, *path.parents) if os.path.exists(p)).stat().st_dev


def _pip_files() -> dict[str, str]:
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    paths: list[str | Path] = [
        *("/etc/xdg/pip/pip.conf", "/etc/pip.conf", Path.home() / ".pip/pip.conf"),
        Path.home() / "Library/Application Support/pip/pip.conf",
        *(_home("CONFIG") / "pip/pip.conf", Path(sys.prefix) / "pip.conf", chosen),
    ]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if chosen == os.devnull else paths)
    except configparser.Error as error:
        raise InputError(f"pip's configuration is not valid: {error}") from None
    pairs = [pair for s in ("global", "install") if s in parser for pair in parser.items(s)]
    pairs += [(k[4:].lower(), v) for k, v in os.environ.items() if k.startswith("PIP_") and v]
    return {key.replace("_", "-"): value for key, value in pairs}
