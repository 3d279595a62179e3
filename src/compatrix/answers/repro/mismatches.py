"""A script that compares two results itself, and prints whether they agree."""

import re

from compatrix.answers.repro.lines import Line
from compatrix.answers.repro.outputs import Finding
from compatrix.answers.repro.report import Report
from compatrix.answers.repro.told import result_lines

_COMPARES = re.compile(r"\b(allclose|array_equal)\b")
_DISAGREES = re.compile(
    r"(?i)\b(wrong|incorrect|inconsistent|mismatch\w*|differ(s|ent)?|disagrees?)\b"
)
#: With these words, False may be the right answer.
_SHOULD_DIFFER = re.compile(
    r"(?i)\b(should|must|expect\w*)\b[^.\n]{0,30}\b(differ\w*|False)|\b(gives|returns|prints) True"
)


def find_mismatch(report: Report, old_output: str, new_output: str) -> Finding | None:
    """The False of `print(np.allclose(a, b))`, in a report whose title says that they differ."""
    script = report.script
    if _COMPARES.search(report.title) or not _DISAGREES.search(report.title):
        return None
    if re.search(r"(\bnot |~)[\w.]*(allclose|array_equal)", script.source):
        return None
    if _SHOULD_DIFFER.search(report.text) or script.is_random:
        return None
    count = sum(1 for call in script.calls if _COMPARES.search(call))
    old, new = _answers(old_output), _answers(new_output)
    failed = [position for position, line in enumerate(old) if line.tokens[-1] == "False"]
    if not failed or not count == len(old) == len(new):
        return None
    if all(line.tokens[-1] == "True" for line in new):
        return Finding(old[failed[0]], new[failed[0]], mended=True, is_quoted=False)
    # Of several comparisons, one may be shown to fail by design.
    if count == 1:
        return Finding(old[0], old[0], is_quoted=False)
    return None


def _answers(output: str) -> list[Line]:
    return [line for line in result_lines(output, ()) if line.tokens[-1] in ("True", "False")]
