"""pytest's tests get the outcomes that pytest itself gives them."""

import os
import random
import subprocess
import sys
import textwrap
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import pytest
import uv

from compatrix.model.case import Case
from compatrix.model.cell import Cell
from compatrix.model.result import WHOLE
from compatrix.routes.command import ROUTES
from compatrix.runner.execute import probing
from compatrix.runner.plan import StepCall
from compatrix.system import processes

CELL = Cell.of({"python": "3.11", "platform": "linux-64", "source": "pypi", "cuda": "cpu"})
HEAD = """
import collections, os, signal, sys, unittest, pytest
tries = collections.Counter()

def first_time(name):
    tries[name] += 1
    return tries[name] == 1

def die(number=signal.SIGTERM):
    os.kill(os.getpid(), number)

@pytest.fixture
def around(request):
    before, after = request.param
    exec(before)
    yield
    exec(after)
"""
#: What a test, a fixture or a subtest can do, short of ending the process.
ACTS = ["pass"] * 4 + ["assert 0", "pytest.skip('no')", "pytest.xfail('known')", "sys.exit(0)"]
MARKS = ["", "", "", "skip", "xfail", "xfail(strict=True)", "xfail(raises=KeyError)"]
MARKS += ["xfail(run=False)"]


def a_test(name, call="pass", setup="pass", teardown="pass", mark="", subtests=()):
    lines = [f"@pytest.mark.{mark}"] if mark else []
    phases = [(setup, teardown)]
    lines.append(f"@pytest.mark.parametrize('around', {phases!r}, indirect=True, ids=['x'])")
    lines.append(f"def test_{name}(around{', subtests' if subtests else ''}):")
    lines += [f"    with subtests.test(): {act}" for act in subtests]
    return "\n".join([*lines, f"    {call}", ""])


def a_unittest(name, subtests):
    lines = [f"class Test_{name}(unittest.TestCase):", f"    def test_{name}(self):"]
    lines += [f"        with self.subTest(): {act}" for act in subtests]
    return "\n".join([*lines, ""])


class Suite:
    """A folder of tests, run through the command route's step or by pytest alone."""

    def __init__(self, folder):
        self.folder, self.python, self.runs = folder, sys.executable, 0
        self.variables = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.variables.pop("PYTEST_XDIST_WORKER", None)
        (folder / "project").mkdir()

    def write(self, *tests, name="test_it.py"):
        (self.folder / "project" / name).write_text("\n".join([HEAD, *map(textwrap.dedent, tests)]))

    def install(self, *requirements):
        venv, tool = self.folder / "venv", uv.find_uv_bin()
        subprocess.run([tool, "venv", "-q", "-p", sys.executable, venv], check=True)
        subprocess.run([tool, "pip", "install", "-q", "-p", venv, *requirements], check=True)
        self.python = venv / "bin/python"
        del self.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]

    def run(self, *arguments):
        """The results, by a test's name without `test_`."""
        self.runs += 1
        scratch = self.folder / f"run{self.runs}"
        scratch.mkdir()
        case = Case("tests", "command", self.folder / "project", argv=("pytest", *arguments))
        call = StepCall(ROUTES[0].steps[0], CELL, case=case)

        def start(job, limits):
            argv = [self.python, probing.PROBE / "start.py", job]
            return processes.run(argv, env=self.variables, cwd=scratch, limits=limits)

        setup = probing.setup(call, scratch, self.folder.parent / "bytecode")
        launch = probing.Launch(start, scratch, scratch, setup, Path(sys.prefix))
        return {short(name): result for name, result in probing.run_probe(call, launch).items()}

    def outcomes(self, *arguments):
        return {name: result.outcome for name, result in self.run(*arguments).items()}

    def by_pytest(self, *arguments):
        """Its exit status, and from its JUnit file the tests that failed and those that passed."""
        junit = self.folder / "junit.xml"
        command = [self.python, "-m", "pytest", f"--junitxml={junit}", *arguments]
        done = subprocess.run(
            command, cwd=self.folder / "project", env=self.variables, capture_output=True
        )
        failed, passed = set(), set()
        for test in ElementTree.parse(junit).iter("testcase"):
            tags = {child.tag for child in test}
            if tags & {"failure", "error"}:
                failed.add(short(test.get("name")))
            elif "skipped" not in tags:
                passed.add(short(test.get("name")))
        return done.returncode, failed, passed - failed


def short(nodeid):
    return nodeid.rpartition("::")[2].removeprefix("test_").removesuffix("[x]")


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


XDIST = ("-p", "xdist.plugin", "-n", "1")


