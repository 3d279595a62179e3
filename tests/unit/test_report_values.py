"""Holding what a script printed against the values in its report, with nothing run."""

import re

import pytest

from compatrix.answers.repro.outputs import Outputs
from compatrix.answers.repro.report import readings


def fenced(*lines):
    return "\n```\n" + "\n".join(lines) + "\n```\n"


SCRIPT = fenced("import lib", "print(lib.f())")


def compared(text, old, new, *, sure=True):
    report = readings(text)[0]
    finding = Outputs(report).find(old, new, sure=sure)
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
        ("The result is bool.", "bool"),
        ("It returns NaT.", "NaT"),
        ("It returns `np.int16`.", "int16"),
        ("It gives out `[1, 2]`.", "[1 2]"),
        ("I obtain 0.25.", "0.25"),
        ("It returns NaN.", "Result(statistic=nan, pvalue=0.5)"),
        ("I get 0.123 here.", "total: 0.12349"),
        ("Instead of 7, it returns 5.", "5"),
        ("Mathematica gives 0.9, but we get -1.5.", "-1.5"),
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
        (fenced("# prints:", "[3]", "# should print:", "[4]"), "[4]"),
    ],
)
def test_another_value_is_not_taken_for_it(said, printed):
    assert compared(SCRIPT + said, printed, printed) is None


def test_a_symptom_of_several_lines_is_gone_when_any_of_them_changes():
    report = readings(SCRIPT + "It prints" + fenced("False", "True"))[0]
    outputs = Outputs(report)
    printed = "starting 7\nFalse\nTrue\n"
    whole = outputs.find(printed, printed, sure=True).wrong
    logs = (printed, "True\nTrue\n", "False\nFalse\n")
    assert [log for log in logs if re.search(whole.pattern, log, re.MULTILINE)] == [printed]
    assert whole.text == "False True"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("['ab', '']", "['ab', 'cd']", "fixed"),
        ("[1 2]", "[1 2 3]", "fixed"),
        ("[2.5+0.5j]", "[1.-1.j]", "fixed"),
        ("[2.5+0.j]", "[2.5-0.j]", "changed"),
        ("[2.5+1e-17j]", "[2.5-2e-17j]", "changed"),
        ("uint8\n0xffffff00", "uint8\n0x7fffff00", "changed"),
        ("<lib.Table at 0x7f12ab34>", "<lib.Table at 0x7f99cd00>", "same"),
        ("fun: 1.5\nstatus: 0", "status: 0\nfun: 1.5", "changed"),
        ("fun: 1.5\nnfev: 30", "fun: 1.5\nnfev: 27", "same"),
        ("[[1 2]]", "[1 2]", "changed"),
        ("['ab', 'cd']", "[ab, cd]", "changed"),
        ("a <= b", "a >= b", "fixed"),
        ("a <= b", "b >= a", "changed"),
        ("(a < 1) | (a > 1)", "(a > 1) | (a < 1)", "changed"),
        ("[1, 2]", "[2, 1]", "changed"),
        ("[1, 4,\n 3, 2]", "[1, 2,\n 3, 4]", "changed"),
        ("-x + 2", "2 - x", "changed"),
        ("x + sin(x)", "x*cos(x)", "fixed"),
        ("-pi/2", "log(2)", "fixed"),
        ("[sqrt(y)]", "[-sqrt(y), sqrt(y)]", "changed"),
        ("1 + x/2 + O(x**2)", "1 - x + O(x**2)", "fixed"),
        ("1/x + 3/x**9", "1/x - 5/x**9", "fixed"),
        ("1 + x/2 + O(x**2)", "1 + x/2 + x**2 + O(x**3)", "changed"),
        ("[1/sqrt(2), 3]", "[3, sqrt(2)/2]", "changed"),
        ("0", "sin(x)**2 + cos(x)**2 - 1", "changed"),
        ("sqrt(-2)", "sqrt(2)*I", "changed"),
        # They agree where x is negative, where n is whole, and up to a constant of integration.
        ("sqrt(x**2)", "-x", "changed"),
        ("cos(pi*n)", "(-1)**n", "changed"),
        ("sin(x)**2", "-cos(x)**2", "changed"),
        ("sin(pi*n)/2", "0", "changed"),
        ("x/2", "gamma(x)", "changed"),
        ("x/2", "9**9**9**9", "changed"),
        ("x/2", "exit(1)*x", "changed"),
        ("2*x + 2", "2*(x + 1)", "changed"),
        ("0.5", "1/2", "changed"),
        ("dtype: object", "dtype: str", "same"),
        ("OldResult(p=nan)", "NewResult(p=np.float64(nan))", "same"),
        ("1e-16", "3e-16", "changed"),
        ("1.2e-09", "3.1e-09", "changed"),
        ("1.2e-07", "3.1e-15", "fixed"),
        ("(array([1.]), 0.5)", "(array([1.]), np.float64(0.5))", "same"),
        ("dtype('<M8[ns]')", "dtype('<M8[us]')", "same"),
        ("Index(['2020-01'], freq='M')", "Index(['2020-01'], freq='ME')", "same"),
        ("<class 'lib.core.Table'>", "<class 'lib.Table'>", "same"),
        ("<class 'lib.Table'>", "<class 'lib.Column'>", "fixed"),
        ("numpy.datetime64('2020')", "np.datetime64('2020')", "same"),
        ("0.1234567890123451", "0.1234567890123456", "same"),
    ],
)
def test_another_value_is_told_from_another_form(old, new, expected):
    assert compared(SCRIPT + "It prints" + fenced(old), old, new) == expected


