"""A patch goes to the package in whose code the error arose, and to no other on the stack."""

from types import SimpleNamespace

import pytest

from compatrix.answers.advice.evidence import at_fault
from compatrix.answers.faults import Fault
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.sources.lock import Artifact, Lock

SITE = "/env/lib/python3.11/site-packages"
CASE, APP, OTHER, LIB = (
    "/my project/case.py",
    f"{SITE}/app.py",
    f"{SITE}/other.py",
    f"{SITE}/lib.py",
)


def traceback(*files):
    return "".join(f'  File "{file}", line 2, in f\n    call()\n' for file in files)


def crash(*files):
    frames = "".join(f'  File "{file}", line 2 in f\n' for file in reversed(files))
    return f"Current thread 0x00007f (most recent call first):\n{frames}"


def blamed(log):
    """`app` and `other` both need `lib`."""
    needs = {"lib": [], "app": ["lib"], "other": ["lib"]}
    manifests = {name: SimpleNamespace(roots=[name], requires=needs[name]) for name in needs}
    artifacts = tuple(Artifact(name, "1", ()) for name in needs)
    row = Row(cell="", axes={}, route="script", outcome=Outcome.FAIL, stage="run", log=log)
    run = SimpleNamespace(
        lock=Lock("pypi", "linux-64", "3.11", "default", artifacts),
        grade=SimpleNamespace(faults=[Fault([row])]),
    )
    return at_fault(SimpleNamespace(manifests=lambda _: manifests), "lib", run)[0]


@pytest.mark.parametrize(
    "log",
    [
        traceback(CASE, OTHER, APP, LIB),
        traceback(CASE, OTHER, CASE, APP),
        traceback(CASE, APP, "<string>", "/usr/lib/python3.11/functools.py", "fast.pyx"),
        f"test_a.py:3: \n_ _ _\n../my env{APP}:2: AttributeError\n",
        f"{traceback(CASE, APP)}\n--- Captured stderr call ---\n{traceback(OTHER)}",
        f"{traceback(CASE, APP)}{OTHER}:5: UserWarning: old\n",
        crash(CASE, OTHER, APP, LIB),
    ],
)
def test_the_last_caller_is_blamed(log):
    assert blamed(log) == {"app"}


@pytest.mark.parametrize(
    "log",
    [
        traceback(CASE, LIB),
        traceback(CASE, APP, CASE),
        traceback(CASE, APP, CASE, LIB),
        f"test_a.py:3: \n_ _ _\n{APP}:2: in apply\n    f()\n_ _ _\ntest_a.py:9: AttributeError\n",
    ],
)
def test_a_package_that_only_calls_the_case_back_is_not_blamed(log):
    assert blamed(log) == set()
