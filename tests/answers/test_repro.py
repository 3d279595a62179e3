import datetime
import sys

import pytest

STACK = f"With Python 3.{sys.version_info.minor} and lib==1.0"
REPORT = """\
# The sum is wrong
Opened on Jan 2, 2024

```python
import lib, pathlib
pathlib.Path({mark!r}).touch()
if not lib.OK:
    raise ValueError("the sum of 3 values is not what it was")
```

```
Traceback (most recent call last):
  File "sum.py", line 4, in <module>
ValueError: {message}
```

Python version: 3.{minor}.4 (main, Jun  7 2023) and lib=={version}
"""


def write_report(project, version="2.0", message="the sum of 7 values is not what it was"):
    mark, minor = project.path / "ran", sys.version_info.minor
    text = REPORT.format(mark=str(mark), message=message, version=version, minor=minor)
    (project.path / "bug.md").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    return mark


def test_nothing_runs_until_asked_and_then_a_fix_is_seen(project, publish, ask):
    publish(v1_0="good", v2_0="bad", v3_0="good")
    mark = write_report(project)
    assert "if not lib.OK:" in project.cli("repro", "bug.md").stdout
    assert not mark.exists()
    assert ask("repro", "bug.md", "--run")["verdict"] == "fixed since"
    assert mark.exists()


def test_only_the_reported_error_counts_as_reproducing(project, publish, ask):
    publish(v1_0="good", v2_0="bad")
    write_report(project)
    assert ask("repro", "bug.md", "--run")["verdict"] == "reproduces"
    write_report(project, message="quite another thing went wrong")
    answer = ask("repro", "bug.md", "--run", status=2)
    assert answer["verdict"] is None
    assert "ends in another way" in answer["missing"][0]


def test_a_version_that_the_index_lacks_is_guessed_by_date(project, publish, ask):
    publish(v1_0="good", v2_0="bad", v3_0="good")
    write_report(project, version="2.5.dev1")
    answer = ask("repro", "bug.md")
    assert (answer["reported"]["as-of"], list(answer["guessed"])) == ("2024-01-02", ["lib"])
    case = project.write(answer["case"], "print('mine')")
    assert ask("repro", "bug.md")["script"] == case.read_text() == "print('mine')"


def test_a_listing_pins_what_the_script_stands_on_and_nothing_else(index, project, ask):
    index.add("app", "1.0", ["low"])
    for version in ("1.0", "2.0"):
        index.add("low", version)
    listing = "Package Version\n------- -------\napp 1.0\nlow 1.0\npywin32 306"
    project.write("bug.txt", f"It is wrong:\n\nimport app\nprint(app.VERSION)\n\nI use\n{listing}")
    answer = ask("repro", "bug.txt", "--run", status=2)
    assert answer["results"]["reported"]["packages"] == {"app": "1.0", "low": "1.0"}
    assert answer["verdict"] is None
    assert "checks nothing" in answer["sentence"]


def test_a_broken_import_is_the_bug_only_if_its_message_is_known(index, project, ask):
    source = "print('This wheel was made for another machine'); raise ImportError"
    index.add("lib", "1.0", files={"lib/__init__.py": source})
    index.add("lib", "2.0")
    report = f"On Python 3.{sys.version_info.minor} with lib==1.0, `import lib` gives an error"
    project.write("bug.md", report)
    assert ask("repro", "bug.md", "--run", status=2)["verdict"] is None
    assert ask("repro", "bug.md", "--run", "--bug-output", "made for")["verdict"] == "fixed since"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("It ends in a segmentation fault.", None),
        ("It segfaults:\n```\nAborted (core dumped)\n```", "reproduces"),
        ("The interpreter crashes.", "reproduces"),
    ],
)
def test_a_crash_counts_only_with_the_reported_signal(project, publish, ask, said, verdict):
    publish(v1_0="good")
    project.write("bug.md", f"{STACK}:\n```\nimport lib, os\nos.abort()\n```\n{said}")
    answer = ask("repro", "bug.md", "--run", status=0 if verdict else 2)
    assert "SIGABRT" in answer["results"]["reported"]["cause"]
    assert answer["verdict"] == verdict


