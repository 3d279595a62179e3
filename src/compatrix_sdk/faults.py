"""Exceptions that show a fault of the network, whatever packages are installed.

The pytest plugin carries a copy of this file, so it imports nothing of the SDK.
"""

from __future__ import annotations

import traceback

#: By name, so that no HTTP library has to be imported. Base classes count.
_TRANSPORT = {
    *("ConnectionError", "TimeoutError", "timeout", "gaierror", "SSLError", "IncompleteRead"),
    *("URLError", "ContentTooShortError", "Timeout", "ProtocolError", "ChunkedEncodingError"),
    *("MaxRetryError", "TransportError", "ClientConnectionError", "ClientPayloadError"),
}
_CLIENTS = (
    *("/urllib/", "/http/client.py", "/urllib3/", "/requests/", "/httpx/", "/httpcore/"),
    *("/aiohttp/", "/huggingface_hub/"),
)


def is_download_fault(error: BaseException) -> bool:
    """Whether an HTTP client raised this for want of a good answer from a server."""
    frames = traceback.walk_tb(error.__traceback__)
    files = [frame.f_code.co_filename for frame, _ in frames]
    if not any(client in file for file in files for client in _CLIENTS):
        return False
    classes = {base.__name__ for base in type(error).__mro__}
    return bool(classes & {*_TRANSPORT, "HTTPError", "HTTPStatusError", "ClientResponseError"})
