"""Reading a bug report, with nothing run."""

import random
import re

import pytest

from compatrix.answers.repro.blocks import split
from compatrix.answers.repro.completing import with_echo
from compatrix.answers.repro.facts import stated_date, stated_versions, two_environments
from compatrix.answers.repro.outputs import Outputs
from compatrix.answers.repro.report import readings
from compatrix.answers.repro.scripts import find_scripts


def fenced(*lines):
    return "\n```\n" + "\n".join(lines) + "\n```\n"


FIRST, SECOND = fenced("import onnx", "onnx.first(1)"), fenced("import onnx", "onnx.second(2)")
ERROR = fenced("KeyError: no such graph node")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("### ONNX Runtime Version or Commit ID\n\n1.19.2\n", {"onnxruntime": "1.19.2"}),
        ("- ONNX version (*e.g. 1.13*): 1.16.1", {"onnx": "1.16.1"}),
        ("PyTorch version: 2.5.1+cu121\n[pip3] numpy==1.26.4", {"torch": "2.5.1+cu121"}),
        ("It works with onnx 1.20, but fails with `onnx==1.21`.", {"onnx": "1.21.0"}),
        ("What works with onnx 1.20 now fails.", {"onnx": None}),
        ("It worked on onnx 1.20 whereas onnx 1.21 fails.", {"onnx": "1.21"}),
        ("On onnx 1.20, it works. On onnx 1.21, it fails.", {"onnx": "1.21"}),
        ("I tried onnx 1.20 and onnx 1.21.", {"onnx": "1.21"}),
        ("python : 3.10.8.final.0\npandas   : 1.5.2", {"python": "3.10.8", "pandas": "1.5.2"}),
        ("It is fine in onnx version 1.20. With onnx 1.21 it fails.", {"onnx": "1.21"}),
        ("It broke on going from onnx 1.20.1 to 1.21.x", {"onnx": "1.21"}),
        ("It fails on onnx 1.20/1.21.", {"onnx": "1.21"}),
        ("I use sympy (version 1.13.2).", {"sympy": "1.13.2"}),
        ("CUDA used to build PyTorch: 12.1\nI have torch 2.6.", {"torch": "2.6"}),
        ("| **ml_dtypes** | v0.5.1 |", {"ml-dtypes": "0.5.1"}),
        ("Please hold protobuf==3.20.x\nonnx==1.10.2 is broken", {"protobuf": None}),
        ("As a workaround:\n```\nprotobuf==3.20.1\n```", {"protobuf": None}),
        ("It fails with protobuf==4.21.*", {"protobuf": "4.21"}),
        (
            "### Python and NumPy Versions:\n\n2.1.0\n3.12.3 (main)",
            {"numpy": "2.1.0", "python": "3.12"},
        ),
        ("```\n>>> np.__version__\n'1.26.4'\n```", {"numpy": "1.26.4"}),
        (
            "### SciPy/NumPy/Python version" + fenced("1.9.0 1.23.1 info(major=3, minor=10)"),
            {"scipy": "1.9.0", "numpy": "1.23.1", "python": "3.10"},
        ),
        (
            "### Runtime information:\n\n1.24.2\n3.10.4 (main)",
            {"numpy": "1.24.2", "python": "3.10"},
        ),
        ("The limit is wrong in sympy 1.9", {"sympy": "1.9"}),
        ("### Python and NumPy Versions\n>>> show()\n2.1.0\n3.12.3", {"numpy": "2.1.0"}),
        ("<!-- as in torch 1.9 -->\nI have torch 2.6.", {"torch": "2.6"}),
    ],
)
def test_versions_are_read_as_people_write_them(text, expected):
    found = stated_versions(split(text), [])
    values = {name: stated.value for name, stated in found.items()}
    assert {name: values.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "```pycon\n>>> import onnx\n>>> onnx.f(1)\n3\n```",
        "1. Run\n   ~~~py\n   !pip install onnx\n   import onnx\n   onnx.f(1)\n   ~~~",
        "> ```\n> import onnx\n> onnx.f(1)\n> ```",
        "```\nimport onnx\n```\nand then\n```python\nonnx.f(1)\n```",
        "Run this:\n\n    import onnx\n    onnx.f(1)\n\nThanks",
        "```import onnx\nonnx.f(1)\n```",
        "Code: ```python\nimport onnx\nonnx.f(1)\n```",
        "1. Run\n      ```\nimport onnx\nonnx.f(1)\n      ```\nThanks",
        "<details>\n```\nimport onnx\nonnx.f(1)\n```\n</details>",
        "> ```\nimport onnx\nonnx.f(1)\n```",
        "```\nimport onnx\nonnx.f(1)",
        "```\nonnx.f(1)\n```",
        "```\nPython 3.9\nIn [1]: import onnx\n   ...: onnx.f(1)\nOut[1]: 3\n```",
        "```\nIn [1]: import onnx\nIn [2]: onnx.f(1)\nOut[2]: 3\n```",
        "```\nimport onnx\n>>> onnx.f(1)\n3\n```",
        "```\n>>>import onnx\n>>>onnx.f(1)\n```",
        "For me `onnx.f(1)` gives 3.",
        "Run `import onnx` first:\n```\nimport onnx\nonnx.f(1)\n```",
    ],
)
def test_a_script_is_found_however_it_is_quoted(text):
    assert readings(text)[0].script.source.split() == ["import", "onnx", "onnx.f(1)"]


