"""A bug report, read: each script, and the parts of the report that speak of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from compatrix.answers.repro import prose
from compatrix.answers.repro.blocks import Block, split
from compatrix.answers.repro.code import Script, comment_of
from compatrix.answers.repro.prose import Quote
from compatrix.answers.repro.scripts import find_scripts, is_aside, read_session
from compatrix.answers.repro.symptoms import Symptom, errors_in, find_crash

_SUBHEADING = re.compile(r"(?im)^[# ]*(expected|actual|should|got|prints|[a-z ]+\d\.\d)[\w .]*: *$")
#: A version that a session prints or a caption names, and the word before it.
_RELEASE = re.compile(r"(?i)\b(?!python)([a-z_]+)\)?[\s='v]+(\d{1,4}(?:\.\d{1,4}){1,2})\b")


@dataclass(frozen=True)
class Report:
    """One of a report's scripts, with the quotes that are its own."""

    blocks: list[Block]
    script: Script
    quotes: list[Quote]
    #: Another script, or a session of this one with other output, may be the one with the bug.
    has_rivals: bool

    @cached_property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)

    @cached_property
    def seen(self) -> str:
        """All that it says happened."""
        return "\n".join(quote.text for quote in self.quotes if not quote.wanted)

    @cached_property
    def wanted(self) -> str:
        return "\n".join(quote.text for quote in self.quotes if quote.wanted)

    @property
    def asks_for_an_error(self) -> bool:
        return bool(prose.RAISING.search(self.wanted))

    @cached_property
    def symptom(self) -> Symptom | None:
        """The error, crash or hang that is known before anything runs."""
        for quote in self.quotes:
            errors = errors_in(quote.text)
            if errors and not quote.wanted:
                # A session stops at its first exception, and a chain's last is printed last.
                error = errors[0] if self.script.interactive else errors[-1]
                return Symptom(str(error), error.pattern, certain=quote.certain)
        # Nobody quotes a crash as what they want.
        crash = find_crash(f"{self.seen}\n{self.wanted}")
        hang = prose.HANGING.search(self.seen)
        if hang and not crash:
            return Symptom(hang[0], certain=False, hangs=True)
        return crash


def readings(text: str) -> list[Report]:
    """One for each script, the likeliest to show the bug first."""
    blocks = split(text)
    for position in _of_earlier_releases(list(map(_release_of_block, blocks))):
        blocks[position] = replace(blocks[position], wanted=True)
    scripts = find_scripts(blocks)
    suspects = [one for one in scripts if not (one.undefined or is_aside(one, scripts, blocks))]
    answers = {read_session(blocks[one.blocks[-1]].text).output for one in suspects} - {""}
    reports = []
    for script in scripts:
        quotes = _quotes(script, scripts, blocks)
        for position in _of_earlier_releases(list(map(_release_of_output, quotes))):
            quotes[position] = replace(quotes[position], wanted=True)
        has_rivals = len(answers) > 1 or any(one.steps != script.steps for one in suspects)
        reports.append(Report(blocks, script, quotes, has_rivals))

    def rank(report: Report) -> tuple[bool, bool, bool]:
        has_an_error = report.symptom and report.symptom.pattern and report.symptom.certain
        return bool(report.script.undefined), not has_an_error, report.script not in suspects

    return sorted(reports, key=rank)


def _of_earlier_releases(releases: Sequence[tuple[str, Version] | None]) -> Iterator[int]:
    """Of a thing that is shown for several releases, the newest is the complaint."""
    newest = dict(sorted(filter(None, releases)))
    for position, release in enumerate(releases):
        if release and release[1] < newest[release[0]]:
            yield position


def _release_in(text: str) -> tuple[str, Version] | None:
    found = _RELEASE.search(text)
    return (found[1].lower(), Version(found[2])) if found else None