@pytest.mark.parametrize("said", ["", "It segfaults.", "```\nKeyError: 3\n```"])
def test_a_stack_that_lacks_a_module_gives_no_verdict(index, project, ask, said):
    index.add("lib", "1.0", files={"lib/__init__.py": "import undeclared"})
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nassert lib.OK\n```\n{said}")
    answer = ask("repro", "bug.md", "--run", status=2)
    assert (answer["verdict"], answer["results"]["reported"]["seen"]) == (None, "unrun")


@pytest.mark.parametrize(("module", "installed"), [("onnx", False), ("onnx.mapping", True)])
def test_a_package_reported_missing_is_not_supplied(index, project, ask, module, installed):
    for name in ("onnxruntime", "onnx"):
        index.add(name, "1.0")
    error = f"ModuleNotFoundError: No module named '{module}'"
    project.write("bug.md", f"```\nimport onnxruntime.tools\n```\ngives\n```\n{error}\n```")
    answer = ask("repro", "bug.md")
    assert ("onnx" in answer["reported"], "onnx" in answer["today"]) == (installed, installed)


@pytest.mark.parametrize(
    ("script", "needed"),
    [
        ("import torch", "setuptools"),
        ("from onnxruntime.quantization import f", "onnx"),
        ("pd.array([], 'string[pyarrow]')", "pyarrow"),
    ],
)
def test_what_a_package_uses_undeclared_is_installed(index, project, ask, script, needed):
    for name in ("torch", "numpy", "setuptools", "onnxruntime", "onnx", "pandas", "pyarrow"):
        index.add(name, "1.0")
    project.write("bug.md", f"```\n{script}\n```")
    answer = ask("repro", "bug.md")
    assert answer["reported"][needed] == "auto"
    assert "onnxscript" not in answer["today"]


def test_a_report_with_no_script_says_so(project, ask):
    project.write("bug.md", "It breaks with\n```\nonnx==1.17.0\n```")
    assert "no script" in project.cli("repro", "bug.md", status=2).stderr
    assert "no script" in ask("repro", "bug.md", status=2)["missing"][0]


def test_an_onnxscript_function_brings_the_runtime_that_runs_it(index, project, ask):
    for name in ("onnxscript", "onnxruntime"):
        index.add(name, "1.0")
    project.write("bug.md", "```\nimport onnxscript\n@onnxscript.script()\ndef f(): pass\nf()\n```")
    assert ask("repro", "bug.md")["today"]["onnxruntime"] == "auto"


def release(index, *sources):
    """Publish lib 1.0, 2.0 and so on."""
    for number, source in enumerate(sources, 1):
        index.add("lib", f"{number}.0", files={"lib/__init__.py": source})


def test_cannot_reproduce_needs_the_stated_stack_and_a_symptom_that_could_show(index, project, ask):
    release(index, "def f(): pass")
    script, error = "```\nimport lib\nlib.f()\n```", "```\nKeyError: the node is not there\n```"
    project.write("bug.md", f"{STACK}:\n{script}\n{error}")
    assert ask("repro", "bug.md", "--run")["verdict"] == "cannot reproduce"

    script = script.replace("lib.f()", "import random\nlib.f() or random.random()\nlib.g((")
    project.write("bug.md", f"On Windows, with lib 1.5.dev0:\n{script}\n{error}")
    answer = ask("repro", "bug.md", "--run", status=2)
    wanted = ['"Windows"', "taken for output", "no seed", "--axis python=", "--axis lib="]
    assert len(answer["missing"]) == len(wanted)
    assert all(words in gap for words, gap in zip(wanted, answer["missing"], strict=True))


def test_prose_is_no_symptom_and_an_assert_that_the_user_adds_is(index, project, ask):
    release(index, "LEAKS = True", "LEAKS = False")
    error = "### Error message:\n```\nOn older ones the process stays small, whereas here:\n```"
    project.write(
        "bug.md", f"{STACK}:\n```\nimport lib\nstr(lib.LEAKS).strip('TrueFals')\n```\n{error}"
    )
    answer = ask("repro", "bug.md", "--run", status=2)
    assert "checks nothing" in answer["missing"][0]
    project.write(answer["case"], answer["script"] + "assert not lib.LEAKS\n")
    assert ask("repro", "bug.md", "--run")["verdict"] == "fixed since"


def test_a_missing_attachment_is_named_and_used_once_it_is_there(index, project, ask):
    release(index, "def load(name): raise OSError(f'cannot unpack the {open(name).read()}')")
    script = "```\nimport lib\nlib.load('words.bin')\n```"
    link = "[words.bin](https://example.org/words.bin)"
    project.write(
        "bug.md", f"{STACK} and {link}:\n{script}\n```\nOSError: cannot unpack the table\n```"
    )
    (gap,) = ask("repro", "bug.md", "--run", status=2)["missing"]
    assert "save it as repro_bug/words.bin" in gap
    project.write("repro_bug/words.bin", "table")
    assert ask("repro", "bug.md", "--run")["verdict"] == "reproduces"


def test_a_wrong_value_is_found_by_comparing_the_stacks_and_kept_for_bisect(index, project, ask):
    release(index, "TOTAL = 26", "TOTAL = 26", "TOTAL = -28")
    script = "```\nimport lib\nprint('plain:', -28)\nprint('fast:', lib.TOTAL)\n```"
    project.write("bug.md", f"{STACK}:\n{script}\n### Logs\n```\nplain: -28\nfast: 26\n```")
    answer = ask("repro", "bug.md", "--run")
    assert (answer["verdict"], answer["symptom"]) == ("fixed since", "fast: 26")
    found = ask("bisect", "lib", answer["case"], "--bad", "1.0", "--good", "3.0")
    assert found["first_good"] == "3.0"


def test_a_crash_that_has_become_an_exception_has_no_verdict(index, project, ask):
    release(index, "from os import abort as f", "def f(): raise ValueError('the shape is empty')")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nlib.f()\n```\nAborted (core dumped)")
    answer = ask("repro", "bug.md", "--run", status=2)
    assert answer["results"]["reported"]["seen"] == "bug"
    assert "raises ValueError: the shape is empty instead" in answer["missing"][0]


