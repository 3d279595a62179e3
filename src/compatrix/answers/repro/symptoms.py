"""The error or the crash that a report quotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.demands import find_hang
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.quotes import Quote

_EXCEPTION = re.compile(
    r"(?m)^(?:#+ )?[ \t>`]*(?:E +)?(?:"
    r"(?:[a-z_]\w*\.)*(?P<usual>[A-Z]\w*(?:Error|Exception)|Exception(?=: ))"
    # ONNX Runtime's have names such as `Fail`, and a notebook prints them without their module.
    r"|(?:(?:[a-z_]\w*\.)+|(?=\w+: \[ONNXRuntimeError\]))(?P<other>[A-Z]\w*)(?=: )"
    r"|\[(?P<bare>ONNXRuntimeError)\] ?"
    r")(?::[ \t]*(?P<message>.*)|[ \t]*)$"
)
ANY_CRASH = "SIG(SEGV|ABRT|FPE|BUS|ILL)"
#: How shells and people name each kind of crash.
_CRASHES = {
    "SIGSEGV": r"segmentation fault|seg ?fault|access violation|exit (code|status) 139",
    "SIGABRT": r"abort(ed)? \(core dumped|abort trap|exit (code|status) 134",
    "SIGFPE": r"floating (point )?exception",
    "SIGBUS": r"bus error",
    "SIGILL": r"illegal (hardware )?instruction",
    ANY_CRASH: r"core dumped",
}
_WORDS = re.compile(r"(?<![\w/.\\'\"-])(?<!::)[A-Za-z_]+(?:[ '][A-Za-z_]+)*(?![\w/\\-]|\.\w|::)")
#: What ONNX Runtime puts before errors of every kind, and a C++ signature.
_BOILERPLATE = re.compile(
    r"\[ONNXRuntimeError\]|\d+ : [A-Z_]+ :|Load model from|This is an invalid model"
    r"|Non-zero status code returned while running|Status Message|Exception during initialization"
    r"|\.(cc|h):\d+ [^()]{0,200}\((?:[^()]|\([^()]*\))*\)( const)?( \[with .*?\])?"
)


@dataclass(frozen=True)
class Error:
    kind: str
    message: str

    def __str__(self) -> str:
        return shortened(f"{self.kind}: {self.message}".strip(": "))


@dataclass(frozen=True)
class Symptom:
    """What the bug looks like."""

    #: In the report's words.
    text: str
    #: For the header's `bug-output`. Empty for a crash, which needs no output to be seen.
    pattern: str = ""
    #: Matches the name of each signal that counts as the crash.
    signals: str = ""
    #: False where it may have come from other code than the script.
    certain: bool = True
    #: False where the report only says what kind of thing goes wrong, or what it wants.
    is_quoted: bool = True
    #: The script never ends.
    hangs: bool = False

    @property
    def missing_module(self) -> str | None:
        found = re.search(r"No module named '?(\w+)(?![\w.])", self.text)
        return found[1] if found else None


def find_symptom(quotes: Sequence[Quote]) -> Symptom | None:
    seen = [quote for quote in quotes if not quote.healthy]
    for quote in seen:
        errors = errors_in(quote.text)
        if errors:
            # A script stops at a session's first exception, and prints a chain's last one last.
            error = errors[0] if quote.interactive else errors[-1]
            return Symptom(str(error), pattern_for(error), certain=quote.certain)
    # Nobody pastes a crash as what they want, whatever the sentence above it says.
    crash = find_crash([quote for quote in quotes if quote.is_output or not quote.healthy])
    hang = find_hang(quotes)
    if hang and not crash:
        return Symptom(hang, certain=False, is_quoted=False, hangs=True)
    return crash


def find_crash(quotes: Sequence[Quote]) -> Symptom | None:
    """With every signal named: prose often calls any crash a segfault, and the log corrects it."""
    found: dict[str, Symptom] = {}
    for quote in quotes:
        for signals, words in _CRASHES.items():
            match = re.search(f"(?i){signals}|{words}", quote.text)
            if match:
                found.setdefault(signals, Symptom(match[0], certain=quote.certain))
    if len(found) > 1:
        found.pop(ANY_CRASH, None)
    for first in found.values():
        return replace(first, signals="|".join(found))
    return None


def errors_in(text: str) -> list[Error]:
    errors = []
    for match in _EXCEPTION.finditer(text):
        kind = match["usual"] or match["other"] or match["bare"]
        if not kind.endswith("Warning"):
            errors.append(Error(kind, (match["message"] or "").strip(" `")))
    return errors


def pattern_for(error: Error) -> str:
    """Its longest runs of plain words, since paths, names and numbers vary."""
    runs = phrases(error.message)
    words = ".*".join(runs)
    if sum(len(run.split()) for run in runs) >= 4:
        # A script that catches the error often prints the message alone.
        return words
    if words:
        return rf"\b{error.kind}\b.*{words}"
    return rf"\b{error.kind}\b"


def phrases(message: str) -> list[str]:
    """The three longest runs of several words, in their order; or else the longest word."""
    runs = _WORDS.findall(_BOILERPLATE.sub(";", message[:2000]))
    longest = sorted(runs, key=len, reverse=True)
    chosen = [run for run in longest if " " in run][:3] or longest[:1]
    return [" ".join(run.split()[:10]) for run in dict.fromkeys(runs) if run in chosen]