@pytest.mark.parametrize(("seed", "arguments"), [(0, ()), (1, ("-qq",)), (2, XDIST)], ids=str)
def test_a_generated_suite_has_pytests_own_verdicts(suite, seed, arguments):
    pick = random.Random(seed).choice
    tests, plain = [], set()
    for name in map(str, range(120)):
        subtests = pick([(), (), [pick(ACTS[:-1]) for _ in range(pick([1, 3]))]])
        teardown = pick(["pass"] * 5 + ACTS)
        if subtests and pick([True, False]):
            tests.append(a_unittest(name, subtests))
        else:
            setup = pick(["pass"] * 9 + ACTS)
            tests.append(a_test(name, pick(ACTS), setup, teardown, pick(MARKS), subtests))
        if not subtests and teardown == "pass":
            plain.add(name)
    suite.write(*tests)
    status, failed, passed = suite.by_pytest(*arguments, "--tb=line")
    found = suite.outcomes(*arguments, "--tb=line")
    assert (status, found.pop(WHOLE), len(found)) == (1, "pass", 120)
    assert {name for name in found if found[name] == "fail"} == failed
    ours = {name for name in found if found[name] == "pass"}
    # JUnit shows a test as skipped if one subtest or its teardown was, though the test passed.
    assert ours >= passed
    assert ours & plain == passed & plain != set()


@pytest.mark.parametrize("arguments", [(), XDIST], ids=str)
def test_a_crash_belongs_to_its_test_in_every_phase(suite, arguments):
    suite.write(
        a_test("setup", setup="die()"),
        a_test("teardown", teardown="die()"),
        a_test("subtest", subtests=["pass", "die()"]),
        a_unittest("unittest", ["assert 0", "die()"]),
        a_test("leaves", "os._exit(0)"),
        a_test("killed", "die(signal.SIGKILL)"),
        a_test("skipped", mark="skip"),
    )
    if arguments:
        arguments += ("--max-worker-restart=9",)
    results = suite.run(*arguments)
    assert {name: result.outcome for name, result in results.items()} == {
        **dict.fromkeys(("setup", "teardown", "subtest", "unittest"), "crash"),
        "leaves": "fail",
        "killed": "error",
        "skipped": "not-run",
        WHOLE: "pass",
    }
    assert results["subtest"].cause == "killed by SIGTERM"


def test_a_dead_controller_resumes_with_the_tests_that_are_left(suite):
    counted = "open('count', 'a').write('x')"
    killing = "os.kill(os.getppid(), signal.SIGTERM); os._exit(0)"
    slow = f"import time; time.sleep(1); {killing}"
    suite.write(a_test("first", counted), a_test("kills", slow), a_test("last"))
    found = suite.outcomes(*XDIST)
    assert found == {"first": "pass", "kills": "crash", "last": "pass", WHOLE: "pass"}
    assert (suite.folder / "project/count").read_text() == "x"


def test_an_expected_failure_is_no_pass_and_no_failure(suite):
    suite.write(
        a_test("xfail", "assert 0", mark="xfail(reason='bug 7')"),
        a_test("xpass", mark="xfail"),
        a_test("strict", mark="xfail(strict=True, reason='bug 8')"),
        a_test("skips_late", teardown="pytest.skip()"),
    )
    assert {name: (r.outcome, r.cause) for name, r in suite.run().items()} == {
        "xfail": ("not-run", "expected to fail: bug 7"),
        "xpass": ("pass", None),
        "strict": ("fail", "[XPASS(strict)] bug 8"),
        "skips_late": ("pass", None),
        WHOLE: ("pass", None),
    }


@pytest.mark.parametrize(
    "arguments",
    [
        ("-qq", "-k", "not works"),
        ("--color=yes", "-k", "nothing"),
        ("--collect-only",),
        ("--setup-only",),
        ("-k", "not works", *XDIST),
    ],
    ids=" ".join,
)
def test_a_run_with_no_verdict_is_blocked_whatever_it_prints(suite, arguments):
    suite.write(a_test("a", mark="skip"), a_test("b", "assert 0", mark="xfail"), a_test("works"))
    results = suite.run(*arguments)
    assert "no test was found, or every test was skipped" in results[WHOLE].cause
    assert {result.outcome for result in results.values()} <= {"blocked", "not-run"}


@pytest.mark.parametrize(
    ("act", "arguments", "stopping", "whole"),
    [
        ("assert 0", ("-x",), "fail", "pass"),
        ("pytest.exit('enough')", (), "blocked", "fail"),
        ("pytest.exit('enough', returncode=0)", (), "blocked", "pass"),
        ("raise KeyboardInterrupt", (), "blocked", "fail"),
    ],
)
def test_what_pytest_stops_before_is_not_run_after_all(suite, act, arguments, stopping, whole):
    suite.write(a_test("first"), a_test("stops", act), a_test("last"))
    found = suite.outcomes(*arguments)
    assert found == {"first": "pass", "stops": stopping, "last": "blocked", WHOLE: whole}


@pytest.mark.parametrize("arguments", [(), XDIST], ids=str)
def test_a_failing_test_does_not_hide_that_pytest_was_stopped(suite, arguments):
    suite.write(a_test("fails", "assert 0"), a_test("stops", "pytest.exit('enough')"))
    whole = suite.run(*arguments)[WHOLE]
    assert (whole.outcome, "pytest was stopped" in whole.cause) == ("fail", True)


