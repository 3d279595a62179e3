"""The versions, the date and the machine that a report states."""

import datetime
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script
from compatrix.answers.repro.mentions import Mention, find_mentions

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = (
    re.compile(r"(?<![\w.-])(?P<year>20\d\d)[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?!\d)"),
    re.compile(rf"(?i)\b{_MONTH} (?P<day>\d\d?),? (?P<year>20\d\d)\b"),
    re.compile(rf"(?i)\b(?P<day>\d\d?) {_MONTH},? (?P<year>20\d\d)\b"),
)
_DATED = re.compile(r"(?i)\b(opened|reported|filed|created\w*|date|posted|description|commented)\b")
_WRITING = re.compile(r"(?i)\b(sav|writ|export|pickl|dump|creat|serial)\w*")
_READING = re.compile(r"(?i)\b(load|read|unpickl|deserial)\w*")
_MAIN = re.compile(
    r"(?i)(?<![/\w])(master|nightly|(on|in|current|latest) `?main|main`? branch|dev\w* version)\b"
)
#: By a part of conda's name for a platform.
_MACHINES = {
    "win": r"\bWindows\b|\b[A-Z]:\\|\bMSC v\.|\bwin(32|_amd64)\b",
    "osx": r"(?i:\b(mac ?os|os ?x|darwin|macbook|homebrew)\b)|\bMac\b|/Users/",
    "linux": r"(?i:\b(linux|ubuntu|debian|centos|fedora)\b)",
}
_ARM = re.compile(r"(?i)\b(aarch64|arm64)\b")
_OTHER_PROCESSOR = re.compile(
    r"(?i)\b(armv7\w*|ppc64\w*|s390x|riscv64|i686|32.?bit|epyc|xeon|ryzen|avx.?512\w*"
    r"|apple silicon|raspberry|pypy|musl|alpine|mkl|free.?threaded)\b"
)
_ACCELERATOR = re.compile(r"\b(?!CPU)[A-Z]\w+ExecutionProvider|(?<=Provider\n\n)(?!Default|CPU)\w+")


@dataclass(frozen=True)
class Stated:
    #: An axis value.
    value: str
    #: Why it may not be what the reporter had.
    doubt: str = ""


def stated_versions(blocks: Sequence[Block], modules: Collection[str]) -> dict[str, Stated]:
    return _believed(find_mentions(blocks, modules))


def two_environments(
    blocks: Sequence[Block], writer: Script, reader: Script
) -> tuple[dict[str, Stated], dict[str, Stated]] | None:
    """The writer's versions and the reader's, if the report gives a package one for each."""
    for_writer, for_reader = [], []
    for mention in find_mentions(blocks, [*writer.modules, *reader.modules]):
        introduces_writer = mention.position in (writer.blocks[0] - 1, *writer.blocks)
        says_written = _WRITING.search(mention.clause) or introduces_writer
        if says_written and not _READING.search(mention.clause):
            for_writer.append(mention)
        else:
            for_reader.append(mention)
    written, read = _believed(for_writer), _believed(for_reader)
    if all(written[name].value == read[name].value for name in written.keys() & read.keys()):
        return None
    return read | written, written | read


def _believed(mentions: Iterable[Mention]) -> dict[str, Stated]:
    """A listing is believed before a form's field, and that before a mention in passing."""
    by_name: dict[str, list[Mention]] = {}
    for mention in mentions:
        by_name.setdefault(mention.name, []).append(mention)
    stated = {}
    for name, found in by_name.items():
        best = min(mention.rank for mention in found)
        value, *rest = dict.fromkeys(mention.value for mention in found if mention.rank == best)
        others = [other for other in rest if other.split("+")[0] != value.split("+")[0]]
        doubt = f"the report also names {', '.join(others[:3])}" if others else ""
        stated[name] = Stated(value, doubt)
    return stated


def version_numbers(blocks: Sequence[Block]) -> list[str]:
    """As in "a regression in 1.13", which names no package."""
    prose = "\n".join(block.text for block in blocks if not block.fenced)
    found = re.findall(
        r"(?<![\w.])[vV]?(\d{1,4}\.\d{1,3}(?:\.\d{1,3})?(?:rc\d)?)(?!\w|\.\d)", prose
    )
    return list(dict.fromkeys(found))


def speaks_of_main(blocks: Sequence[Block]) -> bool:
    """Whether the reporter may have had the package's development branch."""
    return any(_MAIN.search(block.text) for block in blocks)


def stated_date(blocks: Sequence[Block]) -> datetime.date | None:
    """From a line such as "opened on Jun 17, 2024". Python's build date is not the report's."""
    prose = "\n".join(block.text for block in blocks if not block.fenced)
    for line in prose.split("\n"):
        if "build" in line.lower():
            continue
        for pattern in _DATES:
            match = pattern.search(line)
            if match and (_DATED.search(line) or match[0] == line.strip()):
                date = _date(match)
                if date:
                    return date
    return None


def _date(match: re.Match[str]) -> datetime.date | None:
    month = match["month"].lower()
    number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
    try:
        return datetime.date(int(match["year"]), number, int(match["day"]))
    except ValueError:
        return None


def other_machine(blocks: Sequence[Block], platform: str) -> str | None:
    """The report's word for a system, processor or accelerator that this run does not have."""
    text = "\n".join(block.text for block in blocks)
    patterns = [re.compile(words) for name, words in _MACHINES.items() if name not in platform]
    patterns += [_OTHER_PROCESSOR, _ACCELERATOR]
    patterns.append(re.compile(r"(?i)\bx(86[_-])?64\b") if _ARM.search(platform) else _ARM)
    for pattern in patterns:
        match = pattern.search(text)
        if match:
            return match[0]
    return None
