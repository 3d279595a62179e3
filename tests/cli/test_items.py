"""A case with many items gives each its own row, whatever happens to the others."""

import shlex
from collections import Counter


def outcomes(rows):
    return {row["case"].partition("::")[2]: row["outcome"] for row in rows if row["case"]}


def test_three_thousand_items_get_their_own_rows_though_one_segfaults(project):
    project.write(
        "many.py",
        """
        import os

        def items():
            return [(f"n{number}", number) for number in range(3000)]

        def check(item):
            print("checking", item)
            if item == 1234:
                os.kill(os.getpid(), 11)
            assert item != 77, "wrong"
        """,
    )
    rows = project.run("many.py", status=1)
    assert Counter(outcomes(rows).values()) == {"pass": 2998, "crash": 1, "fail": 1}
    crash = rows.one(case="many::n1234")
    assert (crash["cause"], crash["log"].split("\n")[0]) == ("killed by SIGSEGV", "checking 1234")
    assert rows.one(case="many::n77")["cause"] == "AssertionError: wrong"
    assert rows.one(case="many::n1235")["log"] == "checking 1235\n"
    assert project.stored().verdicts() == rows.verdicts()


def test_each_way_that_an_item_can_end(project):
    project.write(
        "ends.py",
        """
        # /// script
        # [tool.compatrix]
        # timeout = 3
        # ///
        import os, sys, time, unittest

        def skips():
            raise unittest.SkipTest("not here")

        def generator():
            yield

        def items():
            return {
                "hangs": lambda: time.sleep(600),
                "leaves": lambda: os._exit(0),
                "exits": sys.exit,
                "false": lambda: False,
                "list": lambda: [True, False],
                "class": unittest.TestCase,
                "skips": skips,
                "generator": generator,
                "no function": 1,
                "fine": lambda: None,
            }
        """,
    )
    assert outcomes(project.run("ends.py", "-j1", status=1)) == {
        "hangs": "timeout",
        **dict.fromkeys(("leaves", "exits", "false", "list"), "fail"),
        "skips": "not-run",
        **dict.fromkeys(("generator", "no function", "class"), "blocked"),
        "fine": "pass",
    }


def test_an_item_that_another_one_breaks_is_no_finding(project):
    project.write(
        "shared.py",
        """
        spoiled = []

        def items():
            return {"spoils": lambda: spoiled.append(1) or 1 / 0, "victim": lambda: not spoiled}
        """,
    )
    found = outcomes(project.run("shared.py", "-j1", status=1))
    assert found == {"spoils": "fail", "victim": "pass"}


def test_a_case_that_cannot_list_its_items_leaves_none_of_its_old_rows(project):
    project.write("case.py", "def items():\n    return {'a': lambda: None, 'b': lambda: None}")
    assert outcomes(project.run("case.py")) == {"a": "pass", "b": "pass"}
    assert "0 checks ran" in project.cli("run", "case.py").stderr
    for body, outcome in (("return []", "blocked"), ("return 'aa'", "blocked"), ("1 / 0", "fail")):
        project.write("case.py", f"def items():\n    {body}")
        project.run("case.py", status=1)
        assert outcomes(project.stored()) == {"": outcome}


SIGNS = """
from collections.abc import Mapping

class Lazy(Mapping):
    def __iter__(self):
        return iter(["a[1]", "a[2]", "b"])
    def __len__(self):
        return 3
    def __getitem__(self, name):
        print("made", name)
        assert name != "dear"
        return name

def items():
    return Lazy()

def check(item):
    assert item != "a[2]", "wrong"
"""


def test_some_items_run_alone_and_the_rows_of_the_others_stay(project):
    project.write("signs.py", SIGNS)
    assert outcomes(project.run("signs.py::a[*", status=1)) == {"a[1]": "pass", "a[2]": "fail"}
    rows = project.run("signs.py", "--case", "signs::b")
    assert set(rows.one(case="signs::b")["log"].splitlines()) == {"made b"}
    assert outcomes(project.stored()) == {"a[1]": "pass", "a[2]": "fail", "b": "pass"}


def test_a_mapping_is_not_asked_for_an_item_that_does_not_run(project):
    project.write("signs.py", SIGNS.replace('"a[1]", ', '"dear", '))
    assert outcomes(project.run("signs.py::b")) == {"b": "pass"}


def test_a_self_contained_mapping_is_gone_through_only_for_a_pattern_or_a_missing_name(project):
    case = SIGNS.replace('assert name != "dear"', 'return {"b": "b"}[name]')
    case = case.replace('return iter(["a[1]", "a[2]", "b"])', "raise OSError('too slow')")
    project.write("signs.py", f"# /// script\n# tool.compatrix.self-contained = true\n# ///{case}")
    assert outcomes(project.run("signs.py::b")) == {"b": "pass"}
    for name in ("b*", "c"):
        rows = project.run(f"signs.py::{name}", status=1)
        assert rows.one(route="call")["cause"] == "OSError: too slow"


def test_the_rows_of_some_items_never_stand_for_them_all(project):
    project.write(
        "signs.py", f"# /// script\n# [tool.compatrix]\n# self-contained = true\n# ///{SIGNS}"
    )
    project.run("signs.py::b")
    assert len(outcomes(project.run("signs.py", status=1))) == 3


def test_a_failing_items_command_repeats_only_that_item(project):
    project.write("signs.py", SIGNS)
    command = project.run("signs.py", status=1).one(outcome="fail")["command"]
    assert outcomes(project.run(*shlex.split(command)[2:], status=1)) == {"a[2]": "fail"}


def test_a_name_that_no_item_has_is_no_pass(project):
    project.write("signs.py", SIGNS)
    project.write("plain.py", "assert True")
    assert "signs has no item named 'c'" in project.cli("run", "signs.py::c", status=2).stderr
    assert "has no items()" in project.cli("run", "plain.py::c", status=2).stderr


PICKLED = """\
# /// script
# [tool.compatrix]
# self-contained = true
# pickle-items = true
# ///
import os

class Made:
    def __init__(self):
        self.by = os.getpid()

def items():
    return {"good": Made(), "bad": Made()}

def check(item):
    assert item.by == os.getpid(), "another process made it"
"""


def test_pickled_items_are_not_made_again_for_the_run_or_its_confirmation(project):
    project.write("case.py", PICKLED)
    # Had the second run made its own, it would have passed, and the row would be flaky.
    rows = project.run("case.py", status=1)
    assert outcomes(rows) == {"good": "fail", "bad": "fail"}
    assert "another process made it" in rows.one(case="case::bad")["cause"]
    project.write("case.py", PICKLED.replace("pickle-items = true", "pickle-items = false"))
    assert outcomes(project.run("case.py")) == {"good": "pass", "bad": "pass"}


def test_an_item_that_pickle_cannot_carry_is_no_incompatibility(project):
    project.write("case.py", PICKLED.replace('"bad": Made()', '"bad": lambda: 0'))
    row = project.run("case.py", status=1).one(case="case")
    assert row["outcome"] == "blocked"
    assert "'bad' cannot be pickled" in row["cause"]
    unreadable = "class Made:\n    def __setstate__(self, state):\n        1 / 0\n"
    project.write("case.py", PICKLED.replace("class Made:\n", unreadable))
    assert outcomes(project.run("case.py", status=1)) == {"good": "blocked", "bad": "blocked"}


def test_only_a_self_contained_case_may_pickle_its_items(project):
    project.write("case.py", PICKLED.replace("# self-contained = true\n", ""))
    error = project.cli("run", "case.py", status=2).stderr
    assert "case.py:3" in error
    assert "needs self-contained = true" in error