@pytest.mark.parametrize(
    ("last", "judges"),
    [("print(lib.text())", False), ("with lib.A: print(lib.B)", False), ("print('ok')", True)],
)
def test_an_assertion_before_a_printed_value_is_no_test_of_the_bug(last, judges):
    (script,) = find_scripts(split(f"```python\nimport lib\nassert lib.OK\n{last}\n```\n"))
    assert script.judges_itself is judges


def test_a_session_shows_its_values_as_the_prompt_did(capsys):
    (script,) = find_scripts(split(fenced(">>> import pytest", ">>> 'é', 1 + 1; len('ab')", "2")))
    exec(with_echo(script).source, {})
    assert capsys.readouterr().out == "('é', 2)\n2\n"


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (
            fenced("Fail: [ONNXRuntimeError] : 1 : FAIL : ns::Graph This node has no name"),
            "This node has no name",
        ),
        (
            fenced("[ONNXRuntimeError] : 1 : FAIL : Load model from a.onnx failed:It has a cycle"),
            "It has a cycle",
        ),
        (fenced("lib.errors._NoLoopError: there is no such loop"), "there is no such loop"),
        ("It should load. I get:" + ERROR, "no such graph node"),
        ("It should load, but I get:" + ERROR, "no such graph node"),
        ("I expected this error:" + ERROR, None),
        ("### Expected behavior\nKeyError: no such graph node", None),
        ("The error:" + fenced("On 2.3 the process stays small"), None),
    ],
)
def test_an_error_is_told_from_other_quoted_text(text, pattern):
    symptom = readings(FIRST + text)[0].symptom
    assert (symptom and symptom.pattern) == pattern


@pytest.mark.parametrize(
    ("said", "signals"),
    [
        ("It ends with a bus error.", "SIGBUS"),
        ("Illegal instruction (core dumped)", "SIGILL"),
        ("It should be empty:" + fenced("Segmentation fault"), "SIGSEGV"),
        ("core dumped", "SIGSEGV|SIGABRT|SIGFPE|SIGBUS|SIGILL"),
    ],
)
def test_a_crash_is_read_by_any_of_its_names(said, signals):
    assert readings(FIRST + said)[0].symptom.signals == signals


@pytest.mark.parametrize(
    ("text", "errors"),
    [
        (FIRST + SECOND + ERROR, {"first": None, "second": "KeyError"}),
        (
            FIRST + fenced("import onnx", "onnx.second(2)", "onnx.third((") + ERROR,
            {"first": None, "second": "KeyError"},
        ),
        (
            FIRST + ERROR + SECOND + fenced("TypeError: x"),
            {"first": "KeyError", "second": "TypeError"},
        ),
    ],
)
def test_an_error_goes_to_its_own_script(text, errors):
    reports = readings(text)
    assert reports[0].symptom
    for report in reports:
        name = report.script.calls[0].removeprefix("onnx.")
        assert (report.symptom and report.symptom.text.partition(":")[0]) == errors[name]


