"""Telling the machine's faults from a cell's, by what a tool printed."""

from __future__ import annotations

import re

_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|Read-only file system|Input/output error"
    r"|AF_UNIX path too long|Too many open files|Cannot allocate memory|File too large"
    r"|No working C\+\+ compiler|InvalidCxxCompiler|Failed to find C compiler"
    r"|Killed signal terminated program|Python\.h: No such file"
    r"|cannot execute .(?:cc1|cc1plus|as|ld).|cannot find .ld.$"
    r"|command '[\w/.+-]*(?:cc|\+\+|clang)' failed: No such file"
    r"|No such file or directory: '(?:gcc|g\+\+|c\+\+|clang\+\+|openssl)'"
    r"|Temporary failure in name resolution|Name or service not known|Network is unreachable"
    r"|nodename nor servname provided|couldn't connect to 'https?://"
    r"|CUDA out of memory|CUDA driver version is insufficient|NVIDIA driver on your system is too"
    r"|CUDA error: out of memory|CUDA failure (?:2|35|46|100|209):"
    r"|CU(?:BLAS|DNN)_STATUS_(?:ALLOC_FAILED|NOT_INITIALIZED)"
    r"|Triton Error \[CUDA\]: out of memory|device kernel image is invalid"
    r"|compiled with an unsupported toolchain"
    # A request for 100 GB or more is an overflow, and so a finding.
    r"|Failed to allocate memory for requested buffer of size \d{1,11}\b"
    r"|Failed to construct locale with name"
    r"|'omp\.h' file not found|library 'omp' not found|library not found for -lomp"
    r"|no kernel image is available|CUDA-capable device\S* (?:is|are|is/are) (?:busy|detected)"
    r"|GPUTooOldForTriton|too old to be supported by the triton|libcuda\.so cannot found",
    re.MULTILINE,
)
_FAILED_DOWNLOAD = re.compile(
    # Python: urllib, http.client, requests and urllib3.
    r"\bHTTP Error \d{3}|\b\d{3} (Client|Server) Error|<urlopen error|RemoteDisconnected"
    r"|IncompleteRead|ContentTooShortError|Connection(Reset|Refused|Aborted)?Error:"
    r"|(Read|Connect)Timeout(Error)?\b|TimeoutError: .*timed out|MaxRetryError|SSL\w*Error"
    # curl, wget, git, CMake, cargo and pip.
    r"|^\W*curl: \(\d+\)|\bERROR \d{3}: |wget: unable to resolve|fatal: unable to access"
    r"|Could not resolve host|Each download failed|DOWNLOAD HASH mismatch"
    r"|error: failed to (download|get `.*` as a dependency)|Could not fetch URL"
)


def machine_fault(text: str) -> str | None:
    """The line that shows a full disk, a missing compiler, a dead network or the like."""
    match = _FAULT.search(text)
    if not match:
        return None
    start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 200)
    return text[start : match.end() + 200].partition("\n")[0].strip()


def failed_download(log: str) -> str | None:
    """The last line that shows a build's own download failing, which is no finding about a cell."""
    for line in reversed(log.splitlines()):
        if _FAILED_DOWNLOAD.search(line):
            return line.strip()[:500]
    return None
