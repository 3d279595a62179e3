"""Running an experiment that may crash."""

from __future__ import annotations

import faulthandler
import os
import pickle
import signal
import sys
import tempfile
from typing import Any, Callable, NamedTuple

from .. import causes
from ..job import Verdict
from ..outcome import Outcome


class Ended(NamedTuple):
    value: Any
    #: The exception or the signal, if there was one.
    error: str | None
    #: What it wrote to stderr.
    log: str


def run_forked(work: Callable[[], Any]) -> Ended:
    """In a forked child. The parent must never have started a thread pool."""
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
        sys.stdout.flush()
        child = os.fork()
        if not child:
            try:
                faulthandler.disable()
                os.dup2(log.fileno(), 2)
                pickle.dump(_caught(work), answer)
                answer.flush()
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        log.seek(0)
        said = log.read().decode(errors="replace")
        if os.WIFSIGNALED(status):
            return Ended(None, f"killed by {signal.Signals(os.WTERMSIG(status)).name}", said)
        value, error, outcome = pickle.load(answer)
    if outcome in (Outcome.ERROR, Outcome.NOT_RUN, Outcome.UNSUPPORTED):
        raise Verdict(outcome, error)
    return Ended(value, error, said)


def _caught(work: Callable[[], Any]) -> tuple[Any, str | None, Outcome | None]:
    try:
        return work(), None, None
    except Verdict as verdict:
        return None, str(verdict), verdict.outcome
    except Exception as error:
        return None, causes.describe(error), None
