"""The user's index, proxy and certificate settings, from uv's places and then pip's.

Settings that would change a solution, such as overrides or a resolution mode, are left out:
a cell must mean the same thing on every machine.
"""

import configparser
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from compatrix.errors import InputError
from compatrix.model.environment import PYPI, Environment, Indexes
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.system import cache
from compatrix.system.files import read_toml
from compatrix.system.hashing import digest
from compatrix.system.urls import split_login, usable_url

_PASSED_KEYS = (
    *("native-tls", "system-certs", "allow-insecure-host", "keyring-provider", "offline"),
    *("http-proxy", "https-proxy", "no-proxy", "cache-dir", "index-strategy"),
    *("python-install-mirror", "python-downloads", "concurrent-downloads"),
)
#: How the packages of the user's own environment are built.
_BUILD_KEYS = (
    *("no-build-isolation-package", "extra-build-dependencies", "extra-build-variables"),
    *("config-settings", "config-settings-package", "build-constraint-dependencies"),
)
_PASSED_VARIABLES = re.compile(
    r"UV_(CACHE_DIR|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER|OFFLINE|HTTP_\w+"
    r"|INDEX_STRATEGY|INDEX_\w+_(USERNAME|PASSWORD)|CREDENTIALS_DIR|CONCURRENT_\w+"
    r"|PYTHON_(INSTALL_DIR|INSTALL_MIRROR|DOWNLOADS))"
)
_NEEDED_TO_FETCH = re.compile(
    r"PATH|HOME|NETRC|XDG_(CACHE|DATA)_HOME|SSL_(CERT_(FILE|DIR)|CLIENT_CERT)"
    r"|(?i:(https?|all|no)_proxy)"
)
_PYPI_FILES = "https://files.pythonhosted.org"
_LEAKS = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "FORCE_COLOR")
_TRUE = ("1", "true", "yes", "on")
#: The end of the URL of one of PyTorch's indexes of releases, or of a mirror of it.
_PYTORCH_LABEL = re.compile(r"(?<!/nightly)(?<!/test)/(cpu|cu\d{2,3})(?:/\+?simple)?/?$")

_Table = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """Where packages come from, and how to reach them."""

    #: uv's index tables, the most preferred first.
    indexes: tuple[Mapping[str, Any], ...]
    #: Flat pages and folders of wheels.
    links: tuple[str, ...]
    #: Further keys of uv.toml.
    options: Mapping[str, Any]
    #: The environment in which uv runs.
    variables: Mapping[str, str]
    #: The tables of PyTorch's indexes that the user has configured, by label, such as `cu126`.
    pytorch: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The tables of the indexes that are asked only for the packages that `homes` sends there.
    explicit: tuple[Mapping[str, Any], ...] = ()
    #: For each package that comes from one index alone, that index's table.
    homes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The index by which this user reaches PyPI's packages.
    pypi: str = PYPI
    #: The URLs of the indexes that a matrix or an environment's file names.
    stated: tuple[str, ...] = ()
    #: The locked packages whose files are on none of these indexes.
    homeless: frozenset[str] = frozenset()
    no_binary: frozenset[str] = frozenset()

    def wants_source(self, name: str) -> bool:
        """Whether the user builds a package from its sdist, although it may have a wheel."""
        return name in self.no_binary or ":all:" in self.no_binary

    @property
    def unisolated(self) -> set[str]:
        """The packages that are built in the environment itself."""
        return set(map(package_name, self.options.get("no-build-isolation-package", ())))

    @property
    def building(self) -> str:
        """A digest of the settings that change what a build gives. Empty where there is none."""
        chosen = {}
        for key in _BUILD_KEYS:
            if key in self.options:
                chosen[key] = self.options[key]
        return digest(chosen) if chosen else ""

    @property
    def asks_every_index(self) -> bool:
        """By default a name comes only from the first index that has it."""
        return self.value("index-strategy") in ("unsafe-best-match", "unsafe-first-match")

    def config(self) -> dict[str, Any]:
        """A uv.toml that says all this."""
        tables = []
        for index in self.indexes:
            table = dict(index)
            table.pop("default", None)
            tables.append(table)
            if table["url"] == PYPI:
                # PyPI's own lifetimes. A proxy that drops them makes every solve take seconds.
                lifetimes = {"api": "max-age=600", "files": "max-age=365000000, immutable"}
                table.setdefault("cache-control", lifetimes)
        if not tables:
            return {**self.options, "no-index": True, "find-links": list(self.links)}
        tables[-1]["default"] = True
        # uv finds their logins by their names.
        tables = [*map(dict, self.explicit), *tables]
        return {**self.options, "index": tables, "find-links": list(self.links)}

    def value(self, key: str) -> Any:
        """One of uv's settings, from its variable or else from its file."""
        return self.variables.get("UV_" + key.upper().replace("-", "_")) or self.options.get(key)

    def is_on(self, key: str) -> bool:
        return str(self.value(key)).lower() in _TRUE