def test_a_caught_error_in_other_words_is_no_fix(index, project, ask):
    raising = "def f(): raise KeyError('{}')"
    release(index, raising.format("the node is not there"), raising.format("unknown node"))
    script = "import lib\ntry:\n    lib.f()\nexcept KeyError as error:\n    print(repr(error))"
    project.write("bug.md", f"{STACK}:\n```\n{script}\n```\nKeyError: the node is not there")
    answer = ask("repro", "bug.md", "--run", status=2)
    assert "catches an exception" in answer["sentence"]


def test_an_unrelated_exception_is_not_the_scripts_own_check(index, project, ask):
    release(index, "", "OK = True")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nassert lib.OK\n```")
    assert ask("repro", "bug.md", "--run", status=2)["verdict"] is None


def test_a_missing_input_is_not_offered_as_the_bug(index, project, ask):
    release(index, "def load(path): open(path)")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nlib.load('/path/to/model')\n```")
    (gap,) = ask("repro", "bug.md", "--run", status=2)["missing"]
    assert "needs the reporter's /path/to/model" in gap


def test_a_script_that_only_defines_is_not_run(index, project, ask):
    release(index, "")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\ndef f(x):\n    assert lib.g(x)\n```")
    assert "never called" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_a_report_about_two_environments_becomes_a_made_with_matrix(index, project, ask):
    source = """
        from pathlib import Path
        def dump(name): Path(name).write_text("{0}")
        def read(name):
            if int(Path(name).read_text()) > {0}:
                raise ValueError("this format is too new")
    """
    release(index, *(source.format(number) for number in (1, 2, 3)))
    writer = "Written with lib 2.0:\n```\nfrom lib import *\ndump('a.bin')\n```"
    reader = f"{STACK}, reading fails:\n```\nimport lib\nlib.read('a.bin')\n```"
    project.write("bug.md", f"{writer}\n{reader}\n```\nValueError: this format is too new\n```")
    answer = ask("repro", "bug.md", "--run")
    assert (answer["made_with"]["lib"], answer["reported"]["lib"]) == ("2.0.0", "1.0.0")
    assert answer["verdict"] == "fixed since"


def test_todays_stack_takes_a_python_that_the_newest_release_supports(index, project, ask):
    later = sys.version_info.minor + 1
    index.add("lib", "1.0")
    index.add("lib", "2.0", tag=f"cp3{later}-none-any")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\n```")
    assert ask("repro", "bug.md")["today"]["python"] == f"3.{later}"