def test_a_failing_test_does_not_hide_a_crash_at_exit(suite):
    leaves = "import atexit; atexit.register(os._exit, 139)"
    suite.write(a_test("fails", "assert 0"), a_test("last", leaves))
    whole = suite.run()[WHOLE]
    assert (whole.outcome, "139" in whole.cause) == ("fail", True)


def test_an_internal_error_is_a_failure_of_the_whole(suite):
    suite.write(a_test("fails", "assert 0"), a_test("last"))
    suite.write("def pytest_runtest_logfinish(): raise KeyError('hook')", name="conftest.py")
    whole = suite.run()[WHOLE]
    assert (whole.outcome, whole.cause) == ("fail", "pytest's internal error: KeyError: 'hook'")


def test_a_file_that_does_not_load_has_a_row(suite):
    suite.write(a_test("fine"))
    suite.write("import absent", name="test_broken.py")
    suite.write("pytest.importorskip('absent')", name="test_idle.py")
    files = {"broken.py": "fail", "idle.py": "not-run", WHOLE: "pass"}
    assert suite.outcomes() == {**files, "fine": "blocked"}
    assert suite.outcomes("--continue-on-collection-errors") == {**files, "fine": "pass"}
    assert suite.outcomes(*XDIST) == {**files, "fine": "pass"}


def test_the_users_own_settings_hold(suite):
    suite.variables["PYTEST_PLUGINS"] = "pytester"
    suite.write(
        """
        def test_nested(pytester):
            assert os.environ["PYTEST_PLUGINS"] == "pytester"
            pytester.makepyfile("def test_inner(): assert 0")
            pytester.runpytest_inprocess().assert_outcomes(failed=1)
        """
    )
    found = suite.outcomes("-p", "no:cacheprovider", "--strict-config", "-W", "error")
    assert found == {"nested": "pass", WHOLE: "pass"}


def test_a_test_that_runs_twice_keeps_its_failure(suite):
    suite.write(a_test("twice", "assert not first_time('twice')"))
    assert suite.outcomes("--keep-duplicates", "test_it.py", "test_it.py")["twice"] == "fail"


def test_a_failed_download_is_an_error_under_xdist_too(suite, index):
    suite.variables["no_proxy"] = "127.0.0.1"
    fetch = f"import urllib.request as r; r.urlopen('{index.url}/absent')"
    suite.write(a_test("fetches", fetch))
    assert suite.outcomes(*XDIST)["fetches"] == suite.outcomes()["fetches"] == "error"


def test_memory_does_not_grow_with_what_tests_print(suite):
    printing = "print('x' * 20_000_000, 'the end')"
    suite.write(a_test("passes", printing), a_test("fails", f"{printing}; assert 0, 'y' * 10**7"))
    tracemalloc.start()
    try:
        results = suite.run("--show-capture=no", "--tb=no", "-rN")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8_000_000
    assert all("the end" in results[name].log for name in ("passes", "fails"))


@pytest.mark.real
@pytest.mark.parametrize("arguments", [(), ("-n", "1")], ids=str)
@pytest.mark.parametrize(
    ("plugin", "mark"),
    [
        ("pytest-retry", "flaky(retries=2)"),
        ("pytest-rerunfailures", "flaky(reruns=2)"),
        ("flaky", "flaky(max_runs=3)"),
    ],
)
def test_only_the_last_attempt_of_a_retried_test_counts(suite, plugin, mark, arguments):
    suite.install("pytest", "pytest-xdist", plugin)
    tests = [a_test("never", "assert 0", mark=mark), a_test("at_once", mark=mark)]
    for phase in ("setup", "call", "teardown"):
        tests.append(a_test(phase, mark=mark, **{phase: f"assert not first_time({phase!r})"}))
    suite.write(*tests)
    _, failed, passed = suite.by_pytest(*arguments)
    assert "call" in passed
    expected = {**dict.fromkeys(failed, "fail"), **dict.fromkeys(passed, "pass"), WHOLE: "pass"}
    assert suite.outcomes(*arguments) == expected
    dies = "die() if os.path.exists('tried') else open('tried', 'w'); assert 0"
    suite.write(a_test("dies", dies, mark=mark), a_test("last"))
    found = suite.outcomes(*arguments, "--max-worker-restart=9")
    assert (found["dies"], found["last"]) == ("crash", "pass")


@pytest.mark.real
def test_an_old_pytest_and_its_plugins_are_read_alike(suite):
    suite.install("pytest==7.4.4", "pytest-subtests", "pytest-forked")
    suite.write(
        a_test("dies", subtests=["pass", "die()"]),
        a_test("fails", subtests=["assert 0", "pass"]),
        a_unittest("unittest", ["assert 0", "pass"]),
        a_test("forked", "die()", mark="forked"),
        a_test("passes", subtests=["pass", "pytest.skip()"]),
    )
    assert suite.outcomes() == {
        "dies": "crash",
        "fails": "fail",
        "unittest": "fail",
        "forked": "crash",
        "passes": "pass",
        WHOLE: "pass",
    }