def settings_of(matrix: Matrix, homes: Mapping[str, str] | None = None) -> Settings:
    """`homes` holds the indexes to which the matrix's projects send packages in some cell."""
    environment = matrix.environment
    environment = replace(
        environment, indexes=Indexes(homes=homes or {}).joined(environment.indexes)
    )
    root = environment.root or matrix.root
    settings = read_settings(root, matrix.indexes, environment, own_cache=matrix.own_downloads)
    if not matrix.hides_variables:
        return settings
    # uv hands its own variables to each build that it starts.
    kept = {}
    for name, value in settings.variables.items():
        if _PASSED_VARIABLES.fullmatch(name) or _NEEDED_TO_FETCH.fullmatch(name):
            kept[name] = value
    return replace(settings, variables=kept)


def read_settings(
    root: Path,
    further: Sequence[str] = (),
    environment: Environment | None = None,
    *,
    own_cache: bool = False,
) -> Settings:
    """`further` holds the matrix's own indexes and folders of wheels."""
    environment = environment or Environment()
    listed = environment.indexes
    uv, pip = _uv_files(root), _pip_files()
    keys = (*_PASSED_KEYS, *_BUILD_KEYS) if environment.root else _PASSED_KEYS
    options = {}
    for key in keys:
        if key in uv:
            options[key] = uv[key]
    own = uv if environment.root else {}
    if listed.takes_prereleases or "prerelease" in own:
        options["prerelease"] = own.get("prerelease", "allow")
    if listed.takes_best:
        options.setdefault("index-strategy", "unsafe-best-match")
    if "trusted-host" in pip:
        options.setdefault("allow-insecure-host", pip["trusted-host"].split())

    extra, main = _uv_indexes(uv)
    pip_extra = []
    if main is None and not extra:
        main = _index(pip.get("index-url", PYPI))
        # As in pip, a file's --index-url takes the place of these too.
        if not listed.default:
            pip_extra = [_index(url) for url in pip.get("extra-index-url", "").split()]
    main = main or _index(PYPI)
    pytorch = {}
    for index in (*pip_extra, *extra):
        label = _PYTORCH_LABEL.search(index["url"])
        if label:
            pytorch[label[1]] = index
    if not environment.root:
        # PyTorch's index holds old copies of numpy, sympy and more, which would hide PyPI's; and
        # its torch would become the build of `cuda: default`. It is left to the cuda axis.
        extra = [index for index in extra if not _PYTORCH_LABEL.search(index["url"])]
        pip_extra = [index for index in pip_extra if not _PYTORCH_LABEL.search(index["url"])]

    known = [*uv.get("index", []), *extra, main]

    def table_of(place: str) -> _Table:
        """The user's own table for an index, if there is one, as it has the name and the login."""
        if place == PYPI:
            return main
        url = _url(usable_url(place)).rstrip("/")
        for table in known:
            if split_login(table["url"])[0] == split_login(url)[0]:
                plain = dict(table)
                plain.pop("explicit", None)
                if split_login(url)[1]:
                    return {**plain, "url": url}
                return plain
        return {"url": url}

    first = [table_of(place) for place in (*further, *listed.extra) if not is_flat(place)]
    default = table_of(listed.default) if listed.default else main
    last = [table_of(place) for place in listed.supplemental]
    if pip_extra and not first and not last:
        # The user's settings are pip's, which takes the best release of any index.
        options.setdefault("index-strategy", "unsafe-best-match")
        indexes = [default, *pip_extra]
    else:
        indexes = _distinct([*first, *extra, *pip_extra, default, *last])
    no_index = uv.get("no-index") or os.environ.get("UV_NO_INDEX", "").lower() in _TRUE
    if no_index or listed.no_index:
        indexes = first if no_index else []

    links = [place for place in (*further, *listed.extra) if is_flat(place)]
    links += listed.links
    links += filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))
    links += uv.get("find-links", [])
    settings = Settings(
        tuple(indexes),
        tuple(_url(usable_url(link)) for link in links),
        options,
        _variables(uv, pip, own_cache),
        pytorch,
        tuple(table for table in uv.get("index", []) if table.get("explicit")),
        pypi=main["url"],
        stated=tuple(table["url"] for table in first),
        no_binary=_no_binary(listed, own),
    )
    places, homeless = _homes(environment, settings)
    homes = {}
    for name, place in places.items():
        table = table_of(place)
        if is_flat(place) or table["url"] in (link.rstrip("/") for link in settings.links):
            table = {**table, "format": "flat"}
        if not _is_asked_first(settings, table):
            homes[name] = table
    return replace(settings, homes=homes, homeless=frozenset(homeless))