def test_todays_python_is_one_that_the_newest_pure_wheel_accepts(index, project, ask):
    later = f"3.{sys.version_info.minor + 1}"
    index.add("lib", "1.0")
    # The second line goes into the wheel's metadata as it is.
    index.add("lib", "2.0", [f"low; extra == 'more'\nRequires-Python: >={later}"])
    project.write("bug.md", f"{STACK}:\n```\nimport lib\n```")
    assert ask("repro", "bug.md")["today"]["python"] == later


def test_a_warning_in_the_errors_words_is_not_the_error(index, project, ask):
    release(index, "import warnings\ndef f(): warnings.warn('the sum has lost digits')", "f = int")
    error = "```\nFloatingPointError: the sum has lost digits\n```"
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nlib.f()\n```\n{error}")
    assert "only a warning" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_an_error_that_has_become_another_has_no_verdict(index, project, ask):
    release(index, "def f(): raise KeyError('no such node here')", "def f(): raise ValueError('x')")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nlib.f()\n```\nKeyError: no such node here")
    assert "may be the fix" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_one_run_cannot_rule_out_a_bug_that_comes_and_goes(index, project, ask):
    release(index, "f = int")
    project.write("bug.md", f"{STACK}:\n```\nimport lib\nlib.f()\n```\nIt sometimes segfaults.")
    assert '"sometimes"' in ask("repro", "bug.md", "--run", status=2)["sentence"]


@pytest.mark.parametrize(
    ("first", "said", "verdict"),
    [
        ("int", "It should raise.", "fixed since"),
        ("int", "The shape is invalid.", None),
        ("f", "It should raise.", None),
    ],
)
def test_a_crash_is_fixed_by_the_exception_that_is_due(index, project, ask, first, said, verdict):
    raising = f"def f(): raise ValueError('the shape is empty')\nfirst = {first}"
    release(index, "from os import abort as f\nfirst = int", raising)
    script = "```\nimport lib\nlib.first()\nlib.f()\n```"
    project.write("bug.md", f"{STACK}:\n{script}\nAborted (core dumped)\n{said}")
    assert ask("repro", "bug.md", "--run", status=0 if verdict else 2)["verdict"] == verdict


def test_a_python_that_is_not_stated_is_one_that_the_release_supports(index, project, ask):
    later = sys.version_info.minor + 1
    index.add("lib", "2.0", tag=f"cp3{later}-none-any")
    project.write("bug.md", "Opened on Jan 2, 2026, with lib 2.0:\n```\nimport lib\n```")
    assert ask("repro", "bug.md")["reported"]["python"] == f"3.{later}"


CALL = "```\nimport lib\nlib.f()\n```"
RAISES = "def f(): raise ValueError('the shape is empty')"


def test_a_missing_exception_is_the_bug_once_the_case_asserts_it(index, project, ask):
    release(index, "f = int", RAISES)
    project.write("bug.md", f"{STACK}:\n{CALL}\nThis should raise an error.")
    case = project.path / ask("repro", "bug.md", "--run", status=2)["case"]
    header = case.read_text().partition("import ")[0]
    steps = "import lib, unittest\nwith unittest.TestCase().assertRaises(Exception): lib.f()"
    case.write_text(header + steps)
    assert ask("repro", "bug.md", "--run")["verdict"] == "fixed since"


def test_an_exception_counts_wherever_the_report_has_it(index, project, ask):
    release(index, RAISES)
    project.write("bug.md", f"# ValueError from f\n{STACK}:\n{CALL}")
    sentence = ask("repro", "bug.md", "--run")["sentence"]
    assert "still with lib 1.0" in sentence
    project.write("bug.md", f"# f says the shape is empty\n{STACK}:\n{CALL}")
    assert ask("repro", "bug.md", "--run")["sentence"] == sentence


