"""Looking in a report for what its script printed on two stacks."""

import cmath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from compatrix.answers.repro import formulas
from compatrix.answers.repro.changes import Change, find_changes
from compatrix.answers.repro.code import without_comments
from compatrix.answers.repro.lines import Line, is_number, is_telling
from compatrix.answers.repro.quotes import Quote
from compatrix.answers.repro.told import read_told, result_lines

#: In a report with these words, the last digit of a number may be the bug.
_FINE = re.compile(r"(?i)\b(ulps?|last (digit|bit)s?|round\w*|bit-?wise|reproducib\w+|epsilon)\b")


@dataclass(frozen=True)
class Finding:
    """A line that the reporter's stack prints, and the report shows to be the bug."""

    wrong: Line
    #: What today's stack prints in its place.
    today: Line | None
    #: Today's line is the one that the report asks for, or has another value.
    mended: bool = False
    #: The report gives the line plainly as the bug, or today's as the one that it wants.
    is_quoted: bool = True


class Outputs:
    """What a report says that its script prints."""

    def __init__(self, quotes: Sequence[Quote], source: str, versions: Collection[str]) -> None:
        self._code = without_comments(source)
        self._versions = versions
        self._exactly = any(_FINE.search(quote.text) for quote in quotes)
        self._told = read_told(quotes, self._code, versions)

    def _lines(self, output: str) -> list[Line]:
        return result_lines(output, self._versions)

    def find(self, old_output: str, new_output: str | None, *, sure: bool) -> Finding | None:
        """`sure` says that the old stack is known to be the reporter's.

        Otherwise it may be a healthy one, whose output the report gives for comparison.
        """
        old = self._lines(old_output)
        changes = self.changes(old_output, new_output) if new_output is not None else []
        shown = [change for change in changes if self._shows(change.old, change.new)]
        if not sure and any(one.new and self._shows(one.new, one.old) for one in shown):
            return None
        return self._in_what_changed(old, changes, shown) or self._in_what_stayed(
            old, changes, sure=sure
        )

    def _in_what_changed(
        self, old: list[Line], changes: list[Change], shown: list[Change]
    ) -> Finding | None:
        for change in changes:
            if self._is_now_as_wanted(change) and (change in shown or change.is_another_value):
                return Finding(change.old, change.new, mended=True)
        mended = [change for change in shown if self._is_mended(change, old, changes)]
        nans = [change for change in mended if self._is_a_reported_nan(change.old)]
        unclear = [change for change in shown if change not in mended]
        # A nan is likelier to be the bug than any number beside it.
        if nans and not any("nan" in change.new.tokens for change in changes if change.new):
            return Finding(nans[0].old, nans[0].new, mended=True)
        if not nans and any(map(self._is_a_reported_nan, old)):
            mended, unclear = [], shown
        # Where the layout has changed too, a line's other value may be another line's.
        if mended and all(change.keeps_the_numbers for change in unclear):
            plain = [change for change in mended if self._is_plain(change.old)]
            change = (plain or mended)[0]
            return Finding(change.old, change.new, mended=True, is_quoted=bool(plain))
        return Finding(unclear[0].old, unclear[0].new, is_quoted=False) if unclear else None

    def _is_a_reported_nan(self, line: Line) -> bool:
        return "nan" in line.tokens and self._is_plain(line)

    def _in_what_stayed(
        self, old: list[Line], changes: list[Change], *, sure: bool
    ) -> Finding | None:
        wrong = self._printed_whole(old, sure=sure) or self._printed_claims(old)
        wrong = wrong or self._all_mentioned(old, sure=sure)
        if wrong and not sure and not self._is_plainly_wrong(wrong, old):
            return None
        is_quoted = wrong is not None
        if not (wrong or self._told.claims or self._told.pasted):
            wrong = self._not_as_wanted(old)
        if wrong is None:
            return None
        for change in changes:
            # The line that the report has may be its control, and this one the bug.
            if change.old == wrong or not change.keeps_the_numbers:
                return Finding(change.old, change.new, is_quoted=is_quoted)
        return Finding(wrong, wrong, is_quoted=is_quoted)

    def _is_plainly_wrong(self, line: Line, output: list[Line]) -> bool:
        """A guessed stack may be healthy, and print what the report shows for comparison."""
        blocks = [block for block in self._told.pasted if block[-1] in self._told.plain]
        if any(self._rewrapped(block, output) for block in blocks):
            return True
        if self._lacks_the_wanted(line, output):
            return True
        # A later line that the report does not give may be the one that was wrong for its author.
        later = [one for one in output[output.index(line) :] if not self._is_label(one)]
        known = self._told.mentioned + self._told.claims + self._told.right
        are_known = all(any(self._gives(one, value) for value in known) for one in later)
        return self._is_plain(line) and are_known

    def _lacks_the_wanted(self, line: Line, output: list[Line]) -> bool:
        """Whether the report wants another value in this line's place, and none was printed."""
        is_contested = any(_is_alike(value, line) for value in self._told.wanted + self._told.right)
        return is_contested and not any(map(self._is_wanted, output))

    def changes(self, old_output: str, new_output: str) -> list[Change]:
        return find_changes(self._lines(old_output), self._lines(new_output), exactly=self._exactly)

    def with_lines_before(self, line: Line, output: str) -> Line:
        """The line, joined to those right before it that the report shows too.

        Where none of them has changed, any may be the bug, and the others its controls.
        """
        lines = self._lines(output)
        if line not in lines:
            return line
        end = len(lines) - lines[::-1].index(line)
        start = end - 1
        while start > 0 and self._shows(lines[start - 1]):
            start -= 1
        return Line(" ".join(one.text for one in lines[start:end]))

    def is_as_expected(self, output: str) -> bool:
        """Whether the report gives a wrong output and a right one, and this is the right one."""
        keys = _keys(self._lines(output))
        seen = list(map(_keys, self._told.certain))
        is_wanted = keys in map(_keys, self._told.wanted_blocks)
        return is_wanted and keys not in seen and len(keys) in map(len, seen)

    def _gives(self, line: Line, value: Line) -> bool:
        return line.gives(value, exactly=self._exactly)

    def _is_label(self, line: Line) -> bool:
        """The script prints its own words whether or not the bug shows."""
        return (
            re.search(rf"""(["']|\\n)\s*{re.escape(line.text)}\s*["'\\]""", self._code) is not None
        )

    def _shows(self, line: Line, other: Line | None = None) -> bool:
        """Whether the report shows this line, or what tells it from the other, as having come."""
        if self._is_only_right(line):
            return False
        for value in self._told.mentioned + self._told.claims:
            if not self._gives(line, value):
                continue
            is_whole = line.is_written_as(value, exactly=True)
            if is_whole or other is None or not self._gives(other, value):
                return True
        return False

    def _is_plain(self, line: Line) -> bool:
        return any(self._gives(line, value) for value in self._told.plain)

    def _is_only_right(self, line: Line) -> bool:
        is_right = any(line.gives(value, exactly=True) for value in self._told.right)
        return is_right and not self._is_plain(line)

    def _is_wanted(self, line: Line) -> bool:
        return any(self._gives(line, value) for value in self._told.wanted + self._told.right)

    def _is_near_the_wanted(self, line: Line) -> bool:
        wanted = self._told.wanted
        return any(formulas.are_equal(line.bare, value.bare, tolerance=1e-9) for value in wanted)

    def _is_now_as_wanted(self, change: Change) -> bool:
        for value in self._told.wanted:
            if change.new and change.new.gives(value) and not change.old.gives(value, exactly=True):
                is_exact = change.new.gives(value, exactly=True)
                if is_exact or not change.old.gives(value):
                    return True
        return False

    def _is_mended(self, change: Change, output: list[Line], changes: list[Change]) -> bool:
        changed = [one.old for one in changes]
        unchanged = [line for line in output if line not in changed and len(line.tokens) > 1]
        if change.new in unchanged and not change.keeps_the_numbers:
            # It now agrees with the line that the script prints for comparison.
            return True
        if len(output) == 1 and change.new and self._not_as_wanted([change.new]):
            # It has gone from one wrong value to another.
            return False
        stayed = [line for line in output if line not in changed and self._is_plain(line)]
        today = stayed + [one.new for one in changes if one.new]
        is_near = any(map(self._is_near_the_wanted, today))
        if stayed and self._lacks_the_wanted(stayed[-1], today) and not is_near:
            # The bug may be in a line that has stayed.
            return False
        return change.is_another_value

    def _printed_whole(self, output: list[Line], *, sure: bool) -> Line | None:
        """The last computed line of a pasted block, all of whose lines were printed in order."""
        for block in self._told.pasted:
            printed = self._in_order(block, output)
            rivals = [
                other for other in self._told.pasted if not sure or _is_alike(other[-1], block[-1])
            ]
            # Where another block was not printed, this may be the one that is right.
            if printed and all(self._in_order(rival, output) for rival in rivals):
                computed = [line for line in printed if not self._is_label(line)]
                if computed:
                    return computed[-1]
        return None

    def _in_order(self, block: list[Line], output: list[Line]) -> list[Line]:
        """The output's lines for those of the block, or none unless it has them all."""
        found = []
        position = 0
        for written in block:
            for number in range(position, len(output)):
                if output[number].is_written_as(written, exactly=self._exactly):
                    found.append(output[number])
                    position = number + 1
                    break
            else:
                if not written.text.endswith(":"):
                    return self._rewrapped(block, output)
        return found

    def _rewrapped(self, block: list[Line], output: list[Line]) -> list[Line]:
        """The output, if it is the block with its lines broken in other places."""
        printed, written = (Line(" ".join(one.text for one in lines)) for lines in (output, block))
        return output if printed.is_written_as(written, exactly=self._exactly) else []

    def _printed_claims(self, output: list[Line]) -> Line | None:
        """The line with the last value that the prose says came, if it is known to be wrong.

        That is so if all such values were printed, or the one that the report wants was not.
        """
        found = []
        for claim in self._told.claims:
            found += [line for line in output if self._gives(line, claim)][:1]
        if not found:
            return None
        if len(found) < len(self._told.claims) and not self._lacks_the_wanted(found[-1], output):
            return None
        unwanted = [line for line in found if not self._is_wanted(line)]
        return unwanted[-1] if unwanted else None

    def _all_mentioned(self, output: list[Line], *, sure: bool) -> Line | None:
        """The last unwanted line, if the report has every line, and no value in their place."""
        computed = [line for line in output if not self._is_label(line)]
        unwanted = [line for line in computed if not self._is_wanted(line)]
        if not unwanted or not all(map(self._shows, unwanted)):
            return None
        for value in self._told.claims + [line for block in self._told.pasted for line in block]:
            is_rival = any(_is_alike(value, line) for line in computed)
            if is_rival and not any(self._gives(line, value) for line in computed):
                return None
        if len(self._told.pasted) > 1 and not sure:
            return None
        # A lone 0 or True is in many a sentence.
        tells = [line for line in unwanted if len(line.tokens) > 1 or is_telling(line.tokens[0])]
        return tells[-1] if tells else None

    def _not_as_wanted(self, output: list[Line]) -> Line | None:
        """The only line, if it is a number and is far from every one that the report wants."""
        if len(output) != 1 or not self._told.wanted or self._is_wanted(output[0]):
            return None
        printed = formulas.value_of(output[0].bare)
        if printed is None or not formulas.is_constant(output[0].bare):
            return None
        for value in self._told.wanted:
            wanted = formulas.value_of(value.bare)
            if wanted is None or not formulas.is_constant(value.bare):
                return None
            if cmath.isclose(printed, wanted, rel_tol=0.1, abs_tol=1e-6):
                return None
        return output[0]


def _keys(lines: list[Line]) -> list[object]:
    return [line.key for line in lines]


def _is_alike(value: Line, line: Line) -> bool:
    """Whether a script might print the one in place of the other."""
    is_prose = re.fullmatch(r"#+ .*|[A-Z][a-z]+( [a-z]+){2,}[.:]?", value.text)
    if is_prose and any(map(is_number, line.tokens)):
        return False
    if any(len(value.tokens) == len(reading.tokens) for reading in line.readings):
        return True
    if formulas.are_equal(value.bare, line.bare) is not None:
        return True
    return value.tokens[0].isidentifier() and value.tokens[0] == line.tokens[0]
