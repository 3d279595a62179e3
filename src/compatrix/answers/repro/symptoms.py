"""What the report says that the bug looks like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.scripts import Script, is_code

_EXCEPTION = re.compile(
    r"(?m)^(?:#+ )?[ \t>`]*(?:E +)?(?:(?:[a-z_]\w*\.)*([A-Z]\w*(?:Error|Exception))"
    # ONNX Runtime's have names such as `Fail`, and a notebook prints them without their module.
    r"|(?:(?:[a-z_]\w*\.)+|(?=\w+: \[ONNXRuntimeError\]))([A-Z]\w*)(?=: ))(?::[ \t]*(.*)|[ \t]*)$"
)
_CRASH = re.compile(
    r"(?i)segmentation fault|seg ?fault|SIG(SEGV|ABRT|FPE|BUS)|core dumped|floating point exception"
    r"|access violation"
)
#: How shells and people name each signal.
_SIGNALS = {
    "SIGSEGV": r"segmentation fault|seg ?fault|access violation",
    "SIGABRT": r"abort(ed)? \(core dumped|abort trap",
    "SIGFPE": r"floating (point )?exception",
    "SIGBUS": r"bus error",
    "SIGILL": r"illegal (hardware )?instruction",
}
_WORDS = re.compile(r"(?<![\w/.\\-])(?<!::)[A-Za-z_']+(?: [A-Za-z_']+)*(?![\w/\\-])")
_ACTUAL = re.compile(r"(?i)\b(actual|observed|i get|got|prints)\b.{0,40}$")
_EXPECTED = re.compile(r"(?i)\b(expect\w*|should)\b")
_ERROR = re.compile(r"(?i)\b(errors?|exception|fails with)\b.{0,40}$")
#: Lines around a message, which a healthy run may print too.
_INCIDENTAL = re.compile(r"(?i)^\s*([$>#]|traceback|file \")|warn|\binfo\b")


@dataclass(frozen=True)
class Symptom:
    #: In the report's words.
    text: str
    #: For the header's `bug-output`. None for a crash, which needs no output to be seen.
    pattern: str | None
    #: The signals that count as the crash.
    signals: tuple[str, ...] = ()

    @property
    def missing_module(self) -> str | None:
        found = re.search(r"No module named '?(\w+)(?![\w.])", self.text)
        return found[1] if found else None


def find_symptom(blocks: Sequence[Block], script: Script) -> Symptom | None:
    rest = [
        (block, _last_sentence(blocks[n - 1].text) if n and block.fenced else "")
        for n, block in enumerate(blocks)
    ]
    own = {line.strip() for line in script.source.split("\n")}
    for block, caption in rest:
        found = [m for m in _EXCEPTION.finditer(block.text) if m[0].strip() not in own]
        if found and not _EXPECTED.search(caption):
            return _of_exception(found[-1])
    for block, _ in rest:
        if crash := _CRASH.search(block.text):
            return Symptom(crash[0].lower(), None, _signals(blocks))
    return _of_output(rest, own) or _of_message(rest, script)


def _signals(blocks: Sequence[Block]) -> tuple[str, ...]:
    """All that are named, since prose often calls any crash a segfault and the log corrects it."""
    text = "\n".join(block.text for block in blocks)
    named = [name for name, words in _SIGNALS.items() if re.search(f"(?i){name}|{words}", text)]
    return tuple(named or _SIGNALS)


def _last_sentence(text: str) -> str:
    """In "It should load. I get:", only the end says what the next block is."""
    return re.split(r"[.!?] +(?=[A-Z])", text.rpartition("\n")[2])[-1]


def _of_exception(match: re.Match[str]) -> Symptom:
    """Its type and the longest run of plain words, since paths and numbers vary."""
    kind, message = match[1] or match[2], (match[3] or "").strip(" `")
    words = _plain_words(message)
    # A script that catches the error often prints the message alone.
    pattern = words if words.count(" ") >= 3 else rf"\b{kind}\b" + (words and f".*{words}")
    return Symptom(f"{kind}: {message}".strip(": ")[:300], pattern)


def _plain_words(message: str) -> str:
    words = max(_WORDS.findall(message[:2000]), key=len, default="")
    return " ".join(words.split()[:10])


def _of_message(blocks: Sequence[tuple[Block, str]], script: Script) -> Symptom | None:
    """The first sentence of a block that is introduced as an error, and names no exception."""
    for block, caption in blocks:
        if _ERROR.search(caption) and not _EXPECTED.search(caption) and not is_code(block):
            for line in block.text.split("\n"):
                words = _plain_words(line)
                # The script prints its own labels whether or not the bug shows.
                incidental = _INCIDENTAL.search(line) or words in script.source
                if words.count(" ") >= 3 and not incidental:
                    return Symptom(line.strip()[:300], words)
    return None


def _of_output(blocks: Sequence[tuple[Block, str]], own: set[str]) -> Symptom | None:
    """A line of the actual output that the expected output lacks."""
    actual = [b.text for b, caption in blocks if _ACTUAL.search(caption)]
    expected = [b.text for b, caption in blocks if _EXPECTED.search(caption)]
    if not actual or not expected or actual[0] in expected:
        return None
    fine = {" ".join(line.split()) for text in expected for line in text.split("\n")} | own
    lines = [" ".join(line.split()) for line in actual[0].split("\n")]
    line = next((line for line in lines if line and line not in fine), None)
    if line is None:
        return None
    return Symptom(line[:300], r"^\s*" + r"\s+".join(map(re.escape, line.split())) + r"\s*$")
