"""Holding what a script printed against the values in its report, with nothing run."""

import re

import pytest

from compatrix.answers.repro import formulas
from compatrix.answers.repro.demands import (
    accepts_an_error,
    blames_the_message,
    demands_an_error,
    is_a_regression,
    says_it_raises,
)
from compatrix.answers.repro.mismatches import find_mismatch
from compatrix.answers.repro.outputs import Outputs
from compatrix.answers.repro.report import readings


def fenced(*lines):
    return "\n```\n" + "\n".join(lines) + "\n```\n"


SCRIPT = fenced("import lib", "print(lib.f())")


def compared(text, old, new, *, sure=True):
    report = readings(text)[0]
    finding = Outputs(report.quotes, report.script.source, []).find(old, new, sure=sure)
    if finding is None:
        return None
    if finding.mended:
        return "fixed"
    return "same" if finding.today == finding.wrong else "changed"


@pytest.mark.parametrize(
    ("said", "printed"),
    [
        ("It gives `array([1., 2.], dtype=float32)`.", "[1. 2.]"),
        ("It gives `FiniteSet(1, 2)`.", "{1, 2}"),
        ("It gives `x-1`.", "x - 1"),
        ("It gives `1/sqrt(E)`.", "exp(-1/2)"),
        ("It returns NaN.", "Result(statistic=nan, pvalue=0.5)"),
        ("It returns zero.", "0"),
        ("It returns an empty list.", "[]"),
        ("I get 0.123 here.", "total: 0.12349"),
        ("Instead of 7, it returns 5.", "5"),
        ("Mathematica gives 0.9, but we get -1.5.", "-1.5"),
        ("That 0.73129 cannot be true.", "0.7312871"),
        ("It should be 2.", "1/3"),
        (fenced("0.1234567890123451"), "0.1234567890123456"),
        (fenced("3.9.2 (default)", "[GCC 10.2.0]", "lib: 1.7.1", "14"), "14"),
        (fenced("p = 0.5") + "and" + fenced("That is all"), "p = 0.5"),
        (fenced("[1 2", " 3 4]"), "[1 2 3 4]"),
        (fenced("# prints:", "[3]", "# should print:", "[4]"), "[3]"),
    ],
)
def test_a_wrong_value_is_known_as_people_write_it(said, printed):
    assert compared(SCRIPT + said, printed, printed) == "same"


@pytest.mark.parametrize(
    ("said", "printed"),
    [
        ("It gives 1.", "x + 1"),
        ("It gives 1.", "-1"),
        ("It should be `exp(-1/2)`.", "0.60653"),
        ("It should be 2 times as large.", "7"),
        ("It should be 2, and I get 3.", "7"),
        ("On Linux it gives 0.73129, and on Windows it gives 0.51234.", "0.73129"),
        (f"Release:{fenced('[1.5 2]')}Nightly:{fenced('a build', '[0.5 2]')}", "[1.5 2]"),
        ("The last digit differs:" + fenced("0.1234567890123451"), "0.1234567890123456"),
        (fenced("# prints:", "[3]", "# should print:", "[4]"), "[4]"),
    ],
)
def test_another_value_is_not_taken_for_it(said, printed):
    assert compared(SCRIPT + said, printed, printed) is None


