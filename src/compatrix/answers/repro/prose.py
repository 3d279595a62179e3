"""The only place that reads a report's sentences for their sense.

It tells what happened from what should have. Whether the bug shows is decided by running the
script, and looking for what it did in those two parts.
"""

import itertools
import re
from dataclasses import dataclass, replace

HEADING = re.compile(r"\s*(#+ .*|\*\*[^*]+\*\*:?\s*)")
VERSIONS_HEADING = re.compile(r"(?i)(##|\*\*)(?!.*checks).*(version|environment|system)")
_EXPECTED_HEADING = re.compile(r"(?i)[\s#*]*(expected( \w+)?|what did you expect.*)\W*$")
#: What no line of output has: words, a closing colon, or Markdown's and HTML's marks.
_WORDS = re.compile(
    r"(?i)[a-z]{2}[,.]? [a-z]{2}|[a-z]{4} [^-\s=:+*/]|:\s*$|^\s*(#|\*\*|!\[|</?\w+>|http|---|\d\.$)"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;]) +(?![-\d\]])")
_CLAUSE_START = re.compile(
    r"(?i),? (?=(?:but|and|whereas|while|where|when|yet|although|without|instead|rather) )"
    r"|, (?=(?!which|(?:it|this) work)[a-z]{1,12}:? )| (?=\((?:expect|should))"
)
_WANTED = re.compile(
    r"(?i)\b(expect\w*|should|needs? to|please|correct(ly)?|is right|work(s|ed|ing|around)?|fine"
    r"|fixed|(right|true|exact|actual(?= answer)) (answer|result|value)|previous\w*|used to|mpmath"
    r"|desired|mathematica|wolfram\w*|matlab|by hand)\b|(not|n't) (return|give|raise|throw)"
)
_DENIED = re.compile(
    r"(?i)(should|must)(n't| not| never)|\b(to|should) work\b"
    r"|(not|n't|no longer|never|stopped)( \w+){0,3} (expect|correct|right|true|work|fine|fixed)"
)
_OPPOSITE = re.compile(r"(?i)(instead of|rather than|not) ")
_NOT_EXPECTED = re.compile(r"(?i)\b(but|however|actual\w*|current\w*|got|no|not|without)\b|n't")
#: Words that tie a result to a circumstance, so that it may be there for comparison.
HEDGE = re.compile(r"(?i)\b(versions?|releases?|master|main|older|linux|windows|if|with)\b")

RAISING = re.compile(r"(?i)\b(rais|throw|reject)\w+|\bthrow\b|\ban (error|exception)\b(?! of| bel)")
HANGING = re.compile(r"(?i)\b(hangs?|infinite loop|forever|never (finishes|returns|terminates))\b")
SOMETIMES = re.compile(r"(?i)\b(sometimes|flaky|intermittent\w*|occasional\w*|randomly)\b")
TYPES = re.compile(r"(?i)type|cast|precision|resolution|\b(unit|freq|(u?int|float)(\d|s?\b)|bool)")