@pytest.mark.parametrize(
    ("said", "old", "new", "expected"),
    [
        ("It gives 1. It should be `pi/2`.", "1", "-7", "changed"),
        ("It gives 0.50000012. It should be 0.5.", "0.50000012", "0.5", "fixed"),
        ("It gives 1. It should be `1/sqrt(E)`.", "1", "exp(-1/2)", "fixed"),
        ("It gives `x/2`. It should be `x/3`.", "x/2", "sin(x)", "changed"),
        ("The result should be 3.", "0    5\ndtype: int64", "0    3\ndtype: int64", "fixed"),
        ("It should be 2020-01-02.", "0   2020-01-01", "0   2020-01-02", "fixed"),
        ("It should be 3.", "0    5\ndtype: int64", "0    4\ndtype: int64", None),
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
        "I am getting 7.",
        fenced("lib 1.9:", "2", "", "lib 2.2.3:", "7"),
        "lib 1.9:\n2\n\nlib 2.2.3:\n7",
        "### Expected Results\n\n2\n\n### Actual Results\n\n`7`\n\n### Versions\n\n64",
        "### What did you expect to happen?\n2\n### What actually happened?\n7\n\nThanks",
        "It gives `7` although `2` was expected.",
        "With 1.9:" + fenced("2") + "With 2.0:" + fenced("7") + "So it returns 7.",
        fenced("7") + "### Expected Behavior\nThis:" + fenced("2"),
        "**Expected:**" + fenced("2") + "**Actual:**" + fenced("7"),
        "Desired:" + fenced("2") + "Output:" + fenced("7"),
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("np.float64(1.0)", "np.float32(1.0)"),
        ("array([1.], dtype=float32)", "array([1.])"),
        ("0 7\ndtype: int64", "0 7\ndtype: int32"),
    ],
)
def test_another_dtype_is_a_fix_only_where_the_report_is_about_types(old, new):
    assert compared(SCRIPT + "It has the wrong dtype:" + fenced(old), old, new) == "fixed"
    assert compared(SCRIPT + "The sum is wrong:" + fenced(old), old, new) == "changed"


def test_another_unit_is_not_the_same_where_the_report_is_about_it():
    old, new = "dtype('<M8[ns]')", "dtype('<M8[us]')"
    assert compared(SCRIPT + "The unit is wrong:" + fenced(old), old, new) == "changed"


@pytest.mark.parametrize(
    ("step", "today", "expected"),
    [
        ("if lib.f(): print('the sums differ at', 3)", "", "fixed"),
        # The package's own words may have gone for any reason.
        ("lib.f()", "", "changed"),
    ],
)
def test_a_script_that_stops_complaining_shows_a_fix(step, today, expected):
    old = "the sums differ at 3"
    assert compared(fenced("import lib", step) + "Output:" + fenced(old), old, today) == expected


def test_another_time_is_no_fix():
    script = fenced(
        "import lib, time", "start = time.time()", "print(lib.f(), time.time() - start)"
    )
    assert compared(script + fenced("7 0.2"), "7 0.2", "7 0.1") == "changed"


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT + fenced("# Correct result", "2"),
        SCRIPT + fenced("2  # expected"),
        SCRIPT + fenced("2  <- this is what it should be"),
        fenced("import lib", "# should be", "print(lib.f())  # 2"),
        fenced("import lib", "print(lib.f())", "# expected", "2"),
        fenced("import lib", "print(lib.f())  # 2 (expected)"),
        fenced(">>> import lib", ">>> lib.f()  # expected", "2"),
    ],
)
def test_a_value_that_a_comment_calls_right_is_not_the_bug(text):
    assert compared(text, "2", "2") is None