def test_a_warning_is_the_bug_where_the_user_says_so(index, project, ask):
    release(index, "import warnings\ndef f(): warnings.warn('the sum has lost digits')", "f = int")
    said = "```\nUserWarning: the sum has lost digits\n```"
    project.write("bug.md", f"# A spurious warning\n{STACK}:\n{CALL}\n{said}")
    assert ask("repro", "bug.md", "--run", status=2)["verdict"] is None
    assert (
        ask("repro", "bug.md", "--run", "--bug-output", "lost digits")["verdict"] == "fixed since"
    )


def test_a_hang_is_seen_by_the_cases_timeout(index, project, ask):
    release(index, "from signal import pause as f")
    project.write("bug.md", f"{STACK}:\n{CALL}\nThis hangs.")
    answer = ask("repro", "bug.md")
    project.write(answer["case"], answer["script"].replace("timeout = 90", "timeout = 1"))
    assert ask("repro", "bug.md", "--run")["verdict"] == "reproduces"


@pytest.mark.parametrize(
    "script",
    [
        ">>> import lib\n>>> lib.f()\nValueError: the shape is empty\n>>> lib.g()\n0",
        "import lib\nlib.f()  # ValueError: the shape is empty\nlib.g()  # should raise too",
    ],
)
def test_an_error_that_is_shown_for_comparison_does_not_hide_a_fix(index, project, ask, script):
    release(index, f"{RAISES}\ng = int", f"{RAISES}\ng = f")
    project.write("bug.md", f"{STACK}:\n```\n{script}\n```")
    assert "leave only the wrong step" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_an_error_that_the_script_catches_today_is_no_fix(index, project, ask):
    release(index, "A = 17", "")
    script = "import lib\ntry:\n    print(lib.A)\nexcept Exception as e:\n    print('failed', e)"
    project.write("bug.md", f"{STACK}:\n```\n{script}\n```\nprints\n```\n17\n```")
    assert "that it catches" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_a_script_that_may_be_there_for_comparison_needs_confirming(index, project, ask):
    release(index, "A, B = 1, 7", "A, B = 1, 9")
    first, second = (f"```\nimport lib\nprint(lib.{name})\n```" for name in "AB")
    project.write("bug.md", f"{STACK}:\n{first}\nprints 1. But\n{second}\nprints 7.")
    assert "--script N" in ask("repro", "bug.md", "--run", status=2)["sentence"]
    answer = ask("repro", "bug.md", "--run", "--script", "2")
    assert (answer["verdict"], "lib.B" in answer["script"]) == ("fixed since", True)


def test_a_session_that_is_shown_twice_may_be_the_healthy_one(index, project, ask):
    release(index, "X = [1, 2]")
    session = "On {}:\n```\n>>> import lib\n>>> lib.X\n{}\n```\n"
    project.write("bug.md", session.format("lib==1.0", [1, 2]) + session.format("the nightly", 7))
    assert "for comparison" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_onnx_is_held_back_where_onnxruntime_refuses_its_models(index, project, ask):
    run = (
        "def run(ir):\n    if ir > 1: raise OSError('Unsupported model IR version')\n    return {}"
    )
    for number, value in ((1, 7), (2, 9)):
        index.add("onnx", f"{number}.0", files={"onnx/__init__.py": f"IR = {number}"})
        index.add(
            "onnxruntime", f"{number}.0", files={"onnxruntime/__init__.py": run.format(value)}
        )
    script = "```\nprint(onnxruntime.run(onnx.IR))\n```"
    project.write("bug.md", f"With onnxruntime==1.0:\n{script}\nIt prints 7.")
    answer = ask("repro", "bug.md", "--run")
    assert (answer["verdict"], answer["today"]["onnx"]) == ("fixed since", "1.0.0")


def test_todays_python_is_never_older_than_the_reporters(index, project, ask):
    release(index, "")
    later = f"3.{sys.version_info.minor + 1}"
    project.write("bug.md", f"On Python {later} with lib==1.0:\n{CALL}")
    assert ask("repro", "bug.md")["today"]["python"] == later