@pytest.mark.parametrize(
    ("text", "certain"),
    [
        (ERROR + FIRST, True),
        (fenced("import onnx", "onnx.f()", "TypeError: no good type: 'x'"), True),
        (FIRST + "```cpp\nsession.Run();\n```" + ERROR, False),
        (ERROR + FIRST + SECOND, False),
        (FIRST + fenced('File "a.py", line 9, in <module>', "  train()", "OSError: x"), False),
    ],
)
def test_an_error_that_may_come_from_other_code_is_marked(text, certain):
    assert readings(text)[0].symptom.certain is certain


@pytest.mark.parametrize(
    "text",
    [
        f"This works:{FIRST}And{SECOND}",
        f"{SECOND}gives 1, which is wrong. However{FIRST}is correct.",
    ],
)
def test_the_script_that_is_said_to_work_comes_last(text):
    assert readings(text)[0].script.calls == ["onnx.second"]


@pytest.mark.parametrize(
    ("said", "old", "new", "sure", "expected"),
    [
        (fenced("gap: 0.5"), "gap: 0.5", "gap: 0.0", True, "fixed"),
        (fenced("False", "False"), "False\nFalse", "False\nTrue", True, "fixed"),
        ("It returns `x/2` instead of `x/3`.", "x/2", "x/3", True, "fixed"),
        ("It yields 0.", "0", "-E/2", True, "fixed"),
        ("I see 3.6268 there.", "3.626860", "0.076021", True, "fixed"),
        (fenced("gap: 0.5"), "gap: 0.5", "gap: 0.5", True, "same"),
        ("This returns nan.", "nan", "nan", True, "same"),
        ("That gives the answer `EmptySet`.", "EmptySet", "{3}", True, "fixed"),
        ("The output is [1, 2].", "[1 2]", "[1 2]", True, "same"),
        (fenced("7  # too many"), "7", "7", True, "same"),
        ("The result of `f(2)` is 1.", "1", "x\n-\n2", True, "fixed"),
        (fenced("=> <class 'a.B'>"), "<class 'a.B'>", "<class 'a.B'>", True, "same"),
        ("It yields 1.0 here.", "1.00000", "1.00000", True, "same"),
        ("It yields 1 here.", "1", "1.0", True, "changed"),
        ("I have result = 0.0", "0.0", "8.0", True, "fixed"),
        (f"On one:{fenced('5')}On another:{fenced('6')}", "5", "5", True, None),
        # numpy 2's way of showing a number, a printed version and a warning are no fix.
        (fenced("0.5"), "0.5", "np.float64(0.5)", True, "same"),
        (fenced("1.2.3", "7"), "1.2.3\n7", "4.5.6\na.py:1: UserWarning: x\n  f()\n7", True, "same"),
        # Nor is another form, or other rounding.
        (fenced("x/2"), "x/2", "0.5*x + 0", True, "changed"),
        (fenced("0.333331"), "0.333331", "0.333332", True, "changed"),
        (fenced("0"), "0", "nan", True, "changed"),
        (fenced("(1, 0) 1.0"), "(1, 0) 1.0", "A table:\n(1, 0): one", True, "changed"),
        ("The right answer is 5.", "5", "5", True, None),
        # The right value is no symptom, and neither is part of the output.
        ("I expected:" + fenced("5"), "5", "6", True, None),
        ("It should give 5.", "5", "5", True, None),
        (fenced("a: 1", "b: 2"), "a: 1\nb: 1", "a: 1\nb: 1", True, None),
        ("One gives 3.5 but the other gives 0.7.", "0.7", "0.7", True, None),
        # With both outputs in the report, only the reporter's own stack tells which is the bug.
        (f"Then:{fenced('5')}Now:{fenced('6')}", "5", "6", False, None),
    ],
)
def test_what_the_script_prints_is_looked_for_in_the_report(said, old, new, sure, expected):
    (report,) = readings(FIRST + said)
    finding = Outputs(report).find(old, new, sure=sure)
    if finding is None:
        assert expected is None
    elif finding.today == finding.wrong:
        assert expected == "same"
    else:
        assert expected == ("fixed" if finding.mended else "changed")


