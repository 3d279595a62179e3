"""HTTP requests, with the proxies, certificates and passwords that uv would use."""

import json
import os
import re
import shutil
import ssl
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter, Retry
from requests.auth import AuthBase, HTTPBasicAuth
from uv import find_uv_bin

from compatrix.errors import MachineError
from compatrix.sources.pypi.settings import Settings
from compatrix.system import processes
from compatrix.system.limits import Limits
from compatrix.system.redact import without_credentials

_HELPER_LIMITS = Limits(seconds=60)


class Client:
    """One session for the pages and files that compatrix reads itself, beside uv."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._mutex = threading.Lock()
        #: By scheme and host: what was found after a server asked for a password.
        self._stored: dict[tuple[str, str], AuthBase | None] = {}
        self._session = requests.Session()
        retry = Retry(
            int(settings.variables.get("UV_HTTP_RETRIES", "3")),
            backoff_factor=0.3,
            status_forcelist=(429, 500, 502, 503, 504),
            respect_retry_after_header=False,
        )
        for scheme in ("http", "https"):
            self._session.mount(f"{scheme}://", HTTPAdapter(max_retries=retry))
            proxy = settings.variables.get(f"{scheme}_proxy")
            if proxy:
                self._session.proxies[scheme] = proxy
        if settings.is_on("system-certs") or settings.is_on("native-tls"):
            self._session.mount("https://", _SystemCertificates(max_retries=retry))

    def get(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        *,
        missing_ok: bool = False,
        stream: bool = False,
    ) -> requests.Response:
        """With `missing_ok`, the caller judges the status. Any other fault is a MachineError."""
        if self._settings.is_on("offline"):
            raise MachineError(f"uv is set to work offline: cannot read {without_credentials(url)}")
        host = urlsplit(url)[:2]
        keywords = {"headers": headers, "stream": stream, **self._connection(url)}
        try:
            auth = self._from_variables(url) or self._stored.get(host)
            response = self._session.get(url, auth=auth, **keywords)
            if response.status_code in (401, 403) and not auth:
                auth = self._from_stores(url)
                if auth:
                    response = self._session.get(url, auth=auth, **keywords)
            if not missing_ok:
                response.raise_for_status()
        except OSError as error:
            reason = re.sub(r".*Caused by ", "", str(error))
            raise MachineError(without_credentials(f"cannot read {url}: {reason}")) from None
        return response

    def _connection(self, url: str) -> dict[str, Any]:
        variables = self._settings.variables
        insecure = [*self._settings.options.get("allow-insecure-host", [])]
        insecure += variables.get("UV_INSECURE_HOST", "").split()
        address = urlsplit(url)
        verify: str | bool = variables.get("SSL_CERT_FILE", True)
        if address.hostname in insecure or address.netloc in insecure:
            verify = False
        return {"verify": verify, "timeout": float(variables.get("UV_HTTP_TIMEOUT", "30"))}

    def _from_variables(self, url: str) -> AuthBase | None:
        for index in (*self._settings.indexes, *self._settings.explicit):
            stem = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
            if urlsplit(index["url"])[:2] == urlsplit(url)[:2] and f"{stem}_PASSWORD" in os.environ:
                user = os.environ.get(f"{stem}_USERNAME", "")
                return HTTPBasicAuth(user, os.environ[f"{stem}_PASSWORD"])
        return None

    def _from_stores(self, url: str) -> AuthBase | None:
        """Each store costs a process, so a host is looked up once, and only when it asks."""
        host = urlsplit(url)[:2]
        with self._mutex:
            if host not in self._stored:
                self._stored[host] = self._from_uv(url) or self._from_keyring(url)
            return self._stored[host]

    def _from_uv(self, url: str) -> AuthBase | None:
        """What `uv auth login` has stored."""
        script = 'printf %s "$REQUEST" | "$0" auth helper --protocol=bazel get 2>/dev/null'
        env = {**self._settings.variables, "REQUEST": json.dumps({"uri": url})}
        finished = processes.run(
            ["sh", "-c", script, find_uv_bin()], env=env, limits=_HELPER_LIMITS
        )
        try:
            return _Authorization(json.loads(finished.output)["headers"]["Authorization"][0])
        except (ValueError, LookupError):
            return None

    def _from_keyring(self, url: str) -> AuthBase | None:
        """As uv does: ask the `keyring` program about the index's URL, and then about its host."""
        if self._settings.value("keyring-provider") != "subprocess" or not shutil.which("keyring"):
            return None
        address = urlsplit(url)
        user = unquote(address.username or "")
        pages = []
        for index in self._settings.indexes:
            if url.startswith(index["url"]):
                pages.append(index["url"])
        for service in (*pages, address.netloc.rpartition("@")[2]):
            arguments = ["get", re.sub(r"(?<=://)[^/@]*@", "", service)]
            arguments += [user] if user else ["--mode", "creds"]
            finished = processes.run(
                ["sh", "-c", 'keyring "$@" 2>/dev/null', "sh", *arguments],
                env=self._settings.variables,
                limits=_HELPER_LIMITS,
            )
            lines = finished.output.splitlines()
            if finished.code == 0 and lines:
                return HTTPBasicAuth(user or lines[0], lines[-1])
        return None


class _Authorization(AuthBase):
    def __init__(self, value: str) -> None:
        self._value = value

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = self._value
        return request


class _SystemCertificates(HTTPAdapter):
    """Trusts what the operating system does, which on macOS is in no file."""

    def __init__(self, max_retries: Retry) -> None:
        super().__init__(max_retries=max_retries)
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: bool | str, cert: Any = None
    ) -> tuple[Any, Any]:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if verify:
            return host, {**pool, "ssl_context": self._context}
        return host, pool