def test_a_bug_in_a_candidate_is_not_fixed_by_the_release_before_it(index, project, ask):
    release(index, "X = 9")
    index.add("lib", "2.0rc1", files={"lib/__init__.py": "X = 7"})
    project.write("bug.md", "With lib==2.0rc1:\n```\nimport lib\nprint(lib.X)\n```\nIt prints 7.")
    assert "newer than today's" in ask("repro", "bug.md", "--run")["sentence"]


def test_the_same_value_with_another_warning_has_no_verdict(index, project, ask):
    release(index, "f = int", "import warnings\ndef f(): return warnings.warn('it is empty') or 0")
    project.write("bug.md", f"{STACK}:\n{CALL}\nIt returns 0, and gives no warning.")
    assert "warns otherwise" in ask("repro", "bug.md", "--run", status=2)["sentence"]


def test_a_bug_that_chance_hides_twice_is_not_fixed(index, project, ask):
    bad_from_the_third_run = f"""
        def f():
            with open({str(project.path / "runs")!r}, "a") as runs:
                runs.write("x")
                return 7 if runs.tell() > 2 else 9
    """
    release(index, "def f(): return 7", bad_from_the_third_run)
    script = "```\nimport lib, random\nrandom.random()\nprint(lib.f())\n```"
    project.write("bug.md", f"{STACK}:\n{script}\nIt prints 7.")
    answer = ask("repro", "bug.md", "--run", status=2)
    assert "only in some runs" in answer["missing"][0]


@pytest.mark.parametrize(
    ("last_year", "verdict"),
    [("f = lambda: 9", "fixed since"), ("f = lambda: 7", None), ("f = None", None)],
)
def test_the_last_release_that_runs_an_outdated_script_can_show_the_fix(
    index, project, ask, last_year, verdict
):
    release(index, "f = lambda: 7", last_year)
    index.add("lib", "3.0", date=datetime.date.today() - datetime.timedelta(days=30))
    project.write("bug.md", f"Opened on 2024-01-02. {STACK}:\n{CALL}\nIt returns 7.")
    answer = ask("repro", "bug.md", "--run", status=0 if verdict else 2)
    assert answer["verdict"] == verdict
    assert "AttributeError" in answer["sentence"]
    assert answer["results"]["today"]["packages"] == {"lib": "2.0" if verdict else "3.0"}


def test_a_stated_release_wins_over_the_date_of_the_report(index, project, ask):
    index.add("app", "1.0", ["low"], files={"app/__init__.py": "from low import gone"})
    index.add("app", "2.0", ["low"], date="2024-09-01")
    index.add("low", "1.0", files={"low/__init__.py": "gone = 1"})
    index.add("low", "2.0", date="2024-03-01")
    error = "ImportError: cannot import name 'gone' from 'low'"
    project.write("bug.md", f"Opened on 2024-02-01.\n\nlow==2.0\n```\nimport app\n```\n{error}")
    answer = ask("repro", "bug.md", "--run", "--axis", "app=auto")
    assert (answer["verdict"], answer["reported"]["low"]) == ("fixed since", "2.0.0")


def test_a_missing_module_that_the_report_quotes_is_the_bug(index, project, ask):
    index.add("lib", "1.0", files={"lib/__init__.py": "", "lib/tools.py": "import undeclared"})
    error = "ModuleNotFoundError: No module named 'undeclared'"
    project.write("bug.md", f'{STACK}:\n```\n$ python -c "import lib.tools"\n{error}\n```')
    assert ask("repro", "bug.md", "--run")["verdict"] == "reproduces"


@pytest.mark.parametrize(("today", "verdict"), [(28, "reproduces"), (540, "fixed since")])
def test_of_a_session_for_each_version_the_newer_is_the_bug(index, project, ask, today, verdict):
    release(index, "TOTAL = 540", "TOTAL = 28", f"TOTAL = {today}")
    session = "On lib {}:\n```\n>>> import lib\n>>> lib.TOTAL\n{}\n```\n"
    project.write("bug.md", session.format("1.0", 540) + session.format("2.0", 28))
    answer = ask("repro", "bug.md", "--run")
    assert (answer["verdict"], answer["reported"]["lib"]) == (verdict, "2.0.0")
