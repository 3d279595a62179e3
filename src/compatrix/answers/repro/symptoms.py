"""Errors and crashes, in a report or in what a script printed."""

import re
from dataclasses import dataclass

_EXCEPTION = re.compile(
    r"(?m)^(?:#+ )?[ \t>`]*(?:E +)?(?:"
    r"(?:[a-z_]\w*\.)*(?P<usual>_?[A-Z]\w*(?:Error|Exception)|Exception(?=: ))"
    # ONNX Runtime's have names such as `Fail`, and a notebook prints them without their module.
    r"|(?:(?:[a-z_]\w*\.)+|(?=\w+: \[ONNXRuntimeError\]))(?P<other>[A-Z]\w*)(?=: )"
    r"|\[(?P<bare>ONNXRuntimeError)\] ?"
    r")(?::[ \t]*(?P<message>.*)|[ \t]*)$"
)
#: How shells and people name each kind of crash.
_CRASHES = {
    "SIGSEGV": r"segmentation fault|seg ?fault|access violation|exit (code|status) 139",
    "SIGABRT": r"abort(ed)? \(core dumped|abort trap|exit (code|status) 134",
    "SIGFPE": r"floating (point )?exception",
    "SIGBUS": r"bus error",
    "SIGILL": r"illegal (hardware )?instruction",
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
        return f"{self.kind}: {self.message}".strip(": ")[:300]

    @property
    def pattern(self) -> str:
        """Its three longest runs of plain words, since paths, names and numbers vary."""
        runs = _WORDS.findall(_BOILERPLATE.sub(";", self.message[:2000]))
        longest = sorted(runs, key=len, reverse=True)
        chosen = [run for run in longest if " " in run][:3] or longest[:1]
        words = ".*".join(run for run in dict.fromkeys(runs) if run in chosen)
        if len(" ".join(chosen).split()) >= 4:
            # A script that catches the error often prints the message alone.
            return words
        return rf"\b{self.kind}\b.*{words}".removesuffix(".*")


@dataclass(frozen=True)
class Symptom:
    """What the bug looks like."""

    text: str
    #: For the header's `bug-output`. Empty for a crash, which needs no output to be seen.
    pattern: str = ""
    #: Matches the name of each signal that counts as the crash.
    signals: str = ""
    #: False where it may have come from other code than the script.
    certain: bool = True
    #: The script never ends.
    hangs: bool = False


def find_crash(text: str) -> Symptom | None:
    """With every signal named: prose often calls any crash a segfault, and the log corrects it."""
    found = {}
    for signal, words in _CRASHES.items():
        match = re.search(f"(?i){signal}|{words}", text)
        if match:
            found[signal] = match[0]
    if found:
        return Symptom(next(iter(found.values())), signals="|".join(found))
    if re.search("core dumped|crashes", text):
        return Symptom("a crash", signals="|".join(_CRASHES))
    return None


def errors_in(text: str) -> list[Error]:
    errors = []
    for match in _EXCEPTION.finditer(text):
        kind = match["usual"] or match["other"] or match["bare"]
        if not kind.endswith("Warning"):
            errors.append(Error(kind, (match["message"] or "").strip(" `")))
    return errors