_CONSTANT = r"NaN|nan|-?inf|-?oo|zoo|True|False|None|EmptySet|NaT|<NA>|bool"
_VALUE = (
    r"`+ ?([^`\n]+?) ?`+|((?:array\()?[\[({](?![a-z]{2,}[ =])[^`\n]{0,500}[\])}])"
    rf"|((?:{_CONSTANT}|-?[\w.]*(?:[\d/(]|\b\*)[^\s`]*?)(?: [-+] [^\s`]+?)*)(?=[.,;!]?(?:\s|$))"
)
_VERB = (
    r"(?:return|print|output|yield|produce|result|answer|evaluate)(?:s|ed|ing)?|gives?|gave|gets?"
    r"|got|obtain(?:s|ed)?|actual|getting|giving|instead of|rather than|not"
)
_FILLER = (
    r"(?:[\s:=*]+(?:the|an?|of|to|in|is|was|be|about|out|wrong|incorrect|value)\b){0,4}[\s:=*]+"
)
_CAME = re.compile(rf"(?i:\b(?:{_VERB}){_FILLER})(?:{_VALUE})")
_SHOULD_COME = re.compile(rf"(?i:\b(?:{_VERB}|be|is|expect\w*){_FILLER})(?:{_VALUE})")
#: Whatever may be a value, with no word on where it came from.
ANY_VALUE = re.compile(rf"(?<!\S)(?:{_VALUE})")
_RIGHT = r"[a-z ]{0,40}(?<!not )\b(?:expected|correct|should be)(?: result| output| value)?[):. ]*$"
#: The value before a comment that says no more than "expected", or else the one after it.
LABELLED_RIGHT = re.compile(
    rf"(?im)(?:^(?!>>>)|# )([^#\n]{{1,200}}?)(?: #|<-+| \(|, ){_RIGHT}"
    rf"|^(?:>>> .*)?#{_RIGHT}\n(?:(?:>>> |import |print\()[^#\n]*\n)*(?:.*# )?(.+)"
)


@dataclass(frozen=True)
class Quote:
    """Something that the reporter saw, or wanted to see."""

    text: str
    wanted: bool = False
    #: Pasted from a terminal, and not the reporter's own words.
    is_output: bool = False
    #: The sentence that holds it, or the line that introduces it.
    context: str = ""
    #: False where it may as well have come from other code.
    certain: bool = True


def quotes_in(text: str, heading: str = "") -> list[Quote]:
    """Each clause, and each run of output between them. The text starts under `heading`."""
    found: list[Quote] = []
    caption = ""
    for are_output, lines in itertools.groupby(text.split("\n"), is_output):
        if are_output and not VERSIONS_HEADING.match(heading):
            wanted = introduces_the_wanted(caption, heading)
            found.append(Quote("\n".join(lines), wanted, is_output=True, context=caption))
            continue
        for line in filter(str.strip, lines):
            if HEADING.match(line):
                heading = line.strip()
            # A line that ends in a colon goes on in the next.
            if caption.rstrip().endswith(":") and not (HEADING.match(line) or found[-1].is_output):
                line = f"{found.pop().text} {line}"
            found += clauses(line, heading)
            caption = line
    return found


def is_output(line: str) -> bool:
    words = re.sub(rf"{_CONSTANT}|dtype|class", "0", line)
    says = _WORDS.search(words) or _WANTED.search(line) or _CAME.search(line)
    return bool(line.strip()) and not says


def clauses(line: str, heading: str = "") -> list[Quote]:
    # An error's message is kept whole, though it may say "expected".
    error = re.search(r"[\w.]*(Error|Exception|Warning)\]? ?: ", line)
    end = error.start() if error else len(line)
    found = []
    for sentence in _SENTENCE_END.split(line[:end]):
        wanted = False
        for text in _CLAUSE_START.split(sentence):
            if _OPPOSITE.match(text):
                wanted = not wanted
            elif _EXPECTED_HEADING.match(heading):
                wanted = not _NOT_EXPECTED.search(text)
            else:
                wanted = bool(_WANTED.search(text)) and not _DENIED.search(text)
            found.append(Quote(text, wanted, context=sentence))
    found[-1] = replace(found[-1], text=found[-1].text + line[end:])
    return found


def introduces_the_wanted(caption: str, heading: str = "") -> bool:
    """Whether the block after this line shows things as they should be."""
    last = clauses(caption, heading)[-1]
    # "It should be 3." has said what was wanted, so the block shows what came.
    return last.wanted and not results_in(last.text, wanted=True)


def results_in(clause: str, *, wanted: bool) -> list[str]:
    """The values of "it returns 3" and "it should be 4"."""
    pattern = _SHOULD_COME if wanted else _CAME
    return list(map("".join, pattern.findall(clause[:2000])))
