"""The errors that end a command, each with its exit status."""

from __future__ import annotations

from collections.abc import Iterable


class CompatrixError(Exception):
    """An error whose message is meant for the user."""

    status = 1


class InputError(CompatrixError):
    """A file or an argument is wrong, or a selection matches nothing."""

    status = 2


class MachineError(CompatrixError):
    """The network, the disk or a tool failed. It says nothing about any cell."""

    status = 3

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.log = log


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that was probably meant."""
    import difflib

    return next(iter(difflib.get_close_matches(word.lower(), list(choices), n=1)), None)


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The end of an error message: the likely spelling, else `otherwise`, else what is allowed."""
    names = list(choices)
    meant = closest(word, names)
    if meant:
        return f"did you mean {meant!r}?"
    if otherwise or not names:
        return otherwise or "there is none to choose from"
    return "choose from " + ", ".join(names[:20]) + (", …" if len(names) > 20 else "")
