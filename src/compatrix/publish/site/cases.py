"""What the site shows of a case itself: its description and its source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from compatrix.config.cases import read_case
from compatrix.config.paths import shipped
from compatrix.model.case import Case
from compatrix.publish.site.scrub import Scrubber


@dataclass(frozen=True)
class CaseText:
    #: The docstring.
    description: str
    source: str
    #: What `compatrix run` takes for it outside the project. Empty if it needs further files.
    argument: str
    #: Whether the rows' hashes show that this very text ran.
    confirmed: bool

    @property
    def summary(self) -> str:
        return " ".join(self.description.partition("\n\n")[0].split())


def texts_of(
    hashes: Mapping[str, set[str]], own: Sequence[Case], *, show_own: bool
) -> dict[str, CaseText]:
    """For the built-in cases that have rows, and with `show_own` for the matrix's `own` too.

    `hashes` has, for each case, those with which it ran.
    """
    builtin = {}
    for path in shipped("smoke").glob("*.py"):
        if path.stem in hashes:
            builtin[path.stem] = read_case(path)
    cases = builtin | {case.name: case for case in own}
    scrub = Scrubber().text
    texts = {}
    for name in sorted(hashes.keys() & cases.keys()):
        case = cases[name]
        # By its text: a clone has the built-in cases under another path than the wheel.
        if name in builtin and case.source == builtin[name].source:
            argument = f"builtin:{name}"
        elif show_own and case.source:
            argument = "" if case.files else case.path.name
        else:
            continue
        confirmed = hashes[name] == {case.hash}
        texts[name] = CaseText(scrub(case.docstring()), scrub(case.source), argument, confirmed)
    return texts
