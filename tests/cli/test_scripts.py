"""A script's verdict, and what it cannot do to the rest of a run."""

import os

import pytest

HEADER = "# /// script\n# [tool.compatrix]\n{}# ///\n"
INVERTED = ("bug-exit-code = 0", "ok-exit-code = 1")
MARKED = ("bug-output = 'BUG \\d'",)
CHAIN = """
try:
    try:
        raise TypeError("the root\\nSet TORCH_LOGS=+dynamo for more")
    except TypeError as error:
        raise ValueError("a wrapper") from error
except ValueError:
    raise RuntimeError("please report this")
"""
FALLBACK = "try:\n    import faster\nexcept ImportError:\n    raise ValueError('the real one')"
ORPHANS = """
import os, subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True)
if os.fork() == 0:
    os.setsid()
    time.sleep(600)
"""
FLOOD = "import sys\nfor _ in range({}):\n    sys.stdout.write('x' * 2**20)\n"
CASES = {
    "healthy": ((), "print('fine')", "pass", None),
    "asserts": ((), "assert 1 + 1 == 3", "fail", "AssertionError: assert 1 + 1 == 3"),
    "exits": ((), "print('why')\nraise SystemExit(4)", "fail", "exit status 4: why"),
    "chain": ((), CHAIN, "fail", "TypeError: the root"),
    "fallback": ((), FALLBACK, "fail", "ValueError: the real one"),
    "segfault": ((), "import ctypes\nctypes.string_at(0)", "crash", "killed by SIGSEGV"),
    "hard_exit": ((), "import os\nos._exit(9)", "fail", "exit status 9: no output"),
    "hang": (
        ("timeout = 2",),
        "import time\ntime.sleep(600)",
        "timeout",
        "still running after 2 s",
    ),
    "orphans": ((), ORPHANS, "pass", None),
    "stdin": ((), "import sys\nassert sys.stdin.read() == ''", "pass", None),
    "bytes": ((), "import os\nos.write(1, b'\\xff\\xfe\\0\\x1b[31m')", "pass", None),
    "wanders": ((), "import os\nos.chdir('/')\nos.close(1)\nos.close(2)", "pass", None),
    "flood": ((), FLOOD.format(2100), "pass", None),
    "forges": (
        (),
        'print(\'{"outcome": "pass"}\')\n1 / 0',
        "fail",
        "ZeroDivisionError: division by zero",
    ),
    "inverted_bug": (INVERTED, "print('it broke')", "fail", "exit status 0: it broke"),
    "inverted_ok": (INVERTED, "raise SystemExit(1)", "pass", None),
    "inverted_other": (INVERTED, "raise SystemExit(2)", "blocked", ...),
    "inverted_raises": (INVERTED, "import not_installed", "blocked", ...),
    "marked_bug": (MARKED, "print('a BUG 7 here')", "fail", "a BUG 7 here"),
    "marked_ok": (MARKED, "print('no bug')", "pass", None),
    "marked_other": (MARKED, "raise SystemExit(1)", "blocked", ...),
    "marked_deep": (
        MARKED,
        FLOOD.format(9) + "print('\\nBUG 1')\n" + FLOOD.format(9),
        "fail",
        "BUG 1",
    ),
    "full_disk": ((), "open('/dev/full', 'wb', 0).write(b'x')", "error", ...),
    "data": (
        ("files = ['in/data.txt']",),
        "assert open('in/data.txt').read() == 'x'",
        "pass",
        None,
    ),
    "undeclared": ((), "open('in/data.txt')", "blocked", ...),
    "no_driver": ((), "raise RuntimeError('Found no NVIDIA driver')", "not-run", ...),
    "on_gpu": (("options = {device = ['cuda']}",), "pass", "not-run", ...),
}


def test_each_way_that_a_script_can_end(project):
    project.write("cases/in/data.txt", "x")
    for name, (keys, body, _, _) in CASES.items():
        project.write(f"cases/{name}.py", HEADER.format("".join(f"# {k}\n" for k in keys)) + body)
    rows = project.run("cases", status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    found = {
        name: (
            rows.one(case=name)["outcome"],
            ... if cause is ... else rows.one(case=name)["cause"],
        )
        for name, (_, _, _, cause) in CASES.items()
    }
    assert found == {name: case[2:] for name, case in CASES.items()}
    assert len(rows.one(case="flood")["log"]) < 2 * 2**20
    assert "\x1b" not in rows.one(case="bytes")["log"]
    assert [process for process in project.processes() if "sleep" in str(process.cmdline())] == []
    assert project.settled()


def test_a_case_that_eats_memory_is_stopped_and_one_that_needs_much_runs_alone(project):
    project.write("greedy.py", "kept = []\nwhile True:\n    kept.append(b'x' * 2**22)")
    project.write("large.py", "import time\nkept = b'x' * 250 * 2**20\ntime.sleep(1)")
    rows = project.run(".", "--memory", "400M", "-j2", status=1)
    assert "memory limit" in rows.one(case="greedy", outcome="crash")["cause"]
    assert rows.one(case="large", outcome="pass")["peak_memory"] > 250 * 2**20


@pytest.mark.parametrize(
    ("fails", "flags", "outcome", "runs"),
    [
        ("False", [], "pass", 1),
        ("True", [], "fail", 2),
        ("n % 2 == 0", ["--repeat", "3"], "flaky", 3),
        ("n % 2 == 1", [], "flaky", 3),
        ("n == 1", [], "flaky", 4),
        ("n == 1", ["--no-reuse"], "flaky", 2),
    ],
)
def test_repeats_that_disagree_are_flaky(project, fails, flags, outcome, runs):
    counter = project.write("counter", "")
    body = f"f = open({str(counter)!r}, 'a')\nf.write('.')\nn = f.tell()\nassert not ({fails})"
    project.write("case.py", body)
    rows = project.run("case.py", *flags, status=int(outcome != "pass"))
    assert (rows.one(case="case")["outcome"], len(counter.read_text())) == (outcome, runs)


def test_the_users_environment_and_tokens_stay_outside(project, index):
    index.add("lib", "1.0.0")
    project.write("leak/planted.py", "")
    project.write(
        "case.py",
        """
        import importlib.util, os, site
        print(dict(os.environ))
        assert not importlib.util.find_spec("planted") and not importlib.util.find_spec("yaml")
        assert not site.ENABLE_USER_SITE
        assert "leak" not in str(os.environ)
        assert os.environ["PASSED"] == "on purpose"
        """,
    )
    url = index.url.replace("//", "//me:hunter2@")
    project.write(
        "matrix.yaml",
        f"axes: {{lib: 1.0.0}}\ncases: case.py\nindexes: {url}\nenv: {{PASSED: '${{GIVEN}}'}}",
    )
    env = {"GITHUB_TOKEN": "hunter2", "HF_TOKEN": "hunter2", "UV_DEFAULT_INDEX": url}
    env |= {"PYTHONPATH": f"{project.source}:{project.path / 'leak'}", "GIVEN": "on purpose"}
    env |= dict.fromkeys(("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONUSERBASE"), f"{project.path}/leak")
    env["PATH"] = f"{project.path}/leak/bin:{os.defpath}"
    rows = project.run(env=env)
    assert rows.one(case="case")["outcome"] == "pass"
    assert "hunter2" not in str(rows)
    kept = [file for file in (project.path / ".compatrix").rglob("*") if file.is_file()]
    assert kept
    assert not [file for file in kept if b"hunter2" in file.read_bytes()]
    assert "GIVEN is not set" in project.cli("run", status=2).stderr