@pytest.mark.parametrize(
    ("intro", "between", "versions"),
    [
        ("Under numpy 2.0.0:", "And under numpy 1.26.4:", ("2.0.0", "1.26.4")),
        ("Under numpy 2.0.0:", "And then:", None),
    ],
)
def test_a_writer_and_a_reader_each_get_their_versions(intro, between, versions):
    writer, reader = fenced("np.save('a.npy', 1)"), fenced("np.load('a.npy')")
    report = readings(intro + writer + between + reader)[0]
    both = two_environments(report.blocks, report.script.writer, report.script)
    assert (both and tuple(stated["numpy"].value for stated in both)) == versions


def test_a_damaged_report_never_raises():
    session = fenced(">>> import lib", ">>> lib.f(1), 2  # gives 3", "ValueError: a (b")
    pieces = re.split(r"(\W)", f"Opened on Jan 2, 2024, lib==1.0{FIRST}but{session}{ERROR}")
    for seed in range(300):
        chance = random.Random(seed)
        text = "".join(p if chance.random() > 0.03 else chance.choice(pieces) for p in pieces)
        stated_date(split(text))
        for report in readings(text):
            stated_versions(report.blocks, with_echo(report.script).modules)
            re.compile(report.symptom.pattern if report.symptom else "")


@pytest.mark.parametrize(
    ("typed", "added", "assumed"),
    [
        ("limit(1/x, x, 0)", ["from sympy import *", "x = Symbol('x')"], ("x",)),
        ("x = Symbol('x', real=True)", ["from sympy import *"], ()),
        ("scipy.special.erf(math.pi)", ["import math", "import scipy"], ()),
        ("from sympy.stats import *; E(S(1))", ["from sympy import *"], ()),
        ("import lib; solve(x)", [], ()),
        ("from sympy import *; var('x'); solve(x)", [], ()),
    ],
)
def test_a_script_gains_what_its_author_took_for_granted(typed, added, assumed):
    (script,) = find_scripts(split(fenced(typed)))
    assert (script.source.split("\n"), script.assumed) == ([*added, typed], assumed)


@pytest.mark.parametrize(("said", "count"), [("It is wrong.", 1), ("numpy is wrong.", 0)])
def test_a_session_about_x_is_sympys_unless_another_package_is_named(said, count):
    scripts = find_scripts(split(fenced("In [1]: lcm(x, 2)", "Out[1]: 2") + said))
    assert [script.modules for script in scripts] == [["sympy"]] * count


def test_a_script_is_taken_from_a_command_line():
    (script,) = find_scripts(split(fenced("$ python3 -c 'import onnx; onnx.f(1)'", "3")))
    assert script.source == "import onnx; onnx.f(1)"


@pytest.mark.parametrize("printed", ["2*sin(1)", "array([1])", "numpy.datetime64('2020')"])
def test_a_value_that_was_printed_is_no_script(printed):
    assert len(readings(fenced("from sympy import *", "print(cos(1))") + fenced(printed))) == 1


@pytest.mark.parametrize(
    ("comment", "found"),
    [
        ("np.float64(-1.5)  # why?", True),
        ("-1.5", True),
        ("=> -1.5, should be 2", True),
        ("should be -1.5", False),
        ("step 2", False),
        ("Output: -1.5", True),
        ("-1.5 (expected 2)", True),
        ("Expected: 2, Actual: -1.5", True),
        ("Expected: -1.5, Actual: 2", False),
    ],
)
def test_a_comment_may_give_the_wrong_value(comment, found):
    (report,) = readings(fenced("import onnx", f"print(onnx.f())  # {comment}"))
    assert bool(Outputs(report).find("-1.5", "-1.5", sure=True)) is found


