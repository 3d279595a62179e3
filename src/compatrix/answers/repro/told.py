"""The lines and values that a report gives for its script, sorted by what it makes of them."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from compatrix.answers.repro.claims import Role, claimed_values, mentioned_values, wanted_values
from compatrix.answers.repro.code import comments_in
from compatrix.answers.repro.expectations import split_prose
from compatrix.answers.repro.lines import Line
from compatrix.answers.repro.quotes import Quote

_WARNING = re.compile(r"(?m)^.*:\d+: \w*Warning: .*\n(  .*\n)?|^.*\[[WI]:onnxruntime.*\n")
#: What a reporter writes beside a line of output.
_REMARK = re.compile(r"(?m)(^|[ \t])(#|<-+)[ \t].*|^[-=]+> |^Out ?\[\d*\]: ?")
#: A command, a time, a solver's count of steps or a version, none of which is a result.
_NO_VALUE = re.compile(
    r"[$%] |(CPU times|Wall time|nfev|njev|nhev|nit|jac):|\.\.\.$|\[(GCC|Clang|MSC) "
    r"|([\w. ]+[:= ] ?)?'?\d+\.\d+\.\d\S*( |$)"
)
#: As in the pasted line "expected 4, got 3".
_OF_EXPECTED = re.compile(r"(?i)\b(expected|should be)\b.*?(?=\bgot\b|\bactual|\n|$)")
_MAX_LINES = 500


@dataclass
class Told:
    #: The blocks of output that the reporter got.
    pasted: list[list[Line]] = field(default_factory=list)
    #: Those that surely came from this script.
    certain: list[list[Line]] = field(default_factory=list)
    #: The blocks of output that they wanted.
    wanted_blocks: list[list[Line]] = field(default_factory=list)
    #: The values of "it returns 3".
    claims: list[Line] = field(default_factory=list)
    #: The values of "it should be 4".
    wanted: list[Line] = field(default_factory=list)
    #: The values for comparison, as in "mpmath gives 4".
    right: list[Line] = field(default_factory=list)
    #: The lines and values that are plainly given as the bug, with no "on 1.9" or "if".
    plain: list[Line] = field(default_factory=list)
    #: Every line and value that is given, other than as wanted.
    mentioned: list[Line] = field(default_factory=list)


def read_told(quotes: Sequence[Quote], code: str, versions: Collection[str]) -> Told:
    told = Told()
    for quote in quotes:
        lines = result_lines(quote.text, versions)
        if quote.healthy and quote.is_output:
            told.wanted_blocks.append(lines)
            told.wanted += lines
        elif quote.healthy:
            told.wanted += _values(wanted_values(quote.text))
        elif quote.is_output:
            _add_output(told, quote, lines)
        else:
            _add_claims(told, quote)
        if not quote.healthy:
            mentioned = _values(mentioned_values(_OF_EXPECTED.sub("", quote.text)))
            told.mentioned += lines + [one for one in mentioned if one.text not in code]
    return told


def _add_output(told: Told, quote: Quote, lines: list[Line]) -> None:
    if not lines:
        return
    told.pasted.append(lines)
    if quote.certain:
        told.certain.append(lines)
    if not quote.hedged:
        told.plain += lines
    # As in `[1]  # should be [1, 2]`.
    _, wanted = split_prose("\n".join(comments_in(quote.text)))
    told.wanted += _values(wanted_values(wanted))


def _add_claims(told: Told, quote: Quote) -> None:
    for role, text in claimed_values(quote.text, is_comment=quote.is_comment):
        values = _values([text])
        if role == Role.RIGHT:
            told.right += values
        else:
            told.claims += values
        if role == Role.CAME:
            told.plain += values


def result_lines(output: str, versions: Collection[str]) -> list[Line]:
    lines = []
    for text in _REMARK.sub("", without_warnings(output)).split("\n")[-_MAX_LINES:]:
        line = Line(text.strip()[:2000])
        # A printed version differs between any two stacks.
        is_version = not set(re.findall(r"\d+\.\d+\.[\w.]+", text)).isdisjoint(versions)
        if line.tokens and not is_version and not _NO_VALUE.match(line.text):
            lines.append(line)
    return lines


def without_warnings(output: str) -> str:
    return _WARNING.sub("", output + "\n")


def _values(texts: Iterable[str]) -> list[Line]:
    return [line for line in map(Line, texts) if line.tokens]
