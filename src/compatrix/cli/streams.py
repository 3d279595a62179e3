"""Standard streams that mask secrets, and whose reader may go away without changing a status."""

import io
import os
import sys
from collections.abc import Callable

# Not typing's own, which would cost every `compatrix --help` its import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _Text(io.TextIOWrapper):
    """All that is printed comes through here, tracebacks and other libraries' warnings too."""

    mask: Callable[[str], str] | None = None

    def write(self, text: str, /) -> int:
        super().write(self.mask(text) if self.mask else text)
        return len(text)


class _Descriptor(io.FileIO):
    """Drops what it cannot write, where the error is one of `ignored`."""

    ignored: tuple[type[OSError], ...] = ()

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except self.ignored:
            return memoryview(data).nbytes


def protect() -> None:
    """Replace the process's stdout and stderr. Streams that a caller has set are left alone."""
    for number in (0, 1, 2):
        try:
            os.fstat(number)
        except OSError:
            # Otherwise the next file to be opened, such as the store, would get this number.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    if sys.stdout is sys.__stdout__:
        # A full disk under stdout loses data that was asked for, and stays an error.
        sys.stdout = _reopened(1, sys.stdout, BrokenPipeError)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _reopened(2, sys.stderr, OSError)


def mask_with(mask: Callable[[str], str]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, _Text):
            stream.mask = mask


def _reopened(number: int, original: object, ignored: type[OSError]) -> _Text:
    descriptor = _Descriptor(number, "w", closefd=False)
    descriptor.ignored = (ignored,)
    unbuffered = getattr(original, "write_through", False)
    return _Text(
        io.BufferedWriter(descriptor),
        encoding=getattr(original, "encoding", "utf-8"),
        # An arrow in a table must not end the command where the locale lacks it.
        errors="backslashreplace",
        line_buffering=number == 2 or unbuffered or descriptor.isatty(),
    )


def stop_when_unread() -> None:
    """For a command that only prints: end it with BrokenPipeError once stdout's reader has gone."""
    _ignore_on_stdout()


def discard_unread() -> None:
    """Undo `stop_when_unread`, so that Python's flush at exit does not complain again."""
    _ignore_on_stdout(BrokenPipeError)


def _ignore_on_stdout(*errors: type[OSError]) -> None:
    descriptor = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    if isinstance(descriptor, _Descriptor):
        descriptor.ignored = errors


def already_masked() -> None:
    """For data that was masked value by value. A mask across its syntax would break it."""
    if isinstance(sys.stdout, _Text):
        sys.stdout.mask = None


def use_utf8() -> None:
    """For a file format that is UTF-8 whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