def _release_of_block(block: Block) -> tuple[str, Version] | None:
    """Two sessions show the same thing if they end in the same step."""
    printed = re.search(r"__version__.*\n.*", block.text)
    release = _release_in(printed[0] if printed else block.caption)
    if not release or block.wanted or not block.fenced:
        return None
    session = read_session(block.text)
    if session.interactive or re.search(r"(?m)^import |^\w+\.[a-z_.]+\(", block.text):
        return release[0] + session.code.rpartition("\n")[2], release[1]
    return release


def _release_of_output(quote: Quote) -> tuple[str, Version] | None:
    return _release_in(quote.context) if quote.is_output and not quote.wanted else None


def _quotes(script: Script, scripts: Sequence[Script], blocks: Sequence[Block]) -> list[Quote]:
    """What follows the script or a repetition of it, up to the next one, and then the top."""
    own: list[Quote] = []
    top: list[Quote] = []
    ends, code, mine = set[int](), set[int](), set[int]()
    for one in scripts:
        code.update(one.blocks)
        if one.steps == script.steps:
            mine.update(one.blocks)
        if not one.undefined or one is script:
            ends.add(one.blocks[-1])
    is_alone = len(scripts) == 1
    for position, block in enumerate(blocks):
        owner = max((end for end in ends if end <= position), default=None)
        if position in code and block.fenced:
            if position in mine or block.wanted:
                own += _in_code(block, is_alone=is_alone)
        elif owner is None or block.wanted:
            top += _in_text(block, script, certain=is_alone)
        elif owner in mine:
            # A block in between may be other code, which led to this.
            between = any(one.fenced for one in blocks[owner + 1 : position])
            own += _in_text(block, script, certain=not between)
    return [*own, *_in_output(Block(script.output, fenced=True)), *top]


def _in_code(block: Block, *, is_alone: bool) -> list[Quote]:
    """What a session printed, and what comments say. A report's only session is its complaint."""
    wanted = block.wanted and not is_alone
    context = "" if is_alone else block.caption
    quotes = [Quote(read_session(block.text).output, wanted, is_output=True, context=context)]
    # A comment runs on into the next, as the rows of a table do, unless code comes between.
    for lines in re.split(r"\n(?![ \t]*#)", block.text):
        comments = "\n".join(map(comment_of, lines.split("\n")))
        for quote in prose.quotes_in(comments):
            # A clause may be a value alone, as in `f(x)  # 3, but should be 4`.
            is_value = quote.is_output or prose.is_output(quote.text)
            # It may be about a line that has been commented out, so none is certain.
            quotes.append(Quote(quote.text, wanted or quote.wanted, is_value, quote.context, False))
    return quotes


def _in_text(block: Block, script: Script, *, certain: bool) -> list[Quote]:
    # A traceback that starts from a line that the script lacks is another script's.
    first_frame = re.search(r"in <module>\n +(?!File )(.+)", block.text)
    if first_frame and first_frame[1].strip() not in script.source:
        certain = False
    if block.fenced:
        quotes = _in_output(block)
    else:
        source = {line.strip() for line in script.source.split("\n")} - {""}
        lines = [line for line in block.text.split("\n") if line.strip(" \t`>") not in source]
        quotes = prose.quotes_in("\n".join(lines), block.heading)
    return [replace(quote, certain=certain) for quote in quotes]


def _in_output(block: Block) -> list[Quote]:
    """One block may hold both outputs, each under a line such as "expected:" or "numpy 2.2:"."""
    is_unfilled = "Error message" in block.caption and block.text.strip() == "None"
    if is_unfilled or prose.VERSIONS_HEADING.match(block.caption):
        return []
    is_labelled = re.search(r"(?im)^#+ (expected|correct)( \w+)? *$", block.text)
    if (is_labelled or _SUBHEADING.search(block.text)) and not block.wanted:
        return prose.quotes_in(block.text)
    return [Quote(block.text, block.wanted, is_output=True, context=block.caption)]