def test_a_value_that_a_comment_calls_wrong_is_the_bug():
    assert compared(SCRIPT + fenced("7  # not correct"), "7", "7") == "same"
    assert compared(SCRIPT + fenced("# expected", "2", "# actual", "7"), "7", "7") == "same"


def test_another_line_that_changes_does_not_mend_a_nan():
    text = SCRIPT + fenced("[nan 1.]", "0.0")
    assert compared(text, "[nan 1.]\n0.0", "[nan 1.]\n1e-125") == "changed"


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("See:\n\n    >>> import lib\n    >>> lib.f()\n    []\n\nThanks", "[]"),
        (SCRIPT + fenced("root: {x: sqrt(2)}", "{sqrt(2)}"), "root: {x: sqrt(2)}\n{sqrt(2)}"),
        (SCRIPT + fenced("7") + "### Runtime Environment" + fenced("linux"), "7"),
        (SCRIPT + fenced("7") + "Elsewhere we get `int`.", "7"),
        ("# Expected a number from f" + SCRIPT + fenced("7"), "7"),
        ("Hi,\n" + SCRIPT + "This is wrong.\n\n   a  b\n0  1  2\n\nThanks", "   a  b\n0  1  2"),
        (SCRIPT + fenced("(venv) me@box:~$ python bug.py", "7"), "7"),
        (SCRIPT + "It returns 7.\n### Error message" + fenced("None"), "7"),
        (fenced("import lib", "# This should be simple:", "print(lib.f())  # 7"), "7"),
        (fenced("import lib", "print(lib.f())  # array([True, False])"), "[ True False]"),
        (SCRIPT + fenced("sin(x)/2") + "sympy 1.12\n\nCheers,", "sin(x)/2"),
        (SCRIPT + "I get" + fenced(">>> lib.f()", "7"), "7"),
        (fenced("import lib", "print(lib.f())", '"""', "a  7", '"""'), "a  7"),
    ],
)
def test_output_is_found_wherever_it_is_pasted(text, printed):
    assert compared(text, printed, printed) == "same"


def test_a_table_in_comments_counts_only_as_a_whole():
    text = fenced("import lib", "print(lib.f())", "#    a    b", "# 0  1  NaN")
    assert compared(text, "a  b\n0  1  NaN", "a  b\n0  1  NaN") == "same"
    assert compared(text, "a  b\n0  1  2.5", "a  b\n0  1  2.5") is None


def test_a_wish_that_is_pasted_after_the_script_is_not_its_output():
    text = fenced("import lib", "print(lib.f())", "Expected:", "2")
    assert compared(text, "2", "2") is None


def test_a_control_line_decides_nothing():
    said = "The first gives 3. The second is wrong."
    assert compared(SCRIPT + said, "3\n2", "3\n2", sure=False) is None
    said = "The first gives 3, and the second gives 7. It should be 2."
    assert compared(SCRIPT + said, "3\n7", "4\n7") == "changed"


def test_a_call_that_is_called_wrong_is_no_value():
    said = "The result of `lib.f()` is wrong. It returns x/2."
    assert compared(SCRIPT + said, "x/2", "x/2") == "same"


def test_a_formula_needs_no_backticks():
    assert compared(SCRIPT + "It returns -pi/2.", "-pi/2", "-pi/2") == "same"


def test_a_session_after_the_wanted_value_shows_the_wrong_one():
    text = "I expect it to be 0." + fenced(">>> import lib", ">>> lib.f()", "oo")
    assert compared(text, "oo", "oo") == "same"


@pytest.mark.parametrize(
    ("said", "asks"),
    [
        ("It should raise a ValueError.", True),
        ("It does not throw.", True),
        ("### Expected behavior\nAn exception.", True),
        ("It should not raise.", False),
        ("It should return 3 instead of raising an error.", False),
        ("I expect an error below 1e-9.", False),
        ("It throws an exception.", False),
        ("It is wrong, without an error.", False),
        ("### Expected behavior\nIt does not raise an error.", False),
    ],
)
def test_a_report_may_ask_for_an_exception(said, asks):
    assert readings(SCRIPT + said)[0].asks_for_an_error is asks
