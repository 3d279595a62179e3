"""An index behind a company's own certificate authority."""

import http.server
import ssl
import sys
import threading

import pytest
import trustme

from compatrix.errors import MachineError
from compatrix.sources.pypi.client import Client
from compatrix.sources.pypi.settings import Settings


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@pytest.fixture
def authority():
    return trustme.CA()


@pytest.fixture
def url(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with http.server.HTTPServer(("127.0.0.1", 0), Page) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}/"
        server.shutdown()


def client(**variables):
    return Client(Settings((), (), {}, {"UV_HTTP_RETRIES": "0", **variables}))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the system's store is no file")
def test_the_systems_certificates_count_only_where_uv_is_told_to_use_them(
    authority, url, tmp_path, monkeypatch
):
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(MachineError, match="CERTIFICATE_VERIFY_FAILED"):
        client(UV_SYSTEM_CERTS="1").get(url)
    # OpenSSL takes this for the system's store. The client's settings do not name it.
    authority.cert_pem.write_to_path(tmp_path / "system.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "system.pem"))
    assert client(UV_SYSTEM_CERTS="1").get(url).status_code == 204
    with pytest.raises(MachineError, match="CERTIFICATE_VERIFY_FAILED"):
        client().get(url)
