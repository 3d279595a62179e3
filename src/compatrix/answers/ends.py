"""The two ends of a search: one where the checks pass, and one where they fail."""

from collections.abc import Sequence

from compatrix.answers.answer import Undecided
from compatrix.answers.faults import Fault, recurring
from compatrix.answers.grading import Standard, flaws, grade
from compatrix.answers.trials import Trial, require_steady
from compatrix.model.keys import CheckKey


class BothPass(Undecided):
    """The failure that a search was to find shows at neither end."""


class FailApart(Undecided):
    """The good end fails too, in a way of its own."""


def broken_checks(good: Trial, bad: Trial) -> set[CheckKey]:
    """What passes at the good end, and not at the bad one because something fails there."""
    failing = grade(bad, Standard(good)).failing
    # A suite whose tests pass has no row of its own, and yet can start to crash as it ends.
    passed = good.passed | {key.whole for key in good.passed}
    return {key for key in failing if key in passed or key.whole in good.passed}


def standard_between(good: Trial, bad: Trial, names: tuple[str, str]) -> Standard:
    """The good end, on the checks that the bad one breaks. Raises if there is none."""
    for end in (good, bad):
        end.require_no_fault()
        require_steady(end.failures)
    broken = broken_checks(good, bad)
    if broken:
        return Standard(good).narrowed(broken)
    good_name, bad_name = names
    good_faults, bad_faults = _faults(good), _faults(bad)
    if good_faults and bad_faults:
        both = f"the ends do not differ: both {good_name} and {bad_name} fail"
        if recurring(good_faults[:1], bad_faults):
            raise Undecided(f"{both}: {good_faults[0].text}")
        raise FailApart(
            f"{both}, each in its own way. {good_name}: {good_faults[0].text}. "
            f"{bad_name}: {bad_faults[0].text}"
        )
    if broken_checks(bad, good):
        raise FailApart(
            f"the ends are the other way round: {bad_name} passes and {good_name} fails "
            f"({good_faults[0].text}); swap --good and --bad"
        )
    for name, end, other in ((good_name, good, bad), (bad_name, bad, good)):
        found = grade(end, Standard(other))
        if found.gaps and not _faults(end):
            raise Undecided(f"{name} cannot be tested, so it cannot be an end: {found.why}")
    for name, faults in ((good_name, good_faults), (bad_name, bad_faults)):
        if faults:
            raise Undecided(f"{name} fails what passes at neither end: {faults[0].text}")
    raise BothPass(f"the ends do not differ: both {good_name} and {bad_name} pass")


def _faults(trial: Trial) -> Sequence[Fault]:
    """A broken pin blocks no check, so it is not what the user has seen fail."""
    return [fault for fault in flaws(trial).faults if fault.rows[0].stage != "pip-check"]
