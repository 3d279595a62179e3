import random
import re
import sys

import pytest

from compatrix.answers.repro.blocks import split
from compatrix.answers.repro.facts import stated_date, stated_versions
from compatrix.answers.repro.scripts import find_scripts
from compatrix.answers.repro.symptoms import find_symptom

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


@pytest.mark.parametrize(("last", "judges"), [("print(lib.text())", False), ("print('ok')", True)])
def test_an_assertion_before_a_printed_value_is_no_test_of_the_bug(last, judges):
    (script,) = find_scripts(split(f"```python\nimport lib\nassert lib.OK\n{last}\n```\n"))
    assert script.judges_itself is judges


def test_only_the_reported_error_counts_as_reproducing(project, publish, ask):
    publish(v1_0="good", v2_0="bad")
    write_report(project)
    assert ask("repro", "bug.md", "--run")["verdict"] == "reproduces"
    write_report(project, message="quite another thing went wrong")
    assert ask("repro", "bug.md", "--run")["verdict"] == "cannot reproduce"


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
    project.write("bug.md", f"{report}\n```\nThis wheel was made for another machine\n```")
    assert ask("repro", "bug.md", "--run")["verdict"] == "fixed since"
    project.write("bug.md", f"{report}\n```\nThe disk has no room left\n```")
    assert ask("repro", "bug.md", "--run")["verdict"] == "cannot reproduce"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("It ends in a segmentation fault.", "cannot reproduce"),
        ("It segfaults:\n```\nAborted (core dumped)\n```", "reproduces"),
        ("All I see is core dumped.", "reproduces"),
    ],
)
def test_a_crash_counts_only_with_the_reported_signal(project, publish, ask, said, verdict):
    publish(v1_0="good")
    stack = f"Python 3.{sys.version_info.minor} and lib==1.0"
    project.write("bug.md", f"With {stack}:\n```\nimport lib, os\nos.abort()\n```\n{said}")
    answer = ask("repro", "bug.md", "--run")
    assert "SIGABRT" in answer["results"]["reported"]["cause"]
    assert answer["verdict"] == verdict


@pytest.mark.parametrize("said", ["", "It segfaults.", "```\nKeyError: 3\n```"])
def test_a_stack_that_lacks_a_module_gives_no_verdict(index, project, ask, said):
    index.add("lib", "1.0", files={"lib/__init__.py": "import undeclared"})
    stack = f"Python 3.{sys.version_info.minor} and lib==1.0"
    project.write("bug.md", f"With {stack}:\n```\nimport lib\nassert lib.OK\n```\n{said}")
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
    [("import torch", "setuptools"), ("from onnxruntime.quantization import f", "onnx")],
)
def test_what_a_package_uses_undeclared_is_installed(index, project, ask, script, needed):
    for name in ("torch", "numpy", "setuptools", "onnxruntime", "onnx"):
        index.add(name, "1.0")
    project.write("bug.md", f"```\n{script}\n```")
    answer = ask("repro", "bug.md")
    assert answer["reported"][needed] == "auto"
    assert "onnxscript" not in answer["today"]


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        (
            "```\nFail: [ONNXRuntimeError] : 1 : FAIL : ns::Graph This node has no name\n```",
            "This node has no name",
        ),
        (
            "The error:\n```\nWARNING: this is an old CPU\nThe graph has a cycle at 3\n```",
            "The graph has a cycle at",
        ),
        ("I expected this error:\n```\nThe graph has a cycle\n```", None),
        ("This gives an error:\n```\nprint('the graph has been read')\n```", None),
        ("The error:\n```\nlargest gap between the two: 0.5\n```", None),
        ("It should load. I get:\n```\nKeyError: no such graph node\n```", "no such graph node"),
        ("The log:\n```\nThe graph has been read\n```", None),
    ],
)
def test_an_error_is_told_from_other_quoted_text(text, pattern):
    blocks = split(f"```\nimport onnx\nprint('largest gap between the two:', 0)\n```\n{text}")
    symptom = find_symptom(blocks, find_scripts(blocks)[0])
    assert (symptom and symptom.pattern) == pattern


def test_a_report_with_no_script_says_so(project):
    project.write("bug.md", "It breaks with\n```\nonnx==1.17.0\n```")
    assert "no script" in project.cli("repro", "bug.md", status=2).stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("### ONNX Runtime Version or Commit ID\n\n1.19.2\n", {"onnxruntime": "1.19.2"}),
        ("- ONNX version (*e.g. 1.13*): 1.16.1", {"onnx": "1.16.1"}),
        ("PyTorch version: 2.5.1+cu121\n[pip3] numpy==1.26.4", {"torch": "2.5.1+cu121"}),
        ("It works with onnx 1.20, but fails with `onnx==1.21`.", {"onnx": "1.21.0"}),
        ("CUDA used to build PyTorch: 12.1\nI have torch 2.6.", {"torch": "2.6"}),
        ("| **ml_dtypes** | v0.5.1 |", {"ml-dtypes": "0.5.1"}),
        ("<!-- as in torch 1.9 -->\nI have torch 2.6.", {"torch": "2.6"}),
    ],
)
def test_versions_are_read_as_people_write_them(text, expected):
    found = stated_versions(split(text), [])
    assert {name: found[name].value for name in expected} == expected


@pytest.mark.parametrize(
    "text",
    [
        "```pycon\n>>> import onnx\n>>> onnx.f(1)\n3\n```",
        "1. Run\n   ~~~py\n   !pip install onnx\n   import onnx\n   onnx.f(1)\n   ~~~",
        "> ```\n> import onnx\n> onnx.f(1)\n> ```",
        "```\nimport onnx\n```\nand then\n```python\nonnx.f(1)\n```",
        "Run this:\n\n    import onnx\n    onnx.f(1)\n\nThanks",
        "```\nimport onnx\nonnx.f(1)```\nThanks",
        "~~~\nimport onnx\nonnx.f(1)~~~\nThanks",
        "Code: ```python\nimport onnx\nonnx.f(1)\n```",
        "```import onnx\nonnx.f(1)\n```",
        "- ```{python}\n  import onnx\n  onnx.f(1)\n  ```",
        "1. Run\n      ```\nimport onnx\nonnx.f(1)\n      ```\nThanks",
        "<details>\n```\nimport onnx\nonnx.f(1)\n```\n</details>",
        "> ```\nimport onnx\nonnx.f(1)\n```",
        "```\nimport onnx\nonnx.f(1)",
        "Run `import onnx` first:\n```\nimport onnx\nonnx.f(1)\n```",
    ],
)
def test_a_script_is_found_however_it_is_quoted(text):
    assert find_scripts(split(text))[0].source.split() == ["import", "onnx", "onnx.f(1)"]


def test_a_damaged_report_never_raises():
    pieces = re.split(r"(\W)", REPORT.format(mark="x", message="a (b", version="1", minor=9))
    for seed in range(300):
        chance = random.Random(seed)
        blocks = split(
            "".join(p if chance.random() > 0.03 else chance.choice(pieces) for p in pieces)
        )
        stated_date(blocks)
        for script in find_scripts(blocks):
            stated_versions(blocks, script.modules)
            symptom = find_symptom(blocks, script)
            re.compile((symptom and symptom.pattern) or "")