def _no_binary(listed: Indexes, uv: Mapping[str, Any]) -> frozenset[str]:
    names = [*listed.no_binary, *uv.get("no-binary-package", ())]
    if uv.get("no-binary") is True:
        names.append(":all:")
    elif uv.get("no-binary"):
        names += uv["no-binary"]
    return frozenset(package_name(name) for name in names if name not in ("", ":none:"))


def _homes(environment: Environment, settings: Settings) -> tuple[dict[str, str], set[str]]:
    """Another release of a locked package comes from the index that the locked one did.

    Returns each one's index, and the packages whose index is not known.
    """
    homes, homeless = dict(environment.indexes.homes), set()
    links = tuple(split_login(link)[0] for link in settings.links)
    for locked in (*environment.spare, *environment.packages):
        if locked.index:
            homes[locked.name] = locked.index
        if locked.name in homes or locked.url or not locked.files:
            continue
        url = locked.files[0].url
        if url and not url.startswith(links):
            home = _index_with(url, locked.name, settings)
            if home:
                homes[locked.name] = home
            else:
                homeless.add(locked.name)
    return homes, homeless


def _index_with(url: str, name: str, settings: Settings) -> str | None:
    """The index that has a package's file, for a lock that gives only the file's URL."""
    if url.startswith(f"{_PYPI_FILES}/"):
        return PYPI
    known = [split_login(table["url"])[0] for table in (*settings.indexes, *settings.explicit)]
    for index in known:
        if url.startswith(f"{index}/"):
            return index
    if "/simple/" in url or url.split("/")[-2] == name:
        # It is under the path of an index, and that is none of these.
        return None
    for index in known:
        if url.split("/")[:3] == index.split("/")[:3]:
            return index
    return None


def _is_asked_first(settings: Settings, table: Mapping[str, Any]) -> bool:
    """Whether a package would come from this index without being sent there."""
    if not settings.indexes or settings.indexes[0]["url"] != table["url"]:
        return False
    return table["url"] == settings.pypi or not settings.asks_every_index


def _distinct(tables: Sequence[_Table]) -> list[_Table]:
    by_url: dict[str, _Table] = {}
    for table in tables:
        by_url.setdefault(table["url"], table)
    return list(by_url.values())


