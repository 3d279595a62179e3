"""Finds the numbers in what a script prints, without those that are no result of it."""

from __future__ import annotations

import re
import sys
from typing import Dict, List, NamedTuple, Tuple

_DIGITS = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_START = r"(?<![\w.])"
_TIMES = r"[nuµμm]?s|m?secs?|(?:milli|micro)?seconds?|minutes?"
_UNITS = rf"{_TIMES}|[A-Za-z]{{1,20}}/s(?:ec)?|fps|[kKMG]i?B"
#: A colour, and the type that numpy 2 writes round a scalar.
_DECORATION = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\b(?:np|numpy)\.\w+(?=\()")
_NO_RESULT = re.compile(
    "|".join(
        (
            rf"{_START}\w+://\S+",  # a URL
            r"(?<![\w.~@+-])(?:[A-Za-z_.~][\w.@+-]*)?(?:/[\w.@+-]+)+(?::\d+)*",  # a path
            r"\.py:\d+",  # a line of code
            r"version_info\([^()]*\)",
            rf"{_START}v?\d+\.\d+\.\d[\w.+-]*",  # a version
            rf"{_START}\d{{4}}[-/]\d\d[-/]\d\dT?",  # a date
            r"(?<![\d.])(?:\d?\d:\d\d|\d\d):\d\d(?:[.,]\d+)?(?![\d.])",  # a time of day
            rf"{_START}{_DIGITS}(?:x| ?(?:{_UNITS}))(?![\w=:])",  # a cost
        )
    )
)
# Only a fraction may have a unit glued to it: `28.5dB` is a number, and `28fa` is part of a hash.
_NUMBER = rf"(?:{_DIGITS}|nan|NaN|inf)(?=j\b|(?!\.?\w))|\d+\.\d+(?=[A-Za-z]+\b)"
_TOKEN = re.compile(rf"(?P<number>[-+]?{_START}(?:{_NUMBER}))j?|(?P<word>\w+)|(?P<bracket>[][])")
#: A number at most two words behind one of these is about the run.
_ABOUT_THE_RUN = {
    *("version", "pid", "time", "timestamp", "elapsed", "took", "duration", "seconds"),
    *("latency", "throughput", "speedup", "memory", "rss"),
}


class Number(NamedTuple):
    text: str
    #: Its line, counting from 1.
    line: int


#: Numbers in order, by the words before them and their column behind those. An array is a column.
Series = Dict[Tuple[str, int], List[Number]]


def numbers_in(output: str) -> Series:
    """Going by words, and not by lines, lets one side print a warning or wrap an array."""
    series: Series = {}
    label, column, depth = "", 0, 0
    is_result = True
    for place, line in enumerate(output.replace(sys.version, "").split("\n"), 1):
        if not depth:
            label, column, is_result = "", 0, True
        words: list[str] = []
        # Two words stand in for each, so that `took 3 s, score 5` has no `took` just before its 5.
        plain = _NO_RESULT.sub(" left out ", _DECORATION.sub(" ", line))
        for token in _TOKEN.finditer(plain):
            if token["bracket"]:
                depth = max(0, depth + (1 if token["bracket"] == "[" else -1))
            elif token["word"]:
                words += re.findall(r"[^\W\d_]+", token["word"].lower())
            else:
                if words:
                    is_result = _ABOUT_THE_RUN.isdisjoint(words[-2:])
                    label, column, words = " ".join(words), 0, []
                if is_result:
                    number = Number(token["number"], place)
                    series.setdefault((label, column), []).append(number)
                if not depth:
                    column += 1
        if words:
            # A line that ends in words closes whatever bracket was left open.
            depth = 0
    return series
