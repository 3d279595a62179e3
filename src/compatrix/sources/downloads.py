"""Recognising a package's own download failing, in the log of its build or install script."""

import re

_FAILED = re.compile(
    # Python: urllib, http.client, requests and urllib3.
    r"\bHTTP Error \d{3}|\b\d{3} (Client|Server) Error|<urlopen error|RemoteDisconnected"
    r"|IncompleteRead|ContentTooShortError|Connection(Reset|Refused|Aborted)?Error:"
    r"|(Read|Connect)Timeout(Error)?\b|TimeoutError: .*timed out|MaxRetryError|SSL\w*Error"
    # curl, wget, git, CMake, cargo and pip.
    r"|^\W*curl: \(\d+\)|\bERROR \d{3}: |wget: unable to resolve|fatal: unable to access"
    r"|Could not resolve host|Each download failed|DOWNLOAD HASH mismatch"
    r"|error: failed to (download|get `.*` as a dependency)|Could not fetch URL"
)


def failed_download(log: str) -> str | None:
    """The last line that shows it. What a server answered today is no finding about a cell."""
    for line in reversed(log.splitlines()):
        if _FAILED.search(line):
            return line.strip()[:500]
    return None