def _uv_indexes(uv: Mapping[str, Any]) -> tuple[list[_Table], _Table | None]:
    """The indexes that come before the default one, and the default one if uv is told of any."""
    env = os.environ
    words = [*env.get("UV_INDEX", "").split(), *env.get("UV_EXTRA_INDEX_URL", "").split()]
    before = [_index(word) for word in (*words, *uv.get("extra-index-url", []))]
    defaults: list[_Table] = []
    for table in uv.get("index", []):
        if table.get("explicit"):
            continue
        if table.get("default"):
            defaults.append(table)
        else:
            before.append(table)
    named = env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL")
    if named:
        return before, _index(named)
    if defaults:
        return before, defaults[0]
    if "index-url" in uv:
        return before, _index(uv["index-url"])
    return before, None


def _variables(uv: Mapping[str, Any], pip: Mapping[str, str], own_cache: bool) -> dict[str, str]:
    env = os.environ
    variables = {}
    for name, value in env.items():
        if _PASSED_VARIABLES.fullmatch(name) or not (name.startswith("UV_") or name in _LEAKS):
            variables[name] = value
    bundle = pip.get("cert") or env.get("REQUESTS_CA_BUNDLE")
    if bundle:
        variables.setdefault("SSL_CERT_FILE", bundle)
    for scheme in ("http", "https"):
        proxy = uv.get(f"{scheme}-proxy") or pip.get("proxy")
        if proxy and not {f"{scheme}_proxy", f"{scheme.upper()}_PROXY"} & env.keys():
            variables[f"{scheme}_proxy"] = proxy
    chosen = env.get("UV_CACHE_DIR") or uv.get("cache-dir")
    shared = Path(chosen or _home("CACHE") / "uv").expanduser().absolute()
    # Across file systems uv cannot link, and would copy a whole torch into every environment.
    if own_cache or _device(shared) != _device(cache.root()):
        variables["UV_CACHE_DIR"] = str(cache.root() / "downloads")
    elif chosen:
        variables["UV_CACHE_DIR"] = str(shared)
    return variables


def is_flat(place: str) -> bool:
    """Whether it is one page or folder of wheels, and no index."""
    if not place.startswith("/"):
        return place.endswith(".html")
    return not any(Path(place).glob("*/index.html"))


def _url(place: str, base: Path | None = None) -> str:
    if "://" in place:
        return place
    return ((base or Path.cwd()) / place).resolve().as_uri()


def _index(text: str) -> dict[str, Any]:
    named = re.fullmatch(r"([\w-]+)=(.+)", text)
    if named:
        return {"name": named[1], "url": _url(named[2]).rstrip("/")}
    return {"url": _url(text).rstrip("/")}


def _uv_files(root: Path) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for path, table in _uv_tables(root):
        table = {**table, **table.get("pip", {})}
        for index in table.setdefault("index", []):
            index["url"] = _url(index["url"], path.parent).rstrip("/")
        table["find-links"] = [_url(link, path.parent) for link in table.get("find-links", [])]
        for key, value in table.items():
            if key not in merged:
                merged[key] = value
            elif isinstance(value, list):
                merged[key] = [*merged[key], *value]
    return merged


def _uv_tables(root: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    """The nearest project's settings, the user's, then the system's."""
    chosen = os.environ.get("UV_CONFIG_FILE")
    if chosen:
        yield Path(chosen), read_toml(Path(chosen))
        return
    if os.environ.get("UV_NO_CONFIG"):
        return
    for folder in (root, *root.parents):
        table = read_toml(folder / "uv.toml")
        table = table or read_toml(folder / "pyproject.toml").get("tool", {}).get("uv", {})
        if table:
            yield folder / "uv.toml", table
            break
    for path in (
        _home("CONFIG") / "uv/uv.toml",
        Path("/etc/xdg/uv/uv.toml"),
        Path("/etc/uv/uv.toml"),
    ):
        yield path, read_toml(path)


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
    pairs = []
    for section in ("global", "install"):
        if section in parser:
            pairs += parser.items(section)
    for name, value in os.environ.items():
        if name.startswith("PIP_") and value:
            pairs.append((name.removeprefix("PIP_").lower(), value))
    return {key.replace("_", "-"): value for key, value in pairs}