def test_a_symptom_of_several_lines_is_gone_when_any_of_them_changes():
    report = readings(SCRIPT + "It prints" + fenced("False", "True"))[0]
    outputs = Outputs(report.quotes, report.script.source, [])
    printed = "starting 7\nFalse\nTrue\n"
    whole = outputs.with_lines_before(outputs.find(printed, printed, sure=True).wrong, printed)
    logs = (printed, "True\nTrue\n", "False\nFalse\n")
    assert [log for log in logs if re.search(whole.pattern, log, re.MULTILINE)] == [printed]
    assert whole.text == "False True"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("np.float64(1.0)", "np.float32(1.0)", "fixed"),
        ("array([1.], dtype=float32)", "array([1.])", "fixed"),
        ("int64", "int8", "fixed"),
        ("['ab', '']", "['ab', 'cd']", "fixed"),
        ("[1 2]", "[1 2 3]", "fixed"),
        ("x + 1\n2*x", "x + 1\nx + 1", "fixed"),
        ("[2.5+0.j 0.-0.8j]", "[1.+0.j 0.+0.j]", "fixed"),
        ("fun: 1.5\nstatus: 0", "status: 0\nfun: 1.5", "changed"),
        ("fun: 1.5\nnfev: 30", "fun: 1.5\nnfev: 27", "same"),
        ("OldResult(p=nan)", "NewResult(p=np.float64(nan), df=3)", "same"),
        ("[[1 2]]", "[1 2]", "changed"),
        ("[1, 2]", "[2, 1]", "changed"),
        ("-x + 2", "2 - x", "changed"),
        ("x + sin(x)", "x*cos(x)", "changed"),
        ("1e-16", "3e-16", "changed"),
        ("numpy.datetime64('2020')", "np.datetime64('2020')", "same"),
        ("0.1234567890123451", "0.1234567890123456", "same"),
    ],
)
def test_another_value_is_told_from_another_form(old, new, expected):
    assert compared(SCRIPT + "It prints" + fenced(old), old, new) == expected


@pytest.mark.parametrize(
    ("said", "old", "new", "expected"),
    [
        ("The correct answer is `exp(-1/2)`.", "1", "1/sqrt(E)", "fixed"),
        ("It gives 1. It should be `pi/2`.", "1", "-7", "changed"),
        ("It gives 0.50000012. It should be 0.5.", "0.50000012", "0.5", "fixed"),
        (fenced("[1.]  # should be [1., np.nan]"), "[1.]", "[1. nan]", "fixed"),
        # The value that the report gives may be its control.
        ("The first gives 4.", "4\n5", "4\n9", "changed"),
    ],
)
def test_the_value_that_the_report_wants_decides(said, old, new, expected):
    assert compared(SCRIPT + said, old, new) == expected


@pytest.mark.parametrize(
    "said",
    [
        "It should give `2` instead of `7`.",
        "I expected 2 rather than 7.",
        "It should be 2, not 7.",
        "It gives 7, not 2.",
        "This should be simple, yet it returns 7.",
        "As expected the first call works, and this one returns 7.",
        "mpmath gives 2, while lib gives 7.",
        "It returns 7. With floats it gives 2, which is correct.",
        "It needs to return 2, but returns 7.",
        "It should not return 7.",
        "The result `7` is wrong.",
        "Expected output:\n2\n\nOutput:\n7",
    ],
)
def test_the_wrong_value_is_told_from_the_right_one(said):
    runs = [("7", "7"), ("7", "2"), ("2", "2")]
    assert [compared(SCRIPT + said, *run, sure=False) for run in runs] == ["same", "fixed", None]
    assert compared(SCRIPT + said, "2", "7", sure=False) != "fixed"


@pytest.mark.parametrize(
    "said",
    [
        "This is a regression. Version 1.9 prints 0.41287.",
        "It does not return 0.41287.",
        "By hand I get 0.41287.",
        "If I use floats, it returns 0.41287.",
        "The limit is 0.41287.",
        "In older versions the output was" + fenced("0.41287"),
        "### Expected behavior\nThe output is:" + fenced("0.41287"),
        fenced("expected 0.41287, got something else"),
    ],
)
def test_a_value_for_comparison_is_no_bug_on_a_guessed_stack(said):
    assert compared(SCRIPT + said, "0.41287", "0.41287", sure=False) is None


def test_another_line_that_changes_does_not_mend_a_nan():
    text = SCRIPT + fenced("[nan 1.]", "0.0")
    assert compared(text, "[nan 1.]\n0.0", "[nan 1.]\n1e-125") == "changed"