@pytest.mark.parametrize(
    ("pasted", "output"),
    [
        ("0    1\ndtype: int64", "0    1\ndtype: int64"),
        ("0.25", "0.25"),
        ("Index(['p', nan], dtype='object')", "Index(['p', nan], dtype='object')"),
        ("array([1, 2], dtype=int8)", "array([1, 2], dtype=int8)"),
        ("Out[3]: [1, 2]", "[1, 2]"),
    ],
)
def test_a_result_that_is_pasted_between_the_steps_is_their_output(pasted, output):
    (script,) = find_scripts(split(fenced("import lib", "lib.f()", pasted, "lib.g()")))
    assert (script.source, script.output) == ("import lib\nlib.f()\nlib.g()", output)


@pytest.mark.parametrize("step", ["(lib.a + 1).sum()", "[lib.a]", "np.int8(127) + 1"])
def test_a_step_that_looks_like_a_result_is_kept(step):
    (script,) = find_scripts(split(fenced("import lib", "lib.f()", step)))
    assert script.source.endswith(step)


@pytest.mark.parametrize(("call", "has_rivals"), [("onnx.first(1)", False), ("onnx.f(1)", True)])
def test_a_script_that_is_typed_again_is_not_another(call, has_rivals):
    report = readings(FIRST + fenced(">>> import onnx", f">>> print({call})", "7"))[0]
    assert report.has_rivals is has_rivals


def test_a_script_that_shows_versions_is_passed_over():
    text = fenced(">>> np.f(1)") + ">>> import numpy; print(numpy.__version__)"
    assert [report.script.calls for report in readings(text)] == [["np.f"]]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("`solve(a*mu - 1, mu)` gives 0.", "mu = Symbol('mu')"),
        ("In sympy, `O(x) + 1` results in 0.", "from sympy import *"),
        ("When I call `limit(1/x, x, 0)`, it is wrong.", "x = Symbol('x')"),
        ("```a = np.ones(1)\nprint(a)\n```", "a = np.ones(1)"),
        (fenced("np.array(decimal.Decimal(1))"), "import decimal"),
        (fenced("nx.path_graph(2)"), "import networkx as nx"),
        (fenced("a = 1", "np.sum(a)", "Traceback (most recent call last):"), "np.sum(a)"),
        ("See:\n>>> np.ones(1)\n[2]", "np.ones(1)"),
        (fenced(">>> np.add(1,", "  2)", "4"), "  2)"),
    ],
)
def test_a_script_is_pieced_together(text, line):
    assert line in find_scripts(split(text))[0].source.split("\n")


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        (["total = abs(-2)", "total"], "2\n"),
        ([">>> 1 / 0", "ZeroDivisionError: division by zero", ">>> 1 + 1"], "zero\n2\n"),
    ],
)
def test_a_script_shows_what_its_author_saw(capsys, typed, printed):
    (script,) = find_scripts(split(fenced("import pytest", *typed)))
    exec(with_echo(script).source, {})
    assert capsys.readouterr().out.endswith(printed)


@pytest.mark.parametrize("said", ["This never finishes.", "It hangs."])
def test_a_hang_is_a_symptom_that_cannot_be_ruled_out(said):
    symptom = readings(FIRST + said)[0].symptom
    assert (symptom.hangs, symptom.certain) == (True, False)


@pytest.mark.parametrize(
    ("line", "is_random"),
    [
        ("np.ones(2)  # at random", False),
        ("np.random.rand(2)  # no seed", True),
        ("scipy.stats.t(3).rvs(2)", True),
    ],
)
def test_a_comment_neither_draws_nor_seeds(line, is_random):
    (script,) = find_scripts(split(fenced("import numpy as np", line)))
    assert script.is_random == is_random


def test_a_session_is_told_by_the_version_that_it_prints():
    def session(version, total):
        return fenced(">>> np.__version__", repr(version), ">>> np.ones(2).sum()", total)

    report = readings(session("2.0.0", "28") + session("1.26.4", "540"))[0]
    assert stated_versions(report.blocks, [])["numpy"].value == "2.0.0"
    assert ("28" in report.seen, "540" in report.seen) == (True, False)