def test_a_nan_is_mended_though_another_result_is_laid_out_anew():
    old, new = "a: [[nan]\n[nan]]\nb: (1, 0) 2.5", "a: [[1.]\n[2.]]\nb: <A table>\n(1, 0) 3.5"
    assert compared(SCRIPT + "It produces nan.", old, new) == "fixed"


@pytest.mark.parametrize(
    ("said", "regression", "message"),
    [
        ("The shape changed (1.18 regression).", True, False),
        ("This is a regression: it is slow.", False, False),
        ("The slope of the linear regression is off.", False, False),
        ("It gives a misleading error.", False, True),
    ],
)
def test_what_kind_of_complaint_it_is(said, regression, message):
    quotes = readings(SCRIPT + said)[0].quotes
    assert (is_a_regression(quotes), blames_the_message(quotes)) == (regression, message)


def test_a_control_line_decides_nothing():
    said = "The first gives 3. The second is wrong."
    assert compared(SCRIPT + said, "3\n2", "3\n2", sure=False) is None
    said = "The first gives 3, and the second gives 7. It should be 2."
    assert compared(SCRIPT + said, "3\n7", "4\n7") == "changed"


def test_a_call_that_is_called_wrong_is_no_value():
    assert compared(SCRIPT + "`lib.f()` is wrong. It returns 7.", "7", "7") == "same"


def test_a_formula_needs_no_backticks():
    assert compared(SCRIPT + "It returns -pi/2.", "-pi/2", "pi/2") == "fixed"


def test_a_session_after_the_wanted_value_shows_the_wrong_one():
    text = "I expect it to be 0." + fenced(">>> import lib", ">>> lib.f()", "oo")
    assert compared(text, "oo", "oo") == "same"


def test_a_value_in_a_comment_is_not_one_of_the_scripts_own():
    text = fenced("import lib", "print(lib.f([5, 6]))# here it fails, [2, 0]")
    assert compared(text, "[2 0]", "[2 0]") == "same"
    assert compared(text, "[5 6]", "[5 6]") is None


@pytest.mark.parametrize("text", ["9**9**9**9", "1/0", "__import__('os')", "(" * 500, "sqrt()", ""])
def test_what_is_no_formula_has_no_value(text):
    assert formulas.value_of(text) is None


@pytest.mark.parametrize(
    ("said", "demands", "accepts", "raises"),
    [
        ("It should raise a ValueError.", True, True, False),
        ("It should not raise.", False, False, False),
        ("It should return 3 instead of raising an error.", False, False, False),
        ("I expect an error below 1e-9.", False, False, False),
        ("It hangs, and should raise.", False, True, False),
        ("The input is invalid.", False, True, False),
        ("It throws an exception.", False, False, True),
        ("It is wrong, without an error.", False, False, False),
    ],
)
def test_what_a_report_says_of_exceptions(said, demands, accepts, raises):
    quotes = readings(SCRIPT + said)[0].quotes
    found = (demands_an_error(quotes), accepts_an_error(quotes), says_it_raises(quotes))
    assert found == (demands, accepts, raises)


@pytest.mark.parametrize(
    ("title", "old", "new", "mended"),
    [
        ("f is wrong", "close: False", "close: True", True),
        ("f is wrong", "close: False", "close: False", False),
        ("f is wrong", "close: True", "close: True", None),
        ("f is wrong", "False\nFalse", "False\nFalse", None),
        ("f is slow", "False", "False", None),
        ("allclose is wrong", "False", "True", None),
        ("f is wrong, since they should differ", "False", "False", None),
    ],
)
def test_the_scripts_own_comparison_may_be_the_bug(title, old, new, mended):
    (report,) = readings(title + fenced("import lib", "print(np.allclose(lib.f(), 1))"))
    finding = find_mismatch(report, old, new)
    assert (finding and finding.mended) == mended
